set shell := ["bash", "-euo", "pipefail", "-c"]

# List the commands
default:
    @just --list

# Install the hotlens binary
install:
    cargo install --locked --path crates/hotlens

# Package the VS Code extension with the server, as target/hotlens.vsix
vsix: node-modules
    cargo build --release --locked
    node editors/vscode/package.mjs target/release/hotlens target/hotlens.vsix

[private]
[working-directory: 'editors/vscode']
node-modules:
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --loglevel error

# Run the unit tests, which need only Rust
quick *names: (test "unit" names)

# Run all of CI, or one tier (unit, lint, e2e, differential, vscode) and the tests with a name
test *arguments:
    tests/run {{ arguments }}

# Run the differential tests on all programs of the corpus; CI runs them on Lua and ripgrep
differential *names: (test "differential" "--include-ignored" names)

# Update the snapshots of the end-to-end tests with a name
bless +names:
    UPDATE_EXPECT=1 tests/run e2e {{ names }}

# Format the code
format: node-modules
    cargo fmt --all
    cargo fmt --manifest-path tests/corpus/rust/Cargo.toml
    cargo fmt --manifest-path tests/fuzz/Cargo.toml
    npm --prefix editors/vscode run --silent format

# Print the tables of docs/accuracy.md, or some: lines, stale, estimates
accuracy *names:
    source tests/tools && require_clang 22 llvm-profdata llvm-cov opt && require_gcc 12 \
        && require_rust_1_95 && require_corpus && exit_if_tools_missing \
        && cargo build --release --workspace && target/release/accuracy {{ names }}

# Retrain the branch probability model
fit: (accuracy "fit")

# Fuzz each reader, or those that are named, with cargo-fuzz
fuzz seconds="60" *readers: (test "e2e" "parsers_handle_corrupt_input")
    for reader in {{ if readers == "" { "$(ls target/tmp/seeds)" } else { readers } }}; do \
        READER=$reader RAYON_NUM_THREADS=1 cargo fuzz run --fuzz-dir tests/fuzz --target-dir target/fuzz --sanitizer none \
            reader "target/tmp/seeds/$reader" -- -max_total_time={{ seconds }} -timeout=10 -rss_limit_mb=1024; \
    done

# Benchmark Hotlens against peer tools, on all programs or on those with a name
bench *names:
    source tests/tools && require_clang 22 llvm-profdata llvm-cov llvm-remarkutil opt \
        && require_program perf linux-perf && require_program /usr/bin/time time \
        && require_program /usr/lib/llvm-22/share/opt-viewer/opt-viewer.py "llvm-22-tools python3-pygments python3-yaml" \
        && require_corpus && exit_if_tools_missing && cargo build --release --workspace && target/release/bench {{ names }}
