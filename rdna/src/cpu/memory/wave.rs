//! Vector loads and stores, a wave at a time.

use std::marker::PhantomData;

use super::route::{Route, Router, lanes_where};
use super::{host, lane};
use crate::cpu::arithmetic::lanewise::merge;
use crate::cpu::context::{Context, Failed};
use crate::cpu::gang::{ALL_LANES, Gang, Lanes, Row, WAVES};
use crate::cpu::members;
use crate::cpu::program::Step;
use crate::cpu::simd::{Chunk, Simd, Task, each};
use crate::ops::{LANES, Op};

const CHUNKS: usize = LANES / 8;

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

/// The `N` consecutive registers of one wave that are loaded or stored.
#[derive(Clone, Copy)]
struct Registers<const N: usize>(*mut Row);

impl<const N: usize> Registers<N> {
    /// # Safety
    ///
    /// The pointer is to a wave's row of the first of `N` slots, and nothing else refers to them.
    #[inline(always)]
    unsafe fn row<'a>(self, word: usize) -> &'a mut Lanes {
        // SAFETY: the caller's promise.
        unsafe { &mut (*self.0.add(word * WAVES)).0 }
    }

    /// # Safety
    ///
    /// As for [`row`](Self::row).
    #[inline(always)]
    unsafe fn chunk<'a>(self, word: usize, chunk: usize) -> &'a mut Chunk {
        // SAFETY: the caller's promise.
        unsafe { &mut self.row(word).as_chunks_mut().0[chunk] }
    }
}

/// If every active lane's access to private memory is aligned and in range, gives `move_word` each
/// register with its word there, and the lanes that this is for.
#[inline(always)]
fn private<E, const N: usize>(
    simd: impl Simd,
    gang: &mut Gang,
    context: &Context,
    (wave, offsets): (usize, &Lanes),
    mut move_word: impl FnMut(usize, &mut Lanes, u32),
) -> bool {
    let exec = gang.exec(wave);
    let lead = offsets[exec.trailing_zeros() as usize % LANES];
    let is_uniform = exec & !lanes_where(simd, |lane| offsets[lane] == lead) == 0;
    let highest =
        if is_uniform { lead } else { members(exec).fold(0, |most, lane| offsets[lane % LANES].max(most)) };
    if size_of::<E>() < 4 || exec & lanes_where(simd, |lane| offsets[lane] & 3 != 0) != 0 {
        return false;
    }
    let Ok(words) = gang.private(highest, 4 * N as u32, context.grid.stack_bytes) else { return false };
    let mut move_lanes = |offset: u32, lanes: u32| {
        (0..N).for_each(|word| move_word(word, &mut words[offset as usize / 4 + word][wave].0, lanes));
    };
    if is_uniform {
        move_lanes(lead, exec);
    } else {
        members(exec).for_each(|lane| move_lanes(offsets[lane % LANES], 1 << lane));
    }
    true
}

#[inline(always)]
fn copy_lanes(simd: impl Simd, into: &mut Lanes, from: &Lanes, lanes: u32) {
    let lane = lanes.trailing_zeros() as usize % LANES;
    match lanes {
        ALL_LANES => *into = *from,
        _ if lanes == 1 << lane => into[lane] = from[lane],
        _ => merge(simd, into, from, lanes),
    }
}

/// Which chunks of a wave have their elements one after another, a byte of all ones for each.
#[inline(always)]
fn runs(simd: impl Simd, offsets: &Lanes, bytes: u32) -> [u8; CHUNKS] {
    lanes_where(simd, |lane| offsets[lane] == offsets[lane & !7].wrapping_add((lane as u32 & 7) * bytes))
        .to_le_bytes()
}

/// Loads `N` elements into each lane.
pub struct Load<E, const N: usize>(PhantomData<E>);

impl<E: Element, const N: usize> Load<E, N> {
    const BYTES: u32 = size_of::<[E; N]>() as u32;

    /// # Safety
    ///
    /// One lane's bytes at `address` are the kernel's.
    #[inline(always)]
    unsafe fn one(address: u64) -> [u32; N] {
        // SAFETY: the caller's promise.
        let elements = unsafe { host(address).cast::<[E; N]>().read_unaligned() };
        each(|word| elements[word].widen())
    }

    /// # Safety
    ///
    /// Eight lanes' bytes at `address` are the kernel's.
    #[inline(always)]
    unsafe fn run_of_eight(simd: impl Simd, address: u64) -> [Chunk; N] {
        // SAFETY: the caller's promise.
        let elements = unsafe { host(address).cast::<[[E; N]; 8]>().read_unaligned() };
        simd.to_chunks(each(|lane| each(|word| elements[lane][word].widen())))
    }
}

