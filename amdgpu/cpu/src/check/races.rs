//! Puts accesses into the history, reports those that race, and passes clocks through atomics.

use std::ops::Range;
use std::sync::PoisonError;

use super::batch::{BatchCheck, Block, Wave};
use super::clock::{Clock, Observer, Stamp};
use super::history::{Company, Entry, Kind, LINE_BYTES, LINES, Link, Visit};
use super::launch::Deed;
use super::page_table::PAGE_BYTES;
use super::probe::Watch;
use super::runs::{Run, Space};
use super::{Action, Location, Problem};
use crate::memory::host;
use crate::{LANES, lock};

/// No variable lies here, so its clock serves the hardware's grid barrier.
const GRID_BARRIER: u64 = 0;

fn stamp(block: &Block, wave: &Wave, time: u32) -> Stamp {
    Stamp { block: block.number, epoch: wave.epoch, time, fences: wave.fences, wave: wave.number, lane: 0 }
}

/// The bits of a line for these bytes of it.
#[inline]
fn bits(start: u64, count: u64) -> u128 {
    u128::MAX >> (LINE_BYTES - count) << start
}

impl Watch<'_, '_> {
    pub fn fence(&mut self) {
        for wave in self.group.active_waves() {
            let state = self.wave_mut(wave.start);
            state.fences = state.fences.saturating_add(1);
        }
    }

    /// Records a run in global or shared memory. For a store, it also writes the `data` of the run's bytes: done
    /// under the page's lock, that lets the next store see whether it writes the same value.
    ///
    /// # Safety
    ///
    /// The run was found by the current probe, and `data` is as long as its bytes.
    #[inline]
    pub unsafe fn record(&mut self, run: &Run, kind: Kind, time: u32, data: Option<&[u8]>) {
        let subwave = usize::from(run.subwave);
        let (site, position) = (self.site(subwave), self.wave_position(subwave));
        let (first_lane, shared) =
            ((self.group.half(subwave) * LANES) as u8 + run.lane, self.group.shared[subwave].start);
        let BatchCheck { blocks, waves, met, .. } = &mut *self.batch;
        let wave = &waves[position];
        let block = &mut blocks[wave.block];
        let now = stamp(block, wave, time);
        let observer =
            Observer { now, barriers_passed: wave.barriers_passed, clocks: [&block.clock, &wave.clock] };
        let had_acquired = observer.has_acquired();
        let Range { start: mut at, end } = run.bytes();
        while at < end {
            let (address, into) = (at - at % LINE_BYTES, at - run.address);
            let count = (address + LINE_BYTES).min(end) - at;
            let (bytes, line) = (bits(at - address, count), (at / LINE_BYTES) as usize % LINES);
            let visit = |enough| {
                let lanes_before = if into == 0 { 0 } else { into as u32 / u32::from(run.size) };
                let start =
                    (run.address + u64::from(lanes_before * u32::from(run.size))).wrapping_sub(address) as i8;
                let stamp = Stamp { lane: first_lane + lanes_before as u8, ..now };
                let (size, company, next) = (run.size, Company::None, Link::default());
                let entry = Entry { bytes, stamp, site, kind, start, size, had_acquired, company, next };
                Visit { address, entry, observer: &observer, enough }
            };
            let mut guard;
            let found = if run.space == Space::Shared {
                let page = &mut block.history[(at / PAGE_BYTES) as usize];
                let lines = page.lines.get_mut().unwrap_or_else(PoisonError::into_inner);
                let is_news = !wave.clock.is_empty() || !page.settled.covers(kind, line, bytes);
                is_news.then_some((lines, &page.settled, Company::Wave, shared + at))
            } else {
                let page = self.launch.history.at(at);
                if had_acquired || !page.settled.covers(kind, line, bytes) {
                    guard = lock(&page.lines);
                    Some((&mut *guard, &page.settled, Company::Block, at))
                } else {
                    None
                }
            };
            if let Some((lines, settled, enough, target)) = found {
                let (visit, data) =
                    (visit(enough), data.map(|data| &data[into as usize..][..count as usize]));
                // SAFETY: the caller's promise.
                unsafe {
                    lines.record(
                        settled,
                        &visit,
                        || data.map_or(0, |data| unchanged(&visit.entry, target, data)),
                        met,
                    );
                    data.into_iter().for_each(|data| store(target, data, run.size));
                }
            }
            at += count;
        }
        if !met.races.is_empty() || !met.sources.is_empty() {
            self.follow_up(run);
        }
    }

