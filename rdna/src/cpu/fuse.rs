//! Plans a block's steps: which operations merge or shrink, and which may ignore `EXEC`.

use super::sight::Sight;
use crate::ops::{EXEC, Op, Register, ScalarSet, Span, Value};

/// How far apart the compiler is expected to have put related instructions.
const WINDOW: usize = 16;

#[derive(Clone, Copy)]
pub enum Fused {
    Single,
    /// A low half, which is done at the place of its high one.
    Deferred,
    /// Both halves of a 64-bit addition, whose carry then never becomes a lane mask.
    /// Each pair is a low and a high word.
    AddWide {
        results: [Register; 2],
        sources: [[Value; 2]; 2],
    },
    /// A wide multiply-add whose high word nothing reads. Compilers use it for indices.
    MultiplyAdd {
        dst: Register,
        sources: [Value; 3],
    },
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub fused: Fused,
    /// Whether the results may be written in inactive lanes too.
    pub ignores_exec: bool,
}

/// A plan for each of a block's operations. `live` and `sight` are as they stand after the last.
pub fn plan(ops: &[(u64, Op)], mut live: ScalarSet, mut sight: Sight) -> Vec<Plan> {
    let mut plans = vec![Plan { fused: Fused::Single, ignores_exec: false }; ops.len()];
    for (index, (_, op)) in ops.iter().enumerate().rev() {
        let is_hidden = |op: &Op| !op.writes().any(|span| sight.sees_inactive_lanes(span));
        plans[index].ignores_exec = is_hidden(op);
        if let Some((low, fused)) = wide_addition(&ops[..=index], &live) {
            plans[low].fused = Fused::Deferred;
            plans[index] = Plan { fused, ignores_exec: is_hidden(op) && is_hidden(&ops[low].1) };
        } else if let Op::MultiplyWide { dst, carry_out: None, a, b, c, .. } = *op
            && (!sight.sees(Span { first: dst.plus(1), words: 1 })
                || is_replaced(dst.plus(1), &ops[index + 1..]))
        {
            let fused = Fused::MultiplyAdd { dst, sources: [a, b, c.word(0)] };
            plans[index] =
                Plan { fused, ignores_exec: !sight.sees_inactive_lanes(Span { first: dst, words: 1 }) };
        }
        live.step_back(op);
        sight.step_back(&ops[..=index]);
    }
    plans
}

/// If the last of `ops` is the high half of an addition, the position of the low half and the two as one.
fn wide_addition(ops: &[(u64, Op)], live: &ScalarSet) -> Option<(usize, Fused)> {
    let ((_, high), earlier) = ops.split_last()?;
    let Op::Carry { subtract: false, dst, carry_out: None, a, b, carry_in: Some(Value::Register(carry)) } =
        *high
    else {
        return None;
    };
    let start =
        (earlier.len().saturating_sub(WINDOW)..earlier.len()).rfind(|&at| touches(&ops[at].1, carry))?;
    let low = &ops[start].1;
    let Op::Carry { subtract: false, dst: low_dst, a: low_a, b: low_b, carry_in: None, carry_out } = *low
    else {
        return None;
    };
    let is_pair = carry_out == Some(carry) && low_dst.is_vector() == dst.is_vector() && carry != EXEC;
    let is_private = !live.contains(carry) && ![a, b].contains(&carry.into()) && !touches(high, low_dst);
    let can_sink = earlier[start + 1..].iter().all(|(_, between)| commute(low, between));
    let fused = Fused::AddWide { results: [low_dst, dst], sources: [[low_a, a], [low_b, b]] };
    (is_pair && is_private && can_sink).then_some((start, fused))
}

/// Whether `ops` write `register` in the lanes that are active now, before they read it.
fn is_replaced(register: Register, ops: &[(u64, Op)]) -> bool {
    let first =
        ops.iter().take(WINDOW).map(|(_, op)| op).find(|op| touches(op, register) || writes(op, EXEC));
    first.is_some_and(|op| writes(op, register) && !reads(op, register))
}

fn reads(op: &Op, register: Register) -> bool {
    let mut found = false;
    op.for_each_read(|span| found |= span.contains(register));
    found
}

fn writes(op: &Op, register: Register) -> bool {
    op.writes().any(|span| span.contains(register))
}

fn touches(op: &Op, register: Register) -> bool {
    reads(op, register) || writes(op, register)
}

fn commute(first: &Op, second: &Op) -> bool {
    let disturbs =
        |one: &Op, other: &Op| one.writes().flat_map(Span::registers).any(|written| touches(other, written));
    !disturbs(first, second) && !disturbs(second, first)
}
