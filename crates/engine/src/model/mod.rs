//! The data model: units, functions, counts, profiles and remarks.

pub mod cfg_counts;
pub(crate) mod count;
pub mod function;
pub mod instrumentation_profile;
pub mod instrumented;
pub mod origin;
pub mod profile_summary;
pub mod remark;
pub mod sample_profile;
pub mod unit;
