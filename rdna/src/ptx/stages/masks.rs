//! Keeps lane masks as flags, one in each thread.
//!
//! A scalar that is made from ballots by bit operations, or that is read as a mask, becomes the ballot
//! of the same operations on flags. Its users mostly want their own bit back, and then no ballot is left.

use crate::ops::{Condition, Type};
use crate::ptx::ir::{Graph, Id, Kind, Node, Op, rewrite};

pub fn keep_as_flags(graph: &Graph) -> Graph {
    let is_mask = masks(graph);
    rewrite(graph, |new, id, node| {
        let flag = match (node.op, &node.args[..]) {
            (Op::NonZero, &[word, exec]) if is_mask[word.index()] => {
                let args = [new.apply(Op::LaneBit, &[word]), new.get(exec)];
                return Some(new.op(Op::Any, &args));
            }
            (Op::NonZero, &[word, _]) => {
                let word = new.get(word);
                return Some(new.compare_with(Condition::DIFFERENT, Type::U32, word, 0));
            }
            _ if !is_mask[id.index()] || !is_bitwise(node) => return None,
            (Op::Phi { .. }, _) => new.phi(Op::Phi { kind: Kind::Flag, per_lane: false }, Op::LaneBit, &[id]),
            (op, args) => {
                let as_flag = |&arg: &Id| if graph[arg].kind == Kind::Flag { Op::Copy } else { Op::LaneBit };
                let flags: Vec<_> = args.iter().map(|arg| new.apply(as_flag(arg), &[*arg])).collect();
                new.op(op, &flags)
            }
        };
        Some(new.op(Op::Ballot, &[flag]))
    })
}

/// Whether each bit of the result depends on that same bit of each word alone.
fn is_bitwise(node: &Node) -> bool {
    node.kind == Kind::Word
        && matches!(node.op, Op::Not | Op::And | Op::Or | Op::Xor | Op::Select | Op::Copy | Op::Phi { .. })
}

fn masks(graph: &Graph) -> Vec<bool> {
    let (uniform, users) = (graph.uniform(), graph.users());
    let passes_bits = |id: &Id| uniform[id.index()] && is_bitwise(&graph[*id]);
    let with_op = |op| graph.iter().filter(move |(_, node)| node.op == op);
    let from_ballots = graph.closure(with_op(Op::Ballot).map(|(id, _)| id).collect(), |id, next| {
        next.extend(users[id.index()].iter().copied().filter(passes_bits));
    });
    let read_as_masks = with_op(Op::LaneBit).map(|(_, node)| node.args[0]);
    let seeds = graph.iter().map(|(id, _)| id).filter(|id| from_ballots[id.index()]);
    graph.closure(seeds.chain(read_as_masks.filter(passes_bits)).collect(), |id, next| {
        next.extend(graph[id].args.iter().copied().filter(passes_bits));
    })
}
