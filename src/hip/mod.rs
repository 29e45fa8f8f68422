//! The HIP API below its C layouts: whether a call goes to AMD's runtime or to lazyhip's own, which devices a program
//! sees, and registration.

mod companion;
mod observed;
mod opening;
pub mod registration;
mod selection;
mod stamp;

use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

pub use companion::companion_function;
pub use opening::name_to_open;
pub use selection::Selection;

use crate::abi::Abi;
use crate::backend::{self, Backend, Instance, Lazy, amd};
use crate::error::{Error, Result, Status};
use crate::lifecycle::State;
use crate::observe::Outermost;
use crate::os::sync::Mutex;
use crate::runtime::Runtime;
use crate::{config, log, observe, os};

enum Choice {
    Own(Arc<Runtime>),
    Amd(Arc<amd::Runtime>),
}

#[derive(Clone, Copy)]
pub enum Route {
    Own(&'static Runtime),
    Amd(Vendor),
}

#[derive(Clone, Copy)]
pub struct Vendor(&'static amd::Runtime);

impl Vendor {
    pub fn function(self, name: &str) -> Option<NonNull<c_void>> {
        self.0.library.symbol(&CString::new(name).ok()?)
    }

    /// Whether every later call will go to this runtime too. While it is being tried, one may not.
    pub fn is_chosen(self) -> bool {
        !CHOSEN.load(Ordering::Acquire).is_null()
    }
}

static CHOICE: Lazy<Choice> = Lazy::new();
/// What `CHOICE` holds, for calls to reach without a lock. It stays valid until the library is unloaded.
static CHOSEN: AtomicPtr<Choice> = AtomicPtr::new(ptr::null_mut());
/// As with AMD's runtime, a start that fails is not tried again.
static FAILURE: Mutex<Option<Error>> = Mutex::new(None);

/// The route, if it has been chosen. Starts nothing.
#[inline]
pub fn current() -> Option<Route> {
    // SAFETY: `CHOICE` keeps the chosen one until unload. One that is being called outlives its own calls of lazyhip.
    unsafe {
        match CHOSEN.load(Ordering::Acquire).as_ref() {
            Some(Choice::Own(runtime)) => Some(Route::Own(runtime)),
            Some(Choice::Amd(runtime)) => Some(Route::Amd(Vendor(runtime))),
            None => amd::being_called().as_ref().map(|runtime| Route::Amd(Vendor(runtime))),
        }
    }
}

/// The route, choosing it first if need be. `call` is the function that needs it.
#[inline]
pub fn route(call: &'static str) -> Result<Route> {
    current().map_or_else(|| start(call), Ok)
}

/// Whether a start may well choose AMD's runtime, as far as can be told without opening anything.
pub fn amd_is_likely() -> bool {
    let candidates = backend::candidates().unwrap_or_default();
    let has_driver = || config::variable("LAZYHIP_RUNTIME").is_some() || Path::new("/dev/kfd").exists();
    // The CPU is never passed over.
    let mut reachable = candidates.iter().take_while(|&&backend| backend != Backend::Cpu);
    candidates == [Backend::Amd] || reachable.any(|&backend| backend == Backend::Amd) && has_driver()
}

#[cold]
fn start(call: &'static str) -> Result<Route> {
    forget_route_in_children();
    let choice = CHOICE.get_or_start(call, || {
        let failure = FAILURE.lock().clone();
        failure.map_or_else(choose, Err).inspect_err(|error| *FAILURE.lock() = Some(error.clone()))
    });
    let choice = choice.inspect_err(|error| {
        if matches!(error.status(), Status::Configuration | Status::Forked) {
            log::fault(format_args!("{error}"));
        }
    })?;
    if let Choice::Own(runtime) = &*choice {
        registration::serve_with(runtime);
        Outermost::set_runtime_nests_calls(false);
    }
    CHOSEN.store(Arc::as_ptr(&choice).cast_mut(), Ordering::Release);
    Ok(current().expect("the route was just stored"))
}

/// Sends a forked child's calls back through `start`, which refuses them. glibc drops the handler at unload.
fn forget_route_in_children() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn forget() {
        CHOSEN.store(ptr::null_mut(), Ordering::Relaxed);
        Outermost::set_runtime_nests_calls(true);
    }
    os::run_at_forks(&REGISTERED, [None, None, Some(forget)]);
}

fn choose() -> Result<(Choice, Arc<Instance>)> {
    let abi = Abi::of_process()?;
    let candidates = backend::candidates()?;
    let alone = candidates.len() == 1;
    // The inner error ends the search: a program that hides its GPU wants none, and not the next backend's.
    backend::choose(&candidates, |backend| {
        if backend == Backend::Amd {
            return start_amd(abi, alone).map(|choice| Some(Ok(choice)));
        }
        let selection = Selection::for_process(backend, alone)?;
        Ok(Some(match selection.hidden_by {
            Some(variable) => {
                Err(Status::NoDevice.because(format!("{variable} hides every device of {backend}")))
            }
            None => Ok(start_own(abi, selection, backend)?),
        }))
    })?
}

fn start_own(abi: Abi, selection: Selection, backend: Backend) -> Result<(Choice, Arc<Instance>)> {
    selection.passed_over.iter().for_each(|reason| log::notice(format_args!("{reason}, so it is not used")));
    if selection.devices.is_empty() {
        return Err(Status::NoDevice.because(selection.passed_over.join("; ")));
    }
    let runtime = Runtime::new(abi, selection.devices.into_iter().map(|(_, device)| device).collect())?;
    if backend::named_backends()?.is_none() && observe::check::checks().is_none() {
        let name = &runtime.properties(0)?.name;
        log::notice(format_args!(
            "no AMD GPU to use, so running on {name}; LAZYHIP_BACKEND={backend} asks for that"
        ));
    }
    Ok((Choice::Own(Arc::new(runtime)), selection.backend))
}

/// Where nothing else is in the list, the program gets the runtime's own answers, device or no device.
fn start_amd(abi: Abi, alone: bool) -> Result<(Choice, Arc<Instance>)> {
    let runtime = Arc::new(amd::Runtime::find(Some(abi.major)).inspect_err(explain_if_virtual)?);
    runtime.calling(|| {
        observe::span("start-up", "amd: replay registrations", || {
            registration::replay_before_start(&runtime);
            Ok(())
        })?;
        let has_device = match runtime.start().inspect_err(explain_if_virtual) {
            Err(error) if !alone || runtime.api.hipInit.is_none() => return Err(error),
            counted => counted.is_ok(),
        };
        registration::forward_to(&runtime, has_device);
        Ok(())
    })?;
    let backend = Instance::of_amd(&runtime);
    Ok((Choice::Amd(runtime), backend))
}

/// Whoever has asked for the virtual GPU expects a device, and the program would show only a status.
fn explain_if_virtual(error: &Error) {
    if backend::has_virtual_gpu() {
        log::fault(format_args!(
            "the virtual GPU needs AMD's own HIP runtime, in a release that knows its target: {error}"
        ));
    }
}

pub(crate) fn state() -> State {
    CHOICE.state()
}

/// Only for unload: no call may be in progress.
pub(crate) fn close() {
    CHOSEN.store(ptr::null_mut(), Ordering::Release);
    let _ = CHOICE.close();
    registration::clear();
    FAILURE.take();
}
