//! Dispatching a HIP call: whether lazyhip or AMD's runtime answers it, and whether that starts a backend.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use lazyhip_core::internal::hip::{self, Route, Runtime, Vendor};
use lazyhip_core::internal::reentry::{self, InCall};
use lazyhip_core::internal::{Status, amd, catch_panic, contain_panic, debug, notice};
use lazyhip_core::{Error, Result};

use super::observed::role::Kind;
use super::returned::Returned;
use super::table;
use super::thunk::Thunk;

/// What a group of functions needs before it can answer.
pub trait Need {
    /// What the group's bodies are given.
    type Given;
    /// Whether its bodies may reach a cancellation point, so that thread cancellation must be disabled around them.
    const MAY_BLOCK: bool = true;
    /// Whether its bodies take no lock, and so can answer a signal handler that has interrupted another call.
    const IS_REENTRANT: bool = false;
    fn resolve(call: &'static str) -> Result<Resolved<Self::Given>>;
}

pub enum Resolved<T> {
    Here(T),
    Vendor(Vendor),
}

fn unless_amd(route: Option<Route>) -> Result<Resolved<()>> {
    Ok(match route {
        Some(Route::Amd(vendor)) if !amd::has_shut_down() => Resolved::Vendor(vendor),
        _ => Resolved::Here(()),
    })
}

/// Needs a backend, and starts one if none is running.
pub struct Started;

impl Need for Started {
    type Given = &'static Runtime;

    fn resolve(call: &'static str) -> Result<Resolved<Self::Given>> {
        Ok(match hip::route(call)? {
            Route::Own(runtime) => Resolved::Here(runtime),
            Route::Amd(vendor) => Resolved::Vendor(vendor),
        })
    }
}

/// As [`Started`], but the body also runs when the start fails, and is given the error.
pub struct Attempted;

impl Need for Attempted {
    type Given = Result<&'static Runtime>;

    fn resolve(call: &'static str) -> Result<Resolved<Self::Given>> {
        Ok(match Started::resolve(call) {
            Ok(Resolved::Vendor(vendor)) => Resolved::Vendor(vendor),
            Ok(Resolved::Here(runtime)) => Resolved::Here(Ok(runtime)),
            Err(error) => Resolved::Here(Err(error)),
        })
    }
}

/// As [`Attempted`], but the body runs on `amd` too.
pub struct Routed;

impl Need for Routed {
    type Given = Result<Route>;

    fn resolve(call: &'static str) -> Result<Resolved<Self::Given>> {
        Ok(match hip::route(call) {
            Ok(Route::Amd(vendor)) if amd::has_shut_down() => Resolved::Vendor(vendor),
            route => Resolved::Here(route),
        })
    }
}

/// Starts a backend only if AMD's runtime is likely to be chosen, since that must then give the answer.
pub struct StartedIfAmd;

impl Need for StartedIfAmd {
    type Given = ();
    const IS_REENTRANT: bool = true;

    fn resolve(call: &'static str) -> Result<Resolved<()>> {
        unless_amd(hip::current().or_else(|| hip::amd_is_likely().then(|| hip::route(call).ok())?))
    }
}

/// Starts nothing. AMD's runtime answers if it has already been chosen.
pub struct Dormant;

impl Need for Dormant {
    type Given = ();
    const IS_REENTRANT: bool = true;

    fn resolve(_: &'static str) -> Result<Resolved<()>> {
        unless_amd(hip::current())
    }
}

/// Starts nothing, and lazyhip answers on every backend.
pub struct Local;

impl Need for Local {
    type Given = ();

    fn resolve(_: &'static str) -> Result<Resolved<()>> {
        Ok(Resolved::Here(()))
    }
}

/// As [`Local`], without the cost of disabling thread cancellation. It is for functions that a program calls
/// thousands of times before `main`, or twice for each launch.
pub struct Brief;

impl Need for Brief {
    type Given = ();
    const MAY_BLOCK: bool = false;

    fn resolve(call: &'static str) -> Result<Resolved<()>> {
        Local::resolve(call)
    }
}

pub enum Served<R> {
    Answer(R),
    /// The caller calls this with its own arguments. It is outside `contain_panic`, which foreign unwinding must not cross.
    Forward(*mut c_void),
}

/// Answers a call, or finds the vendor's function and keeps it in `slot` for the next call.
pub fn serve<N: Need, R: Returned>(
    call: &'static str,
    slot: &AtomicPtr<c_void>,
    body: Thunk<N::Given, Result<R::Value>>,
) -> Served<R> {
    let attempt = || match N::resolve(call)? {
        Resolved::Here(given) => match InCall::enter() {
            None if !N::IS_REENTRANT => answer_signal_handler(call).map(Served::Answer),
            _inside => body.call(given).map(|value| Served::Answer(R::succeed(value))),
        },
        Resolved::Vendor(_) if amd::has_shut_down() => answer_after_shutdown(call).map(Served::Answer),
        Resolved::Vendor(vendor) => {
            let function =
                vendor.function(call).ok_or_else(|| refused("the installed release lacks it"))?.as_ptr();
            if vendor.is_chosen() {
                amd::at_shutdown(|| table::visit_all(&mut |row| (row.stop_forwarding)()));
                slot.store(function, Ordering::Release);
            }
            Ok(Served::Forward(function))
        }
    };
    let served = if N::MAY_BLOCK { contain_panic(attempt) } else { catch_panic(attempt) };
    served.unwrap_or_else(|error| {
        // A program that ignores this status would go wrong with no hint of why.
        if error.status() == Status::NotSupported {
            notice(format_args!("{call} is not supported on this backend: {error}"));
        }
        debug(format_args!("{call}: {error}"));
        Served::Answer(R::fail(error.status().hip_code()))
    })
}

/// Answers a call from a signal handler that has interrupted another call, whose thread may hold any lock.
/// A release succeeds and does nothing, since the handler is on its way to `exit`. Any other call fails.
#[cold]
fn answer_signal_handler<R: Returned>(call: &str) -> Result<R> {
    if only_releases(call) { Ok(R::fail(0)) } else { Err(reentry::refusal()) }
}

/// Answers an exit handler that runs after AMD's runtime has gone, and has taken all that could be released with it.
#[cold]
fn answer_after_shutdown<R: Returned>(call: &str) -> Result<R> {
    if only_releases(call) {
        return Ok(R::fail(0));
    }
    notice(format_args!(
        "{call} was called at exit after AMD's runtime had shut down; make a HIP call before registering that \
         handler, or in that object's constructor"
    ));
    Err(Status::NotInitialized.because("the HIP runtime has shut down"))
}

fn only_releases(call: &str) -> bool {
    table::find(call).is_some_and(|row| row.kind == Kind::Release)
}

/// Refuses a whole function. [`serve`] names each refusal on stderr, once.
pub fn refused(reason: &'static str) -> Error {
    Status::NotSupported.because(reason)
}

/// Refuses one use of a function.
pub fn unsupported(what: &str) -> Error {
    Status::NotSupported.because(format!("only AMD's runtime allows {what}"))
}
