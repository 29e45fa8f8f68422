//! Sharing the CPU devices' work out among threads.
//!
//! Workers take the runnable jobs in turn, a slice at a time, so kernels that wait for each other make
//! progress on any number of cores. A thread that waits for work helps with it.
//!
//! Waking a worker costs more than a small kernel, which its waiter usually runs before a worker could. So
//! while work keeps coming, one worker polls for it, and none is woken for a job of one thread. After a job of
//! several threads, the workers linger for a moment before they sleep, if another is queued behind it.

mod fault;
mod parked;
mod run_queue;
#[cfg(test)]
mod tests;
mod threads;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

pub use fault::{Caller, Faults, Subject};
use run_queue::RunQueue;
pub use run_queue::{CommandQueue, QueueEntry, SyncPoint};

use super::task::Progress;
use crate::error::{Result, Status};
use crate::lifecycle::{self, ThreadOwner, reentry};
use crate::observe;
use crate::os::panic::contain_panic;
use crate::os::signals::{Masked, SignalMask};
use crate::os::sync::{Condvar, Mutex, Semaphore};
use crate::os::thread::Thread;

/// How long a thread sleeps when every runnable job only spins.
const SPIN_BACKOFF: Duration = Duration::from_micros(50);
/// How many slices a host thread runs before it takes its signals.
const SLICES_PER_PAUSE: usize = 8;
/// How long a submitter waits for a full queue that does not move. The queue may be waiting for that very thread.
const BACKPRESSURE_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Scheduler {
    state: Mutex<State>,
    /// How many threads may run jobs at once.
    cores: usize,
    job_ready: Condvar,
    call_ready: Condvar,
    /// Calls one of the lingering workers, which watch it without the lock.
    is_summoning: AtomicBool,
}

