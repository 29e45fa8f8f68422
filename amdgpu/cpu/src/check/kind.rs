//! The kinds of access, and which of them race.

use super::Touch;

/// What an access is, as far as machine code shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// The read that gives a loop of compare-and-swap its first guess.
    Guess,
    /// Also an update that changes nothing.
    AtomicRead,
    /// It may be an atomic store, which most targets do not mark.
    Write,
    AtomicWrite,
    /// Unordered writes of one value.
    AgreedWrite,
    /// Atomic arithmetic.
    Update,
    Swap,
    CompareSwap,
}

impl Kind {
    pub fn is_store(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite | Self::AgreedWrite)
    }

    pub fn acquires(self) -> bool {
        matches!(self, Self::AtomicRead | Self::Update | Self::Swap | Self::CompareSwap)
    }

    pub fn touch(self) -> Touch {
        match self {
            Self::Read => Touch::Read,
            Self::Guess | Self::AtomicRead => Touch::AtomicRead,
            Self::Write | Self::AgreedWrite => Touch::Write,
            Self::AtomicWrite | Self::Update | Self::Swap | Self::CompareSwap => Touch::Atomic,
        }
    }

    /// A store does not conflict with what waits for a flag or takes a lock, because it may be that flag's or lock's.
    #[inline]
    pub fn conflicts_with(self, other: Self) -> bool {
        use Kind::*;
        let conflicts = |pair| {
            matches!(
                pair,
                (Read, Write | AtomicWrite | Update | Swap)
                    | (Guess, Write)
                    | (Write, Write | AtomicWrite | AgreedWrite | Update)
                    | (AgreedWrite, Update)
            )
        };
        conflicts((self, other)) || conflicts((other, self))
    }
}
