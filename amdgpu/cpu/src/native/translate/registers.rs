//! What each register holds at this point of the trace.
//!
//! A write to some lanes makes a [`Kind::Select`] of the new value and the old. A read under the same `EXEC` looks
//! through that, and the next write replaces it, so the selection is computed only if the other lanes are ever needed.

use super::{Chunks, Translator};
use crate::LANES;
use crate::native::Map;
use crate::native::instruction::{Home, Instruction, Integer, Kind, Node, Space, Transfer, Type};
use lazyhip_isa::ops::{EXEC, Register, Value};

/// The most chunks of a wave.
const MAX_CHUNKS: usize = 8;
/// How deep in a scalar's logic the masks that it was made of are looked for.
const MAX_MASK_DEPTH: u32 = 3;

pub struct Registers {
    /// By [`index`]. A register that has not been touched has [`Node::NONE`].
    values: Vec<Node>,
    is_written: Vec<bool>,
    /// In the order of their first writes.
    pub written: Vec<Home>,
    /// The masks that each of these words was packed from.
    packed: Map<Node, Chunks>,
    /// Those of `EXEC`, unless it has changed since they were asked for.
    exec: Chunks,
}

impl Default for Registers {
    fn default() -> Self {
        let count = Register::SLOTS * MAX_CHUNKS;
        let (written, packed, exec) = Default::default();
        Self { values: vec![Node::NONE; count], is_written: vec![false; count], written, packed, exec }
    }
}

fn index(home: Home) -> usize {
    home.register.slot() * MAX_CHUNKS + usize::from(home.chunk)
}

