//! A *window* is one range of memory that holds what all the lanes of an instruction touch. Most instructions have one,
//! and much can be checked for it at once.

use std::ops::Range;

use super::probe::Watch;
use super::runs::{Masks, Run, is_scalar_load, is_usable_stride, size_of_access};
use super::spaces::Space;
use crate::simd::{Simd, each};
use crate::source::Operand;
use crate::vectors::{Bounds, CHUNKS};
use crate::wave_group::{Lanes, WaveGroup};
use crate::{LANES, first_subwave, joined, subwaves_in};
use lazyhip_isa::ops::{Address, Op, PRIVATE_APERTURE, SHARED_APERTURE, Value};

/// Each lane has a word, and its address is `start + (word - least)`. The words are kept apart, as rows: one of the
/// chunks' starts if they are affine, and otherwise one for each of `subwaves`.
#[derive(Clone, Copy)]
pub struct Window {
    pub space: Space,
    start: u64,
    least: u32,
    /// The most that a word exceeds `least` by.
    span: u32,
    /// Within each chunk, if the words are affine.
    stride: Option<u32>,
    /// Those that have a lane in `lanes`.
    pub subwaves: u32,
    lanes: Masks,
    size: u8,
    is_load: bool,
}

impl Window {
    #[inline(always)]
    pub fn bytes(&self) -> Range<u64> {
        self.start..self.start + u64::from(self.span) + u64::from(self.size)
    }

    /// How many rows its words take.
    pub fn rows(&self) -> usize {
        if self.stride.is_some() { 1 } else { self.subwaves.count_ones() as usize }
    }

    /// As its subwave and its number there.
    pub fn first_lane(&self) -> (usize, usize) {
        let subwave = first_subwave(self.subwaves);
        (subwave, self.lanes[subwave].trailing_zeros() as usize)
    }

    /// Visits its runs in the order of their lanes. Unless `scattered`, it leaves out the subwaves whose lanes each make
    /// a run of their own.
    #[inline(always)]
    pub fn for_each_run(&self, simd: impl Simd, rows: &[Lanes], scattered: bool, mut visit: impl FnMut(Run)) {
        for (row, subwave) in subwaves_in(self.subwaves).enumerate() {
            let mut left = self.lanes[subwave];
            let words = &rows[if self.stride.is_some() { 0 } else { row }];
            let word = |lane: usize| match self.stride {
                Some(stride) => words[subwave * CHUNKS + lane % LANES / 8]
                    .wrapping_add(stride.wrapping_mul(lane as u32 % 8)),
                None => words[lane % LANES],
            };
            // `breaks` has the lanes that are not `stride` after the one before.
            let (stride, mut breaks) = if let Some(stride) = self.stride {
                let breaks_at =
                    |lane| u32::from(word(lane).wrapping_sub(word(lane - 8)) != stride.wrapping_mul(8));
                (stride, breaks_at(8) << 8 | breaks_at(16) << 16 | breaks_at(24) << 24)
            } else {
                let first = left.trailing_zeros() as usize;
                let stride = word(first + 1).wrapping_sub(word(first));
                let before: Lanes = each(|lane| words[lane.saturating_sub(1)]);
                (stride, simd.nonzero(&each(|lane| words[lane].wrapping_sub(before[lane]) ^ stride)))
            };
            if !is_usable_stride(stride, self.size, self.is_load) {
                breaks = u32::MAX;
            }
            let goes_on = left & left << 1 & !breaks;
            while left != 0 && (scattered || goes_on != 0) {
                let lane = left.trailing_zeros();
                let lanes = 1 + (goes_on >> lane >> 1).trailing_ones();
                left &= u32::MAX.unbounded_shl(lane + lanes);
                visit(Run {
                    space: self.space,
                    address: self.start + u64::from(word(lane as usize).wrapping_sub(self.least)),
                    subwave: subwave as u8,
                    lane: lane as u8,
                    lanes: lanes as u8,
                    size: self.size,
                    skip: 0,
                    stride: if lanes == 1 { 0 } else { stride as u16 },
                });
            }
        }
    }
}

/// The value of a word, if it is known to be the same in all the active lanes.
#[inline(always)]
fn common(simd: impl Simd, group: &mut WaveGroup, value: Value) -> Option<u32> {
    let operand = Operand::of(value);
    let Some(slot) = operand.vector.map(|slot| slot.get()) else { return operand.common(simd, group) };
    assert!(group.vectors.has(slot));
    // SAFETY: just checked, and the rows are those of active subwaves.
    unsafe {
        if let Some(affine) = group.vectors.affine(slot) {
            return (affine.bounds.span == 0).then_some(affine.bounds.low);
        }
        let (rows, subwaves) =
            (group.vectors.for_reading(simd, slot, group.alive), group.occupied_subwaves(simd));
        let first = (*rows.of(first_subwave(subwaves)))[group.first_lane(first_subwave(subwaves))];
        let mut differing = 0;
        for subwave in subwaves_in(subwaves) {
            differing |= simd.exceeding(&*rows.of(subwave), first, 0) & group.exec(subwave);
        }
        (differing == 0).then_some(first)
    }
}

