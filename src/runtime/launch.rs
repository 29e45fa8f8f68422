//! Launches: which are refused, with which of HIP's statuses, and how many blocks fit a device.

use std::ptr;
use std::sync::Arc;

use super::ordering::Traffic;
use super::{Function, Handle, KernelCall, Operation, Runtime};
use crate::device::{Command, KernelTraits, Launch, MAX_BLOCK_THREADS, WAVE_LANES};
use crate::error::{Result, Status};

/// HIP 6 alone refuses more blocks than this on y or z.
const MOST_BLOCKS_ON_Y_OR_Z: u32 = (1 << 21) - 1;
const MOST_ARGUMENT_BYTES: usize = 1 << 20;

/// How the kernel is named. The two families of calls differ in their statuses too.
#[derive(Clone, Copy)]
pub enum Entry {
    /// By the address of its host stub.
    Key(u64),
    Function(Handle),
}

#[derive(Clone, Copy)]
pub enum Grid {
    Blocks([u32; 3]),
    WorkItems([u32; 3]),
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: Grid,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    pub cooperative: bool,
}

/// A launch's `kernelParams` and `extra`.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub pointers: *const *const u8,
    pub extra: *const u64,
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
        KernelCall { name, function, launch, attributes: Default::default() }
    }
}

impl Arguments {
    /// The keys of `extra`.
    pub const BUFFER: u64 = 1;
    pub const SIZE: u64 = 2;
    pub const END: u64 = 3;
}

impl Runtime {
    /// # Safety
    /// The arguments are as HIP documents them, for this kernel.
    pub unsafe fn launch(
        &self,
        entry: Entry,
        shape: Shape,
        arguments: Arguments,
        stream: Handle,
        extras: Extras,
    ) -> Result<()> {
        let stream = self.stream(stream).map_err(|error| match entry {
            Entry::Function(_) if self.abi.major < 7 => Status::InvalidValue.because(error.to_string()),
            _ => error,
        })?;
        let function = self.function_at(entry, stream.device)?;
        // SAFETY: passed on to the caller.
        let launch = unsafe { self.checked_launch(entry, &shape, arguments, &function)? };
        let event = |handle| (handle != 0).then(|| self.event_on(handle, stream.device)).transpose();
        let (start, stop) = (event(extras.start_event)?, event(extras.stop_event)?);

        if self.capture_operation(&stream, || {
            Ok(Operation::Kernel(entry.call(Arc::clone(&function), launch.clone())))
        })? {
            return Ok(());
        }
        let traffic = if extras.any_order { Traffic::AnyOrderKernel } else { Traffic::Kernel };
        self.submit(&stream, traffic, |queue| {
            start.iter().try_for_each(|event| event.record_on(queue))?;
            // SAFETY: a launch names no host memory.
            unsafe { queue.submit(Command::Launch(launch))? };
            stop.iter().try_for_each(|event| event.record_on(queue))
        })
    }

