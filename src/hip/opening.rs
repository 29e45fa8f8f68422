//! A program's `dlopen` of libamdhip64 under `lazyhip run`, whose hook asks here which name to open in its place.

use std::ffi::{CStr, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::abi::request::{Request, whole_path};
use crate::abi::search::{self, installed_version, is_runtime_name};
use crate::abi::{Abi, RuntimeFile};
use crate::backend::amd::OWN_OPENING;
use crate::lifecycle;
use crate::os::loader;

/// One of the preloaded aliases, which all lead to this copy of lazyhip.
const ALIAS: &CStr = c"libamdhip64.so";
const ABSENT: &CStr = c"/dev/null/libamdhip64 of that version is not installed";

/// The name that replaces `name`, if any does, in a `dlopen` with these flags from the code at `caller`.
pub fn name_to_open(name: &CStr, flags: c_int, caller: usize) -> Option<&'static CStr> {
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    let folder = name.to_bytes().strip_suffix(path.file_name()?.as_bytes())?;
    if !is_runtime_name(path) || folder.ends_with(OWN_OPENING.as_bytes()) {
        return None;
    }
    // A thread of the parent may have held the lock on the loader's list, which `fork` does not release.
    if lifecycle::is_forked() {
        return (folder.is_empty() || path.exists()).then_some(ALIAS);
    }
    let caller = loader::object_holding(caller);
    let request = Request::new(path, caller.as_ref());
    let is_lazyhip = |name: &Path| {
        let file = if folder.is_empty() {
            search::file_at(name, &Default::default())
        } else {
            whole_path(name, caller.as_ref())
        };
        file.is_some_and(|file| RuntimeFile::at(&file) == RuntimeFile::Lazyhip)
    };
    let has_alias = || loader::loaded_objects().iter().any(|it| folder.is_empty() && it.path.ends_with(path));
    // A program that tries several paths must still fail at those that hold nothing.
    if request.file.is_none() && !has_alias() && !is_lazyhip(path) {
        return None;
    }
    if flags & libc::RTLD_NOLOAD == 0 && Request::first().is_none() {
        if would_cost_the_gpu(&request) {
            return Some(ABSENT);
        }
        request.note_as_first();
    }
    Some(ALIAS)
}

/// A program that tries one version after another would settle for the first alias, and miss the installed runtime.
fn would_cost_the_gpu(request: &Request) -> bool {
    matches!(Abi::named(), Ok(None))
        && super::amd_is_likely()
        && request.file.is_none()
        && installed_version(request.major()).is_none()
        && installed_version(None).is_some()
}
