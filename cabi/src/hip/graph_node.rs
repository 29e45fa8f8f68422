//! Graph nodes' parameters, to and from HIP's structs.

use std::ffi::c_void;
use std::sync::Arc;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{
    AllocationKind, CopyKind, CopyRequest, Entry, Handle, HostFunction, KernelCall, Operation, Runtime,
};

use super::argument::{In, Out, Pointer, require};
use super::dispatch::unsupported;
use super::launch::Call;
use super::layout::{Dim3, HostNodeParams, KernelNodeParams, NodeParams};
use super::{copy, fill, graph_memory, value};

pub type Callback = Option<unsafe extern "C" fn(*mut c_void)>;

// These three are given operations made from a C caller's arguments, who vouches for the host memory in them.

pub fn add(
    runtime: &Runtime,
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: u64,
    operation: Operation,
) -> Result<()> {
    // SAFETY: see above.
    node.set_with(|| unsafe { runtime.add_node(graph, &after.array(count)?, operation) })
}

pub fn set(runtime: &Runtime, node: Handle, operation: Operation) -> Result<()> {
    // SAFETY: see above.
    unsafe { runtime.set_node(node, operation) }
}

pub fn set_in_executable(
    runtime: &Runtime,
    executable: Handle,
    node: Handle,
    operation: Operation,
) -> Result<()> {
    // SAFETY: see above.
    unsafe { runtime.set_executable_node(executable, node, operation) }
}

/// What a node holds, if it is of the given variant of [`Operation`].
macro_rules! contents {
    ($runtime:expr, $node:expr, $variant:ident) => {
        match $runtime.node_operation($node)? {
            Operation::$variant(contents) => contents,
            _ => return Err(Operation::wrong_sort()),
        }
    };
}

pub(super) use contents;

/// Its `hipGraphNodeType`.
pub fn type_number(runtime: &Runtime, operation: &Operation) -> i32 {
    let number = match operation {
        Operation::Kernel(_) => 0,
        Operation::Copy(_) => 1,
        Operation::Fill(_) => 2,
        Operation::Host(_) => 3,
        Operation::Child(_) => 4,
        Operation::Empty => 5,
        Operation::WaitForEvent(_) => 6,
        Operation::RecordEvent(_) => 7,
        Operation::Allocate(_) => 10,
        Operation::Free(_) => 11,
        Operation::Values(_) => 14,
    };
    number + i32::from(runtime.abi.is_before_5_3())
}

pub fn kernel(runtime: &Runtime, parameters: In<KernelNodeParams>) -> Result<Operation> {
    let node = parameters.get()?;
    require(node.func != 0, "the kernel is null")?;
    let (entry, grid, block) = (Entry::Key(node.func), node.grid_dim, node.block_dim);
    let call =
        Call::new(entry, grid, block, node.shared_mem_bytes, node.kernel_params).with_extra(node.extra);
    // SAFETY: the arguments are a C caller's, who vouches for them.
    unsafe { runtime.kernel_call(call.entry, call.shape, call.arguments, runtime.current_device()) }
        .map(Operation::Kernel)
}

pub fn describe_kernel(call: &KernelCall, argument_pointers: Pointer) -> KernelNodeParams {
    KernelNodeParams {
        block_dim: Dim3(call.launch.block),
        extra: 0,
        func: call.name,
        grid_dim: Dim3(call.launch.tiling().blocks()),
        kernel_params: argument_pointers,
        shared_mem_bytes: call.launch.dynamic_shared_bytes,
    }
}

/// A 1-D copy that replaces another must do something.
pub fn replacement_copy(request: CopyRequest) -> Result<Operation> {
    require(
        !request.extent.is_empty() && request.to.base != request.from.base,
        "the copy is empty, or onto itself",
    )?;
    Ok(Operation::Copy(request))
}

/// The same for a copy to or from a variable, where the kind must also fit `other`, its other end.
pub fn replacement_symbol_copy(runtime: &Runtime, request: CopyRequest, other: Pointer) -> Result<Operation> {
    let involves_host = [CopyKind::HOST_TO_DEVICE, CopyKind::DEVICE_TO_HOST].contains(&request.kind);
    let fits = match runtime.allocation_at(other).map(|allocation| allocation.kind) {
        None => involves_host || request.kind == CopyKind::DEFAULT,
        Some(AllocationKind::Device) => !involves_host,
        Some(_) => true,
    };
    require(fits, "the kind of copy does not fit the pointer").and_then(|()| replacement_copy(request))
}

const ALLOCATE: i32 = 10;
const FREE: i32 = 11;

/// Adds the node that a `hipGraphNodeParams` describes.
pub fn add_any(
    runtime: &Runtime,
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: u64,
    parameters: Pointer,
) -> Result<()> {
    // SAFETY: C gave the struct.
    let NodeParams { kind, kernel: [address, ..], .. } = unsafe { In::nested(parameters) }.get()?;
    let union = parameters + std::mem::offset_of!(NodeParams, kernel) as u64;
    match kind {
        ALLOCATE => {
            // SAFETY: the union holds the parameters of that kind, and HIP gives the address back in them.
            graph_memory::add_allocation(runtime, node, graph, after, count, unsafe { Out::nested(union) })
        }
        FREE => graph_memory::add_free(runtime, node, graph, after, count, address),
        _ => add(runtime, node, graph, after, count, any(runtime, parameters)?),
    }
}

/// The node that a `hipGraphNodeParams` describes. The numbers are those of `hipGraphNodeType`.
pub fn any(runtime: &Runtime, parameters: Pointer) -> Result<Operation> {
    /// `hipMemcpyNodeParams` opens with flags and padding.
    const BEFORE_COPY: u64 = 16;
    // SAFETY: C gave the struct, whose union holds the parameters of the kind that it names.
    unsafe {
        let NodeParams { kind, kernel: [handle, ..], .. } = In::nested(parameters).get()?;
        let union = parameters + std::mem::offset_of!(NodeParams, kernel) as u64;
        match kind {
            0 => kernel(runtime, In::nested(union)),
            1 => copy::cuboid(In::nested(union + BEFORE_COPY)).map(Operation::Copy),
            2 => fill::node(In::nested(union)).map(Operation::Fill),
            3 => host(In::nested(union)),
            4 => Ok(Operation::Child(handle)),
            5 => Ok(Operation::Empty),
            6 => Ok(Operation::WaitForEvent(handle)),
            7 => Ok(Operation::RecordEvent(handle)),
            8 | 9 => Err(unsupported("a node for external semaphores")),
            ALLOCATE | FREE => {
                Err(Status::NotSupported.because("a node that allocates or frees cannot be changed"))
            }
            14 => value::node(In::nested(union)),
            _ => Err(Status::InvalidValue.because("unknown type of node")),
        }
    }
}

pub fn host_function(function: Callback, data: Pointer) -> Result<HostFunction> {
    let function = function.ok_or_else(|| Status::InvalidValue.because("the function is null"))?;
    // SAFETY: calls the program's function with the argument that it gave.
    let call = Arc::new(move |_| unsafe { function(data as *mut c_void) });
    Ok(HostFunction { described_as: [function as *const () as u64, data], call })
}

pub fn host(parameters: In<HostNodeParams>) -> Result<Operation> {
    let HostNodeParams { function, user_data } = parameters.get()?;
    // SAFETY: the field holds a function of this type, or null.
    host_function(unsafe { std::mem::transmute::<u64, Callback>(function) }, user_data).map(Operation::Host)
}
