//! Child processes that do not outlive this one.

use std::io;
use std::os::unix::process::parent_id;

/// For `pre_exec`: has the child killed when `parent` ends, even by a signal that it cannot pass on.
pub fn follow(parent: u32) -> io::Result<()> {
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    if parent_id() == parent { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
}
