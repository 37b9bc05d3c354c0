//! Loads the dataset: each executed function with its measured block counts and the compiler's
//! static estimate.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use hotlens_engine::counts::overlap::compute_overlap;
use hotlens_lowering::branch_features::SummarizedFunction;
use hotlens_lowering::gcc;
use hotlens_lowering::llvm::function_views;
use hotlens_project::fs::walk::list_files;
use hotlens_tests::decode_utf8;
use rayon::prelude::*;
use regex::Regex;

use crate::runs::{Benchmark, IrStage};

pub struct ProfiledFunction {
    pub function: SummarizedFunction,
    /// Indexed by block.
    pub counts: Vec<f64>,
    pub compiler_estimate: Vec<f64>,
}

impl ProfiledFunction {
    pub fn compute_overlap(&self, frequencies: &[f64]) -> f64 {
        compute_overlap(self.counts.iter().copied().zip(frequencies.iter().copied()))
    }
}

/// A count or frequency for each block, by function symbol and block name.
type BlockValues = HashMap<String, HashMap<String, f64>>;

/// Parses the block values of one dump format.
struct BlockDumpParser {
    heading: &'static str,
    symbol: Regex,
    block: Regex,
}

impl BlockDumpParser {
    fn new(heading: &'static str, symbol: &str, block: &str) -> BlockDumpParser {
        BlockDumpParser {
            heading,
            symbol: Regex::new(symbol).unwrap(),
            block: Regex::new(block).unwrap(),
        }
    }

    fn parse_dump(&self, dump: &str) -> BlockValues {
        let parse_function = |section: &str| {
            let blocks = self.block.captures_iter(section);
            let blocks =
                blocks.map(|captures| (captures[1].to_owned(), captures[2].parse().unwrap()));
            Some((self.symbol.captures(section)?[1].to_owned(), blocks.collect()))
        };
        dump.split(self.heading).skip(1).filter_map(parse_function).collect()
    }
}

/// Returns the executed functions with more than one block. Standard library functions are
/// excluded, because all programs share them.
pub fn load_profiled_functions(benchmark: Benchmark, stage: IrStage) -> Vec<ProfiledFunction> {
    let [counts, estimates] = if stage == IrStage::Gimple {
        // GCC's format puts "10" before the count.
        [
            r"(?m)^ Basic block +(\d+) guessed .* cnt: 10(\d+)$",
            r"(?m)^;;   basic block (\d+), loop depth \d+, count (\d+)",
        ]
        .map(|block| BlockDumpParser::new(";; Function ", r"\(\*?(\S+), funcdef_no=", block))
    } else {
        [
            BlockDumpParser::new(
                "Dump Function ",
                r"^(?:[^\n]*;)?(\S+) Hash",
                r"(?m)^  BB: (\S+)  Index=\d+  Count=(\d+)",
            ),
            BlockDumpParser::new(
                "block-frequency-info: ",
                r"^(\S+)",
                r"(?m)^ - (\S+): float = ([^,]+),",
            ),
        ]
    };
    let is_standard = Regex::new(concat!(
        r"^_ZZ?N?K?(St|S[abs]|9__gnu_cxx)",
        r"|^_(ZN|R[A-Za-z]*?Cs\w+?_)(3std|4core|5alloc|9hashbrown)",
        r"|\$u20\$as\$u20\$core\.\.\w+\.\.\w+\$GT\$4Drop|^_ZN\d+_\$LT\$(core|alloc|std|\w\$)",
    ))
    .unwrap();
    let read = |path: &Path| decode_utf8(&std::fs::read(path).unwrap());
    let load_unit = |path: &Path| {
        let code = read(path);
        let (functions, mut counts, mut estimates) = match stage {
            IrStage::Gimple => (
                gcc::summarize_functions(&code),
                counts.parse_dump(&code),
                estimates.parse_dump(&code),
            ),
            _ => (
                function_views::summarize_functions(&code),
                counts.parse_dump(&read(&path.with_extension("counts"))),
                estimates.parse_dump(&read(&path.with_extension("guess"))),
            ),
        };
        let create_sample = |function: SummarizedFunction| {
            let take_block_values = |values: &mut BlockValues| {
                let numbers = values.remove(&function.symbol)?;
                let number = |name| numbers.get(name).copied().unwrap_or(0.0);
                Some(function.block_names.iter().map(number).collect::<Vec<_>>())
            };
            let counts = take_block_values(&mut counts)?;
            let compiler_estimate = take_block_values(&mut estimates)?;
            let is_included =
                counts.len() > 1 && counts[0] > 0.0 && !is_standard.is_match(&function.symbol);
            is_included.then_some(ProfiledFunction { function, counts, compiler_estimate })
        };
        functions.unwrap().into_iter().filter_map(create_sample).collect::<Vec<_>>()
    };
    let mut files = list_files(&benchmark.get_or_create_dumps(stage), usize::MAX, |_| true);
    files.retain(|path| {
        path.extension().is_some_and(|extension| extension == "ll" || extension == "gimple")
    });
    files.sort();
    let mut samples: Vec<_> = files.par_iter().flat_map(|path| load_unit(path)).collect();
    // Several units can define the same function.
    let mut seen = HashSet::new();
    samples.retain(|sample| seen.insert((sample.function.symbol.clone(), sample.counts.len())));
    samples
}
