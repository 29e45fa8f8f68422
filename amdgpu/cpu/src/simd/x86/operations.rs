//! The operations of [`Simd`] in AVX2.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::{transmute, transmute_copy};

use super::{Avx, outlined_avx2, run_avx2};
use crate::LANES;
use crate::context::Context;
use crate::simd::{Baseline, Chunk, HandlerBody, Simd, each};
use crate::step::{Step, StepResult};
use crate::wave_group::{Lanes, WaveGroup};

#[inline(always)]
fn vector(chunk: &Chunk) -> __m256i {
    // SAFETY: both are 32 plain bytes.
    unsafe { transmute(*chunk) }
}

#[inline(always)]
fn vectors(lanes: &Lanes) -> [__m256i; 4] {
    // SAFETY: both are 128 plain bytes.
    unsafe { transmute(*lanes) }
}

#[inline(always)]
fn lanes(vector: impl Fn(usize) -> __m256i) -> Lanes {
    // SAFETY: both are 128 plain bytes.
    unsafe { transmute([vector(0), vector(1), vector(2), vector(3)]) }
}

/// The same vector, of which the compiler knows nothing.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut vector: __m256i) -> __m256i {
    // SAFETY: it does nothing.
    unsafe { asm!("/* {} */", inout(ymm_reg) vector, options(pure, nomem, nostack, preserves_flags)) };
    vector
}

/// Takes from `new` the words where `chosen` is negative.
#[inline]
#[target_feature(enable = "avx2")]
fn by_sign(old: __m256i, new: __m256i, chosen: __m256i) -> __m256i {
    // Knowing `old`, the compiler would make this a masked store, which takes AMD's processors ten times as long.
    let (old, new) = (_mm256_castsi256_ps(opaque(old)), _mm256_castsi256_ps(new));
    _mm256_castps_si256(_mm256_blendv_ps(old, new, _mm256_castsi256_ps(chosen)))
}

/// Transposes the 4 x 4 words in the low halves of four vectors, and those in their high halves.
#[inline(always)]
unsafe fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    // SAFETY: the caller has AVX2.
    unsafe {
        let (low_ab, high_ab) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
        let (low_cd, high_cd) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
        [
            _mm256_unpacklo_epi64(low_ab, low_cd),
            _mm256_unpackhi_epi64(low_ab, low_cd),
            _mm256_unpacklo_epi64(high_ab, high_cd),
            _mm256_unpackhi_epi64(high_ab, high_cd),
        ]
    }
}

/// The even and the odd words of each 16 bytes of `a` and then `b`.
#[inline(always)]
unsafe fn even_and_odd(a: __m256i, b: __m256i) -> [__m256i; 2] {
    // SAFETY: the caller has AVX2.
    unsafe {
        let (a, b) = (_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
        [
            _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(a, b)),
            _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(a, b)),
        ]
    }
}

impl Avx {
    /// The lane mask of the words that differ from `pattern`, repeated.
    #[inline(always)]
    fn unlike(self, words: &Lanes, pattern: __m256i) -> u32 {
        let words = vectors(words);
        // SAFETY: `self` proves AVX2.
        !self.ballot(&lanes(
            #[inline(always)]
            |n| unsafe { _mm256_cmpeq_epi32(words[n], pattern) },
        ))
    }
}

impl Simd for Avx {
    const IS_VECTOR: bool = true;

