//! Lifts matrix instructions: to `mma` where the GPU's tensor cores can compute them, and else to plain arithmetic.

mod elements;
mod plain;
mod tensor_cores;

use super::Lifter;
use crate::ir::Id;
use lazyhip_isa::ops::{Matrix, Register};

impl Lifter {
    pub(super) fn matrix(&mut self, matrix: &Matrix) {
        let result = match tensor_cores::Plan::of(matrix, self.architecture) {
            Some(plan) => self.multiply_on_tensor_cores(matrix, &plan),
            None => self.multiply_plainly(matrix),
        };
        let words = matrix.storage[2].words();
        self.each_lane(|this| {
            let own = &result[usize::from(this.half * words)..];
            (0..words).zip(own).for_each(|(index, &word)| this.set(matrix.dst.plus(index), word));
        });
    }

    /// For each lane of the thread, the words from `first` on.
    fn operand(&mut self, first: Register, words: u16) -> Vec<Vec<Id>> {
        self.each_lane(|this| (0..words).map(|index| this.raw(first.plus(index).into())).collect())
    }
}
