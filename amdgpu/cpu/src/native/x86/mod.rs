//! Turns a schedule into machine code, in one pass: `emit` picks each instruction, `allocator` its registers, and
//! `assembler` its bytes.

mod allocator;
mod assembler;
mod emit;
mod memory;
pub mod opcodes;
mod scalar;
mod vector;

pub use emit::emit;
pub use opcodes::Opcode;

/// Whether the processor has what traces need beyond the interpreter's AVX2.
pub fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("f16c");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether it has [`opcodes::DOT_BYTES`], under EVEX or else under VEX.
pub fn has_byte_dot_product(under_evex: bool) -> bool {
    #[cfg(target_arch = "x86_64")]
    return if under_evex {
        is_x86_feature_detected!("avx512vnni")
    } else {
        is_x86_feature_detected!("avxvnni")
    };
    #[cfg(not(target_arch = "x86_64"))]
    (_ = under_evex, false).1
}
