//! What the shared library and the command line are built on. It changes without notice.

use crate::backend;
pub use crate::backend::Precompiler;
pub use crate::backend::amd::Dim3;
pub use crate::backend::amd::layout::{DevicePropR0000, DevicePropR0600};
pub use crate::backend::candidates as candidate_backends;
pub use crate::config::{kernel_timeout, misspelt, named_gpu, switch, variable};
pub use crate::device::{Backing, Extent, Link, MAX_BLOCK_THREADS, MemoryKind, Properties, Protection};
pub use crate::device::{Comparison, Condition, ValueAction, ValueRequest};
pub use crate::error::Status;
pub use crate::lifecycle::reentry;
pub use crate::log::{debug, notice};
pub use crate::observe::{CHECK_FAILED, prepare_check_report, prepare_trace};
pub use crate::os::library::shadowed_symbol;
pub use crate::os::panic::{catch_panic, contain_panic};
pub use crate::os::probe::is_unreadable;
pub use crate::plugin::{raw, whole_bundle as embedded_bundle};
pub use crate::process::on_unload_or_exit;
pub use crate::registry::FatBinaryWrapper;

pub mod amd {
    pub use crate::backend::amd::survey::*;
    pub use crate::backend::amd::{Runtime, at_shutdown, has_shut_down};
}

pub mod hip {
    pub use crate::abi::Abi;
    pub use crate::handle::{Handle, new_handle};
    pub use crate::hip::*;
    pub use crate::registry::image_at;
    pub use crate::runtime::*;
    pub use lazyhip_isa::launch::Tiling;
    pub use lazyhip_isa::ops::{CYCLES_HZ, REAL_TIME_HZ};

    pub mod registry {
        pub use crate::hip::registration::*;
        pub use crate::registry::{Symbol, SymbolKind};
    }
}

/// For the stand-in for AMD's HSA library, which runs the executor as the CPU device does.
pub mod virtual_gpu {
    pub use crate::backend::cpu::Settings;
    pub use crate::log::fault;
    pub use crate::os::memory_limits::SystemMemory;
    pub use crate::os::monotonic_nanoseconds;
    pub use crate::os::panic::contain_panic;
    pub use crate::os::probe::is_unwritable;
    pub use crate::os::sync::Mutex;
    pub use crate::os::thread::Thread;
}

pub mod observe {
    pub use crate::observe::*;
}

/// Checks the variables that the core reads. It starts nothing and creates nothing.
pub fn check_variables() -> crate::Result<()> {
    backend::candidates()?;
    named_gpu()?;
    backend::cpu::Settings::from_variables()?;
    switch("LAZYHIP_NO_COOPERATIVE")?;
    backend::nvidia::check_variables()?;
    hip::Abi::named()?;
    observe::check_variables()
}
