//! The SIMD levels, and the operations on whole subwaves that handlers are written with.
//!
//! Every handler is written once, as plain Rust over arrays, and the compiler vectorises it for each level. [`Simd`]
//! holds the few operations that it does not vectorise well, and `x86` writes those with `std::arch`.
//!
//! No SIMD crate has these operations, which work on 32 lanes or eight subwaves, so a crate would only change how
//! they are spelt. `wide` picks its instructions at build time, and one lazyhip binary must pick at run time.
//! `fearless_simd` has no prefetch, and uses AVX-512 only from Ice Lake on. `pulp`
//! wraps the same intrinsics, and would replace no more than the detection of features. `std::simd` needs nightly Rust.

mod level;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use level::{SimdLevel, set_simd_level, simd_level};

use super::arithmetic::lanewise::{LaneFunction, Work, row_loop};
use super::context::Context;
use super::joined;
use super::step::{Step, StepResult};
use super::wave_group::{Lanes, WaveGroup};
use crate::LANES;

/// The body of a handler. It must be inlined, all the way down, to be compiled for the level.
pub(super) trait HandlerBody {
    /// # Safety
    ///
    /// As for a [`Handler`](super::step::Handler).
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult;
}

#[inline(never)]
unsafe fn run_baseline<T: HandlerBody>(
    group: &mut WaveGroup,
    step: &Step,
    context: &mut Context,
) -> StepResult {
    // SAFETY: the caller's promise.
    unsafe { T::run(Baseline, group, step, context) }
}

unsafe fn row_loop_baseline<F: LaneFunction>(work: &mut Work) {
    // SAFETY: the caller's promise.
    unsafe { row_loop::<F, _>(Baseline, work) }
}

/// Eight lanes.
pub(super) type Chunk = [u32; 8];

/// A value of such a type proves that the processor has the level.
pub(super) trait Simd: Copy {
    /// Whether the level is meant to be fast. The baseline is meant to be small.
    const IS_VECTOR: bool;

    /// Calls `work` without inlining it, yet compiled for this level.
    #[inline(never)]
    fn outlined<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Likewise for a handler's body, which is then a jump.
    ///
    /// # Safety
    ///
    /// As for a [`Handler`](super::step::Handler).
    #[inline(always)]
    unsafe fn run<T: HandlerBody>(
        self,
        group: &mut WaveGroup,
        step: &Step,
        context: &mut Context,
    ) -> StepResult {
        // SAFETY: the caller's promise.
        unsafe { run_baseline::<T>(group, step, context) }
    }

    /// Takes from `new` the words where `chosen` is all ones.
    #[inline(always)]
    fn choose(self, old: &Chunk, new: &Chunk, chosen: &Chunk) -> Chunk {
        each(|subwave| new[subwave] & chosen[subwave] | old[subwave] & !chosen[subwave])
    }

    /// Eight lane masks, inverted if asked, with only the lanes of `execs`.
    #[inline(always)]
    fn within(self, masks: &Chunk, inverts: bool, execs: &Chunk) -> Chunk {
        each(|subwave| (masks[subwave] ^ u32::from(inverts).wrapping_neg()) & execs[subwave])
    }

    /// Whether the words where `chosen` is all ones are `value`.
    #[inline(always)]
    fn all_equal(self, words: &Chunk, value: u32, chosen: &Chunk) -> bool {
        (0..8).fold(0, |all, subwave| all | (words[subwave] ^ value) & chosen[subwave]) == 0
    }

    /// The set of the subwaves whose word is zero.
    #[inline(always)]
    fn zero_subwaves(self, words: &Chunk) -> u32 {
        (0..8).fold(0, |set, subwave| set | u32::from(words[subwave] == 0) << subwave)
    }

    /// Copies the lanes of `mask`.
    #[inline(never)]
    fn merge(self, into: &mut Lanes, from: &Lanes, mask: u32) {
        *into = each(|lane| if mask >> lane & 1 == 1 { from[lane] } else { into[lane] });
    }

    /// The lane mask of `flags`, each of which is zero or all ones.
    #[inline(never)]
    fn ballot(self, flags: &Lanes) -> u32 {
        (0..LANES).fold(0, |mask, lane| mask | flags[lane] & 1 << lane)
    }

    /// The lane mask of the words that are not zero.
    #[inline(always)]
    fn nonzero(self, words: &Lanes) -> u32 {
        !self.ballot(&each(|lane| u32::from(words[lane] == 0).wrapping_neg()))
    }

    #[inline(always)]
    fn offset(self, words: &Lanes, by: u32) -> Lanes {
        each(|lane| words[lane].wrapping_add(by))
    }

    #[inline(always)]
    fn masked(self, words: &Lanes, bits: u32) -> Lanes {
        self.compare(&[0; LANES], words, &[0; LANES], bits)
    }

    /// Adds to `errors` those of `bits` in which `a` and `b` differ.
    #[inline(always)]
    fn compare(self, errors: &Lanes, a: &Lanes, b: &Lanes, bits: u32) -> Lanes {
        each(|lane| errors[lane] | (a[lane] ^ b[lane]) & bits)
    }

