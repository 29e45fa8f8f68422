//! What a graph node does, kept in the terms that the program gave so that it can be read back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ordering::WorkKind;
use super::{Block, CopyRequest, FillRequest, Function, GraphAllocation, Runtime, ValueBatch};
use crate::device::{Command, HostCall, Launch};
use crate::error::{Error, Result, Status};
use crate::handle::Handle;
use crate::observe::check::CallSite;

#[derive(Clone)]
pub enum Operation {
    Kernel(KernelCall),
    Copy(CopyRequest),
    Fill(FillRequest),
    Host(HostFunction),
    /// A graph that the node owns.
    Child(Handle),
    Empty,
    WaitForEvent(Handle),
    RecordEvent(Handle),
    Values(ValueBatch),
    Allocate(GraphAllocation),
    Free(Arc<Block>),
}

#[derive(Clone)]
pub struct KernelCall {
    /// The key or handle that the program named the kernel by.
    pub name: u64,
    pub function: Arc<Function>,
    pub launch: Launch,
    /// What the program has set on the node, by the attribute's number, for reading back.
    pub attributes: BTreeMap<i32, Vec<i32>>,
    /// The call that described the launch, if the checks are on.
    pub(super) site: Option<Arc<CallSite>>,
}

#[derive(Clone)]
pub struct HostFunction {
    /// The C function and its argument, for reading back.
    pub described_as: [u64; 2],
    pub call: HostCall,
}

impl Operation {
    pub fn is_same_sort(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    pub(super) fn is_memory_node(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Free(_))
    }

    pub(super) fn kernel_device(&self) -> Option<usize> {
        if let Self::Kernel(call) = self { Some(call.function.device) } else { None }
    }

    pub(super) fn kernel_mut(&mut self) -> Result<&mut KernelCall> {
        if let Self::Kernel(call) = self { Ok(call) } else { Err(Self::wrong_sort()) }
    }

    pub fn wrong_sort() -> Error {
        Status::InvalidValue.because("the node is of another type")
    }
}

impl Runtime {
    /// Readies `new` to take the place of `old` in a node, which keeps its sort and its attributes.
    pub(super) fn fit_to_replace(&self, old: &Operation, new: &mut Operation) -> Result<()> {
        match (old, new) {
            (Operation::Kernel(old), Operation::Kernel(new)) => self.inherit_attributes(old, new),
            (old, new) if old.is_same_sort(new) => Ok(()),
            _ => Err(Operation::wrong_sort()),
        }
    }

    /// Gives `to` the attributes of `from`.
    pub(super) fn inherit_attributes(&self, from: &KernelCall, to: &mut KernelCall) -> Result<()> {
        to.attributes.clone_from(&from.attributes);
        to.launch.cooperative = from.launch.cooperative;
        if to.launch.cooperative { self.check_cooperative(&to.launch, &to.function) } else { Ok(()) }
    }

    /// Checks an operation against what exists now, and gives its command if it is one.
    pub(super) fn command_for(&self, operation: &Operation) -> Result<Option<Command>> {
        Ok(match operation {
            Operation::Kernel(call) => Some(Command::Launch(call.launch.clone())),
            Operation::Copy(request) => self.check_copy(request)?.map(|(command, _)| command),
            Operation::Fill(request) => {
                let Some((command, allocation)) = self.check_fill(request)? else { return Ok(None) };
                let fits = request.to.pitch.saturating_mul(request.extent.height) <= allocation.size();
                Status::InvalidValue.unless(
                    fits || allocation.is_mapping() || !self.abi.is_at_least(5, 5),
                    "a fill node needs room for its last row's pitch",
                )?;
                Some(command)
            }
            Operation::Host(function) => Some(self.command_to_call(function)),
            Operation::WaitForEvent(event) | Operation::RecordEvent(event) => {
                self.event(*event).map_err(|_| Status::InvalidValue.because("no such event"))?;
                None
            }
            Operation::Values(batch) => Some(self.check_values(batch)?),
            Operation::Child(_) | Operation::Empty | Operation::Allocate(_) | Operation::Free(_) => None,
        })
    }

    fn command_to_call(&self, function: &HostFunction) -> Command {
        self.note_host_function(function.described_as[0]);
        Command::Call(Arc::clone(&function.call))
    }

    /// Runs a host function when the stream gets there. Later work on the stream waits for it.
    pub fn call_host(&self, stream: Handle, function: HostFunction) -> Result<()> {
        let stream = self.stream(stream)?;
        let command = self.command_to_call(&function);
        if self.capture_operation(&stream, || Ok(Operation::Host(function)))? {
            return Ok(());
        }
        // SAFETY: a call names no memory.
        self.submit(&stream, WorkKind::Other, |queue| unsafe { queue.submit(command) })
    }
}
