//! Lists the candidates for each role, from the profiles on disk and those that the user has named.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hotlens_analysis::status::{DiscoveredProfile, ProfileState};
use hotlens_project::Problem;
use hotlens_project::build::ProfileKinds;
use hotlens_project::config::settings::{NamedProfile, Settings};
use hotlens_project::fs::canonicalize_path;
use hotlens_project::profiles::candidate::ProfileCandidate;
use hotlens_project::profiles::recordings::{RunLock, find_latest_run, is_in_latest_run};
use hotlens_project::profiles::store::ProfileStore;

use super::rules::{Candidate, Selection};

/// How the files of one kind of profile are grouped into candidates.
pub(super) trait StoredCandidate: Candidate {
    /// Returns the files of this kind under the `named` paths as one candidate, if there are any.
    fn merge_named(store: &ProfileStore, named: &[NamedProfile]) -> Option<Self>;

    /// Returns all candidates, newest first, without the files of `excluded`.
    fn discover_all(store: &ProfileStore, excluded: &[Self]) -> Vec<Self>;

    /// Returns the paths that select this discovered candidate.
    fn get_selection_paths(&self, store: &ProfileStore) -> Vec<NamedProfile>;

    fn format_name(&self, root: &Path) -> String;
}

pub(crate) struct ProfileCatalog {
    root: PathBuf,
    pub store: ProfileStore,
    named_active: Vec<NamedProfile>,
    named_baseline: Vec<NamedProfile>,
    /// For each recordings directory that is named as the baseline, its latest run at that time.
    baseline_runs: BTreeMap<PathBuf, PathBuf>,
    /// Locks on the named recordings, so that a new recording does not remove them.
    run_locks: Vec<RunLock>,
}

impl ProfileCatalog {
    pub fn new(root: &Path) -> ProfileCatalog {
        ProfileCatalog {
            root: root.into(),
            store: ProfileStore::new(root),
            named_active: Vec::new(),
            named_baseline: Vec::new(),
            baseline_runs: BTreeMap::new(),
            run_locks: Vec::new(),
        }
    }

    pub fn set_named_profiles(&mut self, settings: &Settings) {
        let canonicalize = |named: &NamedProfile| NamedProfile {
            path: canonicalize_path(&self.root.join(&named.path)),
            ..*named
        };
        self.named_active = settings.profiles.iter().map(canonicalize).collect();
        self.named_baseline = settings.baseline.iter().map(canonicalize).collect();
        self.baseline_runs.retain(|directory, _| {
            self.named_baseline.iter().any(|named| named.path == *directory)
        });
        for NamedProfile { path, .. } in &mut self.named_baseline {
            if let Some(latest_run) = find_latest_run(path) {
                *path = self.baseline_runs.entry(path.clone()).or_insert(latest_run).clone();
            }
        }
        let locks = self.iter_named_paths().filter_map(|path| RunLock::acquire(path));
        self.run_locks = locks.collect();
    }

    /// Makes a baseline that names the last recording resolve again to the latest run.
    pub fn release_baseline_runs(&mut self) {
        self.baseline_runs.clear();
    }

