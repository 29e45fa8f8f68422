//! std's locks without poisoning: a contained panic fails one call, not every later one.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::{self, MutexGuard, PoisonError, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, SystemTime};

thread_local! {
    static MAY_HOLD_ANY: Cell<bool> = const { Cell::new(false) };
}

/// For a thread that is exiting from a signal handler, and may hold any lock in the frames that it has left behind.
/// From now on it panics instead of waiting long for a [`Mutex`], which costs only the step that needed the lock.
pub fn time_out_locks() {
    MAY_HOLD_ANY.set(true);
}

/// How long to sleep before looking again for something that wakes nobody. It grows with the time already waited.
pub fn poll_interval(waited: Duration) -> Duration {
    (waited / 16).clamp(Duration::from_micros(10), Duration::from_millis(1))
}

#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        if !MAY_HOLD_ANY.get() {
            return self.0.lock().unwrap_or_else(PoisonError::into_inner);
        }
        let mut attempts = (0..100).map(|_| std::thread::sleep(Duration::from_millis(1)));
        attempts.find_map(|()| self.try_lock()).expect("a call that a signal interrupted holds the lock")
    }

    /// Gives up if another thread holds the lock.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Err(sync::TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            attempt => attempt.ok(),
        }
    }

    /// Empties the lock. The value is dropped after the lock is released, so its `Drop` may block or lock again.
    pub fn take(&self) -> T
    where
        T: Default,
    {
        std::mem::take(&mut *self.lock())
    }
}

#[derive(Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Condvar(sync::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(sync::Condvar::new())
    }

    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_at_most<'a, T>(&self, guard: MutexGuard<'a, T>, limit: Duration) -> MutexGuard<'a, T> {
        self.0.wait_timeout(guard, limit).unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Lets a thread sleep with no lock to take back, so that a signal handler which never returns leaves none held.
pub struct Semaphore(UnsafeCell<libc::sem_t>);

// SAFETY: a semaphore is made to be shared.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    /// Shared, since it may not move.
    pub fn new() -> sync::Arc<Self> {
        // SAFETY: zeros are valid for a `sem_t`, which is then set up in its final place. glibc's own nothing.
        unsafe {
            let semaphore = sync::Arc::new(Self(MaybeUninit::zeroed().assume_init()));
            libc::sem_init(semaphore.0.get(), 0, 0);
            semaphore
        }
    }

    pub fn post(&self) {
        // SAFETY: it has been set up.
        unsafe { libc::sem_post(self.0.get()) };
    }

    /// Gives false at the limit, if there is one, and after a signal.
    pub fn wait(&self, limit: Option<Duration>) -> bool {
        let deadline = limit.map(|limit| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + limit);
        // SAFETY: it has been set up, and the other pointer is to a temporary.
        0 == unsafe {
            match deadline {
                None => libc::sem_wait(self.0.get()),
                Some(time) => libc::sem_timedwait(
                    self.0.get(),
                    &libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() },
                ),
            }
        }
    }
}
