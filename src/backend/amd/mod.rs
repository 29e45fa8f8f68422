//! AMD's own HIP runtime, opened at run time.

mod exit;
pub mod hip_6_3;
pub mod layout;
mod open;
pub mod survey;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::ptr;

pub use exit::{at_shutdown, has_shut_down, refuse_if_gone};
use layout::{DevicePropR0000, DevicePropR0600};
pub use open::OWN_OPENING;

use crate::error::{Error, Result, Status};
use crate::os::library::{Resident, vendor_functions};
use crate::os::panic::contain_panic;
use crate::os::{loader, text_in};
use crate::registry::FatBinaryWrapper;
use crate::{config, observe};

/// `dim3`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Dim3(pub [u32; 3]);

/// A stream, module, function or address of the runtime's.
pub type Handle = u64;

pub const STREAM_NON_BLOCKING: u32 = 1;

vendor_functions! {
    /// The functions that lazyhip itself calls.
    Api of "the HIP runtime" {
        hipInit(flags: u32);
        hipGetDeviceCount(count: *mut i32);
        hipGetDeviceProperties(properties: *mut DevicePropR0000, device: i32);
        hipGetDevicePropertiesR0600(properties: *mut DevicePropR0600, device: i32);
        hipGetDevice(device: *mut i32);
        hipSetDevice(device: i32);
        hipMemGetInfo(free: *mut u64, total: *mut u64);
        hipMalloc(address: *mut Handle, size: u64);
        hipFree(address: Handle);
        hipMemcpyAsync(to: Handle, from: Handle, size: u64, kind: i32, stream: Handle);
        hipStreamCreateWithFlags(stream: *mut Handle, flags: u32);
        hipStreamSynchronize(stream: Handle);
        hipStreamDestroy(stream: Handle);
        hipLaunchHostFunc(stream: Handle, function: extern "C" fn(*mut c_void), data: *mut c_void);
        hipStreamIsCapturing(stream: Handle, status: *mut i32);
        hipGetStreamDeviceId(stream: Handle);
        hipPeekAtLastError();
        hipEventCreate(event: *mut Handle);
        hipEventRecord(event: Handle, stream: Handle);
        hipEventQuery(event: Handle);
        hipEventSynchronize(event: Handle);
        hipEventElapsedTime(milliseconds: *mut f32, start: Handle, stop: Handle);
        hipEventDestroy(event: Handle);
        hipModuleLoadData(module: *mut Handle, image: u64);
        hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        hipModuleUnload(module: Handle);
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32,
            shared: usize);
        hipModuleLaunchKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
            block_z: u32, shared: u32, stream: Handle, parameters: *const *const c_void, extra: *const *const c_void);
        hipModuleLaunchCooperativeKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32,
            block_y: u32, block_z: u32, shared: u32, stream: Handle, parameters: *const *const c_void);
        hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, key: Handle, threads: i32, shared: usize);
        hipLaunchKernel(key: Handle, grid: Dim3, block: Dim3, parameters: *const *const c_void, shared: usize,
            stream: Handle);
        hipLaunchCooperativeKernel(key: Handle, grid: Dim3, block: Dim3, parameters: *const *const c_void,
            shared: u32, stream: Handle);
    }
}

impl Api {
    fn failure(&self, name: &str, status: i32) -> Error {
        let (kind, meaning) = match status {
            2 => (Status::OutOfMemory, " (out of memory)"),
            100 => (Status::NoDevice, " (no device)"),
            101 => (Status::InvalidDevice, " (invalid device)"),
            600 => (Status::NotReady, " (not ready)"),
            801 => (Status::NotSupported, " (not supported)"),
            _ => (Status::Unknown, ""),
        };
        kind.because(format!("{name} failed with HIP error {status}{meaning}"))
    }
}

pub struct Runtime {
    pub api: Api,
    pub library: Resident,
    pub path: PathBuf,
}

pub struct Gpu {
    pub name: String,
    pub target: String,
    pub total_memory: u64,
    pub multiprocessors: u32,
    pub cooperative_launch: bool,
}

/// Reads a [`Gpu`] from either layout.
macro_rules! gpu {
    ($api:expr, $function:ident, $layout:ty, $device:expr) => {{
        // SAFETY: the struct is plain numbers, and is the layout that this function fills.
        let properties = unsafe {
            let mut properties: $layout = std::mem::zeroed();
            $api.$function(&mut properties, $device)?;
            properties
        };
        Gpu {
            name: text_in(&properties.name),
            target: text_in(&properties.gcn_arch_name),
            total_memory: properties.total_global_mem as u64,
            multiprocessors: properties.multi_processor_count.max(0) as u32,
            cooperative_launch: properties.cooperative_launch != 0,
        }
    }};
}

thread_local! {
    static BEING_CALLED: Cell<*const Runtime> = const { Cell::new(ptr::null()) };
}

