//! Keeps forks and NVIDIA's compiler apart.
//!
//! The compiler's exit handlers take locks that it holds while it compiles. A child that is forked then would wait
//! for them for ever in `exit`. So a fork waits for the compilations in progress, and new ones wait for the fork.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::os;
use crate::os::sync::poll_interval;
use crate::os::thread::Uncancellable;

/// A compilation may be waiting for the forking thread, which can hold the loader's lock or have a kernel to release.
const COMPILATION_TIMEOUT: Duration = Duration::from_secs(60);
/// One of the host's fork handlers may be waiting for a lock that the thread which is about to compile holds.
const FORK_TIMEOUT: Duration = Duration::from_secs(2);

static COMPILATIONS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// How many of the compilations are this thread's. A signal handler may fork in the middle of one.
    static OWN: Cell<usize> = const { Cell::new(0) };
}

/// Counts a compilation while it lives.
struct Compilation;

impl Compilation {
    fn begin() -> Self {
        OWN.set(OWN.get() + 1);
        COMPILATIONS.fetch_add(1, SeqCst);
        Self
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        COMPILATIONS.fetch_sub(1, SeqCst);
        OWN.set(OWN.get() - 1);
    }
}

/// Must come well before the first compilation, since a fork that is under way runs no new handlers.
pub fn watch_forks() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn before() {
        FORKS.fetch_add(1, SeqCst);
        // A forked child has the count, but not the threads.
        if !super::is_forked() {
            let (_deferred, began) = (Uncancellable::new(), Instant::now());
            while COMPILATIONS.load(SeqCst) > OWN.get() && began.elapsed() < COMPILATION_TIMEOUT {
                std::thread::sleep(poll_interval(began.elapsed()));
            }
        }
    }
    extern "C" fn after() {
        FORKS.fetch_sub(1, SeqCst);
    }
    os::run_at_forks(&REGISTERED, [Some(before), Some(after), Some(after)]);
}

/// Runs `calls` of the compiler between forks.
pub fn between_forks<T>(calls: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    loop {
        // Counted before the look, so that either this thread sees the fork or the fork sees it.
        let compilation = Compilation::begin();
        if FORKS.load(SeqCst) == 0 || began.elapsed() > FORK_TIMEOUT {
            return calls();
        }
        drop(compilation);
        std::thread::sleep(poll_interval(began.elapsed()));
    }
}
