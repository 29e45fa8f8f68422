//! The calls that take host memory, by pointers of any alignment. The safe API and the C API both end here.

use super::buffer::{self, Buffer, Place};
use super::engine::Direction;
use super::session;
use crate::error::{Result, Status};
use crate::os::probe::is_unreadable;

/// Host arrays go through the device this many elements at a time, so that any length fits.
const PIECE: usize = 16 << 20;

pub(super) fn bytes_in(count: usize) -> Result<u64> {
    let bytes = count.checked_mul(4).filter(|&bytes| isize::try_from(bytes).is_ok());
    bytes
        .map(|bytes| bytes as u64)
        .ok_or_else(|| Status::InvalidValue.because("the element count is too large"))
}

pub(super) fn refuse_partial_overlap(inputs: [u64; 2], out: u64, len: u64) -> Result<()> {
    let apart = inputs.iter().all(|&input| input == out || input.abs_diff(out) >= len);
    Status::InvalidValue.unless(apart, "the output overlaps an input without being that input")
}

fn refuse_bad_array<T>(start: *const T, len: u64) -> Result<u64> {
    Status::InvalidValue.unless(len == 0 || !start.is_null(), "an array is null")?;
    Status::InvalidValue
        .unless((start as u64).checked_add(len).is_some(), "an array runs past the end of memory")?;
    // Asking the kernel would be a noticeable part of a short call.
    let is_mapped = len <= 1 << 20 || !is_unreadable(start as u64, len);
    Status::InvalidValue.unless(is_mapped, "an array is shorter than its count, or is not in host memory")?;
    Ok(start as u64)
}

/// The byte offset and element count of each piece.
fn pieces(count: usize) -> impl Iterator<Item = (u64, u64)> {
    (0..count).step_by(PIECE).map(move |first| (4 * first as u64, PIECE.min(count - first) as u64))
}

/// # Safety
/// Each pointer is null or has `count` elements.
pub unsafe fn add(a: *const f32, b: *const f32, out: *mut f32, count: usize) -> Result<()> {
    let len = bytes_in(count)?;
    let (a, b, out) = (refuse_bad_array(a, len)?, refuse_bad_array(b, len)?, refuse_bad_array(out, len)?);
    refuse_partial_overlap([a, b], out, len)?;
    let session = session("lazyhip_add")?;
    let piece_len = len.min(4 * PIECE as u64);
    let (left, right) = (session.allocate(piece_len)?, session.allocate(piece_len)?);
    for (offset, count) in pieces(count) {
        // SAFETY: the piece lies within the caller's arrays and fits the two allocations.
        unsafe {
            session.copy(left.address(), a + offset, 4 * count, Direction::ToDevice)?;
            session.copy(right.address(), b + offset, 4 * count, Direction::ToDevice)?;
            session.add(left.address(), right.address(), left.address(), count)?;
            session.copy(out + offset, left.address(), 4 * count, Direction::ToHost)?;
        }
    }
    Ok(())
}

/// # Safety
/// `words` is null or has `count` elements.
pub unsafe fn sum(words: *const u32, count: usize) -> Result<u64> {
    let len = bytes_in(count)?;
    let words = refuse_bad_array(words, len)?;
    let session = session("lazyhip_sum")?;
    let piece = session.allocate(len.min(4 * PIECE as u64))?;
    pieces(count).try_fold(0, |total: u64, (offset, count)| {
        // SAFETY: the piece lies within the caller's array and fits the allocation.
        unsafe { session.copy(piece.address(), words + offset, 4 * count, Direction::ToDevice)? };
        Ok(total.wrapping_add(session.sum(piece.address(), count)?))
    })
}

/// # Safety
/// `from` is null or has `len` bytes.
pub unsafe fn write(to: Place, from: *const u8, len: usize) -> Result<()> {
    let from = refuse_bad_array(from, len as u64)?;
    let session = buffer::owning_session()?;
    let to = session.find(to, len as u64)?;
    // SAFETY: the caller vouches for the source, and `find` has checked the destination.
    unsafe { session.copy(to.address, from, len as u64, Direction::ToDevice) }
}

/// # Safety
/// `to` is null or has `len` bytes.
pub unsafe fn read(from: Place, to: *mut u8, len: usize) -> Result<()> {
    let to = refuse_bad_array(to, len as u64)?;
    let session = buffer::owning_session()?;
    let from = session.find(from, len as u64)?;
    // SAFETY: the caller vouches for the destination, and `find` has checked the source.
    unsafe { session.copy(to, from.address, len as u64, Direction::ToHost) }
}

/// Gives up a buffer for the number that C knows it by.
pub fn into_handle(buffer: Buffer) -> u64 {
    std::mem::ManuallyDrop::new(buffer).at(0).buffer
}

/// A place in the buffer with this number, which is checked when the place is used.
pub fn place(buffer: u64, offset: usize) -> Place {
    Place { buffer, offset }
}

pub fn destroy(buffer: u64) -> Result<()> {
    buffer::owning_session()?.remove(buffer)
}

/// Starts a backend on behalf of the API function `call`.
pub fn start(call: &'static str) -> Result<()> {
    session(call).map(drop)
}
