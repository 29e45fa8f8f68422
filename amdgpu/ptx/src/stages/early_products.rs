//! Fills the wait for a load from global memory with the multiply-adds that are ready.
//!
//! Code for AMD often stores the next tile to shared memory before it multiplies the current one, and leaves other waves
//! to hide the wait. A multiprocessor has fewer registers, and so holds too few of those.

use crate::ir::{Graph, Id, Op};
use lazyhip_isa::ops::Function;
use rustc_hash::FxHashSet;

pub fn hoist(graph: &Graph) -> Graph {
    let mut hoisted = graph.clone();
    let ends_run = |&id: &Id| matches!(graph[id].op, Op::Barrier | Op::Fence(_) | Op::GridBarrier);
    for (number, block) in graph.blocks.iter().enumerate() {
        let mut order = Vec::with_capacity(block.nodes.len());
        for run in block.nodes.split_inclusive(ends_run) {
            let (first_wait, late) = late_nodes(graph, run);
            let (before, rest) = run.split_at(first_wait);
            let early = ready_products(graph, rest, &late);
            order.extend(before.iter().chain(rest.iter().filter(|id| early.contains(id))));
            // ptxas knows of no load that lies behind a branch, and would move the stores back up.
            let products: Vec<_> = rest
                .iter()
                .copied()
                .filter(|id| early.contains(id) && matches!(graph[*id].op, Op::Mma(_)))
                .collect();
            if !products.is_empty() {
                order.push(hoisted.create(number, Op::Await, &products));
            }
            order.extend(rest.iter().filter(|id| !early.contains(id)));
        }
        hoisted.blocks[number].nodes = order;
    }
    hoisted
}

/// Where a run first waits for a load from global memory, and the nodes that cannot go ahead of that wait.
fn late_nodes(graph: &Graph, run: &[Id]) -> (usize, FxHashSet<Id>) {
    let (mut first_wait, mut late) = (run.len(), FxHashSet::default());
    for (position, &id) in run.iter().enumerate() {
        let node = &graph[id];
        let inherits = !matches!(node.op, Op::Phi { .. }) && node.args.iter().any(|arg| late.contains(arg));
        if inherits && !matches!(node.op, Op::Word(_)) {
            first_wait = first_wait.min(position);
        }
        let is_global = matches!(node.op, Op::Load(access) if access.space.may_be_global());
        if is_global || inherits || (position > first_wait && !node.op.is_pure()) {
            late.insert(id);
        }
    }
    (first_wait, late)
}

/// The products that are not `late`, with what they are made from. Where nothing is stored, ptxas finds them itself.
fn ready_products(graph: &Graph, nodes: &[Id], late: &FxHashSet<Id>) -> FxHashSet<Id> {
    let mut ready = FxHashSet::default();
    if nodes.iter().any(|&id| matches!(graph[id].op, Op::Store(_))) {
        for &id in nodes.iter().rev().filter(|id| !late.contains(id)) {
            if ready.contains(&id) || matches!(graph[id].op, Op::Mma(_) | Op::Compute(Function::Fma, ..)) {
                ready.extend(graph[id].args.iter().chain([&id]));
            }
        }
    }
    ready
}
