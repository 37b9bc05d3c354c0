//! rustc options that affect how the wrapper reads its command line and rustc's output.

use super::shell::Shell;

fn assert_all_hints_with_rustflags(shell: &mut Shell, rustflags: &[&str]) {
    shell.set_variable("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
    shell.record(&[]);
    shell.assert_all_hints();
}

#[test]
fn resolves_remapped_source_paths() {
    let mut shell = Shell::new();
    let root = shell.project.root.display().to_string();
    let mappings = [
        format!("{root}=/virtual"),
        format!("{root}=."),
        format!("{root}="),
        "money=renamed".into(),
    ];
    for mapping in &mappings {
        assert_all_hints_with_rustflags(&mut shell, &["--remap-path-prefix", mapping]);
    }
}

#[test]
fn expands_argument_file_from_cargo() {
    let mut shell = Shell::new();
    // The `--check-cfg` argument then exceeds Linux's limit of 128 KiB.
    let features: String =
        (0..4000).map(|index| format!("a_rather_long_feature_name_{index:05} = []\n")).collect();
    shell.project.replace_in_file("Cargo.toml", "[features]\n", &format!("[features]\n{features}"));
    assert_all_hints_with_rustflags(&mut shell, &[]);
}

#[test]
fn reads_argument_file_from_rustflags() {
    let mut shell = Shell::new();
    let path = shell.project.home.join("options");
    let root = shell.project.root.display();
    std::fs::write(&path, format!("--remap-path-prefix\n{root}=/virtual\n")).unwrap();
    assert_all_hints_with_rustflags(&mut shell, &[&format!("@{}", path.display())]);
}

#[test]
fn omits_sample_profile_from_instrumented_build() {
    let mut shell = Shell::new();
    let path = shell.project.home.join("samples");
    std::fs::write(&path, "main:100:1\n 1: 100\n").unwrap();
    assert_all_hints_with_rustflags(
        &mut shell,
        &[&format!("-Cprofile-sample-use={}", path.display())],
    );
}

#[test]
fn keeps_hints_of_path_dependency_with_capped_lints() {
    assert_all_hints_with_rustflags(&mut Shell::new(), &["--cap-lints=warn"]);
}
