//! Launches: which are refused, and with which of HIP's statuses.

use std::sync::Arc;

use super::ordering::WorkKind;
use super::registered::as_unknown_symbol;
use super::{Arguments, Function, KernelCall, Operation, Runtime};
use crate::device::{Command, KernelTraits, Launch, MAX_BLOCK_THREADS, Queue};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::observe;

/// HIP 6 alone refuses more blocks than this on y or z.
const MAX_BLOCKS_ON_Y_OR_Z: u32 = (1 << 21) - 1;

/// How the kernel is named. The two families of calls differ in their statuses too.
#[derive(Clone, Copy)]
pub enum Entry {
    /// By the address of its host stub.
    Key(u64),
    Function(Handle),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grid {
    Blocks([u32; 3]),
    WorkItems([u32; 3]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaunchConfig {
    pub grid: Grid,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    pub cooperative: bool,
}

/// What the `Ext` launches add. An event of 0 is none.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub start_event: Handle,
    pub stop_event: Handle,
    pub any_order: bool,
}

impl Entry {
    fn call(self, function: Arc<Function>, launch: Launch) -> KernelCall {
        let (Self::Key(name) | Self::Function(name)) = self;
        let site = observe::check::checks().and_then(|checks| checks.call_site());
        KernelCall { name, function, launch, attributes: Default::default(), site }
    }
}

impl Runtime {
    /// # Safety
    /// The arguments are as HIP documents them, for this kernel.
    pub unsafe fn launch(
        &self,
        entry: Entry,
        shape: LaunchConfig,
        arguments: Arguments,
        stream: Handle,
        extras: Extras,
    ) -> Result<()> {
        let stream = self.stream(stream).map_err(|error| match entry {
            Entry::Function(_) if self.abi.major < 7 => Status::InvalidValue.because(error.to_string()),
            _ => error,
        })?;
        let function = match entry {
            Entry::Key(key) if shape.cooperative && (key != 0 || !self.abi.is_at_least(6, 3)) => {
                self.function_at(entry, stream.device).map_err(as_unknown_symbol)?
            }
            _ => self.function_at(entry, stream.device)?,
        };
        // SAFETY: passed on to the caller.
        let launch = unsafe { self.checked_launch(entry, &shape, arguments, &function)? };
        let event = |handle| (handle != 0).then(|| self.event_on(handle, stream.device)).transpose();
        let (start, stop) = (event(extras.start_event)?, event(extras.stop_event)?);

        let node = || Ok(Operation::Kernel(entry.call(Arc::clone(&function), launch.clone())));
        if self.capture_operation(&stream, node)? {
            return Ok(());
        }
        let kind = if extras.any_order { WorkKind::AnyOrderKernel } else { WorkKind::Kernel };
        let work = |queue: &dyn Queue| {
            start.iter().try_for_each(|event| event.record_on(queue))?;
            // SAFETY: a launch names no host memory.
            let submitted = unsafe { queue.submit(Command::Launch(launch)) };
            // A device may find at once that it cannot run the kernel, where another finds out in running it.
            submitted.inspect_err(|error| {
                if error.status().is_fault() {
                    observe::kernel_fault(error)
                }
            })?;
            stop.iter().try_for_each(|event| event.record_on(queue))
        };
        let serialization = self.devices[stream.device].kernel_serialization;
        self.serialized(serialization, &stream, || self.submit(&stream, kind, work))
    }

    /// Checks a launch, and copies its arguments.
    ///
    /// # Safety
    /// As for `launch`.
    pub unsafe fn kernel_call(
        &self,
        entry: Entry,
        shape: LaunchConfig,
        arguments: Arguments,
        device: usize,
    ) -> Result<KernelCall> {
        let function = self.function_at(entry, device)?;
        // SAFETY: passed on to the caller.
        let launch = unsafe { self.checked_launch(entry, &shape, arguments, &function)? };
        Ok(entry.call(function, launch))
    }

    fn function_at(&self, entry: Entry, device: usize) -> Result<Arc<Function>> {
        let function = match entry {
            Entry::Key(key) => self.kernel_for(key, device)?,
            Entry::Function(0) if self.abi.is_before_5_3() => {
                return Err(Status::InvalidImage.because("the function is null"));
            }
            Entry::Function(handle) => self.function_on(handle, device)?,
        };
        Status::InvalidHandle
            .unless(function.device == device, "the function and the stream are on different devices")?;
        Ok(function)
    }

    /// # Safety
    /// As for `launch`.
    #[inline(always)]
    unsafe fn checked_launch(
        &self,
        entry: Entry,
        shape: &LaunchConfig,
        arguments: Arguments,
        function: &Function,
    ) -> Result<Launch> {
        let traits = function.traits();
        let (work_items, block) = self.check_shape(entry, shape, function, traits)?;
        let launch = Launch {
            kernel: Arc::clone(&function.kernel),
            work_items,
            block,
            dynamic_shared_bytes: shape.dynamic_shared_bytes as u32,
            stack_limit: self.stack_limit(function.device),
            cooperative: shape.cooperative,
            multi_grid: None,
            // SAFETY: passed on to the caller.
            arguments: unsafe { arguments.gather(traits, self.abi)? },
        };
        let uniform = traits.uniform_blocks && !self.abi.is_before_5_3();
        Status::InvalidValue.unless(
            !(uniform && launch.tiling().has_partial_blocks()),
            "the kernel was built for whole blocks only",
        )?;
        if shape.cooperative {
            self.check_cooperative(&launch, function)?;
        }
        Ok(launch)
    }

    /// The grid in work-items, and the block.
    fn check_shape(
        &self,
        entry: Entry,
        shape: &LaunchConfig,
        function: &Function,
        traits: &KernelTraits,
    ) -> Result<([u32; 3], [u32; 3])> {
        let (Grid::Blocks(grid) | Grid::WorkItems(grid)) = shape.grid;
        let by_handle = matches!(entry, Entry::Function(_));
        let in_work_items = matches!(shape.grid, Grid::WorkItems(_));
        let value_if =
            |condition| if condition { Status::InvalidValue } else { Status::InvalidConfiguration };

        let if_zero = value_if(self.abi.major == 5 || by_handle && self.abi.major >= 7);
        if_zero.unless(!grid.contains(&0) && !shape.block.contains(&0), "a grid or block size is zero")?;
        let threads = |block: [u32; 3]| block.into_iter().fold(1, u32::saturating_mul);
        let if_oversized = value_if(if by_handle {
            !(self.abi.is_before_5_3() || in_work_items && self.abi.major >= 7)
        } else {
            self.abi.is_at_least(5, 5) && self.abi.major < 7 && !shape.cooperative
        });
        if_oversized.unless(threads(shape.block) <= MAX_BLOCK_THREADS, "a block has at most 1024 threads")?;

        let (work_items, block) = if in_work_items {
            (grid, [0, 1, 2].map(|axis| shape.block[axis].min(grid[axis])))
        } else {
            let max_on_y_or_z =
                if by_handle && self.abi.major == 6 { MAX_BLOCKS_ON_Y_OR_Z } else { u32::MAX };
            let fits = grid[0] <= i32::MAX as u32 && grid[1].max(grid[2]) <= max_on_y_or_z;
            value_if(by_handle && !self.abi.is_before_5_3()).unless(fits, "the grid has too many blocks")?;
            let along = |axis: usize| {
                grid[axis].checked_mul(shape.block[axis]).ok_or_else(|| {
                    Status::InvalidConfiguration.because("an axis has 2^32 work-items or more")
                })
            };
            ([along(0)?, along(1)?, along(2)?], shape.block)
        };

        let fits = function.has_room_for(shape.dynamic_shared_bytes);
        let if_too_much = if shape.cooperative && !by_handle {
            Status::CooperativeLaunchTooLarge
        } else if self.abi.is_at_least(5, 5) {
            Status::InvalidValue
        } else {
            Status::OutOfMemory
        };
        if_too_much.unless(fits, "more shared memory wanted than a block can have")?;
        Status::LaunchFailure
            .unless(threads(block) <= traits.max_threads, "the block exceeds the kernel's launch bounds")?;
        Ok((work_items, block))
    }
}
