//! The peephole rules by which [`Builder::op`] simplifies a node.

use super::builder::MAX_FOLDED_ARGUMENTS;
use super::{Access, Builder, Cone, Id, Kind, Op, Space};
use lazyhip_isa::ops::{Condition, Function, Type, Width};

/// How many nested selections one use looks back through.
const MAX_SELECT_DEPTH: usize = 16;
/// The mask of a scalar load's address.
const WHOLE_WORDS: u64 = !3;

impl Builder {
    pub(super) fn fold(&mut self, op: Op, args: &[Id]) -> Option<Id> {
        if let Some(bits) = self.evaluate(op, args) {
            let kind = op.kind(|index| self.graph[args[index]].kind);
            return Some(self.constant(kind, bits));
        }
        match (op, args) {
            (Op::Copy, &[value]) => Some(value),
            (Op::Active, &[predicate, value]) => Some(self.fold_active(predicate, value)),
            (Op::Select, &[predicate, if_set, if_clear]) => self.fold_select(predicate, if_set, if_clear),
            (Op::Not, &[value]) => match self.graph.view(value) {
                (Op::Not, &[inner]) => Some(inner),
                (Op::Undefined(_), _) => Some(value),
                _ => None,
            },
            (Op::And | Op::Or | Op::Xor, &[a, b]) if self.graph[a].kind == Kind::Predicate => {
                self.fold_integer(op, a, b).or_else(|| self.fold_gate(op, a, b))
            }
            (Op::Compare { condition, ty, .. }, &[a, b]) if !ty.is_float() => {
                self.fold_compare(condition, ty, a, b)
            }
            (Op::Pack, &[low, high]) => self.fold_pack(low, high),
            (Op::Low | Op::High, &[pair]) => self.fold_half(op == Op::High, pair),
            (Op::WithCarry { subtract }, &[a, b, carry]) if self.graph.constant(carry) == Some(0) => {
                Some(self.op(if subtract { Op::Sub } else { Op::Add }, &[a, b]))
            }
            (Op::WriteLane, &[old, _, lane]) if self.graph.constant(lane) >= Some(32) => Some(old),
            (Op::Word(index), &[load]) => self.fold_loaded(index, load),
            (Op::Store(_) | Op::FailIf(..), &[guard, ..]) if self.graph.constant(guard) == Some(0) => {
                Some(guard)
            }
            (Op::Atomic(..), &[guard, _, data, _]) if self.graph.constant(guard) == Some(0) => {
                // The lanes may be active all the same: an atomic that is out of range gives them zero.
                Some(self.constant(self.graph[data].kind, 0))
            }
            _ if op.is_convergent() || op == Op::LaneBit => self.fold_lanes(op, args),
            (_, &[a, b]) => self.fold_integer(op, a, b),
            _ => None,
        }
    }

    /// The value of an integer operation on constants.
    fn evaluate(&self, op: Op, args: &[Id]) -> Option<u64> {
        let mut values = [0; MAX_FOLDED_ARGUMENTS];
        for (value, &arg) in values.iter_mut().zip(args) {
            *value = self.graph.constant(arg)?;
        }
        let ([a, b, c, ..], spare) = (values, 64 - self.graph[*args.first()?].kind.bits());
        let extended =
            |signed, value: u64| if signed { (value << spare) as i64 >> spare } else { value as i64 };
        let order =
            |ty: Type| if ty.is_signed() { extended(true, a).cmp(&extended(true, b)) } else { a.cmp(&b) };
        let carried = |subtract| if subtract { a.wrapping_sub(b + c) } else { a + b + c };
        Some(match op {
            Op::Not => !a,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::ShiftLeft => a.wrapping_shl(b as u32),
            Op::ShiftRight { signed: false } => a.wrapping_shr(b as u32),
            Op::ShiftRight { signed: true } => extended(true, a).wrapping_shr(b as u32) as u64,
            Op::Pack => a | b << 32,
            Op::Low => a,
            Op::High => a >> 32,
            Op::Extend { signed } => extended(signed, a) as u64,
            Op::MulWide { signed } => extended(signed, a).wrapping_mul(extended(signed, b)) as u64,
            Op::WithCarry { subtract } => carried(subtract),
            Op::CarryOut { subtract } => carried(subtract) >> 32,
            Op::Compare { condition, ty, .. } if !ty.is_float() => {
                u64::from(condition.0) >> (order(ty) as i8 + 1)
            }
            Op::Compute(Function::Min, ty, _) if !ty.is_float() => [b, a][usize::from(order(ty).is_lt())],
            Op::Compute(Function::Max, ty, _) if !ty.is_float() => [b, a][usize::from(order(ty).is_gt())],
            Op::Compute(Function::CountOnes, ..) => a.count_ones().into(),
            Op::Compute(Function::TrailingZeros, ..) if a != 0 => a.trailing_zeros().into(),
            Op::Ballot => a.wrapping_neg(),
            _ => return None,
        })
    }

