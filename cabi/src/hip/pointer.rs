//! What HIP says about a pointer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Abi, Allocation, AllocationKind, Runtime};

use super::argument::{Out, Pointer, require};
use super::layout::PointerAttributes;

pub const HOST_POINTER: i32 = 4;
const SYNC_MEMOPS: i32 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryType {
    Host,
    Device,
    Array,
    Unified,
    Managed,
}

impl MemoryType {
    pub const ALL: [Self; 5] = [Self::Host, Self::Device, Self::Array, Self::Unified, Self::Managed];

    /// Its `hipMemoryType`, which HIP 6 renumbered.
    pub fn number(self, abi: Abi) -> i32 {
        (if abi.major == 5 { [0, 1, 2, 3, 4] } else { [1, 2, 10, 11, 3] })[self as usize]
    }

    fn of(allocation: &Allocation, abi: Abi) -> Self {
        match allocation.kind {
            AllocationKind::Device => Self::Device,
            AllocationKind::Managed if !abi.is_before_5_3() => Self::Managed,
            _ => Self::Host,
        }
    }
}

pub fn allocation(runtime: &Runtime, pointer: Pointer) -> Result<Arc<Allocation>> {
    runtime
        .allocation_at(pointer)
        .ok_or_else(|| Status::InvalidValue.because("the pointer is in no allocation"))
}

pub fn host_allocation(runtime: &Runtime, pointer: Pointer) -> Result<Arc<Allocation>> {
    let allocation = allocation(runtime, pointer)?;
    require(allocation.kind != AllocationKind::Device, "the pointer is to device memory").map(|()| allocation)
}

pub fn attributes(runtime: &Runtime, pointer: Pointer) -> Result<PointerAttributes> {
    const INVALID_DEVICE_ID: i32 = -2;
    let Some(allocation) = runtime.allocation_at(pointer) else {
        require(
            runtime.abi.major >= 6 && (pointer != 0 || runtime.abi.major >= 7),
            "the pointer is in no allocation",
        )?;
        return Ok(PointerAttributes { device: INVALID_DEVICE_ID, ..Default::default() });
    };
    Ok(PointerAttributes {
        memory_type: MemoryType::of(&allocation, runtime.abi).number(runtime.abi),
        device: allocation.device as i32,
        device_pointer: pointer,
        host_pointer: if allocation.kind == AllocationKind::Device { 0 } else { pointer },
        is_managed: (allocation.kind == AllocationKind::Managed).into(),
        allocation_flags: allocation.flags,
    })
}

/// The numbers are those of `hipPointer_attribute`, and each decides the type behind `data`.
pub fn attribute(runtime: &Runtime, data: Out<u8>, attribute: i32, pointer: Pointer) -> Result<()> {
    let (allocation, all) = (allocation(runtime, pointer)?, attributes(runtime, pointer)?);
    match attribute {
        1 if runtime.abi.major >= 7 => data.cast().set(runtime.context_of(all.device)?),
        2 => data.cast().set(all.memory_type),
        3 => data.cast().set(pointer),
        HOST_POINTER => require(all.host_pointer != 0, "device memory has no host pointer")
            .and_then(|()| data.cast().set(pointer)),
        // Two of HIP's own tests pass a `bool` for these, and its runtime writes one.
        SYNC_MEMOPS if runtime.abi.is_at_least(5, 6) => {
            data.set(allocation.is_synchronous.load(Relaxed).into())
        }
        SYNC_MEMOPS | 13 => data.set(1),
        7 => data.cast().set((allocation.id >> 4) as u32),
        8 => data.set(all.is_managed as u8),
        9 => data.cast().set(all.device),
        11 => data.cast().set(allocation.range.start),
        12 => data.cast().set(allocation.size() as u32),
        16 => data.cast().set(allocation.flags),
        17 if runtime.abi.is_at_least(7, 3) => data.cast().set(allocation.pool().unwrap_or(0)),
        1 | 5 | 10 | 14 | 15 | 17 => Err(super::dispatch::unsupported("that pointer attribute")),
        _ => Err(Status::InvalidValue.because(format!("no pointer attribute has the number {attribute}"))),
    }
}

pub fn set_attribute(runtime: &Runtime, value: u32, attribute: i32, pointer: Pointer) -> Result<()> {
    require(
        attribute == SYNC_MEMOPS && value <= 1 && pointer != 0,
        "only SYNC_MEMOPS can be set, to 0 or 1",
    )?;
    let unknown = || Status::InvalidDevicePointer.because("the pointer is in no allocation");
    runtime.allocation_at(pointer).ok_or_else(unknown)?.is_synchronous.store(value == 1, Relaxed);
    Ok(())
}
