//! Tracks the work in flight on a GPU, and defers the destruction of what that work may use.
//!
//! The driver keeps nothing alive for work in flight, and unloading a module waits for the whole GPU.
//! So what is dropped while work may be running is kept here until every stream is found idle, or until a
//! marker after its last use has been reached.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::backlog::Backlog;
use super::context::{Context, Owned};
use super::driver::{Driver, Handle};
use super::grid_info::{GridInfo, GridInfoPool};
use super::staging::Staging;
use crate::device::{Marker, finished};
use crate::error::{Result, Status};
use crate::lifecycle::{self, ThreadOwner};
use crate::os::sync::Mutex;

pub struct Activity {
    pub context: Arc<Context>,
    pub staging: Staging,
    pub grid_infos: Arc<GridInfoPool>,
    /// A stream that only this list holds has been dropped by its owner, and is destroyed once it is idle.
    streams: Mutex<Vec<Arc<TrackedStream>>>,
    retired: Mutex<Vec<Retired>>,
}

struct Retired {
    _resource: Box<dyn Send>,
    last_use: Option<Arc<dyn Marker>>,
}

/// Whether work may still run, given the answer to whether it has finished. After a fault nothing more runs. If the
/// driver cannot be asked, because the process is exiting, a graph's host function still may.
fn may_still_run(is_finished: impl FnOnce() -> Result<bool>) -> bool {
    lifecycle::vendors_are_alive()
        && is_finished()
            .map_or_else(|error| error.status() == Status::NotInitialized, |is_finished| !is_finished)
}

/// A stream that counts its submissions, so that it can be known idle without asking the driver. A program
/// may have thousands of idle streams, and each device-wide wait would otherwise query them all.
pub struct TrackedStream {
    owned: Owned,
    pub grid_info: GridInfo,
    pub backlog: Backlog,
    submitted: AtomicU64,
    finished: AtomicU64,
}

impl Deref for TrackedStream {
    type Target = Owned;

    fn deref(&self) -> &Owned {
        &self.owned
    }
}

impl TrackedStream {
    /// Counts a submission and returns its result. Even one that has failed may have left work in the stream.
    pub fn count<T>(&self, submitted: T) -> T {
        self.submitted.fetch_add(1, Ordering::AcqRel);
        submitted
    }

    fn has_had_work(&self) -> bool {
        self.submitted.load(Ordering::Acquire) > self.finished.load(Ordering::Acquire)
    }

    /// Calls `ask`, a query or a wait that succeeds once the stream is idle, and then marks earlier
    /// submissions finished.
    fn confirm_idle(&self, driver: &Driver, ask: unsafe fn(&Driver, Handle) -> Result<()>) -> Result<()> {
        let submitted = self.submitted.load(Ordering::Acquire);
        // SAFETY: the stream is held.
        unsafe { ask(driver, self.handle)? };
        self.finished.fetch_max(submitted, Ordering::AcqRel);
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        may_still_run(|| {
            self.context.enter(|driver| finished(self.confirm_idle(driver, Driver::cuStreamQuery)))
        })
    }
}

impl Activity {
    pub fn new(context: Context) -> Self {
        let context = Arc::new(context);
        Self {
            grid_infos: GridInfoPool::new(&context),
            context,
            staging: Staging::default(),
            streams: Mutex::default(),
            retired: Mutex::default(),
        }
    }

    pub fn new_stream(&self, priority: i32) -> Result<Arc<TrackedStream>> {
        let owned = Owned::stream(&self.context, priority)?;
        let grid_info = GridInfo::new(&self.grid_infos);
        let stream = Arc::new(TrackedStream {
            owned,
            grid_info,
            backlog: Backlog::default(),
            submitted: 0.into(),
            finished: 0.into(),
        });
        let is_needed = |stream: &Arc<TrackedStream>| Arc::strong_count(stream) > 1 || stream.is_busy();
        push_sweeping(&mut self.streams.lock(), Arc::clone(&stream), is_needed);
        Ok(stream)
    }

    pub fn is_idle(&self) -> bool {
        !self.streams.lock().iter().any(|stream| stream.has_had_work() && stream.is_busy())
    }

    pub fn has_nothing_to_run(&self) -> bool {
        let is_passing_work_on = self.streams.lock().iter().any(|stream| stream.backlog.is_passing_work_on());
        !is_passing_work_on && self.is_idle()
    }

    pub fn abandon_backlogs(&self) -> bool {
        self.streams.lock().iter().filter(|stream| stream.backlog.abandon()).count() > 0
    }

    pub fn busy_streams(&self) -> Vec<Arc<TrackedStream>> {
        self.streams.lock().iter().filter(|stream| stream.is_busy()).cloned().collect()
    }

    /// Drops `resource` once nothing that was submitted before now can be using it.
    pub fn retire(&self, resource: impl Send + 'static) {
        self.retire_later(resource);
        self.sweep();
    }

    /// As [`retire`](Self::retire), for a thread that a kernel is waiting for: another thread does the
    /// dropping.
    pub fn retire_later(&self, resource: impl Send + 'static) {
        self.retired.lock().push(Retired { _resource: Box::new(resource), last_use: None });
    }

    /// Drops `resource` some time after `last_use` has been reached, even if the GPU is never idle.
    pub fn retire_after(&self, last_use: Option<Arc<dyn Marker>>, resource: impl Send + 'static) {
        let is_needed = |retired: &Retired| {
            retired.last_use.as_ref().is_none_or(|marker| may_still_run(|| marker.is_reached()))
        };
        // Dropping a resource may retire others, so the list is not locked meanwhile.
        let mut swept = self.retired.take();
        push_sweeping(&mut swept, Retired { _resource: Box::new(resource), last_use }, is_needed);
        let mut retired = self.retired.lock();
        swept.append(&mut retired);
        *retired = swept;
    }

    /// Drops all that has been retired, if every stream is idle.
    pub fn sweep(&self) {
        // Taken before the streams are asked: whatever is retired meanwhile may belong to later work.
        let mut retired = self.retired.take();
        if !retired.is_empty() && !self.is_idle() {
            self.retired.lock().append(&mut retired);
        }
    }

    /// Waits for lazyhip's streams. `cuCtxSynchronize` would wait for the host's own CUDA work too.
    pub fn synchronize(&self) -> Result<()> {
        let has_work = |stream: &&Arc<TrackedStream>| stream.backlog.is_held() || stream.has_had_work();
        let streams: Vec<_> = self.streams.lock().iter().filter(has_work).cloned().collect();
        let passed_on = streams.iter().map(|stream| stream.backlog.finish()).fold(Ok(()), Result::and);
        let waited = self.context.ask(|driver| {
            streams.iter().try_for_each(|stream| stream.confirm_idle(driver, Driver::cuStreamSynchronize))
        });
        self.sweep();
        waited.and(passed_on)
    }

    /// Releases everything. Retired resources hold references to this object, so dropping it would not be
    /// enough.
    pub fn close(&self) {
        self.stop();
        if lifecycle::vendors_are_alive() {
            let _ = self.synchronize();
        }
        self.staging.close();
        self.streams.take();
        self.sweep();
    }
}

impl ThreadOwner for Activity {
    fn stop(&self) {
        self.abandon_backlogs();
        let streams = self.streams.lock().clone();
        streams.iter().for_each(|stream| stream.backlog.join());
    }
}

/// Appends `item`. Unneeded items are removed only when the list is full, which keeps the amortised cost
/// constant.
pub fn push_sweeping<T>(list: &mut Vec<T>, item: T, is_needed: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_needed);
        list.reserve(list.len());
    }
    list.push(item);
}
