//! Compares the static estimate with the compilers' estimates, by leave-one-out cross-validation
//! over programs.

use std::collections::HashMap;

use hotlens_tests::get_repository_root;
use rayon::prelude::*;

use crate::fit::{TrainingExample, train_model};
use crate::runs::{Benchmark, IrStage};
use crate::samples::ProfiledFunction;
use crate::{compute_mean, samples};

struct Dataset {
    benchmark: Benchmark,
    stage: IrStage,
    functions: Vec<ProfiledFunction>,
}

impl Dataset {
    fn load_all() -> Vec<Dataset> {
        let load_benchmark = |benchmark: Benchmark| {
            benchmark.get_stages().iter().map(move |&stage| Dataset {
                benchmark,
                stage,
                functions: samples::load_profiled_functions(benchmark, stage),
            })
        };
        Benchmark::iter_all().flat_map(load_benchmark).collect()
    }

    /// Returns the weighted examples. A program's total weight grows with the square root of its
    /// function count.
    fn create_examples(&self) -> Vec<TrainingExample<'_>> {
        let weight = (300.0 / self.functions.len() as f64).sqrt();
        // Functions with equal CFGs and features, such as template instances, are weighted down.
        let mut duplicate_counts = HashMap::<_, f64>::new();
        let duplicate_key = |sample: &ProfiledFunction| {
            format!("{:?}", (&sample.function.graph, &sample.function.summary.edge_features))
        };
        for sample in &self.functions {
            *duplicate_counts.entry(duplicate_key(sample)).or_default() += 1.0;
        }
        self.functions
            .iter()
            .map(|sample| {
                TrainingExample::new(
                    sample,
                    weight / duplicate_counts[&duplicate_key(sample)].powf(0.7),
                )
            })
            .collect()
    }
}

pub fn write_weights() {
    let datasets = Dataset::load_all();
    let examples: Vec<_> = datasets.iter().flat_map(Dataset::create_examples).collect();
    let model = train_model(&examples.iter().collect::<Vec<_>>());
    std::fs::write(
        get_repository_root().join("crates/engine/src/branch_probability/weights.txt"),
        model.to_string(),
    )
    .unwrap();
}

pub fn print_table() {
    let datasets = Dataset::load_all();
    let examples: Vec<_> =
        datasets.iter().map(|dataset| (dataset, dataset.create_examples())).collect();
    let evaluate = |&held_out: &Benchmark| {
        let (test_sets, training_sets): (Vec<_>, Vec<_>) =
            examples.iter().partition(|(dataset, _)| dataset.benchmark == held_out);
        let model = train_model(
            &training_sets.into_iter().flat_map(|(_, examples)| examples).collect::<Vec<_>>(),
        );
        let score = |(dataset, examples): &(&Dataset, Vec<TrainingExample>)| {
            let predictions =
                examples.iter().map(|example| example.input.predict(&model).frequencies);
            let hotlens_overlap = dataset
                .functions
                .iter()
                .zip(predictions)
                .map(|(sample, prediction)| sample.compute_overlap(&prediction.raw));
            let compiler_overlap = dataset
                .functions
                .iter()
                .map(|sample| sample.compute_overlap(&sample.compiler_estimate));
            (
                held_out,
                dataset.stage,
                [compute_mean(hotlens_overlap), compute_mean(compiler_overlap)],
            )
        };
        test_sets.into_iter().map(score).collect::<Vec<_>>()
    };
    let scores: Vec<_> =
        Benchmark::iter_all().collect::<Vec<_>>().par_iter().flat_map(evaluate).collect();
    let print_row = |name: &str, is_included: &dyn Fn(Benchmark) -> bool| {
        let format_cell = |stage| {
            let included = scores.iter().filter(|score| score.1 == stage && is_included(score.0));
            let [hotlens_overlap, compiler_overlap] =
                [0, 1].map(|column| compute_mean(included.clone().map(|score| score.2[column])));
            if hotlens_overlap.is_nan() {
                "|".into()
            } else {
                format!("{hotlens_overlap:.3} | {compiler_overlap:.3}")
            }
        };
        let frontend_sets = datasets
            .iter()
            .filter(|dataset| dataset.stage == IrStage::Frontend && is_included(dataset.benchmark));
        let function_count: usize = frontend_sets.map(|dataset| dataset.functions.len()).sum();
        println!("| {name} | {function_count} | {} |", IrStage::ALL.map(format_cell).join(" | "));
    };
    println!(
        "| Held-out program | Functions | Front end: Hotlens | Front end: LLVM | Simplified: \
         Hotlens | Simplified: LLVM | `-O2`: Hotlens | `-O2`: LLVM | GCC's CFG: Hotlens | GCC |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for benchmark in Benchmark::iter_all() {
        print_row(&benchmark.name(), &|other| other == benchmark);
    }
    for language in ["C", "C++", "Rust"] {
        print_row(&format!("Mean of {language}"), &|benchmark| benchmark.language() == language);
    }
    print_row("Mean of all", &|_| true);
}
