//! Which copies and fills the host waits for, and which other devices they are ordered with.
//!
//! HIP's names promise less than AMD's runtime does, and programs have come to count on the runtime. These rules
//! are read from its source, in `ihipMemcpy` and `ihipMemset`.

use std::sync::atomic::Ordering::Relaxed;

use super::Timing;
use crate::abi::Abi;
use crate::runtime::memory::{Allocation, AllocationKind, FINE_GRAINED, UNCACHED};

/// The device that holds each side of a copy, where that is device memory.
fn owners(sides: [Option<&Allocation>; 2]) -> [Option<usize>; 2] {
    sides.map(|side| side.filter(|memory| memory.kind == AllocationKind::Device).map(|memory| memory.device))
}

impl Timing {
    fn is_async(self) -> bool {
        matches!(self, Self::Async(_))
    }

    /// A side with no allocation is pageable memory.
    pub(super) fn waits_for_copy(self, abi: Abi, sides: [Option<&Allocation>; 2]) -> bool {
        match owners(sides) {
            // The program may reuse pageable memory as soon as the call returns, whatever the call's name.
            _ if sides.iter().any(Option::is_none) => true,
            [None, None] => true,
            _ if sides.iter().flatten().all(|side| side.is_synchronous.load(Relaxed)) => !self.is_async(),
            [Some(to), Some(from)] if to == from && abi.is_at_least(5, 6) => false,
            _ => !self.is_async(),
        }
    }

    /// The devices whose null streams a copy takes its place in, besides its own stream.
    pub(super) fn null_streams_of_copy(self, sides: [Option<&Allocation>; 2]) -> [Option<usize>; 2] {
        match owners(sides) {
            [to, from] if to == from => [to, None],
            [Some(_), Some(_)] if self.is_async() => [None; 2],
            owners => owners,
        }
    }

    /// `base` is the pointer that the program gave.
    pub(super) fn waits_for_fill(self, abi: Abi, memory: &Allocation, base: u64) -> bool {
        match (memory.kind, self.is_async()) {
            // The host sees ordinary device memory only through the streams.
            (AllocationKind::Device, false) => {
                let is_coherent = memory.flags == FINE_GRAINED || memory.flags == UNCACHED && abi.major < 7;
                is_coherent
                    || memory.is_synchronous.load(Relaxed)
                    || memory.range.start != base
                    || !abi.is_at_least(5, 4)
            }
            (_, false) => true,
            (AllocationKind::Device, true) => false,
            // AMD's runtime fills these in the calling thread.
            (AllocationKind::Managed, true) => !abi.is_at_least(5, 4),
            (AllocationKind::Pinned | AllocationKind::Registered, true) => abi.major < 7,
        }
    }
}
