//! Symbolizes address stacks into frames for the aggregator, then exports each binary's line sizes
//! and call sites.

use std::path::PathBuf;

use hotlens_engine::model::sample_profile::{
    Cost, DwarfCallSite, FileLine, LineSamples, SampledFunction, SampledFunctionId,
};
use rustc_hash::FxHashMap;

use super::aggregator::{DEFAULT_LINE_SIZE, SampleAggregator, StackFrame, get_call_site};
use super::{ReadContext, Resolver};
use crate::binary::Binary;
use crate::binary::unwind::UnwindRule;

/// Pending stacks are aggregated once the distinct stacks hold more than this many addresses.
const MAX_PENDING_ADDRESSES: usize = 1 << 21;
/// Added to each copy's sample count, so that the copies of an unsampled function still contribute
/// to its line sizes.
const SAMPLE_PSEUDOCOUNT: f64 = 0.01;

/// The index of a mapped file, and an offset in that file.
pub(super) type FileAddress = (usize, u64);

struct LoadedBinary {
    binary: Binary,
    function_ids: Vec<Option<SampledFunctionId>>,
    /// Indexed by line table row, as is `execution_counts`.
    sample_counts: Vec<u64>,
    execution_counts: Vec<u64>,
}

enum MappedFile {
    Unloaded(PathBuf, Option<Vec<u8>>),
    Loaded(Box<LoadedBinary>),
    Unusable,
}

#[derive(Default)]
pub(super) struct Symbolizer {
    files: Vec<MappedFile>,
    frame_cache: FxHashMap<FileAddress, Vec<StackFrame>>,
    unwind_rule_cache: FxHashMap<FileAddress, Option<UnwindRule>>,
    skipped_call_cache: FxHashMap<(String, FileAddress), Option<FileAddress>>,
    /// Keyed by `has_leaf_frame` and the stack. The flag is set if the first address is the sampled
    /// instruction, not one of its callers.
    pending_stacks: FxHashMap<(bool, Vec<FileAddress>), Cost>,
    pending_address_count: usize,
}

impl Symbolizer {
    /// Registers a file and returns its index. The file is loaded on the first lookup of an address
    /// in it.
    pub fn add_file(&mut self, path: PathBuf, build_id: Option<Vec<u8>>) -> usize {
        self.files.push(MappedFile::Unloaded(path, build_id));
        self.files.len() - 1
    }

    fn get_or_load(&mut self, file: usize, resolver: &dyn Resolver) -> Option<&mut LoadedBinary> {
        if let MappedFile::Unloaded(path, build_id) = &self.files[file] {
            self.files[file] = match resolver.load_binary(path, build_id.as_deref()) {
                Some(binary) => MappedFile::Loaded(Box::new(LoadedBinary {
                    function_ids: vec![None; binary.index.functions.len()],
                    sample_counts: vec![0; binary.index.rows.len()],
                    execution_counts: vec![0; binary.index.rows.len()],
                    binary,
                })),
                None => MappedFile::Unusable,
            };
        }
        if let MappedFile::Loaded(loaded) = &mut self.files[file] { Some(loaded) } else { None }
    }

    pub fn get_binary(&mut self, file: usize, resolver: &dyn Resolver) -> Option<&Binary> {
        Some(&self.get_or_load(file, resolver)?.binary)
    }

    pub fn find_unwind_rule(
        &mut self,
        address: FileAddress,
        resolver: &dyn Resolver,
    ) -> Option<UnwindRule> {
        self.unwind_rule_cache.get(&address).copied().unwrap_or_else(|| {
            let binary = self.get_binary(address.0, resolver);
            let rule = binary.and_then(|binary| {
                binary.unwinder.as_ref()?.find_rule(binary.offset_to_address(address.1)?)
            });
            *self.unwind_rule_cache.entry(address).or_insert(rule)
        })
    }

    /// A frame pointer chain skips the caller of a function that has set up no frame. Returns the
    /// skipped call between `sampled` and `outer`, if the debug information identifies it uniquely.
    pub fn find_skipped_call(
        &mut self,
        sampled: FileAddress,
        outer: FileAddress,
        resolver: &dyn Resolver,
    ) -> Option<FileAddress> {
        self.find_unwind_rule(sampled, resolver).filter(|rule| !rule.uses_frame_pointer)?;
        let binary = self.get_binary(sampled.0, resolver)?;
        let key =
            (binary.find_function_symbol(binary.offset_to_address(sampled.1)?)?.to_owned(), outer);
        if let Some(&call) = self.skipped_call_cache.get(&key) {
            return call;
        }
        let mut find_call = |file: usize, outer_offset: Option<u64>| {
            let binary = self.get_binary(file, resolver)?;
            let outer_address = match outer_offset {
                Some(offset) => binary.offset_to_address(offset)?,
                None => u64::MAX,
            };
            Some((file, binary.address_to_offset(binary.find_unique_call(outer_address, &key.0)?)?))
        };
        let mut call = find_call(outer.0, Some(outer.1));
        // The caller of `main` is in another file.
        if call.is_none() && outer.0 != sampled.0 {
            call = find_call(sampled.0, None);
        }
        self.skipped_call_cache.insert(key, call);
        call
    }

