//! Clang offload bundles, and the other images that a HIP program can hand to the runtime.

mod compressed;
mod image;
mod table;

use std::borrow::Cow;
use std::fmt;

use object::LittleEndian;
use object::read::elf::{FileHeader, SectionHeader};

pub(crate) use compressed::decompress;
pub use compressed::{Compression, Method};
pub use image::{ImageKind, measure, targets};

use crate::format::{ElfHeader, FormatError, Result, malformed};
use crate::gpu::{Fit, preference};
use crate::target::Target;
use table::Table;

/// What an entry holds, going by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// The placeholder, usually empty, for the host's code.
    Host,
    Amd(Target),
    /// PTX, a cubin or a CUDA fat binary; [`ImageKind::of`] tells which.
    Nvptx,
    /// SPIR-V, for one.
    Other,
}

impl EntryKind {
    /// An id is an offload kind, a triple and a target id, joined by dashes.
    fn of(id: &str) -> Self {
        match id.split_once('-') {
            Some(("host", _)) => Self::Host,
            Some((_, triple)) if triple.starts_with("nvptx") => Self::Nvptx,
            Some(("hip" | "hipv4" | "hcc", triple)) if triple.starts_with("amdgcn-") => {
                triple.parse().map_or(Self::Other, Self::Amd)
            }
            _ => Self::Other,
        }
    }
}

/// The code for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx1030`.
    pub id: &'a str,
    pub kind: EntryKind,
    pub bytes: &'a [u8],
}

impl fmt::Display for Entry<'_> {
    /// The target id of an AMD entry, and the whole id of any other.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            EntryKind::Amd(target) => target.fmt(f),
            _ => self.id.escape_debug().fmt(f),
        }
    }
}

/// One translation unit's code for each of its targets. A plain bundle is borrowed, not copied.
pub struct Bundle<'a> {
    plain: Cow<'a, [u8]>,
    table: Table,
    compression: Option<Compression>,
    stored_size: usize,
}

impl<'a> Bundle<'a> {
    /// Reads the bundle that `bytes` starts with. Anything may follow it.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_within(bytes, u64::MAX)
    }

    fn parse_within(bytes: &'a [u8], max_bytes: u64) -> Result<Self> {
        let (plain, compression, compressed_size) = if bytes.starts_with(compressed::MAGIC) {
            let expanded = compressed::expand(bytes, max_bytes)?;
            if !expanded.plain.starts_with(table::MAGIC) {
                return Err(malformed("the compressed data is not a plain bundle"));
            }
            (Cow::Owned(expanded.plain), Some(expanded.compression), Some(expanded.stored_size))
        } else if bytes.starts_with(table::MAGIC) {
            (Cow::Borrowed(bytes), None, None)
        } else {
            return Err(FormatError::Unrecognised);
        };
        let table = Table::read(|n| plain.get(..n))?;
        if table.bundle_size > plain.len() {
            return Err(FormatError::Truncated("a bundle entry"));
        }
        let stored_size = compressed_size.unwrap_or(table.bundle_size);
        Ok(Self { plain, table, compression, stored_size })
    }

    pub fn compression(&self) -> Option<Compression> {
        self.compression
    }

    /// The bundle without its compression.
    pub fn plain(&self) -> &[u8] {
        &self.plain
    }

    /// How much of the input this bundle takes up.
    pub fn stored_size(&self) -> usize {
        self.stored_size
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> {
        self.table.rows.iter().map(|row| Entry {
            id: &row.id,
            kind: EntryKind::of(&row.id),
            bytes: &self.plain[row.range.clone()],
        })
    }

    /// The entry that best fits an AMD GPU.
    pub fn code_for(&self, device: &Target) -> Option<Entry<'_>> {
        self.best(|target| target.runs_on(device).then(|| target.specificity()))
    }

    /// The entry that lazyhip executes itself while it reports the GPU `reported`.
    pub fn executable_code(&self, reported: &Target) -> Option<Entry<'_>> {
        self.best(|code| {
            let as_the_gpu_would = code.runs_on(reported).then(|| code.specificity());
            let rank = (Fit::of(code, reported), as_the_gpu_would, preference(code), code.specificity());
            code.generation().map(|_| rank)
        })
    }

    /// The first entry for NVIDIA GPUs.
    pub fn nvptx_code(&self) -> Option<Entry<'_>> {
        self.entries().find(|entry| entry.kind == EntryKind::Nvptx && !entry.bytes.is_empty())
    }

    /// The first AMD entry of the highest rank.
    fn best<R: Ord>(&self, rank: impl Fn(&Target) -> Option<R>) -> Option<Entry<'_>> {
        let ranked = self.entries().rev().filter_map(|entry| match entry.kind {
            EntryKind::Amd(target) if !entry.bytes.is_empty() => Some((rank(&target)?, entry)),
            _ => None,
        });
        ranked.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, entry)| entry)
    }
}

/// Each bundle of a run of them with zeros between, as a linker leaves them. Stops after an error.
pub fn bundles(bytes: &[u8]) -> impl Iterator<Item = Result<Bundle<'_>>> {
    bundles_within(bytes, u64::MAX)
}

/// As [`bundles`], but refuses one that would take them all past `max_bytes` bytes once decompressed.
pub fn bundles_within(mut bytes: &[u8], mut max_bytes: u64) -> impl Iterator<Item = Result<Bundle<'_>>> {
    std::iter::from_fn(move || {
        bytes = &bytes[bytes.iter().position(|&byte| byte != 0)?..];
        let bundle = Bundle::parse_within(bytes, max_bytes);
        if let Ok(Bundle { plain: Cow::Owned(plain), .. }) = &bundle {
            max_bytes -= plain.len() as u64;
        }
        bytes = bundle.as_ref().map_or(&[], |bundle| &bytes[bundle.stored_size..]);
        Some(bundle)
    })
}

/// The `.hip_fatbin` section of an executable, library or object file, for [`bundles`] to read.
pub fn fatbin_section(elf: &[u8]) -> Result<Option<&[u8]>> {
    let sections = ElfHeader::parse(elf)?.sections(LittleEndian, elf)?;
    let section = sections.section_by_name(LittleEndian, b".hip_fatbin");
    Ok(section.map(|(_, section)| section.data(LittleEndian, elf)).transpose()?)
}
