//! What vector loads and stores share: moving eight lanes at a time, in the best way that their addresses allow.

use super::route::Window;
use super::words::Words;
use crate::simd::{Chunk, Simd, each};
use crate::vectors::{Affine, CHUNKS, Rows};
use crate::wave_group::{SUBWAVES, WaveGroup, chunks_of};
use crate::{LANES, members, subwaves_in};

/// What one register's worth of an access is in memory.
pub trait Element: Copy {
    fn widen(self) -> u32;
    fn narrow(word: u32) -> Self;
}

macro_rules! elements {
    ($($ty:ty),*) => {$(
        impl Element for $ty {
            #[inline(always)]
            fn widen(self) -> u32 {
                self as u32
            }

            #[inline(always)]
            fn narrow(word: u32) -> Self {
                word as Self
            }
        }
    )*};
}

elements!(u8, i8, u16, i16, u32);

/// One chunk of each of the `N` registers that are loaded or stored.
pub type Registers<const N: usize> = [*mut Chunk; N];

#[inline(always)]
fn registers<const N: usize>(rows: [Rows; N], subwave: usize, chunk: usize) -> Registers<N> {
    each(|word| rows[word].chunk(subwave, chunk))
}

/// The ways to move a chunk. Each requires that the addresses are the kernel's and the registers the wave group's.
pub trait Moves<const N: usize> {
    const BYTES: u32;
    const IS_LOAD: bool;
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64);
    /// The lanes' elements follow one another.
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64);
    /// The lanes have several words each, and are one word apart.
    #[inline(always)]
    unsafe fn overlapping(simd: impl Simd, registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::scattered(simd, registers, |lane| address + 4 * lane as u64) }
    }
    /// For a load, what a lane gets.
    #[inline(always)]
    unsafe fn read_once(address: u64) -> [u32; N] {
        let mut chunks = [[0; 8]; N];
        // SAFETY: the caller's promise.
        unsafe { Self::lane(chunks.each_mut().map(std::ptr::from_mut), 0, address) };
        each(|word| chunks[word][0])
    }
    /// All the lanes have one address.
    unsafe fn same(registers: Registers<N>, address: u64);
    unsafe fn scattered(simd: impl Simd, registers: Registers<N>, address: impl Fn(usize) -> u64);
}

/// The latest read for a subwave whose active lanes all have one address. Compiled code counts on such lanes getting
/// one value, in both halves of a wave, even while another thread writes there.
struct AgreedRead<const N: usize> {
    address: u64,
    values: [u32; N],
}

impl<const N: usize> AgreedRead<N> {
    /// No allocation lies at address zero.
    const NONE: Self = Self { address: 0, values: [0; N] };

    #[inline(always)]
    unsafe fn at<M: Moves<N>>(&mut self, address: u64) -> [u32; N] {
        if address != self.address {
            // SAFETY: the caller's promise, which is as for the methods of `Moves`.
            *self = Self { address, values: unsafe { M::read_once(address) } };
        }
        self.values
    }
}

/// Moves the active lanes of the window's subwaves.
///
/// # Safety
///
/// The window was made for `M`'s bytes, and `rows` are the wave group's.
#[inline(always)]
pub unsafe fn move_chunks<M: Moves<N>, S: Simd, const N: usize>(
    simd: S,
    group: &WaveGroup,
    window: Window,
    rows: [Rows; N],
) {
    let Window { subwaves, least, start, .. } = window;
    // SAFETY: the caller's promise. A chunk's addresses are read before its registers are written.
    unsafe {
        if let Words::Affine(Affine { starts, bounds }) = window.words
            && S::IS_VECTOR
            && window.has_one_start(group)
            && subwaves & !group.full_subwaves(simd) == 0
        {
            let at = |subwave: usize, chunk: usize| {
                start.wrapping_add((*starts)[subwave * CHUNKS + chunk % CHUNKS].wrapping_sub(least).into())
            };
            macro_rules! along {
                ($moves:path) => {{
                    for subwave in subwaves_in(subwaves) {
                        let firsts = registers(rows, subwave, 0);
                        for chunk in 0..CHUNKS {
                            $moves(simd, each(|word| firsts[word].add(chunk)), at(subwave, chunk));
                        }
                    }
                    return;
                }};
            }
            if bounds.stride == M::BYTES {
                along!(M::run);
            } else if N > 1 && bounds.stride == 4 {
                along!(M::overlapping);
            } else if bounds.stride == 0 {
                let mut agreed = AgreedRead::NONE;
                for subwave in subwaves_in(subwaves) {
                    let addresses: [u64; CHUNKS] = each(|chunk| at(subwave, chunk));
                    if M::IS_LOAD
                        && addresses[0] == addresses[3]
                        && addresses[0] == addresses[1]
                        && addresses[0] == addresses[2]
                    {
                        let values = agreed.at::<M>(addresses[0]);
                        for word in 0..N {
                            *rows[word].of(subwave) = [values[word]; LANES];
                        }
                    } else {
                        let firsts = registers(rows, subwave, 0);
                        for (chunk, address) in addresses.into_iter().enumerate() {
                            M::same(each(|word| firsts[word].add(chunk)), address);
                        }
                    }
                }
                return;
            }
        }
        simd.outlined(
            #[inline(always)]
            move || move_irregularly::<M, N>(simd, group, &window, rows),
        );
    }
}

