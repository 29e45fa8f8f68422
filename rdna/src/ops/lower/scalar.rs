//! Scalar arithmetic and program control.

use super::builder::{Builder, bits_of, type_of, word};
use crate::isa::Kind;
use crate::isa::effect::{Logic, ScalarEffect};
use crate::ops::Function::*;
use crate::ops::Type::{self, *};
use crate::ops::*;

/// Numbers of the hardware registers.
const MODE: u16 = 1;
const SH_MEM_BASES: u16 = 15;
const FLAT_SCRATCH: [u16; 2] = [20, 21];
const HARDWARE_IDS: [u16; 3] = [4, 23, 24];
const SHADER_CYCLES: u16 = 29;

/// MODE's bits for DX10 clamping and IEEE NaNs, which compute kernels always have set.
const MODE_FIXED_BITS: u32 = 0x300;
/// The `s_trap` code that only a debugger acts on.
const DEBUG_TRAP: u16 = 3;

// Rounds for `smear`.
const ANY_IN_QUAD: [(u8, u64); 2] = [(1, u64::MAX), (2, 0x1111_1111_1111_1111)];
const GATHER_QUADS: [(u8, u64); 4] =
    [(3, 0x0303_0303_0303_0303), (6, 0x000f_000f_000f_000f), (12, 0xff_0000_00ff), (24, 0xffff)];
const DOUBLE_BITS: [(u8, u64); 6] = [
    (16, 0xffff_0000_ffff),
    (8, 0x00ff_00ff_00ff_00ff),
    (4, 0x0f0f_0f0f_0f0f_0f0f),
    (2, 0x3333_3333_3333_3333),
    (1, 0x5555_5555_5555_5555),
    (1, u64::MAX),
];

