//! Which memory a run lies in. Lanes that leave it are cut off, to the byte.

use std::ops::Range;
use std::sync::Arc;

use super::probe::Watch;
use super::runs::Run;
use super::written::WrittenBits;
use crate::address_space::Region;
use lazyhip_isa::ops::Op;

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
    /// Loads give zero and stores do nothing, and that is no mistake.
    Nowhere,
}

/// The allocations that a batch has touched lately. They hold while the address space is locked.
#[derive(Default)]
pub struct Allocations {
    known: Vec<(Region, Space, Option<Arc<WrittenBits>>)>,
    latest: usize,
}

impl Allocations {
    /// Keeps the search short. It may only be called between instructions, whose runs have positions in the list.
    #[inline]
    pub fn trim(&mut self) {
        if self.known.len() > 32 {
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        self.known.clear();
    }

    #[inline]
    pub fn written(&self, position: u16) -> Option<&WrittenBits> {
        self.known[usize::from(position)].2.as_deref()
    }

    /// The memory of the one that holds all these bytes.
    #[inline(always)]
    pub fn find(&mut self, address: u64, bytes: u64) -> Option<Space> {
        if !self.known.get(self.latest).is_some_and(|(region, ..)| region.holds(address, bytes)) {
            self.latest = self.known.iter().position(|(region, ..)| region.holds(address, bytes))?;
        }
        Some(self.known[self.latest].1)
    }
}

impl Watch<'_, '_> {
    #[inline(always)]
    pub fn add_shared(&mut self, run: Run, op: &Op, runs: &mut Vec<Run>) {
        let size = u64::from(self.context.grid.shared_bytes);
        if run.bytes().end <= size {
            runs.push(Run { space: Space::Shared, ..run })
        } else {
            Self::cut_shared(run, size, op, runs)
        }
    }

    #[cold]
    fn cut_shared(run: Run, size: u64, op: &Op, runs: &mut Vec<Run>) {
        for lane in run.each_lane().map(|lane| Run { address: (lane.address as u32).into(), ..lane }) {
            let outside = if is_far_on_purpose(lane.address) { Space::Nowhere } else { Space::OutsideShared };
            add_parts(lane, Some((Space::Shared, size.saturating_sub(lane.address))), outside, op, runs);
        }
    }

    #[inline(always)]
    pub fn add_global(&mut self, run: Run, op: &Op, runs: &mut Vec<Run>) {
        let Range { start, end } = run.bytes();
        match self.space_of(start, (end - start).max(1)) {
            Some(space) => runs.push(Run { space, ..run }),
            None => self.cut_global(run, op, runs),
        }
    }

    #[cold]
    fn cut_global(&mut self, run: Run, op: &Op, runs: &mut Vec<Run>) {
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
        let (grid, mut region) = (self.context.grid, self.context.region(0, address, bytes, false)?);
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

/// Assembly gets zeros, or drops a store, by giving a lane a round address far beyond any shared memory. A wrong index
/// is hardly ever one of those.
fn is_far_on_purpose(address: u64) -> bool {
    (1 << 20..1 << 31).contains(&address) && address % (1 << 20) < 64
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
