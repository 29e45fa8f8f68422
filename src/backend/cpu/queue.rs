//! The scheduler's lines and points, as a device's queues and markers.

use std::sync::Arc;
use std::time::Instant;

use super::scheduler::{Entry, Line, Point, Scheduler};
use super::task;
use crate::device::{self, Command, Marker, Queue};
use crate::error::{Result, Status};

pub struct CpuQueue {
    scheduler: Arc<Scheduler>,
    line: Arc<Line>,
}

struct CpuMarker {
    scheduler: Arc<Scheduler>,
    point: Arc<Point>,
}

impl CpuQueue {
    pub fn new(scheduler: &Arc<Scheduler>) -> Self {
        Self { scheduler: Arc::clone(scheduler), line: Arc::default() }
    }
}

impl Queue for CpuQueue {
    unsafe fn submit(&self, command: Command) -> Result<()> {
        // SAFETY: the caller keeps the memory valid until the command has run.
        let entry = unsafe {
            match command {
                Command::Launch(launch) => Entry::Run(task::launch(launch)?),
                Command::Copy(transfer) => Entry::Run(task::copy(transfer)),
                Command::Fill(fill) => Entry::Run(task::fill(fill)),
                Command::Call(call) => Entry::Call(call),
            }
        };
        self.scheduler.push(&self.line, entry)
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let point = Arc::<Point>::default();
        self.scheduler.push(&self.line, Entry::Signal(Arc::clone(&point)))?;
        if timed {
            self.scheduler.hasten();
        }
        Ok(Arc::new(CpuMarker { scheduler: Arc::clone(&self.scheduler), point }))
    }

    fn wait(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        self.scheduler.push(&self.line, Entry::Wait(Arc::clone(&device::own::<CpuMarker>(&**marker).point)))
    }

    fn is_idle(&self) -> Result<bool> {
        if self.scheduler.is_busy(&self.line) {
            self.scheduler.hasten();
            return Ok(false);
        }
        self.line.fault().report().map(|()| true)
    }

    fn synchronize(&self) -> Result<()> {
        if self.scheduler.is_busy(&self.line) {
            self.mark(false)?.synchronize()
        } else {
            self.line.fault().report()
        }
    }
}

impl CpuMarker {
    fn time(&self) -> Result<Instant> {
        let reached = self.point.reached.get();
        reached.map(|(time, _)| *time).ok_or_else(|| Status::NotReady.because("the work has not finished"))
    }
}

impl Marker for CpuMarker {
    fn is_reached(&self) -> Result<bool> {
        let Some((_, fault)) = self.point.reached.get() else {
            self.scheduler.hasten();
            return Ok(false);
        };
        fault.report().map(|()| true)
    }

    fn synchronize(&self) -> Result<()> {
        self.scheduler.wait_for(&self.point)?;
        self.is_reached().map(drop)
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
