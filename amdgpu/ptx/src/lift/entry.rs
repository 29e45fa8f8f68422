//! Initialises the registers that a kernel starts with, from CUDA's thread and block indices.

use super::Lifter;
use crate::ir::{Id, Kind, Op, Special};
use crate::parameters::RECIPROCAL_BITS;
use crate::{GridMapping, Layout, WARP};
use lazyhip_isa::launch::{InitialScalar, InitialState};
use lazyhip_isa::ops::Function::Min;
use lazyhip_isa::ops::Type::{U32, U64};
use lazyhip_isa::ops::{Condition, EXEC, Register};

const AXES: [u8; 3] = [0, 1, 2];
/// The width of each coordinate, where they share a register.
const PACKED_BITS: u64 = 10;

/// Where a lane is in its workgroup.
struct Position {
    coordinates: [Id; 3],
    /// Whether it is one of the workgroup's threads, and not one that fills up a wave.
    exists: Id,
}

impl Lifter {
    pub(super) fn start(&mut self, state: &InitialState, layout: Layout, mapping: GridMapping) {
        let (block, is_in_grid) = if mapping.folded_grid {
            self.unfold_grid(layout)
        } else {
            (self.on_each_axis(Special::BlockIdx), self.predicate(true))
        };
        let sizes = AXES.map(|axis| match (mapping.flat_blocks, self.lanes()) {
            (true, _) => self.threads_on(axis, block[usize::from(axis)], layout),
            (false, 1) => self.special(Special::BlockDim(axis)),
            (false, _) => self.parameter(layout.block_size(axis)),
        });
        let thread = if mapping.flat_blocks || self.lanes() == 2 {
            self.special(Special::ThreadNumber)
        } else {
            let coordinates = self.on_each_axis(Special::ThreadIdx);
            self.linear(coordinates, sizes)
        };
        let positions = self.each_lane(|this| this.position(thread, sizes, layout, mapping));

        let temporaries = state.trap_temporaries.iter().map(|&(number, initial)| (number.into(), initial));
        for (number, initial) in (0..).zip(state.scalars.iter().copied()).chain(temporaries) {
            let mut half = |op, word: u8| {
                let address = self.op(op, &[]);
                self.halves(address)[usize::from(word)]
            };
            let word = match initial {
                InitialScalar::KernargAddress { word } => half(Op::ParameterAddress(0), word),
                InitialScalar::PacketAddress { word } => half(Op::ParameterAddress(layout.packet()), word),
                InitialScalar::QueueAddress { word } => half(Op::Parameter(Kind::Pair, layout.queue()), word),
                InitialScalar::Argument { word } => self.parameter(4 * u32::from(word)),
                InitialScalar::Constant(bits) => self.word(bits),
                InitialScalar::BlockIndex { axis } => block[usize::from(axis)],
                InitialScalar::BlockYz { has_z: false } => block[1],
                InitialScalar::BlockYz { has_z: true } => {
                    let z = self.with(Op::ShiftLeft, block[2], 16);
                    self.or(block[1], z)
                }
                InitialScalar::WaveNumber => {
                    let wave = self.wave_number(thread);
                    self.with(Op::ShiftLeft, wave, 25)
                }
                InitialScalar::BlockInfo => self.block_info(thread, sizes),
            };
            self.set(Register::Scalar(number), word);
        }
        self.registers[EXEC.plus(1).slot()] = self.word(0);
        self.each_lane(|this| {
            let Position { coordinates, exists } = positions[usize::from(this.half)];
            this.set_coordinates(state, coordinates);
            let exists = this.and(is_in_grid, exists);
            let mask = this.op(Op::Ballot, &[exists]);
            this.set(EXEC.plus(this.half), mask);
        });
    }

    fn position(&mut self, thread: Id, sizes: [Id; 3], layout: Layout, mapping: GridMapping) -> Position {
        let (mut number, exists) = (thread, self.predicate(true));
        if self.lanes() == 2 {
            let before = self.with(Op::And, number, !u64::from(WARP - 1));
            let (lower, first) = (self.op(Op::Add, &[number, before]), WARP * u32::from(self.half));
            number = self.with(Op::Add, lower, first.into());
        } else if !mapping.flat_blocks {
            return Position { coordinates: self.on_each_axis(Special::ThreadIdx), exists };
        }
        if mapping.flat_blocks {
            let count = self.volume(sizes);
            let exists = self.compare(Condition::LESS, U32, number, count);
            return Position { coordinates: self.coordinates(number, sizes, None), exists };
        }
        let values = self.coordinates(number, sizes, Some(layout));
        let coordinates = AXES.map(|axis| self.op(Op::Coordinate(axis), &[values[usize::from(axis)]]));
        Position { coordinates, exists }
    }

