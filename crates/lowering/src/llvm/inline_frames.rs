//! The functions that a front end has already inlined into a source function.
//!
//! rustc inlines on MIR, before it generates LLVM IR, and records that only in `inlinedAt` chains.
//! Each link of such a chain is a frame. With clang there is only the root frame.

use hotlens_engine::cfg::loops::LoopInfo;
use hotlens_engine::model::function::Position;
use hotlens_engine::{BlockId, Graph};
use hotlens_formats::file_names::FileNames;
use hotlens_formats::llvm::ir::{DebugLocation, IrBody, IrInstruction, IrModule};
use oxc_index::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

/// Inlining nests this deep only if the metadata has a cycle.
pub(super) const MAX_INLINE_DEPTH: usize = 1000;

oxc_index::define_index_type! { pub(super) struct FrameId = u32; }

pub(super) const ROOT_FRAME: FrameId = FrameId::from_raw_unchecked(0);

/// A debug location without metadata IDs, so that it is comparable across the dumps of one compile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FrameLocation {
    pub frame: FrameId,
    pub position: Position,
    pub discriminator: u32,
}

pub(super) struct InlineFrame<'a> {
    /// The call site. `None` for the root frame.
    pub call: Option<FrameLocation>,
    pub subprogram: Option<u32>,
    pub symbol: &'a str,
}

pub(super) struct InlineFrames<'a> {
    /// Callers come before their callees.
    pub list: IndexVec<FrameId, InlineFrame<'a>>,
    /// The location of each instruction, in order. `None` if it has no line.
    locations: Vec<Option<FrameLocation>>,
    frames_by_call: FxHashMap<(FrameLocation, &'a str), FrameId>,
    frames_by_node: FxHashMap<(u32, u32), Option<FrameId>>,
}

