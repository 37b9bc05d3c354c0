//! The wire types of the protocol extensions and commands, as specified in `protocol.md`.
//!
//! The TypeScript types of the VS Code extension are generated from these. To update them, run
//! `UPDATE_EXPECT=1 cargo test -p hotlens-lsp`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use hotlens_project::config::settings::HintsConfig;
use hotlens_report::json::profiles::{ProfileJson, SampleProfileJson};
use hotlens_report::json::what_if::WhatIfJson;
use serde::{Deserialize, Serialize};
use tower_lsp_server::gen_lsp_types::{
    Location, LspNotificationMethod, MessageDirection, Notification, Position, Range,
    TextDocumentIdentifier, Uri,
};

/// Both a request and a notification.
pub(crate) const STATUS_METHOD: &str = "hotlens/status";
const CHANGED_METHOD: &str = "hotlens/changed";
pub(crate) const DOCTOR_METHOD: &str = "hotlens/doctor";
pub(crate) const HEAT_METHOD: &str = "hotlens/heat";
pub(crate) const HOT_SPOTS_METHOD: &str = "hotlens/hotSpots";
pub(crate) const NEXT_HOT_SPOT_METHOD: &str = "hotlens/nextHotSpot";
pub(crate) const GRAPH_METHOD: &str = "hotlens/graph";

pub(crate) const WHAT_IF_COMMAND: &str = "hotlens.whatIf";
pub(crate) const USE_PROFILES_COMMAND: &str = "hotlens.useProfiles";
pub(crate) const USE_BASELINE_COMMAND: &str = "hotlens.useBaseline";
pub(crate) const PIN_BASELINE_COMMAND: &str = "hotlens.pinBaseline";
/// Carries the edit of a code action for a client without code action literals.
pub(crate) const APPLY_EDIT_COMMAND: &str = "hotlens.applyEdit";
/// The client implements this command.
pub(crate) const SHOW_FUNCTION_COMMAND: &str = "hotlens.showFunction";

pub(crate) enum ChangedNotification {}

