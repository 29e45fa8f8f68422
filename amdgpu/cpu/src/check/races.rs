//! Puts accesses into the history, and reports those that race.

use std::ops::Range;
use std::sync::PoisonError;

use super::batch::BatchCheck;
use super::calls::Site;
use super::clock::{Clock, Observer, Stamp};
use super::history::{Company, Encounters, Entry, LINE_BYTES, Visit};
use super::kind::Kind;
use super::launch::Deed;
use super::page::{Page, Sweep, cut};
use super::page_table::{PAGE_BYTES, PageTable};
use super::probe::Watch;
use super::releases::stamp;
use super::runs::Run;
use super::spaces::Space;
use super::{Action, Location, Problem};
use crate::memory::host;
use crate::{LANES, lock};
use lazyhip_isa::WaveSize;

/// Stores this close to what their block loads atomically, and of that size, are taken for atomic ones.
const FLAGS_REACH: u64 = 1024;
/// The most reads that a block puts off.
const MAX_READS: usize = 2048;

/// Between two barriers, most kernels only read shared memory or only write it. Reads cannot race with each other, so
/// they are merely listed until something else comes, and the next barrier usually drops them unseen.
#[derive(Default)]
pub struct Reads {
    listed: Vec<(Run, Site, Stamp)>,
    /// Whether the block's history is in use.
    is_closed: bool,
}

impl Reads {
    /// Keeps only those of `epoch`.
    pub fn clear(&mut self, epoch: Option<u32>, is_history_empty: bool) {
        self.listed.retain(|(_, _, stamp)| Some(stamp.epoch) == epoch);
        self.is_closed = !is_history_empty;
    }
}

/// The history of one kind of memory.
enum History<'a> {
    Global(&'a PageTable<Page>),
    /// With the host's address of the memory.
    Shared(&'a mut [Page], u64),
}

/// A run that has no gaps.
struct Access<'a> {
    run: Run,
    kind: Kind,
    site: Site,
    /// Its stamp has the run's first lane.
    observer: Observer<'a>,
    wave_size: WaveSize,
}

impl Access<'_> {
    /// # Safety
    ///
    /// If there is `data`, the kernel may write the run's bytes, and it is as long as they are.
    #[inline(always)]
    unsafe fn enter(&self, history: &mut History, data: Option<&[u8]>, met: &mut Encounters) {
        let Self { run, kind, site, ref observer, wave_size } = *self;
        let (had_acquired, size) = (observer.has_acquired(), run.size);
        let stride = if run.lanes == 1 || run.stride == 0 { size } else { run.stride as u8 };
        let data_of = |bytes: &Range<u64>| {
            Some(&data?[(bytes.start - run.address) as usize..(bytes.end - run.address) as usize])
        };
        for bytes in cut(run.bytes(), PAGE_BYTES) {
            let mut guard;
            let (accesses, settled, enough, base) = match history {
                History::Shared(pages, base) => {
                    let Page { accesses, settled } = &mut pages[(bytes.start / PAGE_BYTES) as usize];
                    (
                        accesses.get_mut().unwrap_or_else(PoisonError::into_inner),
                        &*settled,
                        Company::Wave,
                        *base,
                    )
                }
                History::Global(pages) => {
                    let Page { accesses, settled } = pages.at(bytes.start);
                    if !had_acquired && cut(bytes.clone(), LINE_BYTES).all(|part| settled.covers(kind, &part))
                    {
                        continue;
                    }
                    guard = lock(accesses);
                    (&mut *guard, settled, Company::Block, 0)
                }
            };
            let (start, end, lead) = (bytes.start, bytes.end, (bytes.start - run.address) as u16);
            let sweep = Sweep {
                start,
                end,
                lead,
                stamp: observer.now,
                site,
                kind,
                size,
                stride,
                had_acquired,
                wave_size,
            };
            if let Some(lines) = accesses.add(&sweep) {
                for part in cut(start..end, LINE_BYTES) {
                    let visit = Visit {
                        address: part.start - part.start % LINE_BYTES,
                        entry: sweep.entry(&part),
                        observer,
                        enough,
                    };
                    // SAFETY: the caller's promise.
                    let unchanged = |data| unsafe { unchanged(&visit.entry, base + part.start, data) };
                    lines.record(settled, &visit, || data_of(&part).map_or(0, unchanged), met);
                }
            }
            // SAFETY: the caller's promise.
            data_of(&bytes).into_iter().for_each(|data| unsafe { store(base + start, data, size) });
        }
    }
}

