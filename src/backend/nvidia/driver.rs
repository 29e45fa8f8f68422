//! The CUDA driver's functions, opened at run time.

use std::ffi::{CStr, c_char, c_void};

use crate::error::{Error, Result, Status};
use crate::lifecycle::{ExitGuard, Phase, watch_forks};
use crate::os::library::{Library, vendor_functions};

/// A context, stream, event, module, function, graph or address of the driver's.
pub type Handle = u64;

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Memcpy3d {
    pub from: MemcpySide,
    pub to: MemcpySide,
    pub extent: [u64; 3],
}

#[repr(C)]
#[derive(Default)]
pub struct MemcpySide {
    pub position_and_level: [u64; 4],
    pub memory_type: u32,
    pub host: u64,
    pub device: u64,
    pub array_and_reserved: [u64; 2],
    pub pitch: u64,
    pub height: u64,
}

/// `CUmemAllocationProp`.
#[repr(C)]
pub struct AllocationProp {
    pub kind: i32,
    pub handle_types: i32,
    /// Its type and its id.
    pub location: [i32; 2],
    /// Windows' metadata, and the flags.
    pub reserved: [u64; 2],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessDesc {
    pub location: [i32; 2],
    pub flags: i32,
}

/// `CUipcMemHandle` or `CUipcEventHandle`.
#[repr(C)]
pub struct IpcHandle(pub [u8; 64]);

vendor_functions! {
    Driver of "this NVIDIA driver" {
        cuInit(flags: u32);
        cuGetErrorName(status: i32, name: *mut *const c_char);
        cuDriverGetVersion(version: *mut i32);
        cuDeviceGetCount(count: *mut i32);
        cuDeviceGet(device: *mut i32, ordinal: i32);
        cuDeviceGetName(name: *mut u8, len: i32, device: i32);
        cuDeviceGetUuid(uuid: *mut [u8; 16], device: i32);
        cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
        cuDeviceTotalMem_v2(bytes: *mut u64, device: i32);
        cuDeviceCanAccessPeer(can_access: *mut i32, device: i32, peer: i32);
        cuDeviceGetP2PAttribute(value: *mut i32, attribute: i32, device: i32, peer: i32);
        cuCtxEnablePeerAccess(peer: Handle, flags: u32);
        cuCtxDisablePeerAccess(peer: Handle);
        cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
        cuDevicePrimaryCtxRelease_v2(device: i32);
        cuCtxPushCurrent_v2(context: Handle);
        cuCtxPopCurrent_v2(context: *mut Handle);
        cuMemGetInfo_v2(free: *mut u64, total: *mut u64);
        cuMemAlloc_v2(address: *mut Handle, size: u64);
        cuMemAllocManaged(address: *mut Handle, size: u64, flags: u32);
        cuMemFree_v2(address: Handle);
        cuMemHostAlloc(address: *mut Handle, size: u64, flags: u32);
        cuMemFreeHost(address: Handle);
        cuMemHostRegister_v2(address: Handle, size: u64, flags: u32);
        cuMemHostGetDevicePointer_v2(device: *mut Handle, host: Handle, flags: u32);
        cuMemHostUnregister(address: Handle);
        cuMemGetAllocationGranularity(bytes: *mut u64, wanted: *const AllocationProp, option: i32);
        cuMemAddressReserve(address: *mut Handle, size: u64, alignment: u64, preferred: Handle, flags: u64);
        cuMemAddressFree(address: Handle, size: u64);
        cuMemCreate(memory: *mut Handle, size: u64, wanted: *const AllocationProp, flags: u64);
        cuMemRelease(memory: Handle);
        cuMemMap(address: Handle, size: u64, offset: u64, memory: Handle, flags: u64);
        cuMemUnmap(address: Handle, size: u64);
        cuMemSetAccess(address: Handle, size: u64, access: *const AccessDesc, count: usize);
        cuMemExportToShareableHandle(descriptor: *mut i32, memory: Handle, kind: i32, flags: u64);
        cuMemImportFromShareableHandle(memory: *mut Handle, descriptor: u64, kind: i32);
        cuIpcGetMemHandle(handle: *mut IpcHandle, address: Handle);
        cuIpcOpenMemHandle_v2(address: *mut Handle, handle: IpcHandle, flags: u32);
        cuIpcCloseMemHandle(address: Handle);
        cuIpcGetEventHandle(handle: *mut IpcHandle, event: Handle);
        cuIpcOpenEventHandle(event: *mut Handle, handle: IpcHandle);
        cuPointerGetAttributes(count: u32, attributes: *const i32, values: *const *mut c_void, address: Handle);
        cuMemcpyAsync(to: Handle, from: Handle, size: u64, stream: Handle);
        cuMemcpy3DAsync_v2(copy: *const Memcpy3d, stream: Handle);
        cuMemsetD8Async(to: Handle, value: u8, count: u64, stream: Handle);
        cuMemsetD16Async(to: Handle, value: u16, count: u64, stream: Handle);
        cuMemsetD32Async(to: Handle, value: u32, count: u64, stream: Handle);
        cuMemsetD2D8Async(to: Handle, pitch: u64, value: u8, width: u64, height: u64, stream: Handle);
        cuMemsetD2D16Async(to: Handle, pitch: u64, value: u16, width: u64, height: u64, stream: Handle);
        cuMemsetD2D32Async(to: Handle, pitch: u64, value: u32, width: u64, height: u64, stream: Handle);
        cuLinkCreate_v2(count: u32, options: *const i32, values: *mut u64, linker: *mut Handle);
        cuLinkAddData_v2(linker: Handle, kind: i32, data: *const u8, size: usize, name: *const c_char, count: u32,
            options: *mut c_void, values: *mut c_void);
        cuLinkComplete(linker: Handle, binary: *mut *const u8, size: *mut usize);
        cuLinkDestroy(linker: Handle);
        cuModuleLoadDataEx(module: *mut Handle, image: *const u8, count: u32, options: *const i32, values: *mut u64);
        cuModuleUnload(module: Handle);
        cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        cuModuleGetFunctionCount(count: *mut u32, module: Handle);
        cuModuleEnumerateFunctions(functions: *mut Handle, count: u32, module: Handle);
        cuFuncGetName(name: *mut *const c_char, function: Handle);
        cuModuleGetGlobal_v2(address: *mut Handle, size: *mut u64, module: Handle, name: *const c_char);
        cuFuncGetAttribute(value: *mut i32, attribute: i32, function: Handle);
        cuFuncSetAttribute(function: Handle, attribute: i32, value: i32);
        cuFuncGetParamInfo(function: Handle, index: usize, offset: *mut usize, size: *mut usize);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32, shared: usize);
        cuLaunchKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
            block_z: u32, shared: u32, stream: Handle, parameters: *const *const u8, extra: *const u64);
        cuLaunchCooperativeKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32,
            block_y: u32, block_z: u32, shared: u32, stream: Handle, parameters: *const *const u8);
        cuLaunchHostFunc(stream: Handle, function: unsafe extern "C" fn(*mut c_void), data: *mut c_void);
        cuStreamAddCallback(stream: Handle, callback: unsafe extern "C" fn(Handle, i32, *mut c_void), data: *mut c_void,
            flags: u32);
        cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32);
        cuStreamDestroy_v2(stream: Handle);
        cuStreamQuery(stream: Handle);
        cuStreamSynchronize(stream: Handle);
        cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
        cuStreamWriteValue32_v2(stream: Handle, address: Handle, value: u32, flags: u32);
        cuStreamWriteValue64_v2(stream: Handle, address: Handle, value: u64, flags: u32);
        cuEventCreate(event: *mut Handle, flags: u32);
        cuEventDestroy_v2(event: Handle);
        cuEventRecord(event: Handle, stream: Handle);
        cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32);
        cuEventQuery(event: Handle);
        cuEventSynchronize(event: Handle);
        cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
        cuStreamBeginCapture_v2(stream: Handle, mode: i32);
        cuStreamUpdateCaptureDependencies(stream: Handle, nodes: *const Handle, count: usize, flags: u32);
        cuStreamGetCaptureInfo_v2(stream: Handle, status: *mut i32, id: *mut u64, graph: *mut Handle,
            nodes: *mut *const Handle, count: *mut usize);
        cuStreamEndCapture(stream: Handle, graph: *mut Handle);
        cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64);
        cuGraphExecEventRecordNodeSetEvent(executable: Handle, node: Handle, event: Handle);
        cuGraphLaunch(executable: Handle, stream: Handle);
        cuGraphExecDestroy(executable: Handle);
        cuGraphDestroy(graph: Handle);
    }
}

