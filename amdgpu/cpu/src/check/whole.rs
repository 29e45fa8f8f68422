//! Checks a plain load, or any plain access to shared memory, for its whole window at once. Each shortcut is taken only
//! where going run by run would find nothing else.

use super::deferred::Cohort;
use super::kind::Kind;
use super::page::cut;
use super::page_table::PAGE_BYTES;
use super::probe::{MemoryDuty, Watch};
use super::releases::stamp;
use super::runs::Run;
use super::spaces::Space;
use super::window::Window;
use crate::simd::Simd;
use crate::wave_group::{Lanes, SUBWAVES};
use crate::{first_subwave, subwaves_in};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{AtomicFunction, Op};

/// In a window with more, it is quicker to look at the runs' own pages.
const MAX_PAGES: u64 = 32;

impl Watch<'_, '_> {
    /// Says whether it has done all the checks of an operation with no tainted register. If not, they are all still to do.
    #[inline(always)]
    pub fn check_whole(
        &mut self,
        simd: impl Simd,
        duty: &MemoryDuty,
        window: &Window,
        rows: &[Lanes],
    ) -> bool {
        match (&duty.op, duty.kinds[usize::from(window.space == Space::Shared)], window.space) {
            (Op::Load { .. }, _, Space::Internal | Space::Hostcall) if !duty.kinds[0].acquires() => {}
            (Op::Load { .. }, Kind::Read, Space::Global(position)) => {
                let written = self.batch.allocations.written(position);
                if written.is_some_and(|written| !written.plainly_has_all(window.bytes())) {
                    return false;
                }
                if !self.is_settled(window) {
                    self.record_reads(simd, duty, window, rows);
                }
            }
            (Op::Load { .. }, Kind::Read, Space::Shared) if self.is_written_in_shared(window) => {
                if !self.defer(window, rows, Kind::Read, self.launch.time()) {
                    self.record_reads(simd, duty, window, rows);
                }
            }
            (Op::Atomic { dst: None, .. }, Kind::Update, Space::Shared)
                if self.is_written_in_shared(window) && self.plainly_changes(&duty.op, window) =>
            {
                self.update_shared(simd, window, rows)
            }
            (Op::Store { .. }, Kind::Write, Space::Shared) if self.group.is_one_block => {
                return self.defer_stores(simd, window, rows);
            }
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn is_written_in_shared(&self, window: &Window) -> bool {
        let is_written = |subwave| self.block(subwave).written.plainly_has_all(window.bytes());
        let leaders =
            if self.group.is_one_block { 1 << first_subwave(window.subwaves) } else { window.subwaves };
        subwaves_in(leaders).all(is_written)
    }

    /// Whether reads of global memory need not be remembered anywhere in it.
    #[inline(always)]
    fn is_settled(&self, window: &Window) -> bool {
        let bytes = window.bytes();
        if self.batch.has_acquired || bytes.end - bytes.start > MAX_PAGES * PAGE_BYTES {
            return false;
        }
        for part in cut(bytes, PAGE_BYTES) {
            // A window may have pages that no lane touches, which must not get a history.
            if !self.launch.history.get(part.start).is_some_and(|page| page.settled.covers(Kind::Read, &part))
            {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn record_reads(&mut self, simd: impl Simd, duty: &MemoryDuty, window: &Window, rows: &[Lanes]) {
        let (time, mut last) = (self.launch.time(), None::<Run>);
        simd.outlined(
            #[inline(always)]
            || {
                window.for_each_run(
                    simd,
                    rows,
                    true,
                    #[inline(always)]
                    |run| {
                        if !last.replace(run).is_some_and(|last| run.repeats(&last)) {
                            self.record(simd, &self.as_reported(&duty.op, &run), Kind::Read, time);
                        }
                    },
                )
            },
        );
    }

    /// Whether its first lane shows that an atomic is more than a way to read.
    fn plainly_changes(&mut self, op: &Op, window: &Window) -> bool {
        let (&Op::Atomic { function, ty, data, .. }, (subwave, lane)) = (op, window.first_lane()) else {
            return false;
        };
        !matches!(function, AtomicFunction::Add | AtomicFunction::Or)
            || self.group.read(data, ty.words(), subwave, lane) != 0
    }

    #[inline(always)]
    fn update_shared(&mut self, simd: impl Simd, window: &Window, rows: &[Lanes]) {
        let time = self.launch.time();
        subwaves_in(window.subwaves).for_each(|subwave| self.release_to_block(subwave, time));
        self.launch.advance_time();
        if self.defer(window, rows, Kind::Update, time) {
            return;
        }
        // Where all is settled, only a run that crosses a line is still recorded, and a single lane's cannot.
        let history = &self.block(first_subwave(window.subwaves)).history;
        let is_settled = self.group.is_one_block
            && !self.batch.has_acquired
            && cut(window.bytes(), PAGE_BYTES)
                .all(|part| history[(part.start / PAGE_BYTES) as usize].settled.covers(Kind::Update, &part));
        simd.outlined(
            #[inline(always)]
            || {
                window
                    .for_each_run(simd, rows, !is_settled, |run| self.record(simd, &run, Kind::Update, time))
            },
        );
    }

    /// Runs that each lie beyond the one before do not overlap. To fill them twice does no harm.
    #[inline(always)]
    fn defer_stores(&mut self, simd: impl Simd, window: &Window, rows: &[Lanes]) -> bool {
        let block = self.block_mut(first_subwave(window.subwaves));
        if !block.deferred.admits(Kind::Write) {
            return false;
        }
        let (mut start, mut end, mut are_apart) = (u64::MAX, 0, true);
        window.for_each_run(
            simd,
            rows,
            true,
            #[inline(always)]
            |run| {
                are_apart &= end <= run.address;
                (start, end) = (start.min(run.address), run.bytes().end);
                block.written.fill_alone(run.bytes());
            },
        );
        are_apart
            && block.deferred.claim(start..end)
            && self.defer(window, rows, Kind::Write, self.launch.time())
    }

    /// Puts off accesses to shared memory, if it can.
    #[inline(always)]
    fn defer(&mut self, window: &Window, rows: &[Lanes], kind: Kind, time: u32) -> bool {
        let first = first_subwave(window.subwaves);
        let (lead, site) = (self.wave(first), self.site(first));
        let (mut waves, mut are_alike) = ([0; SUBWAVES], !self.batch.has_acquired);
        for subwave in subwaves_in(window.subwaves) {
            let wave = self.wave(subwave);
            waves[subwave] = wave.number;
            are_alike &= (wave.block == lead.block)
                & (wave.epoch == lead.epoch)
                & (wave.fences == lead.fences)
                & (wave.calls.frame == site.frame);
        }
        let stamp = stamp(self.block(first), lead, time);
        let cohort = Cohort { stamp, waves, is_wave64: self.group.wave_size == WaveSize::Wave64 };
        are_alike && self.block_mut(first).deferred.add_window(window, rows, kind, site, cohort)
    }
}
