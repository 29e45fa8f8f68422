//! Libraries and their kernels.

use std::ops::Range;
use std::sync::Arc;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Function, Handle, Runtime, image_at};
use lazyhip_core::internal::observe::Resource;

use super::device::check_cache_preference;
use super::module::{attribute, enumerate, set_attribute};
use crate::hip::argument::{Out, Pointer, Text, require};

/// The other options, those of the library itself, are hints.
fn no_jit_options(count: u32) -> Result<()> {
    require(count == 0, "HIP takes no options for compiling a library")
}

fn load(runtime: &Runtime, image: Pointer) -> Result<Handle> {
    require(image != 0, "the image is null")?;
    // SAFETY: the program's image outlives the call, and the library keeps a copy.
    runtime.load_library(unsafe { image_at(image) })
}

/// For the calls in which null is an invalid value, and not an invalid handle.
fn not_null(handle: Handle) -> Result<Handle> {
    require(handle != 0, "the handle is null").map(|()| handle)
}

fn kernel_names(runtime: &Runtime, library: Handle) -> Result<Vec<String>> {
    runtime.kernel_names(runtime.library_module(not_null(library)?)?)
}

fn give_variable(
    address: Out<Pointer>,
    size: Out<u64>,
    find: impl FnOnce() -> Result<Range<u64>>,
) -> Result<()> {
    require(!address.is_null() || !size.is_null(), "both results are null")?;
    let variable = find()?;
    address.offer(variable.start);
    size.offer(variable.end - variable.start);
    Ok(())
}

fn on_device(runtime: &Runtime, kernel: Handle, device: i32) -> Result<Arc<Function>> {
    runtime.function_on(kernel, runtime.index(device)?)
}

fn parameter(function: &Function, index: u64) -> Result<Range<usize>> {
    let unknown =
        || Status::NotSupported.because("the parameters of PTX kernels need NVIDIA driver 550 or later");
    let parameter = function.traits().parameters.as_ref().ok_or_else(unknown)?.get(index as usize);
    parameter.cloned().ok_or_else(|| Status::InvalidValue.because("the kernel has no such parameter"))
}

hip_functions! { rt;
    Started {
        "7.2" hipLibraryLoadData(library: Out<Handle>, image: Pointer, jit_options: Pointer, jit_values: Pointer,
                jit_count: u32, options: Pointer, values: Pointer, count: u32) [Creates(Resource::Module, library)]
            => library.create(|| no_jit_options(jit_count).and_then(|()| load(rt, image)));
        "7.2" hipLibraryLoadFromFile(library: Out<Handle>, path: Text, jit_options: Pointer, jit_values: Pointer,
                jit_count: u32, options: Pointer, values: Pointer, count: u32) [Creates(Resource::Module, library)]
            => library.create(|| no_jit_options(jit_count).and_then(|()| rt.load_library_file(path.path()?)));
        "7.2" hipLibraryUnload(library: Handle) [Destroys(Resource::Module, library)] => rt.unload_library(library);
        "7.2" hipLibraryGetModule(module: Out<Handle>, library: Handle)
            => module.set_with(|| rt.library_module(library));
        "7.2" hipLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text)
            [FindsFunctionByName(kernel, library, name)]
            => kernel.set_with(|| rt.library_kernel(not_null(library)?, &name.get()?));
        "7.2" hipLibraryGetKernelCount(count: Out<u32>, library: Handle)
            => count.set_with(|| Ok(kernel_names(rt, library)?.len() as u32));
        "7.2" hipLibraryEnumerateKernels(kernels: Out<Handle>, room: u32, library: Handle)
            => enumerate(kernels, room, &kernel_names(rt, library)?, |name| rt.library_kernel(library, name));
        "7.2" hipLibraryGetGlobal(address: Out<Pointer>, size: Out<u64>, library: Handle, name: Text) => {
            let name = name.get()?;
            give_variable(address, size, || rt.module_variable(rt.library_module(library)?, &name))
        };
        "7.2" hipLibraryGetManaged(address: Out<Pointer>, size: Out<u64>, library: Handle, name: Text)
            => give_variable(address, size, || rt.library_managed_variable(library, &name.get()?));

        "7.2" hipKernelGetFunction(function: Out<Handle>, kernel: Handle) [FindsFunctionByKey(function, kernel)]
            => function.set_with(|| Ok(rt.function(not_null(kernel)?)?.handle));
        "7.2" hipKernelGetLibrary(library: Out<Handle>, kernel: Handle)
            => library.set_with(|| Ok(rt.kernel(not_null(kernel)?)?.library));
        "7.2" hipKernelGetName(name: Out<Text>, kernel: Handle)
            => name.set_with(|| Ok(Text::of(&rt.kernel(not_null(kernel)?)?.name)));
        "7.2" hipKernelGetParamInfo(kernel: Handle, index: u64, start: Out<u64>, size: Out<u64>) => {
            let bytes = parameter(&*rt.function(not_null(kernel)?)?, index)?;
            start.set(bytes.start as u64).map(|()| size.offer(bytes.len() as u64))
        };
        "7.2" hipKernelGetAttribute(value: Out<i32>, which: i32, kernel: Handle, device: i32)
            => value.set_with(|| attribute(rt, &*on_device(rt, kernel, device)?, which));
        "7.2" hipKernelSetAttribute(which: i32, value: i32, kernel: Handle, device: i32)
            => set_attribute(&*on_device(rt, not_null(kernel)?, device)?, which, value);
        "7.16" hipKernelSetAttributeForDevice(kernel: Handle, which: i32, value: i32, device: i32)
            => set_attribute(&*on_device(rt, kernel, device)?, which, value);
        "7.18" hipKernelSetCacheConfig(kernel: Handle, config: i32, device: i32)
            => on_device(rt, kernel, device).and(check_cache_preference(rt, config));
    }
}
