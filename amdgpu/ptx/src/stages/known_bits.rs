//! What is known of each value: some of its bits, and a number that it never exceeds.

use crate::FULL_ALIGNMENT;
use crate::ir::{Access, Graph, Id, Node, Op, Special};
use lazyhip_isa::launch::MAX_BLOCK_THREADS;
use lazyhip_isa::ops::{Function, Type, Width};

/// How often a loop's value may gain upper bits, as one that flips between two buffers does. A counter would give up
/// its upper zeros one round at a time.
const MAX_GROWTHS: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bits {
    pub known: u64,
    /// Zero where not known, which makes it the least that the number can be.
    pub value: u64,
    pub max: u64,
}

/// What the launch is taken to keep to.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    /// The offsets of parameters that are multiples of `pointer_alignment`.
    pub pointers: &'a [u32],
    pub pointer_alignment: u8,
    /// The most threads on each axis of a workgroup.
    pub block: [u32; 3],
}

impl Given<'_> {
    pub const NOTHING: Self = Self { pointers: &[], pointer_alignment: 1, block: [MAX_BLOCK_THREADS; 3] };
}

impl Bits {
    const UNKNOWN: Self = Self { known: 0, value: 0, max: u64::MAX };

    fn new(known: u64, value: u64) -> Self {
        Self { known, value: value & known, max: !known | value }
    }

    pub fn zeros(self) -> u64 {
        self.known & !self.value
    }

    /// The low `count` bits of `value`.
    fn low(count: u32, value: u64) -> Self {
        Self::new(!u64::MAX.unbounded_shl(count), value)
    }

    fn at_most(self, max: u64) -> Self {
        let max = self.max.min(max) & u64::MAX.unbounded_shl(self.zeros().trailing_ones());
        Self { known: self.known | !u64::MAX.unbounded_shr(max.leading_zeros()), max, ..self }
    }

    pub fn length(self) -> u32 {
        64 - self.max.leading_zeros()
    }

    fn either(self, other: Self) -> Self {
        Self::new(self.known & other.known & !(self.value ^ other.value), self.value)
            .at_most(self.max.max(other.max))
    }

    /// A carry is known where the least sum and the greatest agree on it.
    fn plus(self, other: Self, carry: u64) -> Self {
        let sum = |a: u64, b: u64| a.wrapping_add(b).wrapping_add(carry);
        let carries = |a: u64, b: u64| sum(a, b) ^ a ^ b;
        let differing = carries(self.value, other.value) ^ carries(!self.zeros(), !other.zeros());
        Self::new(self.known & other.known & !differing, sum(self.value, other.value))
    }

    fn inverted(self) -> Self {
        Self::new(self.known, !self.value)
    }
}

/// Iterates to a fixed point. Loop phis start with their first value's bits, and lose those that do not hold.
pub fn solve(graph: &Graph, given: Given) -> Vec<Bits> {
    let mut all: Vec<Option<Bits>> = vec![None; graph.nodes.len()];
    let mut growths = vec![0; graph.nodes.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, node) in graph.iter() {
            let of = |arg: &Id| all[arg.index()];
            let mut bits = match node.op {
                Op::Phi { .. } => {
                    node.args.iter().filter_map(of).reduce(Bits::either).unwrap_or(Bits::UNKNOWN)
                }
                _ => transfer(graph, node, given, |index| {
                    node.args.get(index).and_then(of).unwrap_or(Bits::UNKNOWN)
                }),
            };
            let before = all[id.index()];
            if let (Op::Phi { .. }, Some(before)) = (node.op, before) {
                bits = bits.either(before);
                if bits.max > before.max {
                    growths[id.index()] += 1;
                    let keeps_upper = growths[id.index()] <= MAX_GROWTHS;
                    bits = if keeps_upper {
                        Bits::new(bits.known, bits.value)
                    } else {
                        Bits::low(bits.known.trailing_ones(), bits.value)
                    };
                }
            }
            // Bits beyond the value's width count as zeros.
            let ones = node.kind.ones();
            let max = if bits.max > ones { ones } else { bits.max };
            let bits = Bits::new(bits.known | !ones, bits.value & ones).at_most(max);
            all[id.index()] = Some(bits);
            changed |= before != Some(bits);
        }
    }
    all.into_iter().map(|bits| bits.unwrap_or(Bits::UNKNOWN)).collect()
}

