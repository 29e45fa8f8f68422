//! Where the lanes of a memory operation go. Adjacent lanes with adjacent or equal addresses are taken together.

use std::ops::Range;
use std::sync::Arc;

use super::probe::Watch;
use super::written::WrittenBits;
use crate::address_space::Region;
use crate::simd::{Baseline, each};
use crate::vectors::slot;
use crate::wave_group::{Lanes, WaveGroup, scalar_slot};
use crate::{LANES, joined, members};
use lazyhip_isa::ops::{
    Address, Op, PRIVATE_APERTURE, PRIVATE_RESOURCE, Register, Resource, SHARED_APERTURE, Value,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// With a position among the [`Allocations`].
    Global(u16),
    Shared,
    Private,
    /// The launch's own memory and the device's heap. They are neither followed nor watched for races, but their
    /// atomics order other accesses, as that of a grid barrier does.
    Internal,
    /// Likewise, but it orders nothing: a `printf` that is added to find a race must not hide it.
    Hostcall,
    OutsideGlobal,
    OutsideShared,
}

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
    /// From one lane's address to the next: `size` or zero.
    pub stride: u8,
}

impl Run {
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
    pub fn each_lane(self) -> impl Iterator<Item = Self> {
        (0..self.lanes).map(move |index| Self {
            address: self.address.wrapping_add(u64::from(index) * u64::from(self.stride)),
            lane: self.lane + index,
            lanes: 1,
            ..self
        })
    }
}

/// The allocations that a batch has touched lately. They hold while the address space is locked.
#[derive(Default)]
pub struct Allocations {
    known: Vec<(Region, Space, Option<Arc<WrittenBits>>)>,
    latest: usize,
}

impl Allocations {
    /// Beyond this many they are looked up again. One instruction can add one for each part of each lane.
    const ENOUGH: usize = 32;

    pub fn clear(&mut self) {
        self.known.clear();
    }

    #[inline]
    pub fn written(&self, position: u16) -> Option<&WrittenBits> {
        self.known[usize::from(position)].2.as_deref()
    }

