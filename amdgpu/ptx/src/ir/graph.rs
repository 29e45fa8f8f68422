//! Control-flow analysis: order, dominators, post-dominators, and removal of unreachable code.

use super::{BasicBlock, Exit, Graph, Op};

/// The vertices that `root` reaches. Where there is a choice, lower numbers come first.
pub fn reverse_postorder(count: usize, root: usize, successors: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let sorted = |vertex| {
        let mut next = successors(vertex);
        next.sort_unstable();
        (vertex, next)
    };
    let (mut order, mut seen, mut path) = (Vec::new(), vec![false; count], vec![sorted(root)]);
    seen[root] = true;
    while let Some((vertex, remaining)) = path.last_mut() {
        match remaining.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => path.push(sorted(next)),
            Some(_) => {}
            None => {
                order.push(*vertex);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// For each of `count` vertices, where it stands in `order`.
pub fn positions(count: usize, order: &[usize]) -> Vec<Option<usize>> {
    let mut positions = vec![None; count];
    order.iter().enumerate().for_each(|(position, &vertex)| positions[vertex] = Some(position));
    positions
}

/// The dominator tree of vertices that are numbered in reverse postorder.
pub struct Dominators {
    parents: Vec<usize>,
    /// Each subtree, as a range of positions in a preorder walk.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Dominators {
    /// By the iteration of Cooper, Harvey and Kennedy.
    pub fn new<'a>(count: usize, predecessors: impl Fn(usize) -> &'a [usize]) -> Self {
        const UNKNOWN: usize = usize::MAX;
        let mut parents = vec![UNKNOWN; count];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for vertex in 1..count {
                let known = predecessors(vertex).iter().copied().filter(|&from| parents[from] != UNKNOWN);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if a > b { a = parents[a] } else { b = parents[b] }
                    }
                    a
                });
                let parent = common.unwrap_or(UNKNOWN);
                changed |= std::mem::replace(&mut parents[vertex], parent) != parent;
            }
        }
        let mut sizes = vec![1; count];
        (1..count).rev().for_each(|vertex| sizes[parents[vertex]] += sizes[vertex]);
        let (mut subtrees, mut free) = (vec![0..count; count], vec![1; count]);
        for vertex in 1..count {
            let start = free[parents[vertex]];
            free[parents[vertex]] += sizes[vertex];
            (subtrees[vertex], free[vertex]) = (start..start + sizes[vertex], start + 1);
        }
        Self { parents, subtrees }
    }

    pub fn parent(&self, vertex: usize) -> usize {
        self.parents[vertex]
    }

    /// The nearest vertex that dominates both.
    pub fn common(&self, mut a: usize, b: usize) -> usize {
        while !self.dominates(a, b) {
            a = self.parent(a);
        }
        a
    }

    /// Every vertex dominates itself.
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.subtrees[a].contains(&self.subtrees[b].start)
    }
}

impl Graph {
    pub fn dominators(&self) -> Dominators {
        Dominators::new(self.blocks.len(), |block| &self.blocks[block].predecessors)
    }

    /// The immediate post-dominator of each basic block, ignoring paths that end in a fault.
    pub fn post_dominators(&self) -> Vec<Option<usize>> {
        let end = self.blocks.len();
        let enders: Vec<_> = (0..end).filter(|&block| self.blocks[block].exit == Exit::End).collect();
        let before =
            |block: usize| self.blocks.get(block).map_or(&enders, |block| &block.predecessors).clone();
        let order = reverse_postorder(end + 1, end, before);
        let positions = positions(end + 1, &order);
        let after = |&block: &usize| match self.blocks.get(block).map(|block| &block.exit) {
            None => Vec::new(),
            Some(Exit::End) => vec![0],
            Some(exit) => exit.successors().iter().filter_map(|&next| positions[next]).collect(),
        };
        let after: Vec<_> = order.iter().map(after).collect();
        let tree = Dominators::new(order.len(), |position| &after[position]);
        let post_dominator =
            |block: usize| Some(order[tree.parent(positions[block]?)]).filter(|&point| point != end);
        (0..end).map(post_dominator).collect()
    }

    /// Whether some threads of a warp branch to this basic block and continue in lockstep, without the
    /// others.
    pub fn starts_a_subgroup(&self, block: usize) -> bool {
        let BasicBlock { predecessors, divergent, .. } = &self.blocks[block];
        let parts =
            |from: &BasicBlock| !from.divergent && matches!(from.exit, Exit::Branch { divergent: true, .. });
        !divergent && matches!(predecessors[..], [from] if parts(&self.blocks[from]))
    }

    /// Whether this basic block is the side of a branch that the threads outside a subgroup take.
    pub fn skips_a_subgroup(&self, block: usize) -> bool {
        let &[from] = &self.blocks[block].predecessors[..] else { return false };
        self.blocks[from].exit.successors().iter().any(|&way| way != block && self.starts_a_subgroup(way))
    }

    /// Solves a forward dataflow problem on bit sets. Returns the bits that may be set at the start of each
    /// basic block.
    pub fn flow_forward(&self, through: impl Fn(usize, u8) -> u8) -> Vec<u8> {
        let mut at_start = vec![0; self.blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (number, block) in self.blocks.iter().enumerate() {
                let at_end = through(number, at_start[number]);
                for &next in block.exit.successors() {
                    changed |= next <= number && at_end & !at_start[next] != 0;
                    at_start[next] |= at_end;
                }
            }
        }
        at_start
    }

    /// Folds branches on constants and drops the basic blocks that become unreachable. Returns whether any
    /// branch was folded.
    pub(super) fn prune(&mut self) -> bool {
        let mut folded = false;
        for block in 0..self.blocks.len() {
            if let Exit::Branch { condition, targets, .. } = self.blocks[block].exit
                && let Some(taken) = self.constant(condition)
            {
                self.blocks[block].exit = Exit::Jump(targets[taken as usize]);
                folded = true;
            }
        }
        if !folded {
            return false;
        }
        let order =
            reverse_postorder(self.blocks.len(), 0, |block| self.blocks[block].exit.successors().to_vec());
        let numbers = positions(self.blocks.len(), &order);
        self.blocks = order.iter().map(|&block| self.blocks[block].clone()).collect();
        for (number, block) in self.blocks.iter_mut().enumerate() {
            for id in &block.nodes {
                let node = &mut self.nodes[id.index()];
                node.block = number;
                if matches!(node.op, Op::Phi { .. }) {
                    let mut edges = block.predecessors.iter();
                    node.args.retain(|_| edges.next().is_some_and(|&from| numbers[from].is_some()));
                }
            }
            block.predecessors = block.predecessors.iter().filter_map(|&from| numbers[from]).collect();
            block.exit.redirect(|target| numbers[target].expect("a successor of a reachable block"));
        }
        true
    }
}