/// The result is for arithmetic in 64 bits, which the caller cuts to the node's width.
fn transfer(graph: &Graph, node: &Node, given: Given, argument: impl Fn(usize) -> Bits) -> Bits {
    const WORD: u64 = u32::MAX as u64;
    let [a, b, c] = [0, 1, 2].map(argument);
    let distance = (b.known == u64::MAX).then_some(b.value as u32 % 64);
    let product = || Bits::low(a.zeros().trailing_ones() + b.zeros().trailing_ones(), 0);
    let aligned = |offset: u64| Bits::low(FULL_ALIGNMENT.ilog2(), offset);
    let (size, sum) = (|axis: u8| u64::from(given.block[usize::from(axis)]), a.max.saturating_add(b.max));
    let is_positive = |bits: Bits| bits.length() < node.kind.bits();
    match (node.op, distance) {
        (Op::Constant(_, value), _) => Bits::new(u64::MAX, value),
        (Op::Parameter(_, offset), _) if given.pointers.contains(&offset) => {
            Bits::low(given.pointer_alignment.ilog2(), 0)
        }
        (Op::Special(Special::Lane), _) => Bits::UNKNOWN.at_most(31),
        (Op::Special(Special::ThreadNumber | Special::BlockDim(_)), _) => {
            Bits::UNKNOWN.at_most(MAX_BLOCK_THREADS.into())
        }
        (Op::Special(Special::ThreadIdx(axis)) | Op::Coordinate(axis), _) => {
            Bits::UNKNOWN.at_most(size(axis).saturating_sub(1))
        }
        (Op::Special(Special::PrivateBase | Special::SharedWindow | Special::PrivateWindow), _) => aligned(0),
        (Op::ParameterAddress(offset), _) => aligned(offset.into()),
        (Op::ImageAddress(offset), _) => aligned(offset),
        (Op::Copy | Op::Low | Op::Extend { signed: false } | Op::ReadLane | Op::Shuffle, _) => a,
        (Op::Extend { signed: true }, _) if a.length() < 32 => a,
        (Op::Extend { signed: true }, _) => Bits::new(a.known & WORD, a.value),
        (Op::High, _) => Bits::new(a.known >> 32, a.value >> 32),
        (Op::Pack, _) => Bits::new(a.known & WORD | b.known << 32, a.value | b.value << 32),
        (Op::Active, _) => b,
        (Op::Select, _) => b.either(c),
        (Op::Compute(Function::Min, ty @ (Type::U32 | Type::I32), _), _)
            if !ty.is_signed() || (is_positive(a) && is_positive(b)) =>
        {
            a.either(b).at_most(a.max.min(b.max))
        }
        (Op::Compute(Function::Min | Function::Max, Type::U32 | Type::I32, _), _) => a.either(b),
        (Op::Not, _) => a.inverted(),
        (Op::And, _) => {
            Bits::new(a.known & b.known | a.zeros() | b.zeros(), a.value & b.value).at_most(a.max.min(b.max))
        }
        (Op::Or, _) => Bits::new(a.known & b.known | a.value | b.value, a.value | b.value).at_most(sum),
        (Op::Xor, _) => Bits::new(a.known & b.known, a.value ^ b.value).at_most(sum),
        (Op::Add, _) => a.plus(b, 0).at_most(sum),
        (Op::Sub, _) => {
            a.plus(b.inverted(), 1).at_most(if a.value >= b.max { a.max - b.value } else { u64::MAX })
        }
        (Op::Mul | Op::MulWide { signed: false }, _) => product().at_most(a.max.saturating_mul(b.max)),
        (Op::MulWide { signed: true }, _) => product(),
        (Op::Divide, _) if b.value > 0 => Bits::UNKNOWN.at_most(a.max / b.value),
        (Op::ShiftLeft, Some(by)) => {
            Bits::new(!(!a.known << by), a.value << by).at_most(a.max.saturating_mul(1 << by))
        }
        (Op::ShiftLeft, None) => Bits::low(a.zeros().trailing_ones(), 0),
        (Op::ShiftRight { signed }, Some(by)) if !signed || is_positive(a) => {
            Bits::new(!(!a.known >> by), a.value >> by).at_most(a.max >> by)
        }
        (Op::ShiftRight { .. }, Some(by)) => Bits::new((a.known & node.kind.ones()) >> by, a.value >> by),
        (Op::Compute(Function::Extract, Type::I32, _), Some(0)) if c.value > 0 && c.known == u64::MAX => {
            Bits::low(a.known.trailing_ones().min(c.value as u32), a.value)
        }
        (Op::Compute(Function::CountOnes, ..), _) => Bits::UNKNOWN.at_most(64),
        (Op::Compute(_, Type::F16, _), _) => Bits::UNKNOWN.at_most(0xffff),
        (Op::Word(_), _) => match graph[node.args[0]].op {
            Op::Load(Access { width: Width::U8, .. }) => Bits::UNKNOWN.at_most(0xff),
            Op::Load(Access { width: Width::U16, .. }) => Bits::UNKNOWN.at_most(0xffff),
            _ => Bits::UNKNOWN,
        },
        _ => Bits::UNKNOWN,
    }
}
