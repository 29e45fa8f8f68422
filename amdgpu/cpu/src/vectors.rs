//! A wave group's vector registers. Each is a row of lanes for every subwave, unless it has a compact form.
//!
//! Most vector instructions in a kernel compute indices and addresses, which change by a constant from lane
//! to lane. So a register may be held as an *affine value*: the first lane's value for each *chunk* of eight lanes,
//! and one stride. A wave group has 32 chunks, so that takes no more space than one row. It comes with
//! bounds, by which most arithmetic and most address checks need not look at the chunks at all.
//!
//! What follows from constants and lane numbers alone is the same in every wave, and is held as one *repeated* row,
//! or as two if the halves of a wave differ. Either form is expanded to rows only when a handler needs them.

use super::allocation::grow;
use super::simd::{Chunk, Simd};
use super::wave_group::{Lanes, Row, SUBWAVES, chunks_of};
use super::{LANES, first_subwave, subwaves_in};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{self, FIRST_VECTOR_TEMPORARY, Register};

/// Chunks of eight lanes in a subwave.
pub const CHUNKS: usize = LANES / 8;
const _: () = assert!(CHUNKS * SUBWAVES == LANES);

/// Temporaries for the executor, beyond those that lowering uses.
pub const EXTRA_VECTORS: Register = Register::Vector(ops::VECTOR_REGISTERS);
const NAMED_VECTORS: u16 = ops::VECTOR_REGISTERS + 6;

/// The file begins with a slot for each source word of a step, in which to broadcast a scalar.
pub const SOURCE_WORDS: usize = 8;
/// These hold the low and high words of results on their way to only some lanes.
pub const PARTIAL_SLOTS: [u16; 2] = [SOURCE_WORDS as u16, SOURCE_WORDS as u16 + 1];
const FIRST_TEMPORARY_SLOT: u16 = SOURCE_WORDS as u16 + 2;
const FIRST_REGISTER_SLOT: u16 = FIRST_TEMPORARY_SLOT + NAMED_VECTORS - FIRST_VECTOR_TEMPORARY;
const MAX_SLOTS: usize = (FIRST_REGISTER_SLOT + FIRST_VECTOR_TEMPORARY) as usize;

/// A register's index in its file.
pub const fn slot(register: Register) -> u16 {
    match register {
        Register::Scalar(number) => number,
        Register::Vector(number @ FIRST_VECTOR_TEMPORARY..) => {
            FIRST_TEMPORARY_SLOT + number - FIRST_VECTOR_TEMPORARY
        }
        Register::Vector(number) => FIRST_REGISTER_SLOT + number,
    }
}

/// Which subwaves may have different values. It is the mask that turns the offset of a subwave's row into that of the
/// row which stands for it, so the spread of a result is the union of its sources'.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Spread(i16);

impl Spread {
    pub const NONE: Self = Self(0);
    /// Waves of 64 lanes agree with each other, but their halves may differ.
    pub const HALVES: Self = Self(size_of::<Row>() as i16);
    pub const ALL: Self = Self(-1);

    /// That of a value which may differ in each lane of a wave, but not from wave to wave.
    #[inline(always)]
    pub fn of_wave(wave_size: WaveSize) -> Self {
        if wave_size == WaveSize::Wave64 { Self::HALVES } else { Self::NONE }
    }

    /// The subwaves that stand for the others, beside `first`. Not for [`Self::ALL`].
    #[inline(always)]
    pub fn leaders(self, first: usize) -> u32 {
        1 << first | 1 << (first ^ usize::from(self != Self::NONE))
    }

    /// Those that stand for a set of subwaves, which is not empty.
    #[inline(always)]
    pub fn leaders_of(self, subwaves: u32) -> u32 {
        if self == Self::ALL { subwaves } else { self.leaders(first_subwave(subwaves)) }
    }
}

impl std::ops::BitOr for Spread {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Each form has storage of its own, so a step can read a register in one form while it writes another.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Slot {
    rows: [Row; SUBWAVES],
    /// A single repeated row is the second of these. A step that turns it into two writes that one last.
    repeated: [Row; 2],
    starts: Row,
}

/// See [`VectorFile::first_row`].
pub fn row_offset(slot: u16) -> usize {
    const { assert!(std::mem::offset_of!(Slot, rows) == 0) };
    usize::from(slot) * size_of::<Slot>()
}

/// Which of a slot's forms hold its value. At least one does. All zeros is a repeated row.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Form {
    /// These three mean something only for an affine value, and are as in [`Bounds`].
    stride: u32,
    low: u32,
    span: u32,
    /// It holds whether the rows have been expanded or not.
    spread: Spread,
    is_affine: bool,
    lacks_rows: bool,
}

