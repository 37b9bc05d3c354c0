//! An entry point for each parser: a function of bytes that panics if an invariant fails. The
//! fuzzer runs them too.

use std::io::{Cursor, Write};
use std::path::Path;

use hotlens_engine::counts::attribution::attribute_counts;
use hotlens_engine::hash_u64;
use hotlens_engine::model::instrumentation_profile::Record;
use hotlens_engine::model::unit::Unit;
use hotlens_formats::Result;
use hotlens_formats::binary::code_size::measure_code_size;
use hotlens_formats::binary::{Binary, BinaryIdentity, DebugFileResolver, SupplementaryLink};
use hotlens_formats::gcc::gcda::{parse_gcda, remap_idents};
use hotlens_formats::llvm::instrprof;
use hotlens_formats::llvm::instrprof::write_indexed;
use hotlens_formats::llvm::ir::force_inlining;
use hotlens_formats::sampling::autofdo::resolve_profiles;
use hotlens_formats::sampling::{
    ReadContext, Resolver, SampleAggregator, autofdo, callgrind, detect_format,
    identify_by_grammar, perf, pprof,
};
use hotlens_lowering::gcc::GccDumps;
use hotlens_lowering::gcc::gcno::parse_gcno;
use hotlens_lowering::llvm::function_views::compute_block_frequencies;
use hotlens_lowering::remarks::{
    read_dumps, read_opt_record, read_printed_remarks, read_remarks_with_definitions,
};
use hotlens_lowering::stub::create_stub_unit;
use hotlens_lowering::{gcc, llvm};
use hotlens_project::build::Build;
use hotlens_project::config::settings::Settings;
use hotlens_project::fs::source_file::SourceFile;
use memchr::memmem;

/// Separates the files in the input of a parser that takes several.
pub const FILE_SEPARATOR: &[u8] = b"\n<next file>\n";

pub type FuzzTarget = (&'static str, fn(&[u8]));

pub const FUZZ_TARGETS: [FuzzTarget; 15] = [
    ("llvm_profile", |bytes| {
        if let Ok(profile) = instrprof::read_profile(bytes) {
            assert!(
                profile.records.values().map(|record| record.counters.len()).sum::<usize>()
                    <= bytes.len()
            );
            write_indexed(&profile);
        }
    }),
    ("llvm_ir", |bytes| {
        let [text] = split_text_files(bytes);
        _ = force_inlining(&text, |_, _, _| true);
        for function in compute_block_frequencies(&text).iter().flatten() {
            assert!(function.blocks.iter().all(|block| block.1.is_finite()));
        }
    }),
    ("llvm_unit", |bytes| {
        let [first, second] = split_text_files(bytes);
        let (source, instrumented) =
            if second.is_empty() { (None, &first) } else { (Some(&*first), &second) };
        if let Ok(unit) = llvm::read_unit(source, instrumented, |_| true) {
            check_unit(&unit);
        }
    }),
    ("llvm_remarks", |bytes| {
        let [record, printed] = split_text_files(bytes);
        if let Ok(remarks) = &read_remarks_with_definitions(&record) {
            create_stub_unit(remarks);
        }
        read_printed_remarks(printed.lines());
    }),
    ("gcc_profile", |bytes| {
        _ = parse_gcda(bytes);
        _ = remap_idents(bytes, |ident| !ident);
    }),
    ("gcc_notes", |bytes| {
        if let Ok(gcno) = parse_gcno(bytes, "main") {
            check_unit(&gcno.unit);
        }
    }),
    ("gcc_unit", |bytes| {
        let [source, instrumented, declarations] = &split_text_files(bytes);
        let dumps = GccDumps { source, instrumented, declarations };
        if let Ok(unit) = gcc::read_unit(&dumps, "main", 1202) {
            check_unit(&unit);
        }
    }),
    ("gcc_inlining", |bytes| {
        let [early, main, parameters] = &split_text_files(bytes);
        read_dumps(early, main, parameters, 1202);
    }),
    // The input is uncompressed, because mutating gzip data would only fail the checksum.
    ("gcc_record", |bytes| {
        let mut compressed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        compressed.write_all(bytes).unwrap();
        if let Ok(remarks) = &read_opt_record(&compressed.finish().unwrap()) {
            create_stub_unit(remarks);
        }
    }),
    ("perf", |bytes| {
        run_sample_parser(bytes, |bytes, context| perf::read_profile(Cursor::new(bytes), context))
    }),
    ("pprof", |bytes| run_sample_parser(bytes, pprof::read_profile)),
    ("callgrind", |bytes| {
        run_sample_parser(bytes, |bytes, context| {
            callgrind::read_profile(&String::from_utf8_lossy(bytes), context)
        })
    }),
    ("sample_profile", |bytes| {
        run_sample_parser(bytes, |bytes, context| {
            let find = |_| Some(("main", (0, 1)));
            autofdo::read_profile(bytes)
                .map(|bodies| resolve_profiles(&bodies, &find, context.aggregator))
        })
    }),
    ("binary", |bytes| {
        _ = measure_code_size(bytes);
        _ = BinaryIdentity::read_headers(Cursor::new(bytes));
        InMemoryResolver(bytes).load_binary(Path::new("app"), None);
    }),
    ("project", |bytes| {
        let root = tempfile::tempdir().unwrap();
        let [commands, settings, source] = split_files(bytes);
        for (name, content) in
            [("compile_commands.json", commands), ("hotlens.toml", settings), ("more", source)]
        {
            std::fs::write(root.path().join(name), content).unwrap();
        }
        let settings = Settings::load(root.path(), &serde_json::Value::Null).unwrap_or_default();
        _ = Build::load(root.path(), &Settings { compile_commands: None, ..settings });
        SourceFile::new("a.c".into(), source);
    }),
];

fn split_files<const N: usize>(mut bytes: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let (file, rest) =
            bytes.split_at(memmem::find(bytes, FILE_SEPARATOR).unwrap_or(bytes.len()));
        bytes = rest.get(FILE_SEPARATOR.len()..).unwrap_or_default();
        file
    })
}

