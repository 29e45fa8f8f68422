//! Which work may run now. It is plain data under the scheduler's lock, and knows nothing of threads.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::super::task::{Progress, Task};
use super::fault::{Caller, Faults, Subject};
use crate::device::HostCall;
use crate::error::Result;
use crate::os::signals::SignalMask;
use crate::os::sync::Mutex;

/// How many entries a queue holds before a thread that adds to it must wait.
const MAX_BACKLOG: usize = 4096;
/// How many of them such a thread then waits for.
const BACKPRESSURE_ENTRIES: usize = 64;

/// A queue's state between commands. Its entries are in the [`RunQueue`] while it has any.
#[derive(Default)]
pub struct CommandQueue {
    device: usize,
    pub faults: Mutex<Faults>,
    /// When its latest command was submitted.
    latest_command: AtomicU64,
}

impl CommandQueue {
    pub fn of(device: usize) -> Arc<Self> {
        Arc::new(Self { device, ..Self::default() })
    }

    fn id(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self) as usize
    }

    /// Names the queue and its work so far, for a question about faults.
    pub fn subject(self: &Arc<Self>) -> Subject {
        Subject::Queue { id: self.id(), latest_command: self.latest_command.load(Relaxed) }
    }
}

/// A position in a queue, which is reached when everything before it has run.
#[derive(Default)]
pub struct SyncPoint {
    pub reached: OnceLock<(Instant, Faults)>,
    /// The queues that wait for it.
    waiting: Mutex<Vec<usize>>,
}

/// A host function whose turn has come.
pub struct ReadyCall {
    pub function: HostCall,
    /// The result of the work before it.
    pub outcome: Result<()>,
    pub signal_mask: Box<SignalMask>,
    pub queue: usize,
}

/// The atomics are only touched under the scheduler's lock.
pub struct Job {
    pub task: Box<dyn Task>,
    queue: usize,
    submitter: Caller,
    threads: AtomicU64,
    listed: AtomicBool,
    finished: AtomicBool,
}

pub enum QueueEntry {
    Run(Box<dyn Task>, Caller),
    /// The function runs under its submitter's signal mask, which any process that it starts inherits.
    Call(HostCall, Caller, Box<SignalMask>),
    Signal(Arc<SyncPoint>),
    Wait(Arc<SyncPoint>),
    /// Runs under the scheduler's lock, so it must not call the scheduler.
    Note(Box<dyn FnOnce() + Send>),
}

/// A queue that has an entry under way.
struct BusyQueue {
    queue: Arc<CommandQueue>,
    /// The entries behind the one under way.
    entries: VecDeque<QueueEntry>,
    max_backlog: usize,
}

#[derive(Default)]
pub struct RunQueue {
    busy: BTreeMap<usize, BusyQueue>,
    /// Jobs that can use another thread, taken in turn.
    runnable: VecDeque<Arc<Job>>,
    /// Jobs that are not [ready](Task::is_ready), and when the latest came.
    parked: Vec<Arc<Job>>,
    latest_parking: Option<Instant>,
    pub calls: VecDeque<ReadyCall>,
    /// The faults of all queues, by device.
    pub faults: BTreeMap<usize, Faults>,
}

impl RunQueue {
    pub fn is_busy(&self, queue: &Arc<CommandQueue>) -> bool {
        self.busy.contains_key(&queue.id())
    }

    /// Whether some queue's next entry is a job.
    pub fn has_queued_job(&self) -> bool {
        self.busy.values().any(|busy| matches!(busy.entries.front(), Some(QueueEntry::Run(..))))
    }

    pub fn busy_queues(&self, device: usize) -> Vec<Arc<CommandQueue>> {
        self.busy.values().map(|busy| &busy.queue).filter(|queue| queue.device == device).cloned().collect()
    }

    pub fn runnable_jobs(&self) -> usize {
        self.runnable.len()
    }

    /// Whether the job that [`take_job`](Self::take_job) would give can keep several threads busy.
    pub fn is_next_job_wide(&self) -> bool {
        self.runnable.front().is_some_and(|job| job.task.width() > 1)
    }

    /// How many more threads that job can keep busy.
    pub fn places_in_next_job(&self) -> usize {
        self.runnable
            .front()
            .map_or(0, |job| job.task.width().saturating_sub(job.threads.load(Relaxed)) as usize)
    }

    pub fn push(&mut self, queue: &Arc<CommandQueue>, entry: QueueEntry) {
        if let QueueEntry::Run(_, submitter) | QueueEntry::Call(_, submitter, _) = &entry {
            queue.latest_command.store(submitter.time, Relaxed);
        }
        if let Some(busy) = self.busy.get_mut(&queue.id()) {
            busy.entries.push_back(entry);
        } else {
            self.busy.insert(
                queue.id(),
                BusyQueue {
                    queue: Arc::clone(queue),
                    entries: VecDeque::from([entry]),
                    max_backlog: MAX_BACKLOG,
                },
            );
            self.advance(queue.id());
        }
    }

