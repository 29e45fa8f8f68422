//! The attributes of streams, and their masks of compute units.

use std::sync::atomic::Ordering::Relaxed;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, Runtime};

use super::argument::{In, Out, require};

const SYNCHRONIZATION_POLICY: i32 = 3;
const PRIORITY: i32 = 8;

/// Each of these attributes is an `int` at the start of the value's union.
pub fn get(runtime: &Runtime, stream: Handle, attribute: i32) -> Result<i32> {
    let stream = runtime.stream_by_plain_handle(stream)?;
    match attribute {
        SYNCHRONIZATION_POLICY => Ok(stream.synchronization_policy.load(Relaxed)),
        PRIORITY => Ok(stream.priority),
        _ => Err(Status::InvalidValue.because("streams have no such attribute")),
    }
}

pub fn set(runtime: &Runtime, stream: Handle, attribute: i32, value: In<i32>) -> Result<()> {
    let (policy, stream) = (value.get()?, runtime.stream_by_plain_handle(stream)?);
    runtime.refuse_wait_in_capture(&stream)?;
    require(attribute == SYNCHRONIZATION_POLICY, "only a stream's synchronisation policy can be set")?;
    require((1..=4).contains(&policy), "unknown synchronisation policy")?;
    stream.synchronization_policy.store(policy, Relaxed);
    Ok(())
}

/// A stream keeps the priority that it was created with.
pub fn copy(runtime: &Runtime, to: Handle, from: Handle) -> Result<()> {
    let policy = get(runtime, from, SYNCHRONIZATION_POLICY)?;
    runtime.stream_by_plain_handle(to)?.synchronization_policy.store(policy, Relaxed);
    Ok(())
}

pub fn create_with_mask(runtime: &Runtime, stream: Out<Handle>, words: u32, mask: In<u32>) -> Result<()> {
    Status::InvalidHandle.unless(!stream.is_null(), "a pointer is null")?;
    require(words > 0, "the mask is empty")?;
    stream.set(runtime.create_masked_stream(mask.array(words.into())?)?)
}

pub fn get_mask(runtime: &Runtime, stream: Handle, room: u32, out: Out<u32>) -> Result<()> {
    require(!out.is_null(), "a pointer is null")?;
    let mask = runtime.compute_unit_mask(stream)?;
    require(mask.len() <= room as usize, "the mask has no room for all compute units")?;
    out.set_all(&mask)
}
