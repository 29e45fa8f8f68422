//! One kernel, copy or fill, from its submission until it has run.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lazyhip_cpu::check::{LaunchReport, Touch};
use lazyhip_object::code_object::CodeObject;

use super::history::{Footprint, Span, TOUCHES};
use super::{CallSite, Checks, Track, wording};
use crate::device::{Extent, Rows};

/// Unlike a kernel, it does not keep its module loaded.
pub struct KernelCode {
    pub object: Arc<CodeObject>,
    /// Demangled.
    pub name: String,
}

pub enum Task {
    Kernel(Arc<KernelCode>),
    Copy,
    Fill,
    /// These two are stream-ordered, and count as writes of the whole allocation.
    Allocation,
    Free,
}

pub struct Work {
    pub ticket: u64,
    pub task: Task,
    pub stream: Arc<str>,
    pub site: Option<Arc<CallSite>>,
    may_have_told_host: AtomicBool,
}

impl Work {
    pub fn new(ticket: u64, task: Task, stream: Arc<str>, site: Option<Arc<CallSite>>) -> Self {
        Self { ticket, task, stream, site, may_have_told_host: AtomicBool::new(false) }
    }

    /// Whether it has set a flag that the host can poll. The host's later submissions may then follow it.
    pub fn may_have_told_host(&self) -> bool {
        self.may_have_told_host.load(Relaxed)
    }
}

/// Dropping it ends the work, whether that has run or not.
pub struct Submitted {
    checks: Arc<Checks>,
    track: Arc<Track>,
    work: Arc<Work>,
}

impl Checks {
    /// Called before the work can start.
    pub fn submit(
        self: &Arc<Self>,
        track: &Arc<Track>,
        task: Task,
        site: Option<Arc<CallSite>>,
    ) -> Submitted {
        let accesses = self.host_watch.lock().add_work();
        let mut order = self.order.lock();
        let work = Arc::new(Work::new(self.next_ticket(), task, Arc::clone(&track.name.lock()), site));
        order.submit(work.ticket);
        drop(order);
        let submitted = Submitted { checks: Arc::clone(self), track: Arc::clone(track), work };
        self.report_host_accesses(accesses);
        submitted
    }
}

fn rows_of(rows: &Rows, extent: Extent) -> impl Iterator<Item = Range<u64>> {
    (0..extent.height * extent.depth)
        .map(move |row| rows.row(extent, row))
        .map(move |at| at..at + extent.width)
}

impl Submitted {
    fn span(&self, bytes: Range<u64>) -> Span {
        Span { bytes, work: Arc::clone(&self.work), place: None }
    }

    /// For a copy, or a fill, which has no source. Called before any byte moves, as a running kernel may see that.
    pub fn moves(&self, to: &Rows, from: Option<&Rows>, extent: Extent) {
        let (mut footprint, checker) = (Footprint::default(), &self.checks.checker);
        let mut sources = from.map(|from| rows_of(from, extent)).into_iter().flatten();
        for row in rows_of(to, extent) {
            match sources.next() {
                Some(source) => {
                    checker.copied(row.start, source.start, extent.width);
                    footprint[Touch::Read as usize].push(self.span(source));
                }
                None => checker.written(row.start, extent.width),
            }
            footprint[Touch::Write as usize].push(self.span(row));
        }
        self.compare(footprint);
    }

    /// For an allocation or a free.
    pub fn claims(&self, bytes: Range<u64>) {
        self.compare(
            TOUCHES.map(|touch| Vec::from_iter((touch == Touch::Write).then(|| self.span(bytes.clone())))),
        );
    }

    /// For a kernel that has ended.
    pub fn ran(self, LaunchReport { findings, footprint: extents, .. }: LaunchReport) {
        let checks = &self.checks;
        checks.reports.count_launch();
        findings.iter().for_each(|finding| checks.report_finding(&self.work, finding));
        let (mut footprint, records) = (Footprint::default(), checks.records.lock());
        for extent in extents {
            // The rest is the runtime's own, such as the buffers of `printf`, which launches take in turn.
            let Some(record) =
                records.holding(extent.bytes.start).filter(|it| it.released > self.work.ticket)
            else {
                continue;
            };
            if extent.touch == Touch::Atomic && record.region.is_coherent() {
                self.work.may_have_told_host.store(true, Relaxed);
            }
            footprint[extent.touch as usize]
                .push(Span { place: Some(extent.place), ..self.span(extent.bytes) });
        }
        drop(records);
        self.compare(footprint);
    }

    fn compare(&self, footprint: Footprint) {
        let races = self.checks.order.lock().finish(&self.track, &self.work, footprint);
        for race in races {
            let record = self.checks.records.lock().holding(race.address).cloned();
            // The address has passed to another allocation between the two.
            if record.as_ref().is_none_or(|record| record.ticket < race.accesses[0].1.work.ticket) {
                self.checks.reports.add(wording::stream_race(&race, record.as_ref()));
            }
        }
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        self.checks.order.lock().withdraw(self.work.ticket);
        self.checks.host_watch.lock().end_work();
    }
}
