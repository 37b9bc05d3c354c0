//! The language server. This is the only crate that depends on LSP, and it does no analysis.
//! `protocol.md` specifies the messages.

mod capabilities;
mod diagnostics;
mod documents;
mod edits;
mod ext;
mod framing;
mod handlers;
mod notifications;
mod parent;
mod position_encoding;
mod request_context;
mod server;
mod to_proto;
mod transport;
mod validation;
mod workspace;

use std::sync::Arc;

use tokio::sync::Notify;
use tower_lsp_server::LspService;

use crate::server::{Backend, register_extensions};
use crate::transport::serve_stdio;
use crate::workspace::Workspace;

/// Serves on standard input and output until the client disconnects, its process exits, or
/// `wait_for_interrupt` returns. Returns whether the client sent `shutdown` first.
pub fn serve(wait_for_interrupt: impl FnOnce() + Send + 'static) -> std::io::Result<bool> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?;
    // Dropping the runtime would block on reads that cannot be canceled, even while a panic
    // unwinds.
    let runtime = std::mem::ManuallyDrop::new(runtime);
    let workspace = Arc::new(Workspace::default());
    let parent_exit = Arc::new(Notify::new());
    runtime.block_on(async {
        let service = LspService::build(|client| {
            Backend::new(client, workspace.clone(), parent_exit.clone())
        });
        let (service, socket) = register_extensions(service).finish();
        tokio::select! {
            () = serve_stdio(service, socket) => {}
            () = parent_exit.notified() => tracing::warn!("the client's process has exited"),
            _ = tokio::task::spawn_blocking(wait_for_interrupt) => {}
        }
    });
    Ok(workspace.stop_session())
}
