//! What a GPU may still be busy with.
//!
//! The driver keeps nothing alive for work in flight, and unloading a module waits for the whole GPU.
//! So what is dropped while work may be running is kept here until every stream is found idle.

use std::sync::Arc;

use super::context::{Context, Owned};
use super::driver::Driver;
use super::staging::Staging;
use crate::device::finished;
use crate::error::Result;
use crate::lifecycle;
use crate::os::sync::Mutex;

pub const STREAM_NON_BLOCKING: u32 = 1;

pub struct Activity {
    pub context: Arc<Context>,
    pub staging: Staging,
    /// Those that only this list holds have been dropped, and are destroyed once idle.
    streams: Mutex<Vec<Arc<Owned>>>,
    retired: Mutex<Vec<Box<dyn Send>>>,
}

impl Activity {
    pub fn new(context: Context) -> Self {
        Self {
            context: Arc::new(context),
            staging: Staging::default(),
            streams: Mutex::default(),
            retired: Mutex::default(),
        }
    }

    pub fn new_stream(&self, priority: i32) -> Result<Arc<Owned>> {
        // SAFETY: creates and destroys a stream. CUDA has nothing less urgent than its default of 0.
        let stream = Arc::new(unsafe {
            let create = |driver: &Driver, stream: &mut _| {
                driver.cuStreamCreateWithPriority(stream, STREAM_NON_BLOCKING, priority.min(0))
            };
            Owned::new(&self.context, create, Driver::cuStreamDestroy_v2)?
        });
        let is_needed = |stream: &Arc<Owned>| Arc::strong_count(stream) > 1 || is_busy(stream);
        push_sweeping(&mut self.streams.lock(), Arc::clone(&stream), is_needed);
        Ok(stream)
    }

    pub fn busy_streams(&self) -> Vec<Arc<Owned>> {
        self.streams.lock().iter().filter(|stream| is_busy(stream)).cloned().collect()
    }

    /// Drops `remains` once nothing that was submitted before now can be using it.
    pub fn retire(&self, remains: impl Send + 'static) {
        self.retired.lock().push(Box::new(remains));
        self.sweep();
    }

    fn sweep(&self) {
        // Taken before the streams are asked: whatever is retired meanwhile may belong to later work.
        let mut retired = self.retired.take();
        if !retired.is_empty() && self.streams.lock().iter().any(|stream| is_busy(stream)) {
            self.retired.lock().append(&mut retired);
        }
    }

    /// Waits for lazyhip's streams. `cuCtxSynchronize` would wait for the host's own CUDA work too.
    pub fn synchronize(&self) -> Result<()> {
        let streams = self.streams.lock().clone();
        // SAFETY: the streams are held.
        let waited = self.context.ask(|driver| unsafe {
            streams.iter().try_for_each(|stream| driver.cuStreamSynchronize(stream.handle))
        });
        self.sweep();
        waited
    }

    /// Lets go of everything. What is retired holds this object, so dropping alone would not.
    pub fn close(&self) {
        if lifecycle::vendors_are_alive() {
            let _ = self.synchronize();
        }
        self.staging.close();
        self.streams.take();
        self.sweep();
    }
}

/// Sweeps only when the list is full, which keeps the cost of each new item constant.
pub fn push_sweeping<T>(list: &mut Vec<T>, item: T, is_needed: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(is_needed);
        list.reserve(list.len());
    }
    list.push(item);
}

/// A stream that answers with an error will run nothing more.
fn is_busy(stream: &Owned) -> bool {
    // SAFETY: the stream is held.
    let ask = || stream.context.enter(|driver| finished(unsafe { driver.cuStreamQuery(stream.handle) }));
    lifecycle::vendors_are_alive() && matches!(ask(), Ok(false))
}
