//! A `libamdhip64.so` for the clients that look for that file before they open it.
//!
//! They look in `$ROCM_PATH/lib` or along `LD_LIBRARY_PATH`. Which file they find does not matter, since the hook turns
//! their `dlopen` to lazyhip. But compilers and other libraries are found through `ROCM_PATH` too, so it may only be
//! set to a folder that has all of the installed ROCm as well.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;

use crate::unpack::{Link, unpack_links};

const FILE: &str = "libamdhip64.so";
const DEVICE_LIBRARIES: &str = "amdgcn";
const DEFAULT_ROOT: &str = "/opt/rocm";

/// The variables to set, given the folders where ROCm may be installed, best first, and AMD's runtime if there is one.
pub fn variables(
    installations: impl Iterator<Item = PathBuf>,
    runtime: impl FnOnce() -> Option<PathBuf>,
) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let library = crate::library_path().context("cannot provide liblazyhip.so")?;
    let mut variables = Vec::new();

    let named = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let looked_in = named.as_deref().unwrap_or(DEFAULT_ROOT.as_ref());
    // A relative path is not trusted to supply code, and a mirror would make it absolute.
    if looked_in.is_absolute() && !looked_in.join("lib").join(FILE).is_file() {
        let root = named.or_else(|| installations.chain(prefix_of_hipcc()).find(|root| root.is_dir()));
        // A linker looks there too, and must get the runtime that it would have found elsewhere.
        let file = runtime().unwrap_or_else(|| library.clone());
        variables.push(("ROCM_PATH", unpack_links(&mirror(root.as_deref(), file))?.into()));
    }

    let mut folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    if !env::split_paths(&folders).any(|folder| folder.join(FILE).is_file()) {
        // An empty entry would stand for the current directory.
        if !folders.is_empty() {
            folders.push(":");
        }
        // AMD's runtime here would come before the one that a program's `RUNPATH` leads to.
        folders.push(unpack_links(&[(FILE.into(), library)])?);
        variables.push(("LD_LIBRARY_PATH", folders));
    }
    Ok(variables)
}

/// A distribution's or conda's ROCm has no folder of its own.
fn prefix_of_hipcc() -> impl Iterator<Item = PathBuf> {
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let programs =
        folders.into_iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join("hipcc"));
    programs.filter_map(|program| Some(program.canonicalize().ok()?.ancestors().nth(2)?.to_owned()))
}

/// Links to all that is in `root` and in its `lib`, and to `file` as the runtime.
fn mirror(root: Option<&Path>, file: PathBuf) -> Vec<Link> {
    let links_in = |folder: &'static str, except: &'static str| {
        let entries =
            root.and_then(|root| fs::read_dir(root.join(folder)).ok()).into_iter().flatten().flatten();
        let kept = entries.filter(move |entry| entry.file_name() != OsStr::new(except));
        kept.map(move |entry| (Path::new(folder).join(entry.file_name()), entry.path()))
    };
    let runtime = (Path::new("lib").join(FILE), file);
    let mut links: Vec<Link> = links_in("", "lib").chain(links_in("lib", FILE)).chain([runtime]).collect();
    links.extend(root.and_then(clangs_device_libraries).map(|folder| (DEVICE_LIBRARIES.into(), folder)));
    links.sort();
    links
}

/// Debian keeps them with clang, which looks only in `ROCM_PATH` once that is set.
fn clangs_device_libraries(root: &Path) -> Option<PathBuf> {
    if root.join(DEVICE_LIBRARIES).symlink_metadata().is_ok() {
        return None;
    }
    let version =
        |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("llvm-")?.parse::<u32>().ok();
    let versions = fs::read_dir(root.join("lib")).ok()?.flatten().filter_map(version);
    let folder = |version| root.join(format!("lib/llvm-{version}/lib/clang/{version}/{DEVICE_LIBRARIES}"));
    versions.filter(|&version| folder(version).is_dir()).max().map(folder)
}
