//! What a node computes. Each operation lists its arguments where their order is not plain.

use super::{Kind, Mma, Relayout};
use crate::Fault;
use lazyhip_isa::ops::{AtomicFunction, Condition, Fence, FloatMode, Function, Type, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Lane,
    /// The thread's index in a CUDA block that has only one axis, and not the workgroup's shape.
    ThreadNumber,
    /// This and the next three are CUDA's built-in variables, on one axis.
    ThreadIdx(u8),
    BlockDim(u8),
    BlockIdx(u8),
    GridDim(u8),
    /// The address of the first byte, in that space.
    SharedBase,
    PrivateBase,
    /// The same two bytes, as generic addresses.
    SharedWindow,
    PrivateWindow,
    /// The size in bytes of the workgroup's shared memory.
    SharedSize,
    /// What the driver gives a cooperative launch for its barrier; zero in any other launch.
    GridWorkspace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Shared,
    Private,
    Generic,
}

impl Space {
    pub fn may_be_global(self) -> bool {
        matches!(self, Self::Global | Self::Generic)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    /// A load by the scalar unit, which gives the whole wave one value. The kernel may overwrite it later.
    Scalar,
    Plain,
    /// A load that may be an atomic one at workgroup scope.
    Workgroup,
    /// An access that may be atomic, and so cannot be moved or dropped.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// At most four words.
    pub width: Width,
    pub ordering: Ordering,
    /// A power of two that is known to divide the address.
    pub alignment: u8,
    /// Whether the address is known not to be a multiple of twice `alignment`.
    pub skewed: bool,
    /// Whether it has three more arguments: whether all its bytes are in range, its offset, and the offset at which the
    /// range ends. Only the words within the range are moved.
    pub may_be_cut: bool,
    /// If not zero, the load is PTX's `ldmatrix` of so many matrices. Each thread gives the address of four words, and
    /// those of thread `8 * m + r` become word `m` of threads `4 * r` to `4 * r + 3`.
    pub matrices: u8,
    /// For a load: how many of the operations that follow it in its basic block come before the wave waits for it.
    pub in_flight: u16,
}

impl Access {
    /// One of which nothing is known yet.
    pub fn new(space: Space, width: Width, ordering: Ordering) -> Self {
        Self {
            space,
            width,
            ordering,
            alignment: 1,
            skewed: false,
            may_be_cut: false,
            matrices: 0,
            in_flight: 0,
        }
    }

    /// No access wider than two words is atomic.
    pub fn may_be_atomic(self) -> bool {
        self.width.bytes() <= 8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Kind, u64),
    /// A register that nothing has written.
    Undefined(Kind),
    Special(Special),
    /// What the parameter block holds at this offset.
    Parameter(Kind, u32),
    /// In a function that has been outlined, its argument of this index.
    Argument(Kind, u32),
    ParameterAddress(u32),
    ImageAddress(u64),

    /// `per_lane` if it stands for a vector register.
    Phi {
        kind: Kind,
        per_lane: bool,
    },
    Copy,
    /// `[predicate, value]`: the value, for a user that only matters where the predicate is set.
    Active,
    /// A value that is the thread's coordinate on this axis, and so is less than the workgroup's size on it.
    Coordinate(u8),
    /// `[predicate, if_set, if_clear]`.
    Select,

    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    /// Unsigned.
    Divide,
    /// The distance is a word, and less than the value's bits.
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
    Compare {
        condition: Condition,
        ty: Type,
        flush: bool,
    },
    /// A function that has no operation of its own here.
    Compute(Function, Type, FloatMode),
    /// That function of the low halves, and of the high ones, as `F16`s that are rounded to nearest.
    OnHalves(Function),
    /// `[low, high]`.
    Pack,
    Low,
    High,
    Extend {
        signed: bool,
    },
    MulWide {
        signed: bool,
    },
    /// PTX's `prmt`.
    Permute,
    /// `[a, b, carry]`: the sum or difference.
    WithCarry {
        subtract: bool,
    },
    /// `[a, b, carry]`: whether that overflows.
    CarryOut {
        subtract: bool,
    },
    /// `[value, classes]`.
    Classify(Type),
    /// This and the next are the two results of [`DivideScale`](lazyhip_isa::ops::Op::DivideScale).
    DivideScale {
        ty: Type,
        flush: bool,
    },
    DivideScaled {
        ty: Type,
        flush: bool,
    },
    /// `[a, b, c, scaled]`.
    DivideFma {
        ty: Type,
        flush: bool,
    },
    /// IEEE division.
    Quotient {
        ty: Type,
        flush: bool,
    },
    /// `[index]`, at most the table's length: that entry of [`TWO_OVER_PI`](lazyhip_isa::ops::TWO_OVER_PI),
    /// or 0.
    TwoOverPi,
    /// The results of the outlined function of this number, which only computes.
    Call {
        function: u16,
        words: u8,
    },

    /// The lane mask of a predicate.
    Ballot,
    /// `[word, predicate]`: the word, whose [`Op::LaneBit`] is known to be the predicate.
    WithPredicate,
    /// This lane's bit of a word.
    LaneBit,
    /// `[exec, words..]`: whether a scalar, which may be a lane mask, is other than zero. Here and in the next two,
    /// a predicate stands for all the lanes of its thread.
    NonZero,
    /// `[predicate, exec]`: whether the predicate is set in any lane.
    Any,
    /// `[exec]`: whether the wave has an active lane. Unlike a vote, no program can ask for this.
    Occupied,
    /// `[value, exec]` for each lane of the thread: the value in the wave's first active lane.
    FirstLane,
    /// `[value, lane]`, the lane being the same for the whole warp. Here and below, lanes are those of the warp.
    ReadLane,
    /// `[old, new, lane]`.
    WriteLane,
    /// `[value, lane]`.
    Shuffle,
    /// The words of a matrix, in another arrangement.
    Relayout(Relayout),
    /// The words of `A`, of `B` and of `C`. Gives those of `D`.
    Mma(Mma),

