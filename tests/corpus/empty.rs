//! Cargo needs a target.
