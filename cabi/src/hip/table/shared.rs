//! The functions that libamdhip64 exports beside another library: libhiprtc, or the debugger's.

use crate::hip::argument::{Pointer, Text};

/// Calls the real function of a name, if one is installed. libhiprtc may call back, to ask for the device's target.
///
/// It is unsafe: the types must be the function's, and the arguments valid for it.
macro_rules! call_companion {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        lazyhip_core::internal::hip::companion_function(stringify!($name)).map(|function| {
            type Signature = unsafe extern "C" fn($($type),*) -> $result;
            let function = std::mem::transmute::<*mut std::ffi::c_void, Signature>(function.as_ptr());
            lazyhip_core::internal::reentry::while_calling_out(|| function($($argument),*))
        })
    };
}

pub(super) use call_companion;

/// Gives each row a body that calls the real function of its name.
macro_rules! passed_on {
    ($($node:literal $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        hip_functions! { nothing;
            Local {$(
                $node $name($($parameter: $type),*) -> $result
                    // SAFETY: the function of this name has this row's signature, and the arguments are C's.
                    => unsafe { call_companion!($name($($parameter => $type),*) -> $result) };
            )*}
        }
    };
}

passed_on! {
    "4.5" amd_dbgapi_get_build_id() -> u64;
    "4.5" amd_dbgapi_get_build_name() -> Text;
    "4.5" amd_dbgapi_get_git_hash() -> Text;
    "4.2" hiprtcAddNameExpression(prog: Pointer, name_expression: Text) -> i32;
    "4.2" hiprtcCompileProgram(prog: Pointer, num_options: i32, options: Pointer) -> i32;
    "4.2" hiprtcCreateProgram(prog: Pointer, src: Text, name: Text, num_headers: i32, headers: Pointer,
            include_names: Pointer) -> i32;
    "4.2" hiprtcDestroyProgram(prog: Pointer) -> i32;
    "5.3" hiprtcGetBitcode(prog: Pointer, bitcode: Pointer) -> i32;
    "5.3" hiprtcGetBitcodeSize(prog: Pointer, bitcode_size: Pointer) -> i32;
    "4.2" hiprtcGetCode(prog: Pointer, code: Pointer) -> i32;
    "4.2" hiprtcGetCodeSize(prog: Pointer, code_size_ret: Pointer) -> i32;
    "4.2" hiprtcGetErrorString(result: i32) -> Text;
    "4.2" hiprtcGetLoweredName(prog: Pointer, name_expression: Text, lowered_name: Pointer) -> i32;
    "4.2" hiprtcGetProgramLog(prog: Pointer, log: Pointer) -> i32;
    "4.2" hiprtcGetProgramLogSize(prog: Pointer, log_size_ret: Pointer) -> i32;
    "4.2" hiprtcLinkAddData(hip_link_state: Pointer, input_type: i32, image: Pointer, image_size: u64, name: Text,
            num_options: u32, options_ptr: Pointer, option_values: Pointer) -> i32;
    "4.2" hiprtcLinkAddFile(hip_link_state: Pointer, input_type: i32, file_path: Text, num_options: u32,
            options_ptr: Pointer, option_values: Pointer) -> i32;
    "4.2" hiprtcLinkComplete(hip_link_state: Pointer, bin_out: Pointer, size_out: Pointer) -> i32;
    "4.2" hiprtcLinkCreate(num_options: u32, option_ptr: Pointer, option_vals_pptr: Pointer,
            hip_link_state_ptr: Pointer) -> i32;
    "4.2" hiprtcLinkDestroy(hip_link_state: Pointer) -> i32;
    "4.2" hiprtcVersion(major: Pointer, minor: Pointer) -> i32;
}
