//! Modules, functions and occupancy.

use std::sync::Arc;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Function, Handle, Runtime, image_at};
use lazyhip_core::internal::observe::Resource;

use super::device::{check_bank_size, check_cache_preference};
use crate::hip::argument::{Out, Pointer, Text, require};
use crate::hip::layout::FuncAttributes;

fn load(runtime: &Runtime, module: Out<Handle>, image: Pointer) -> Result<()> {
    // SAFETY: the program's image outlives the call, and the device copies what it keeps.
    module.create(|| runtime.load_module(unsafe { image_at(image)? }))
}

/// Writes the handles of as many of the kernels as there is room for, and leaves the rest of the array alone.
pub(super) fn enumerate(
    handles: Out<Handle>,
    room: u32,
    names: &[String],
    find: impl Fn(&str) -> Result<Handle>,
) -> Result<()> {
    handles.set_all(&names.iter().take(room as usize).map(|name| find(name)).collect::<Result<Vec<_>>>()?)
}

fn by_key(runtime: &Runtime, key: Pointer) -> Result<Arc<Function>> {
    runtime.kernel_for(key, runtime.current_device())
}

fn attributes(runtime: &Runtime, function: &Function) -> Result<FuncAttributes> {
    let [major, minor, _] = runtime.reported(function.device as i32)?.target.version();
    let code_version = i32::from(10 * major + minor);
    let traits = function.traits();
    Ok(FuncAttributes {
        binary_version: code_version,
        local_size_bytes: traits.private_bytes.into(),
        max_dynamic_shared_size_bytes: function.max_dynamic_shared_bytes() as i32,
        max_threads_per_block: traits.max_threads as i32,
        num_regs: traits.registers as i32,
        ptx_version: code_version,
        shared_size_bytes: traits.static_shared_bytes.into(),
        ..Default::default()
    })
}

/// The numbers are those of `hipFunction_attribute`.
pub(super) fn attribute(runtime: &Runtime, function: &Function, attribute: i32) -> Result<i32> {
    let all = attributes(runtime, function)?;
    let in_order = [
        all.max_threads_per_block,
        all.shared_size_bytes as i32,
        all.const_size_bytes as i32,
        all.local_size_bytes as i32,
        all.num_regs,
        all.ptx_version,
        all.binary_version,
        all.cache_mode_ca,
        all.max_dynamic_shared_size_bytes,
        all.preferred_shmem_carveout,
    ];
    in_order
        .get(attribute as usize)
        .copied()
        .ok_or_else(|| Status::InvalidValue.because("unknown function attribute"))
}

pub(super) fn set_attribute(function: &Function, attribute: i32, value: i32) -> Result<()> {
    match attribute {
        8 => function.set_max_dynamic_shared_bytes(value.cast_unsigned()),
        9 => require((-1..=100).contains(&value), "the carve-out is a percentage"),
        _ => Err(Status::InvalidValue.because("that function attribute cannot be set")),
    }
}

/// The only flag, `hipOccupancyDisableCachingOverride`, has no effect on AMD's GPUs.
fn occupancy(
    runtime: &Runtime,
    blocks: Out<u32>,
    function: &Function,
    threads: i32,
    shared_bytes: u64,
    flags: u32,
) -> Result<()> {
    require(flags <= 1, "unknown flags")?;
    blocks.set(runtime.resident_blocks(function, threads.max(0) as u32, shared_bytes)?)
}

fn best_occupancy(
    runtime: &Runtime,
    [grid, block]: [Out<u32>; 2],
    function: &Function,
    shared_bytes: u64,
    limit: i32,
    flags: u32,
) -> Result<()> {
    require(flags <= 1 && limit >= 0, "unknown flags, or a negative limit")?;
    let (blocks, threads) = runtime.fullest_launch(function, shared_bytes, limit as u32)?;
    grid.set(blocks).and(block.set(threads))
}

