//! Keeps track of where each value is, and moves values into and out of registers.
//!
//! A trace is one straight line, so the best value to spill is known: the one whose next use is furthest off.

use super::assembler::{Assembler, Operand, Operands, RAX};
use super::opcodes;
use crate::native::frame::{self, FRAME, SCALAR_SPILLS, VECTOR_SPILL_BYTES, field};
use crate::native::graph::{Graph, MAX_WIDTH};
use crate::native::instruction::{Home, Kind, Node, Type};
use crate::vectors::{row_offset, slot};
use crate::wave_group::ScalarRow;
use lazyhip_isa::ops::Register;

/// Any instruction may use these for a moment, as it may `rax`, `rcx` and `rdx`. The first is for AVX2 alone.
pub const SPARE_VECTOR: u8 = 15;
pub const SPARE_MASK: u8 = 7;
/// Those of `rbx`, `rbp`, `rsi`, `rdi` and `r8` to `r12` that a call keeps, and the others.
const KEPT_SCALARS: u32 = 0b1_0000_0010_1000;
const LOST_SCALARS: u32 = 0b0_1111_1100_0000;
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Scalar,
    Vector,
    Mask,
}

pub const FILES: [File; 3] = [File::Scalar, File::Vector, File::Mask];

/// The value in each register of each file.
pub type Holders = [[Node; 32]; 3];

/// The positions in the schedule at which a value is read, latest first, and whether each is in an exit.
pub type Uses = Vec<(u32, bool)>;

pub struct Allocator<'a> {
    pub code: Assembler,
    pub graph: &'a Graph,
    pub holders: Holders,
    pub uses: Vec<Uses>,
    pub position: u32,
    /// For each file, the registers that the current instruction needs.
    locked: [u32; 3],
    /// The offset in the frame of each value that has been spilled.
    spills: Vec<Option<i32>>,
    /// The inputs whose homes are out of date.
    is_homeless: Vec<bool>,
    /// For small values and for vectors: the offsets that are free again, and how many have ever been used.
    free_spills: [(Vec<i32>, usize); 2],
    pub has_overflowed: bool,
    /// The register that would save each of these values a move.
    pub hints: Vec<(Node, u8)>,
    exit: Option<Detour>,
}

/// What has to be put back after an exit's instructions.
struct Detour {
    end: u32,
    holders: Holders,
    spilled: Vec<Node>,
}

impl<'a> Allocator<'a> {
    pub fn new(graph: &'a Graph, uses: Vec<Uses>) -> Self {
        let count = graph.instructions.len();
        Self {
            code: Assembler::new(4 * graph.width as u8),
            graph,
            holders: Default::default(),
            uses,
            position: 0,
            locked: [0; 3],
            spills: vec![None; count],
            is_homeless: vec![false; count],
            free_spills: Default::default(),
            has_overflowed: false,
            hints: Vec::new(),
            exit: None,
        }
    }

    pub fn file(&self, node: Node) -> File {
        match self.graph[node].kind.ty() {
            Some(Type::Mask) if self.graph.has_avx512() => File::Mask,
            Some(Type::Mask | Type::Vector) => File::Vector,
            _ => File::Scalar,
        }
    }

    fn usable(&self, file: File) -> u32 {
        match file {
            File::Scalar => KEPT_SCALARS | LOST_SCALARS,
            File::Vector if self.graph.has_avx512() => u32::MAX,
            File::Vector => (1 << SPARE_VECTOR) - 1,
            // Number zero cannot mask an instruction.
            File::Mask => (1 << SPARE_MASK) - 2,
        }
    }

    /// How many of a file's registers are free, and how many it has.
    pub fn room(&self, file: File) -> (u32, u32) {
        let usable = self.usable(file);
        (
            crate::members(usable).filter(|&at| self.holders[file as usize][at] == Node::NONE).count() as u32,
            usable.count_ones(),
        )
    }

    pub fn register_of(&self, node: Node) -> Option<u8> {
        if self.graph[node].kind == Kind::Frame {
            return Some(FRAME);
        }
        self.holders[self.file(node) as usize].iter().position(|&held| held == node).map(|at| at as u8)
    }

    /// On the path, what only an exit reads comes last. In an exit, nothing after it counts.
    fn next_use(&self, node: Node) -> u32 {
        let mut later = self.uses[node.index()].iter().rev().filter(|&&(at, _)| at > self.position);
        match (&self.exit, later.clone().next()) {
            (Some(exit), Some(&(at, _))) if at <= exit.end => at,
            (None, Some(_)) => later.find(|&&(_, is_in_exit)| !is_in_exit).map_or(NEVER - 1, |&(at, _)| at),
            _ => NEVER,
        }
    }

    /// Whether the current instruction is the last to read it.
    pub fn dies(&self, node: Node) -> bool {
        self.next_use(node) == NEVER
    }

    pub fn home(&self, Home { register, chunk }: Home) -> Operand {
        match register {
            Register::Scalar(number) => {
                Operand::At(frame::SCALARS, i32::from(number) * size_of::<ScalarRow>() as i32)
            }
            Register::Vector(_) => Operand::At(
                frame::VECTORS,
                (row_offset(slot(register)) + 4 * self.graph.width * usize::from(chunk)) as i32,
            ),
        }
    }

