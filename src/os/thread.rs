//! Threads by `pthread_create`. std's threads register destructors that would keep the library mapped.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::{io, ptr};

use crate::error::{Result, Status, contain_panic};

type Body = Box<dyn FnOnce() + Send>;

/// A running thread, joined when dropped.
pub struct Thread(libc::pthread_t);

impl Thread {
    /// Starts `body` on a thread that takes none of the host's asynchronous signals.
    pub fn spawn(name: &'static CStr, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let named: Body = Box::new(move || {
            // SAFETY: names the calling thread from a terminated string.
            unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
            body();
        });
        let argument = Box::into_raw(Box::new(named));
        let mut thread = 0;
        let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each set is filled before it is read, and `start` takes over `argument`. A thread
        // inherits its creator's mask, so there is no moment at which it could take a signal.
        let failure = unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            // Blocked, these would kill the process without reaching the host's crash reporter.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
                libc::sigdelset(blocked.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
            let failure = libc::pthread_create(&mut thread, ptr::null(), start, argument.cast());
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
            failure
        };
        if failure != 0 {
            // SAFETY: no thread started, so the box is still ours.
            drop(unsafe { Box::from_raw(argument) });
            let reason = io::Error::from_raw_os_error(failure);
            return Err(Status::OperatingSystem.because(format!("cannot start a thread: {reason}")));
        }
        Ok(Self(thread))
    }
}

extern "C" fn start(argument: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` passed a boxed body, and gave it up.
    let body = unsafe { Box::from_raw(argument.cast::<Body>()) };
    let outcome = contain_panic(|| {
        body();
        Ok(())
    });
    if let Err(bug) = outcome {
        crate::log::notice(format_args!("{bug}"));
    }
    ptr::null_mut()
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the thread is joinable, and this is its only handle.
        unsafe {
            if self.0 == current() {
                libc::pthread_detach(self.0);
            } else {
                libc::pthread_join(self.0, ptr::null_mut());
            }
        }
    }
}

/// Tells the calling thread from every other live one.
pub fn current() -> libc::pthread_t {
    // SAFETY: has no preconditions.
    unsafe { libc::pthread_self() }
}

/// The id that /proc and debuggers know the calling thread by.
pub fn kernel_id() -> u64 {
    // SAFETY: has no preconditions.
    unsafe { libc::gettid() as u64 }
}

pub fn is_main() -> bool {
    kernel_id() == u64::from(std::process::id())
}

/// Holds back a cancellation of this thread until the host's own next cancellation point.
pub struct Uncancellable(c_int);

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

impl Uncancellable {
    pub fn new() -> Self {
        const PTHREAD_CANCEL_DISABLE: c_int = 1;
        let mut before = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: the only pointer is to a temporary.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}
