//! Fills the wait for a load from global memory with the multiply-adds that are ready.
//!
//! Code for AMD often stores the next tile to shared memory before it multiplies the current one, and leaves other waves
//! to hide the wait. A multiprocessor has fewer registers, and so holds too few of those.

use crate::ir::{Graph, Id, Op};
use lazyhip_isa::ops::Function;

pub fn hoist(graph: &Graph) -> Graph {
    let mut hoisted = graph.clone();
    // For the current run: whether a node needs a load from global memory, or a node that cannot move.
    let (mut is_late, mut is_wanted) = (vec![false; graph.nodes.len()], vec![false; graph.nodes.len()]);
    for block in &mut hoisted.blocks {
        for run in
            block.nodes.split_mut(|&id| matches!(graph[id].op, Op::Barrier | Op::Fence(_) | Op::GridBarrier))
        {
            let is_global = |id: Id| matches!(graph[id].op, Op::Load(access) if access.space.may_be_global());
            let mut first_wait = None;
            for (position, &id) in run.iter().enumerate() {
                let (node, has_waited) = (&graph[id], first_wait.is_some());
                let inherits =
                    node.args.iter().any(|arg| is_late[arg.index()]) && !matches!(node.op, Op::Phi { .. });
                is_late[id.index()] = is_global(id) || inherits || (has_waited && !node.op.is_pure());
                if inherits && !has_waited && !matches!(node.op, Op::Word(_)) {
                    first_wait = Some(position);
                }
            }
            let rest = first_wait.map_or(&mut [][..], |position| &mut run[position..]);
            if rest.iter().any(|&id| matches!(graph[id].op, Op::Store(_))) {
                for &id in rest.iter().rev().filter(|id| !is_late[id.index()]) {
                    is_wanted[id.index()] |=
                        matches!(graph[id].op, Op::Mma(_) | Op::Compute(Function::Fma, ..));
                    if is_wanted[id.index()] {
                        graph[id].args.iter().for_each(|arg| is_wanted[arg.index()] = true);
                    }
                }
                rest.sort_by_key(|id| !is_wanted[id.index()]);
            }
            run.iter().for_each(|id| is_late[id.index()] = false);
        }
    }
    hoisted
}
