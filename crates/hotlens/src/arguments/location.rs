//! Parses a `FILE:LINE[:COLUMN]` argument.

use std::path::PathBuf;
use std::str::FromStr;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocationArgument {
    pub file: PathBuf,
    pub line: u32,
    pub column: Option<u32>,
}

impl FromStr for LocationArgument {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<LocationArgument, Self::Err> {
        fn split_trailing_number(text: &str) -> Option<(&str, u32)> {
            let (rest, number) = text.rsplit_once(':')?;
            Some((rest, number.parse().ok().filter(|&number| number > 0)?))
        }
        let (rest, last) = split_trailing_number(text)
            .ok_or("expected FILE:LINE or FILE:LINE:COLUMN, counted from 1")?;
        Ok(match split_trailing_number(rest) {
            Some((file, line)) => LocationArgument { file: file.into(), line, column: Some(last) },
            None => LocationArgument { file: rest.into(), line: last, column: None },
        })
    }
}
