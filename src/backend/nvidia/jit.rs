//! The calls for which the driver uses its compiler.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::context::{Context, Owned};
use super::driver::Driver;
use crate::error::{Error, Result};
use crate::lifecycle::{Gate, Step};
use crate::os::text_in;

/// The error log and its size, from `CUjit_option`.
const LOG_OPTIONS: [i32; 2] = [5, 6];
const LOG_BYTES: usize = 2048;
const INPUT_PTX: i32 = 1;

/// Loads a module from PTX or machine code. The driver calls its compiler for either.
pub fn load(context: &Arc<Context>, code: &[u8]) -> Result<Owned> {
    // PTX must be terminated, and a copy is aligned as ELF must be.
    let mut image = lazyhip_rdna::format::owned(code)?;
    image.push(0);
    // SAFETY: loads and unloads a module. The image is whole, and each option has its value.
    let load = |count, options, values| unsafe {
        let load = |driver: &Driver, module: &mut _| {
            driver.cuModuleLoadDataEx(module, image.as_ptr(), count, options, values)
        };
        Owned::new(context, load, Driver::cuModuleUnload)
    };
    let load = || with_log(load);
    if code.starts_with(&object::elf::ELFMAG) { in_compiler(context, load) } else { compiling(context, load) }
}

/// Gives the machine code for `ptx`. Only the driver's linker hands back what it has compiled.
pub fn compile(context: &Arc<Context>, ptx: &str) -> Result<Vec<u8>> {
    let text = [ptx.as_bytes(), &[0]].concat();
    // SAFETY: the log outlives the linker, the text is terminated, and the binary is copied while the linker holds it.
    let link = |count, options, values| unsafe {
        let linker = new_linker(context, count, options, values)?;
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
    compiling(context, || with_log(link))
}

fn compiling<T>(context: &Arc<Context>, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    in_compiler(context, || Gate::NvidiaCompilation.pass_for(Step::FirstUse, calls))
}

/// The compiler registers its exit handlers when the driver opens it. Left to the first compilation, they would come
/// before the gate's for as long as that lasts. Making a linker opens it, and does no more.
pub fn in_compiler<T>(context: &Arc<Context>, calls: impl FnOnce() -> Result<T>) -> Result<T> {
    static IS_OPEN: AtomicBool = AtomicBool::new(false);
    Gate::NvidiaCompiler.pass_for(Step::FirstUse, || {
        if !IS_OPEN.load(Ordering::Acquire) {
            // SAFETY: there are no options. If the driver has no compiler, `calls` may not need one.
            let linker = unsafe { new_linker(context, 0, ptr::null(), ptr::null_mut()) };
            IS_OPEN.store(linker.is_ok(), Ordering::Release);
        }
        calls()
    })
}

/// # Safety
/// There are `count` options and values, which outlive the linker.
unsafe fn new_linker(
    context: &Arc<Context>,
    count: u32,
    options: *const i32,
    values: *mut u64,
) -> Result<Owned> {
    // SAFETY: creates and destroys a linker; the rest is passed on to the caller.
    unsafe {
        // The step is this one call. Even leaving the context can wait for other threads.
        let create = |driver: &Driver, linker: &mut _| {
            Gate::NvidiaCompiler
                .pass_for(Step::Opening, || driver.cuLinkCreate_v2(count, options, values, linker))
        };
        Owned::new(context, create, Driver::cuLinkDestroy)
    }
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
