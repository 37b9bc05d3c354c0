//! Infers the block frequencies of a function from samples, lazily.
//!
//! A stall inflates the apparent frequency of a function. So each function is inferred twice: from
//! its own samples, and then also with its callers' estimate of its entry count and its callees'
//! estimates of its calls.

use std::sync::OnceLock;

use hotlens_engine::counts::sample_inference::{
    InferredFlow, LineObservation, infer_flow, sharpen_prior,
};
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::function::{CallId, Function};
use hotlens_engine::model::sample_profile::LineSamples;
use hotlens_engine::{BlockId, Graph, Quality};

use super::ProgramSamples;
use crate::program::DefinitionId;
use crate::program::file_index::slice_by_lines;

/// Inferred counts are fractions of the whole profile, scaled so that its total is about this
/// value.
const TOTAL_COUNT_SCALE: f64 = 1e14;
const MAX_BLOCK_COUNT: usize = 20_000;
/// The relative variance, between lines, of the time per byte of code. It is larger for a short
/// line, where variations do not average out.
const LINE_VARIANCE: f64 = 1.0;
const SHORT_LINE_VARIANCE: f64 = 10.0;
const CALL_GRAPH_VARIANCE: f64 = 0.1;
/// Added to the sample count of each instance, so that one without samples gets a nonzero fraction.
const PRIOR_SAMPLE_COUNT: f64 = 0.5;
/// The maximum factor by which a stall is assumed to inflate a line's samples. Any excess is
/// attributed to a single-line loop.
const MAX_STALL_FACTOR: f64 = 4.0;

#[derive(Default)]
pub(super) struct InferenceCache {
    local: OnceLock<Option<LocalInference>>,
    /// The entry count according to the samples of the direct callers.
    entry_estimate: OnceLock<CountEstimate>,
    counts: OnceLock<Option<SampledCfgCounts>>,
}

struct LocalInference {
    samples: u64,
    observations: Vec<LineObservation>,
    inferred: InferredFlow,
}

/// An estimated execution count, and the number of samples that support it.
#[derive(Clone, Copy, Default)]
struct CountEstimate {
    count: f64,
    samples: f64,
}

impl CountEstimate {
    fn to_observation(self, block: BlockId) -> Option<LineObservation> {
        let line_samples = LineSamples { samples: self.samples, size: self.samples / self.count };
        line_samples.size.is_normal().then(|| LineObservation {
            blocks: vec![block],
            line_samples,
            dispersion: CALL_GRAPH_VARIANCE,
        })
    }
}

pub struct SampledCfgCounts {
    /// Relative counts: comparable within a profile and between two profiles, but never displayed.
    pub counts: CfgCounts,
    pub samples: u64,
}

impl ProgramSamples {
    /// Returns the inferred counts of `id`, or `None` if it has no CFG or no samples bear on it.
    pub fn get_sampled_counts(&self, id: DefinitionId) -> Option<&SampledCfgCounts> {
        self.inference_cache[id]
            .counts
            .get_or_init(|| self.infer_interprocedural_counts(id))
            .as_ref()
    }

    fn get_local_inference(&self, id: DefinitionId) -> Option<&LocalInference> {
        self.inference_cache[id].local.get_or_init(|| self.infer_local_counts(id)).as_ref()
    }

    /// Infers the counts of `id` from only the samples on its lines.
    fn infer_local_counts(&self, id: DefinitionId) -> Option<LocalInference> {
        let program = &self.program;
        let function = program.get_function(id);
        if !program.get_origin(id).has_cfg() || function.graph.block_count() > MAX_BLOCK_COUNT {
            return None;
        }
        let fraction = self.compute_instance_fraction(id)?;
        let observations = function.lines.chunk_by(|a, b| a.0 == b.0).filter_map(|blocks| {
            let position = blocks[0].0;
            let file = self.get_file_samples(&program.get_source_file(id, position)?.path)?;
            let LineSamples { samples, size } = *file.line_samples.get(&position.line)?;
            Some(LineObservation {
                blocks: blocks.iter().map(|&(_, block)| block).collect(),
                line_samples: LineSamples { samples, size: size / fraction },
                dispersion: LINE_VARIANCE + SHORT_LINE_VARIANCE / size,
            })
        });
        let mut observations: Vec<_> = observations.collect();
        let samples: f64 = observations.iter().map(|line| line.line_samples.samples).sum();
        discount_stall(&mut observations);
        let inferred = infer_frequencies(function, &observations);
        Some(LocalInference { samples: samples as u64, observations, inferred })
    }

