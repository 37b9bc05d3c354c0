//! Cache invalidation: every file that a compile reads or searches for is an input of its cached
//! result.

use hotlens_tests::{Client, Project, wait_until};

use super::write_database;

/// Defines one function, whose name is the value of the macro `FUNCTION`.
const SOURCE: &str = "#include <nested/config.h>
#if __has_include(\"optional.h\")
#include \"optional.h\"
#endif
int FUNCTION(int x) { return x + 1; }
";

fn create_project(compiler: &str) -> Project {
    let project = Project::empty();
    project.write_file("a.c", SOURCE);
    project.write_file("second/nested/config.h", "#define FUNCTION from_second\n");
    project.write_file("flags.rsp", "-O2\n");
    write_database(&project, &[("a.c", &format!("{compiler} @flags.rsp -Ifirst -Isecond -c a.c"))]);
    project
}

/// The path and content of each file to write, and the function's expected name afterwards.
const CHANGES: [(&str, &str, &str); 3] = [
    ("first/nested/config.h", "#define FUNCTION from_first\n", "from_first"),
    ("second/optional.h", "#define from_first from_optional\n", "from_optional"),
    ("flags.rsp", "-O2 -Dfrom_optional=from_flags\n", "from_flags"),
];

#[test]
fn invalidates_cache_on_shadowing_header() {
    for compiler in ["clang-22", "gcc-12"] {
        let project = create_project(compiler);
        project.annotate(&[]).get_function("from_second");
        for (path, content, expected) in CHANGES {
            project.write_file(path, content);
            let report = project.annotate(&[]);
            let names: Vec<_> =
                report.iter_items("functions").map(|(_, function)| &function["name"]).collect();
            assert_eq!(names, [expected], "{compiler}");
        }
    }
}

#[test]
fn server_detects_shadowing_header() {
    let project = create_project("clang-22");
    let mut client = Client::start(&project);
    client.open_document("a.c");
    client.wait_until_idle();
    for (path, content, expected) in CHANGES {
        project.write_file(path, content);
        wait_until(|| {
            let hover =
                client.get_hover("a.c", project.find_line("a.c", "int FUNCTION"), 5).to_string();
            if hover.contains(expected) { Ok(()) } else { Err(hover) }
        });
    }
}

#[test]
fn tracks_embedded_files_and_flag_arguments_as_inputs() {
    let project = Project::empty();
    project.write_file(
        "a.c",
        "int get_size(void);\nint run(void) {\n  static const char data[] = {\n\
         #embed \"data.bin\"\n  };\n  return sizeof data > 1 ? get_size() : 0;\n}\n",
    );
    project.write_file("data.bin", "1");
    project.write_file("ignored.txt", "");
    let compiler = project.create_spy_compiler("exec clang-22 \"$@\"");
    write_database(
        &project,
        &[(
            "a.c",
            &format!("{compiler} -O2 -fsanitize=shift -fsanitize-ignorelist=ignored.txt -c a.c"),
        )],
    );
    let count_compiles = || {
        project.annotate(&[]);
        project
            .read_spy_invocations()
            .iter()
            .filter(|invocation| invocation.contains(" a.c"))
            .count()
    };
    assert_eq!([count_compiles(), count_compiles()], [2, 2]);
    project.write_file("data.bin", "12");
    assert_eq!(count_compiles(), 4);
    project.write_file("ignored.txt", "fun:run\n");
    assert_eq!(count_compiles(), 6);
}
