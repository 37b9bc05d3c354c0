//! Parses a `[WEIGHT,]PATH` argument.

use std::ffi::OsStr;
use std::path::Path;

use clap::builder::TypedValueParser;
use hotlens_project::config::settings::NamedProfile;
use hotlens_project::fs::canonicalize_path;

/// Parses `PATH` or, as in `llvm-profdata`, `WEIGHT,PATH`.
#[derive(Clone)]
pub struct NamedProfileParser;

impl TypedValueParser for NamedProfileParser {
    type Value = NamedProfile;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<NamedProfile, clap::Error> {
        let (weight, path) = match value.to_str().and_then(|text| text.split_once(',')) {
            Some((weight, path)) if weight.parse::<f64>().is_ok() && !Path::new(value).exists() => {
                (weight, Path::new(path))
            }
            _ => ("1", Path::new(value)),
        };
        let parse_weight =
            |weight: &str| weight.parse().map_err(|_| "the weight must be a positive integer");
        Ok(NamedProfile {
            path: canonicalize_path(path),
            weight: parse_weight.parse_ref(command, argument, weight.as_ref())?,
        })
    }
}