#[inline(always)]
unsafe fn move_irregularly<M: Moves<N>, const N: usize>(
    simd: impl Simd,
    group: &WaveGroup,
    window: &Window,
    rows: [Rows; N],
) {
    let (whole, empty) = simd.whole_chunks(&group.execs(simd));
    // SAFETY: as for `move_chunks`.
    unsafe {
        let subwaves = window.subwaves
            & !if M::IS_LOAD { load_where_agreed::<M, N>(simd, group, window, rows) } else { 0 };
        // In the order of the lanes, so that of those which store to one address, the highest wins at every level.
        for number in members(chunks_of(subwaves) & !empty) {
            let (subwave, chunk) = (number / CHUNKS % SUBWAVES, number % CHUNKS);
            let registers = registers(rows, subwave, chunk);
            let of_lane = |lane| window.address(group, subwave, window.words.lane(subwave, 8 * chunk + lane));
            match window.words {
                _ if whole >> number & 1 == 0 => {
                    for lane in members(group.exec(subwave) >> (8 * chunk) & 0xff) {
                        M::lane(registers, lane % 8, of_lane(lane));
                    }
                }
                Words::Affine(affine) => match (of_lane(0), i64::from(affine.bounds.stride as i32)) {
                    (first, stride) if stride == M::BYTES.into() => M::run(simd, registers, first),
                    (first, 0) => M::same(registers, first),
                    (first, stride) => M::scattered(simd, registers, |lane| {
                        first.wrapping_add_signed(stride.wrapping_mul(lane as i64))
                    }),
                },
                Words::Rows(source) => {
                    let (start, least, words) =
                        (window.start_of(group, subwave), window.least, source.chunk(subwave, chunk));
                    let address = |lane: usize| start.wrapping_add((*words)[lane].wrapping_sub(least).into());
                    if simd.has_steps(&*words, &each(|lane| lane as u32 * M::BYTES)) {
                        M::run(simd, registers, address(0));
                    } else if M::IS_LOAD && simd.has_steps(&*words, &[0; 8]) {
                        M::same(registers, address(0));
                    } else {
                        M::scattered(simd, registers, address);
                    }
                }
            }
        }
    }
}

/// Loads for the subwaves whose active lanes all have one address, and gives those subwaves.
#[inline(always)]
unsafe fn load_where_agreed<M: Moves<N>, const N: usize>(
    simd: impl Simd,
    group: &WaveGroup,
    window: &Window,
    rows: [Rows; N],
) -> u32 {
    let may_agree =
        !window.is_shared && !matches!(window.words, Words::Affine(affine) if affine.bounds.stride != 0);
    let (mut done, mut agreed) = (0, AgreedRead::NONE);
    for subwave in subwaves_in(if may_agree { window.subwaves } else { 0 }) {
        // SAFETY: as for `move_chunks`.
        unsafe {
            let Some(word) = window.words.uniform(simd, group, subwave) else { continue };
            for (rows, value) in rows.into_iter().zip(agreed.at::<M>(window.address(group, subwave, word))) {
                simd.merge(&mut *rows.of(subwave), &[value; LANES], group.exec(subwave));
            }
        }
        done |= 1 << subwave;
    }
    done
}
