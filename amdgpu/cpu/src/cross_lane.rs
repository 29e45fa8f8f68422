//! Cross-lane operations: those that move values between lanes, and between lanes and scalars.

use std::ops::Range;

use super::arithmetic::set_mask;
use super::context::Context;
use super::simd::{Chunk, HandlerBody, Simd, each};
use super::step::{Detail, Step, StepResult};
use super::vectors::{Bounds, CHUNKS, Spread, slot};
use super::wave_group::{ALL_LANES, DISCARD, Lanes, SUBWAVES, WaveGroup};
use super::{LANES, source, subwaves_in};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{Op, Pattern};

/// Marks a lane of a fixed pattern that has no source.
const NO_SOURCE: u8 = 0x80;

/// The lane that each lane reads, in each subwave of a wave.
pub fn pattern_rows(pattern: Pattern, wave_size: WaveSize) -> Box<[Lanes]> {
    let source = |lane: u8| pattern.source(lane).unwrap_or(NO_SOURCE | lane).into();
    (0..wave_size.lanes()).step_by(LANES).map(|first| each(|lane| source((first + lane) as u8))).collect()
}

/// The subwave and the lane in it that have this number in the wave, modulo its size.
#[inline(always)]
pub fn place(wave: &Range<usize>, number: u64) -> (usize, usize) {
    (wave.start + ((number as usize / LANES) & (wave.len() - 1)), number as usize % LANES)
}

/// A subwave's part of a permutation of `N` subwaves, in which each chunk reads from eight lanes in a row, as nearly
/// all do. That takes one instruction, where reading from a whole subwave takes nine.
#[derive(Clone, Copy)]
struct WindowedPermutation<const N: usize> {
    firsts: [usize; CHUNKS],
    offsets: [Chunk; CHUNKS],
    is_valid: bool,
}

impl<const N: usize> WindowedPermutation<N> {
    #[inline(always)]
    fn of(simd: impl Simd, from: &Lanes) -> Self {
        let lanes = simd.masked(from, (N * LANES - 1) as u32);
        let firsts: [u32; CHUNKS] = each(
            #[inline(always)]
            |chunk| simd.extremes::<8>(&lanes.as_chunks().0[chunk]).0.min((N * LANES - 8) as u32),
        );
        let mut offsets = [0; LANES];
        for (chunk, offsets) in offsets.as_chunks_mut().0.iter_mut().enumerate() {
            *offsets = simd.add_steps(firsts[chunk].wrapping_neg(), &lanes.as_chunks().0[chunk]);
        }
        Self {
            firsts: each(|chunk| firsts[chunk] as usize),
            offsets: each(|chunk| offsets.as_chunks().0[chunk]),
            is_valid: simd.exceeding(&offsets, 0, 7) == 0,
        }
    }

    #[inline(always)]
    fn apply(&self, simd: impl Simd, values: &[Lanes; N]) -> Lanes {
        let mut moved = [0; LANES];
        for (chunk, lanes) in moved.as_chunks_mut().0.iter_mut().enumerate() {
            // SAFETY: no first lane is closer than eight to the end.
            let window = unsafe { &*values.as_flattened().as_ptr().add(self.firsts[chunk]).cast() };
            *lanes = simd.pick(window, &self.offsets[chunk]);
        }
        moved
    }
}

/// The lanes that read from the upper half of a wave of `N` subwaves.
#[inline(always)]
fn from_upper_half<const N: usize>(simd: impl Simd, from: &Lanes) -> u32 {
    if N == 1 { 0 } else { simd.nonzero(&simd.masked(from, LANES as u32)) }
}

#[inline(always)]
fn permute<const N: usize>(simd: impl Simd, values: &[Lanes; N], from: &Lanes) -> Lanes {
    let upper = from_upper_half::<N>(simd, from);
    let mut moved = simd.permute(&values[if upper == ALL_LANES { N - 1 } else { 0 }], from);
    if upper != 0 && upper != ALL_LANES {
        simd.merge(&mut moved, &simd.permute(&values[N - 1], from), upper);
    }
    moved
}

/// The lanes that read a lane of the mask `readable`.
#[inline(always)]
fn reading<const N: usize>(simd: impl Simd, readable: [u32; N], from: &Lanes) -> u32 {
    let word = |lane: usize| if from[lane] & LANES as u32 == 0 { readable[0] } else { readable[N - 1] };
    simd.nonzero(&each(|lane| word(lane).wrapping_shr(from[lane]) & 1))
}

/// [`Op::Shuffle`] in waves of `N` subwaves. Unless the pattern is fixed, the lanes to read are the step's source.
pub struct Shuffle<const N: usize>;

