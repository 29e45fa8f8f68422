//! The decoder, the operations and the CPU executor, judged from outside.

mod check;
mod control;
mod decoder;
mod device;
mod embedded;
mod footprint;
mod function_ends;
mod gfx9;
mod hostile;
mod instructions;
mod llvm;
mod native;
mod random_code;
mod random_program;
mod rdna;
mod residency;
mod shortcuts;
mod wave_size;

use lazyhip_isa::{Generation, Isa, WaveSize};

/// What the machine code in these tests is written for.
const ISA: Isa = Isa::default_for(Generation::Gfx10_3);
const WAVE_SIZES: [WaveSize; 2] = [WaveSize::Wave32, WaveSize::Wave64];
