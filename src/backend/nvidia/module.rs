//! Modules of PTX or NVIDIA machine code, and their kernels.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use super::activity::Activity;
use super::context::{Context, Owned};
use super::driver::Handle;
use super::jit;
use crate::backend::image::not_found;
use crate::device::{self, KernelTraits};
use crate::error::{Error, Result, Status};

// From CUfunction_attribute.
const MAX_THREADS: i32 = 0;
const STATIC_SHARED_BYTES: i32 = 1;
const LOCAL_BYTES: i32 = 3;
const REGISTERS: i32 = 4;
const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;

/// A module that is unloaded once it has been dropped and its kernels have finished.
struct Loaded {
    activity: Arc<Activity>,
    module: Arc<Owned>,
    shared_bytes_per_block: u32,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.activity.retire(Arc::clone(&self.module));
    }
}

struct Module(Arc<Loaded>);

pub struct Kernel {
    loaded: Arc<Loaded>,
    pub function: Handle,
    traits: KernelTraits,
}

pub fn load(
    activity: &Arc<Activity>,
    code: &[u8],
    shared_bytes_per_block: u32,
) -> Result<Arc<dyn device::Module>> {
    let module = jit::load(&activity.context, code)?;
    let loaded = Loaded { activity: Arc::clone(activity), module: Arc::new(module), shared_bytes_per_block };
    Ok(Arc::new(Module(Arc::new(loaded))))
}

impl Loaded {
    fn context(&self) -> &Context {
        &self.activity.context
    }
}

/// Gives a failed look-up the name that was looked for.
fn name_failure(what: &str, name: &str) -> impl Fn(Error) -> Error {
    move |error| if error.status() == Status::NotFound { not_found(what, name) } else { error }
}

impl device::Module for Module {
    fn kernel(&self, name: &str) -> Result<Arc<dyn device::Kernel>> {
        let c_name = CString::new(name).map_err(|_| not_found("kernel", name))?;
        let mut function = 0;
        // SAFETY: the module is loaded, the name terminated, and the other pointers are to locals.
        let traits = self.0.context().enter(|driver| unsafe {
            let found = driver.cuModuleGetFunction(&mut function, self.0.module.handle, c_name.as_ptr());
            found.map_err(name_failure("kernel", name))?;
            let attribute = |attribute| {
                let mut value = 0;
                driver.cuFuncGetAttribute(&mut value, attribute, function).map(|()| value as u32)
            };
            // HIP has no opt-in for large shared memory.
            let static_shared_bytes = attribute(STATIC_SHARED_BYTES)?;
            let dynamic = self.0.shared_bytes_per_block.saturating_sub(static_shared_bytes);
            driver.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, dynamic as i32)?;
            // The list ends where an index is an invalid value.
            let parameter = |index| {
                let (mut offset, mut size) = (0, 0);
                match driver.cuFuncGetParamInfo(function, index, &mut offset, &mut size) {
                    Err(error) if error.status() == Status::InvalidValue => None,
                    answer => Some(answer.map(|()| offset..offset + size)),
                }
            };
            Ok(KernelTraits {
                name: name.to_owned(),
                parameters: driver
                    .cuFuncGetParamInfo
                    .map(|_| (0..).map_while(parameter).collect())
                    .transpose()?,
                max_threads: attribute(MAX_THREADS)?,
                max_threads_is_declared: false,
                static_shared_bytes,
                private_bytes: attribute(LOCAL_BYTES)?,
                registers: attribute(REGISTERS)?,
                uniform_blocks: false,
            })
        })?;
        Ok(Arc::new(Kernel { loaded: Arc::clone(&self.0), function, traits }))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the module is loaded, the array has the length that is given, and each name is the driver's string.
        self.0.context().enter(|driver| unsafe {
            let mut count = 0;
            driver.cuModuleGetFunctionCount(&mut count, self.0.module.handle)?;
            let mut functions = vec![0; count as usize];
            if count > 0 {
                driver.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.0.module.handle)?;
            }
            let name_of = |function| {
                let mut name = c"".as_ptr();
                driver.cuFuncGetName(&mut name, function)?;
                Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
            };
            functions.into_iter().map(name_of).collect()
        })
    }

    fn global(&self, name: &str) -> Result<Range<u64>> {
        let c_name = CString::new(name).map_err(|_| not_found("variable", name))?;
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is loaded, the name terminated, and the other pointers are to locals.
        let found = self.0.context().enter(|driver| unsafe {
            driver.cuModuleGetGlobal_v2(&mut address, &mut size, self.0.module.handle, c_name.as_ptr())
        });
        found.map(|()| address..address + size).map_err(name_failure("variable", name))
    }
}

impl device::Kernel for Kernel {
    fn traits(&self) -> &KernelTraits {
        &self.traits
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let mut blocks = 0;
        // SAFETY: the function's module is held, and the only pointer is to a local.
        self.loaded.context().enter(|driver| unsafe {
            let (threads, shared) = (threads as i32, dynamic_shared_bytes as usize);
            driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, self.function, threads, shared)
        })?;
        Ok(blocks as u32)
    }
}
