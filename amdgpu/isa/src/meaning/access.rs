//! The widths, atomic functions, fences and clocks of memory instructions.

/// How much one lane moves. Narrow loads are extended to a word; narrow stores take its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    /// 1 to 4; scalar loads also 8 and 16.
    Words(u8),
}

impl Width {
    pub const fn bytes(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::Words(words) => 4 * words as u32,
        }
    }

    /// Registers that the value takes.
    pub const fn words(self) -> u16 {
        self.bytes().div_ceil(4) as u16
    }
}

/// The new value in memory, from the `old` one. All occur with `U32` and `U64`; others are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicFunction {
    /// `data`.
    Swap,
    /// `data` if `old == extra`. Also `F32` and `F64`, compared as floats.
    CompareSwap,
    /// Also `F32` and `F64`.
    Add,
    /// The sum of each half, as an `F16`. `U32` only.
    AddF16Pair,
    /// The same in bf16.
    AddBf16Pair,
    /// `old - data`.
    Sub,
    /// `data - old`.
    SubFrom,
    /// `old - data`, but at least 0.
    SubSaturating,
    /// `old - data` if that is not negative, else `old`.
    SubIfEnough,
    /// Also `I32`, `I64`, `F32` and `F64`, as [`Function::Min`](super::Function::Min).
    Min,
    /// Likewise.
    Max,
    And,
    Or,
    Xor,
    /// `(old & !data) | extra`.
    MaskOr,
    /// `old >= data ? 0 : old + 1`.
    Increment,
    /// `old == 0 || old > data ? data : old - 1`.
    Decrement,
}

/// What is left of memory ordering in machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    /// The wave's earlier stores are complete: a release of unknown scope. It also comes before each
    /// block barrier, and at the start of functions.
    Release,
    /// CDNA's write-back of its cache: a release to the device or the host of all that the block has stored.
    WriteBack,
    /// Later loads see what the block has released.
    AcquireBlock,
    /// Later loads see what the device and the host have released.
    AcquireDevice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    RealTime,
    Cycles,
}
