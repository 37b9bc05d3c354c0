//! Builds a cargo workspace with a rustc wrapper that collects IR and remarks.

pub(super) mod build;
mod collect;
pub mod command;
mod ir_dumps;
mod link_time;
mod messages;
pub mod mode;
mod overlay;
mod rustc_arguments;
mod rustc_output;
pub mod rustc_wrapper;
mod source_paths;
mod store;
pub(super) mod what_if;
