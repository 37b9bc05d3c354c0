//! Runs rustc, and extracts its output files and its inline remarks from standard error.
//!
//! `-Cremark` covers each codegen unit on its own. Link-time optimization, which by default runs
//! across the units of a crate, is reported only by LLVM's own printing.

use std::io;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use serde::Deserialize;

use super::ir_dumps::format_llvm_option;

#[derive(Default)]
pub(super) struct RustcOutput {
    pub output_files: Vec<PathBuf>,
    pub unit_remarks: Vec<String>,
    pub link_time_remarks: Vec<String>,
    /// The number of remarks that the filter rejected.
    pub filtered_count: usize,
}

/// The JSON messages of rustc that are of interest.
#[derive(Deserialize)]
#[serde(tag = "$message_type", rename_all = "lowercase")]
enum RustcMessage {
    Diagnostic { message: String, level: String },
    Artifact { artifact: PathBuf },
}

/// The returned jobserver must outlive the process.
pub(super) fn request_remarks(command: &mut Command) -> io::Result<jobserver::Client> {
    let options = ["inline-cost-full", "pass-remarks=inline", "pass-remarks-missed=inline"];
    command.arg("-Cremark=inline").args(options.map(format_llvm_option));
    // LLVM prints a remark in several writes, so the remarks of two threads would interleave.
    let single_thread = jobserver::Client::new(0)?;
    single_thread.configure(command);
    Ok(single_thread)
}

/// Forwards all but the remarks to cargo without delay. Keeps the remarks that pass `filter`.
pub(super) fn run_rustc(
    command: &mut Command,
    filter: impl Fn(&str) -> bool,
) -> io::Result<(ExitStatus, RustcOutput)> {
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let messages = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let output = split_messages(BufReader::new(messages), io::stderr(), filter)?;
    Ok((child.wait()?, output))
}

fn split_messages(
    messages: impl BufRead,
    mut forwarded: impl Write,
    filter: impl Fn(&str) -> bool,
) -> io::Result<RustcOutput> {
    let mut output = RustcOutput::default();
    let mut pending_text = Vec::new();
    for line in messages.split(b'\n') {
        let line = line?;
        // A JSON message of rustc can come between two writes of LLVM.
        let start = memchr::memmem::find(&line, br#"{"$message_type""#).unwrap_or(line.len());
        let (text, json) = line.split_at(start);
        pending_text.extend(text);
        let complete_line =
            if json.is_empty() { std::mem::take(&mut pending_text) } else { json.to_vec() };
        if let Some(remark) = complete_line.strip_prefix(b"remark: ") {
            let remark = String::from_utf8_lossy(remark);
            if filter(&remark) {
                output.link_time_remarks.push(remark.into_owned());
            } else {
                output.filtered_count += 1;
            }
            continue;
        }
        match serde_json::from_slice(&complete_line) {
            Ok(RustcMessage::Diagnostic { message, level })
                if level == "note" && message.contains(" inline (") =>
            {
                if filter(&message) {
                    output.unit_remarks.push(message);
                } else {
                    output.filtered_count += 1;
                }
                continue;
            }
            Ok(RustcMessage::Artifact { artifact }) => output.output_files.push(artifact),
            _ => {}
        }
        forwarded.write_all(&[&complete_line[..], b"\n"].concat())?;
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reassembles_a_remark_that_json_messages_interrupt() {
        let note = concat!(
            r#"{"$message_type":"diagnostic","#,
            r#""message":"a.rs:1:2 inline (missed): f","level":"note"}"#
        );
        let artifact = r#"{"$message_type":"artifact","artifact":"out/a","emit":"link"}"#;
        let messages = format!("remark: a.rs{note}\n:3:4: 'g' {artifact}\ninlined\nplain\n");
        let mut forwarded = Vec::new();
        let output = split_messages(messages.as_bytes(), &mut forwarded, |_| true).unwrap();
        assert_eq!(output.unit_remarks, ["a.rs:1:2 inline (missed): f"]);
        assert_eq!(output.link_time_remarks, ["a.rs:3:4: 'g' inlined"]);
        assert_eq!(output.output_files, [PathBuf::from("out/a")]);
        assert_eq!(forwarded, format!("{artifact}\nplain\n").as_bytes());
    }
}
