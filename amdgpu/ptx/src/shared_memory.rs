//! The shared memory that a launch asks CUDA for.

/// AMD's hardware allocates shared memory in these units, and a workgroup can use all that it gets.
const GRANULE: u32 = 512;
/// As wide as the widest load.
pub(super) const ZERO_CELL_BYTES: u32 = 16;

/// Limits that a launch keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bounds {
    /// The most threads that a workgroup has on each axis.
    pub block: [u32; 3],
    /// The least shared memory that it gets.
    pub shared_bytes: u32,
}

impl Bounds {
    /// For a workgroup of this size, with `bytes` of static and dynamic shared memory.
    pub fn of(block: [u32; 3], bytes: u32) -> Self {
        Self { block, shared_bytes: shared_allocation(bytes, false) }
    }

    /// Whether every launch that keeps to `other` also keeps to these.
    pub fn cover(self, other: Self) -> bool {
        self.shared_bytes <= other.shared_bytes && (0..3).all(|axis| other.block[axis] <= self.block[axis])
    }
}

/// The bytes to ask for, for a workgroup with `bytes` of static and dynamic shared memory, in a translation
/// with or without a [zero cell](super::Options::zero_cell).
pub fn shared_allocation(bytes: u32, zero_cell: bool) -> u32 {
    let cell = if zero_cell { ZERO_CELL_BYTES } else { 0 };
    bytes.checked_next_multiple_of(GRANULE).map_or(u32::MAX, |whole| whole + cell)
}
