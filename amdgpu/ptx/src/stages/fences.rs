//! Drops the fences that are proved to order nothing.
//!
//! Machine code waits for its stores before every workgroup barrier and at function entry, and that looks
//! the same as a release to the whole system, which costs microseconds on NVIDIA. It may well be one: the
//! compiler leaves out the wait of a later release if the wave has stored nothing in between.

use super::hazards;
use crate::MemoryModel;
use crate::ir::{Access, Graph, Id, Op, Ordering, Space, rewrite};
use lazyhip_isa::ops::Fence;

/// Bits for the accesses since the last fence that is kept.
const ANY_ACCESS: u8 = 1;
const GLOBAL_ACCESS: u8 = 2;
const GLOBAL_WRITE: u8 = 4;

pub fn drop_redundant(graph: &Graph, model: MemoryModel) -> Graph {
    let publishes = may_publish_after_sync(graph);
    let (signal_follows, inherits) = (precedes_a_signal(graph, publishes), inherits_writes(graph, model));
    let walk = |block: usize, mut pending: u8, dropped: &mut dyn FnMut(Id)| {
        let nodes = &graph.blocks[block].nodes;
        for (position, &id) in nodes.iter().enumerate() {
            let Op::Fence(fence) = graph[id].op else {
                pending = after(graph[id].op, pending)
                    | if inherits[id.index()] { GLOBAL_ACCESS | GLOBAL_WRITE } else { 0 };
                continue;
            };
            let mut later = nodes[position + 1..].iter().map(|&id| graph[id].op);
            let next = later.find(|&op| op.has_effect() || after(op, 0) != 0);
            let is_needed = match (fence, next) {
                // The next one is as strong, and NVIDIA's fences work both ways.
                (_, Some(Op::Fence(Fence::AcquireDevice))) => false,
                (Fence::Release, Some(Op::Fence(Fence::Release | Fence::WriteBack))) => false,
                // It is for the stores of other waves too.
                (Fence::WriteBack, _) => true,
                // `emit` makes stores wait for earlier loads, and `block_order` sees to the workgroup.
                (Fence::Release, _) if model.counts_loads_with_stores => {
                    pending & GLOBAL_WRITE != 0 && signal_follows[id.index()]
                }
                (Fence::AcquireBlock, _) => pending & ANY_ACCESS != 0,
                // The next operation orders accesses within the workgroup, and `emit` makes stores wait for
                // earlier loads.
                (Fence::Release, Some(op)) if syncs_workgroup(op) => publishes && pending & GLOBAL_WRITE != 0,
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
    let at_start = graph.flow_forward(|block, pending| walk(block, pending, &mut |_| {}));
    let mut dropped = vec![false; graph.nodes.len()];
    for (block, pending) in at_start.into_iter().enumerate() {
        walk(block, pending, &mut |id| dropped[id.index()] = true);
    }
    rewrite(graph, |new, id, _| dropped[id.index()].then(|| new.predicate(false)))
}

/// For each node, whether anything after it can signal to other workgroups or to the host. If the kernel `publishes`
/// after a barrier, another wave may do that.
fn precedes_a_signal(graph: &Graph, publishes: bool) -> Vec<bool> {
    let signals =
        |op: Op| op.may_publish() || op.observes_global_memory() || (publishes && op == Op::Barrier);
    let mut pending: Vec<_> =
        graph.iter().filter(|(_, node)| signals(node.op)).map(|(_, node)| node.block).collect();
    let (mut after_block, mut after_node) = (vec![false; graph.blocks.len()], vec![false; graph.nodes.len()]);
    while let Some(block) = pending.pop() {
        let predecessors = graph.blocks[block].predecessors.iter();
        pending.extend(predecessors.filter(|&&from| !std::mem::replace(&mut after_block[from], true)));
    }
    for (block, mut follows) in graph.blocks.iter().zip(after_block) {
        for &id in block.nodes.iter().rev() {
            after_node[id.index()] = follows;
            follows |= signals(graph[id].op);
        }
    }
    after_node
}

/// For each node, whether a wave may learn there of another's global writes, which its own next release must then
/// cover. Where waves share a cache, the writer does not wait for them.
fn inherits_writes(graph: &Graph, model: MemoryModel) -> Vec<bool> {
    let mut inherits = vec![false; graph.nodes.len()];
    let writes = |id: &Id| after(graph[*id].op, 0) & GLOBAL_WRITE != 0;
    if !model.shares_cache || model.marks_atomics || !graph.iter().any(|(id, _)| writes(&id)) {
        return inherits;
    }
    let steers = hazards::steers_branches(graph);
    for (id, node) in graph.iter() {
        inherits[id.index()] = steers[id.index()]
            && match node.op {
                Op::Load(
                    Access { space: Space::Private, .. } | Access { ordering: Ordering::Scalar, .. },
                ) => false,
                Op::Load(access) => access.may_be_atomic(),
                op => matches!(op, Op::Atomic(..)),
            };
    }
    let carries = |id: &Id| writes(id) || inherits[id.index()];
    let has_written =
        graph.flow_forward(|block, before| before | u8::from(graph.blocks[block].nodes.iter().any(carries)));
    let hands_over = graph.blocks.iter().zip(has_written).any(|(block, before)| {
        block.nodes.iter().skip_while(|id| before == 0 && !carries(id)).any(|&id| graph[id].op == Op::Barrier)
    });
    graph
        .iter()
        .filter(|(_, node)| node.op == Op::Barrier)
        .for_each(|(id, _)| inherits[id.index()] = hands_over);
    inherits
}

fn syncs_workgroup(op: Op) -> bool {
    matches!(op, Op::Barrier | Op::Fence(Fence::AcquireBlock))
}

/// Whether anything after a workgroup barrier or fence can signal to other workgroups or to the host. Every
/// barrier counts, because waves can synchronise at different barrier instructions.
fn may_publish_after_sync(graph: &Graph) -> bool {
    let ops = |block: usize| graph.blocks[block].nodes.iter().map(|&id| graph[id].op);
    let has_synced =
        graph.flow_forward(|block, has_synced| has_synced | u8::from(ops(block).any(syncs_workgroup)));
    has_synced.into_iter().enumerate().any(|(block, has_synced)| {
        let mut later = ops(block).skip_while(|&op| has_synced == 0 && !syncs_workgroup(op));
        // A sequentially consistent load needs earlier stores to have reached everyone, too.
        later.any(|op| op.may_publish() || op.observes_global_memory())
    })
}

fn after(op: Op, pending: u8) -> u8 {
    let (space, writes) = match op {
        Op::Barrier => return pending & !ANY_ACCESS,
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
