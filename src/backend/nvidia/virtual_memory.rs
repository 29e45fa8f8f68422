//! Reservations, physical memory and mappings, as the driver's own.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use super::Gpu;
use super::context::{Context, Owned};
use super::driver::{AccessDesc, AllocationProp, Driver};
use crate::device::{self, Backing, Mapping, Memory, PhysicalMemory, Protection, Reservation, VirtualMemory};
use crate::error::{Result, Status};
use crate::lifecycle::CountedBytes;

const PINNED: i32 = 1;
const ON_DEVICE: i32 = 1;
const POSIX_DESCRIPTOR: i32 = 1;
const MINIMUM_GRANULARITY: i32 = 0;

impl Gpu {
    fn allocation_prop(&self, is_shareable: bool) -> AllocationProp {
        let handle_types = if is_shareable { POSIX_DESCRIPTOR } else { 0 };
        AllocationProp { kind: PINNED, handle_types, location: [ON_DEVICE, self.device], reserved: [0; 2] }
    }
}

impl VirtualMemory for Gpu {
    fn granularity(&self) -> Result<u64> {
        let (mut bytes, wanted) = (0, self.allocation_prop(false));
        // SAFETY: the only pointers are to locals.
        self.activity()?.context.enter(|driver| unsafe {
            driver.cuMemGetAllocationGranularity(&mut bytes, &wanted, MINIMUM_GRANULARITY).map(|()| bytes)
        })
    }

    fn serves_host(&self) -> bool {
        false
    }

    fn reserve(&self, len: u64, alignment: u64, preferred: u64) -> Result<Arc<dyn Reservation>> {
        let (context, granularity) = (&self.activity()?.context, self.granularity()?);
        let alignment = alignment.max(granularity);
        // The driver refuses a hint that it cannot take, where HIP ignores it.
        let preferred = if preferred.is_multiple_of(alignment) { preferred } else { 0 };
        let reserve = |preferred| {
            // SAFETY: the only pointer is to a local.
            context.enter(|driver| unsafe {
                let mut address = 0;
                driver.cuMemAddressReserve(&mut address, len, alignment, preferred, 0)?;
                Ok(Arc::new(Addresses { context: Arc::clone(context), address, len, granularity }) as _)
            })
        };
        reserve(preferred).or_else(|error| if preferred == 0 { Err(error) } else { reserve(0) })
    }

    fn create(&self, len: u64, backing: Backing) -> Result<Arc<dyn PhysicalMemory>> {
        let wanted = self.allocation_prop(backing.is_shareable);
        // SAFETY: creating is paired with releasing.
        let memory = unsafe {
            let create = |driver: &Driver, handle: &mut _| driver.cuMemCreate(handle, len, &wanted, 0);
            Owned::new(&self.activity()?.context, create, Driver::cuMemRelease)?
        };
        Ok(Arc::new(Physical { memory, _counted: CountedBytes::new(len) }))
    }

    fn import(&self, descriptor: BorrowedFd) -> Result<Arc<dyn PhysicalMemory>> {
        // SAFETY: importing is paired with releasing. The driver takes a descriptor in the place of a pointer.
        let memory = unsafe {
            let import = |driver: &Driver, handle: &mut _| {
                driver.cuMemImportFromShareableHandle(handle, descriptor.as_raw_fd() as u64, POSIX_DESCRIPTOR)
            };
            Owned::new(&self.activity()?.context, import, Driver::cuMemRelease)
        };
        let memory = memory.map_err(|error| match error.status() {
            Status::OutOfMemory | Status::NotInitialized => error,
            _ => Status::InvalidValue.because(format!("the descriptor is not of a GPU's memory: {error}")),
        })?;
        Ok(Arc::new(Physical { memory, _counted: CountedBytes::new(0) }))
    }

    fn set_access(&self, mapping: &dyn Mapping, protection: Protection) -> Result<()> {
        let &Mapped { address, len, .. } = device::own(mapping);
        let flags = match protection {
            Protection::None => 0,
            Protection::Read => 1,
            Protection::ReadWrite => 3,
        };
        let access = AccessDesc { location: [ON_DEVICE, self.device], flags };
        // SAFETY: the mapping is held, and the only pointer is to a local.
        self.activity()?.context.enter(|driver| unsafe { driver.cuMemSetAccess(address, len, &access, 1) })
    }
}

struct Physical {
    memory: Owned,
    _counted: CountedBytes,
}

impl PhysicalMemory for Physical {
    fn export(&self) -> Result<OwnedFd> {
        // SAFETY: the memory is held, and the descriptor that the driver stores is new.
        self.memory.context.enter(|driver| unsafe {
            let mut descriptor = -1;
            driver.cuMemExportToShareableHandle(&mut descriptor, self.memory.handle, POSIX_DESCRIPTOR, 0)?;
            Ok(OwnedFd::from_raw_fd(descriptor))
        })
    }
}

struct Addresses {
    context: Arc<Context>,
    address: u64,
    len: u64,
    granularity: u64,
}

impl Reservation for Addresses {
    fn address(&self) -> u64 {
        self.address
    }

    fn map(
        self: Arc<Self>,
        address: u64,
        len: u64,
        memory: &Arc<dyn PhysicalMemory>,
    ) -> Result<Arc<dyn Mapping>> {
        let (len, owned) =
            (len.next_multiple_of(self.granularity), &device::own::<Physical>(&**memory).memory);
        // SAFETY: the reservation and the memory are held.
        owned.context.enter(|driver| unsafe {
            driver.cuMemMap(address, len, 0, owned.handle, 0)?;
            Ok(Arc::new(Mapped { address, len, _memory: Arc::clone(memory), addresses: self }) as _)
        })
    }
}

impl Drop for Addresses {
    fn drop(&mut self) {
        // SAFETY: each of its mappings has held it.
        self.context.release(|driver| unsafe { driver.cuMemAddressFree(self.address, self.len) });
    }
}

struct Mapped {
    address: u64,
    len: u64,
    _memory: Arc<dyn PhysicalMemory>,
    addresses: Arc<Addresses>,
}

impl Memory for Mapped {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Mapping for Mapped {}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: it is the whole of one mapping.
        self.addresses.context.release(|driver| unsafe { driver.cuMemUnmap(self.address, self.len) });
    }
}
