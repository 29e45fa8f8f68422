//! What the readers of containers share: their error, their limits, and bounds-checked reads.

use std::fmt;

use object::LittleEndian;
use object::elf::FileHeader64;

/// Upper bounds on untrusted input, each far above what the largest ROCm libraries need. docs/limits.md lists them.
///
/// Nesting needs no number: a compressed bundle holds one plain bundle, and no reader recurses.
pub mod limit {
    /// One image as stored, one bundle once decompressed, and all the bundles of a module together.
    pub const IMAGE_BYTES: u64 = 4 << 30;
    /// How far back zstd data may refer, which is the most that clang makes it.
    pub const ZSTD_WINDOW_BYTES: u64 = 128 << 20;
    /// Entries of one bundle.
    pub const BUNDLE_ENTRIES: u64 = 4096;
    /// The id of one bundle entry.
    pub const ENTRY_ID_BYTES: u64 = 1024;
    /// A code object in memory, zero-filled variables included.
    pub const LOADED_BYTES: u64 = 64 << 30;
    /// Loadable segments of one code object.
    pub const SEGMENTS: u64 = 64;
    /// Symbols, relocations, kernels or kernel arguments of one code object.
    pub const TABLE_ROWS: u64 = 4 << 20;
    /// All symbol names of one code object together.
    pub const NAME_BYTES: u64 = 512 << 20;
    /// One name, or one `printf` format.
    pub const TEXT_BYTES: u64 = 1 << 20;
    /// The functions that are inlined at one address. Those further in are not shown.
    pub const INLINED_FRAMES: usize = 256;
    /// The arguments of one kernel.
    pub const KERNARG_BYTES: u64 = 1 << 20;
}

/// Why an image cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormatError {
    /// It is none of the kinds of [`ImageKind`](crate::bundle::ImageKind).
    Unrecognised,
    /// The named part lies past the end.
    Truncated(&'static str),
    Malformed(String),
    /// It may be valid, but is of a version or a form that is not read here.
    Unsupported(String),
    TooLarge {
        what: &'static str,
        size: u64,
        limit: u64,
    },
    OutOfMemory,
}

pub type Result<T> = std::result::Result<T, FormatError>;

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unrecognised => f.write_str("not an offload bundle, a code object, a CUDA binary or PTX"),
            Self::Truncated(part) => write!(f, "cut short in {part}"),
            Self::Malformed(reason) => write!(f, "malformed: {reason}"),
            Self::Unsupported(what) => write!(f, "not supported: {what}"),
            Self::TooLarge { what, size, limit } => {
                write!(f, "too many {what}: {size}, and the limit is {limit}")
            }
            Self::OutOfMemory => f.write_str("out of memory"),
        }
    }
}

impl std::error::Error for FormatError {}

impl From<object::Error> for FormatError {
    fn from(error: object::Error) -> Self {
        malformed(error)
    }
}

impl From<std::collections::TryReserveError> for FormatError {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

pub(crate) type ElfHeader = FileHeader64<LittleEndian>;

pub(crate) fn malformed(reason: impl fmt::Display) -> FormatError {
    FormatError::Malformed(reason.to_string())
}

/// `size`, unless it is above `limit`.
pub(crate) fn within(limit: u64, size: u64, what: &'static str) -> Result<usize> {
    usize::try_from(size).ok().filter(|_| size <= limit).ok_or(FormatError::TooLarge { what, size, limit })
}

/// Where `size` bytes from `start` of an image end.
pub(crate) fn image_end(start: u64, size: u64) -> Result<usize> {
    within(limit::IMAGE_BYTES, start.saturating_add(size), "bytes in the image")
}

/// A copy whose length the input decides. `to_vec` would abort the process when memory runs out.
pub fn owned(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    // The spare byte lets a caller terminate it.
    copy.try_reserve_exact(bytes.len() + 1)?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// The same for a name or a format, in which any byte that is not UTF-8 is replaced.
pub(crate) fn owned_text(bytes: &[u8]) -> Result<String> {
    within(limit::TEXT_BYTES, bytes.len() as u64, "bytes in one name")?;
    Ok(String::from_utf8(owned(bytes)?).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned()))
}

/// Appends to a table whose length the input decides.
pub(crate) fn push_row<T>(table: &mut Vec<T>, row: T, what: &'static str) -> Result<()> {
    within(limit::TABLE_ROWS, table.len() as u64 + 1, what)?;
    table.try_reserve(1)?;
    table.push(row);
    Ok(())
}

/// Gives the first `n` bytes of an image, or `None` if it is shorter.
///
/// An image known only by its address can be read this way: no reader here asks for a byte until
/// the bytes before it have shown that the image reaches so far.
pub trait Prefix<'a>: FnMut(usize) -> Option<&'a [u8]> {}

impl<'a, F: FnMut(usize) -> Option<&'a [u8]>> Prefix<'a> for F {}

/// Reads little-endian fields in order.
pub(crate) struct Cursor<P> {
    prefix: P,
    part: &'static str,
    pub(crate) position: usize,
}

impl<'a> Cursor<()> {
    pub(crate) fn over(bytes: &'a [u8], position: usize, part: &'static str) -> Cursor<impl Prefix<'a>> {
        Cursor::new(move |n| bytes.get(..n), position, part)
    }
}

impl<'a, P: Prefix<'a>> Cursor<P> {
    /// `part` names what is being read, should it be cut short.
    pub(crate) fn new(prefix: P, position: usize, part: &'static str) -> Self {
        Self { prefix, part, position }
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let end = image_end(self.position as u64, count as u64)?;
        let bytes = (self.prefix)(end).and_then(|prefix| prefix.get(self.position..end));
        let bytes = bytes.ok_or(FormatError::Truncated(self.part))?;
        self.position = end;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(N)?);
        Ok(array)
    }

    pub(crate) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
