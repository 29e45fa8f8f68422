//! Advice and prefetches for managed memory, and reading them back.

use std::ops::Range;
use std::sync::Arc;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Allocation, AllocationKind, Handle, Runtime};

use super::argument::{In, Out, Pointer, require};
use super::layout::Location;
use super::pointer;

const HOST: i32 = -1;
const NOWHERE: i32 = -2;

fn range_in(runtime: &Runtime, start: Pointer, len: u64) -> Result<(Arc<Allocation>, Range<u64>)> {
    let allocation = pointer::allocation(runtime, start)?;
    require(len > 0 && len <= allocation.range.end - start, "the range is empty or too long")?;
    Ok((allocation, start..start + len))
}

fn check_location(runtime: &Runtime, location: i32) -> Result<()> {
    if location == HOST { Ok(()) } else { runtime.index(location).map(drop) }
}

/// The number that the older calls use for a location. All of the host's NUMA nodes are the host.
pub fn location_id(location: Location) -> Result<i32> {
    match location.kind {
        Location::DEVICE if location.id >= 0 => Ok(location.id),
        2..=4 => Ok(HOST),
        _ => Err(Status::InvalidValue.because("no such location")),
    }
}

/// The numbers are those of `hipMemoryAdvise`, where each setting is followed by its unsetting.
pub fn advise(runtime: &Runtime, start: Pointer, len: u64, advice: i32, location: i32) -> Result<()> {
    require(matches!(advice, 1..=6 | 100 | 101), "unknown advice")?;
    let (allocation, range) = range_in(runtime, start, len)?;
    require(allocation.kind != AllocationKind::Device, "device memory takes no advice")?;
    if matches!(advice, 3 | 5 | 6) {
        check_location(runtime, location)?;
    }
    allocation.advice.change(range, |hints| match advice {
        1 | 2 => hints.read_mostly = advice == 1,
        3 | 4 => hints.preferred_place = (advice == 3).then_some(location),
        5 | 6 => {
            hints.accessed_by.retain(|&other| other != location);
            hints.accessed_by.extend((advice == 5).then_some(location));
        }
        _ => hints.coarse_grained = advice == 100,
    });
    Ok(())
}

pub fn prefetch(runtime: &Runtime, start: Pointer, len: u64, location: i32, stream: Handle) -> Result<()> {
    let (_, (allocation, range)) = (runtime.stream(stream)?, range_in(runtime, start, len)?);
    check_location(runtime, location)?;
    allocation.advice.change(range, |hints| hints.prefetched_to = Some(location));
    Ok(())
}

/// The numbers are those of `hipMemRangeAttribute`. `size` counts the bytes behind `data`.
pub fn attribute(
    runtime: &Runtime,
    data: Out<i32>,
    size: u64,
    attribute: i32,
    start: Pointer,
    len: u64,
) -> Result<()> {
    const MAX_LOCATIONS: u64 = 1 << 16;
    const COHERENCY: i32 = 100;
    let (allocation, range) = range_in(runtime, start, len)?;
    require(allocation.kind == AllocationKind::Managed || attribute == COHERENCY, "not managed memory")?;
    let mut hints = allocation.advice.throughout(range);
    let value = match attribute {
        1 => hints.read_mostly.into(),
        2 => hints.preferred_place.unwrap_or(NOWHERE),
        3 => {
            require(
                size.is_multiple_of(4) && (1..=MAX_LOCATIONS).contains(&(size / 4)),
                "not the size of a list of devices",
            )?;
            // Devices in order, and then the host.
            hints.accessed_by.sort_unstable_by_key(|&location| location.cast_unsigned());
            hints.accessed_by.resize(size as usize / 4, NOWHERE);
            return data.set_all(&hints.accessed_by);
        }
        4 => hints.prefetched_to.unwrap_or(NOWHERE),
        // Device memory is coarse-grained unless it was allocated with a flag.
        COHERENCY if allocation.kind == AllocationKind::Device => (allocation.flags == 0).into(),
        COHERENCY => hints.coarse_grained.into(),
        _ => return Err(Status::InvalidValue.because("unknown range attribute")),
    };
    require(size == 4, "the attribute is four bytes").and_then(|()| data.set(value))
}

/// The arguments that the batched calls share.
pub struct Batch {
    pub starts: In<Pointer>,
    pub sizes: In<u64>,
    pub count: u64,
    pub flags: u64,
    pub stream: Handle,
}

impl Batch {
    /// This is all there is to a discard: it leaves the contents undefined, so the old ones will do.
    pub fn ranges(&self, runtime: &Runtime) -> Result<Vec<(Arc<Allocation>, Range<u64>)>> {
        require(
            self.count > 0 && self.flags == 0 && self.stream != 0,
            "a batch needs a range, a stream and no flags",
        )?;
        runtime.stream(self.stream)?;
        let ranges = self.starts.array(self.count)?.into_iter().zip(self.sizes.array(self.count)?);
        let ranges = ranges.map(|(start, len)| range_in(runtime, start, len)).collect::<Result<Vec<_>>>()?;
        require(ranges.iter().all(|(it, _)| it.kind == AllocationKind::Managed), "not managed memory")
            .map(|()| ranges)
    }

    /// Each location is for the ranges from its index in `firsts` up to the next one's.
    pub fn prefetch(
        &self,
        runtime: &Runtime,
        locations: In<Location>,
        firsts: In<u64>,
        count: u64,
    ) -> Result<()> {
        let (ranges, firsts) = (self.ranges(runtime)?, firsts.array(count)?);
        let is_ordered = firsts.first() == Some(&0) && firsts.is_sorted_by(|a, b| a < b);
        require(
            is_ordered && firsts.last() < Some(&self.count),
            "the indices do not rise from 0 within the batch",
        )?;
        let checked =
            |location| location_id(location).and_then(|id| check_location(runtime, id).map(|()| id));
        let locations = locations.array(count)?.into_iter().map(checked).collect::<Result<Vec<_>>>()?;
        for (index, (allocation, range)) in (0..).zip(ranges) {
            let location = locations[firsts.partition_point(|&first| first <= index) - 1];
            allocation.advice.change(range, |hints| hints.prefetched_to = Some(location));
        }
        Ok(())
    }
}
