//! Applies a function of one lane's values to a whole gang: to every lane of each wave, or, for scalar
//! operations, to the waves themselves as lanes.

use std::marker::PhantomData;
use std::ops::Range;

use super::half::Half;
use super::ramps::Linearity;
use crate::cpu::context::{Context, Failed};
use crate::cpu::gang::{ALL_LANES, Gang, Lanes, Row, WAVES};
use crate::cpu::program::Step;
use crate::cpu::simd::{Simd, Task, each};
use crate::cpu::source::{Source, across};
use crate::ops::LANES;

pub const SOURCES: usize = 3;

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

    const LINEARITY: Linearity;
    type Output: Output;
    /// A function with a two-word source or result is given no `flag`.
    fn apply(sources: [u64; SOURCES], flag: bool) -> Self::Output;
}

/// Declares a [`LaneFunction`] called `$name`, written like a closure. A flag comes after a semicolon,
/// and a [`Linearity`] after the body.
macro_rules! lane_function {
    ($name:ident, |$($source:ident: $ty:ty),* $(; $flag:ident)?| -> $output:ty $body:block $(, $linearity:expr)?) => {
        struct $name;
        impl LaneFunction for $name {
            const SOURCES: &[usize] = &[$(<$ty as Bits>::WORDS),*];

            const LINEARITY: Linearity = [$($linearity,)? Linearity::None][0];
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

/// All ones in each lane of `mask`.
#[inline(always)]
pub fn expand(mask: u32) -> Lanes {
    each(|lane| u32::from(mask & LANE_BITS[lane] != 0).wrapping_neg())
}

/// Copies the lanes of `mask`.
#[inline(always)]
pub fn merge(simd: impl Simd, into: &mut Lanes, from: &Lanes, mask: u32) {
    if mask == ALL_LANES {
        *into = *from;
        return;
    }
    simd.apart(
        #[inline(always)]
        move || {
            let (old, new, chosen) = (*into, *from, expand(mask));
            *into = each(|lane| new[lane] & chosen[lane] | old[lane] & !chosen[lane]);
        },
    );
}

/// The low words, high words and flags of one wave's results.
#[inline(always)]
fn evaluate<F: LaneFunction>(simd: impl Simd, word: impl Fn(usize) -> Lanes, mask: u32) -> [Lanes; 3] {
    if const { F::Output::WORDS == 2 || uses::<F>(1) || uses::<F>(3) || uses::<F>(5) } {
        let (a, b) = (simd.join(&word(0), &word(1)), simd.join(&word(2), &word(3)));
        let c = simd.join(&word(4), &word(5));
        let (mut values, mut flags) = ([0; LANES], [0; LANES]);
        for lane in 0..simd.lanes() {
            let (value, flag) = F::apply([a[lane], b[lane], c[lane]], false).parts();
            (values[lane], flags[lane]) = (value, u64::from(flag).wrapping_neg());
        }
        let [low, high] = simd.split(&values);
        [low, high, simd.split(&flags)[0]]
    } else {
        let (a, b, c) = (word(0), word(2), word(4));
        let (mut values, mut flags) = ([0; LANES], [0; LANES]);
        for lane in 0..simd.lanes() {
            let sources = [a[lane].into(), b[lane].into(), c[lane].into()];
            let (value, flag) = F::apply(sources, mask & LANE_BITS[lane] != 0).parts();
            (values[lane], flags[lane]) = (value as u32, u32::from(flag).wrapping_neg());
        }
        [values, [0; LANES], flags]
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

/// The source words that a function reads, as a set.
pub fn source_words<F: LaneFunction>() -> u8 {
    (0..2 * SOURCES).fold(0, |set, word| set | u8::from(uses::<F>(word)) << word)
}

/// Rows for a lane function to be applied to.
pub struct Work {
    pub rows: Range<usize>,
    pub sources: [Source; 2 * SOURCES],
    /// The first rows of the results' low and high words. They may be those of sources.
    pub results: [*mut Row; 2],
    /// For each row, the lane mask that is read and then the one that is given.
    pub masks: [u32; WAVES],
}

impl Work {
    #[inline(always)]
    pub fn new(rows: Range<usize>, masks: [u32; WAVES]) -> Self {
        Self { rows, sources: [Source::UNUSED; _], results: [std::ptr::null_mut(); 2], masks }
    }
}

/// [`row_loop`], compiled for one function and level.
pub type RowLoop = unsafe fn(&mut Work);

/// # Safety
///
/// The sources that `F` reads and the results that it gives have all of `work.rows`.
#[inline(always)]
pub unsafe fn row_loop<F: LaneFunction>(simd: impl Simd, work: &mut Work) {
    let Work { sources, results, .. } = *work;
    for row in work.rows.clone() {
        let mask = &mut work.masks[row % WAVES];
        // SAFETY: the caller's promise. A row's sources are copied before its results are written.
        unsafe {
            let [low, high, flags] = evaluate::<F>(
                simd,
                #[inline(always)]
                |word| if uses::<F>(word) { *sources[word].row(row) } else { [0; LANES] },
                *mask,
            );
            if F::Output::WORDS > 0 {
                (*results[0].add(row)).0 = low;
            }
            if F::Output::WORDS > 1 {
                (*results[1].add(row)).0 = high;
            }
            if F::Output::HAS_FLAG {
                *mask = simd.ballot(&flags);
            }
        }
    }
}

/// A flag is then a register that is zero or not, and is written as 0 or 1.
pub struct Scalar<F>(PhantomData<F>);

impl<F: LaneFunction> Task for Scalar<F> {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, gang: &mut Gang, step: &Step, _: &mut Context) -> Result<(), Failed> {
        let words: [[u32; WAVES]; 2 * SOURCES] = each(
            #[inline(always)]
            |word| if uses::<F>(word) { across(gang, step.sources[word]) } else { [0; WAVES] },
        );
        let flags_in = *gang.scalar(step.flag_in);
        let (mut low, mut high, mut flags) = ([0; WAVES], [0; WAVES], [0; WAVES]);
        for wave in 0..WAVES {
            let source = |index: usize| {
                u64::from(words[2 * index + 1][wave]) << 32 | u64::from(words[2 * index][wave])
            };
            let (value, flag) = F::apply([source(0), source(1), source(2)], flags_in[wave] != 0).parts();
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