    /// `[guard, address]`. Gives zeros where the guard is clear. Until the stage `shared_bounds`, an address
    /// in shared memory is an offset.
    Load(Access),
    Word(u8),
    /// `[is_active, is_same, first, own]`: a word that a thread's second lane has loaded. It is that of the first lane if
    /// both are active and have the same address.
    Twin,
    /// `[guard, address, words..]`.
    Store(Access),
    /// `[guard, address, data, extra]`.
    Atomic(AtomicFunction, Type, Space),
    Fence(Fence),
    /// Orders the memory accesses of a warp's threads with each other.
    WarpSync,
    /// `[values..]`: no later effect starts until they have been computed. It only steers ptxas's scheduler.
    Await,
    Barrier,
    /// `[workspace, others]`.
    GridBarrier,
    Sleep {
        nanoseconds: u32,
    },
    /// In nanoseconds.
    Clock,
    /// `[predicate]`: the kernel fails, at this offset in the image, if the predicate is set.
    FailIf(Fault, u64),
}

impl Op {
    pub fn kind(self, argument: impl Fn(usize) -> Kind) -> Kind {
        use Op::*;
        match self {
            Constant(kind, _)
            | Undefined(kind)
            | Parameter(kind, _)
            | Argument(kind, _)
            | Phi { kind, .. } => kind,
            Copy | Not | And | Or | Xor | Add | Sub | Mul | Divide | ShiftLeft | ShiftRight { .. } => {
                argument(0)
            }
            Active | Select => argument(1),
            Compute(function, ty, _) => Kind::of_words(function.signature(ty).0),
            DivideScale { ty, .. } | DivideFma { ty, .. } | Quotient { ty, .. } | Atomic(_, ty, _) => {
                Kind::of_words(ty.words())
            }
            Special(
                self::Special::SharedWindow | self::Special::PrivateWindow | self::Special::GridWorkspace,
            )
            | ParameterAddress(_)
            | ImageAddress(_)
            | Pack
            | Extend { .. }
            | MulWide { .. }
            | TwoOverPi
            | Clock => Kind::Pair,
            Special(_)
            | Coordinate(_)
            | OnHalves(_)
            | Low
            | High
            | WithPredicate
            | Permute
            | WithCarry { .. }
            | Ballot
            | FirstLane
            | ReadLane
            | WriteLane
            | Shuffle
            | Twin
            | Word(_) => Kind::Word,
            Compare { .. }
            | CarryOut { .. }
            | Classify(_)
            | DivideScaled { .. }
            | LaneBit
            | NonZero
            | Any
            | Occupied => Kind::Predicate,
            Load(_) | Relayout(_) | Mma(_) | Call { .. } => Kind::Words,
            Store(_) | Fence(_) | WarpSync | Await | Barrier | GridBarrier | Sleep { .. } | FailIf(..) => {
                Kind::Nothing
            }
        }
    }

    pub fn is_commutative(self) -> bool {
        matches!(self, Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul)
    }

    /// Whether it must happen even if nothing uses its value.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.ordering == Ordering::Volatile,
            Store(_)
            | Atomic(..)
            | Fence(_)
            | WarpSync
            | Await
            | Barrier
            | GridBarrier
            | Sleep { .. }
            | FailIf(..) => true,
            _ => false,
        }
    }

    /// Whether it observes the writes of other workgroups and the host: an atomic or a volatile load in
    /// global memory.
    pub fn observes_global_memory(self) -> bool {
        match self {
            Op::Load(Access { space, ordering: Ordering::Volatile, .. }) | Op::Atomic(_, _, space) => {
                space.may_be_global()
            }
            _ => false,
        }
    }

    /// Whether it may be the atomic write that signals to other workgroups or to the host.
    pub fn may_publish(self) -> bool {
        match self {
            Op::Store(access) => access.space.may_be_global() && access.ordering == Ordering::Volatile,
            Op::Atomic(_, _, space) => space.may_be_global(),
            _ => self == Op::GridBarrier,
        }
    }

    /// Whether its arguments alone decide its value.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Op::Phi { .. } | Op::Load(_) | Op::Clock)
    }

    /// Whether the operation is convergent: all threads that run in lockstep must reach it together.
    pub fn is_convergent(self) -> bool {
        use Op::*;
        matches!(
            self,
            WriteLane | Shuffle | Relayout(_) | Mma(_) | Fence(_) | WarpSync | Barrier | GridBarrier
        ) || matches!(self, Load(Access { matrices: 1.., .. }))
            || self.has_uniform_result()
    }

    pub(super) fn has_uniform_result(self) -> bool {
        matches!(self, Op::Ballot | Op::NonZero | Op::Any | Op::Occupied | Op::FirstLane | Op::ReadLane)
    }

    /// Whether lanes can get different values from the same arguments.
    pub(super) fn differs_by_lane(self) -> bool {
        match self {
            Op::Special(special) => {
                matches!(special, Special::Lane | Special::ThreadNumber | Special::ThreadIdx(_))
            }
            Op::Load(access) => access.ordering != Ordering::Scalar,
            _ => matches!(
                self,
                Op::LaneBit | Op::WriteLane | Op::Relayout(_) | Op::Mma(_) | Op::Atomic(..) | Op::Clock
            ),
        }
    }
}
