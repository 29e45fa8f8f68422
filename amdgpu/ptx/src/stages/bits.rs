//! Proves accesses aligned by the known bits of their addresses, and drops what those bits make needless.
//!
//! AMD loads 16 bytes from any address, and compilers count on it; NVIDIA faults. An access that is not
//! proved aligned must be tested at run time. Most addresses come from pointers among the arguments, so
//! a translation is made for one alignment of those, and each launch picks the one that fits.

use super::known_bits::{Bits, Given, solve};
use crate::FULL_ALIGNMENT;
use crate::ir::{Access, Graph, Id, Kind, Node, Op, rewrite};
use lazyhip_isa::ops::{Condition, Function, Type};

pub fn use_known(graph: &Graph, pointers: &[u32], pointer_alignment: u8) -> Graph {
    let all = solve(graph, Given { pointers, pointer_alignment, ..Given::NOTHING });
    let bits = |id: Id| all[id.index()];
    let aligned = |access: Access, address: Id| {
        let shift = bits(address).zeros().trailing_ones().min(FULL_ALIGNMENT.ilog2());
        Access { alignment: 1 << shift, skewed: bits(address).value >> shift & 1 == 1, ..access }
    };
    rewrite(graph, |new, id, node| match (node.op, &node.args[..]) {
        (Op::Load(access), &[_, address, ..]) => {
            Some(new.apply(Op::Load(aligned(access, address)), &node.args))
        }
        (Op::Store(access), &[_, address, ..]) => {
            Some(new.apply(Op::Store(aligned(access, address)), &node.args))
        }
        _ if node.op.is_pure() && bits(id).known == u64::MAX => Some(new.constant(node.kind, bits(id).value)),
        (Op::And, &[value, mask]) if node.kind != Kind::Predicate => {
            let source = source_of(graph, &all, value, !bits(mask).zeros());
            let is_needless = bits(source).zeros() | bits(mask).value == u64::MAX;
            Some(if is_needless { new.get(source) } else { new.apply(Op::And, &[source, mask]) })
        }
        (Op::Compute(Function::Extract, Type::I32, _), &[value, from, count]) => {
            let fits = u64::from(bits(value).length()) < graph.constant(count)?;
            (fits && graph.constant(from) == Some(0)).then(|| new.get(value))
        }
        (Op::Compute(function @ (Function::Min | Function::Max), Type::U32, _), &[a, b]) => {
            let (less, greater) =
                [(a, b), (b, a)].into_iter().find(|&(a, b)| bits(a).max <= bits(b).value)?;
            Some(new.get(if function == Function::Min { less } else { greater }))
        }
        (Op::Compare { condition, ty: Type::U32 | Type::U64, .. }, &[a, b]) => {
            let possible = outcomes(bits(a), bits(b));
            [0, possible]
                .contains(&(possible & condition.0))
                .then(|| new.predicate(possible & condition.0 != 0))
        }
        _ => None,
    })
}

/// The ways in which two unsigned numbers may compare, as the bits of a [`Condition`].
fn outcomes(a: Bits, b: Bits) -> u8 {
    let may_be_equal = a.value <= b.max && b.value <= a.max && a.known & b.known & (a.value ^ b.value) == 0;
    let cases = [
        (Condition::LESS, a.value < b.max),
        (Condition::EQUAL, may_be_equal),
        (Condition::GREATER, a.max > b.value),
    ];
    cases.into_iter().map(|(outcome, may)| if may { outcome.0 } else { 0 }).sum()
}

/// An earlier value that has the same bits within `mask`. Fields that were packed into one word come out again so.
fn source_of(graph: &Graph, all: &[Bits], value: Id, mask: u64) -> Id {
    let without_others = |mut value: Id, mask: u64| {
        while let (Op::Or, &[a, b]) = graph.view(value)
            && let Some((kept, _)) =
                [(a, b), (b, a)].into_iter().find(|(_, other)| mask & !all[other.index()].zeros() == 0)
        {
            value = kept;
        }
        value
    };
    let value = without_others(value, mask);
    if let (Op::ShiftRight { signed: false }, &[word, by]) = graph.view(value)
        && let Some(moved) = graph.constant(by).and_then(|by| mask.checked_mul(1 << (by % 64)))
        && moved <= graph[value].kind.ones()
        && let (Op::ShiftLeft, &[field, same]) = graph.view(without_others(word, moved))
        && same == by
    {
        return field;
    }
    value
}

/// The offsets of the parameters that addresses are made from by adding to them.
pub fn pointers(graph: &Graph) -> Vec<u32> {
    let accesses = graph.iter().filter(|(_, node)| matches!(node.op, Op::Load(_) | Op::Store(_)));
    let is_base = graph.closure(accesses.map(|(_, node)| node.args[1]).collect(), |id, next| {
        let args = graph[id].args.iter().copied();
        match graph[id].op {
            Op::Pack | Op::Low | Op::Select | Op::Phi { .. } | Op::Add | Op::Copy => {
                next.extend(args.filter(|&arg| graph[arg].kind != Kind::Predicate));
            }
            Op::And if graph[id].kind == Kind::Pair => next.extend(args.take(1)),
            Op::Sub => next.extend(args.take(1)),
            _ => {}
        }
    });
    let offset = |(id, node): (Id, &Node)| match node.op {
        Op::Parameter(Kind::Pair, offset) if is_base[id.index()] => Some(offset),
        _ => None,
    };
    graph.iter().filter_map(offset).collect()
}