    /// If the queue is over its limit, a point near its front for the submitter to wait for.
    pub fn backpressure_point(&mut self, queue: &Arc<CommandQueue>) -> Option<Arc<SyncPoint>> {
        let busy = self.busy.get_mut(&queue.id()).filter(|busy| busy.entries.len() > busy.max_backlog)?;
        let point = Arc::<SyncPoint>::default();
        busy.entries.insert(BACKPRESSURE_ENTRIES, QueueEntry::Signal(Arc::clone(&point)));
        Some(point)
    }

    /// Lets the queue hold twice as much, until it is next idle.
    pub fn raise_backlog_limit(&mut self, queue: &Arc<CommandQueue>) {
        self.busy
            .entry(queue.id())
            .and_modify(|busy| busy.max_backlog = 2 * busy.entries.len().max(MAX_BACKLOG));
    }

    /// Begins the next entry of a queue, and of each queue that this lets go on.
    pub fn advance(&mut self, queue: usize) {
        let mut released = Vec::new();
        let mut next = Some(queue);
        while let Some(id) = next {
            if !self.begin_entry(id, &mut released) {
                next = released.pop();
            }
        }
    }

    /// Begins a queue's next entry, and says whether that has finished already.
    fn begin_entry(&mut self, id: usize, released: &mut Vec<usize>) -> bool {
        let Some(BusyQueue { queue, entries, .. }) = self.busy.get_mut(&id) else { return false };
        match entries.pop_front() {
            None => drop(self.busy.remove(&id)),
            Some(QueueEntry::Run(task, submitter)) => {
                queue.faults.lock().pass_to(submitter);
                let (threads, listed, finished) = (0.into(), true.into(), false.into());
                let job = Arc::new(Job { task, queue: id, submitter, threads, listed, finished });
                if job.task.is_ready() {
                    self.runnable.push_back(job);
                } else {
                    self.parked.push(job);
                    self.latest_parking = Some(Instant::now());
                }
            }
            Some(QueueEntry::Call(function, submitter, signal_mask)) => {
                let mut faults = queue.faults.lock();
                faults.pass_to(submitter);
                let outcome = faults.check(submitter, Subject::Marker);
                self.calls.push_back(ReadyCall { function, outcome, signal_mask, queue: id });
            }
            Some(QueueEntry::Signal(point)) => {
                point.reached.get_or_init(|| (Instant::now(), queue.faults.lock().clone()));
                released.append(&mut point.waiting.lock());
                return true;
            }
            Some(QueueEntry::Note(step)) => {
                step();
                return true;
            }
            Some(QueueEntry::Wait(point)) => {
                if let Some((_, faults)) = point.reached.get() {
                    queue.faults.lock().inherit(faults);
                    return true;
                }
                point.waiting.lock().push(id);
                entries.push_front(QueueEntry::Wait(point));
            }
        }
        false
    }

    /// When the latest job was parked, unless none is.
    pub fn parked_since(&self) -> Option<Instant> {
        self.latest_parking.filter(|_| !self.parked.is_empty())
    }

    #[inline]
    pub fn unpark(&mut self) {
        if !self.parked.is_empty() {
            self.runnable.extend(self.parked.extract_if(.., |job| job.task.is_ready()));
        }
    }

    /// Lets each of a device's queues that waits, for a value or for another queue, pass all its points at once. Gives
    /// what else they held.
    pub fn discard_held(&mut self, device: usize) -> Vec<Box<dyn Send>> {
        let (mut discarded, mut held) = (Vec::<Box<dyn Send>>::new(), Vec::new());
        for (&id, BusyQueue { entries, .. }) in
            self.busy.iter_mut().filter(|(_, it)| it.queue.device == device)
        {
            let is_waiting = match entries.front() {
                Some(QueueEntry::Wait(point)) => {
                    point.waiting.lock().extract_if(.., |it| *it == id).count() > 0
                }
                _ => false,
            };
            let parked = self.parked.extract_if(.., |job| job.queue == id).next();
            if is_waiting || parked.is_some() {
                let is_kept =
                    |entry: &QueueEntry| matches!(entry, QueueEntry::Signal(_) | QueueEntry::Note(_));
                let (kept, others): (_, VecDeque<_>) = entries.drain(..).partition(is_kept);
                *entries = kept;
                discarded.push(Box::new((parked, others)));
                held.push(id);
            }
        }
        held.into_iter().for_each(|id| self.advance(id));
        discarded
    }

    /// A job for the calling thread to run a slice of, and then to [`return_job`](Self::return_job).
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
                    self.record(job.queue, &Faults::of(error, job.submitter));
                }
                self.advance(job.queue);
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

    fn record(&mut self, queue: usize, fault: &Faults) {
        if let Some(BusyQueue { queue, .. }) = self.busy.get(&queue) {
            self.faults.entry(queue.device).or_default().inherit(fault);
            queue.faults.lock().inherit(fault);
        }
    }
}
