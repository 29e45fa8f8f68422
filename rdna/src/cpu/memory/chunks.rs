//! Vector loads and stores, eight lanes at a time.

use std::marker::PhantomData;

use super::route::{Mover, Window, Words};
use super::{host, lane};
use crate::cpu::arithmetic::lanewise::merge;
use crate::cpu::context::Context;
use crate::cpu::gang::{ALL_LANES, Gang, Row, WAVES, chunks_of};
use crate::cpu::members;
use crate::cpu::program::Step;
use crate::cpu::simd::{Chunk, Simd, each};
use crate::cpu::vectors::{CHUNKS, Ramp};
use crate::ops::LANES;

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
type Registers<const N: usize> = [*mut Chunk; N];

/// The ways to move a chunk. Each requires that the addresses are the kernel's and the registers the gang's.
trait Moves<const N: usize> {
    const BYTES: u32;
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64);
    /// The lanes' elements follow one another.
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64);
    /// All the lanes have one address.
    unsafe fn same(registers: Registers<N>, address: u64);
    unsafe fn scattered(simd: impl Simd, registers: Registers<N>, address: impl Fn(usize) -> u64);
}

/// Moves each chunk of the window's waves in the best way that its lanes and addresses allow.
///
/// # Safety
///
/// The window was made for `M`'s bytes, and `rows` are the first rows of slots.
#[inline(always)]
unsafe fn move_chunks<M: Moves<N>, const N: usize>(
    simd: impl Simd,
    gang: &Gang,
    window: &Window,
    rows: [*mut Row; N],
) {
    let (whole, empty) = simd.whole_chunks(gang.execs());
    let chunks = chunks_of(window.waves);
    // SAFETY: the caller's promise. A chunk's addresses are read before its registers are written.
    unsafe {
        let registers = |chunk: usize| -> Registers<N> { each(|word| rows[word].cast::<Chunk>().add(chunk)) };
        let wave_of = |chunk: usize| chunk / CHUNKS % WAVES;
        let least = window.least;
        let address = |start: u64, word: u32| start.wrapping_add(word.wrapping_sub(least).into());
        macro_rules! for_each_whole_chunk {
            (|$start:ident, $chunk:ident| $body:expr) => {
                for wave in members(window.waves).map(|wave| wave % WAVES) {
                    let $start = window.start(gang, wave);
                    if N == 1 && gang.exec(wave) == ALL_LANES {
                        (0..CHUNKS).map(|within| wave * CHUNKS + within).for_each(
                            #[inline(always)]
                            |$chunk| $body,
                        );
                    } else {
                        members(whole & 0xf << (wave * CHUNKS)).map(|chunk| chunk % LANES).for_each(
                            #[inline(always)]
                            |$chunk| $body,
                        );
                    }
                }
            };
        }
        match window.words {
            Words::Ramp(ramp) if ramp.stride == M::BYTES => for_each_whole_chunk!(|start, chunk| {
                let at = address(start, (*ramp.starts)[chunk]);
                M::run(simd, registers(chunk), at);
                // The other steps of a loop take about as long as memory does to answer.
                if window.advance != 0 && (N > 1 || chunk % 2 == 0) {
                    (0..N.div_ceil(2) as u64).for_each(|line| {
                        simd.prefetch(at.wrapping_add(window.advance).wrapping_add(64 * line))
                    });
                }
            }),
            Words::Ramp(ramp) if ramp.stride == 0 => for_each_whole_chunk!(|start, chunk| {
                M::same(registers(chunk), address(start, (*ramp.starts)[chunk]));
            }),
            Words::Ramp(ramp) => members(chunks & whole).for_each(
                #[inline(always)]
                |chunk| {
                    let first = address(
                        window.start(gang, wave_of(chunk)),
                        ramp.lane(wave_of(chunk), chunk % CHUNKS * 8),
                    );
                    let stride = i64::from(ramp.stride as i32);
                    M::scattered(simd, registers(chunk), |lane| {
                        first.wrapping_add_signed(stride.wrapping_mul(lane as i64))
                    });
                },
            ),
            Words::Rows(source) => members(chunks & whole).for_each(
                #[inline(always)]
                |chunk| {
                    let start = window.start(gang, wave_of(chunk));
                    let words: *const Chunk = &source.row(wave_of(chunk)).as_chunks().0[chunk % CHUNKS];
                    if simd.climbs(&*words, &each(|lane| lane as u32 * M::BYTES)) {
                        M::run(simd, registers(chunk), address(start, (*words)[0]));
                    } else {
                        M::scattered(simd, registers(chunk), |lane| address(start, (*words)[lane]));
                    }
                },
            ),
        }
        for chunk in members(chunks & !whole & !empty) {
            let (wave, first) = (wave_of(chunk), chunk % CHUNKS * 8);
            for lane in members(gang.exec(wave) >> first & 0xff) {
                M::lane(
                    registers(chunk),
                    lane % 8,
                    address(window.start(gang, wave), window.words.lane(wave, first + lane)),
                );
            }
        }
    }
}

