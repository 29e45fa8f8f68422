//! The containers of AMD GPU code: offload bundles, ELF code objects and the targets that they name.

#![forbid(unsafe_code)]

pub mod bundle;
pub mod code_object;
pub mod debug_info;
pub mod format;
pub mod gpu;
pub mod target;
pub mod text;
