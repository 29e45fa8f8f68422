//! A gang's vector registers.
//!
//! Most vector instructions in a kernel compute indices and addresses, which rise evenly from lane to
//! lane. So a register may be held as a *ramp*: the first lane's value for each chunk of eight lanes, and
//! one stride. A gang has 32 chunks, so the ramp of a whole register is as small as one wave's row. It is
//! written out as rows only when something needs them.

use super::gang::{Lanes, Row, WAVES, grow};
use super::members;
use super::simd::{Simd, each};
use crate::ops::{self, FIRST_VECTOR_TEMPORARY, LANES, Register};

/// Chunks of eight lanes in a wave.
pub const CHUNKS: usize = LANES / 8;
const _: () = assert!(CHUNKS * WAVES == LANES && SOURCE_WORDS <= WAVES);

/// Temporaries of the executor's own, after those of the operations.
pub const OWN_VECTORS: Register = Register::Vector(ops::VECTOR_REGISTERS);
const NAMES: u16 = ops::VECTOR_REGISTERS + 6;

/// The file begins with a slot for each source word of a step, in which to spread a scalar.
pub const SOURCE_WORDS: usize = 8;
/// Its rows hold the source words that are the same in every lane of every wave.
pub const UNIFORM_SLOT: u16 = SOURCE_WORDS as u16;
/// These hold the low and high words of results on their way to only some lanes.
pub const PARTIAL_SLOTS: [u16; 2] = [UNIFORM_SLOT + 1, UNIFORM_SLOT + 2];
const FIRST_TEMPORARY_SLOT: u16 = UNIFORM_SLOT + 3;
const FIRST_REGISTER_SLOT: u16 = FIRST_TEMPORARY_SLOT + NAMES - FIRST_VECTOR_TEMPORARY;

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

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Slot {
    pub rows: [Row; WAVES],
    starts: Row,
}

/// Which of a slot's two forms hold its value. At least one does.
#[derive(Clone, Copy, Default)]
struct Form {
    stride: u32,
    is_ramp: bool,
    lacks_rows: bool,
}

/// Lane `n` of chunk `c` is `starts[c] + n * stride`.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub starts: *const Lanes,
    pub stride: u32,
}

impl Ramp {
    /// # Safety
    ///
    /// The file that this came from has not moved, and `wave` and `lane` are in range.
    #[inline(always)]
    pub unsafe fn lane(self, wave: usize, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        let start = unsafe { self.starts.cast::<u32>().add(wave * CHUNKS + lane / 8).read() };
        start.wrapping_add(self.stride.wrapping_mul(lane as u32 % 8))
    }
}

/// Whether a chunk with this stride covers so little that it cannot wrap round and meet itself.
#[inline(always)]
pub fn is_gentle(stride: u32) -> bool {
    (stride as i32).unsigned_abs() < 1 << 24
}

/// The unsafe methods require that `slot` lies within what [`reserve`](Self::reserve) was asked for.
/// They give raw pointers because a step's sources and results may be the same slot.
#[derive(Default)]
pub struct VectorFile {
    slots: Vec<Slot>,
    forms: Vec<Form>,
}

impl VectorFile {
    /// The bytes that a kernel with this many registers needs.
    pub const fn size(registers: u16) -> usize {
        (FIRST_REGISTER_SLOT + registers) as usize * size_of::<Slot>()
    }

    pub fn reserve(&mut self, registers: u16) -> Option<()> {
        let len = usize::from(FIRST_REGISTER_SLOT + registers);
        grow(&mut self.forms, len)?;
        grow(&mut self.slots, len)
    }

    pub fn has(&self, slot: u16) -> bool {
        usize::from(slot) < self.slots.len()
    }

    #[inline(always)]
    unsafe fn parts(&mut self, slot: u16) -> (*mut Slot, &mut Form) {
        debug_assert!(self.has(slot));
        // SAFETY: the caller's promise.
        unsafe { (self.slots.as_mut_ptr().add(slot.into()), self.forms.get_unchecked_mut(usize::from(slot))) }
    }

    /// The first of the rows of a slot that is only ever scratch.
    #[inline(always)]
    pub unsafe fn scratch(&mut self, slot: u16) -> *mut Row {
        // SAFETY: the caller's promise.
        unsafe { self.parts(slot).0.cast() }
    }

    #[inline(always)]
    pub unsafe fn ramp(&mut self, slot: u16) -> Option<Ramp> {
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, form) = self.parts(slot);
            form.is_ramp.then_some(Ramp { starts: &raw const (*slot).starts.0, stride: form.stride })
        }
    }

    /// Makes the slot a ramp, whose starts the caller then writes.
    #[inline(always)]
    pub unsafe fn make_ramp(&mut self, slot: u16, stride: u32) -> &mut Lanes {
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, form) = self.parts(slot);
            *form = Form { stride, is_ramp: true, lacks_rows: true };
            &mut (*slot).starts.0
        }
    }

    /// The first row, with those of the `alive` waves up to date.
    #[inline(always)]
    pub unsafe fn for_reading(&mut self, simd: impl Simd, slot: u16, alive: u32) -> *mut Row {
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, form) = self.parts(slot);
            if form.lacks_rows {
                form.lacks_rows = false;
                write_out(simd, slot, form.stride, alive);
            }
            slot.cast()
        }
    }

    /// The first row. The waves in `keep` are up to date; the caller writes all of any other that is alive.
    #[inline(always)]
    pub unsafe fn for_writing(&mut self, simd: impl Simd, slot: u16, keep: u32) -> *mut Row {
        // SAFETY: the caller's promise.
        unsafe {
            let rows = if keep == 0 { self.scratch(slot) } else { self.for_reading(simd, slot, keep) };
            *self.parts(slot).1 = Form::default();
            rows
        }
    }

    /// One lane's value, in whichever form it is.
    #[inline]
    pub fn lane(&mut self, slot: u16, wave: usize, lane: usize) -> u32 {
        assert!(self.has(slot) && wave < WAVES && lane < LANES);
        // SAFETY: just checked.
        unsafe {
            self.ramp(slot)
                .map_or_else(|| (*self.scratch(slot).add(wave)).0[lane], |ramp| ramp.lane(wave, lane))
        }
    }
}

#[inline(always)]
unsafe fn write_out(simd: impl Simd, slot: *mut Slot, stride: u32, waves: u32) {
    simd.apart(
        #[inline(always)]
        move || {
            // SAFETY: the caller has a slot of its file.
            let Slot { rows, starts } = unsafe { &mut *slot };
            let steps: [u32; 8] = each(|lane| stride.wrapping_mul(lane as u32));
            for wave in members(waves).map(|wave| wave % WAVES) {
                for (chunk, lanes) in rows[wave].0.as_chunks_mut().0.iter_mut().enumerate() {
                    *lanes = simd.climb(starts.0[wave * CHUNKS + chunk], &steps);
                }
            }
        },
    );
}
