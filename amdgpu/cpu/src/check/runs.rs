//! Where the lanes of a memory operation go. Adjacent lanes with evenly spaced addresses are taken together.

use std::ops::Range;

use super::addresses::{Addresses, row};
use super::probe::Watch;
use super::spaces::Space;
use crate::simd::Baseline;
use crate::wave_group::{SUBWAVES, scalar_slot};
use crate::{LANES, joined, members};
use lazyhip_isa::ops::{
    Address, Op, PRIVATE_APERTURE, PRIVATE_RESOURCE, Register, Resource, SHARED_APERTURE, Value,
};

/// A longer stride is more likely chance than a pattern.
const MAX_STRIDE: u32 = 1024;

/// A lane mask for each subwave.
pub type Masks = [u32; SUBWAVES];

#[derive(Clone, Copy)]
pub struct Run {
    pub space: Space,
    /// That of the first lane.
    pub address: u64,
    pub subwave: u8,
    pub lane: u8,
    pub lanes: u8,
    /// The bytes of each lane. They are all of its access unless that is cut in parts, and then come after `skip`.
    pub size: u8,
    pub skip: u8,
    /// From one lane's address to the next. Only in a load can it be other than `size` or zero.
    pub stride: u16,
}

impl Run {
    /// Whether its [`bytes`](Self::bytes) include some that no lane touches.
    #[inline]
    pub fn has_gaps(&self) -> bool {
        self.lanes > 1 && self.stride > self.size.into()
    }

    /// Itself, or its lanes if it has gaps.
    #[inline]
    pub fn without_gaps(self) -> impl Iterator<Item = Self> {
        let (count, lanes) = if self.has_gaps() { (self.lanes, 1) } else { (1, self.lanes) };
        (0..count).map(move |index| Self { lanes, ..self.lane(index) })
    }

    #[inline]
    pub fn bytes(&self) -> Range<u64> {
        self.address
            ..self
                .address
                .saturating_add(u64::from(self.lanes - 1) * u64::from(self.stride) + u64::from(self.size))
    }

    #[inline]
    pub fn mask(&self) -> u32 {
        u32::MAX >> (32 - self.lanes) << self.lane
    }

    /// The rows of a block that is narrower than a wave often read the same bytes.
    #[inline(always)]
    pub fn repeats(&self, last: &Self) -> bool {
        last.address == self.address
            && (last.subwave, last.lanes, last.stride, last.size, last.space)
                == (self.subwave, self.lanes, self.stride, self.size, self.space)
    }

    pub fn can_synchronise(&self) -> bool {
        matches!(self.space, Space::Global(_) | Space::Shared | Space::Internal)
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.space, Space::OutsideGlobal | Space::OutsideShared | Space::Nowhere)
    }

    /// A run for each of its lanes.
    #[inline]
    pub fn each_lane(self) -> impl Iterator<Item = Self> {
        (0..self.lanes).map(move |index| self.lane(index))
    }

    #[inline(always)]
    fn lane(self, index: u8) -> Self {
        let address = self.address.wrapping_add(u64::from(index) * u64::from(self.stride));
        Self { address, lane: self.lane + index, lanes: 1, ..self }
    }
}

/// Whether lanes that are so far apart can make one run.
#[inline(always)]
pub fn is_usable_stride(stride: u32, size: u8, is_load: bool) -> bool {
    if is_load { stride <= MAX_STRIDE } else { stride == 0 || stride == size.into() }
}

/// How much each lane of a memory operation touches.
#[inline]
pub fn size_of_access(op: &Op) -> u8 {
    match *op {
        Op::Load { width, .. } | Op::Store { width, .. } => width.bytes() as u8,
        Op::Atomic { ty, .. } => 4 * ty.words() as u8,
        _ => 0,
    }
}

#[inline]
pub fn is_scalar_load(op: &Op) -> bool {
    matches!(op, Op::Load { dst: Register::Scalar(_), .. })
}

