//! Contexts. In HIP each device has one, and making it current is selecting that device.

use std::cell::Cell;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, Runtime};

use super::device::{check_bank_size, check_cache_preference, set_flags};
use crate::hip::argument::{Out, require};

const MAX_CONTEXT_DEPTH: usize = 32;
/// HIP documents this as the answer for every context.
const API_VERSION: u32 = 4;

thread_local! {
    /// The devices that were current before each push, and their number.
    static CONTEXT_STACK: Cell<([u16; MAX_CONTEXT_DEPTH], usize)> = const { Cell::new(([0; MAX_CONTEXT_DEPTH], 0)) };
}

fn current(runtime: &Runtime) -> Result<Handle> {
    runtime.context_of(runtime.current_device() as i32)
}

fn push(runtime: &Runtime, context: Handle) -> Result<()> {
    let (device, (mut stack, depth)) = (runtime.device_of_context(context)?, CONTEXT_STACK.get());
    require(depth < MAX_CONTEXT_DEPTH, "contexts nest more than 32 deep")?;
    stack[depth] = runtime.current_device() as u16;
    CONTEXT_STACK.set((stack, depth + 1));
    runtime.set_device(device)
}

fn pop(runtime: &Runtime) -> Result<Handle> {
    let (context, (stack, depth)) = (current(runtime)?, CONTEXT_STACK.get());
    Status::InvalidContext.unless(depth > 0, "no context has been pushed")?;
    CONTEXT_STACK.set((stack, depth - 1));
    runtime.set_device(stack[depth - 1].into()).map(|()| context)
}

/// Pops `context` if it is on top.
fn leave(runtime: &Runtime, context: Handle) -> Result<()> {
    if CONTEXT_STACK.get().1 > 0 && current(runtime)? == context { pop(runtime).map(drop) } else { Ok(()) }
}

hip_functions! { rt;
    Started {
        "4.2" hipCtxCreate(context: Out<Handle>, flags: u32, device: i32)
            => context.create(|| rt.context_of(device).and_then(|context| push(rt, context).map(|()| context)));
        "4.2" hipCtxDestroy(context: Handle)
            => require(rt.device_of_context(context).is_ok(), "no such context").and_then(|()| leave(rt, context));
        "4.2" hipCtxPushCurrent(context: Handle) => push(rt, context);
        "4.2" hipCtxPopCurrent(context: Out<Handle>) => pop(rt).map(|popped| context.offer(popped));
        "4.2" hipCtxGetCurrent(context: Out<Handle>) => context.set(current(rt)?);
        "4.2" hipCtxSetCurrent(context: Handle)
            => if context == 0 { leave(rt, current(rt)?) } else { rt.set_device(rt.device_of_context(context)?) };
        "4.2" hipCtxGetDevice(device: Out<i32>) => device.set(rt.current_device() as i32);
        "4.2" hipCtxGetApiVersion(context: Handle, version: Out<u32>)
            => version.set_with(|| rt.device_of_context(if context == 0 { current(rt)? } else { context }).map(|_| API_VERSION));
        // These do what the device's functions of the same names do.
        "4.2" hipCtxSynchronize() => rt.synchronize_device();
        "4.2" hipCtxGetFlags(flags: Out<u32>) => flags.set(rt.settings(rt.current_device()).flags);
        "4.2" hipCtxGetCacheConfig(config: Out<i32>) => config.set(0);
        "4.2" hipCtxSetCacheConfig(config: i32) => check_cache_preference(rt, config);
        "4.2" hipCtxGetSharedMemConfig(config: Out<i32>) => config.set(1);
        "4.2" hipCtxSetSharedMemConfig(config: i32) => check_bank_size(config);

        "4.2" hipDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) => context.set(rt.context_of(device)?);
        "4.2" hipDevicePrimaryCtxRelease(device: i32) => rt.index(device).map(drop);
        "4.2" hipDevicePrimaryCtxReset(device: i32) [ResetsDevice(Some(device))] => rt.reset_device(device);
        "4.2" hipDevicePrimaryCtxSetFlags(device: i32, flags: u32) => set_flags(rt, rt.index(device)?, flags);
        "4.2" hipDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) => {
            flags.offer(rt.settings(rt.index(device)?).flags);
            active.offer(1);
            Ok(())
        };
    }
}
