//! Source lines from the DWARF of an ELF file, which may be a code object or a host's program.
//!
//! The `addr2line` crate does this job, but recurses as deep as the file nests its functions, so a damaged file
//! could overflow the stack. Nothing is indexed here, because only reports ask.

mod frame;
mod unit;

use std::borrow::Cow;

use gimli::{DwarfSections, EndianSlice, SectionId};
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadRef, elf};

pub use frame::{Backtrace, Frame};

use crate::bundle::{Method, decompress};
use crate::format::ElfHeader;

type Reader<'a> = EndianSlice<'a, gimli::LittleEndian>;

/// The sections that lines and functions are found in. The others can be much larger.
fn is_needed(section: SectionId) -> bool {
    use SectionId::*;
    matches!(
        section,
        DebugAbbrev
            | DebugAddr
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    )
}

/// A section that is missing or cannot be read is empty.
pub struct DebugInfo<'a>(DwarfSections<Cow<'a, [u8]>>);

impl<'a> DebugInfo<'a> {
    pub fn read(file: impl ReadRef<'a>) -> Self {
        let sections =
            ElfHeader::parse(file).and_then(|header| header.sections(LE, file)).unwrap_or_default();
        let contents = |id: SectionId| {
            let (_, section) =
                sections.section_by_name(LE, id.name().as_bytes()).filter(|_| is_needed(id))?;
            let Some((header, offset, size)) = section.compression(LE, file).ok()? else {
                return section.data(LE, file).ok().map(Cow::Borrowed);
            };
            let method =
                if header.ch_type(LE) == elf::ELFCOMPRESS_ZSTD { Method::Zstd } else { Method::Zlib };
            decompress(method, file.read_bytes_at(offset, size).ok()?, header.ch_size(LE))
                .ok()
                .map(Cow::Owned)
        };
        let Ok(sections) =
            DwarfSections::load(|id| Ok::<_, std::convert::Infallible>(contents(id).unwrap_or_default()));
        Self(sections)
    }

    /// The function that holds `address`, and then each one that it was inlined into. Empty where the file does not
    /// say, or is damaged.
    pub fn frames_at(&self, address: u64) -> Vec<Frame> {
        let dwarf = self.0.borrow(|section| Reader::new(section, gimli::LittleEndian));
        let mut headers = dwarf.units();
        let mut units =
            std::iter::from_fn(|| headers.next().ok()?).filter_map(|header| dwarf.unit(header).ok());
        units.find_map(|unit| unit::frames_at(unit.unit_ref(&dwarf), address)).unwrap_or_default()
    }
}