    #[inline(always)]
    fn outlined<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the level.
        unsafe { outlined_avx2(work) }
    }

    #[inline(always)]
    unsafe fn run<T: HandlerBody>(
        self,
        group: &mut WaveGroup,
        step: &Step,
        context: &mut Context,
    ) -> StepResult {
        // SAFETY: the caller's promise, and `self` proves the level.
        unsafe { run_avx2::<T>(group, step, context) }
    }

    #[inline(always)]
    fn choose(self, old: &Chunk, new: &Chunk, chosen: &Chunk) -> Chunk {
        // SAFETY: `self` proves AVX2, and the types are plain bytes of the same size.
        unsafe { transmute(by_sign(vector(old), vector(new), vector(chosen))) }
    }

    #[inline(always)]
    fn within(self, masks: &Chunk, inverts: bool, execs: &Chunk) -> Chunk {
        // SAFETY: as above.
        unsafe {
            let flipped = _mm256_xor_si256(vector(masks), _mm256_set1_epi32(-i32::from(inverts)));
            transmute(_mm256_and_si256(flipped, vector(execs)))
        }
    }

    #[inline(always)]
    fn all_equal(self, words: &Chunk, value: u32, chosen: &Chunk) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let differences = _mm256_xor_si256(vector(words), _mm256_set1_epi32(value as i32));
            _mm256_testz_si256(differences, vector(chosen)) != 0
        }
    }

    #[inline(always)]
    fn zero_subwaves(self, words: &Chunk) -> u32 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let zeros = _mm256_cmpeq_epi32(vector(words), _mm256_setzero_si256());
            _mm256_movemask_ps(_mm256_castsi256_ps(zeros)) as u32
        }
    }

    #[inline(always)]
    fn merge(self, into: &mut Lanes, from: &Lanes, mask: u32) {
        let (old, new, to_sign) = (vectors(into), vectors(from), vectors(&each(|lane| 31 - lane as u32)));
        // SAFETY: `self` proves AVX2.
        *into = lanes(
            #[inline(always)]
            |n| unsafe {
                by_sign(old[n], new[n], _mm256_sllv_epi32(_mm256_set1_epi32(mask as i32), to_sign[n]))
            },
        );
    }

    #[inline(always)]
    fn ballot(self, flags: &Lanes) -> u32 {
        let [a, b, c, d] = vectors(flags);
        // SAFETY: `self` proves AVX2.
        unsafe {
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(
                bytes,
                _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7),
            )) as u32
        }
    }

    #[inline(always)]
    fn nonzero(self, words: &Lanes) -> u32 {
        self.unlike(words, vector(&[0; 8]))
    }

    #[inline(always)]
    fn offset(self, words: &Lanes, by: u32) -> Lanes {
        let words = vectors(words);
        // SAFETY: `self` proves AVX2.
        lanes(
            #[inline(always)]
            |n| unsafe { _mm256_add_epi32(words[n], _mm256_set1_epi32(by as i32)) },
        )
    }

    #[inline(always)]
    fn compare(self, errors: &Lanes, a: &Lanes, b: &Lanes, bits: u32) -> Lanes {
        let (errors, a, b) = (vectors(errors), vectors(a), vectors(b));
        // SAFETY: `self` proves AVX2.
        lanes(
            #[inline(always)]
            |n| unsafe {
                _mm256_or_si256(
                    errors[n],
                    _mm256_and_si256(_mm256_xor_si256(a[n], b[n]), _mm256_set1_epi32(bits as i32)),
                )
            },
        )
    }

    #[inline(always)]
    fn whole_chunks(self, masks: &[u32; 8]) -> (u32, u32) {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let set = _mm256_movemask_epi8(_mm256_cmpeq_epi8(vector(masks), _mm256_set1_epi8(-1)));
            (
                set as u32,
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(vector(masks), _mm256_setzero_si256())) as u32,
            )
        }
    }

    #[inline(always)]
    fn fill_chunks(self, chunks: u32) -> [u32; 8] {
        // SAFETY: `self` proves AVX2, and the types are plain bytes of the same size.
        unsafe {
            let owners = transmute::<[u8; 32], __m256i>(each(|chunk| chunk as u8 / 8));
            let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
            let spread = _mm256_shuffle_epi8(_mm256_set1_epi32(chunks as i32), owners);
            transmute(_mm256_cmpeq_epi8(_mm256_and_si256(spread, bits), bits))
        }
    }

    #[inline(always)]
    fn per_chunk(self, values: &[u32; 8]) -> Lanes {
        let subwaves = vectors(&each(|chunk| chunk as u32 / 4));
        // SAFETY: `self` proves AVX2.
        lanes(
            #[inline(always)]
            |n| unsafe { _mm256_permutevar8x32_epi32(vector(values), subwaves[n]) },
        )
    }

    #[inline(always)]
    fn extremes<const N: usize>(self, words: &[u32; N]) -> (u32, u32) {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let chunks = words.as_chunks().0;
            let (mut least, mut greatest) = (vector(&chunks[0]), vector(&chunks[0]));
            for chunk in &chunks[1..] {
                (least, greatest) =
                    (_mm256_min_epu32(least, vector(chunk)), _mm256_max_epu32(greatest, vector(chunk)));
            }
            // The greatest is the least of the complements, so one reduction finds both.
            let lesser = _mm256_xor_si256(greatest, _mm256_set1_epi32(-1));
            let halves = _mm256_min_epu32(
                _mm256_blend_epi32::<0xf0>(least, lesser),
                _mm256_permute2x128_si256::<0x21>(least, lesser),
            );
            let pairs = _mm256_min_epu32(halves, _mm256_shuffle_epi32::<0x4e>(halves));
            let both = _mm256_min_epu32(pairs, _mm256_shuffle_epi32::<0xb1>(pairs));
            (_mm256_extract_epi32::<0>(both) as u32, !_mm256_extract_epi32::<4>(both) as u32)
        }
    }

    #[inline(always)]
    fn unlike_subwave(self, words: &Lanes, subwave: usize) -> u32 {
        // SAFETY: `self` proves AVX2, and the types are plain bytes of the same size.
        let own = unsafe {
            _mm256_broadcastsi128_si256(transmute::<[u32; 4], __m128i>(words.as_chunks().0[subwave % 8]))
        };
        self.unlike(words, own)
    }

    #[inline(always)]
    fn unlike_pair(self, words: &Lanes, pair: usize) -> u32 {
        self.unlike(words, vector(&words.as_chunks().0[pair % 4]))
    }

    #[inline(always)]
    fn steps(self, stride: u32) -> Chunk {
        let numbers = vector(&each(|lane| lane as u32));
        // SAFETY: as above.
        unsafe { transmute(_mm256_mullo_epi32(_mm256_set1_epi32(stride as i32), opaque(numbers))) }
    }

    #[inline(always)]
    fn add_steps(self, start: u32, steps: &Chunk) -> Chunk {
        // SAFETY: as above.
        unsafe { transmute(_mm256_add_epi32(_mm256_set1_epi32(start as i32), vector(steps))) }
    }

    #[inline(always)]
    fn has_steps(self, words: &Chunk, steps: &Chunk) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let differences = _mm256_xor_si256(vector(words), vector(&self.add_steps(words[0], steps)));
            _mm256_testz_si256(differences, differences) != 0
        }
    }

    #[inline(always)]
    fn exceeding(self, words: &Lanes, least: u32, span: u32) -> u32 {
        // With the sign bits flipped, a signed comparison orders them as unsigned.
        const SIGN: u32 = 1 << 31;
        let heights = vectors(&self.offset(words, SIGN.wrapping_sub(least)));
        // SAFETY: `self` proves AVX2.
        self.ballot(&lanes(
            #[inline(always)]
            |n| unsafe { _mm256_cmpgt_epi32(heights[n], _mm256_set1_epi32((span ^ SIGN) as i32)) },
        ))
    }

    #[inline(always)]
    fn prefetch(self, address: u64) {
        // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address as usize)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut Chunk, chunk: &Chunk) {
        // SAFETY: the caller's promise, and `self` proves AVX2. The compiler would merge neighbouring stores,
        // and then find slower shuffles for them.
        unsafe { _mm256_storeu_si256(to.cast(), opaque(vector(chunk))) }
    }

    #[inline(always)]
    fn join(self, low: &Lanes, high: &Lanes) -> [u64; LANES] {
        let (low, high) = (vectors(low), vectors(high));
        // SAFETY: `self` proves AVX2, and the types are plain bytes of the same size.
        unsafe {
            transmute::<[[__m256i; 2]; 4], _>(each(
                #[inline(always)]
                |n| [_mm256_unpacklo_epi32(low[n], high[n]), _mm256_unpackhi_epi32(low[n], high[n])],
            ))
        }
    }

    #[inline(always)]
    fn split(self, values: &[u64; LANES]) -> [Lanes; 2] {
        // SAFETY: as above.
        unsafe {
            let pairs = transmute::<[u64; LANES], [[__m256i; 2]; 4]>(*values);
            let [a, b, c, d] = each(
                #[inline(always)]
                |n| even_and_odd(pairs[n][0], pairs[n][1]),
            );
            transmute([a[0], b[0], c[0], d[0], a[1], b[1], c[1], d[1]])
        }
    }

    #[inline(always)]
    fn permute(self, values: &Lanes, from: &Lanes) -> Lanes {
        let (values, from) = (vectors(values), vectors(from));
        // SAFETY: as above.
        unsafe {
            transmute::<[__m256; 4], _>(each(
                #[inline(always)]
                |n| {
                    let [a, b, c, d] = each(
                        #[inline(always)]
                        |part| _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(values[part], from[n])),
                    );
                    let eights = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(from[n]));
                    let sixteens = _mm256_castsi256_ps(_mm256_slli_epi32::<27>(from[n]));
                    _mm256_blendv_ps(_mm256_blendv_ps(a, b, eights), _mm256_blendv_ps(c, d, eights), sixteens)
                },
            ))
        }
    }

    #[inline(always)]
    fn pick(self, values: &Chunk, from: &Chunk) -> Chunk {
        // SAFETY: as above.
        unsafe { transmute(_mm256_permutevar8x32_epi32(vector(values), vector(from))) }
    }

    #[inline(always)]
    fn to_chunks<const N: usize>(self, lanes: [[u32; N]; 8]) -> [Chunk; N] {
        // SAFETY: `self` proves AVX2, and in each arm the types are plain bytes of the same size.
        unsafe {
            match N {
                1 => {
                    let [a, b, c, d, e, f, g, h] = transmute_copy(&lanes);
                    transmute_copy(&_mm256_setr_epi32(a, b, c, d, e, f, g, h))
                }
                2 => {
                    let [a, b, c, d] = transmute_copy(&lanes);
                    transmute_copy(&even_and_odd(_mm256_setr_m128i(a, c), _mm256_setr_m128i(b, d)))
                }
                4 => {
                    let lanes: [__m128i; 8] = transmute_copy(&lanes);
                    transmute_copy(&transpose(each(
                        #[inline(always)]
                        |n| _mm256_setr_m128i(lanes[n], lanes[n + 4]),
                    )))
                }
                _ => Baseline.to_chunks(lanes),
            }
        }
    }

    #[inline(always)]
    fn to_lanes<const N: usize>(self, chunks: [Chunk; N]) -> [[u32; N]; 8] {
        // SAFETY: as above.
        unsafe {
            match N {
                2 => {
                    let [low, high] = transmute_copy(&chunks);
                    let [[a, c], [b, d]]: [[__m128i; 2]; 2] =
                        transmute([_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)]);
                    transmute_copy(&[a, b, c, d])
                }
                4 => {
                    let halves: [[__m128i; 2]; 4] = transmute(transpose(transmute_copy(&chunks)));
                    transmute_copy(&each::<_, 8>(|lane| halves[lane % 4][lane / 4]))
                }
                _ => Baseline.to_lanes(chunks),
            }
        }
    }
}
