//! Passes clocks from wave to wave through atomics, flags and the grid barrier.

use std::ops::Range;

use super::batch::{Block, Wave};
use super::clock::{Clock, Stamp};
use super::history::Entry;
use super::probe::Watch;
use super::runs::Run;
use super::spaces::Space;

/// No variable lies here, so its clock serves the hardware's grid barrier.
const GRID_BARRIER: u64 = 0;

#[inline]
pub fn stamp(block: &Block, wave: &Wave, time: u32) -> Stamp {
    Stamp { block: block.number, epoch: wave.epoch, time, fences: wave.fences, wave: wave.number, lane: 0 }
}

impl Watch<'_, '_> {
    pub fn fence(&mut self) {
        for wave in self.group.active_waves() {
            let state = self.wave_mut(wave.start);
            state.fences = state.fences.saturating_add(1);
        }
    }

    /// Any store may be a release, so it is taken for one when an atomic access sees it.
    pub fn acquire_from_store(&mut self, subwave: usize, store: &Entry) {
        let (position, own_block) = (self.wave_position(subwave), self.block(subwave).number);
        let mut clock = std::mem::take(&mut self.batch.waves[position].clock);
        let Wave { block, number, barriers_passed, .. } = self.batch.waves[position];
        if store.stamp.block != own_block {
            if store.had_acquired {
                clock.include_all_until(store.stamp.time);
            }
            if clock.insert(store.stamp) {
                self.launch.advance_time();
            }
        } else if store.stamp.wave != number && store.stamp.epoch >= barriers_passed {
            let is_source = |wave: &&Wave| (wave.block, wave.number) == (block, store.stamp.wave);
            self.batch.waves.iter().find(is_source).into_iter().for_each(|source| clock.join(&source.clock));
            clock.insert(within_block(store.stamp));
        }
        self.batch.has_acquired |= !clock.is_empty();
        self.batch.waves[position].clock = clock;
    }

    /// Before an atomic update. The caller then advances the time.
    pub fn release(&mut self, run: &Run, time: u32) {
        let subwave = usize::from(run.subwave);
        if run.space == Space::Shared {
            return self.release_to_block(subwave, time);
        }
        let (block, wave) = (self.block(subwave), self.wave(subwave));
        variables(run).for_each(|address| publish(&mut self.launch.clock_at(address), block, wave, time));
    }

    /// Likewise, for one in shared memory.
    pub fn release_to_block(&mut self, subwave: usize, time: u32) {
        let wave = &self.batch.waves[self.wave_position(subwave)];
        let block = &mut self.batch.blocks[wave.block];
        let release = within_block(stamp(block, wave, time));
        block.shared_clock.join(&wave.clock);
        block.shared_clock.insert(release);
    }

    /// After an atomic access whose result the wave gets.
    pub fn acquire(&mut self, run: &Run) {
        let position = self.wave_position(run.subwave.into());
        let wave = &mut self.batch.waves[position];
        if run.space == Space::Shared {
            wave.clock.join(&self.batch.blocks[wave.block].shared_clock);
        } else {
            variables(run).for_each(|address| wave.clock.join(&self.launch.clock_at(address)));
        }
        self.batch.has_acquired |= !wave.clock.is_empty();
    }

    pub fn arrive_at_grid(&mut self) {
        let time = self.launch.time();
        for wave in self.group.active_waves() {
            publish(
                &mut self.launch.clock_at(GRID_BARRIER),
                self.block(wave.start),
                self.wave(wave.start),
                time,
            );
        }
        self.launch.advance_time();
    }

    pub fn depart_from_grid(&mut self) {
        let clock = self.launch.clock_at(GRID_BARRIER);
        self.group.active_waves().for_each(|wave| self.wave_mut(wave.start).clock.join(&clock));
        self.batch.has_acquired = true;
    }
}

fn publish(clock: &mut Clock, block: &Block, wave: &Wave, time: u32) {
    clock.join(&block.clock);
    clock.join(&wave.clock);
    clock.insert(stamp(block, wave, time));
}

/// A release to the wave's own block shows no fence. Whoever passes it on to other blocks answers for that.
fn within_block(release: Stamp) -> Stamp {
    Stamp { fences: release.fences.saturating_add(1), ..release }
}

/// The words of a run. One of a pair can be updated alone, and so has a clock of its own.
fn variables(run: &Run) -> impl Iterator<Item = u64> {
    let Range { start, end } = run.bytes();
    (start & !3..end).step_by(4)
}
