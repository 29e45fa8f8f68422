//! The registers and private memory of up to eight waves that run in step.

use std::ptr::NonNull;

use super::address_space::Region;
use super::fault::Cause;
use super::members;
use super::program::{Block, Step};
use super::simd::{Baseline, Simd, each};
use super::vectors::{VectorFile, slot};
use crate::ops::{self, LANES, Register, Value};

pub const WAVES: usize = 8;
pub const ALL_LANES: u32 = u32::MAX;

/// A scalar temporary of the executor's own.
pub const OWN_SCALAR: Register = Register::Scalar(ops::SCALAR_REGISTERS);
/// Where an unwanted scalar result goes.
pub const DISCARD: u8 = u8::MAX;
pub const EXEC: u8 = scalar_slot(ops::EXEC);

pub type Lanes = [u32; LANES];

/// One vector register of one wave.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub struct Row(pub Lanes);

/// One scalar register of every wave.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Across(pub [u32; WAVES]);

pub const fn scalar_slot(register: Register) -> u8 {
    match register {
        Register::Scalar(number) => number as u8,
        Register::Vector(_) => DISCARD,
    }
}

pub struct Gang {
    pub scalars: [Across; 256],
    /// A word of all ones for each wave in `active`.
    pub active_words: Across,
    /// A bit for each chunk of eight lanes of those waves.
    pub active_chunks: u32,
    pub vectors: VectorFile,
    /// Word by word, so that lanes at the same address fill a row. It grows as it is touched.
    private: Vec<[Row; WAVES]>,
    /// Each wave's shared memory.
    pub shared: [Region; WAVES],
    /// Where each wave goes on. The blocks belong to the program of the launch that the gang runs.
    pub positions: [NonNull<Block>; WAVES],
    /// The addresses that each wave has lately read in a way that could be polling.
    pub last_polled: [[u64; 4]; WAVES],
    /// What each wave at the grid barrier was given when it arrived.
    pub tickets: [u64; WAVES],

    // Sets of waves.
    /// Running the current step.
    pub active: u32,
    /// Not yet ended.
    pub alive: u32,
    pub at_barrier: u32,
    pub at_grid_barrier: u32,
}

// SAFETY: the blocks that `positions` point to are never changed.
unsafe impl Send for Gang {}

impl Gang {
    /// Made in place, since a gang is too large for a small stack.
    pub fn new() -> Option<Box<Self>> {
        // SAFETY: the layout is a gang's. The fields written here are all those for which zero is no value.
        unsafe {
            let gang = NonNull::new(std::alloc::alloc_zeroed(std::alloc::Layout::new::<Self>()))?
                .cast::<Self>()
                .as_ptr();
            (&raw mut (*gang).vectors).write(VectorFile::default());
            (&raw mut (*gang).private).write(Vec::new());
            (&raw mut (*gang).positions).write([NonNull::dangling(); WAVES]);
            Some(Box::from_raw(gang))
        }
    }

    pub fn release_private(&mut self) {
        self.private = Vec::new();
    }

    #[inline(always)]
    pub fn activate(&mut self, waves: u32) {
        self.active = waves;
        self.active_words.0 = each(|wave| (waves >> wave & 1).wrapping_neg());
        self.active_chunks = chunks_of(waves);
    }

    /// The waves whose old values a step's result must keep. None, if it replaces whole registers.
    #[inline(always)]
    pub fn kept_waves(&self, simd: impl Simd, step: &Step) -> u32 {
        let written = simd.whole_chunks(self.execs()).0 | step.free_lanes;
        if self.active == self.alive && self.active_chunks & !written == 0 { 0 } else { self.alive }
    }

    #[inline(always)]
    pub fn execs(&self) -> &[u32; WAVES] {
        &self.scalars[usize::from(EXEC)].0
    }

    #[inline(always)]
    pub fn active_waves(&self) -> impl Iterator<Item = usize> + use<> {
        members(self.active).map(|wave| wave % WAVES)
    }

    #[inline(always)]
    pub fn first_active(&self) -> usize {
        self.active.trailing_zeros() as usize % WAVES
    }

