//! Keeps accesses within the workgroup's shared memory. Beyond it, loads on AMD give zero and stores do
//! nothing, and libraries rely on both. On NVIDIA they would fault, or reach another workgroup's data.

use super::known_bits::{Given, solve};
use crate::Bounds;
use crate::ir::{Access, Graph, Id, Node, Op, Rewriter, Space, Special, rewrite};
use lazyhip_isa::ops::{Function, Type};

/// For each access to shared memory, in order, an offset that it never goes beyond.
fn ends(graph: &Graph, given: Given) -> Vec<(Id, u64)> {
    let bits = solve(graph, given);
    let end = |(id, node): (Id, &Node)| {
        Some((id, u64::from(shared_bytes(node.op)?) + bits[node.args[1].index()].max))
    };
    graph.iter().filter_map(end).collect()
}

/// Turns each offset into an address. Every launch has at least `fixed_bytes`. With a `zero_cell` after the
/// allocation, a load needs no guard, only a limit on its offset. Also returns as much of `bounds` as was of use.
pub fn confine(
    graph: &Graph,
    fixed_bytes: u32,
    bounds: Option<Bounds>,
    zero_cell: bool,
) -> (Graph, Option<Bounds>) {
    if !graph.iter().any(|(_, node)| shared_bytes(node.op).is_some()) {
        return (graph.clone(), None);
    }
    let (mut is_inside, mut relied_on) = (vec![false; graph.nodes.len()], None::<Bounds>);
    ends(graph, Given::NOTHING)
        .into_iter()
        .for_each(|(id, end)| is_inside[id.index()] = end <= fixed_bytes.into());
    if let Some(Bounds { block, shared_bytes }) = bounds {
        for (id, end) in ends(graph, Given { block, ..Given::NOTHING }) {
            if end <= shared_bytes.into() && !std::mem::replace(&mut is_inside[id.index()], true) {
                let needed = &mut relied_on.get_or_insert(Bounds { block, shared_bytes: 0 }).shared_bytes;
                *needed = (end as u32).max(*needed);
            }
        }
    }
    let confined = rewrite(graph, |new, id, node| {
        let bytes = shared_bytes(node.op)?;
        let mut args: Vec<_> = node.args.iter().map(|&arg| new.get(arg)).collect();
        let is_inside = is_inside[id.index()];
        args[1] = if !is_inside && zero_cell && matches!(node.op, Op::Load(_)) {
            let size = new.special(Special::SharedSize);
            let limited = new.compute(Function::Min, Type::U32, &[args[1], size]);
            address(new, limited, 0)
        } else {
            if !is_inside {
                let fits = new.fits_in_shared_memory(args[1], bytes);
                args[0] = new.and(args[0], fits);
            }
            // A constant stays outermost, where the instruction can hold it.
            let (variable, constant) = new.graph.split_constant(args[1]);
            address(new, variable, constant)
        };
        Some(new.op(node.op, &args))
    });
    (confined, relied_on)
}

fn address(new: &mut Rewriter, offset: Id, displacement: u64) -> Id {
    let base = new.special(Special::SharedBase);
    let start = new.op(Op::Add, &[base, offset]);
    new.with(Op::Add, start, displacement)
}

/// The size of an access to shared memory.
fn shared_bytes(op: Op) -> Option<u32> {
    match op {
        Op::Load(Access { space: Space::Shared, width, .. })
        | Op::Store(Access { space: Space::Shared, width, .. }) => Some(width.bytes()),
        Op::Atomic(_, ty, Space::Shared) => Some(4 * u32::from(ty.words())),
        _ => None,
    }
}
