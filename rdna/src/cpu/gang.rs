//! The registers and private memory of up to eight waves that run in step.

use std::ptr::NonNull;

use super::address_space::Region;
use super::fault::Cause;
use super::members;
use super::program::Block;
use crate::ops::{self, FIRST_VECTOR_TEMPORARY, LANES, Register, Value};

pub const WAVES: usize = 8;
pub const ALL_LANES: u32 = u32::MAX;

/// Vector temporaries of the executor's own, after those of the operations.
pub const OWN_VECTORS: Register = Register::Vector(ops::VECTOR_REGISTERS);
const VECTOR_NAMES: u16 = ops::VECTOR_REGISTERS + 6;
/// The vector file begins with room to spread each source word of a step over the lanes.
pub const SOURCE_WORDS: usize = 8;
/// Its rows hold the source words that are the same in every lane of every wave.
pub const UNIFORM_SLOT: u16 = SOURCE_WORDS as u16;
/// Its rows hold results on their way to only some lanes.
pub const PARTIAL_SLOT: u16 = UNIFORM_SLOT + 1;
const FIRST_TEMPORARY_SLOT: u16 = PARTIAL_SLOT + 1;
const _: () = assert!(SOURCE_WORDS <= WAVES);
const FIRST_REGISTER_SLOT: u16 = FIRST_TEMPORARY_SLOT + VECTOR_NAMES - FIRST_VECTOR_TEMPORARY;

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

/// A register's place in its file.
pub const fn slot(register: Register) -> u16 {
    match register {
        Register::Scalar(number) => number,
        Register::Vector(number @ FIRST_VECTOR_TEMPORARY..) => {
            FIRST_TEMPORARY_SLOT + number - FIRST_VECTOR_TEMPORARY
        }
        Register::Vector(number) => FIRST_REGISTER_SLOT + number,
    }
}

/// The slots in the file of a kernel that has this many vector registers.
pub const fn vector_slots(registers: u16) -> usize {
    (FIRST_REGISTER_SLOT + registers) as usize
}

pub struct Gang {
    pub scalars: [Across; 256],
    /// A word of all ones for each wave in `active`.
    pub active_words: Across,
    vectors: Vec<[Row; WAVES]>,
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
            (&raw mut (*gang).vectors).write(Vec::new());
            (&raw mut (*gang).private).write(Vec::new());
            (&raw mut (*gang).positions).write([NonNull::dangling(); WAVES]);
            Some(Box::from_raw(gang))
        }
    }

    pub fn reserve_vectors(&mut self, registers: u16) -> Option<()> {
        grow(&mut self.vectors, vector_slots(registers))
    }

    pub fn release_private(&mut self) {
        self.private = Vec::new();
    }

    #[inline(always)]
    pub fn activate(&mut self, waves: u32) {
        self.active = waves;
        self.active_words.0 = std::array::from_fn(|wave| (waves >> wave & 1).wrapping_neg());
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
        self.scalars[usize::from(EXEC)].0[wave]
    }

    /// Writes a scalar register of the active waves.
    #[inline(always)]
    pub fn set_scalar(&mut self, slot: u8, values: [u32; WAVES]) {
        let (old, chosen) = (*self.scalar(slot), self.active_words.0);
        *self.scalar(slot) =
            std::array::from_fn(|wave| values[wave] & chosen[wave] | old[wave] & !chosen[wave]);
    }

    /// The value that all active waves have in `values`, if they agree.
    #[inline(always)]
    pub fn common(&self, values: &[u32; WAVES]) -> Option<u32> {
        let first = values[self.first_active()];
        let differences =
            (0..WAVES).fold(0, |all, wave| all | (values[wave] ^ first) & self.active_words.0[wave]);
        (differences == 0).then_some(first)
    }

    /// The first wave's row of a slot; the other waves' follow it.
    ///
    /// # Safety
    ///
    /// The slot lies within what [`reserve_vectors`](Self::reserve_vectors) was asked for.
    #[inline(always)]
    pub unsafe fn rows(&mut self, slot: u16) -> *mut Row {
        debug_assert!(usize::from(slot) < self.vectors.len());
        // SAFETY: the caller's promise.
        unsafe { self.vectors.as_mut_ptr().add(slot.into()).cast() }
    }

    pub fn has(&self, register: Register) -> bool {
        !register.is_vector() || usize::from(slot(register)) < self.vectors.len()
    }

    pub fn row(&mut self, register: Register, wave: usize) -> &mut Lanes {
        assert!(usize::from(slot(register)) < self.vectors.len() && wave < WAVES);
        // SAFETY: just checked. Indexing would borrow the whole file, to which handlers hold pointers.
        unsafe { &mut (*self.rows(slot(register)).add(wave)).0 }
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
        match value {
            Value::Constant(bits) => bits,
            Value::Register(register) => {
                let upper = if words == 2 { *self.word(register.plus(1), wave, lane) } else { 0 };
                u64::from(upper) << 32 | u64::from(*self.word(register, wave, lane))
            }
        }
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

#[inline(never)]
fn grow(rows: &mut Vec<[Row; WAVES]>, len: usize) -> Option<()> {
    if rows.len() < len {
        rows.try_reserve(len - rows.len()).ok()?;
        rows.resize(len, Default::default());
    }
    Some(())
}
