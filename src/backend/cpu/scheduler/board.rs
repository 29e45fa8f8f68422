//! Which work may run now. It is plain data under the scheduler's lock, and knows nothing of threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::super::task::{Progress, Task};
use crate::device::HostCall;
use crate::error::{Error, Result};
use crate::os::sync::{Condvar, Mutex};

/// How many entries a line holds before those who add to it are held back.
const BACKLOG: usize = 4096;
/// How many of them such a thread then waits for.
const RELIEF: usize = 64;

/// A failure in some work. It passes to whatever was ordered after that work, and is reported once,
/// to the first caller who waits for any of it. The device then carries on.
#[derive(Clone, Default)]
pub struct Fault(Option<Arc<Mutex<Option<Error>>>>);

impl Fault {
    fn is_pending(&self) -> bool {
        self.0.as_ref().is_some_and(|error| error.lock().is_some())
    }

    pub fn report(&self) -> Result<()> {
        self.0.as_ref().and_then(|error| error.take()).map_or(Ok(()), Err)
    }
}

/// What lasts of a queue while it is idle.
#[derive(Default)]
pub struct Line {
    fault: Mutex<Fault>,
}

impl Line {
    fn id(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self) as usize
    }

    pub fn fault(&self) -> Fault {
        self.fault.lock().clone()
    }

    /// Keeps the earlier of two faults, which is the likelier cause.
    fn inherit(&self, fault: &Fault) -> bool {
        let mut own = self.fault.lock();
        let first = !own.is_pending();
        if first {
            *own = fault.clone();
        }
        first
    }
}

/// A place in a line.
#[derive(Default)]
pub struct Point {
    pub reached: OnceLock<(Instant, Fault)>,
    /// For the threads that wait for it, under the scheduler's lock.
    pub sleepers: Condvar,
    /// The lines that do.
    waiting: Mutex<Vec<usize>>,
}

/// The atomics are only touched under the scheduler's lock.
pub struct Job {
    pub task: Box<dyn Task>,
    line: usize,
    threads: AtomicU64,
    listed: AtomicBool,
    finished: AtomicBool,
}

pub enum Entry {
    Run(Box<dyn Task>),
    Call(HostCall),
    Signal(Arc<Point>),
    Wait(Arc<Point>),
}

/// A line that has an entry under way.
struct Busy {
    line: Arc<Line>,
    /// Those behind that one.
    entries: VecDeque<Entry>,
    backlog: usize,
}

#[derive(Default)]
pub struct Board {
    busy: BTreeMap<usize, Busy>,
    /// Jobs that can use another thread, taken in turn.
    runnable: VecDeque<Arc<Job>>,
    pub calls: VecDeque<(usize, HostCall)>,
    faults: Vec<Fault>,
}

impl Board {
    pub fn is_busy(&self, line: &Arc<Line>) -> bool {
        self.busy.contains_key(&line.id())
    }

    pub fn busy_lines(&self) -> Vec<Arc<Line>> {
        self.busy.values().map(|busy| Arc::clone(&busy.line)).collect()
    }

    pub fn runnable_jobs(&self) -> usize {
        self.runnable.len()
    }

    pub fn push(&mut self, line: &Arc<Line>, entry: Entry) {
        if let Some(busy) = self.busy.get_mut(&line.id()) {
            busy.entries.push_back(entry);
        } else {
            self.busy.insert(
                line.id(),
                Busy { line: Arc::clone(line), entries: VecDeque::from([entry]), backlog: BACKLOG },
            );
            self.advance(line.id());
        }
    }

    /// A point a little way into the line, if that holds too much.
    pub fn relief(&mut self, line: &Arc<Line>) -> Option<Arc<Point>> {
        let busy = self.busy.get_mut(&line.id()).filter(|busy| busy.entries.len() > busy.backlog)?;
        let point = Arc::<Point>::default();
        busy.entries.insert(RELIEF, Entry::Signal(Arc::clone(&point)));
        Some(point)
    }

    /// Lets the line hold twice as much, until it is next idle.
    pub fn widen(&mut self, line: &Arc<Line>) {
        self.busy.entry(line.id()).and_modify(|busy| busy.backlog = 2 * busy.entries.len().max(BACKLOG));
    }

    /// Begins the next entry of a line, and of each line that this lets go on.
    pub fn advance(&mut self, line: usize) {
        let mut released = Vec::new();
        let mut next = Some(line);
        while let Some(id) = next {
            if !self.begin_entry(id, &mut released) {
                next = released.pop();
            }
        }
    }

    /// Whether the entry is over already.
    fn begin_entry(&mut self, id: usize, released: &mut Vec<usize>) -> bool {
        let Some(Busy { line, entries, .. }) = self.busy.get_mut(&id) else { return false };
        match entries.pop_front() {
            None => drop(self.busy.remove(&id)),
            Some(Entry::Run(task)) => {
                let job =
                    Job { task, line: id, threads: 0.into(), listed: true.into(), finished: false.into() };
                self.runnable.push_back(Arc::new(job));
            }
            Some(Entry::Call(call)) => self.calls.push_back((id, call)),
            Some(Entry::Signal(point)) => {
                point.reached.get_or_init(|| (Instant::now(), line.fault()));
                released.append(&mut point.waiting.lock());
                return true;
            }
            Some(Entry::Wait(point)) => {
                if let Some((_, fault)) = point.reached.get() {
                    line.inherit(fault);
                    return true;
                }
                point.waiting.lock().push(id);
                entries.push_front(Entry::Wait(point));
            }
        }
        false
    }

    /// A job for the calling thread to step, and then to [`return_job`](Self::return_job).
    pub fn take_job(&mut self) -> Option<Arc<Job>> {
        let job = self.runnable.pop_front()?;
        job.listed.store(false, Relaxed);
        if job.threads.fetch_add(1, Relaxed) + 1 < job.task.width() {
            self.set_listed(&job, true);
        }
        Some(job)
    }

    pub fn return_job(&mut self, job: &Arc<Job>, progress: Progress) {
        let others = job.threads.fetch_sub(1, Relaxed) - 1;
        match progress {
            _ if job.finished.load(Relaxed) => {}
            Progress::Worked | Progress::Spinning => self.set_listed(job, true),
            // One of the others will finish it or list it again. With none, the answer is out of date.
            Progress::Drained => self.set_listed(job, others == 0),
            Progress::Finished(result) => {
                job.finished.store(true, Relaxed);
                self.set_listed(job, false);
                if let Err(error) = result {
                    self.record(job.line, error);
                }
                self.advance(job.line);
            }
        }
    }

    fn set_listed(&mut self, job: &Arc<Job>, listed: bool) {
        match (job.listed.swap(listed, Relaxed), listed) {
            (false, true) => self.runnable.push_back(Arc::clone(job)),
            (true, false) => self.runnable.retain(|other| !Arc::ptr_eq(other, job)),
            _ => {}
        }
    }

    fn record(&mut self, line: usize, error: Error) {
        let fault = Fault(Some(Arc::new(Mutex::new(Some(error)))));
        if self.busy.get(&line).is_some_and(|busy| busy.line.inherit(&fault)) {
            self.faults.retain(Fault::is_pending);
            self.faults.push(fault);
        }
    }

    /// Reports the first fault of any line, and counts the rest as reported with it.
    pub fn report_faults(&mut self) -> Result<()> {
        let mut first = Ok(());
        for fault in self.faults.drain(..) {
            first = first.and(fault.report());
        }
        first
    }
}
