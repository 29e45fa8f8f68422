//! gfx9's scalar stores and atomics, as vector ones in a single lane.

use super::builder::{Builder, type_of};
use crate::encoding::Memory;
use crate::meaning::Kind;
use crate::meaning::effect::MemoryEffect;
use crate::ops::{Address, EXEC, Op, Register, Value};

impl Builder<'_> {
    pub fn scalar_store(&mut self, memory: &Memory, dst: Register, data: Register, extra: Value) {
        let [dst_kind, data_kind, extra_kind, _] = self.instruction.kinds;
        let Address::Global { base, offset, displacement } = self.address(memory) else {
            return self.refuse();
        };
        if [data.into(), extra, base, offset].contains(&EXEC.into()) || dst == EXEC {
            self.refuse();
        }
        let active = self.copy(EXEC.into(), self.mask_words());
        self.push(Op::move_to(EXEC, Value::Constant(1), self.mask_words()));
        self.per_lane = true;
        let address = Address::Global { base, offset: self.copy(offset, 1).into(), displacement };
        let source = self.temporary(data_kind.words());
        (0..data_kind.words()).for_each(|n| self.push(Op::move_to(source.plus(n), data.plus(n).into(), 1)));
        match memory.effect {
            MemoryEffect::Store(width) => self.push(Op::Store { source, width, address, coherent: true }),
            MemoryEffect::Atomic(function) => {
                let (ty, old) = (type_of(data_kind), self.temporary(data_kind.words()));
                let extra =
                    if extra_kind == Kind::None { extra } else { self.copy(extra, ty.words()).into() };
                self.push(Op::Atomic { function, ty, dst: Some(old), address, data: source.into(), extra });
                for n in 0..dst_kind.words() {
                    self.push(Op::ReadLane { dst: dst.plus(n), source: old.plus(n).into(), lane: None });
                }
            }
            _ => self.refuse(),
        }
        self.push(Op::move_to(EXEC, active.into(), self.mask_words()));
    }
}
