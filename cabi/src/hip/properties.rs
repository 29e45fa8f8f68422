//! A device's properties and attributes. Every device reports an AMD target, so that libraries pick that code.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{CYCLES_HZ, REAL_TIME_HZ};
use lazyhip_core::internal::{MAX_BLOCK_THREADS, Properties, Status};

use super::layout::{DevicePropR0000, DevicePropR0600};
use super::virtual_memory::POSIX_DESCRIPTOR;

/// Of `hipDeviceArch_t`'s bits, those that AMD's runtime sets: atomics of every kind, doubles, the warp
/// functions, system fences and 3-D grids.
const ARCHITECTURE_FEATURES: u32 = 0b0_1001_0111_1111_1111;

fn padded<const N: usize>(text: &str) -> [u8; N] {
    crate::text_array(text).map(|character| character as u8)
}

pub fn current_layout(device: &Properties) -> DevicePropR0600 {
    let (threads, multi_device) = (MAX_BLOCK_THREADS as i32, device.multi_device_launch.into());
    let [major, minor, _] = device.target.version().map(i32::from);
    DevicePropR0600 {
        name: padded(&device.name),
        uuid: device.uuid,
        total_global_mem: device.total_memory as usize,
        shared_mem_per_block: device.shared_bytes_per_block as usize,
        regs_per_block: 1 << 16,
        warp_size: device.target.wave_lanes() as i32,
        mem_pitch: i32::MAX as usize,
        max_threads_per_block: threads,
        max_threads_dim: [threads; 3],
        max_grid_size: [i32::MAX, 65535, 65535],
        clock_rate: device.clock_khz as i32,
        total_const_mem: i32::MAX as usize,
        major,
        minor,
        texture_alignment: 256,
        texture_pitch_alignment: 256,
        device_overlap: 1,
        multi_processor_count: device.multiprocessors as i32,
        integrated: device.integrated.into(),
        can_map_host_memory: 1,
        surface_alignment: 256,
        concurrent_kernels: 1,
        pci_domain_id: device.pci[0] as i32,
        pci_bus_id: device.pci[1] as i32,
        pci_device_id: device.pci[2] as i32,
        async_engine_count: 2,
        unified_addressing: 1,
        memory_clock_rate: device.memory_clock_khz as i32,
        memory_bus_width: device.memory_bus_bits as i32,
        l2_cache_size: device.l2_cache_bytes as i32,
        max_threads_per_multi_processor: device.threads_per_multiprocessor as i32,
        stream_priorities_supported: 1,
        global_l1_cache_supported: 1,
        local_l1_cache_supported: 1,
        shared_mem_per_multiprocessor: device.shared_bytes_per_multiprocessor as usize,
        regs_per_multiprocessor: 1 << 16,
        managed_memory: 1,
        host_native_atomic_supported: device.is_in_host_memory.into(),
        single_to_double_precision_perf_ratio: 2,
        concurrent_managed_access: 1,
        can_use_host_pointer_for_registered_mem: 1,
        cooperative_launch: device.cooperative_launch.into(),
        cooperative_multi_device_launch: multi_device,
        cooperative_multi_device_unmatched_func: multi_device,
        cooperative_multi_device_unmatched_grid_dim: multi_device,
        cooperative_multi_device_unmatched_block_dim: multi_device,
        cooperative_multi_device_unmatched_shared_mem: multi_device,
        shared_mem_per_block_optin: device.shared_bytes_per_block as usize,
        direct_managed_mem_access_from_host: device.is_in_host_memory.into(),
        max_blocks_per_multi_processor: device.blocks_per_multiprocessor as i32,
        host_register_supported: 1,
        memory_pools_supported: 1,
        memory_pool_supported_handle_types: POSIX_DESCRIPTOR as u32,
        ipc_event_supported: 1,
        gcn_arch_name: padded(&device.target.to_string()),
        max_shared_memory_per_multi_processor: device.shared_bytes_per_multiprocessor as usize,
        clock_instruction_rate: (CYCLES_HZ / 1000) as i32,
        arch: ARCHITECTURE_FEATURES,
        // SAFETY: the struct is plain numbers, and zero says that a feature is absent.
        ..unsafe { std::mem::zeroed() }
    }
}

