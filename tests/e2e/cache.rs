//! Validity of the cache of compiled units.

use crate::MAIN_SOURCE;
use crate::trust::create_c_basic_with_spy_compiler;

#[test]
fn reuses_cache_until_input_changes() {
    let project = create_c_basic_with_spy_compiler();
    let count_compiles = || {
        project
            .read_spy_invocations()
            .iter()
            .filter(|invocation| invocation.contains("../src/"))
            .count()
    };
    let first = project.annotate(&[]).json;
    let invocation_count = project.read_spy_invocations().len();
    project.write_file(MAIN_SOURCE, project.read_file(MAIN_SOURCE));
    assert_eq!(
        (project.annotate(&[]).json, project.read_spy_invocations().len(), count_compiles()),
        (first.clone(), invocation_count, 4)
    );

    project.replace_in_file("src/table.h", "enum", "\nenum");
    assert_eq!(
        project.annotate(&[]).get_function("slot_of")["line"],
        project.find_line("src/table.h", "slot_of")
    );
    assert_eq!(count_compiles(), 8);

    project.replace_in_file("src/table.h", "\nenum", "enum");
    for entry in project.home.join("cache/hotlens").read_dir().unwrap() {
        std::fs::write(entry.unwrap().path(), "content with an invalid checksum").unwrap();
    }
    assert_eq!(project.annotate(&[]).json, first);
}
