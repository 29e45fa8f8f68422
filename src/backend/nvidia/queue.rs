//! Queues as CUDA streams, and markers as CUDA events.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use super::activity::{Activity, TrackedStream};
use super::backlog::{Step, poll, value_for_driver};
use super::context::Context;
use super::driver::{Driver, Handle, status_of};
use super::enqueue;
use crate::device::{self, Command, HostCall, Marker, Queue, ValueAccess, ValueAction, finished};
use crate::error::{Result, Status};
use crate::lifecycle;
use crate::os::panic::contain_panic;

#[derive(Clone)]
pub struct Stream {
    pub stream: Arc<TrackedStream>,
    activity: Arc<Activity>,
}

impl Stream {
    pub fn new(activity: &Arc<Activity>, priority: i32) -> Result<Self> {
        Ok(Self { stream: activity.new_stream(priority)?, activity: Arc::clone(activity) })
    }
}

/// Runs the [`HostCall`] that `call` points to, as a graph's node. The driver skips those after a fault.
pub unsafe extern "C" fn run_host_call(call: *mut c_void) {
    let _ = contain_panic(|| {
        // SAFETY: whoever enqueued this keeps the call alive until it has run.
        let call = unsafe { &*call.cast::<HostCall>() };
        lifecycle::run_host_function(|| call(Ok(())));
        Ok(())
    });
}

/// A host function in a stream. It runs after a fault too, or whoever waits for it would wait for ever.
struct Callback {
    call: HostCall,
    context: Weak<Context>,
}

/// On a thread of the driver's, from which the driver may not be called.
unsafe extern "C" fn run_callback(_stream: Handle, status: i32, callback: *mut c_void) {
    let _ = contain_panic(|| {
        // SAFETY: `submit` gave up the box, and the driver runs this once.
        let Callback { call, context } = *unsafe { Box::from_raw(callback.cast::<Callback>()) };
        let fault = (status != 0).then(|| {
            let error = status_of(status).because(format!("the GPU's work has failed with error {status}"));
            context.upgrade().map_or(error.clone(), |context| context.explain(error))
        });
        lifecycle::run_host_function(|| call(fault.map_or(Ok(()), Err)));
        Ok(())
    });
}

/// These go to the driver at once, past any backlog.
impl Stream {
    /// # Safety
    /// As for [`Queue::submit`].
    #[inline]
    pub(super) unsafe fn submit_now(&self, command: &Command) -> Result<()> {
        let (context, stream) = (&self.stream.context, self.stream.handle);
        // SAFETY: the stream is held, the caller vouches for the memory, and a boxed call has one owner at a time.
        let enqueue = |driver: &Driver| unsafe {
            match command {
                Command::Launch(launch) => enqueue::launch(driver, stream, launch, &self.stream.grid_info),
                Command::Copy(transfer) => self.activity.staging.copy(context, driver, stream, transfer),
                Command::Fill(fill) => enqueue::fill(driver, stream, fill),
                Command::Values(_) => unreachable!("they are submitted one by one"),
                Command::Call(call) => {
                    let call = Callback { call: Arc::clone(call), context: Arc::downgrade(context) };
                    let call = Box::into_raw(Box::new(call));
                    let enqueued = driver.cuStreamAddCallback(stream, run_callback, call.cast(), 0);
                    enqueued.inspect_err(|_| drop(Box::from_raw(call)))
                }
            }
        };
        // A launch can fail for reasons of its own, which no earlier fault explains.
        let is_launch = matches!(command, Command::Launch(_));
        self.stream.count(if is_launch { context.enter(enqueue) } else { context.ask(enqueue) })
    }

    pub(super) fn wait_now(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream and the event are held.
        self.stream.context.enter(|driver| unsafe {
            self.stream.count(driver.cuStreamWaitEvent(self.stream.handle, event.handle, 0))
        })
    }
}

impl Queue for Stream {
    unsafe fn submit(&self, command: Command) -> Result<()> {
        let submit_value = |access: ValueAccess| {
            if let ValueAction::Add(_) = access.request.action {
                return Err(Status::NotSupported.because("CUDA's streams cannot add to a value"));
            }
            match value_for_driver(&access).filter(|_| !self.is_held()) {
                Some(value) => self.write_now(&access.request, value),
                None => self.hold_back(Step::Value(access)),
            }
        };
        match command {
            Command::Values(accesses) => accesses.into_iter().try_for_each(submit_value),
            _ if self.is_held() => self.hold_back(Step::Submit(command)),
            // SAFETY: passed on to the caller.
            _ => unsafe { self.submit_now(&command) },
        }
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        if !self.is_held() {
            return mark(&self.stream, timed);
        }
        let context = &self.stream.context;
        let event = Arc::new(context.enter(|driver| Event::unrecorded(context, driver, timed))?);
        event.is_in_backlog.store(true, Ordering::Release);
        self.hold_back(Step::Record(Arc::clone(&event))).map(|()| event as _)
    }

