//! Drops the votes and broadcasts of values that are uniform across the warp.
//!
//! AMD's scalar unit has no floats and no division, so compilers do such work in every lane and fetch the
//! result from the first; and they branch on a scalar predicate by way of `vcc = exec & predicate`.

use crate::ir::{Cone, Graph, Id, Op, Rewriter, rewrite};
use lazyhip_isa::ops::{Condition, Function, Type};

pub fn drop_uniform(graph: &Graph) -> Graph {
    let uniform = graph.uniform();
    rewrite(graph, |new, _, node| {
        let is_uniform = |id: Id| uniform[id.index()];
        match (node.op, &node.args[..]) {
            (Op::Any | Op::Occupied | Op::ReadLane | Op::Shuffle, &[value, ..]) if is_uniform(value) => {
                Some(new.get(value))
            }
            (Op::Ballot, &[predicate]) if is_uniform(predicate) => {
                let predicate = new.get(predicate);
                Some(new.pick(predicate, -1, 0))
            }
            (Op::Any, &[predicate, exec]) => any(graph, new, predicate, exec, is_uniform),
            (Op::FirstLane, args) => {
                let values = || args.iter().step_by(2).map(|&value| without_hint(graph, value));
                let first = without_hint(graph, args[0]);
                if is_uniform(first) && values().all(|value| value == first) {
                    return Some(new.get(first));
                }
                let args: Vec<_> = args.iter().map(|&arg| new.get(arg)).collect();
                Some(first_lane(new, &args))
            }
            _ => None,
        }
    })
}

fn without_hint(graph: &Graph, value: Id) -> Id {
    if let (Op::Active, &[_, inner]) = graph.view(value) { inner } else { value }
}

fn first_lane(new: &mut Rewriter, args: &[Id]) -> Id {
    let (mut value, mut mask, none) = (args[0], new.op(Op::Ballot, &[args[1]]), new.word(0));
    if let &[_, _, upper, exec] = args {
        let upper_mask = new.op(Op::Ballot, &[exec]);
        let tests = [(Condition::EQUAL, mask), (Condition::DIFFERENT, upper_mask)];
        let tests = tests.map(|(condition, mask)| new.compare_with(condition, Type::U32, mask, 0));
        let is_upper = new.op(Op::And, &tests);
        (value, mask) = (new.select(is_upper, upper, value), new.select(is_upper, upper_mask, mask));
    }
    let first = new.compute(Function::TrailingZeros, Type::U32, &[mask]);
    let args = [value, new.compute(Function::Max, Type::I32, &[first, none])];
    new.op(Op::ReadLane, &args)
}

/// A vote on `exec & uniform` only asks whether the wave has an active lane.
fn any(
    graph: &Graph,
    new: &mut Rewriter,
    predicate: Id,
    exec: Id,
    is_uniform: impl Fn(Id) -> bool,
) -> Option<Id> {
    let cone = Cone::of(graph, [predicate, exec]);
    let (set, active) = (cone.table(predicate), cone.table(exec));
    if set & !active != 0 {
        return None;
    }
    let verdict = if set == active {
        new.predicate(true)
    } else {
        let (term, negated) = cone.equivalents(set, active).find(|&(term, _)| is_uniform(term))?;
        let term = new.get(term);
        new.negated_if(negated, term)
    };
    let occupied = new.apply(Op::Occupied, &[exec]);
    Some(new.and(occupied, verdict))
}