impl Driver {
    /// Opens and starts the driver.
    pub fn start() -> Result<Self> {
        let library = ExitGuard::NvidiaDriver.call_during(Phase::Opening, || {
            let library = Library::open("libcuda.so.1".as_ref(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            library.map_err(|reason| Status::NoDevice.because(format!("no NVIDIA driver: {reason}")))
        })?;
        let driver = Self::resolve(&library.keep());
        watch_forks();
        // SAFETY: takes no pointer.
        ExitGuard::NvidiaDriver.call_during(Phase::Starting, || unsafe { driver.cuInit(0) })?;
        Ok(driver)
    }

    pub fn new_event(&self, timed: bool) -> Result<Handle> {
        const DISABLE_TIMING: u32 = 2;
        let mut event = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { self.cuEventCreate(&mut event, if timed { 0 } else { DISABLE_TIMING }) }.map(|()| event)
    }

    fn failure(&self, call: &str, status: i32) -> Error {
        let kind = status_of(status);
        if kind == Status::NotReady {
            return kind.because("the work has not finished");
        }
        let mut name = std::ptr::null();
        // SAFETY: the driver stores a static string, or null.
        let name = unsafe {
            self.cuGetErrorName.map(|look_up| look_up(status, &mut name));
            if name.is_null() { c"an error" } else { CStr::from_ptr(name) }
        };
        kind.because(format!("{call} failed with {} ({status})", name.to_string_lossy()))
    }
}

/// The status that a failing `CUresult` stands for. It calls nothing, so a callback of the driver's may use it.
pub fn status_of(status: i32) -> Status {
    match status {
        1 => Status::InvalidValue,
        2 => Status::OutOfMemory,
        4 => Status::NotInitialized,
        100 => Status::NoDevice,
        200 | 222 | 300 => Status::InvalidImage,
        209 => Status::NoBinaryForGpu,
        218 => Status::InvalidKernelFile,
        304 => Status::OperatingSystem,
        500 => Status::NotFound,
        600 => Status::NotReady,
        700 | 716 | 717 => Status::IllegalAddress,
        701 => Status::LaunchOutOfResources,
        704 => Status::PeerAccessAlreadyEnabled,
        710 => Status::Assert,
        712 => Status::HostMemoryAlreadyRegistered,
        702 | 714 | 715 | 718 | 719 => Status::LaunchFailure,
        720 => Status::CooperativeLaunchTooLarge,
        801 => Status::NotSupported,
        _ => Status::Unknown,
    }
}
