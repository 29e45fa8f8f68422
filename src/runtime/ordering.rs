//! The order that HIP promises beyond each stream's own, built from markers on queues that have none.
//!
//! Work on the null stream follows all earlier work on blocking streams, and the other way round. A marker
//! is recorded only where the other side has had work since it was last followed. Every wait is for work that
//! has already been submitted, so no cycle can arise.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::Runtime;
use super::stream::{Stream, StreamKind};
use crate::backend::cpu::CheckedQueue;
use crate::device::{Marker, Queue};
use crate::error::Result;
use crate::handle::Handle;
use crate::os::sync::Mutex;

/// How many any-order launches of one stream can run beside each other.
const SIDE_QUEUES: usize = 8;

#[derive(Default)]
pub(super) struct DeviceOrder {
    /// Submissions to the null stream, and how many of them are known to have finished.
    null_submitted: AtomicU64,
    null_finished: AtomicU64,
    ahead: Mutex<BlockingWork>,
}

/// The work that the null stream has yet to follow.
#[derive(Default)]
struct BlockingWork {
    streams: BTreeMap<Handle, Arc<Stream>>,
    of_destroyed_streams: Vec<Arc<dyn Marker>>,
}

#[derive(Default)]
pub(super) struct StreamOrder {
    null_followed: AtomicU64,
    /// Whether the stream, unless it has been destroyed, is in its device's `BlockingWork`. It changes only under that lock.
    is_ahead: AtomicBool,
    /// Counts the barriers so far: copies, waits and host functions, which an any-order launch may not overtake.
    barriers: AtomicU64,
    /// How many of those have finished, or are before the fence.
    barriers_cleared: AtomicU64,
    any_order: Mutex<AnyOrder>,
}

#[derive(Default)]
struct AnyOrder {
    /// Between the latest barrier and the kernels after it.
    fence: Option<Arc<dyn Marker>>,
    side_queues: Vec<Arc<dyn Queue>>,
}

/// What a submission is, as far as any-order launches care.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkKind {
    Kernel,
    AnyOrderKernel,
    Marker,
    Other,
}