fn split_text_files<const N: usize>(bytes: &[u8]) -> [String; N] {
    split_files(bytes).map(|file| String::from_utf8_lossy(file).into())
}

/// Asserts that estimates are finite, and that arbitrary small counters give no block count of 2^40
/// or more.
fn check_unit(unit: &Unit) {
    assert!(
        unit.functions
            .iter()
            .flat_map(|function| &function.estimate.frequencies)
            .all(|frequency| frequency.is_finite())
    );
    for instrumented in &unit.instrumented_functions {
        let counters =
            (0..instrumented.counter_count.into()).map(|index| hash_u64(index) % 1000).collect();
        for measured in
            attribute_counts(unit, instrumented, &Record { counters, ..Record::default() }, &[])
                .values()
        {
            assert!(measured.flow.blocks.iter().all(|count| count.low < 1 << 40));
        }
    }
}

/// Runs the sample profile parser `read`. `bytes` holds the profile and then the profiled binary.
fn run_sample_parser(bytes: &[u8], read: impl Fn(&[u8], &mut ReadContext) -> Result<()>) {
    let [profile, program] = split_files(bytes);
    let mut aggregator = SampleAggregator::default();
    detect_format(profile);
    identify_by_grammar(profile);
    aggregator.start_file(1);
    let mut context = ReadContext {
        resolver: &InMemoryResolver(program),
        event: None,
        aggregator: &mut aggregator,
        warnings: Vec::new(),
    };
    if read(profile, &mut context).is_ok() {
        aggregator.finish();
    }
}

struct InMemoryResolver<'a>(&'a [u8]);

impl Resolver for InMemoryResolver<'_> {
    fn resolve_source(&self, raw_path: &str) -> Option<u32> {
        raw_path.ends_with(".c").then_some(0)
    }

    fn load_binary(&self, path: &Path, _: Option<&[u8]>) -> Option<Binary> {
        if !path.ends_with("app") {
            return None;
        }
        Binary::read(path, self.0, Some(self.0), self).ok()
    }
}

impl DebugFileResolver for InMemoryResolver<'_> {
    fn resolve_source(&self, _: &Path, _: Option<&[u8; 16]>) -> Option<u32> {
        Some(0)
    }

    fn read_supplementary_file(&self, _: &SupplementaryLink) -> Option<Vec<u8>> {
        None
    }

    fn read_dwp_file(&self) -> Option<Vec<u8>> {
        None
    }

    fn find_dwo_file(&self, _: &Path, _: &dyn Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
        None
    }
}
