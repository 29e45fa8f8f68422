//! Hides values from ptxas where it would change a result, by XORing them with a parameter that is always zero.
//!
//! Where ptxas 12 and 13 see four halves packed into a 64-bit register, they can write both words to its lower one. They
//! also drop the maximum of a value and itself, by which compilers quiet a NaN.

use crate::Layout;
use crate::ir::{Builder, Graph, Id, Kind, Node, Op, rewrite};
use lazyhip_isa::ops::{FloatMode, Function, Type};

pub fn obscure(graph: &Graph, layout: Layout) -> Graph {
    let holds_halves = words_with_halves(graph);
    let hidden = |new: &mut Builder, value: Id| {
        let zero = new.op(Op::Parameter(Kind::Word, layout.zero()), &[]);
        let zero = if new.graph[value].kind == Kind::Pair { new.widen(zero) } else { zero };
        new.op(Op::Xor, &[value, zero])
    };
    rewrite(graph, |new, _, node| {
        if let Some(format) = format_of_extremum(node.op) {
            let [a, b] = [0, 1].map(|index| new.get(unquieted(graph, node.args[index], format)));
            let b = if a == b { hidden(new, b) } else { b };
            return Some(new.op(node.op, &[a, b]));
        }
        let paired = match node.op {
            Op::Pack => 0..2,
            // These may be stored as pairs.
            Op::Store(access)
                if access.width.words() > 1 && access.width.bytes().min(access.alignment.into()) < 16 =>
            {
                2..2 + usize::from(access.width.words())
            }
            _ => return None,
        };
        let mut args: Vec<_> = node.args.iter().map(|&arg| new.get(arg)).collect();
        for index in paired.filter(|&index| holds_halves[node.args[index].index()]) {
            args[index] = hidden(new, args[index]);
        }
        Some(new.op(node.op, &args))
    })
}

/// For each node, whether its bits may come from arithmetic on halves.
fn words_with_halves(graph: &Graph) -> Vec<bool> {
    let makes_halves = |node: &Node| matches!(node.op, Op::Compute(_, Type::F16, _) | Op::OnHalves(_));
    let passes_bits =
        |node: &Node| node.kind == Kind::Word && !matches!(node.op, Op::Compute(_, ty, _) if ty.is_float());
    let sources = graph.iter().filter(|(_, node)| makes_halves(node)).map(|(id, _)| id);
    let users = graph.users();
    graph.closure(sources.collect(), |id, next| {
        next.extend(users[id.index()].iter().filter(|&&user| passes_bits(&graph[user])));
    })
}

/// For a minimum or maximum of floats that keeps denormals: their type, and whether there are two in a word.
fn format_of_extremum(op: Op) -> Option<(Type, bool)> {
    match op {
        Op::Compute(Function::Min | Function::Max, ty, FloatMode { flush: false, .. }) if ty.is_float() => {
            Some((ty, false))
        }
        Op::OnHalves(Function::Min | Function::Max) => Some((Type::F16, true)),
        _ => None,
    }
}

/// NVIDIA's minimum and maximum take both kinds of NaN alike, so their sources need not be quiet.
fn unquieted(graph: &Graph, mut value: Id, format: (Type, bool)) -> Id {
    while let (op, &[a, b]) = graph.view(value)
        && a == b
        && format_of_extremum(op) == Some(format)
    {
        value = a;
    }
    value
}
