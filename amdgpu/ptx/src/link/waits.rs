//! Finds where a wave waits for each of its accesses to global memory. Until then, nothing is ordered after that access.

use std::collections::{BTreeMap, VecDeque};

use lazyhip_isa::encoding::{Counted, Queue};
use lazyhip_isa::ops::{Code, Routine};

/// By the offset of an access, that of the first wait for it, or of its basic block's last instruction.
pub type Waits = BTreeMap<u64, u64>;

pub fn add_those_of(routine: &Routine, code: Code, waits: &mut Waits) {
    for (&start, block) in &routine.blocks {
        let (mut offset, mut outstanding) = (start, VecDeque::new());
        // Basic blocks may overlap, and then the earliest wait counts.
        let mut wait =
            |load: u64, at: u64| _ = waits.entry(load).and_modify(|wait| *wait = at.min(*wait)).or_insert(at);
        while offset < block.exit_offset
            && let Ok(instruction) = code.decode(offset)
        {
            match instruction.counted() {
                Some(Counted::Issue { queues: [Queue::Vector], .. }) => outstanding.push_back(offset),
                Some(Counted::Wait([Some(left), ..])) => {
                    outstanding
                        .drain(..outstanding.len().saturating_sub(left.into()))
                        .for_each(|load| wait(load, offset));
                }
                _ => {}
            }
            offset += instruction.size();
        }
        outstanding.into_iter().for_each(|load| wait(load, offset));
    }
}
