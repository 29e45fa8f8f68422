//! Buffer resources: where an access through one goes, and whether it is in range.

use crate::Generation;

/// The resource that kernels are given for private memory. Its last word marks it. That word has no format, so
/// no resource through which a program reaches global memory can be mistaken for it.
pub const PRIVATE_RESOURCE: [u32; 4] = [0, 1 << 31, u32::MAX, 0x31c0_0000];

/// Some bits of one word of a resource.
#[derive(Clone, Copy)]
pub struct ResourceField {
    pub word: usize,
    pub from: u32,
    pub bits: u32,
}

/// The resource's `OOB_SELECT` field: what a vector access must satisfy to be in range.
#[derive(Clone, Copy)]
pub enum RangeCheck {
    /// The index is below the number of records, and the access ends within the stride.
    IndexAndOffset = 0,
    /// The index is below the number of records.
    Index = 1,
    /// There are any records.
    NotEmpty = 2,
    /// The records are bytes, and the access ends within them. The scalar offset counts, and the index does not.
    Raw = 3,
}

/// The four scalar words that describe a buffer. Word 0 is the low word of its address, and word 2 its number of
/// records.
#[derive(Clone, Copy)]
pub struct Resource {
    words: [u32; 4],
    generation: Generation,
}

impl Resource {
    pub const BASE_HIGH: ResourceField = ResourceField { word: 1, from: 0, bits: 16 };
    pub const STRIDE: ResourceField = ResourceField { word: 1, from: 16, bits: 14 };
    /// On gfx12, which of the [`STRIDE_SCALES`](Self::STRIDE_SCALES) vector accesses multiply the stride by.
    pub const STRIDE_SCALE: ResourceField = ResourceField { word: 3, from: 18, bits: 2 };
    pub const STRIDE_SCALES: [u8; 4] = [1, 4, 8, 32];
    /// gfx9 has no such field.
    pub const RANGE_CHECK: ResourceField = ResourceField { word: 3, from: 28, bits: 2 };

    /// Zero marks an unbound resource, in which nothing is in range.
    pub fn format(generation: Generation) -> ResourceField {
        match generation {
            // Only its data format counts, and not its number format.
            _ if generation.is_gfx9() => ResourceField { word: 3, from: 15, bits: 4 },
            Generation::Gfx10_3 => ResourceField { word: 3, from: 12, bits: 7 },
            _ => ResourceField { word: 3, from: 12, bits: 6 },
        }
    }

    /// Swizzling, adding the lane's number to the index, and the type, which is zero for a buffer.
    pub fn unsupported(generation: Generation) -> [ResourceField; 3] {
        let swizzle_bits = if generation >= Generation::Gfx11 { 2 } else { 1 };
        [
            ResourceField { word: 1, from: 32 - swizzle_bits, bits: swizzle_bits },
            ResourceField { word: 3, from: 23, bits: 1 },
            ResourceField { word: 3, from: 30, bits: 2 },
        ]
    }

    /// What these words mean to an access by code of this generation, which may or may not have an index.
    pub fn new(generation: Generation, words: [u32; 4], has_index: bool) -> Self {
        let mut resource = Self { words, generation };
        if generation.is_gfx9() {
            let is_structured = has_index && resource.get(Self::STRIDE) != 0;
            let check = if is_structured { RangeCheck::Index } else { RangeCheck::Raw };
            let from = Self::RANGE_CHECK.from;
            resource.words[3] = words[3] & !(3 << from) | (check as u32) << from;
        }
        resource
    }

    fn is_bound(self) -> bool {
        self.get(Self::format(self.generation)) != 0
    }

    fn get(self, field: ResourceField) -> u64 {
        u64::from(self.words[field.word]) >> field.from & ((1 << field.bits) - 1)
    }

    fn base(self) -> u64 {
        self.get(Self::BASE_HIGH) << 32 | u64::from(self.words[0])
    }

    fn records(self) -> u64 {
        self.words[2].into()
    }

    /// Whether vector instructions can use it. With no records nothing is in range, whatever else it says.
    pub fn is_supported(self) -> bool {
        self.records() == 0 || Self::unsupported(self.generation).iter().all(|&field| self.get(field) == 0)
    }

    /// The address of a lane's access, if all its `bytes` are in range.
    pub fn vector_address(self, index: u64, offset: u64, wave_offset: u64, bytes: u32) -> Option<u64> {
        use RangeCheck::*;
        let (records, end) = (self.records(), offset + u64::from(bytes));
        let scale = if self.generation == Generation::Gfx12 { self.get(Self::STRIDE_SCALE) } else { 0 };
        let stride = self.get(Self::STRIDE) * u64::from(Self::STRIDE_SCALES[scale as usize]);
        let in_range = match [IndexAndOffset, Index, NotEmpty, Raw][self.get(Self::RANGE_CHECK) as usize] {
            IndexAndOffset => index < records && end <= stride,
            Index => index < records,
            NotEmpty => records != 0,
            Raw => wave_offset + end <= records,
        };
        (in_range && self.is_bound()).then(|| self.base() + wave_offset + index * stride + offset)
    }

    /// If it is a raw buffer: the address and size of what is in range from a scalar offset on.
    pub fn raw_extent(self, wave_offset: u32) -> Option<(u64, u32)> {
        let is_raw = self.get(Self::RANGE_CHECK) == RangeCheck::Raw as u64 && self.is_bound();
        let size = self.words[2].checked_sub(wave_offset).filter(|_| is_raw && self.is_supported())?;
        Some((self.base() + u64::from(wave_offset), size))
    }

    /// The address of a scalar load, if each of its words starts in the buffer. Such loads look at no field but the
    /// base, the stride and the number of records, and drop the two low bits of the address.
    pub fn scalar_address(self, offset: u64, bytes: u32) -> Option<u64> {
        let last_word = (offset & !3) + u64::from(bytes) - 4;
        (last_word < self.get(Self::STRIDE).max(1) * self.records()).then(|| (self.base() + offset) & !3)
    }
}
