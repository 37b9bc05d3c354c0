//! Connects the service to standard input and output.
//!
//! `tower-lsp-server` stops reading at the first message that it cannot decode. It therefore
//! receives only validated messages, and the errors for the others are written between its own
//! messages.

use std::io;

use tokio::io::{BufReader, DuplexStream, Stdout, duplex};
use tokio::sync::Mutex;
use tower_lsp_server::jsonrpc::{Error, Id};
use tower_lsp_server::{ClientSocket, LspService, Server};

use crate::framing::{Frame, read_frame, write_frame};
use crate::server::Backend;
use crate::validation::{create_error_response, validate_message};

/// Delayed responses to a client without refresh support must not block other requests.
const MAX_CONCURRENT_REQUESTS: usize = 64;
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const PIPE_CAPACITY: usize = 256 << 10;

/// Returns after `exit`, at the end of standard input, or when standard output is closed.
pub(crate) async fn serve_stdio(service: LspService<Backend>, socket: ClientSocket) {
    let (server_input, to_server) = duplex(PIPE_CAPACITY);
    let (server_output, from_server) = duplex(PIPE_CAPACITY);
    let stdout = Mutex::new(tokio::io::stdout());
    let server = Server::new(server_input, server_output, socket);
    let serve = async {
        server.concurrency_level(MAX_CONCURRENT_REQUESTS).serve(service).await;
        std::future::pending().await
    };
    let read = async {
        if let Err(error) = forward_input(to_server, &stdout).await {
            tracing::debug!("forwarding standard input failed: {error}");
        }
        std::future::pending().await
    };
    // The end of the input ends the server, and that ends the output after its last response.
    let result = tokio::select! {
        result = serve => result,
        result = read => result,
        result = forward_output(from_server, &stdout) => result,
    };
    if let Err(error) = result {
        tracing::warn!("writing to standard output failed: {error}");
    }
}

async fn forward_input(mut to_server: DuplexStream, stdout: &Mutex<Stdout>) -> io::Result<()> {
    let mut stdin = BufReader::with_capacity(PIPE_CAPACITY, tokio::io::stdin());
    while let Some(frame) = read_frame(&mut stdin, MAX_MESSAGE_BYTES).await? {
        let message = match frame {
            Frame::Body(body) => validate_message(&body),
            Frame::InvalidHeader => {
                let cause = "the header has no valid Content-Length";
                Err(create_error_response(Id::Null, Error::parse_error(), &cause))
            }
            Frame::Oversized(length) => {
                let cause = format!(
                    "Content-Length {length} exceeds the limit of {MAX_MESSAGE_BYTES} bytes"
                );
                Err(create_error_response(Id::Null, Error::invalid_request(), &cause))
            }
        };
        match message {
            Ok(message) => write_frame(&mut to_server, &serde_json::to_vec(&message)?).await?,
            Err(response) => {
                let body = serde_json::to_string(&response)?;
                tracing::warn!("rejected a message from the client: {body}");
                write_frame(&mut *stdout.lock().await, body.as_bytes()).await?;
            }
        }
    }
    Ok(())
}

async fn forward_output(from_server: DuplexStream, stdout: &Mutex<Stdout>) -> io::Result<()> {
    let mut from_server = BufReader::new(from_server);
    while let Some(Frame::Body(body)) = read_frame(&mut from_server, u64::MAX).await? {
        write_frame(&mut *stdout.lock().await, &body).await?;
    }
    Ok(())
}
