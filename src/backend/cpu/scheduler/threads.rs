//! The scheduler's own threads: workers, which run jobs, and callback threads, which run the host's functions.
//!
//! A worker never calls the dynamic loader, since the library's destructor joins the workers while it holds the
//! loader's lock. A host function may, and may block, which is why it has a thread to itself.
//!
//! They end when they have been idle for a while, and start again on demand. Otherwise they would keep alive a
//! process whose own threads have all ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Scheduler, State};
use crate::error::Result;
use crate::lifecycle;
use crate::os::sanitizer;
use crate::os::signals::SignalMask;
use crate::os::thread::{self, Thread};

/// How long the polling worker sleeps at a time.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// How long a thread waits for work, and how often a busy worker looks whether the host is still there.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A thread that has ended is joined only when the next one starts, which ThreadSanitizer would report as a leak.
fn may_end(idle_since: Instant) -> bool {
    idle_since.elapsed() >= IDLE_TIMEOUT && !sanitizer::is_present()
}

impl State {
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
        state.worker_is_waking = false;
        let (mut spins, mut looked_for_host) = (0, Instant::now());
        while !state.closed && !state.is_orphaned {
            if self.has_job(&state) || state.needs_watcher() {
                if self.has_job(&state) {
                    state = self.run_slice(state, &mut spins);
                } else {
                    state.sleeping_workers += 1;
                    state = self.watch(state);
                    state.sleeping_workers -= 1;
                    state.worker_is_waking = false;
                }
                if looked_for_host.elapsed() > IDLE_TIMEOUT {
                    (state.is_orphaned, looked_for_host) = (thread::host_has_ended(), Instant::now());
                }
                continue;
            }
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
            state.worker_is_waking = false;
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
