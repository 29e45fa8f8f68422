//! One kernel, copy or fill, from its submission until it has run.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use lazyhip_cpu::AddressSpace;
use lazyhip_cpu::check::{LaunchReport, Touch, Witnesses};
use lazyhip_object::code_object::CodeObject;

use super::history::{Footprint, Span, TOUCHES};
use super::{CallSite, Checks, Track};
use crate::device::{Extent, Rows, ValueAction, ValueRequest};

const MAX_FLAG_BYTES: u64 = 8;

/// Unlike a kernel, it does not keep its module loaded.
pub struct KernelCode {
    pub object: Arc<CodeObject>,
    /// Demangled.
    pub name: String,
    /// Its device's.
    pub space: Arc<AddressSpace>,
}

pub enum Task {
    Kernel(Arc<KernelCode>),
    Copy,
    Fill,
    /// A stream's write of a value, or its wait for one.
    Value,
    /// These two are stream-ordered, and count as writes of the whole allocation.
    Allocation,
    Free,
}

pub struct Work {
    pub ticket: u64,
    pub task: Task,
    /// The id and the name of its queue.
    pub queue: u64,
    pub stream: Arc<str>,
    pub site: Option<Arc<CallSite>>,
    /// The history holds these, for as long as it has room.
    witnesses: OnceLock<Weak<Witnesses>>,
    may_have_told_host: AtomicBool,
}

impl Work {
    pub fn new(ticket: u64, task: Task, track: Option<&Track>, site: Option<Arc<CallSite>>) -> Self {
        let (queue, stream) =
            track.map(|track| (track.id, Arc::clone(&track.name.lock()))).unwrap_or_default();
        Self {
            ticket,
            task,
            queue,
            stream,
            site,
            witnesses: OnceLock::new(),
            may_have_told_host: AtomicBool::new(false),
        }
    }

    pub fn witnesses(&self) -> Option<Arc<Witnesses>> {
        self.witnesses.get()?.upgrade()
    }

    /// Whether it has set a flag that the host can poll. The host's later submissions may then follow it.
    pub fn may_have_told_host(&self) -> bool {
        self.may_have_told_host.load(Relaxed)
    }
}

/// Dropping it ends the work, whether that has run or not.
pub struct Submitted {
    checks: Arc<Checks>,
    /// Its queue is followed for as long as this is held.
    _track: Arc<Track>,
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
        let work = Arc::new(Work::new(self.next_ticket(), task, Some(track), site));
        order.submit(&work);
        drop(order);
        let submitted = Submitted { checks: Arc::clone(self), _track: Arc::clone(track), work };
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

    /// For a write of a value, before it takes effect, or for a wait that has ended.
    pub fn signals(&self, &ValueRequest { address, bytes, action }: &ValueRequest) {
        let (checks, mut footprint) = (&self.checks, Footprint::default());
        let span = self.span(address..address + bytes);
        if let ValueAction::Wait(condition) = action {
            footprint[Touch::AtomicRead as usize].push(span);
            checks.order.lock().acquire(&self.work, address, condition);
            return self.compare(footprint);
        }
        footprint[Touch::Atomic as usize].push(span);
        checks.checker.written(address, bytes);
        self.compare(footprint);
        let is_coherent = checks.records.lock().holding(address).is_some_and(|it| it.region.is_coherent());
        let value = if let ValueAction::Write(value) = action { Some(value) } else { None };
        checks.order.lock().release(&self.work, address, value, is_coherent);
    }

    /// For an allocation or a free.
    pub fn claims(&self, bytes: Range<u64>) {
        self.compare(
            TOUCHES.map(|touch| Vec::from_iter((touch == Touch::Write).then(|| self.span(bytes.clone())))),
        );
    }

    /// For a kernel that has ended.
    pub fn ran(self, LaunchReport { findings, footprint: extents, witnesses }: LaunchReport) {
        self.work.witnesses.get_or_init(|| Arc::downgrade(&witnesses));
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
            // On most targets an atomic store is the same instruction as any other.
            let is_flag = extent.touch == Touch::Atomic
                || extent.touch == Touch::Write && extent.bytes.end - extent.bytes.start <= MAX_FLAG_BYTES;
            if is_flag && record.region.is_coherent() {
                self.work.may_have_told_host.store(true, Relaxed);
            }
            footprint[extent.touch as usize]
                .push(Span { place: Some(extent.place), ..self.span(extent.bytes) });
        }
        drop(records);
        self.compare(footprint);
    }

    fn compare(&self, footprint: Footprint) {
        self.checks.order.lock().finish(&self.work, footprint);
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        let races = self.checks.order.lock().withdraw(&self.work);
        self.checks.report_races(races);
        self.checks.host_watch.lock().end_work();
    }
}
