//! Replaces *stand-ins*: variants that a launch has made do with, because the one that suits it best was not compiled.
//!
//! That is done in a later launch, and not in the background: a compilation cannot be cancelled, so it would hold up
//! exit and unload. Only kernels that are launched often get it, and only as far as the program has run long enough
//! to afford the wait.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::Platform;
use super::variants::{Request, Variants};
use crate::os::sync::Mutex;

/// A stand-in is replaced once it has had this many launches.
pub const LAUNCHES_TO_REPLACE: u32 = 16;
/// Replacing takes at most about one part in this many of the time since the first module was loaded.
const SHARE_OF_TIME: u32 = 4;
/// What translating and compiling take, roughly.
const TIME_FOR_A_KERNEL: Duration = Duration::from_millis(20);
const TIME_FOR_A_PTX_BYTE: Duration = Duration::from_micros(4);

struct Replacement {
    variants: Weak<Variants>,
    request: Request<'static>,
    estimate: Duration,
}

pub struct StandIns {
    began: Instant,
    /// Spares launches the lock.
    has_pending: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<Replacement>,
    spent: Duration,
}

impl StandIns {
    pub fn new() -> Self {
        Self { began: Instant::now(), has_pending: AtomicBool::new(false), state: Mutex::default() }
    }

    pub fn ask_to_replace(&self, variants: &Arc<Variants>, request: Request<'static>, ptx_bytes: usize) {
        let estimate = TIME_FOR_A_KERNEL + TIME_FOR_A_PTX_BYTE * ptx_bytes as u32;
        let mut state = self.state.lock();
        state.pending.push(Replacement { variants: Arc::downgrade(variants), request, estimate });
        self.has_pending.store(true, Relaxed);
    }

    /// Loading waits for the GPU to be idle, and the program may count on a kernel's later launches not to wait. So
    /// this does nothing unless it is idle already.
    #[inline]
    pub fn replace_if_idle(&self, platform: &Platform) {
        if self.has_pending.load(Relaxed) {
            self.replace_affordable(platform);
        }
    }

    #[cold]
    fn replace_affordable(&self, platform: &Platform) {
        let Some(mut state) = self.state.try_lock() else { return };
        let mut left = (self.began.elapsed() / SHARE_OF_TIME).saturating_sub(state.spent);
        if state.pending.iter().all(|pending| pending.estimate > left) || !platform.activity.is_idle() {
            return;
        }
        let afford =
            |pending: &mut Replacement| left.checked_sub(pending.estimate).map(|rest| left = rest).is_some();
        let due: Vec<_> = state.pending.extract_if(.., afford).collect();
        self.has_pending.store(!state.pending.is_empty(), Relaxed);
        drop(state);
        let began = Instant::now();
        platform.compiler.for_each(&due, |due| {
            due.variants.upgrade().inspect(|variants| variants.replace_stand_in(due.request));
        });
        self.state.lock().spent += began.elapsed();
    }
}
