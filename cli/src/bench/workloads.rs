//! The launches that are timed, each of which leaves a result to check. The arguments follow kernels/kernels.hip.

use anyhow::{Result, ensure};

use super::kernels::{ADD, Kernels, Order, SUM};
use super::owners::Array;
use crate::library::Handle;

/// The launches of one round.
pub const BATCH: usize = 100;

/// The least that a launch can do and leave a mark: one thread adds 1 to a count.
pub struct Counter<'a> {
    kernels: &'a Kernels<'a>,
    count_and_step: Array<'a, f32>,
}

impl<'a> Counter<'a> {
    pub fn new(kernels: &'a Kernels) -> Result<Self> {
        Ok(Self { kernels, count_and_step: kernels.library.array_of(&[0.0, 1.0])? })
    }

    pub fn launch(&self, stream: Handle) -> Result<()> {
        let [count, step] = [0, 1].map(|index| self.count_and_step.address_of(index));
        // SAFETY: adds one single float. Freeing the array waits for the device.
        unsafe { self.kernels.launch(ADD, 1, [count, step, count, 1, 0, 1], stream, Order::Plain) }
    }

    /// Checks that so many launches have run, one after another.
    pub fn expect(&self, launches: usize) -> Result<()> {
        let mut found = [0.0; 2];
        self.count_and_step.read_into(&mut found)?;
        ensure!(found[0] == launches as f32, "wrong result: {launches} launches counted to {}", found[0]);
        Ok(())
    }
}

/// A batch of launches that gain by overlapping: each keeps one wave busy with a sum of its own.
pub struct NarrowSums<'a> {
    kernels: &'a Kernels<'a>,
    words: Array<'a, u32>,
    /// For each launch its partial sum, its barrier's counter and its total.
    scratch: Array<'a, [u64; 3]>,
}

impl<'a> NarrowSums<'a> {
    const WORDS: u64 = 1 << 16;
    const TOTAL: u64 = Self::WORDS * (Self::WORDS - 1) / 2;
    const THREADS: u32 = 32;

    pub fn new(kernels: &'a Kernels) -> Result<Self> {
        let words = kernels.library.array_of(&Vec::from_iter(0..Self::WORDS as u32))?;
        Ok(Self { kernels, words, scratch: kernels.library.array_of(&[[0; 3]; BATCH])? })
    }

    pub fn launch_all(&self, stream: Handle, order: Order) -> Result<()> {
        let (words, threads) = (self.words.address_of(0), Self::THREADS);
        (0..BATCH).try_for_each(|launch| {
            let [partial, counter, total] = [0, 8, 16].map(|offset| self.scratch.address_of(launch) + offset);
            let arguments = [words, 0, Self::WORDS / 4, 0, partial, counter, total, 1, threads.into()];
            // SAFETY: a grid of one block needs no cooperative launch. Freeing an array waits for the device.
            unsafe { self.kernels.launch(SUM, threads, arguments, stream, order) }
        })
    }

    pub fn expect_totals(&self) -> Result<()> {
        let mut scratch = [[0; 3]; BATCH];
        self.scratch.read_into(&mut scratch)?;
        let wrong = scratch.iter().filter(|[.., total]| *total != Self::TOTAL).count();
        ensure!(wrong == 0, "wrong result: {wrong} of {BATCH} sums");
        Ok(())
    }
}
