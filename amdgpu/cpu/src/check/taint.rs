//! Which bits of a wave group's registers and private memory come from memory that nothing had written.
//!
//! Such bits are *undefined*, and a word that has some is *tainted*. In a correct kernel few words are, so a word
//! takes no time or memory here unless it is.

use std::collections::BTreeMap;

use super::launch::Deed;
use super::{Location, Problem};
use crate::LANES;
use crate::grid::Grid;
use crate::wave_group::SUBWAVES;
use lazyhip_isa::ops::Register;

/// The load that an undefined value came from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub load: Deed,
    pub location: Location,
    /// Whether the bytes were out of bounds, and not merely unwritten.
    pub is_outside: bool,
    /// Whether the memory around them looked like structs with holes.
    pub is_padding: bool,
    /// Whether the value has been through arithmetic, and not only been moved.
    pub is_computed: bool,
    /// The bytes of the load, if none of them was defined and they are less than a word. Otherwise zero.
    pub narrow_bytes: u8,
}

impl Origin {
    pub fn computed(self) -> Self {
        Self { is_computed: true, ..self }
    }

    pub fn report(&self, grid: &Grid, user: Deed) {
        let Some(launch) = &grid.check else { return };
        if self.is_outside {
            launch.record(grid, Problem::OutOfBounds(self.location), self.load, None);
        } else {
            launch.record(grid, Problem::Unwritten(self.location), self.load, Some(user));
        }
    }
}

/// The undefined bits of a value of one word or two, of which there are some.
#[derive(Clone, Copy)]
pub struct Taint {
    pub bits: u64,
    pub origin: Origin,
}

impl Taint {
    pub fn with_bits(self, bits: u64) -> Option<Self> {
        (bits != 0).then_some(Self { bits, ..self })
    }

    pub fn word(self, index: u16) -> Option<Self> {
        self.with_bits(self.bits >> (32 * index) & 0xffff_ffff)
    }

    /// That of a value with the undefined bits of both.
    pub fn union(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let (Some(one), Some(other)) = (one, other) else { return one.or(other) };
        let weight = |origin: Origin| (origin.is_computed, origin.is_outside, !origin.is_padding);
        let origin = if weight(other.origin) > weight(one.origin) { other.origin } else { one.origin };
        Some(Self { bits: one.bits | other.bits, origin })
    }
}

/// One word in every lane of a wave group.
#[derive(Default)]
struct Word {
    lanes: [u32; SUBWAVES],
    /// By subwave and lane. Only those of `lanes` count.
    taints: Vec<Taint>,
}

impl Word {
    fn get(&self, subwave: usize, lane: usize) -> Option<Taint> {
        (self.lanes[subwave] >> lane & 1 == 1).then(|| self.taints[subwave * LANES + lane])
    }

    fn set(&mut self, subwave: usize, lane: usize, taint: Option<Taint>) {
        self.lanes[subwave] = self.lanes[subwave] & !(1 << lane) | u32::from(taint.is_some()) << lane;
        if let Some(taint) = taint {
            self.taints.resize(SUBWAVES * LANES, taint);
            self.taints[subwave * LANES + lane] = taint;
        }
    }
}

/// A scalar register is kept as lane 0 of its wave's first subwave, which callers see to.
pub struct Taints {
    /// For each register's slot, the subwaves in which it is tainted.
    subwaves: [u8; Register::SLOTS],
    registers: Vec<Word>,
    /// By their addresses, divided by four.
    private: BTreeMap<u64, Word>,
}

impl Default for Taints {
    fn default() -> Self {
        Self { subwaves: [0; _], registers: Vec::new(), private: BTreeMap::new() }
    }
}

impl Taints {
    pub fn clear(&mut self) {
        if !self.registers.is_empty() {
            *self = Self::default();
        }
    }

    #[inline(always)]
    pub fn has_any(&self, slots: &[u16], subwaves: u32) -> bool {
        !self.registers.is_empty()
            && slots.iter().fold(0, |all, &slot| all | self.subwaves[usize::from(slot)]) & subwaves as u8 != 0
    }

    pub fn lanes(&self, register: Register, subwave: usize) -> u32 {
        self.registers.get(register.slot()).map_or(0, |word| word.lanes[subwave])
    }

    pub fn get(&self, register: Register, subwave: usize, lane: usize) -> Option<Taint> {
        self.registers.get(register.slot())?.get(subwave, lane)
    }

    pub fn set(&mut self, register: Register, subwave: usize, lane: usize, taint: Option<Taint>) {
        if taint.is_some() && self.registers.is_empty() {
            self.registers.resize_with(Register::SLOTS, Word::default);
        }
        self.change(register, subwave, |word| word.set(subwave, lane, taint));
    }

    pub fn define(&mut self, register: Register, subwave: usize, lanes: u32) {
        self.change(register, subwave, |word| word.lanes[subwave] &= !lanes);
    }

    fn change(&mut self, register: Register, subwave: usize, change: impl FnOnce(&mut Word)) {
        let Some(word) = self.registers.get_mut(register.slot()) else { return };
        change(word);
        let subwaves = &mut self.subwaves[register.slot()];
        *subwaves = *subwaves & !(1 << subwave) | u8::from(word.lanes[subwave] != 0) << subwave;
    }

    /// The lanes of a subwave in which some of these private bytes may be tainted.
    #[inline]
    pub fn private_lanes(&self, bytes: std::ops::Range<u64>, subwave: usize) -> u32 {
        if self.private.is_empty() {
            return 0;
        }
        self.private
            .range(bytes.start / 4..bytes.end.div_ceil(4))
            .fold(0, |all, (_, word)| all | word.lanes[subwave])
    }

    pub fn private_byte(&self, address: u64, subwave: usize, lane: usize) -> Option<Taint> {
        let taint = self.private.get(&(address / 4))?.get(subwave, lane)?;
        taint.with_bits(taint.bits >> (address % 4 * 8) & 0xff)
    }

    pub fn set_private_byte(&mut self, address: u64, subwave: usize, lane: usize, byte: Option<Taint>) {
        let (index, shift) = (address / 4, address % 4 * 8);
        if byte.is_none() && !self.private.contains_key(&index) {
            return;
        }
        let word = self.private.entry(index).or_default();
        let kept = word.get(subwave, lane).and_then(|old| old.with_bits(old.bits & !(0xff << shift)));
        word.set(subwave, lane, Taint::union(byte.and_then(|byte| byte.with_bits(byte.bits << shift)), kept));
        if word.lanes == [0; SUBWAVES] {
            self.private.remove(&index);
        }
    }
}
