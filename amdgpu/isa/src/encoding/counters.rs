//! The counters by which a wave waits for its loads, and what each instruction does to them.
//!
//! A load's registers get their values some time after it is issued. A wait holds the wave until no more than so many
//! of the instructions of a counter are outstanding. Back ends complete every instruction at once, so no operation
//! stands for a wait, and only the checks look at this.

use super::{Form, Instruction, Memory, Space, code};
use crate::Generation;
use crate::meaning::effect::MemoryEffect;

/// The instructions that count together. Before gfx12, the last two share a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Global, buffer and scratch accesses. They complete in order.
    Vector,
    /// Accesses to shared memory, and permutations. They complete in order.
    Shared,
    /// Scalar loads. They complete in any order.
    Scalar,
}

impl Queue {
    pub const ALL: [Self; 3] = [Self::Vector, Self::Shared, Self::Scalar];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    /// It joins these queues, and its results may be used once it has left one. A flat access joins two.
    Issue { queues: &'static [Queue], fills_half: bool },
    /// For each of [`Queue::ALL`], how many of the latest instructions may still be outstanding afterwards.
    Wait([Option<u8>; 3]),
}

impl Instruction {
    /// What it does to the counters that loads use.
    pub fn counted(&self) -> Option<Counted> {
        match self.form {
            Form::Memory(memory) => self.issue(&memory),
            Form::Immediate { sdst: None | Some(code::NULL), simm16, .. } => self.wait(simm16),
            // A register adds to the count. Nothing that is known does that, and zero raises no false alarm.
            Form::Immediate { .. } => self.wait(0),
            _ => None,
        }
    }

    fn issue(&self, memory: &Memory) -> Option<Counted> {
        use MemoryEffect::*;
        // From gfx10 on, what returns nothing has a counter of its own.
        let counts_as_load = self.isa.generation.is_gfx9()
            || self.kinds[0].words() > 0
            || matches!(memory.effect, LoadToShared(_) | Fence(_) | Nothing);
        let queues: &[Queue] = match memory.space {
            Space::Scalar { .. } => &[Queue::Scalar],
            Space::Shared { .. } => &[Queue::Shared],
            Space::Flat if counts_as_load => &[Queue::Vector, Queue::Shared],
            Space::Flat => &[Queue::Shared],
            _ if counts_as_load => &[Queue::Vector],
            _ => return None,
        };
        Some(Counted::Issue { queues, fills_half: matches!(memory.effect, LoadHalf(..)) })
    }

    fn wait(&self, simm16: u16) -> Option<Counted> {
        let field = |from: u32, bits: u32| (simm16 >> from & ((1 << bits) - 1)) as u8;
        // The largest count that a field holds means no wait at all.
        let limit = |count: u8, bits: u32| Some(count).filter(|&count| count < (1 << bits) - 1);
        let count = |from, bits| limit(field(from, bits), bits);
        let split_count = limit(field(0, 4) | field(14, 2) << 4, 6);
        let both = |vector, count| [vector, count, count];
        let [vector, shared, scalar] = match (self.name.as_str(), self.isa.generation) {
            ("s_waitcnt", Generation::Gfx10_3) => both(split_count, count(8, 6)),
            ("s_waitcnt", Generation::Gfx11) => both(count(10, 6), count(4, 6)),
            ("s_waitcnt", Generation::Gfx12) | ("s_wait_idle", _) => [Some(0); 3],
            ("s_waitcnt", _) => both(split_count, count(8, 4)),
            ("s_waitcnt_vmcnt" | "s_wait_loadcnt", _) => [count(0, 6), None, None],
            ("s_waitcnt_lgkmcnt", _) => both(None, count(0, 6)),
            ("s_wait_dscnt" | "s_wait_storecnt_dscnt", _) => [None, count(0, 6), None],
            ("s_wait_loadcnt_dscnt", _) => [count(8, 6), count(0, 6), None],
            ("s_wait_kmcnt", _) => [None, None, count(0, 5)],
            _ => return None,
        };
        Some(Counted::Wait([vector, shared, scalar.filter(|&count| count == 0)]))
    }
}
