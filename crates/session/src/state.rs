//! The mutable state of a session, which only its thread accesses.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::Sender;
use hotlens_analysis::Snapshot;
use hotlens_project::Problem;
use hotlens_project::build::{Build, BuildDescription, ProfileKinds};
use hotlens_project::config::settings::{NamedProfile, Settings};

use crate::command_derivation::CommandDeriver;
use crate::compile_scheduler::CompileScheduler;
use crate::file_tracker::FileTracker;
use crate::linker::Linker;
use crate::profile_selection::{PinnedProfiles, ProfileSelection};
use crate::{Scope, SessionEvent, SessionOptions};

/// What the client has set. Only this survives a panic, which may leave derived state inconsistent.
pub(crate) struct ClientState {
    pub options: SessionOptions,
    pub open_files: BTreeSet<PathBuf>,
    /// Overrides the `profiles` setting.
    pub selected_profiles: Option<Vec<NamedProfile>>,
    /// Overrides the `baseline` setting.
    pub selected_baseline: Option<Vec<NamedProfile>>,
    pub pinned_baseline: PinnedProfiles,
}

impl ClientState {
    pub fn new(options: SessionOptions) -> ClientState {
        ClientState {
            open_files: match &options.scope {
                Scope::Once { files, .. } => files.iter().cloned().collect(),
                Scope::Live => BTreeSet::new(),
            },
            options,
            selected_profiles: None,
            selected_baseline: None,
            pinned_baseline: PinnedProfiles::default(),
        }
    }
}

/// The result of the last `reload_configuration`.
#[derive(Default)]
pub(crate) struct Configuration {
    pub settings: Arc<Settings>,
    pub build: Arc<Build>,
    pub instrumented_build_command: Option<String>,
    pub profile_kinds: ProfileKinds,
    /// Errors in the settings or the build system. The last valid configuration stays in use.
    pub problems: Vec<Problem>,
    pub is_stale: bool,
}

pub(crate) struct SessionState {
    pub client: ClientState,
    pub configuration: Configuration,
    pub command_deriver: CommandDeriver,
    pub file_tracker: FileTracker,
    pub scheduler: CompileScheduler,
    pub linker: Linker,
    pub profiles: ProfileSelection,
    /// The result of the last `update_snapshot`.
    pub snapshot: Arc<Snapshot>,
}

impl SessionState {
    pub fn new(client: ClientState, events: &Sender<SessionEvent>) -> SessionState {
        let create_sender = || {
            let events = events.clone();
            move |event| _ = events.send(event)
        };
        let [send_derived, send_changed, send_compiled, send_loaded] =
            std::array::from_fn(|_| create_sender());
        let root = &client.options.root;
        let on_change = (client.options.scope == Scope::Live)
            .then_some(move |paths| send_changed(SessionEvent::FilesChanged(paths)));
        SessionState {
            configuration: Configuration { is_stale: true, ..Configuration::default() },
            command_deriver: CommandDeriver::new(root, move || {
                send_derived(SessionEvent::CommandsDerived)
            }),
            file_tracker: FileTracker::new(root, on_change),
            scheduler: CompileScheduler::new(root, move |event| {
                send_compiled(SessionEvent::CompileReported(event))
            }),
            linker: Linker::new(),
            profiles: ProfileSelection::new(root, move || {
                send_loaded(SessionEvent::SampleProfileLoaded)
            }),
            snapshot: Arc::default(),
            client,
        }
    }

    /// A sample profile can make compiles with guessed flags unnecessary, so those wait for it.
    pub fn defers_compiles(&self) -> bool {
        self.configuration.build.description == BuildDescription::None
            && self.profiles.sampled.active.get_loading_file().is_some()
    }
}
