//! Loads, stores and atomics, and the other instructions that share their encodings.

use super::builder::{Builder, type_of, word};
use crate::encoding::{Memory, Space, code};
use crate::meaning::Kind;
use crate::meaning::effect::MemoryEffect as Effect;
use crate::ops::Function::*;
use crate::ops::Type::*;
use crate::ops::{Address, AtomicFunction, EXEC, Fence, Lanes, M0, Op, Register, Value, Width};
use crate::{Generation, Isa, WaveSize};

impl Builder<'_> {
    pub fn memory(&mut self, memory: &Memory) {
        self.per_lane = !matches!(memory.space, Space::Scalar { .. });
        let [dst_kind, data_kind, extra_kind, _] = self.instruction.kinds;
        let words = dst_kind.words();
        let dst = self.register(memory.dst, words);
        let source = self.register(memory.data[0], data_kind.words());
        let extra = self.source(memory.data[1], extra_kind);
        let isa @ Isa { features, .. } = self.instruction.isa;
        // On gfx942 the two bits are a scope, and `sc1` alone is that of the device.
        let has_device_scope = isa.marks_atomics() && memory.dlc;
        let coherent = memory.glc || has_device_scope;
        match (memory.effect, memory.space) {
            (Effect::Nothing | Effect::Prefetch { .. }, _) => {}
            (Effect::Fence(fence), _) => self.push(Op::Fence(fence)),
            (Effect::Clock(counter), _) => self.push(Op::Clock { dst, counter }),
            (Effect::GridBarrier, _) => {
                let source = self.source(memory.addr, Kind::U32);
                let others = self.read_lane(source, None);
                self.push(Op::GridBarrier { others });
            }
            (
                Effect::LoadToShared(width),
                Space::Global { .. } | Space::Scratch { .. } | Space::Buffer { tfe: false, .. },
            ) => {
                let address = self.address(memory);
                self.load_to_shared(width, address, memory.offset, coherent);
            }
            (Effect::Unsupported | Effect::LoadToShared(_), _)
            | (
                _,
                Space::Shared { gds: true }
                | Space::Buffer { lds: true, .. }
                | Space::Buffer { tfe: true, .. },
            ) => {
                self.refuse();
            }
            (Effect::Store(_) | Effect::Atomic(_), Space::Scalar { .. }) => {
                self.scalar_store(memory, dst, source, extra)
            }
            (Effect::LoadTransposed(bits), _) => {
                let address = self.address(memory);
                self.load_transposed(dst, bits.into(), address);
            }
            (Effect::Swizzle | Effect::Gather | Effect::GatherAny | Effect::Scatter, _) => {
                self.permute(memory, dst, source.into())
            }
            (Effect::LoadPair(stride) | Effect::StorePair(stride) | Effect::SwapPair(stride), _) => {
                self.pair(memory, stride, dst);
            }
            (Effect::Count(function), _) => self.count(function, dst, memory.offset as u32),
            (Effect::Load(width), Space::Scalar { .. }) if width.bytes() < 4 => {
                let address = self.address(memory);
                self.load_narrow_scalar(dst, width, address, coherent);
            }
            (Effect::Load(width), _) => {
                let address = self.address(memory);
                self.push(Op::Load { dst, width, address, coherent });
            }
            (Effect::LoadByLane, _) => {
                let address = self.address_by_lane(memory);
                self.push(Op::Load { dst, width: Width::Words(1), address, coherent });
            }
            (Effect::LoadHalf(width, half), _) => {
                let address = self.address(memory);
                let loaded = self.produce(1, |dst| Op::Load { dst, width, address, coherent });
                let kept = if features.sramecc { Value::ZERO } else { dst.into() };
                let merged = self.insert(kept, loaded, 16 * u32::from(half), 16);
                self.assign(dst, merged, 1);
            }
            (Effect::Store(width), _) => {
                let address = self.address(memory);
                self.push(Op::Store { source, width, address, coherent });
            }
            (Effect::StoreByLane, _) => {
                let address = self.address_by_lane(memory);
                self.push(Op::Store { source, width: Width::Words(1), address, coherent });
            }
            (Effect::StoreHigh(width), _) => {
                let (address, low) = (self.address(memory), self.temporary(1));
                let shifted = self.field(source.into(), 16, 16, U32);
                self.assign(low, shifted, 1);
                self.push(Op::Store { source: low, width, address, coherent });
            }
            (Effect::Atomic(function), _) => self.atomic(memory, function, dst, [source.into(), extra]),
            (Effect::CompareFirstSwap, _) => {
                self.atomic(memory, AtomicFunction::CompareSwap, dst, [extra, source.into()])
            }
        }
        // A store with that scope needs no write-back of the cache, so no later instruction would release it.
        if has_device_scope && matches!(memory.effect, Effect::Store(_) | Effect::StoreHigh(_)) {
            self.push(Op::Fence(Fence::Release));
        }
    }

    fn atomic(
        &mut self,
        memory: &Memory,
        function: AtomicFunction,
        dst: Register,
        [data, extra]: [Value; 2],
    ) {
        let [dst_kind, data_kind, ..] = self.instruction.kinds;
        let (address, dst) = (self.address(memory), (dst_kind != Kind::None).then_some(dst));
        self.push(Op::Atomic { function, ty: type_of(data_kind), dst, address, data, extra });
    }

    pub fn address(&mut self, memory: &Memory) -> Address {
        let displacement = memory.offset;
        let mut read = |code, kind| self.source(code, kind);
        match memory.space {
            Space::Scalar { soffset, buffer: false, .. } => Address::Global {
                base: read(memory.addr, Kind::U64),
                offset: read(soffset, Kind::U32),
                displacement,
            },
            Space::Scalar { soffset, buffer: true, .. } => Address::Buffer {
                offset: read(soffset, Kind::U32),
                resource: self.register(memory.addr, 4),
                index: Value::ZERO,
                wave_offset: Value::ZERO,
                displacement: displacement as u32,
                is_scalar: true,
            },
            Space::Shared { .. } => {
                Address::Shared { offset: read(memory.addr, Kind::U32), displacement: displacement as u32 }
            }
            Space::Flat => Address::Flat { pointer: self.register(memory.addr, 2), displacement },
            Space::Global { saddr: code::NULL } => {
                Address::Global { base: read(memory.addr, Kind::U64), offset: Value::ZERO, displacement }
            }
            Space::Global { saddr } => Address::Global {
                base: read(saddr, Kind::U64),
                offset: read(memory.addr, Kind::U32),
                displacement,
            },
            Space::Scratch { saddr, has_vaddr } => {
                let per_lane = read(memory.addr, if has_vaddr { Kind::U32 } else { Kind::None });
                let uniform = read(saddr, Kind::U32);
                Address::Private { offset: self.int(Add, uniform, per_lane), displacement }
            }
            Space::Buffer { srsrc, soffset, offen, idxen, .. } => {
                let kind = |present| if present { Kind::U32 } else { Kind::None };
                Address::Buffer {
                    index: read(memory.addr, kind(idxen)),
                    offset: read(memory.addr + u16::from(idxen), kind(offen)),
                    wave_offset: read(soffset, Kind::U32),
                    resource: self.register(srsrc, 4),
                    displacement: displacement as u32,
                    is_scalar: false,
                }
            }
        }
    }

    fn address_by_lane(&mut self, memory: &Memory) -> Address {
        let lane = self.lane_index();
        let offset = self.int(ShiftLeft, lane, word(2));
        if let Space::Global { saddr } = memory.space {
            return Address::Global {
                base: self.source(saddr, Kind::U64),
                offset,
                displacement: memory.offset,
            };
        }
        let base = self.field(M0.into(), 0, 16, U32);
        Address::Shared { offset: self.int(Add, base, offset), displacement: memory.offset as u32 }
    }

    fn pair(&mut self, memory: &Memory, stride: u8, dst: Register) {
        let [dst_kind, data_kind, ..] = self.instruction.kinds;
        let words = data_kind.words().max(dst_kind.words() / 2);
        let width = Width::Words(words as u8);
        // The first result must not overwrite what the second access needs.
        let written = memory.dst..memory.dst + dst_kind.words() / 2;
        let mut preserved = |code: u16, words: u16| {
            let register = self.register(code, words);
            let overlaps = (code..code + words).any(|code| written.contains(&code));
            if overlaps { self.copy(register.into(), words) } else { register }
        };
        let offset = preserved(memory.addr, 1).into();
        let data = memory.data.map(|code| preserved(code, data_kind.words()));
        for (index, source) in (0..).zip(data) {
            let elements = (memory.offset as u32 >> (8 * index) & 0xff) * u32::from(stride);
            let address = Address::Shared { offset, displacement: elements * width.bytes() };
            let dst = dst.plus(index * words);
            self.push(match memory.effect {
                Effect::LoadPair(_) => Op::Load { dst, width, address, coherent: false },
                Effect::StorePair(_) => Op::Store { source, width, address, coherent: false },
                _ => {
                    let (function, ty) = (AtomicFunction::Swap, type_of(data_kind));
                    Op::Atomic {
                        function,
                        ty,
                        dst: Some(dst),
                        address,
                        data: source.into(),
                        extra: Value::ZERO,
                    }
                }
            });
        }
    }

    /// The first active lane carries the whole change, and the others change nothing.
    fn count(&mut self, function: AtomicFunction, dst: Register, displacement: u32) {
        let lanes = self.uniform(|this| this.compute(CountOnes, this.mask_type(), &[EXEC.into()]));
        let first = self.uniform(|this| {
            if this.wave_size() == WaveSize::Wave64 {
                // There is no subtraction of two words.
                let lane = this.compute(TrailingZeros, U64, &[EXEC.into()]);
                return this.compute(ShiftLeft, U64, &[word(1), lane]);
            }
            let negated = this.int(Sub, Value::ZERO, EXEC.into());
            this.int(And, negated, EXEC.into())
        });
        let data = self.select(1, first, lanes, Value::ZERO);
        let address = Address::Shared { offset: self.field(M0.into(), 0, 16, U32), displacement };
        let source = self.produce(1, |dst| Op::Atomic {
            function,
            ty: U32,
            dst: Some(dst),
            address,
            data,
            extra: Value::ZERO,
        });
        let old = self.read_lane(source, None);
        self.assign(dst, old, 1);
    }

    /// The lane permutations, which use the shared memory's wiring but none of its storage.
    fn permute(&mut self, memory: &Memory, dst: Register, data: Value) {
        let address = self.source(memory.addr, Kind::U32);
        let value = if memory.effect == Effect::Swizzle {
            self.swizzle(address, memory.offset as u16)
        } else {
            let byte = self.int(Add, address, word(memory.offset));
            let lane = self.int(ShiftRight, byte, word(2));
            let has_halves =
                matches!(self.instruction.isa.generation, Generation::Gfx10_3 | Generation::Gfx11);
            let lane = if has_halves { self.within_half(lane) } else { lane };
            match memory.effect {
                Effect::Gather => self.shuffle(data, Lanes::Index(lane), false, true).value,
                Effect::GatherAny => self.shuffle(data, Lanes::Index(lane), true, true).value,
                _ => self.produce(1, |dst| Op::Scatter { dst, source: data, to: lane }),
            }
        };
        self.assign(dst, value, 1);
    }
}
