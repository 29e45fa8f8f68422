//! Drops the fences that order nothing.
//!
//! Machine code waits for its stores before every block barrier and at the start of every function, and
//! that looks the same as a release to the whole system, which costs microseconds on NVIDIA.

use super::{flow_forward, talks_to_other_blocks};
use crate::ops::Fence;
use crate::ptx::ir::{Access, Graph, Id, Op, Ordering, Space, rewrite};

/// What has happened since the last fence that is kept.
const ANY_ACCESS: u8 = 1;
const GLOBAL_ACCESS: u8 = 2;
const GLOBAL_WRITE: u8 = 4;

pub fn drop_redundant(graph: &Graph) -> Graph {
    let talks = talks_to_other_blocks(graph);
    let walk = |block: usize, mut pending: u8, dropped: &mut dyn FnMut(Id)| {
        let nodes = &graph.blocks[block].nodes;
        for (position, &id) in nodes.iter().enumerate() {
            let Op::Fence(fence) = graph[id].op else {
                pending = after(graph[id].op, pending);
                continue;
            };
            let mut later = nodes[position + 1..].iter().map(|&id| graph[id].op);
            let next = later.find(|&op| op.has_effect() || after(op, 0) != 0);
            let is_needed = match (fence, next) {
                // The acquire tells the scope of the pair, and NVIDIA's fences work both ways.
                (Fence::Release, Some(Op::Fence(_))) | (_, Some(Op::Fence(Fence::AcquireDevice))) => false,
                (Fence::AcquireBlock, _) => pending & ANY_ACCESS != 0,
                // The barrier orders all within the block. But a thread that goes on to signal other
                // blocks has no wait of its own, if its wave has stored nothing since.
                (Fence::Release, Some(Op::Barrier)) => talks && pending & GLOBAL_WRITE != 0,
                (Fence::Release, _) => pending & GLOBAL_ACCESS != 0,
                (Fence::AcquireDevice, _) => true,
            };
            match (is_needed, fence) {
                (false, _) => dropped(id),
                (true, Fence::AcquireBlock) => pending &= !ANY_ACCESS,
                (true, _) => pending = 0,
            }
        }
        pending
    };
    let at_start = flow_forward(graph, |block, pending| walk(block, pending, &mut |_| {}));
    let mut dropped = vec![false; graph.nodes.len()];
    for (block, pending) in at_start.into_iter().enumerate() {
        walk(block, pending, &mut |id| dropped[id.index()] = true);
    }
    rewrite(graph, |new, id, _| dropped[id.index()].then(|| new.flag(false)))
}

fn after(op: Op, pending: u8) -> u8 {
    let (space, writes) = match op {
        Op::Barrier => return pending & !ANY_ACCESS,
        Op::Load(Access { ordering: Ordering::Constant, .. }) => return pending,
        Op::Load(access) => (access.space, 0),
        Op::Store(Access { space, .. }) | Op::Atomic(_, _, space) => (space, GLOBAL_WRITE),
        _ => return pending,
    };
    match space {
        Space::Private => pending,
        Space::Shared => pending | ANY_ACCESS,
        Space::Global | Space::Generic => pending | ANY_ACCESS | GLOBAL_ACCESS | writes,
    }
}
