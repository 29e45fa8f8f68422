//! Opening the real libamdhip64.

use std::ffi::{CStr, c_int};
use std::path::{Path, PathBuf};

use crate::abi::RuntimeFile;
use crate::abi::search::{candidates, file_at, named};
use crate::error::{Result, Status};
use crate::os::library::{Library, Resident};
use crate::os::loader;
use crate::os::search::LoaderCache;

/// Every copy of lazyhip exports this, under whatever file name it stands in.
const LAZYHIP_MARK: &CStr = c"lazyhip_abi_version";

/// lazyhip puts this before the name of a file that it opens itself, and `lazyhip run` lets such a `dlopen` through.
/// A mark in the path also holds for another copy of lazyhip, and behind a sanitizer's `dlopen`.
pub const OWN_OPENING: &str = "././";

/// Opens the runtime, of one major version or of any, and says where it was found.
///
/// The first real one ends the search, whether or not it has a device: two runtimes in one process conflict.
pub fn open(major: Option<u32>) -> Result<(Resident, PathBuf)> {
    if let Some(path) = named() {
        let refuse = |refusal: Refusal| format!("LAZYHIP_RUNTIME: {}", refusal.about(&path));
        return open_one(&path, true).map_err(|refusal| Status::NoDevice.because(refuse(refusal)));
    }

    let (mut reasons, cache) = (Vec::new(), LoaderCache::default());
    for path in candidates(major) {
        match file_at(&path, &cache).ok_or(Refusal::NotFound).and_then(|file| open_file(file, false)) {
            Ok(opened) => return Ok(opened),
            Err(refusal) => reasons.push(refusal.about(&path)),
        }
    }
    Err(Status::NoDevice.because(format!("no HIP runtime: {}", reasons.join(", "))))
}

/// Why a place gave no runtime.
pub enum Refusal {
    NotFound,
    IsLazyhip,
    IsThisCopy,
    /// The dynamic loader's reason.
    DoesNotLoad(String),
}

impl Refusal {
    fn about(self, path: &Path) -> String {
        match self {
            Self::NotFound => format!("{} not found", path.display()),
            Self::IsLazyhip => format!("{} is lazyhip", path.display()),
            Self::IsThisCopy => format!("{} is this copy of lazyhip", path.display()),
            Self::DoesNotLoad(reason) => reason,
        }
    }
}

/// Opens the file at a place, and gives its path. A file that the user named may be another copy of lazyhip.
pub fn open_one(place: &Path, is_named: bool) -> Result<(Resident, PathBuf), Refusal> {
    open_file(file_at(place, &LoaderCache::default()).ok_or(Refusal::NotFound)?, is_named)
}

fn open_file(file: PathBuf, is_named: bool) -> Result<(Resident, PathBuf), Refusal> {
    if !is_named && RuntimeFile::at(&file) == RuntimeFile::Lazyhip {
        return Err(Refusal::IsLazyhip);
    }
    let marked = file.with_file_name(OWN_OPENING).join(file.file_name().unwrap_or_default());
    let library = Library::open(marked.as_os_str(), open_flags())
        .map_err(|reason| Refusal::DoesNotLoad(reason.replace(OWN_OPENING, "")))?;
    match home_of(&library, LAZYHIP_MARK) {
        Some(_) if !is_named => Err(Refusal::IsLazyhip),
        home if home == loader::own_object() => Err(Refusal::IsThisCopy),
        _ => Ok((library.keep(), file)),
    }
}

/// The object that a name in `scope` really comes from.
fn home_of(scope: &Library, name: &CStr) -> Option<usize> {
    scope.symbol(name).and_then(|address| loader::object_at(address.as_ptr() as usize))
}

/// The runtime calls some of its own exports through the PLT. With lazyhip in the global scope those calls
/// would bind to it, and so keep it from ever unloading, or start another copy; `RTLD_DEEPBIND` prevents
/// that. It also hides the host's allocator from the runtime, and sanitizers refuse it, so it is used only where
/// it gains something and `malloc` is libc's own.
fn open_flags() -> c_int {
    let global = Library::global_scope();
    let catcher = home_of(&global, c"hipInit").filter(|&home| Some(home) == home_of(&global, LAZYHIP_MARK));
    let does_harm = catcher.is_some() && !(catcher == loader::own_object() && loader::is_permanent());
    let deep = does_harm && home_of(&global, c"malloc") == home_of(&global, c"gnu_get_libc_version");
    libc::RTLD_NOW | libc::RTLD_LOCAL | if deep { libc::RTLD_DEEPBIND } else { 0 }
}
