//! Adds nodes to a graph, with constant folding and value numbering.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::{BasicBlock, Dominators, Exit, Graph, Id, Kind, Op, Special};
use lazyhip_isa::ops::{Condition, FloatMode, Function, Type};

/// Those of a store of four words that may be cut.
pub(super) const MAX_FOLDED_ARGUMENTS: usize = 8;

pub struct Builder {
    pub graph: Graph,
    pub dominators: Dominators,
    /// The block that nodes are added to.
    pub(super) at: usize,
    /// The [`origin`](super::Node::origin) that they get.
    pub origin: u32,
    facts: Facts,
    numbered: FxHashMap<(Op, [Option<Id>; 4]), Id>,
    /// The same for the few nodes that have more arguments.
    numbered_long: FxHashMap<(Op, Vec<Id>), Id>,
}

impl Builder {
    /// Starts from empty blocks. Their conditions are placeholders until [`branch_on`](Self::branch_on).
    pub fn new(blocks: Vec<BasicBlock>) -> Self {
        let graph = Graph { nodes: Vec::new(), blocks };
        let dominators = graph.dominators();
        let (facts, numbered, numbered_long) = Default::default();
        Self { graph, dominators, at: 0, origin: 0, facts, numbered, numbered_long }
    }

    pub(super) fn reserve(&mut self, nodes: usize) {
        self.graph.nodes.reserve(nodes);
        self.numbered.reserve(nodes);
    }

    /// Blocks are entered in their order, though one can go back to add to an earlier one.
    pub fn enter(&mut self, block: usize) {
        self.at = block;
    }

    /// Gives the current block's branch its condition.
    pub fn branch_on(&mut self, predicate: Id) {
        let predicate = self.op(Op::Copy, &[predicate]);
        let Exit::Branch { mut targets, divergent, .. } = self.graph.blocks[self.at].exit else { return };
        let condition = match self.graph.view(predicate) {
            (Op::Not, &[inner]) => {
                targets.reverse();
                inner
            }
            (Op::Undefined(_), _) => self.predicate(false),
            _ => predicate,
        };
        self.graph.blocks[self.at].exit = Exit::Branch { condition, targets, divergent };
        if self.graph.constant(condition).is_none() {
            self.facts.learn(&self.graph, targets[0], condition, false);
            self.facts.learn(&self.graph, targets[1], condition, true);
        }
    }

    /// The value of a predicate, if the branches on the way to `block` determine it.
    pub(super) fn known_in(&self, block: usize, predicate: Id) -> Option<bool> {
        let direct = |predicate| self.facts.value(&self.dominators, block, predicate);
        match self.graph.view(predicate) {
            (Op::Constant(_, bit), _) => Some(bit != 0),
            (Op::Not, &[inner]) => direct(inner).map(|value| !value),
            _ => direct(predicate),
        }
    }

    pub fn op(&mut self, op: Op, args: &[Id]) -> Id {
        // Nothing folds on an operation this long.
        let mut held = [Id(0); MAX_FOLDED_ARGUMENTS];
        if args.len() > held.len() {
            return self.number(op, args);
        }
        for (slot, &arg) in held.iter_mut().zip(args) {
            *slot = self.constant_if_known(arg);
        }
        let args = &mut held[..args.len()];
        if op.is_commutative() {
            args.sort_unstable_by_key(|&arg| (self.graph.constant(arg).is_some(), arg));
        }
        let id = self.fold(op, args).unwrap_or_else(|| self.number(op, args));
        self.constant_if_known(id)
    }

    fn constant_if_known(&mut self, id: Id) -> Id {
        let known = (self.graph[id].kind == Kind::Predicate).then(|| self.known_in(self.at, id)).flatten();
        known.map_or(id, |value| self.predicate(value))
    }

    pub(super) fn number(&mut self, op: Op, args: &[Id]) -> Id {
        if let (Op::FailIf(..), &[predicate]) = (op, args) {
            self.facts.learn(&self.graph, self.at, predicate, false);
        }
        if !op.is_pure() {
            let id = self.graph.append(self.at, op, args);
            self.graph.nodes[id.index()].origin = self.origin;
            return id;
        }
        let next = Id(self.graph.nodes.len() as u32);
        let known = if args.len() > 4 {
            self.numbered_long.entry((op, args.to_vec())).or_insert(next)
        } else {
            self.numbered.entry((op, std::array::from_fn(|index| args.get(index).copied()))).or_insert(next)
        };
        if *known != next && self.dominators.dominates(self.graph[*known].block, self.at) {
            return *known;
        }
        let id = self.graph.append(if args.is_empty() { 0 } else { self.at }, op, args);
        *known = id;
        id
    }

    pub fn constant(&mut self, kind: Kind, bits: u64) -> Id {
        self.number(Op::Constant(kind, bits & kind.ones()), &[])
    }

    pub fn predicate(&mut self, value: bool) -> Id {
        self.constant(Kind::Predicate, value.into())
    }

    pub fn word(&mut self, bits: impl Into<i64>) -> Id {
        self.constant(Kind::Word, bits.into() as u64)
    }

    pub fn special(&mut self, special: Special) -> Id {
        self.op(Op::Special(special), &[])
    }