impl<'a> InlineFrames<'a> {
    pub fn new(
        resolver: &LocationResolver<'_, 'a>,
        body: &IrBody,
        root: InlineFrame<'a>,
    ) -> InlineFrames<'a> {
        let mut frames = InlineFrames {
            list: index_vec![root],
            locations: Vec::new(),
            frames_by_call: FxHashMap::default(),
            frames_by_node: FxHashMap::default(),
        };
        for (_, instruction) in body.iter_instructions() {
            let frame_location =
                instruction.location.and_then(|node| frames.resolve_location(resolver, node, 0));
            frames.locations.push(frame_location);
        }
        frames
    }

    fn resolve_location(
        &mut self,
        resolver: &LocationResolver<'_, 'a>,
        node: u32,
        depth: usize,
    ) -> Option<FrameLocation> {
        if depth >= MAX_INLINE_DEPTH {
            return None;
        }
        let location = resolver.module.metadata.parse_location(node)?;
        let frame = match location.inlined_at.map(|call| (call, location.subprogram)) {
            None => ROOT_FRAME,
            Some(key) if self.frames_by_node.contains_key(&key) => self.frames_by_node[&key]?,
            Some(key) => {
                let frame = self.add_frame(resolver, key, depth);
                (*self.frames_by_node.entry(key).or_insert(frame))?
            }
        };
        resolver.to_frame_location(frame, &location)
    }

    fn add_frame(
        &mut self,
        resolver: &LocationResolver<'_, 'a>,
        (call, subprogram): (u32, u32),
        depth: usize,
    ) -> Option<FrameId> {
        let call = self.resolve_location(resolver, call, depth + 1)?;
        let symbol = resolver.module.metadata.parse_subprogram(subprogram)?.symbol;
        let frame = InlineFrame { call: Some(call), subprogram: Some(subprogram), symbol };
        Some(*self.frames_by_call.entry((call, symbol)).or_insert_with(|| self.list.push(frame)))
    }

    pub fn find_frame_called_at(&self, call: FrameLocation, symbol: &str) -> Option<FrameId> {
        self.frames_by_call.get(&(call, symbol)).copied()
    }

    pub fn get_parent(&self, frame: FrameId) -> Option<FrameId> {
        self.list[frame].call.map(|call| call.frame)
    }

    /// Iterates over all instructions, each with its block and location.
    pub fn iter_instructions<'s, 'b>(
        &'s self,
        body: &'s IrBody<'b>,
    ) -> impl Iterator<Item = (BlockId, &'s IrInstruction<'b>, Option<FrameLocation>)> {
        body.iter_instructions()
            .zip(&self.locations)
            .map(|((block, instruction), &frame_location)| (block, instruction, frame_location))
    }

    /// Iterates over the instructions that implement source code and have a location, each with its
    /// block and location.
    pub fn iter_code<'s, 'b>(
        &'s self,
        body: &'s IrBody<'b>,
    ) -> impl Iterator<Item = (BlockId, &'s IrInstruction<'b>, FrameLocation)> {
        self.iter_instructions(body).filter(|(_, instruction, _)| instruction.is_code()).filter_map(
            |(block, instruction, frame_location)| Some((block, instruction, frame_location?)),
        )
    }

    /// Returns the locations of the instructions of `block`.
    pub fn get_block_locations(&self, body: &IrBody, block: BlockId) -> &[Option<FrameLocation>] {
        &self.locations[body.get_instruction_range(block)]
    }

    /// Returns the position of `frame_location` within `frame`, or that of the inlined call that
    /// contains it.
    pub fn find_position_in_frame(
        &self,
        frame: FrameId,
        frame_location: FrameLocation,
    ) -> Option<Position> {
        let mut call_chain = std::iter::successors(Some(frame_location), |frame_location| {
            self.list[frame_location.frame].call
        });
        call_chain
            .find(|frame_location| frame_location.frame == frame)
            .map(|frame_location| frame_location.position)
    }

    /// Returns the innermost frame that contains both `first` and `second`.
    fn find_common_ancestor(&self, mut first: FrameId, mut second: FrameId) -> FrameId {
        while first != second {
            let later = if first > second { &mut first } else { &mut second };
            *later = self.get_parent(*later).unwrap_or(ROOT_FRAME);
        }
        first
    }

    /// Returns, for each frame, a block that executes once per call of the frame, if there is one.
    pub fn find_entry_blocks(
        &self,
        body: &IrBody,
        loops: &LoopInfo,
        is_normal: &IndexVec<BlockId, bool>,
    ) -> IndexVec<FrameId, Option<BlockId>> {
        let graph = &body.graph;
        let dominators = &loops.dominators;
        let mut common_dominators = index_vec![None; self.list.len()];
        let mut loop_owners = FxHashMap::<BlockId, FrameId>::default();
        let include_block = |common_dominator: &mut Option<BlockId>, block: BlockId| {
            let mut dominator_chain =
                std::iter::successors(Some(common_dominator.unwrap_or(block)), |&ancestor| {
                    dominators.get_immediate_dominator(ancestor)
                });
            *common_dominator =
                dominator_chain.find(|&ancestor| dominators.dominates(ancestor, block));
        };

        // The entry block of the root frame is known, and clang's functions have no other frame.
        if self.list.len() == 1 {
            return index_vec![Some(Graph::ENTRY)];
        }
        for (block, _, FrameLocation { frame, .. }) in
            self.iter_code(body).filter(|&(block, ..)| is_normal[block])
        {
            include_block(&mut common_dominators[frame], block);
            for header in std::iter::successors(loops.get_innermost_loop(block), |&header| {
                loops.get_enclosing_loop(header)
            }) {
                loop_owners
                    .entry(header)
                    .and_modify(|owner| *owner = self.find_common_ancestor(*owner, frame))
                    .or_insert(frame);
            }
        }
        for frame in self.list.indices().rev() {
            if let Some((parent, common_dominator)) =
                self.get_parent(frame).zip(common_dominators[frame])
            {
                include_block(&mut common_dominators[parent], common_dominator);
            }
        }
        common_dominators[ROOT_FRAME] = Some(Graph::ENTRY);

        // A callee that starts with a loop is entered from the block before that loop.
        let entry = |(frame, &common_dominator): (FrameId, &Option<BlockId>)| {
            let is_in_frame = |header: &BlockId| {
                frame != ROOT_FRAME
                    && loop_owners
                        .get(header)
                        .is_some_and(|&owner| self.find_common_ancestor(owner, frame) == frame)
            };
            let enclosing_loops =
                std::iter::successors(loops.get_innermost_loop(common_dominator?), |&header| {
                    loops.get_enclosing_loop(header)
                });
            let Some(header) = enclosing_loops.take_while(is_in_frame).last() else {
                return common_dominator;
            };
            let mut entering =
                graph.predecessors(header).filter(|&from| !dominators.dominates(header, from));
            entering.next().filter(|&from| {
                entering.next().is_none()
                    && graph.successors(from).filter(|&to| is_normal[to]).count() == 1
            })
        };
        common_dominators.iter_enumerated().map(entry).collect()
    }
}

/// Resolves the debug locations of a module to the file IDs of a unit.
pub(super) struct LocationResolver<'m, 'a> {
    pub module: &'m IrModule<'a>,
    files: FxHashMap<u32, u32>,
}

impl<'m, 'a> LocationResolver<'m, 'a> {
    /// `file_names` are the files of the unit.
    pub fn new(module: &'m IrModule<'a>, file_names: &FileNames) -> Self {
        let resolve_file =
            |(node, path): (u32, String)| Some((node, file_names.0.get_index_of(&path)? as u32));
        LocationResolver {
            module,
            files: module.metadata.iter_files().filter_map(resolve_file).collect(),
        }
    }

    /// Returns `None` for an unknown file, or for line 0, which marks code without a source line.
    fn resolve_position(&self, location: &DebugLocation) -> Option<Position> {
        let file = *self.files.get(&location.file)?;
        (location.line > 0).then_some(Position {
            file,
            line: location.line,
            column: location.column,
        })
    }

    pub fn resolve_header_position(&self, frame: &InlineFrame) -> Option<Position> {
        let subprogram = self.module.metadata.parse_subprogram(frame.subprogram?)?;
        let file = *self.files.get(&subprogram.file?)?;
        (subprogram.line > 0 && !subprogram.is_artificial).then_some(Position {
            file,
            line: subprogram.line,
            column: 0,
        })
    }

    pub fn to_frame_location(
        &self,
        frame: FrameId,
        location: &DebugLocation,
    ) -> Option<FrameLocation> {
        Some(FrameLocation {
            frame,
            position: self.resolve_position(location)?,
            discriminator: location.discriminator,
        })
    }
}
