//! The operations that instructions are lowered to, and that both back ends execute.
//!
//! # The machine
//!
//! A wave has as many lanes as the code's [`WaveSize`](crate::WaveSize) says. A scalar register holds one 32-bit word
//! for the wave, a vector register one word for each lane. A wider value lies in consecutive registers, low word
//! first, and is named by the first. Three rules hold for every operation, unless it says otherwise:
//!
//! - It reads all its sources before it writes anything.
//! - With a vector destination it runs once for each *active* lane, one whose bit in [`EXEC`] is set,
//!   and the other lanes keep their values. A scalar or constant source is the same in every lane.
//! - With a scalar destination it runs once, whatever `EXEC` holds, on scalar and constant sources.
//!
//! A *lane mask* is a scalar with bit `n` for lane `n`; when one is written, inactive lanes give 0. It takes one word
//! in a wave of 32 and two in a wave of 64. Lane numbers count modulo the wave size.
//!
//! Modifiers, 16-bit integers, packed pairs, SDWA and DPP do not exist here. Lowering spells them out
//! through temporary registers, which never carry a value from one instruction to the next.
//! [`Routine::discover`] is the way in.

mod buffer;
mod flow;
mod lanes;
mod liveness;
mod lower;
mod matrix;
mod memory;
mod mode;
mod usage;

pub use crate::meaning::matrix::{Layout, Place, Product};
pub use crate::meaning::{AtomicFunction, Condition, Counter, Fence, Function, TWO_OVER_PI, Type, Width};
pub use crate::meaning::{Format, SmallFloat};
pub use buffer::{PRIVATE_RESOURCE, RangeCheck, Resource, ResourceField};
pub use flow::{BasicBlock, Code, Exit, Refusal, Routine};
pub use lanes::{Lanes, Pattern};
pub use liveness::ScalarSet;
pub use lower::{Lowered, lower};
pub use matrix::{Field, Matrix, Storage};
pub use memory::{Address, PRIVATE_APERTURE, SHARED_APERTURE};
pub use mode::{FloatMode, Mode, Rounding};
pub use usage::Span;

/// How many registers, from its base, an indexed move can reach: the compiler's largest vector.
pub const INDEXED_SPAN: u16 = 32;
/// Ticks a second of [`Counter::RealTime`].
pub const REAL_TIME_HZ: u64 = 100_000_000;
/// Ticks a second of [`Counter::Cycles`].
pub const CYCLES_HZ: u64 = 1_000_000_000;

pub const VCC: Register = Register::Scalar(106);
pub const M0: Register = Register::Scalar(124);
pub const EXEC: Register = Register::Scalar(126);
/// The scalar condition code, as a register that holds 0 or 1.
pub const SCC: Register = Register::Scalar(128);

pub const FIRST_SCALAR_TEMPORARY: u16 = 129;
/// Scalar registers, temporaries included.
pub const SCALAR_REGISTERS: u16 = 160;
pub const FIRST_VECTOR_TEMPORARY: u16 = 512;
/// Vector registers, temporaries included.
pub const VECTOR_REGISTERS: u16 = FIRST_VECTOR_TEMPORARY + 24;

/// Scalars below 128 and vectors below 512 have the hardware's numbers. Accumulator registers are vectors, from the
/// code's [`first_accumulator`](crate::Features::first_accumulator) on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Register {
    Scalar(u16),
    Vector(u16),
}

impl Register {
    pub const SLOTS: usize = (SCALAR_REGISTERS + VECTOR_REGISTERS) as usize;

    /// Its index in a table of all registers, scalars first.
    pub fn slot(self) -> usize {
        usize::from(match self {
            Self::Scalar(number) => number,
            Self::Vector(number) => SCALAR_REGISTERS + number,
        })
    }

    /// The register that has this [`slot`](Self::slot).
    pub fn in_slot(slot: usize) -> Self {
        (slot as u16).checked_sub(SCALAR_REGISTERS).map_or(Self::Scalar(slot as u16), Self::Vector)
    }

    /// The register `words` further on.
    pub const fn plus(self, words: u16) -> Self {
        match self {
            Self::Scalar(number) => Self::Scalar(number + words),
            Self::Vector(number) => Self::Vector(number + words),
        }
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Vector(_))
    }

    pub const fn is_temporary(self) -> bool {
        matches!(self, Self::Scalar(FIRST_SCALAR_TEMPORARY..) | Self::Vector(FIRST_VECTOR_TEMPORARY..))
    }
}

