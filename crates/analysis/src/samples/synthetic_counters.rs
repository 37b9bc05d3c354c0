//! Synthesizes the counters of each instrumented body from sample-inferred counts, as input for the
//! inline planner.

use std::sync::Arc;

use hotlens_engine::counts::sample_inference::{LineObservation, infer_flow};
use hotlens_engine::model::cfg_counts::CfgCounts;
use hotlens_engine::model::instrumentation_profile::{Profile, Record};
use hotlens_engine::model::instrumented::{BlockMapping, Confidence, CopyId};
use hotlens_engine::model::sample_profile::LineSamples;
use hotlens_engine::{BlockId, Count, Quality};
use hotlens_project::profiles::candidate::ProfileCandidate;
use oxc_index::IndexVec;
use rayon::prelude::*;

use super::ProgramSamples;
use crate::counts::ProgramCounts;
use crate::matching::ProfileMatching;
use crate::matching::gcda::ResolvedProfile;
use crate::program::BodyId;

/// The sample count assigned to each block observation. It is high because inference on the source
/// CFG has already removed the noise.
const SAMPLES_PER_BLOCK: f64 = 100.0;

impl ProgramSamples {
    pub fn get_synthetic_counts(&self) -> &Arc<ProgramCounts> {
        self.counts.get_or_init(|| {
            let program = &self.program;
            let bodies = (0..program.bodies.len()).into_par_iter().map(BodyId::new);
            let records: Vec<Arc<Record>> = run_in_dedicated_pool(|| {
                bodies.map(|body| Arc::new(self.synthesize_record(body))).collect()
            });
            let mut profile = Profile::default();
            for (body, record) in program.bodies.indices().zip(&records) {
                let instrumented = program.get_instrumented_function(body);
                profile.records.insert(instrumented.key, record.clone());
                Arc::make_mut(&mut profile.names)
                    .insert(instrumented.key.name, instrumented.name.as_str().into());
            }

            let resolved = ResolvedProfile::from_profile(Arc::new(profile));
            let matching = ProfileMatching {
                bodies: records.into_iter().map(Ok).collect(),
                ..ProfileMatching::default()
            };
            let candidate = ProfileCandidate::from_files(Vec::new());
            Arc::new(ProgramCounts::new(program.clone(), &candidate, resolved, matching, None))
        })
    }

    fn synthesize_record(&self, body: BodyId) -> Record {
        let instrumented = self.program.get_instrumented_function(body);
        let observations = self.collect_observations(body);
        let mut record =
            Record { counters: vec![0; instrumented.counter_count as usize], ..Record::default() };
        if !observations.is_empty() {
            let graph = &instrumented.graph;
            let uniform_probabilities =
                graph.edges().map(|edge| 1.0 / graph.outgoing(graph.source(edge)).len() as f64);
            let inferred = infer_flow(
                graph,
                &uniform_probabilities.collect::<IndexVec<_, _>>(),
                &observations,
            );
            let counts = inferred.to_counts(graph, inferred.entries, Quality::Sampled);
            for &(counter, block) in &instrumented.counters {
                record.counters[counter as usize] = counts.blocks[block].low;
            }
        }
        record
    }

    /// Returns the block observations of `body`. An inlined copy has its call's count as its entry
    /// count, and the branch probabilities of its function.
    fn collect_observations(&self, body: BodyId) -> Vec<LineObservation> {
        let unit = self.program.bodies[body].unit;
        let instrumented = self.program.get_instrumented_function(body);
        let mut copies = IndexVec::<CopyId, Option<CfgCounts>>::new();
        let mut observations = Vec::new();
        for copy in &instrumented.copies {
            let mut counts = self
                .get_sampled_counts(self.program.get_definition_id(unit, copy.function))
                .map(|sampled| sampled.counts.clone());
            if let Some((counts, (outer, call))) = counts.as_mut().zip(copy.call)
                && let Some(outer_counts) = &copies[outer]
            {
                let outer_function = instrumented.copies[outer].function;
                let block = self.program.get_unit(unit).functions[outer_function].calls[call].block;
                let total_entry_count = counts.entry.low;
                let call_count = outer_counts.blocks[block].low.min(total_entry_count);
                for count in counts.iter_counts_mut() {
                    *count = count.scale(call_count, total_entry_count);
                }
            }
            let observe = |blocks: Vec<BlockId>, count: Count| {
                let size = SAMPLES_PER_BLOCK * blocks.len() as f64 / count.low.max(1) as f64;
                LineObservation {
                    blocks,
                    line_samples: LineSamples { samples: SAMPLES_PER_BLOCK, size },
                    dispersion: 1.0 / SAMPLES_PER_BLOCK,
                }
            };
            match (&copy.block_mapping, &counts) {
                (_, None) => {}
                (BlockMapping::Identity, Some(counts)) => {
                    observations.extend(
                        counts
                            .blocks
                            .iter_enumerated()
                            .map(|(block, &count)| observe(vec![block], count)),
                    );
                }
                (BlockMapping::Optimized(mapping), Some(counts)) => {
                    let correspondences = mapping.correspondences.iter().filter(|correspondence| {
                        correspondence.confidence >= Confidence::SideEffectFree
                            && !correspondence.instrumented_blocks.is_empty()
                    });
                    observations.extend(correspondences.map(|correspondence| {
                        observe(
                            correspondence.instrumented_blocks.clone(),
                            counts.blocks[correspondence.block],
                        )
                    }));
                }
            }
            copies.push(counts);
        }
        observations
    }
}

/// Runs `work` in a new thread pool. A rayon thread steals other jobs while it waits, and such a
/// job could block on the `OnceLock` that this thread is initializing. So neither the work nor the
/// wait may use the caller's pool.
fn run_in_dedicated_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().build().expect("failed to create a thread pool");
    let result = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