    #[inline(never)]
    fn follow_up(&mut self, run: &Run) {
        while let Some((line, old, new)) = self.batch.met.races.pop() {
            let byte = old.bytes.trailing_zeros();
            let deed = |entry: Entry| Deed {
                action: Action::Access { touch: entry.kind.touch(), bytes: entry.size.into() },
                site: entry.site,
                block: entry.stamp.block,
                thread: self.thread(entry.stamp.wave, entry.lane_at(byte).into()),
            };
            let location = self.location(run.space == Space::Shared, line + u64::from(byte));
            self.report(Problem::Race(location), deed(new), Some(deed(old)));
        }
        while let Some(store) = self.batch.met.sources.pop() {
            self.acquire_from_store(run.subwave.into(), &store);
        }
    }

    pub fn location(&self, is_shared: bool, address: u64) -> Location {
        if is_shared {
            Location::Shared { offset: address as u32, size: self.context.grid.shared_bytes }
        } else {
            Location::Global(address)
        }
    }

    /// Any store may be a release, so it is taken for one when an atomic access sees it.
    fn acquire_from_store(&mut self, subwave: usize, store: &Entry) {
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
        self.batch.waves[position].clock = clock;
    }

    /// Before an atomic update. The caller then advances the time.
    pub fn release(&mut self, run: &Run, time: u32) {
        let position = self.wave_position(run.subwave.into());
        let wave = &self.batch.waves[position];
        let block = &mut self.batch.blocks[wave.block];
        if run.space == Space::Shared {
            let release = within_block(stamp(block, wave, time));
            block.shared_clock.join(&wave.clock);
            block.shared_clock.insert(release);
        } else {
            variables(run).for_each(|address| publish(&mut self.launch.clock_at(address), block, wave, time));
        }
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

/// The bytes of those lanes of a store whose `data` is at `target` already.
///
/// # Safety
///
/// The kernel may touch that many bytes there.
unsafe fn unchanged(store: &Entry, target: u64, data: &[u8]) -> u128 {
    let first = store.bytes.trailing_zeros();
    let mut changed_lanes = 0u64;
    for (index, &byte) in (0..).zip(data) {
        // SAFETY: the caller's promise.
        let old = unsafe { host(target + u64::from(index)).read_volatile() };
        changed_lanes |= u64::from(old != byte) << store.lane_at(first + index);
    }
    let kept =
        (first..first + data.len() as u32).filter(|&byte| changed_lanes >> store.lane_at(byte) & 1 == 0);
    kept.fold(0, |all, byte| all | 1 << byte)
}

/// Writes the data of lanes that each store `size` bytes, keeping aligned words and pairs whole.
///
/// # Safety
///
/// As for [`unchanged`].
#[inline]
pub unsafe fn store(target: u64, data: &[u8], size: u8) {
    #[inline(always)]
    unsafe fn in_units<const UNIT: usize>(target: u64, data: &[u8]) {
        for (at, unit) in (target..).step_by(UNIT).zip(data.as_chunks::<UNIT>().0) {
            // SAFETY: the caller's promise.
            unsafe { crate::memory::write(at, unit) };
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            4 if data.len().is_multiple_of(4) => in_units::<4>(target, data),
            8 if data.len().is_multiple_of(8) => in_units::<8>(target, data),
            _ => crate::memory::write(target, data),
        }
    }
}