    /// Returns the fraction of its lines' samples that belongs to `id`. The instances of a template
    /// share their lines, whose samples are divided in proportion to the samples of each instance.
    fn compute_instance_fraction(&self, id: DefinitionId) -> Option<f64> {
        let program = &self.program;
        let (path, line) = program.get_location(id)?;
        let instances = slice_by_lines(
            &program.get_file_index(program.get_file(path)?).functions,
            &(line..=line),
        );
        let samples = |id| {
            self.get_function_costs(id).self_with_inlined_library.samples as f64
                + PRIOR_SAMPLE_COUNT
        };
        let others =
            instances.iter().map(|instance| instance.definition).filter(|&other| other != id);
        Some(samples(id) / (samples(id) + others.map(samples).sum::<f64>()))
    }

    fn estimate_call_from_caller(&self, caller: DefinitionId, call: CallId) -> CountEstimate {
        let Some(LocalInference { inferred, .. }) = self.get_local_inference(caller) else {
            return CountEstimate::default();
        };
        let block = self.program.get_function(caller).calls[call].block;
        CountEstimate {
            count: inferred.entries * inferred.frequencies[block],
            samples: inferred.support[block],
        }
    }

    fn estimate_entry_from_callers(&self, id: DefinitionId) -> CountEstimate {
        *self.inference_cache[id].entry_estimate.get_or_init(|| {
            let mut count = 0.0;
            let mut variance = 0.0;
            for &(caller, call) in &self.program.definitions[id].callers {
                let estimate = self.estimate_call_from_caller(caller, call);
                if estimate.count > 0.0 {
                    count += estimate.count;
                    variance +=
                        estimate.count.powi(2) / estimate.samples.max(f64::MIN_POSITIVE.sqrt());
                }
            }
            CountEstimate { count, samples: count * count / variance }
        })
    }

    /// Estimates the count of `call` from the callee's entry count, which is divided among its call
    /// sites in proportion to the callers' estimates.
    fn estimate_call_from_callee(
        &self,
        caller: DefinitionId,
        call: CallId,
    ) -> Option<CountEstimate> {
        let callee = self.program.resolve_callee(
            caller,
            self.program.get_function(caller).calls[call].callee.as_deref()?,
        )?;
        if callee == caller {
            return None;
        }
        let inferred = &self.get_local_inference(callee)?.inferred;
        let total_count = self.estimate_entry_from_callers(callee).count;
        let fraction = if self.program.definitions[callee].callers.len() == 1 {
            1.0
        } else {
            self.estimate_call_from_caller(caller, call).count / total_count
        };
        Some(CountEstimate {
            count: inferred.entries * fraction,
            samples: inferred.support[Graph::ENTRY] * fraction,
        })
    }

    fn infer_interprocedural_counts(&self, id: DefinitionId) -> Option<SampledCfgCounts> {
        let function = self.program.get_function(id);
        let local = self.get_local_inference(id)?;
        let calls = function.calls.iter_enumerated().filter_map(|(call, source_call)| {
            self.estimate_call_from_callee(id, call)?.to_observation(source_call.block)
        });
        let call_graph_observations =
            calls.chain(self.estimate_entry_from_callers(id).to_observation(Graph::ENTRY));
        let observations: Vec<_> =
            local.observations.iter().cloned().chain(call_graph_observations).collect();
        let inferred = infer_frequencies(function, &observations);
        let entry_count = inferred.entries * TOTAL_COUNT_SCALE
            / self.get_profile().total_cost.samples.max(1) as f64;
        (entry_count >= 1.0).then(|| SampledCfgCounts {
            counts: inferred.to_counts(&function.graph, entry_count, Quality::Sampled),
            samples: local.samples,
        })
    }
}

fn infer_frequencies(
    Function { graph, estimate, .. }: &Function,
    observations: &[LineObservation],
) -> InferredFlow {
    infer_flow(graph, &sharpen_prior(graph, &estimate.probabilities), observations)
}

/// Reduces the samples of the line with the highest sample density toward the second-highest
/// density, because that line has most likely stalled on memory.
fn discount_stall(observations: &mut [LineObservation]) {
    let density = |line: &LineSamples| line.samples / line.size;
    let lines = observations.iter_mut().map(|observation| &mut observation.line_samples);
    let mut lines: Vec<_> = lines.filter(|line| line.samples > 0.0).collect();
    lines.sort_by(|a, b| density(b).total_cmp(&density(a)));
    if let [densest, next, ..] = &mut lines[..] {
        densest.samples = (density(next) * densest.size).max(densest.samples / MAX_STALL_FACTOR);
    }
}
