//! Applies a function of one lane's values to a whole gang: to every lane of each wave, or, for scalar
//! operations, to the waves themselves as lanes.

use std::marker::PhantomData;

use super::half::Half;
use crate::cpu::context::{Context, Failed};
use crate::cpu::gang::{ALL_LANES, Gang, Lanes, PARTIAL_SLOT, Row, SOURCE_WORDS, UNIFORM_SLOT, WAVES};
use crate::cpu::program::{Operand, Step};
use crate::cpu::simd::{Simd, Task, each};
use crate::ops::LANES;

pub const SOURCES: usize = SOURCE_WORDS / 2;

/// A type that registers hold.
pub trait Bits {
    const WORDS: usize;
    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty, $words:literal, $bits:ident => $from:expr, $value:ident => $to:expr;)*) => {$(
        impl Bits for $ty {
            const WORDS: usize = $words;

            #[inline(always)]
            fn from_register($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_register(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

// Which NaN an x86 instruction gives depends on the order of its operands, and that is the compiler's
// choice. With only one NaN, every SIMD level gives the same bits.
bits! {
    u32, 1, bits => bits as u32, value => value.into();
    i32, 1, bits => bits as i32, value => (value as u32).into();
    u64, 2, bits => bits, value => value;
    i64, 2, bits => bits as i64, value => value as u64;
    f32, 1, bits => f32::from_bits(bits as u32), value => if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() }.into();
    f64, 2, bits => f64::from_bits(bits), value => if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() };
    Half, 1, bits => Half::from_bits(bits as u32), value => value.to_bits().into();
}

/// What a lane function gives: a value, a flag, or both.
pub trait Output {
    const WORDS: usize;
    const HAS_FLAG: bool;
    fn parts(self) -> (u64, bool);
}

impl<T: Bits> Output for T {
    const WORDS: usize = T::WORDS;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn parts(self) -> (u64, bool) {
        (self.to_register(), false)
    }
}

impl<T: Bits> Output for (T, bool) {
    const WORDS: usize = T::WORDS;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn parts(self) -> (u64, bool) {
        (self.0.to_register(), self.1)
    }
}

impl Output for bool {
    const WORDS: usize = 0;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn parts(self) -> (u64, bool) {
        (0, self)
    }
}

pub trait LaneFunction {
    /// The words of each source.
    const SOURCES: &[usize];
    type Output: Output;
    /// A function with a two-word source or result is given no `flag`.
    fn apply(sources: [u64; SOURCES], flag: bool) -> Self::Output;
}

/// Declares a [`LaneFunction`] called `$name`, written like a closure. A flag comes after a semicolon.
macro_rules! lane_function {
    ($name:ident, |$($source:ident: $ty:ty),* $(; $flag:ident)?| -> $output:ty $body:block) => {
        struct $name;
        impl LaneFunction for $name {
            const SOURCES: &[usize] = &[$(<$ty as Bits>::WORDS),*];
            type Output = $output;

            #[inline(always)]
            fn apply([$($source,)* ..]: [u64; SOURCES], _flag: bool) -> $output {
                $(let $source = <$ty as Bits>::from_register($source);)*
                $(let $flag = _flag;)?
                $body
            }
        }
    };
}
pub(super) use lane_function;

/// Where the rows of one source word are.
#[derive(Clone, Copy)]
pub struct Source {
    rows: *const Row,
    /// Zero if one row serves all the waves.
    wave_mask: usize,
}

impl Source {
    const UNUSED: Self = Self { rows: &Row([0; LANES]), wave_mask: 0 };

    /// Spreads a scalar or constant over the lanes, in the room kept for source word `word`.
    ///
    /// # Safety
    ///
    /// A vector operand's slot exists in the gang.
    #[inline(always)]
    pub unsafe fn new(simd: impl Simd, gang: &mut Gang, step: &Step, word: usize) -> Self {
        let per_wave = |rows: *mut Row| Self { rows, wave_mask: usize::MAX };
        let value = match step.sources[word] {
            // SAFETY: the caller's promise.
            Operand::Vector(slot) => return per_wave(unsafe { gang.rows(slot) }),
            Operand::Constant(value) => value,
            Operand::Scalar(slot) => match gang.common(&gang.scalars[usize::from(slot)].0) {
                Some(value) => value,
                // SAFETY: every vector file starts with a slot for each source word.
                None => unsafe {
                    let rows = gang.rows(word as u16);
                    spread(simd, &gang.scalars[usize::from(slot)].0, rows);
                    return per_wave(rows);
                },
            },
        };
        // SAFETY: every vector file has this slot, with a row for each source word.
        unsafe {
            let row = gang.rows(UNIFORM_SLOT).add(word);
            (*row).0 = [value; LANES];
            Self { rows: row, wave_mask: 0 }
        }
    }

    /// # Safety
    ///
    /// `wave` is below [`WAVES`], and the gang's files have not moved.
    #[inline(always)]
    pub unsafe fn read(self, wave: usize) -> Lanes {
        // SAFETY: the caller's promise.
        unsafe { (*self.rows.add(wave & self.wave_mask)).0 }
    }

    /// # Safety
    ///
    /// As for [`read`](Self::read).
    #[inline(always)]
    pub unsafe fn lane(self, wave: usize, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { (*self.rows.add(wave & self.wave_mask)).0[lane] }
    }
}

/// # Safety
///
/// `rows` is a slot of the vector file.
#[inline(always)]
unsafe fn spread(simd: impl Simd, values: &[u32; WAVES], rows: *mut Row) {
    simd.apart(
        #[inline(always)]
        move || {
            for (wave, &value) in values.iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { (*rows.add(wave)).0 = [value; LANES] };
            }
        },
    );
}

/// All ones in each lane of `mask`.
#[inline(always)]
pub fn expand(mask: u32) -> Lanes {
    each(|lane| u32::from(mask & 1 << lane != 0).wrapping_neg())
}

/// Copies the lanes of `mask`.
#[inline(always)]
pub fn merge(simd: impl Simd, into: &mut Lanes, from: &Lanes, mask: u32) {
    simd.apart(
        #[inline(always)]
        move || {
            let (old, new, chosen) = (*into, *from, expand(mask));
            *into = each(|lane| new[lane] & chosen[lane] | old[lane] & !chosen[lane]);
        },
    );
}

pub struct Vector<F>(PhantomData<F>);

impl<F: LaneFunction> Vector<F> {
    const IS_WIDE: bool = {
        let (mut wide, mut index) = (F::Output::WORDS == 2, 0);
        while index < F::SOURCES.len() {
            wide |= F::SOURCES[index] == 2;
            index += 1;
        }
        wide
    };

    /// The low words, high words and flags of one wave's results.
    #[inline(always)]
    fn evaluate(simd: impl Simd, word: impl Fn(usize) -> Lanes, mask: u32) -> [Lanes; 3] {
        if Self::IS_WIDE {
            let (a, b) = (simd.join(&word(0), &word(1)), simd.join(&word(2), &word(3)));
            let (c, d) = (simd.join(&word(4), &word(5)), simd.join(&word(6), &word(7)));
            let (mut values, mut flags) = ([0; LANES], [0; LANES]);
            for lane in 0..LANES {
                let (value, flag) = F::apply([a[lane], b[lane], c[lane], d[lane]], false).parts();
                (values[lane], flags[lane]) = (value, u64::from(flag).wrapping_neg());
            }
            let [low, high] = simd.split(&values);
            [low, high, simd.split(&flags)[0]]
        } else {
            let (a, b, c, d) = (word(0), word(2), word(4), word(6));
            let (mut values, mut flags) = ([0; LANES], [0; LANES]);
            for lane in 0..LANES {
                let sources = [a[lane].into(), b[lane].into(), c[lane].into(), d[lane].into()];
                let (value, flag) = F::apply(sources, mask & LANE_BITS[lane] != 0).parts();
                (values[lane], flags[lane]) = (value as u32, u32::from(flag).wrapping_neg());
            }
            [values, [0; LANES], flags]
        }
    }
}

const LANE_BITS: Lanes = {
    let (mut bits, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[inline(always)]
const fn uses<F: LaneFunction>(word: usize) -> bool {
    word / 2 < F::SOURCES.len() && word % 2 < F::SOURCES[word / 2]
}

impl<F: LaneFunction> Task for Vector<F> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, gang: &mut Gang, step: &Step, _: &mut Context) -> Result<(), Failed> {
        macro_rules! sources {
            ($($word:literal)*) => {
                // SAFETY: the compiler has checked the slots of the words that the function uses.
                [$(if const { uses::<F>($word) } { unsafe { Source::new(simd, gang, step, $word) } } else { Source::UNUSED }),*]
            };
        }
        let sources = sources!(0 1 2 3 4 5 6 7);
        let mut results = [std::ptr::null_mut(); 2];
        for (rows, &slot) in results.iter_mut().zip(&step.results).take(F::Output::WORDS) {
            // SAFETY: likewise.
            *rows = unsafe { gang.rows(slot) };
        }
        // SAFETY: every vector file has this slot.
        let partial = unsafe { gang.rows(PARTIAL_SLOT) };
        let (flag_in, flag_out, invert) = (step.flag_in, step.flag_out, step.invert);
        for wave in gang.active_waves() {
            let exec = gang.exec(wave);
            let [low, high, flags] = Self::evaluate(
                simd,
                // SAFETY: the sources were made just now.
                #[inline(always)]
                |word| if uses::<F>(word) { unsafe { sources[word].read(wave) } } else { [0; LANES] },
                gang.scalar(flag_in)[wave],
            );
            // SAFETY: the rows are the gang's, and no reference to them is alive.
            unsafe {
                // One unconditional store keeps the arithmetic above in vector registers.
                let place =
                    |word: usize| if exec == ALL_LANES { results[word].add(wave) } else { partial.add(word) };
                if F::Output::WORDS > 0 {
                    (*place(0)).0 = low;
                }
                if F::Output::WORDS > 1 {
                    (*place(1)).0 = high;
                }
                if F::Output::HAS_FLAG {
                    gang.scalars[usize::from(flag_out)].0[wave] = (simd.ballot(&flags) ^ invert) & exec;
                }
                if exec != ALL_LANES && exec != 0 {
                    for (word, rows) in results.iter().enumerate().take(F::Output::WORDS) {
                        merge(simd, &mut (*rows.add(wave)).0, &(*partial.add(word)).0, exec);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The value of a scalar operand in each wave.
#[inline(always)]
pub fn across(gang: &Gang, operand: Operand) -> [u32; WAVES] {
    match operand {
        Operand::Scalar(slot) => gang.scalars[usize::from(slot)].0,
        Operand::Constant(value) => [value; WAVES],
        Operand::Vector(_) => [0; WAVES],
    }
}

/// A flag is then a register that is zero or not, and is written as 0 or 1.
pub struct Scalar<F>(PhantomData<F>);

impl<F: LaneFunction> Task for Scalar<F> {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, gang: &mut Gang, step: &Step, _: &mut Context) -> Result<(), Failed> {
        let words: [[u32; WAVES]; SOURCE_WORDS] = each(
            #[inline(always)]
            |word| if uses::<F>(word) { across(gang, step.sources[word]) } else { [0; WAVES] },
        );
        let flags_in = *gang.scalar(step.flag_in);
        let (mut low, mut high, mut flags) = ([0; WAVES], [0; WAVES], [0; WAVES]);
        for wave in 0..WAVES {
            let source = |index: usize| {
                u64::from(words[2 * index + 1][wave]) << 32 | u64::from(words[2 * index][wave])
            };
            let (value, flag) =
                F::apply([source(0), source(1), source(2), source(3)], flags_in[wave] != 0).parts();
            (low[wave], high[wave]) = (value as u32, (value >> 32) as u32);
            flags[wave] = u32::from(flag) ^ step.invert & 1;
        }
        if F::Output::WORDS > 0 {
            gang.set_scalar(step.results[0] as u8, low);
        }
        if F::Output::WORDS > 1 {
            gang.set_scalar(step.results[1] as u8, high);
        }
        if F::Output::HAS_FLAG {
            gang.set_scalar(step.flag_out, flags);
        }
        Ok(())
    }
}
