//! The dynamic loader's search for a library by name, without the current directory.
//!
//! The loader takes an empty or relative entry of its search path to start from there, and
//! `LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH` leaves one by accident. lazyhip asks for libraries that most
//! machines lack, so a file of such a name in a folder that others can write to would always be found.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::loader;

/// The files to try for `name`, or `None` if it can be left to the loader.
pub fn files_for(name: &OsStr) -> Option<Vec<PathBuf>> {
    if name.as_bytes().contains(&b'/') {
        return None;
    }
    let folders = loader::search_folders();
    if folders.iter().all(|folder| folder.is_absolute()) {
        return None;
    }
    // The cache ends with its entries' paths, each terminated.
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let cached = cache.split(|&byte| byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    let cached = cached.filter(|file| file.file_name() == Some(name)).map(Path::to_owned);
    let files = folders.iter().map(|folder| folder.join(name)).chain(cached);
    Some(files.filter(|file| file.is_absolute() && file.exists()).collect())
}
