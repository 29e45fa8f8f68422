//! Device buffers as their owners see them: numbers that are looked up at each use, so a stale one is an error.

use std::sync::Arc;

use super::session::Session;
use super::{SESSION, raw, session};
use crate::error::{Error, Result, Status};

/// Memory on the device, released when dropped or by [`shutdown`](super::shutdown).
#[derive(Debug)]
pub struct Buffer {
    id: u64,
}

/// A byte offset in a [`Buffer`], of any alignment.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub(super) buffer: u64,
    pub(super) offset: usize,
}

impl Buffer {
    /// A buffer of `len` bytes, whose contents are unspecified.
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { id: session("lazyhip_buffer_create")?.insert(len as u64)? })
    }

    /// The place `offset` bytes in. The offset is checked when the place is used.
    pub fn at(&self, offset: usize) -> Place {
        Place { buffer: self.id, offset }
    }

    /// Copies `bytes` in at `offset`.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the pointer and length are a slice's.
        unsafe { raw::write(self.at(offset), bytes.as_ptr(), bytes.len()) }
    }

    /// Fills `bytes` from `offset`.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the pointer and length are a slice's.
        unsafe { raw::read(self.at(offset), bytes.as_mut_ptr(), bytes.len()) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // After a shutdown or a fork there is nothing to release.
        let _ = raw::destroy(self.id);
    }
}

/// The running session. With none there are no buffers either, so nothing is started to find that out.
pub(super) fn owning_session() -> Result<Arc<Session>> {
    SESSION.get()?.ok_or_else(stale)
}

pub(super) fn stale() -> Error {
    Status::InvalidHandle.because("no such buffer: it was destroyed, lost to a shutdown, or never created")
}
