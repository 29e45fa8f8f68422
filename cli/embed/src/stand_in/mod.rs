//! The libraries that put lazyhip in the place of libamdhip64.

mod alias;
mod hook;
pub mod rocm_folder;
mod shared_object;
pub mod virtual_gpu;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

/// The dynamic loader matches a name against what is loaded before it searches any path, `DT_RPATH` included.
const RUNTIME_NAMES: [&str; 4] =
    ["libamdhip64.so", "libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"];
const HOOK_NAME: &str = "liblazyhip.so.hook";

/// The value for `LD_PRELOAD`, given the present one.
pub fn preload_list(present: &OsStr) -> anyhow::Result<OsString> {
    let library = crate::library_path().context("cannot provide liblazyhip.so")?;
    let contents = crate::unpack::map(&library).with_context(|| format!("cannot read {library:?}"))?;
    let alias = |name: &'static str| Ok((name, alias::write(name.as_ref(), &library, &contents)?));
    let hook = hook::write(&library, &contents).map(|hook| (HOOK_NAME, hook));
    let objects: anyhow::Result<Vec<_>> = RUNTIME_NAMES.into_iter().map(alias).chain([hook]).collect();
    let objects = objects.with_context(|| format!("cannot use {library:?}"))?;
    let files: Vec<_> = objects.iter().map(|(file, bytes)| (*file, bytes.as_slice())).collect();
    let folder = crate::unpack(&files)?;

    // The user's own preloads stay in front, where a sanitizer or a wrapper of HIP calls has to be.
    let kept = entries(present).filter(|entry| !is_hip_runtime(entry)).map(Path::to_owned);
    // The library comes in as the aliases' dependency: its path may hold spaces, which this list cannot.
    let list: Vec<_> =
        kept.chain(files.iter().map(|(file, _)| folder.join(file))).map(PathBuf::into_os_string).collect();
    Ok(list.join(":".as_ref()))
}

fn entries(list: &OsStr) -> impl Iterator<Item = &Path> {
    let entries = list.as_bytes().split(|byte| b" :".contains(byte));
    entries.filter(|entry| !entry.is_empty()).map(|entry| Path::new(OsStr::from_bytes(entry)))
}

/// A second runtime, such as that of an outer `lazyhip run`, would get some of the program's calls.
fn is_hip_runtime(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b"libamdhip64.so") || name.starts_with(b"liblazyhip.so")
}
