//! The [`Queue`] and [`Marker`] traits, on top of the scheduler.

use std::sync::Arc;
use std::time::Instant;

use super::scheduler::{Caller, CommandQueue, Faults, QueueEntry, Scheduler, Subject, SyncPoint};
use super::task::{self, LaunchTask, Task, ValueTask};
use crate::device::{self, Command, Marker, Queue};
use crate::error::{Result, Status};
use crate::os::signals::SignalMask;

pub struct CpuQueue {
    scheduler: Arc<Scheduler>,
    queue: Arc<CommandQueue>,
}

struct CpuMarker {
    scheduler: Arc<Scheduler>,
    point: Arc<SyncPoint>,
    /// When it was recorded, by the logical clock of faults.
    recorded: u64,
}

impl CpuQueue {
    pub fn new(scheduler: &Arc<Scheduler>, device: usize) -> Self {
        Self { scheduler: Arc::clone(scheduler), queue: CommandQueue::of(device) }
    }

    pub fn run(&self, task: Box<dyn Task>) -> Result<()> {
        self.scheduler.push(&self.queue, QueueEntry::Run(task, Caller::current()))
    }

    pub fn note(&self, step: Box<dyn FnOnce() + Send>) -> Result<()> {
        self.scheduler.push(&self.queue, QueueEntry::Note(step))
    }

    fn end(&self) -> Result<CpuMarker> {
        let (point, recorded) = (Arc::<SyncPoint>::default(), Caller::current().time);
        self.scheduler.push(&self.queue, QueueEntry::Signal(Arc::clone(&point)))?;
        Ok(CpuMarker { scheduler: Arc::clone(&self.scheduler), point, recorded })
    }

    fn finish(&self, ask: fn(&Faults, Caller, Subject) -> Result<()>) -> Result<()> {
        let (caller, subject) = (Caller::current(), self.queue.subject());
        if self.scheduler.is_busy(&self.queue) {
            ask(self.end()?.wait()?, caller, subject)
        } else {
            ask(&self.queue.faults.lock(), caller, subject)
        }
    }
}

impl Queue for CpuQueue {
    unsafe fn submit(&self, command: Command) -> Result<()> {
        let caller = Caller::current();
        // SAFETY: the caller keeps the memory valid until the command has run.
        let entry = unsafe {
            match command {
                Command::Launch(launch) => QueueEntry::Run(Box::new(LaunchTask::new(launch)?), caller),
                Command::Copy(transfer) => QueueEntry::Run(task::copy(transfer), caller),
                Command::Fill(fill) => QueueEntry::Run(task::fill(fill), caller),
                Command::Values(accesses) => {
                    return accesses
                        .into_iter()
                        .try_for_each(|access| self.run(Box::new(ValueTask::new(access))));
                }
                Command::Call(call) => QueueEntry::Call(call, caller, Box::new(SignalMask::current())),
            }
        };
        self.scheduler.push(&self.queue, entry)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let marker = self.end()?;
        if timed {
            self.scheduler.flush();
        }
        Ok(Arc::new(marker))
    }

    fn wait(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        self.scheduler
            .push(&self.queue, QueueEntry::Wait(Arc::clone(&device::own::<CpuMarker>(&**marker).point)))
    }

    fn is_idle(&self) -> Result<bool> {
        if self.scheduler.is_busy(&self.queue) {
            self.scheduler.flush();
            return Ok(false);
        }
        self.queue.faults.lock().check(Caller::current(), self.queue.subject()).map(|()| true)
    }

    fn synchronize(&self) -> Result<()> {
        self.finish(Faults::report)
    }

    fn drain(&self) -> Result<()> {
        self.finish(Faults::check)
    }
}

impl CpuMarker {
    fn wait(&self) -> Result<&Faults> {
        self.scheduler.wait_for(&self.point)?;
        Ok(&self.point.reached.get().expect("the wait has succeeded").1)
    }

    fn time(&self) -> Result<Instant> {
        let reached = self.point.reached.get();
        reached.map(|(time, _)| *time).ok_or_else(|| Status::NotReady.because("the work has not finished"))
    }
}

impl Marker for CpuMarker {
    fn is_reached(&self) -> Result<bool> {
        let Some((_, faults)) = self.point.reached.get() else {
            self.scheduler.flush();
            return Ok(false);
        };
        faults.check(Caller::at(self.recorded), Subject::Marker).map(|()| true)
    }

    fn synchronize(&self) -> Result<()> {
        self.wait()?.report(Caller::at(self.recorded), Subject::Marker)
    }

    fn has_passed(&self) -> bool {
        self.point.reached.get().is_some()
    }

    fn milliseconds_since(&self, earlier: &dyn Marker) -> Result<f32> {
        let (start, end) = (device::own::<Self>(earlier).time()?, self.time()?);
        // One of the two is zero.
        Ok(1000.0
            * (end.saturating_duration_since(start).as_secs_f32()
                - start.saturating_duration_since(end).as_secs_f32()))
    }
}
