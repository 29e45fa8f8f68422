//! The driver's PTX compiler.

use std::ptr;
use std::sync::Arc;

use super::context::{Context, Owned};
use super::driver::Driver;
use crate::error::{Error, Result};
use crate::lifecycle::{ExitGuard, Phase, between_forks};
use crate::os::text_in;

/// The error log and its size, from `CUjit_option`.
const LOG_OPTIONS: [i32; 2] = [5, 6];
const LOG_BYTES: usize = 2048;
const INPUT_PTX: i32 = 1;

/// Has the driver open its compiler now, by making a linker.
///
/// The compiler is a library with exit handlers of its own, and the driver calls it for more than compiling. Opened
/// late, it would be taken apart while other threads could still call it.
pub fn open(context: &Context) -> Result<()> {
    // SAFETY: there are no options, and the only other pointer is to a local.
    let open = |driver: &Driver| unsafe {
        let mut linker = 0;
        let create = || driver.cuLinkCreate_v2(0, ptr::null(), ptr::null_mut(), &mut linker);
        // A driver that has no compiler can still copy.
        let created = ExitGuard::NvidiaDriver.call_during(Phase::OpeningCompiler, create);
        created.map_or(Ok(()), |()| driver.cuLinkDestroy(linker))
    };
    between_forks(|| context.enter(open))
}

/// Loads a module from PTX or machine code.
pub fn load(context: &Arc<Context>, code: &[u8]) -> Result<Owned> {
    // PTX must be terminated, and a copy is aligned as ELF must be.
    let mut image = lazyhip_object::format::owned(code)?;
    image.push(0);
    // SAFETY: loads and unloads a module. The image is whole, and each option has its value.
    let load = |count, options, values| unsafe {
        let load = |driver: &Driver, module: &mut _| {
            driver.cuModuleLoadDataEx(module, image.as_ptr(), count, options, values)
        };
        Owned::new(context, load, Driver::cuModuleUnload)
    };
    let load = || with_log(load);
    if code.starts_with(&object::elf::ELFMAG) { load() } else { compiling(load) }
}

/// Gives the machine code for `ptx`. Only the driver's linker hands back what it has compiled.
pub fn compile(context: &Arc<Context>, ptx: &str) -> Result<Vec<u8>> {
    let text = [ptx.as_bytes(), &[0]].concat();
    // SAFETY: the log outlives the linker, the text is terminated, and the binary is copied while the linker holds it.
    let link = |count, options, values| unsafe {
        let create = |driver: &Driver, linker: &mut _| driver.cuLinkCreate_v2(count, options, values, linker);
        let linker = Owned::new(context, create, Driver::cuLinkDestroy)?;
        context.enter(|driver| {
            let (name, none) = (c"ptx".as_ptr(), ptr::null_mut());
            driver.cuLinkAddData_v2(
                linker.handle,
                INPUT_PTX,
                text.as_ptr(),
                text.len(),
                name,
                0,
                none,
                none,
            )?;
            let (mut binary, mut size) = (ptr::null(), 0);
            driver.cuLinkComplete(linker.handle, &mut binary, &mut size)?;
            Ok(std::slice::from_raw_parts(binary, size).to_vec())
        })
    };
    compiling(|| with_log(link))
}

fn compiling<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    between_forks(|| ExitGuard::NvidiaCompilation.call_during(Phase::FirstUse, calls))
}

/// Gives `calls` the count, options and values that ask for a log, and adds the compiler's complaint to its error.
fn with_log<T>(calls: impl FnOnce(u32, *const i32, *mut u64) -> Result<T>) -> Result<T> {
    let mut log = vec![0; LOG_BYTES];
    let mut values = [log.as_mut_ptr() as u64, LOG_BYTES as u64];
    let outcome = calls(values.len() as u32, LOG_OPTIONS.as_ptr(), values.as_mut_ptr());
    outcome.map_err(|error: Error| match text_in(&log).trim() {
        "" => error,
        complaint => error.status().because(format!("{error}: {complaint}")),
    })
}
