//! The border with libc and the dynamic loader, in forms that leave the library free to unload.

pub mod helpers;
pub mod library;
pub mod loader;
pub mod memory;
pub mod memory_limits;
pub mod panic;
pub mod probe;
pub mod reservation;
pub mod sanitizer;
pub mod scheduling;
pub mod search;
pub mod shared_file;
pub mod signals;
pub mod stack;
pub mod stderr;
pub mod sync;
pub mod thread;
pub mod thread_locals;

use std::ffi::CStr;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether the process runs with more rights than the user who set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: reads the process's auxiliary vector, and takes no pointer.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The user whose files this process makes.
pub fn user() -> u32 {
    // SAFETY: has no preconditions.
    unsafe { libc::geteuid() }
}

/// Has the handlers run before each later fork, after it in the parent, and in the child, until the library is
/// unloaded. Threads that race may each register them, so they must be harmless to repeat. The child's may wait for no lock.
pub fn run_at_forks(registered: &AtomicBool, [before, parent, child]: [Option<unsafe extern "C" fn()>; 3]) {
    if !registered.load(Ordering::Acquire) {
        // SAFETY: the handlers are in this library, and glibc forgets them at `dlclose`.
        unsafe { libc::pthread_atfork(before, parent, child) };
        registered.store(true, Ordering::Release);
    }
}

/// Has `handler` run once: at exit, before every handler that has been registered by now, or else at `dlclose`.
pub fn run_at_exit(registered: &AtomicBool, handler: extern "C" fn()) {
    if !registered.load(Ordering::Relaxed) && !registered.swap(true, Ordering::Relaxed) {
        // SAFETY: at `dlclose`, glibc runs it after the library's own destructor, while the code is still there.
        unsafe { libc::atexit(handler) };
    }
}

/// The clock that all processes of a machine share, so that their traces line up.
pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the only pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The processor's time-stamp counter.
#[inline]
pub fn processor_ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// Writing a file past the process's limit would raise SIGXFSZ, and so end the host.
pub fn check_file_size(size: u64) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: the only pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if size > limit.rlim_cur { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

/// The text in a C character array, which need not be terminated.
pub fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into_owned()
}
