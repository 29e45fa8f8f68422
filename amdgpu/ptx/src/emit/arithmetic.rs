//! Emits arithmetic, logic and conversions.

use super::{Writer, put, untyped};
use crate::ir::{Id, Kind, Node, Op};
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Type::{self, *};
use lazyhip_isa::ops::{Condition, FloatMode, Rounding};

pub(super) fn type_name(ty: Type) -> &'static str {
    match ty {
        U32 => "u32",
        I32 => "s32",
        U64 => "u64",
        I64 => "s64",
        F16 => "f16",
        F32 => "f32",
        F64 => "f64",
    }
}

fn comparison(condition: Condition) -> &'static str {
    const NAMES: [&str; 14] =
        ["lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"];
    NAMES[usize::from(condition.0) - 1]
}

fn rounding(mode: FloatMode) -> &'static str {
    match mode.rounding {
        Rounding::NearestEven => ".rn",
        Rounding::Up => ".rp",
        Rounding::Down => ".rm",
        Rounding::TowardZero => ".rz",
    }
}

fn flushing(flush: bool) -> &'static str {
    if flush { ".ftz" } else { "" }
}

fn letter(signed: bool) -> char {
    if signed { 's' } else { 'u' }
}

impl Writer<'_> {
    pub(super) fn arithmetic(&mut self, node: &Node, to: &str, args: &[String]) {
        let (bits, size) = (untyped(node.kind), node.kind.bits());
        let instruction = match (node.op, args) {
            (Op::Copy, _) => format!("mov.{bits}"),
            (Op::Not, _) => format!("not.{bits}"),
            (Op::And, _) => format!("and.{bits}"),
            (Op::Or, _) => format!("or.{bits}"),
            (Op::Xor, _) => format!("xor.{bits}"),
            (Op::Add, _) => format!("add.s{size}"),
            (Op::Sub, _) => format!("sub.s{size}"),
            (Op::Mul, _) => format!("mul.lo.s{size}"),
            (Op::Divide, _) => format!("div.u{size}"),
            (Op::ShiftLeft, _) => format!("shl.{bits}"),
            (Op::ShiftRight { signed }, _) => format!("shr.{}{size}", letter(signed)),
            (Op::Extend { signed }, _) => format!("cvt.{0}64.{0}32", letter(signed)),
            (Op::MulWide { signed }, _) => format!("mul.wide.{}32", letter(signed)),
            (Op::Permute, _) => "prmt.b32".to_owned(),
            (Op::OnHalves(function), _) => {
                let name = match function {
                    Add => "add.rn",
                    Sub => "sub.rn",
                    Mul => "mul.rn",
                    Fma => "fma.rn",
                    Min => "min",
                    _ => "max",
                };
                let args: Vec<_> = node.args.iter().map(|&arg| self.in_register(arg)).collect();
                return put!(self, "{name}.f16x2 {to}, {}", args.join(", "));
            }
            (Op::Low, _) => "cvt.u32.u64".to_owned(),
            (Op::High, [pair]) => return put!(self, "mov.b64 {{_, {to}}}, {pair}"),
            (Op::Pack, [low, high]) => return put!(self, "mov.b64 {to}, {{{low}, {high}}}"),
            (Op::Select, [predicate, if_set, if_clear]) => {
                return put!(self, "selp.{bits} {to}, {if_set}, {if_clear}, {predicate}");
            }
            (Op::TwoOverPi, [index]) => {
                put!(self, "mov.u64 {to}, two_over_pi");
                put!(self, "mad.wide.u32 {to}, {index}, 8, {to}");
                return put!(self, "ld.const.b64 {to}, [{to}]");
            }
            (Op::Compare { condition, ty, flush }, _) => {
                let name = format!("setp.{}{}.{}", comparison(condition), flushing(flush), type_name(ty));
                return self.typed(&name, ty, to, &node.args);
            }
            (Op::Quotient { ty, flush }, _) => {
                return self.typed(
                    &format!("div.rn{}.{}", flushing(flush), type_name(ty)),
                    ty,
                    to,
                    &node.args,
                );
            }
            (Op::Compute(function, ty, mode), _) => return self.compute(function, ty, mode, to, &node.args),
            (op, _) => unreachable!("{op:?} outlived its stage"),
        };
        put!(self, "{instruction} {to}, {}", args.join(", "));
    }

    /// An instruction whose sources have the type `ty`.
    fn typed(&mut self, name: &str, ty: Type, to: &str, args: &[Id]) {
        let args: Vec<_> = args.iter().map(|&arg| self.source(ty, arg)).collect();
        put!(self, "{name} {to}, {}", args.join(", "));
    }

    /// A float source operand. `Neg` and `Abs` are normally emitted as bit operations, which preserve a NaN's
    /// payload. Arithmetic need not preserve it, so its sources use the float `neg` and `abs`, which ptxas
    /// folds into the instruction.
    fn source(&mut self, ty: Type, id: Id) -> String {
        let mut changes = Vec::new();
        let mut inner = id;
        while let (Op::Compute(function @ (Neg | Abs), of, _), &[value]) = self.graph.view(inner)
            && of == ty
        {
            changes.push(if function == Neg { "neg" } else { "abs" });
            inner = value;
        }
        let operand = match (self.graph.constant(inner), ty) {
            (Some(bits), F32) => format!("0f{bits:08x}"),
            (Some(bits), F64) => format!("0d{bits:016x}"),
            _ => self.operand(inner),
        };
        changes.into_iter().rev().fold(operand, |operand, change| {
            let changed = self.temporary(Kind::of_words(ty.words()));
            put!(self, "{change}.{} {changed}, {operand}", type_name(ty));
            changed
        })
    }

    fn compute(&mut self, function: Function, ty: Type, mode: FloatMode, to: &str, args: &[Id]) {
        let (name, size) = (type_name(ty), 32 * ty.words());
        let (round, flush, first) = (rounding(mode), flushing(mode.flush), self.operand(args[0]));
        let sign = 1_u64 << (size - 1);
        let instruction = match function {
            Neg => return put!(self, "xor.b{size} {to}, {first}, {sign:#x}"),
            Abs => return put!(self, "and.b{size} {to}, {first}, {:#x}", sign - 1),
            Convert(from) => return self.convert(from, ty, mode, to, args),
            Funnel => return self.typed("shf.r.wrap.b32", ty, to, &[args[1], args[0], args[2]]),
            TrailingZeros => {
                let reversed = self.temporary(Kind::of_words(ty.words()));
                put!(self, "brev.b{size} {reversed}, {first}");
                return put!(self, "bfind.shiftamt.{name} {to}, {reversed}");
            }
            LeadingZeros => format!("bfind.shiftamt.u{size}"),
            ReverseBits => format!("brev.b{size}"),
            CountOnes => format!("popc.b{size}"),
            Extract => format!("bfe.{name}"),
            DotBytes { signed: [a, b] } => format!("dp4a.{}32.{}32", letter(a), letter(b)),
            MulHigh => format!("mul.hi.{name}"),
            AddSaturating => format!("add.sat.{name}"),
            SubSaturating => format!("sub.sat.{name}"),
            // Without a rounding mode ptxas would be free to fuse these.
            Add => format!("add{round}{flush}.{name}"),
            Sub => format!("sub{round}{flush}.{name}"),
            Mul => format!("mul{round}{flush}.{name}"),
            Fma => format!("fma{round}{flush}.{name}"),
            Min => format!("min{flush}.{name}"),
            Max => format!("max{flush}.{name}"),
            Floor => format!("cvt.rmi{flush}.{name}.{name}"),
            Ceil => format!("cvt.rpi{flush}.{name}.{name}"),
            Trunc => format!("cvt.rzi{flush}.{name}.{name}"),
            RoundEven => format!("cvt.rni{flush}.{name}.{name}"),
            Reciprocal if ty == F64 => "rcp.rn.f64".to_owned(),
            Reciprocal => format!("rcp.approx{flush}.{name}"),
            ReciprocalSqrt => format!("rsqrt.approx{flush}.{name}"),
            // Compilers correct this by one ulp at most, and NVIDIA's approximation can be further off.
            Sqrt => format!("sqrt.rn{flush}.{name}"),
            Exp2 => format!("ex2.approx{flush}.{name}"),
            Log2 => format!("lg2.approx{flush}.{name}"),
            SinTurns => format!("sin.approx.{name}"),
            CosTurns => format!("cos.approx.{name}"),
            _ => unreachable!("{function:?} outlived its stage"),
        };
        if ty == F16 {
            let halves = ["a", "b", "c"][..args.len()].join(", ");
            return self.with_halves(args, Some(to), &format!("{instruction} d, {halves}"));
        }
        self.typed(&instruction, ty, to, args);
    }

    fn convert(&mut self, from: Type, ty: Type, mode: FloatMode, to: &str, args: &[Id]) {
        let round = match (from, ty) {
            (_, U32 | I32) => ".rzi",
            (F16, F32) | (F32, F64) => "",
            _ => rounding(mode),
        };
        let flush = flushing(mode.flush && from != F16 && from.is_float() && (from == F32 || ty == F32));
        let name = format!("cvt{round}{flush}.{}.{}", type_name(ty), type_name(from));
        match (from, ty) {
            (F16, _) => self.with_halves(args, None, &format!("{name} {to}, a")),
            (_, F16) => {
                let single = self.source(from, args[0]);
                self.with_halves(&[], Some(to), &format!("{name} d, {single}"));
            }
            _ => self.typed(&name, from, to, args),
        }
    }

    /// Emits a half-precision instruction, which reads the low halves of `args` from the 16-bit registers
    /// `a`, `b` and `c`, and writes `result` through `d`.
    fn with_halves(&mut self, args: &[Id], result: Option<&str>, instruction: &str) {
        let narrowed = ["a", "b", "c"]
            .iter()
            .zip(args)
            .map(|(half, &arg)| format!("cvt.u16.u32 {half}, {}; ", self.operand(arg)));
        let widened = result.map_or(String::new(), |to| format!("cvt.u32.u16 {to}, d; "));
        self.text += &format!(
            "\t{{ .reg .b16 a, b, c, d; {}{instruction}; {widened}}}\n",
            narrowed.collect::<String>()
        );
    }
}