impl Watch<'_, '_> {
    /// Records a load or an atomic in global or shared memory.
    #[inline(always)]
    pub fn record(&mut self, run: &Run, kind: Kind, time: u32) {
        let (subwave, position) = (usize::from(run.subwave), self.wave_position(run.subwave.into()));
        let wave = &self.batch.waves[position];
        let block = &mut self.batch.blocks[wave.block];
        let is_shared = run.space == Space::Shared;
        if is_shared && kind == Kind::Read && !block.reads.is_closed && block.reads.listed.len() < MAX_READS {
            let now = Stamp { lane: (self.group.half(subwave) * LANES) as u8, ..stamp(block, wave, time) };
            return block.reads.listed.push((
                *run,
                Site { offset: self.offset, frame: wave.calls.frame },
                now,
            ));
        }
        let Range { start, end } = run.bytes();
        if start / LINE_BYTES == (end - 1) / LINE_BYTES
            && wave.clock.is_empty()
            && (is_shared || block.clock.is_empty())
        {
            let page = if is_shared {
                &block.history[(start / PAGE_BYTES) as usize]
            } else {
                self.launch.history.at(start)
            };
            if page.settled.covers(kind, &(start..end)) {
                return;
            }
        }
        self.record_unsettled(run, kind, time);
    }

    #[inline(never)]
    fn record_unsettled(&mut self, run: &Run, kind: Kind, time: u32) {
        // SAFETY: there is no data.
        unsafe { self.enter(run, kind, time, None) }
    }

    /// Records a store, and writes its `data`. Done under the page's lock, that lets the next store see whether it
    /// writes the same value.
    ///
    /// # Safety
    ///
    /// The run was found by the current probe, and `data` is as long as its bytes.
    #[inline(never)]
    pub unsafe fn record_store(&mut self, run: &Run, kind: Kind, time: u32, data: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe { self.enter(run, kind, time, Some(data)) }
    }

    #[inline(always)]
    unsafe fn enter(&mut self, run: &Run, kind: Kind, time: u32, data: Option<&[u8]>) {
        let subwave = usize::from(run.subwave);
        let (site, position, first_lane) =
            (self.site(subwave), self.wave_position(subwave), (self.group.half(subwave) * LANES) as u8);
        let BatchCheck { blocks, waves, met, .. } = &mut *self.batch;
        let wave = &waves[position];
        let block = &mut blocks[wave.block];
        let (now, wave_size) = (stamp(block, wave, time), self.group.wave_size);
        let mut history = History::Global(&self.launch.history);
        if run.space == Space::Shared {
            history = History::Shared(&mut block.history, self.group.shared[subwave].start);
            if !std::mem::replace(&mut block.reads.is_closed, true) {
                enter_listed(&mut block.reads, &mut history, wave_size, met);
            }
        }
        for run in run.without_gaps() {
            let now = Stamp { lane: first_lane + run.lane, ..now };
            let observer =
                Observer { now, barriers_passed: wave.barriers_passed, clocks: [&block.clock, &wave.clock] };
            // SAFETY: the caller's promise. A store has no gaps.
            unsafe { Access { run, kind, site, observer, wave_size }.enter(&mut history, data, met) };
        }
        if !met.races.is_empty() || !met.sources.is_empty() {
            self.follow_up(run);
        }
    }

    #[inline(never)]
    fn follow_up(&mut self, run: &Run) {
        let marks_atomics = self.context.grid.program.initial.isa.marks_atomics();
        while let Some((line, old, new)) = self.batch.met.races.pop() {
            let byte = old.bytes.trailing_zeros();
            let (polled, size) = self.block(run.subwave.into()).polled;
            let are_flags = [old, new].iter().all(|entry| entry.kind.is_store() && entry.size == size);
            if are_flags
                && run.space != Space::Shared
                && polled.abs_diff(line) < FLAGS_REACH
                && !marks_atomics
            {
                continue;
            }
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
}

#[inline(never)]
fn enter_listed(reads: &mut Reads, history: &mut History, wave_size: WaveSize, met: &mut Encounters) {
    let nothing = Clock::default();
    for (run, site, stamp) in reads.listed.drain(..) {
        for run in run.without_gaps() {
            let now = Stamp { lane: stamp.lane + run.lane, ..stamp };
            let observer = Observer { now, barriers_passed: stamp.epoch, clocks: [&nothing; 2] };
            // SAFETY: there is no data.
            unsafe { Access { run, kind: Kind::Read, site, observer, wave_size }.enter(history, None, met) };
        }
    }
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
