//! Running a scenario's steps at the awkward moments of a process's life.

use std::ffi::c_int;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use libloading::os::unix::{Library, RTLD_NOW};
use parking_lot::Mutex;

use crate::inside;
use crate::plugin::open_library;

/// The first three are in c/hook.c.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Constructor,
    StaticDestructor,
    Destructor,
    ExitHandler,
    /// In a fake runtime's `hipInit`.
    RuntimeStart,
}

type Step = Box<dyn FnOnce() -> Result<()> + Send>;

static STEPS: Mutex<Vec<(Moment, Step)>> = Mutex::new(Vec::new());

/// Runs `step` the next time that `moment` comes and no earlier step waits for it.
pub fn at(moment: Moment, step: impl FnOnce() -> Result<()> + Send + 'static) {
    STEPS.lock().push((moment, Box::new(step)));
}

/// As [`at`], from an `atexit` handler that is registered now.
pub fn at_exit(step: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, owner: usize) -> c_int;
    }
    extern "C" fn handler(_: usize) {
        reach(Moment::ExitHandler);
    }
    at(Moment::ExitHandler, step);
    // SAFETY: the handler is part of the program. With no owner, no object's destructors run it early.
    ensure!(unsafe { __cxa_atexit(handler, 0, 0) } == 0, "atexit failed");
    Ok(())
}

/// Runs `step` at exit, once every library's destructor has run.
pub fn after_destructors(step: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    // All destructors run inside one exit handler, and a handler that is registered meanwhile follows it.
    at(Moment::Destructor, || at_exit(step));
    open("last", || Ok(())).map(std::mem::forget)
}

pub extern "C" fn reach_runtime_start() {
    reach(Moment::RuntimeStart);
}

fn reach(moment: Moment) -> bool {
    let step = STEPS.lock().extract_if(.., |(awaited, _)| *awaited == moment).next();
    step.map(|(_, step)| inside::require(step())).is_some()
}

/// The file of a hook library. Each `name` is another library.
pub fn library(name: &str) -> Result<PathBuf> {
    Ok(lazyhip_embed::unpack_file(
        &format!("libhook-{name}.so"),
        include_bytes!(concat!(env!("OUT_DIR"), "/hook")),
    )?)
}

/// Opens a hook library, whose constructor runs `step` with the dynamic loader's lock held.
pub fn open(name: &str, step: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Library> {
    at(Moment::Constructor, step);
    open_library(library(name)?, RTLD_NOW)
}

#[unsafe(no_mangle)]
extern "C" fn lazyhip_loader_hook(moment: c_int) {
    let moment = [Moment::Constructor, Moment::StaticDestructor, Moment::Destructor][moment as usize];
    // A constructor that no scenario awaits is a preloaded library's.
    if !reach(moment) && moment == Moment::Constructor {
        crate::scenarios::begin_before_main();
    }
}
