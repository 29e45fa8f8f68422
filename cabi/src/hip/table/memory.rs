//! Allocation, pools and pointers.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{AllocationKind, Handle, Runtime};
use lazyhip_core::internal::observe::Resource;
use lazyhip_core::internal::{MemoryKind, Status};

use crate::hip::advice::Batch;
use crate::hip::argument::{In, Out, Pointer, no_flags, require};
use crate::hip::layout::{AccessDesc, Extent, Location, PitchedPtr, PointerAttributes, PoolProps};
use crate::hip::observed::role::{extent_bytes, product};
use crate::hip::{advice, pointer, pool};

fn pinned(runtime: &Runtime, out: Out<Pointer>, size: u64, flags: u32) -> Result<()> {
    const KNOWN: u32 = 0xf000_0007;
    const COHERENT_AND_NOT: u32 = 0xc000_0000;
    out.create(|| {
        require(
            flags & !KNOWN == 0 && flags & COHERENT_AND_NOT != COHERENT_AND_NOT,
            "unknown or conflicting flags",
        )?;
        runtime.allocate(MemoryKind::Pinned, size, flags)
    })
}

fn pitched(runtime: &Runtime, out: Out<Pointer>, pitch: Out<u64>, width: u64, height: u64) -> Result<()> {
    pitch.set(0)?;
    out.create(|| {
        let (address, bytes) = runtime.allocate_pitched(width, [height, 1])?;
        pitch.set(bytes).map(|()| address)
    })
}

