//! What-if builds: compiles a private copy of the code twice, without and with one change.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hotlens_engine::model::instrumentation_profile::InstrumentationKind;
use hotlens_engine::model::origin::Origin;
use hotlens_formats::llvm::instrprof::write_indexed;
use rayon::prelude::*;

use super::cargo::mode::CargoVariant;
use super::cargo::what_if::build_baseline_and_variant;
use super::driver::CompileDriver;
use super::task::{BuildConfiguration, CompileTask};
use super::variant::WhatIfVariant;
pub use super::variant::{GcdaProfile, WhatIfChange, WhatIfOutput};
use crate::build::cargo::CargoOptions;
use crate::build::{BuildInput, CompileCommand};
use crate::config::settings::Settings;
use crate::index::compiled::Compiled;
use crate::problem::compile::WhatIfError;
use crate::problem::{Cause, Problem};
use crate::process::ProcessLimits;
use crate::process::temp_directory::TempDirectory;

pub struct WhatIfBuild<'a> {
    pub root: &'a Path,
    pub settings: &'a Settings,
    pub configuration: Option<&'a BuildConfiguration>,
    pub change: &'a WhatIfChange,
    pub cancelled: Arc<AtomicBool>,
}

impl WhatIfBuild<'_> {
    /// Returns the outputs without and with the change. Units that the change does not affect are
    /// omitted.
    pub fn run(&self, build_inputs: &[Arc<BuildInput>]) -> Result<[WhatIfOutput; 2], Problem> {
        let create_problem = |error| WhatIfError::WhatIfSetupFailed(error).into_problem(self.root);
        let limits = ProcessLimits {
            timeout: self.settings.get_timeout(),
            cancelled: self.cancelled.clone(),
            on_progress: Arc::new(|_| {}),
        };
        let temp_directory = TempDirectory::new().map_err(create_problem)?;
        let input = temp_directory.path().join("input");
        let content = match self.change {
            WhatIfChange::ForceInline { .. } => Vec::new(),
            WhatIfChange::Edit { content, .. } => content.clone().into(),
            WhatIfChange::Profile { llvm_profile, .. } => {
                llvm_profile.as_deref().map(write_indexed).unwrap_or_default()
            }
        };
        std::fs::write(&input, content).map_err(create_problem)?;

        let driver = CompileDriver::new(self.root);
        let build = |build_input: &Arc<BuildInput>| {
            let [_, remarks_task] = CompileTask::create_pair(build_input, self.configuration);
            match (&**build_input, remarks_task.get_cargo_options()) {
                (BuildInput::Unit(command), _) => {
                    let compile = |is_applied| {
                        let variant =
                            WhatIfVariant { change: self.change, is_applied, input: &input };
                        self.compile(&driver, command, variant, &limits)
                    };
                    let (before, after) = rayon::join(|| compile(false), || compile(true));
                    Ok(before?.zip(after?).map(Into::into))
                }
                (BuildInput::Workspace(workspace), Some(options)) => {
                    let variant = self
                        .create_cargo_variant(options, &input)
                        .map_err(|error| error.into_problem(self.root))?;
                    let sources = &driver.files.sources;
                    build_baseline_and_variant(workspace, options, variant, sources, &limits)
                        .map(Some)
                }
                _ => Ok(None),
            }
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.settings.get_job_count())
            .build()
            .map_err(|error| create_problem(std::io::Error::other(error)))?;
        let outputs: Vec<Option<[WhatIfOutput; 2]>> =
            pool.install(|| build_inputs.par_iter().map(build).collect::<Result<_, Problem>>())?;
        let mut totals: [WhatIfOutput; 2] = Default::default();
        for (index, output) in
            outputs.into_iter().flatten().flat_map(|pair| pair.into_iter().enumerate())
        {
            totals[index].remarks.extend(output.remarks);
            totals[index].code_size += output.code_size;
        }
        Ok(totals)
    }

    /// Returns `None` if the change does not apply to `command`.
    fn compile(
        &self,
        driver: &CompileDriver,
        command: &CompileCommand,
        variant: WhatIfVariant,
        limits: &ProcessLimits,
    ) -> Result<Option<WhatIfOutput>, Problem> {
        let try_compile = || {
            let (compiler, invocation) = driver.create_replay(command, limits).prepare()?;
            let output = compiler.compile_what_if(&invocation, command, variant)?;
            Ok(output.map(|output| (compiler.get_kind(), output)))
        };
        let outputs = try_compile().map_err(|failure| {
            driver
                .create_problem(command, failure)
                .unwrap_or_else(|| WhatIfError::WhatIfCancelled.into_problem(self.root))
        })?;
        Ok(outputs.map(|(compiler, (remarks, code_size))| {
            let files = driver.load_project_files(command, &remarks.files);
            let origin = Origin { has_link_time_inlining: false, ..command.get_origin(compiler) };
            WhatIfOutput {
                remarks: vec![Arc::new(Compiled { value: remarks, origin, files, history: None })],
                code_size,
            }
        }))
    }

    fn create_cargo_variant(
        &self,
        options: &CargoOptions,
        input: &Path,
    ) -> Result<CargoVariant, WhatIfError> {
        match self.change {
            WhatIfChange::Edit { path, .. } => {
                Ok(CargoVariant::Edited { original: path.clone(), copy: input.into() })
            }
            WhatIfChange::Profile { llvm_profile, .. }
                if llvm_profile.as_ref().is_none_or(|profile| {
                    profile.instrumentation == InstrumentationKind::Frontend
                }) =>
            {
                Err(WhatIfError::UnsupportedRustcProfile)
            }
            WhatIfChange::Profile { .. } => Ok(CargoVariant::ProfileUse {
                profile: input.into(),
                uses_recording_flags: options.for_recording,
            }),
            WhatIfChange::ForceInline { .. } => Err(WhatIfError::UnsupportedRustcCallSite),
        }
    }
}
