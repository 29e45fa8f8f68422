//! A pool's blocks are allocations of their own, and are exported one by one as any other. The pool's descriptor is of
//! a file that only says which pool it is.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use super::IpcHandle;
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::shared_file::SharedFile;
use crate::runtime::Runtime;
use crate::runtime::memory::Owner;

const CONTENTS: [u8; 12] = *b"lazyhip pool";

/// Empty for a pool that is not shareable.
#[derive(Default)]
pub(in crate::runtime) struct PoolSharing(OnceLock<Shared>);

struct Shared {
    file: SharedFile,
    is_imported: bool,
}

impl PoolSharing {
    pub fn is_imported(&self) -> bool {
        self.0.get().is_some_and(|shared| shared.is_imported)
    }

    /// The inode's number, which no other live file of this kind has.
    pub(super) fn identity(&self) -> u64 {
        self.0.get().map_or(0, |shared| shared.file.locator().to_words()[2])
    }
}

impl Runtime {
    pub fn create_shareable_pool(&self, device: usize, max_size: u64) -> Result<Handle> {
        let create = || {
            let file = SharedFile::new(c"lazyhip-pool", CONTENTS.len() as u64)?;
            file.file()?.write_all_at(&CONTENTS, 0).map(|()| file)
        };
        let file =
            create().map_err(|error| Status::OutOfMemory.because(format!("cannot share a pool: {error}")))?;
        self.add_shared_pool(device, max_size, Shared { file, is_imported: false })
    }

    fn add_shared_pool(&self, device: usize, max_size: u64, shared: Shared) -> Result<Handle> {
        let pool = self.create_pool(device, max_size);
        self.pool(pool)?.sharing.0.get_or_init(|| shared);
        Ok(pool)
    }

    pub fn export_pool(&self, pool: Handle) -> Result<OwnedFd> {
        let pool = self.pool(pool)?;
        let shared = pool.sharing.0.get().filter(|shared| !shared.is_imported);
        let shared =
            shared.ok_or_else(|| Status::InvalidValue.because("the pool was not created as shareable"))?;
        let descriptor = shared.file.file().and_then(|file| file.try_clone());
        descriptor
            .map(Into::into)
            .map_err(|error| Status::OutOfMemory.because(format!("no descriptor: {error}")))
    }

    pub fn import_pool(&self, descriptor: BorrowedFd) -> Result<Handle> {
        let is_pool = |file: &SharedFile| {
            let mut contents = [0; CONTENTS.len()];
            file.file().and_then(|file| file.read_exact_at(&mut contents, 0)).is_ok() && contents == CONTENTS
        };
        let file = SharedFile::duplicate(descriptor).ok().filter(is_pool);
        let file = file.ok_or_else(|| Status::InvalidValue.because("the descriptor is not of a pool"))?;
        self.add_shared_pool(self.current_device(), 0, Shared { file, is_imported: true })
    }

    pub fn export_pool_pointer(&self, address: u64) -> Result<IpcHandle> {
        let is_shareable = self
            .allocation_at(address)
            .is_some_and(|it| matches!(&it.owner, Owner::Pool(pool, _) if pool.sharing.identity() != 0));
        Status::InvalidValue.unless(is_shareable, "the pointer is not from a shareable pool")?;
        self.export_memory(address)
    }

    pub fn import_pool_pointer(&self, pool: Handle, handle: IpcHandle) -> Result<u64> {
        let pool = self.pool(pool)?;
        Status::InvalidValue.unless(pool.sharing.identity() != 0, "the pool is not shared")?;
        self.import(self.foreign(handle)?, pool.device, Some((pool.handle, pool.sharing.identity())))
    }
}