/// Loads `N` elements into each lane.
pub struct Load<E, const N: usize>(PhantomData<E>);

impl<E: Element, const N: usize> Load<E, N> {
    #[inline(always)]
    unsafe fn read(address: u64) -> [u32; N] {
        // SAFETY: the caller's promise.
        let elements = unsafe { host(address).cast::<[E; N]>().read_unaligned() };
        each(|word| elements[word].widen())
    }

    #[inline(always)]
    unsafe fn put(registers: Registers<N>, chunks: [Chunk; N]) {
        // SAFETY: the caller's promise.
        (0..N).for_each(|word| unsafe { *registers[word] = chunks[word] });
    }
}

impl<E: Element, const N: usize> Moves<N> for Load<E, N> {
    const BYTES: u32 = size_of::<[E; N]>() as u32;

    #[inline(always)]
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            registers.into_iter().zip(Self::read(address)).for_each(|(chunk, word)| (*chunk)[lane] = word)
        }
    }

    #[inline(always)]
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<[[E; N]; 8]>() == size_of::<Chunk>() {
                return host(address).copy_to_nonoverlapping(registers[0].cast(), size_of::<Chunk>());
            }
            let elements = host(address).cast::<[[E; N]; 8]>().read_unaligned();
            Self::put(registers, simd.to_chunks(each(|lane| each(|word| elements[lane][word].widen()))));
        }
    }

    #[inline(always)]
    unsafe fn same(registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            let words = Self::read(address);
            Self::put(registers, each(|word| [words[word]; 8]));
        }
    }

    #[inline(always)]
    unsafe fn scattered(simd: impl Simd, registers: Registers<N>, address: impl Fn(usize) -> u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::put(registers, simd.to_chunks(each(|lane| Self::read(address(lane))))) }
    }
}

impl<E: Element, const N: usize> Mover for Load<E, N> {
    const BYTES: u32 = <Self as Moves<N>>::BYTES;

    #[inline(always)]
    unsafe fn within(simd: impl Simd, gang: &mut Gang, step: &Step, _: &mut Context, window: &Window) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { load::<Self, N>(simd, gang, step, window) }
    }
}

/// [`Mover::within`] for a load.
#[inline(always)]
unsafe fn load<M: Moves<N>, const N: usize>(
    simd: impl Simd,
    gang: &mut Gang,
    step: &Step,
    window: &Window,
) -> u32 {
    let keep = if window.waves == gang.alive { gang.kept_waves(simd, step) } else { gang.alive };
    // SAFETY: the caller's promise.
    unsafe {
        let rows: [_; N] = each(
            #[inline(always)]
            |word| gang.vectors.for_writing(simd, step.results[0] + word as u16, keep),
        );
        let mut rest = window.waves;
        // Compiled code counts on lanes that load one address getting one value, even while another thread
        // writes there.
        if !window.is_shared && !matches!(window.words, Words::Ramp(Ramp { stride: 1.., .. })) {
            for wave in members(window.waves).map(|wave| wave % WAVES) {
                let exec = gang.exec(wave);
                let word = window.words.lane(wave, exec.trailing_zeros() as usize);
                if word == window.words.lane(wave, 31 - (exec | 1).leading_zeros() as usize)
                    && window.words.lie_within(simd, gang, 1 << wave, word, 0)
                {
                    let mut values = [[0; 8]; N];
                    M::lane(
                        values.each_mut().map(std::ptr::from_mut),
                        0,
                        window.start(gang, wave) + u64::from(word - window.least),
                    );
                    for (rows, value) in rows.iter().zip(values) {
                        merge(simd, &mut (*rows.add(wave)).0, &[value[0]; LANES], exec);
                    }
                    rest &= !(1 << wave);
                }
            }
        }
        move_chunks::<M, N>(simd, gang, &Window { waves: rest, ..*window }, rows);
    }
    0
}

