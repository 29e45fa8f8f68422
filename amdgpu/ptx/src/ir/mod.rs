//! The intermediate representation that every stage reads and writes: static single assignment (SSA), from
//! the view of one thread.
//!
//! Each node is one value in each thread. A scalar register becomes a value that is the same in all 32
//! threads of a warp. In a wave of 64 a thread runs two lanes, so a vector register becomes two values. A write
//! under `EXEC` becomes an [`Op::Select`] between the new value and the old.
//! Unless a basic block is marked [`BasicBlock::divergent`], its threads run it in lockstep: either the whole
//! warp, or the [subgroup](Graph::starts_a_subgroup) that has taken a branch.

mod aligned;
mod bdd;
mod builder;
mod exit;
mod facts;
mod fold;
mod graph;
mod logic;
mod loops;
mod matrix;
mod op;
mod print;
mod rewrite;

use std::ops::Index;

pub use bdd::{Diagrams, Formula};
pub use builder::Builder;
pub use exit::Exit;
pub use graph::{Dominators, positions, reverse_postorder};
pub use logic::Cone;
pub use loops::Loops;
pub use matrix::{Arrangement, Mma, Relayout};
pub use op::{Access, Op, Ordering, Space, Special};
pub use rewrite::{Rewriter, rewrite};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The register that a value needs. Floats are kept as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Nothing,
    Predicate,
    Word,
    Pair,
    /// What a load or a matrix operation gives. [`Op::Word`] takes it apart.
    Words,
}

impl Kind {
    pub fn of_words(words: u16) -> Self {
        if words == 2 { Self::Pair } else { Self::Word }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Pair => 64,
            _ => 32,
        }
    }

    pub fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub kind: Kind,
    /// Those of a phi are in the order of its block's predecessors.
    pub args: Vec<Id>,
    pub block: usize,
    /// Numbers the wave's operation that it came from. The accesses of one operation have no order among themselves.
    pub origin: u32,
}

#[derive(Clone, Debug)]
pub struct BasicBlock {
    pub nodes: Vec<Id>,
    pub exit: Exit,
    pub predecessors: Vec<usize>,
    /// Whether each thread runs this basic block independently of the rest of its warp.
    pub divergent: bool,
}

/// A whole kernel. Blocks are in reverse postorder, so the first is the entry.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<BasicBlock>,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    /// Every node, each after its arguments unless it is a phi.
    pub fn iter(&self) -> impl Iterator<Item = (Id, &Node)> {
        self.blocks.iter().flat_map(|block| &block.nodes).map(|&id| (id, &self[id]))
    }

    pub fn has(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.iter().any(|(_, node)| is_wanted(node.op))
    }

    /// A node's operation and arguments, for pattern matching.
    pub fn view(&self, id: Id) -> (Op, &[Id]) {
        (self[id].op, &self[id].args)
    }

    pub fn constant(&self, id: Id) -> Option<u64> {
        match self[id].op {
            Op::Constant(_, bits) => Some(bits),
            _ => None,
        }
    }

    /// Adds a node to the end of a block, as it is.
    pub fn append(&mut self, block: usize, op: Op, args: &[Id]) -> Id {
        let id = self.create(block, op, args);
        self.blocks[block].nodes.push(id);
        id
    }

    /// Makes a node that the caller must put in its block's list.
    pub fn create(&mut self, block: usize, op: Op, args: &[Id]) -> Id {
        let kind = op.kind(|index| self[args[index]].kind);
        self.nodes.push(Node { op, kind, args: args.to_vec(), block, origin: 0 });
        Id(self.nodes.len() as u32 - 1)
    }

    /// For each node, where it stands in its basic block.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.nodes.len()];
        for block in &self.blocks {
            block.nodes.iter().enumerate().for_each(|(position, id)| positions[id.index()] = position);
        }
        positions
    }

    /// An address as a value and a constant that is added to it.
    pub fn split_constant(&self, mut sum: Id) -> (Id, u64) {
        let mut total = 0_u64;
        while let (Op::Add, &[variable, constant]) = self.view(sum)
            && let Some(constant) = self.constant(constant)
        {
            (sum, total) = (variable, total.wrapping_add(constant) & self[sum].kind.ones());
        }
        (sum, total)
    }

    /// For each node, those that have it as an argument.
    pub fn users(&self) -> Vec<Vec<Id>> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        for (id, node) in self.iter() {
            node.args.iter().for_each(|arg| users[arg.index()].push(id));
        }
        users
    }

    /// Marks `seeds`, and all that `next` leads to from a marked node.
    pub fn closure(&self, mut seeds: Vec<Id>, mut next: impl FnMut(Id, &mut Vec<Id>)) -> Vec<bool> {
        let mut marked = vec![false; self.nodes.len()];
        while let Some(id) = seeds.pop() {
            if !std::mem::replace(&mut marked[id.index()], true) {
                next(id, &mut seeds);
            }
        }
        marked
    }

    /// For each node, whether all threads of a warp that runs in lockstep have the same value.
    pub fn uniform(&self) -> Vec<bool> {
        let users = self.users();
        // A vector register that was undefined in some lanes has had its selection folded away, but still
        // varies between lanes.
        let is_partly_written = |node: &Node| {
            matches!(node.op, Op::Phi { per_lane: true, .. })
                && node.args.iter().any(|&arg| matches!(self[arg].op, Op::Undefined(_)))
        };
        let sources = self.iter().filter(|(_, node)| node.op.differs_by_lane() || is_partly_written(node));
        let sources = sources.map(|(id, _)| id);
        let varying = self.closure(sources.collect(), |id, next| {
            let inherits = |user: &&Id| match self.view(**user) {
                (Op::Active, args) => args[1] == id,
                (op, _) => !op.has_uniform_result(),
            };
            next.extend(users[id.index()].iter().filter(inherits));
        });
        varying.into_iter().map(|varies| !varies).collect()
    }
}