/// A source. The operation decides whether it is one word wide or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Register(Register),
    /// Raw bits, floats included. A one-word constant has a zero upper half.
    Constant(u64),
}

impl Value {
    pub const ZERO: Self = Self::Constant(0);

    /// Word `index` of a wider value.
    pub const fn word(self, index: u16) -> Self {
        match self {
            Self::Register(register) => Self::Register(register.plus(index)),
            Self::Constant(bits) if index < 2 => Self::Constant((bits >> (32 * index)) & 0xffff_ffff),
            Self::Constant(_) => Self::ZERO,
        }
    }

    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Register(Register::Vector(_)))
    }
}

impl From<Register> for Value {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// One operation of a wave. Control flow is not here but in [`Exit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `dst = function(sources)`. [`Function::signature`] gives the widths; unused sources are zero.
    Compute {
        function: Function,
        ty: Type,
        dst: Register,
        sources: [Value; 3],
        mode: FloatMode,
    },
    /// The scalar `dst` becomes 1 if `condition` holds between two scalars, else 0. Denormals are kept.
    Compare {
        condition: Condition,
        ty: Type,
        dst: Register,
        a: Value,
        b: Value,
    },
    /// `dst` becomes the lane mask of `condition`. With `flush`, denormal sources count as zero.
    CompareLanes {
        condition: Condition,
        ty: Type,
        dst: Register,
        a: Value,
        b: Value,
        flush: bool,
    },
    /// `dst` becomes the lane mask of whether the float `value` is in one of `classes`. From bit 0:
    /// signalling NaN, quiet NaN, -infinity, -normal, -denormal, -0, +0, +denormal, +normal, +infinity.
    Classify {
        ty: Type,
        dst: Register,
        value: Value,
        classes: Value,
    },
    /// `dst = condition ? if_set : if_clear`, one word. The scalar `condition` is a lane mask for a
    /// vector `dst`, and is tested against zero for a scalar one.
    Select {
        dst: Register,
        condition: Value,
        if_set: Value,
        if_clear: Value,
    },
    /// `dst = a + b + carry_in`, or `a - b - carry_in`, on one word. The carries (borrows, when
    /// subtracting) are lane masks for a vector `dst`, and 0 or 1 for a scalar one.
    Carry {
        subtract: bool,
        dst: Register,
        carry_out: Option<Register>,
        a: Value,
        b: Value,
        carry_in: Option<Value>,
    },
    /// Two-word vector `dst` = one-word `a` * one-word `b` + two-word `c`. The lane mask `carry_out`
    /// is bit 64 of the exact result.
    MultiplyWide {
        signed: bool,
        dst: Register,
        carry_out: Option<Register>,
        a: Value,
        b: Value,
        c: Value,
    },
    /// First step of a division. The sources are `[value, denominator, numerator]`, the first being
    /// one of the other two. With `d` the numerator's exponent field less the denominator's, `L` = 96
    /// and `K` = 2^64 (for `F64`: 768 and 2^128), `dst` is given by the first row that applies:
    ///
    /// | When | `dst` |
    /// |---|---|
    /// | denominator or numerator is zero | NaN |
    /// | `d >= L` | `value * K` if it is the denominator, else `value` |
    /// | the denominator is denormal | `value * K` |
    /// | its exponent field is 253 (2045) or more | `value / K` if `d > -L` or it is the denominator, else `value` |
    /// | `d <= -L` | `value` if it is the denominator, else `value * K` |
    /// | the numerator's exponent field is 24 (53) or less | `value * K` |
    /// | otherwise | `value` |
    ///
    /// The lane mask `scaled` says whether `d >= L`, or `d <= -L` with a normal denominator.
    DivideScale {
        ty: Type,
        dst: Register,
        scaled: Option<Register>,
        sources: [Value; 3],
        flush: bool,
    },
    /// `dst = a * b + c`. In the lanes of the mask `scaled` that is multiplied by `K` if `|c| >= 2` and
    /// divided by `K` otherwise, before the one rounding. `K` is as for [`Op::DivideScale`].
    DivideFma {
        ty: Type,
        dst: Register,
        scaled: Value,
        sources: [Value; 3],
        flush: bool,
    },

