//! The functions that libamdhip64 shares with other libraries: HIP 5 and 6 export those of libhiprtc.
//!
//! Programs link them from libamdhip64, or look them up on its handle, so lazyhip must export them. That hides the
//! library that other callers meant. Each call therefore goes on to the real function, and starts no backend.

use std::ffi::{CStr, CString, c_void};
use std::ptr::NonNull;

use crate::abi::Abi;
use crate::backend::amd::{self, survey};
use crate::error::{Result, Status};
use crate::os::library::{Library, scope};

/// It is looked up for each call, since each plugin may bring a library of its own, and close it again.
pub fn companion_function(name: &str) -> Result<NonNull<c_void>> {
    let (symbol, major) = (CString::new(name).unwrap_or_default(), Abi::of_process()?.major);
    // A caller that ends with this call has left the stack, and only `any_definition` finds its library.
    let loaded = scope::next_definition(&symbol).or_else(|| scope::any_definition(&symbol));
    let in_runtime =
        || amd::Runtime::find(Some(major)).ok()?.library.symbol(&symbol).filter(scope::is_foreign);
    loaded.or_else(|| in_installed_hiprtc(&symbol, major)).or_else(in_runtime).ok_or_else(|| {
        Status::NotSupported.because(format!(
            "it needs ROCm's own library for HIP {major}, and none that has it is installed. Install libhiprtc.so.{major} \
             (AMD's package hip-runtime-amd, or Debian's libhiprtc{major}), or set ROCM_PATH to a ROCm that has it"
        ))
    })
}

/// libhiprtc lies beside the runtime, and unlike it needs no driver's libraries.
fn in_installed_hiprtc(symbol: &CStr, major: u32) -> Option<NonNull<c_void>> {
    if !symbol.to_bytes().starts_with(b"hiprtc") {
        return None;
    }
    let runtimes = survey::named().map_or_else(|| survey::candidates(Some(major)), |named| vec![named]);
    runtimes.iter().find_map(|runtime| {
        let file = runtime.with_file_name(format!("libhiprtc.so.{major}"));
        Library::open(file.as_os_str(), libc::RTLD_NOW | libc::RTLD_LOCAL).ok()?.keep().symbol(symbol)
    })
}
