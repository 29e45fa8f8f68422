//! Loads, stores and atomics. No address is used before it is known to lie in memory that the kernel may touch.
//!
//! `lane` defines them all, one lane at a time. `route` checks a whole wave group at once where its lanes stay
//! within one allocation, and `load`, `store`, `private` and `atomic` then move its data as vectors.

mod atomic;
mod chunks;
mod lane;
mod load;
mod private;
mod route;
mod scalar;
mod store;
mod words;

use super::simd::SimdLevel;
use super::step::Step;
use crate::address_space::Region;
use crate::context::Context;
use crate::wave_group::EXTRA_SCALAR;
pub use lane::{read, write};
use lazyhip_isa::ops::{Address, AtomicFunction, Op, Type, Value, Width};
use load::{Load, LoadCoherent};
use route::Routed;
use store::Store;

/// How an address is made of a step's sources. The first is what varies between the lanes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Addressing {
    /// A word, from the scalar base that is the second source.
    #[default]
    Offset,
    /// Two words.
    Pointer,
    Flat,
    Shared,
    Private,
    /// The second and fourth sources are the halves of the resource, and the third is the wave's offset.
    Buffer,
    /// A buffer with an index, or a scalar load from one. It has no fast path.
    Other,
}

/// What the fast paths need of a memory operation.
#[derive(Clone, Copy, Default)]
pub struct Site {
    displacement: i32,
    addressing: Addressing,
    /// Whether it is a store or an atomic.
    writes: bool,
    /// Picks a slot in the context's cache of regions.
    number: u8,
}

impl Site {
    /// The global memory that it has just touched, as far as the context remembers.
    pub fn last_region(self, context: &Context) -> Option<Region> {
        (!matches!(self.addressing, Addressing::Shared | Addressing::Private))
            .then(|| context.last_region(self.number))
    }
}

/// The step for a memory operation. `sites` counts those that may touch global memory.
pub fn step(level: SimdLevel, op: Op, sites: &mut u8) -> Step {
    let (run, register, address) = match op {
        Op::Load { dst, address, width, coherent } if !dst.is_vector() => {
            let quick = match (address, width, coherent) {
                (Address::Global { .. }, Width::Words(1), false) => level.vector_handler::<scalar::Load<1>>(),
                (Address::Global { .. }, Width::Words(2), false) => level.vector_handler::<scalar::Load<2>>(),
                (Address::Global { .. }, Width::Words(3), false) => level.vector_handler::<scalar::Load<3>>(),
                (Address::Global { .. }, Width::Words(4), false) => level.vector_handler::<scalar::Load<4>>(),
                (Address::Global { .. }, Width::Words(8), false) => level.vector_handler::<scalar::Load<8>>(),
                (Address::Global { .. }, Width::Words(16), false) => {
                    level.vector_handler::<scalar::Load<16>>()
                }
                _ => None,
            };
            (quick.unwrap_or(scalar::wave_by_wave), dst, address)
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
        Op::Store { source, width, address, .. } => {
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
        Op::Atomic { address, .. } => (lane::run as _, EXTRA_SCALAR, address),
        _ => unreachable!("{op:?} is not a memory operation"),
    };
    let only = |varying: Value| [varying, Value::ZERO, Value::ZERO, Value::ZERO];
    let (addressing, sources, displacement) = match address {
        Address::Global { base, displacement, .. } if base.is_vector() => {
            (Addressing::Pointer, only(base), displacement)
        }
        Address::Global { base, offset, displacement } => {
            (Addressing::Offset, [offset, base, Value::ZERO, Value::ZERO], displacement)
        }
        Address::Flat { pointer, displacement } => (Addressing::Flat, only(pointer.into()), displacement),
        Address::Shared { offset, displacement } => (Addressing::Shared, only(offset), displacement as i32),
        Address::Private { offset, displacement } => (Addressing::Private, only(offset), displacement),
        Address::Buffer { resource, offset, wave_offset, displacement, .. } => {
            let addressing =
                if address.may_be_private_buffer() { Addressing::Buffer } else { Addressing::Other };
            (addressing, [offset, resource.into(), wave_offset, resource.plus(2).into()], displacement as i32)
        }
    };
    *sites = sites.wrapping_add(matches!(address, Address::Global { .. } | Address::Flat { .. }).into());
    let writes = !matches!(op, Op::Load { .. });
    Step {
        site: Site { displacement, addressing, writes, number: *sites },
        ..Step::new(run, register, &sources)
    }
}

#[inline(always)]
pub fn host(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}
