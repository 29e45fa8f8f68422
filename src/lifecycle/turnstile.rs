//! A lock that gives way rather than deadlock with the dynamic loader.
//!
//! Starting a backend calls `dlopen`, here and inside the vendor's code. A thread that makes its first
//! call from a constructor holds the loader's lock, so if it waited for the starting thread, each would
//! wait for the other for ever. Such a thread walks past instead. What a turnstile guards must
//! therefore be merely wasteful, not wrong, when it runs twice at once.

use std::time::{Duration, Instant};

use crate::os::sync::{Condvar, Mutex};
use crate::os::{stack, thread};

/// For a constructor that the stack walk cannot see, because its code has no unwind tables.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Turnstile {
    holder: Mutex<Option<(libc::pthread_t, Instant)>>,
    vacated: Condvar,
}

/// Lets the next thread in when dropped.
pub struct Turn<'a>(&'a Turnstile);

impl Turnstile {
    pub const fn new() -> Self {
        Self { holder: Mutex::new(None), vacated: Condvar::new() }
    }

    /// Whether the calling thread is inside already.
    pub fn is_held_here(&self) -> bool {
        self.holder.lock().is_some_and(|(holder, _)| holder == thread::current())
    }

    pub fn enter(&self) -> Turn<'_> {
        let may_wait = !stack::is_called_by_loader();
        let mut holder = self.holder.lock();
        while may_wait && let Some(left) = holder.and_then(|(_, since)| PATIENCE.checked_sub(since.elapsed()))
        {
            holder = self.vacated.wait_at_most(holder, left);
        }
        *holder = Some((thread::current(), Instant::now()));
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.0.holder.lock().take_if(|(holder, _)| *holder == thread::current()).is_some() {
            self.0.vacated.notify_one();
        }
    }
}
