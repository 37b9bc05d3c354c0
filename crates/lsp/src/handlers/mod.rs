//! The request handlers. Queries are functions over a `RequestContext`, and run in a blocking
//! thread.

pub(crate) mod call_hierarchy;
pub(crate) mod code_actions;
pub(crate) mod code_lens;
pub(crate) mod commands;
pub(crate) mod extensions;
pub(crate) mod hover;
pub(crate) mod inlay_hints;
