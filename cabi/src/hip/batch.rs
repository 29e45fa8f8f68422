//! Batches of copies. HIP promises no order within one, and they run in the order given.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{CopyKind, CopyRequest, Handle, Runtime, Side, Timing};
use lazyhip_core::internal::{Extent, Status};

use super::argument::{In, Out, Pointer, require};
use super::copy::{checked_pitches, run};
use super::dispatch::unsupported;
use super::layout::{CopyAttributes, CopyOperand, CuboidOperation};

/// Of `hipMemcpySrcAccessOrder`.
const IN_STREAM_ORDER: i32 = 1;
const DURING_THE_CALL: i32 = 2;
const IN_ANY_ORDER: i32 = 3;
/// Of `hipMemcpyFlags`, those that are only hints.
const HINTS: u32 = 0x1 | 0x100;
/// Of `hipMemcpy3DOperandType`.
const POINTER: i32 = 1;
const ARRAY: i32 = 2;

pub struct Item {
    request: CopyRequest,
    /// Whether the program may change the source as soon as the call returns.
    is_read_at_once: bool,
}

impl Item {
    fn new(request: CopyRequest, source_order: i32, flags: u32) -> Result<Self> {
        require(!request.extent.is_empty(), "a copy in the batch is empty")?;
        require(
            (IN_STREAM_ORDER..=IN_ANY_ORDER).contains(&source_order),
            "unknown order of access to a source",
        )?;
        require(flags & !HINTS == 0, "unknown flags for a copy")?;
        Ok(Self { request, is_read_at_once: source_order == DURING_THE_CALL })
    }
}

/// Each of `attributes` holds from the copy that `firsts` gives for it, until the next does.
pub fn linear(
    [targets, sources]: [In<Pointer>; 2],
    sizes: In<u64>,
    count: u64,
    (attributes, firsts, attribute_count): (In<CopyAttributes>, In<u64>, u64),
) -> Result<Vec<Result<Item>>> {
    let (targets, sources, sizes) = (targets.array(count)?, sources.array(count)?, sizes.array(count)?);
    require(attribute_count <= count, "more attributes than copies")?;
    let (attributes, firsts) = (attributes.array(attribute_count)?, firsts.array(attribute_count)?);
    let covers_all = firsts.first().is_none_or(|&first| first == 0) && firsts.last() < Some(&count);
    require(covers_all && firsts.is_sorted_by(|a, b| a < b), "the attributes' indices must rise from 0")?;
    let item = |index: usize| {
        let latest = firsts.partition_point(|&first| first <= index as u64).checked_sub(1);
        let (order, flags) =
            latest.map_or((IN_STREAM_ORDER, 0), |at| (attributes[at].src_access_order, attributes[at].flags));
        Item::new(
            CopyRequest::linear(targets[index], sources[index], sizes[index], CopyKind::DEFAULT),
            order,
            flags,
        )
    };
    Ok((0..sizes.len()).map(item).collect())
}

/// Between pointers an element is a byte. A length or height of zero is the extent's.
fn side(operand: CopyOperand, extent: Extent) -> Result<Side> {
    if operand.kind == ARRAY {
        return Err(unsupported("copying arrays"));
    }
    require(operand.kind == POINTER, "unknown type of operand")?;
    let or_packed = |given: u64, len: u64| if given == 0 { len } else { given };
    let side = Side::pitched(operand.ptr, or_packed(operand.row_length, extent.width), extent);
    Ok(Side { rows_per_slice: or_packed(operand.layer_height, extent.height), ..side })
}

pub fn cuboids(operations: In<CuboidOperation>, count: u64) -> Result<Vec<Result<Item>>> {
    let item = |CuboidOperation { src, dst, extent, src_access_order, flags }| {
        let extent = Extent::from(extent);
        let request =
            CopyRequest { to: side(dst, extent)?, from: side(src, extent)?, extent, kind: CopyKind::DEFAULT };
        Item::new(checked_pitches(Status::InvalidPitchValue, request)?, src_access_order, flags)
    };
    Ok(operations.array(count)?.into_iter().map(item).collect())
}

/// Nothing is copied unless every item is valid. `failed` gets the index of the first that is not, or else all ones.
pub fn submit(
    runtime: &Runtime,
    items: Result<Vec<Result<Item>>>,
    failed: Out<u64>,
    stream: Handle,
) -> Result<()> {
    failed.offer(u64::MAX);
    runtime.stream_by_plain_handle(stream)?;
    let mut valid = Vec::new();
    for (index, item) in (0..).zip(items?) {
        let checked = item.and_then(|item| runtime.validate_copy(&item.request).map(|()| item));
        valid.push(checked.inspect_err(|_| failed.offer(index))?);
    }
    require(!valid.is_empty(), "the batch is empty")?;
    for (index, item) in (0..).zip(&valid) {
        run(runtime, item.request, Timing::Async(stream)).inspect_err(|_| failed.offer(index))?;
    }
    if valid.iter().any(|item| item.is_read_at_once) { runtime.synchronize_stream(stream) } else { Ok(()) }
}
