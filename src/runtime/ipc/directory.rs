//! What a process has exported, in a shared file that other processes read.
//!
//! A handle only points at an entry here. So it has room for an offset beside CUDA's own handle, and one that is
//! made up, stale, or from another backend or a process that has ended, never reaches a driver.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::device::IpcName;
use crate::error::{Error, Result, Status};
use crate::handle::new_handle;
use crate::log;
use crate::os::shared_file::{Locator, SharedFile};
use crate::os::sync::Mutex;

/// It changes with the layout of a handle, of an entry, or of anything that an entry names.
const MAGIC: u64 = u64::from_le_bytes(*b"lazyhip1");
const ENTRY_BYTES: usize = 128;

/// The 64 bytes that a program passes on.
pub type IpcHandle = [u64; 8];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Memory = 1,
    Event,
}

pub struct Entry {
    pub name: IpcName,
    /// Of memory.
    pub len: u64,
    /// What tells the memory's shareable pool from all others, or 0.
    pub pool: u64,
}

pub struct Directory {
    file: SharedFile,
    backend: &'static str,
    /// How many slots there are, and those that are free.
    slots: Mutex<(u64, Vec<u64>)>,
}

/// Keeps an entry in the directory.
pub struct Listing {
    directory: Arc<Directory>,
    slot: u64,
    serial: u64,
}

/// A handle that has been read.
#[derive(Clone, Copy)]
pub struct Reference {
    pub exporter: Locator,
    slot: u64,
    serial: u64,
    /// How far into the memory the exported pointer was.
    pub offset: u64,
}

fn complain(message: String) -> Error {
    log::notice(format_args!("{message}"));
    Status::InvalidValue.because(message)
}

fn unwritable(error: io::Error) -> Error {
    complain(format!("cannot make a handle for other processes: {error}"))
}

fn padded(text: &str) -> [u8; 8] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

impl Directory {
    pub fn new(backend: &'static str) -> Result<Self> {
        Ok(Self {
            file: SharedFile::new(c"lazyhip-handles", 0).map_err(unwritable)?,
            backend,
            slots: Mutex::default(),
        })
    }

    pub fn locator(&self) -> Locator {
        self.file.locator()
    }

    pub fn list(self: &Arc<Self>, sort: Sort, entry: &Entry) -> Result<Listing> {
        let mut slots = self.slots.lock();
        if slots.1.is_empty() {
            let slot = slots.0;
            self.file.grow_to((slot + 1) * ENTRY_BYTES as u64).map_err(unwritable)?;
            *slots = (slot + 1, vec![slot]);
        }
        let slot = slots.1.pop().expect("one is free");
        drop(slots);
        let listing = Listing { directory: Arc::clone(self), slot, serial: new_handle() };
        let numbers = [listing.serial, sort as u64, entry.len, entry.pool].map(u64::to_le_bytes);
        let bytes = [numbers.as_flattened(), &padded(self.backend), &entry.name].concat();
        self.write(slot, &bytes).map(|()| listing).map_err(unwritable)
    }

    fn write(&self, slot: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.file()?.write_all_at(bytes, slot * ENTRY_BYTES as u64)
    }
}

impl Listing {
    pub fn handle(&self, offset: u64) -> IpcHandle {
        let [place, device, inode] = self.directory.locator().to_words();
        [MAGIC, place, device, inode, self.slot, self.serial, offset, 0]
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let _ = self.directory.write(self.slot, &[0; 8]);
        self.directory.slots.lock().1.push(self.slot);
    }
}

impl Reference {
    pub fn new([magic, place, device, inode, slot, serial, offset, _]: IpcHandle) -> Result<Self> {
        let is_ours = magic == MAGIC && serial != 0 && slot <= u32::MAX.into();
        Status::InvalidValue
            .unless(is_ours, "the handle was not made by lazyhip's `cpu` or `nvidia` backend")?;
        Ok(Self { exporter: Locator::from_words([place, device, inode]), slot, serial, offset })
    }

    /// It is the same for all handles of one object, and for no other's.
    pub fn key(&self) -> ([u64; 3], u64) {
        (self.exporter.to_words(), self.serial)
    }

    pub fn look_up(&self, sort: Sort, backend: &str) -> Result<Entry> {
        let (process, mut bytes) = (self.exporter.process, [0; ENTRY_BYTES]);
        let read = |file: SharedFile| file.file()?.read_exact_at(&mut bytes, self.slot * ENTRY_BYTES as u64);
        self.exporter.open().and_then(read).map_err(|error| {
            complain(format!(
                "cannot open a handle of process {process}, which must be alive, of this user, and in this PID \
                 namespace of this machine: {error}"
            ))
        })?;
        let (words, _) = bytes.as_chunks::<8>();
        let [serial, listed_sort, len, pool] = std::array::from_fn(|index| u64::from_le_bytes(words[index]));
        if serial != self.serial {
            return Err(complain(format!("process {process} has released what its handle was for")));
        } else if words[4] != padded(backend) {
            return Err(complain(format!(
                "a handle of process {process} is for another backend than {backend}"
            )));
        }
        Status::InvalidValue
            .unless(listed_sort == sort as u64, "the handle is for another kind of object")?;
        Ok(Entry { name: words[5..13].as_flattened().try_into().expect("it is as long"), len, pool })
    }
}