impl<E: Element, const N: usize> Task for Load<E, N> {
    #[inline(always)]
    unsafe fn run<S: Simd>(
        simd: S,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
    ) -> Result<(), Failed> {
        let Some(detail) = step.detail.as_deref() else { return Ok(()) };
        let Op::Load { address, .. } = &detail.op else { return Ok(()) };
        // SAFETY: the compiler has checked the step's slots, and the router every address that it gives.
        unsafe {
            let router = Router::new(simd, gang, step, address, detail.site);
            for wave in gang.active_waves() {
                let exec = gang.exec(wave);
                if exec == 0 {
                    continue;
                }
                let registers = Registers::<N>(gang.rows(step.results[0]).add(wave));
                let put = |chunk: usize, words: [Chunk; N]| {
                    (0..N).for_each(|word| *registers.chunk(word, chunk) = words[word])
                };
                match router.route(simd, gang, context, wave, Self::BYTES) {
                    (Route::Contiguous { start, .. }, _) => {
                        for chunk in 0..CHUNKS {
                            put(
                                chunk,
                                Self::run_of_eight(simd, start + u64::from(8 * Self::BYTES) * chunk as u64),
                            );
                        }
                    }
                    (Route::Scattered { origin, .. }, offsets) if exec == ALL_LANES => {
                        let (runs, repeats) = (runs(simd, &offsets, Self::BYTES), runs(simd, &offsets, 0));
                        for (chunk, offsets) in offsets.as_chunks::<8>().0.iter().enumerate() {
                            let at = |lane: usize| origin.wrapping_add(offsets[lane].into());
                            if repeats[chunk] == u8::MAX {
                                let words = Self::one(at(0));
                                put(chunk, each(|word| [words[word]; 8]));
                            } else if runs[chunk] == u8::MAX {
                                put(chunk, Self::run_of_eight(simd, at(0)));
                            } else {
                                put(chunk, simd.to_chunks(each(|lane| Self::one(at(lane)))));
                            }
                        }
                    }
                    (Route::Scattered { origin, .. }, offsets) => {
                        for lane in members(exec).map(|lane| lane % LANES) {
                            let words = Self::one(origin.wrapping_add(offsets[lane].into()));
                            (0..N).for_each(|word| registers.row(word)[lane] = words[word]);
                        }
                    }
                    (Route::Private, offsets)
                        if private::<E, N>(
                            simd,
                            gang,
                            context,
                            (wave, &offsets),
                            #[inline(always)]
                            |word, memory, lanes| {
                                copy_lanes(simd, registers.row(word), memory, lanes);
                            },
                        ) => {}
                    _ => lane::run_wave(gang, detail, context, wave)?,
                }
            }
        }
        Ok(())
    }
}

/// Stores `N` elements from each lane.
pub struct Store<E, const N: usize>(PhantomData<E>);

impl<E: Element, const N: usize> Store<E, N> {
    const BYTES: u32 = size_of::<[E; N]>() as u32;

    /// # Safety
    ///
    /// One lane's bytes at `address` are the kernel's.
    #[inline(always)]
    unsafe fn one(address: u64, words: [u32; N]) {
        // SAFETY: the caller's promise.
        unsafe {
            if N == 2 {
                lane::write(address, each::<_, N>(|word| words[word].to_le_bytes()).as_flattened());
            } else {
                host(address).cast::<[E; N]>().write_unaligned(each(|word| E::narrow(words[word])));
            }
        }
    }

    /// # Safety
    ///
    /// Eight lanes' bytes at `address` are the kernel's.
    #[inline(always)]
    unsafe fn run_of_eight(address: u64, lanes: [[u32; N]; 8]) {
        let elements = each(|lane| each(|word| E::narrow(lanes[lane][word])));
        // SAFETY: the caller's promise.
        unsafe { host(address).cast::<[[E; N]; 8]>().write_unaligned(elements) }
    }
}

impl<E: Element, const N: usize> Task for Store<E, N> {
    #[inline(always)]
    unsafe fn run<S: Simd>(
        simd: S,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
    ) -> Result<(), Failed> {
        let Some(detail) = step.detail.as_deref() else { return Ok(()) };
        let Op::Store { address, .. } = &detail.op else { return Ok(()) };
        // SAFETY: the compiler has checked the step's slots, and the router every address that it gives.
        unsafe {
            let router = Router::new(simd, gang, step, address, detail.site);
            for wave in gang.active_waves() {
                let exec = gang.exec(wave);
                if exec == 0 {
                    continue;
                }
                let registers = Registers::<N>(gang.rows(step.results[0]).add(wave));
                let take = |chunk: usize| -> [Chunk; N] { each(|word| *registers.chunk(word, chunk)) };
                let routed = router.route(simd, gang, context, wave, Self::BYTES);
                context.progressed |= matches!(routed.0, Route::Contiguous { .. } | Route::Scattered { .. });
                match routed {
                    (Route::Contiguous { start, .. }, _) => {
                        for chunk in 0..CHUNKS {
                            Self::run_of_eight(
                                start + u64::from(8 * Self::BYTES) * chunk as u64,
                                simd.to_lanes(take(chunk)),
                            );
                        }
                    }
                    (Route::Scattered { origin, .. }, offsets) if exec == ALL_LANES => {
                        let runs = runs(simd, &offsets, Self::BYTES);
                        for (chunk, offsets) in offsets.as_chunks::<8>().0.iter().enumerate() {
                            let at = |lane: usize| origin.wrapping_add(offsets[lane].into());
                            let lanes = simd.to_lanes(take(chunk));
                            if runs[chunk] == u8::MAX {
                                Self::run_of_eight(at(0), lanes);
                            } else {
                                (0..8).for_each(|lane| Self::one(at(lane), lanes[lane]));
                            }
                        }
                    }
                    (Route::Scattered { origin, .. }, offsets) => {
                        for lane in members(exec).map(|lane| lane % LANES) {
                            Self::one(
                                origin.wrapping_add(offsets[lane].into()),
                                each(|word| registers.row(word)[lane]),
                            );
                        }
                    }
                    (Route::Private, offsets)
                        if private::<E, N>(
                            simd,
                            gang,
                            context,
                            (wave, &offsets),
                            #[inline(always)]
                            |word, memory, lanes| {
                                copy_lanes(simd, memory, registers.row(word), lanes);
                            },
                        ) => {}
                    _ => lane::run_wave(gang, detail, context, wave)?,
                }
            }
        }
        Ok(())
    }
}
