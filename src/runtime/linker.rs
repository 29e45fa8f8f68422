//! The states of libhiprtc's linker, behind handles that can be checked.

use super::Runtime;
use crate::handle::{Handle, Table};

pub(super) type Linkers = Table<Linker>;

pub(super) struct Linker {
    handle: Handle,
    state: u64,
}

impl Runtime {
    pub fn add_linker(&self, state: u64) -> Handle {
        self.linkers.add(|handle| Linker { handle, state }).handle
    }

    pub fn linker_state(&self, linker: Handle) -> Option<u64> {
        self.linkers.get(linker).map(|linker| linker.state)
    }

    /// Gives the state, for the caller to destroy.
    pub fn remove_linker(&self, linker: Handle) -> Option<u64> {
        self.linkers.remove(linker).map(|linker| linker.state)
    }
}
