//! Images to read, made without a GPU compiler.

use std::path::Path;
use std::sync::LazyLock;

use lazyhip_rdna::bundle::{self, ImageKind, Method};
use lazyhip_rdna::code_object::{CodeObject, SymbolKind};
use lazyhip_rdna::format::Result;

pub const HOST: &str = "host-x86_64-unknown-linux-gnu-";
pub const GFX1030: &str = "hipv4-amdgcn-amd-amdhsa--gfx1030";
pub const NVPTX: &str = "hip-nvptx64-nvidia-cuda--sm_60";

/// One of the library's embedded kernel images.
pub fn prebuilt(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../kernels/prebuilt").join(name)).unwrap()
}

pub fn plain(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend(entries.len().to_le_bytes());
    let mut offset = bundle.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in entries {
        bundle.extend([offset, bytes.len(), id.len()].iter().flat_map(|field| field.to_le_bytes()));
        bundle.extend(id.bytes());
        offset += bytes.len();
    }
    bundle.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    bundle
}

pub fn typical() -> Vec<u8> {
    plain(&[(HOST, &[]), (GFX1030, &prebuilt("gfx1030.co")), (NVPTX, &prebuilt("sm_60.ptx"))])
}

pub fn compressed(version: u16, method: Method, plain: &[u8]) -> Vec<u8> {
    let data = match method {
        Method::Zlib => miniz_oxide::deflate::compress_to_vec_zlib(plain, 6),
        Method::Zstd => ruzstd::encoding::compress_to_vec(plain, ruzstd::encoding::CompressionLevel::Fastest),
    };
    wrapped(version, method, &data, plain.len())
}

/// Compressed `data` under a header that says it holds `plain_size` bytes.
pub fn wrapped(version: u16, method: Method, data: &[u8], plain_size: usize) -> Vec<u8> {
    let number = u16::from(method == Method::Zstd);
    let sizes = match version {
        1 => (plain_size as u32).to_le_bytes().to_vec(),
        2 => [24 + data.len() as u32, plain_size as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + data.len(), plain_size].map(usize::to_le_bytes).concat(),
    };
    [&b"CCOB"[..], &version.to_le_bytes(), &number.to_le_bytes(), &sizes, &[0; 8], data].concat()
}

pub fn every_compression() -> impl Iterator<Item = (u16, Method)> {
    (1..=3).flat_map(|version| [(version, Method::Zlib), (version, Method::Zstd)])
}

/// Measures an image as if only its address were known, and the next byte were not mapped.
pub fn measure_strictly(image: &[u8]) -> Result<(ImageKind, usize)> {
    bundle::measure(|wanted| {
        assert!(wanted <= image.len(), "asked for {wanted} bytes of {}", image.len());
        Some(&image[..wanted])
    })
}

/// `s_endpgm`.
pub const END: u32 = 0xbf81_0000;
/// The kernel whose code [`with_code`] replaces. It has pointers, numbers and shared memory.
pub const REPLACED_KERNEL: &str = "lazyhip_sum";

const PT_LOAD: usize = 1;
const PT_NOTE: usize = 4;
const PT_GNU_STACK: usize = 0x6474_e551;

static OBJECT: LazyLock<CodeObject> = LazyLock::new(|| CodeObject::parse(prebuilt("gfx1030.co")).unwrap());

pub fn machine_code() -> Vec<Vec<u8>> {
    let functions = OBJECT.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
    functions
        .map(|function| OBJECT.code_from(function.address).unwrap()[..function.size as usize].to_vec())
        .collect()
}

/// Where a part of the gfx1030 object lies in its file.
fn position(address: u64) -> usize {
    OBJECT.bytes_from(address).unwrap().as_ptr().addr() - OBJECT.bytes().as_ptr().addr()
}

/// The gfx1030 object with one more segment, which holds `code` as [`REPLACED_KERNEL`].
pub fn with_code(code: &[u8]) -> Vec<u8> {
    const ADDRESS: u64 = 1 << 20;
    const READ_AND_EXECUTE: u64 = 5 << 32;
    let (mut bytes, size) = ([OBJECT.bytes(), code].concat(), code.len() as u64);
    let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut put = |at: usize, new: &[u64]| bytes[at..][..8 * new.len()].copy_from_slice(&words(new));

    let segment =
        [PT_LOAD as u64 | READ_AND_EXECUTE, OBJECT.bytes().len() as u64, ADDRESS, ADDRESS, size, size];
    put(program_header(PT_GNU_STACK), &segment);
    let descriptor = OBJECT.kernel(REPLACED_KERNEL).unwrap().descriptor_address;
    put(position(descriptor) + 16, &[ADDRESS - descriptor]);
    let function = OBJECT.symbol(REPLACED_KERNEL).unwrap();
    let old = words(&[function.address, function.size]);
    for (index, _) in OBJECT.bytes().windows(16).step_by(8).enumerate().filter(|(_, window)| *window == old) {
        put(8 * index, &[ADDRESS, size]);
    }
    bytes
}

fn field(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..][..4].try_into().unwrap()) as usize
}

/// Where the gfx1030 object's last program header of this type lies.
fn program_header(kind: usize) -> usize {
    let (bytes, size) = (OBJECT.bytes(), 56);
    let mut headers = (0..usize::from(bytes[56])).map(|index| field(bytes, 32) + size * index);
    headers.rfind(|&at| field(bytes, at) == kind).unwrap()
}

/// The gfx1030 object, its last segment filled with zeros up to this size.
pub fn with_zeros(size: u64) -> Vec<u8> {
    let mut bytes = OBJECT.bytes().to_vec();
    bytes[program_header(PT_LOAD) + 40..][..8].copy_from_slice(&size.to_le_bytes());
    bytes
}

pub fn metadata() -> Vec<u8> {
    let note = &OBJECT.bytes()[field(OBJECT.bytes(), program_header(PT_NOTE) + 8)..];
    note[20..][..field(note, 4)].to_vec()
}

/// The gfx1030 object with other metadata.
pub fn with_metadata(metadata: &[u8]) -> Vec<u8> {
    let mut note =
        [&[7, metadata.len() as u32, 32].map(u32::to_le_bytes).concat(), &b"AMDGPU\0\0"[..], metadata]
            .concat();
    note.resize(note.len().next_multiple_of(4), 0);
    let (mut bytes, header) = (OBJECT.bytes().to_vec(), program_header(PT_NOTE));
    bytes[header + 8..][..8].copy_from_slice(&OBJECT.bytes().len().to_le_bytes());
    bytes[header + 32..][..8].copy_from_slice(&note.len().to_le_bytes());
    [bytes, note].concat()
}