impl Watch<'_, '_> {
    /// Adds the runs of all active lanes, in their order. A scalar load is its wave's lane 0. What a buffer's range
    /// check leaves out has no run. Says whether it knows where they all go.
    #[inline(never)]
    pub fn find_runs(&mut self, op: &Op, runs: &mut Vec<Run>) -> bool {
        let Some(address) = op.address() else { return false };
        self.batch.allocations.trim();
        let (size, is_scalar, addresses) =
            (size_of_access(op), is_scalar_load(op), Addresses::of(self.group, address));
        for subwave in self.group.active_subwaves() {
            let lanes =
                if is_scalar { (self.group.half(subwave) == 0).into() } else { self.group.exec(subwave) };
            let is_buffer = matches!(address, Address::Buffer { resource, .. }
                if !address.may_be_private_buffer() || self.group.scalar(scalar_slot(resource.plus(3)))[subwave] != PRIVATE_RESOURCE[3]);
            if !is_buffer {
                self.runs_of_subwave(op, &addresses, subwave, lanes, size, runs);
            } else if lanes != 0 && !self.runs_of_buffer(op, address, subwave as u8, lanes, runs) {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn runs_of_subwave(
        &mut self,
        op: &Op,
        addresses: &Addresses,
        subwave: usize,
        mut left: u32,
        size: u8,
        runs: &mut Vec<Run>,
    ) {
        let Addresses { low, high, .. } = addresses;
        let (is_load, alignment) = (matches!(op, Op::Load { .. }), if is_scalar_load(op) { !3 } else { !0 });
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let (start, upper) = (low.at(subwave, lane), high.at(subwave, lane));
            let stride = low.at(subwave, lane + 1).wrapping_sub(start);
            let mut end = lane + 1;
            if is_usable_stride(stride, size, is_load) && start.checked_add(stride * LANES as u32).is_some() {
                end = low.end_of_run(subwave, lane, stride, lane + (left >> lane).trailing_ones() as usize);
                end = high.end_of_run(subwave, lane, 0, end);
            }
            left &= u32::MAX.unbounded_shl(end as u32);
            let address = joined(start, upper).wrapping_add(addresses.bias[subwave]) & alignment;
            let (subwave, lane, lanes) = (subwave as u8, lane as u8, (end - lane) as u8);
            let stride = if lanes == 1 { 0 } else { stride as u16 };
            let at =
                |address| Run { space: Space::Private, address, subwave, lane, lanes, size, skip: 0, stride };
            match if addresses.is_flat { Some(upper) } else { addresses.aperture } {
                Some(SHARED_APERTURE) => self.add_shared(at((address as u32).into()), op, runs),
                Some(PRIVATE_APERTURE) => runs.push(at((address as u32).into())),
                _ => self.add_global(at(address), op, runs),
            }
        }
    }

    #[inline(never)]
    fn runs_of_buffer(
        &mut self,
        op: &Op,
        address: Address,
        subwave: u8,
        lanes: u32,
        runs: &mut Vec<Run>,
    ) -> bool {
        let size = size_of_access(op);
        let first =
            Run { space: Space::Internal, address: 0, subwave, lane: 0, lanes: 1, size, skip: 0, stride: 0 };
        let Address::Buffer { resource, index, offset, wave_offset, displacement, is_scalar } = address
        else {
            return false;
        };
        let mut row = |value| row(Baseline, self.group, value, first.subwave.into());
        let words = [0, 1, 2, 3].map(|word| row(resource.plus(word).into())[0]);
        let (indices, offsets, wave_offset) = (row(index), row(offset), row(wave_offset)[0]);
        let resource =
            Resource::new(self.context.grid.program.initial.isa.generation, words, index != Value::ZERO);
        if !is_scalar && !resource.is_supported() {
            return false;
        }
        let locate = |lane: usize, skip: u8, size: u8| {
            let offset = u64::from(offsets[lane].wrapping_add(displacement)) + u64::from(skip);
            let address = if is_scalar {
                resource.scalar_address(offset, size.into())
            } else {
                resource.vector_address(indices[lane].into(), offset, wave_offset.into(), size.into())
            };
            address.map(|address| Run { address, lane: lane as u8, skip, size, stride: size.into(), ..first })
        };
        let mut open = None::<Run>;
        for lane in members(lanes) {
            let whole = locate(lane, 0, first.size);
            match (&mut open, whole) {
                (Some(run), Some(next))
                    if (run.bytes().end, run.lane + run.lanes) == (next.address, next.lane) =>
                {
                    run.lanes += 1
                }
                _ => std::mem::replace(&mut open, whole)
                    .into_iter()
                    .for_each(|run| self.add_global(run, op, runs)),
            }
            if whole.is_none() && first.size > 4 && !matches!(op, Op::Atomic { .. }) {
                let words = (0..first.size).step_by(4).filter_map(|skip| locate(lane, skip, 4));
                words.for_each(|run| self.add_global(run, op, runs));
            }
        }
        open.into_iter().for_each(|run| self.add_global(run, op, runs));
        true
    }
}
