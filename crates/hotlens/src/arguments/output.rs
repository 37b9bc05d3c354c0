//! The options that select the output format.

use std::num::NonZeroUsize;

const DEFAULT_LIMIT: NonZeroUsize = NonZeroUsize::new(10).unwrap();

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args, Clone, Copy)]
pub struct ListOptions {
    /// The maximum number of entries in each list
    #[arg(long, short = 'n', default_value_t = DEFAULT_LIMIT)]
    pub limit: NonZeroUsize,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    pub format: OutputFormat,
}

impl Default for ListOptions {
    fn default() -> ListOptions {
        ListOptions { limit: DEFAULT_LIMIT, format: OutputFormat::Text }
    }
}
