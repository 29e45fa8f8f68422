//! Writes of values and waits for them, from HIP's arguments and structs.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Handle, Operation, Runtime, ValueBatch};
use lazyhip_core::internal::{Comparison, Condition, Status, ValueAction, ValueRequest};

use super::argument::{In, Pointer, no_flags, require};
use super::layout::BatchMemOpNodeParams;

/// A `hipStreamBatchMemOpParams`: the operation, the address, the value and the flags, a word each, and padding.
pub type BatchEntry = [u64; 6];

const MAX_BATCH: u32 = 256;

fn all_bits(bytes: u64) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

pub fn wait(address: Pointer, bytes: u64, value: u64, flags: u32, mask: u64) -> Result<ValueRequest> {
    let comparisons = [Comparison::AtLeast, Comparison::Equal, Comparison::And, Comparison::Nor];
    let &comparison =
        comparisons.get(flags as usize).ok_or_else(|| Status::InvalidValue.because("unknown comparison"))?;
    let condition = Condition { comparison, value: value & all_bits(bytes), mask: mask & all_bits(bytes) };
    Ok(ValueRequest { address, bytes, action: ValueAction::Wait(condition) })
}

/// AMD's runtime overlooks the flags that it does not know.
pub fn write(address: Pointer, bytes: u64, value: u64, flags: u32) -> ValueRequest {
    const INCREMENT: u32 = 0x1000;
    const DECREMENT: u32 = 0x1001;
    let action = match flags {
        INCREMENT => ValueAction::Add(value & all_bits(bytes)),
        DECREMENT => ValueAction::Add(value.wrapping_neg() & all_bits(bytes)),
        _ => ValueAction::Write(value & all_bits(bytes)),
    };
    ValueRequest { address, bytes, action }
}

/// The numbers are those of `hipStreamBatchMemOpType`.
fn request_of(&[operation, address, value, flags, ..]: &BatchEntry) -> Result<ValueRequest> {
    match operation as u32 {
        1 => wait(address, 4, value, flags as u32, u64::MAX),
        2 => Ok(write(address, 4, value, 0)),
        4 => wait(address, 8, value, flags as u32, u64::MAX),
        5 => Ok(write(address, 8, value, 0)),
        _ => Err(Status::InvalidValue.because("a batch holds only waits and writes")),
    }
}

/// How a captured call reads back as a node. An entry has no room for a mask.
fn entry_of(&ValueRequest { address, bytes, action }: &ValueRequest) -> BatchEntry {
    let (operation, value, flags) = match action {
        ValueAction::Wait(Condition { comparison, value, .. }) => (1, value, comparison as u64),
        ValueAction::Write(value) | ValueAction::Add(value) => (2, value, 0),
    };
    [if bytes == 8 { operation + 3 } else { operation }, address, value, flags, 0, 0]
}

pub fn submit(runtime: &Runtime, stream: Handle, request: ValueRequest) -> Result<()> {
    require(request.address != 0, "the pointer is null")?;
    let described_as = ([entry_of(&request)].into(), 0);
    runtime.submit_values(stream, ValueBatch { requests: [request].into(), described_as })
}

pub fn batch(entries: In<BatchEntry>, count: u32, flags: u32, context: Handle) -> Result<ValueBatch> {
    no_flags(flags)?;
    require((1..=MAX_BATCH).contains(&count), "a batch has from 1 to 256 operations")?;
    let entries = entries.array(count.into())?;
    let requests = entries.iter().map(request_of).collect::<Result<_>>()?;
    Ok(ValueBatch { requests, described_as: (entries.into(), context) })
}

pub fn node(parameters: In<BatchMemOpNodeParams>) -> Result<Operation> {
    let BatchMemOpNodeParams { ctx, count, param_array, flags } = parameters.get()?;
    require(ctx != 0, "the context is null")?;
    // SAFETY: C gave the struct, with its array.
    batch(unsafe { In::nested(param_array) }, count, flags, ctx).map(Operation::Values)
}

/// The array lasts until the node goes or is changed.
pub fn describe(runtime: &Runtime, batch: &ValueBatch) -> Result<BatchMemOpNodeParams> {
    let (entries, context) = &batch.described_as;
    Ok(BatchMemOpNodeParams {
        ctx: if *context == 0 { runtime.context_of(runtime.current_device() as i32)? } else { *context },
        count: entries.len() as u32,
        param_array: entries.as_ptr() as u64,
        flags: 0,
    })
}
