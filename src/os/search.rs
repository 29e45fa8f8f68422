//! The dynamic loader's search for a library by name, without the current directory.
//!
//! The loader takes an empty or relative entry of its search path to start from there, and
//! `LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH` leaves one by accident. lazyhip asks for libraries that most
//! machines lack, so a file of such a name in a folder that others can write to would always be found.

use std::cell::OnceCell;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::slice;

use super::loader;

/// The files to try for `name`, or `None` if it can be left to the loader.
pub fn files_for(name: &OsStr) -> Option<Vec<PathBuf>> {
    if name.as_bytes().contains(&b'/') {
        return None;
    }
    folders(None)
        .iter()
        .any(|folder| folder.is_relative())
        .then(|| LoaderCache::default().files_named(name, None))
}

/// The loader's cache, which is read once for all the names of a search, and only if one needs it.
#[derive(Default)]
pub struct LoaderCache(OnceCell<Vec<u8>>);

impl LoaderCache {
    /// Each file that a search for `name` could find, in order. It is for the object at `base`, or else for the program.
    pub fn files_named(&self, name: &OsStr, base: Option<usize>) -> Vec<PathBuf> {
        let cache = self.0.get_or_init(|| std::fs::read("/etc/ld.so.cache").unwrap_or_default());
        in_order(name, &folders(base), cache).filter(|file| file.exists()).collect()
    }
}

/// The loader asks its cache just before the system's own folders, which end its list and are not marked there.
fn in_order(name: &OsStr, folders: &[PathBuf], cache: &[u8]) -> impl Iterator<Item = PathBuf> {
    let is_the_systems = |folder: &&PathBuf| {
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|root| folder.starts_with(root))
    };
    let (named, system) =
        folders.split_at(folders.len() - folders.iter().rev().take_while(is_the_systems).count());
    // The cache ends with its entries' paths, each terminated.
    let cached = cache.split(|&byte| byte == 0).filter(move |text| text.ends_with(name.as_bytes()));
    let cached = cached.map(|text| Path::new(OsStr::from_bytes(text)));
    let cached = cached.filter(move |file| file.file_name() == Some(name)).map(Path::to_owned);
    let within = move |folder: &PathBuf| folder.join(name);
    named.iter().map(within).chain(cached).chain(system.iter().map(within)).filter(|file| file.is_absolute())
}

/// The folders that the loader searches, its cache aside, for the object at `base` or else for the program.
pub fn folders(base: Option<usize>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    // SAFETY: the handle is of a loaded object.
    loader::with_handle(base, &mut |handle| folders = unsafe { folders_of(handle) });
    folders
}

/// # Safety
/// `object` is the handle of a loaded object.
unsafe fn folders_of(object: *mut c_void) -> Vec<PathBuf> {
    #[repr(C)]
    struct Header {
        size: usize,
        count: u32,
    }
    #[repr(C)]
    struct Folder {
        name: *const c_char,
        flags: u32,
    }
    // SAFETY: follows dlinfo's protocol: ask for the size, put size and count at the start of a buffer of
    // that size, and have it filled with a header, the folders, and the names that they point to.
    unsafe {
        let mut header = Header { size: 0, count: 0 };
        if libc::dlinfo(object, libc::RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0 {
            return Vec::new();
        }
        let count = header.count as usize;
        let mut buffer = vec![0_u64; header.size.div_ceil(8) + 2];
        let start = buffer.as_mut_ptr().cast::<Header>();
        start.write(header);
        if libc::dlinfo(object, libc::RTLD_DI_SERINFO, start.cast()) != 0 {
            return Vec::new();
        }
        let folders = slice::from_raw_parts(start.add(1).cast::<Folder>(), count);
        folders
            .iter()
            .map(|folder| OsStr::from_bytes(CStr::from_ptr(folder.name).to_bytes()).into())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_keeps_its_place_and_relative_folders_have_none() {
        let folders = ["/opt/lib", ".", "lib", "/lib/x86_64-linux-gnu", "/usr/lib"].map(PathBuf::from);
        let cache = b"\x01\0x.so\0/compat/x.so\0/compat/libx.so\0";
        let files: Vec<_> = in_order("x.so".as_ref(), &folders, cache).collect();
        assert_eq!(
            files,
            ["/opt/lib/x.so", "/compat/x.so", "/lib/x86_64-linux-gnu/x.so", "/usr/lib/x.so"]
                .map(PathBuf::from)
        );
    }
}
