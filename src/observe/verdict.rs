//! Failed checks. This is the one place where lazyhip ends its host, and only a variable can ask for it.

use std::fs::OpenOptions;
use std::io::Write;

use crate::os::{check_file_size, sanitizer};
use crate::{config, log};

/// The exit status after a leak, a mistake that `--check` has found, a forbidden start, or a kernel's fault that the program has carried on past.
pub const CHECK_FAILED: i32 = 3;

/// Tells the user, and any supervisor: this process's parent may ignore its status.
pub fn fail(report: &str) {
    log::say(report);
    record(report);
}

/// Tells only the supervisor.
pub fn record(report: &str) {
    if let Some(file) = config::variable("LAZYHIP_VERDICT_FILE") {
        let line = format!("{}\n", report.lines().next().unwrap_or_default());
        // If the supervisor has gone, so has its file.
        let _ = OpenOptions::new().append(true).open(file).and_then(|mut file| {
            check_file_size(file.metadata()?.len() + line.len() as u64)?;
            file.write_all(line.as_bytes())
        });
    }
}

/// Flushing all of libc's streams would wait for a thread that is reading one.
fn flush_output() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        static mut stderr: *mut libc::FILE;
    }
    // SAFETY: the streams are libc's own.
    unsafe {
        libc::fflush(stdout);
        libc::fflush(stderr);
    }
}

/// Skips the exit handlers, which might call HIP again or wait for a thread that is calling it.
pub fn end_process_now() -> ! {
    flush_output();
    let _revealed = sanitizer::reveal();
    // SAFETY: takes no pointer.
    unsafe { libc::_exit(CHECK_FAILED) }
}

/// Raises SIGABRT, as AMD's runtime does after a fault.
pub fn abort() -> ! {
    flush_output();
    // SAFETY: takes no pointer.
    unsafe { libc::abort() }
}

/// For an exit handler. glibc lets one call `exit` again, and goes on with the handlers that are left.
pub fn change_exit_status() -> ! {
    // SAFETY: takes no pointer.
    unsafe { libc::exit(CHECK_FAILED) }
}

/// For a library that is being unloaded, and so will have no code at exit. The handler is libc's own `exit`, which
/// cannot spare a status that is not 0.
pub fn fail_at_exit() {
    unsafe extern "C" {
        fn __cxa_atexit(handler: unsafe extern "C" fn(i32) -> !, argument: usize, library: usize) -> i32;
    }
    // SAFETY: an integer is passed in the same register as the pointer that a handler is given.
    unsafe { __cxa_atexit(libc::exit, CHECK_FAILED as usize, 0) };
}
