//! Events: names for the latest of a series of markers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Runtime;
use super::capture::CapturedPoint;
use super::ipc::EventSharing;
use super::ordering::WorkKind;
use crate::device::{Marker, Queue, SharedEvent};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;

const BLOCKING_SYNC: u32 = 1;
pub(super) const DISABLE_TIMING: u32 = 2;
pub(super) const INTERPROCESS: u32 = 4;
/// No fence, a device-wide one or a system-wide one. Markers here are always the last, which serves for all.
const RELEASE_SCOPES: u32 = 0b111 << 29;

#[derive(Clone, Default)]
enum Recording {
    #[default]
    Never,
    Marker(Arc<dyn Marker>),
    Captured(CapturedPoint),
}

pub(super) struct Event {
    handle: Handle,
    pub device: usize,
    timed: bool,
    recording: Mutex<Recording>,
    /// The stream that it was last recorded in.
    stream: AtomicU64,
    /// Only an interprocess event has this.
    pub sharing: Option<EventSharing>,
}

impl Event {
    pub fn record_on(&self, queue: &dyn Queue) -> Result<()> {
        *self.recording.lock() = Recording::Marker(queue.mark(self.timed)?);
        self.shared().map_or(Ok(()), |shared| shared.record_on(queue))
    }

    /// Waiting for an event that has never been recorded is no wait at all.
    pub fn hold_up(&self, queue: &dyn Queue) -> Result<()> {
        match self.shared() {
            Some(shared) => shared.hold_up(queue),
            None => self.marker().map_or(Ok(()), |marker| queue.wait(&marker)),
        }
    }

    /// Once it is shared, its latest recording may be another process's.
    fn shared(&self) -> Option<Arc<dyn SharedEvent>> {
        self.sharing.as_ref()?.get()
    }

    /// No recording is made until `action` returns.
    pub fn with_marker<T>(&self, action: impl FnOnce(Option<&Arc<dyn Marker>>) -> T) -> T {
        let recording = self.recording.lock();
        action(if let Recording::Marker(marker) = &*recording { Some(marker) } else { None })
    }

    fn marker(&self) -> Option<Arc<dyn Marker>> {
        self.with_marker(|marker| marker.cloned())
    }

    fn captured(&self) -> Option<CapturedPoint> {
        if let Recording::Captured(point) = &*self.recording.lock() { Some(point.clone()) } else { None }
    }
}

impl Runtime {
    pub fn create_event(&self, flags: u32) -> Result<Handle> {
        let known = flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_SCOPES) == 0;
        let agree = (flags & RELEASE_SCOPES).count_ones() <= 1
            && (flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS || self.abi.is_before_5_3());
        Status::InvalidValue.unless(known && agree, "unknown or conflicting event flags")?;
        let (device, timed) = (self.current_device(), flags & DISABLE_TIMING == 0);
        let (recording, stream) = Default::default();
        let sharing = (flags & INTERPROCESS != 0).then(EventSharing::default);
        Ok(self.events.add(|handle| Event { handle, device, timed, recording, stream, sharing }).handle)
    }

    pub(super) fn event(&self, handle: Handle) -> Result<Arc<Event>> {
        self.events.get(handle).ok_or_else(|| Status::InvalidHandle.because("no such event"))
    }

    pub(super) fn event_on(&self, handle: Handle, device: usize) -> Result<Arc<Event>> {
        let event = self.event(handle)?;
        Status::InvalidHandle
            .unless(event.device == device, "the event and the stream are on different devices")?;
        Ok(event)
    }

    pub fn destroy_event(&self, handle: Handle) -> Result<()> {
        let status = if handle == 0 { Status::InvalidHandle } else { Status::ContextIsDestroyed };
        status.unless(self.events.remove(handle).is_some(), "no such event")
    }

    pub fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        self.event(event)?;
        let stream = self.stream(stream)?;
        let event = self.event_on(event, stream.device)?;
        event.stream.store(stream.handle, Ordering::Relaxed);
        if let Some(point) = self.capture_point(&stream)? {
            *event.recording.lock() = Recording::Captured(point);
            return Ok(());
        }
        self.submit(&stream, WorkKind::Marker, |queue| event.record_on(queue))
    }

    pub fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        let (event, stream) = (self.event(event)?, self.stream_by_plain_handle(stream)?);
        if self.capture_wait(&stream, event.captured(), event.stream.load(Ordering::Relaxed))? {
            return Ok(());
        }
        self.submit(&stream, WorkKind::Other, |queue| event.hold_up(queue))
    }

    /// The marker of an event that the host asks about, which a captured one does not have.
    fn marker_for_host(&self, event: &Event, waits: bool) -> Result<Option<Arc<dyn Marker>>> {
        event.captured().map_or(Ok(()), |point| self.refuse_captured_event(&point, waits))?;
        let Some(shared) = event.shared() else { return Ok(event.marker()) };
        if waits {
            shared.synchronize()?;
        }
        Status::NotReady.unless(waits || shared.is_reached()?, "the event has not been reached")?;
        // This process's own recording may be an earlier one. It is asked only for its faults.
        Ok(event.marker().filter(|marker| marker.has_passed()))
    }

    pub fn query_event(&self, handle: Handle) -> Result<()> {
        let reached = self
            .marker_for_host(&*self.event(handle)?, false)?
            .map_or(Ok(true), |marker| marker.is_reached())?;
        Status::NotReady.unless(reached, "the event has not been reached")
    }

    pub fn synchronize_event(&self, handle: Handle) -> Result<()> {
        let event = self.event(handle)?;
        self.marker_for_host(&event, true)?.map_or(Ok(()), |marker| marker.synchronize())?;
        self.shrink_pools_in_passing(event.device);
        Ok(())
    }

    pub fn elapsed_milliseconds(&self, start: Handle, stop: Handle) -> Result<f32> {
        let start = self.event(start)?;
        let stop = self.event_on(stop, start.device)?;
        Status::InvalidHandle.unless(start.timed && stop.timed, "the event was made without timing")?;
        let markers = self.marker_for_host(&start, false)?.zip(self.marker_for_host(&stop, false)?);
        let (start, stop) =
            markers.ok_or_else(|| Status::InvalidHandle.because("the event has not been recorded"))?;
        Status::NotReady
            .unless(start.is_reached()? && stop.is_reached()?, "the event has not been reached")?;
        stop.milliseconds_since(&*start)
    }
}
