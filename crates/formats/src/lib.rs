//! Parsers for the output of compilers and their runtimes. They convert bytes to engine types.
//!
//! No parser starts a process or opens a file. None panics on malformed input, or allocates more
//! than the size of its input justifies.

pub mod binary;
mod cursor;
pub mod file_names;
pub mod gcc;
pub mod llvm;
pub mod sampling;

/// A parse error. The message continues a sentence that starts with the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is truncated in {0}")]
    Truncated(&'static str),
    #[error("is malformed: {0}")]
    Malformed(String),
    #[error("is still being written, or perf was killed")]
    Unfinished,
    #[error("is not {0}")]
    WrongFormat(&'static str),
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    pub fn malformed(cause: impl Into<String>) -> Error {
        Error::Malformed(cause.into())
    }
}

pub type Result<T> = std::result::Result<T, Error>;
