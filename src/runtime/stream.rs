//! Streams: making them, finding them, waiting for them.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;

use super::Runtime;
use super::ordering::{StreamOrder, WorkKind};
use crate::backend::cpu::CheckedQueue;
use crate::device::{Marker, Queue};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, new_handle};
use crate::lifecycle;
use crate::os::thread;

pub const NULL_STREAM: Handle = 0;
const LEGACY_STREAM: Handle = 1;
pub const PER_THREAD_STREAM: Handle = 2;
/// From the most urgent to the least.
pub const PRIORITIES: RangeInclusive<i32> = -1..=1;
const NON_BLOCKING: u32 = 1;
const AUTOMATIC_SYNCHRONIZATION: i32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamKind {
    Null,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub handle: Handle,
    pub device: usize,
    pub priority: i32,
    /// These two are only remembered. Neither changes what work does, and no device here sets units aside for a stream.
    pub synchronization_policy: AtomicI32,
    compute_unit_mask: Vec<u32>,
    pub(super) kind: StreamKind,
    pub(super) order: StreamOrder,
    pub(super) queue: Box<dyn Queue>,
}

impl Stream {
    pub fn flags(&self) -> u32 {
        if self.kind == StreamKind::NonBlocking { NON_BLOCKING } else { 0 }
    }
}

fn no_such_stream() -> Error {
    Status::ContextIsDestroyed.because("no such stream")
}

impl Runtime {
    fn new_stream(&self, device: usize, kind: StreamKind, priority: i32) -> Result<Stream> {
        let queue = self.device(device).queue(priority)?;
        CheckedQueue::name(&*queue, || {
            if kind == StreamKind::Null { "the null stream" } else { "a thread's default stream" }.into()
        });
        Ok(Stream {
            handle: new_handle(),
            device,
            priority,
            synchronization_policy: AUTOMATIC_SYNCHRONIZATION.into(),
            compute_unit_mask: Vec::new(),
            kind,
            order: StreamOrder::default(),
            queue,
        })
    }

    pub fn create_stream(&self, flags: u32, priority: i32) -> Result<Handle> {
        Status::InvalidValue.unless(flags <= NON_BLOCKING, "unknown stream flags")?;
        let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
        let stream = self.new_stream(
            self.current_device(),
            kind,
            priority.clamp(*PRIORITIES.start(), *PRIORITIES.end()),
        )?;
        Ok(self.add_stream(stream))
    }

    pub fn create_masked_stream(&self, compute_unit_mask: Vec<u32>) -> Result<Handle> {
        let stream = self.new_stream(self.current_device(), StreamKind::Blocking, 0)?;
        Ok(self.add_stream(Stream { compute_unit_mask, ..stream }))
    }

    fn add_stream(&self, stream: Stream) -> Handle {
        let stream = self.streams.add(|handle| Stream { handle, ..stream });
        CheckedQueue::name(&*stream.queue, || format!("stream {:#x}", stream.handle));
        stream.handle
    }

    /// A bit for each of the device's units. A mask that names none of them stands for all.
    pub fn compute_unit_mask(&self, stream: Handle) -> Result<Vec<u32>> {
        let stream = self.stream(stream)?;
        let units = self.device(stream.device).properties().multiprocessors;
        let all: Vec<u32> =
            (0..units).step_by(32).map(|first| u32::MAX >> (32 - (units - first).min(32))).collect();
        let given = stream.compute_unit_mask.iter().chain(std::iter::repeat(&0));
        let mask: Vec<u32> = all.iter().zip(given).map(|(all, given)| all & given).collect();
        Ok(if mask.iter().any(|&word| word != 0) { mask } else { all })
    }

    pub fn stream(&self, handle: Handle) -> Result<Arc<Stream>> {
        if handle > PER_THREAD_STREAM {
            return self.streams.get(handle).ok_or_else(no_such_stream);
        }
        let device = self.current_device();
        let state = &self.devices[device];
        if let NULL_STREAM | LEGACY_STREAM = handle {
            return self.null_stream(device);
        }
        if let Some(stream) = state.per_thread_streams.lock().get(&thread::current()) {
            return Ok(Arc::clone(stream));
        }
        let stream = Arc::new(self.new_stream(device, StreamKind::Blocking, 0)?);
        state.per_thread_streams.lock().insert(thread::current(), Arc::clone(&stream));
        Ok(stream)
    }

    #[inline]
    pub(super) fn null_stream(&self, device: usize) -> Result<Arc<Stream>> {
        let create = || Ok(Box::new(Arc::new(self.new_stream(device, StreamKind::Null, 0)?)));
        self.devices[device].null_stream.get_or_try_init(create).cloned()
    }

    /// For the calls that give an unknown stream the status of any other unknown handle.
    pub fn stream_by_plain_handle(&self, handle: Handle) -> Result<Arc<Stream>> {
        self.stream(handle).map_err(|error| match error.status() {
            Status::ContextIsDestroyed => Status::InvalidHandle.because(error.to_string()),
            _ => error,
        })
    }

    /// Waits for the stream's work, as AMD's runtime does.
    pub fn destroy_stream(&self, handle: Handle) -> Result<()> {
        Status::InvalidHandle.unless(handle > PER_THREAD_STREAM, "a default stream cannot be destroyed")?;
        let stream = self.streams.remove(handle).ok_or_else(no_such_stream)?;
        self.abandon_stream(&stream);
        if lifecycle::is_in_host_function() { Ok(()) } else { stream.queue.drain() }
    }

    pub(super) fn abandon_stream(&self, stream: &Stream) {
        self.withdraw_from_capture(stream);
        self.withdraw_from_order(stream);
    }

    /// The stream's device and a timed marker in it, for the observers. A capture is left undisturbed.
    pub(crate) fn stamp(&self, handle: Handle) -> Option<(usize, Arc<dyn Marker>)> {
        let stream = self.stream(handle).ok().filter(|_| matches!(self.capture_info(handle), Ok(None)))?;
        let mark =
            |queue: &dyn Queue| CheckedQueue::of(queue).map_or(queue, CheckedQueue::unchecked).mark(true);
        Some((stream.device, self.submit(&stream, WorkKind::Marker, mark).ok()?))
    }

    pub(crate) fn is_capturing(&self, handle: Handle) -> bool {
        matches!(self.capture_info(handle), Ok(Some(_)))
    }

    pub fn query_stream(&self, handle: Handle) -> Result<()> {
        let stream = self.stream(handle)?;
        self.refuse_wait_in_capture(&stream)?;
        Status::NotReady.unless(self.settle(&stream, |queue| queue.is_idle())?, "the stream has work left")
    }

    pub fn synchronize_stream(&self, handle: Handle) -> Result<()> {
        let stream = self.stream(handle)?;
        self.refuse_wait_in_capture(&stream)?;
        self.wait_until_idle(&stream)?;
        self.shrink_pools_in_passing(stream.device);
        Ok(())
    }
}
