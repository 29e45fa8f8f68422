//! Where the lanes of a memory operation go. Adjacent lanes with evenly spaced addresses are taken together.

use std::ops::Range;

use super::probe::Watch;
use super::spaces::Space;
use crate::simd::{Baseline, each};
use crate::vectors::{CHUNKS, slot};
use crate::wave_group::{Lanes, SUBWAVES, WaveGroup, scalar_slot};
use crate::{LANES, joined, members};
use lazyhip_isa::ops::{
    Address, Op, PRIVATE_APERTURE, PRIVATE_RESOURCE, Register, Resource, SHARED_APERTURE, Value,
};

/// A longer stride is more likely chance than a pattern.
const MAX_STRIDE: u32 = 1024;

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
        self.each_lane().take(count.into()).map(move |run| Self { lanes, ..run })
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

    pub fn can_synchronise(&self) -> bool {
        matches!(self.space, Space::Global(_) | Space::Shared | Space::Internal)
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.space, Space::OutsideGlobal | Space::OutsideShared)
    }

    /// A run for each of its lanes.
    #[inline]
    pub fn each_lane(self) -> impl Iterator<Item = Self> {
        (0..self.lanes).map(move |index| Self {
            address: self.address.wrapping_add(u64::from(index) * u64::from(self.stride)),
            lane: self.lane + index,
            lanes: 1,
            ..self
        })
    }
}

/// One word of a source in each lane of a subwave.
#[inline]
pub fn row(group: &mut WaveGroup, value: Value, subwave: usize) -> Lanes {
    match value {
        Value::Constant(bits) => [bits as u32; LANES],
        Value::Register(register @ Register::Scalar(_)) => {
            [group.scalar(scalar_slot(register))[subwave]; LANES]
        }
        Value::Register(register) => {
            assert!(group.has(register));
            // SAFETY: the wave group has the register.
            unsafe { *group.vectors.for_reading(Baseline, slot(register), group.alive).of(subwave) }
        }
    }
}

/// One word of an address in each lane of a subwave. An affine value is not expanded, and is looked at by chunks.
enum Column {
    Affine { starts: [u32; CHUNKS], stride: u32 },
    Row(Lanes),
}

impl Column {
    #[inline(always)]
    fn of(group: &mut WaveGroup, value: Value, subwave: usize) -> Self {
        let Value::Register(register @ Register::Vector(_)) = value else {
            return Self::Affine { starts: [group.read(value, 1, subwave, 0) as u32; CHUNKS], stride: 0 };
        };
        assert!(group.has(register) && subwave < SUBWAVES);
        // SAFETY: just checked.
        unsafe {
            match group.vectors.affine(slot(register)) {
                Some(affine) => Self::Affine {
                    starts: each(|chunk| affine.lane(subwave, 8 * chunk)),
                    stride: affine.bounds.stride,
                },
                None => Self::Row(row(group, value, subwave)),
            }
        }
    }

    #[inline(always)]
    fn at(&self, lane: usize) -> u32 {
        match self {
            Self::Affine { starts, stride } => {
                starts[lane / 8 % CHUNKS].wrapping_add(stride.wrapping_mul(lane as u32 % 8))
            }
            Self::Row(words) => words[lane % LANES],
        }
    }

    /// The end of the lanes from `first` on that are `stride` apart, up to `limit`.
    #[inline(always)]
    fn end_of_run(&self, first: usize, stride: u32, limit: usize) -> usize {
        let start = self.at(first);
        let expected = |lane: usize| start.wrapping_add(stride.wrapping_mul((lane - first) as u32));
        let (mut end, step) = match self {
            Self::Affine { stride: own, .. } if *own == stride => ((first | 7) + 1, 8),
            Self::Row(words)
                if first == 0 && (0..LANES).fold(0, |all, lane| all | words[lane] ^ expected(lane)) == 0 =>
            {
                return limit;
            }
            _ => (first + 1, 1),
        };
        while end < limit && self.at(end) == expected(end) {
            end += step;
        }
        end.min(limit)
    }
}

/// How much each lane of a memory operation touches.
pub fn size_of_access(op: &Op) -> u8 {
    match *op {
        Op::Load { width, .. } | Op::Store { width, .. } => width.bytes() as u8,
        Op::Atomic { ty, .. } => 4 * ty.words() as u8,
        _ => 0,
    }
}

pub fn is_scalar_load(op: &Op) -> bool {
    matches!(op, Op::Load { dst: Register::Scalar(_), .. })
}

