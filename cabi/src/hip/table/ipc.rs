//! Memory, events and pools that other processes use too.

use lazyhip_core::internal::hip::{Handle, IpcHandle};
use lazyhip_core::internal::observe::Resource;

use crate::hip::argument::{In, Out, Pointer, Words, require};
use crate::hip::virtual_memory::{export_descriptor, import_descriptor};

hip_functions! { rt;
    Started {
        "4.2" hipIpcGetMemHandle(out: Out<IpcHandle>, address: Pointer) => out.set_with(|| rt.export_memory(address));
        "4.2" hipIpcOpenMemHandle(out: Out<Pointer>, handle: Words<8>, flags: u32)
            [Creates(Resource::ImportedMemory, out)] => out.create(|| {
            // The first releases of HIP 5 define that flag as 0.
            require(flags == 1 || flags == 0 && rt.abi.major == 5, "the flags must be hipIpcMemLazyEnablePeerAccess")?;
            rt.open_memory(handle.0)
        });
        "4.2" hipIpcCloseMemHandle(address: Pointer) [Destroys(Resource::ImportedMemory, address)]
            => rt.close_memory(address);
        "4.2" hipIpcGetEventHandle(out: Out<IpcHandle>, event: Handle) => out.set_with(|| rt.export_event(event));
        "4.2" hipIpcOpenEventHandle(event: Out<Handle>, handle: Words<8>) [Creates(Resource::Event, event)]
            => event.create(|| rt.open_event(handle.0));

        "5.1" hipMemPoolExportToShareableHandle(descriptor: Out<i32>, pool: Handle, handle_type: i32, flags: u32)
            => export_descriptor(descriptor, handle_type, flags.into(), || rt.export_pool(pool));
        "5.1" hipMemPoolImportFromShareableHandle(pool: Out<Handle>, descriptor: Pointer, handle_type: i32, flags: u32)
            => pool.set_with(|| import_descriptor(descriptor, handle_type, flags.into(), |it| rt.import_pool(it)));
        "5.1" hipMemPoolExportPointer(out: Out<IpcHandle>, address: Pointer)
            => out.set_with(|| rt.export_pool_pointer(address));
        "5.1" hipMemPoolImportPointer(out: Out<Pointer>, pool: Handle, handle: In<IpcHandle>)
            [Creates(Resource::Allocation, out)] => out.create(|| rt.import_pool_pointer(pool, handle.get()?));
    }
}
