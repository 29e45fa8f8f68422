//! Keeps memory accesses in the order that a wave's lockstep execution gives them.
//!
//! A wave's lanes finish one instruction before any starts the next, so AMD's compiler emits nothing for
//! a barrier within a wave. NVIDIA promises that only across a `bar.warp.sync`, so one goes between any two
//! accesses that [conflict](hazards::waits_for).

use super::barriers::{Rule, insert};
use super::hazards::{self, READ, SIGNAL};
use crate::ir::{Graph, Op};

pub fn enforce(graph: &Graph) -> Graph {
    let accesses =
        hazards::classify(graph).into_iter().map(|kind| (kind, hazards::waits_for(kind))).collect();
    insert(graph, &Rule { barrier: Op::WarpSync, accesses, before_parting: READ | SIGNAL, missed: SIGNAL })
}