impl Watch<'_, '_> {
    /// Adds the runs of all active lanes, in their order. A scalar load is its wave's lane 0. What a buffer's range
    /// check leaves out has no run. Says whether it knows where they all go.
    pub fn find_runs(&mut self, op: &Op, runs: &mut Vec<Run>) -> bool {
        let Some(address) = op.address() else { return false };
        self.batch.allocations.trim();
        let size = size_of_access(op);
        for subwave in self.group.active_subwaves() {
            let lanes = if is_scalar_load(op) {
                (self.group.half(subwave) == 0).into()
            } else {
                self.group.exec(subwave)
            };
            let first = Run {
                space: Space::Internal,
                address: 0,
                subwave: subwave as u8,
                lane: 0,
                lanes: 1,
                size,
                skip: 0,
                stride: 0,
            };
            if lanes != 0 && !self.runs_of_subwave(op, address, first, lanes, runs) {
                return false;
            }
        }
        true
    }

    #[inline]
    fn runs_of_subwave(
        &mut self,
        op: &Op,
        address: Address,
        first: Run,
        lanes: u32,
        runs: &mut Vec<Run>,
    ) -> bool {
        let subwave = usize::from(first.subwave);
        let scalar = |group: &mut WaveGroup, value, words| group.read(value, words, subwave, 0);
        // Each lane's address is its two words plus `bias`. They are added only for the first lane of a run.
        let (low, high, bias) = match address {
            Address::Global { base, displacement, .. } if base.is_vector() => {
                (base, base.word(1), displacement as u64)
            }
            Address::Global { base, offset, displacement } => {
                (offset, Value::ZERO, scalar(self.group, base, 2).wrapping_add(displacement as u64))
            }
            Address::Flat { pointer, displacement } => {
                (pointer.into(), pointer.plus(1).into(), displacement as u64)
            }
            Address::Shared { offset, displacement } => (offset, Value::ZERO, displacement.into()),
            Address::Private { offset, displacement } => (offset, Value::ZERO, displacement as u64),
            Address::Buffer { resource, offset, wave_offset, displacement, .. } => {
                if !address.may_be_private_buffer()
                    || scalar(self.group, resource.plus(3).into(), 1) != PRIVATE_RESOURCE[3].into()
                {
                    return self.runs_of_buffer(op, address, first, lanes, runs);
                }
                let wave_offset = scalar(self.group, wave_offset, 1) / self.group.wave_size.lanes() as u64;
                (offset, Value::ZERO, u64::from(displacement) + wave_offset)
            }
        };
        let (low, high) = (Column::of(self.group, low, subwave), Column::of(self.group, high, subwave));
        let is_load = matches!(op, Op::Load { .. });
        let mut left = lanes;
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let (start, upper) = (low.at(lane), high.at(lane));
            let stride = low.at(lane + 1).wrapping_sub(start);
            let is_usable =
                if is_load { stride <= MAX_STRIDE } else { stride == 0 || stride == first.size.into() };
            let mut end = lane + 1;
            if is_usable && start.checked_add(stride * LANES as u32).is_some() {
                end = low.end_of_run(lane, stride, lane + (left >> lane).trailing_ones() as usize);
                end = high.end_of_run(lane, 0, end);
            }
            let run = Run {
                address: joined(start, upper).wrapping_add(bias),
                lane: lane as u8,
                lanes: (end - lane) as u8,
                stride: if end == lane + 1 { 0 } else { stride as u16 },
                ..first
            };
            left &= !run.mask();
            let in_word = Run { address: (run.address as u32).into(), ..run };
            match (address, upper) {
                (Address::Shared { .. }, _) | (Address::Flat { .. }, SHARED_APERTURE) => {
                    self.add_shared(in_word, op, runs)
                }
                (Address::Private { .. } | Address::Buffer { .. }, _)
                | (Address::Flat { .. }, PRIVATE_APERTURE) => {
                    runs.push(Run { space: Space::Private, ..in_word })
                }
                _ if is_scalar_load(op) => {
                    self.add_global(Run { address: run.address & !3, ..run }, op, runs)
                }
                _ => self.add_global(run, op, runs),
            }
        }
        true
    }

    #[inline(never)]
    fn runs_of_buffer(
        &mut self,
        op: &Op,
        address: Address,
        first: Run,
        lanes: u32,
        runs: &mut Vec<Run>,
    ) -> bool {
        let Address::Buffer { resource, index, offset, wave_offset, displacement, is_scalar } = address
        else {
            return false;
        };
        let mut row = |value| row(self.group, value, first.subwave.into());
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
