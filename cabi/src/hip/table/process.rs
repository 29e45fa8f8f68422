//! What works with nothing started: the compiler's hooks, errors, versions and finding functions by name.

use std::ffi::CStr;

use lazyhip_core::Result;
use lazyhip_core::internal::hip::registry::{self, Symbol, SymbolKind};
use lazyhip_core::internal::hip::{Abi, Handle};
use lazyhip_core::internal::observe::Resource;
use lazyhip_core::internal::{FatBinaryWrapper, Status};

use crate::hip::api_name::api_name;
use crate::hip::argument::{Out, Pointer, Text, require};
use crate::hip::configuration::Configuration;
use crate::hip::error_text::name_and_description;
use crate::hip::layout::Dim3;
use crate::hip::returned::{last_error, take_latest_status};

const PER_THREAD_DEFAULT_STREAM: u64 = 2;

fn register(binary: Handle, key: Pointer, name: Pointer, kind: SymbolKind) -> Result<()> {
    // SAFETY: these are a compiler's arguments, which point into the library that it built.
    unsafe { registry::register_symbol(binary, Symbol { key, name, kind }) }
}

fn error_name(code: i32) -> Option<&'static CStr> {
    name_and_description(code).map(|(name, _)| name)
}

/// HIP 5.2 describes an error by its name.
fn error_description(code: i32) -> Option<&'static CStr> {
    let by_name = Abi::of_process().is_ok_and(Abi::is_before_5_3);
    name_and_description(code).map(|(name, description)| if by_name { name } else { description })
}

fn or_unknown(look_up: fn(i32) -> Option<&'static CStr>, code: i32) -> Result<Text> {
    Ok(Text::of(look_up(code).or_else(|| look_up(Status::Unknown.hip_code())).unwrap_or_default()))
}

fn known(text: Option<&'static CStr>) -> Result<Text> {
    text.map(Text::of).ok_or_else(|| Status::InvalidValue.because("no error has that number"))
}

/// `version` is 100 times the major version plus the minor, or anything higher for HIP 6 and later.
fn function_named(name: Text, function: Out<u64>, version: i32, flags: u64, outcome: Out<i32>) -> Result<()> {
    let name = name.get()?;
    require(flags <= PER_THREAD_DEFAULT_STREAM, "unknown flags")?;
    let variants = [(version >= 600, "R0600"), (flags == PER_THREAD_DEFAULT_STREAM, "_spt"), (true, "")];
    let found = variants
        .iter()
        .filter(|(wanted, _)| *wanted)
        .find_map(|(_, suffix)| super::find(&format!("{name}{suffix}")));
    function.set(found.map_or(0, |row| row.address))?;
    outcome.offer(found.is_none().into());
    require(found.is_some(), "no function has that name")
}

fn per_thread_by_default(flags: u64) -> u64 {
    if flags == 0 { PER_THREAD_DEFAULT_STREAM } else { flags }
}

fn own_version() -> Result<i32> {
    Abi::of_process().map(|abi| 100 * abi.major as i32)
}