    /// Adds `cost` for `stack`, innermost first. If `has_leaf_frame` is false, the sample is in
    /// kernel or unmapped code that `stack` called.
    pub fn add_stack(
        &mut self,
        stack: Vec<FileAddress>,
        has_leaf_frame: bool,
        cost: Cost,
        context: &mut ReadContext,
    ) {
        let length = stack.len();
        *self.pending_stacks.entry((has_leaf_frame, stack)).or_insert_with(|| {
            self.pending_address_count += length;
            Cost::default()
        }) += cost;
        if self.pending_address_count > MAX_PENDING_ADDRESSES {
            self.flush(context);
        }
    }

    /// Records one execution of the offsets `first..=last`, a fall-through range between two taken
    /// branches.
    pub fn add_executed_range(
        &mut self,
        (file, first): FileAddress,
        last: u64,
        resolver: &dyn Resolver,
    ) -> Option<()> {
        let LoadedBinary { binary, execution_counts, .. } = self.get_or_load(file, resolver)?;
        let (first, last) = (binary.offset_to_address(first)?, binary.offset_to_address(last)?);
        binary.find_symbol(first).filter(|(function, _)| function.contains(&last))?;
        for count in execution_counts.get_mut(binary.find_row(first)?..=binary.find_row(last)?)? {
            *count += 1;
        }
        Some(())
    }

    pub fn symbolize_address(
        &mut self,
        address: FileAddress,
        context: &mut ReadContext,
    ) -> &[StackFrame] {
        if !self.frame_cache.contains_key(&address) {
            let loaded = self.get_or_load(address.0, context.resolver);
            let frames = loaded.and_then(|loaded| {
                Some(loaded.compute_frames(
                    loaded.binary.offset_to_address(address.1)?,
                    context.aggregator,
                ))
            });
            let unknown = || vec![create_unresolved_frame("(unknown)", context.aggregator)];
            self.frame_cache.insert(address, frames.unwrap_or_else(unknown));
        }
        &self.frame_cache[&address]
    }

    pub fn count_sample(
        &mut self,
        (file, offset): FileAddress,
        samples: u64,
        resolver: &dyn Resolver,
    ) -> Option<()> {
        let loaded = self.get_or_load(file, resolver)?;
        let row = &mut loaded.sample_counts
            [loaded.binary.find_row(loaded.binary.offset_to_address(offset)?)?];
        *row = row.saturating_add(samples);
        Some(())
    }

    fn flush(&mut self, context: &mut ReadContext) {
        let mut frames = Vec::new();
        let kernel_frame = create_unresolved_frame("(kernel or unknown)", context.aggregator);
        self.pending_address_count = 0;
        for ((has_leaf_frame, stack), cost) in std::mem::take(&mut self.pending_stacks) {
            frames.clear();
            match stack.first() {
                Some(&first) if has_leaf_frame => {
                    _ = self.count_sample(first, cost.samples, context.resolver)
                }
                _ => frames.push(kernel_frame),
            }
            for address in stack {
                frames.extend(self.symbolize_address(address, context));
            }
            context.aggregator.add_stack(&frames, cost);
        }
    }

    pub fn finish(mut self, context: &mut ReadContext) {
        self.flush(context);
        for file in self.files {
            if let MappedFile::Loaded(mut loaded) = file {
                loaded.export_line_samples(context.aggregator);
                loaded.export_call_sites(context.aggregator);
            }
        }
    }
}

fn create_unresolved_frame(symbol: &str, aggregator: &mut SampleAggregator) -> StackFrame {
    let function =
        aggregator.intern_function(&SampledFunction { symbol: symbol.into(), start: None });
    StackFrame { function, position: None, is_inlined: false }
}

impl LoadedBinary {
    fn intern_function(
        &mut self,
        function_index: usize,
        aggregator: &mut SampleAggregator,
    ) -> SampledFunctionId {
        *self.function_ids[function_index].get_or_insert_with(|| {
            aggregator.intern_function(&self.binary.index.functions[function_index])
        })
    }

    fn compute_frames(
        &mut self,
        address: u64,
        aggregator: &mut SampleAggregator,
    ) -> Vec<StackFrame> {
        let scopes: Vec<_> =
            self.binary.iter_scopes(address, self.binary.find_row(address)).collect();
        if scopes.is_empty() {
            let symbol = self.binary.find_symbol(address).map(|(_, name)| name.clone());
            return vec![create_unresolved_frame(
                &symbol.unwrap_or_else(|| format!("({})", self.binary.name)),
                aggregator,
            )];
        }
        let frame = |(scope, position): (usize, _)| {
            let scope = self.binary.index.scopes[scope];
            StackFrame {
                function: self.intern_function(scope.function, aggregator),
                position,
                is_inlined: scope.parent.is_some(),
            }
        };
        scopes.into_iter().map(frame).collect()
    }

