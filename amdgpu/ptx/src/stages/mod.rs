//! What happens to a kernel between lifting and emission. Each stage is a file with one entry point.

mod barriers;
mod bits;
mod block_order;
mod bytes;
mod diverge;
mod division;
mod early_loads;
mod early_products;
mod expand;
mod fences;
mod full_workgroups;
mod hazards;
mod hints;
mod known_bits;
mod layouts;
mod liveness;
mod masks;
mod obscure;
mod outline;
mod pairs;
mod shared_bounds;
mod spills;
mod twins;
mod votes;
mod warp_order;
mod wide_loads;

use std::fmt::Display;

pub use outline::Function;

use super::ir::{Graph, Op};
use super::{Bounds, Layout, MemoryModel, Options, shared_allocation};
use lazyhip_object::code_object::KernelDescriptor;

/// What a launch must keep to.
pub struct Assumptions {
    /// The offsets of the parameters that are taken to be aligned pointers.
    pub pointers: Vec<u32>,
    pub bounds: Option<Bounds>,
}

/// Calls `watch` with the graph after each stage.
pub fn run(
    mut graph: Graph,
    layout: Layout,
    descriptor: &KernelDescriptor,
    model: MemoryModel,
    options: &Options,
    watch: &mut dyn FnMut(&str, &dyn Display),
) -> (Graph, Vec<Function>, Assumptions) {
    let has_matrices = layouts::has_matrices(&graph);
    if graph.has(|op| op == Op::Twin) {
        graph = twins::resolve(&graph);
        watch("twins", &graph);
    }
    if let Some(forwarded) = spills::forward_reloads(&graph) {
        graph = forwarded;
        watch("spills", &graph);
    }
    let mut stage = |name: &str, change: &mut dyn FnMut(&Graph) -> Graph| {
        graph = change(&graph);
        watch(name, &graph);
    };
    let (mut pointers, mut bounds) = (Vec::new(), None);
    stage("masks", &mut masks::keep_as_predicates);
    stage("fences", &mut |graph| fences::drop_redundant(graph, model));
    stage("votes", &mut votes::drop_uniform);
    if has_matrices {
        stage("layouts", &mut |graph| layouts::resolve(graph, options.zero_cell));
    }
    stage("diverge", &mut diverge::use_thread_branches);
    stage("liveness", &mut liveness::drop_dead_lanes);
    stage("hints", &mut hints::remove_hints);
    stage("pairs", &mut pairs::fuse);
    if !options.mapping.flat_blocks {
        stage("full_workgroups", &mut |graph| full_workgroups::use_full_size(graph, layout));
    }
    stage("division", &mut division::recognise);
    stage("expand", &mut |graph| expand::expand(graph, options.architecture));
    stage("bits", &mut |graph| {
        pointers = bits::pointers(graph);
        bits::use_known(graph, &pointers, options.pointer_alignment)
    });
    stage("wide_loads", &mut wide_loads::merge);
    let shared_bytes = shared_allocation(descriptor.group_segment_fixed_size, false);
    stage("shared_bounds", &mut |graph| {
        let confined;
        (confined, bounds) = shared_bounds::confine(graph, shared_bytes, options.bounds, options.zero_cell);
        confined
    });
    stage("bytes", &mut bytes::gather);
    stage("obscure", &mut |graph| obscure::obscure(graph, layout));
    stage("early_loads", &mut early_loads::hoist);
    stage("early_products", &mut early_products::hoist);
    if model.shares_cache {
        stage("block_order", &mut block_order::enforce);
    }
    stage("warp_order", &mut warp_order::enforce);
    let mut functions = Vec::new();
    if let Some(outlined) = outline::share_repeated(&graph) {
        (graph, functions) = outlined;
        watch("outline", &graph);
    }
    (graph, functions, Assumptions { pointers, bounds })
}
