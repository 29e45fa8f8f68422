//! The GPU code in a file, and the part of it that lazyhip would execute.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lazyhip_object::bundle::{self, Bundle, EntryKind, ImageKind};
use lazyhip_object::code_object::CodeObject;
use lazyhip_object::target::Target;
use memmap2::Mmap;

pub fn read(path: &Path) -> Result<Mmap> {
    // A device or a pipe might never end.
    ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    // SAFETY: as with any tool that maps its input, the file is not to be rewritten meanwhile.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}

/// The file itself or, in a program or library, the section that holds its bundles.
pub fn device_code(bytes: &[u8]) -> Result<&[u8]> {
    if ImageKind::of(bytes).is_some() {
        return Ok(bytes);
    }
    ensure!(bytes.starts_with(&object::elf::ELFMAG), "not an ELF file, an offload bundle or a code object");
    bundle::fatbin_section(bytes)?.context("no HIP code: there is no .hip_fatbin section")
}

fn bundles(image: &[u8]) -> impl Iterator<Item = Result<Bundle<'_>>> {
    let has_bundles = matches!(ImageKind::of(image), None | Some(ImageKind::Bundle));
    bundle::bundles(if has_bundles { image } else { &[] }).map(|bundle| Ok(bundle?))
}

/// Adds each bundle's list of targets, unless `lists` has it. They decide which GPU a program is told of.
pub fn note_targets(image: &[u8], lists: &mut Vec<Vec<Target>>) -> Result<()> {
    for bundle in bundles(image) {
        let target = |kind| if let EntryKind::Amd(target) = kind { Some(target) } else { None };
        let targets = bundle?.entries().filter_map(|entry| target(entry.kind)).collect();
        if !lists.contains(&targets) {
            lists.push(targets);
        }
    }
    Ok(())
}

/// Calls `visit` with each code object that would be executed while `gpu` is reported, as bytes and parsed, and
/// with its bundle if it has one.
pub fn for_each_executable(
    image: &[u8],
    gpu: &Target,
    mut visit: impl FnMut(&[u8], CodeObject, Option<&Bundle>),
) -> Result<()> {
    let mut offer = |code: &[u8], bundle: Option<&Bundle>| {
        let object = CodeObject::parse(code.to_vec())?;
        if object.target().generation().is_some() {
            visit(code, object, bundle);
        }
        Ok(())
    };
    if ImageKind::of(image) == Some(ImageKind::CodeObject) {
        return offer(image, None);
    }
    bundles(image).try_for_each(|bundle| {
        let bundle = bundle?;
        bundle.executable_code(gpu).map_or(Ok(()), |entry| offer(entry.bytes, Some(&bundle)))
    })
}