/// What is known of an affine value without looking at its starts.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub stride: u32,
    /// Every lane of every subwave, alive or not, is at most `span` above `low`, modulo 2^32.
    pub low: u32,
    pub span: u32,
    /// Among the subwaves that are alive.
    pub spread: Spread,
}

impl Bounds {
    #[inline(always)]
    pub const fn uniform(value: u32) -> Self {
        Self { stride: 0, low: value, span: 0, spread: Spread::NONE }
    }

    #[inline(always)]
    pub fn of(simd: impl Simd, starts: &Lanes, stride: u32, alive: u32, wave_size: WaveSize) -> Self {
        let (low, high) = simd.extremes(starts);
        let span = (u64::from(high - low) + 7 * u64::from(stride)).min(u32::MAX.into()) as u32;
        let (first, chunks) = (first_subwave(alive), chunks_of(alive));
        let spread = if simd.unlike_subwave(starts, first) & chunks == 0 {
            Spread::NONE
        } else if wave_size == WaveSize::Wave64 && simd.unlike_pair(starts, first / 2) & chunks == 0 {
            Spread::HALVES
        } else {
            Spread::ALL
        };
        Self { stride, low, span, spread }
    }
}

/// Lane `n` of chunk `c` is `starts[c] + n * stride`.
#[derive(Clone, Copy)]
pub struct Affine {
    pub starts: *const Lanes,
    pub bounds: Bounds,
}

impl Affine {
    /// # Safety
    ///
    /// The file that this came from has not moved, and `subwave` and `lane` are in range.
    #[inline(always)]
    pub unsafe fn lane(self, subwave: usize, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        let start = unsafe { self.starts.cast::<u32>().add(subwave * CHUNKS + lane / 8).read() };
        start.wrapping_add(self.bounds.stride.wrapping_mul(lane as u32 % 8))
    }
}

/// Whether the stride is so small that a chunk's lanes cover only a small part of the range of a word.
#[inline(always)]
pub fn is_small_stride(stride: u32) -> bool {
    (stride as i32).unsigned_abs() < 1 << 24
}

/// A row for each subwave, or repeated ones. It is good until the step ends.
#[derive(Clone, Copy)]
pub struct Rows {
    first: *mut Row,
    /// A [`Spread`], widened.
    spread: usize,
}

impl Rows {
    /// Rows that follow one another, outside any file.
    pub fn from_first(first: *mut Row) -> Self {
        Self { first, spread: usize::MAX }
    }

    #[inline(always)]
    pub fn spread(self) -> Spread {
        Spread(self.spread as i16)
    }

    #[inline(always)]
    pub fn of(self, subwave: usize) -> *mut Lanes {
        self.first.wrapping_byte_add(subwave.wrapping_mul(size_of::<Row>()) & self.spread).cast()
    }

    #[inline(always)]
    pub fn chunk(self, subwave: usize, chunk: usize) -> *mut Chunk {
        self.of(subwave).cast::<Chunk>().wrapping_add(chunk)
    }
}

/// The unsafe methods require that `slot` lies within what [`reserve`](Self::reserve) was asked for.
/// They give raw pointers because a step's sources and results may be the same slot.
pub struct VectorFile {
    slots: Vec<Slot>,
    /// Apart from the slots, so that they stay in the L1 cache while data streams through it.
    forms: [Form; MAX_SLOTS],
}

impl Default for VectorFile {
    fn default() -> Self {
        Self { slots: Vec::new(), forms: [Form::default(); MAX_SLOTS] }
    }
}

impl VectorFile {
    #[inline]
    pub fn reserve(&mut self, registers: u16) -> Option<()> {
        grow(&mut self.slots, usize::from(FIRST_REGISTER_SLOT + registers).min(MAX_SLOTS))
    }

    pub fn forget_forms(&mut self) {
        self.forms.fill(Form::default());
    }