/// A volatile or atomic load of `N` words, which each lane must get whole.
pub struct LoadCoherent<const N: usize>;

impl<const N: usize> Moves<N> for LoadCoherent<N> {
    const BYTES: u32 = 4 * N as u32;

    #[inline(always)]
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64) {
        let mut words = [[0; 4]; N];
        // SAFETY: the caller's promise.
        unsafe {
            lane::read(address, words.as_flattened_mut());
            (0..N).for_each(|word| (*registers[word])[lane] = u32::from_le_bytes(words[word]));
        }
    }

    #[inline(always)]
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::scattered(simd, registers, |lane| address + (4 * N * lane) as u64) }
    }

    #[inline(always)]
    unsafe fn same(registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            Self::lane(registers, 0, address);
            registers.into_iter().for_each(|chunk| *chunk = [(*chunk)[0]; 8]);
        }
    }

    #[inline(never)]
    unsafe fn scattered(_: impl Simd, registers: Registers<N>, address: impl Fn(usize) -> u64) {
        // SAFETY: the caller's promise.
        (0..8).for_each(|lane| unsafe { Self::lane(registers, lane, address(lane)) });
    }
}

impl<const N: usize> Mover for LoadCoherent<N> {
    const BYTES: u32 = <Self as Moves<N>>::BYTES;

    #[inline(always)]
    unsafe fn within(
        simd: impl Simd,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
        window: &Window,
    ) -> u32 {
        lane::order_after_stores();
        let site = step.detail.as_ref().map_or(0, |detail| detail.site);
        // SAFETY: the caller's promise.
        unsafe {
            for wave in members(window.waves).map(|wave| wave % WAVES) {
                let word = window.words.lane(wave, gang.exec(wave).trailing_zeros() as usize);
                lane::note_poll(gang, context, site, wave, word.into());
            }
            load::<Self, N>(simd, gang, step, window)
        }
    }
}

/// Stores `N` elements from each lane.
pub struct Store<E, const N: usize>(PhantomData<E>);

impl<E: Element, const N: usize> Store<E, N> {
    #[inline(always)]
    unsafe fn write(address: u64, words: [u32; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            if N == 2 {
                lane::write(address, each::<_, N>(|word| words[word].to_le_bytes()).as_flattened());
            } else {
                host(address).cast::<[E; N]>().write_unaligned(each(|word| E::narrow(words[word])));
            }
        }
    }

    #[inline(always)]
    unsafe fn take(simd: impl Simd, registers: Registers<N>) -> [[u32; N]; 8] {
        // SAFETY: the caller's promise.
        simd.to_lanes(each(|word| unsafe { *registers[word] }))
    }
}

impl<E: Element, const N: usize> Moves<N> for Store<E, N> {
    const BYTES: u32 = size_of::<[E; N]>() as u32;

    #[inline(always)]
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::write(address, each(|word| (*registers[word])[lane])) }
    }

    #[inline(always)]
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<[[E; N]; 8]>() == size_of::<Chunk>() {
                return host(address).copy_from_nonoverlapping(registers[0].cast(), size_of::<Chunk>());
            }
            let lanes = Self::take(simd, registers);
            host(address)
                .cast::<[[E; N]; 8]>()
                .write_unaligned(each(|lane| each(|word| E::narrow(lanes[lane][word]))));
        }
    }

    #[inline(always)]
    unsafe fn same(registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::lane(registers, 7, address) }
    }

    #[inline(always)]
    unsafe fn scattered(simd: impl Simd, registers: Registers<N>, address: impl Fn(usize) -> u64) {
        // SAFETY: the caller's promise.
        unsafe {
            let lanes = Self::take(simd, registers);
            (0..8).for_each(|lane| Self::write(address(lane), lanes[lane]));
        }
    }
}

impl<E: Element, const N: usize> Mover for Store<E, N> {
    const BYTES: u32 = <Self as Moves<N>>::BYTES;

    #[inline(always)]
    unsafe fn within(
        simd: impl Simd,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
        window: &Window,
    ) -> u32 {
        context.progressed = true;
        // SAFETY: the caller's promise.
        unsafe {
            let rows = each(
                #[inline(always)]
                |word| gang.vectors.for_reading(simd, step.results[0] + word as u16, gang.alive),
            );
            move_chunks::<Self, N>(simd, gang, window, rows);
        }
        0
    }
}
