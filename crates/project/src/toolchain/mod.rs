//! Obtains the CFGs or inline remarks of a translation unit or a cargo workspace. A unit's results
//! come from the cache if all its inputs are unchanged. For a workspace, cargo's freshness check
//! decides.

mod artifacts;
pub mod cargo;
mod clang;
mod detect;
mod driver;
mod gcc;
mod invocation;
pub mod job_pool;
mod llvm;
mod replay;
mod task;
mod variant;
pub mod what_if;

use std::path::Path;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::CompilerKind;
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;

pub use self::driver::CompileDriver;
use self::invocation::CompilerInvocation;
pub use self::task::{BuildConfiguration, CompileResult, CompileTask};
use self::variant::WhatIfVariant;
use crate::build::CompileCommand;
use crate::problem::compile::{CompileError, UnitError};

/// A C or C++ compiler that can replay a compile command. It writes only in the temporary directory
/// of `invocation`.
trait Toolchain: Send + Sync {
    fn get_kind(&self) -> CompilerKind;

    fn get_program(&self) -> &Path;

    /// Returns the CFGs, with the counters that `instrumentation_kind` places.
    fn compile_unit(
        &self,
        invocation: &CompilerInvocation,
        command: &CompileCommand,
        instrumentation_kind: InstrumentationKind,
    ) -> Result<Unit, CompileError>;

    /// Collects the remarks in a separate compilation, because counters change the inliner's costs.
    fn collect_remarks(
        &self,
        invocation: &CompilerInvocation,
        command: &CompileCommand,
    ) -> Result<Remarks, CompileError>;

    /// Compiles `variant` and returns its remarks and code size. Returns `None` if the change does
    /// not apply to this compiler or this unit.
    fn compile_what_if(
        &self,
        invocation: &CompilerInvocation,
        command: &CompileCommand,
        variant: WhatIfVariant,
    ) -> Result<Option<(Remarks, u64)>, CompileError>;

    /// Returns whether `compile_interface` is implemented.
    fn supports_modules(&self) -> bool {
        false
    }

    /// Precompiles a C++20 module interface and returns the content of the output file.
    fn compile_interface(
        &self,
        _invocation: &CompilerInvocation,
        _command: &CompileCommand,
    ) -> Result<Vec<u8>, CompileError> {
        Err(UnitError::UnsupportedModules.into())
    }
}
