//! Plans a basic block's steps: which operations merge or shrink, and which may ignore `EXEC`. These keep addresses
//! [affine](super::vectors), which the interpreter and the checks both go by.

use super::liveness::{Live, WINDOW};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{EXEC, Op, Register, Span, Value};

#[derive(Clone, Copy)]
pub enum Fused {
    Single,
    /// It is done as part of a later operation. Its probe does not mind, since the undefined bits of a sum depend on no value.
    Deferred,
    /// Both halves of a 64-bit addition, whose carry then never becomes a lane mask.
    /// Each pair is a low and a high word.
    AddWide {
        results: [Register; 2],
        sources: [[Value; 2]; 2],
    },
    /// A wide multiply-add whose high word nothing reads, which compilers use for indices.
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
    /// The [digest](super::liveness::digest) of the registers that are live before the operation.
    pub live_vectors: u64,
}

impl Plan {
    pub const PLAIN: Self = Self { fused: Fused::Single, ignores_exec: false, live_vectors: u64::MAX };
}

/// A plan for each of a basic block's operations. `live` is as it stands after the last. Native code may take over at
/// each of the positions in `starts`, so nothing is put off past one.
pub fn plan(ops: &[(u64, Op)], starts: &[usize], mut live: Live, wave_size: WaveSize) -> Vec<Plan> {
    let mut plans = vec![Plan::PLAIN; ops.len()];
    for (index, (_, op)) in ops.iter().enumerate().rev() {
        let first = starts[..starts.partition_point(|&start| start <= index)].last().copied().unwrap_or(0);
        // The probe of a memory operation switches lanes off, so that has to obey `EXEC`.
        let is_hidden =
            |op: &Op| op.is_pure() && !op.writes(wave_size).any(|span| live.is_live_in_inactive_lanes(span));
        plans[index].ignores_exec = is_hidden(op);
        if let Some((low, fused)) = wide_addition(&ops[first..=index], &live, wave_size) {
            plans[first + low].fused = Fused::Deferred;
            plans[index].fused = fused;
            plans[index].ignores_exec &= is_hidden(&ops[first + low].1);
        } else if let Op::MultiplyWide { dst, carry_out: None, a, b, c, .. } = *op
            && (!live.contains(dst.plus(1)) || is_replaced(dst.plus(1), &ops[index + 1..], wave_size))
        {
            plans[index].fused = Fused::MultiplyAdd { dst, sources: [a, b, c.word(0)] };
            plans[index].ignores_exec = !live.is_live_in_inactive_lanes(single(dst));
        }
        live.step_back(&ops[..=index], wave_size);
        plans[index].live_vectors = live.digest();
    }
    plans
}

/// If the last of `ops` is the high half of an addition, the position of the low half and the two as one.
fn wide_addition(ops: &[(u64, Op)], live: &Live, wave_size: WaveSize) -> Option<(usize, Fused)> {
    let ((_, high), earlier) = ops.split_last()?;
    let Op::Carry { subtract: false, dst, carry_out: None, a, b, carry_in: Some(Value::Register(carry)) } =
        *high
    else {
        return None;
    };
    let carries = if dst.is_vector() { Span::mask(carry, wave_size) } else { single(carry) };
    let start = (earlier.len().saturating_sub(WINDOW)..earlier.len())
        .rfind(|&at| touches(&ops[at].1, carries, wave_size))?;
    let low = &ops[start].1;
    let Op::Carry { subtract: false, dst: low_dst, a: low_a, b: low_b, carry_in: None, carry_out } = *low
    else {
        return None;
    };
    let is_pair = carry_out == Some(carry)
        && low_dst.is_vector() == dst.is_vector()
        && !carries.overlaps(Span::mask(EXEC, wave_size));
    let is_private =
        carries.registers().all(|carry| !live.contains(carry) && ![a, b].contains(&carry.into()))
            && !touches(high, single(low_dst), wave_size);
    let can_sink = earlier[start + 1..].iter().all(|(_, between)| commute(low, between, wave_size));
    let fused = Fused::AddWide { results: [low_dst, dst], sources: [[low_a, a], [low_b, b]] };
    (is_pair && is_private && can_sink).then_some((start, fused))
}

/// Whether `ops` write `register` in the lanes that are active now, before they read it.
fn is_replaced(register: Register, ops: &[(u64, Op)], wave_size: WaveSize) -> bool {
    let (register, exec) = (single(register), Span::mask(EXEC, wave_size));
    let matters = |op: &&Op| touches(op, register, wave_size) || writes(op, exec, wave_size);
    let first = ops.iter().take(WINDOW).map(|(_, op)| op).find(matters);
    first.is_some_and(|op| writes(op, register, wave_size) && !reads(op, register, wave_size))
}

fn single(first: Register) -> Span {
    Span { first, words: 1 }
}

fn reads(op: &Op, registers: Span, wave_size: WaveSize) -> bool {
    let mut found = false;
    op.for_each_read(wave_size, |span| found |= registers.overlaps(span));
    found
}

fn writes(op: &Op, registers: Span, wave_size: WaveSize) -> bool {
    op.writes(wave_size).any(|span| registers.overlaps(span))
}

fn touches(op: &Op, registers: Span, wave_size: WaveSize) -> bool {
    reads(op, registers, wave_size) || writes(op, registers, wave_size)
}

fn commute(first: &Op, second: &Op, wave_size: WaveSize) -> bool {
    let disturbs =
        |one: &Op, other: &Op| one.writes(wave_size).any(|written| touches(other, written, wave_size));
    // What a waiting wave still needs is worked out for the operations in their given order.
    !second.waits() && !disturbs(first, second) && !disturbs(second, first)
}
