//! AMD code objects, versions 4 to 6: the ELF shared objects that hold kernels.
//!
//! Every address here is an offset from the start of the loaded image.

mod demangle;
mod descriptor;
mod info;
mod message_pack;
mod metadata;
mod relocation;
mod segment;
mod symbol;

use object::read::elf::FileHeader;
use object::{LittleEndian as LE, elf};

pub use demangle::demangle;
pub use descriptor::KernelDescriptor;
pub use info::{Argument, ArgumentKind, Hidden, KernelInfo, KernelKind};
pub use relocation::{Relocation, RelocationKind};
pub use segment::Segment;
pub use symbol::{Symbol, SymbolKind};

use crate::bundle::ImageKind;
use crate::debug_info::{DebugInfo, Frame};
use crate::format::{ElfHeader, FormatError, Result, malformed, owned, push_row};
use crate::target::Target;
use crate::text::printable;
use metadata::Metadata;

const OS_ABI_HSA: u8 = 64;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub info: KernelInfo,
    pub descriptor: KernelDescriptor,
    pub descriptor_address: u64,
    /// Of the first instruction, which lies in an executable segment.
    pub entry: u64,
}

/// A code object whose segments, relocations, symbols and arguments are known to be in bounds.
pub struct CodeObject {
    bytes: Vec<u8>,
    target: Target,
    version: u8,
    segments: Vec<Segment>,
    relocations: Vec<Relocation>,
    symbols: Vec<Symbol>,
    kernels: Vec<Kernel>,
    printf_formats: Vec<String>,
}

