//! What the calling thread is in the middle of, by the functions on its stack.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::num::NonZeroUsize;

use once_cell::race::OnceNonZeroUsize;

use super::loader::{came_with_program, loader_base, object_holding};

/// Why a library's destructor is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TeardownCause {
    /// `dlclose`: the code is about to be unmapped.
    Unload,
    /// `dlclose` from an exit handler: the code goes, and vendor runtimes may have shut down already.
    UnloadDuringExit,
    /// The process is ending, and other threads may still be calling.
    Exit,
}

/// Judges by the nearer of `dlclose` and `exit` on the stack, if either is. A flag set by `atexit` would be
/// wrong when the first call precedes `main`, or when the host closes the library from a handler of its own.
pub fn teardown_cause() -> Option<TeardownCause> {
    teardown_cause_in(&callers())
}

/// As [`teardown_cause`], for a call from an `atexit` handler of the object that holds `address`.
#[inline(never)]
pub fn teardown_cause_of(address: usize) -> Option<TeardownCause> {
    // A large library has a hundred such handlers, and a walk takes microseconds. `exit` never returns, so a
    // call from the very depth at which it was found is from the same loop over the handlers.
    thread_local! {
        static EXIT_DEPTH: Cell<usize> = const { Cell::new(0) };
    }
    let depth = (&raw const address).addr();
    if EXIT_DEPTH.get() == depth {
        return Some(TeardownCause::Exit);
    }
    // A library's handlers are run through a stub that has no unwind table, where the walk ends.
    let callers = callers();
    let is_finalizing =
        || in_c_libraries(c"__cxa_finalize").iter().any(|function| callers.contains(function));
    teardown_cause_in(&callers)
        .or_else(|| (is_finalizing() && came_with_program(address)).then_some(TeardownCause::Exit))
        .inspect(|&teardown_cause| {
            EXIT_DEPTH.set(if teardown_cause == TeardownCause::Exit { depth } else { 0 })
        })
}

fn teardown_cause_in(callers: &[usize]) -> Option<TeardownCause> {
    static DLCLOSE: [OnceNonZeroUsize; 2] = [const { OnceNonZeroUsize::new() }; _];
    static EXIT: [OnceNonZeroUsize; 2] = [const { OnceNonZeroUsize::new() }; _];
    let cached = |cache: &[OnceNonZeroUsize; 2], name| {
        let look_up =
            |index: usize| NonZeroUsize::new(in_c_libraries(name)[index]).unwrap_or(NonZeroUsize::MAX);
        [0, 1].map(|index| cache[index].get_or_init(|| look_up(index)).get())
    };
    let (dlclose, exit) = (cached(&DLCLOSE, c"dlclose"), cached(&EXIT, c"exit"));
    let mut callers = callers.iter();
    Some(match callers.find(|function| dlclose.contains(function) || exit.contains(function))? {
        nearer if exit.contains(nearer) => TeardownCause::Exit,
        _ if callers.any(|function| exit.contains(function)) => TeardownCause::UnloadDuringExit,
        _ => TeardownCause::Unload,
    })
}

/// The function itself in lazyhip's C library and in the program's, or `usize::MAX`. After `dlmopen` those are two.
///
/// Its linked address is that of a PLT stub if a program that is not position-independent has taken it too, and
/// `RTLD_NEXT` finds nothing where lazyhip comes after libc.
fn in_c_libraries(name: &CStr) -> [usize; 2] {
    const IF_LOADED: c_int = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // SAFETY: the names are terminated, and nothing is loaded.
    let find = |open: &dyn Fn(&CStr) -> *mut c_void| unsafe {
        // Before glibc 2.34, `dlclose` has a file of its own.
        let libraries =
            [c"libc.so.6", c"libdl.so.2"].into_iter().map(open).filter(|handle| !handle.is_null());
        let mut addresses = libraries.map(|library| {
            let address = libc::dlsym(library, name.as_ptr()).addr();
            libc::dlclose(library);
            address
        });
        addresses.find(|&address| address != 0).unwrap_or(usize::MAX)
    };
    // SAFETY: as above.
    unsafe {
        [
            find(&|file| libc::dlopen(file.as_ptr(), IF_LOADED)),
            find(&|file| libc::dlmopen(libc::LM_ID_BASE, file.as_ptr(), IF_LOADED)),
        ]
    }
}

/// Whether the caller runs in a constructor or destructor that the loader called, and so may hold its lock.
pub fn is_called_by_loader() -> bool {
    object_holding(loader_base())
        .is_some_and(|loader| callers().iter().any(|function| loader.span.contains(function)))
}

/// Whether the caller runs in a signal handler, as far as the walk can see.
pub fn is_in_signal_handler() -> bool {
    walk().is_interrupted
}

/// The start of each function on this thread's stack, nearest first.
pub fn callers() -> Vec<usize> {
    walk().functions
}

/// Where each of them will go on.
pub fn return_addresses() -> Vec<usize> {
    walk().return_addresses
}

#[derive(Default)]
struct Walk {
    functions: Vec<usize>,
    return_addresses: Vec<usize>,
    /// Whether a signal has stopped one of them.
    is_interrupted: bool,
}

fn walk() -> Walk {
    const MAX_FRAMES: usize = 1024;
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            each: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            data: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: *mut c_int) -> usize;
        fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn note(frame: *mut c_void, walk: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame; `walk` is the local below.
        unsafe {
            let (walk, mut is_interrupted) = (&mut *walk.cast::<Walk>(), 0);
            // The walk ends on a frame with no address, which still names the function before it.
            if let address @ 1.. = _Unwind_GetIPInfo(frame, &mut is_interrupted) {
                walk.return_addresses.push(address);
                walk.functions.push(_Unwind_GetRegionStart(frame));
                walk.is_interrupted |= is_interrupted != 0;
            }
            c_int::from(walk.functions.len() >= MAX_FRAMES)
        }
    }
    let mut walk = Walk::default();
    // SAFETY: the callback's argument outlives the call.
    unsafe { _Unwind_Backtrace(note, (&raw mut walk).cast()) };
    walk
}
