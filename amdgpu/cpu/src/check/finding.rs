//! What a checked launch reports: its mistakes, and the memory that it touched.

use std::ops::Range;
use std::sync::Arc;

use crate::grid::coordinates;
use lazyhip_isa::ops::Register;

#[derive(Clone, Debug, Default)]
pub struct LaunchReport {
    /// One for each kind of problem and pair of places, in the order in which they were first seen.
    pub findings: Vec<Finding>,
    /// In the order of their addresses, and disjoint. Where a byte was touched in several ways, the one that comes
    /// first in [`Touch`] stands for all.
    pub footprint: Vec<Extent>,
    pub witnesses: Arc<Witnesses>,
}

/// The threads that made a footprint. They are kept apart, since one extent is usually the work of many.
#[derive(Debug, Default)]
pub struct Witnesses {
    /// In the order of their addresses.
    pub(super) stretches: Vec<Stretch>,
    pub(super) blocks: [u32; 3],
    pub(super) block_size: [u32; 3],
}

/// From `start` on, each thread of a block touched the next `stride` bytes, but those of the first begin `skipped` bytes
/// earlier. The last two fields are as in a [`Sweep`](super::sweep::Sweep).
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub start: u64,
    pub block: u32,
    pub thread: u16,
    pub stride: u8,
    pub skipped: i16,
    pub period: u16,
    pub block_step: u32,
}

impl Stretch {
    /// The block and the thread.
    fn maker_at(&self, address: u64) -> (u64, u64) {
        let access =
            (address - self.start).saturating_add_signed(self.skipped.into()) / u64::from(self.stride);
        let round = access.checked_div(self.period.into()).unwrap_or(0);
        (
            u64::from(self.block) + round * u64::from(self.block_step),
            u64::from(self.thread) + access - round * u64::from(self.period),
        )
    }

    /// Whether it says the same of `next`'s bytes as that does.
    pub(super) fn runs_into(&self, next: &Self) -> bool {
        let position =
            |of: &Self| i64::from(of.thread) * i64::from(of.stride) + i64::from(of.skipped) - of.start as i64;
        (self.block, self.stride, position(self)) == (next.block, next.stride, position(next))
            && next.skipped >= 0
            && (self.period, next.period) == (0, 0)
    }
}

impl Witnesses {
    /// The block and the thread that touched a byte of the footprint, at its extent's place.
    pub fn at(&self, address: u64) -> Option<([u32; 3], [u32; 3])> {
        let stretch =
            self.stretches[..self.stretches.partition_point(|stretch| stretch.start <= address)].last()?;
        let (block, thread) = stretch.maker_at(address);
        Some((coordinates(block, self.blocks), coordinates(thread, self.block_size)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub problem: Problem,
    /// The place to mend. With `problem` and `other`, it describes the first occurrence.
    pub event: Event,
    /// Each problem says what this is.
    pub other: Option<Event>,
    /// How often it happened. Threads that make one access together may count as one.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Some byte of the access that starts here lies in no live allocation, or outside the block's shared memory.
    /// From the first such byte on, it reads zero and writes nothing. There is no other event.
    OutOfBounds(Location),
    /// The event read memory that nothing had written, and the other one depended on the value.
    Unwritten(Location),
    /// Nothing orders the event and the other, earlier access to this byte.
    Race(Location),
    /// The event is a thread at a barrier. The other is a thread of its block that went to another barrier instead.
    SkippedBarrier,
    /// The event uses this register before the wait for the other event, which loads it.
    MissingWait(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Global(u64),
    /// In a block that has `size` bytes of shared memory.
    Shared {
        offset: u32,
        size: u32,
    },
}

/// Something that one thread did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub action: Action,
    pub place: Place,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Access {
        touch: Touch,
        bytes: u32,
    },
    Barrier,
    /// An instruction took a register as an operand.
    Operand,
    /// An instruction began to load a register.
    Load,
    /// A value decided which way the thread went.
    Branch,
    /// A value was part of an address.
    Address,
    /// A value, or something computed from it, was stored in global memory or went into an atomic update.
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Touch {
    Write,
    /// An atomic update, or a store that the code marks as atomic or volatile.
    Atomic,
    Read,
    /// An atomic or volatile load.
    AtomicRead,
}

/// An instruction, and how it was reached. Offsets count from the start of the image, as its symbols and debug lines do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub offset: u64,
    /// The call instructions that led there, innermost first. Unoptimised code calls even `atomicAdd`.
    pub callers: Vec<u64>,
}

/// Bytes of global memory that one instruction touched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub bytes: Range<u64>,
    pub touch: Touch,
    pub place: Arc<Place>,
}
