//! Emits loads and stores, and the checks of their addresses.

use super::allocator::{SPARE_MASK, SPARE_VECTOR};
use super::assembler::Operand::{At, Indexed, Register};
use super::assembler::{COMPARE_WITH_CONSTANT, Operands, RAX, RCX, RDX};
use super::emit::Emitter;
use super::opcodes::{self, Form, opcode};
use crate::native::frame::{self, FRAME, Footprint, range_at, row_at};
use crate::native::instruction::{Kind, Node, Relation, Transfer};

const LOAD_ADDRESS: u8 = 0x8d;
const COMPARE: u8 = 0x3b;
const TEST: u8 = 0x85;

impl Emitter<'_> {
    pub fn load(&mut self, node: Node, transfer: Transfer, displacement: i32) {
        let ([address, b, c, _], at) = (self.at.graph[node].arguments, &mut self.at);
        let base = at.register(address);
        let from = At(base, displacement);
        if transfer == Transfer::Gather {
            // It clears its mask, and the result may not be in the register of the offsets.
            let (index, mask, to) = (
                at.register(b),
                if at.graph.has_avx512() { SPARE_MASK } else { SPARE_VECTOR },
                at.apart(node),
            );
            at.fetch(mask, c);
            at.clear(to);
            let operands = Operands {
                is_partial: true,
                ..Operands::new(to, 0, Indexed { base, index, scale: 0, displacement })
            };
            let operands = if at.graph.has_avx512() {
                Operands { mask, ..operands }
            } else {
                Operands { vvvv: mask, ..operands }
            };
            return at.code.simd(opcodes::GATHER, operands);
        }
        let others = if b == Node::NONE { 0 } else { at.register(b) };
        let to = at.result(node);
        let operands = Operands { is_partial: true, ..Operands::new(to, others, from) };
        match transfer {
            Transfer::Scalar(bytes @ (1 | 2)) => at.code.legacy(false, &[0x0f, 0xb5 + bytes], to, from),
            Transfer::Scalar(bytes) => at.code.copy(bytes == 8, to, from),
            Transfer::Vector(8) => at.code.simd(opcodes::LOAD_PAIR, Operands { bytes: Some(16), ..operands }),
            Transfer::Vector(bytes @ 16..) => {
                at.code.simd(opcodes::LOAD, Operands { bytes: Some(bytes), is_partial: false, ..operands })
            }
            Transfer::Broadcast => at.code.simd(opcodes::BROADCAST, operands),
            Transfer::Quad(immediate) => {
                at.code.simd(opcodes::INSERT_QUAD, Operands { immediate, ..operands })
            }
            _ => unreachable!("no load is {transfer:?}"),
        }
    }

    pub fn store(&mut self, node: Node, transfer: Transfer, displacement: i32) {
        let ([address, data, mask, _], at) = (self.at.graph[node].arguments, &mut self.at);
        let base = at.register(address);
        let to = At(base, displacement);
        match (transfer, at.graph[data].kind) {
            (Transfer::Scalar(4), Kind::Number(bits)) => return at.code.store_word(to, bits as u32),
            (Transfer::EachLane(_) | Transfer::AddEachLane, _) => {
                return self.store_each_lane(transfer, base, displacement, data);
            }
            _ => {}
        }
        let operands = Operands::new(at.register(data), 0, to);
        let narrow = Operands { bytes: Some(16), is_partial: true, ..operands };
        match transfer {
            Transfer::Scalar(bytes @ (4 | 8)) => at.code.legacy(bytes == 8, &[0x89], operands.reg, to),
            Transfer::Vector(4) => at.code.simd(opcodes::TO_WORD, narrow),
            Transfer::Vector(8) => at.code.simd(opcodes::STORE_PAIR, narrow),
            Transfer::Vector(bytes) => {
                at.code.simd(opcodes::STORE, Operands { bytes: Some(bytes), ..operands })
            }
            Transfer::NonTemporal => {
                let (is_cached, [cached, done]) = (at.register(mask), [(); 2].map(|()| at.code.label()));
                at.code.legacy(false, &[TEST], is_cached, Register(is_cached));
                at.code.jump_if(Relation::NotEqual, cached);
                at.code.simd(opcodes::STORE_NON_TEMPORAL, operands);
                at.code.jump_if(Relation::Equal, done);
                at.code.bind(cached);
                at.code.simd(opcodes::STORE, operands);
                at.code.bind(done);
            }
            Transfer::Masked => match (at.register(mask), at.graph.has_avx512()) {
                (mask, true) => at.code.simd(opcodes::STORE, Operands { mask, ..operands }),
                (vvvv, false) => at.code.simd(opcodes::STORE_MASKED, Operands { vvvv, ..operands }),
            },
            _ => unreachable!("no store is {transfer:?}"),
        }
    }

    /// A loop over the bits of `lanes`, which it keeps in a register of its own.
    fn store_each_lane(&mut self, transfer: Transfer, base: u8, displacement: i32, lanes: Node) {
        let (left, word) = (self.at.temporary(), self.at.temporary());
        self.at.fetch(left, lanes);
        let code = &mut self.at.code;
        let done = code.label();
        code.legacy(false, &[TEST], left, Register(left));
        code.jump_if(Relation::Equal, done);
        let next = code.here();
        code.bytes(&[0xf3]);
        code.legacy(false, &[0x0f, 0xbc], RCX, Register(left));
        let in_row = |row: usize| Indexed { base: FRAME, index: RCX, scale: 2, displacement: row_at(row) };
        code.copy(false, RAX, in_row(0));
        let bytes = if let Transfer::EachLane(bytes) = transfer { i32::from(bytes) } else { 4 };
        for first in (0..bytes).step_by(8) {
            let (to, row) = (
                Indexed { base, index: RAX, scale: 0, displacement: displacement + first },
                1 + first as usize / 4,
            );
            code.copy(false, RDX, in_row(row));
            match bytes - first {
                _ if transfer == Transfer::AddEachLane => code.legacy(false, &[0x01], RDX, to),
                1 => code.legacy(false, &[0x88], RDX, to),
                2 => (code.bytes(&[0x66]), code.legacy(false, &[0x89], RDX, to)).1,
                4 => code.legacy(false, &[0x89], RDX, to),
                // A pair of words is written whole.
                _ => {
                    code.copy(false, word, in_row(row + 1));
                    code.legacy(true, &[0xc1], 4, Register(word));
                    code.bytes(&[32]);
                    code.legacy(true, &[0x0b], RDX, Register(word));
                    code.legacy(true, &[0x89], RDX, to);
                }
            }
        }
        // blsr clears the lowest bit.
        code.vex(opcode(0, 0x0f38, 0xf3, Form::Unary), Operands::new(1, left, Register(left)));
        code.jump_if(Relation::NotEqual, next);
        code.bind(done);
    }

    pub fn within(&mut self, position: Node, size: Node, [first, end]: [i32; 2]) {
        let base = self.at.register(position);
        let size = if let Kind::Field(offset) = self.at.graph[size].kind {
            At(FRAME, offset)
        } else {
            Register(self.at.register(size))
        };
        let (outside, code) = (self.at.code.label(), &mut self.at.code);
        code.with_immediate(true, COMPARE_WITH_CONSTANT, Register(base), -first);
        code.jump_if(Relation::Less, outside);
        code.legacy(true, &[LOAD_ADDRESS], RAX, At(base, end));
        code.legacy(true, &[COMPARE], RAX, size);
        code.jump_if(Relation::Above, outside);
        self.begin_exit(outside);
    }

    pub fn locate(&mut self, address: Node, only_if: Node, footprint: Footprint) {
        let (base, only_if) =
            (self.at.register(address), (only_if != Node::NONE).then(|| self.at.register(only_if)));
        let outside = self.at.code.label();
        for (limit, relation) in [(0, Relation::Less), (8, Relation::NotLess)] {
            self.at.code.legacy(true, &[COMPARE], base, At(FRAME, range_at(footprint.site) + limit));
            self.at.code.jump_if(relation, outside);
        }
        let (back, locator) = (
            self.at.code.here(),
            if self.at.graph.has_avx512() { frame::locate_avx512 } else { frame::locate_avx2 },
        );
        self.begin_exit(outside);
        let code = &mut self.at.code;
        if let Some(only_if) = only_if {
            code.legacy(true, &[TEST], only_if, Register(only_if));
            code.jump_if(Relation::Equal, back);
        }
        let footprint = code.constant(std::array::from_fn(|word| footprint.words()[word % 3]));
        code.legacy(true, &[LOAD_ADDRESS], RDX, footprint);
        code.copy(true, RAX, Register(base));
        code.set(RCX, locator as *const () as u64);
        code.call_through(Register(RCX));
        code.legacy(false, &[0x84], RAX, Register(RAX));
        code.jump_if(Relation::NotEqual, back);
    }
}
