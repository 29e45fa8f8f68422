//! Child processes that do not outlive this one.

use std::os::unix::process::{CommandExt, parent_id};
use std::process::{self, Command, Stdio};
use std::{env, io};

/// This program again, with one of its hidden subcommands and no input.
pub fn subcommand(name: &str) -> io::Result<Command> {
    let (mut command, parent) = (Command::new(env::current_exe()?), process::id());
    command.arg(name).stdin(Stdio::null());
    // SAFETY: the hook makes only system calls.
    unsafe { command.pre_exec(move || follow(parent)) };
    Ok(command)
}

/// For `pre_exec`: has the child killed when `parent` ends, even by a signal that it cannot pass on.
pub fn follow(parent: u32) -> io::Result<()> {
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    if parent_id() == parent { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
}
