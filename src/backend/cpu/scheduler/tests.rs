use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::super::task::Task;
use super::*;

const CORES: usize = 2;

/// Counts the jobs that have finished. None does until it is open.
#[derive(Default)]
struct Latch {
    is_open: AtomicBool,
    passed: AtomicUsize,
}

impl Task for Arc<Latch> {
    fn width(&self) -> u64 {
        1
    }

    fn run_slice(&self) -> Progress {
        if !self.is_open.load(SeqCst) {
            return Progress::Spinning;
        }
        // Slower than pushing, so that a queue fills.
        let started = Instant::now();
        while started.elapsed() < Duration::from_micros(20) {}
        self.passed.fetch_add(1, SeqCst);
        Progress::Finished(Ok(()))
    }
}

fn with_scheduler(is_open: bool, test: impl FnOnce(&Arc<Scheduler>, &Latch, &dyn Fn())) {
    let (scheduler, queue) = (Arc::new(Scheduler::new(CORES)), Arc::default());
    let latch = Arc::new(Latch { is_open: is_open.into(), ..Latch::default() });
    scheduler.start_workers().unwrap();
    test(&scheduler, &latch, &|| {
        scheduler.push(&queue, QueueEntry::Run(Box::new(Arc::clone(&latch)), Caller::current())).unwrap()
    });
    scheduler.close();
}

fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(SPIN_BACKOFF);
    }
}

#[test]
fn work_that_nobody_waits_for_runs_and_then_the_workers_sleep() {
    with_scheduler(true, |scheduler, latch, push| {
        for pushed in 1..=200 {
            push();
            eventually(|| latch.passed.load(SeqCst) == pushed);
        }
        eventually(|| {
            let state = scheduler.state.lock();
            state.sleeping_workers == state.workers && !state.is_polling
        });
    });
}

#[test]
fn idle_workers_end_and_later_work_brings_them_back() {
    with_scheduler(true, |scheduler, latch, push| {
        for pushed in 1..=2 {
            eventually(|| scheduler.state.lock().workers == 0);
            push();
            eventually(|| latch.passed.load(SeqCst) == pushed);
        }
    });
}

#[test]
fn a_thread_that_never_waits_is_held_back() {
    with_scheduler(true, |_, latch, push| {
        for pushed in 0..40_000 {
            push();
            // A machine that stalls for a moment lets the queue double, and may do so twice.
            assert!(pushed < latch.passed.load(SeqCst) + 17_000);
        }
    });
}

#[test]
fn a_queue_that_waits_for_the_pusher_takes_any_amount() {
    with_scheduler(false, |scheduler, latch, push| {
        (0..10_000).for_each(|_| push());
        latch.is_open.store(true, SeqCst);
        scheduler.synchronize(0).unwrap();
        assert_eq!(latch.passed.load(SeqCst), 10_000);
    });
}

/// Finishes once this many threads are in it at one time.
struct Meeting(std::sync::Barrier);

impl Task for Meeting {
    fn width(&self) -> u64 {
        u64::MAX
    }

    fn run_slice(&self) -> Progress {
        if self.0.wait().is_leader() { Progress::Finished(Ok(())) } else { Progress::Drained }
    }
}

#[test]
fn a_wide_job_gets_every_worker_whether_they_linger_or_sleep() {
    const WORKERS: usize = 12;
    let (scheduler, queue) = (Arc::new(Scheduler::new(WORKERS)), Arc::default());
    let all_sleep = || {
        let state = scheduler.state.lock();
        (state.sleeping_workers, state.lingering_workers, state.waking_workers) == (state.workers, 0, 0)
    };
    for in_a_row in 1..=20 {
        for _ in 0..in_a_row {
            let meeting = Box::new(Meeting(std::sync::Barrier::new(WORKERS)));
            scheduler.push(&queue, QueueEntry::Run(meeting, Caller::current())).unwrap();
        }
        eventually(|| !scheduler.is_busy(&queue));
        eventually(all_sleep);
    }
    scheduler.close();
}
