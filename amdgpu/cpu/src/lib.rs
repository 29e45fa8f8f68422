//! Runs AMD GPU kernels on the CPU. It starts no thread: whoever calls [`Dispatch::run_slice`] does the work.
//!
//! | From the outside in | |
//! |---|---|
//! | `dispatch` | hands a grid's workgroups (HIP's thread blocks) to host threads |
//! | `residency` | parks the workgroups that wait or run long, and says when more may start |
//! | `batch` | the workgroups that one host thread runs together, with their shared memory and barriers |
//! | `wave_group`, `interpreter`, `wave_pcs` | 256 lanes, whose waves run in lockstep while they take the same branches |
//! | `vectors`, `source` | their vector registers, as rows of lanes or in a compact form |
//! | `program`, `step` | their code, in *steps*: each is a pointer to a handler function, with its operands |
//! | `compile`, `simplify`, `liveness`, `fuse`, `select` | how steps are made, at a function's first call |
//! | `arithmetic`, `memory`, `cross_lane`, `matrix`, `special` | the handlers |
//! | `native` | compiles the paths that run often to x86 code, for one wave at a time |
//! | [`check`] | finds a kernel's mistakes, if its address space asks for that |
//!
//! A wave group is eight *subwaves* of 32 lanes. It pays for one indirect call per operation, not eight, and its
//! subwaves' scalars fill one SIMD vector. A wave of 32 lanes is one subwave. A wave of 64 is two, the first with an
//! even number, which always run together and have equal copies of every scalar. Each takes its own word of a lane
//! mask, so the same handlers serve both sizes.
//!
//! Machine code is untrusted. Register numbers are checked when it is compiled, and every address when
//! it is used. Only [`check`] looks further at accesses to memory that the kernel may touch.

mod address_space;
mod allocation;
mod arithmetic;
mod batch;
pub mod check;
mod compile;
mod context;
mod cross_lane;
mod dispatch;
mod fault;
mod float_environment;
mod fuse;
mod grid;
mod interpreter;
mod launch_memory;
mod layout;
mod liveness;
mod matrix;
mod memory;
mod module;
mod native;
pub mod pages;
mod program;
mod range_set;
mod reach;
mod residency;
mod select;
mod services;
mod simd;
mod simplify;
mod source;
mod special;
mod step;
mod timeout;
mod vectors;
mod wave_group;
mod wave_pcs;

pub use address_space::AddressSpace;
pub use dispatch::{Dispatch, SliceOutcome, set_worker_count};
pub use fault::{Fault, FaultKind};
pub use launch_memory::RawLaunch;
pub use lazyhip_isa::launch::Launch;
pub use module::{Kernel, Module};
pub use native::{NativeMode, set_native_mode};
pub use reach::{MAX_DEVICES, Reach};
pub use residency::{BLOCKS_PER_WORKER, THREADS_PER_WORKER};
pub use simd::{SimdLevel, set_simd_level, simd_level};
pub use timeout::set_kernel_timeout;

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// The lanes of a subwave.
const LANES: usize = 32;

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read_lock<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write_lock<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
fn joined(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The positions of the set bits, lowest first.
#[inline(always)]
fn members(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The members of a set of a wave group's subwaves.
#[inline(always)]
fn subwaves_in(set: u32) -> impl Iterator<Item = usize> {
    members(set & 0xff).map(|subwave| subwave % wave_group::SUBWAVES)
}

/// The lowest of a set of subwaves, or 0 if it is empty.
#[inline(always)]
fn first_subwave(set: u32) -> usize {
    set.trailing_zeros() as usize % wave_group::SUBWAVES
}
