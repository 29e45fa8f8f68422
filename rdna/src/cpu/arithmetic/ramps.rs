//! Arithmetic on [ramps](crate::cpu::vectors), at a quarter of the cost of rows.
//!
//! The function is worked out for the first and the last lane of each chunk. Under the conditions of its
//! [`Linearity`], the lanes between follow from those two. If any condition fails, rows are used instead.

use super::lanewise::{SOURCES, Work};
use super::vector::{for_each_word, set_mask};
use crate::cpu::gang::{DISCARD, Gang, Lanes, WAVES};
use crate::cpu::program::Step;
use crate::cpu::simd::Simd;
use crate::cpu::source::{self, Source, ZEROS};
use crate::cpu::vectors::{PARTIAL_SLOTS, is_gentle};

const SEVEN_INVERSE: u32 = 0xb6db_6db7;
const _: () = assert!(SEVEN_INVERSE.wrapping_mul(7) == 1);

/// Which sources may rise within a chunk. The high word of a source never may.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rising {
    First,
    /// Any, but not the first two at once.
    OneFactor,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linearity {
    None,
    /// The result is linear modulo 2^32.
    Wrapping(Rising),
    /// While no source crosses a multiple of two to this power, each word and flag of the result is a
    /// linear function rounded down. The steps of such a function differ by at most one, so they are all
    /// equal if their sum is a multiple of seven.
    Rounded(Rising, u32),
    /// Each bit of the source goes its own way. If the lane's number fills three bits that are otherwise
    /// zero, their effects sum to a multiple of seven only when they are as 1, 2 and 4.
    Bitwise(Rising),
}

/// Does the step and says so, or changes nothing.
///
/// # Safety
///
/// As for a handler. The step [replaces whole registers](Gang::kept_waves).
#[inline(always)]
pub unsafe fn apply<const WORDS: u8, const RESULTS: usize>(
    simd: impl Simd,
    gang: &mut Gang,
    step: &Step,
) -> Option<()> {
    let linearity = step.function.linearity;
    let (Linearity::Wrapping(rising) | Linearity::Rounded(rising, _) | Linearity::Bitwise(rising)) =
        linearity
    else {
        return None;
    };
    let mut strides = [0; 2 * SOURCES];
    // SAFETY: the compiler has checked the slots of the words that the function uses.
    for_each_word!(word in WORDS, { strides[word] = unsafe { source::stride(gang, step, word) }? });
    let forbidden = match rising {
        Rising::First => strides[2] | strides[4],
        Rising::OneFactor => strides[0].min(strides[2]),
        Rising::All => 0,
    };
    let chunks = gang.active_chunks & !simd.whole_chunks(gang.execs()).1;
    let (flag_set, flag_clear) =
        if step.flag_in == DISCARD { (0, !0) } else { simd.whole_chunks(gang.scalar(step.flag_in)) };
    if forbidden | strides[1] | strides[3] | strides[5] | chunks & !(flag_set | flag_clear) != 0 {
        return None;
    }

    // Row 0 has the first lane of each chunk and, if anything rises, row 1 has the last.
    let is_level = strides[0] | strides[2] | strides[4] == 0;
    let mut work = Work::new(0..2 - usize::from(is_level), [flag_set; WAVES]);
    let mut errors = ZEROS.0;
    // SAFETY: as above; and every file has the scratch slots. The loop was made for this level.
    unsafe {
        for_each_word!(word in WORDS, {
            let (firsts, stride) = (source::ramp(simd, gang, step, word)?.starts, strides[word]);
            work.sources[word] = Source::pair(firsts, firsts);
            if word.is_multiple_of(2) && stride != 0 {
                let lasts: *mut Lanes = gang.vectors.scratch(word as u16).cast();
                *lasts = simd.offset(&*firsts, stride.wrapping_mul(7));
                work.sources[word] = Source::pair(firsts, lasts);
                errors = match linearity {
                    Linearity::Wrapping(_) => errors,
                    Linearity::Rounded(_, bits) if is_gentle(stride) => simd.compare(&errors, &*firsts, &*lasts, !0 << bits),
                    Linearity::Bitwise(_) if is_gentle(stride) && stride.is_power_of_two() => {
                        simd.compare(&errors, &*firsts, &ZEROS.0, 7 * stride)
                    }
                    _ => return None,
                };
            }
        });
        work.results = PARTIAL_SLOTS.map(|slot| gang.vectors.scratch(slot));
        (step.function.row_loop)(&mut work);

        let result = |word: usize, row: usize| &(*work.results[word].add(row)).0;
        let mut stride = 0;
        if !is_level {
            if RESULTS > 0 {
                let chunk = chunks.trailing_zeros() as usize % 32;
                let rise = result(0, 1)[chunk].wrapping_sub(result(0, 0)[chunk]);
                errors = simd.compare(&errors, &simd.offset(result(0, 0), rise), result(0, 1), !0);
                stride = rise.wrapping_mul(SEVEN_INVERSE);
            }
            if RESULTS > 1 {
                errors = simd.compare(&errors, result(1, 0), result(1, 1), !0);
            }
            let is_sound = is_gentle(stride) || matches!(linearity, Linearity::Wrapping(_));
            if (simd.nonzero(&errors) | work.masks[0] ^ work.masks[1]) & chunks != 0 || !is_sound {
                return None;
            }
        }
        for (word, stride) in [stride, 0].into_iter().enumerate().take(RESULTS) {
            *gang.vectors.make_ramp(step.results[word], stride) = *result(word, 0);
        }
    }
    set_mask(gang, step, &simd.fill_chunks(work.masks[0]));
    Some(())
}
