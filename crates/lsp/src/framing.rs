//! The base protocol: a header with the content length, an empty line, and the body.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const CONTENT_LENGTH: &str = "content-length:";
/// Only the end of a longer line is kept.
const MAX_HEADER_LINE_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Frame {
    Body(Vec<u8>),
    /// The header has no valid `Content-Length`.
    InvalidHeader,
    /// `Content-Length` exceeds the limit.
    Oversized(u64),
}

/// Returns `None` at the end of the input.
///
/// `Content-Length` is recognized anywhere in a line. The reader therefore resynchronizes after a
/// body that it has not consumed: that of an invalid or oversized frame, or one with too small a
/// length.
pub(crate) async fn read_frame(
    input: &mut (impl AsyncBufRead + Unpin),
    max_body_bytes: u64,
) -> io::Result<Option<Frame>> {
    let mut has_header = false;
    let mut content_length = None;
    loop {
        let Some(line) = read_line_suffix(input).await? else { return Ok(None) };
        let line = String::from_utf8_lossy(line.trim_ascii()).to_ascii_lowercase();
        if line.is_empty() && has_header {
            break;
        }
        has_header |= !line.is_empty();
        if let Some((_, value)) = line.rsplit_once(CONTENT_LENGTH) {
            content_length = value.trim().parse::<u64>().ok();
        }
    }
    let Some(content_length) = content_length else { return Ok(Some(Frame::InvalidHeader)) };
    if content_length > max_body_bytes {
        return Ok(Some(Frame::Oversized(content_length)));
    }
    let mut body = Vec::new();
    let byte_count = input.take(content_length).read_to_end(&mut body).await?;
    Ok((byte_count as u64 == content_length).then_some(Frame::Body(body)))
}

/// Consumes one line in bounded memory. Returns `None` if the input ends before the line does.
async fn read_line_suffix(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        line.drain(..line.len().saturating_sub(MAX_HEADER_LINE_BYTES));
        if input.take(MAX_HEADER_LINE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(line))
}

pub(crate) async fn write_frame(
    output: &mut (impl AsyncWrite + Unpin),
    body: &[u8],
) -> io::Result<()> {
    let header = format!("Content-Length: {}\r\n\r\n", body.len());
    output.write_all(&[header.as_bytes(), body].concat()).await?;
    output.flush().await
}

#[tokio::test]
async fn resynchronizes_after_oversized_body_of_any_length() {
    for length in MAX_HEADER_LINE_BYTES - 40..MAX_HEADER_LINE_BYTES * 2 + 40 {
        let body = "x".repeat(length);
        let stream = format!("Content-Length: {length}\r\n\r\n{body}Content-Length: 2\r\n\r\n{{}}");
        let mut input = stream.as_bytes();
        for expected in
            [Some(Frame::Oversized(length as u64)), Some(Frame::Body("{}".into())), None]
        {
            assert_eq!(read_frame(&mut input, 100).await.unwrap(), expected);
        }
    }
}
