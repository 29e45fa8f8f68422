//! A graph as text, for people and for snapshot tests.

use std::fmt::{self, Display, Formatter};

use super::{Access, Exit, Graph, Id, Kind, Op};
use lazyhip_isa::ops::FloatMode;

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_listed = |id: Id| !self[id].args.is_empty() || !self[id].op.is_pure();
        let mut numbers = vec![0; self.nodes.len()];
        let values = self.iter().filter(|&(id, node)| is_listed(id) && node.kind != Kind::Nothing);
        values.enumerate().for_each(|(number, (id, _))| numbers[id.index()] = number);
        let name = |id: Id| match self[id].kind {
            _ if !is_listed(id) => self[id].op.to_string(),
            Kind::Predicate => format!("p{}", numbers[id.index()]),
            Kind::Pair => format!("d{}", numbers[id.index()]),
            _ => format!("r{}", numbers[id.index()]),
        };
        for (number, block) in self.blocks.iter().enumerate() {
            writeln!(f, "b{number}:{}", if block.divergent { " divergent" } else { "" })?;
            for &id in block.nodes.iter().filter(|&&id| is_listed(id)) {
                let result = if self[id].kind == Kind::Nothing { String::new() } else { name(id) + " = " };
                let args: Vec<_> = self[id].args.iter().map(|&arg| name(arg)).collect();
                writeln!(f, "  {result}{}", format!("{} {}", self[id].op, args.join(", ")).trim_end())?;
            }
            match block.exit {
                Exit::Jump(target) => writeln!(f, "  jump b{target}"),
                Exit::Branch { condition, targets: [clear, set], .. } => {
                    writeln!(f, "  if {} b{set} else b{clear}", name(condition))
                }
                Exit::End => writeln!(f, "  end"),
                Exit::Fail(fault, _) => writeln!(f, "  fail {fault:?}"),
            }?;
        }
        Ok(())
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const CONDITIONS: [&str; 8] = ["never", "<", "==", "<=", ">", "!=", ">=", "ordered"];
        match *self {
            Op::Constant(Kind::Predicate, bit) => write!(f, "{}", bit != 0),
            Op::Constant(_, small @ ..1024) => write!(f, "{small}"),
            Op::Constant(_, bits) => write!(f, "{bits:#x}"),
            Op::Undefined(_) => f.write_str("undefined"),
            Op::Special(special) => write!(f, "{special:?}"),
            Op::Parameter(_, offset) => write!(f, "Parameter({offset})"),
            Op::Phi { .. } => f.write_str("Phi"),
            Op::Compare { condition, ty, .. } => {
                let or_unordered = if condition.0 >= 8 { " or unordered" } else { "" };
                write!(f, "Compare({ty:?} {}{or_unordered})", CONDITIONS[usize::from(condition.0 & 7)])
            }
            Op::Compute(function, ty, mode) if mode == FloatMode::default() => {
                write!(f, "{function:?}({ty:?})")
            }
            Op::Relayout(_) => f.write_str("Relayout"),
            Op::Mma(mma) => write!(f, "Mma({mma})"),
            Op::Load(access) => write!(f, "Load({access})"),
            Op::Store(access) => write!(f, "Store({access})"),
            op => write!(f, "{op:?}"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { space, width, ordering, alignment, skewed, .. } = self;
        let only = if *skewed { " only" } else { "" };
        write!(f, "{ordering:?} {space:?}, {} bytes, aligned to {alignment}{only}", width.bytes())
    }
}
