//! The handler of all vector arithmetic. It finds the operands and leaves the arithmetic to the step's
//! [row loop](super::lanewise::RowLoop), so that each function costs the library one small loop.

use super::lanewise::{Work, merge};
use super::ramps;
use crate::cpu::context::{Context, Failed};
use crate::cpu::gang::{DISCARD, Gang, WAVES};
use crate::cpu::members;
use crate::cpu::program::{Handler, Step};
use crate::cpu::simd::{Simd, SimdLevel, Task, each};
use crate::cpu::source::Source;
use crate::cpu::special;
use crate::cpu::vectors::PARTIAL_SLOTS;

/// Runs `$body` for each source word in the constant set `$words`.
macro_rules! for_each_word {
    ($word:ident in $words:ident, $body:block) => {
        for_each_word!($word, $words, $body, 0 1 2 3 4 5)
    };
    ($word:ident, $words:ident, $body:block, $($number:literal)*) => {$(
        if const { $words >> $number & 1 == 1 } {
            let $word: usize = $number;
            $body
        }
    )*};
}
pub(super) use for_each_word;

/// The handler for functions that read this set of source words, and give this many words.
pub fn handler(level: SimdLevel, words: u8, results: usize) -> Handler {
    macro_rules! signatures {
        ($($words:literal => $($results:literal)|+),*) => {
            match (words, results) {
                $($(($words, $results) => level.handler::<Vector<$words, $results>>(),)+)*
                _ => unreachable!("no function has this signature"),
            }
        };
    }
    signatures!(0b1 => 1 | 2, 0b11 => 1 | 2, 0b101 => 0 | 1, 0b111 => 0 | 2, 0b1111 => 0 | 2, 0b01_0101 => 1, 0b11_0101 => 2, 0b11_1111 => 2)
}

pub struct Vector<const WORDS: u8, const RESULTS: usize>;

impl<const WORDS: u8, const RESULTS: usize> Task for Vector<WORDS, RESULTS> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, gang: &mut Gang, step: &Step, _: &mut Context) -> Result<(), Failed> {
        let keep = gang.kept_waves(simd, step);
        if const { S::IS_VECTOR } && keep == 0 {
            // SAFETY: the caller's promise.
            let done = unsafe { ramps::apply::<WORDS, RESULTS>(simd, gang, step) };
            if done.is_some() {
                return Ok(());
            }
        }
        // The loop runs from the first active wave to the last, and may write in place if that harms none.
        let waves = gang.first_active()..(u32::BITS - gang.active.leading_zeros()) as usize;
        let in_place = keep == 0
            || gang.active == (1 << waves.end) - (1 << waves.start)
                && gang.active_chunks & !(simd.whole_chunks(gang.execs()).0 | step.free_lanes) == 0;
        let mut work = Work::new(waves, *gang.scalar(step.flag_in));
        // SAFETY: the compiler has checked the slots of the words that the function uses and gives, and the
        // loop was made for this level.
        unsafe {
            for_each_word!(word in WORDS, { work.sources[word] = Source::new(simd, gang, step, word) });
            let results: [_; RESULTS] = each(
                #[inline(always)]
                |word| gang.vectors.for_writing(simd, step.results[word], keep),
            );
            for word in 0..RESULTS {
                work.results[word] =
                    if in_place { results[word] } else { gang.vectors.scratch(PARTIAL_SLOTS[word]) };
            }
            (step.function.row_loop)(&mut work);
            for wave in members(if in_place { 0 } else { gang.active }).map(|wave| wave % WAVES) {
                for (into, from) in results.iter().zip(work.results) {
                    let (into, from) = (&mut (*into.add(wave)).0, &(*from.add(wave)).0);
                    merge(simd, into, from, gang.exec(wave) | step.free_lanes);
                }
            }
        }
        set_mask(gang, step, &work.masks);
        Ok(())
    }
}

/// Writes the step's lane mask, if it has one.
#[inline(always)]
pub fn set_mask(gang: &mut Gang, step: &Step, masks: &[u32; WAVES]) {
    if step.flag_out != DISCARD {
        let execs = *gang.execs();
        gang.set_scalar(step.flag_out, each(|wave| (masks[wave] ^ step.invert) & execs[wave]));
    }
}

/// [`Op::DivideFma`](crate::ops::Op::DivideFma). Nearly always no lane is scaled, and it is a plain `Fma`.
pub struct DivideFma<Plain>(Plain);

impl<Plain: Task> Task for DivideFma<Plain> {
    #[inline(always)]
    unsafe fn run<S: Simd>(
        simd: S,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
    ) -> Result<(), Failed> {
        if gang.active_waves().any(|wave| gang.scalar(step.flag_in)[wave] & gang.exec(wave) != 0) {
            return special::run(gang, step, context);
        }
        // SAFETY: the caller's promise.
        unsafe { Plain::run(simd, gang, step, context) }
    }
}
