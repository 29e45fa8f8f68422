//! Memory pools, to and from HIP's structs and attributes.

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, PoolFigure, Runtime};

use super::argument::{In, Out, require};
use super::dispatch::{refused, unsupported};
use super::layout::{AccessDesc, Location, PoolProps};
use super::virtual_memory::{ONLY_DESCRIPTORS, POSIX_DESCRIPTOR};

pub const PINNED: i32 = 1;
pub const READ_AND_WRITE: i32 = 3;

pub fn device_at(runtime: &Runtime, Location { kind, id }: Location) -> Result<usize> {
    require(kind == Location::DEVICE && runtime.index(id).is_ok(), "the location is no device")
        .map(|()| id as usize)
}

pub fn create(runtime: &Runtime, wanted: PoolProps) -> Result<Handle> {
    require(wanted.alloc_type == PINNED, "a pool holds pinned memory")?;
    let device = device_at(runtime, wanted.location)?;
    // The field was padding before HIP 6.2.
    let max_size = if runtime.abi.is_at_least(6, 2) { wanted.max_size } else { 0 };
    match wanted.handle_types {
        0 => Ok(runtime.create_pool(device, max_size)),
        POSIX_DESCRIPTOR => runtime.create_shareable_pool(device, max_size),
        _ => Err(refused(ONLY_DESCRIPTORS)),
    }
}

/// For the calls that name a device's pool by a location and a type of memory.
pub fn device_for(runtime: &Runtime, location: In<Location>, kind: i32) -> Result<usize> {
    const MANAGED: i32 = 2;
    if kind == MANAGED {
        return Err(unsupported("a pool of managed memory"));
    }
    require(kind == PINNED, "a pool holds pinned memory").and_then(|()| device_at(runtime, location.get()?))
}

pub fn make_current(runtime: &Runtime, device: i32, pool: Handle) -> Result<()> {
    require(runtime.pool(pool)?.device as i32 == device, "the pool is not of that device")?;
    runtime.settings(device as usize).pool = pool;
    Ok(())
}

pub fn access(runtime: &Runtime, pool: Handle, location: Location) -> Result<i32> {
    Ok(if runtime.pool(pool)?.is_open_to(device_at(runtime, location)?) { READ_AND_WRITE } else { 0 })
}

/// Any access is full access, as with AMD's runtime.
pub fn set_access(runtime: &Runtime, pool: Handle, wanted: In<AccessDesc>, count: u64) -> Result<()> {
    let pool = runtime.pool(pool)?;
    wanted.get()?;
    Status::InvalidDevice.unless(count <= runtime.device_count() as u64, "more locations than devices")?;
    wanted.array(count)?.into_iter().try_for_each(|AccessDesc { location, flags }| {
        let known = location.kind == Location::DEVICE && (0..=READ_AND_WRITE).contains(&flags);
        require(known, "unknown location or flags")?;
        let device = runtime.index(location.id)?;
        let is_accepted = flags != 0 || !runtime.abi.is_at_least(6, 2);
        Status::InvalidDevice.unless(is_accepted, "access to a pool cannot be taken away")?;
        if device == pool.device { Ok(()) } else { runtime.set_pool_access(&pool, device, flags != 0) }
    })
}

/// The figure that a `hipMemPoolAttr` names, and whether HIP passes it as an `int` and not as 64 bits.
fn figure(attribute: i32) -> Result<(PoolFigure, bool)> {
    Ok(match attribute {
        1 => (PoolFigure::ReuseAfterEvents, true),
        2 => (PoolFigure::ReuseWhenFinished, true),
        3 => (PoolFigure::ReuseByWaiting, true),
        4 => (PoolFigure::ReleaseThreshold, false),
        5 => (PoolFigure::Reserved, false),
        6 => (PoolFigure::ReservedPeak, false),
        7 => (PoolFigure::Used, false),
        8 => (PoolFigure::UsedPeak, false),
        _ => return Err(Status::InvalidValue.because("unknown pool attribute")),
    })
}

pub fn attribute(runtime: &Runtime, pool: Handle, attribute: i32, value: Out<u64>) -> Result<()> {
    let (figure, narrow) = figure(attribute)?;
    let number = runtime.pool(pool)?.get(figure);
    if narrow { value.cast().set(number as u32) } else { value.set(number) }
}

pub fn set_attribute(runtime: &Runtime, pool: Handle, attribute: i32, value: Out<u64>) -> Result<()> {
    let (figure, narrow) = figure(attribute)?;
    runtime.pool(pool)?.set(figure, if narrow { value.cast::<u32>().get()?.into() } else { value.get()? })
}
