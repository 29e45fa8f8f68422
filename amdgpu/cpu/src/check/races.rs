//! Puts accesses into the history, and reports those that race.

use std::sync::PoisonError;

use super::batch::BatchCheck;
use super::calls::Site;
use super::clock::{Clock, Observer, Stamp};
use super::deferred::{Deferred, MAX_RUNS};
use super::history::{Company, Encounters, Entry, LINE_BYTES, Lines, Visit};
use super::kind::Kind;
use super::launch::Deed;
use super::page::{Home, Page, cut};
use super::page_table::{PAGE_BYTES, PageTable};
use super::probe::Watch;
use super::releases::stamp;
use super::runs::Run;
use super::spaces::Space;
use super::sweep::{Manner, Sweep};
use super::{Action, Location, Problem};
use crate::memory::host;
use crate::simd::Simd;
use crate::{LANES, lock};
use lazyhip_isa::WaveSize;

/// Stores this close to what their block loads atomically, and of that size, are taken for atomic ones.
const FLAGS_REACH: u64 = 1024;

/// The history of one kind of memory.
enum History<'a> {
    Global(&'a PageTable<Page>),
    /// With the host's address of the memory.
    Shared(&'a mut [Page], u64),
}

/// A run that has no gaps, as the sweep of one wave.
struct Access<'a> {
    sweep: Sweep,
    /// As in an [`Observer`].
    barriers_passed: u32,
    clocks: [&'a Clock; 2],
}

impl<'a> Access<'a> {
    /// The observer's stamp has the first lane of the run's subwave.
    #[inline(always)]
    fn new(run: &Run, kind: Kind, site: Site, observer: Observer<'a>, wave_size: WaveSize) -> Self {
        let (Observer { now, barriers_passed, clocks }, size) = (observer, run.size);
        let (accesses, stride) =
            if run.stride == 0 || run.lanes == 1 { (1, size) } else { (run.lanes, run.stride as u8) };
        let had_acquired = observer.has_acquired();
        let may_overlap = kind == Kind::Read && !had_acquired && barriers_passed == now.epoch;
        let manner = Manner { site, kind, size, stride, had_acquired, may_overlap, wave_size };
        let stamp = Stamp { lane: now.lane + run.lane, ..now };
        Self { sweep: Sweep::new(run.address, accesses.into(), stamp, manner), barriers_passed, clocks }
    }

    /// # Safety
    ///
    /// If there is `data`, the kernel may write the run's bytes, and it is as long as they are.
    #[inline(always)]
    unsafe fn enter(&self, history: &mut History, data: Option<&[u8]>, met: &mut Encounters) {
        let Sweep { origin, manner: Manner { kind, size, had_acquired, .. }, .. } = self.sweep;
        for bytes in cut(self.sweep.bytes(), PAGE_BYTES) {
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
                    if !had_acquired && settled.covers(kind, &bytes) {
                        continue;
                    }
                    guard = lock(accesses);
                    (&mut *guard, settled, Company::Block, 0)
                }
            };
            let home = Home { start: bytes.start - bytes.start % PAGE_BYTES, settled, enough };
            let stored = data.map(|data| {
                (base + bytes.start, &data[(bytes.start - origin) as usize..(bytes.end - origin) as usize])
            });
            // SAFETY: the caller's promise.
            unsafe {
                if let Some(lines) = accesses.add(&self.sweep, home) {
                    self.enter_lines(lines, home, stored, met);
                }
                if let Some((target, data)) = stored {
                    store(target, data, size);
                }
            }
        }
    }

    /// # Safety
    ///
    /// If something is `stored`, it is the host's address of the run's bytes in this page, which the kernel may write,
    /// and their new values.
    #[inline(never)]
    unsafe fn enter_lines(
        &self,
        lines: &mut Lines,
        home: Home,
        stored: Option<(u64, &[u8])>,
        met: &mut Encounters,
    ) {
        let Self { ref sweep, barriers_passed, clocks } = *self;
        let (observer, bytes) =
            (&Observer { now: sweep.stamp, barriers_passed, clocks }, sweep.bytes_in(home.start));
        for part in cut(bytes.clone(), LINE_BYTES) {
            let address = part.start - part.start % LINE_BYTES;
            let visit = Visit { address, entry: sweep.entry(&part), observer, enough: home.enough };
            let (from, to) = (part.start - bytes.start, part.end - bytes.start);
            // SAFETY: the caller's promise.
            let unchanged = |(target, data): (u64, &[u8])| unsafe {
                unchanged(&visit.entry, target + from, &data[from as usize..to as usize])
            };
            lines.record(home.settled, &visit, || stored.map_or(0, unchanged), met);
        }
    }
}

