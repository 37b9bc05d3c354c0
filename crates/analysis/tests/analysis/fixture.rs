//! Builds programs and snapshots from the IR dumps, remarks and profiles of `sample.c`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::counts::ProgramCounts;
use hotlens_analysis::matching::ProfileMatching;
use hotlens_analysis::matching::gcda::ResolvedProfile;
use hotlens_analysis::program::{LinkedUnit, Program};
use hotlens_analysis::query::file::{FileReport, build_file_report};
use hotlens_analysis::remarks::index::RemarkIndex;
use hotlens_engine::model::instrumentation_profile::{Profile, Record, RecordKey};
use hotlens_engine::model::origin::{CompilerKind, Language, Origin};
use hotlens_engine::model::remark::Remarks;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::llvm::instrprof::{hash_name, read_profile};
use hotlens_lowering::llvm::read_unit;
use hotlens_lowering::remarks::read_remarks;
use hotlens_project::fs::source_file::SourceFile;
use hotlens_project::index::compiled::Compiled;
use hotlens_project::profiles::candidate::ProfileCandidate;

/// The clang versions whose IR dumps and remarks are recorded.
pub const CLANG_VERSIONS: [u32; 2] = [14, 22];

/// The path of `sample.c` in the program. No test reads a file at this path.
pub const SAMPLE_PATH: &str = "/project/sample.c";

pub fn read_fixture(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../formats/tests/fixtures").join(name);
    std::fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

pub fn read_text_fixture(name: &str) -> String {
    String::from_utf8(read_fixture(name)).unwrap()
}

/// Returns the unit that clang `version` compiles from `sample.c`, located at `source_path`.
pub fn load_unit(version: u32, source_path: &str) -> Compiled<Unit> {
    let text = read_text_fixture(&format!("{version}/dumps.ll"));
    let dumps: Vec<&str> = text.split("*** IR Dump").skip(1).collect();
    let unit = read_unit(Some(dumps[0]), dumps[1], |_| true).unwrap();
    let file_count = unit.files.len();
    attach_origin(unit, file_count, source_path)
}

fn load_remarks(version: u32) -> Compiled<Remarks> {
    let remarks = read_remarks(&read_text_fixture(&format!("{version}/remarks.yaml"))).unwrap();
    let file_count = remarks.files.len();
    attach_origin(remarks, file_count, SAMPLE_PATH)
}

/// Wraps `value`, all of whose `file_count` file names denote `sample.c`.
fn attach_origin<T>(value: T, file_count: usize, source_path: &str) -> Compiled<T> {
    let source = PathBuf::from(source_path);
    let file = Arc::new(SourceFile::new(source.clone(), &read_fixture("sample.c")));
    let origin = Origin {
        compiler: Some(CompilerKind::Clang),
        language: Some(Language::C),
        source,
        ..Origin::default()
    };
    Compiled { value, origin, files: vec![Some(file); file_count], history: None }
}

/// The inputs of an analysis. A test may edit them before it calls `build_snapshot`.
pub struct Fixture {
    pub units: Vec<Compiled<Unit>>,
    pub remarks: Vec<Compiled<Remarks>>,
    pub profile: Profile,
}

impl Fixture {
    /// Loads `sample.c` as compiled by clang `version`, with the profile of one run.
    pub fn load(version: u32) -> Fixture {
        Fixture {
            units: vec![load_unit(version, SAMPLE_PATH)],
            remarks: vec![load_remarks(version)],
            profile: read_profile(&read_fixture(&format!("{version}/ir.profraw"))).unwrap(),
        }
    }

    /// Removes the record with the PGO name `name` from the profile, and returns it.
    pub fn remove_record(&mut self, name: &str) -> (RecordKey, Arc<Record>) {
        let name_hash = hash_name(name.as_bytes());
        let index = self.profile.records.keys().position(|key| key.name == name_hash);
        let index = index.unwrap_or_else(|| panic!("the profile has no record named {name}"));
        Arc::make_mut(&mut self.profile.names).shift_remove(&name_hash);
        self.profile.records.shift_remove_index(index).unwrap()
    }

    fn insert_record(&mut self, name: &str, cfg_hash: u64, record: Arc<Record>) {
        let key = RecordKey { name: hash_name(name.as_bytes()), cfg_hash };
        Arc::make_mut(&mut self.profile.names).insert(key.name, name.into());
        self.profile.records.insert(key, record);
    }

    pub fn rename_record(&mut self, old_name: &str, new_name: &str) {
        let (key, record) = self.remove_record(old_name);
        self.insert_record(new_name, key.cfg_hash, record);
    }

    /// Changes the function hash of the record `name`, as if the function was edited after the run.
    pub fn change_record_hash(&mut self, name: &str) {
        let (key, record) = self.remove_record(name);
        self.insert_record(name, key.cfg_hash ^ 1, record);
    }

    pub fn build_snapshot(self) -> Snapshot {
        let remarks = Arc::new(RemarkIndex::new(self.remarks.into_iter().map(Arc::new).collect()));
        let units: Vec<_> = self.units.into_iter().map(Arc::new).collect();
        update_snapshot(&Snapshot { remarks, ..Snapshot::default() }, &units, self.profile)
    }

    /// Returns the report of `sample.c`.
    pub fn build_report(self) -> FileReport {
        build_file_report(&self.build_snapshot(), Path::new(SAMPLE_PATH)).unwrap()
    }
}

/// Links `units` and matches `profile` to them, reusing the results of `previous`.
pub fn update_snapshot(
    previous: &Snapshot,
    units: &[Arc<Compiled<Unit>>],
    profile: Profile,
) -> Snapshot {
    let link_unit =
        |unit: &Arc<Compiled<Unit>>| LinkedUnit { compiled: unit.clone(), is_outdated: false };
    let program = Arc::new(Program::link_units(units.iter().map(link_unit).collect()));
    let matching = ProfileMatching::new(&program, &profile, None);
    let resolved = ResolvedProfile::from_profile(Arc::new(profile));
    let candidate = ProfileCandidate::from_files(Vec::new());
    let counts = ProgramCounts::new(
        program.clone(),
        &candidate,
        resolved,
        matching,
        previous.counts.as_deref(),
    );
    Snapshot { program, counts: Some(Arc::new(counts)), ..previous.clone() }
}

/// Formats each of `items` as one line.
pub fn format_lines<T>(
    items: impl IntoIterator<Item = T>,
    format_item: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(|item| format_item(item) + "\n").collect()
}