    fn fold_integer(&mut self, op: Op, a: Id, b: Id) -> Option<Id> {
        let ones = self.graph[a].kind.ones();
        match (op, self.graph[a].op, self.graph.constant(b)) {
            (Op::And | Op::Or, ..) if a == b => Some(a),
            (Op::Or | Op::Xor | Op::Add | Op::Sub | Op::ShiftLeft | Op::ShiftRight { .. }, _, Some(0))
            | (Op::ShiftLeft | Op::ShiftRight { .. }, Op::Constant(_, 0), _)
            | (Op::Mul | Op::Divide, _, Some(1)) => Some(a),
            (Op::And | Op::Mul, _, Some(0)) => Some(b),
            (Op::And, _, Some(bits)) if bits == ones => Some(a),
            (Op::Or, _, Some(bits)) if bits == ones => Some(b),
            (Op::Xor, _, Some(bits)) if bits == ones => Some(self.not(a)),
            // With the add that follows an index, this is one instruction.
            (Op::ShiftLeft, Op::Extend { signed }, Some(by @ ..31)) => {
                Some(self.with(Op::MulWide { signed }, self.graph[a].args[0], 1 << by))
            }
            (Op::Add, Op::ImageAddress(offset), Some(more)) => {
                Some(self.op(Op::ImageAddress(offset.wrapping_add(more)), &[]))
            }
            (Op::And, Op::ImageAddress(offset), Some(WHOLE_WORDS)) => {
                Some(self.op(Op::ImageAddress(offset & !3), &[]))
            }
            (Op::And, Op::ParameterAddress(offset), Some(WHOLE_WORDS)) => {
                Some(self.op(Op::ParameterAddress(offset & !3), &[]))
            }
            (Op::Add, Op::ParameterAddress(offset), Some(more)) => {
                let sum = u16::try_from(more.wrapping_add(offset.into())).ok()?;
                Some(self.op(Op::ParameterAddress(sum.into()), &[]))
            }
            _ => None,
        }
    }

    /// The truth tables of two predicates, and the rows that can occur in the current basic block.
    fn cone(&self, a: Id, b: Id) -> (Cone, u64) {
        let cone = Cone::of(&self.graph, [a, b]);
        let rows = cone.possible(|predicate| self.known_in(self.at, predicate));
        (cone, rows)
    }

    /// The oldest predicate that equals `table` in these rows.
    fn simplest(&mut self, cone: &Cone, table: u64, rows: u64) -> Option<Id> {
        if table & rows == 0 || table & rows == rows {
            return Some(self.predicate(table & rows != 0));
        }
        let (predicate, negated) = cone.equivalents(table, rows).next()?;
        Some(self.negated_if(negated, predicate))
    }

    fn fold_gate(&mut self, gate: Op, a: Id, b: Id) -> Option<Id> {
        if let Some(index) =
            [a, b].iter().position(|&predicate| matches!(self.graph[predicate].op, Op::Undefined(_)))
        {
            return Some(if gate == Op::And { self.predicate(false) } else { [b, a][index] });
        }
        let (cone, rows) = self.cone(a, b);
        self.simplest(&cone, cone.apply(gate, &[a, b]), rows)
    }