    /// Checks a launch, and copies its arguments.
    ///
    /// # Safety
    /// As for `launch`.
    pub unsafe fn kernel_call(
        &self,
        entry: Entry,
        shape: Shape,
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
            Entry::Function(handle) => self.function(handle)?,
        };
        Status::InvalidHandle
            .unless(function.device == device, "the function and the stream are on different devices")?;
        Ok(function)
    }

    /// # Safety
    /// As for `launch`.
    #[inline]
    unsafe fn checked_launch(
        &self,
        entry: Entry,
        shape: &Shape,
        arguments: Arguments,
        function: &Function,
    ) -> Result<Launch> {
        let traits = function.traits();
        let (work_items, block) = self.check_shape(entry, shape, traits, function.device)?;
        let launch = Launch {
            kernel: Arc::clone(&function.kernel),
            work_items,
            block,
            dynamic_shared_bytes: shape.dynamic_shared_bytes as u32,
            cooperative: shape.cooperative,
            // SAFETY: passed on to the caller.
            arguments: unsafe { self.gather(arguments, traits)? },
        };
        let uniform = traits.uniform_blocks && !self.abi.is_before_5_3();
        Status::InvalidValue.unless(
            !(uniform && launch.has_partial_blocks()),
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
        shape: &Shape,
        traits: &KernelTraits,
        device: usize,
    ) -> Result<([u32; 3], [u32; 3])> {
        let (Grid::Blocks(grid) | Grid::WorkItems(grid)) = shape.grid;
        let by_handle = matches!(entry, Entry::Function(_));
        let in_work_items = matches!(shape.grid, Grid::WorkItems(_));
        let value_if =
            |condition| if condition { Status::InvalidValue } else { Status::InvalidConfiguration };

        let if_zero = value_if(self.abi.major == 5 || by_handle && self.abi.major >= 7);
        if_zero.unless(!grid.contains(&0) && !shape.block.contains(&0), "a grid or block size is zero")?;
        let threads = |block: [u32; 3]| block.into_iter().fold(1, u32::saturating_mul);
        let if_oversized =
            value_if(by_handle && !self.abi.is_before_5_3() && !(in_work_items && self.abi.major >= 7));
        if_oversized.unless(threads(shape.block) <= MAX_BLOCK_THREADS, "a block has at most 1024 threads")?;

        let (work_items, block) = if in_work_items {
            (grid, [0, 1, 2].map(|axis| shape.block[axis].min(grid[axis])))
        } else {
            let most_on_y_or_z =
                if by_handle && self.abi.major == 6 { MOST_BLOCKS_ON_Y_OR_Z } else { u32::MAX };
            let fits = grid[0] <= i32::MAX as u32 && grid[1].max(grid[2]) <= most_on_y_or_z;
            value_if(by_handle && !self.abi.is_before_5_3()).unless(fits, "the grid has too many blocks")?;
            let along = |axis: usize| {
                grid[axis].checked_mul(shape.block[axis]).ok_or_else(|| {
                    Status::InvalidConfiguration.because("an axis has 2^32 work-items or more")
                })
            };
            ([along(0)?, along(1)?, along(2)?], shape.block)
        };

        let shared_bytes = shape.dynamic_shared_bytes.saturating_add(traits.static_shared_bytes.into());
        let fits = shared_bytes <= self.device(device).properties().shared_bytes_per_block.into();
        let if_too_much = if shape.cooperative && !by_handle {
            Status::CooperativeLaunchTooLarge
        } else {
            Status::InvalidValue
        };
        if_too_much.unless(fits, "more shared memory wanted than a block can have")?;
        Status::LaunchFailure
            .unless(threads(block) <= traits.max_threads, "the block exceeds the kernel's launch bounds")?;
        Ok((work_items, block))
    }

    pub(super) fn check_cooperative(&self, launch: &Launch, function: &Function) -> Result<()> {
        let properties = self.device(function.device).properties();
        Status::LaunchFailure
            .unless(properties.cooperative_launch, "the device has no cooperative launch")?;
        let resident = self.resident_blocks(
            function,
            launch.block.iter().product(),
            launch.dynamic_shared_bytes.into(),
        )?;
        let fits = launch.block_count() <= u64::from(resident) * u64::from(properties.multiprocessors);
        Status::CooperativeLaunchTooLarge.unless(fits, "more blocks than can be resident at once")
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn gather(
        &self,
        Arguments { pointers, extra }: Arguments,
        traits: &KernelTraits,
    ) -> Result<Vec<u8>> {
        Status::InvalidValue
            .unless(pointers.is_null() || extra.is_null(), "both kernelParams and extra are given")?;
        let parameters = traits.parameters.as_deref();
        let wanted =
            parameters.map(|parameters| parameters.iter().map(|parameter| parameter.end).max().unwrap_or(0));
        if !extra.is_null() {
            // SAFETY: passed on to the caller.
            return unsafe { self.read_extra(extra, wanted) };
        }
        let unknown = || {
            Status::NotSupported
                .because("kernelParams of PTX kernels need NVIDIA driver 550 or later; use extra")
        };
        // Not `vec![0; _]`: glibc's `calloc` passes the thread's cache by, and takes a lock.
        let mut buffer = Vec::with_capacity(wanted.ok_or_else(unknown)?);
        for (index, parameter) in parameters.into_iter().flatten().enumerate() {
            buffer.resize(buffer.len().max(parameter.end), 0);
            // SAFETY: the caller gives a pointer to each parameter's bytes.
            unsafe {
                let given =
                    if pointers.is_null() { ptr::null() } else { pointers.add(index).read_unaligned() };
                Status::InvalidValue.unless(!given.is_null(), "a kernel argument is missing")?;
                ptr::copy_nonoverlapping(given, buffer[parameter.clone()].as_mut_ptr(), parameter.len());
            }
        }
        Ok(buffer)
    }

    /// # Safety
    /// `extra` is readable up to its end or its first mistake, and what it points to is valid.
    unsafe fn read_extra(&self, extra: *const u64, wanted: Option<usize>) -> Result<Vec<u8>> {
        // SAFETY: each key is checked before anything after it is read.
        let item = |index| unsafe { extra.add(index).read_unaligned() };
        let well_formed =
            item(0) == Arguments::BUFFER && item(2) == Arguments::SIZE && item(4) == Arguments::END;
        let if_malformed =
            if self.abi.is_before_5_3() { Status::NotInitialized } else { Status::InvalidValue };
        if_malformed.unless(
            well_formed,
            "extra must hold a buffer pointer, a buffer size and an end, in that order",
        )?;

        let len = match wanted {
            // Before HIP 7 the size is never read, and programs have come to pass anything.
            Some(wanted) if self.abi.major < 7 => wanted,
            _ => {
                Status::InvalidValue.unless(item(3) != 0, "the pointer to the buffer's size is null")?;
                // SAFETY: the caller gives a pointer to the size.
                let given = unsafe { (item(3) as *const usize).read_unaligned() };
                Status::LaunchOutOfResources
                    .unless(given == 0 || wanted != Some(0), "the kernel takes no arguments")?;
                Status::InvalidValue
                    .unless(given > 0 || wanted.unwrap_or(0) == 0, "the kernel's arguments are missing")?;
                given.min(wanted.unwrap_or(MOST_ARGUMENT_BYTES))
            }
        };
        let mut buffer = vec![0; wanted.unwrap_or(len)];
        if len > 0 {
            Status::InvalidValue.unless(item(1) != 0, "the argument buffer is null")?;
            // SAFETY: the caller's buffer holds the kernel's arguments, and ours is at least as long.
            unsafe { ptr::copy_nonoverlapping(item(1) as *const u8, buffer.as_mut_ptr(), len) };
        }
        Ok(buffer)
    }

    /// How many such blocks one multiprocessor holds at once. A cooperative grid of that many on each completes.
    pub fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: u64,
    ) -> Result<u32> {
        Status::InvalidValue.unless(threads > 0, "the block size is not positive")?;
        let shared_bytes = dynamic_shared_bytes.saturating_add(function.traits().static_shared_bytes.into());
        let fits = threads <= MAX_BLOCK_THREADS
            && shared_bytes <= self.device(function.device).properties().shared_bytes_per_block.into();
        if fits { function.kernel.resident_blocks(threads, dynamic_shared_bytes as u32) } else { Ok(0) }
    }

    /// The grid and block that keep the most threads resident, the largest block on a tie. A `limit` of 0 is none.
    pub fn fullest_launch(
        &self,
        function: &Function,
        dynamic_shared_bytes: u64,
        limit: u32,
    ) -> Result<(u32, u32)> {
        let largest = function.traits().max_threads.min(MAX_BLOCK_THREADS).min(if limit == 0 {
            u32::MAX
        } else {
            limit
        });
        let mut best = (0, 0);
        for threads in (WAVE_LANES..largest).step_by(WAVE_LANES as usize).chain([largest]) {
            let blocks = self.resident_blocks(function, threads, dynamic_shared_bytes)?;
            if blocks > 0 && blocks * threads >= best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        Ok((best.0 * self.device(function.device).properties().multiprocessors, best.1))
    }
}