    /// Where a value is in memory, if it is.
    fn in_memory(&mut self, node: Node) -> Option<Operand> {
        Some(match (self.spills[node.index()], self.graph[node].kind) {
            (Some(offset), _) | (_, Kind::Field(offset)) => Operand::At(FRAME, offset),
            (_, Kind::Input(home)) if !self.is_homeless[node.index()] => self.home(home),
            (_, Kind::Lanes(index)) => self.code.constant(self.graph.constants[index as usize]),
            (_, Kind::Mask(bits)) if self.graph.has_avx512() => self.code.constant([bits.into(); MAX_WIDTH]),
            (_, Kind::Mask(bits)) => {
                self.code.constant(std::array::from_fn(|lane| u32::from(bits >> lane & 1).wrapping_neg()))
            }
            _ => return None,
        })
    }

    /// Copies a value into a register, which is not noted. It leaves the flags alone.
    pub fn fetch(&mut self, to: u8, node: Node) {
        let (kind, register) = (self.graph[node].kind, self.register_of(node));
        if register == Some(to) {
            return;
        } else if let Kind::Number(bits) = kind {
            return self.code.set(to, bits);
        } else if self.file(node) == File::Vector
            && register.is_none()
            && self.graph.uniform_constant(node) == Some(0)
        {
            return self.clear(to);
        }
        let from = register
            .map(Operand::Register)
            .or_else(|| self.in_memory(node))
            .expect("a value that is read is somewhere");
        match self.file(node) {
            File::Scalar => self.code.copy(!matches!(from, Operand::At(frame::SCALARS, _)), to, from),
            File::Vector => self.code.simd(opcodes::LOAD, Operands::new(to, 0, from)),
            File::Mask => self.code.vex(opcodes::LOAD_MASK, Operands::new(to, 0, from)),
        }
    }

    pub fn clear(&mut self, vector: u8) {
        let xor = opcodes::integer(crate::native::instruction::Integer::Xor);
        self.code.simd(
            xor,
            Operands { bytes: Some(16), ..Operands::new(vector, vector, Operand::Register(vector)) },
        );
    }

    /// Gives a value a copy in the frame.
    fn spill(&mut self, node: Node, register: u8) {
        let (file, vector_bytes) = (self.file(node), self.code.vector_bytes.into());
        let (first, bytes, count) = match file {
            File::Vector => (field!(vector_spills), vector_bytes, VECTOR_SPILL_BYTES / vector_bytes),
            _ => (field!(scalar_spills), 8, SCALAR_SPILLS),
        };
        let (free, used) = &mut self.free_spills[usize::from(file == File::Vector)];
        let offset =
            free.pop().unwrap_or_else(|| first + (std::mem::replace(used, *used + 1) * bytes) as i32);
        self.has_overflowed |= *used > count;
        self.spills[node.index()] = Some(offset);
        self.exit.iter_mut().for_each(|exit| exit.spilled.push(node));
        let operands = Operands::new(register, 0, Operand::At(FRAME, offset));
        match file {
            File::Scalar => self.code.legacy(true, &[0x89], register, operands.rm),
            File::Vector => self.code.simd(opcodes::STORE, operands),
            File::Mask => self.code.vex(opcodes::STORE_MASK, operands),
        }
    }

    fn forget_spill(&mut self, node: Node) {
        let is_vector = self.file(node) == File::Vector;
        self.free_spills[usize::from(is_vector)].0.extend(self.spills[node.index()].take());
    }

    /// Makes sure that a value will outlive its register.
    pub fn save(&mut self, node: Node) {
        let kind = self.graph[node].kind;
        let is_at_hand =
            self.spills[node.index()].is_some() || kind.is_leaf() && !self.is_homeless[node.index()];
        if let (false, Some(register)) = (is_at_hand, self.register_of(node)) {
            self.spill(node, register);
        }
    }

    /// The current instruction's own arguments count as needed.
    pub fn evict(&mut self, file: File, register: u8) {
        let node = self.holders[file as usize][usize::from(register)];
        let horizon = self.exit.as_ref().map_or(NEVER, |exit| exit.end);
        if node != Node::NONE
            && self.uses[node.index()].iter().rev().any(|&(at, _)| (self.position..=horizon).contains(&at))
        {
            self.save(node);
        }
        self.holders[file as usize][usize::from(register)] = Node::NONE;
    }

    /// The unlocked register that is best given up, and when its value is next used.
    fn cheapest(&self, file: File) -> (u8, u32) {
        let candidates = self.usable(file) & !self.locked[file as usize];
        let holders = &self.holders[file as usize];
        if let Some(free) = crate::members(candidates).find(|&at| holders[at] == Node::NONE) {
            return (free as u8, NEVER);
        }
        let uses = crate::members(candidates).map(|at| (at as u8, self.next_use(holders[at])));
        uses.max_by_key(|&(_, next)| next).expect("no instruction needs every register")
    }

