//! The state of lazyhip in its process, its counters, and the rules that keep it safe around starts, forks, signals
//! and exit.

mod exit_guard;
mod fork_guard;
mod loader_safe_lock;
pub mod reentry;
mod threads;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

pub use exit_guard::{ExitGuard, Phase, before_nvidia_exits};
pub use fork_guard::{between_forks, watch_forks};
pub use loader_safe_lock::LoaderSafeLock;
pub use threads::{ThreadOwner, is_in_host_function, run_host_function, stop_at_unload, stop_threads};

use crate::error::{Result, Status};

/// Where lazyhip is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum State {
    /// Nothing has started, or every start has failed.
    Dormant,
    /// Shut down. The next call starts again.
    Closed,
    /// A thread is starting a backend.
    Starting,
    /// A backend is running.
    Ready,
    /// This process was forked after a start had begun, and cannot use lazyhip.
    Forked,
}

/// A point of an exit or an unload at which lazyhip waits for the devices' work.
#[derive(Clone, Copy)]
pub enum TeardownStage {
    /// The exit handler of a fat binary, where AMD's runtime waits from 6.2 on.
    BinaryExits,
    /// The last moment of an exit at which the devices work.
    DevicesExit,
    /// lazyhip itself is being unloaded.
    Unload,
}

impl TeardownStage {
    /// The wait where AMD's runtime has none. Output and faults still come out, and an endless kernel costs little.
    pub const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
    /// The wait where AMD's runtime has one, but at a later moment: a handler that stops a kernel may be yet to run.
    pub const LONG_TIMEOUT: Duration = Duration::from_secs(60);
}

/// What lazyhip has done since it was loaded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Counters {
    /// Where it is now.
    pub state: State,
    /// Successful starts of a backend. One that the plugin API and the HIP API share counts once.
    pub starts: u64,
    /// Code objects loaded on a device, the embedded one included.
    pub modules_loaded: u64,
    /// How long the latest start took.
    pub startup_time: Duration,
    /// Bytes of device memory that lazyhip holds now.
    pub device_bytes: u64,
    /// The call that began the first start.
    pub started_by: Option<&'static str>,
}

static STARTS: AtomicU64 = AtomicU64::new(0);
static MODULES_LOADED: AtomicU64 = AtomicU64::new(0);
static STARTUP_NANOSECONDS: AtomicU64 = AtomicU64::new(0);
static DEVICE_BYTES: AtomicU64 = AtomicU64::new(0);
static STARTED_BY: OnceLock<&'static str> = OnceLock::new();
/// The process that first began a start, or 0. It is set before any lock is taken.
static OWNER: AtomicU32 = AtomicU32::new(0);
static VENDORS_GONE: AtomicBool = AtomicBool::new(false);

/// The counters, given the states of the parts that start by themselves. Takes no lock.
pub fn counters(parts: impl IntoIterator<Item = State>) -> Counters {
    let running = parts.into_iter().max().unwrap_or(State::Dormant);
    Counters {
        state: if is_forked() { State::Forked } else { running },
        starts: STARTS.load(Ordering::Relaxed),
        modules_loaded: MODULES_LOADED.load(Ordering::Relaxed),
        startup_time: Duration::from_nanos(STARTUP_NANOSECONDS.load(Ordering::Relaxed)),
        device_bytes: DEVICE_BYTES.load(Ordering::Relaxed),
        started_by: STARTED_BY.get().copied(),
    }
}

/// Records the call that is about to start a backend, if it is the first.
pub fn note_starting_call(call: &'static str) {
    STARTED_BY.get_or_init(|| call);
}

pub fn count_start(took: Duration) {
    STARTS.fetch_add(1, Ordering::Relaxed);
    STARTUP_NANOSECONDS.store(took.as_nanos() as u64, Ordering::Relaxed);
}

pub fn count_module_load() {
    MODULES_LOADED.fetch_add(1, Ordering::Relaxed);
}

/// Counts towards [`Counters::device_bytes`] while it lives.
pub struct CountedBytes(u64);

impl CountedBytes {
    pub fn new(bytes: u64) -> Self {
        DEVICE_BYTES.fetch_add(bytes, Ordering::Relaxed);
        Self(bytes)
    }
}

impl Drop for CountedBytes {
    fn drop(&mut self) {
        DEVICE_BYTES.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// Records that this process has begun a start, unless the one that it was forked from had.
pub fn begin() {
    let _ = OWNER.compare_exchange(0, std::process::id(), Ordering::AcqRel, Ordering::Acquire);
}

/// Whether any start has begun, in this process or the one that it was forked from.
pub fn has_begun() -> bool {
    OWNER.load(Ordering::Acquire) != 0
}

/// A forked child has the parent's locks, perhaps held, but none of its threads and no usable GPU context.
/// It must touch nothing, not even to release it.
pub fn is_forked() -> bool {
    has_begun() && OWNER.load(Ordering::Relaxed) != std::process::id()
}

pub fn refuse_if_forked() -> Result<()> {
    let message = "this process was forked after lazyhip had started; fork before the first call, or exec";
    Status::Forked.unless(!is_forked(), message)
}

/// Records that exit handlers are running, so that a vendor runtime may have shut itself down.
pub fn presume_vendors_gone() {
    VENDORS_GONE.store(true, Ordering::Relaxed);
}

/// Whether it is still safe to hand resources back to a vendor runtime.
pub fn vendors_are_alive() -> bool {
    !VENDORS_GONE.load(Ordering::Relaxed)
}