    fn set_coordinates(&mut self, state: &InitialState, coordinates: [Id; 3]) {
        let mut packed = self.word(0);
        for (axis, coordinate) in (0..state.thread_axes).zip(coordinates) {
            if state.packs_thread_axes {
                let field = self.with(Op::ShiftLeft, coordinate, PACKED_BITS * u64::from(axis));
                packed = self.or(packed, field);
                self.set(Register::Vector(0), packed);
            } else {
                self.set(Register::Vector(axis), coordinate);
            }
        }
    }

    fn on_each_axis(&mut self, special: fn(u8) -> Special) -> [Id; 3] {
        AXES.map(|axis| self.special(special(axis)))
    }

    fn parameter(&mut self, offset: u32) -> Id {
        self.op(Op::Parameter(Kind::Word, offset), &[])
    }

    fn volume(&mut self, [x, y, z]: [Id; 3]) -> Id {
        let area = self.op(Op::Mul, &[x, y]);
        self.op(Op::Mul, &[area, z])
    }

    /// The linear index of a point in a box, with x varying fastest.
    fn linear(&mut self, point: [Id; 3], sizes: [Id; 3]) -> Id {
        [1, 0].into_iter().fold(point[2], |number, axis| {
            let start = self.op(Op::Mul, &[number, sizes[axis]]);
            self.op(Op::Add, &[start, point[axis]])
        })
    }

    /// The inverse of [`linear`](Self::linear). The reciprocals of a whole workgroup's sizes are in the parameters, so
    /// with their layout no division is needed.
    fn coordinates(&mut self, mut number: Id, sizes: [Id; 3], whole_workgroup: Option<Layout>) -> [Id; 3] {
        let [x, y] = [0, 1].map(|axis: u8| {
            let size = sizes[usize::from(axis)];
            let rows = match whole_workgroup {
                Some(layout) => {
                    let reciprocal = self.parameter(layout.reciprocal(axis));
                    let scaled = self.op(Op::Mul, &[number, reciprocal]);
                    self.with(Op::ShiftRight { signed: false }, scaled, RECIPROCAL_BITS.into())
                }
                None => self.op(Op::Divide, &[number, size]),
            };
            let before = self.op(Op::Mul, &[rows, size]);
            self.op(Op::Sub, &[std::mem::replace(&mut number, rows), before])
        });
        [x, y, number]
    }

    /// This workgroup's coordinates in the program's grid, and whether it lies within that grid.
    fn unfold_grid(&mut self, layout: Layout) -> ([Id; 3], Id) {
        let [point, sizes] = [Special::BlockIdx, Special::GridDim]
            .map(|special: fn(u8) -> Special| self.on_each_axis(special).map(|word| self.widen(word)));
        let number = self.linear(point, sizes);
        let counts = AXES.map(|axis| self.parameter(layout.blocks(axis))).map(|word| self.widen(word));
        let block = self.coordinates(number, counts, None);
        let exists = self.compare(Condition::LESS, U64, block[2], counts[2]);
        (block.map(|pair| self.op(Op::Low, &[pair])), exists)
    }

    /// As [`Launch::threads_of`](lazyhip_isa::launch::Launch::threads_of).
    fn threads_on(&mut self, axis: u8, block: Id, layout: Layout) -> Id {
        let (size, work_items) =
            (self.parameter(layout.block_size(axis)), self.parameter(layout.work_items(axis)));
        let before = self.op(Op::Mul, &[block, size]);
        let remaining = self.op(Op::Sub, &[work_items, before]);
        self.compute(Min, U32, &[size, remaining])
    }

    /// In its workgroup.
    fn wave_number(&mut self, thread: Id) -> Id {
        let first = self.with_first_lane(thread);
        self.with(Op::Divide, first, WARP.into())
    }

    fn block_info(&mut self, thread: Id, sizes: [Id; 3]) -> Id {
        let (wave, count, lanes) =
            (self.wave_number(thread), self.volume(sizes), self.isa.wave_size.lanes() as u64);
        let rounded = self.with(Op::Add, count, lanes - 1);
        let waves = self.with(Op::Divide, rounded, lanes);
        let is_first = self.compare_with(Condition::EQUAL, U32, wave, 0);
        let fields = [self.with(Op::ShiftLeft, wave, 6), self.pick(is_first, 1 << 31, 0)];
        fields.into_iter().fold(waves, |info, field| self.or(info, field))
    }
}
