//! Virtual memory management, to and from HIP's structs.

use std::os::fd::{BorrowedFd, IntoRawFd, OwnedFd};

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Handle, MemoryRequest, Runtime};
use lazyhip_core::internal::{Backing, Protection, Status, is_unreadable};

use super::argument::{In, Out, Pointer, require};
use super::dispatch::{refused, unsupported};
use super::layout::{AccessDesc, AllocationProp, AllocationPropV5, Location};

const PINNED: i32 = 1;
const UNCACHED: i32 = 0x4000_0000;
const ON_HOST: i32 = 2;
pub const POSIX_DESCRIPTOR: i32 = 1;
pub const ONLY_DESCRIPTORS: &str = "the only shareable handle is a POSIX descriptor";
/// By their `hipMemAccessFlags`.
const PROTECTIONS: [(i32, Protection); 3] =
    [(0, Protection::None), (1, Protection::Read), (3, Protection::ReadWrite)];

/// A device, or `None` for the host, which HIP 7 has added.
fn user_at(runtime: &Runtime, Location { kind, id }: Location) -> Result<Option<usize>> {
    if (ON_HOST..=ON_HOST + 2).contains(&kind) && runtime.abi.major >= 7 {
        return if runtime.maps_for_host()? {
            Ok(None)
        } else {
            Err(unsupported("virtual memory for the host"))
        };
    }
    require(kind == Location::DEVICE && runtime.index(id).is_ok(), "the location is no device")?;
    Ok(Some(id as usize))
}

fn read(runtime: &Runtime, properties: In<AllocationProp>) -> Result<AllocationProp> {
    if !runtime.abi.is_before_5_3() {
        return properties.get();
    }
    // SAFETY: it is the same pointer, to the struct of the program's version.
    let old = unsafe { In::<AllocationPropV5>::nested(properties.address()) }.get()?;
    let AllocationPropV5 { compression_type, location, requested_handle_type, kind, usage, .. } = old;
    Ok(AllocationProp {
        kind,
        requested_handle_type,
        location,
        compression_type,
        usage,
        ..Default::default()
    })
}

fn request(runtime: &Runtime, wanted: AllocationProp) -> Result<MemoryRequest> {
    require(
        wanted.kind == PINNED || wanted.kind == UNCACHED && runtime.abi.major >= 7,
        "unknown type of memory",
    )?;
    let (device, [low, high]) = (user_at(runtime, wanted.location)?, wanted.usage.to_le_bytes());
    let is_shareable = wanted.requested_handle_type == POSIX_DESCRIPTOR;
    Ok(MemoryRequest {
        device: device.unwrap_or_else(|| runtime.current_device()),
        backing: Backing { is_shareable, is_on_host: device.is_none() },
        kind: wanted.kind,
        hints: [wanted.compression_type, wanted.gpu_direct_rdma_capable, low, high],
    })
}

/// `option` asks for the minimum or the recommended one, which are the same.
pub fn granularity(runtime: &Runtime, properties: In<AllocationProp>, option: i32) -> Result<u64> {
    require(matches!(option, 0 | 1), "unknown option")?;
    runtime.granularity(request(runtime, read(runtime, properties)?)?.device)
}

pub fn create(runtime: &Runtime, size: u64, properties: In<AllocationProp>) -> Result<Handle> {
    let wanted = read(runtime, properties)?;
    let request = request(runtime, wanted)?;
    if !matches!(wanted.requested_handle_type, 0 | POSIX_DESCRIPTOR) {
        return Err(refused(ONLY_DESCRIPTORS));
    }
    runtime.create_physical(size, request)
}

pub fn describe(runtime: &Runtime, out: Out<AllocationProp>, memory: Handle) -> Result<()> {
    let MemoryRequest { device, backing, kind, hints } = runtime.physical_request(memory)?;
    let [compression_type, gpu_direct_rdma_capable, low, high] = hints;
    let (requested_handle_type, usage) = (backing.is_shareable.into(), u16::from_le_bytes([low, high]));
    let location = match backing.is_on_host {
        true => Location { kind: ON_HOST, id: 0 },
        false => Location { kind: Location::DEVICE, id: device as i32 },
    };
    if runtime.abi.is_before_5_3() {
        let old = AllocationPropV5 {
            compression_type,
            location,
            requested_handle_type,
            kind,
            usage,
            win32_handle_meta_data: 0,
        };
        return out.cast().set(old);
    }
    let win32_handle_meta_data = 0;
    out.set(AllocationProp {
        kind,
        requested_handle_type,
        location,
        win32_handle_meta_data,
        compression_type,
        gpu_direct_rdma_capable,
        usage,
    })
}

pub fn set_access(runtime: &Runtime, start: Pointer, size: u64, wanted: Vec<AccessDesc>) -> Result<()> {
    require(!wanted.is_empty(), "no access is given")?;
    let understand = |AccessDesc { location, flags }| {
        let known = PROTECTIONS.into_iter().find(|&(number, _)| number == flags);
        let (_, protection) = known.ok_or_else(|| Status::InvalidValue.because("unknown access flags"))?;
        Ok((user_at(runtime, location)?, protection))
    };
    runtime.set_access(start, size, &wanted.into_iter().map(understand).collect::<Result<Vec<_>>>()?)
}

pub fn access(runtime: &Runtime, location: Location, address: Pointer) -> Result<u64> {
    let given = runtime.access(address, user_at(runtime, location)?)?;
    Ok(PROTECTIONS[given as usize].0 as u64)
}

fn check_sharing(handle_type: i32, flags: u64) -> Result<()> {
    require(
        handle_type == POSIX_DESCRIPTOR && flags == 0,
        "the handle is not a POSIX descriptor, or the flags are not 0",
    )
}

pub fn export_descriptor(
    out: Out<i32>,
    handle_type: i32,
    flags: u64,
    descriptor: impl FnOnce() -> Result<OwnedFd>,
) -> Result<()> {
    check_sharing(handle_type, flags)?;
    out.set_with(|| descriptor().map(IntoRawFd::into_raw_fd))
}

/// `given` is the descriptor itself, as CUDA and the newest HIP take it, or points to it, as earlier HIP does. No
/// descriptor's number is a readable address.
pub fn import_descriptor(
    given: Pointer,
    handle_type: i32,
    flags: u64,
    open: impl FnOnce(BorrowedFd) -> Result<Handle>,
) -> Result<Handle> {
    check_sharing(handle_type, flags)?;
    let number = match is_unreadable(given, 4) {
        true => i32::try_from(given).ok().filter(|&number| number != 0),
        // SAFETY: it can be read.
        false => Some(unsafe { In::<i32>::nested(given) }.get()?),
    };
    let number = number
        .filter(|&number| number >= 0)
        .ok_or_else(|| Status::InvalidValue.because("not a descriptor"))?;
    // SAFETY: it is only duplicated or given to a driver, and either fails if it is not open.
    open(unsafe { BorrowedFd::borrow_raw(number) })
}

pub fn import_physical(runtime: &Runtime, descriptor: BorrowedFd) -> Result<Handle> {
    let (device, backing) = (runtime.current_device(), Backing { is_shareable: true, is_on_host: false });
    runtime.import_physical(descriptor, MemoryRequest { device, backing, kind: PINNED, hints: [0; 4] })
}
