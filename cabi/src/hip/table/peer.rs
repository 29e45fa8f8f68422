//! Calls that concern several devices.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Handle, Runtime};
use lazyhip_core::internal::{Link, Status};

use crate::hip::argument::{In, Out, no_flags, require};
use crate::hip::layout::{FunctionLaunchParams, LaunchParams};
use crate::hip::multi_launch::{read, run};

/// Of `hsa_amd_link_info_type_t`. Only the second has atomics on AMD's GPUs.
const PCIE: u32 = 2;
const XGMI: u32 = 4;

fn link_type(link: Option<Link>) -> u32 {
    if link.is_some_and(|link| link.has_atomics) { XGMI } else { PCIE }
}

fn link(runtime: &Runtime, device: i32, peer: i32) -> Result<Option<Link>> {
    runtime.link(runtime.index(device)?, runtime.index(peer)?)
}

/// The numbers are those of `hipDeviceP2PAttr`.
fn link_attribute(runtime: &Runtime, attribute: i32, device: i32, peer: i32) -> Result<i32> {
    Status::InvalidDevice.unless(device != peer, "a device is not its own peer")?;
    let link = link(runtime, device, peer)?;
    match attribute {
        // AMD's runtime gives the link's type as its rank.
        0 => Ok(link_type(link) as i32),
        1 => Ok(link.is_some().into()),
        2 => Ok(link.is_some_and(|link| link.has_atomics).into()),
        // Access to arrays.
        3 => Ok(0),
        _ => Err(Status::InvalidValue.because("unknown attribute")),
    }
}

/// AMD's runtime takes any context and changes nothing, so a repeated call is no error.
fn set_context_access(runtime: &Runtime, context: Handle, is_allowed: bool) -> Result<()> {
    let peer = runtime.device_of_context(context)?;
    let is_repeat =
        |status| matches!(status, Status::PeerAccessAlreadyEnabled | Status::PeerAccessNotEnabled);
    match runtime.set_peer_access(peer, is_allowed) {
        Err(error) if is_repeat(error.status()) || peer as usize == runtime.current_device() => Ok(()),
        result => result,
    }
}

hip_functions! { rt;
    Started {
        "4.2" hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32)
            => can.set_with(|| Ok((device != peer && link(rt, device, peer)?.is_some()).into()));
        "4.2" hipDeviceGetP2PAttribute(value: Out<i32>, attribute: i32, device: i32, peer: i32)
            => value.set_with(|| link_attribute(rt, attribute, device, peer));
        "4.2" hipExtGetLinkTypeAndHopCount(device: i32, peer: i32, kind: Out<u32>, hops: Out<u32>) => {
            require(device != peer && device.min(peer) >= 0, "a link is between two devices")?;
            kind.set_with(|| hops.set(1).and_then(|()| link(rt, device, peer)).map(link_type))
        };
        "4.2" hipDeviceEnablePeerAccess(peer: i32, flags: u32)
            => no_flags(flags).and_then(|()| rt.set_peer_access(peer, true));
        "4.2" hipDeviceDisablePeerAccess(peer: i32) => rt.set_peer_access(peer, false);
        "4.2" hipCtxEnablePeerAccess(peer: Handle, flags: u32)
            => no_flags(flags).and_then(|()| set_context_access(rt, peer, true));
        "4.2" hipCtxDisablePeerAccess(peer: Handle) => set_context_access(rt, peer, false);
        "6.2" hipSetValidDevices(devices: In<i32>, count: i32) => {
            require((0..=rt.device_count() as i32).contains(&count), "more devices than there are")?;
            rt.set_valid_devices(&devices.array(count as u64)?)
        };

        "4.2" hipLaunchCooperativeKernelMultiDevice(launches: In<LaunchParams>, count: i32, flags: u32)
            [LaunchesOnDevices(read(launches, count)?)] => run(rt, (launches, count.into()), flags, true);
        "5.5" hipModuleLaunchCooperativeKernelMultiDevice(launches: In<FunctionLaunchParams>, count: u32, flags: u32)
            [LaunchesOnDevices(read(launches, count)?)] => run(rt, (launches, count.into()), flags, true);
        "4.2" hipExtLaunchMultiKernelMultiDevice(launches: In<LaunchParams>, count: i32, flags: u32)
            [LaunchesOnDevices(read(launches, count)?)] => run(rt, (launches, count.into()), flags, false);
    }
}
