//! Reads the addresses of a memory operation from the registers, in whichever form those have.

use crate::simd::{Baseline, Simd, each};
use crate::source::Operand;
use crate::vectors::{Affine, Rows, slot};
use crate::wave_group::{Lanes, SUBWAVES, WaveGroup, scalar_slot};
use crate::{LANES, joined};
use lazyhip_isa::ops::{Address, PRIVATE_APERTURE, Register, SHARED_APERTURE, Value};

/// One word of a source in each lane of a subwave.
#[inline(always)]
pub fn row(simd: impl Simd, group: &mut WaveGroup, value: Value, subwave: usize) -> Lanes {
    match value {
        Value::Constant(bits) => [bits as u32; LANES],
        Value::Register(register @ Register::Scalar(_)) => {
            [group.scalar(scalar_slot(register))[subwave]; LANES]
        }
        Value::Register(register) => {
            assert!(group.has(register));
            // SAFETY: the wave group has the register.
            unsafe { *group.vectors.for_reading(simd, slot(register), group.alive).of(subwave) }
        }
    }
}

/// One word of an address, in each lane of a wave group. It holds until a register is written. An affine value is not
/// expanded, and is looked at by chunks.
#[derive(Clone, Copy)]
pub enum Column {
    Uniform([u32; SUBWAVES]),
    Affine(Affine),
    Rows(Rows),
}

impl Column {
    #[inline(always)]
    fn of(group: &mut WaveGroup, value: Value) -> Self {
        let Value::Register(register @ Register::Vector(_)) = value else {
            return Self::Uniform(Operand::of(value).per_subwave(group));
        };
        assert!(group.has(register));
        // SAFETY: just checked.
        unsafe {
            match group.vectors.affine(slot(register)) {
                Some(affine) => Self::Affine(affine),
                None => Self::Rows(group.vectors.for_reading(Baseline, slot(register), group.alive)),
            }
        }
    }

    #[inline(always)]
    pub fn at(&self, subwave: usize, lane: usize) -> u32 {
        let (subwave, lane) = (subwave % SUBWAVES, lane % LANES);
        // SAFETY: both are in range, and a column is used only by the probe that made it.
        unsafe {
            match self {
                Self::Uniform(words) => words[subwave],
                Self::Affine(affine) => affine.lane(subwave, lane),
                Self::Rows(rows) => (*rows.of(subwave))[lane],
            }
        }
    }

    /// The end of the lanes from `first` on that are `stride` apart, up to `limit`.
    #[inline(always)]
    pub fn end_of_run(&self, subwave: usize, first: usize, stride: u32, limit: usize) -> usize {
        let start = self.at(subwave, first);
        let goes_on = |lane: usize| {
            self.at(subwave, lane) == start.wrapping_add(stride.wrapping_mul((lane - first) as u32))
        };
        let mut end = first + 1;
        match self {
            Self::Uniform(_) if stride == 0 => end = limit,
            Self::Affine(affine) if affine.bounds.stride == stride => {
                end = (first | 7) + 1;
                while end < limit && goes_on(end) {
                    end += 8;
                }
            }
            Self::Rows(rows) if first + 2 < limit && goes_on(first + 2) => {
                // SAFETY: as in `at`.
                end = end_in_row(unsafe { &*rows.of(subwave % SUBWAVES) }, first, stride);
            }
            _ => {
                while end < limit && goes_on(end) {
                    end += 1;
                }
            }
        }
        end.min(limit)
    }
}

/// Eight steps from lane to lane are compared at once, which any SIMD level can do.
#[inline(always)]
fn end_in_row(words: &Lanes, first: usize, stride: u32) -> usize {
    let step = |lane: usize| words[lane + 1].wrapping_sub(words[lane]) ^ stride;
    let are_even = |from: usize, count: usize| {
        let (before, after) = (&words[from..from + count], &words[from + 1..from + count + 1]);
        before.iter().zip(after).fold(0, |all, (before, after)| all | after.wrapping_sub(*before) ^ stride)
            == 0
    };
    let mut last = first;
    while last + 8 < LANES && are_even(last, 8) {
        last += 8;
    }
    // Runs are mostly a multiple of eight lanes long, which leaves seven steps.
    if last + 7 < LANES && are_even(last, 4) && are_even(last + 3, 4) {
        last += 7;
    }
    while last + 1 < LANES && step(last) == 0 {
        last += 1;
    }
    last + 1
}

/// Each lane's address is its two words plus its subwave's `bias`.
pub struct Addresses {
    pub low: Column,
    pub high: Column,
    pub bias: [u64; SUBWAVES],
    /// The memory that they lie in, if it is not global. A flat address says so itself.
    pub aperture: Option<u32>,
    pub is_flat: bool,
}

impl Addresses {
    /// For a buffer, as if its resource were that of private memory.
    #[inline(always)]
    pub fn of(group: &mut WaveGroup, address: Address) -> Self {
        let scalars = |value| Operand::of(value).per_subwave(group);
        let (low, high, base, displacement, aperture) = match address {
            Address::Global { base, displacement, .. } if base.is_vector() => {
                (base, base.word(1), [0; SUBWAVES], displacement.into(), None)
            }
            Address::Global { base, offset, displacement } => {
                let (low, high) = (scalars(base), scalars(base.word(1)));
                (
                    offset,
                    Value::ZERO,
                    each(|subwave| joined(low[subwave], high[subwave])),
                    displacement.into(),
                    None,
                )
            }
            Address::Flat { pointer, displacement } => {
                (pointer.into(), pointer.plus(1).into(), [0; SUBWAVES], displacement.into(), None)
            }
            Address::Shared { offset, displacement } => {
                (offset, Value::ZERO, [0; SUBWAVES], displacement.into(), Some(SHARED_APERTURE))
            }
            Address::Private { offset, displacement } => {
                (offset, Value::ZERO, [0; SUBWAVES], displacement.into(), Some(PRIVATE_APERTURE))
            }
            Address::Buffer { offset, wave_offset, displacement, .. } => {
                let (bytes, lanes) = (scalars(wave_offset), group.wave_size.lanes() as u32);
                (
                    offset,
                    Value::ZERO,
                    each(|subwave| (bytes[subwave] / lanes).into()),
                    displacement.into(),
                    Some(PRIVATE_APERTURE),
                )
            }
        };
        let bias = each(|subwave| u64::wrapping_add_signed(base[subwave], displacement));
        Self {
            low: Column::of(group, low),
            high: Column::of(group, high),
            bias,
            aperture,
            is_flat: matches!(address, Address::Flat { .. }),
        }
    }
}