    /// Where a subwave's row of the first slot lies. That of any other is [`row_offset`] further on.
    pub fn first_row(&mut self, subwave: usize) -> *mut Row {
        self.slots.as_mut_ptr().cast::<Row>().wrapping_add(subwave)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slots)
    }

    pub fn has(&self, slot: u16) -> bool {
        usize::from(slot) < self.slots.len()
    }

    #[inline(always)]
    unsafe fn at(&mut self, slot: u16) -> (*mut Slot, &mut Form) {
        debug_assert!(self.has(slot));
        // SAFETY: the caller's promise, and there is a form for every slot.
        unsafe { (self.slots.as_mut_ptr().add(slot.into()), self.forms.get_unchecked_mut(usize::from(slot))) }
    }

    #[inline(always)]
    pub unsafe fn affine(&mut self, slot: u16) -> Option<Affine> {
        // SAFETY: the caller's promise.
        unsafe { if self.at(slot).1.is_affine { Some(self.as_affine(slot)) } else { None } }
    }

    /// For a slot that is known to be one.
    #[inline(always)]
    pub unsafe fn as_affine(&mut self, slot: u16) -> Affine {
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, &mut Form { stride, low, span, spread, .. }) = self.at(slot);
            Affine { starts: &raw const (*slot).starts.0, bounds: Bounds { stride, low, span, spread } }
        }
    }

    /// Makes the slot an affine value, whose starts the caller then writes. They must agree with `bounds`.
    #[inline(always)]
    pub unsafe fn make_affine(&mut self, slot: u16, bounds: Bounds) -> &mut Lanes {
        let Bounds { stride, low, span, spread } = bounds;
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, form) = self.at(slot);
            *form = Form { stride, low, span, spread, is_affine: true, lacks_rows: true };
            &mut (*slot).starts.0
        }
    }

    #[inline(always)]
    pub unsafe fn make_uniform(&mut self, slot: u16, value: u32) {
        // SAFETY: the caller's promise.
        *unsafe { self.make_affine(slot, Bounds::uniform(value)) } = [value; LANES];
    }

    /// Makes the slot rows, which may be repeated. The caller then writes all that can still be read.
    #[inline(always)]
    pub unsafe fn make_rows(&mut self, slot: u16, spread: Spread) -> Rows {
        // SAFETY: the caller's promise.
        let (slot, form) = unsafe { self.at(slot) };
        (form.spread, form.is_affine, form.lacks_rows) = (spread, false, false);
        rows_of(slot, form.spread)
    }

    /// The rows, with those of the `alive` subwaves up to date.
    #[inline(always)]
    pub unsafe fn for_reading(&mut self, simd: impl Simd, slot: u16, alive: u32) -> Rows {
        // SAFETY: the caller's promise.
        unsafe {
            let (slot, form) = self.at(slot);
            if form.lacks_rows {
                form.lacks_rows = false;
                if form.span == 0 && form.spread == Spread::NONE {
                    (*slot).repeated[1].0 = [form.low; LANES];
                } else {
                    expand(simd, slot, form, alive);
                }
            }
            rows_of(slot, form.spread)
        }
    }

    /// A row for each subwave. Those of the subwaves in `keep` are up to date.
    #[inline(always)]
    pub unsafe fn for_writing(&mut self, simd: impl Simd, slot: u16, keep: u32) -> Rows {
        // SAFETY: the caller's promise.
        unsafe {
            if keep != 0
                && let old = self.for_reading(simd, slot, keep)
                && old.spread() != Spread::ALL
            {
                let rows = self.make_rows(slot, Spread::ALL);
                simd.outlined(
                    #[inline(always)]
                    move || {
                        for subwave in subwaves_in(keep) {
                            *rows.of(subwave) = *old.of(subwave);
                        }
                    },
                );
            }
            self.make_rows(slot, Spread::ALL)
        }
    }

    /// One lane's value, in whichever form it is.
    #[inline]
    pub fn lane(&mut self, slot: u16, subwave: usize, lane: usize) -> u32 {
        assert!(self.has(slot) && subwave < SUBWAVES && lane < LANES);
        // SAFETY: just checked.
        unsafe {
            match (self.affine(slot), self.at(slot)) {
                (Some(affine), _) => affine.lane(subwave, lane),
                (None, (slot, form)) => (*rows_of(slot, form.spread).of(subwave))[lane],
            }
        }
    }
}

#[inline(always)]
fn rows_of(slot: *mut Slot, Spread(spread): Spread) -> Rows {
    const REPEATED_AT: usize = std::mem::offset_of!(Slot, repeated) + size_of::<Row>();
    const _: () = assert!(REPEATED_AT & !(Spread::HALVES.0 as usize) == std::mem::offset_of!(Slot, repeated));
    let spread = isize::from(spread) as usize;
    Rows { first: slot.wrapping_byte_add(REPEATED_AT & !spread).cast(), spread }
}

/// Expands an affine value to rows: those of `subwaves`, or the ones that they repeat.
#[inline(always)]
unsafe fn expand(simd: impl Simd, slot: *mut Slot, form: &Form, subwaves: u32) {
    simd.outlined(
        #[inline(always)]
        move || {
            let (rows, leaders) = (rows_of(slot, form.spread), form.spread.leaders_of(subwaves));
            let steps = simd.steps(form.stride);
            for subwave in subwaves_in(leaders) {
                // SAFETY: the caller has a slot of its file.
                let (row, starts) = unsafe { (&mut *rows.of(subwave), &(*slot).starts) };
                for (chunk, lanes) in row.as_chunks_mut().0.iter_mut().enumerate() {
                    *lanes = simd.add_steps(starts.0[subwave * CHUNKS + chunk], &steps);
                }
            }
        },
    );
}
