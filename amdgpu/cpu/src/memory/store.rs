//! Vector stores.

use std::marker::PhantomData;

use super::chunks::{Element, Moves, Registers, move_chunks};
use super::route::{Mover, Window};
use super::{host, lane};
use crate::context::Context;
use crate::simd::{Chunk, Simd, each};
use crate::step::Step;
use crate::wave_group::WaveGroup;

/// Stores `N` elements from each lane. Only words come several at a time.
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

    #[inline(always)]
    unsafe fn in_memory_order(simd: impl Simd, registers: Registers<N>) -> [Chunk; N] {
        // SAFETY: the caller's promise; and both types are the same number of plain words.
        unsafe {
            if N == 1 { [*registers[0]; N] } else { std::mem::transmute_copy(&Self::take(simd, registers)) }
        }
    }
}

impl<E: Element, const N: usize> Moves<N> for Store<E, N> {
    const BYTES: u32 = size_of::<[E; N]>() as u32;
    const IS_LOAD: bool = false;

    #[inline(always)]
    unsafe fn lane(registers: Registers<N>, lane: usize, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { Self::write(address, each(|word| (*registers[word])[lane])) }
    }

    #[inline(always)]
    unsafe fn run(simd: impl Simd, registers: Registers<N>, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<E>() == 4 {
                for (index, chunk) in Self::in_memory_order(simd, registers).iter().enumerate() {
                    simd.store(host(address).cast::<Chunk>().add(index), chunk);
                }
            } else {
                host(address).cast::<[E; 8]>().write_unaligned(each(|lane| E::narrow((*registers[0])[lane])));
            }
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
        group: &mut WaveGroup,
        step: &Step,
        context: &mut Context,
        window: &Window,
    ) -> u32 {
        context.progressed = true;
        // SAFETY: the caller's promise.
        unsafe {
            let rows = each(
                #[inline(always)]
                |word| group.vectors.for_reading(simd, step.results[0] + word as u16, group.alive),
            );
            move_chunks::<Self, _, N>(simd, group, *window, rows);
        }
        0
    }
}
