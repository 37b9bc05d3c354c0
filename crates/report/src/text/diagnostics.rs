//! The text output of `hotlens diagnostics`, in the format of compiler diagnostics.

use std::io::Write;

use hotlens_ide::format::text::sanitize_control_characters;

use crate::json::diagnostics::{DiagnosticJson, DiagnosticsJson};

pub fn print_diagnostics(report: &DiagnosticsJson) -> std::io::Result<()> {
    let mut stdout = std::io::stdout().lock();
    for DiagnosticJson { path, line, column, kind, message } in &report.diagnostics {
        let path = sanitize_control_characters(path);
        writeln!(stdout, "{path}:{line}:{column}: {message} [{kind}]")?;
    }
    Ok(())
}
