//! The context of one request: a snapshot, the documents and the client's capabilities.

use std::sync::Arc;

use hotlens_analysis::Snapshot;
use hotlens_analysis::query::functions::{SourceFunction, find_function_by_symbol};
use hotlens_analysis::query::source_location::SourceLocation;
use hotlens_ide::document::ranges::locate_in_buffer;
use hotlens_project::fs::canonicalize_path;
use tower_lsp_server::gen_lsp_types::Location;

use crate::capabilities::ClientCapabilities;
use crate::documents::Documents;
use crate::ext::FunctionKey;

pub(crate) struct RequestContext {
    pub snapshot: Arc<Snapshot>,
    pub documents: Arc<Documents>,
    pub capabilities: ClientCapabilities,
}

impl RequestContext {
    pub fn to_lsp_location(&self, location: &SourceLocation) -> Option<Location> {
        let text = self.documents.get_text(&location.path)?;
        let points = locate_in_buffer(&self.snapshot, location, &text)?;
        let range = self.capabilities.encoding.to_lsp_range(&text, points);
        Some(Location { uri: self.documents.get_uri(&location.path)?, range })
    }

    pub fn create_function_key(&self, function: &SourceFunction) -> Option<FunctionKey> {
        let uri = self.documents.get_uri(&function.location.path)?;
        Some(FunctionKey { uri, symbol: function.symbol.clone() })
    }

    pub fn resolve_function_key(&self, key: &FunctionKey) -> Option<SourceFunction> {
        find_function_by_symbol(
            &self.snapshot,
            &canonicalize_path(&key.uri.to_file_path().ok()?),
            &key.symbol,
        )
    }
}