hip_functions! { rt;
    Started {
        "4.2" hipMalloc(out: Out<Pointer>, size: u64) [Allocates(out, size)]
            => out.create(|| rt.allocate(MemoryKind::Device, size, 0));
        "4.2" hipExtMallocWithFlags(out: Out<Pointer>, size: u64, flags: u32) [Allocates(out, size)] => out.create(|| {
            const SIGNAL: u32 = 2;
            let last = if rt.abi.is_at_least(6, 2) { 4 } else if rt.abi.is_at_least(5, 6) { 3 } else { SIGNAL };
            require(flags <= last && (flags != SIGNAL || size == 8), "unknown flags, or a signal that is not 8 bytes")?;
            rt.allocate(if flags == SIGNAL { MemoryKind::Pinned } else { MemoryKind::Device }, size, flags)
        });
        "4.2" hipMallocManaged(out: Out<Pointer>, size: u64, flags: u32) [Allocates(out, size)] => out.create(|| {
            require(size > 0 && matches!(flags, 1 | 2), "managed memory needs a size, and is attached globally or to the host")?;
            rt.allocate(MemoryKind::Managed, size, flags)
        });
        "4.2" hipMallocPitch(out: Out<Pointer>, pitch: Out<u64>, width: u64, height: u64)
            [Allocates(out, product([width, height]))]
            => pitched(rt, out, pitch, width, height);
        "4.2" hipMemAllocPitch(out: Out<Pointer>, pitch: Out<u64>, width: u64, height: u64, element_bytes: u32)
            [Allocates(out, product([width, height]))]
            => require(matches!(element_bytes, 4 | 8 | 16), "an element is 4, 8 or 16 bytes").and_then(|()| pitched(rt, out, pitch, width, height));
        "4.2" hipMalloc3D(out: Out<PitchedPtr>, extent: Extent) [Allocates(out.cast(), extent_bytes(extent))]
            => out.create(|| {
            let (ptr, pitch) = rt.allocate_pitched(extent.width, [extent.height, extent.depth])?;
            Ok(PitchedPtr { ptr, pitch, xsize: extent.width, ysize: extent.height })
        });
        "4.2" hipFree(address: Pointer) [Destroys(Resource::Allocation, address)] => rt.free(address, false);
        "4.2" hipMemGetInfo(free: Out<u64>, total: Out<u64>) => {
            let (free_bytes, total_bytes) = rt.memory_info()?;
            free.offer(free_bytes);
            total.offer(total_bytes);
            Ok(())
        };

        "4.2" hipHostMalloc(out: Out<Pointer>, size: u64, flags: u32) [Allocates(out, size)]
            => pinned(rt, out, size, flags);
        "4.2" hipHostAlloc(out: Out<Pointer>, size: u64, flags: u32) [Allocates(out, size)]
            => pinned(rt, out, size, flags);
        "4.2" hipMallocHost(out: Out<Pointer>, size: u64) [Allocates(out, size)] => pinned(rt, out, size, 0);
        "4.2" hipMemAllocHost(out: Out<Pointer>, size: u64) [Allocates(out, size)] => pinned(rt, out, size, 0);
        "4.2" hipHostFree(address: Pointer) [Destroys(Resource::Allocation, address)] => rt.free(address, true);
        "4.2" hipFreeHost(address: Pointer) [Destroys(Resource::Allocation, address)] => rt.free(address, true);
        "4.2" hipHostRegister(start: Pointer, size: u64, flags: u32) [RegistersMemory(start, size)] => {
            require(flags & !0x8000_000f == 0, "unknown flags")?;
            // SAFETY: HIP asks that the range stay mapped until it is unregistered.
            unsafe { rt.register_host_memory(start, size, flags) }
        };
        "4.2" hipHostUnregister(start: Pointer) [Destroys(Resource::Allocation, start)]
            => rt.unregister_host_memory(start);
        "4.2" hipHostGetFlags(flags: Out<u32>, host: Pointer) => flags.set(pointer::host_allocation(rt, host)?.flags);
        "4.2" hipHostGetDevicePointer(out: Out<Pointer>, host: Pointer, flags: u32)
            => out.create(|| no_flags(flags).and(pointer::host_allocation(rt, host)).map(|_| host));

        "4.2" hipPointerGetAttributes(out: Out<PointerAttributes>, address: Pointer)
            => out.set(pointer::attributes(rt, address)?);
        "5.0" hipPointerGetAttribute(data: Out<u8>, attribute: i32, address: Pointer)
            => pointer::attribute(rt, data, attribute, address);
        "4.2" hipPointerSetAttribute(value: In<u32>, attribute: i32, address: Pointer)
            => pointer::set_attribute(rt, value.get()?, attribute, address);
        "5.0" hipDrvPointerGetAttributes(count: u32, attributes: In<i32>, data: In<Out<u8>>, address: Pointer) => {
            require(count > 0, "no attribute is asked for")?;
            let mut asked = attributes.array(count.into())?.into_iter().zip(data.array(count.into())?);
            asked.try_for_each(|(attribute, data)| match attribute {
                // Here, unlike above, having no host pointer is no error.
                pointer::HOST_POINTER => data.cast().set(pointer::allocation(rt, address).and(pointer::attributes(rt, address))?.host_pointer),
                _ => pointer::attribute(rt, data, attribute, address),
            })
        };
        "4.2" hipMemPtrGetInfo(address: Pointer, size: Out<u64>) => size.set(pointer::allocation(rt, address)?.size());
        "4.2" hipMemGetAddressRange(base: Out<Pointer>, size: Out<u64>, address: Pointer) => {
            let allocation = rt.allocation_at(address).ok_or_else(|| Status::NotFound.because("the pointer is in no allocation"))?;
            base.offer(allocation.range.start);
            size.offer(allocation.size());
            Ok(())
        };
        "4.2" hipGetSymbolAddress(out: Out<Pointer>, symbol: Pointer)
            => out.set_with(|| Ok(rt.variable_for(symbol)?.start));
        "4.2" hipGetSymbolSize(size: Out<u64>, symbol: Pointer)
            => size.set_with(|| rt.variable_for(symbol).map(|range| range.end - range.start));

        "4.2" hipMemAdvise(start: Pointer, len: u64, which: i32, device: i32)
            => advice::advise(rt, start, len, which, device);
        "7.1" hipMemAdvise_v2(start: Pointer, len: u64, which: i32, location: Location)
            => advice::advise(rt, start, len, which, advice::location_id(location)?);
        "4.2" hipMemPrefetchAsync(start: Pointer, len: u64, device: i32, stream: Handle)
            => advice::prefetch(rt, start, len, device, stream);
        "7.1" hipMemPrefetchAsync_v2(start: Pointer, len: u64, location: Location, flags: u32, stream: Handle) => {
            no_flags(flags)?;
            advice::prefetch(rt, start, len, advice::location_id(location)?, stream)
        };
        "7.2" hipMemPrefetchBatchAsync(starts: In<Pointer>, sizes: In<u64>, count: u64,
                locations: In<Location>, firsts: In<u64>, location_count: u64, flags: u64, stream: Handle)
            => Batch { starts, sizes, count, flags, stream }.prefetch(rt, locations, firsts, location_count);
        "7.2" hipMemDiscardAndPrefetchBatchAsync(starts: In<Pointer>, sizes: In<u64>, count: u64,
                locations: In<Location>, firsts: In<u64>, location_count: u64, flags: u64, stream: Handle)
            => Batch { starts, sizes, count, flags, stream }.prefetch(rt, locations, firsts, location_count);
        "7.2" hipDrvMemDiscardAndPrefetchBatchAsync(starts: In<Pointer>, sizes: In<u64>, count: u64,
                locations: In<Location>, firsts: In<u64>, location_count: u64, flags: u64, stream: Handle)
            => Batch { starts, sizes, count, flags, stream }.prefetch(rt, locations, firsts, location_count);
        "7.2" hipMemDiscardBatchAsync(starts: In<Pointer>, sizes: In<u64>, count: u64, flags: u64, stream: Handle)
            => Batch { starts, sizes, count, flags, stream }.ranges(rt).map(drop);
        "7.2" hipDrvMemDiscardBatchAsync(starts: In<Pointer>, sizes: In<u64>, count: u64, flags: u64, stream: Handle)
            => Batch { starts, sizes, count, flags, stream }.ranges(rt).map(drop);
        "4.2" hipMemRangeGetAttribute(data: Out<i32>, size: u64, attribute: i32, start: Pointer, len: u64)
            => advice::attribute(rt, data, size, attribute, start, len);
        "4.2" hipMemRangeGetAttributes(data: In<Out<i32>>, sizes: In<u64>, attributes: In<i32>, count: u64,
                start: Pointer, len: u64) => {
            require(count > 0, "no attribute is asked for")?;
            let mut asked = data.array(count)?.into_iter().zip(sizes.array(count)?).zip(attributes.array(count)?);
            asked.try_for_each(|((data, size), attribute)| advice::attribute(rt, data, size, attribute, start, len))
        };
        "4.2" hipStreamAttachMemAsync(stream: Handle, start: Pointer, len: u64, flags: u32) => {
            const TO_ONE_STREAM: u32 = 4;
            let (_, allocation) = (rt.stream(stream)?, pointer::allocation(rt, start)?);
            require(matches!(flags, 1 | 2) || flags == TO_ONE_STREAM && stream != 0, "unknown flags, or no stream to attach to")?;
            require(allocation.kind == AllocationKind::Managed && [0, allocation.size()].contains(&len), "not a whole managed allocation")
        };

        "5.1" hipMallocAsync(out: Out<Pointer>, size: u64, stream: Handle) [Allocates(out, size)]
            => out.create(|| rt.allocate_in_order(size, None, stream));
        "5.1" hipMallocFromPoolAsync(out: Out<Pointer>, size: u64, pool: Handle, stream: Handle) [Allocates(out, size)]
            => out.create(|| rt.allocate_in_order(size, Some(pool), stream));
        "5.1" hipFreeAsync(address: Pointer, stream: Handle) [Destroys(Resource::Allocation, address)]
            => rt.free_in_order(address, stream);
        "5.1" hipMemPoolCreate(pool: Out<Handle>, properties: In<PoolProps>)
            => pool.create(|| pool::create(rt, properties.get()?));
        "5.1" hipMemPoolDestroy(pool: Handle) => rt.destroy_pool(pool);
        "5.1" hipMemPoolSetAccess(pool: Handle, wanted: In<AccessDesc>, count: u64)
            => pool::set_access(rt, pool, wanted, count);
        "5.1" hipMemPoolGetAccess(flags: Out<i32>, pool: Handle, location: In<Location>)
            => flags.set(pool::access(rt, pool, location.get()?)?);
        "5.1" hipMemPoolTrimTo(pool: Handle, keep: u64) => rt.pool(pool).map(|pool| pool.trim_to(keep));
        "5.1" hipMemPoolGetAttribute(pool: Handle, attribute: i32, value: Out<u64>)
            => pool::attribute(rt, pool, attribute, value);
        "5.1" hipMemPoolSetAttribute(pool: Handle, attribute: i32, value: Out<u64>)
            => pool::set_attribute(rt, pool, attribute, value);
        "5.1" hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) => pool.set_with(|| rt.default_pool(device));
        "5.1" hipDeviceGetMemPool(pool: Out<Handle>, device: i32) => {
            require(rt.index(device).is_ok(), "no such device")?;
            pool.set(rt.settings(device as usize).pool)
        };
        "5.1" hipDeviceSetMemPool(device: i32, pool: Handle) => pool::make_current(rt, device, pool);
        "7.15" hipMemGetDefaultMemPool(pool: Out<Handle>, location: In<Location>, kind: i32)
            => pool.set_with(|| rt.default_pool(pool::device_for(rt, location, kind)? as i32));
        "7.2" hipMemGetMemPool(pool: Out<Handle>, location: In<Location>, kind: i32)
            => pool.set_with(|| Ok(rt.settings(pool::device_for(rt, location, kind)?).pool));
        "7.2" hipMemSetMemPool(location: In<Location>, kind: i32, pool: Handle)
            => pool::make_current(rt, pool::device_for(rt, location, kind)? as i32, pool);
    }
}
