//! Format detection for valid profiles with atypical leading bytes.

use std::io::Write;

use hotlens_tests::Project;

use super::{DEBUG_INFO_COMPILER, STIR_SOURCE};

const SAMPLE_COUNT: u64 = 700;

fn encode_varint(value: usize) -> Vec<u8> {
    match value {
        0..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], encode_varint(value >> 7)].concat(),
    }
}

/// Encodes `values` as the protobuf fields 1, 2 and so on.
fn encode_integers(values: &[usize]) -> Vec<u8> {
    let fields = (1..).zip(values).map(|(tag, &value)| [vec![tag << 3], encode_varint(value)]);
    fields.flatten().flatten().collect()
}

fn encode_message(tag: u8, content: &[u8]) -> Vec<u8> {
    [&[tag << 3 | 2][..], &encode_varint(content.len()), content].concat()
}

/// A `profile.proto` whose first field is the string table, and not a sample type.
fn encode_pprof(source: &str, line: usize) -> Vec<u8> {
    let strings = ["", "stir", source, "samples", "count"];
    let mut fields: Vec<_> = strings.map(|text| encode_message(6, text.as_bytes())).into();
    let location = [encode_integers(&[1]), encode_message(4, &encode_integers(&[1, line]))];
    fields.extend([
        encode_message(5, &encode_integers(&[1, 1, 1, 2])),
        encode_message(4, &location.concat()),
        encode_message(2, &encode_integers(&[1, SAMPLE_COUNT as usize])),
        encode_message(1, &encode_integers(&[3, 4])),
    ]);
    fields.concat()
}

fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn detects_format_by_parsing_for_explicit_path_or_known_extension() {
    let project = Project::from_sample("c_sampling");
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    let source = project.get_path(STIR_SOURCE).display().to_string();
    let line = project.find_line(STIR_SOURCE, "value = (value");
    let offset = line - project.find_line(STIR_SOURCE, "unsigned stir");
    let pprof = encode_pprof(&source, line as usize);
    let (first_half, second_half) = pprof.split_at(pprof.len() / 2);
    let long_header = "desc: a long header\n".repeat(300);
    let callgrind =
        format!("{long_header}events: Ir\nfl={source}\nfn=stir\n{line} {SAMPLE_COUNT}\n");
    let samples = format!("unused:0:0\nstir:{SAMPLE_COUNT}:1\n {offset}: {SAMPLE_COUNT}\n");
    for (name, content) in [
        ("cpu.pb", pprof.clone()),
        ("cpu.pprof.gz", compress(&pprof)),
        ("cpu.pb.gz", [compress(first_half), compress(second_half)].concat()),
        ("callgrind.out.7", callgrind.into_bytes()),
        ("auto.afdo", samples.into_bytes()),
    ] {
        for (path, arguments) in [(name, &[][..]), ("named.txt", &["--profile", "named.txt"])] {
            project.write_file(path, &content);
            let report = project.annotate(arguments);
            let line_entry = report.get_line(&project, STIR_SOURCE, "value = (value");
            assert_eq!(line_entry["selfSamples"], SAMPLE_COUNT, "{name} as {path}");
            std::fs::remove_file(project.get_path(path)).unwrap();
        }
    }
}

#[test]
fn reports_corrupt_profile_and_ignores_unrelated_file() {
    let project = Project::from_sample("c_sampling");
    project.write_compile_commands(DEBUG_INFO_COMPILER);
    project.write_file("model.pb", encode_message(1, b"a graph, not a profile"));
    assert_eq!(project.annotate(&[]).stderr, "");
    project.write_file("cpu.pprof", b"\x32\x7fcut");
    let stderr = project.annotate(&[]).stderr;
    assert!(stderr.contains("cpu.pprof is malformed"), "{stderr}");
}
