//! How a warp holds a matrix, and the product that its tensor cores compute.

use std::fmt;

use lazyhip_isa::ops::Format;

/// Where a warp keeps the words of a matrix. The words are numbered, and each bit of that number is one bit of a
/// thread's lane or of a register's index. Two arrangements of a matrix give those bits the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arrangement {
    /// Lanes that differ only in a bit that is [`COPY`](Self::COPY) have the same words.
    pub lanes: [u8; 5],
    registers: [u8; 5],
}

impl Arrangement {
    pub const COPY: u8 = u8::MAX;

    /// `None` for more than 32 registers.
    pub fn new(lanes: [u8; 5], register_bits: &[u8]) -> Option<Self> {
        let mut registers = [Self::COPY; 5];
        registers.get_mut(..register_bits.len())?.copy_from_slice(register_bits);
        Some(Self { lanes, registers })
    }

    pub fn register_bits(&self) -> &[u8] {
        &self.registers[..self.registers.iter().take_while(|&&bit| bit != Self::COPY).count()]
    }

    pub fn words(&self) -> usize {
        1 << self.register_bits().len()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Relayout {
    pub from: Arrangement,
    pub to: Arrangement,
    /// Whether `to` is an arrangement of NVIDIA's and `from` one of AMD's, and not the other way round.
    pub for_tensor_cores: bool,
}

impl Relayout {
    pub fn inverse(self) -> Self {
        Self { from: self.to, to: self.from, for_tensor_cores: !self.for_tensor_cores }
    }
}

/// PTX's `mma`, which gives eight columns. Each group of four threads has one column of `B`, and one row in every
/// eight of `A` and of the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    /// Of `A` and of `B`.
    pub formats: [Format; 2],
    /// The rows, in eights.
    pub row_groups: u8,
    /// The registers that a thread has of one row of `A`. For `F64` they are twice as wide.
    pub depth: u8,
    pub saturates: bool,
}

impl Mma {
    pub fn words_in_a_register(self) -> usize {
        self.formats[0].bits().div_ceil(32) as usize
    }

    /// Of `A`, of `B` and of the sums.
    pub fn words(self) -> [usize; 3] {
        [self.row_groups * self.depth, self.depth, 2 * self.row_groups]
            .map(|registers| usize::from(registers) * self.words_in_a_register())
    }
}

impl fmt::Display for Mma {
    /// Its shape, as PTX spells it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = 4 * u32::from(self.depth) * (32 / self.formats[0].bits()).max(1);
        write!(f, "m{}n8k{terms}", 8 * self.row_groups)
    }
}
