//! Removes the moves between AMD's arrangements of a matrix and NVIDIA's, or makes them cheap.
//!
//! Lifting surrounds every `mma` with such moves. Here sums stay in NVIDIA's arrangement from one product to the next,
//! and through the loops and the arithmetic between them. Factors that come from shared memory are loaded straight
//! into it. The moves that remain leave their loops if they can, and become shuffles.

mod bundles;
mod loads;
mod propagate;
mod shuffles;
mod sink;

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Op, rewrite};

pub fn has_matrices(graph: &Graph) -> bool {
    graph.iter().any(|(_, node)| matches!(node.op, Op::Relayout(_)))
}

pub fn resolve(graph: &Graph, zero_cell: bool) -> Graph {
    let graph = sink::out_of_loops(&propagate::keep_arrangements(graph));
    let mut reloads = loads::Reloads::plan(&graph, zero_cell);
    let mut results = FxHashMap::default();
    rewrite(&graph, |new, id, node| match node.op {
        Op::Load(_) => {
            results.extend(reloads.at(new, id));
            None
        }
        Op::Relayout(relayout) => {
            results.entry(id).or_insert_with(|| {
                let words = node.args.iter().map(|&arg| new.get(arg)).collect();
                shuffles::rearrange(new, relayout, words)
            });
            // Only its words refer to it.
            Some(new.predicate(false))
        }
        Op::Word(index) => results.get(&node.args[0]).map(|words: &Vec<_>| words[usize::from(index)]),
        _ => None,
    })
}
