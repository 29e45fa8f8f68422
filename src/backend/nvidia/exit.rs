//! Keeps other threads out of the driver while its exit handlers take it apart.
//!
//! The driver refuses calls that begin after that, but those in progress crash or damage the heap. Exit handlers
//! run in reverse, so one of ours is registered behind each batch of the driver's. It turns other threads away, and
//! waits for those that are inside. The exiting thread is let through, for the host's own handlers.

use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crate::error::{Result, Status};
use crate::lifecycle;
use crate::os::{self, thread};

/// A thread may be waiting for a kernel that never ends.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_micros(100);

pub static DRIVER: Gate = Gate::new(close_driver);
/// The driver's compiler is a library that it opens late. With a gate of its own, the host's handlers that were
/// registered before then can still have other threads launch and copy.
pub static COMPILER: Gate = Gate::new(close_compiler);

extern "C" fn close_driver() {
    DRIVER.close();
}

extern "C" fn close_compiler() {
    COMPILER.close();
}

/// What may have registered exit handlers, the first time that it was done.
#[derive(Clone, Copy)]
pub enum Step {
    Opening,
    Starting,
    MakingAContext,
    Linking,
    LoadingText,
}

pub struct Gate {
    handler: extern "C" fn(),
    /// For each [`Step`], whether the handler has been registered behind it.
    is_registered: [AtomicBool; Step::LoadingText as usize + 1],
    inside: AtomicUsize,
    /// The exiting thread, or 0.
    closer: AtomicU64,
}

struct Visit<'a>(&'a Gate);

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.inside.fetch_sub(1, Release);
    }
}

impl Gate {
    const fn new(handler: extern "C" fn()) -> Self {
        Self {
            handler,
            is_registered: [const { AtomicBool::new(false) }; _],
            inside: AtomicUsize::new(0),
            closer: AtomicU64::new(0),
        }
    }

    #[inline]
    pub fn pass<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.inside.fetch_add(1, SeqCst);
        let (_visit, closer) = (Visit(self), self.closer.load(SeqCst));
        Status::NotInitialized
            .unless(closer == 0 || closer == thread::current(), "the process is exiting")?;
        calls()
    }

    /// As [`pass`](Self::pass), and the gate then closes before any handler that `calls` has registered runs.
    pub fn pass_for<T>(&self, step: Step, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        self.pass(|| calls().inspect(|_| os::run_at_exit(&self.is_registered[step as usize], self.handler)))
    }

    fn close(&self) {
        // A forked child has the count, but not the threads.
        if self.closer.swap(thread::current(), SeqCst) != 0 || lifecycle::is_forked() {
            return;
        }
        let deadline = Instant::now() + LONGEST_WAIT;
        while self.inside.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
}
