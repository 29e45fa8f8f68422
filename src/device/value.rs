//! Writing one word in a queue's order, and holding a queue until a word has some value.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::{Memory, MemoryKind};

/// An aligned word of 4 or 8 bytes, and what to do with it.
#[derive(Clone, Copy)]
pub struct ValueRequest {
    pub address: u64,
    pub bytes: u64,
    pub action: ValueAction,
}

/// Each number fits the word.
#[derive(Clone, Copy)]
pub enum ValueAction {
    Write(u64),
    /// Atomically, and wrapping around.
    Add(u64),
    Wait(Condition),
}

#[derive(Clone, Copy)]
pub struct Condition {
    pub comparison: Comparison,
    pub value: u64,
    /// The bits of the word that count.
    pub mask: u64,
}

#[derive(Clone, Copy)]
pub enum Comparison {
    /// Unsigned, and not cyclic as CUDA's is.
    AtLeast,
    Equal,
    /// Some bit is set in both.
    And,
    /// Some bit is set in neither.
    Nor,
}

impl Condition {
    pub fn holds_for(self, word: u64) -> bool {
        let (masked, value) = (word & self.mask, self.value);
        match self.comparison {
            Comparison::AtLeast => masked >= value,
            Comparison::Equal => masked == value,
            Comparison::And => masked & value != 0,
            Comparison::Nor => !(masked | value) & self.mask != 0,
        }
    }
}

/// A request whose word has been found in an allocation.
#[derive(Clone)]
pub struct ValueAccess {
    pub request: ValueRequest,
    /// Registered memory counts as pinned.
    pub kind: MemoryKind,
    pub owner: Arc<dyn Memory>,
}

impl ValueRequest {
    /// # Safety
    /// The host can read the word.
    pub unsafe fn load(&self) -> u64 {
        // SAFETY: it is aligned, and the caller vouches for the rest.
        unsafe {
            match self.bytes {
                4 => AtomicU32::from_ptr(self.address as _).load(Ordering::Acquire).into(),
                _ => AtomicU64::from_ptr(self.address as _).load(Ordering::Acquire),
            }
        }
    }

    /// Does the write or the addition, if it is one.
    ///
    /// # Safety
    /// The host can write the word.
    pub unsafe fn store(&self) {
        // SAFETY: it is aligned, and the caller vouches for the rest.
        let (narrow, wide) =
            unsafe { (|| AtomicU32::from_ptr(self.address as _), || AtomicU64::from_ptr(self.address as _)) };
        match (self.action, self.bytes) {
            (ValueAction::Write(value), 4) => narrow().store(value as u32, Ordering::Release),
            (ValueAction::Write(value), _) => wide().store(value, Ordering::Release),
            (ValueAction::Add(value), 4) => _ = narrow().fetch_add(value as u32, Ordering::AcqRel),
            (ValueAction::Add(value), _) => _ = wide().fetch_add(value, Ordering::AcqRel),
            (ValueAction::Wait(_), _) => {}
        }
    }
}
