//! Holds a stream's work on the host while the stream waits for a value.
//!
//! The GPU itself never waits. `cuStreamWaitValue` has no mask, and cannot be called off at a reset or an unload. It
//! also keeps the GPU from ever being idle, so the first launch of a kernel behind it would block in loading that
//! kernel, on the very thread that was going to write the value.
//!
//! A stream with a backlog has a thread, which sleeps between its looks at the value, passes on the work behind it,
//! and ends when none is left. A stream that waits for an event in a backlog gets a backlog too.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::queue::{Event, Stream};
use crate::device::{self, Command, Marker, MemoryKind, ValueAccess, ValueAction, ValueRequest, finished};
use crate::error::{Error, Result};
use crate::log;
use crate::os::panic::contain_panic;
use crate::os::sync::{Mutex, poll_interval};
use crate::os::thread::{self, Thread};

const HOST_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub enum Step {
    Submit(Command),
    Value(ValueAccess),
    Record(Arc<Event>),
    Follow(Arc<dyn Marker>),
}

#[derive(Default)]
pub struct Backlog {
    /// Whether a step is queued or under way. It changes only under the lock.
    is_held: AtomicBool,
    /// Whether the step under way only waits.
    is_polling: AtomicBool,
    is_abandoned: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: VecDeque<Step>,
    thread: Option<Thread>,
    /// The first error of a step, whose own call has long returned.
    failure: Option<Error>,
}

/// Sleeps until `is_done`, for longer the longer that takes.
pub fn poll(mut is_done: impl FnMut() -> bool) {
    let mut began = None;
    while !is_done() {
        std::thread::sleep(poll_interval(began.get_or_insert_with(Instant::now).elapsed()));
    }
}

impl Backlog {
    #[inline]
    pub fn is_held(&self) -> bool {
        self.is_held.load(Ordering::Acquire)
    }

    pub fn is_passing_work_on(&self) -> bool {
        self.is_held() && !self.is_polling.load(Ordering::Acquire)
    }

    pub fn failure(&self) -> Result<()> {
        self.state.lock().failure.clone().map_or(Ok(()), Err)
    }

    /// Waits until the driver has all the stream's work.
    pub fn finish(&self) -> Result<()> {
        poll(|| !self.is_held());
        self.state.lock().failure.take().map_or(Ok(()), Err)
    }

    /// Has the thread discard all but the recording of events, and says whether there was anything.
    pub fn abandon(&self) -> bool {
        let _state = self.state.lock();
        self.is_abandoned.store(self.is_held(), Ordering::Release);
        self.is_held()
    }

    pub fn join(&self) {
        let thread = self.state.lock().thread.take();
        drop(thread);
    }

    fn next(&self) -> Option<Step> {
        let mut state = self.state.lock();
        let step = state.steps.pop_front();
        if step.is_none() {
            self.is_abandoned.store(false, Ordering::Release);
            self.is_held.store(false, Ordering::Release);
        }
        step
    }

    /// Gives false if the backlog is abandoned first.
    fn hold_until(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let (mut outcome, mut looked_for_host) = (Ok(false), Instant::now());
        self.is_polling.store(true, Ordering::Release);
        poll(|| {
            // This thread must not keep alive a process whose own have all ended.
            if looked_for_host.elapsed() > HOST_CHECK_INTERVAL {
                looked_for_host = Instant::now();
                self.is_abandoned.fetch_or(thread::host_has_ended(), Ordering::AcqRel);
            }
            outcome = is_done();
            !matches!(outcome, Ok(false)) || self.is_abandoned.load(Ordering::Acquire)
        });
        self.is_polling.store(false, Ordering::Release);
        outcome
    }
}

impl Stream {
    pub(super) fn hold_back(&self, step: Step) -> Result<()> {
        let backlog = &self.stream.backlog;
        let mut state = backlog.state.lock();
        if !backlog.is_held() {
            let stream = self.clone();
            // This joins the thread before, which needs the lock no more.
            state.thread = Some(Thread::spawn(c"lazyhip-backlog", move || stream.work_off_backlog())?);
            backlog.is_held.store(true, Ordering::Release);
        }
        state.steps.push_back(step);
        self.stream.count(Ok(()))
    }

    fn work_off_backlog(&self) {
        let backlog = &self.stream.backlog;
        while let Some(step) = backlog.next() {
            if let Err(error) = contain_panic(|| self.take_step(step)) {
                log::debug(format_args!("nvidia: {error}"));
                backlog.state.lock().failure.get_or_insert(error);
            }
        }
    }

    fn take_step(&self, step: Step) -> Result<()> {
        let backlog = &self.stream.backlog;
        match step {
            Step::Record(event) => event.record_late(&self.stream),
            _ if backlog.is_abandoned.load(Ordering::Acquire) => Ok(()),
            // SAFETY: whoever submitted it keeps its memory valid until it has run.
            Step::Submit(command) => unsafe { self.submit_now(&command) },
            Step::Value(access) => self.access_value(&access),
            Step::Follow(marker) => {
                let event = device::own::<Event>(&*marker);
                if backlog.hold_until(|| Ok(event.is_recorded()))? { self.wait_now(event) } else { Ok(()) }
            }
        }
    }

    fn access_value(&self, access @ ValueAccess { request, kind, .. }: &ValueAccess) -> Result<()> {
        let (backlog, context) = (&self.stream.backlog, &self.stream.context);
        if let Some(value) = value_for_driver(access) {
            return self.write_now(request, value);
        }
        // SAFETY: the stream is held.
        let is_idle = || context.ask(|driver| finished(unsafe { driver.cuStreamQuery(self.stream.handle) }));
        if !backlog.hold_until(is_idle)? {
            return Ok(());
        }
        // SAFETY: the host can reach pinned memory, the access holds its allocation, and a local has room for any word.
        let load = || unsafe {
            let mut word = 0_u64;
            match kind {
                MemoryKind::Pinned => Ok(request.load()),
                _ => self.copy_now(&raw mut word as u64, request.address, request.bytes).map(|()| word),
            }
        };
        match request.action {
            ValueAction::Wait(condition) => backlog.hold_until(|| Ok(condition.holds_for(load()?))).map(drop),
            // SAFETY: as above.
            ValueAction::Write(value) => unsafe {
                self.copy_now(request.address, &raw const value as u64, request.bytes)
            },
            ValueAction::Add(_) => unreachable!("an addition is refused when it is submitted"),
        }
    }

    /// # Safety
    /// Both sides have that many bytes.
    unsafe fn copy_now(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        // SAFETY: the stream is held, and is waited for.
        self.stream.context.ask(|driver| unsafe {
            driver.cuMemcpyAsync(to, from, bytes, self.stream.handle)?;
            driver.cuStreamSynchronize(self.stream.handle)
        })
    }

    pub(super) fn write_now(&self, request: &ValueRequest, value: u64) -> Result<()> {
        let (stream, address) = (self.stream.handle, request.address);
        // SAFETY: the stream is held, and freeing the word waits for the device. Without flags, a fence comes first.
        self.stream.count(self.stream.context.ask(|driver| unsafe {
            match request.bytes {
                4 => driver.cuStreamWriteValue32_v2(stream, address, value as u32, 0),
                _ => driver.cuStreamWriteValue64_v2(stream, address, value, 0),
            }
        }))
    }
}

/// The value, if the access is a write that the driver can do. It takes no managed memory.
pub fn value_for_driver(access: &ValueAccess) -> Option<u64> {
    match access.request.action {
        ValueAction::Write(value) if access.kind != MemoryKind::Managed => Some(value),
        _ => None,
    }
}
