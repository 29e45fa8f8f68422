//! The queues of a device under `LAZYHIP_CHECK`, which tell the checks what runs, and what waits for what.
//!
//! Clocks are read and joined by entries in the queue itself, so they follow its true order even when several threads
//! submit to it.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Once, OnceLock};

use super::module::Kernel;
use super::queue::CpuQueue;
use super::task::{self, LaunchTask, Progress, Task, ValueTask};
use crate::device::{self, Command, Extent, Marker, Memory, Queue, Rows, ValueAccess, ValueRequest};
use crate::error::Result;
use crate::observe::check::{self, CallSite, Checks, Clock, Submitted, Track};
use crate::os::sync::Mutex;

pub struct CheckedQueue {
    queue: CpuQueue,
    checks: Arc<Checks>,
    track: Arc<Track>,
}

struct CheckedMarker {
    marker: Arc<dyn Marker>,
    checks: Arc<Checks>,
    /// Set just before the marker is reached.
    clock: Arc<OnceLock<Clock>>,
}

impl CheckedQueue {
    pub(super) fn new(queue: CpuQueue, checks: &Arc<Checks>, device: usize) -> Self {
        Self { queue, checks: Arc::clone(checks), track: checks.track(device) }
    }

    pub fn of(queue: &dyn Queue) -> Option<&Self> {
        (queue as &dyn Any).downcast_ref()
    }

    /// Says what reports are to call a queue, if it is checked.
    pub fn name(queue: &dyn Queue, name: impl FnOnce() -> String) {
        Self::of(queue).inspect(|queue| *queue.track.name.lock() = name().into());
    }

    pub fn current_name(&self) -> Arc<str> {
        Arc::clone(&self.track.name.lock())
    }

    /// The same queue, for markers whose waits do not count as the program's.
    pub fn unchecked(&self) -> &dyn Queue {
        &self.queue
    }

    /// As [`Queue::submit`], for work that reports are to trace to `site`.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn submit_from(&self, command: Command, site: Option<Arc<CallSite>>) -> Result<()> {
        let submit = |task| Mutex::new(Some(self.checks.submit(&self.track, task, site.clone())));
        let bare = |rows: &Rows| Rows { owner: None, ..*rows };
        let (task, what, sides, extent) = match command {
            Command::Launch(launch) => {
                let code = device::own::<Kernel>(&*launch.kernel).for_reports();
                let launch = LaunchTask::new(launch)?;
                return self
                    .queue
                    .run(Box::new(CheckedLaunch { launch, work: submit(check::Task::Kernel(code)) }));
            }
            Command::Copy(copy) => {
                let (sides, extent) = ((bare(&copy.to), Some(bare(&copy.from))), copy.extent);
                // SAFETY: passed on to the caller.
                (unsafe { task::copy(copy) }, check::Task::Copy, sides, extent)
            }
            Command::Fill(fill) => {
                let (sides, extent) = ((bare(&fill.to), None), fill.extent);
                // SAFETY: passed on to the caller.
                (unsafe { task::fill(fill) }, check::Task::Fill, sides, extent)
            }
            Command::Values(accesses) => {
                return accesses.into_iter().try_for_each(|access: ValueAccess| {
                    let work = submit(check::Task::Value);
                    self.queue.run(Box::new(CheckedValue {
                        request: access.request,
                        task: ValueTask::new(access),
                        work,
                    }))
                });
            }
            call @ Command::Call(_) => {
                // It may tell any of the host's threads that the stream has got this far.
                self.note(|checks, track| checks.host_follows(&checks.clock_of(track)))?;
                // SAFETY: a call names no memory.
                return unsafe { self.queue.submit(call) };
            }
        };
        self.queue.run(Box::new(CheckedTransfer {
            task,
            sides,
            extent,
            begun: Once::new(),
            work: submit(what),
        }))
    }

    /// Makes it a mistake to use these bytes in work that does not follow this point.
    pub fn allocate(&self, bytes: Range<u64>) -> Result<()> {
        self.claim(check::Task::Allocation, bytes, None)
    }

    /// Lets go of memory when the queue gets here.
    pub fn free(&self, bytes: Range<u64>, memory: Arc<dyn Memory>) -> Result<()> {
        self.checks.will_be_freed(bytes.start);
        self.claim(check::Task::Free, bytes, Some(memory))
    }

    /// For a wait for another process, which may itself have waited for anything that this one has finished.
    pub fn follow_all(&self) -> Result<()> {
        self.note(|checks, track| checks.follow(track, &checks.clock_of_all()))
    }

    fn claim(&self, task: check::Task, bytes: Range<u64>, memory: Option<Arc<dyn Memory>>) -> Result<()> {
        let work = self.checks.submit(&self.track, task, self.checks.call_site());
        self.queue.run(Box::new(Claim { bytes, work: Mutex::new(Some(work)), freed: Mutex::new(memory) }))
    }

    fn note(&self, step: impl FnOnce(&Checks, &Track) + Send + 'static) -> Result<()> {
        let (checks, track) = (Arc::clone(&self.checks), Arc::clone(&self.track));
        self.queue.note(Box::new(move || step(&checks, &track)))
    }

    /// A wait that gives a fault has ended all the same.
    fn after_wait<T>(&self, result: Result<T>) -> Result<T> {
        self.checks.host_has_waited(&self.checks.clock_of(&self.track));
        result
    }
}

