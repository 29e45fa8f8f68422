//! The two ways to describe a launch on several devices.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{DeviceLaunch, Entry, Runtime};

use super::argument::In;
use super::launch::Call;
use super::layout::{Dim3, FunctionLaunchParams, LaunchParams};

impl From<LaunchParams> for DeviceLaunch {
    fn from(LaunchParams { func, grid_dim, block_dim, args, shared_mem, stream }: LaunchParams) -> Self {
        let Call { entry, shape, arguments, .. } =
            Call::new(Entry::Key(func), grid_dim, block_dim, shared_mem, args);
        Self { entry, shape, arguments, stream }
    }
}

impl From<FunctionLaunchParams> for DeviceLaunch {
    fn from(given: FunctionLaunchParams) -> Self {
        let by_key = LaunchParams {
            func: 0,
            grid_dim: Dim3([given.grid_dim_x, given.grid_dim_y, given.grid_dim_z]),
            block_dim: Dim3([given.block_dim_x, given.block_dim_y, given.block_dim_z]),
            args: given.kernel_params,
            shared_mem: given.shared_mem_bytes.into(),
            stream: given.h_stream,
        };
        Self { entry: Entry::Function(given.function), ..by_key.into() }
    }
}

/// A count that no machine could have gives no launch, and leaves the list unread.
pub fn read<T: Copy + Into<DeviceLaunch>>(list: In<T>, count: impl Into<i64>) -> Result<Vec<DeviceLaunch>> {
    let count = u8::try_from(count.into()).unwrap_or(0);
    Ok(list.array(count.into())?.into_iter().map(T::into).collect())
}

pub fn run<T: Copy + Into<DeviceLaunch>>(
    runtime: &Runtime,
    (list, count): (In<T>, i64),
    flags: u32,
    cooperative: bool,
) -> Result<()> {
    let mut launches = read(list, if count > runtime.device_count() as i64 { 0 } else { count })?;
    launches.iter_mut().for_each(|launch| launch.shape.cooperative = cooperative);
    // SAFETY: the list is a C caller's, who vouches for it.
    unsafe { runtime.launch_on_devices(&launches, flags) }
}
