//! Arithmetic on a wave's lanes. What has no instructions here is done by the interpreter's own row loop.

use super::{Doubt, Translator};
use crate::LANES;
use crate::arithmetic::{self, Handlers};
use crate::native::frame::{FIRST_RESULT_ROW, field, row_at};
use crate::native::instruction::{Instruction, Integer, Kind, Node, Space, Transfer};
use crate::select::Flushing;
use lazyhip_isa::ops::{Condition, FloatMode, Function, Op, Register, Type, Value};

/// The low and high words of three sources in one chunk, unless it has no active lane.
type Sources = Option<[[Node; 2]; 3]>;

impl Translator<'_> {
    pub(super) fn vector_op(&mut self, op: Op) {
        let level = self.setting.program.level;
        match op {
            Op::Compute { function, ty, dst, sources, mode } => {
                let (words, widths) = function.signature(ty);
                let sources = self.sources(sources, widths);
                let results = self.function(function, ty, mode, &sources);
                self.write_words(dst, words, &results);
            }
            Op::CompareLanes { condition, ty, dst, a, b, flush } => {
                let mut sources = self.sources([a, b, Value::ZERO], [ty.words(), ty.words(), 0]);
                self.flush_sources(&mut sources, ty, if flush { 2 } else { 0 });
                let flags = self.each_chunk(|this, chunk| match sources[chunk] {
                    Some([a, b, _]) => this.compare_lanes(condition, ty, [a, b]),
                    None => this.no_lanes(),
                });
                self.write_flags(dst, &flags);
            }
            Op::Classify { ty, dst, value, classes } => {
                let sources = self.sources([value, classes, Value::ZERO], [ty.words(), 1, 0]);
                self.call(arithmetic::classify(level, ty), &sources);
                self.write_given_flags(Some(dst));
            }
            Op::Select { dst, condition, if_set, if_clear } => {
                for chunk in 0..self.chunks {
                    let (mask, [if_set, if_clear]) =
                        (self.flags(condition, chunk), [if_set, if_clear].map(|it| self.vector(it, chunk)));
                    let chosen = self.graph.select(mask, if_set, if_clear);
                    self.write(dst, chunk, chosen);
                }
            }
            Op::Carry { subtract, dst, carry_out, a, b, carry_in } => {
                let carries = self.each_chunk(|this, chunk| {
                    let ([a, b], carry_in) =
                        ([a, b].map(|it| this.vector(it, chunk)), carry_in.map(|it| this.flags(it, chunk)));
                    let (result, carry) = this.carry(subtract, a, b, carry_in);
                    this.write(dst, chunk, result);
                    carry
                });
                carry_out.into_iter().for_each(|carry_out| self.write_flags(carry_out, &carries));
            }
            Op::MultiplyWide { signed, dst, carry_out, a, b, c } => {
                let sources = self.sources([a, b, c], [1, 1, 2]);
                let results = match carry_out {
                    Some(_) => self.call(arithmetic::multiply_wide(level, signed, true), &sources),
                    None => self
                        .map_sources(&sources, |this, sources| Some(this.multiply_wide(signed, sources)))
                        .unwrap_or_default(),
                };
                self.write_words(dst, 2, &results);
                self.write_given_flags(carry_out);
            }
            Op::DivideScale { ty, dst, scaled, sources, flush } => {
                let mut sources = self.sources(sources, [ty.words(); 3]);
                self.flush_sources(&mut sources, ty, if flush { 3 } else { 0 });
                let mut results = self.call(arithmetic::division_scale(level, ty), &sources);
                results.iter_mut().filter(|_| flush).for_each(|words| *words = self.flush(ty, *words));
                self.write_words(dst, ty.words(), &results);
                self.write_given_flags(scaled);
            }
            Op::DivideFma { ty, dst, scaled, sources, flush } => {
                let mut sources = self.sources(sources, [ty.words(); 3]);
                self.flush_sources(&mut sources, ty, if flush { 3 } else { 0 });
                let (mut results, mut inexact) =
                    (self.function(Function::Fma, ty, FloatMode::default(), &sources), Vec::new());
                for (chunk, [.., addend]) in
                    sources.into_iter().enumerate().filter_map(|(chunk, it)| Some((chunk, it?)))
                {
                    let scaled = self.flags(scaled, chunk);
                    inexact.push((chunk, self.scale_quotient(ty, &mut results[chunk], addend[0], scaled)));
                }
                self.require_no_lane(inexact, Doubt::Operation);
                results.iter_mut().filter(|_| flush).for_each(|words| *words = self.flush(ty, *words));
                self.write_words(dst, ty.words(), &results);
            }
            _ => unreachable!("{op:?} is not arithmetic on lanes"),
        }
    }

    fn sources(&mut self, values: [Value; 3], widths: [u16; 3]) -> Vec<Sources> {
        self.each_chunk(|this, chunk| {
            this.is_occupied(chunk).then(|| {
                let mut read = |index: usize, word| {
                    if word < widths[index] {
                        this.vector(values[index].word(word), chunk)
                    } else {
                        Node::NONE
                    }
                };
                [0, 1, 2].map(|index| [read(index, 0), read(index, 1)])
            })
        })
    }

    fn map_sources(
        &mut self,
        sources: &[Sources],
        mut of: impl FnMut(&mut Self, [[Node; 2]; 3]) -> Option<[Node; 2]>,
    ) -> Option<Vec<[Node; 2]>> {
        let unused = [self.every_lane(0); 2];
        sources.iter().map(|sources| sources.map_or(Some(unused), |sources| of(self, sources))).collect()
    }

    fn flush_sources(&mut self, sources: &mut [Sources], ty: Type, count: usize) {
        let flushed = sources.iter_mut().flatten().flat_map(|sources| &mut sources[..count]);
        flushed.filter(|words| words[0] != Node::NONE).for_each(|words| *words = self.flush(ty, *words));
    }

    fn write_words(&mut self, dst: Register, words: u16, results: &[[Node; 2]]) {
        for (chunk, result) in results.iter().enumerate() {
            (0..words).for_each(|word| self.write(dst.plus(word), chunk, result[usize::from(word)]));
        }
    }

    /// The low and high words of its result, for the chunks of these sources.
    pub(super) fn function(
        &mut self,
        function: Function,
        ty: Type,
        mode: FloatMode,
        sources: &[Sources],
    ) -> Vec<[Node; 2]> {
        let (mut sources, flushing) = (sources.to_vec(), Flushing::of(function, ty));
        self.flush_sources(&mut sources, flushing.source_type, if mode.flush { flushing.count } else { 0 });
        let results = self.map_sources(&sources, |this, sources @ [a, b, _]| match ty {
            _ if ty.is_float() || matches!(function, Function::Convert(_)) => {
                this.float_function(function, ty, mode.rounding, sources)
            }
            Type::U64 | Type::I64 => this.long_function(function, ty.is_signed(), a, b[0]),
            _ => this
                .integer_function(function, ty.is_signed(), sources.map(|words| words[0]))
                .map(|word| [word; 2]),
        });
        let mut results = results.unwrap_or_else(|| {
            self.call(arithmetic::function(self.setting.program.level, function, ty, true), &sources)
        });
        results
            .iter_mut()
            .filter(|_| mode.flush && flushing.has_result)
            .for_each(|words| *words = self.flush(ty, *words));
        results
    }

    pub(super) fn compare_lanes(&mut self, condition: Condition, ty: Type, sources: [[Node; 2]; 2]) -> Node {
        if ty.is_float() {
            self.compare_floats(condition, ty, sources)
        } else {
            self.compare_integers(condition, ty.is_signed(), ty.words() == 2, sources)
        }
    }

    fn multiply_wide(&mut self, is_signed: bool, [[a, _], [b, _], c]: [[Node; 2]; 3]) -> [Node; 2] {
        let (low, high) = (self.int(Integer::Mul, a, b), self.multiply_high(is_signed, a, b));
        let (low, carry) = self.carry(false, low, c[0], None);
        [low, self.carry(false, high, c[1], Some(carry)).0]
    }

    /// Gives the results of a row loop.
    fn call(&mut self, handlers: Handlers, sources: &[Sources]) -> Vec<[Node; 2]> {
        let bytes = 4 * self.graph.width;
        for (chunk, sources) in sources.iter().enumerate() {
            for (row, &word) in
                sources.iter().flatten().flatten().enumerate().filter(|(_, word)| **word != Node::NONE)
            {
                self.store_in_frame(
                    Transfer::Vector(bytes as u8),
                    row_at(row) + (chunk * bytes) as i32,
                    word,
                );
            }
        }
        self.graph.append(Instruction::new(Kind::Call(handlers.function.row_loop as usize), &[]));
        self.epochs[Space::Frame as usize] += 1;
        let mut result = |chunk, word| {
            self.load_from_frame(
                Transfer::Vector(bytes as u8),
                row_at(FIRST_RESULT_ROW + word) + (chunk * bytes) as i32,
            )
        };
        (0..sources.len()).map(|chunk: usize| [result(chunk, 0), result(chunk, 1)]).collect()
    }

    /// Writes the lane mask that the last row loop gave.
    fn write_given_flags(&mut self, dst: Option<Register>) {
        let Some(dst) = dst else { return };
        let flags = self.each_chunk(|this, chunk| {
            let first = chunk * this.graph.width;
            let word =
                this.load_from_frame(Transfer::Scalar(4), field!(work.masks) + 4 * (first / LANES) as i32);
            this.graph.unpack(word, first % LANES)
        });
        self.write_flags(dst, &flags);
    }
}
