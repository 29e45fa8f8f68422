//! Launches, copies and fills as driver calls, the same whether a stream runs them or captures them.

use std::any::Any;
use std::ptr;

use lazyhip_ptx::{MAX_BLOCK_Z, MAX_GRID_BLOCKS};

use super::driver::{Driver, Handle, Memcpy3d, MemcpySide};
use super::grid_info::GridInfo;
use super::module::Kernel;
use super::translated;
use crate::device::{self, Command, Fill, Launch, Rows, Transfer};
use crate::error::{Result, Status};

/// The keys of a launch's `extra` list. HIP ends that list with 3.
const EXTRA_END: u64 = 0;
const EXTRA_BUFFER: u64 = 1;
const EXTRA_SIZE: u64 = 2;
const MEMORY_TYPE_UNIFIED: u32 = 4;

fn translated(launch: &Launch) -> Option<&translated::Kernel> {
    (&*launch.kernel as &dyn Any).downcast_ref()
}

pub fn translated_launch(command: &Command) -> Option<(&translated::Kernel, &Launch)> {
    let Command::Launch(launch) = command else { return None };
    Some((translated(launch)?, launch))
}

pub fn can_be_captured(command: &Command) -> bool {
    !matches!(command, Command::Values(_))
        && translated_launch(command).is_none_or(|(kernel, _)| !kernel.is_synchronous())
}

/// # Safety
/// `stream` is live, and its context current. `grid_info` outlives the launch, and serves none that can run beside it.
pub unsafe fn launch(driver: &Driver, stream: Handle, launch: &Launch, grid_info: &GridInfo) -> Result<()> {
    if let Some(kernel) = translated(launch) {
        // SAFETY: passed on to the caller.
        return unsafe { kernel.launch(driver, stream, launch, grid_info) };
    }
    let (grid, block) = (launch.tiling().blocks(), launch.block);
    let fits = (1..3).all(|axis| grid[axis] <= MAX_GRID_BLOCKS[axis]) && block[2] <= MAX_BLOCK_Z;
    Status::InvalidConfiguration
        .unless(fits, "PTX kernels take at most 65535 blocks on y and z, and 64 threads on z")?;
    Status::NotSupported
        .unless(!launch.tiling().has_partial_blocks(), "PTX kernels cannot have partial blocks")?;
    let Launch { kernel, dynamic_shared_bytes, cooperative, arguments, .. } = launch;
    let (kernel, shared_bytes, cooperative) = (&**kernel, *dynamic_shared_bytes, *cooperative);
    // SAFETY: passed on to the caller.
    unsafe { call(driver, stream, &Call { kernel, grid, block, shared_bytes, cooperative, arguments }) }
}

/// A launch in CUDA's own terms, of a kernel that the driver has loaded.
pub struct Call<'a> {
    pub kernel: &'a dyn device::Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub arguments: &'a [u8],
}

/// # Safety
/// As for `launch`.
pub unsafe fn call(driver: &Driver, stream: Handle, call: &Call) -> Result<()> {
    let function = device::own::<Kernel>(call.kernel).function;
    let ([grid_x, grid_y, grid_z], [x, y, z]) = (call.grid, call.block);
    let (shared, arguments, size) = (call.shared_bytes, call.arguments.as_ptr(), call.arguments.len());
    if call.cooperative {
        // This call takes a pointer to each parameter, not one buffer. If the driver cannot report the
        // offsets, only two kinds of kernel get here: embedded ones, whose parameters are eight bytes each,
        // and translated ones, which have a single parameter.
        let at = |offset| arguments.wrapping_add(offset);
        let parameters: Vec<*const u8> = match &call.kernel.traits().parameters {
            Some(parameters) => parameters.iter().map(|parameter| at(parameter.start)).collect(),
            None => (0..size).step_by(8).map(at).collect(),
        };
        // SAFETY: the launch holds the function, and there is a pointer for each parameter.
        unsafe {
            driver.cuLaunchCooperativeKernel(
                function,
                grid_x,
                grid_y,
                grid_z,
                x,
                y,
                z,
                shared,
                stream,
                parameters.as_ptr(),
            )
        }
    } else {
        let extra = [EXTRA_BUFFER, arguments as u64, EXTRA_SIZE, &raw const size as u64, EXTRA_END];
        let extra = if size == 0 { ptr::null() } else { extra.as_ptr() };
        // SAFETY: the launch holds the function, and the driver copies the buffer before it returns.
        unsafe {
            driver.cuLaunchKernel(
                function,
                grid_x,
                grid_y,
                grid_z,
                x,
                y,
                z,
                shared,
                stream,
                ptr::null(),
                extra,
            )
        }
    }
}

/// # Safety
/// As for `launch`, and the memory stays valid until the copy has run.
pub unsafe fn copy(driver: &Driver, stream: Handle, Transfer { to, from, extent }: &Transfer) -> Result<()> {
    let side = |rows: &Rows| MemcpySide {
        memory_type: MEMORY_TYPE_UNIFIED,
        device: rows.address,
        pitch: rows.pitch,
        height: if extent.depth > 1 { rows.slice_pitch / rows.pitch } else { extent.height },
        ..MemcpySide::default()
    };
    // SAFETY: passed on to the caller.
    unsafe {
        if extent.is_linear() {
            return driver.cuMemcpyAsync(to.address, from.address, extent.width, stream);
        }
        let copy =
            Memcpy3d { from: side(from), to: side(to), extent: [extent.width, extent.height, extent.depth] };
        driver.cuMemcpy3DAsync_v2(&copy, stream)
    }
}

/// # Safety
/// As for `copy`.
pub unsafe fn fill(driver: &Driver, stream: Handle, fill: &Fill) -> Result<()> {
    let (value, pitch, height) = (fill.value, fill.to.pitch, fill.extent.height);
    let count = fill.extent.width / u64::from(fill.element_bytes);
    (0..fill.extent.depth).try_for_each(|slice| {
        let to = fill.to.address + slice * fill.to.slice_pitch;
        // SAFETY: passed on to the caller.
        unsafe {
            match (fill.element_bytes, height) {
                (1, 1) => driver.cuMemsetD8Async(to, value as u8, count, stream),
                (2, 1) => driver.cuMemsetD16Async(to, value as u16, count, stream),
                (_, 1) => driver.cuMemsetD32Async(to, value, count, stream),
                (1, _) => driver.cuMemsetD2D8Async(to, pitch, value as u8, count, height, stream),
                (2, _) => driver.cuMemsetD2D16Async(to, pitch, value as u16, count, height, stream),
                _ => driver.cuMemsetD2D32Async(to, pitch, value, count, height, stream),
            }
        }
    })
}
