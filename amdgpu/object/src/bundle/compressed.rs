//! The wrapper that `--offload-compress` puts around a plain bundle.

use std::{fmt, io};

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::format::{Cursor, FormatError, Prefix, Result, image_end, limit, malformed, within};

pub(super) const MAGIC: &[u8] = b"CCOB";
const DATA: &str = "the compressed data";
/// Output is taken in steps, so that memory follows what the data holds and not what its header claims.
const STEP: usize = 256 << 10;
/// An empty last block and room for a checksum. It makes the zstd decoder give up what it holds in its window.
const EARLY_END: &[u8] = &[1, 0, 0, 0, 0, 0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Zlib,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    /// Of the wrapper: 1 to 3.
    pub version: u16,
    pub method: Method,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            Method::Zlib => "zlib",
            Method::Zstd => "zstd",
        };
        write!(f, "{method} (v{})", self.version)
    }
}

struct Header {
    compression: Compression,
    /// Header included. Version 1 does not say.
    stored_size: Option<usize>,
    plain_size: usize,
    data_start: usize,
}

impl Header {
    /// `max_bytes` is the most that it may hold once decompressed.
    fn read<'a>(prefix: impl Prefix<'a>, max_bytes: u64) -> Result<Self> {
        let mut cursor = Cursor::new(prefix, MAGIC.len(), "the compressed bundle's header");
        let (version, method) = (cursor.u16()?, cursor.u16()?);
        let method = match method {
            0 => Method::Zlib,
            1 => Method::Zstd,
            _ => return Err(FormatError::Unsupported(format!("compression method {method}"))),
        };
        let (stored_size, plain_size) = match version {
            1 => (None, cursor.u32()?.into()),
            2 => (Some(cursor.u32()?.into()), cursor.u32()?.into()),
            3 => (Some(cursor.u64()?), cursor.u64()?),
            _ => return Err(FormatError::Unsupported(format!("compressed bundle version {version}"))),
        };
        // Clang's own reader ignores the hash too, except to print it.
        let _hash = cursor.u64()?;
        let stored_size = stored_size.map(|size| image_end(0, size)).transpose()?;
        if stored_size.is_some_and(|size| size < cursor.position) {
            return Err(malformed("the compressed bundle is smaller than its header"));
        }
        Ok(Self {
            compression: Compression { version, method },
            stored_size,
            plain_size: within(max_bytes.min(limit::IMAGE_BYTES), plain_size, "bytes once decompressed")?,
            data_start: cursor.position,
        })
    }

    /// At least `wanted` bytes of the plain bundle or all of it, and where reading ended. Without
    /// `known_size`, no byte is read ahead.
    fn decode<'a>(
        &self,
        prefix: impl Prefix<'a>,
        known_size: Option<usize>,
        wanted: usize,
    ) -> Result<(Vec<u8>, usize)> {
        let mut input = Cursor::new(prefix, self.data_start, DATA);
        let mut output = Output { bytes: Vec::new(), stated_size: self.plain_size, wanted };
        match self.compression.method {
            Method::Zlib => decode_zlib(&mut input, known_size, &mut output)?,
            Method::Zstd => decode_zstd(&mut input, &mut output)?,
        }
        if output.bytes.len() < self.plain_size.min(wanted) {
            return Err(malformed("the compressed data holds less than its header states"));
        }
        Ok((output.bytes, input.position))
    }
}

struct Output {
    bytes: Vec<u8>,
    stated_size: usize,
    /// Decoding may stop once there are this many bytes.
    wanted: usize,
}