    /// The vector `dst` becomes the number of its lane.
    LaneIndex {
        dst: Register,
    },
    /// The scalar `dst` becomes `source` in lane `lane`, active or not. Without `lane` it is the
    /// first active lane, or lane 0 if there is none.
    ReadLane {
        dst: Register,
        source: Value,
        lane: Option<Value>,
    },
    /// Lane `lane` of `dst`, active or not, becomes the scalar `source`.
    WriteLane {
        dst: Register,
        source: Value,
        lane: Value,
    },
    /// Each active lane reads `source` in the lane that `from` names. It gets 0 if there is no such
    /// lane, or if that lane is inactive and `read_inactive` is false. The lane mask `found` tells
    /// which lanes did get a value.
    Shuffle {
        dst: Register,
        source: Register,
        from: Lanes,
        read_inactive: bool,
        found: Option<Register>,
    },
    /// Each active lane sends `source` to lane `to`. The highest sender wins, and an active lane
    /// that is sent nothing gets 0.
    Scatter {
        dst: Register,
        source: Value,
        to: Value,
    },
    /// `dst = register[base + index]`, for a scalar `index`; 0 from [`INDEXED_SPAN`] on.
    ReadIndexed {
        dst: Register,
        base: Register,
        index: Value,
    },
    /// `register[base + index] = source`, for a scalar `index`; nothing from [`INDEXED_SPAN`] on.
    WriteIndexed {
        base: Register,
        index: Value,
        source: Value,
    },
    Matrix(Matrix),

    /// Loads into scalar or vector registers. A scalar load ignores the address's low two bits. A
    /// `coherent` load is volatile or atomic: it must see what other blocks and the host have written.
    Load {
        dst: Register,
        width: Width,
        address: Address,
        coherent: bool,
    },
    /// Each active lane stores. On most targets atomic stores look like any other, so an aligned word or pair of
    /// words must be written whole. Where lanes share an address, any one of them wins.
    Store {
        source: Register,
        width: Width,
        address: Address,
        /// Whether it is marked with a scope wider than the wave. See [`Isa::marks_atomics`](crate::Isa::marks_atomics).
        coherent: bool,
    },
    /// Each active lane updates memory atomically, with relaxed ordering; `dst` gets the old value.
    /// `extra` is zero except where the function names it.
    Atomic {
        function: AtomicFunction,
        ty: Type,
        dst: Option<Register>,
        address: Address,
        data: Value,
        extra: Value,
    },
    Fence(Fence),

    /// Waits until every wave of the block has arrived at a barrier or ended.
    Barrier,
    /// Counts the wave as having arrived at the block's barrier, and goes on.
    SignalBarrier,
    /// Waits until the barrier that the wave last signalled has opened.
    AwaitBarrier,
    /// The hardware barrier between blocks: waits until `others + 1` waves of the grid have arrived.
    /// `others` is a scalar. Compiled code sends one wave of each block, between two [`Op::Barrier`]s.
    GridBarrier {
        others: Value,
    },
    /// A hint that the wave is waiting for something, for about `cycles` ticks of [`Counter::Cycles`].
    Sleep {
        cycles: u32,
    },
    /// The two scalar words at `dst` become the counter's value.
    Clock {
        dst: Register,
        counter: Counter,
    },
    /// The two scalar words at `dst` become the loaded image's address plus `offset`.
    ImageAddress {
        dst: Register,
        offset: u64,
    },
}

impl Op {
    /// `dst = value`, of one word or two.
    pub fn move_to(dst: Register, value: Value, words: u16) -> Self {
        let ty = if words == 2 { Type::U64 } else { Type::U32 };
        let sources = [value, Value::ZERO, Value::ZERO];
        Self::Compute { function: Function::Move, ty, dst, sources, mode: FloatMode::default() }
    }

    /// Where a load, a store or an atomic goes.
    pub fn address(&self) -> Option<Address> {
        match *self {
            Self::Load { address, .. } | Self::Store { address, .. } | Self::Atomic { address, .. } => {
                Some(address)
            }
            _ => None,
        }
    }
}
