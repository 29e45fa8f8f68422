//! Devices.

use std::ffi::c_char;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{PRIORITIES, Runtime};

use crate::hip::argument::{Out, Pointer, Text, no_flags, require};
use crate::hip::layout::{DevicePropR0000, DevicePropR0600};
use crate::hip::properties;

/// The flags for scheduling and for mapping host memory are only hints. At most one scheduling flag may be set.
pub(super) fn set_flags(runtime: &Runtime, device: usize, flags: u32) -> Result<()> {
    require(flags < 0x20 && (flags & 7).count_ones() <= 1, "unknown or conflicting device flags")?;
    runtime.settings(device).flags = flags & 7;
    Ok(())
}

pub(super) fn check_cache_preference(runtime: &Runtime, config: i32) -> Result<()> {
    require((0..4).contains(&config) || !runtime.abi.is_at_least(6, 4), "unknown cache configuration")
}

pub(super) fn check_bank_size(config: i32) -> Result<()> {
    require((0..3).contains(&config), "unknown bank size")
}

/// Chooses device 0: the devices of one backend differ too little for the requested properties to matter.
fn choose(device: Out<i32>, wishes: Pointer) -> Result<()> {
    require(wishes != 0, "the properties are null").and_then(|()| device.set(0))
}

hip_functions! { rt;
    Attempted {
        "4.2" hipGetDeviceCount(count: Out<i32>) => count.create(|| Ok(rt?.device_count() as i32));
    }
    Started {
        "4.2" hipInit(flags: u32) => no_flags(flags);
        "4.2" hipGetDevice(device: Out<i32>) => device.set(rt.current_device() as i32);
        "4.2" hipSetDevice(device: i32) => rt.set_device(device);
        "4.2" hipDeviceGet(device: Out<i32>, ordinal: i32) => device.set_with(|| Ok(rt.index(ordinal)? as i32));
        "4.2" hipChooseDevice(device: Out<i32>, wishes: Pointer) => choose(device, wishes);
        "4.2" hipChooseDeviceR0000(device: Out<i32>, wishes: Pointer) => choose(device, wishes);
        "6.0" hipChooseDeviceR0600(device: Out<i32>, wishes: Pointer) => choose(device, wishes);
        "4.2" hipDeviceSynchronize() => rt.synchronize_device();
        "4.2" hipDeviceReset() [ResetsDevice(None)] => rt.reset_device(rt.current_device() as i32);

        "4.2" hipGetDeviceProperties(out: Out<DevicePropR0000>, device: i32)
            => out.set_with(|| rt.reported(device).map(properties::first_layout));
        "4.2" hipGetDevicePropertiesR0000(out: Out<DevicePropR0000>, device: i32)
            => out.set_with(|| rt.reported(device).map(properties::first_layout));
        "6.0" hipGetDevicePropertiesR0600(out: Out<DevicePropR0600>, device: i32)
            => out.set_with(|| rt.reported(device).map(properties::current_layout));
        "4.2" hipDeviceGetAttribute(value: Out<i32>, attribute: i32, device: i32)
            => value.set_with(|| properties::attribute(rt.reported(device)?, attribute));
        "4.2" hipDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) => {
            let all = properties::current_layout(rt.reported(device)?);
            major.set(all.major).and(minor.set(all.minor))
        };
        "4.2" hipDeviceGetName(name: Out<c_char>, len: i32, device: i32)
            => name.set_text(len, &rt.reported(device)?.name).map(drop);
        "5.1" hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) => uuid.set(rt.properties(device)?.uuid);
        "4.2" hipDeviceTotalMem(bytes: Out<u64>, device: i32) => bytes.set(rt.properties(device)?.total_memory);
        "4.2" hipDeviceGetPCIBusId(address: Out<c_char>, len: i32, device: i32)
            => require(address.set_text(len, &properties::pci_address(rt.properties(device)?))?, "the address does not fit");
        "4.2" hipDeviceGetByPCIBusId(device: Out<i32>, address: Text) => {
            let wanted = properties::parse_pci_address(&address.get()?);
            let found = (0..rt.device_count() as i32).find(|&device| rt.properties(device).is_ok_and(|all| Some(all.pci) == wanted));
            device.set(found.ok_or_else(|| Status::InvalidValue.because("no device has that address"))?)
        };
        "4.2" hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) => {
            least.offer(*PRIORITIES.end());
            greatest.offer(*PRIORITIES.start());
            Ok(())
        };

        "4.2" hipGetDeviceFlags(flags: Out<u32>) => flags.set(rt.settings(rt.current_device()).flags);
        "4.2" hipSetDeviceFlags(flags: u32) => set_flags(rt, rt.current_device(), flags);
        "4.2" hipDeviceGetLimit(value: Out<u64>, limit: i32) => value.set_with(|| rt.limit(limit));
        "5.3" hipDeviceSetLimit(limit: i32, value: u64) => rt.set_limit(limit, value);
        // As on AMD's GPUs, caches and banks have one arrangement, and a preference is only a hint.
        "4.2" hipDeviceGetCacheConfig(config: Out<i32>) => config.set(0);
        "4.2" hipDeviceSetCacheConfig(config: i32) => check_cache_preference(rt, config);
        "4.2" hipDeviceGetSharedMemConfig(config: Out<i32>) => config.set(1);
        "4.2" hipDeviceSetSharedMemConfig(config: i32) => check_bank_size(config);
    }
}
