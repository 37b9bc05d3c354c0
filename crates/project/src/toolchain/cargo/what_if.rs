//! What-if builds of a cargo workspace.

use std::fs::File;
use std::{fs, io};

use hotlens_formats::binary::code_size::measure_code_size;

use super::build::AnalysisCache;
use super::command::acquire_build_directory;
use super::mode::{BuildMode, CargoVariant};
use crate::build::cargo::{CargoOptions, Workspace};
use crate::fs::source_cache::SourceCache;
use crate::problem::compile::WhatIfError;
use crate::problem::{Cause, Problem};
use crate::process::ProcessLimits;
use crate::toolchain::variant::WhatIfOutput;

pub(in crate::toolchain) fn build_baseline_and_variant(
    workspace: &Workspace,
    options: &CargoOptions,
    variant: CargoVariant,
    sources: &SourceCache,
    limits: &ProcessLimits,
) -> Result<[WhatIfOutput; 2], Problem> {
    let create_problem =
        |error| WhatIfError::WhatIfSetupFailed(error).into_problem(&workspace.manifest);
    // Held until the output files are read, because another what-if build would overwrite them.
    let build_directory = acquire_build_directory(workspace).map_err(create_problem)?;
    let lock = File::create(build_directory.join("what-if.lock")).map_err(create_problem)?;
    lock.lock().map_err(create_problem)?;
    let build = |variant: Option<CargoVariant>| {
        let mode = variant.map_or(BuildMode::Remarks, BuildMode::WhatIf);
        let result = AnalysisCache::default().build(workspace, options, &mode, sources, limits);
        if let Some(problem) = result.problem {
            return Err(problem);
        }
        if result.is_outdated {
            return Err(WhatIfError::WhatIfCancelled.into_problem(&workspace.manifest));
        }
        let sizes = result
            .output_files
            .iter()
            .map(|path| fs::read(path).map(|bytes| measure_code_size(&bytes)));
        Ok(WhatIfOutput {
            remarks: result.remarks,
            code_size: sizes.sum::<io::Result<u64>>().map_err(create_problem)?,
        })
    };
    Ok([
        build(variant.uses_recording_flags().then_some(CargoVariant::RecordingBaseline))?,
        build(Some(variant))?,
    ])
}
