//! The SIMD levels.
//!
//! Every handler is written once, as plain Rust over arrays, and compiled once for each level. [`Simd`]
//! holds the few moves that compilers do not find by themselves.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::context::{Context, Failed};
use super::gang::{Gang, Lanes};
use super::program::{Handler, Step};
use crate::ops::LANES;

/// Every level gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SimdLevel {
    Baseline,
    Avx2,
    Avx512,
}

const LEVELS: [SimdLevel; 3] = [SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512];

static HIGHEST_ALLOWED: AtomicU8 = AtomicU8::new(SimdLevel::Avx512 as u8);

/// Keeps the kernels that are looked up from now on to this level, or the processor's if that is lower.
pub fn set_simd_level(highest: SimdLevel) {
    HIGHEST_ALLOWED.store(highest as u8, Relaxed);
}

/// The name of the level in use.
pub fn simd_level() -> &'static str {
    SimdLevel::chosen().name()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownSimdLevel(String);

impl fmt::Display for UnknownSimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a SIMD level; the levels are avx512, avx2 and baseline", self.0)
    }
}

impl std::error::Error for UnknownSimdLevel {}

impl FromStr for SimdLevel {
    type Err = UnknownSimdLevel;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = LEVELS.into_iter().find(|level| text.trim().eq_ignore_ascii_case(level.name()));
        named.ok_or_else(|| UnknownSimdLevel(text.to_owned()))
    }
}

impl SimdLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The best level of this processor.
    pub fn available() -> Self {
        #[cfg(target_arch = "x86_64")]
        return x86::available();
        #[cfg(not(target_arch = "x86_64"))]
        Self::Baseline
    }

    pub(super) fn chosen() -> Self {
        Self::available().min(LEVELS[usize::from(HIGHEST_ALLOWED.load(Relaxed))])
    }

    /// The handler may only be run if the level is [available](Self::available).
    pub(super) fn handler<T: Task>(self) -> Handler {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => x86::run_avx512::<T>,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => x86::run_avx2::<T>,
            _ => run_baseline::<T>,
        }
    }
}

/// The body of a [`Handler`]. It must be inlined, all the way down, to be compiled for the level.
pub(super) trait Task {
    /// # Safety
    ///
    /// As for a [`Handler`].
    unsafe fn run<S: Simd>(
        simd: S,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
    ) -> Result<(), Failed>;
}

unsafe fn run_baseline<T: Task>(gang: &mut Gang, step: &Step, context: &mut Context) -> Result<(), Failed> {
    // SAFETY: the caller's promise.
    unsafe { T::run(Baseline, gang, step, context) }
}

/// Eight lanes.
pub(super) type Chunk = [u32; 8];

/// A value of such a type proves that the processor has the level.
pub(super) trait Simd: Copy {
    /// Calls `work` without inlining it, yet compiled for this level.
    #[inline(never)]
    fn apart(self, work: impl FnOnce()) {
        work();
    }

    /// The lane mask of `flags`, each of which is zero or all ones.
    #[inline(always)]
    fn ballot(self, flags: &Lanes) -> u32 {
        (0..LANES).fold(0, |mask, lane| mask | flags[lane] & 1 << lane)
    }

    /// Two-word values from their halves, in an order of the level's choosing that `split` undoes.
    #[inline(always)]
    fn join(self, low: &Lanes, high: &Lanes) -> [u64; LANES] {
        each(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    #[inline(always)]
    fn split(self, values: &[u64; LANES]) -> [Lanes; 2] {
        [each(|lane| values[lane] as u32), each(|lane| (values[lane] >> 32) as u32)]
    }

    /// `values[from[lane] % 32]` for each lane.
    #[inline(always)]
    fn permute(self, values: &Lanes, from: &Lanes) -> Lanes {
        each(|lane| values[from[lane] as usize % LANES])
    }

    /// From `N` words for each of eight lanes to a chunk for each word.
    #[inline(always)]
    fn to_chunks<const N: usize>(self, lanes: [[u32; N]; 8]) -> [Chunk; N] {
        each(|word| each(|lane| lanes[lane][word]))
    }

    #[inline(always)]
    fn to_lanes<const N: usize>(self, chunks: [Chunk; N]) -> [[u32; N]; 8] {
        each(|lane| each(|word| chunks[word][lane]))
    }
}

/// `std::array::from_fn`, but sure to be inlined.
#[inline(always)]
pub(super) fn each<T: Copy, const N: usize>(mut element: impl FnMut(usize) -> T) -> [T; N] {
    let mut array = [std::mem::MaybeUninit::uninit(); N];
    for (index, slot) in array.iter_mut().enumerate() {
        slot.write(element(index));
    }
    // SAFETY: every element has been written.
    unsafe { array.as_ptr().cast::<[T; N]>().read() }
}

#[derive(Clone, Copy)]
struct Baseline;

impl Simd for Baseline {}

/// Holds the thread's floating-point control at IEEE's defaults, whatever the host program has set.
pub(super) struct FloatEnvironment {
    #[cfg(target_arch = "x86_64")]
    _saved: x86::SavedControl,
}

impl FloatEnvironment {
    pub fn standard() -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            _saved: x86::SavedControl::reset(),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86;
