//! Where AMD's runtime may be. One search gives both the file that `amd` opens and the version that applies.

use std::cmp::Reverse;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Abi;
use super::request::{Request, is_alias};
use super::runtime_file::RuntimeFile;
use crate::os::search::LoaderCache;
use crate::os::{self, loader};
use crate::{config, log};

const BARE_NAME: &str = "libamdhip64.so";
pub const MAJORS: [u32; 3] = [7, 6, 5];

/// The file that `LAZYHIP_RUNTIME` names.
pub fn named() -> Option<PathBuf> {
    // A name without a slash is a file all the same, not something to search for.
    config::variable("LAZYHIP_RUNTIME").map(|path| Path::new(".").join(path))
}

/// Whether a file's name is one of the runtime's. A wheel may have put a hash in it, as in `libamdhip64-1a2b.so.6`.
pub fn is_runtime_name(path: &Path) -> bool {
    let rest = path.file_name().and_then(|name| name.as_bytes().strip_prefix(b"libamdhip64"));
    rest.is_some_and(|rest| rest.starts_with(b".so") || rest.starts_with(b"-"))
}

/// The major and minor version after the `.so` of a file's name.
pub(super) fn version_in_name(path: &Path) -> Option<(u32, Option<u32>)> {
    let name = path.file_name()?.to_string_lossy();
    let mut numbers = name.split_once(".so.")?.1.split('.').map(|number| number.parse().ok());
    let mut next = || numbers.next()?.filter(|&number| number < 100);
    Some((next().filter(|&major| major > 0)?, next()))
}

/// The version of the runtime that the search ends at, for one major version or for any.
pub fn installed_version(major: Option<u32>) -> Option<Abi> {
    let version = named().map(|file| RuntimeFile::at(&file)).or_else(|| Some(installed(major)?.1))?.version();
    version.filter(|version| major.is_none_or(|major| major == version.major))
}

/// The first of AMD's runtimes that the search finds, of any version.
pub fn installed_file() -> Option<PathBuf> {
    installed(None).map(|(path, _)| path)
}

fn installed(major: Option<u32>) -> Option<(PathBuf, RuntimeFile)> {
    let cache = &LoaderCache::default();
    places(major, cache).find_map(|place| {
        let path = file_at(&place, cache)?;
        let file = RuntimeFile::at(&path);
        matches!(file, RuntimeFile::Vendors(_)).then_some((path, file))
    })
}

/// Each place to try, in order, for one major version or for any. A place is a file, or a name for [`file_at`].
pub fn candidates(major: Option<u32>) -> Vec<PathBuf> {
    let mut all = Vec::new();
    for place in places(major, &LoaderCache::default()) {
        if !all.contains(&place) {
            all.push(place);
        }
    }
    all
}

/// The file at a place. A name without a slash is looked up as the dynamic loader would for the program.
pub fn file_at(place: &Path, cache: &LoaderCache) -> Option<PathBuf> {
    if place.parent() != Some("".as_ref()) {
        return Some(place.to_owned());
    }
    let files = cache.files_named(place.as_os_str(), None);
    files.into_iter().find(|file| RuntimeFile::at(file) != RuntimeFile::ForAnotherMachine)
}

/// Most searches end early, so the later places are not looked at until they are reached.
fn places(major: Option<u32>, cache: &LoaderCache) -> impl Iterator<Item = PathBuf> {
    let loaded = loader::loaded_objects().into_iter().filter(|it| !is_alias(it)).map(|object| object.path);
    let requested = std::iter::once_with(|| Request::first()?.file).flatten();

    let majors = major.map_or(MAJORS.to_vec(), |major| vec![major]);
    let versioned: Vec<PathBuf> = majors.iter().map(|major| format!("{BARE_NAME}.{major}").into()).collect();
    let names = [&versioned[..], &[BARE_NAME.into()]].concat();
    // Where lazyhip stands in under a versioned name, that name leads to lazyhip: only a path gets past it.
    let folders = || installations().map(|root| root.join("lib")).chain(os::search::folders(None));
    let folders = std::iter::once_with(folders).flatten().filter(|folder| folder.is_absolute());
    let files = folders.flat_map(move |folder| Vec::from_iter(names.iter().map(|name| folder.join(name))));

    let first = loaded.filter(|path| is_runtime_name(path)).chain(requested).chain(versioned);
    let all = first.chain(files.filter(|file| file.exists())).chain([BARE_NAME.into()]);
    all.filter(move |place| major.is_none_or(|major| major_at(place, cache).is_none_or(|its| its == major)))
}

fn major_at(place: &Path, cache: &LoaderCache) -> Option<u32> {
    let by_file = || Some(RuntimeFile::at(&file_at(place, cache)?).version()?.major);
    version_in_name(place).map(|(major, _)| major).or_else(by_file)
}

/// `ROCM_PATH`, `HIP_PATH`, `/opt/rocm`, then `/opt/rocm*` from the newest down.
pub fn installations() -> impl Iterator<Item = PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(folder_in);
    let entries = std::fs::read_dir("/opt").into_iter().flatten().flatten();
    let mut standard: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    standard.retain(|name| name.starts_with("rocm"));
    standard.sort_by_key(|name| (name != "rocm", Reverse(numbers_in(name))));
    let standard = standard.into_iter().map(|name| Path::new("/opt").join(name));
    named.chain(standard)
}

fn numbers_in(name: &str) -> Vec<u32> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// The folder that a variable names. It will supply code, so a path that would depend on the current directory is ignored.
fn folder_in(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(config::variable(name)?);
    if path.is_relative() {
        log::notice(format_args!("{name} holds {path:?}, which is ignored: it must be an absolute path"));
    }
    path.is_absolute().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert!(numbers_in("rocm-6.10.0") > numbers_in("rocm-6.9.1"));
    }
}
