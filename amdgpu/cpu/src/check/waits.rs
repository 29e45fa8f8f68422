//! Finds a register that is used while a load into it may still be outstanding.

use std::collections::VecDeque;
use std::ops::Range;

use super::calls::Site;
use super::launch::Deed;
use super::probe::Watch;
use super::{Action, Problem};
use crate::simd::each;
use crate::wave_group::SUBWAVES;
use lazyhip_isa::encoding::Queue;
use lazyhip_isa::ops::Register;

/// No counter goes higher, so a wave stalls until it has fewer instructions outstanding. Assembly relies on that.
const MAX_OUTSTANDING: u8 = 63;
const MAX_SHARED_ON_GFX9: u8 = 15;

/// The outstanding memory instructions of a wave group.
pub struct Loads {
    /// As in [`Queue::ALL`], oldest first.
    queues: [VecDeque<Outstanding>; 3],
    /// For each register, the subwaves that have not waited for it, and its latest load.
    loading: [u8; Register::SLOTS],
    loaded_at: [Site; Register::SLOTS],
    /// For each queue, a [`digest`] that has at least the registers that it is loading.
    digests: [u64; 3],
}

struct Outstanding {
    subwaves: u8,
    /// The slots of the registers that it loads.
    results: Range<u16>,
}

/// Sums up some registers' slots. Two sets whose digests have no bit in common have no register in common.
#[inline(always)]
pub fn digest(slots: impl Iterator<Item = u16>) -> u64 {
    slots.fold(0, |all, slot| all | 1 << (slot % 64))
}

impl Default for Loads {
    fn default() -> Self {
        Self { queues: Default::default(), loading: [0; _], loaded_at: [Site::default(); _], digests: [0; _] }
    }
}

impl Loads {
    pub fn clear(&mut self) {
        self.queues.iter_mut().for_each(VecDeque::clear);
        self.loading.fill(0);
        self.digests = [0; _];
    }

    #[inline(always)]
    pub fn is_loading(&self, slots: &[u16], their_digest: u64, subwaves: u32) -> bool {
        self.digests.iter().fold(0, |all, digest| all | digest) & their_digest != 0
            && slots.iter().fold(0, |all, &slot| all | self.loading[usize::from(slot)]) & subwaves as u8 != 0
    }

    #[inline(always)]
    pub fn issue(&mut self, queue: Queue, subwaves: u32, results: Range<u16>, site: Site) {
        if self.queues[queue as usize].len() >= 2 * SUBWAVES * usize::from(MAX_OUTSTANDING) {
            self.wait(queue, u32::MAX, MAX_OUTSTANDING);
        }
        for slot in results.clone().map(usize::from) {
            self.loading[slot] |= subwaves as u8;
            self.loaded_at[slot] = site;
        }
        self.digests[queue as usize] |= digest(results.clone());
        self.queues[queue as usize].push_back(Outstanding { subwaves: subwaves as u8, results });
    }

    /// Completes all but the latest `count` instructions of each of `subwaves`.
    #[inline(always)]
    pub fn wait(&mut self, queue: Queue, subwaves: u32, count: u8) {
        let outstanding = &mut self.queues[queue as usize];
        if outstanding.len() <= count.into() {
            return;
        }
        if outstanding.iter().all(|instruction| instruction.subwaves == subwaves as u8) {
            while outstanding.len() > count.into()
                && let Some(done) = outstanding.pop_front()
            {
                done.results.for_each(|slot| self.loading[usize::from(slot)] &= !done.subwaves);
            }
        } else {
            self.wait_apart(queue, subwaves, count);
        }
        if self.queues[queue as usize].is_empty() {
            self.digests[queue as usize] = 0;
        }
    }

    /// The same, for subwaves that have not issued the same instructions.
    #[inline(never)]
    fn wait_apart(&mut self, queue: Queue, subwaves: u32, count: u8) {
        let queue = &mut self.queues[queue as usize];
        let mut later = [0u16; SUBWAVES];
        for instruction in queue.iter_mut().rev() {
            let is_due = |subwave: usize| u8::from(later[subwave] >= count.into()) << subwave;
            let done = (0..SUBWAVES).fold(0, |all, subwave| all | is_due(subwave))
                & instruction.subwaves
                & subwaves as u8;
            later = each(|subwave| later[subwave] + u16::from(instruction.subwaves >> subwave & 1));
            instruction.subwaves &= !done;
            instruction.results.clone().for_each(|slot| self.loading[usize::from(slot)] &= !done);
        }
        queue.retain(|instruction| instruction.subwaves != 0);
    }
}

impl Watch<'_, '_> {
    /// Reports the first of the operands that is still loading. Later uses of them are the same mistake.
    #[cold]
    pub fn report_missing_wait(&mut self, slots: &[u16]) {
        let is_gfx9 = self.context.grid.program.initial.isa.generation.is_gfx9();
        let loads = &mut self.batch.groups[self.group.index].loads;
        loads.wait(Queue::Vector, self.group.active, MAX_OUTSTANDING);
        loads.wait(
            Queue::Shared,
            self.group.active,
            if is_gfx9 { MAX_SHARED_ON_GFX9 } else { MAX_OUTSTANDING },
        );
        for wave in self.group.active_waves() {
            let (loads, subwaves) =
                (&mut self.batch.groups[self.group.index].loads, self.group.wave_of(wave.start) as u8);
            let mut slots = slots.iter().map(|&slot| usize::from(slot));
            let Some(slot) = slots.clone().find(|&slot| loads.loading[slot] & subwaves != 0) else {
                continue;
            };
            slots.by_ref().for_each(|slot| loads.loading[slot] &= !subwaves);
            let site = loads.loaded_at[slot];
            let user = self.deed(Action::Operand, wave.start, self.group.first_lane_of_wave(wave.start));
            let load = Deed { action: Action::Load, site, ..user };
            self.report(Problem::MissingWait(Register::in_slot(slot)), user, Some(load));
        }
    }
}
