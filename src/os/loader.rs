//! Questions for the dynamic loader: what is loaded, and what the caller is in the middle of.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

use once_cell::race::OnceNonZeroUsize;

use super::library::Library;

/// An executable or library in the process.
pub struct LoadedObject {
    /// Empty for the executable.
    pub path: PathBuf,
    pub base: usize,
    /// The addresses that it occupies.
    pub span: Range<usize>,
    /// The `DT_NEEDED` names.
    pub needs: Vec<String>,
}

/// Everything that is loaded, in the order of loading.
pub fn loaded_objects() -> Vec<LoadedObject> {
    objects_where(&|_| true)
}

/// Unlike `dladdr`, this does not take the lock that the loader holds while it runs constructors.
pub fn object_holding(address: usize) -> Option<LoadedObject> {
    objects_where(&|span| span.contains(&address)).pop()
}

/// Only the objects whose span is wanted have their names copied.
fn objects_where(is_wanted: &dyn Fn(&Range<usize>) -> bool) -> Vec<LoadedObject> {
    type Search<'a> = (&'a dyn Fn(&Range<usize>) -> bool, Vec<LoadedObject>);
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays mapped for this call; `search` is the pair below.
        unsafe {
            let (info, (is_wanted, found)) = (&*info, &mut *search.cast::<Search>());
            let span = span_of(info);
            if is_wanted(&span) {
                let path = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes()).into();
                found.push(LoadedObject {
                    path,
                    base: info.dlpi_addr as usize,
                    span,
                    needs: needed_names(info),
                });
            }
        }
        0
    }
    let mut search: Search = (is_wanted, Vec::new());
    // SAFETY: the callback's argument outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut search).cast()) };
    search.1
}

/// # Safety
/// `info` describes a mapped object.
unsafe fn span_of(info: &libc::dl_phdr_info) -> Range<usize> {
    // SAFETY: the program headers are part of the mapping.
    let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let loads = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
    let address = |offset: Option<u64>| info.dlpi_addr.wrapping_add(offset.unwrap_or(0)) as usize;
    address(loads().map(|load| load.p_vaddr).min())
        ..address(loads().map(|load| load.p_vaddr + load.p_memsz).max())
}

/// # Safety
/// `info` describes a mapped object.
unsafe fn needed_names(info: &libc::dl_phdr_info) -> Vec<String> {
    const DT_NEEDED: u64 = 1;
    const DT_STRTAB: u64 = 5;
    // SAFETY: the program headers, the dynamic section and its string table are part of the mapping.
    unsafe {
        let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let Some(dynamic) = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC) else {
            return Vec::new();
        };
        let first = info.dlpi_addr.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        let entries = (0..).map(|index| *first.add(index)).take_while(|[tag, _]| *tag != 0);
        let Some([_, strings]) = entries.clone().find(|[tag, _]| *tag == DT_STRTAB) else {
            return Vec::new();
        };
        // glibc relocates the entry in place, unless the section is read-only.
        let strings = if strings < info.dlpi_addr { strings.wrapping_add(info.dlpi_addr) } else { strings };
        let name =
            |offset| CStr::from_ptr((strings + offset) as *const c_char).to_string_lossy().into_owned();
        entries.filter(|[tag, _]| *tag == DT_NEEDED).map(|[_, offset]| name(offset)).collect()
    }
}

/// The base of the object that holds `address`.
pub fn object_at(address: usize) -> Option<usize> {
    object_holding(address).map(|object| object.base)
}

/// The base of this copy of lazyhip.
pub fn own_object() -> Option<usize> {
    object_at(own_object as *const () as usize)
}

/// Whether this copy was loaded with the program, and so can never be unloaded.
pub fn is_permanent() -> bool {
    came_with_program(is_permanent as *const () as usize)
}

/// Whether the object that holds `address` is known to have been loaded with the program.
fn came_with_program(address: usize) -> bool {
    // The loader lists itself after the program's direct needs, and before anything opened later.
    let Some(own) = object_holding(address) else { return false };
    let loader = loader_base();
    let brings_it =
        |object: &LoadedObject| object.base == own.base || object.needs.iter().any(|need| own.path == **need);
    loaded_objects().iter().take_while(|object| object.base != loader).any(brings_it)
}

fn loader_base() -> usize {
    // SAFETY: reads the process's auxiliary vector, and takes no pointer.
    unsafe { libc::getauxval(libc::AT_BASE) as usize }
}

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

/// The folders that the loader searches for the program's own libraries, its cache aside.
pub fn search_folders() -> Vec<PathBuf> {
    #[repr(C)]
    struct Header {
        size: usize,
        count: u32,
    }
    #[repr(C)]
    struct Folder {
        name: *const c_char,
        flags: u32,
    }
    // SAFETY: follows dlinfo's protocol: ask for the size, put size and count at the start of a buffer of
    // that size, and have it filled with a header, the folders, and the names that they point to.
    unsafe {
        let program = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
        let mut header = Header { size: 0, count: 0 };
        if program.is_null()
            || libc::dlinfo(program, libc::RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0
        {
            return Vec::new();
        }
        let count = header.count as usize;
        let mut buffer = vec![0_u64; header.size.div_ceil(8) + 2];
        let start = buffer.as_mut_ptr().cast::<Header>();
        start.write(header);
        if libc::dlinfo(program, libc::RTLD_DI_SERINFO, start.cast()) != 0 {
            return Vec::new();
        }
        let folders = slice::from_raw_parts(start.add(1).cast::<Folder>(), count);
        folders
            .iter()
            .map(|folder| OsStr::from_bytes(CStr::from_ptr(folder.name).to_bytes()).into())
            .collect()
    }
}
