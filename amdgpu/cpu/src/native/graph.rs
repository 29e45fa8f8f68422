//! A trace's instructions. Each pure one is made once, and only if it cannot be worked out or replaced by a simpler one.

use super::Map;
use super::instruction::Integer::{self, *};
use super::instruction::{Instruction, Kind, Node, Relation, Type, Unary};
use super::x86::{Opcode, opcodes};

/// The most lanes of a chunk.
pub const MAX_WIDTH: usize = 16;
pub type Constant = [u32; MAX_WIDTH];

/// A relation between two scalars.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Comparison(pub Relation, pub Type, pub Node, pub Node);

impl Comparison {
    pub fn negated(self) -> Self {
        Self(self.0.negated(), self.1, self.2, self.3)
    }
}

pub struct Graph {
    /// Each comes after its arguments, and those with effects are in their order.
    pub instructions: Vec<Instruction>,
    pub constants: Vec<Constant>,
    /// The lanes of a chunk.
    pub width: usize,
    /// The bits of each word or lane that may be set.
    ones: Vec<u32>,
    known: Map<Instruction, Node>,
    known_constants: Map<Constant, Node>,
}

impl std::ops::Index<Node> for Graph {
    type Output = Instruction;

    fn index(&self, node: Node) -> &Instruction {
        &self.instructions[node.index()]
    }
}

impl Graph {
    pub fn new(width: usize) -> Self {
        let (known, known_constants) = Default::default();
        let instructions = vec![Instruction::new(Kind::Nothing, &[])];
        Self { instructions, constants: Vec::new(), width, ones: vec![0], known, known_constants }
    }

    /// Whether masks have registers of their own. Otherwise each is a vector whose lanes are all ones or zero.
    pub fn has_avx512(&self) -> bool {
        self.width == MAX_WIDTH
    }

    /// A new instruction, even if there is one like it.
    pub fn append(&mut self, instruction: Instruction) -> Node {
        self.ones.push(self.ones_of(instruction));
        self.instructions.push(instruction);
        Node(self.instructions.len() as u32 - 1)
    }

    pub fn pure(&mut self, kind: Kind, arguments: &[Node]) -> Node {
        let instruction = Instruction::new(kind, arguments);
        self.known.get(&instruction).copied().unwrap_or_else(|| {
            let node = self.append(instruction);
            self.known.insert(instruction, node);
            node
        })
    }

    pub fn ones(&self, node: Node) -> u32 {
        self.ones[node.index()]
    }

    /// For a word of which more is known than its instruction shows.
    pub fn limit_ones(&mut self, node: Node, ones: u32) {
        self.ones[node.index()] &= ones;
    }

    fn ones_of(&self, Instruction { kind, arguments: [a, b, c, _] }: Instruction) -> u32 {
        match (kind, self.uniform_constant(b)) {
            (Kind::Integer(_, Type::Long | Type::Mask), _) => u32::MAX,
            (Kind::Number(bits), _) => bits as u32,
            (Kind::Lanes(index), _) => self.constants[index as usize].iter().fold(0, |all, lane| all | lane),
            (Kind::Integer(And, _), _) => self.ones(a) & self.ones(b),
            (Kind::Integer(Or | Xor, _), _) => self.ones(a) | self.ones(b),
            (Kind::Integer(ShiftLeft, _), Some(by)) => self.ones(a).wrapping_shl(by as u32),
            (Kind::Integer(ShiftRight, _), Some(by)) => self.ones(a).wrapping_shr(by as u32),
            (Kind::Select, _) => self.ones(b) | self.ones(c),
            (Kind::Splat, _) => self.ones(a),
            (Kind::Simd(opcodes::WIDEN_HALF_WORDS, _), _) => 0xffff,
            (Kind::Test(..), _) => 1,
            _ => u32::MAX,
        }
    }

    pub fn number(&mut self, bits: u64) -> Node {
        self.pure(Kind::Number(bits), &[])
    }

    pub fn lanes(&mut self, mut lane: impl FnMut(usize) -> u32) -> Node {
        let lanes = std::array::from_fn(|index| lane(index % self.width));
        self.known_constants.get(&lanes).copied().unwrap_or_else(|| {
            self.constants.push(lanes);
            let node = self.pure(Kind::Lanes(self.constants.len() as u32 - 1), &[]);
            self.known_constants.insert(lanes, node);
            node
        })
    }

    pub fn all_ones(&self, ty: Type) -> u64 {
        match ty {
            Type::Word | Type::Vector => u32::MAX.into(),
            Type::Long => u64::MAX,
            Type::Mask => (1 << self.width) - 1,
        }
    }

