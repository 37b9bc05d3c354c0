//! Compiles the units that a what-if change affects, without the change and with it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hotlens_analysis::Snapshot;
use hotlens_project::build::BuildInput;
use hotlens_project::toolchain::what_if::{WhatIfBuild, WhatIfChange, WhatIfOutput};

use super::error::WhatIfError;
use super::spec::WhatIfSpec;

pub(super) fn run_builds(
    snapshot: &Snapshot,
    spec: &WhatIfSpec,
    cancelled: Arc<AtomicBool>,
) -> Result<[WhatIfOutput; 2], WhatIfError> {
    let is_affected = |input: &&Arc<BuildInput>| {
        spec.origins.iter().any(|origin| {
            origin.source == input.path() || origin.is_rust() && input.as_workspace().is_some()
        })
    };
    let inputs: Vec<_> = snapshot.build.inputs.values().filter(is_affected).cloned().collect();
    let build = WhatIfBuild {
        root: &snapshot.root,
        settings: &snapshot.settings,
        configuration: snapshot.build_configuration.as_ref(),
        change: &spec.change,
        cancelled,
    };
    let [before, after] = build.run(&inputs)?;
    if after.remarks.is_empty() {
        return Err(match spec.change {
            WhatIfChange::Profile { .. } => WhatIfError::NoCounters,
            _ => WhatIfError::NoCompiledCall,
        });
    }
    Ok([before, after])
}