    /// The value of `predicate` wherever `given` is `value`, if that determines it.
    fn implied(&self, given: Id, value: bool, predicate: Id) -> Option<bool> {
        if given == predicate {
            return Some(value);
        }
        let (cone, rows) = self.cone(given, predicate);
        let rows = rows & if value { cone.table(given) } else { !cone.table(given) };
        let set = cone.table(predicate) & rows;
        (set == 0 || set == rows).then_some(set != 0)
    }

    /// Looks through the selections whose outcome is known where `given` is `value`.
    fn chosen(&self, given: Id, value: bool, mut choice: Id) -> Id {
        for _ in 0..MAX_SELECT_DEPTH {
            let (Op::Select, &[predicate, if_set, if_clear]) = self.graph.view(choice) else { break };
            let Some(is_set) = self.implied(given, value, predicate) else { break };
            choice = if is_set { if_set } else { if_clear };
        }
        choice
    }

    fn fold_active(&mut self, predicate: Id, value: Id) -> Id {
        if self.graph.constant(predicate).is_some() {
            return value;
        }
        let mut value = self.chosen(predicate, true, value);
        if let (Op::Active, &[_, inner]) = self.graph.view(value) {
            value = self.chosen(predicate, true, inner);
        }
        if self.graph[value].kind == Kind::Predicate {
            let (cone, rows) = self.cone(predicate, value);
            value = self.simplest(&cone, cone.table(value), rows & cone.table(predicate)).unwrap_or(value);
        }
        let may_simplify = match self.graph[value].op {
            Op::Phi { .. } | Op::Select | Op::LaneBit => true,
            Op::Not | Op::And | Op::Or | Op::Xor => self.graph[value].kind == Kind::Predicate,
            _ => false,
        };
        if may_simplify { self.number(Op::Active, &[predicate, value]) } else { value }
    }

    fn fold_select(&mut self, predicate: Id, if_set: Id, if_clear: Id) -> Option<Id> {
        let undefined = |id: Id| matches!(self.graph[id].op, Op::Undefined(_));
        match self.graph.view(predicate) {
            (Op::Constant(_, 0), _) => return Some(if_clear),
            (Op::Constant(..), _) => return Some(if_set),
            _ if if_set == if_clear || undefined(if_clear) => return Some(if_set),
            (Op::Not, &[inner]) => return Some(self.select(inner, if_clear, if_set)),
            _ if undefined(if_set) => return Some(if_clear),
            _ => {}
        }
        if self.graph[if_set].kind == Kind::Predicate {
            let clear = self.not(predicate);
            let (first, second) = (self.and(predicate, if_set), self.and(clear, if_clear));
            return Some(self.or(first, second));
        }
        match (self.chosen(predicate, true, if_set), self.chosen(predicate, false, if_clear)) {
            (first, second) if first == second => Some(first),
            (first, second) => Some(self.number(Op::Select, &[predicate, first, second])),
        }
    }

    fn fold_compare(&mut self, condition: Condition, ty: Type, a: Id, b: Id) -> Option<Id> {
        if a == b || condition == Condition::NEVER || condition == Condition::ORDERED {
            return Some(self.predicate(condition.0 & Condition::EQUAL.0 != 0));
        }
        // A predicate that has been through `SCC`, or through a vector register as 0 or 1.
        let (Op::Select, &[predicate, if_set, if_clear]) = self.graph.view(a) else { return None };
        [if_set, if_clear, b].iter().try_for_each(|&value| self.graph.constant(value).map(drop))?;
        let [if_set, if_clear] = [if_set, if_clear].map(|value| self.compare(condition, ty, value, b));
        Some(self.select(predicate, if_set, if_clear))
    }