    /// As many of these bits as the type has. A vector has them in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Node {
        let bits = bits & self.all_ones(ty);
        match ty {
            Type::Word | Type::Long => self.number(bits),
            Type::Vector => self.lanes(|_| bits as u32),
            Type::Mask => self.pure(Kind::Mask(bits as u16), &[]),
        }
    }

    pub fn constant_lanes(&self, node: Node) -> Option<Constant> {
        if let Kind::Lanes(index) = self[node].kind { Some(self.constants[index as usize]) } else { None }
    }

    /// The bits of a constant scalar or mask, or those of every lane of a constant vector.
    pub fn uniform_constant(&self, node: Node) -> Option<u64> {
        match self[node].kind {
            Kind::Number(bits) => Some(bits),
            Kind::Mask(bits) => Some(bits.into()),
            _ => self
                .constant_lanes(node)
                .filter(|lanes| *lanes == [lanes[0]; MAX_WIDTH])
                .map(|lanes| lanes[0].into()),
        }
    }

    /// The word that every lane is known to have.
    pub fn uniform(&mut self, vector: Node) -> Option<Node> {
        match self[vector] {
            Instruction { kind: Kind::Splat, arguments: [word, ..] } => Some(word),
            _ => self.uniform_constant(vector).map(|bits| self.number(bits)),
        }
    }

    pub fn splat(&mut self, word: Node) -> Node {
        match self.uniform_constant(word) {
            Some(bits) => self.constant(Type::Vector, bits),
            None => self.pure(Kind::Splat, &[word]),
        }
    }

    /// The arguments of a node, if it is this function of that type. A constant comes second where the order is free.
    pub fn arguments_of(&self, node: Node, function: Integer, ty: Type) -> Option<(Node, Node)> {
        let Instruction { kind, arguments: [a, b, ..] } = self[node];
        (kind == Kind::Integer(function, ty)).then_some((a, b))
    }

    pub fn with_constant(&mut self, function: Integer, ty: Type, a: Node, bits: u64) -> Node {
        let b = self.constant(ty, bits);
        self.integer(function, ty, a, b)
    }

    pub fn not(&mut self, ty: Type, a: Node) -> Node {
        self.with_constant(Xor, ty, a, u64::MAX)
    }

    pub fn integer(&mut self, function: Integer, ty: Type, mut a: Node, mut b: Node) -> Node {
        if matches!(function, Add | Mul | And | Or | Xor) {
            let rank =
                |node: Node| (self.uniform_constant(node).is_some(), self[node].kind == Kind::Splat, node);
            (a, b) = if rank(a) > rank(b) { (b, a) } else { (a, b) };
        }
        if let (Some(a), Some(b)) = (self.constant_lanes(a), self.constant_lanes(b)) {
            return self.lanes(|lane| evaluate(function, ty, a[lane].into(), b[lane].into()) as u32);
        } else if let (Some(a), Some(b)) = (self.uniform_constant(a), self.uniform_constant(b)) {
            return self.constant(ty, evaluate(function, ty, a, b));
        } else if ty == Type::Vector
            && let (Some(a), Some(b)) = (self.uniform(a), self.uniform(b))
        {
            let word = self.integer(function, Type::Word, a, b);
            return self.splat(word);
        }
        self.simpler(function, ty, a, b).unwrap_or_else(|| self.pure(Kind::Integer(function, ty), &[a, b]))
    }

    fn simpler(&mut self, function: Integer, ty: Type, a: Node, b: Node) -> Option<Node> {
        let all = self.all_ones(ty);
        let negated = |this: &Self, node| {
            this.arguments_of(node, Xor, ty)
                .filter(|&(_, with)| this.uniform_constant(with) == Some(all))
                .map(|(of, _)| of)
        };
        Some(match (function, self.uniform_constant(b)) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftSigned, Some(0)) | (Mul, Some(1)) => a,
            (And | Mul, Some(0)) => b,
            (And, Some(bits)) if bits == all => a,
            (Or, Some(bits)) if bits == all => b,
            (Xor, Some(bits)) if bits == all => negated(self, a)?,
            (Sub, Some(bits)) => self.with_constant(Add, ty, a, bits.wrapping_neg()),
            (Mul, Some(bits)) if bits.is_power_of_two() => {
                self.with_constant(ShiftLeft, ty, a, bits.ilog2().into())
            }
            (And | ShiftRight, Some(bits)) if matches!(ty, Type::Word | Type::Vector) => {
                self.simpler_field(function, ty, a, bits as u32)?
            }
            (ShiftSigned, Some(_)) if ty != Type::Long && self.ones(a) >> 31 == 0 => {
                self.integer(ShiftRight, ty, a, b)
            }
            (And | Or, _) if a == b => a,
            (Sub | Xor, _) if a == b => self.constant(ty, 0),
            (And, _) if ty == Type::Mask && self.is_subset(a, b) => a,
            (And, _) if ty == Type::Mask && self.is_subset(b, a) => b,
            (And, None) => {
                let (of, other) = negated(self, a).map(|of| (of, b)).or(negated(self, b).map(|of| (of, a)))?;
                self.pure(Kind::Integer(AndNot, ty), &[of, other])
            }
            _ => return None,
        })
    }

    /// Takes a field straight from what put it into a word, as packed halves are.
    fn simpler_field(&mut self, function: Integer, ty: Type, word: Node, bits: u32) -> Option<Node> {
        let read = if function == And { bits } else { u32::MAX.wrapping_shl(bits) };
        let holder = |&word: &Node| {
            let (a, b) = self.arguments_of(word, Or, ty)?;
            [(a, b), (b, a)]
                .into_iter()
                .find(|&(_, other)| self.ones(other) & read == 0)
                .map(|(part, _)| part)
        };
        // The chain is as long as the kernel makes it, so it must not be followed on the stack.
        let part = std::iter::successors(Some(word), holder).last()?;
        if self.ones(part) & read == 0 {
            Some(self.constant(ty, 0))
        } else if function == And && self.ones(word) & !read == 0 {
            Some(word)
        } else if part != word {
            Some(self.with_constant(function, ty, part, bits.into()))
        } else {
            let (part, by) = self.arguments_of(word, ShiftLeft, ty)?;
            let is_undone = function == ShiftRight && self.uniform_constant(by) == Some(bits.into());
            is_undone.then(|| self.with_constant(And, ty, part, u32::MAX.wrapping_shr(bits).into()))
        }
    }

    /// Whether one mask is known to have no lane that another lacks.
    pub fn is_subset(&self, part: Node, whole: Node) -> bool {
        self.is_subset_within(part, whole, 3)
    }

    fn is_subset_within(&self, part: Node, whole: Node, depth: u32) -> bool {
        let deeper = |part| depth > 0 && self.is_subset_within(part, whole, depth - 1);
        match (self[part].kind, self[whole].kind, self[part].arguments) {
            _ if part == whole => true,
            (Kind::Mask(part), Kind::Mask(whole), _) => part & !whole == 0,
            (Kind::Integer(And, _), _, [a, b, ..]) => deeper(a) || deeper(b),
            (Kind::Integer(AndNot, _), _, [_, b, ..]) => deeper(b),
            _ => false,
        }
    }

    pub fn unary(&mut self, function: Unary, ty: Type, a: Node) -> Node {
        let Some(bits) = self.uniform_constant(a) else { return self.pure(Kind::Unary(function, ty), &[a]) };
        let unused = if ty == Type::Long { 0 } else { 32 };
        self.number(match function {
            Unary::CountOnes => bits.count_ones().into(),
            Unary::LeadingZeros => (bits.leading_zeros() - unused).into(),
            Unary::TrailingZeros => bits.trailing_zeros().min(64 - unused).into(),
            Unary::LowWord => u64::from(bits as u32),
            Unary::SignExtend => i64::from(bits as i32) as u64,
        })
    }

    pub fn join(&mut self, [low, high]: [Node; 2]) -> Node {
        if let Some((long, by)) = self.arguments_of(high, ShiftRight, Type::Long)
            && self.uniform_constant(by) == Some(32)
            && self[low] == Instruction::new(Kind::Unary(Unary::LowWord, Type::Long), &[long])
        {
            return long;
        }
        let high = self.with_constant(ShiftLeft, Type::Long, high, 32);
        self.integer(Or, Type::Long, low, high)
    }

    pub fn split(&mut self, long: Node) -> [Node; 2] {
        [self.unary(Unary::LowWord, Type::Long, long), self.with_constant(ShiftRight, Type::Long, long, 32)]
    }

    /// That a word is not zero.
    pub fn nonzero(&mut self, word: Node) -> Comparison {
        let Instruction { kind, arguments: [a, b, if_so, if_not] } = self[word];
        match (kind, self.uniform_constant(if_so), self.uniform_constant(if_not)) {
            (Kind::Test(relation, ty), ..) | (Kind::Choose(relation, ty), Some(1..), Some(0)) => {
                Comparison(relation, ty, a, b)
            }
            _ => Comparison(Relation::NotEqual, Type::Word, word, self.number(0)),
        }
    }

    /// Its outcome, if that is known.
    pub fn outcome(&self, Comparison(relation, ty, a, b): Comparison) -> Option<bool> {
        let (a, b) = if a == b { (0, 0) } else { (self.uniform_constant(a)?, self.uniform_constant(b)?) };
        Some(relation.holds(ty, a, b))
    }

    pub fn test(&mut self, comparison @ Comparison(relation, ty, a, b): Comparison) -> Node {
        match self.outcome(comparison) {
            Some(holds) => self.number(holds.into()),
            None => self.pure(Kind::Test(relation, ty), &[a, b]),
        }
    }

    pub fn choose(
        &mut self,
        comparison @ Comparison(relation, ty, a, b): Comparison,
        if_so: Node,
        if_not: Node,
    ) -> Node {
        match self.outcome(comparison) {
            Some(true) => if_so,
            None if if_so != if_not => self.pure(Kind::Choose(relation, ty), &[a, b, if_so, if_not]),
            _ => if_not,
        }
    }

    pub fn simd(&mut self, opcode: Opcode, arguments: &[Node]) -> Node {
        self.pure(Kind::Simd(opcode, 0), arguments)
    }

    pub fn select(&mut self, mask: Node, if_set: Node, if_clear: Node) -> Node {
        match (self.uniform_constant(mask), self.constant_lanes(if_set), self.constant_lanes(if_clear)) {
            (Some(0), ..) => if_clear,
            (Some(bits), ..) if bits == self.all_ones(Type::Mask) => if_set,
            (Some(bits), Some(set), Some(clear)) => {
                self.lanes(|lane| if bits >> lane & 1 == 1 { set[lane] } else { clear[lane] })
            }
            _ if if_set == if_clear => if_set,
            _ => self.pure(Kind::Select, &[mask, if_set, if_clear]),
        }
    }

    /// Of two vectors' lanes as integers.
    pub fn compare(&mut self, relation: Relation, a: Node, b: Node) -> Node {
        use Relation::*;
        let constants = if a == b {
            Some(Default::default())
        } else {
            self.constant_lanes(a).zip(self.constant_lanes(b))
        };
        if let Some((a, b)) = constants {
            let holds =
                |lane: usize| u64::from(relation.holds(Type::Word, a[lane].into(), b[lane].into())) << lane;
            return self.constant(Type::Mask, (0..MAX_WIDTH).map(holds).sum());
        } else if self.has_avx512() {
            let (opcode, predicate) = opcodes::integer_comparison(relation);
            return self.pure(Kind::Compare(opcode, predicate), &[a, b]);
        }
        match relation {
            Equal => self.pure(Kind::Compare(opcodes::EQUAL, 0), &[a, b]),
            Greater => self.pure(Kind::Compare(opcodes::GREATER, 0), &[a, b]),
            Less => self.compare(Greater, b, a),
            Below | Above => {
                let [a, b] = [a, b].map(|lanes| self.with_constant(Xor, Type::Vector, lanes, 1 << 31));
                self.compare(if relation == Below { Less } else { Greater }, a, b)
            }
            _ => {
                let opposite = self.compare(relation.negated(), a, b);
                self.not(Type::Mask, opposite)
            }
        }
    }

    /// A vector with all ones in the lanes of a mask.
    pub fn ones_in(&mut self, mask: Node) -> Node {
        match self.uniform_constant(mask) {
            Some(bits) => self.lanes(|lane| (bits as u32 >> lane & 1).wrapping_neg()),
            None => self.pure(Kind::Ones, &[mask]),
        }
    }

    pub fn bits(&mut self, mask: Node) -> Node {
        match self.uniform_constant(mask) {
            Some(bits) => self.number(bits),
            None => self.pure(Kind::Bits, &[mask]),
        }
    }

    /// The mask that has a word's bits from `first` on.
    pub fn unpack(&mut self, word: Node, first: usize) -> Node {
        if let Some(bits) = self.uniform_constant(word) {
            return self.constant(Type::Mask, bits >> first);
        } else if self.has_avx512() {
            let bits = self.with_constant(ShiftRight, Type::Word, word, first as u64);
            return self.pure(Kind::Unpack, &[bits]);
        }
        let (words, bits) = (self.splat(word), self.lanes(|lane| 1 << (first + lane)));
        let kept = self.integer(And, Type::Vector, words, bits);
        self.compare(Relation::Equal, kept, bits)
    }
}

fn evaluate(function: Integer, ty: Type, a: u64, b: u64) -> u64 {
    let (by, signed) = if ty == Type::Long { (b % 64, a as i64) } else { (b % 32, i64::from(a as i32)) };
    match function {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        And => a & b,
        AndNot => !a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << by,
        ShiftRight => a >> by,
        ShiftSigned => (signed >> by) as u64,
    }
}