#[derive(Default)]
struct State {
    run_queue: RunQueue,
    threads: Vec<Thread>,
    running_slices: usize,
    /// While there are any, no slice begins.
    pauses: usize,
    workers: usize,
    sleeping_workers: usize,
    lingering_workers: usize,
    /// How many have been woken and have not yet looked for work. Each wakes more if there is work left.
    waking_workers: usize,
    /// Whether a worker sleeps with a short timeout, so that small jobs need wake nobody.
    is_polling: bool,
    /// Whether a job of one thread has come since a worker last began to poll.
    should_poll: bool,
    /// Whether a worker sleeps with a short timeout, to look at the parked jobs.
    is_watching: bool,
    callback_threads: usize,
    busy_callback_threads: usize,
    /// The point of each thread that sleeps until one is reached, and what it sleeps on.
    awaited: Vec<(Arc<SyncPoint>, Arc<Semaphore>)>,
    /// Whether the host's threads have all ended, so that the workers must too for the process to exit.
    is_orphaned: bool,
    closed: bool,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Scheduler {
    pub fn new(cores: usize) -> Self {
        let [job_ready, call_ready] = Default::default();
        Self { state: Mutex::default(), cores, job_ready, call_ready, is_summoning: AtomicBool::new(false) }
    }

    /// Fails only if no worker at all can be had.
    pub fn start_workers(self: &Arc<Self>) -> Result<()> {
        lifecycle::stop_at_unload(Arc::<Self>::downgrade(self));
        self.start_worker(&mut self.state.lock())?;
        let _ = (1..self.cores).try_for_each(|_| self.start_worker(&mut self.state.lock()));
        Ok(())
    }

    pub fn push(self: &Arc<Self>, queue: &Arc<CommandQueue>, entry: QueueEntry) -> Result<()> {
        let mut state = self.state.lock();
        Status::NotInitialized.unless(!state.closed, "the device has been closed")?;
        // Exit handlers are the host's, and may bring more work.
        state.is_orphaned = false;
        if matches!(entry, QueueEntry::Call(..)) && state.callback_threads == 0 {
            self.start_callback_thread(&mut state)?;
        }
        let is_command = matches!(entry, QueueEntry::Run(..) | QueueEntry::Call(..));
        let is_wide = matches!(&entry, QueueEntry::Run(task, _) if task.width() > 1);
        state.should_poll |= is_command && !is_wide;
        state.run_queue.push(queue, entry);
        if state.is_polling && !is_wide {
            self.wake_callback_threads(&mut state);
        } else {
            self.wake(&mut state);
        }
        // Markers and waits are pushed under the runtime's locks, and are small.
        if is_command && let Some(backpressure_point) = state.run_queue.backpressure_point(queue) {
            self.help_until(state, &backpressure_point, Some(Instant::now() + BACKPRESSURE_TIMEOUT));
            if backpressure_point.reached.get().is_none() {
                self.state.lock().run_queue.raise_backlog_limit(queue);
            }
        }
        Ok(())
    }

    /// Starts at once any work that was left for the polling worker to find.
    pub fn flush(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.run_queue.unpark();
        self.wake(&mut state);
    }

    pub fn is_busy(&self, queue: &Arc<CommandQueue>) -> bool {
        self.state.lock().run_queue.is_busy(queue)
    }

    /// Waits until `point` is reached, running jobs meanwhile.
    pub fn wait_for(self: &Arc<Self>, point: &Arc<SyncPoint>) -> Result<()> {
        self.help_until(self.state.lock(), point, None);
        Status::NotInitialized.unless(point.reached.get().is_some(), "the device has been closed")
    }

    /// Also ends at the deadline, and when the device is closed.
    ///
    /// A signal handler that interrupted a slice and never returned would leave that slice unfinished for ever. So the
    /// host's thread runs them with its signals blocked, and takes them between slices, where it holds nothing.
    /// Blocking them takes as long as a small kernel, so the first slice of a one-thread job goes without. A handler
    /// that interrupts it has its calls refused, as anywhere else in a call.
    fn help_until<'a>(
        self: &'a Arc<Self>,
        mut state: Locked<'a>,
        point: &Arc<SyncPoint>,
        deadline: Option<Instant>,
    ) {
        let (mut spins, mut slices, mut masked) = (0, 0, None::<Masked>);
        state.run_queue.unpark();
        while point.reached.get().is_none() && !state.closed {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                break;
            } else if !self.has_job(&state) {
                if state.needs_watcher() {
                    self.wake(&mut state);
                }
                let semaphore = Semaphore::new();
                state.awaited.push((Arc::clone(point), Arc::clone(&semaphore)));
                drop(state);
                reentry::while_waiting(|| {
                    masked = None;
                    semaphore.wait(left);
                });
                state = self.state.lock();
                let own = state.awaited.iter().position(|(_, other)| Arc::ptr_eq(other, &semaphore));
                state.awaited.swap_remove(own.expect("each thread removes only what it added"));
            } else if slices < SLICES_PER_PAUSE {
                if slices > 0 || state.run_queue.is_next_job_wide() {
                    masked.get_or_insert_with(|| SignalMask::asynchronous().apply());
                }
                (state, slices) = (self.run_slice(state, &mut spins), slices + 1);
            } else {
                self.wake(&mut state);
                drop(state);
                reentry::while_waiting(|| masked = None);
                (state, slices) = (self.state.lock(), 1);
            }
        }
        self.wake(&mut state);
        drop(state);
        reentry::while_waiting(|| drop(masked));
    }

    /// Waits for all that has been pushed to a device's queues so far, and reports its faults to the caller.
    pub fn synchronize(self: &Arc<Self>, device: usize) -> Result<()> {
        let caller = Caller::current();
        self.finish_all(device)?.report(caller, Subject::Device)
    }

    /// As [`synchronize`](Self::synchronize), but the faults do not count as reported, so a later wait gives them too.
    pub fn drain(self: &Arc<Self>, device: usize) -> Result<()> {
        let caller = Caller::current();
        self.finish_all(device)?.check(caller, Subject::Device)
    }

    fn finish_all(self: &Arc<Self>, device: usize) -> Result<Faults> {
        let mut state = self.state.lock();
        let ends = state.run_queue.busy_queues(device).into_iter().map(|queue| {
            let end = Arc::<SyncPoint>::default();
            state.run_queue.push(&queue, QueueEntry::Signal(Arc::clone(&end)));
            end
        });
        let ends: Vec<_> = ends.collect();
        drop(state);
        ends.iter().try_for_each(|end| self.wait_for(end))?;
        Ok(self.state.lock().run_queue.faults.get(&device).cloned().unwrap_or_default())
    }

    /// Runs `action` between slices, while no kernel, copy or fill touches memory. It waits for none to finish.
    pub fn while_paused(self: &Arc<Self>, action: impl FnOnce()) {
        self.state.lock().pauses += 1;
        while self.state.lock().running_slices > 0 {
            std::thread::sleep(SPIN_BACKOFF);
        }
        action();
        let mut state = self.state.lock();
        state.pauses -= 1;
        self.wake(&mut state);
        // If no worker can be had, they do the work.
        state.awaited.iter().for_each(|(_, semaphore)| semaphore.post());
    }

    /// Abandons what has not run, and joins every thread.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let (run_queue, threads) = (std::mem::take(&mut state.run_queue), std::mem::take(&mut state.threads));
        self.wake_waiters(&state);
        drop(state);
        for sleepers in [&self.job_ready, &self.call_ready] {
            sleepers.notify_all();
        }
        drop((threads, run_queue));
        // A thread that was running a slice has put its job back.
        let run_queue = std::mem::take(&mut self.state.lock().run_queue);
        drop(run_queue);
    }

    fn has_job(&self, state: &State) -> bool {
        state.run_queue.runnable_jobs() > 0 && state.running_slices < self.cores && state.pauses == 0
    }

    /// Wakes a thread for work that has none.
    fn wake(self: &Arc<Self>, state: &mut State) {
        if self.has_job(state) || state.needs_watcher() {
            if state.lingering_workers > 0 {
                self.is_summoning.store(true, Relaxed);
            } else if state.waking_workers == 0 {
                self.wake_sleeper(state);
            }
        }
        self.wake_callback_threads(state);
    }

    fn wake_sleeper(self: &Arc<Self>, state: &mut State) {
        if state.sleeping_workers > state.waking_workers {
            state.waking_workers += 1;
            self.job_ready.notify_one();
        } else if state.waking_workers == 0
            && state.workers < self.cores
            && !state.closed
            && !state.is_orphaned
        {
            // If none can be had, whoever waits does the work, and whoever asks tries again.
            state.waking_workers += usize::from(self.start_worker(state).is_ok());
        }
    }

    fn wake_callback_threads(self: &Arc<Self>, state: &mut State) {
        if state.run_queue.calls.is_empty() || state.closed {
            return;
        }
        self.call_ready.notify_one();
        if state.callback_threads == state.busy_callback_threads {
            // Without another thread, the call waits for one of the busy ones.
            let _ = self.start_callback_thread(state);
        }
    }

    fn wake_waiters(&self, state: &State) {
        let due = state.awaited.iter().filter(|(point, _)| state.closed || point.reached.get().is_some());
        due.for_each(|(_, semaphore)| semaphore.post());
    }

    /// Runs one slice of the next job, without the lock. `spins` counts the slices in a row that made no progress.
    fn run_slice<'a>(self: &'a Arc<Self>, mut state: Locked<'a>, spins: &mut usize) -> Locked<'a> {
        let Some(job) = state.run_queue.take_job() else { return state };
        state.running_slices += 1;
        self.wake(&mut state);
        let jobs = state.run_queue.runnable_jobs().max(1);
        drop(state);

        let progress =
            contain_panic(|| Ok(job.task.run_slice())).unwrap_or_else(|bug| Progress::Finished(Err(bug)));
        if let Progress::Finished(Err(fault)) = &progress {
            observe::kernel_fault(fault);
        }
        *spins = if matches!(progress, Progress::Spinning) { *spins + 1 } else { 0 };
        if *spins > jobs {
            *spins = 0;
            std::thread::sleep(SPIN_BACKOFF);
        }

        let finished = matches!(progress, Progress::Finished(_));
        let mut state = self.state.lock();
        state.running_slices -= 1;
        state.run_queue.return_job(&job, progress);
        state.run_queue.unpark();
        if finished {
            self.wake_callback_threads(&mut state);
            self.wake_waiters(&state);
        }
        // The last holder of a job may release a module, and that waits for other threads' slices.
        if let Some(last) = Arc::into_inner(job) {
            drop(state);
            drop(last);
            state = self.state.lock();
        }
        state
    }
}

impl ThreadOwner for Scheduler {
    fn stop(&self) {
        self.close();
    }
}