    /// Adds the sample count and code size of each line to the profile. A line has a size in each
    /// copy of its function, and the sizes are averaged, weighted by each copy's sample density.
    /// Branch stacks give execution counts regardless of size, and are used instead if there are
    /// any.
    fn export_line_samples(&mut self, aggregator: &mut SampleAggregator) {
        let index = &self.binary.index;
        let has_branch_stacks = self.execution_counts.iter().any(|&count| count > 0);
        let mut copies = vec![LineSamples::default(); index.scopes.len()];
        let mut lines = FxHashMap::<(usize, FileLine), LineSamples>::default();
        for (row_index, row) in index.rows.iter().enumerate() {
            let mut scopes = self.binary.iter_scopes(row.addresses.start, Some(row_index));
            let project_scope = scopes.find_map(|(scope, position)| Some((scope, position?)));
            let Some((scope, position)) = project_scope.filter(|(_, position)| position.line > 0)
            else {
                continue;
            };
            let line = lines.entry((scope, (position.file, position.line))).or_default();
            for sum in [line, &mut copies[scope]] {
                if has_branch_stacks {
                    *sum = LineSamples {
                        samples: sum.samples.max(self.execution_counts[row_index] as f64),
                        size: DEFAULT_LINE_SIZE,
                    };
                } else {
                    sum.samples += self.sample_counts[row_index] as f64;
                    sum.size += (row.addresses.end - row.addresses.start) as f64;
                }
            }
        }
        let sample_density =
            |scope: usize| (copies[scope].samples + SAMPLE_PSEUDOCOUNT) / copies[scope].size;
        let function_start = |scope: usize| index.functions[index.scopes[scope].function].start;
        let mut total_density = FxHashMap::<_, f64>::default();
        for scope in (0..copies.len()).filter(|&scope| copies[scope].size > 0.0) {
            *total_density.entry(function_start(scope)).or_default() += sample_density(scope);
        }
        let mut sums = FxHashMap::<FileLine, LineSamples>::default();
        let mut function_lines = Vec::new();
        // Sort for determinism: floating-point addition is not associative.
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable_by_key(|&((scope, _), _)| scope);
        for ((scope, line), LineSamples { samples, size }) in lines {
            let sum = sums.entry(line).or_default();
            sum.samples += samples * aggregator.file_weight as f64;
            sum.size += size * sample_density(scope) / total_density[&function_start(scope)];
            function_lines.push((index.scopes[scope].function, line));
        }
        for (line, new) in sums {
            // A header's line can be in several binaries. The binary with the most samples
            // determines its size.
            let existing = aggregator
                .profile
                .line_samples
                .entry(line)
                .or_insert(LineSamples { samples: 0.0, ..new });
            if new.samples > existing.samples {
                existing.size = new.size;
            }
            existing.samples += new.samples;
        }
        for (function, line) in function_lines {
            let function = self.intern_function(function, aggregator);
            aggregator.profile.function_lines.push((function, line));
        }
    }

    fn export_call_sites(&mut self, aggregator: &mut SampleAggregator) {
        let Binary { index, .. } = &self.binary;
        let inlined = index.scopes.iter().filter_map(|scope| {
            Some((scope.parent?, scope.call_position?, Some(scope.function), true))
        });
        let not_inlined = index.calls.iter().filter_map(|&(address, callee)| {
            let (scope, position) =
                self.binary.iter_scopes(address, self.binary.find_row(address)).next()?;
            Some((scope, position?, callee, false))
        });
        for (scope, position, callee, inlined) in inlined.chain(not_inlined).collect::<Vec<_>>() {
            let scopes = &self.binary.index.scopes;
            let inner = scopes[scope];
            let outermost =
                std::iter::successors(Some(scope), |&scope| scopes[scope].parent).last();
            let containing_function =
                self.intern_function(scopes[outermost.unwrap_or(scope)].function, aggregator);
            let caller = StackFrame {
                function: self.intern_function(inner.function, aggregator),
                position: Some(position),
                is_inlined: false,
            };
            let callee = callee.map(|callee| self.intern_function(callee, aggregator));
            // GCC's function splitting makes one part call the other from the function's first
            // line.
            let is_split = callee == Some(caller.function)
                && aggregator.profile.functions[caller.function].0.start
                    == Some((position.file, position.line));
            if !is_split && let Some(site) = get_call_site(&caller, callee) {
                aggregator.profile.dwarf_call_sites.push(DwarfCallSite {
                    site,
                    containing_function,
                    inlined,
                    has_all_call_sites: inner.has_all_call_sites,
                });
            }
        }
    }
}
