//! The plugin in a headless Neovim, tested against the screen contents.

use std::process::{Child, Stdio};

use hotlens_tests::build_cache::build_cached;
use hotlens_tests::corpus::Program;
use hotlens_tests::{
    Project, decode_utf8, find_hotlens_binary, get_repository_root, run_command, wait_until,
};

use crate::trust::create_c_basic_with_spy_compiler;
use crate::{
    MAIN_SOURCE, PLAIN_COMPILER, PROFILE_PATH, create_built_c_basic, create_profiled_c_basic,
    create_profiled_c_inlining,
};

const CLANGD_SETUP: &str = "vim.lsp.config('clangd', { cmd = { 'clangd-19' }, filetypes = { 'c' }, \
                            root_markers = { 'build' } }); vim.lsp.enable('clangd'); \
                            vim.lsp.inlay_hint.enable()";

/// Returns Lua code that loads the plugin from the repository root, as a plugin manager does.
fn format_plugin_setup(options: &str) -> String {
    format!(
        "vim.opt.rtp:prepend({:?}); require('hotlens').setup({{ cmd = {{ {:?}, 'lsp' }}, {options} \
         }})",
        get_repository_root(),
        find_hotlens_binary()
    )
}

/// Creates `c_basic` as a CMake project with an include directory and no build directory.
fn create_cmake_project() -> Project {
    let project = Project::from_sample("c_basic");
    project.copy_directory(&get_repository_root().join("tests/projects/c_basic_cmake"), "");
    project.write_file("include/table.h", project.read_file("src/table.h"));
    std::fs::remove_file(project.get_path("src/table.h")).unwrap();
    std::fs::remove_dir(project.get_path("build")).unwrap();
    project
}

/// CMake writes an instrumented `build/app`.
fn build_with_cmake(project: &Project, export_commands: bool) {
    let export = format!("-DCMAKE_EXPORT_COMPILE_COMMANDS={export_commands}");
    let compiler = ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_C_FLAGS=-fprofile-generate"];
    run_command(
        project.create_isolated_command("cmake").args(["-B", "build", &export]).args(compiler),
    );
    run_command(project.create_isolated_command("cmake").args(["--build", "build"]));
}

struct Neovim<'p> {
    project: &'p Project,
    process: Child,
}

