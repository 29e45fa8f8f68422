//! Launches in three steps, as older compilers emit them: a configuration, each argument, and then the kernel.
//!
//! The first two steps are lazyhip's on every backend, because they share their stack with `<<<>>>`.

use std::ffi::c_void;
use std::mem::transmute;

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Entry, Handle, Route, Runtime, Vendor};
use lazyhip_core::internal::observe::KernelId::Key;
use lazyhip_core::internal::reentry::while_calling_out;

use crate::hip::argument::{In, Pointer, require};
use crate::hip::configuration::Configuration;
use crate::hip::dispatch::refused;
use crate::hip::launch::Call;
use crate::hip::layout::Dim3;
use crate::hip::returned::Relayed;

fn launch(runtime: &Runtime, key: Pointer, given: Configuration, arguments: &[u8]) -> Result<()> {
    let function = runtime.kernel_for(key, runtime.stream(given.stream)?.device)?;
    let is_whole = function.traits().parameters.iter().flatten().all(|bytes| bytes.end <= arguments.len());
    require(is_whole, "a kernel argument has not been set up")?;
    let size = arguments.len();
    let extra = [1, arguments.as_ptr() as u64, 2, &raw const size as u64, 3];
    Call::new(Entry::Function(function.handle), given.grid, given.block, given.shared_bytes, 0)
        .with_extra(extra.as_ptr() as Pointer)
        .run(runtime, given.stream)
}

/// Repeats the three steps to AMD's runtime, and gives the status of the last.
fn launch_on_amd(vendor: Vendor, key: Pointer, given: Configuration, arguments: &[u8]) -> Result<i32> {
    let find = |name| vendor.function(name).ok_or_else(|| refused("the installed release lacks it"));
    let [configure, set_up, launch] =
        [find("hipConfigureCall")?, find("hipSetupArgument")?, find("hipLaunchByPtr")?].map(|it| it.as_ptr());
    type Configure = unsafe extern "C" fn(Dim3, Dim3, u64, Handle) -> i32;
    type SetUp = unsafe extern "C" fn(*const u8, usize, usize) -> i32;
    type Launch = unsafe extern "C" fn(Pointer) -> i32;
    // SAFETY: these are the functions' signatures, and the arguments are C's.
    Ok(while_calling_out(|| unsafe {
        let Configuration { grid, block, shared_bytes, stream } = given;
        match transmute::<*mut c_void, Configure>(configure)(grid, block, shared_bytes, stream) {
            0 => transmute::<*mut c_void, SetUp>(set_up)(arguments.as_ptr(), arguments.len(), 0),
            failure => return failure,
        };
        transmute::<*mut c_void, Launch>(launch)(key)
    }))
}

hip_functions! { route;
    Brief {
        "4.2" hipConfigureCall(grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) => {
            Configuration { grid, block, shared_bytes, stream }.push();
            Ok(())
        };
        "4.2" hipSetupArgument(argument: In<u8>, size: u64, offset: u64)
            => Configuration::set_argument(offset, &argument.array(size)?);
    }
    Routed {
        "4.2" hipLaunchByPtr(key: Pointer) -> Relayed [LaunchesAsPushed(Key(key), Configuration::top()?)] => {
            let (given, arguments) = Configuration::pop()?;
            match route? {
                Route::Own(runtime) => launch(runtime, key, given, &arguments).map(|()| 0),
                Route::Amd(vendor) => launch_on_amd(vendor, key, given, &arguments),
            }
        };
    }
}
