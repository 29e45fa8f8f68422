//! The scheduler's own threads: workers, which run jobs, and callback threads, which run the host's functions.
//!
//! A worker never calls the dynamic loader, since the library's destructor joins the workers while it holds the
//! loader's lock. A host function may, and may block, which is why it has a thread to itself.
//!
//! They end when they have been idle for a while, and start again on demand. Otherwise they would keep alive a
//! process whose own threads have all ended.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Locked, Scheduler, State};
use crate::error::Result;
use crate::lifecycle;
use crate::os::sanitizer;
use crate::os::signals::SignalMask;
use crate::os::thread::{self, Thread};

/// How long the polling worker sleeps at a time.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// How long a worker stays awake after a job of several threads, if another is queued.
const LINGER: Duration = Duration::from_micros(200);
/// How many sleeping workers one that has just woken may wake in its turn.
const HELPERS_AT_ONCE: usize = 4;
/// How long a thread waits for work, and how often a busy worker looks whether the host is still there.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A thread that has ended is joined only when the next one starts, which ThreadSanitizer would report as a leak.
fn may_end(idle_since: Instant) -> bool {
    idle_since.elapsed() >= IDLE_TIMEOUT && !sanitizer::is_present()
}

impl State {
    /// It may have woken by itself. Then the count is too low for a moment, which can only wake one worker more.
    fn note_awake(&mut self) {
        self.waking_workers = self.waking_workers.saturating_sub(1);
    }

    fn adopt(&mut self, thread: Thread) {
        self.threads.retain_mut(|thread| !thread.try_join());
        self.threads.push(thread);
    }
}

impl Scheduler {
    pub(super) fn start_worker(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let scheduler = Arc::clone(self);
        state.adopt(Thread::spawn(c"lazyhip-worker", move || scheduler.work())?);
        state.workers += 1;
        Ok(())
    }

    pub(super) fn start_callback_thread(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let scheduler = Arc::clone(self);
        state.adopt(Thread::spawn_for_host(c"lazyhip-call", move || scheduler.serve_calls())?);
        state.callback_threads += 1;
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.note_awake();
        let (mut spins, mut looked_for_host) = (0, Instant::now());
        let (mut has_slept, mut should_linger) = (false, false);
        while !state.closed && !state.is_orphaned {
            if self.has_job(&state) || state.needs_watcher() {
                if self.has_job(&state) {
                    should_linger = state.run_queue.is_next_job_wide();
                    if std::mem::take(&mut has_slept) {
                        self.wake_helpers(&mut state);
                    }
                    state = self.run_slice(state, &mut spins);
                } else {
                    state.sleeping_workers += 1;
                    state = self.watch(state);
                    state.sleeping_workers -= 1;
                    state.note_awake();
                }
                if looked_for_host.elapsed() > IDLE_TIMEOUT {
                    (state.is_orphaned, looked_for_host) = (thread::host_has_ended(), Instant::now());
                }
                continue;
            }
            // One core is left for the host, which may be submitting more.
            let has_free_core = state.running_slices.max(1) + state.lingering_workers < self.cores;
            if should_linger && has_free_core && state.run_queue.has_queued_job() {
                (state, should_linger) = self.linger(state);
                continue;
            }
            (has_slept, should_linger) = (true, false);
            let asleep = Instant::now();
            state.sleeping_workers += 1;
            if !state.is_polling && std::mem::take(&mut state.should_poll) {
                state.is_polling = true;
                state = self.job_ready.wait_at_most(state, POLL_INTERVAL);
                state.is_polling = false;
            } else {
                state = self.job_ready.wait_at_most(state, IDLE_TIMEOUT);
            }
            state.sleeping_workers -= 1;
            state.note_awake();
            if !self.has_job(&state) && !state.needs_watcher() && may_end(asleep) {
                break;
            }
        }
        state.workers -= 1;
        let is_orphaned = state.is_orphaned;
        drop(state);
        if is_orphaned {
            // The last thread to end runs the exit handlers, and the process must still take signals meanwhile.
            SignalMask::none().install();
        }
    }

    /// For a job that has outlasted this worker's waking. One after another, the last would come far too late.
    fn wake_helpers(self: &Arc<Self>, state: &mut State) {
        let places = state.run_queue.places_in_next_job().min(self.cores - state.running_slices);
        let coming = 1 + state.waking_workers + state.lingering_workers;
        (0..places.saturating_sub(coming).min(HELPERS_AT_ONCE)).for_each(|_| self.wake_sleeper(state));
    }

    /// Stays awake without the lock until it is summoned, or for [`LINGER`] at most. Says whether it was summoned.
    fn linger<'a>(&'a self, mut state: Locked<'a>) -> (Locked<'a>, bool) {
        state.lingering_workers += 1;
        drop(state);
        let (start, mut is_summoned) = (Instant::now(), false);
        while !is_summoned && start.elapsed() < LINGER {
            std::thread::yield_now();
            is_summoned = self.is_summoning.load(Relaxed) && self.is_summoning.swap(false, Relaxed);
        }
        state = self.state.lock();
        state.lingering_workers -= 1;
        (state, is_summoned)
    }

    fn serve_calls(self: Arc<Self>) {
        let mut state = self.state.lock();
        while !state.closed {
            let Some(call) = state.run_queue.calls.pop_front() else {
                let asleep = Instant::now();
                state = self.call_ready.wait_at_most(state, IDLE_TIMEOUT);
                if state.run_queue.calls.is_empty() && may_end(asleep) {
                    break;
                }
                continue;
            };
            state.busy_callback_threads += 1;
            self.wake_callback_threads(&mut state);
            drop(state);
            let masked = call.signal_mask.apply();
            lifecycle::run_host_function(|| (call.function)(call.outcome));
            drop((masked, call.function));
            state = self.state.lock();
            state.busy_callback_threads -= 1;
            state.run_queue.advance(call.queue);
            self.wake(&mut state);
            self.wake_waiters(&state);
        }
        state.callback_threads -= 1;
    }
}
