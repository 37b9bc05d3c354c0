//! Parses the remarks of LLVM's inliner, from clang's optimization records and from rustc's
//! diagnostics.

mod diagnostic_text;
mod yaml;

use std::borrow::Cow;

pub use self::diagnostic_text::parse_printed_remarks;
pub use self::yaml::parse_yaml_remarks;

#[derive(Default)]
pub struct LlvmRemark<'a> {
    pub inlined: bool,
    /// LLVM's name for this kind of remark.
    pub name: &'a str,
    pub file: Cow<'a, str>,
    pub line: u32,
    pub column: u32,
    pub caller: Cow<'a, str>,
    pub callee: Cow<'a, str>,
    pub reason: Option<Cow<'a, str>>,
    pub cost: Option<i64>,
    pub threshold: Option<i64>,
    /// The symbol, file and first line of the callee and of the caller.
    pub definitions: Vec<(Cow<'a, str>, Cow<'a, str>, u32)>,
}

/// An inline remark that cannot be parsed.
pub struct MalformedRemark;

pub type ParsedRemark<'a> = Result<LlvmRemark<'a>, MalformedRemark>;
