//! The selection rules for every kind of profile. This module does no I/O.

use std::path::Path;
use std::time::SystemTime;

use hotlens_analysis::status::ProfileState;
use hotlens_project::Problem;

/// A nonempty set of files that merge into one profile.
pub(super) trait Candidate: Clone {
    fn iter_paths(&self) -> impl Iterator<Item = &Path>;

    /// Returns the modification time of the newest file.
    fn get_modified_time(&self) -> Option<SystemTime>;

    fn get_first_path(&self) -> &Path {
        self.iter_paths().next().expect("a candidate has at least one file")
    }

    fn contains_path(&self, path: &Path) -> bool {
        self.iter_paths().any(|other| other == path)
    }
}

/// The result of comparing a candidate with the build.
pub(super) enum Evaluation<C> {
    /// Holds the candidate with its content.
    Matched(C),
    Mismatched(Vec<Problem>),
    /// A file is malformed or partly written.
    Unreadable(Problem),
    /// Not usable, but without a problem to report yet.
    Skipped,
    Loading,
}

pub(super) struct Rejection {
    candidate_index: usize,
    is_mismatch: bool,
    problems: Vec<Problem>,
}

/// The choice of one kind of profile for one role.
pub(super) struct Selection<C> {
    /// Newest first.
    pub candidates: Vec<C>,
    pub selected: Option<C>,
    /// The candidate whose load the selection waits for.
    pub loading: Option<C>,
    pub rejections: Vec<Rejection>,
}

impl<C> Default for Selection<C> {
    fn default() -> Selection<C> {
        Selection { candidates: Vec::new(), selected: None, loading: None, rejections: Vec::new() }
    }
}

impl<C: Candidate> Selection<C> {
    /// Selects the first of `candidates` that matches, and evaluates none after it. The `previous`
    /// profile stays selected while a candidate is loading, or if its own files became unreadable.
    pub fn select(
        candidates: Vec<C>,
        previous: Option<&C>,
        mut evaluate: impl FnMut(&C) -> Evaluation<C>,
    ) -> Selection<C> {
        let mut selection = Selection::default();
        for (candidate_index, candidate) in candidates.iter().enumerate() {
            let mut reject = |is_mismatch, problems| {
                selection.rejections.push(Rejection { candidate_index, is_mismatch, problems });
            };
            match evaluate(candidate) {
                Evaluation::Matched(profile) => selection.selected = Some(profile),
                Evaluation::Mismatched(problems) => reject(true, problems),
                Evaluation::Unreadable(problem) => {
                    reject(false, vec![problem]);
                    selection.selected =
                        previous.filter(|old| old.iter_paths().eq(candidate.iter_paths())).cloned();
                }
                Evaluation::Skipped => {}
                Evaluation::Loading => {
                    selection.selected = previous.cloned();
                    selection.loading = Some(candidate.clone());
                }
            }
            if selection.selected.is_some() || selection.loading.is_some() {
                break;
            }
        }
        Selection { candidates, ..selection }
    }

    /// Returns why the newest candidate was rejected. Older candidates are obsolete, so their
    /// problems are not reported.
    pub fn get_problems(&self) -> &[Problem] {
        let rejection = self.rejections.iter().find(|rejection| rejection.candidate_index == 0);
        rejection.map_or(&[], |rejection| &rejection.problems)
    }

    /// Returns the state of `listed`, which may be only a part of a candidate.
    pub fn get_state(&self, listed: &C) -> ProfileState {
        let path = listed.get_first_path();
        let is_mismatch = |rejection: &Rejection| {
            rejection.is_mismatch && self.candidates[rejection.candidate_index].contains_path(path)
        };
        match &self.selected {
            Some(selected) if selected.contains_path(path) => ProfileState::Active,
            Some(selected) if selected.get_modified_time() > listed.get_modified_time() => {
                ProfileState::Unused
            }
            _ if self.rejections.iter().any(is_mismatch) => ProfileState::Mismatched,
            _ => ProfileState::Unused,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use hotlens_analysis::status::ProfileState::{Active, Mismatched, Unused};
    use hotlens_project::ProblemKind;

    use super::*;

    /// A path, which also determines the evaluation, and a modification time in seconds.
    type TestFile = (&'static str, u64);

    impl Candidate for TestFile {
        fn iter_paths(&self) -> impl Iterator<Item = &Path> {
            std::iter::once(Path::new(self.0))
        }

        fn get_modified_time(&self) -> Option<SystemTime> {
            Some(SystemTime::UNIX_EPOCH + Duration::from_secs(self.1))
        }
    }

    fn select_file(candidates: &[TestFile], previous: Option<TestFile>) -> Selection<TestFile> {
        Selection::select(candidates.into(), previous.as_ref(), |file| {
            let problem = Problem::new(ProblemKind::BuildMismatch, file.0, file.0);
            match file.0 {
                "matched" => Evaluation::Matched(*file),
                "mismatched" => Evaluation::Mismatched(vec![problem]),
                "unreadable" => Evaluation::Unreadable(problem),
                "skipped" => Evaluation::Skipped,
                "loading" => Evaluation::Loading,
                path => panic!("{path} must not be evaluated"),
            }
        })
    }

    #[test]
    fn selects_newest_match_and_reports_only_newest_candidate() {
        let files = [("mismatched", 4), ("unreadable", 3), ("matched", 2), ("older", 1)];
        let selection = select_file(&files, None);
        assert_eq!(selection.selected, Some(("matched", 2)));
        let states = files.map(|file| selection.get_state(&file));
        assert_eq!(states, [Mismatched, Unused, Active, Unused]);
        let [problem] = selection.get_problems() else { panic!("expected one problem") };
        assert_eq!(problem.text, "mismatched");
        assert!(select_file(&[("skipped", 2), ("mismatched", 1)], None).get_problems().is_empty());
    }

    #[test]
    fn keeps_last_valid_content_of_unreadable_file() {
        let previous = Some(("unreadable", 1));
        let selection = select_file(&[("unreadable", 2), ("older", 0)], previous);
        assert_eq!(selection.selected, previous);
        assert_eq!(selection.get_problems().len(), 1);
    }

    #[test]
    fn discards_previous_profile_if_deleted_or_mismatched() {
        assert_eq!(select_file(&[("unreadable", 2)], Some(("deleted", 1))).selected, None);
        assert_eq!(select_file(&[("mismatched", 2)], Some(("mismatched", 1))).selected, None);
    }

    #[test]
    fn keeps_previous_profile_while_loading() {
        for previous in [None, Some(("older", 1))] {
            let selection = select_file(&[("loading", 2), ("older", 1)], previous);
            assert_eq!(selection.selected, previous);
            assert_eq!(selection.loading, Some(("loading", 2)));
        }
    }
}
