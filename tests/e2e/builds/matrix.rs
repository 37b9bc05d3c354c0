//! Each build system with each compiler, with and without exported compile commands. The real build
//! tools run.

use super::{assert_sample_report, create_sample, run_script};

/// `script` builds with `$COMPILER` and runs the program. It exports commands if `$EXPORT` is `ON`.
fn check_build_configuration(script: &str, compiler: &str, exports_commands: bool) {
    let project = create_sample();
    let export = if exports_commands { "ON" } else { "OFF" };
    run_script(&project, &format!("COMPILER={compiler} EXPORT={export}\n{script}"));
    let before = project.read_all_files();
    let has_database = before.keys().any(|path| path.ends_with("compile_commands.json"));
    assert_eq!(has_database, exports_commands);

    assert_sample_report(&project, &project.annotate(&[]));
    let doctor = project.run_hotlens_ok(&["doctor"]);
    assert!(doctor.ends_with("To do\n  Nothing.\n"), "{doctor}");
    assert_eq!(doctor.contains("clang version 22"), compiler == "clang-22", "{doctor}");
    assert!(project.read_all_files() == before, "the analysis modified the project");
}

const CMAKE_MAKE: &str = "
    cmake -B build -G 'Unix Makefiles' -DCMAKE_C_COMPILER=$COMPILER -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_C_FLAGS=-fprofile-generate -DCMAKE_EXPORT_COMPILE_COMMANDS=$EXPORT
    cmake --build build && cd build && ./app";
const CMAKE_NINJA: &str = "
    cmake -B out/release -G Ninja -DCMAKE_C_COMPILER=$COMPILER -DCMAKE_BUILD_TYPE=RelWithDebInfo \
        -DCMAKE_C_FLAGS=-fprofile-generate -DCMAKE_EXPORT_COMPILE_COMMANDS=$EXPORT
    cmake --build out/release && out/release/app";
const MESON: &str = "
    CC=$COMPILER meson setup _release --buildtype=release -Db_pgo=generate
    meson compile -C _release && _release/app
    [ $EXPORT = ON ] || rm _release/compile_commands.json";
const MAKE: &str = "
    [ $EXPORT = OFF ] || LAUNCHER='bear --'
    $LAUNCHER make CC=\"$COMPILER -fprofile-generate\" && ./app";

macro_rules! define_build_system_tests {
    ($($name:ident: $script:ident),*) => {$(
        mod $name {
            #[test]
            fn analyzes_exported_clang_commands() {
                super::check_build_configuration(super::$script, "clang-22", true);
            }

            #[test]
            fn analyzes_derived_clang_commands() {
                super::check_build_configuration(super::$script, "clang-22", false);
            }

            #[test]
            fn analyzes_exported_gcc_commands() {
                super::check_build_configuration(super::$script, "gcc-12", true);
            }

            #[test]
            fn analyzes_derived_gcc_commands() {
                super::check_build_configuration(super::$script, "gcc-12", false);
            }
        }
    )*};
}

define_build_system_tests!(
    cmake_make: CMAKE_MAKE,
    cmake_ninja: CMAKE_NINJA,
    meson: MESON,
    make: MAKE
);
