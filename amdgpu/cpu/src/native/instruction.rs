//! The instructions of a trace, in SSA form. Most are one instruction of x86.

use super::frame::Footprint;
use super::x86::Opcode;
use lazyhip_isa::ops::Register;

/// An instruction, and the value that it gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub u32);

impl Node {
    pub const NONE: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A scalar whose upper 32 bits are zero, so it is a `Long` too.
    Word,
    Long,
    /// A *chunk* of a wave's lanes: a word for each of as many as fill a SIMD vector.
    Vector,
    /// A flag for each lane of a chunk.
    Mask,
}

/// Where the wave group keeps a scalar register, or one chunk of a vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Home {
    pub register: Register,
    pub chunk: u8,
}

/// A scalar is shifted modulo its bits. A vector's lanes must be shifted by less than 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Add,
    Sub,
    Mul,
    And,
    /// `!a & b`.
    AndNot,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftSigned,
}

/// Of one scalar. A count of the zeros in zero gives the number of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    LowWord,
    SignExtend,
}

/// The numbers are x86's condition codes. Below and above are for unsigned integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Below = 2,
    NotBelow = 3,
    Equal = 4,
    NotEqual = 5,
    NotAbove = 6,
    Above = 7,
    Less = 12,
    NotLess = 13,
    NotGreater = 14,
    Greater = 15,
}

impl Relation {
    pub fn negated(self) -> Self {
        use Relation::*;
        let pairs =
            [(Below, NotBelow), (Equal, NotEqual), (Above, NotAbove), (Less, NotLess), (Greater, NotGreater)];
        let other = |(one, other)| if self == one { Some(other) } else { (self == other).then_some(one) };
        pairs.into_iter().find_map(other).unwrap_or(self)
    }

    pub fn holds(self, ty: Type, a: u64, b: u64) -> bool {
        let signed = |bits: u64| if ty == Type::Long { bits as i64 } else { i64::from(bits as i32) };
        match self {
            Self::Below => a < b,
            Self::Equal => a == b,
            Self::Above => a > b,
            Self::Less => signed(a) < signed(b),
            Self::Greater => signed(a) > signed(b),
            _ => !self.negated().holds(ty, a, b),
        }
    }
}

/// A store to one of these changes nothing in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Shared,
    Private,
    Frame,
}

/// What a load or store moves. Its first argument is the address, and a store's second is the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// This many bytes of a scalar.
    Scalar(u8),
    /// This many bytes at the start of a vector.
    Vector(u8),
    /// Loads one word into every lane.
    Broadcast,
    /// Loads the second argument's `n`th four words, and keeps its others.
    Quad(u8),
    /// Loads a word at each of the second argument's offsets, in the lanes of the third. The others get zero.
    Gather,
    /// Stores the lanes of the third argument.
    Masked,
    /// Stores a whole vector past the cache if the third argument is zero, which it may be only at an aligned address.
    NonTemporal,
    /// For each set bit of the second argument, stores this many bytes of that lane. The frame's first row has
    /// the lanes' offsets, and the next rows their words.
    EachLane(u8),
    /// Likewise, but adds a word to what is there.
    AddEachLane,
}

/// An index into [`Trace::exits`](super::translate::Trace::exits).
pub type ExitNumber = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Nothing,
    /// What a register holds when the trace, or this round of its loop, begins.
    Input(Home),
    /// The frame's address.
    Frame,
    /// The frame's field at this offset, which stays the same while a wave runs.
    Field(i32),
    Number(u64),
    /// An index into the graph's constant vectors.
    Lanes(u32),
    Mask(u16),

    Integer(Integer, Type),
    Unary(Unary, Type),
    /// 1 if the relation holds between two scalars, and otherwise 0.
    Test(Relation, Type),
    /// The third argument if it holds, and otherwise the fourth.
    Choose(Relation, Type),
    /// With an immediate byte, if the opcode takes one.
    Simd(Opcode, u8),
    /// Likewise, and it gives a mask.
    Compare(Opcode, u8),
    /// The second argument in the lanes of the first, which is a mask, and the third in the others.
    Select,
    /// Makes every NaN of a vector the one that the interpreter gives.
    Canonical {
        is_double: bool,
    },
    /// A vector with all ones in the lanes of a mask.
    Ones,
    /// A mask as a word.
    Bits,
    /// A word's low bits as a mask.
    Unpack,
    Splat,
    /// A vector's first lane.
    First,
    /// Loads with the same `epoch` have no store to their space between them.
    Load {
        space: Space,
        transfer: Transfer,
        displacement: i32,
        epoch: u32,
    },

    Store {
        space: Space,
        transfer: Transfer,
        displacement: i32,
    },
    /// Applies the [`RowLoop`](crate::arithmetic::lanewise::RowLoop) at this address to the frame's rows.
    Call(usize),
    /// At this displacement from an address, which need not be a good one.
    Prefetch(i32),
    ExitIf(Relation, Type, ExitNumber),
    /// Exits if either of two masks has a lane.
    ExitIfAny(ExitNumber),
    /// Exits unless the bytes from `first` to `end` past the first argument, which is signed, lie between zero and the
    /// second.
    Within {
        first: i32,
        end: i32,
        exit: ExitNumber,
    },
    /// Exits unless the kernel may touch these bytes past the first argument. Their site then has a range in the frame.
    /// It does nothing if it has a second argument, and that is zero.
    Locate(Footprint, ExitNumber),

    // Only a schedule has these.
    Write(Home),
    /// Ends an exit's instructions.
    Leave(ExitNumber),
    LoopHead,
    Repeat,
}

impl Kind {
    pub fn exit(self) -> Option<ExitNumber> {
        match self {
            Self::ExitIf(.., exit)
            | Self::Within { exit, .. }
            | Self::Locate(_, exit)
            | Self::ExitIfAny(exit) => Some(exit),
            _ => None,
        }
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Store { .. } | Self::Call(_) | Self::Prefetch(_)) || self.exit().is_some()
    }

    /// Whether its value is at hand anywhere, with no instruction of its own.
    pub fn is_leaf(self) -> bool {
        use Kind::*;
        matches!(self, Nothing | Input(_) | Frame | Field(_) | Number(_) | Lanes(_) | Mask(_))
    }

    /// That of its value, if it has one.
    pub fn ty(self) -> Option<Type> {
        use Kind::*;
        Some(match self {
            Input(Home { register: Register::Scalar(_), .. }) | Test(..) | Bits | First => Type::Word,
            Frame
            | Field(_)
            | Number(_)
            | Unary(..)
            | Choose(..)
            | Load { transfer: Transfer::Scalar(_), .. } => Type::Long,
            Input(_) | Lanes(_) | Simd(..) | Select | Canonical { .. } | Ones | Splat | Load { .. } => {
                Type::Vector
            }
            Mask(_) | Compare(..) | Unpack => Type::Mask,
            Integer(_, ty) => ty,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub kind: Kind,
    /// Those that it lacks are [`Node::NONE`].
    pub arguments: [Node; 4],
}

impl Instruction {
    pub fn new(kind: Kind, given: &[Node]) -> Self {
        Self { kind, arguments: std::array::from_fn(|index| given.get(index).copied().unwrap_or_default()) }
    }

    pub fn used(self) -> impl Iterator<Item = Node> {
        self.arguments.into_iter().filter(|&argument| argument != Node::NONE)
    }
}
