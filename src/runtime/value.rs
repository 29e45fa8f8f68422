//! Streams that write values to memory and wait for them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::ordering::WorkKind;
use super::{AllocationKind, Operation, Runtime};
use crate::device::{Command, Memory, MemoryKind, ValueAccess, ValueAction, ValueRequest};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::lifecycle::reentry;
use crate::log;

/// How long a teardown lets another thread or process supply a value, once the devices have nothing else to run.
pub(super) const STALL_LIMIT: Duration = Duration::from_millis(500);

/// Writes and waits that take effect in this order.
#[derive(Clone)]
pub struct ValueBatch {
    pub requests: Arc<[ValueRequest]>,
    /// The program's own array and context, for reading back.
    pub described_as: (Arc<[[u64; 6]]>, Handle),
}

/// Counts the waits that have been submitted and have not ended, each of which holds a reference.
#[derive(Clone, Default)]
pub(super) struct ValueWaits(Arc<()>);

/// The memory of one such wait.
struct Awaited {
    memory: Arc<dyn Memory>,
    _counted: ValueWaits,
}

impl Memory for Awaited {
    fn address(&self) -> u64 {
        self.memory.address()
    }

    fn is_mapped(&self) -> bool {
        self.memory.is_mapped()
    }
}

impl Runtime {
    pub(super) fn check_values(&self, batch: &ValueBatch) -> Result<Command> {
        let check = |&request: &ValueRequest| {
            let ValueRequest { address, bytes, action } = request;
            Status::InvalidValue.unless(address % bytes == 0, "the value's address is not aligned")?;
            let allocation = self.allocation_for_work(address).filter(|it| it.range.end - address >= bytes);
            let allocation = allocation.ok_or_else(|| {
                Status::InvalidValue.because("the value is not in memory that a device can reach")
            })?;
            let kind = match allocation.kind {
                AllocationKind::Device => MemoryKind::Device,
                AllocationKind::Managed => MemoryKind::Managed,
                AllocationKind::Pinned | AllocationKind::Registered => MemoryKind::Pinned,
            };
            let mut owner = Arc::clone(&allocation.memory);
            if let ValueAction::Wait(_) = action {
                owner = Arc::new(Awaited { memory: owner, _counted: self.value_waits.clone() });
            }
            Ok(ValueAccess { request, kind, owner })
        };
        batch.requests.iter().map(check).collect::<Result<_>>().map(Command::Values)
    }

    pub fn submit_values(&self, stream: Handle, batch: ValueBatch) -> Result<()> {
        let stream = self.stream(stream)?;
        let command = self.check_values(&batch)?;
        if self.capture_operation(&stream, || Ok(Operation::Values(batch)))? {
            return Ok(());
        }
        command.refuse_if_unmapped()?;
        // SAFETY: the command holds its allocations.
        self.submit(&stream, WorkKind::Other, |queue| unsafe { queue.submit(command) })
    }

    fn waits_for_values(&self) -> bool {
        Arc::strong_count(&self.value_waits.0) > 1
    }

    /// Whether a stream waits for a value that no work on any device can bring.
    pub(super) fn is_stalled(&self) -> bool {
        self.waits_for_values() && self.devices.iter().all(|state| state.device.has_nothing_to_run())
    }

    /// Returns false once no stream waits for a value, or true once the devices have been stalled for too long.
    pub(super) fn stays_stalled(&self) -> bool {
        let mut last_progress = Instant::now();
        while self.waits_for_values() {
            if !self.is_stalled() {
                last_progress = Instant::now();
            } else if last_progress.elapsed() > STALL_LIMIT {
                return true;
            }
            reentry::while_waiting(|| std::thread::sleep(Duration::from_millis(1)));
        }
        false
    }

    pub(super) fn abandon_held_work(&self, devices: impl IntoIterator<Item = usize>) {
        if devices.into_iter().filter(|&device| self.device(device).abandon_held_work()).count() > 0 {
            log::notice(format_args!("abandoning work that waits for a value which nothing has written"));
        }
    }
}