hip_functions! { rt;
    Started {
        "4.2" hipModuleLoad(module: Out<Handle>, path: Text) [Creates(Resource::Module, module)]
            => module.create(|| rt.load_module_file(path.path()?));
        "4.2" hipModuleLoadData(module: Out<Handle>, image: Pointer) [Creates(Resource::Module, module)]
            => load(rt, module, image);
        // AMD's runtime ignores the options too.
        "4.2" hipModuleLoadDataEx(module: Out<Handle>, image: Pointer, count: u32, options: Pointer, values: Pointer)
            [Creates(Resource::Module, module)]
            => load(rt, module, image);
        "7.1" hipModuleLoadFatBinary(module: Out<Handle>, image: Pointer) [Creates(Resource::Module, module)]
            => load(rt, module, image);
        "4.2" hipModuleUnload(module: Handle) [Destroys(Resource::Module, module)] => rt.unload_module(module);
        "4.2" hipModuleGetFunction(function: Out<Handle>, module: Handle, name: Text)
            [FindsFunctionByName(function, module, name)]
            => function.set_with(|| rt.module_function(module, &name.get()?));
        "7.1" hipModuleGetFunctionCount(count: Out<u32>, module: Handle)
            => rt.kernel_names(module).and_then(|names| count.set(names.len() as u32));
        "7.17" hipModuleEnumerateFunctions(functions: Out<Handle>, room: u32, module: Handle) => {
            require(module != 0, "the module is null")?;
            enumerate(functions, room, &rt.kernel_names(module)?, |name| rt.module_function(module, name))
        };
        "4.2" hipModuleGetGlobal(address: Out<Pointer>, size: Out<u64>, module: Handle, name: Text) => {
            let variable = rt.module_variable(module, &name.get()?)?;
            address.offer(variable.start);
            size.offer(variable.end - variable.start);
            Ok(())
        };
        "6.2" hipGetFuncBySymbol(function: Out<Handle>, key: Pointer) [FindsFunctionByKey(function, key)]
            => function.set_with(|| Ok(by_key(rt, key)?.handle));
        "4.2" hipKernelNameRef(function: Handle) -> Pointer => Ok(Text::of(&rt.function(function)?.name).address());
        "4.2" hipKernelNameRefByPtr(key: Pointer, stream: Handle) -> Pointer
            => Ok(Text::of(&rt.kernel_for(key, rt.stream(stream)?.device)?.name).address());

        "4.2" hipFuncGetAttributes(out: Out<FuncAttributes>, key: Pointer)
            => out.set_with(|| attributes(rt, &*rt.kernel_to_describe(key)?));
        "4.2" hipFuncGetAttribute(value: Out<i32>, which: i32, function: Handle)
            => value.set_with(|| attribute(rt, &*rt.function(function)?, which));
        "4.2" hipFuncSetAttribute(key: Pointer, which: i32, value: i32)
            => set_attribute(&*by_key(rt, key)?, which, value);
        "4.2" hipFuncSetCacheConfig(key: Pointer, config: i32)
            => by_key(rt, key).and(check_cache_preference(rt, config));
        "4.2" hipFuncSetSharedMemConfig(key: Pointer, config: i32)
            => by_key(rt, key).and(check_bank_size(config));

        "4.2" hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<u32>, key: Pointer, threads: i32,
                shared_bytes: u64)
            => occupancy(rt, blocks, &*by_key(rt, key)?, threads, shared_bytes, 0);
        "4.2" hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: Out<u32>, key: Pointer, threads: i32,
                shared_bytes: u64, flags: u32)
            => occupancy(rt, blocks, &*by_key(rt, key)?, threads, shared_bytes, flags);
        "4.2" hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Out<u32>, function: Handle, threads: i32,
                shared_bytes: u64)
            => occupancy(rt, blocks, &*rt.function(function)?, threads, shared_bytes, 0);
        "4.2" hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: Out<u32>, function: Handle,
                threads: i32, shared_bytes: u64, flags: u32)
            => occupancy(rt, blocks, &*rt.function(function)?, threads, shared_bytes, flags);
        "7.2" hipOccupancyAvailableDynamicSMemPerBlock(shared_bytes: Out<u64>, key: Pointer, blocks: i32, threads: i32)
            => shared_bytes.set_with(|| {
                require(blocks > 0 && threads > 0, "the number of blocks or their size is not positive")?;
                rt.available_shared_bytes(&*by_key(rt, key)?, blocks as u32, threads as u32).map(u64::from)
            });
        "4.2" hipOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, key: Pointer, shared_bytes: u64,
                limit: i32)
            => best_occupancy(rt, [grid, block], &*by_key(rt, key)?, shared_bytes, limit, 0);
        "4.2" hipModuleOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, function: Handle,
                shared_bytes: u64, limit: i32)
            => best_occupancy(rt, [grid, block], &*rt.function(function)?, shared_bytes, limit, 0);
        "4.2" hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid: Out<u32>, block: Out<u32>, function: Handle,
                shared_bytes: u64, limit: i32, flags: u32)
            => best_occupancy(rt, [grid, block], &*rt.function(function)?, shared_bytes, limit, flags);
    }
}
