//! Ranks the hottest functions, lines and calls of a project.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::file::{CallReport, FileView, LineReport, iter_file_views};
use super::functions::SourceFunction;
use super::metrics::ExecutionMetrics;
use super::missed_inline::is_missed_inline;
pub use super::ranking_metric::RankingMetric;
use super::ranking_metric::TIME_WEIGHT_SCALE;
use crate::program::DefinitionId;
use crate::program::demangle::{format_generic_name, format_short_name};
use crate::program::file_index::slice_by_lines;
use crate::snapshot::Snapshot;

/// The hottest code of a project. Each list is sorted hottest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HotSpotRanking {
    pub functions: Vec<RankedEntry<FunctionCost>>,
    /// The total that the weight of each function is a fraction of.
    pub total_weight: f64,
    pub lines: Vec<RankedEntry<()>>,
    pub calls: Vec<RankedEntry<RankedCall>>,
    /// The missed inlines.
    pub not_inlined: Vec<RankedEntry<RankedCall>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RankedEntry<T> {
    pub path: PathBuf,
    pub line: u32,
    pub metrics: ExecutionMetrics,
    pub detail: T,
}

impl<T> RankedEntry<T> {
    pub(crate) fn new(
        path: &Path,
        line: u32,
        metrics: ExecutionMetrics,
        detail: T,
    ) -> RankedEntry<T> {
        RankedEntry { path: path.into(), line, metrics, detail }
    }
}

/// The cost of a function, summed over all its instances.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionCost {
    pub name: String,
    /// The symbol of one instance.
    pub symbol: String,
    /// The ranking weight: the scaled time, or the sum of the line counts, since a single call can
    /// loop for long.
    pub weight: u64,
    pub baseline_weight: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RankedCall {
    pub caller: String,
    pub callee: Option<String>,
    pub report: CallReport,
}

impl RankedCall {
    pub(crate) fn new(report: CallReport) -> RankedCall {
        RankedCall {
            caller: format_short_name(&report.caller),
            callee: report.callee.as_deref().map(format_short_name),
            report,
        }
    }
}

/// Returns the metric of each active profile, counts first.
pub fn iter_ranking_metrics(snapshot: &Snapshot) -> impl Iterator<Item = RankingMetric> {
    let counts = snapshot.counts.as_ref().map(|_| RankingMetric::Counts);
    counts.into_iter().chain(snapshot.samples.as_ref().map(|_| RankingMetric::Time))
}

pub fn rank_hot_spots(snapshot: &Snapshot, ranking: RankingMetric, limit: usize) -> HotSpotRanking {
    let mut hot_spots = HotSpotRanking::default();
    let all_lines = 1..=u32::MAX;
    let rank = |metrics: &ExecutionMetrics| ranking.compute_weights(metrics).0;
    for (path, view) in iter_file_views(snapshot) {
        hot_spots.functions.extend(
            compute_function_costs(&view, path, ranking)
                .into_iter()
                .filter(|function| function.detail.weight > 0),
        );
        let is_listed = |line: &LineReport| {
            rank(&line.metrics) > 0 && (!line.starts_function || ranking == RankingMetric::Time)
        };
        let lines = view.build_line_reports(&all_lines).into_iter().filter(is_listed);
        hot_spots
            .lines
            .extend(lines.map(|line| RankedEntry::new(path, line.line, line.metrics, ())));
        // Few lines have samples, and building the reports of all calls is slow.
        let ranges = match view.get_file_samples() {
            Some(samples) if ranking == RankingMetric::Time => {
                samples.list_sampled_call_lines().into_iter().map(|line| line..=line).collect()
            }
            _ => vec![all_lines.clone()],
        };
        let calls = ranges
            .iter()
            .flat_map(|lines| view.build_call_reports(lines))
            .filter(|call| rank(&call.metrics) > 0 && !view.is_trivial_library_call(call));
        hot_spots
            .calls
            .extend(calls.map(|call| {
                RankedEntry::new(path, call.line, call.metrics, RankedCall::new(call))
            }));
    }
    hot_spots.total_weight = match ranking {
        RankingMetric::Counts => get_total_line_count(snapshot, || {
            hot_spots.functions.iter().map(|function| function.detail.weight as f64).sum()
        }),
        RankingMetric::Time => TIME_WEIGHT_SCALE,
    };
    // The entries are large, and `sort_by_cached_key` moves each of them only once.
    hot_spots.functions.sort_by_cached_key(|function| Reverse(function.detail.weight));
    hot_spots.lines.sort_by_cached_key(|line| Reverse(rank(&line.metrics)));
    hot_spots.calls.sort_by_cached_key(|call| Reverse(rank(&call.metrics)));
    let is_missed = |call: &&RankedEntry<RankedCall>| {
        is_missed_inline(snapshot, &call.path, &call.detail.report, ranking)
    };
    hot_spots.not_inlined = hot_spots.calls.iter().filter(is_missed).take(limit).cloned().collect();
    hot_spots.functions.truncate(limit);
    hot_spots.lines.truncate(limit);
    hot_spots.calls.truncate(limit);
    for RankedEntry { path, detail: RankedCall { report, .. }, .. } in
        hot_spots.calls.iter_mut().chain(&mut hot_spots.not_inlined)
    {
        report.plan = FileView::new(snapshot, path).and_then(|view| view.build_plan_report(report));
    }
    hot_spots
}

