//! The border with libc and the dynamic loader, in forms that leave the library free to unload.

pub mod library;
pub mod loader;
pub mod memory;
pub mod sync;
pub mod thread;

use std::ffi::CStr;
use std::io;

/// Whether the process runs with more rights than the user who set its environment.
pub fn is_privileged() -> bool {
    // SAFETY: reads the process's auxiliary vector, and takes no pointer.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The text in a C character array, which need not be terminated.
pub fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into_owned()
}

/// Standard error without std's lock, which a fork could catch held.
pub struct RawStderr;

impl io::Write for RawStderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the pointer and length are a slice's.
        let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
