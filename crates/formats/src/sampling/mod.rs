//! Parsers of sample profiles: `perf.data`, pprof, Callgrind and AutoFDO.

mod aggregator;
pub mod autofdo;
pub mod callgrind;
mod event_name;
pub mod perf;
pub mod pprof;
mod symbolizer;

use std::path::Path;

pub use self::aggregator::SampleAggregator;
pub use self::event_name::is_time_event;
use self::event_name::{find_event, normalize_event_name};
use self::pprof::matches_schema;
use crate::binary::Binary;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SampleFormat {
    Perf,
    Pprof,
    Callgrind,
    AutoFdo,
}

/// Detects the format from `prefix`, the first few kilobytes of a file.
pub fn detect_format(prefix: &[u8]) -> Option<SampleFormat> {
    if perf::is_profile(prefix) {
        Some(SampleFormat::Perf)
    } else if callgrind::is_profile(prefix) {
        Some(SampleFormat::Callgrind)
    } else if autofdo::is_profile(prefix) {
        Some(SampleFormat::AutoFdo)
    } else {
        pprof::is_profile(prefix).then_some(SampleFormat::Pprof)
    }
}

/// Identifies the whole file `bytes` by each format's grammar. It is slower and less selective than
/// [`detect_format`], so it is for files that are expected to be profiles.
pub fn identify_by_grammar(bytes: &[u8]) -> Option<SampleFormat> {
    if callgrind::matches_grammar(bytes) {
        Some(SampleFormat::Callgrind)
    } else if autofdo::matches_grammar(bytes) {
        Some(SampleFormat::AutoFdo)
    } else {
        matches_schema(bytes).then_some(SampleFormat::Pprof)
    }
}

/// Resolves the source files and binaries that a profile refers to.
pub trait Resolver {
    /// Returns the file index of `raw_path`, or `None` if it is not a project source.
    fn resolve_source(&self, raw_path: &str) -> Option<u32>;

    /// Loads the binary recorded as `path`. Returns `None` unless it is verified to be the profiled
    /// build.
    fn load_binary(&self, path: &Path, build_id: Option<&[u8]>) -> Option<Binary>;
}

/// The options and outputs of parsing one sample profile.
pub struct ReadContext<'a> {
    pub resolver: &'a dyn Resolver,
    /// The event that the user requested, for a profile with several.
    pub event: Option<&'a str>,
    pub aggregator: &'a mut SampleAggregator,
    /// Warnings for the user. Each is a predicate that follows the file name.
    pub warnings: Vec<String>,
}

impl ReadContext<'_> {
    /// Returns the index in `names` of the requested event, or `default_index` if none was
    /// requested. Fails if it differs from the event of an earlier file: events are never summed.
    fn select_event(&mut self, names: &[&str], default_index: usize) -> Result<usize> {
        let index = match self.event {
            Some(requested) => find_event(names, requested, default_index),
            None => (default_index < names.len()).then_some(default_index),
        };
        let Some(index) = index else {
            return Err(Error::Unsupported(match self.event {
                Some(requested) => format!("has no event {requested}, only: {}", names.join(", ")),
                None => "has no events".into(),
            }));
        };
        let name = normalize_event_name(names[index]);
        let previous_event = std::mem::replace(&mut self.aggregator.profile.event, name.clone());
        if !previous_event.is_empty() && previous_event != name {
            return Err(Error::Unsupported(format!(
                "measures {name}, and cannot be added to a profile of {previous_event}"
            )));
        }
        Ok(index)
    }
}

/// Strips the parameter list from a demangled C++ name, such as `ns::f(int) const`.
fn strip_parameters(name: &str) -> &str {
    let Some(end) = name.rfind(')').filter(|&end| !name[end..].contains("::")) else { return name };
    let mut depth = 0;
    let start = name[..=end].rfind(|character| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    start.filter(|&start| start > 0).map_or(name, |start| &name[..start])
}
