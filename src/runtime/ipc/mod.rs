//! Memory, events and pools that other processes use too.

mod directory;
mod event;
mod pool;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use directory::IpcHandle;
pub(super) use directory::Listing;
use directory::{Directory, Entry, Reference, Sort};
pub(super) use event::EventSharing;
use once_cell::race::OnceBox;
pub(super) use pool::PoolSharing;

use super::Runtime;
use super::memory::{Allocation, AllocationKind, Owner};
use crate::device::Ipc;
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;

type Key = ([u64; 3], u64);

#[derive(Default)]
pub(super) struct Sharing {
    directory: OnceBox<Arc<Directory>>,
    /// The start of each imported allocation, and how many times it is open.
    imports: Mutex<BTreeMap<Key, (u64, u64)>>,
}

/// Where an imported allocation has come from.
#[derive(Clone, Copy)]
pub(super) struct Import {
    key: Key,
    /// Memory from an imported pool is freed. Other memory is closed.
    pub pool: Option<Handle>,
}

impl Runtime {
    fn ipc(&self, device: usize) -> &dyn Ipc {
        self.device(device).ipc()
    }

    fn list(&self, sort: Sort, entry: &Entry) -> Result<Listing> {
        let create = || Directory::new(self.ipc(0).backend()).map(|directory| Box::new(Arc::new(directory)));
        self.sharing.directory.get_or_try_init(create)?.list(sort, entry)
    }

    fn foreign(&self, handle: IpcHandle) -> Result<Reference> {
        let reference = Reference::new(handle)?;
        let is_own = self.sharing.directory.get().is_some_and(|own| own.locator() == reference.exporter);
        Status::InvalidContext.unless(!is_own, "a handle cannot be opened by the process that made it")?;
        Ok(reference)
    }

    /// Whoever opens the handle gets the same place in the allocation.
    pub fn export_memory(&self, address: u64) -> Result<IpcHandle> {
        let can_be_shared = |allocation: &Arc<Allocation>| {
            allocation.kind == AllocationKind::Device
                && matches!(allocation.owner, Owner::Program | Owner::Pool(..))
        };
        let allocation = self.allocation_at(address).filter(can_be_shared).ok_or_else(|| {
            Status::InvalidValue.because("only device memory that this process has allocated can be shared")
        })?;
        let listing = allocation.listing.get_or_try_init(|| {
            let pool = if let Owner::Pool(pool, _) = &allocation.owner { pool.sharing.identity() } else { 0 };
            let name = self.ipc(allocation.device).export_memory(&*allocation.memory)?;
            self.list(Sort::Memory, &Entry { name, len: allocation.size(), pool }).map(Box::new)
        })?;
        Ok(listing.handle(address - allocation.range.start))
    }

    pub fn open_memory(&self, handle: IpcHandle) -> Result<u64> {
        self.import(self.foreign(handle)?, self.current_device(), None)
    }

    /// `pool` is an imported pool, and its identity.
    fn import(&self, reference: Reference, device: usize, pool: Option<(Handle, u64)>) -> Result<u64> {
        let entry = reference.look_up(Sort::Memory, self.ipc(device).backend())?;
        Status::InvalidValue.unless(reference.offset < entry.len, "the handle is damaged")?;
        Status::InvalidValue
            .unless(pool.is_none_or(|(_, it)| it == entry.pool), "the memory is another pool's")?;
        let (key, mut imports) = (reference.key(), self.sharing.imports.lock());
        // A reset of its device closes an allocation.
        let is_same = |it: &Arc<Allocation>| matches!(it.owner, Owner::Imported(import) if import.key == key);
        if let Some((start, count)) = imports.get_mut(&key)
            && let Some(open) = self.allocation_at(*start).filter(is_same)
        {
            if open.device != device {
                self.device(device).grant(self.device(open.device), open.range.clone(), true)?;
            }
            *count += 1;
            return Ok(*start + reference.offset);
        }
        let memory = self.ipc(device).open_memory(&entry.name, entry.len)?;
        let owner = Owner::Imported(Import { key, pool: pool.map(|(handle, _)| handle) });
        let start = self.allocations.insert(Allocation::new(
            memory,
            entry.len,
            AllocationKind::Device,
            device,
            owner,
        ));
        imports.insert(key, (start, 1));
        Ok(start + reference.offset)
    }

    /// The last close waits for all streams, as a free does.
    pub fn close_memory(&self, address: u64) -> Result<()> {
        let not_open = || Status::InvalidValue.because("the pointer is not to memory of another process");
        let mut imports = self.sharing.imports.lock();
        let allocation = self.allocation_at(address).ok_or_else(not_open)?;
        let Owner::Imported(Import { key, .. }) = allocation.owner else { return Err(not_open()) };
        let (_, count) = imports.get_mut(&key).ok_or_else(not_open)?;
        *count -= 1;
        if *count > 0 {
            return Ok(());
        }
        imports.remove(&key);
        self.allocations.remove(allocation.range.start, |other| other.id == allocation.id);
        drop(imports);
        self.drain_all()
    }
}