    #[inline(always)]
    pub fn scalar(&mut self, slot: u8) -> &mut [u32; WAVES] {
        &mut self.scalars[usize::from(slot)].0
    }

    #[inline(always)]
    pub fn exec(&self, wave: usize) -> u32 {
        self.execs()[wave]
    }

    /// Writes a scalar register of the active waves.
    #[inline(always)]
    pub fn set_scalar(&mut self, slot: u8, values: [u32; WAVES]) {
        let (old, chosen) = (*self.scalar(slot), self.active_words.0);
        *self.scalar(slot) = each(|wave| values[wave] & chosen[wave] | old[wave] & !chosen[wave]);
    }

    /// The value that all active waves have in `values`, if they agree.
    #[inline(always)]
    pub fn common(&self, values: &[u32; WAVES]) -> Option<u32> {
        let first = values[self.first_active()];
        let differences =
            (0..WAVES).fold(0, |all, wave| all | (values[wave] ^ first) & self.active_words.0[wave]);
        (differences == 0).then_some(first)
    }

    pub fn has(&self, register: Register) -> bool {
        !register.is_vector() || self.vectors.has(slot(register))
    }

    /// One wave's lanes of a vector register, to read and write.
    #[inline]
    pub fn row(&mut self, register: Register, wave: usize) -> &mut Lanes {
        assert!(self.vectors.has(slot(register)) && wave < WAVES);
        // SAFETY: just checked.
        unsafe { &mut (*self.vectors.for_writing(Baseline, slot(register), self.alive).add(wave)).0 }
    }

    /// One word of a register, in one lane.
    #[inline]
    pub fn word(&mut self, register: Register, wave: usize, lane: usize) -> &mut u32 {
        match register {
            Register::Scalar(_) => &mut self.scalar(scalar_slot(register))[wave],
            Register::Vector(_) => &mut self.row(register, wave)[lane],
        }
    }

    /// A value of one word or two, in one lane.
    #[inline]
    pub fn read(&mut self, value: Value, words: u16, wave: usize, lane: usize) -> u64 {
        let mut word = |value| match value {
            Value::Constant(bits) => bits,
            Value::Register(register @ Register::Scalar(_)) => {
                self.scalar(scalar_slot(register))[wave].into()
            }
            Value::Register(register) => self.vectors.lane(slot(register), wave, lane).into(),
        };
        word(value.word(0)) | if words == 2 { word(value.word(1)) << 32 } else { 0 }
    }

    #[inline]
    pub fn write(&mut self, register: Register, words: u16, wave: usize, lane: usize, bits: u64) {
        for index in 0..words {
            *self.word(register.plus(index), wave, lane) = (bits >> (32 * index)) as u32;
        }
    }

    /// The private memory, word by word, if `bytes` at `address` lie within a stack of `size`.
    #[inline(always)]
    pub fn private(&mut self, address: u32, bytes: u32, size: u32) -> Result<&mut [[Row; WAVES]], Cause> {
        let end =
            address.checked_add(bytes).filter(|&end| end <= size).ok_or(Cause::Stack { address, size })?;
        let words = end.div_ceil(4) as usize;
        if words > self.private.len() {
            grow(&mut self.private, words).ok_or(Cause::OutOfMemory)?;
        }
        Ok(&mut self.private)
    }
}

/// Four bits for each wave of a set.
#[inline(always)]
pub fn chunks_of(waves: u32) -> u32 {
    let nibbles = (waves | waves << 12) & 0x000f_000f;
    let pairs = (nibbles | nibbles << 6) & 0x0303_0303;
    ((pairs | pairs << 3) & 0x1111_1111) * 15
}

/// Lengthens `items` to `len`, unless there is no memory for that.
#[inline(never)]
pub fn grow<T: Copy + Default>(items: &mut Vec<T>, len: usize) -> Option<()> {
    if items.len() < len {
        items.try_reserve(len - items.len()).ok()?;
        items.resize(len, T::default());
    }
    Some(())
}
