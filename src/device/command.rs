//! The work that a queue takes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use lazyhip_isa::launch::{MultiGrid, Tiling};

use super::{Kernel, Memory, ValueAccess};
use crate::error::{Result, Status};

#[derive(Clone)]
pub enum Command {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    Call(HostCall),
    /// In this order.
    Values(Vec<ValueAccess>),
}

impl Command {
    /// The same command, no longer keeping the memory of a copy or fill allocated.
    pub fn without_owners(mut self) -> Self {
        match &mut self {
            Self::Copy(transfer) => (transfer.to.owner, transfer.from.owner) = (None, None),
            Self::Fill(fill) => fill.to.owner = None,
            Self::Launch(_) | Self::Call(_) | Self::Values(_) => {}
        }
        self
    }

    /// The memory that it keeps allocated.
    pub fn owners(&self) -> impl Iterator<Item = &Arc<dyn Memory>> {
        let (sides, values) = match self {
            Self::Copy(transfer) => ([Some(&transfer.to), Some(&transfer.from)], &[][..]),
            Self::Fill(fill) => ([Some(&fill.to), None], &[][..]),
            Self::Values(values) => ([None; 2], &values[..]),
            Self::Launch(_) | Self::Call(_) => ([None; 2], &[][..]),
        };
        sides
            .into_iter()
            .filter_map(|rows| rows?.owner.as_ref())
            .chain(values.iter().map(|value| &value.owner))
    }

    pub fn refuse_if_unmapped(&self) -> Result<()> {
        let is_mapped = self.owners().all(|memory| memory.is_mapped());
        Status::InvalidValue.unless(is_mapped, "the memory is a graph's, and is not allocated now")
    }
}

/// A function of the host's, which is told how the work before it went. It may block, and call the dynamic loader.
pub type HostCall = Arc<dyn Fn(Result<()>) + Send + Sync>;

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<dyn Kernel>,
    /// The grid in work-items. Where `block` does not divide it, the last blocks are partial.
    pub work_items: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The device's `hipLimitStackSize`.
    pub stack_limit: u32,
    pub cooperative: bool,
    pub multi_grid: Option<Arc<GridShare>>,
    /// The parameters, each at its offset.
    pub arguments: Vec<u8>,
}

/// What a grid shares with the others of a cooperative launch on several devices.
pub struct GridShare {
    pub place: MultiGrid,
    /// Set once one of them has failed. The others may be waiting for it, so a device that can stop them does.
    pub has_failed: Arc<AtomicBool>,
}

impl Launch {
    pub fn tiling(&self) -> Tiling {
        Tiling { work_items: self.work_items, block: self.block }
    }
}

/// A box of bytes: `depth` slices of `height` rows of `width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl Extent {
    pub fn linear(len: u64) -> Self {
        Self { width: len, height: 1, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }

    pub fn is_linear(self) -> bool {
        self.height == 1 && self.depth == 1
    }
}

/// Where the rows of an [`Extent`] lie.
#[derive(Clone)]
pub struct Rows {
    pub address: u64,
    pub pitch: u64,
    /// A multiple of `pitch`.
    pub slice_pitch: u64,
    /// Keeps the rows allocated until the command has run. Ordinary host memory has none.
    pub owner: Option<Arc<dyn Memory>>,
}

impl Rows {
    /// The address of a row, counted through all slices.
    pub fn row(&self, extent: Extent, row: u64) -> u64 {
        self.address + row / extent.height * self.slice_pitch + row % extent.height * self.pitch
    }

    /// The distance from the first byte of an extent that is not empty to just past its last.
    pub fn span(&self, extent: Extent) -> Option<u64> {
        let slices = (extent.depth - 1).checked_mul(self.slice_pitch)?;
        (extent.height - 1).checked_mul(self.pitch)?.checked_add(slices)?.checked_add(extent.width)
    }
}

#[derive(Clone)]
pub struct Transfer {
    pub to: Rows,
    pub from: Rows,
    pub extent: Extent,
}

impl Transfer {
    /// One run of bytes, which the command does not keep allocated.
    pub fn linear(to: u64, from: u64, len: u64) -> Self {
        let row = |address| Rows { address, pitch: 0, slice_pitch: 0, owner: None };
        Self { to: row(to), from: row(from), extent: Extent::linear(len) }
    }
}

#[derive(Clone)]
pub struct Fill {
    pub to: Rows,
    /// The width is a multiple of `element_bytes`.
    pub extent: Extent,
    pub value: u32,
    /// 1, 2 or 4.
    pub element_bytes: u32,
}