impl Output {
    fn expect_room(&self, size: usize) -> Result<()> {
        if size > self.stated_size {
            return Err(malformed("the compressed data holds more than its header states"));
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.expect_room(self.bytes.len() + bytes.len())?;
        self.bytes.try_reserve(bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}

fn decode_zlib<'a>(
    input: &mut Cursor<impl Prefix<'a>>,
    known_size: Option<usize>,
    output: &mut Output,
) -> Result<()> {
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut buffer = vec![0; STEP];
    let mut pending: &[u8] = &[];
    loop {
        let step = inflate(&mut state, pending, &mut buffer, MZFlush::None);
        pending = &pending[step.bytes_consumed..];
        output.append(&buffer[..step.bytes_written])?;
        match step.status {
            Ok(MZStatus::StreamEnd) => break,
            _ if output.bytes.len() >= output.wanted => break,
            Ok(MZStatus::Ok) if step.bytes_consumed + step.bytes_written > 0 => {}
            Ok(MZStatus::Ok) | Err(MZError::Buf) if pending.is_empty() => {
                pending =
                    input.bytes(known_size.map_or(1, |size| size.saturating_sub(input.position).max(1)))?;
            }
            _ => return Err(malformed("the zlib data is damaged")),
        }
    }
    input.position -= pending.len();
    Ok(())
}

impl<'a, P: Prefix<'a>> io::Read for Cursor<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.copy_from_slice(self.bytes(buffer.len()).map_err(|_| io::ErrorKind::UnexpectedEof)?);
        Ok(buffer.len())
    }
}

fn decode_zstd(mut input: impl io::Read, output: &mut Output) -> Result<()> {
    let damaged = |error| malformed(format_args!("the zstd data is damaged: {error}"));
    // The decoder panics if it cannot grow its window, which it does by copying into the next power of two.
    let window = output.stated_size.min(limit::ZSTD_WINDOW_BYTES as usize) + 2 * STEP;
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(window.next_power_of_two() / 2 * 3)?;
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(limit::ZSTD_WINDOW_BYTES);
    decoder.init(&mut input).map_err(damaged)?;
    let (mut buffer, mut decoded_at_least) = (vec![0; STEP], 0);
    while !decoder.is_finished() {
        // It gives nothing up until its window is full, so `append` alone would notice too late.
        output.expect_room(decoded_at_least)?;
        let step = STEP.min(output.wanted);
        let until = BlockDecodingStrategy::UptoBytes(step);
        if decoded_at_least < output.wanted {
            decoder.decode_blocks(&mut input, until).map_err(damaged)?;
        } else {
            decoder.decode_blocks(EARLY_END, until).map_err(damaged)?;
        }
        decoded_at_least += step;
        while let size @ 1.. = io::Read::read(&mut decoder, &mut buffer).map_err(malformed)? {
            output.append(&buffer[..size])?;
        }
    }
    Ok(())
}

pub(super) struct Expanded {
    pub plain: Vec<u8>,
    pub compression: Compression,
    pub stored_size: usize,
}

pub(super) fn expand(bytes: &[u8], max_bytes: u64) -> Result<Expanded> {
    let header = Header::read(|n| bytes.get(..n), max_bytes)?;
    let bytes = bytes.get(..header.stored_size.unwrap_or(bytes.len())).ok_or(FormatError::Truncated(DATA))?;
    let (plain, end) = header.decode(|n| bytes.get(..n), Some(bytes.len()), usize::MAX)?;
    Ok(Expanded { plain, compression: header.compression, stored_size: header.stored_size.unwrap_or(end) })
}

/// Data with no wrapper around it, as in a compressed section of an ELF file.
pub(crate) fn decompress(method: Method, bytes: &[u8], plain_size: u64) -> Result<Vec<u8>> {
    let (compression, plain_size) = (Compression { version: 0, method }, image_end(0, plain_size)?);
    let header = Header { compression, stored_size: None, plain_size, data_start: 0 };
    Ok(header.decode(|n| bytes.get(..n), Some(bytes.len()), usize::MAX)?.0)
}

pub(super) fn stored_size<'a>(mut prefix: impl Prefix<'a>) -> Result<usize> {
    let header = Header::read(&mut prefix, limit::IMAGE_BYTES)?;
    header.stored_size.map_or_else(|| Ok(header.decode(prefix, None, usize::MAX)?.1), Ok)
}

/// The first `len` bytes of the plain bundle, or some more. The rest is not decompressed.
pub(super) fn beginning<'a>(mut prefix: impl Prefix<'a>, len: usize) -> Result<Vec<u8>> {
    let header = Header::read(&mut prefix, limit::IMAGE_BYTES)?;
    Ok(header.decode(prefix, None, len)?.0)
}
