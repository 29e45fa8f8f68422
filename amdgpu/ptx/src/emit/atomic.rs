//! Atomics: PTX's own where it has them, and else a loop of compare-and-swap.

use super::arithmetic::type_name;
use super::{Writer, put};
use crate::ir::{Id, Kind, Space};
use lazyhip_isa::ops::AtomicFunction::{self, *};
use lazyhip_isa::ops::Type;

impl Writer<'_> {
    pub(super) fn atomic(&mut self, id: Id, function: AtomicFunction, ty: Type, space: Space) {
        let &[predicate, address, data, extra] = &self.graph[id].args[..] else {
            unreachable!("an atomic's arguments")
        };
        let (old, guard, kind) = (self.part(id, 0), self.guard(predicate), self.graph[id].kind);
        let ((base, displacement), [data, extra]) =
            (self.split_address(address), [data, extra].map(|arg| self.in_register(arg)));
        let (name, size, place) = (type_name(ty), kind.bits(), format!("[{base}+{displacement}]"));
        let atom = format!(
            "atom.relaxed.{}{}",
            if space == Space::Shared { "cta" } else { "sys" },
            self.space(space)
        );
        put!(self, "mov.b{size} {old}, 0");
        let (operation, operands) = match function {
            Swap => (format!("exch.b{size}"), data),
            And => (format!("and.b{size}"), data),
            Or => (format!("or.b{size}"), data),
            Xor => (format!("xor.b{size}"), data),
            Add => (format!("add.{name}"), data),
            AddF16Pair => ("add.noftz.f16x2".to_owned(), data),
            AddBf16Pair if self.architecture >= 90 => ("add.noftz.bf16x2".to_owned(), data),
            Sub => {
                let negated = self.temporary(kind);
                put!(self, "neg.s{size} {negated}, {data}");
                (format!("add.{name}"), negated)
            }
            CompareSwap if !ty.is_float() => (format!("cas.b{size}"), format!("{extra}, {data}")),
            Min if !ty.is_float() => (format!("min.{name}"), data),
            Max if !ty.is_float() => (format!("max.{name}"), data),
            Increment if size == 32 => ("inc.u32".to_owned(), data),
            Decrement if size == 32 => ("dec.u32".to_owned(), data),
            _ => {
                let ([again, done], [seen, new]) =
                    ([(); 2].map(|()| self.new_label()), [(); 2].map(|()| self.temporary(kind)));
                let (lost, predicate) = (self.temporary(Kind::Predicate), self.operand(predicate));
                put!(self, "@!{predicate} bra $L{done}");
                self.define_label(again);
                put!(self, "mov.b{size} {seen}, {old}");
                self.update(function, ty, [&new, &seen, &data, &extra]);
                put!(self, "{atom}.cas.b{size} {old}, {place}, {seen}, {new}");
                put!(self, "setp.ne.b{size} {lost}, {old}, {seen}");
                put!(self, "@{lost} bra $L{again}");
                return self.define_label(done);
            }
        };
        let instruction = format!("{guard}{atom}.{operation} {old}, {place}, {operands}");
        match (self.backoff.clone(), function, kind, space) {
            (Some(backoff), CompareSwap, Kind::Pair, Space::Global | Space::Generic) => {
                self.swap_with_backoff(&backoff, id, &instruction)
            }
            _ => put!(self, "{instruction}"),
        }
    }

    /// Computes the value to be stored, for the atomics that PTX lacks.
    fn update(&mut self, function: AtomicFunction, ty: Type, [new, old, data, extra]: [&str; 4]) {
        let (name, size, predicate) = (type_name(ty), 32 * ty.words(), self.temporary(Kind::Predicate));
        match function {
            Min => put!(self, "min.{name} {new}, {old}, {data}"),
            Max => put!(self, "max.{name} {new}, {old}, {data}"),
            SubFrom => put!(self, "sub.{name} {new}, {data}, {old}"),
            SubSaturating => {
                put!(self, "max.{name} {new}, {old}, {data}");
                put!(self, "sub.{name} {new}, {new}, {data}");
            }
            MaskOr => {
                put!(self, "not.b{size} {new}, {data}");
                put!(self, "and.b{size} {new}, {new}, {old}");
                put!(self, "or.b{size} {new}, {new}, {extra}");
            }
            CompareSwap => {
                put!(self, "setp.eq.{name} {predicate}, {old}, {extra}");
                put!(self, "selp.b{size} {new}, {data}, {old}, {predicate}");
            }
            Increment => {
                put!(self, "setp.ge.{name} {predicate}, {old}, {data}");
                put!(self, "add.{name} {new}, {old}, 1");
                put!(self, "selp.b{size} {new}, 0, {new}, {predicate}");
            }
            // Zero wraps round to more than any `data`.
            Decrement => {
                put!(self, "sub.{name} {new}, {old}, 1");
                put!(self, "min.{name} {new}, {new}, {data}");
            }
            SubIfEnough => {
                put!(self, "setp.ge.{name} {predicate}, {old}, {data}");
                put!(self, "sub.{name} {new}, {old}, {data}");
                put!(self, "selp.b{size} {new}, {new}, {old}, {predicate}");
            }
            AddBf16Pair => {
                let [low, high] = [16, 0].map(|distance| self.bf16_sum([old, data], distance));
                put!(self, "prmt.b32 {new}, {low}, {high}, 0x7632");
            }
            Swap | Add | AddF16Pair | Sub | And | Or | Xor => unreachable!("PTX has {function:?}"),
        }
    }

    /// A word whose upper half is the rounded sum of the halves that a shift by `distance` brings there.
    fn bf16_sum(&mut self, words: [&str; 2], distance: u32) -> String {
        let [sum, other] = words.map(|word| {
            let single = self.temporary(Kind::Word);
            put!(self, "shl.b32 {single}, {word}, {distance}");
            put!(self, "and.b32 {single}, {single}, 0xffff0000");
            single
        });
        put!(self, "add.rn.f32 {sum}, {sum}, {other}");
        // NVIDIA's NaN has every bit of its mantissa set, and so would round up to zero.
        put!(self, "min.s32 {sum}, {sum}, 0x7fc00000");
        put!(self, "bfe.u32 {other}, {sum}, 16, 1");
        put!(self, "add.u32 {other}, {other}, 0x7fff");
        put!(self, "add.u32 {sum}, {sum}, {other}");
        sum
    }
}