/// Returns the fraction of all line counts that belongs to `function` and to other functions that
/// start on its first line, such as the body of an `async fn`.
pub fn compute_cost_fraction(snapshot: &Snapshot, function: &SourceFunction) -> Option<f64> {
    function.metrics.get_known_count()?;
    let path = &function.location.path;
    let first = function.location.line;
    let view = FileView::new(snapshot, path)?;
    let same_line_function = slice_by_lines(&view.index.functions, &(first..=first)).iter();
    let lines = same_line_function
        .flat_map(|same_line_function| {
            &snapshot.program.get_function(same_line_function.definition).lines
        })
        .map(|line| line.0.line);
    let cost =
        sum_line_counts_by_function(&view, path, first.min(lines.clone().min()?)..=lines.max()?);
    let function_weight: f64 =
        cost.filter(|cost| cost.line == first).map(|cost| cost.detail.weight as f64).sum();
    let total_weight = get_total_line_count(snapshot, || {
        let cost = iter_file_views(snapshot).flat_map(|(path, view)| {
            sum_line_counts_by_function(&view, path, 1..=u32::MAX)
                .map(|cost| cost.detail.weight as f64)
                .collect::<Vec<_>>()
        });
        cost.sum()
    });
    (total_weight > 0.0).then(|| function_weight / total_weight)
}

fn get_total_line_count(snapshot: &Snapshot, sum: impl FnOnce() -> f64) -> f64 {
    snapshot.counts.as_ref().map_or(0.0, |counts| *counts.total_line_count.get_or_init(sum))
}

pub(crate) fn compute_function_costs(
    view: &FileView,
    path: &Path,
    ranking: RankingMetric,
) -> Vec<RankedEntry<FunctionCost>> {
    if ranking == RankingMetric::Counts {
        return sum_line_counts_by_function(view, path, 1..=u32::MAX).collect();
    }
    let sample_profiles = [Some(view.snapshot), view.snapshot.baseline.as_deref()]
        .map(|snapshot| snapshot?.samples.as_ref());
    let has_samples = |id| {
        sample_profiles
            .iter()
            .flatten()
            .any(|samples| samples.get_function_costs(id).self_with_inlined_library.samples > 0)
    };
    let entry = |((line, name), instances): (_, Vec<DefinitionId>)| {
        let metrics = view.compute_entry_metrics(instances.iter().copied());
        let symbol = view.snapshot.program.get_function(instances[0]).symbol.clone();
        let (weight, baseline_weight) = ranking.compute_weights(&metrics);
        RankedEntry::new(
            path,
            line,
            metrics,
            FunctionCost { name, symbol, weight, baseline_weight },
        )
    };
    group_function_instances(view, &(1..=u32::MAX), has_samples).into_iter().map(entry).collect()
}

/// Groups the instances of each function that starts on `lines` and passes `filter`, by line and
/// name.
fn group_function_instances(
    view: &FileView,
    lines: &RangeInclusive<u32>,
    filter: impl Fn(DefinitionId) -> bool,
) -> BTreeMap<(u32, String), Vec<DefinitionId>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for function in slice_by_lines(&view.index.functions, lines)
        .iter()
        .filter(|function| filter(function.definition))
    {
        let name =
            format_generic_name(&view.snapshot.program.get_function(function.definition).symbol);
        groups.entry((function.line, name)).or_default().push(function.definition);
    }
    groups
}

/// Returns the sum of the line counts of each function that starts on `lines` and that the profile
/// covers.
pub(crate) fn sum_line_counts_by_function(
    view: &FileView,
    path: &Path,
    lines: RangeInclusive<u32>,
) -> impl Iterator<Item = RankedEntry<FunctionCost>> {
    let mut weights = BTreeMap::<_, (u64, Option<u64>)>::new();
    for blocks in slice_by_lines(&view.index.lines, &lines)
        .chunk_by(|a, b| (a.line, a.definition) == (b.line, b.definition))
    {
        let ExecutionMetrics { count: Ok(count), baseline, .. } =
            view.sum_metrics([view.build_line_count_source(blocks)].into_iter())
        else {
            continue;
        };
        let sums = weights.entry(blocks[0].definition).or_insert((0, Some(0)));
        *sums = add_weight_pairs(*sums, (count.low, baseline.map(|count| count.low)));
    }
    let functions = group_function_instances(view, &lines, |id| weights.contains_key(&id));
    functions.into_iter().map(move |((line, name), instances)| {
        let (weight, baseline_weight) =
            instances.iter().map(|instance| weights[instance]).fold((0, Some(0)), add_weight_pairs);
        let symbol = view.snapshot.program.get_function(instances[0]).symbol.clone();
        RankedEntry::new(
            path,
            line,
            view.compute_entry_metrics(instances.into_iter()),
            FunctionCost { name, symbol, weight, baseline_weight },
        )
    })
}

fn add_weight_pairs(a: (u64, Option<u64>), b: (u64, Option<u64>)) -> (u64, Option<u64>) {
    (a.0.saturating_add(b.0), a.1.zip(b.1).map(|(a, b)| a.saturating_add(b)))
}
