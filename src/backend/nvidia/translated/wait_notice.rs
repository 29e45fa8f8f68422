//! Tells the user why the program has stopped, when the driver's compiler takes long.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use lazyhip_object::code_object::demangle;

use crate::log;
use crate::observe::printable;
use crate::os::sync::{Condvar, Mutex};
use crate::os::thread::Thread;

const SILENT_WAIT: Duration = Duration::from_secs(3);
/// C++ templates give kernels names of thousands of characters.
const MAX_NAME_CHARACTERS: usize = 200;

#[derive(Default)]
pub struct WaitNotice {
    waited_milliseconds: AtomicU64,
}

/// Ends the thread that watches a wait.
struct Watch {
    is_over: Arc<(Mutex<bool>, Condvar)>,
    _watcher: Option<Thread>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        *self.is_over.0.lock() = true;
        self.is_over.1.notify_one();
    }
}

impl WaitNotice {
    /// Speaks while `compile` runs if that alone takes long, or if it makes the total of all waits long.
    pub fn during<T>(&self, kernel: &str, ptx: &str, compile: impl FnOnce() -> T) -> T {
        let (began, waited) = (Instant::now(), Duration::from_millis(self.waited_milliseconds.load(Relaxed)));
        let deadline = began + SILENT_WAIT.checked_sub(waited).unwrap_or(SILENT_WAIT);
        let is_over = Arc::<(Mutex<bool>, Condvar)>::default();
        let (shared, kernel, kibibytes) = (Arc::clone(&is_over), kernel.to_owned(), ptx.len().div_ceil(1024));
        let watch = move || {
            let mut is_over = shared.0.lock();
            while !*is_over && let Some(left) = deadline.checked_duration_since(Instant::now()) {
                is_over = shared.1.wait_at_most(is_over, left);
            }
            drop(is_over);
            if Instant::now() >= deadline {
                speak(&kernel, kibibytes);
            }
        };
        let _watch = Watch { is_over, _watcher: Thread::spawn(c"lazyhip-notice", watch).ok() };
        let result = compile();
        self.waited_milliseconds.fetch_add(began.elapsed().as_millis() as u64, Relaxed);
        result
    }
}

fn speak(kernel: &str, kibibytes: usize) {
    let name = demangle(kernel);
    let end = name.char_indices().nth(MAX_NAME_CHARACTERS).map_or(name.len(), |(end, _)| end);
    log::notice(format_args!(
        "waiting for NVIDIA's driver to compile kernel {}{} ({kibibytes} KiB of PTX); `lazyhip precompile` does that \
         ahead of time",
        printable(&name[..end]),
        if end < name.len() { "..." } else { "" }
    ));
}