impl StreamOrder {
    /// An exchange, unlike a load, orders the caller's submission before the marker of whoever clears the flag.
    fn is_ahead_already(&self) -> bool {
        self.is_ahead.compare_exchange(true, true, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Called once the barrier is in the queue.
    fn note_barrier(&self) {
        self.barriers.fetch_add(1, Ordering::AcqRel);
    }

    /// Called before a kernel goes into the queue, for a later one may want to overtake it.
    fn raise_fence(&self, queue: &dyn Queue) -> Result<()> {
        let barriers = self.barriers.load(Ordering::Acquire);
        if barriers > self.barriers_cleared.load(Ordering::Acquire) {
            let mut any_order = self.any_order.lock();
            any_order.fence = Some(queue.mark(false)?);
            self.barriers_cleared.fetch_max(barriers, Ordering::AcqRel);
        }
        Ok(())
    }
}

impl Runtime {
    /// Lets `work` submit to the queue that stands for `stream`, in the place that HIP's rules give it.
    #[inline]
    pub(super) fn submit<T>(
        &self,
        stream: &Arc<Stream>,
        kind: WorkKind,
        work: impl FnOnce(&dyn Queue) -> Result<T>,
    ) -> Result<T> {
        self.follow_implicitly(stream)?;
        if matches!(kind, WorkKind::Kernel | WorkKind::AnyOrderKernel) {
            stream.order.raise_fence(&*stream.queue)?;
        }
        let side = (kind == WorkKind::AnyOrderKernel).then(|| self.side_queue(stream)).transpose()?;
        // No lock is held while submitting: a copy of pageable memory can block until the stream reaches it.
        let result = match side {
            None => work(&*stream.queue),
            Some(side) => {
                work(&*side).and_then(|value| stream.queue.wait(&side.mark(false)?).map(|()| value))
            }
        };
        if kind == WorkKind::Other {
            stream.order.note_barrier();
        }
        self.note_submission(stream);
        result
    }

    fn side_queue(&self, stream: &Stream) -> Result<Arc<dyn Queue>> {
        let mut any_order = stream.order.any_order.lock();
        if any_order.side_queues.len() < SIDE_QUEUES {
            let side = self.device(stream.device).queue(stream.priority)?;
            if let Some(main) = CheckedQueue::of(&*stream.queue) {
                CheckedQueue::name(&*side, || format!("{}, in any order", main.current_name()));
            }
            any_order.side_queues.push(side.into());
        } else {
            any_order.side_queues.rotate_left(1);
        }
        let side = Arc::clone(any_order.side_queues.last().expect("there is at least one"));
        any_order.fence.iter().try_for_each(|fence| side.wait(fence))?;
        Ok(side)
    }

    fn follow_implicitly(&self, stream: &Stream) -> Result<()> {
        let state = &self.devices[stream.device];
        match stream.kind {
            StreamKind::NonBlocking => {}
            StreamKind::Blocking => {
                let submitted = state.order.null_submitted.load(Ordering::Acquire);
                let followed = stream.order.null_followed.load(Ordering::Acquire);
                let behind = submitted > followed.max(state.order.null_finished.load(Ordering::Acquire));
                if behind && let Some(null) = state.null_stream.get() {
                    stream.queue.wait(&null.queue.mark(false)?)?;
                    stream.order.note_barrier();
                    stream.order.null_followed.fetch_max(submitted, Ordering::AcqRel);
                }
            }
            StreamKind::Null => {
                // Held until the waits are in, or another thread would find nothing ahead and get in before them.
                let mut ahead = state.order.ahead.lock();
                if ahead.streams.is_empty() && ahead.of_destroyed_streams.is_empty() {
                    return Ok(());
                }
                // One at a time, so that a failure leaves the rest for the next call.
                while let Some((_, other)) = ahead.streams.pop_first() {
                    other.order.is_ahead.swap(false, Ordering::AcqRel);
                    stream.queue.wait(&other.queue.mark(false)?)?;
                }
                while let Some(marker) = ahead.of_destroyed_streams.pop() {
                    stream.queue.wait(&marker)?;
                }
                stream.order.note_barrier();
            }
        }
        Ok(())
    }

    fn note_submission(&self, stream: &Arc<Stream>) {
        let order = &self.devices[stream.device].order;
        match stream.kind {
            StreamKind::Null => drop(order.null_submitted.fetch_add(1, Ordering::AcqRel)),
            StreamKind::Blocking if !stream.order.is_ahead_already() => {
                let mut ahead = order.ahead.lock();
                ahead.streams.insert(stream.handle, Arc::clone(stream));
                stream.order.is_ahead.store(true, Ordering::Release);
            }
            _ => {}
        }
    }

    /// Asks a stream's queue whether it is done, or waits until it is. The null stream's answer covers
    /// the blocking streams too, and before HIP 6 a blocking stream's covers the null stream.
    pub(super) fn settle(
        &self,
        stream: &Stream,
        ask: impl FnOnce(&dyn Queue) -> Result<bool>,
    ) -> Result<bool> {
        let (order, is_null) = (&self.devices[stream.device].order, stream.kind == StreamKind::Null);
        let submitted = order.null_submitted.load(Ordering::Acquire);
        if is_null || self.abi.major < 6 {
            self.follow_implicitly(stream)?;
        }
        let barriers = stream.order.barriers.load(Ordering::Acquire);
        let idle = ask(&*stream.queue)?;
        if idle {
            stream.order.barriers_cleared.fetch_max(barriers, Ordering::AcqRel);
        }
        if idle && is_null {
            order.null_finished.fetch_max(submitted, Ordering::AcqRel);
        }
        Ok(idle)
    }

    pub(super) fn wait_until_idle(&self, stream: &Stream) -> Result<()> {
        self.settle(stream, |queue| queue.synchronize().map(|()| true)).map(drop)
    }

    /// Makes the later work of one stream follow the earlier work of another.
    pub(super) fn order(&self, earlier: &Arc<Stream>, later: &Arc<Stream>) -> Result<()> {
        let marker = self.submit(earlier, WorkKind::Marker, |queue| queue.mark(false))?;
        self.submit(later, WorkKind::Other, |queue| queue.wait(&marker))
    }

    /// Lets a destroyed stream go, while the null stream still follows its work.
    pub(super) fn withdraw_from_order(&self, stream: &Stream) {
        let mut ahead = self.devices[stream.device].order.ahead.lock();
        if ahead.streams.remove(&stream.handle).is_some() {
            let markers = &mut ahead.of_destroyed_streams;
            if markers.len().is_power_of_two() {
                markers.retain(|marker| !marker.has_passed());
            }
            markers.extend(stream.queue.mark(false).ok());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::runtime::tests::on_the_cpu;

    /// Were one to return, its next call on the null stream could find nothing ahead, and overtake its work.
    #[test]
    #[allow(clippy::disallowed_methods, reason = "a test is never unloaded")]
    fn no_submission_returns_before_the_null_stream_can_know_of_it() {
        let runtime = on_the_cpu();
        let stream = runtime.stream(runtime.create_stream(0, 0).unwrap()).unwrap();
        let submit = || runtime.submit(&stream, WorkKind::Other, |_| Ok(())).unwrap();
        std::thread::scope(|scope| {
            let ahead = runtime.devices[0].order.ahead.lock();
            let submitters = [scope.spawn(submit), scope.spawn(submit)];
            std::thread::sleep(Duration::from_millis(200));
            assert!(ahead.streams.is_empty() && !submitters.iter().any(|thread| thread.is_finished()));
        });
    }
}
