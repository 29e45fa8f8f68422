//! Reservations, physical memory and mappings. Physical memory is a part of a shared file.
//!
//! The host's own pages are always writable, since copies use them. Kernels' rights are kept by their address space.

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Weak};

use lazyhip_cpu::{AddressSpace, Reach};

use super::{Charge, Heap};
use crate::device::{self, Backing, Mapping, Memory, PhysicalMemory, Protection, Reservation, VirtualMemory};
use crate::error::{Error, Result, Status};
use crate::observe::check::Region;
use crate::os::memory::PAGE;
use crate::os::reservation::Reserved;
use crate::os::shared_file::SharedFile;
use crate::os::sync::Mutex;

const GRANULARITY: u64 = PAGE as u64;

/// The file that holds all the memory that will not be exported, so that it takes one descriptor between them.
#[derive(Default)]
pub(super) struct CommonFile(Mutex<Weak<SharedFile>>);

impl CommonFile {
    /// A new part, at the end. The parts that have been freed are holes, which cost nothing.
    fn extend(&self, len: u64) -> io::Result<(Arc<SharedFile>, u64)> {
        let mut current = self.0.lock();
        let grow = |file: Arc<SharedFile>| {
            let end = file.size().ok()?;
            file.grow_to(end + len).ok().map(|()| (file, end))
        };
        if let Some(part) = current.upgrade().and_then(grow) {
            return Ok(part);
        }
        let file = Arc::new(SharedFile::new(c"lazyhip", len)?);
        *current = Arc::downgrade(&file);
        Ok((file, 0))
    }
}

struct Physical {
    heap: Arc<Heap>,
    file: Arc<SharedFile>,
    bytes: Range<u64>,
    has_own_file: bool,
    /// The process that creates it pays for it.
    _charge: Option<Charge>,
}

impl PhysicalMemory for Physical {
    fn export(&self) -> Result<OwnedFd> {
        Status::InvalidValue.unless(self.has_own_file, "the memory was not created as shareable")?;
        let descriptor = self.file.file().and_then(|file| file.try_clone());
        descriptor.map(Into::into).map_err(|error| refused("export memory", error))
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        if !self.has_own_file {
            self.file.discard(self.bytes.clone());
        }
    }
}

/// What runs out is nearly always descriptors or mappings, which a status cannot say.
pub fn refused(deed: &str, error: io::Error) -> Error {
    let error = Status::OutOfMemory.because(format!("cannot {deed}: {error}"));
    crate::log::notice(format_args!("{error}"));
    error
}

impl VirtualMemory for Arc<Heap> {
    fn granularity(&self) -> Result<u64> {
        Ok(GRANULARITY)
    }

    fn serves_host(&self) -> bool {
        true
    }

    fn reserve(&self, len: u64, alignment: u64, preferred: u64) -> Result<Arc<dyn Reservation>> {
        let addresses = Reserved::for_program(len, alignment, preferred)
            .map_err(|error| Status::OutOfMemory.because(format!("cannot reserve {len} bytes: {error}")))?;
        Ok(Arc::new(Addresses(addresses)))
    }

    fn create(
        &self,
        len: u64,
        Backing { is_shareable, is_on_host }: Backing,
    ) -> Result<Arc<dyn PhysicalMemory>> {
        let charge = self.charge(len, if is_on_host { 0 } else { len })?;
        let part = if is_shareable {
            SharedFile::new(c"lazyhip", len).map(|file| (Arc::new(file), 0))
        } else {
            self.common_file.extend(len)
        };
        let (file, start) = part.map_err(|error| refused("create physical memory", error))?;
        let (heap, bytes) = (Arc::clone(self), start..start + len);
        Ok(Arc::new(Physical { heap, file, bytes, has_own_file: is_shareable, _charge: Some(charge) }))
    }

    fn import(&self, descriptor: BorrowedFd) -> Result<Arc<dyn PhysicalMemory>> {
        let open = || SharedFile::duplicate(descriptor).and_then(|file| Ok((file.size()?, Arc::new(file))));
        let (len, file) = open().map_err(|error| match error.raw_os_error() {
            Some(libc::EMFILE) => refused("import memory", error),
            _ => Status::InvalidValue
                .because("the descriptor is not of memory that the CPU device has exported"),
        })?;
        Ok(Arc::new(Physical {
            heap: Arc::clone(self),
            file,
            bytes: 0..len,
            has_own_file: true,
            _charge: None,
        }))
    }

    fn set_access(&self, mapping: &dyn Mapping, protection: Protection) -> Result<()> {
        let mapping = device::own::<Mapped>(mapping);
        let mut users = mapping.users.lock();
        if !users.iter().any(|space| Arc::ptr_eq(space, &self.space)) {
            users.push(Arc::clone(&self.space));
        }
        let (reads, writes) = (protection >= Protection::Read, protection == Protection::ReadWrite);
        // SAFETY: the mapping takes the rights away before it is unmapped.
        unsafe { self.space.set_access(mapping.reachable(&self.space), reads, writes) };
        Ok(())
    }
}

struct Addresses(Reserved);

impl Reservation for Addresses {
    fn address(&self) -> u64 {
        self.0.range().start
    }

    fn map(
        self: Arc<Self>,
        address: u64,
        len: u64,
        memory: &Arc<dyn PhysicalMemory>,
    ) -> Result<Arc<dyn Mapping>> {
        let Physical { file, bytes, heap, .. } = device::own(&**memory);
        let (pages, all) = (address..address + len.next_multiple_of(GRANULARITY), self.0.range());
        assert!(all.start <= pages.start && pages.end <= all.end);
        let fits = pages.end - address <= bytes.end - bytes.start;
        Status::InvalidValue.unless(fits, "the mapping is longer than its memory")?;
        // SAFETY: the pages are this reservation's, and no mapping has them.
        unsafe { file.map_over(&pages, bytes.start) }.map_err(|error| refused("map memory", error))?;
        heap.checks.iter().for_each(|checks| checks.allocated(address..address + len, Region::Mapped));
        // SAFETY: it is removed before it is unmapped. This entry gives no rights, and serves only for messages.
        unsafe { heap.space.insert_with(address, len, len, Reach::Granted) };
        let users = Mutex::default();
        Ok(Arc::new(Mapped { pages, len, users, memory: Arc::clone(memory), addresses: self }))
    }
}

struct Mapped {
    pages: Range<u64>,
    len: u64,
    /// The spaces of the devices whose access has been set.
    users: Mutex<Vec<Arc<AddressSpace>>>,
    memory: Arc<dyn PhysicalMemory>,
    addresses: Arc<Addresses>,
}

impl Mapped {
    fn reachable(&self, space: &AddressSpace) -> Range<u64> {
        if space.is_strict() { self.pages.start..self.pages.start + self.len } else { self.pages.clone() }
    }
}

impl Memory for Mapped {
    fn address(&self) -> u64 {
        self.pages.start
    }
}

impl Mapping for Mapped {}

impl Drop for Mapped {
    fn drop(&mut self) {
        let heap = &device::own::<Physical>(&*self.memory).heap;
        heap.checks.iter().for_each(|checks| checks.freed(self.pages.start));
        for space in self.users.take() {
            // SAFETY: it gives no rights.
            unsafe { space.set_access(self.pages.clone(), false, false) };
        }
        heap.space.remove(self.pages.start, self.len);
        // SAFETY: kernels can no longer reach it, and a copy or fill would have kept this value alive.
        unsafe { self.addresses.0.vacate(&self.pages) };
    }
}
