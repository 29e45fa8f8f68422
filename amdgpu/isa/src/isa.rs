//! The target as a value: all that decides how a kernel's bytes are decoded and what they then do.

use lazyhip_object::code_object::{CodeObject, Kernel, KernelDescriptor};
use lazyhip_object::target::Generation;

/// The number of lanes in a wave, which is chosen when a kernel is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    Wave32,
    Wave64,
}

impl WaveSize {
    /// What compilers choose for this generation unless they are told otherwise.
    pub const fn default_for(generation: Generation) -> Self {
        if generation.is_gfx9() { Self::Wave64 } else { Self::Wave32 }
    }

    pub const fn lanes(self) -> usize {
        32 * self.mask_words() as usize
    }

    /// How many scalar registers a lane mask takes.
    pub const fn mask_words(self) -> u16 {
        match self {
            Self::Wave32 => 1,
            Self::Wave64 => 2,
        }
    }

    /// The lane mask that has every lane.
    pub const fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }
}

/// The compiler's choices that change what instructions do. `xnack` is not among them: it only decides which code a
/// device loads, and stays in the [`Target`](lazyhip_object::target::Target).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// `-mcumode`: all the waves of a workgroup run on one compute unit, and so share its cache.
    pub cu_mode: bool,
    /// A load into half a register clears the other half, because error correction writes whole words. Tensile
    /// relies on that wherever the target allows `sramecc`, and compilers rely on the opposite everywhere else.
    pub sramecc: bool,
    /// The vector register that CDNA's accumulator register `a0` stands for. It is at most 256.
    pub first_accumulator: u16,
}

/// The instruction set that some code was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa {
    pub generation: Generation,
    pub wave_size: WaveSize,
    pub features: Features,
}

impl Isa {
    /// What compilers choose for this generation unless they are told otherwise.
    pub const fn default_for(generation: Generation) -> Self {
        Self {
            generation,
            wave_size: WaveSize::default_for(generation),
            features: Features { cu_mode: false, sramecc: false, first_accumulator: 256 },
        }
    }

    /// Whether every load and store of global memory that is atomic for more than its wave is `coherent`.
    pub const fn marks_atomics(self) -> bool {
        matches!(self.generation, Generation::Gfx942 | Generation::Gfx950)
    }

    /// That of a kernel and of all that it calls, or `None` if its generation cannot be decoded.
    pub fn of_kernel(object: &CodeObject, kernel: &Kernel) -> Option<Self> {
        const WGP_MODE: u32 = 1 << 29;
        let descriptor = &kernel.descriptor;
        let generation = object.target().generation()?;
        let is_wave32 = descriptor.is_wave32() && !generation.is_gfx9();
        Some(Self {
            generation,
            wave_size: if is_wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 },
            features: Features {
                cu_mode: descriptor.compute_pgm_rsrc1 & WGP_MODE == 0,
                sramecc: object.target().allows_sramecc(),
                first_accumulator: first_accumulator(generation, descriptor),
            },
        })
    }

    /// That of the function that starts at `entry`. Only kernels record their wave size, so any other function is
    /// taken to have been compiled like the object's first kernel.
    pub fn of_function(object: &CodeObject, entry: u64) -> Option<Self> {
        let kernels = object.kernels();
        match kernels.iter().find(|kernel| kernel.entry == entry).or(kernels.first()) {
            Some(kernel) => Self::of_kernel(object, kernel),
            None => object.target().generation().map(Self::default_for),
        }
    }
}

/// From gfx90a on, the descriptor divides one file between the two kinds of register. gfx908 has two files of one size.
fn first_accumulator(generation: Generation, descriptor: &KernelDescriptor) -> u16 {
    let groups = match generation {
        Generation::Gfx908 => descriptor.compute_pgm_rsrc1,
        Generation::Gfx90a | Generation::Gfx942 | Generation::Gfx950 => descriptor.compute_pgm_rsrc3,
        _ => return 256,
    };
    4 * ((groups & 63) as u16 + 1)
}