impl Builder<'_> {
    pub fn scalar_with_registers(&mut self, effect: ScalarEffect, sdst: u16, ssrc: [u16; 2]) {
        let [dst_kind, a_kind, b_kind, _] = self.instruction.kinds;
        let dst = if dst_kind == Kind::None { SCC } else { self.register(sdst, dst_kind.words()) };
        let (a, b) = (self.source(ssrc[0], a_kind), self.source(ssrc[1], b_kind));
        match (effect, a) {
            (ScalarEffect::GetPc, _) => self.push(Op::ImageAddress { dst, offset: self.next }),
            (ScalarEffect::SetPc, Value::Register(target)) => self.exit = Some(Exit::Indirect { target }),
            (ScalarEffect::SwapPc, Value::Register(mut target)) => {
                if ssrc[0].abs_diff(sdst) < 2 {
                    target = self.copy(a, 2);
                }
                self.call(dst, target);
            }
            _ => self.scalar(effect, dst, a, b),
        }
    }

    pub fn scalar_with_immediate(&mut self, effect: ScalarEffect, sdst: Option<u16>, simm16: u16) {
        let [dst_kind, a_kind, b_kind, _] = self.instruction.kinds;
        let register = sdst.map_or(SCC, |code| self.register(code, dst_kind.words().max(1)));
        let target = self.next.wrapping_add_signed(4 * i64::from(simm16 as i16));
        match effect {
            ScalarEffect::Jump => self.exit = Some(Exit::Jump(target)),
            ScalarEffect::Branch { on: condition, if_zero: taken_if_zero } => {
                let (if_zero, if_nonzero) =
                    if taken_if_zero { (target, self.next) } else { (self.next, target) };
                self.exit = Some(Exit::Branch { condition, if_zero, if_nonzero });
            }
            ScalarEffect::CallRelative => {
                let address = self.scalar_temporary(2);
                self.push(Op::ImageAddress { dst: address, offset: target });
                self.call(register, address);
            }
            ScalarEffect::End => self.exit = Some(Exit::End),
            ScalarEffect::Trap if simm16 & 0xff == DEBUG_TRAP => {}
            ScalarEffect::Trap => self.exit = Some(Exit::Trap),
            ScalarEffect::Barrier => self.push(Op::Barrier),
            ScalarEffect::WaitForStores => self.push(Op::Fence(Fence::Release)),
            ScalarEffect::Sleep => self.push(Op::Sleep { cycles: 64 * u32::from(simm16 & 0x7f) }),
            ScalarEffect::SetMode(from) => self.set_mode(simm16.into(), from.into(), 4),
            ScalarEffect::GetReg | ScalarEffect::SetReg | ScalarEffect::SetRegLiteral => {
                self.hardware_register(effect, register, simm16);
            }
            ScalarEffect::Nothing | ScalarEffect::DebugBranch => {}
            _ => {
                let immediate = if a_kind == Kind::I32 { word(simm16 as i16) } else { word(simm16) };
                let a = if b_kind == Kind::None { immediate } else { register.into() };
                self.scalar(effect, if dst_kind == Kind::None { SCC } else { register }, a, immediate);
            }
        }
    }

    fn call(&mut self, link: Register, target: Register) {
        self.push(Op::ImageAddress { dst: link, offset: self.next });
        self.exit = Some(Exit::Call { target, resume: self.next });
    }

    fn set_mode(&mut self, value: u32, from: u32, bits: u32) {
        let mask = (((1u64 << bits) - 1) << from) as u8;
        self.mode = Mode(self.mode.0 & !mask | (value << from) as u8 & mask);
    }

    fn hardware_register(&mut self, effect: ScalarEffect, register: Register, simm16: u16) {
        let (id, from) = (simm16 & 63, u32::from(simm16 >> 6 & 31));
        let bits = (u32::from(simm16 >> 11) + 1).min(32 - from);
        let whole = match (effect, id) {
            (ScalarEffect::GetReg, MODE) => word(MODE_FIXED_BITS | u32::from(self.mode.0)),
            (ScalarEffect::GetReg, SH_MEM_BASES) => word(SHARED_APERTURE | PRIVATE_APERTURE >> 16),
            (ScalarEffect::GetReg, SHADER_CYCLES) => {
                let cycles = self.produce(2, |dst| Op::Clock { dst, counter: Counter::Cycles });
                self.field(cycles, 0, 20, U32)
            }
            (ScalarEffect::GetReg, _) if HARDWARE_IDS.contains(&id) => Value::ZERO,
            (ScalarEffect::SetRegLiteral, MODE) => {
                return self.set_mode(self.instruction.literal, from, bits);
            }
            // Private memory is found without the base that kernels set up here.
            (ScalarEffect::SetReg, _) if FLAT_SCRATCH.contains(&id) => return,
            _ => return self.refuse(),
        };
        let value = self.field(whole, from, bits, U32);
        self.assign(register, value, 1);
    }

    fn logic(&mut self, logic: Logic, ty: Type, a: Value, b: Value) -> Value {
        let invert =
            |this: &mut Self, value, wanted| if wanted { this.compute(Not, ty, &[value]) } else { value };
        let sources = [invert(self, a, logic.not_a), invert(self, b, logic.not_b)];
        let result = self.compute(logic.function, ty, &sources);
        invert(self, result, logic.not_result)
    }

    fn set_scc(&mut self, condition: Condition, ty: Type, a: Value, b: Value) {
        self.push(Op::Compare { condition, ty, dst: SCC, a, b });
    }

    fn scalar(&mut self, effect: ScalarEffect, dst: Register, a: Value, b: Value) {
        let [dst_kind, a_kind, b_kind, _] = self.instruction.kinds;
        let (dst_type, ty) = (type_of(dst_kind), type_of(a_kind));
        let words = dst_type.words();
        let value = match effect {
            ScalarEffect::Apply(function) | ScalarEffect::Flagged(function) => {
                self.compute(function, if function == Move { bits_of(ty) } else { ty }, &[a, b])
            }
            ScalarEffect::Bitwise(logic) => self.logic(logic, ty, a, b),
            ScalarEffect::ExtractField => {
                let (width, all) = (self.field(b, 16, 7, U32), word(32 * words));
                let kept = self.int(Min, width, all);
                let spare = self.int(Sub, all, kept);
                let from = self.int(And, b, word(32 * words - 1));
                let value = [(ShiftRight, from), (ShiftLeft, spare), (ShiftRight, spare)]
                    .into_iter()
                    .fold(a, |value, (shift, by)| self.compute(shift, ty, &[value, by]));
                self.select(words, width, value, Value::ZERO)
            }
            ScalarEffect::Distance => {
                let (difference, opposite) = (self.int(Sub, a, b), self.int(Sub, b, a));
                self.compute(Max, I32, &[difference, opposite])
            }
            ScalarEffect::WholeQuads => {
                let any = self.smear(ty, ShiftRight, a, &ANY_IN_QUAD);
                self.smear(ty, ShiftLeft, any, &[(1, u64::MAX), (2, u64::MAX)])
            }
            ScalarEffect::QuadMask => {
                let any = self.smear(ty, ShiftRight, a, &ANY_IN_QUAD);
                self.smear(ty, ShiftRight, any, &GATHER_QUADS)
            }
            ScalarEffect::DoubleBits => {
                let wide = self.temporary(2);
                self.assign(wide.plus(1), Value::ZERO, 1);
                self.assign(wide, a, 1);
                self.smear(U64, ShiftLeft, wide.into(), &DOUBLE_BITS)
            }
            ScalarEffect::OfInverse(function) => {
                let inverse = self.compute(Not, ty, &[a]);
                self.compute(function, ty, &[inverse])
            }
            ScalarEffect::Carry { subtract, carry_in } => {
                let carry_in = carry_in.then_some(SCC.into());
                return self.push(Op::Carry { subtract, dst, carry_out: Some(SCC), a, b, carry_in });
            }
            ScalarEffect::Overflow(function) => {
                let held =
                    self.compute(if function == Add { AddSaturating } else { SubSaturating }, I32, &[a, b]);
                let wrapped = self.int(function, a, b);
                self.set_scc(Condition::DIFFERENT, U32, held, wrapped);
                self.int(function, a, b)
            }
            ScalarEffect::Extreme(function) => {
                self.set_scc(if function == Min { Condition::LESS } else { Condition::GREATER }, ty, a, b);
                self.compute(function, ty, &[a, b])
            }
            ScalarEffect::ShiftAdd(by) => {
                let (low, lost) = (self.int(ShiftLeft, a, word(by)), self.int(ShiftRight, a, word(32 - by)));
                self.push(Op::Carry {
                    subtract: false,
                    dst,
                    carry_out: Some(SCC),
                    a: low,
                    b,
                    carry_in: None,
                });
                let overflow = self.int(Or, lost, SCC.into());
                return self.set_scc(Condition::DIFFERENT, U32, overflow, Value::ZERO);
            }
            ScalarEffect::Select => {
                self.select(words, SCC.into(), a, if b_kind == Kind::None { dst.into() } else { b })
            }
            ScalarEffect::BitMask => self.bit_mask(dst_type, a, b),
            ScalarEffect::Pack { high_a, high_b } => {
                let low = self.int(ShiftRight, a, word(16 * u8::from(high_a)));
                let high = self.int(ShiftRight, b, word(16 * u8::from(high_b)));
                self.insert(low, high, 16, 16)
            }
            ScalarEffect::SignExtend(bits) => self.field(a, 0, bits.into(), I32),
            ScalarEffect::LeadingSignBits => self.leading_sign_bits(ty, a),
            ScalarEffect::SetBit(set) => {
                let bit = self.compute(ShiftLeft, dst_type, &[word(1), a]);
                let function = if set { Or } else { And };
                self.logic(
                    Logic { function, not_a: false, not_b: !set, not_result: false },
                    dst_type,
                    dst.into(),
                    bit,
                )
            }
            ScalarEffect::TestBit(wanted) => {
                let shifted = self.compute(ShiftRight, ty, &[a, b]).word(0);
                let bit = self.field(shifted, 0, 1, U32);
                return self.set_scc(Condition::EQUAL, U32, bit, word(wanted));
            }
            ScalarEffect::Compare(condition) => return self.set_scc(condition, ty, a, b),
            ScalarEffect::UpdateExec { logic, keep_new } => {
                let new = self.logic(logic, ty, a, EXEC.into());
                self.assign(dst, if keep_new { new } else { EXEC.into() }, words);
                self.assign(EXEC, if keep_new { dst.into() } else { new }, words);
                return self.set_scc(Condition::DIFFERENT, ty, EXEC.into(), Value::ZERO);
            }
            ScalarEffect::MoveIndexed { source: true } => self.read_indexed(a, words),
            ScalarEffect::MoveIndexed { source: false } => {
                let source = Value::from(self.copy(a, words));
                return (0..words).for_each(|n| {
                    self.push(Op::WriteIndexed {
                        base: dst.plus(n),
                        index: M0.into(),
                        source: source.word(n),
                    });
                });
            }
            _ => return self.refuse(),
        };
        self.assign(dst, value, words);
        use ScalarEffect::{Bitwise, Distance, ExtractField, Flagged, OfInverse, QuadMask, WholeQuads};
        if matches!(
            effect,
            Flagged(_) | Bitwise(_) | ExtractField | Distance | WholeQuads | QuadMask | OfInverse(CountOnes)
        ) {
            self.set_scc(Condition::DIFFERENT, bits_of(dst_type), dst.into(), Value::ZERO);
        }
    }

    /// For each distance and mask in turn: `(value | value shifted) & mask`.
    fn smear(&mut self, ty: Type, shift: Function, start: Value, rounds: &[(u8, u64)]) -> Value {
        let total = self.temporary(ty.words());
        rounds.iter().fold(start, |value, &(by, mask)| {
            self.assign_scoped(total, ty.words(), |this| {
                let moved = this.compute(shift, ty, &[value, word(by)]);
                let both = this.compute(Or, ty, &[value, moved]);
                this.compute(
                    And,
                    ty,
                    &[both, if ty.words() == 2 { Value::Constant(mask) } else { word(mask as u32) }],
                )
            });
            total.into()
        })
    }
}
