//! Keeps memory accesses in the order that a wave gives them for nothing.
//!
//! A wave's lanes finish one instruction before any starts the next, so AMD's compiler emits nothing for
//! a barrier within a wave. NVIDIA promises that only across a `bar.warp.sync`. Nor does machine code
//! mark volatile loads from shared memory, or atomic stores, which the assembler must not move.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{flow_forward, talks_to_other_blocks};
use crate::ptx::ir::{Access, Exit, Graph, Id, Op, Ordering, Space};

const SHARED_READ: u8 = 1;
const SHARED_WRITE: u8 = 2;
const GLOBAL_READ: u8 = 4;
const GLOBAL_WRITE: u8 = 8;

pub fn enforce(graph: &Graph) -> Graph {
    let mut ordered = graph.clone();
    let at_start = flow_forward(graph, |block, pending| walk(graph, block, pending, |_| {}));
    for (block, pending) in at_start.into_iter().enumerate() {
        ordered.blocks[block].nodes.clear();
        walk(graph, block, pending, |step| match step {
            Some(id) => ordered.blocks[block].nodes.push(id),
            None => _ = ordered.append(block, Op::WarpSync, &[]),
        });
    }
    let talks = talks_to_other_blocks(graph);
    let stores = graph
        .iter()
        .filter(|(_, node)| talks && matches!(node.op, Op::Store(_)) && effects(node.op) & GLOBAL_WRITE != 0);
    for id in stores.map(|(id, _)| id).chain(polling_loads(graph)) {
        if let Op::Load(access) | Op::Store(access) = &mut ordered.nodes[id.index()].op {
            access.ordering = Ordering::Volatile;
        }
    }
    ordered
}

fn effects(op: Op) -> u8 {
    let (space, shared) = match op {
        Op::Load(access) if access.ordering != Ordering::Constant => (access.space, SHARED_READ),
        Op::Store(Access { space, .. }) | Op::Atomic(_, _, space) => (space, SHARED_WRITE),
        _ => return 0,
    };
    match space {
        Space::Private => 0,
        Space::Shared => shared,
        Space::Global => shared << 2,
        Space::Generic => shared | shared << 2,
    }
}

/// The earlier accesses that must be complete in every lane before these. Two global writes need no
/// such thing: the assembler cannot tell their addresses apart, and so keeps them in order.
fn conflicts(effects: u8) -> u8 {
    let rules = [
        (SHARED_READ, SHARED_WRITE),
        (SHARED_WRITE, SHARED_READ | SHARED_WRITE),
        (GLOBAL_READ, GLOBAL_WRITE),
        (GLOBAL_WRITE, GLOBAL_READ),
    ];
    rules.into_iter().filter(|(effect, _)| effects & effect != 0).fold(0, |all, (_, earlier)| all | earlier)
}

/// Visits the nodes of a block, and `None` where the warp must meet. Gives the accesses since it last did.
fn walk(graph: &Graph, number: usize, mut pending: u8, mut visit: impl FnMut(Option<Id>)) -> u8 {
    let block = &graph.blocks[number];
    for &id in &block.nodes {
        let op = graph[id].op;
        if matches!(op, Op::Barrier | Op::Fence(_) | Op::GridBarrier) {
            pending = 0;
        } else if !block.divergent && pending & conflicts(effects(op)) != 0 {
            visit(None);
            pending = 0;
        }
        pending |= effects(op);
        visit(Some(id));
    }
    let parts = matches!(block.exit, Exit::Branch { divergent: true, .. })
        || block.exit.successors().iter().any(|&next| graph.blocks[next].divergent);
    if parts && !block.divergent && pending != 0 {
        visit(None);
        pending = 0;
    }
    pending
}

/// The shared loads that a loop without a barrier repeats at one address. The compiler would have moved
/// them out of it, unless they wait for another wave.
fn polling_loads(graph: &Graph) -> Vec<Id> {
    let mut loads = Vec::new();
    if !graph.iter().any(|(_, node)| effects(node.op) & SHARED_READ != 0) {
        return loads;
    }
    for (head, block) in graph.blocks.iter().enumerate() {
        let mut pending: Vec<_> = block.predecessors.iter().copied().filter(|&from| from >= head).collect();
        let mut body = BTreeSet::new();
        while let Some(block) = pending.pop() {
            if body.insert(block) && block > head {
                pending.extend(graph.blocks[block].predecessors.iter().filter(|&&from| from >= head));
            }
        }
        let nodes = || body.iter().flat_map(|&block| &graph.blocks[block].nodes).map(|&id| (id, &graph[id]));
        if nodes().any(|(_, node)| node.op == Op::Barrier) {
            continue;
        }
        let mut changing = FxHashSet::default();
        for (id, node) in nodes() {
            if effects(node.op) & SHARED_READ != 0 && !changing.contains(&node.args[1]) {
                loads.push(id);
            }
            if !node.op.is_pure() || node.args.iter().any(|arg| changing.contains(arg)) {
                changing.insert(id);
            }
        }
    }
    loads
}