pub fn first_layout(device: &Properties) -> DevicePropR0000 {
    let current = current_layout(device);
    let [major, minor, stepping] = device.target.version().map(i32::from);
    let gcn_arch = 100 * major + 10 * minor + stepping;
    macro_rules! with_same {
        ($($field:ident)*) => {
            // SAFETY: as above.
            DevicePropR0000 { $($field: current.$field,)* gcn_arch, ..unsafe { std::mem::zeroed() } }
        };
    }
    with_same! {
        name total_global_mem shared_mem_per_block regs_per_block warp_size max_threads_per_block max_threads_dim
        max_grid_size clock_rate memory_clock_rate memory_bus_width total_const_mem major minor multi_processor_count
        l2_cache_size max_threads_per_multi_processor clock_instruction_rate arch concurrent_kernels pci_domain_id
        pci_bus_id pci_device_id max_shared_memory_per_multi_processor can_map_host_memory gcn_arch_name integrated
        cooperative_launch mem_pitch texture_alignment texture_pitch_alignment managed_memory
        direct_managed_mem_access_from_host concurrent_managed_access cooperative_multi_device_launch
        cooperative_multi_device_unmatched_func cooperative_multi_device_unmatched_grid_dim
        cooperative_multi_device_unmatched_block_dim cooperative_multi_device_unmatched_shared_mem
    }
}

/// The numbers are those of `hipDeviceAttribute_t`, which no version has changed.
pub fn attribute(device: &Properties, attribute: i32) -> Result<i32> {
    let (target, virtual_memory, device) = (device.target, device.virtual_memory, current_layout(device));
    let capped = |bytes: usize| bytes.min(i32::MAX as usize) as i32;
    Ok(match attribute {
        2 => device.async_engine_count,
        3 => device.can_map_host_memory,
        4 => device.can_use_host_pointer_for_registered_mem,
        5 => device.clock_rate,
        8 => device.concurrent_kernels,
        9 => device.concurrent_managed_access,
        10 => device.cooperative_launch,
        // The grids may differ in their kernels, shapes and shared memory.
        11 | 10007..=10010 => device.cooperative_multi_device_launch,
        12 => device.device_overlap,
        13 => device.direct_managed_mem_access_from_host,
        14 => device.global_l1_cache_supported,
        15 => device.host_native_atomic_supported,
        16 => device.integrated,
        19 => device.l2_cache_size,
        20 => device.local_l1_cache_supported,
        23 => device.major,
        24 => device.managed_memory,
        25 => device.max_blocks_per_multi_processor,
        26..=28 => device.max_threads_dim[attribute as usize - 26],
        29..=31 => device.max_grid_size[attribute as usize - 29],
        55 | 56 => device.max_threads_per_block,
        57 => device.max_threads_per_multi_processor,
        58 => capped(device.mem_pitch),
        59 => device.memory_bus_width,
        60 => device.memory_clock_rate,
        61 => device.minor,
        63 | 10015 => device.multi_processor_count,
        67 => device.pci_bus_id,
        68 => device.pci_device_id,
        69 => device.pci_domain_id,
        71 => device.regs_per_block,
        72 => device.regs_per_multiprocessor,
        74 => capped(device.shared_mem_per_block),
        75 => capped(device.shared_mem_per_block_optin),
        76 | 10002 => capped(device.shared_mem_per_multiprocessor),
        77 => device.single_to_double_precision_perf_ratio,
        78 => device.stream_priorities_supported,
        79 => capped(device.surface_alignment),
        81 => capped(device.texture_alignment),
        82 => capped(device.texture_pitch_alignment),
        83 => capped(device.total_const_mem),
        84 => capped(device.total_global_mem),
        85 => device.unified_addressing,
        87 => device.warp_size,
        88 => device.memory_pools_supported,
        89 => virtual_memory.into(),
        90 => device.host_register_supported,
        91 => device.memory_pool_supported_handle_types as i32,
        10000 => device.clock_instruction_rate,
        // Waits for values, fine-grained memory, and the number of compute dies.
        10013 | 10016 | 10018 => 1,
        10017 => (REAL_TIME_HZ / 1000) as i32,
        // Vector registers for each thread.
        10019 => target.vector_registers() as i32,
        // Textures, surfaces, several GPUs on a board, and whatever else is absent.
        0..=63 | 65..=85 | 10005..=10014 | 10020 => 0,
        _ => {
            return Err(
                Status::InvalidValue.because(format!("no device attribute has the number {attribute}"))
            );
        }
    })
}

pub fn pci_address(device: &Properties) -> String {
    let [domain, bus, slot] = device.pci;
    format!("{domain:04x}:{bus:02x}:{slot:02x}.0")
}

/// Reads `domain:bus:device`, with or without a function.
pub fn parse_pci_address(text: &str) -> Option<[u32; 3]> {
    let numbers =
        text.trim().split('.').next()?.split(':').map(|digits| u32::from_str_radix(digits, 16).ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}
