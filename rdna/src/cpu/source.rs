//! A step's source words, as the rows or the ramp that a handler works on.

use super::gang::{Gang, Lanes, Row};
use super::program::{Operand, Step};
use super::simd::Simd;
use super::vectors::{Ramp, UNIFORM_SLOT};
use crate::ops::LANES;

/// The rows of one source word. It is good until the step ends.
#[derive(Clone, Copy)]
pub struct Source {
    rows: *const Row,
    /// In bytes. Zero if one row serves all the waves.
    spacing: isize,
}

pub static ZEROS: Row = Row([0; LANES]);

impl Source {
    pub const UNUSED: Self = Self { rows: &ZEROS, spacing: 0 };

    /// Any two rows of one vector file, as rows 0 and 1.
    #[inline(always)]
    pub fn pair(first: *const Lanes, second: *const Lanes) -> Self {
        Self { rows: first.cast(), spacing: second.addr().wrapping_sub(first.addr()) as isize }
    }

    /// Spreads a scalar or constant over the lanes, in the room kept for source word `word`.
    ///
    /// # Safety
    ///
    /// A vector operand's slot exists in the gang.
    #[inline(always)]
    pub unsafe fn new(simd: impl Simd, gang: &mut Gang, step: &Step, word: usize) -> Self {
        // SAFETY: the caller's promise; and every file has the slots kept for source words.
        unsafe {
            let slot = match step.sources[word] {
                Operand::Vector(slot) => slot,
                Operand::Constant(value) => {
                    return Self { rows: uniform(gang, word, [value; LANES]), spacing: 0 };
                }
                Operand::Scalar(slot) => {
                    let values = *gang.scalar(slot);
                    if let Some(value) = gang.common(&values) {
                        return Self { rows: uniform(gang, word, [value; LANES]), spacing: 0 };
                    }
                    *gang.vectors.make_ramp(word as u16, 0) = simd.per_chunk(&values);
                    word as u16
                }
            };
            Self {
                rows: gang.vectors.for_reading(simd, slot, gang.alive),
                spacing: size_of::<Row>() as isize,
            }
        }
    }

    /// # Safety
    ///
    /// `wave` is one of a gang's, and nothing writes the row while the result is in use.
    #[inline(always)]
    pub unsafe fn row<'a>(self, wave: usize) -> &'a Lanes {
        // SAFETY: the caller's promise.
        unsafe { &(*self.rows.wrapping_byte_offset(self.spacing.wrapping_mul(wave as isize))).0 }
    }
}

#[inline(always)]
fn uniform(gang: &mut Gang, word: usize, lanes: Lanes) -> *const Row {
    // SAFETY: every file that runs has this slot, and a source word is one of its rows.
    unsafe {
        let row = gang.vectors.scratch(UNIFORM_SLOT).add(word);
        (*row).0 = lanes;
        row
    }
}

/// The stride of a source word, unless it is a register that is not a ramp.
///
/// # Safety
///
/// As for [`Source::new`].
#[inline(always)]
pub unsafe fn stride(gang: &mut Gang, step: &Step, word: usize) -> Option<u32> {
    match step.sources[word] {
        // SAFETY: the caller's promise.
        Operand::Vector(slot) => unsafe { gang.vectors.ramp(slot) }.map(|ramp| ramp.stride),
        _ => Some(0),
    }
}

/// A source word as a ramp. Scalars and constants always are one.
///
/// # Safety
///
/// As for [`Source::new`].
#[inline(always)]
pub unsafe fn ramp(simd: impl Simd, gang: &mut Gang, step: &Step, word: usize) -> Option<Ramp> {
    let starts = match step.sources[word] {
        // SAFETY: the caller's promise.
        Operand::Vector(slot) => return unsafe { gang.vectors.ramp(slot) },
        Operand::Scalar(slot) => {
            let starts = simd.per_chunk(gang.scalar(slot));
            uniform(gang, word, starts)
        }
        Operand::Constant(0) => &ZEROS,
        Operand::Constant(value) => uniform(gang, word, [value; LANES]),
    };
    Some(Ramp { starts: starts.cast(), stride: 0 })
}

/// The value of a scalar or constant operand in each wave.
#[inline(always)]
pub fn across(gang: &Gang, operand: Operand) -> [u32; 8] {
    match operand {
        Operand::Scalar(slot) => gang.scalars[usize::from(slot)].0,
        _ => [operand.constant(); 8],
    }
}
