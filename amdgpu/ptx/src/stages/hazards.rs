//! Finds the accesses through which one lane of a wave may communicate with another.
//!
//! Machine code has no trace of a barrier within a wave, and an atomic store looks like any other. So any two
//! accesses may have been ordered by the author, whatever their addresses and spaces. Only plain reads are
//! proved to need no order among themselves: no lane can tell when another has read.

use crate::ir::{Access, Graph, Node, Op, Ordering, Space};

pub const READ: u8 = 1;
/// A write, or a read by which a lane may be waiting for another wave's write.
pub const SIGNAL: u8 = 2;

/// For each node, [`READ`], [`SIGNAL`] or zero.
pub fn classify(graph: &Graph) -> Vec<u8> {
    let steers = steers_branches(graph);
    let of_node = |(node, steers): (&Node, bool)| match node.op {
        Op::Load(Access { space: Space::Private, .. }) | Op::Store(Access { space: Space::Private, .. }) => 0,
        Op::Store(_) | Op::Atomic(..) => SIGNAL,
        Op::Load(Access { ordering: Ordering::Workgroup | Ordering::Volatile, .. }) => SIGNAL,
        // An atomic load from shared memory has no mark, but a lane can only wait by branching on it.
        Op::Load(Access { space: Space::Shared, .. }) if steers => SIGNAL,
        Op::Load(_) => READ,
        _ => 0,
    };
    graph.nodes.iter().zip(steers).map(of_node).collect()
}

/// For each node, whether a branch depends on it.
pub fn steers_branches(graph: &Graph) -> Vec<bool> {
    let conditions = graph.blocks.iter().filter_map(|block| block.exit.condition());
    graph.closure(conditions.collect(), |id, next| next.extend(&graph[id].args))
}

/// The kinds of access that every lane must have made before any makes one of this kind.
pub fn waits_for(kind: u8) -> u8 {
    if kind == SIGNAL { READ | SIGNAL } else { SIGNAL }
}
