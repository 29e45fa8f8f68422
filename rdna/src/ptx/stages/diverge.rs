//! Lets threads branch one by one where their lanes have nothing to do with each other.
//!
//! A branch on `EXEC` skips code, or leaves a loop, once no lane is active. Compiled code is right for
//! any set of active lanes, so up to the point where the two ways meet again a thread may act as a wave
//! of one: it branches on its own flag. Behind such a branch the flag is known to be set, so the guards
//! and selections fall away, and what is left is the program that the author wrote.

use crate::ptx::ir::{Access, Exit, Graph, Id, Op, Ordering, rewrite};

pub fn free_threads(graph: &Graph) -> Graph {
    let survey = Survey { graph, is_scalar: scalars(graph), users: graph.users() };
    let forks = graph.meeting_points().into_iter().enumerate();
    let regions: Vec<_> = forks
        .map(|(fork, meeting)| survey.exec_of(fork).and_then(|_| survey.region(fork, meeting)))
        .collect();
    let mut marked = graph.clone();
    for (fork, region) in regions.iter().enumerate() {
        let (Some(region), Some(exec)) = (region, survey.exec_of(fork)) else { continue };
        let is_free = |&inner: &usize| survey.exec_of(inner).is_none() || regions[inner].is_some();
        if let Exit::Branch { targets, .. } = graph.blocks[fork].exit
            && region.iter().all(is_free)
            && (marked.blocks[fork].divergent || !survey.may_trap_the_inactive(fork, region))
        {
            region.iter().for_each(|&block| marked.blocks[block].divergent = true);
            marked.blocks[fork].exit = Exit::Branch { condition: exec, targets, divergent: true };
        }
    }
    rewrite(&marked, |new, _, node| {
        (node.op == Op::Occupied && marked.blocks[node.block].divergent).then(|| new.get(node.args[0]))
    })
}

/// The values that belong to the wave and not to a lane: the uniform ones, and the flags that a vote puts
/// together. Those may stand for 0 or -1 in a register that a lane mask has shared.
fn scalars(graph: &Graph) -> Vec<bool> {
    let votes = graph.iter().filter(|(_, node)| matches!(node.op, Op::Ballot | Op::Any));
    let is_voted = graph.closure(votes.map(|(_, node)| node.args[0]).collect(), |id, next| {
        if matches!(graph[id].op, Op::Phi { .. } | Op::Copy | Op::Not | Op::And | Op::Or | Op::Xor) {
            next.extend(&graph[id].args);
        }
    });
    graph.uniform().into_iter().zip(is_voted).map(|(is_uniform, is_voted)| is_uniform || is_voted).collect()
}

struct Survey<'a> {
    graph: &'a Graph,
    is_scalar: Vec<bool>,
    users: Vec<Vec<Id>>,
}

impl Survey<'_> {
    /// The flag that a block's branch tests, if it is a branch on `EXEC`.
    fn exec_of(&self, block: usize) -> Option<Id> {
        let (op, args) = self.graph.view(self.graph.blocks[block].exit.condition()?);
        (op == Op::Occupied).then(|| args[0])
    }

    /// A loop is entered by inactive threads too. A scalar branch in it that goes by way of `EXEC` would
    /// always send them one way, which the compiler has not reckoned with, and which may never end.
    fn may_trap_the_inactive(&self, fork: usize, region: &[usize]) -> bool {
        let nodes = region.iter().flat_map(|&block| &self.graph.blocks[block].nodes);
        let mut occupied = nodes.filter(|&&id| self.graph[id].op == Op::Occupied);
        region.contains(&fork) && occupied.any(|id| !self.users[id.index()].is_empty())
    }

    /// The blocks between a branch and its meeting point, if threads can go through them alone.
    fn region(&self, fork: usize, meeting: Option<usize>) -> Option<Vec<usize>> {
        let blocks = &self.graph.blocks;
        let (mut inside, mut region, mut traffic) =
            (vec![false; blocks.len()], Vec::new(), Traffic::default());
        let mut pending = blocks[fork].exit.successors().to_vec();
        while let Some(block) = pending.pop() {
            if Some(block) == meeting || std::mem::replace(&mut inside[block], true) {
                continue;
            }
            for op in blocks[block].nodes.iter().map(|&id| self.graph[id].op) {
                traffic.add(op);
                if (op.needs_whole_warp() && op != Op::Occupied) || traffic.may_pass_between_lanes() {
                    return None;
                }
            }
            region.push(block);
            pending.extend(blocks[block].exit.successors());
        }
        let leaks = self.leaks_a_scalar(&inside)
            || meeting.is_some_and(|meeting| self.merges_scalars(meeting, &inside));
        (!leaks).then_some(region)
    }

    /// Whether code outside counts on the whole warp having a value that is made inside.
    fn leaks_a_scalar(&self, inside: &[bool]) -> bool {
        let is_inner_scalar = |id: Id| self.is_scalar[id.index()] && inside[self.graph[id].block];
        let is_used_outside = |id: Id| {
            // Phis at the meeting point take their arguments inside, and are judged on their own.
            let uses_outside = |&user: &Id| match self.graph.view(user) {
                (Op::Phi { .. }, args) => {
                    let edges = &self.graph.blocks[self.graph[user].block].predecessors;
                    args.iter().zip(edges).any(|(&arg, &from)| arg == id && !inside[from])
                }
                _ => !inside[self.graph[user].block],
            };
            self.users[id.index()].iter().any(uses_outside)
        };
        self.graph.blocks.iter().zip(inside).any(|(block, &inside)| {
            if inside {
                block.nodes.iter().any(|&id| is_inner_scalar(id) && is_used_outside(id))
            } else {
                block.exit.condition().is_some_and(is_inner_scalar)
            }
        })
    }

    /// Whether a scalar at the meeting point depends on the way taken, or on how often it was taken.
    fn merges_scalars(&self, meeting: usize, inside: &[bool]) -> bool {
        let block = &self.graph.blocks[meeting];
        block.nodes.iter().any(|&id| {
            let (Op::Phi { .. }, args) = self.graph.view(id) else { return false };
            let edges = args.iter().zip(&block.predecessors);
            let arriving: Vec<_> = edges.filter(|(_, from)| inside[**from]).map(|(arg, _)| *arg).collect();
            self.is_scalar[id.index()]
                && arriving.iter().any(|&arg| arg != arriving[0] || inside[self.graph[arg].block])
        })
    }
}

/// The accesses by which lanes could talk to each other, counting on the wave to keep them in order.
/// Ordinary accesses to global memory are taken not to.
#[derive(Default)]
struct Traffic {
    shared_loads: u32,
    shared_stores: u32,
    shared_atomics: bool,
    volatile_loads: bool,
    global_stores: bool,
}

impl Traffic {
    fn add(&mut self, op: Op) {
        let (Op::Load(Access { space, .. }) | Op::Store(Access { space, .. }) | Op::Atomic(_, _, space)) = op
        else {
            return;
        };
        let is_shared = space.may_be_shared();
        match op {
            Op::Load(access) => {
                self.shared_loads += u32::from(is_shared);
                self.volatile_loads |= access.ordering == Ordering::Volatile;
            }
            Op::Store(_) => {
                self.shared_stores += u32::from(is_shared);
                self.global_stores |= space.may_be_global();
            }
            _ => self.shared_atomics |= is_shared,
        }
    }

    fn may_pass_between_lanes(&self) -> bool {
        let writers = self.shared_stores + u32::from(self.shared_atomics);
        (writers > 0 && writers + self.shared_loads > 1) || (self.volatile_loads && self.global_stores)
    }
}