    pub fn iter_named_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.named_active.iter().chain(&self.named_baseline).map(|named| &named.path)
    }

    fn merge_latest_runs<C: StoredCandidate>(&self, named: &[NamedProfile]) -> Option<C> {
        let resolve_run = |named: &NamedProfile| NamedProfile {
            path: find_latest_run(&named.path).unwrap_or_else(|| named.path.clone()),
            ..*named
        };
        C::merge_named(&self.store, &Vec::from_iter(named.iter().map(resolve_run)))
    }

    /// Returns the named profiles as the only candidate, or else all but the baseline, newest
    /// first. The last recording remains a candidate while it is the baseline.
    pub(super) fn list_active_candidates<C: StoredCandidate>(&self) -> Vec<C> {
        if !self.named_active.is_empty() {
            return Vec::from_iter(self.merge_latest_runs(&self.named_active));
        }
        let mut excluded = self.list_baseline_candidates::<C>(None);
        excluded.retain(|baseline| !is_in_latest_run(baseline.get_first_path()));
        C::discover_all(&self.store, &excluded)
    }

    /// Returns at most one candidate: `pinned`, or else the named baseline.
    pub(super) fn list_baseline_candidates<C: StoredCandidate>(
        &self,
        pinned: Option<&C>,
    ) -> Vec<C> {
        let merge_named = || C::merge_named(&self.store, &self.named_baseline);
        Vec::from_iter(pinned.cloned().or_else(merge_named))
    }

    /// Returns the profiles that the user can select, newest first, with their state in `active`.
    pub(super) fn list_selectable_profiles<C: StoredCandidate>(
        &self,
        active: &Selection<C>,
    ) -> Vec<DiscoveredProfile> {
        let resolve_named = |named: &NamedProfile| {
            let paths = vec![named.clone()];
            Some((self.merge_latest_runs::<C>(&paths)?, paths))
        };
        let discovered = if self.named_active.is_empty() {
            active.candidates.clone()
        } else {
            let named = [active.candidates.clone(), self.list_baseline_candidates(None)].concat();
            C::discover_all(&self.store, &named)
        };
        let mut profiles = Vec::new();
        let mut add_profile = |candidate: &C, paths, state| {
            let name = candidate.format_name(&self.root);
            profiles
                .push((candidate.get_modified_time(), DiscoveredProfile { name, paths, state }));
        };
        for (candidate, paths) in self.named_active.iter().filter_map(resolve_named) {
            add_profile(&candidate, paths, active.get_state(&candidate));
        }
        for candidate in &discovered {
            let paths = candidate.get_selection_paths(&self.store);
            add_profile(candidate, paths, active.get_state(candidate));
        }
        for (candidate, paths) in self.named_baseline.iter().filter_map(resolve_named) {
            add_profile(&candidate, paths, ProfileState::Baseline);
        }
        profiles.sort_by_key(|(modified_time, _)| Reverse(*modified_time));
        profiles.into_iter().map(|(_, profile)| profile).collect()
    }

    pub fn get_profile_kinds(&self) -> ProfileKinds {
        let candidates: Vec<ProfileCandidate> = self.list_active_candidates();
        ProfileKinds {
            has_gcda: candidates.iter().any(ProfileCandidate::is_gcc_profile),
            has_llvm: !candidates.iter().all(ProfileCandidate::is_gcc_profile),
        }
    }

    /// Returns the problems of missing and unreadable files.
    pub fn list_problems(&self) -> Vec<Problem> {
        let list_problems = |named: &[NamedProfile]| {
            self.store.list_problems(&Vec::from_iter(named.iter().map(|named| named.path.clone())))
        };
        let mut problems = list_problems(&self.named_active);
        if !self.named_baseline.is_empty() {
            problems.extend(list_problems(&self.named_baseline));
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;
    use std::time::SystemTime;

    use super::super::rules::Evaluation;
    use super::*;

    const FILE_NAMES: [&str; 3] = ["new", "middle", "old"];

    /// A candidate of a simulated store that contains `FILE_NAMES`.
    impl Candidate for Vec<&'static str> {
        fn iter_paths(&self) -> impl Iterator<Item = &Path> {
            self.iter().map(Path::new)
        }

        fn get_modified_time(&self) -> Option<SystemTime> {
            None
        }
    }

    impl StoredCandidate for Vec<&'static str> {
        fn merge_named(_: &ProfileStore, named: &[NamedProfile]) -> Option<Self> {
            let mut names = FILE_NAMES.to_vec();
            names.retain(|name| named.iter().any(|named| named.path == Path::new(name)));
            (!names.is_empty()).then_some(names)
        }

        fn discover_all(_: &ProfileStore, excluded: &[Self]) -> Vec<Self> {
            let names = FILE_NAMES.into_iter().filter(|name| !excluded.concat().contains(name));
            names.map(|name| vec![name]).collect()
        }

        fn get_selection_paths(&self, _: &ProfileStore) -> Vec<NamedProfile> {
            create_named_profiles(self)
        }

        fn format_name(&self, _: &Path) -> String {
            self.join("+")
        }
    }

    fn create_named_profiles(names: &[&str]) -> Vec<NamedProfile> {
        names
            .iter()
            .map(|name| NamedProfile { path: name.into(), weight: NonZeroU64::MIN })
            .collect()
    }

    fn create_catalog(active: &[&str], baseline: &[&str]) -> ProfileCatalog {
        ProfileCatalog {
            named_active: create_named_profiles(active),
            named_baseline: create_named_profiles(baseline),
            ..ProfileCatalog::new(Path::new("/project"))
        }
    }

    #[test]
    fn named_profiles_form_the_only_candidate() {
        let list = |active| create_catalog(active, &[]).list_active_candidates::<Vec<_>>();
        assert_eq!(list(&[]), [["new"], ["middle"], ["old"]]);
        assert_eq!(list(&["middle", "old"]), [["middle", "old"]]);
        assert!(list(&["missing"]).is_empty());
    }

    #[test]
    fn baseline_is_excluded_from_active_candidates() {
        let catalog = create_catalog(&[], &["new"]);
        assert_eq!(catalog.list_active_candidates::<Vec<_>>(), [["middle"], ["old"]]);
    }

    #[test]
    fn pinned_baseline_overrides_named_baseline() {
        let catalog = create_catalog(&[], &["old"]);
        assert_eq!(catalog.list_baseline_candidates::<Vec<_>>(None), [["old"]]);
        assert_eq!(catalog.list_baseline_candidates(Some(&vec!["deleted"])), [["deleted"]]);
    }

    #[test]
    fn lists_each_profile_with_its_role() {
        let catalog = create_catalog(&["new"], &["old"]);
        let accept = |candidate: &Vec<_>| Evaluation::Matched(candidate.clone());
        let active = Selection::select(catalog.list_active_candidates(), None, accept);
        let profiles = catalog.list_selectable_profiles(&active);
        assert_eq!(
            Vec::from_iter(profiles.iter().map(|profile| (&*profile.name, profile.state))),
            [
                ("new", ProfileState::Active),
                ("middle", ProfileState::Unused),
                ("old", ProfileState::Baseline)
            ]
        );
    }
}