impl Queue for CheckedQueue {
    unsafe fn submit(&self, command: Command) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.submit_from(command, self.checks.call_site()) }
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let clock = Arc::<OnceLock<Clock>>::default();
        let slot = Arc::clone(&clock);
        self.note(move |checks, track| _ = slot.set(checks.clock_of(track)))?;
        Ok(Arc::new(CheckedMarker {
            marker: self.queue.mark(timed)?,
            checks: Arc::clone(&self.checks),
            clock,
        }))
    }

    fn wait(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let CheckedMarker { marker, clock, .. } = device::own(&**marker);
        let clock = Arc::clone(clock);
        self.queue.wait(marker)?;
        self.note(move |checks, track| clock.get().into_iter().for_each(|clock| checks.follow(track, clock)))
    }

    fn is_idle(&self) -> Result<bool> {
        match self.queue.is_idle() {
            Ok(false) => Ok(false),
            answer => self.after_wait(answer),
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.after_wait(self.queue.synchronize())
    }

    fn drain(&self) -> Result<()> {
        self.after_wait(self.queue.drain())
    }
}

impl CheckedMarker {
    fn after_wait<T>(&self, result: Result<T>) -> Result<T> {
        self.clock.get().inspect(|&clock| self.checks.host_has_waited(clock));
        result
    }
}

impl Marker for CheckedMarker {
    fn is_reached(&self) -> Result<bool> {
        match self.marker.is_reached() {
            Ok(false) => Ok(false),
            answer => self.after_wait(answer),
        }
    }

    fn synchronize(&self) -> Result<()> {
        self.after_wait(self.marker.synchronize())
    }

    /// Only the runtime asks this, and the program does not learn the answer.
    fn has_passed(&self) -> bool {
        self.marker.has_passed()
    }

    fn milliseconds_since(&self, earlier: &dyn Marker) -> Result<f32> {
        self.marker.milliseconds_since(&*device::own::<Self>(earlier).marker)
    }
}

struct CheckedLaunch {
    launch: LaunchTask,
    work: Mutex<Option<Submitted>>,
}

impl Task for CheckedLaunch {
    fn width(&self) -> u64 {
        self.launch.width()
    }

    fn run_slice(&self) -> Progress {
        let progress = self.launch.run_slice();
        if let Progress::Finished(_) = progress {
            self.work
                .take()
                .into_iter()
                .for_each(|work| work.ran(self.launch.dispatch.report().unwrap_or_default()));
        }
        progress
    }
}

struct CheckedTransfer {
    task: Box<dyn Task>,
    /// The target, and the source if it is a copy.
    sides: (Rows, Option<Rows>),
    extent: Extent,
    begun: Once,
    work: Mutex<Option<Submitted>>,
}

impl Task for CheckedTransfer {
    fn width(&self) -> u64 {
        self.task.width()
    }

    fn run_slice(&self) -> Progress {
        let (to, from) = &self.sides;
        self.begun.call_once(|| {
            self.work.lock().iter().for_each(|work| work.moves(to, from.as_ref(), self.extent))
        });
        let progress = self.task.run_slice();
        if let Progress::Finished(_) = progress {
            self.work.take();
        }
        progress
    }
}

struct CheckedValue {
    request: ValueRequest,
    task: ValueTask,
    work: Mutex<Option<Submitted>>,
}

impl Task for CheckedValue {
    fn width(&self) -> u64 {
        1
    }

    fn is_ready(&self) -> bool {
        self.task.is_ready()
    }

    fn run_slice(&self) -> Progress {
        let Some(work) = self.work.take() else { return Progress::Drained };
        work.signals(&self.request);
        self.task.run_slice()
    }
}

/// A stream-ordered allocation or free.
struct Claim {
    bytes: Range<u64>,
    work: Mutex<Option<Submitted>>,
    freed: Mutex<Option<Arc<dyn Memory>>>,
}

impl Task for Claim {
    fn width(&self) -> u64 {
        1
    }

    fn run_slice(&self) -> Progress {
        let Some(work) = self.work.take() else { return Progress::Drained };
        work.claims(self.bytes.clone());
        self.freed.take();
        Progress::Finished(Ok(()))
    }
}
