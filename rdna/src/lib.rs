//! AMD GPU code: its containers, its instructions, and ways to run it without an AMD GPU.

pub mod bundle;
pub mod code_object;
pub mod cpu;
pub mod format;
pub mod isa;
pub mod launch;
pub mod ops;
pub mod pages;
pub mod ptx;
pub mod services;
pub mod target;
