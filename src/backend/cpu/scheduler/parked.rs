//! Jobs that wait for a value in memory.
//!
//! Such a job is parked, and takes no thread. It is asked again after each slice of any other job, and whenever the
//! host waits or asks. Nothing tells of a store by the host or by another process, so one idle worker also looks, at
//! an interval that grows while nothing happens.

use std::sync::Arc;
use std::time::Duration;

use super::{Locked, Scheduler, State};
use crate::os::sync::poll_interval;

impl State {
    pub(super) fn needs_watcher(&self) -> bool {
        self.run_queue.parked_since().is_some() && !self.is_watching
    }
}

impl Scheduler {
    /// Sleeps for one interval, or until there is a job.
    pub(super) fn watch<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        let waited = state.run_queue.parked_since().map_or(Duration::ZERO, |since| since.elapsed());
        state.is_watching = true;
        state = self.job_ready.wait_at_most(state, poll_interval(waited));
        state.is_watching = false;
        state.run_queue.unpark();
        state
    }

    pub fn has_nothing_to_run(self: &Arc<Self>) -> bool {
        self.flush();
        let state = self.state.lock();
        let calls = state.run_queue.calls.len() + state.busy_callback_threads;
        state.run_queue.runnable_jobs() + state.running_slices + calls == 0
    }

    /// Discards the commands of a device's queues that are held up, and says whether there were any.
    pub fn abandon_held_work(self: &Arc<Self>, device: usize) -> bool {
        let mut state = self.state.lock();
        let discarded = state.run_queue.discard_held(device);
        self.wake(&mut state);
        self.wake_waiters(&state);
        // Dropping a command may release a module, which waits for other threads' slices.
        drop(state);
        !discarded.is_empty()
    }
}