    fn wait(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let event = device::own::<Event>(&**marker);
        if self.is_held() || !event.is_recorded() {
            return self.hold_back(Step::Follow(Arc::clone(marker)));
        }
        self.wait_now(event)
    }

    fn is_held(&self) -> bool {
        self.stream.backlog.is_held()
    }

    fn is_idle(&self) -> Result<bool> {
        if self.is_held() {
            return Ok(false);
        }
        // SAFETY: the stream is held.
        let is_idle = self
            .stream
            .context
            .ask(|driver| finished(unsafe { driver.cuStreamQuery(self.stream.handle) }))?;
        self.stream.backlog.failure().map(|()| is_idle)
    }

    fn synchronize(&self) -> Result<()> {
        let passed_on = self.stream.backlog.finish();
        // SAFETY: the stream is held.
        self.stream
            .context
            .ask(|driver| unsafe { driver.cuStreamSynchronize(self.stream.handle) })
            .and(passed_on)
    }
}

pub fn mark(stream: &TrackedStream, timed: bool) -> Result<Arc<dyn Marker>> {
    // SAFETY: the stream and the event are held.
    stream.context.ask(|driver| unsafe {
        let event = Event::unrecorded(&stream.context, driver, timed)?;
        stream.count(driver.cuEventRecord(event.handle, stream.handle))?;
        Ok(Arc::new(event) as Arc<dyn Marker>)
    })
}

pub struct Event {
    context: Arc<Context>,
    pub handle: Handle,
    timed: bool,
    /// Until it leaves that, the driver knows only some earlier recording of it.
    is_in_backlog: AtomicBool,
}

impl Event {
    /// A new event or a spare one. The context is current.
    pub fn unrecorded(context: &Arc<Context>, driver: &Driver, timed: bool) -> Result<Self> {
        let spare = context.spare_events[usize::from(timed)].lock().pop();
        let handle = spare.map_or_else(|| driver.new_event(timed), Ok)?;
        Ok(Self { context: Arc::clone(context), handle, timed, is_in_backlog: false.into() })
    }

    pub(super) fn is_recorded(&self) -> bool {
        !self.is_in_backlog.load(Ordering::Acquire)
    }

    /// It leaves the backlog even if this fails, or whoever waits for it would wait for ever.
    pub(super) fn record_late(&self, stream: &TrackedStream) -> Result<()> {
        // SAFETY: the stream and the event are held.
        let recorded = stream
            .context
            .ask(|driver| unsafe { stream.count(driver.cuEventRecord(self.handle, stream.handle)) });
        self.is_in_backlog.store(false, Ordering::Release);
        recorded
    }
}

impl Marker for Event {
    fn is_reached(&self) -> Result<bool> {
        if !self.is_recorded() {
            return Ok(false);
        }
        // SAFETY: the event is held.
        self.context.ask(|driver| finished(unsafe { driver.cuEventQuery(self.handle) }))
    }

    fn synchronize(&self) -> Result<()> {
        poll(|| self.is_recorded());
        // SAFETY: the event is held.
        self.context.ask(|driver| unsafe { driver.cuEventSynchronize(self.handle) })
    }

    fn has_passed(&self) -> bool {
        // A CUDA fault lasts as long as the context, so this query cannot hide it from a later one.
        self.is_reached().unwrap_or(true)
    }

    fn milliseconds_since(&self, earlier: &dyn Marker) -> Result<f32> {
        let (mut milliseconds, earlier) = (0.0, device::own::<Self>(earlier).handle);
        // SAFETY: both events are held, and the only pointer is to a local.
        self.context.enter(|driver| unsafe {
            driver.cuEventElapsedTime(&mut milliseconds, earlier, self.handle).map(|()| milliseconds)
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // A wait refers to the recording before it, so recording the event again disturbs nothing in flight.
        self.context.spare_events[usize::from(self.timed)].lock().push(self.handle);
    }
}
