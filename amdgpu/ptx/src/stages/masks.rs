//! Keeps lane masks as predicates, one in each thread.
//!
//! A scalar that is made from ballots by bit operations, or that is read as a mask, becomes the ballot of the
//! same operations on predicates. Its users mostly want their own bit back, and then no ballot is left.
//!
//! A register can hold a mask on one path and a number on another. Such a scalar gets a predicate too, but
//! keeps its word for the users that need one: a number is never split into predicates and rebuilt by a
//! ballot.

use crate::ir::{Graph, Id, Kind, Node, Op, rewrite};
use lazyhip_isa::ops::{Condition, Type};

pub fn keep_as_predicates(graph: &Graph) -> Graph {
    let (is_mask, may_be_number) = classify(graph);
    // Compilers test a mask after an `and` with `exec`, which shows that it is a mask.
    let is_tested_mask =
        |word: Id| is_mask[word.index()] && (!may_be_number[word.index()] || graph[word].op == Op::And);
    let graph = rewrite(graph, |new, id, node| {
        let predicate = match (node.op, &node.args[..]) {
            (Op::NonZero, &[exec, ref words @ ..])
                if words.iter().any(|word| is_mask[word.index()])
                    && words.iter().all(|&word| is_tested_mask(word) || is_all_or_none(&graph[word])) =>
            {
                let bits: Vec<_> = words.iter().map(|&word| new.apply(Op::LaneBit, &[word])).collect();
                let args = [new.or(bits[0], bits[bits.len() - 1]), new.get(exec)];
                return Some(new.op(Op::Any, &args));
            }
            (Op::NonZero, &[_, ref words @ ..]) => {
                let (op, ty) = if words.len() == 2 { (Op::Pack, Type::U64) } else { (Op::Copy, Type::U32) };
                let number = new.apply(op, words);
                return Some(new.compare_with(Condition::DIFFERENT, ty, number, 0));
            }
            _ if !is_mask[id.index()] || !is_bitwise(node) => return None,
            (Op::Phi { .. }, _) => {
                new.phi(Op::Phi { kind: Kind::Predicate, per_lane: false }, Op::LaneBit, &[id])
            }
            (op, args) => {
                let as_predicate =
                    |&arg: &Id| if graph[arg].kind == Kind::Predicate { Op::Copy } else { Op::LaneBit };
                let predicates: Vec<_> =
                    args.iter().map(|arg| new.apply(as_predicate(arg), &[*arg])).collect();
                new.op(op, &predicates)
            }
        };
        if !may_be_number[id.index()] {
            return Some(new.op(Op::Ballot, &[predicate]));
        }
        let word = match node.op {
            Op::Phi { .. } => new.phi(node.op, Op::Copy, &[id]),
            op => new.apply(op, &node.args),
        };
        Some(new.op(Op::WithPredicate, &[word, predicate]))
    });
    rewrite(&graph, |new, _, node| (node.op == Op::WithPredicate).then(|| new.get(node.args[0])))
}

fn is_all_or_none(node: &Node) -> bool {
    matches!(node.op, Op::Constant(_, 0 | 0xffff_ffff) | Op::Undefined(_))
}

/// Whether each bit of the result depends on that same bit of each word alone.
fn is_bitwise(node: &Node) -> bool {
    node.kind == Kind::Word
        && matches!(node.op, Op::Not | Op::And | Op::Or | Op::Xor | Op::Select | Op::Copy | Op::Phi { .. })
}

/// For each node, whether it is to have a predicate, and whether it may hold something other than a mask.
fn classify(graph: &Graph) -> (Vec<bool>, Vec<bool>) {
    let (uniform, users) = (graph.uniform(), graph.users());
    let passes_bits = |id: &Id| uniform[id.index()] && is_bitwise(&graph[*id]);
    let with_op = |op| graph.iter().filter(move |(_, node)| node.op == op);
    let from_ballots = graph.closure(with_op(Op::Ballot).map(|(id, _)| id).collect(), |id, next| {
        next.extend(users[id.index()].iter().copied().filter(passes_bits));
    });
    let read_as_masks = with_op(Op::LaneBit).map(|(_, node)| node.args[0]);
    let seeds = graph.iter().map(|(id, _)| id).filter(|id| from_ballots[id.index()]);
    let is_mask = graph.closure(seeds.chain(read_as_masks.filter(passes_bits)).collect(), |id, next| {
        next.extend(graph[id].args.iter().copied().filter(passes_bits));
    });
    let is_number =
        |&(id, node): &(Id, &Node)| node.kind == Kind::Word && !is_mask[id.index()] && !is_all_or_none(node);
    let may_be_number =
        graph.closure(graph.iter().filter(is_number).map(|(id, _)| id).collect(), |id, next| {
            next.extend(
                users[id.index()].iter().filter(|user| is_mask[user.index()] && is_bitwise(&graph[**user])),
            );
        });
    (is_mask, may_be_number)
}
