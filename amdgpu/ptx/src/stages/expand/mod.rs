//! Expands the operations that PTX lacks into those that it has.

mod divide;
mod float;
mod format;
mod small_float;

use crate::ir::{Builder, Graph, Id, Op, Special, rewrite};
use format::Floats;
use lazyhip_isa::ops::{Condition, Function, Type};

pub fn expand(graph: &Graph, architecture: u32) -> Graph {
    rewrite(graph, |new, _, node| {
        if !node.op.is_pure() {
            return None;
        }
        let args: Vec<_> = node.args.iter().map(|&arg| new.get(arg)).collect();
        Some(match (node.op, &args[..]) {
            (Op::Compute(Function::Min | Function::Max, Type::F16, mode), _)
                if architecture >= 80 && !mode.flush =>
            {
                return None;
            }
            (Op::Compute(function, ty, mode), _) => small_float::convert(new, function, &args)
                .unwrap_or_else(|| Floats::new(new, ty, mode.flush).function(function, mode, &args)),
            (Op::Compare { condition, ty, flush }, &[a, b]) if ty.is_float() => {
                Floats::new(new, ty, flush).comparison(condition, [a, b])
            }
            (Op::Classify(ty), &[value, classes]) => Floats::new(new, ty, false).classify(value, classes),
            (Op::DivideScale { ty, flush }, &[value, d, n]) => {
                Floats::new(new, ty, flush).divide_scale([value, d, n])
            }
            (Op::DivideScaled { ty, flush }, &[d, n]) => Floats::new(new, ty, flush).divide_scaled([d, n]),
            (Op::DivideFma { ty, flush }, &[a, b, c, scaled]) => {
                Floats::new(new, ty, flush).divide_fma([a, b, c], scaled)
            }
            (Op::Quotient { ty, flush }, &[a, b]) => Floats::new(new, ty, flush).quotient([a, b]),
            (Op::WithCarry { subtract }, &[a, b, carry]) => {
                let op = if subtract { Op::Sub } else { Op::Add };
                let terms = [new.op(op, &[a, b]), new.pick(carry, 1, 0)];
                new.op(op, &terms)
            }
            (Op::CarryOut { subtract }, &[a, b, carry]) => carry_out(new, subtract, a, b, carry),
            (Op::LaneBit, &[word]) => {
                let lane = new.special(Special::Lane);
                let bit = new.bit_for(word, lane);
                new.compare_with(Condition::DIFFERENT, Type::U32, bit, 0)
            }
            (Op::WriteLane, &[old, value, lane]) => {
                let own = new.special(Special::Lane);
                let is_own = new.compare(Condition::EQUAL, Type::U32, own, lane);
                new.select(is_own, value, old)
            }
            _ => return None,
        })
    })
}

/// `a + b` overflows just when `!a - b` borrows.
fn carry_out(new: &mut Builder, subtract: bool, a: Id, b: Id, carry: Id) -> Id {
    let room = if subtract { a } else { new.not(a) };
    let [exceeds, fills] =
        [Condition::LESS, Condition::EQUAL].map(|condition| new.compare(condition, Type::U32, room, b));
    let spills = new.and(fills, carry);
    new.or(exceeds, spills)
}
