//! Memory that can be mapped more than once, and by other processes.
//!
//! It is a file with no name, so the system frees it when its last user ends, however that happens. Another process
//! opens it through `/proc`, which only its owner's user may do, and which needs no help from the owner.

use std::ffi::CStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};

use super::check_file_size;

pub struct SharedFile {
    file: ManuallyDrop<File>,
    identity: [u64; 2],
}

/// Where a process keeps a [`SharedFile`] open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Locator {
    pub process: u32,
    pub descriptor: u32,
    /// The numbers of its device and its inode.
    identity: [u64; 2],
}

fn identity_of(file: &Metadata) -> [u64; 2] {
    [file.dev(), file.ino()]
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl SharedFile {
    /// It can grow, but not shrink, which would turn an access to a mapping of it into a signal.
    pub fn new(name: &CStr, len: u64) -> io::Result<Self> {
        // SAFETY: the name is terminated, and the descriptor is new.
        let file = unsafe {
            let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            File::from_raw_fd(checked(libc::memfd_create(name.as_ptr(), flags))?)
        };
        file.set_permissions(Permissions::from_mode(0o600))?;
        // SAFETY: takes no pointer.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) })?;
        let file = Self::adopt(file.into())?;
        file.grow_to(len).map(|()| file)
    }

    /// Fails unless the descriptor is of such a file.
    pub fn duplicate(descriptor: BorrowedFd) -> io::Result<Self> {
        Self::adopt(descriptor.try_clone_to_owned()?)
    }

    fn adopt(descriptor: OwnedFd) -> io::Result<Self> {
        // SAFETY: takes no pointer.
        let seals = checked(unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_GET_SEALS) })?;
        if seals != libc::F_SEAL_SHRINK && seals != libc::F_SEAL_SHRINK | libc::F_SEAL_EXEC {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        // A host that has closed its standard streams may yet write to them.
        let file = File::from(if descriptor.as_raw_fd() < 3 { descriptor.try_clone()? } else { descriptor });
        Ok(Self { identity: identity_of(&file.metadata()?), file: ManuallyDrop::new(file) })
    }

    /// The host may have closed the descriptor, and its number may be another file's by now.
    pub fn file(&self) -> io::Result<&File> {
        let is_same = self.file.metadata().is_ok_and(|now| identity_of(&now) == self.identity);
        if is_same { Ok(&self.file) } else { Err(io::Error::other("the program has closed its descriptor")) }
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file()?.metadata()?.len())
    }

    pub fn grow_to(&self, len: u64) -> io::Result<()> {
        check_file_size(len)?;
        self.file()?.set_len(len)
    }

    /// Gives some pages back to the system.
    pub fn discard(&self, bytes: Range<u64>) {
        let Ok(file) = self.file() else { return };
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: takes no pointer.
        unsafe {
            libc::fallocate(file.as_raw_fd(), mode, bytes.start as i64, (bytes.end - bytes.start) as i64)
        };
    }

    /// Puts the file's pages from `offset` on in the place of others. A forked child does not get them, as it does not
    /// get a GPU's memory: its writes would reach the parent.
    ///
    /// # Safety
    /// `place` is whole pages that are the caller's to replace, and the file is long enough.
    pub unsafe fn map_over(&self, place: &Range<u64>, offset: u64) -> io::Result<()> {
        let (start, len) = (place.start as *mut _, (place.end - place.start) as usize);
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: passed on to the caller. The advice changes no contents.
        unsafe {
            if libc::mmap(start, len, protection, flags, self.file()?.as_raw_fd(), offset as i64) != start {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(start, len, libc::MADV_DONTFORK);
        }
        Ok(())
    }

    pub fn locator(&self) -> Locator {
        let descriptor = self.file.as_raw_fd() as u32;
        Locator { process: std::process::id(), descriptor, identity: self.identity }
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        if self.file().is_ok() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

impl Locator {
    pub fn to_words(self) -> [u64; 3] {
        [u64::from(self.process) << 32 | u64::from(self.descriptor), self.identity[0], self.identity[1]]
    }

    pub fn from_words([place, device, inode]: [u64; 3]) -> Self {
        Self { process: (place >> 32) as u32, descriptor: place as u32, identity: [device, inode] }
    }

    fn path(self) -> String {
        format!("/proc/{}/fd/{}", self.process, self.descriptor)
    }

    /// Whether the process no longer has the file. One that has ended has none, even before it has been waited for.
    pub fn is_gone(self) -> bool {
        match fs::metadata(self.path()) {
            Ok(file) => identity_of(&file) != self.identity,
            // The folder of a process that is ending passes to root.
            Err(error) => matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH | libc::EACCES)),
        }
    }

    pub fn open(self) -> io::Result<SharedFile> {
        // The number may be a pipe's or a terminal's by now, and opening one of those can block, or have effects.
        let found = File::options().read(true).custom_flags(libc::O_PATH).open(self.path())?;
        if identity_of(&found.metadata()?) != self.identity || !found.metadata()?.is_file() {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        let path = format!("/proc/thread-self/fd/{}", found.as_raw_fd());
        SharedFile::adopt(File::options().read(true).write(true).open(path)?.into())
    }
}