impl CodeObject {
    /// As [`parse`](Self::parse), on a copy that may fail for want of memory.
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        Self::parse(owned(bytes)?)
    }

    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let (header, version) = header(&bytes)?;
        let target = Target::from_elf_flags(header.e_flags(LE).0)?;
        let program_headers = header.program_headers(LE, &*bytes)?;
        let sections = header.sections(LE, &*bytes)?;
        let segments = segment::read(program_headers, &bytes)?;
        let relocations = relocation::read(&sections, &bytes, &segments)?;
        let symbols = symbol::read(&sections, &bytes, &segments)?;
        let Metadata { kernels: infos, printf_formats } = metadata::read(program_headers, &bytes)?;
        let mut object = Self {
            bytes,
            target,
            version,
            segments,
            relocations,
            symbols,
            kernels: Vec::new(),
            printf_formats,
        };
        for info in infos {
            let kernel = object.locate(info)?;
            push_row(&mut object.kernels, kernel, "kernels")?;
        }
        object.kernels.sort_unstable_by(|a, b| a.info.name.cmp(&b.info.name));
        Ok(object)
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// 4, 5 or 6.
    pub fn version(&self) -> u8 {
        self.version
    }

    /// In order of address, and not overlapping.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations
    }

    /// Functions and variables, in order of name.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    /// In order of name.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The `amdhsa.printf` strings, which code built with `-mprintf-kind=buffered` refers to by id.
    pub fn printf_formats(&self) -> &[String] {
        &self.printf_formats
    }

    /// The position in [`kernels`](Self::kernels) of the one with this mangled name.
    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        self.kernels.binary_search_by(|kernel| kernel.info.name.as_str().cmp(name)).ok()
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernel_index(name).map(|index| &self.kernels[index])
    }

    /// Where a local and a global symbol share a name, the global one.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        let first = self.symbols.partition_point(|symbol| symbol.name.as_str() < name);
        self.symbols.get(first).filter(|symbol| symbol.name == name)
    }

    /// A `__device__` or `__constant__` variable.
    pub fn variable(&self, name: &str) -> Option<&Symbol> {
        self.symbol(name).filter(|symbol| symbol.kind == SymbolKind::Variable)
    }

    /// The function whose code holds `address`. Searches them all, so it suits reports and not hot paths.
    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        self.symbols
            .iter()
            .find(|symbol| symbol.kind == SymbolKind::Function && symbol.range().contains(&address))
    }

    /// The source line of the instruction at `address`, and then those of the calls that it was inlined into.
    /// Empty for code that was built without debug lines. It too suits only reports.
    pub fn frames_at(&self, address: u64) -> Vec<Frame> {
        let mut frames = DebugInfo::read(&*self.bytes).frames_at(address);
        // With `-gline-tables-only`, a function that has nothing inlined in it has no entry.
        if let Some((outermost, function)) = frames.last_mut().zip(self.function_at(address)) {
            outermost.function = demangle(&function.name).into_owned();
        }
        frames
    }

    /// Names an instruction of the kernel that starts at `entry`, by the offset that `lazyhip inspect --disassemble`
    /// and `llvm-objdump` show.
    pub fn describe_offset(&self, address: u64, entry: u64) -> String {
        match self.function_at(address).filter(|function| function.address != entry) {
            Some(function) => format!("offset {address:#x} in {}", printable(&demangle(&function.name))),
            None => format!("offset {address:#x}"),
        }
    }

    /// What the file holds from `address` to the end of its segment, not relocated.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let segment = segment::holding(&self.segments, address, 1)?;
        self.bytes[segment.file_range.clone()].get((address - segment.address) as usize..)
    }

    /// The instructions from `address` to the end of their segment.
    pub fn code_from(&self, address: u64) -> Option<&[u8]> {
        segment::holding(&self.segments, address, 1).filter(|segment| segment.executable)?;
        self.bytes_from(address)
    }

    /// The bytes of memory that [`load`](Self::load) needs.
    pub fn image_size(&self) -> usize {
        self.segments.last().map_or(0, |segment| (segment.address + segment.size) as usize)
    }

    /// Fills in a zeroed `image`, which kernels will see at the page-aligned address `base`.
    ///
    /// # Panics
    ///
    /// If `image` is shorter than [`image_size`](Self::image_size).
    pub fn load(&self, image: &mut [u8], base: u64) {
        for segment in &self.segments {
            let contents = &self.bytes[segment.file_range.clone()];
            image[segment.address as usize..][..contents.len()].copy_from_slice(contents);
        }
        for relocation in &self.relocations {
            relocation.apply(image, base);
        }
    }

    fn locate(&self, info: KernelInfo) -> Result<Kernel> {
        let lacks = |part| malformed(format_args!("kernel {:?} has no {part}", info.name));
        let descriptor_address = self.symbol(&info.symbol).ok_or_else(|| lacks("descriptor"))?.address;
        let descriptor = KernelDescriptor::read(self.bytes_from(descriptor_address).unwrap_or_default())?;
        let entry = descriptor_address.wrapping_add_signed(descriptor.entry_offset);
        self.code_from(entry)
            .filter(|code| entry.is_multiple_of(4) && !code.is_empty())
            .ok_or_else(|| lacks("code"))?;
        Ok(Kernel { info, descriptor, descriptor_address, entry })
    }
}

/// The ELF header and the code object version.
fn header(bytes: &[u8]) -> Result<(&ElfHeader, u8)> {
    match ImageKind::of(bytes).ok_or(FormatError::Unrecognised)? {
        ImageKind::CodeObject => {}
        kind => return Err(FormatError::Unsupported(format!("{kind} in place of an AMD code object"))),
    }
    let header = ElfHeader::parse(bytes)?;
    let version = header.e_ident.abi_version.saturating_add(2);
    if header.e_ident.os_abi.0 != OS_ABI_HSA {
        Err(FormatError::Unsupported("a code object for a system other than amdhsa".into()))
    } else if !(4..=6).contains(&version) {
        Err(FormatError::Unsupported(format!("code object version {version}; versions 4 to 6 are read")))
    } else if header.e_type(LE) != elf::ET_DYN {
        Err(FormatError::Unsupported("a code object that has not been linked".into()))
    } else {
        Ok((header, version))
    }
}
