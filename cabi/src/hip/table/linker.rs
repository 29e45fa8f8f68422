//! Linking at run time.
//!
//! AMD's runtime will not link without a GPU of its own. libhiprtc has the same linker behind functions with the same
//! parameters, and asks lazyhip for the target. So the calls go there, once HIP's stricter checks have been made.

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, Runtime};

use super::shared::call_companion;
use crate::hip::argument::{In, Out, Pointer, Text, require};

/// `hipJitInputSpirv`, the only kind that HIP takes. Bitcode is for `hiprtcLinkAddData`.
const SPIRV: i32 = 103;
/// `hipJitOptionIRtoISAOptExt` and the count that goes with it. The other options are CUDA's.
const COMPILER_OPTIONS: [i32; 2] = [10_000, 10_001];

/// Calls a function of libhiprtc's linker, and gives its result in HIP's terms.
macro_rules! in_hiprtc {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: this is the function's signature, the state is a live one of that library's, and the rest is C's.
        match unsafe { call_companion!($name($($argument => $type),*) -> i32) }? {
            0 => Ok(()),
            code => Err(Status::InvalidConfiguration.because(format!("{} failed with {code}", stringify!($name)))),
        }
    };
}

fn create(runtime: &Runtime, count: u32, options: In<i32>, values: Pointer) -> Result<Handle> {
    let are_known = options.array(count.into())?.iter().all(|option| COMPILER_OPTIONS.contains(option));
    require(are_known && (count == 0 || values != 0), "an option is CUDA's, or has no value")?;
    let mut state = 0;
    in_hiprtc!(hiprtcLinkCreate(count => u32, options => In<i32>, values => Pointer, &raw mut state => *mut u64))?;
    Ok(runtime.add_linker(state))
}

fn live(state: Option<u64>, if_dead: Status) -> Result<u64> {
    state.ok_or_else(|| if_dead.because("no such linker"))
}

fn check_kind(kind: i32) -> Result<()> {
    require(kind == SPIRV, "HIP links only SPIR-V")
}

hip_functions! { rt;
    Started {
        "6.4" hipLinkCreate(count: u32, options: In<i32>, values: Pointer, linker: Out<Handle>)
            => linker.create(|| create(rt, count, options, values));
        // AMD's runtime ignores an input's options too.
        "6.4" hipLinkAddData(linker: Handle, kind: i32, image: Pointer, size: u64, name: Text, count: u32,
                options: Pointer, values: Pointer) => {
            Status::InvalidImage.unless(image != 0 && size > 0, "the image is null or empty")?;
            check_kind(kind)?;
            let state = live(rt.linker_state(linker), Status::InvalidHandle)?;
            let is_mapped = size <= u64::MAX - image && !lazyhip_core::internal::is_unreadable(image, size);
            Status::InvalidImage.unless(is_mapped, "the image runs into unmapped memory")?;
            in_hiprtc!(hiprtcLinkAddData(state => u64, kind => i32, image => Pointer, size => u64, name => Text,
                0 => u32, 0 => Pointer, 0 => Pointer))
        };
        "6.4" hipLinkAddFile(linker: Handle, kind: i32, path: Text, count: u32, options: Pointer, values: Pointer) => {
            Status::InvalidHandle.unless(linker != 0, "the linker is null")?;
            check_kind(kind).and(path.path())?;
            let state = live(rt.linker_state(linker), Status::InvalidValue)?;
            in_hiprtc!(hiprtcLinkAddFile(state => u64, kind => i32, path => Text, 0 => u32, 0 => Pointer, 0 => Pointer))
        };
        "6.4" hipLinkComplete(linker: Handle, image: Out<Pointer>, size: Out<u64>) => {
            require(!image.is_null() && !size.is_null(), "a pointer is null")?;
            let state = live(rt.linker_state(linker), Status::InvalidValue)?;
            in_hiprtc!(hiprtcLinkComplete(state => u64, image => Out<Pointer>, size => Out<u64>))
        };
        "6.4" hipLinkDestroy(linker: Handle) => {
            let state = live(rt.remove_linker(linker), Status::InvalidValue)?;
            in_hiprtc!(hiprtcLinkDestroy(state => u64))
        };
    }
}
