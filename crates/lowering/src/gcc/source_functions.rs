//! Builds the source-level functions of a GCC unit: lines, calls and estimates.

use hotlens_engine::branch_probability::Estimate;
use hotlens_engine::model::function::{
    Call, Function, FunctionId, InlineAttribute, Linkage, Position,
};
use hotlens_engine::{BlockId, Graph};
use hotlens_formats::file_names::FileNames;
use hotlens_formats::gcc::gimple::GimpleFunction;
use hotlens_formats::gcc::gimple::statement::{
    GimpleLocation, GimpleStatement, StatementKind, is_ssa_name,
};
use hotlens_formats::gcc::gimple::symbols::{Declaration, Declarations, GccSymbolTable};
use oxc_index::IndexVec;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::analysis::{GimpleAnalysis, iter_statements};
use super::branch_features::build_summaries;
use super::branches::find_branches;
use crate::source_graph::is_delegating_variant;

pub(super) struct GimpleSourceUnit<'u, 'a> {
    pub files: FileNames,
    pub functions: IndexVec<FunctionId, Function>,
    pub analyses: IndexVec<FunctionId, GimpleAnalysis<'u, 'a>>,
    ids: FxHashMap<&'a str, FunctionId>,
    symbols: &'u GccSymbolTable<'a>,
}

impl<'u, 'a> GimpleSourceUnit<'u, 'a> {
    pub fn new(
        bodies: &'u [GimpleFunction<'a>],
        symbols: &'u GccSymbolTable<'a>,
        declarations: &Declarations<'a>,
    ) -> GimpleSourceUnit<'u, 'a> {
        let ids = bodies.iter().map(|body| body.symbol).zip((0..).map(FunctionId::new)).collect();
        let analyses: Vec<_> = bodies.par_iter().map(GimpleAnalysis::new).collect();
        let mut unit = GimpleSourceUnit {
            files: FileNames::default(),
            functions: IndexVec::new(),
            analyses: analyses.into(),
            ids,
            symbols,
        };
        let summarized = unit.analyses.raw.par_iter().zip(build_summaries(&unit.analyses.raw));
        let estimates: Vec<_> = summarized
            .map(|(analysis, summary)| Estimate::new(&analysis.graph, &summary))
            .collect();
        let mut files = FileNames::default();
        unit.functions = unit
            .analyses
            .iter()
            .zip(estimates)
            .map(|(analysis, estimate)| {
                unit.lower_function(analysis, estimate, declarations, &mut files)
            })
            .collect();
        GimpleSourceUnit { files, ..unit }
    }

    /// Returns the function that defines `symbol`. A complete-object constructor or destructor is
    /// often an alias of the base-object variant.
    pub fn find_function(&self, symbol: &str) -> Option<FunctionId> {
        if let Some(&id) = self.ids.get(symbol) {
            return Some(id);
        }
        if !symbol.starts_with("_Z") {
            return None;
        }
        symbol
            .match_indices('1')
            .map(|(digit, _)| (&symbol[..digit], &symbol[digit + 1..]))
            .filter(|(prefix, _)| prefix.ends_with(['C', 'D']))
            .find_map(|(prefix, suffix)| self.ids.get(&*format!("{prefix}2{suffix}")).copied())
    }

    /// Returns the symbol that a call of `name` resolves to, or `None` for an indirect call.
    pub fn resolve_callee(&self, name: &'a str) -> Option<&'a str> {
        let defined = self.find_function(name).map(|id| self.analyses[id].body.symbol);
        defined.or((self.symbols.0.contains_key(name) || !is_ssa_name(name)).then_some(name))
    }

    fn lower_function(
        &self,
        analysis: &GimpleAnalysis<'u, 'a>,
        estimate: Estimate,
        declarations: &Declarations<'a>,
        files: &mut FileNames,
    ) -> Function {
        let GimpleAnalysis { body, graph, .. } = analysis;
        let located = || {
            iter_statements(body)
                .filter_map(|(block, statement)| Some((block, statement, statement.location?)))
        };
        let mut position = |location: GimpleLocation| Position {
            file: files.intern(location.file),
            line: location.line,
            column: location.column,
        };
        let parse_call = |(block, statement): (BlockId, &GimpleStatement<'a>)| match statement.kind
        {
            StatementKind::Call(name) => {
                Some((block, statement.location, self.resolve_callee(name)))
            }
            _ => None,
        };
        let calls: Vec<_> = iter_statements(body).filter_map(parse_call).collect();

        let is_lambda = is_lambda(body.name);
        let mut locations = located().map(|(.., location)| location);
        let declaration = if is_lambda {
            None
        } else {
            locations
                .by_ref()
                .rev()
                .find_map(|location| declarations.find_declaration(body.name, location))
        };
        let header = match declaration {
            _ if is_delegating_variant(body.symbol, calls.iter().filter_map(|call| call.2)) => None,
            Some(&Declaration { file, line, .. }) => {
                Some(GimpleLocation { file, line, column: 0, discriminator: 0 })
            }
            None if is_lambda => locations.next(),
            None => None,
        };
        let mut to_line_position = |location| Position { column: 0, ..position(location) };
        let code = located().filter(|(_, statement, _)| header.is_some() && statement.is_code());
        let mut lines: Vec<_> =
            code.map(|(block, _, location)| (to_line_position(location), block)).collect();
        lines.extend(header.map(|header| (to_line_position(header), Graph::ENTRY)));
        lines.sort_unstable();
        lines.dedup();

        let has_attribute = |name| body.has_attribute(name);
        let inline_attribute = if has_attribute("always_inline") {
            InlineAttribute::Always
        } else if has_attribute("noinline") || has_attribute("noipa") {
            InlineAttribute::Never
        } else if is_lambda || declaration.is_some_and(|declaration| declaration.is_inline) {
            InlineAttribute::Hint
        } else {
            InlineAttribute::None
        };
        let fallback_linkage = if declaration.is_some_and(|declaration| !declaration.is_external) {
            Linkage::Internal
        } else {
            Linkage::LinkOnce
        };
        let is_normal = graph.find_reachable_blocks(|edge| !analysis.is_exceptional(edge));
        Function {
            symbol: body.symbol.into(),
            name: declaration
                .map_or(if is_lambda { "operator()" } else { "" }, |declaration| declaration.name)
                .into(),
            position: header.map(to_line_position),
            linkage: self
                .symbols
                .0
                .get(body.symbol)
                .map_or(fallback_linkage, |symbol| symbol.get_linkage()),
            is_optimized: true,
            inline_attribute,
            marked_cold: has_attribute("cold"),
            may_be_optimized_out: false,
            graph: graph.clone(),
            estimate,
            lines,
            branches: if header.is_some() {
                find_branches(analysis, &mut position)
            } else {
                Vec::new()
            },
            calls: calls
                .into_iter()
                .map(|(block, location, callee)| Call {
                    block,
                    position: location.map(&mut position),
                    callee: callee.map(String::from),
                    inlined_early: false,
                })
                .collect(),
            unlikely_exits: graph
                .blocks()
                .filter(|&block| graph.is_exit(block) && !is_normal[block])
                .collect(),
            mir_inlinees: Vec::new(),
        }
    }
}

/// GCC writes a closure's type as `<lambda(int)>`, or under `-flto` as `{lambda(int)#1}`.
fn is_lambda(name: &str) -> bool {
    name.rsplit_once("::operator()").is_some_and(|(scope, rest)| {
        (scope.ends_with('}') || scope.ends_with('>') && scope.contains("<lambda"))
            && (rest.is_empty() || rest.starts_with('<'))
    })
}
