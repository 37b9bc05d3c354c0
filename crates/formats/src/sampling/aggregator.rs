//! Aggregates call stacks by line, function and call site. Memory use is proportional to the
//! program size, not to the sample count.

use hotlens_engine::model::function::Position;
use hotlens_engine::model::sample_profile::{
    CallSite, Cost, Costs, DwarfCallSite, FileLine, SampledFunction, SampledFunctionId, TimeProfile,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The code size of a line in bytes, used where the real size is unknown or irrelevant.
pub(super) const DEFAULT_LINE_SIZE: f64 = 16.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StackFrame {
    pub function: SampledFunctionId,
    /// `None` outside the project. The line is 0 where the compiler merged code.
    pub position: Option<Position>,
    /// Whether this frame is inlined into the next outer frame.
    pub is_inlined: bool,
}

impl StackFrame {
    fn get_line(&self) -> Option<FileLine> {
        self.position
            .filter(|position| position.line > 0)
            .map(|position| (position.file, position.line))
    }
}

type CostSelector = fn(&mut Costs) -> &mut Cost;

#[derive(Default)]
pub struct SampleAggregator {
    pub(super) profile: TimeProfile,
    function_ids: FxHashMap<SampledFunction, SampledFunctionId>,
    /// The call sites observed in stacks, used where no binary lists them.
    observed_call_sites: FxHashSet<DwarfCallSite>,
    /// The multiplier for each sample of the current file.
    pub(super) file_weight: u64,
}

impl SampleAggregator {
    pub fn start_file(&mut self, weight: u64) {
        self.file_weight = weight;
    }

    pub fn finish(mut self) -> TimeProfile {
        self.profile.function_lines.sort_unstable();
        self.profile.function_lines.dedup();
        self.profile.dwarf_call_sites.extend(self.observed_call_sites);
        self.profile.dwarf_call_sites.sort_unstable();
        self.profile.dwarf_call_sites.dedup();
        self.profile
    }

    pub(super) fn intern_function(&mut self, function: &SampledFunction) -> SampledFunctionId {
        self.function_ids.get(function).copied().unwrap_or_else(|| {
            let id = self.profile.functions.push((function.clone(), Costs::default()));
            self.function_ids.insert(function.clone(), id);
            id
        })
    }

    pub(super) fn apply_file_weight(&self, cost: Cost) -> Cost {
        Cost { weight: cost.weight.saturating_mul(self.file_weight), ..cost }
    }

    /// Adds `cost` for the stack `frames`, innermost first. A function, line or call site that
    /// recursion repeats counts once.
    pub(super) fn add_stack(&mut self, frames: &[StackFrame], cost: Cost) {
        let cost = self.apply_file_weight(cost);
        let profile = &mut self.profile;
        profile.total_cost += cost;
        let inlined_count = frames.iter().take_while(|frame| frame.is_inlined).count();
        let project_frame =
            frames.iter().take(inlined_count + 1).find(|frame| frame.position.is_some());
        let selectors: [(_, CostSelector); 2] = [
            (frames.first(), |costs| &mut costs.self_cost),
            (project_frame, |costs| &mut costs.self_with_inlined_library),
        ];
        for (frame, select_cost) in selectors {
            let Some(frame) = frame else { continue };
            *select_cost(&mut profile.functions[frame.function].1) += cost;
            if let Some(line) = frame.get_line() {
                *select_cost(profile.lines.entry(line).or_default()) += cost;
            }
        }
        for function in collect_distinct(frames.iter().map(|frame| frame.function)) {
            profile.functions[function].1.total_cost += cost;
        }
        for line in collect_distinct(frames.iter().filter_map(StackFrame::get_line)) {
            profile.lines.entry(line).or_default().total_cost += cost;
        }
        for site in collect_distinct(
            frames
                .array_windows()
                .filter_map(|[callee, caller]| get_call_site(caller, Some(callee.function))),
        ) {
            *profile.calls.entry(site).or_default() += cost;
        }
        let mut outer_function = None;
        for [callee, caller] in frames.array_windows().rev() {
            let containing_function = match outer_function {
                Some(function) if caller.is_inlined => function,
                _ => caller.function,
            };
            outer_function = Some(containing_function);
            if let Some(site) = get_call_site(caller, Some(callee.function)) {
                self.observed_call_sites.insert(DwarfCallSite {
                    site,
                    containing_function,
                    inlined: callee.is_inlined,
                    has_all_call_sites: false,
                });
            }
        }
    }

    /// Adds `samples` to the line of `frame` with `DEFAULT_LINE_SIZE`, for formats without code
    /// sizes.
    pub(super) fn add_unsized_line_samples(&mut self, frame: &StackFrame, samples: u64) {
        if let Some(line) = frame.get_line() {
            let line_samples = self.profile.line_samples.entry(line).or_default();
            line_samples.samples += samples as f64;
            line_samples.size = DEFAULT_LINE_SIZE;
            self.profile.function_lines.push((frame.function, line));
        }
    }
}

pub(super) fn get_call_site(
    caller: &StackFrame,
    callee: Option<SampledFunctionId>,
) -> Option<CallSite> {
    let position = caller.position.filter(|position| position.line > 0)?;
    Some(CallSite { position, caller: caller.function, callee })
}

fn collect_distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}
