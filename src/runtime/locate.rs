//! From a copy or fill as the program asked for it to a command whose every byte has been checked.

use std::ops::Range;
use std::sync::Arc;

use lazyhip_cpu::check::Touch;
use lazyhip_cpu::pages::{Claims, Pages};

use super::memory::{Allocation, AllocationKind};
use super::{CopyRequest, FillRequest, Runtime, Side};
use crate::device::{Command, Extent, Fill, Memory, Protection, Rows, Transfer};
use crate::error::{Error, Result, Status};
use crate::observe::check::checks;
use crate::os::memory::PAGE;
use crate::os::probe::{self, Access};

/// The allocation that holds one side of a copy. Ordinary host memory has none.
type Located = Option<Arc<Allocation>>;

/// The same bytes as one run, if no side has gaps.
fn flattened(extent: Extent, sides: &[&Rows]) -> Extent {
    let len = extent.width * extent.height * extent.depth;
    if sides.iter().all(|rows| rows.span(extent) == Some(len)) { Extent::linear(len) } else { extent }
}

/// Ranges that cover the rows, and no page that the rows leave out. A gap of less than a page holds no whole one.
fn runs(rows: &Rows, extent: Extent) -> impl ExactSizeIterator<Item = Range<u64>> {
    let is_dense = |count: u64, len: u64, pitch: u64| count == 1 || pitch.saturating_sub(len) < PAGE as u64;
    let Extent { mut width, mut height, mut depth } = extent;
    if is_dense(height, width, rows.pitch) {
        (width, height) = ((height - 1) * rows.pitch + width, 1);
        if is_dense(depth, width, rows.slice_pitch) {
            (width, depth) = ((depth - 1) * rows.slice_pitch + width, 1);
        }
    }
    let run = move |index| rows.row(Extent { width, height, depth }, index as u64);
    (0..(height * depth) as usize).map(run).map(move |start| start..start + width)
}

impl Memory for Pages {
    fn address(&self) -> u64 {
        Pages::address(self)
    }
}

/// Checks rows that no allocation holds, and gives what keeps them mapped unless that is up to the host.
fn check_unallocated(
    rows: &Rows,
    extent: Extent,
    span: u64,
    access: Access,
) -> Result<Option<Arc<dyn Memory>>> {
    let range = rows.address..rows.address + span;
    // Held throughout, or the probe could take pages that a device has just mapped for the host's.
    let claims = Claims::settled_in(&range);
    // A wild height makes billions of rows, which end where nothing is.
    let last = range.end - 1..range.end;
    let has_end = || probe::allows(&last, std::iter::once(last.clone()), Access::Read);
    let is_clear =
        !claims.overlap(&range) || has_end() && !runs(rows, extent).any(|run| claims.overlap(&run));
    if is_clear && probe::allows(&range, runs(rows, extent), access) {
        return Ok(None);
    }
    // A kernel can hand out the address of a variable that was never looked up, or of what its `malloc` gave.
    let pages = claims.pages_holding(&range).ok_or_else(|| {
        let need = if access == Access::Write { "written" } else { "read" };
        Status::InvalidValue.because(format!(
            "{span} bytes at {:#x} are neither allocated nor host memory that can be {need}",
            range.start
        ))
    })?;
    Ok(Some(Arc::new(pages)))
}

impl Runtime {
    /// A side's rows, and the allocation that holds them all, unless they are ordinary host memory.
    fn locate(&self, side: &Side, extent: Extent, access: Access) -> Result<(Rows, Located)> {
        let mut rows = side.rows(extent)?;
        let span = rows.span(extent).expect("`rows` has checked it");
        let bytes = rows.address..rows.address + span;
        let refused = |_: &Error| {
            let touch = if access == Access::Write { Touch::Write } else { Touch::Read };
            checks().inspect(|checks| checks.refused(touch, bytes.clone()));
        };
        let allocation = match self.allocation_for_work(side.base) {
            Some(allocation) if allocation.is_mapping() => {
                let need = if access == Access::Write { Protection::ReadWrite } else { Protection::Read };
                rows.owner = Some(self.hold_mappings(bytes, need)?);
                return Ok((rows, Some(allocation)));
            }
            Some(allocation) if rows.address + span <= allocation.range.end => Some(allocation),
            // Host memory goes on beyond the part that was registered.
            Some(allocation) if allocation.kind != AllocationKind::Registered => {
                let (start, size) = (allocation.range.start, allocation.size());
                let message = format!(
                    "{span} bytes at {:#x} run past the allocation of {size} at {start:#x}",
                    rows.address
                );
                return Err(Status::InvalidValue.because(message)).inspect_err(refused);
            }
            _ => None,
        };
        rows.owner = match &allocation {
            Some(allocation) => Some(Arc::clone(&allocation.memory)),
            None => check_unallocated(&rows, extent, span, access).inspect_err(refused)?,
        };
        Ok((rows, allocation))
    }

    /// The command, unless there is nothing to do, and the allocations that it copies to and from.
    pub(super) fn check_copy(&self, request: &CopyRequest) -> Result<Option<(Command, [Located; 2])>> {
        if self.abi.is_at_least(6, 1) {
            request.kind.check()?;
        }
        if request.extent.is_empty() {
            return Ok(None);
        }
        let (to, target) = self.locate(&request.to, request.extent, Access::Write)?;
        let (from, source) = self.locate(&request.from, request.extent, Access::Read)?;
        let extent = flattened(request.extent, &[&to, &from]);
        Ok(Some((Command::Copy(Transfer { to, from, extent }), [target, source])))
    }

    /// The command, unless there is nothing to do, and the allocation that it fills.
    pub(super) fn check_fill(&self, request: &FillRequest) -> Result<Option<(Command, Arc<Allocation>)>> {
        let &FillRequest { extent, value, element_bytes, .. } = request;
        if extent.is_empty() {
            return Ok(None);
        }
        Status::InvalidValue.unless(matches!(element_bytes, 1 | 2 | 4), "an element is 1, 2 or 4 bytes")?;
        Status::InvalidValue.unless(
            extent.is_linear() || request.to.pitch >= extent.width,
            "the pitch is less than the width",
        )?;
        let (to, allocation) = self.locate(&request.to, extent, Access::Write)?;
        let allocation = allocation.ok_or_else(|| {
            Status::InvalidValue.because("only memory that a device can reach can be filled")
        })?;
        let extent = flattened(extent, &[&to]);
        Ok(Some((Command::Fill(Fill { to, extent, value, element_bytes }), allocation)))
    }
}