impl<const N: usize> HandlerBody for Shuffle<N> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, _: &mut Context) -> StepResult {
        let Some(&Detail { op: Op::Shuffle { dst, source, read_inactive, .. }, ref pattern, .. }) =
            step.detail.as_deref()
        else {
            return Ok(());
        };
        let of_wave = if N == 1 { Spread::NONE } else { Spread::HALVES };
        let (mut has_source, mut found) = ([ALL_LANES; N], [0; SUBWAVES]);
        // SAFETY: the compiler has checked the slots. A wave's sources are read before its rows are written.
        unsafe {
            let indices = if let Some(pattern) = pattern.first_chunk::<N>() {
                let rows = group.vectors.make_rows(0, of_wave);
                for half in 0..N {
                    *rows.of(half) = pattern[half];
                    has_source[half] = !simd.exceeding(&pattern[half], 0, u32::from(NO_SOURCE) - 1);
                }
                rows
            } else {
                // They are copied, since their register may be the result's.
                let given = source::rows(simd, group, step, 0);
                let rows = group.vectors.make_rows(0, given.spread());
                for subwave in subwaves_in(given.spread().leaders_of(group.active)) {
                    *rows.of(subwave) = *given.of(subwave);
                }
                rows
            };
            let windows = (S::IS_VECTOR && indices.spread() != Spread::ALL).then(
                #[inline(always)]
                || {
                    each::<_, N>(
                        #[inline(always)]
                        |half| WindowedPermutation::<N>::of(simd, &*indices.of(half)),
                    )
                },
            );
            let mut values = group.vectors.for_reading(simd, slot(source), group.alive);
            if N > 1 && values.spread() == Spread::NONE {
                // A window may reach across both halves, so their rows have to follow one another.
                let row = *values.of(0);
                values = group.vectors.make_rows(1, of_wave);
                (0..N).for_each(|half| *values.of(half) = row);
            }
            let results = group.vectors.for_writing(simd, slot(dst), group.kept_subwaves(simd, step));
            let execs = group.execs(simd);
            let mut firsts = group.active & if N == 1 { 0xff } else { 0x55 };
            // The usual case has a loop of its own, in which all stays in registers.
            if let Some(windows) = &windows
                && (0..N).all(|half| windows[half].is_valid && has_source[half] == ALL_LANES)
                && group.active & !group.full_subwaves(simd) == 0
            {
                found = [ALL_LANES; SUBWAVES];
                for first in subwaves_in(std::mem::take(&mut firsts)).map(|first| first / N * N) {
                    let values = &*values.of(first).cast();
                    let moved = [windows[0].apply(simd, values), windows[N - 1].apply(simd, values)];
                    (0..N).for_each(|half| *results.of(first + half) = moved[half]);
                }
            }
            for first in subwaves_in(firsts).map(|first| first / N * N) {
                let (values, execs) = (&*values.of(first).cast(), each::<_, N>(|half| execs[first + half]));
                let moved: [Lanes; N] = each(
                    #[inline(always)]
                    |half| match &windows {
                        Some(windows) if windows[half].is_valid => windows[half].apply(simd, values),
                        _ => permute(simd, values, &*indices.of(first + half)),
                    },
                );
                if (0..N).all(|half| execs[half] & has_source[half] == ALL_LANES) {
                    for half in 0..N {
                        (*results.of(first + half), found[first + half]) = (moved[half], ALL_LANES);
                    }
                    continue;
                }
                let readable = if read_inactive { [ALL_LANES; N] } else { execs };
                for (half, subwave) in (first..first + N).enumerate() {
                    found[subwave] = has_source[half] & reading(simd, readable, &*indices.of(subwave));
                    let mut kept = [0; LANES];
                    simd.merge(&mut kept, &moved[half], found[subwave]);
                    simd.merge(&mut *results.of(subwave), &kept, execs[half]);
                }
            }
        }
        if step.flag_out != DISCARD {
            set_mask(simd, group, step, &found);
        }
        Ok(())
    }
}

/// [`Op::ReadLane`]. The sources are the value and, unless it is the `FIRST` active one, the lane.
pub fn read_lane<const FIRST: bool>(group: &mut WaveGroup, step: &Step, _: &mut Context) -> StepResult {
    let [value, _, lane, ..] = step.sources;
    for wave in group.active_waves() {
        let number = if FIRST {
            group.first_lane_of_wave(wave.start) as u64
        } else {
            lane.in_subwave(group, wave.start).into()
        };
        let (subwave, lane) = place(&wave, number);
        let word = match value.vector {
            Some(slot) => group.vectors.lane(slot.get(), subwave, lane),
            None => value.in_subwave(group, subwave),
        };
        let results = group.scalar(step.results[0] as u8);
        (results[wave.start], results[wave.end - 1]) = (word, word);
    }
    Ok(())
}

/// Makes the step's result the number of each lane, active or not.
pub fn lane_index(group: &mut WaveGroup, step: &Step, _: &mut Context) -> StepResult {
    let last = group.wave_size.lanes() as u32 - 1;
    let bounds = Bounds { stride: 1, low: 0, span: last, spread: Spread::of_wave(group.wave_size) };
    assert!(group.vectors.has(step.results[0]));
    // SAFETY: just checked.
    *unsafe { group.vectors.make_affine(step.results[0], bounds) } = each(|chunk| (8 * chunk as u32) & last);
    Ok(())
}
