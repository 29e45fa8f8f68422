//! The program counters of a wave group's waves.

use std::ptr::NonNull;

use super::program::CompiledBlock;
use super::wave_group::SUBWAVES;

/// Waves that are at the same basic block.
#[derive(Clone, Copy)]
pub struct PcEntry {
    pub block: NonNull<CompiledBlock>,
    pub subwaves: u32,
}

/// The waves that run next, and what they have to know of the others.
pub struct NextWaves {
    pub entry: PcEntry,
    /// The order of the nearest block at which other waves are ready to run.
    pub stop_at: u64,
    /// The [digest](super::liveness::digest) of the registers that the others may still read.
    pub live_elsewhere: u64,
}

/// No entry is empty and no wave is in two, so the array never overflows. The running waves are in none.
pub struct WavePcs {
    entries: [PcEntry; SUBWAVES],
    len: usize,
}

impl WavePcs {
    pub const NONE: Self =
        Self { entries: [PcEntry { block: NonNull::dangling(), subwaves: 0 }; SUBWAVES], len: 0 };

    #[inline]
    pub fn start(&mut self, subwaves: u32, block: NonNull<CompiledBlock>) {
        self.len = 0;
        self.put(subwaves, block);
    }

    #[inline(always)]
    pub fn put(&mut self, subwaves: u32, block: NonNull<CompiledBlock>) {
        if let Some(entry) = self.entries[..self.len].iter_mut().find(|entry| entry.block == block) {
            entry.subwaves |= subwaves;
        } else if subwaves != 0 {
            self.entries[self.len] = PcEntry { block, subwaves };
            self.len += 1;
        }
    }

    pub fn entries(&self) -> &[PcEntry] {
        &self.entries[..self.len]
    }

    /// Takes out those of the `pending` waves that are at the lowest address.
    ///
    /// # Safety
    ///
    /// The blocks that were put here are still alive.
    #[inline(always)]
    pub unsafe fn take_next(&mut self, pending: u32) -> Option<NextWaves> {
        // SAFETY: the caller's promise.
        let block = |entry: &PcEntry| unsafe { entry.block.as_ref() };
        let entries = self.entries[..self.len].iter().enumerate();
        let candidates = entries.filter(|(_, entry)| entry.subwaves & pending != 0);
        let (index, &first) = candidates.min_by_key(|(_, entry)| block(entry).order)?;
        self.entries[index].subwaves &= !pending;
        if first.subwaves & !pending == 0 {
            self.len -= 1;
            self.entries[index] = self.entries[self.len];
        }
        let entry = PcEntry { subwaves: first.subwaves & pending, ..first };
        let mut next = NextWaves { entry, stop_at: u64::MAX, live_elsewhere: 0 };
        for other in &self.entries[..self.len] {
            next.live_elsewhere |= block(other).live_vectors;
            if other.subwaves & pending != 0 {
                next.stop_at = next.stop_at.min(block(other).order);
            }
        }
        Some(next)
    }
}
