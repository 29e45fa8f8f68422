//! Memory and events that other processes use too. An event is a page of counters in a shared file.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::memory::{Export, refused};
use super::queue::CpuQueue;
use super::scheduler::Scheduler;
use super::task::{Progress, Task};
use super::{CheckedQueue, Cpu};
use crate::device::{self, Ipc, IpcName, Memory, Queue, SharedEvent, wait_by_polling};
use crate::error::{Result, Status};
use crate::observe::check::checks;
use crate::os::memory::PAGE;
use crate::os::reservation::Reserved;
use crate::os::shared_file::{Locator, SharedFile};

fn name_of(file: Locator, [first, second]: [u64; 2]) -> IpcName {
    let [place, device, inode] = file.to_words();
    let words = [place, device, inode, first, second, 0, 0, 0].map(u64::to_le_bytes);
    words.as_flattened().try_into().expect("it is as long")
}

fn parts_of(name: &IpcName) -> (Locator, [u64; 2]) {
    let word = |index: usize| u64::from_le_bytes(name.as_chunks().0[index]);
    (Locator::from_words([0, 1, 2].map(word)), [3, 4].map(word))
}

impl Ipc for Cpu {
    fn backend(&self) -> &'static str {
        "cpu"
    }

    fn export_memory(&self, memory: &dyn Memory) -> Result<IpcName> {
        let export = self.heap.export(memory, |action| self.workers.scheduler.while_paused(action))?;
        Ok(name_of(export.file, [export.offset, export.padded]))
    }

    fn open_memory(&self, name: &IpcName, len: u64) -> Result<Arc<dyn Memory>> {
        let (file, [offset, padded]) = parts_of(name);
        self.heap.import(Export { file, offset, padded }, len)
    }

    fn create_event(&self) -> Result<(Arc<dyn SharedEvent>, IpcName)> {
        let file = SharedFile::new(c"lazyhip-event", PAGE as u64)
            .map_err(|error| refused("share an event", error))?;
        let name = name_of(file.locator(), [0; 2]);
        Ok((Event::map(file, &self.workers.scheduler)?, name))
    }

    fn open_event(&self, name: &IpcName, _exporter: Locator) -> Result<Arc<dyn SharedEvent>> {
        let gone = |error| Status::InvalidValue.because(format!("cannot open the exporter's event: {error}"));
        let file = parts_of(name).0.open().map_err(gone)?;
        Status::InvalidValue.unless(file.size().map_err(gone)? == PAGE as u64, "the handle is damaged")?;
        Event::map(file, &self.workers.scheduler)
    }
}

/// Recordings are numbered from 1. Those on different streams are reached in any order, so each has its own place.
#[repr(C)]
struct Counters {
    last_begun: AtomicU64,
    /// The latest whose recorder is known.
    latest: AtomicU64,
    recordings: [Recording; 255],
}

const _: () = assert!(size_of::<Counters>() <= PAGE);

#[repr(C)]
struct Recording {
    /// The number of the latest to have been reached, of those that have had this place.
    reached: AtomicU64,
    /// The first word of the recorder's own [`Locator`] for the file. It keeps that open until it gets there.
    recorder: AtomicU64,
}

struct Event {
    file: SharedFile,
    page: Reserved,
    scheduler: Arc<Scheduler>,
}

impl Event {
    fn map(file: SharedFile, scheduler: &Arc<Scheduler>) -> Result<Arc<dyn SharedEvent>> {
        // SAFETY: the page is new, and the file is as long.
        let map = |page: Reserved| unsafe { file.map_over(page.range(), 0) }.map(|()| page);
        let page =
            Reserved::new(PAGE as u64).and_then(map).map_err(|error| refused("map an event", error))?;
        Ok(Arc::new(Self { file, page, scheduler: Arc::clone(scheduler) }))
    }

    fn counters(&self) -> &Counters {
        // SAFETY: the page is mapped while this lives, and any bits are atomics.
        unsafe { &*(self.page.range().start as *const Counters) }
    }

    fn recording(&self, number: u64) -> &Recording {
        let all = &self.counters().recordings;
        &all[(number % all.len() as u64) as usize]
    }

    fn has_reached(&self, number: u64) -> Result<bool> {
        let (recording, [_, device, inode]) = (self.recording(number), self.file.locator().to_words());
        let is_reached = || recording.reached.load(SeqCst) >= number;
        let recorder = Locator::from_words([recording.recorder.load(SeqCst), device, inode]);
        // It may get there and end between two looks.
        if !is_reached() && recorder != self.file.locator() && recorder.is_gone() && !is_reached() {
            let message =
                format!("process {} has ended before it reached an event that it recorded", recorder.process);
            return Err(Status::LaunchFailure.because(message));
        }
        Ok(is_reached())
    }

    fn ask(&self, number: u64) -> Result<bool> {
        let is_reached =
            self.has_reached(number).inspect_err(|error| crate::log::notice(format_args!("{error}")))?;
        if !is_reached {
            self.scheduler.flush();
        } else if let Some(checks) = checks() {
            checks.host_has_waited(&checks.clock_of_all());
        }
        Ok(is_reached)
    }
}

fn plain(queue: &dyn Queue) -> &CpuQueue {
    let inner: &dyn Queue = CheckedQueue::of(queue).map_or(queue, CheckedQueue::unchecked);
    device::own(inner)
}

impl SharedEvent for Event {
    fn record_on(self: Arc<Self>, queue: &dyn Queue) -> Result<()> {
        let number = self.counters().last_begun.fetch_add(1, SeqCst).wrapping_add(1);
        self.recording(number).recorder.store(self.file.locator().to_words()[0], SeqCst);
        let event = Arc::clone(&self);
        plain(queue).note(Box::new(move || _ = event.recording(number).reached.fetch_max(number, SeqCst)))?;
        self.counters().latest.fetch_max(number, SeqCst);
        self.scheduler.flush();
        Ok(())
    }

    fn hold_up(self: Arc<Self>, queue: &dyn Queue) -> Result<()> {
        let number = self.counters().latest.load(SeqCst);
        plain(queue).run(Box::new(Wait { event: self, number }))?;
        CheckedQueue::of(queue).map_or(Ok(()), CheckedQueue::follow_all)
    }

    fn is_reached(&self) -> Result<bool> {
        self.ask(self.counters().latest.load(SeqCst))
    }

    fn synchronize(&self) -> Result<()> {
        let number = self.counters().latest.load(SeqCst);
        wait_by_polling(|| self.ask(number))
    }
}

struct Wait {
    event: Arc<Event>,
    number: u64,
}

impl Task for Wait {
    fn width(&self) -> u64 {
        1
    }

    fn run_slice(&self) -> Progress {
        match self.event.has_reached(self.number) {
            Ok(false) => Progress::Spinning,
            outcome => Progress::Finished(outcome.map(drop)),
        }
    }
}
