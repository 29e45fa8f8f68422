//! Virtual memory management.

use lazyhip_core::internal::hip::Handle;
use lazyhip_core::internal::observe::Resource;

use crate::hip::argument::{In, Out, Pointer, require};
use crate::hip::layout::{AccessDesc, AllocationProp, Location};
use crate::hip::virtual_memory::{self, export_descriptor, import_descriptor};

hip_functions! { rt;
    Started {
        "5.1" hipMemGetAllocationGranularity(bytes: Out<u64>, properties: In<AllocationProp>, option: i32)
            => bytes.set_with(|| virtual_memory::granularity(rt, properties, option));
        "5.1" hipMemAddressReserve(out: Out<Pointer>, size: u64, alignment: u64, preferred: Pointer, flags: u64)
            [Creates(Resource::Reservation, out)] => out.create(|| {
            require(flags == 0, "the flags must be 0")?;
            rt.reserve_addresses(size, alignment, preferred)
        });
        "5.1" hipMemAddressFree(reserved: Pointer, size: u64) [Destroys(Resource::Reservation, reserved)]
            => rt.free_addresses(reserved, size);

        "5.1" hipMemCreate(out: Out<Handle>, size: u64, properties: In<AllocationProp>, flags: u64)
            [AllocatesPhysical(out, size)] => out.create(|| {
            require(flags == 0, "the flags must be 0")?;
            virtual_memory::create(rt, size, properties)
        });
        "5.1" hipMemRetainAllocationHandle(out: Out<Handle>, mapped: Pointer) [Creates(Resource::PhysicalMemory, out)]
            => out.set_with(|| rt.retain_physical(mapped));
        "5.1" hipMemRelease(memory: Handle) [Destroys(Resource::PhysicalMemory, memory)] => rt.release_physical(memory);
        "5.1" hipMemGetAllocationPropertiesFromHandle(properties: Out<AllocationProp>, memory: Handle)
            => virtual_memory::describe(rt, properties, memory);
        "5.1" hipMemExportToShareableHandle(descriptor: Out<i32>, memory: Handle, handle_type: i32, flags: u64)
            => export_descriptor(descriptor, handle_type, flags, || rt.export_physical(memory));
        "5.1" hipMemImportFromShareableHandle(out: Out<Handle>, descriptor: Pointer, handle_type: i32)
            [Creates(Resource::PhysicalMemory, out)]
            => out.set_with(|| import_descriptor(descriptor, handle_type, 0, |it| virtual_memory::import_physical(rt, it)));

        "5.1" hipMemMap(reserved: Pointer, size: u64, offset: u64, memory: Handle, flags: u64) => {
            require(offset == 0 && flags == 0, "the offset and the flags must be 0")?;
            rt.map(reserved, size, memory)
        };
        "5.1" hipMemUnmap(mapped: Pointer, size: u64) => rt.unmap(mapped, size);
        "5.1" hipMemSetAccess(mapped: Pointer, size: u64, wanted: In<AccessDesc>, count: u64)
            => virtual_memory::set_access(rt, mapped, size, wanted.array(count)?);
        "5.1" hipMemGetAccess(flags: Out<u64>, location: In<Location>, mapped: Pointer)
            => flags.set(virtual_memory::access(rt, location.get()?, mapped)?);
    }
}
