//! Graphs' allocation nodes and memory figures, to and from HIP's structs and attributes.

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{AllocationRequest, GraphAllocation, Handle, PoolFigure, Runtime};

use super::argument::{In, Out, Pointer, require};
use super::layout::{Location, MemAllocNodeParams, PoolProps};
use super::pool::{PINNED, READ_AND_WRITE, device_at};

fn request(runtime: &Runtime, wanted: &MemAllocNodeParams) -> Result<AllocationRequest> {
    require(wanted.pool_props.alloc_type == PINNED, "a graph allocates pinned memory")?;
    let device = device_at(runtime, wanted.pool_props.location)?;
    require(wanted.access_desc_count <= runtime.device_count() as u64, "more locations than devices")?;
    // SAFETY: C gave the struct, with its array. A `hipMemAccessDesc` is a location's type and id, and the flags.
    let access: Vec<[i32; 3]> = unsafe { In::nested(wanted.access_descs) }.array(wanted.access_desc_count)?;
    let mut request = AllocationRequest {
        device,
        len: wanted.bytesize,
        guests: [].into(),
        described_as: access[..].into(),
    };
    for [kind, id, flags] in access {
        require((0..=READ_AND_WRITE).contains(&flags), "unknown access flags")?;
        let guest = device_at(runtime, Location { kind, id })?;
        if flags != 0 && guest != device {
            require(runtime.link(guest, device)?.is_some(), "a location is no peer of the device")?;
            request.guests.insert(guest);
        }
    }
    Ok(request)
}

/// Stores the address in the parameters, or null if it fails.
pub fn add_allocation(
    runtime: &Runtime,
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: u64,
    parameters: Out<MemAllocNodeParams>,
) -> Result<()> {
    node.set_with(|| {
        let wanted = parameters.get()?;
        parameters.set(MemAllocNodeParams { dptr: 0, ..wanted })?;
        let (node, dptr) =
            runtime.add_allocation_node(graph, &after.array(count)?, request(runtime, &wanted)?)?;
        parameters.set(MemAllocNodeParams { dptr, ..wanted }).map(|()| node)
    })
}

pub fn add_free(
    runtime: &Runtime,
    node: Out<Handle>,
    graph: Handle,
    after: In<Handle>,
    count: u64,
    address: Pointer,
) -> Result<()> {
    node.set_with(|| runtime.add_free_node(graph, &after.array(count)?, address, false))
}

/// The array lasts as long as the node.
pub fn describe(GraphAllocation { request, block }: &GraphAllocation) -> MemAllocNodeParams {
    let (location, access) =
        (Location { kind: Location::DEVICE, id: request.device as i32 }, &request.described_as);
    MemAllocNodeParams {
        pool_props: PoolProps { alloc_type: PINNED, location, ..Default::default() },
        access_descs: if access.is_empty() { 0 } else { access.as_ptr() as u64 },
        access_desc_count: access.len() as u64,
        bytesize: request.len,
        dptr: block.range.start,
    }
}

/// The figure that a `hipGraphMemAttributeType` names.
pub fn figure(attribute: i32) -> Result<PoolFigure> {
    let figures = [PoolFigure::Used, PoolFigure::UsedPeak, PoolFigure::Reserved, PoolFigure::ReservedPeak];
    figures.get(attribute as usize).copied().ok_or_else(|| Status::InvalidValue.because("unknown attribute"))
}
