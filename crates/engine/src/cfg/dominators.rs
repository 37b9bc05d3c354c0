//! Depth-first orders and the dominator tree (Lengauer and Tarjan, "A Fast Algorithm for Finding
//! Dominators in a Flowgraph", the variant with path compression only).

use oxc_index::IndexVec;

use super::graph::{BlockId, Graph};

const NONE: usize = usize::MAX;

pub struct DominatorTree {
    reverse_postorder: Vec<BlockId>,
    parent: IndexVec<BlockId, Option<BlockId>>,
    /// Each block's subtree, as a range of preorder numbers in the dominator tree.
    subtree: IndexVec<BlockId, (usize, usize)>,
}

impl DominatorTree {
    pub fn new(graph: &Graph) -> DominatorTree {
        let search = DepthFirstSearch::run(graph);
        let immediate = compute_immediate_dominators(graph, &search);

        let mut size = vec![1; immediate.len()];
        for node in (1..immediate.len()).rev() {
            size[immediate[node]] += size[node];
        }
        let mut parent = graph.create_block_map(None);
        let mut subtree = graph.create_block_map((0, 0));
        let mut next_free = vec![1; immediate.len()];
        subtree[Graph::ENTRY] = (0, size[0]);
        for node in 1..immediate.len() {
            let block = search.preorder[node];
            let dominator = immediate[node];
            let start = next_free[dominator];
            next_free[dominator] += size[node];
            next_free[node] = start + 1;
            parent[block] = Some(search.preorder[dominator]);
            subtree[block] = (start, start + size[node]);
        }
        let mut reverse_postorder = search.postorder;
        reverse_postorder.reverse();
        DominatorTree { reverse_postorder, parent, subtree }
    }

    /// Returns the reachable blocks in reverse postorder.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.reverse_postorder
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.subtree[block].1 > 0
    }

    pub fn get_immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.parent[block]
    }

    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        let (start, end) = self.subtree[dominator];
        self.is_reachable(block) && (start..end).contains(&self.subtree[block].0)
    }
}

struct DepthFirstSearch {
    preorder: Vec<BlockId>,
    postorder: Vec<BlockId>,
    preorder_number: IndexVec<BlockId, usize>,
    /// The parent in the depth-first spanning tree. Indices and values are preorder numbers.
    parent: Vec<usize>,
}

impl DepthFirstSearch {
    fn run(graph: &Graph) -> DepthFirstSearch {
        let mut search = DepthFirstSearch {
            preorder: vec![Graph::ENTRY],
            postorder: Vec::new(),
            preorder_number: graph.create_block_map(NONE),
            parent: vec![0],
        };
        search.preorder_number[Graph::ENTRY] = 0;
        let mut stack = vec![(Graph::ENTRY, graph.successors(Graph::ENTRY))];
        while let Some((block, successors)) = stack.last_mut() {
            if let Some(next) = successors.find(|&next| search.preorder_number[next] == NONE) {
                search.preorder_number[next] = search.preorder.len();
                search.preorder.push(next);
                search.parent.push(search.preorder_number[*block]);
                stack.push((next, graph.successors(next)));
            } else {
                search.postorder.push(*block);
                stack.pop();
            }
        }
        search
    }
}

/// The processed part of the depth-first spanning tree, indexed by preorder number.
struct LinkEvalForest {
    semi: Vec<usize>,
    ancestor: Vec<usize>,
    best: Vec<usize>,
    path: Vec<usize>,
}

impl LinkEvalForest {
    /// Returns the node with the minimum semidominator on the path from `node` to its root (EVAL in
    /// the paper).
    fn find_min_semidominator(&mut self, node: usize) -> usize {
        let mut top = node;
        while self.ancestor[top] != NONE && self.ancestor[self.ancestor[top]] != NONE {
            self.path.push(top);
            top = self.ancestor[top];
        }
        while let Some(child) = self.path.pop() {
            let parent = self.ancestor[child];
            if self.semi[self.best[parent]] < self.semi[self.best[child]] {
                self.best[child] = self.best[parent];
            }
            self.ancestor[child] = self.ancestor[parent];
        }
        self.best[node]
    }
}

fn compute_immediate_dominators(graph: &Graph, search: &DepthFirstSearch) -> Vec<usize> {
    let count = search.preorder.len();
    let mut forest = LinkEvalForest {
        semi: (0..count).collect(),
        ancestor: vec![NONE; count],
        best: (0..count).collect(),
        path: Vec::new(),
    };
    let mut immediate = vec![0; count];
    let mut buckets = vec![Vec::new(); count];
    for node in (1..count).rev() {
        for predecessor in graph.predecessors(search.preorder[node]) {
            if search.preorder_number[predecessor] != NONE {
                let min_node = forest.find_min_semidominator(search.preorder_number[predecessor]);
                forest.semi[node] = forest.semi[node].min(forest.semi[min_node]);
            }
        }
        let parent = search.parent[node];
        buckets[forest.semi[node]].push(node);
        forest.ancestor[node] = parent;
        for bucket_node in std::mem::take(&mut buckets[parent]) {
            let min_node = forest.find_min_semidominator(bucket_node);
            immediate[bucket_node] =
                if forest.semi[min_node] < forest.semi[bucket_node] { min_node } else { parent };
        }
    }
    for node in 1..count {
        if immediate[node] != forest.semi[node] {
            immediate[node] = immediate[immediate[node]];
        }
    }
    immediate
}
