//! A matrix product by shuffles and multiply-adds. Each lane computes its own sums, and adds their terms in order.

use std::array::from_fn;

use super::elements::type_of;
use crate::WARP;
use crate::ir::{Id, Kind, Op};
use crate::lift::Lifter;
use lazyhip_isa::ops::Function::*;
use lazyhip_isa::ops::Type::*;
use lazyhip_isa::ops::{Condition, Field, Format, Layout, Matrix, Register, Value};

/// The elements along that share a scale.
const SCALE_BLOCK: usize = 32;

/// A lane of the wave for each thread. It is a linear function of the bits of the thread's number, modulo 64.
type Sources = [usize; WARP as usize];

/// For each lane of a thread, a value for each slot.
type Elements = Vec<Vec<Id>>;

/// Where the threads find a row of `A`, or a column of `B`.
struct Line<'a> {
    layout: &'a Layout,
    /// The lanes of its first element.
    start: Sources,
    /// Its index.
    across: Sources,
}

struct Operands {
    factors: [Elements; 2],
    /// For each slot of a sparse `A`, which of its four elements it is.
    positions: Option<Elements>,
    scales: Option<[Elements; 2]>,
}

impl Lifter {
    /// The words of `D`, for one lane after the other.
    pub(super) fn multiply_plainly(&mut self, matrix: &Matrix) -> Vec<Id> {
        let (operands, storage) = (self.operands(matrix), &matrix.storage[2]);
        let (size, slots) = (usize::from(matrix.product.size), storage.layout.slots());
        let mut owners = vec![[0; 3]; self.isa.wave_size.lanes() * slots];
        for number in 0..usize::from(matrix.product.blocks) * size * size {
            let element @ [block, row, column] = [number / size / size, number / size % size, number % size];
            let place = storage.layout.place(block, column, row);
            owners[place.lane * slots + place.slot] = element;
        }
        let old = self.operand(matrix.dst, storage.words());
        let addends = match matrix.addend {
            Value::Register(first) => self.elements(first, matrix, 2),
            Value::Constant(bits) => self.each_lane(|this| this.constant_elements(bits, matrix, slots)),
        };
        let words = self.each_lane(|this| {
            let half = usize::from(this.half);
            let lane = |thread: usize| half * WARP as usize + thread;
            let sum = |slot: usize| {
                let owned: [_; WARP as usize] = from_fn(|thread| owners[lane(thread) * slots + slot]);
                let lines = [0, 1].map(|factor| {
                    let layout = &matrix.storage[factor].layout;
                    let copy = |thread| if matrix.has_copies { lane(thread) & !15 } else { 0 };
                    let across = owned.map(|element| element[1 + factor]);
                    let start = from_fn(|thread| {
                        layout.place(owned[thread][0], across[thread], 0).lane + copy(thread)
                    });
                    Line { layout, start, across }
                });
                this.sum(matrix, &operands, &lines, addends[half][slot])
            };
            let sums: Vec<_> = (0..slots).map(sum).collect();
            this.pack_sums(&sums, matrix, &old[half])
        });
        words.concat()
    }

    fn elements(&mut self, first: Register, matrix: &Matrix, index: usize) -> Elements {
        let (format, storage) = (matrix.product.formats[index], &matrix.storage[index]);
        self.operand(first, storage.words()).iter().map(|words| self.unpack(words, format, storage)).collect()
    }

    fn operands(&mut self, matrix: &Matrix) -> Operands {
        let fields = |this: &mut Self, Field { register, first_bit }, bits: u32, count: usize| {
            this.each_lane(|this| {
                let word = this.raw(register.into());
                (0..count as u32)
                    .map(|n| this.field(U32, word, u32::from(first_bit) + n * bits, bits))
                    .collect::<Vec<_>>()
            })
        };
        let scales = |this: &mut Self, field| {
            let codes = fields(this, field, 8, 1);
            codes.iter().map(|code| vec![this.compute(Widen(Format::Scale), F32, code)]).collect()
        };
        Operands {
            factors: [0, 1].map(|index| self.elements(matrix.factors[index], matrix, index)),
            positions: matrix.positions.map(|field| fields(self, field, 2, matrix.storage[0].layout.slots())),
            scales: matrix.scales.map(|both| both.map(|field| scales(self, field))),
        }
    }