    /// An operation on a value and a constant of the width that it calls for.
    pub fn with(&mut self, op: Op, value: Id, bits: u64) -> Id {
        let is_shift = matches!(op, Op::ShiftLeft | Op::ShiftRight { .. });
        let constant = self.constant(if is_shift { Kind::Word } else { self.graph[value].kind }, bits);
        self.op(op, &[value, constant])
    }

    pub fn not(&mut self, value: Id) -> Id {
        self.op(Op::Not, &[value])
    }

    pub fn negated_if(&mut self, negate: bool, predicate: Id) -> Id {
        if negate { self.not(predicate) } else { predicate }
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.op(Op::And, &[a, b])
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.op(Op::Or, &[a, b])
    }

    pub fn select(&mut self, predicate: Id, if_set: Id, if_clear: Id) -> Id {
        self.op(Op::Select, &[predicate, if_set, if_clear])
    }

    /// A choice between two constant words.
    pub fn pick(&mut self, predicate: Id, if_set: i64, if_clear: i64) -> Id {
        let (if_set, if_clear) = (self.word(if_set), self.word(if_clear));
        self.select(predicate, if_set, if_clear)
    }

    pub fn compare(&mut self, condition: Condition, ty: Type, a: Id, b: Id) -> Id {
        self.op(Op::Compare { condition, ty, flush: false }, &[a, b])
    }

    pub fn compare_with(&mut self, condition: Condition, ty: Type, value: Id, bits: u64) -> Id {
        self.with(Op::Compare { condition, ty, flush: false }, value, bits)
    }

    /// A function that rounds to nearest and keeps denormals.
    pub fn compute(&mut self, function: Function, ty: Type, args: &[Id]) -> Id {
        self.op(Op::Compute(function, ty, FloatMode::default()), args)
    }

    /// `bits` bits of a word, from bit `from` on.
    pub fn field(&mut self, ty: Type, word: Id, from: u32, bits: u32) -> Id {
        if !ty.is_signed() {
            let moved = self.with(Op::ShiftRight { signed: false }, word, from.into());
            return self.with(Op::And, moved, (1 << bits) - 1);
        }
        let (from, bits) = (self.word(from), self.word(bits));
        self.compute(Function::Extract, ty, &[word, from, bits])
    }

    /// The bit of a word that belongs to `lane`, as 0 or 1.
    pub fn bit_for(&mut self, word: Id, lane: Id) -> Id {
        let moved = self.op(Op::ShiftRight { signed: false }, &[word, lane]);
        self.with(Op::And, moved, 1)
    }

    /// Whether this bit of the thread's lane number is set.
    pub fn lane_has(&mut self, bit: usize) -> Id {
        let lane = self.special(Special::Lane);
        let masked = self.with(Op::And, lane, 1 << bit);
        self.compare_with(Condition::DIFFERENT, Type::U32, masked, 0)
    }

    /// The sum of the weights of the bits that are set in the thread's lane number.
    pub fn weighted_lane(&mut self, weights: [u32; 5]) -> Id {
        // Bits that move by the same distance are moved together.
        let mut moves = std::collections::BTreeMap::new();
        for (bit, weight) in (0_i32..).zip(weights) {
            for to in (0..32).filter(|to| weight >> to & 1 == 1) {
                *moves.entry(to - bit).or_insert(0) |= 1_u64 << bit;
            }
        }
        let (lane, zero) = (self.special(Special::Lane), self.word(0));
        moves.into_iter().fold(zero, |sum, (distance, mask)| {
            let shift = if distance < 0 { Op::ShiftRight { signed: false } } else { Op::ShiftLeft };
            let bits = self.with(Op::And, lane, mask);
            let term = self.with(shift, bits, distance.unsigned_abs().into());
            self.op(Op::Add, &[sum, term])
        })
    }

    /// `a - b` for unsigned words, but at least zero.
    pub fn saturating_sub(&mut self, a: Id, b: Id) -> Id {
        if self.graph.constant(b) == Some(0) {
            return a;
        }
        let larger = self.compute(Function::Max, Type::U32, &[a, b]);
        self.op(Op::Sub, &[larger, b])
    }

    /// The first `count` words of a node that has several.
    pub fn words(&mut self, node: Id, count: usize) -> Vec<Id> {
        (0..count as u8).map(|index| self.op(Op::Word(index), &[node])).collect()
    }

    /// Whether all of `bytes` bytes at `offset` lie in the workgroup's shared memory.
    pub fn fits_in_shared_memory(&mut self, offset: Id, bytes: u32) -> Id {
        let (size, zero) = (self.special(Special::SharedSize), self.word(0));
        let room = self.with(Op::Sub, size, u64::from(bytes) - 1);
        let room = self.compute(Function::Max, Type::I32, &[room, zero]);
        self.compare(Condition::LESS, Type::U32, offset, room)
    }

    pub fn halves(&mut self, pair: Id) -> [Id; 2] {
        [Op::Low, Op::High].map(|half| self.op(half, &[pair]))
    }

    pub fn widen(&mut self, word: Id) -> Id {
        self.op(Op::Extend { signed: false }, &[word])
    }
}
