//! What happens to a kernel between lifting and emission. Each stage is a file with one entry point.

mod bits;
mod diverge;
mod division;
mod expand;
mod fences;
mod masks;
mod pairs;
mod settle;
mod votes;
mod warp_order;
mod whole_blocks;

use std::fmt::Display;

use super::ir::Graph;
use super::{Layout, Options};

/// Shows the graph to `watch` after each stage. Also gives the offsets of the parameters that are taken
/// to be aligned pointers.
pub fn run(
    mut graph: Graph,
    layout: Layout,
    options: &Options,
    watch: &mut dyn FnMut(&str, &dyn Display),
) -> (Graph, Vec<u32>) {
    let mut stage = |name: &str, change: &mut dyn FnMut(&Graph) -> Graph| {
        graph = change(&graph);
        watch(name, &graph);
    };
    let mut pointers = Vec::new();
    stage("masks", &mut masks::keep_as_flags);
    stage("fences", &mut fences::drop_redundant);
    stage("votes", &mut votes::drop_unanimous);
    if !options.lockstep {
        stage("diverge", &mut diverge::free_threads);
    }
    stage("settle", &mut settle::remove_hints);
    stage("pairs", &mut pairs::fuse);
    if !options.shape.flat_blocks {
        stage("whole_blocks", &mut |graph| whole_blocks::use_full_size(graph, layout));
    }
    stage("division", &mut division::recognise);
    stage("expand", &mut expand::spell_out);
    stage("bits", &mut |graph| {
        pointers = bits::pointers(graph);
        bits::use_known(graph, &pointers, options.pointer_alignment)
    });
    stage("warp_order", &mut warp_order::enforce);
    (graph, pointers)
}

fn talks_to_other_blocks(graph: &Graph) -> bool {
    graph.iter().any(|(_, node)| node.op.watches_global_memory())
}

/// Solves a forward problem on sets of bits: what may hold at the start of each block.
fn flow_forward(graph: &Graph, through: impl Fn(usize, u8) -> u8) -> Vec<u8> {
    let mut at_start = vec![0; graph.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (number, block) in graph.blocks.iter().enumerate() {
            let at_end = through(number, at_start[number]);
            for &next in block.exit.successors() {
                changed |= next <= number && at_end & !at_start[next] != 0;
                at_start[next] |= at_end;
            }
        }
    }
    at_start
}
