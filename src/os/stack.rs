//! What the calling thread is in the middle of, by the functions on its stack.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::num::NonZeroUsize;

use once_cell::race::OnceNonZeroUsize;

use super::library::Library;
use super::loader::{came_with_program, loader_base, object_holding};

/// Why a library's destructor is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// `dlclose`: the code is about to be unmapped.
    Unload,
    /// `dlclose` from an exit handler: the code goes, and vendor runtimes may have shut down already.
    UnloadDuringExit,
    /// The process is ending, and other threads may still be calling.
    Exit,
}

/// Judges by the nearer of `dlclose` and `exit` on the stack, if either is. A flag set by `atexit` would be
/// wrong when the first call precedes `main`, or when the host closes the library from a handler of its own.
pub fn departure() -> Option<Departure> {
    departure_by(&callers())
}

/// As [`departure`], for a call from an `atexit` handler of the object that holds `address`.
#[inline(never)]
pub fn departure_of(address: usize) -> Option<Departure> {
    // A large library has a hundred such handlers, and a walk takes microseconds. `exit` never returns, so a
    // call from the very depth at which it was found is from the same loop over the handlers.
    thread_local! {
        static EXIT_DEPTH: Cell<usize> = const { Cell::new(0) };
    }
    let depth = (&raw const address).addr();
    if EXIT_DEPTH.get() == depth {
        return Some(Departure::Exit);
    }
    // A library's handlers are run through a stub that has no unwind table, where the walk ends.
    let callers = callers();
    let is_finalizing =
        || in_c_library(c"__cxa_finalize").is_some_and(|function| callers.contains(&function.get()));
    departure_by(&callers)
        .or_else(|| (is_finalizing() && came_with_program(address)).then_some(Departure::Exit))
        .inspect(|&departure| EXIT_DEPTH.set(if departure == Departure::Exit { depth } else { 0 }))
}

fn departure_by(callers: &[usize]) -> Option<Departure> {
    static DLCLOSE: OnceNonZeroUsize = OnceNonZeroUsize::new();
    static EXIT: OnceNonZeroUsize = OnceNonZeroUsize::new();
    let dlclose = DLCLOSE.get_or_try_init(|| in_c_library(c"dlclose").ok_or(())).ok()?.get();
    let exit = EXIT.get_or_try_init(|| in_c_library(c"exit").ok_or(())).ok()?.get();
    let mut callers = callers.iter().copied();
    Some(match callers.find(|&function| function == dlclose || function == exit)? {
        nearer if nearer == exit => Departure::Exit,
        _ if callers.any(|function| function == exit) => Departure::UnloadDuringExit,
        _ => Departure::Unload,
    })
}

/// The function itself. Its linked address is that of a PLT stub if a program that is not position-independent
/// has taken it too, and `RTLD_NEXT` finds nothing where lazyhip comes after libc.
fn in_c_library(name: &CStr) -> Option<NonZeroUsize> {
    // Before glibc 2.34, `dlclose` has a file of its own.
    ["libc.so.6", "libdl.so.2"]
        .into_iter()
        .find_map(|file| Some(Library::loaded(file.as_ref())?.symbol(name)?.addr()))
}

/// Whether the caller runs in a constructor or destructor that the loader called, and so may hold its lock.
pub fn is_called_by_loader() -> bool {
    object_holding(loader_base())
        .is_some_and(|loader| callers().iter().any(|function| loader.span.contains(function)))
}

/// The start of each function on this thread's stack, nearest first.
pub fn callers() -> Vec<usize> {
    const MOST_FRAMES: usize = 1024;
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            each: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            data: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn note(frame: *mut c_void, list: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame; `list` is the vector below.
        unsafe {
            let list = &mut *list.cast::<Vec<usize>>();
            // The walk ends on a frame with no address, which still names the function before it.
            list.extend((_Unwind_GetIP(frame) != 0).then(|| _Unwind_GetRegionStart(frame)));
            c_int::from(list.len() >= MOST_FRAMES)
        }
    }
    let mut addresses = Vec::<usize>::new();
    // SAFETY: the callback's argument outlives the call.
    unsafe { _Unwind_Backtrace(note, (&raw mut addresses).cast()) };
    addresses
}