impl Translator<'_> {
    /// In every lane.
    pub(super) fn current(&mut self, home: Home) -> Node {
        if self.registers.values[index(home)] == Node::NONE {
            self.registers.values[index(home)] = self.graph.pure(Kind::Input(home), &[]);
        }
        self.registers.values[index(home)]
    }

    pub(super) fn set(&mut self, register: Register, chunk: usize, value: Node) {
        let home = Home { register, chunk: chunk as u8 };
        self.registers.values[index(home)] = value;
        if !register.is_temporary() && !std::mem::replace(&mut self.registers.is_written[index(home)], true) {
            self.registers.written.push(home);
        }
        if [EXEC, EXEC.plus(1)].contains(&register) {
            self.registers.exec.clear();
        }
    }

    /// For when `EXEC` has been found to be this. That is no write.
    pub(super) fn assume_exec(&mut self, exec: u64) {
        for (word, register) in self.exec_registers().enumerate() {
            self.registers.values[index(Home { register, chunk: 0 })] =
                self.graph.constant(Type::Word, exec >> (32 * word));
        }
        self.registers.exec.clear();
    }

    /// One word of a scalar or a constant.
    pub(super) fn scalar(&mut self, value: Value) -> Node {
        match value {
            Value::Register(register) => self.current(Home { register, chunk: 0 }),
            Value::Constant(bits) => self.graph.constant(Type::Word, bits),
        }
    }

    pub(super) fn long(&mut self, value: Value) -> Node {
        let words = [0, 1].map(|word| self.scalar(value.word(word)));
        // A pointer that has just been loaded is loaded whole.
        if let Instruction {
            kind: Kind::Load { space: Space::Global, transfer, displacement, epoch },
            arguments,
        } = self.graph[words[0]]
            && (transfer, epoch) == (Transfer::Scalar(4), self.epochs[Space::Global as usize])
            && self.graph[words[1]]
                == (Instruction {
                    kind: Kind::Load {
                        space: Space::Global,
                        transfer,
                        displacement: displacement + 4,
                        epoch,
                    },
                    arguments,
                })
        {
            return self.load(Space::Global, Transfer::Scalar(8), displacement, &arguments);
        }
        self.graph.join(words)
    }

    /// As one scalar.
    pub(super) fn lane_mask(&mut self, value: Value) -> Node {
        if self.wave_size.lanes() > LANES { self.long(value) } else { self.scalar(value) }
    }

    /// `EXEC`, if it is known.
    pub(super) fn known_exec(&mut self) -> Option<u64> {
        let exec = self.lane_mask(EXEC.into());
        self.graph.uniform_constant(exec)
    }

    pub(super) fn exec(&mut self, chunk: usize) -> Node {
        if self.registers.exec.is_empty() {
            self.registers.exec = (0..self.chunks).map(|chunk| self.mask(EXEC.into(), chunk)).collect();
        }
        self.registers.exec[chunk]
    }

    /// Whether a chunk may have an active lane.
    pub(super) fn is_occupied(&mut self, chunk: usize) -> bool {
        let exec = self.exec(chunk);
        self.graph.uniform_constant(exec) != Some(0)
    }

    pub(super) fn each_chunk<T>(&mut self, mut of: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        (0..self.chunks).map(|chunk| of(self, chunk)).collect()
    }

    /// A chunk of a lane mask.
    fn mask(&mut self, value: Value, chunk: usize) -> Node {
        let first = chunk * self.graph.width;
        let word = self.scalar(value.word((first / LANES) as u16));
        self.mask_in(word, first % LANES, MAX_MASK_DEPTH)
    }

    /// Logic on masks that are still in the processor's mask registers stays there.
    fn mask_in(&mut self, word: Node, first: usize, depth: u32) -> Node {
        match self.graph[word] {
            _ if let Some(masks) = self.registers.packed.get(&word) => masks[first / self.graph.width],
            Instruction { kind: Kind::Integer(function, _), arguments: [a, b, ..] }
                if self.is_of_masks(word, depth) =>
            {
                let [a, b] = [a, b].map(|word| self.mask_in(word, first, depth - 1));
                self.graph.integer(function, Type::Mask, a, b)
            }
            _ => self.graph.unpack(word, first),
        }
    }

    fn is_of_masks(&self, word: Node, depth: u32) -> bool {
        use Integer::*;
        let Instruction { kind, arguments: [a, b, ..] } = self.graph[word];
        let is_logic = matches!(kind, Kind::Integer(And | AndNot | Or | Xor, Type::Word));
        self.registers.packed.contains_key(&word)
            || depth > 0 && is_logic && (self.is_of_masks(a, depth - 1) || self.is_of_masks(b, depth - 1))
    }

    /// A chunk of a lane mask, which is right in the active lanes.
    pub(super) fn flags(&mut self, value: Value, chunk: usize) -> Node {
        let (mask, exec) = (self.mask(value, chunk), self.exec(chunk));
        match self.graph.arguments_of(mask, Integer::And, Type::Mask) {
            Some((a, b)) if self.graph.is_subset(exec, b) => a,
            Some((a, b)) if self.graph.is_subset(exec, a) => b,
            _ => mask,
        }
    }

    /// The words of the lane mask that these make.
    pub(super) fn pack(&mut self, masks: &[Node]) -> Vec<Node> {
        let mut words = Vec::new();
        for masks in masks.chunks(LANES / self.graph.width) {
            let mut word = self.graph.number(0);
            for (chunk, &mask) in masks.iter().enumerate() {
                let bits = self.graph.bits(mask);
                let bits = self.graph.with_constant(
                    Integer::ShiftLeft,
                    Type::Word,
                    bits,
                    (chunk * self.graph.width) as u64,
                );
                word = self.graph.integer(Integer::Or, Type::Word, word, bits);
            }
            if self.graph.uniform_constant(word).is_none() {
                self.registers.packed.insert(word, masks.into());
            }
            words.push(word);
        }
        words
    }

    /// Writes a lane mask, in which inactive lanes give 0.
    pub(super) fn write_flags(&mut self, dst: Register, flags: &[Node]) {
        let masks = self.each_chunk(|this, chunk| {
            let exec = this.exec(chunk);
            this.graph.integer(Integer::And, Type::Mask, flags[chunk], exec)
        });
        (0..).zip(self.pack(&masks)).for_each(|(index, word)| self.set(dst.plus(index), 0, word));
    }

    /// A chunk of one word of a source, in every lane.
    pub(super) fn all_lanes(&mut self, value: Value, chunk: usize) -> Node {
        match value {
            Value::Register(register) if register.is_vector() => {
                self.current(Home { register, chunk: chunk as u8 })
            }
            _ => {
                let word = self.scalar(value);
                self.graph.splat(word)
            }
        }
    }

    /// Likewise, but it is right only in the active lanes.
    pub(super) fn vector(&mut self, value: Value, chunk: usize) -> Node {
        let (mut node, exec) = (self.all_lanes(value, chunk), self.exec(chunk));
        while let Instruction { kind: Kind::Select, arguments: [mask, new, ..] } = self.graph[node]
            && self.graph.is_subset(exec, mask)
        {
            node = new;
        }
        node
    }

    pub(super) fn vectors(&mut self, value: Value) -> Chunks {
        self.each_chunk(|this, chunk| this.vector(value, chunk))
    }

    /// Writes the active lanes of a chunk.
    pub(super) fn write(&mut self, register: Register, chunk: usize, mut value: Node) {
        if !self.is_occupied(chunk) {
            return;
        } else if !self.ignores_exec {
            let (mut old, exec) = (self.all_lanes(register.into(), chunk), self.exec(chunk));
            while let Instruction { kind: Kind::Select, arguments: [mask, _, older, _] } = self.graph[old]
                && self.graph.is_subset(mask, exec)
            {
                old = older;
            }
            value = self.graph.select(exec, value, old);
        }
        self.set(register, chunk, value);
    }
}