/// Puts the words of some lanes into `rows`. Gives their least, their span, and their stride if they are affine.
#[inline(always)]
fn take_words(
    simd: impl Simd,
    group: &mut WaveGroup,
    value: Value,
    (subwaves, lanes): (u32, &Masks),
    rows: &mut Vec<Lanes>,
) -> Option<(u32, u32, Option<u32>)> {
    let operand = Operand::of(value);
    let Some(slot) = operand.vector.map(|slot| slot.get()) else {
        let word = operand.common(simd, group)?;
        rows.push([word; LANES]);
        return Some((word, 0, Some(0)));
    };
    assert!(group.vectors.has(slot));
    // SAFETY: just checked, and the rows are those of active subwaves.
    unsafe {
        if let Some(affine) = group.vectors.affine(slot) {
            let Bounds { low, span, stride, .. } = affine.bounds;
            rows.push(*affine.starts);
            return Some((low, span, Some(stride)));
        }
        let source = group.vectors.for_reading(simd, slot, group.alive);
        let (mut least, mut most) = ([u32::MAX; LANES], [0; LANES]);
        for subwave in subwaves_in(subwaves) {
            let words = &*source.of(subwave);
            // An inactive lane may hold anything, so it counts as the first active one.
            let mut active = [words[lanes[subwave].trailing_zeros() as usize % LANES]; LANES];
            simd.merge(&mut active, words, lanes[subwave]);
            least = each(|lane| least[lane].min(active[lane]));
            most = each(|lane| most[lane].max(active[lane]));
            rows.push(*words);
        }
        let least = simd.extremes(&least).0;
        Some((least, simd.extremes(&most).1 - least, None))
    }
}

impl Watch<'_, '_> {
    /// That of a memory operation, if it lies in shared memory or in an allocation that the batch has already met.
    #[inline(always)]
    pub fn window(&mut self, simd: impl Simd, op: &Op, rows: &mut Vec<Lanes>) -> Option<Window> {
        let (group, is_scalar) = (&mut *self.group, is_scalar_load(op));
        let lanes =
            if is_scalar { each(|subwave| (group.half(subwave) == 0).into()) } else { group.execs(simd) };
        let subwaves = Some(group.active & !simd.zero_subwaves(&lanes)).filter(|&subwaves| subwaves != 0)?;
        // There is no base in shared memory.
        let (words, base, displacement) = match op.address()? {
            Address::Global { base, displacement, .. } if base.is_vector() => {
                (base, Some(joined(0, common(simd, group, base.word(1))?)), displacement)
            }
            Address::Global { base, offset, displacement } => {
                let base = joined(common(simd, group, base)?, common(simd, group, base.word(1))?);
                (offset, Some(base), displacement)
            }
            Address::Flat { pointer, displacement } => match common(simd, group, pointer.plus(1).into())? {
                PRIVATE_APERTURE => return None,
                SHARED_APERTURE => (pointer.into(), None, displacement),
                upper => (pointer.into(), Some(joined(0, upper)), displacement),
            },
            Address::Shared { offset, displacement } => (offset, None, displacement as i32),
            Address::Private { .. } | Address::Buffer { .. } => return None,
        };
        rows.clear();
        let (least, span, stride) = take_words(simd, group, words, (subwaves, &lanes), rows)?;
        let size = size_of_access(op);
        let bytes = u64::from(span) + u64::from(size);
        let (space, start) = if let Some(base) = base {
            // The bounds of an affine value may wrap, and a scalar load has one address, which it aligns.
            if span > !least || is_scalar && span != 0 {
                return None;
            }
            let start = base.wrapping_add(least.into()).wrapping_add_signed(displacement.into());
            let start = if is_scalar { start & !3 } else { start };
            (self.batch.allocations.find(start, bytes)?, start)
        } else {
            let start = u64::from(least.wrapping_add_signed(displacement));
            (start + bytes <= self.context.grid.shared_bytes.into()).then_some((Space::Shared, start))?
        };
        let is_load = matches!(op, Op::Load { .. });
        Some(Window { space, start, least, span, stride, subwaves, lanes, size, is_load })
    }
}
