//! Loads, stores and atomics. No address is used before it is known to lie in memory of the kernel's.
//!
//! `lane` defines them all, one lane at a time. `route` checks a whole gang at once where its lanes stay
//! within one allocation, and `chunks`, `private` and `atomic` then move its data as vectors.

mod atomic;
mod chunks;
mod lane;
mod private;
mod route;
mod scalar;

use super::program::Step;
use super::simd::SimdLevel;
use crate::cpu::gang::OWN_SCALAR;
use crate::ops::{Address, AtomicFunction, Op, Type, Value, Width};
use chunks::{Load, LoadCoherent, Store};
use route::Routed;

/// The step for a memory operation. Its first source is what varies between the lanes of the address.
pub fn step(level: SimdLevel, op: Op) -> Step {
    let (run, register, address) = match op {
        Op::Load { dst, address, .. } if !dst.is_vector() => {
            let sources = if let Address::Global { base, offset, .. } = address {
                [base, offset]
            } else {
                [Value::ZERO; 2]
            };
            return Step::new(level.handler::<scalar::Load>(), dst, &sources);
        }
        Op::Load { dst, address, coherent: true, width: Width::Words(1) } => {
            (level.handler::<Routed<LoadCoherent<1>>>(), dst, address)
        }
        Op::Load { dst, address, coherent: true, width: Width::Words(2) } => {
            (level.handler::<Routed<LoadCoherent<2>>>(), dst, address)
        }
        Op::Load { dst, address, coherent: true, .. } => (lane::run as _, dst, address),
        Op::Load { dst, width, address, .. } => {
            let run = match width {
                Width::U8 => level.handler::<Routed<Load<u8, 1>>>(),
                Width::I8 => level.handler::<Routed<Load<i8, 1>>>(),
                Width::U16 => level.handler::<Routed<Load<u16, 1>>>(),
                Width::I16 => level.handler::<Routed<Load<i16, 1>>>(),
                Width::Words(1) => level.handler::<Routed<Load<u32, 1>>>(),
                Width::Words(2) => level.handler::<Routed<Load<u32, 2>>>(),
                Width::Words(3) => level.handler::<Routed<Load<u32, 3>>>(),
                Width::Words(_) => level.handler::<Routed<Load<u32, 4>>>(),
            };
            (run, dst, address)
        }
        Op::Store { source, width, address } => {
            let run = match width {
                Width::U8 | Width::I8 => level.handler::<Routed<Store<u8, 1>>>(),
                Width::U16 | Width::I16 => level.handler::<Routed<Store<u16, 1>>>(),
                Width::Words(1) => level.handler::<Routed<Store<u32, 1>>>(),
                Width::Words(2) => level.handler::<Routed<Store<u32, 2>>>(),
                Width::Words(3) => level.handler::<Routed<Store<u32, 3>>>(),
                Width::Words(_) => level.handler::<Routed<Store<u32, 4>>>(),
            };
            (run, source, address)
        }
        Op::Atomic {
            function: AtomicFunction::Add,
            ty: Type::U32,
            address,
            data: Value::Register(data),
            ..
        } => (level.handler::<Routed<atomic::AddWords>>(), data, address),
        Op::Atomic { address, .. } => (lane::run as _, OWN_SCALAR, address),
        _ => unreachable!("{op:?} is not a memory operation"),
    };
    let varying: Value = match address {
        Address::Flat { pointer, .. } => pointer.into(),
        Address::Global { base, .. } if base.is_vector() => base,
        Address::Global { offset, .. }
        | Address::Shared { offset, .. }
        | Address::Private { offset, .. }
        | Address::Buffer { offset, .. } => offset,
    };
    Step::new(run, register, &[varying])
}

#[inline(always)]
fn host(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}