    /// From eight lane masks, the chunks whose lanes are all set and those whose lanes are all clear.
    #[inline(never)]
    fn whole_chunks(self, masks: &[u32; 8]) -> (u32, u32) {
        let bytes = masks.map(u32::to_le_bytes);
        let equal_to = |value| {
            bytes.as_flattened().iter().rev().fold(0, |set, &byte| set << 1 | u32::from(byte == value))
        };
        (equal_to(u8::MAX), equal_to(0))
    }

    /// Eight lane masks with all the lanes of these chunks.
    #[inline(never)]
    fn fill_chunks(self, chunks: u32) -> [u32; 8] {
        each(|subwave| {
            u32::from_le_bytes(each(|chunk| (chunks >> (4 * subwave + chunk) & 1) as u8 * u8::MAX))
        })
    }

    /// Each subwave's value, once for each of its chunks.
    #[inline(never)]
    fn per_chunk(self, values: &[u32; 8]) -> Lanes {
        each(|chunk| values[chunk / 4])
    }

    /// From a word for each chunk, the chunks whose word differs from that of the same chunk of `subwave`.
    #[inline(never)]
    fn unlike_subwave(self, words: &Lanes, subwave: usize) -> u32 {
        self.nonzero(&each(|chunk| words[chunk] ^ words[subwave % 8 * 4 + chunk % 4]))
    }

    /// Likewise, but from that of the same chunk of one of the four pairs of subwaves.
    #[inline(never)]
    fn unlike_pair(self, words: &Lanes, pair: usize) -> u32 {
        self.nonzero(&each(|chunk| words[chunk] ^ words[pair % 4 * 8 + chunk % 8]))
    }

    /// The least and the greatest.
    #[inline(always)]
    fn extremes<const N: usize>(self, words: &[u32; N]) -> (u32, u32) {
        (words.iter().copied().fold(u32::MAX, u32::min), words.iter().copied().fold(0, u32::max))
    }

    /// `stride` times each lane's number.
    #[inline(always)]
    fn steps(self, stride: u32) -> Chunk {
        each(|lane| stride.wrapping_mul(lane as u32))
    }

    /// `start` plus each of `steps`.
    #[inline(always)]
    fn add_steps(self, start: u32, steps: &Chunk) -> Chunk {
        each(|lane| start.wrapping_add(steps[lane]))
    }

    /// Whether `words` are their first plus each of `steps`.
    #[inline(always)]
    fn has_steps(self, words: &Chunk, steps: &Chunk) -> bool {
        *words == self.add_steps(words[0], steps)
    }

    /// The lane mask of the words that are more than `span` above `least`.
    #[inline(never)]
    fn exceeding(self, words: &Lanes, least: u32, span: u32) -> u32 {
        self.nonzero(&each(|lane| (words[lane].wrapping_sub(least) > span).into()))
    }

    /// A hint that this host address, which need not be a good one, will soon be used.
    #[inline(always)]
    fn prefetch(self, _address: u64) {}

    /// # Safety
    ///
    /// `to` may be written. It need not be aligned.
    #[inline(always)]
    unsafe fn store(self, to: *mut Chunk, chunk: &Chunk) {
        // SAFETY: the caller's promise.
        unsafe { to.write_unaligned(*chunk) }
    }

    /// Two-word values from their halves, in an order of the level's choosing that `split` undoes.
    #[inline(never)]
    fn join(self, low: &Lanes, high: &Lanes) -> [u64; LANES] {
        each(|lane| joined(low[lane], high[lane]))
    }

    #[inline(never)]
    fn split(self, values: &[u64; LANES]) -> [Lanes; 2] {
        [each(|lane| values[lane] as u32), each(|lane| (values[lane] >> 32) as u32)]
    }

    /// `values[from[lane] % 32]` for each lane.
    #[inline(never)]
    fn permute(self, values: &Lanes, from: &Lanes) -> Lanes {
        each(|lane| values[from[lane] as usize % LANES])
    }

    /// `values[from[lane] % 8]` for each lane.
    #[inline(always)]
    fn pick(self, values: &Chunk, from: &Chunk) -> Chunk {
        each(|lane| values[from[lane] as usize % 8])
    }

    /// From `N` words for each of eight lanes to a chunk for each word.
    #[inline(always)]
    fn to_chunks<const N: usize>(self, lanes: [[u32; N]; 8]) -> [Chunk; N] {
        each(|word| each(|lane| lanes[lane][word]))
    }

    #[inline(always)]
    fn to_lanes<const N: usize>(self, chunks: [Chunk; N]) -> [[u32; N]; 8] {
        each(|lane| each(|word| chunks[word][lane]))
    }
}

/// `std::array::from_fn`, but sure to be inlined.
#[inline(always)]
pub(super) fn each<T: Copy, const N: usize>(mut element: impl FnMut(usize) -> T) -> [T; N] {
    let mut array = [std::mem::MaybeUninit::uninit(); N];
    for (index, slot) in array.iter_mut().enumerate() {
        slot.write(element(index));
    }
    // SAFETY: every element has been written.
    unsafe { array.as_ptr().cast::<[T; N]>().read() }
}

#[derive(Clone, Copy)]
pub(super) struct Baseline;

impl Simd for Baseline {
    const IS_VECTOR: bool = false;
}