    fn fold_pack(&mut self, low: Id, high: Id) -> Option<Id> {
        match (self.graph.view(low), self.graph.view(high)) {
            ((Op::Low, &[pair]), (Op::High, &[same])) if pair == same => Some(pair),
            ((Op::Parameter(_, first), _), (Op::Parameter(_, second), _))
                if first % 8 == 0 && second == first + 4 =>
            {
                Some(self.op(Op::Parameter(Kind::Pair, first), &[]))
            }
            (_, (Op::Constant(_, 0) | Op::Undefined(_), _)) => Some(self.widen(low)),
            (_, (Op::ShiftRight { signed: true }, &[same, by]))
                if same == low && self.graph.constant(by) == Some(31) =>
            {
                Some(self.op(Op::Extend { signed: true }, &[low]))
            }
            _ => None,
        }
    }

    fn fold_half(&mut self, high: bool, pair: Id) -> Option<Id> {
        match (self.graph.view(pair), high) {
            ((Op::Pack, halves), _) => Some(halves[usize::from(high)]),
            ((Op::Extend { .. }, &[word]), false) => Some(word),
            ((Op::Extend { signed: false }, _), true) => Some(self.word(0)),
            ((Op::Extend { signed }, &[word]), true) => Some(self.with(Op::ShiftRight { signed }, word, 31)),
            ((Op::Parameter(_, offset), _), _) => {
                Some(self.op(Op::Parameter(Kind::Word, offset + 4 * u32::from(high)), &[]))
            }
            _ => None,
        }
    }

    /// A load from a fixed place in the parameter block needs no address.
    fn fold_loaded(&mut self, index: u8, load: Id) -> Option<Id> {
        let (Op::Load(Access { space, width, .. }), &[guard, address, ref limit @ ..]) =
            self.graph.view(load)
        else {
            return None;
        };
        if self.graph.constant(guard) == Some(0) {
            return Some(self.word(0));
        }
        let (Op::ParameterAddress(offset), Space::Global) = (self.graph[address].op, space) else {
            return None;
        };
        if offset % width.bytes().min(4) != 0 || !limit.is_empty() {
            return None;
        }
        let word = self.op(Op::Parameter(Kind::Word, (offset & !3) + 4 * u32::from(index)), &[]);
        let (from, bits) = (offset % 4 * 8, 8 * width.bytes());
        Some(match width {
            Width::Words(_) => word,
            Width::U8 | Width::U16 => self.field(Type::U32, word, from, bits),
            Width::I8 | Width::I16 => self.field(Type::I32, word, from, bits),
        })
    }

    fn fold_lanes(&mut self, op: Op, args: &[Id]) -> Option<Id> {
        let first = *args.first()?;
        match (op, self.graph.view(first)) {
            (Op::LaneBit, (Op::Ballot, &[predicate]) | (Op::WithPredicate, &[_, predicate])) => {
                Some(predicate)
            }
            (Op::LaneBit, (Op::Constant(_, bits @ (0 | 0xffff_ffff)), _)) => Some(self.predicate(bits != 0)),
            (Op::LaneBit, (Op::Undefined(_), _)) => Some(self.op(Op::Undefined(Kind::Predicate), &[])),
            (Op::Ballot, (Op::LaneBit, &[word])) if self.graph.constant(word).is_some() => Some(word),
            (Op::NonZero, _) => {
                let any =
                    args[1..].iter().try_fold(0, |any, &word| Some(any | self.graph.constant(word)?))?;
                Some(self.predicate(any != 0))
            }
            (Op::FirstLane, (Op::Constant(..), _)) if args.iter().step_by(2).all(|&value| value == first) => {
                Some(first)
            }
            (Op::Any | Op::Occupied | Op::ReadLane | Op::Shuffle, (Op::Constant(..), _)) => Some(first),
            // Compilers spill scalars to the lanes of a vector register.
            (Op::ReadLane, (Op::WriteLane, _)) => {
                let (wanted, mut value) = (self.graph.constant(args[1])?, first);
                while let (Op::WriteLane, &[old, new, lane]) = self.graph.view(value) {
                    if self.graph.constant(lane)? == wanted {
                        return Some(new);
                    }
                    value = old;
                }
                Some(self.op(op, &[value, args[1]]))
            }
            _ => None,
        }
    }
}
