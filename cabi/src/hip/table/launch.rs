//! Launches.

use lazyhip_core::internal::hip::{Entry, Handle};
use lazyhip_core::internal::observe::KernelId::{Function, Key};

use super::spt;
use crate::hip::argument::{In, Pointer};
use crate::hip::launch::Call;
use crate::hip::layout::{Dim3, DriverLaunchConfig, HipLaunchConfig};

fn of_module(
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: impl Into<u64>,
    arguments: Pointer,
) -> Call {
    Call::new(Entry::Function(function), Dim3(grid), Dim3(block), shared_bytes, arguments)
}

hip_functions! { rt;
    Started {
        "4.2" hipLaunchKernel(key: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared_bytes: u64,
                stream: Handle) [Launches(Key(key), grid.0, block.0, shared_bytes, stream)]
            => Call::new(Entry::Key(key), grid, block, shared_bytes, arguments).run(rt, stream);
        "5.2" hipLaunchKernel_spt(key: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared_bytes: u64,
                stream: Handle) [Launches(Key(key), grid.0, block.0, shared_bytes, spt(stream))]
            => Call::new(Entry::Key(key), grid, block, shared_bytes, arguments).run(rt, spt(stream));
        "4.2" hipLaunchCooperativeKernel(key: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared_bytes: u32,
                stream: Handle) [Launches(Key(key), grid.0, block.0, shared_bytes.into(), stream)]
            => Call::new(Entry::Key(key), grid, block, shared_bytes, arguments).cooperative(true).run(rt, stream);
        "5.2" hipLaunchCooperativeKernel_spt(key: Pointer, grid: Dim3, block: Dim3, arguments: Pointer,
                shared_bytes: u32, stream: Handle)
            [Launches(Key(key), grid.0, block.0, shared_bytes.into(), spt(stream))]
            => Call::new(Entry::Key(key), grid, block, shared_bytes, arguments).cooperative(true).run(rt, spt(stream));
        "4.2" hipExtLaunchKernel(key: Pointer, grid: Dim3, block: Dim3, arguments: Pointer, shared_bytes: u64,
                stream: Handle, start: Handle, stop: Handle, flags: u32)
            [Launches(Key(key), grid.0, block.0, shared_bytes, stream)]
            => Call::new(Entry::Key(key), grid, block, shared_bytes, arguments).extended(start, stop, flags)
                .run(rt, stream);
        "6.5" hipLaunchKernelExC(configuration: In<HipLaunchConfig>, key: Pointer, arguments: Pointer)
            [LaunchesAsConfigured(Key(key), configuration.get()?)]
            => {
            let given = configuration.get()?;
            Call::configured(Entry::Key(key), &given, arguments)?.run(rt, given.stream)
        };

        "4.2" hipModuleLaunchKernel(function: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
                shared_bytes: u32, stream: Handle, arguments: Pointer, extra: Pointer)
            [Launches(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes.into(), stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).with_extra(extra)
                .run(rt, stream);
        "5.5" hipModuleLaunchCooperativeKernel(function: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32,
                block_z: u32, shared_bytes: u32, stream: Handle, arguments: Pointer)
            [Launches(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes.into(), stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).cooperative(true)
                .run(rt, stream);
        "6.5" hipDrvLaunchKernelEx(configuration: In<DriverLaunchConfig>, function: Handle, arguments: Pointer,
                extra: Pointer) [LaunchesAsConfigured(Function(function), configuration.get()?.widened())] => {
            let given = configuration.get()?.widened();
            Call::configured(Entry::Function(function), &given, arguments)?.with_extra(extra).run(rt, given.stream)
        };

        "4.2" hipExtModuleLaunchKernel(function: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32,
                block_z: u32, shared_bytes: u64, stream: Handle, arguments: Pointer, extra: Pointer, start: Handle,
                stop: Handle, flags: u32)
            [LaunchesWorkItems(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes, stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).with_extra(extra)
                .in_work_items().extended(start, stop, flags).run(rt, stream);
        "4.2" hipHccModuleLaunchKernel(function: Handle, x: u32, y: u32, z: u32, block_x: u32, block_y: u32,
                block_z: u32, shared_bytes: u64, stream: Handle, arguments: Pointer, extra: Pointer, start: Handle,
                stop: Handle)
            [LaunchesWorkItems(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes, stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).with_extra(extra)
                .in_work_items().extended(start, stop, 0).run(rt, stream);
        // Only HIP 5.2 and earlier have this.
        "4.2" hipLaunchKernelGGLImplCxx as
                "_ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv"(key: Pointer, grid: In<Dim3>,
                block: In<Dim3>, shared_bytes: u32, stream: Handle, extra: Pointer) -> ()
            [Launches(Key(key), grid.get()?.0, block.get()?.0, shared_bytes.into(), stream)]
            => Call::new(Entry::Key(key), grid.get()?, block.get()?, shared_bytes, 0).with_extra(extra).run(rt, stream);
        // The headers gave these two C++ linkage until HIP 6.1.
        "4.2" hipExtModuleLaunchKernelCxx as
                "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j"(function: Handle,
                x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u64, stream: Handle,
                arguments: Pointer, extra: Pointer, start: Handle, stop: Handle, flags: u32)
            [LaunchesWorkItems(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes, stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).with_extra(extra)
                .in_work_items().extended(start, stop, flags).run(rt, stream);
        "4.2" hipHccModuleLaunchKernelCxx as
                "_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"(function: Handle,
                x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u64, stream: Handle,
                arguments: Pointer, extra: Pointer, start: Handle, stop: Handle)
            [LaunchesWorkItems(Function(function), [x, y, z], [block_x, block_y, block_z], shared_bytes, stream)]
            => of_module(function, [x, y, z], [block_x, block_y, block_z], shared_bytes, arguments).with_extra(extra)
                .in_work_items().extended(start, stop, 0).run(rt, stream);
    }
}
