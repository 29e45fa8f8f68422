//! The registers that each operation reads and writes.

use super::{Address, EXEC, Exit, INDEXED_SPAN, Lanes, Op, Register, SCC, Value};
use crate::WaveSize;

/// Scalar registers with no special role.
const GENERAL_SCALARS: u16 = 106;
/// Vector registers that have a name other than as an accumulator.
const GENERAL_VECTORS: u16 = 256;

/// Consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: Register,
    pub words: u16,
}

impl Span {
    pub fn registers(self) -> impl Iterator<Item = Register> {
        (0..self.words).map(move |word| self.first.plus(word))
    }

    pub fn contains(self, register: Register) -> bool {
        (self.first..self.first.plus(self.words)).contains(&register)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.registers().any(|register| other.contains(register))
    }

    /// The lane mask that starts at `first`.
    pub fn mask(first: Register, wave_size: WaveSize) -> Self {
        Self { first, words: wave_size.mask_words() }
    }

    /// What an indexed move from `base` can reach.
    pub fn indexed(base: Register) -> Self {
        let (first, end) = match base {
            Register::Scalar(first) => (first, GENERAL_SCALARS),
            Register::Vector(first) => (first, GENERAL_VECTORS),
        };
        Self { first: base, words: INDEXED_SPAN.min(end.saturating_sub(first)) }
    }
}

impl Op {
    /// Whether the operation looks at `EXEC`.
    pub fn is_per_lane(&self) -> bool {
        match *self {
            Op::Compute { dst, .. }
            | Op::Select { dst, .. }
            | Op::Carry { dst, .. }
            | Op::ReadIndexed { dst, .. }
            | Op::WriteIndexed { base: dst, .. }
            | Op::Load { dst, .. } => dst.is_vector(),
            Op::ReadLane { lane, .. } => lane.is_none(),
            Op::CompareLanes { .. }
            | Op::Classify { .. }
            | Op::MultiplyWide { .. }
            | Op::DivideScale { .. }
            | Op::DivideFma { .. }
            | Op::LaneIndex { .. }
            | Op::Shuffle { .. }
            | Op::Scatter { .. }
            | Op::Store { .. }
            | Op::Atomic { .. } => true,
            Op::Compare { .. }
            | Op::WriteLane { .. }
            | Op::Matrix(_)
            | Op::Fence(_)
            | Op::Barrier
            | Op::SignalBarrier
            | Op::AwaitBarrier
            | Op::GridBarrier { .. }
            | Op::Sleep { .. }
            | Op::Clock { .. }
            | Op::ImageAddress { .. } => false,
        }
    }

    /// The words of its carries and conditions, which are lane masks if it works on lanes.
    pub(super) fn flag_words(&self, wave_size: WaveSize) -> u16 {
        if self.is_per_lane() { wave_size.mask_words() } else { 1 }
    }

    /// Whether other waves may run before it ends.
    pub fn waits(&self) -> bool {
        matches!(
            self,
            Op::Barrier | Op::SignalBarrier | Op::AwaitBarrier | Op::GridBarrier { .. } | Op::Sleep { .. }
        )
    }

    /// Whether it does nothing but write its registers, and cannot fail.
    pub fn is_pure(&self) -> bool {
        !self.waits() && self.address().is_none() && !matches!(self, Op::Fence(_))
    }

    /// Visits all that is read, `EXEC` included. A destination of which only some lanes are replaced
    /// does not count as read, except by [`Op::WriteLane`] and [`Op::WriteIndexed`].
    pub fn for_each_read(&self, wave_size: WaveSize, mut visit: impl FnMut(Span)) {
        let (mask_words, flag_words) = (wave_size.mask_words(), self.flag_words(wave_size));
        let mut read = |values: &[Value], words: u16| {
            for value in values {
                if let (&Value::Register(first), 1..) = (value, words) {
                    visit(Span { first, words });
                }
            }
        };
        if self.is_per_lane() {
            read(&[EXEC.into()], mask_words);
        }
        if let Some(address) = self.address() {
            match address {
                Address::Global { base, offset, .. } => {
                    read(&[base], 2);
                    read(&[offset], 1);
                }
                Address::Flat { pointer, .. } => read(&[pointer.into()], 2),
                Address::Shared { offset, .. } | Address::Private { offset, .. } => read(&[offset], 1),
                Address::Buffer { resource, index, offset, wave_offset, .. } => {
                    read(&[resource.into()], 4);
                    read(&[index, offset, wave_offset], 1);
                }
            }
        }
        match *self {
            Op::Compute { function, ty, sources, .. } => {
                sources
                    .into_iter()
                    .zip(function.signature(ty).1)
                    .for_each(|(value, words)| read(&[value], words));
            }
            Op::Compare { ty, a, b, .. }
            | Op::CompareLanes { ty, a, b, .. }
            | Op::Atomic { ty, data: a, extra: b, .. } => read(&[a, b], ty.words()),
            Op::Classify { ty, value, classes, .. } => {
                read(&[value], ty.words());
                read(&[classes], 1);
            }
            Op::Select { condition, if_set, if_clear, .. } => {
                read(&[condition], flag_words);
                read(&[if_set, if_clear], 1);
            }
            Op::Carry { a, b, carry_in, .. } => {
                read(&[a, b], 1);
                read(carry_in.as_slice(), flag_words);
            }
            Op::MultiplyWide { a, b, c, .. } => {
                read(&[a, b], 1);
                read(&[c], 2);
            }
            Op::DivideScale { ty, sources, .. } => read(&sources, ty.words()),
            Op::DivideFma { ty, scaled, sources, .. } => {
                read(&sources, ty.words());
                read(&[scaled], mask_words);
            }
            Op::ReadLane { source, lane, .. } => read(&[source, lane.unwrap_or(Value::ZERO)], 1),
            Op::WriteLane { dst, source, lane } => read(&[dst.into(), source, lane], 1),
            Op::Shuffle { source, from: Lanes::Index(lane), .. } => read(&[source.into(), lane], 1),
            Op::Shuffle { source, .. } => read(&[source.into()], 1),
            Op::Scatter { source, to, .. } => read(&[source, to], 1),
            Op::ReadIndexed { base, index, .. } => {
                read(&[base.into()], Span::indexed(base).words);
                read(&[index], 1);
            }
            Op::WriteIndexed { base, index, source } => {
                read(&[base.into()], Span::indexed(base).words);
                read(&[index, source], 1);
            }
            Op::Matrix(matrix) => matrix.reads().for_each(|span| read(&[span.first.into()], span.words)),
            Op::Store { source, width, .. } => read(&[source.into()], width.words()),
            Op::GridBarrier { others } => read(&[others], 1),
            Op::LaneIndex { .. }
            | Op::Load { .. }
            | Op::Fence(_)
            | Op::Barrier
            | Op::SignalBarrier
            | Op::AwaitBarrier
            | Op::Sleep { .. }
            | Op::Clock { .. }
            | Op::ImageAddress { .. } => {}
        }
    }

