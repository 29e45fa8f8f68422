//! The threads of the CPU device.
//!
//! Workers take the runnable jobs in turn, a slice at a time, so kernels that wait for each other make
//! progress on any number of cores. A thread that waits for work helps with it. Host functions run on
//! threads of their own: they may block, and they may call the dynamic loader, which a worker never
//! does, since the library's destructor joins the workers while it holds the loader's lock.
//!
//! Waking a worker costs more than a small kernel, which whoever waits for it will mostly run first. So
//! while work keeps coming, one worker looks in now and then, and none is woken for a job of one thread.

mod board;
#[cfg(test)]
mod tests;

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use board::Board;
pub use board::{Entry, Line, Point};

use super::task::Progress;
use crate::error::{Result, Status, contain_panic};
use crate::os::sync::{Condvar, Mutex};
use crate::os::thread::Thread;

/// How long a thread rests when every runnable job only spins.
const NAP: Duration = Duration::from_micros(50);
/// How long the worker on watch sleeps between looks.
const WATCH: Duration = Duration::from_micros(100);
/// How long a thread is held back by a line that does not move. The line may be waiting for that very thread.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Scheduler {
    state: Mutex<State>,
    /// How many threads may step jobs at once.
    cores: usize,
    job_ready: Condvar,
    call_ready: Condvar,
}

#[derive(Default)]
struct State {
    board: Board,
    threads: Vec<Thread>,
    stepping: usize,
    sleeping_workers: usize,
    /// Workers wake one at a time, each waking the next if there is work left.
    worker_is_waking: bool,
    is_watched: bool,
    /// Whether a job of one thread has come since a worker last went on watch.
    is_worth_watching: bool,
    callers: usize,
    busy_callers: usize,
    /// The point of each thread that sleeps until one is reached.
    awaited: Vec<Arc<Point>>,
    closed: bool,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Scheduler {
    pub fn new(cores: usize) -> Self {
        let [job_ready, call_ready] = Default::default();
        Self { state: Mutex::default(), cores, job_ready, call_ready }
    }

    /// Fails only if no worker at all can be had.
    pub fn start_workers(self: &Arc<Self>) -> Result<()> {
        for started in 0..self.cores {
            let scheduler = Arc::clone(self);
            match Thread::spawn(c"lazyhip-worker", move || scheduler.work()) {
                Ok(thread) => self.state.lock().threads.push(thread),
                Err(error) if started == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(())
    }

    pub fn push(self: &Arc<Self>, line: &Arc<Line>, entry: Entry) -> Result<()> {
        let mut state = self.state.lock();
        Status::NotInitialized.unless(!state.closed, "the device has been closed")?;
        if matches!(entry, Entry::Call(_)) && state.callers == 0 {
            self.start_caller(&mut state)?;
        }
        let is_command = matches!(entry, Entry::Run(_) | Entry::Call(_));
        let is_wide = matches!(&entry, Entry::Run(task) if task.width() > 1);
        state.is_worth_watching |= is_command && !is_wide;
        state.board.push(line, entry);
        if state.is_watched && !is_wide {
            self.rouse_callers(&mut state);
        } else {
            self.rouse(&mut state);
        }
        // Markers and waits are pushed under the runtime's locks, and are small.
        if is_command && let Some(relief) = state.board.relief(line) {
            state = self.help_until(state, &relief, Some(Instant::now() + PATIENCE));
            if relief.reached.get().is_none() {
                state.board.widen(line);
            }
        }
        Ok(())
    }

    /// Starts at once any work that was left for the watch to find.
    pub fn hasten(self: &Arc<Self>) {
        self.rouse(&mut self.state.lock());
    }

    pub fn is_busy(&self, line: &Arc<Line>) -> bool {
        self.state.lock().board.is_busy(line)
    }

    /// Waits until `point` is reached, stepping jobs meanwhile.
    pub fn wait_for(self: &Arc<Self>, point: &Arc<Point>) -> Result<()> {
        drop(self.help_until(self.state.lock(), point, None));
        Status::NotInitialized.unless(point.reached.get().is_some(), "the device has been closed")
    }

    /// Also ends at the deadline, and when the device is closed.
    fn help_until<'a>(
        self: &'a Arc<Self>,
        mut state: Locked<'a>,
        point: &Arc<Point>,
        deadline: Option<Instant>,
    ) -> Locked<'a> {
        let mut spins = 0;
        while point.reached.get().is_none() && !state.closed {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                break;
            } else if self.has_job(&state) {
                state = self.step(state, &mut spins);
                continue;
            }
            state.awaited.push(Arc::clone(point));
            state = match left {
                Some(left) => point.sleepers.wait_at_most(state, left),
                None => point.sleepers.wait(state),
            };
            let own = state.awaited.iter().position(|other| Arc::ptr_eq(other, point));
            state.awaited.swap_remove(own.expect("each thread removes only what it added"));
        }
        self.rouse(&mut state);
        state
    }