    #[inline]
    fn find(&mut self, address: u64, bytes: u64) -> Option<Space> {
        if !self.known.get(self.latest).is_some_and(|(region, ..)| region.holds(address, bytes)) {
            self.latest = self.known.iter().position(|(region, ..)| region.holds(address, bytes))?;
        }
        Some(self.known[self.latest].1)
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

#[inline]
fn lanes_where(holds: impl Fn(usize) -> bool) -> u32 {
    (0..LANES).fold(0, |mask, lane| mask | u32::from(holds(lane)).wrapping_neg() & 1 << lane)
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
        if self.batch.allocations.known.len() > Allocations::ENOUGH {
            self.batch.allocations.clear();
        }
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

    fn runs_of_subwave(
        &mut self,
        op: &Op,
        address: Address,
        first: Run,
        lanes: u32,
        runs: &mut Vec<Run>,
    ) -> bool {
        let subwave = usize::from(first.subwave);
        let mut row = |value| row(self.group, value, subwave);
        // Each lane's address is its two words plus `bias`. They are added only for the first lane of a run.
        let (low, high, bias) = match address {
            Address::Global { base, displacement, .. } if base.is_vector() => {
                (row(base), Some(row(base.word(1))), displacement as u64)
            }
            Address::Global { base, offset, displacement } => {
                (row(offset), None, self.group.read(base, 2, subwave, 0).wrapping_add(displacement as u64))
            }
            Address::Flat { pointer, displacement } => {
                (row(pointer.into()), Some(row(pointer.plus(1).into())), displacement as u64)
            }
            Address::Shared { offset, displacement } => (row(offset), None, displacement.into()),
            Address::Private { offset, displacement } => (row(offset), None, displacement as u64),
            Address::Buffer { resource, offset, wave_offset, displacement, .. } => {
                if !address.may_be_private_buffer() || row(resource.plus(3).into())[0] != PRIVATE_RESOURCE[3]
                {
                    return self.runs_of_buffer(op, address, first, lanes, runs);
                }
                let (low, wave_offset) = (row(offset), u64::from(row(wave_offset)[0]));
                (low, None, u64::from(displacement) + wave_offset / self.group.wave_size.lanes() as u64)
            }
        };
        let before = |words: &Lanes| -> Lanes { each(|lane| words[lane.saturating_sub(1)]) };
        let (low_before, size) = (before(&low), u32::from(first.size));
        let mut joinable = lanes & lanes << 1;
        if let Some(high) = &high {
            let high_before = before(high);
            joinable &= lanes_where(|lane| high[lane] == high_before[lane]);
        }
        let repeats = joinable & lanes_where(|lane| low[lane] == low_before[lane]);
        let continues = joinable
            & lanes_where(|lane| (low[lane].wrapping_sub(low_before[lane]) == size) & (low[lane] >= size));
        let mut left = lanes;
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let [repeated, continued] =
                [repeats, continues].map(|mask| (mask >> lane >> 1).trailing_ones() as u8);
            let upper = high.as_ref().map_or(0, |high| high[lane % LANES]);
            let run = Run {
                address: joined(low[lane % LANES], upper).wrapping_add(bias),
                lane: lane as u8,
                lanes: 1 + repeated + continued,
                stride: if continued == 0 { 0 } else { first.size },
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
            address.map(|address| Run { address, lane: lane as u8, skip, size, stride: size, ..first })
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

    #[inline]
    fn add_shared(&mut self, run: Run, op: &Op, runs: &mut Vec<Run>) {
        let size = u64::from(self.context.grid.shared_bytes);
        if run.bytes().end <= size {
            return runs.push(Run { space: Space::Shared, ..run });
        }
        for lane in run.each_lane().map(|lane| Run { address: (lane.address as u32).into(), ..lane }) {
            add_parts(
                lane,
                Some((Space::Shared, size.saturating_sub(lane.address))),
                Space::OutsideShared,
                op,
                runs,
            );
        }
    }

    #[inline]
    fn add_global(&mut self, run: Run, op: &Op, runs: &mut Vec<Run>) {
        let Range { start, end } = run.bytes();
        if let Some(space) = self.space_of(start, (end - start).max(1)) {
            return runs.push(Run { space, ..run });
        }
        for lane in run.each_lane() {
            let inside = (1..=u64::from(lane.size))
                .rev()
                .find_map(|bytes| Some((self.space_of(lane.address, bytes)?, bytes)));
            add_parts(lane, inside, Space::OutsideGlobal, op, runs);
        }
    }

    /// That of the one allocation that holds all these bytes.
    #[inline]
    fn space_of(&mut self, address: u64, bytes: u64) -> Option<Space> {
        self.batch.allocations.find(address, bytes).or_else(|| self.look_up(address, bytes))
    }

    #[cold]
    fn look_up(&mut self, address: u64, bytes: u64) -> Option<Space> {
        let (grid, mut region) = (self.context.grid, self.context.region(0, address, bytes)?);
        let services = grid.space().services.get();
        let is_hostcall = services.is_some_and(|services| {
            services.heap_address() == region.start && address >= services.hostcall_address()
        });
        let is_internal = grid.memory.regions().iter().any(|own| own.holds(address, bytes))
            || services.is_some_and(|services| services.owns(region.start));
        if let Some(services) = services.filter(|services| services.heap_address() == region.start) {
            let border = services.hostcall_address();
            region = if is_hostcall {
                Region { start: border, ..region }
            } else {
                Region { end: border, ..region }
            };
        }
        let announced = grid.space().checker()?.parts(region.start, region.end - region.start);
        let holds = |part: &Range<u64>| Region { start: part.start, end: part.end }.holds(address, bytes);
        let written = announced.into_iter().find(|(_, part)| holds(part)).map(|(bits, part)| {
            region = Region { start: part.start, end: part.end };
            bits
        });
        let known = &mut self.batch.allocations.known;
        let space = match (is_hostcall, is_internal) {
            (true, _) => Space::Hostcall,
            (_, true) => Space::Internal,
            _ => Space::Global(known.len() as u16),
        };
        known.push((region, space, written));
        Some(space)
    }
}

/// Adds the first bytes of one lane's access, if they are `inside` some memory, and the rest. No atomic is cut.
#[cold]
fn add_parts(lane: Run, inside: Option<(Space, u64)>, outside: Space, op: &Op, runs: &mut Vec<Run>) {
    let (space, size) =
        inside.map_or((outside, 0), |(space, bytes)| (space, bytes.min(lane.size.into()) as u8));
    let size = if size < lane.size && matches!(op, Op::Atomic { .. }) { 0 } else { size };
    let rest = Run {
        space: outside,
        address: lane.address.wrapping_add(size.into()),
        size: lane.size - size,
        skip: lane.skip + size,
        ..lane
    };
    runs.extend([Run { space, size, ..lane }, rest].into_iter().filter(|part| part.size > 0));
}