    /// What is written: the result, then the carry or lane mask that comes with it.
    pub fn writes(&self, wave_size: WaveSize) -> impl Iterator<Item = Span> + use<> {
        let mut op = *self;
        let flag = op
            .flag_mut()
            .and_then(|flag| *flag)
            .map(|first| Span { first, words: self.flag_words(wave_size) });
        let result = match op {
            Op::WriteIndexed { base, .. } => Some(Span::indexed(base)),
            Op::WriteLane { dst, .. } => Some(Span { first: dst, words: 1 }),
            Op::Matrix(matrix) => Some(Span { first: matrix.dst, words: matrix.storage[2].words() }),
            _ => op.result_mut(wave_size).map(|(&mut first, words)| Span { first, words }),
        };
        result.into_iter().chain(flag)
    }

    /// The destination and its words, unless it is read as well.
    pub fn result_mut(&mut self, wave_size: WaveSize) -> Option<(&mut Register, u16)> {
        match self {
            Op::Compute { function, ty, dst, .. } => Some((dst, function.signature(*ty).0)),
            Op::CompareLanes { dst, .. } | Op::Classify { dst, .. } => Some((dst, wave_size.mask_words())),
            Op::Compare { dst, .. }
            | Op::Select { dst, .. }
            | Op::Carry { dst, .. }
            | Op::LaneIndex { dst }
            | Op::ReadLane { dst, .. }
            | Op::Shuffle { dst, .. }
            | Op::Scatter { dst, .. }
            | Op::ReadIndexed { dst, .. } => Some((dst, 1)),
            Op::MultiplyWide { dst, .. } | Op::Clock { dst, .. } | Op::ImageAddress { dst, .. } => {
                Some((dst, 2))
            }
            Op::DivideScale { ty, dst, .. } | Op::DivideFma { ty, dst, .. } => Some((dst, ty.words())),
            Op::Load { dst, width, .. } => Some((dst, width.words())),
            Op::Atomic { ty, dst, .. } => dst.as_mut().map(|dst| (dst, ty.words())),
            Op::WriteLane { .. }
            | Op::WriteIndexed { .. }
            | Op::Matrix(_)
            | Op::Store { .. }
            | Op::Fence(_)
            | Op::Barrier
            | Op::SignalBarrier
            | Op::AwaitBarrier
            | Op::GridBarrier { .. }
            | Op::Sleep { .. } => None,
        }
    }

    /// The optional second, scalar result.
    pub fn flag_mut(&mut self) -> Option<&mut Option<Register>> {
        match self {
            Op::Carry { carry_out: flag, .. }
            | Op::MultiplyWide { carry_out: flag, .. }
            | Op::DivideScale { scaled: flag, .. }
            | Op::Shuffle { found: flag, .. } => Some(flag),
            _ => None,
        }
    }
}

impl Exit {
    /// What the exit itself reads.
    pub fn read(&self, wave_size: WaveSize) -> Option<Span> {
        match *self {
            Exit::Branch { condition: SCC, .. } => Some(Span { first: SCC, words: 1 }),
            Exit::Branch { condition, .. } => Some(Span::mask(condition, wave_size)),
            Exit::Call { target, .. } | Exit::Indirect { target } => Some(Span { first: target, words: 2 }),
            Exit::Jump(_) | Exit::End | Exit::Trap | Exit::Refuse(_) => None,
        }
    }
}
