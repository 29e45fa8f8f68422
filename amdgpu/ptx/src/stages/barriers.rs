//! Puts a barrier between the accesses that must keep their order.

use crate::ir::{Exit, Graph, Id, Op};

/// Kinds of access are bits, whose meaning is up to the stage.
pub struct Rule {
    pub barrier: Op,
    /// For each node: its kinds, and the kinds of earlier access that it must wait for.
    pub accesses: Vec<(u8, u8)>,
    /// The kinds to wait for before the threads of a warp go different ways.
    pub before_parting: u8,
    /// The kinds that are outstanding for the threads that skip a subgroup, and so miss the barriers in it.
    pub missed: u8,
}

pub fn insert(graph: &Graph, rule: &Rule) -> Graph {
    let mut ordered = graph.clone();
    let at_start = graph.flow_forward(|block, pending| walk(graph, rule, block, pending, |_| {}));
    for (block, pending) in at_start.into_iter().enumerate() {
        ordered.blocks[block].nodes.clear();
        walk(graph, rule, block, pending, |step| match step {
            Some(id) => ordered.blocks[block].nodes.push(id),
            None => _ = ordered.append(block, rule.barrier, &[]),
        });
    }
    ordered
}

/// Visits the nodes of a basic block, and `None` where a barrier is needed. Returns the kinds of access since the last
/// barrier.
fn walk(graph: &Graph, rule: &Rule, number: usize, mut pending: u8, mut visit: impl FnMut(Option<Id>)) -> u8 {
    let block = &graph.blocks[number];
    if graph.skips_a_subgroup(number) {
        pending |= rule.missed;
    }
    // The accesses of the wave's current operation, which need not wait for each other.
    let (mut origin, mut current) = (None, 0);
    for &id in &block.nodes {
        let (kinds, awaited) = rule.accesses[id.index()];
        if matches!(graph[id].op, Op::Barrier | Op::Fence(_) | Op::GridBarrier) {
            (pending, current) = (0, 0);
        } else if kinds != 0 {
            if origin.replace(graph[id].origin) != Some(graph[id].origin) {
                pending |= std::mem::take(&mut current);
            }
            if !block.divergent && pending & awaited != 0 {
                visit(None);
                pending = 0;
            }
            current |= kinds;
        }
        visit(Some(id));
    }
    pending |= current;
    let parts = matches!(block.exit, Exit::Branch { divergent: true, .. })
        || block.exit.successors().iter().any(|&next| graph.blocks[next].divergent);
    if parts && !block.divergent && pending & rule.before_parting != 0 {
        visit(None);
        pending = 0;
    }
    pending
}