    /// Waits for all that has been pushed so far.
    pub fn synchronize(self: &Arc<Self>) -> Result<()> {
        let mut state = self.state.lock();
        let ends = state.board.busy_lines().into_iter().map(|line| {
            let end = Arc::<Point>::default();
            state.board.push(&line, Entry::Signal(Arc::clone(&end)));
            end
        });
        let ends: Vec<_> = ends.collect();
        drop(state);
        ends.iter().try_for_each(|end| self.wait_for(end))?;
        self.state.lock().board.report_faults()
    }

    /// Abandons what has not run, and joins every thread.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        let (board, threads) = (std::mem::take(&mut state.board), std::mem::take(&mut state.threads));
        self.tell_waiters(&state);
        drop(state);
        for sleepers in [&self.job_ready, &self.call_ready] {
            sleepers.notify_all();
        }
        drop((threads, board));
        // A thread that was in mid-step has listed its job again.
        let board = std::mem::take(&mut self.state.lock().board);
        drop(board);
    }

    fn has_job(&self, state: &State) -> bool {
        state.board.runnable_jobs() > 0 && state.stepping < self.cores
    }

    /// Wakes a thread for work that has none.
    fn rouse(self: &Arc<Self>, state: &mut State) {
        if self.has_job(state) && !state.worker_is_waking && state.sleeping_workers > 0 {
            state.worker_is_waking = true;
            self.job_ready.notify_one();
        }
        self.rouse_callers(state);
    }

    fn rouse_callers(self: &Arc<Self>, state: &mut State) {
        if state.board.calls.is_empty() || state.closed {
            return;
        }
        self.call_ready.notify_one();
        if state.callers == state.busy_callers {
            // Without another thread, the call waits for one of the busy ones.
            let _ = self.start_caller(state);
        }
    }

    fn tell_waiters(&self, state: &State) {
        for point in state.awaited.iter().filter(|point| state.closed || point.reached.get().is_some()) {
            point.sleepers.notify_all();
        }
    }

    /// Runs one slice of the next job, without the lock. `spins` counts fruitless slices in a row.
    fn step<'a>(self: &'a Arc<Self>, mut state: Locked<'a>, spins: &mut usize) -> Locked<'a> {
        let Some(job) = state.board.take_job() else { return state };
        state.stepping += 1;
        self.rouse(&mut state);
        let jobs = state.board.runnable_jobs().max(1);
        drop(state);

        let progress =
            contain_panic(|| Ok(job.task.step())).unwrap_or_else(|bug| Progress::Finished(Err(bug)));
        *spins = if matches!(progress, Progress::Spinning) { *spins + 1 } else { 0 };
        if *spins > jobs {
            *spins = 0;
            std::thread::sleep(NAP);
        }

        let finished = matches!(progress, Progress::Finished(_));
        let mut state = self.state.lock();
        state.stepping -= 1;
        state.board.return_job(&job, progress);
        if finished {
            self.rouse_callers(&mut state);
            self.tell_waiters(&state);
        }
        // The last holder of a job may release a module, and that waits for other threads' slices.
        if let Some(last) = Arc::into_inner(job) {
            drop(state);
            drop(last);
            state = self.state.lock();
        }
        state
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        let mut spins = 0;
        while !state.closed {
            if self.has_job(&state) {
                state = self.step(state, &mut spins);
            } else {
                state.sleeping_workers += 1;
                if !state.is_watched && std::mem::take(&mut state.is_worth_watching) {
                    state.is_watched = true;
                    state = self.job_ready.wait_at_most(state, WATCH);
                    state.is_watched = false;
                } else {
                    state = self.job_ready.wait(state);
                }
                state.sleeping_workers -= 1;
                state.worker_is_waking = false;
            }
        }
    }

    fn start_caller(self: &Arc<Self>, state: &mut State) -> Result<()> {
        let scheduler = Arc::clone(self);
        state.threads.push(Thread::spawn(c"lazyhip-call", move || scheduler.serve_calls())?);
        state.callers += 1;
        Ok(())
    }

    fn serve_calls(self: Arc<Self>) {
        let mut state = self.state.lock();
        while !state.closed {
            let Some((line, call)) = state.board.calls.pop_front() else {
                state = self.call_ready.wait(state);
                continue;
            };
            state.busy_callers += 1;
            self.rouse_callers(&mut state);
            drop(state);
            call();
            drop(call);
            state = self.state.lock();
            state.busy_callers -= 1;
            state.board.advance(line);
            self.rouse(&mut state);
            self.tell_waiters(&state);
        }
    }
}