    fn take(&mut self, file: File, node: Node) -> u8 {
        let is_free = |&at: &u8| {
            self.holders[file as usize][usize::from(at)] == Node::NONE
                && self.locked[file as usize] >> at & 1 == 0
        };
        let hint = self.hints.iter().find(|hint| hint.0 == node).map(|hint| hint.1).filter(is_free);
        let register = hint.unwrap_or_else(|| self.cheapest(file).0);
        self.evict(file, register);
        self.locked[file as usize] |= 1 << register;
        register
    }

    /// Keeps those of an instruction's arguments that are in registers there.
    pub fn lock(&mut self, nodes: impl Iterator<Item = Node>) {
        self.locked = [0; 3];
        for node in nodes {
            self.register_of(node)
                .into_iter()
                .for_each(|register| self.locked[self.file(node) as usize] |= 1 << register);
        }
    }

    pub fn register(&mut self, node: Node) -> u8 {
        self.register_of(node).unwrap_or_else(|| {
            let file = self.file(node);
            let register = self.take(file, node);
            self.fetch(register, node);
            self.holders[file as usize][usize::from(register)] = node;
            register
        })
    }

    /// A vector, which stays in memory unless it is needed again sooner than something that has a register.
    pub fn operand(&mut self, node: Node) -> Operand {
        if self.register_of(node).is_none()
            && self.next_use(node) >= self.cheapest(File::Vector).1.min(NEVER - 1)
            && let Some(memory) = self.in_memory(node)
        {
            return memory;
        }
        Operand::Register(self.register(node))
    }

    /// A scalar register for the current instruction's own use.
    pub fn temporary(&mut self) -> u8 {
        self.take(File::Scalar, Node::NONE)
    }

    /// A register for a result, apart from all of its arguments.
    pub fn apart(&mut self, result: Node) -> u8 {
        let file = self.file(result);
        let register = self.take(file, result);
        self.holders[file as usize][usize::from(register)] = result;
        register
    }

    /// A register for the result of an instruction that reads its arguments before it writes, once they all have theirs.
    pub fn result(&mut self, result: Node) -> u8 {
        for argument in self.graph[result].used().filter(|&argument| self.dies(argument)).collect::<Vec<_>>()
        {
            if let Some(register) =
                self.register_of(argument).filter(|_| self.graph[argument].kind != Kind::Frame)
            {
                let file = self.file(argument) as usize;
                self.holders[file][usize::from(register)] = Node::NONE;
                self.locked[file] &= !(1 << register);
            }
        }
        self.apart(result)
    }

    /// A register for a result that starts as a copy of an argument. The others have to be where they are read already.
    pub fn replacing(&mut self, result: Node, argument: Node) -> u8 {
        let (file, is_usable) = (self.file(result), self.graph[argument].kind != Kind::Frame);
        let register = match self.register_of(argument) {
            Some(register) if self.dies(argument) && is_usable => register,
            _ => self.take(file, result),
        };
        self.fetch(register, argument);
        self.holders[file as usize][usize::from(register)] = result;
        register
    }

    /// Frees what no later instruction reads.
    pub fn release(&mut self, node: Node) {
        let uses = &mut self.uses[node.index()];
        while uses.pop_if(|&mut (at, _)| at <= self.position).is_some() {}
        if self.dies(node) {
            let file = self.file(node) as usize;
            self.holders[file].iter_mut().filter(|held| **held == node).for_each(|held| *held = Node::NONE);
        }
        if self.uses[node.index()].is_empty() {
            self.forget_spill(node);
        }
    }

    /// Empties the registers that a call changes.
    pub fn prepare_for_call(&mut self) {
        for file in FILES {
            let lost = if file == File::Scalar { LOST_SCALARS } else { self.usable(file) };
            crate::members(lost).for_each(|register| self.evict(file, register as u8));
        }
    }

    /// An input's home is about to be written.
    pub fn leave_home(&mut self, input: Node) {
        if self.spills[input.index()].is_none() && !self.is_homeless[input.index()] && !self.dies(input) {
            let register = self.register_of(input).unwrap_or_else(|| match self.file(input) {
                File::Scalar => (self.fetch(RAX, input), RAX).1,
                _ => self.register(input),
            });
            self.spill(input, register);
        }
    }

    /// From now on an input is in its register, and its home is out of date.
    pub fn carry(&mut self, input: Node) -> u8 {
        let register = self.register(input);
        self.is_homeless[input.index()] = true;
        self.locked[self.file(input) as usize] |= 1 << register;
        register
    }

    /// The instructions up to this position are an exit's.
    pub fn begin_detour(&mut self, end: u32) {
        self.exit = Some(Detour { end, holders: self.holders, spilled: Vec::new() });
    }

    pub fn end_detour(&mut self) {
        let Some(Detour { holders, spilled, .. }) = self.exit.take() else { return };
        spilled.into_iter().for_each(|node| self.forget_spill(node));
        self.holders = holders
            .map(|file| file.map(|node| if self.uses[node.index()].is_empty() { Node::NONE } else { node }));
    }
}