hip_functions! { nothing;
    Brief {
        "4.2" __hipRegisterFunction(binary: Handle, key: Pointer, host_name: Pointer, name: Text) -> ()
            // SAFETY: the name is in the library that the compiler built.
            => unsafe { registry::register_kernel(binary, key, name.address()) };
        "4.2" __hipPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: u64, stream: Handle) => {
            Configuration { grid, block, shared_bytes, stream }.push();
            Ok(())
        };
        "4.2" __hipPopCallConfiguration(grid: Out<Dim3>, block: Out<Dim3>, shared_bytes: Out<u64>, stream: Out<Handle>)
            => {
            // A stub launches whatever the status, so it gets an empty grid rather than what its stack held.
            let popped = Configuration::pop();
            let top = popped.as_ref().map(|&(top, _)| top).unwrap_or_default();
            grid.set(top.grid).and(block.set(top.block)).and(shared_bytes.set(top.shared_bytes)).and(stream.set(top.stream))?;
            popped.map(drop)
        };
    }
    Local {
        "4.2" __hipRegisterFatBinary(wrapper: *const FatBinaryWrapper) -> Handle [RegistersBinary(wrapper as Pointer)]
            // SAFETY: the compiler unregisters the wrapper before its library goes.
            => unsafe { registry::register_binary(wrapper) };
        "4.2" __hipUnregisterFatBinary(binary: Handle) -> () [Destroys(Resource::FatBinary, binary)]
            => registry::unregister(binary);
        "4.2" __hipRegisterVar(binary: Handle, key: Pointer, name: Pointer, same_name: Pointer, external: i32,
                size: u64, constant: i32) -> ()
            => register(binary, key, name, SymbolKind::Variable { external, size, constant });
        "4.2" __hipRegisterManagedVar(binary: Handle, key: Pointer, initial: Pointer, name: Pointer, size: u64,
                alignment: u32) -> ()
            => register(binary, key, name, SymbolKind::Managed { initial, size, alignment });
        "4.2" __hipRegisterTexture(binary: Handle, key: Pointer, name: Pointer, same_name: Pointer, dimensions: i32,
                normalized: i32, external: i32) -> ()
            => register(binary, key, name, SymbolKind::Texture { dimensions, normalized, external });
        "4.2" __hipRegisterSurface(binary: Handle, key: Pointer, name: Pointer, same_name: Pointer, dimensions: i32,
                external: i32) -> ()
            => register(binary, key, name, SymbolKind::Surface { dimensions, external });

        "6.1" hipGetProcAddress(name: Text, function: Out<u64>, version: i32, flags: u64, outcome: Out<i32>)
            => function_named(name, function, version, flags, outcome);
        "7.2" hipGetProcAddress_spt(name: Text, function: Out<u64>, version: i32, flags: u64, outcome: Out<i32>)
            => function_named(name, function, version, per_thread_by_default(flags), outcome);
        "7.1" hipGetDriverEntryPoint(name: Text, function: Out<u64>, flags: u64, outcome: Out<i32>)
            => function_named(name, function, own_version()?, flags, outcome);
        "7.1" hipGetDriverEntryPoint_spt(name: Text, function: Out<u64>, flags: u64, outcome: Out<i32>)
            => function_named(name, function, own_version()?, per_thread_by_default(flags), outcome);

        "4.2" hipCreateChannelDesc(result: Out<[i32; 5]>, x: i32, y: i32, z: i32, w: i32, kind: i32) -> Pointer
            // A struct of this size is returned through a hidden first argument.
            => result.set([x, y, z, w, kind]).map(|()| result.address());
    }
    Dormant {
        "4.2" hipGetLastError() -> i32 [TakesLastError()] => last_error(true);
        "4.2" hipPeekAtLastError() -> i32 [PeeksAtLastError()] => last_error(false);
        "6.0" hipExtGetLastError() -> i32 [TakesLastError()] => Ok(take_latest_status());
        "4.2" hipApiName(id: u32) -> Text => Ok(Text::of(api_name(id)));
        "4.2" hipGetErrorName(code: i32) -> Text => or_unknown(error_name, code);
        "4.2" hipGetErrorString(code: i32) -> Text
            => or_unknown(if Abi::of_process()?.is_before_5_3() { error_name } else { error_description }, code);
        "5.3" hipDrvGetErrorName(code: i32, text: Out<Text>) => text.set(known(error_name(code))?);
        "5.3" hipDrvGetErrorString(code: i32, text: Out<Text>) => text.set(known(error_description(code))?);
    }
    StartedIfAmd {
        // Their role is all that they do.
        "4.2" hipProfilerStart() [SwitchesTrace(true)] => Ok(());
        "4.2" hipProfilerStop() [SwitchesTrace(false)] => Ok(());
        "4.2" hipRuntimeGetVersion(version: Out<i32>) => version.set(Abi::of_process()?.version_number());
        "4.2" hipDriverGetVersion(version: Out<i32>) => version.set(Abi::of_process()?.version_number());
    }
}