    fn sum(&mut self, matrix: &Matrix, operands: &Operands, lines: &[Line; 2], addend: Id) -> Id {
        let ty = type_of(matrix.product.formats[2]);
        let mut total = match (ty, &operands.scales) {
            (I32, _) => self.word(0),
            // Scales can take a factor out of the range of `F32`.
            (_, Some(_)) => self.compute(Convert(F32), F64, &[addend]),
            _ => addend,
        };
        for term in 0..usize::from(matrix.product.terms()) {
            let [a, b] = self.factors_of(term, matrix, operands, lines);
            total = if ty == I32 {
                let product = self.op(Op::Mul, &[a, b]);
                self.op(Op::Add, &[total, product])
            } else {
                self.compute(Fma, if operands.scales.is_some() { F64 } else { ty }, &[a, b, total])
            };
        }
        match (ty, &operands.scales) {
            (I32, _) if matrix.saturates => self.compute(AddSaturating, I32, &[total, addend]),
            (I32, _) => self.op(Op::Add, &[total, addend]),
            (_, Some(_)) => self.compute(Convert(F64), F32, &[total]),
            _ => total,
        }
    }

    fn factors_of(
        &mut self,
        term: usize,
        matrix: &Matrix,
        operands: &Operands,
        lines: &[Line; 2],
    ) -> [Id; 2] {
        let ([a, b], [row, column]) = (&operands.factors, lines);
        let mut factors = [self.along(a, row, term); 2];
        factors[1] = match &operands.positions {
            None => self.along(b, column, term),
            Some(positions) => {
                let (position, first) =
                    (self.along(positions, row, term), self.along(b, column, term / 2 * 4));
                (1..4).fold(first, |otherwise, choice| {
                    let is_chosen = self.compare_with(Condition::EQUAL, U32, position, choice as u64);
                    let chosen = self.along(b, column, term / 2 * 4 + choice);
                    self.select(is_chosen, chosen, otherwise)
                })
            }
        };
        let Some(scales) = &operands.scales else { return factors };
        let first_lane = term / SCALE_BLOCK * usize::from(matrix.product.size);
        [0, 1].map(|index| {
            let scale = self.gather(&scales[index], 0, lines[index].across.map(|across| first_lane + across));
            let both = [factors[index], scale].map(|single| self.compute(Convert(F32), F64, &[single]));
            self.compute(Mul, F64, &both)
        })
    }

    /// The element of each thread's line that has this index.
    fn along(&mut self, elements: &Elements, line: &Line, index: usize) -> Id {
        let [first, place] = [0, index].map(|along| line.layout.place(0, 0, along));
        self.gather(elements, place.slot, line.start.map(|lane| (lane + 64 + place.lane - first.lane) % 64))
    }

    fn gather(&mut self, elements: &Elements, slot: usize, sources: Sources) -> Id {
        let half = sources[0] / WARP as usize;
        let is_one_half = sources.iter().all(|lane| lane / WARP as usize == half);
        let values: Vec<_> = (if is_one_half { &elements[half..=half] } else { elements })
            .iter()
            .map(|slots| slots[slot])
            .collect();
        let varying = self.weighted_lane(from_fn(|bit| ((64 + sources[1 << bit] - sources[0]) % 64) as u32));
        let lane = self.with(Op::Add, varying, sources[0] as u64);
        if self.graph[values[0]].kind == Kind::Word {
            return self.fetch(&values, lane);
        }
        let halves = [Op::Low, Op::High].map(|half| {
            let words: Vec<_> = values.iter().map(|&pair| self.op(half, &[pair])).collect();
            self.fetch(&words, lane)
        });
        self.op(Op::Pack, &halves)
    }
}
