//! Copies and fills, as the program asks for them.

mod timing;

use super::ordering::WorkKind;
use super::{AllocationKind, Operation, Runtime};
use crate::device::{Command, Extent, Rows};
use crate::error::{Result, Status};
use crate::handle::Handle;

/// CUDA's limit, and the one that the devices report.
const MAX_PITCH: u64 = i32::MAX as u64;

/// `hipMemcpyKind`. The pointers decide how a copy is done, so it is only checked and remembered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CopyKind(pub i32);

impl CopyKind {
    pub const HOST_TO_HOST: Self = Self(0);
    pub const HOST_TO_DEVICE: Self = Self(1);
    pub const DEVICE_TO_HOST: Self = Self(2);
    pub const DEVICE_TO_DEVICE: Self = Self(3);
    pub const DEFAULT: Self = Self(4);
    const DEVICE_TO_DEVICE_WITHOUT_KERNEL: Self = Self(1024);

    pub fn check(self) -> Result<()> {
        let known = (0..=Self::DEFAULT.0).contains(&self.0) || self == Self::DEVICE_TO_DEVICE_WITHOUT_KERNEL;
        Status::InvalidMemcpyDirection.unless(known, "unknown kind of copy")
    }
}

/// One end of a copy or fill: a box at `position` (bytes, rows, slices) in a pitched array.
#[derive(Clone, Copy)]
pub struct Side {
    pub base: u64,
    pub position: [u64; 3],
    pub pitch: u64,
    /// The array's logical width. It is only given back to a program that asks.
    pub row_len: u64,
    pub rows_per_slice: u64,
    /// The `hipMemoryType` of a driver-style copy, which is also only given back.
    pub memory_type: Option<i32>,
}

impl Side {
    pub fn pitched(base: u64, pitch: u64, extent: Extent) -> Self {
        Self {
            base,
            position: [0; 3],
            pitch,
            row_len: extent.width,
            rows_per_slice: extent.height,
            memory_type: None,
        }
    }

    pub(super) fn rows(&self, extent: Extent) -> Result<Rows> {
        Status::InvalidValue.unless(self.base != 0, "the pointer is null")?;
        let [x, y, z] = self.position;
        if !extent.is_linear() || y != 0 || z != 0 {
            Status::InvalidPitchValue
                .unless(self.pitch >= extent.width, "the pitch is less than the width")?;
            Status::InvalidValue.unless(self.pitch < MAX_PITCH, "the pitch is too large")?;
            Status::InvalidValue.unless(x <= self.pitch - extent.width, "the rows run past the pitch")?;
        }
        let fits_slice = y.checked_add(extent.height).is_some_and(|end| end <= self.rows_per_slice);
        Status::InvalidValue
            .unless(fits_slice || extent.depth == 1 && z == 0, "the rows run past the slice")?;
        let locate = || {
            let slice_pitch =
                if extent.depth == 1 && z == 0 { 0 } else { self.pitch.checked_mul(self.rows_per_slice)? };
            let offset =
                z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(self.pitch)?)?.checked_add(x)?;
            let rows =
                Rows { address: self.base.checked_add(offset)?, pitch: self.pitch, slice_pitch, owner: None };
            rows.address.checked_add(rows.span(extent)?).map(|_| rows)
        };
        locate().ok_or_else(|| Status::InvalidValue.because("the range runs past the end of memory"))
    }
}

#[derive(Clone, Copy)]
pub struct CopyRequest {
    pub to: Side,
    pub from: Side,
    pub extent: Extent,
    pub kind: CopyKind,
}

impl CopyRequest {
    pub fn linear(to: u64, from: u64, len: u64, kind: CopyKind) -> Self {
        let extent = Extent::linear(len);
        Self { to: Side::pitched(to, len, extent), from: Side::pitched(from, len, extent), extent, kind }
    }
}

#[derive(Clone, Copy)]
pub struct FillRequest {
    pub to: Side,
    /// The width is in bytes.
    pub extent: Extent,
    pub value: u32,
    pub element_bytes: u32,
}

/// What the call's name says of when its work is done, and the stream that the work goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// On a default stream.
    Blocking(Handle),
    /// On a stream that the program names.
    WithStream(Handle),
    Async(Handle),
}

/// A checked copy or fill, and how it is ordered.
struct Submission {
    command: Command,
    is_waited_for: bool,
    /// The devices whose null streams it follows and holds back.
    null_streams: [Option<usize>; 2],
    /// The device whose memory it fills. A GPU fills with a kernel, so no other can be relied on to do that.
    filled_device: Option<usize>,
}

impl Runtime {
    /// # Safety
    /// Ordinary host memory on either side is valid for the whole extent; in a capture, whenever the graph runs.
    pub unsafe fn copy(&self, request: CopyRequest, timing: Timing) -> Result<()> {
        let submission = self.check_copy(&request)?.map(|(command, sides)| {
            let sides = sides.each_ref().map(Option::as_deref);
            let is_waited_for = timing.waits_for_copy(self.abi, sides);
            Submission {
                command,
                is_waited_for,
                null_streams: timing.null_streams_of_copy(sides),
                filled_device: None,
            }
        });
        self.transfer(Operation::Copy(request), submission, timing)
    }

    /// Checks a copy without making it.
    pub fn validate_copy(&self, request: &CopyRequest) -> Result<()> {
        self.check_copy(request).map(drop)
    }

    pub fn fill(&self, request: FillRequest, timing: Timing) -> Result<()> {
        let submission = self.check_fill(&request)?.map(|(command, allocation)| {
            let is_waited_for = timing.waits_for_fill(self.abi, &allocation, request.to.base);
            let filled_device = (allocation.kind == AllocationKind::Device).then_some(allocation.device);
            Submission { command, is_waited_for, null_streams: [None; 2], filled_device }
        });
        self.transfer(Operation::Fill(request), submission, timing)
    }

    /// There is no `submission` where there is nothing to do.
    fn transfer(&self, operation: Operation, submission: Option<Submission>, timing: Timing) -> Result<()> {
        let (Timing::Blocking(stream) | Timing::WithStream(stream) | Timing::Async(stream)) = timing;
        let stream = self.stream(stream)?;
        let Some(Submission { command, is_waited_for, null_streams, filled_device }) = submission else {
            return Ok(());
        };
        match timing {
            Timing::Blocking(_) => self.refuse_implicit_stream().and(self.refuse_if_capturing(&stream))?,
            Timing::WithStream(_) if self.abi.major >= 7 => self.refuse_wait_in_capture(&stream)?,
            _ if self.capture_operation(&stream, || Ok(operation))? => return Ok(()),
            _ => {}
        }
        command.refuse_if_unmapped()?;
        let mut others = null_streams.into_iter().flatten().filter(|&device| device != stream.device);
        others.clone().try_for_each(|device| self.order(&self.null_stream(device)?, &stream))?;
        self.serialized(self.devices[stream.device].transfer_serialization, &stream, || {
            // SAFETY: the command holds its allocations, and is waited for if it has ordinary host memory.
            self.submit(&stream, WorkKind::Other, |queue| unsafe {
                match filled_device.filter(|&device| device != stream.device) {
                    Some(device) => self.submit_on(device, queue, command),
                    None => queue.submit(command),
                }
            })
        })?;
        if is_waited_for {
            return self.wait_until_idle(&stream);
        }
        others.try_for_each(|device| self.order(&stream, &self.null_stream(device)?))
    }
}
