//! What-if builds: compiles a private copy with one change, and reports the differences in code
//! size and inline decisions.

mod build;
mod comparison;
mod error;
mod result;
mod spec;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hotlens_analysis::Snapshot;

use self::build::run_builds;
use self::comparison::compare_builds;
pub use self::error::WhatIfError;
pub use self::result::{InlineDecisionChange, WhatIfCallSite, WhatIfResult};
pub use self::spec::WhatIfRequest;
use self::spec::create_spec;
use crate::document::text::Text;

/// Runs both builds and blocks until they finish.
pub fn run_what_if(
    snapshot: &Snapshot,
    request: &WhatIfRequest,
    cancelled: Arc<AtomicBool>,
) -> Result<WhatIfResult, WhatIfError> {
    if snapshot.status.needs_trust {
        return Err(WhatIfError::Untrusted);
    }
    // The compiler reads the files on disk, not the editor's buffers.
    let read_from_disk = |path: &Path| Text::read(path).ok().map(Arc::new);
    let spec = create_spec(snapshot, request, read_from_disk)?;
    let [before, after] = run_builds(snapshot, &spec, cancelled)?;
    Ok(compare_builds(snapshot, spec, &before, &after))
}