impl Watch<'_, '_> {
    /// Records a load or an atomic in global or shared memory.
    #[inline(always)]
    pub fn record(&mut self, simd: impl Simd, run: &Run, kind: Kind, time: u32) {
        let (subwave, position) = (usize::from(run.subwave), self.wave_position(run.subwave.into()));
        let wave = &self.batch.waves[position];
        let block = &mut self.batch.blocks[wave.block];
        let is_shared = run.space == Space::Shared;
        if is_shared && kind == Kind::Read {
            let now = Stamp { lane: (self.group.half(subwave) * LANES) as u8, ..stamp(block, wave, time) };
            let site = Site { offset: self.offset, frame: wave.calls.frame };
            if block.deferred.add_read((*run, site, now), self.batch.has_acquired) {
                return;
            }
        }
        if is_shared && wave.clock.is_empty() && is_settled(&block.history, run, kind) {
            return;
        }
        simd.outlined(
            // SAFETY: there is no data.
            #[inline(always)]
            || unsafe { self.enter(run, kind, time, None) },
        );
    }

    /// Records a store, and writes its `data`. Done under the page's lock, that lets the next store see whether it
    /// writes the same value.
    ///
    /// # Safety
    ///
    /// The run was found by the current probe, and `data` is as long as its bytes.
    #[inline(always)]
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
            if let Some(listed) = block.deferred.close() {
                enter_deferred(&mut block.deferred, listed, &mut history, wave_size, met);
            }
        }
        let clocks = [&block.clock, &wave.clock];
        let observer = Observer {
            now: Stamp { lane: first_lane, ..now },
            barriers_passed: wave.barriers_passed,
            clocks,
        };
        for run in run.without_gaps() {
            // SAFETY: the caller's promise. A store has no gaps.
            unsafe { Access::new(&run, kind, site, observer, wave_size).enter(&mut history, data, met) };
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

/// Whether a run in shared memory lies in one line, and is settled there.
#[inline(always)]
fn is_settled(history: &[Page], run: &Run, kind: Kind) -> bool {
    let bytes = run.bytes();
    bytes.start / LINE_BYTES == (bytes.end - 1) / LINE_BYTES
        && history[(bytes.start / PAGE_BYTES) as usize].settled.covers(kind, &bytes)
}

#[inline(never)]
fn enter_deferred(
    deferred: &mut Deferred,
    kind: Kind,
    history: &mut History,
    wave_size: WaveSize,
    met: &mut Encounters,
) {
    let (nothing, mut entered) = (Clock::default(), 0);
    deferred.drain(|(run, site, stamp)| {
        entered += 1;
        // A short list may have reads of waves that had acquired something, which settled bytes do not stand for.
        if (kind != Kind::Read || entered > MAX_RUNS)
            && let History::Shared(pages, _) = history
            && is_settled(pages, &run, kind)
        {
            return;
        }
        let observer = Observer::with_only(stamp, &nothing);
        for run in run.without_gaps() {
            // SAFETY: there is no data. Listed stores do not overlap, so nothing asks for theirs.
            unsafe { Access::new(&run, kind, site, observer, wave_size).enter(history, None, met) };
        }
    });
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