impl<'p> Neovim<'p> {
    fn start(project: &'p Project, file: &str) -> Neovim<'p> {
        Neovim::start_with_setup(project, file, &format_plugin_setup("trusted = true"))
    }

    fn start_with_setup(project: &'p Project, file: &str, setup: &str) -> Neovim<'p> {
        let setup =
            format!("lua vim.o.columns = 160; vim.o.lines = 70; vim.o.swapfile = false; {setup}");
        let mut command = project.create_isolated_command("nvim");
        command
            .args(["--clean", "--headless", "--cmd", &setup, "--listen"])
            .arg(project.home.join("socket"))
            .arg(file);
        Neovim {
            project,
            process: command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        }
    }

    fn run_remote_command(&self, action: &str, argument: &str) -> Result<String, String> {
        let mut command = self.project.create_isolated_command("nvim");
        let output = command
            .args(["--clean", "--headless", "--server"])
            .arg(self.project.home.join("socket"))
            .args([action, argument])
            .output()
            .unwrap();
        if output.status.success() {
            Ok(decode_utf8(&output.stdout))
        } else {
            Err(decode_utf8(&output.stderr))
        }
    }

    fn send_keys(&self, keys: &str) {
        wait_until(|| self.run_remote_command("--remote-send", keys));
    }

    #[track_caller]
    fn wait_for_value(&self, expression: &str, expected: &str) {
        wait_until(|| match self.run_remote_command("--remote-expr", expression)? {
            value if value == expected => Ok(()),
            value => Err(format!("{expression}: expected {expected:?}, got {value:?}")),
        });
    }

    /// Waits until one screen row contains all of `parts`.
    #[track_caller]
    fn wait_for_row(&self, parts: &[&str]) {
        let rows = "execute('redraw') . join(map(range(1, &lines), {_, row -> join(map(range(1, \
                    &columns), {_, column -> screenstring(row, column)}), '')}), \"\\n\")";
        wait_until(|| {
            let screen = self.run_remote_command("--remote-expr", rows)?;
            let found = screen.lines().any(|row| parts.iter().all(|part| row.contains(part)));
            if found { Ok(()) } else { Err(format!("no screen row contains {parts:?}:\n{screen}")) }
        });
    }
}

impl Drop for Neovim<'_> {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn displays_hints_for_lua_and_updates_after_new_profile() {
    let project = Program::Lua.unpack();
    let compiler = format!("{} -O2", Program::Lua.get_compiler_command("clang-22"));
    project.write_compile_commands(&compiler);
    build_cached(&project, &format!("{compiler} -fprofile-generate"));
    Program::Lua.record_profile(&project, PROFILE_PATH, 1);

    let neovim = Neovim::start(&project, "src/lmathlib.c");
    neovim.send_keys("/math_sqrt<CR>");
    // The workload computes 20,000 square roots per unit of `scale`.
    neovim.wait_for_row(&["static int math_sqrt", "▅ 20k"]);
    neovim.wait_for_row(&["(sqrt)(luaL_checknumber", "luaL_checknumber → 20k not inlined"]);
    Program::Lua.record_profile(&project, PROFILE_PATH, 3);
    neovim.wait_for_row(&["static int math_sqrt", "▅ 60k"]);
    neovim.wait_for_row(&["(sqrt)(luaL_checknumber", "luaL_checknumber → 60k not inlined"]);
}

#[test]
fn updates_hints_in_hidden_and_edited_buffers_and_shows_hover() {
    let project = create_cmake_project();
    build_with_cmake(&project, true);
    project.record_profile(PROFILE_PATH, &[]);
    let neovim = Neovim::start(&project, MAIN_SOURCE);
    neovim
        .wait_for_row(&["table_add(mix(i));", "mix → 1.0k inlined  table_add → 1.0k not inlined"]);
    neovim.wait_for_row(&["if (i % 100 == 0)", "1% taken"]);

    neovim.send_keys(":edit src/table.c<CR>");
    neovim.wait_for_row(&["void table_clear(void)", "never ran"]);
    project.record_profile(PROFILE_PATH, &["3000"]);
    neovim.wait_for_row(&["void table_add(unsigned key)", "▇ 3.0k"]);
    neovim.send_keys("<C-^>");
    neovim.wait_for_row(&["table_add(mix(i));", "mix → 3.0k inlined"]);

    neovim.send_keys("/table_get(<CR>O// new<Esc>j");
    neovim.wait_for_row(&["sum += table_get(mix(sum));", "▃ 30"]);
    neovim.send_keys("0ftK");
    neovim.wait_for_row(&["Not inlined:", "src/table.c:11"]);
    assert_eq!(
        neovim.run_remote_command("--remote-expr", "v:lua.require'hotlens'.status()").unwrap(),
        "build/default.profraw, 100% matched"
    );
}

#[test]
fn shows_estimates_then_counts_for_cmake_project_without_compile_commands() {
    let project = create_cmake_project();
    let setup = format!("vim.env.CC = 'clang-22'; {}", format_plugin_setup("trusted = true"));
    let neovim = Neovim::start_with_setup(&project, MAIN_SOURCE, &setup);
    neovim.wait_for_row(&["table_add(mix(i));", "mix inlined", "table_add not inlined", " ~"]);
    assert!(!project.get_path("build").exists());

    build_with_cmake(&project, false);
    neovim.send_keys(":silent !hotlens record build/app<CR>");
    neovim.wait_for_row(&["table_add(mix(i));", "mix → 1.0k inlined", "→ 1.0k not inlined"]);
}

#[test]
fn reports_omissions_for_empty_list() {
    let project = create_profiled_c_basic();
    project.write_file(MAIN_SOURCE, "#error broken\n");
    let capture = "vim.notify = function(text) vim.g.notification = text end";
    let setup = format!("{capture}; {}", format_plugin_setup("trusted = true"));
    let neovim = Neovim::start_with_setup(&project, "src/table.c", &setup);
    neovim.wait_for_row(&["void table_add(unsigned key)", "1.0k"]);
    wait_until(|| {
        neovim.send_keys(":Hotlens missed<CR>");
        match neovim.run_remote_command("--remote-expr", "g:notification")? {
            text if text.contains("Missed inlines: ") && text.contains("whose analysis failed") => {
                Ok(())
            }
            text => Err(format!("the notification is {text:?}")),
        }
    });
}

#[test]
fn finds_root_at_outermost_build_file_of_repository() {
    for build_file in ["CMakeLists.txt", "meson.build", "Makefile"] {
        let project = Project::empty();
        project.write_file("repository/.git/HEAD", "");
        project.write_file("repository/app/src/deep/main.c", "");
        for directory in [".", "repository/app", "repository/app/src/deep"] {
            project.write_file(format!("{directory}/{build_file}"), "");
        }
        let neovim = Neovim::start_with_setup(
            &project,
            "repository/app/src/deep/main.c",
            &format_plugin_setup(""),
        );
        neovim.wait_for_value(
            "luaeval('vim.lsp.get_clients({ bufnr = 0 })[1].root_dir')",
            project.get_path("repository/app").to_str().unwrap(),
        );
    }
}

#[test]
fn sets_baseline_and_displays_what_if_result() {
    let project = create_profiled_c_inlining(PLAIN_COMPILER);
    project.record_profile("../home/other.profraw", &["other"]);
    let neovim = Neovim::start(&project, MAIN_SOURCE);
    neovim.wait_for_row(&["static unsigned relay(", "partly inlined"]);
    neovim.send_keys(":Hotlens baseline ../home/other.profraw<CR>");
    neovim.wait_for_row(&["unsigned rare(", "never ran ▼was 10k"]);
    neovim.send_keys(
        "/scramble(value + 2<CR>:lua vim.lsp.buf.code_action({ apply = true, filter = function(a) \
         return a.title:find('here') end })<CR>",
    );
    neovim.wait_for_row(&["scramble: not inlined → inlined"]);
}

#[test]
fn displays_recorded_counts_in_cargo_workspace_member() {
    let project = Project::from_sample("rust_workspace");
    let neovim = Neovim::start(&project, "money/src/lib.rs");
    neovim.wait_for_row(&["for value in values", " ~"]);
    neovim.send_keys(":Hotlens record run<CR>");
    neovim.wait_for_row(&["pub fn round_up", "▇ 10k"]);
}

#[test]
fn displays_and_updates_hints_and_heatmap_with_clangd_attached() {
    let project = create_cmake_project();
    build_with_cmake(&project, true);
    project.replace_in_file(MAIN_SOURCE, "    table_add(mix", "\t/*é😀*/table_add(mix");
    project.write_file(MAIN_SOURCE, project.read_file(MAIN_SOURCE).replace('\n', "\r\n"));
    project.record_profile(PROFILE_PATH, &[]);
    let statusline_setup =
        "vim.o.number = true; vim.o.statusline = \"%{%v:lua.require'hotlens'.statusline()%}\"";
    let neovim = Neovim::start_with_setup(
        &project,
        MAIN_SOURCE,
        &format!("{}; {CLANGD_SETUP}; {statusline_setup}", format_plugin_setup("trusted = true")),
    );
    neovim.wait_for_row(&["▊  28 ", "table_add(key: mix(key: i));", "mix → 1.0k inlined"]);
    neovim.wait_for_row(&["default.profraw, 100% matched"]);
    project.record_profile(PROFILE_PATH, &["3000"]);
    neovim.wait_for_row(&["table_add(key: mix(key: i));", "mix → 3.0k inlined"]);

    neovim.send_keys("ggO<Esc>/mix(i<CR>K");
    neovim.wait_for_row(&["▊  29 ", "table_add(key: mix(key: i));", "mix → 3.0k inlined"]);
    neovim.wait_for_row(&["Inlined:", "below the compiler's threshold"]);
    neovim.wait_for_row(&["function", "mix"]);

    neovim.send_keys("gg:Hotlens missed<CR>");
    neovim.wait_for_row(&["src/main.c|29 col 12|", "3.0k  table_add  (from main, no definition"]);
    neovim.send_keys("<CR>");
    neovim.wait_for_value("expand('<cword>')", "table_add");
    neovim.send_keys(":Hotlens callees<CR>");
    neovim.wait_for_row(&["src/table.c|8 col 10|", "slot_of  3.0k calls, inlined"]);
    neovim.send_keys(":Hotlens hotspots<CR>");
    neovim.wait_for_row(&["src/main.c|18 col 3|", "11k  do {  (digits)"]);
    neovim.send_keys(":cclose<CR>gg:Hotlens next<CR>");
    neovim.wait_for_value("line('.')", "9");

    neovim.send_keys(":Hotlens toggle calls<CR>:Hotlens toggle heat<CR>");
    neovim.wait_for_row(&["table_add(key: mix(key: i));", "mix inlined  table_add not inlined"]);
    neovim.wait_for_value("getwininfo(win_getid())[0].textoff", "4");
    neovim.send_keys(":colorscheme habamax<CR>:Hotlens restart<CR>");
    neovim.wait_for_row(&["table_add(key: mix(key: i));", "mix → 3.0k inlined"]);
    neovim.wait_for_value(
        "synIDtrans(hlID('HotlensHot')) == synIDtrans(hlID('DiagnosticWarn'))",
        "1",
    );
    neovim.send_keys(":Hotlens graph calls<CR>");
    neovim.wait_for_row(&["digraph hotlens"]);
    neovim.send_keys(":quit<CR>/digits(i<CR>:Hotlens what-if inline<CR>");
    neovim.wait_for_row(&["digits: not inlined → inlined"]);
}

#[test]
fn runs_no_compiler_when_untrusted_and_warns_in_health_check() {
    let project = create_c_basic_with_spy_compiler();
    project.run_hotlens_ok(&["trust", "--revoke"]);
    let neovim = Neovim::start_with_setup(
        &project,
        MAIN_SOURCE,
        &format!("{}; {CLANGD_SETUP}", format_plugin_setup("")),
    );
    neovim.wait_for_row(&["table_add(key: mix(key: i));"]);
    neovim.wait_for_value("v:lua.require'hotlens'.statusline()", "not trusted");
    neovim.send_keys(":checkhealth hotlens<CR>");
    neovim.wait_for_row(&["WARNING", "The folder is not trusted."]);
    assert_eq!(project.read_spy_invocations(), Vec::<String>::new());

    project.run_hotlens_ok(&["trust"]);
    neovim.send_keys(":tabclose<CR>:Hotlens restart<CR>");
    neovim.wait_for_row(&["table_add(key: mix(key: i));", "mix → 1.0k inlined"]);
}

#[test]
fn help_lists_every_subcommand_and_has_current_tags() {
    let project = create_built_c_basic();
    let doc = get_repository_root().join("editors/nvim/doc");
    project.copy_directory(&doc, "doc");
    run_command(project.create_isolated_command("nvim").args([
        "--clean",
        "--headless",
        "+helptags doc",
        "+quit",
    ]));
    let tags = std::fs::read_to_string(doc.join("tags")).unwrap();
    assert_eq!(project.read_file("doc/tags"), tags);

    let neovim = Neovim::start(&project, MAIN_SOURCE);
    let names = tags.lines().filter_map(|line| line.split('\t').next()?.strip_prefix(":Hotlens-"));
    neovim.wait_for_value(
        "join(getcompletion('Hotlens ', 'cmdline'))",
        &names.collect::<Vec<_>>().join(" "),
    );
    neovim.wait_for_value("join(getcompletion('Hotlens toggle h', 'cmdline'))", "heat");
    neovim.send_keys(":help :Hotlens-pin<CR>");
    neovim.wait_for_row(&["Keeps the active profile as the baseline"]);
}

#[test]
fn displays_hints_with_documented_setup_without_plugin() {
    let page = std::fs::read_to_string(get_repository_root().join("docs/editors.md")).unwrap();
    let lua = page.split("```").find(|block| block.contains("vim.lsp.config(")).unwrap();
    let project = create_profiled_c_basic();
    project.run_hotlens_ok(&["trust"]);
    project.write_file("hotlens.toml", "");
    project.write_file(
        "plain.lua",
        lua.trim_start_matches("lua")
            .replace("{ 'hotlens',", &format!("{{ {:?},", find_hotlens_binary())),
    );
    let neovim = Neovim::start_with_setup(&project, MAIN_SOURCE, "dofile('plain.lua')");
    neovim.wait_for_row(&["table_add(mix(i) → 1.0k inlined) → 1.0k not inlined;"]);
}