/// The runtime that this thread is in a [`Runtime::calling`] of, or null. It is valid until that returns.
#[inline]
pub fn being_called() -> *const Runtime {
    BEING_CALLED.get()
}

impl Runtime {
    /// Runs lazyhip's own `calls` of the runtime. The runtime's calls of its own exports may bind to lazyhip's
    /// meanwhile. Those use [`being_called`] to send them back, and so start nothing.
    pub(crate) fn calling<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = BEING_CALLED.replace(self);
        let result = contain_panic(calls);
        BEING_CALLED.set(outer);
        result
    }

    /// Opens the runtime of one major version, or of any, without starting it.
    pub fn find(major: Option<u32>) -> Result<Self> {
        refuse_if_gone()?;
        let loaded = loader::loaded_objects();
        let (library, path) = observe::span("start-up", "amd: open the runtime", || open::open(major))?;
        let api = Api::resolve(&library);
        let is_new = |address| !loaded.iter().any(|object| object.span.contains(&address));
        exit::watch(api.hipInit.is_some_and(|function| is_new(function as usize)));
        crate::log::debug(format_args!("amd: opened {}", path.display()));
        Ok(Self { api, library, path })
    }

    /// Starts the runtime and counts its devices, of which there is at least one.
    /// HIP 5.2 frees a stray pointer when it meets a GPU that it does not know.
    fn check_virtual_gpu(&self) -> Result<()> {
        let Some(gpu) = config::named_gpu()?.filter(|_| super::has_virtual_gpu()) else { return Ok(()) };
        let name = gpu.target.processor.to_string();
        match std::fs::read(&self.path) {
            Ok(file) if memchr::memmem::find(&file, name.as_bytes()).is_none() => {
                Err(Status::NoDevice.because(format!("{} does not know {name}", self.path.display())))
            }
            _ => Ok(()),
        }
    }

    pub fn start(&self) -> Result<i32> {
        self.check_virtual_gpu()?;
        let mut count = 0;
        // SAFETY: the only pointer is to a local.
        let start = || unsafe { self.api.hipInit(0).and_then(|()| self.api.hipGetDeviceCount(&mut count)) };
        let counted = observe::span("start-up", "amd: start the runtime", start);
        hip_6_3::note_start(self);
        let path = self.path.display();
        match counted {
            Ok(()) if count > 0 => Ok(count),
            Ok(()) => Err(Status::NoDevice.because(format!("{path} reports no device"))),
            // With no GPU, hipInit gives the first of these in HIP 6 and the second in HIP 5.
            Err(error) if matches!(error.status(), Status::NoDevice | Status::InvalidDevice) => {
                Err(Status::NoDevice.because(format!("{path} reports no device: {error}")))
            }
            Err(error) => Err(Status::NoDevice.because(format!("{path}: {error}"))),
        }
    }

    pub fn gpu(&self, device: i32) -> Result<Gpu> {
        // The name, not the version, fixes the layout: the plain one keeps HIP 5's for old programs.
        Ok(if self.api.hipGetDevicePropertiesR0600.is_some() {
            gpu!(self.api, hipGetDevicePropertiesR0600, DevicePropR0600, device)
        } else {
            gpu!(self.api, hipGetDeviceProperties, DevicePropR0000, device)
        })
    }

    /// The hooks that compiled programs register their code through, if the runtime has them.
    pub fn hooks(&self) -> Option<Hooks> {
        // SAFETY: the fields of `Hooks` have the signatures of these names.
        unsafe {
            Some(Hooks {
                register_fat_binary: self.function(c"__hipRegisterFatBinary")?,
                register_function: self.function(c"__hipRegisterFunction")?,
                unregister_fat_binary: self.function(c"__hipUnregisterFatBinary")?,
            })
        }
    }

    /// # Safety
    /// `F` is a function pointer with the signature of `name`.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: a function pointer is an address.
        self.library.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

#[derive(Clone, Copy)]
pub struct Hooks {
    pub register_fat_binary: unsafe extern "C" fn(wrapper: *const FatBinaryWrapper) -> Handle,
    /// Takes the binary, the host's key, the name twice, a thread limit, and five pointers that are always null.
    register_function:
        unsafe extern "C" fn(Handle, u64, *const c_char, *const c_char, i32, u64, u64, u64, u64, u64),
    pub unregister_fat_binary: unsafe extern "C" fn(binary: Handle),
}

impl Hooks {
    /// # Safety
    /// `binary` is registered, and `name` is terminated.
    pub unsafe fn register_kernel(&self, binary: Handle, key: u64, name: *const c_char) {
        // SAFETY: passed on to the caller. The rest is what clang passes.
        unsafe { (self.register_function)(binary, key, name, name, -1, 0, 0, 0, 0, 0) }
    }
}