impl Notification for ChangedNotification {
    type Params = ChangedParams;
    const METHOD: LspNotificationMethod<'static> = LspNotificationMethod::Custom(CHANGED_METHOD);
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ChangedParams {}

pub(crate) enum StatusNotification {}

impl Notification for StatusNotification {
    type Params = ServerStatus;
    const METHOD: LspNotificationMethod<'static> = LspNotificationMethod::Custom(STATUS_METHOD);
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct ServerStatus {
    pub label: String,
    pub summary: String,
    pub needs_trust: bool,
    pub units: usize,
    pub jobs_left: usize,
    pub instrumented_build_command: Option<String>,
    pub is_cargo: bool,
    #[cfg_attr(test, ts(type = "object | null"))]
    pub profile: Option<ProfileJson>,
    #[cfg_attr(test, ts(type = "object | null"))]
    pub time: Option<SampleProfileJson>,
    pub is_chosen: bool,
    pub baseline: Option<String>,
    pub candidates: Vec<ProfileCandidate>,
    #[cfg_attr(test, ts(as = "std::collections::BTreeMap<String, bool>"))]
    pub hints: HintsConfig,
    /// Optional in TypeScript, because the extension can be configured to run an older server.
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub omissions: Vec<String>,
    pub problems: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct ProfileCandidate {
    pub name: String,
    pub standing: ProfileStanding,
    pub paths: Vec<WeightedProfile>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum ProfileStanding {
    Active,
    Baseline,
    #[serde(rename = "of another build")]
    Mismatched,
    #[serde(rename = "not used")]
    Unused,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct WeightedProfile {
    pub path: String,
    pub weight: u64,
}

/// Identifies a function. It is stable across edits and recompilation.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct FunctionKey {
    #[cfg_attr(test, ts(type = "string"))]
    pub uri: Uri,
    pub symbol: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tone {
    Estimated,
    Cold,
    Warm,
    Hot,
    Hottest,
    Inlined,
    Missed,
}

/// The `data` of an inlay hint.
#[derive(Serialize)]
pub(crate) struct HintData {
    pub kind: &'static str,
    pub tone: Tone,
    pub subject: Option<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct HeatParams {
    #[cfg_attr(test, ts(type = "TextDocumentIdentifier"))]
    pub text_document: TextDocumentIdentifier,
    #[cfg_attr(test, ts(type = "Range", optional))]
    pub range: Option<Range>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct HeatRange {
    pub line: u32,
    pub lines: usize,
    pub tone: Tone,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct HotSpotsParams {
    pub limit: NonZeroUsize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct HotSpotsResult {
    pub functions: Vec<RankingRow>,
    pub lines: Vec<RankingRow>,
    pub calls: Vec<RankingRow>,
    pub missed: Vec<RankingRow>,
    #[cfg_attr(test, ts(as = "Option<_>", optional))]
    pub omissions: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct RankingRow {
    pub figure: String,
    pub label: String,
    pub detail: String,
    pub tone: Tone,
    #[cfg_attr(test, ts(type = "Location"))]
    pub location: Location,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct CursorPosition {
    #[cfg_attr(test, ts(type = "TextDocumentIdentifier"))]
    pub text_document: TextDocumentIdentifier,
    #[cfg_attr(test, ts(type = "Position"))]
    pub position: Position,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct NextHotSpotParams {
    #[serde(flatten)]
    pub cursor: CursorPosition,
    #[serde(default)]
    pub backwards: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct GraphParams {
    #[cfg_attr(test, ts(type = "GraphKind"))]
    pub kind: String,
    #[serde(flatten)]
    pub target: GraphTarget,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
#[serde(expecting = "a graph needs a function, or a textDocument and a position")]
pub(crate) enum GraphTarget {
    Function { function: FunctionKey },
    Cursor(CursorPosition),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct GraphResult {
    pub function: FunctionKey,
    pub title: String,
    pub notes: Vec<String>,
    pub dot: String,
    pub links: Vec<GraphLink>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct GraphLink {
    pub id: String,
    #[cfg_attr(test, ts(type = "Location"))]
    pub location: Location,
    pub function: Option<FunctionKey>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct WhatIfParams {
    pub kind: WhatIfKind,
    pub path: Option<PathBuf>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The client shows the result itself.
    #[serde(default)]
    pub quiet: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum WhatIfKind {
    Inline,
    Profile,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct WhatIfResponse {
    #[serde(flatten)]
    #[cfg_attr(test, ts(skip))]
    pub result: WhatIfJson,
    pub markdown: String,
}

#[cfg(test)]
mod tests {
    use ts_rs::{Config, TS};

    use super::*;

    const HEADER: &str = "\
// Generated from crates/lsp/src/ext.rs by `UPDATE_EXPECT=1 cargo test -p hotlens-lsp`. Do not edit.

import type { Location, Position, Range, TextDocumentIdentifier } from 'vscode-languageclient';

import type { GraphKind } from './graph/messages';
";

    /// Returns the TypeScript declaration of `T`, with one field per line and no comments.
    fn format_declaration<T: TS>() -> String {
        let declaration = T::decl(&Config::new().with_large_int("number"));
        let is_code = |line: &&str| !line.starts_with("/**") && !line.starts_with(" *");
        let code: String = declaration.lines().filter(is_code).collect();
        if !code.contains(", ") {
            return format!("\nexport {code}\n");
        }
        let code = code.replacen("{ ", "{\n  ", 1).replace(", ", ",\n  ").replace("  }", "}");
        format!("\nexport {code}\n")
    }

    #[test]
    fn typescript_types_match_wire_types() {
        let sections = [
            HEADER.into(),
            format_declaration::<ServerStatus>(),
            format_declaration::<ProfileCandidate>(),
            format_declaration::<ProfileStanding>(),
            format_declaration::<WeightedProfile>(),
            format_declaration::<FunctionKey>(),
            format_declaration::<Tone>(),
            format_declaration::<HeatParams>(),
            format_declaration::<HeatRange>(),
            format_declaration::<HotSpotsParams>(),
            format_declaration::<HotSpotsResult>(),
            format_declaration::<RankingRow>(),
            format_declaration::<CursorPosition>(),
            format_declaration::<NextHotSpotParams>(),
            format_declaration::<GraphParams>(),
            format_declaration::<GraphTarget>(),
            format_declaration::<GraphResult>(),
            format_declaration::<GraphLink>(),
            format_declaration::<WhatIfParams>(),
            format_declaration::<WhatIfKind>(),
            format_declaration::<WhatIfResponse>(),
        ];
        expect_test::expect_file!["../../../editors/vscode/src/protocol-types.ts"]
            .assert_eq(&sections.concat());
    }
}
