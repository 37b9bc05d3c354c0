//! The JSON output of `hotlens diagnostics`.

use hotlens_analysis::Snapshot;
use hotlens_analysis::findings::Finding;
use hotlens_ide::diagnostics::format_finding;
use hotlens_ide::format::status::format_omissions;
use hotlens_project::fs::display_path;
use serde::Serialize;

#[derive(Serialize)]
pub struct DiagnosticsJson {
    pub(crate) diagnostics: Vec<DiagnosticJson>,
    omissions: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct DiagnosticJson {
    pub path: String,
    pub line: u32,
    pub column: u32,
    pub kind: &'static str,
    pub message: String,
}

pub fn convert_diagnostics(snapshot: &Snapshot, findings: &[Finding]) -> DiagnosticsJson {
    let convert_finding = |finding: &Finding| DiagnosticJson {
        path: display_path(&snapshot.root, &finding.path),
        line: finding.line,
        column: finding.column.max(1),
        kind: finding.kind().as_str(),
        message: format_finding(finding),
    };
    DiagnosticsJson {
        diagnostics: findings.iter().map(convert_finding).collect(),
        omissions: format_omissions(&snapshot.status),
    }
}
