//! Exact reasoning about a few predicates at a time, by truth tables.
//!
//! Compilers save, narrow and restore `EXEC` by plain bit operations. Once it is proved to have its earlier
//! value again, the code that follows needs no predication.

use super::{Graph, Id, Op};

/// The columns of a truth table with 64 rows.
const VARIABLES: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];
const MAX_GATES: usize = 16;

/// A logic cone: some predicates and the gates nearest to them, each with its truth table, oldest first.
pub struct Cone(Vec<(Id, u64)>);

impl Cone {
    pub fn of(graph: &Graph, roots: [Id; 2]) -> Self {
        let (mut inputs, mut gates) = (roots.to_vec(), Vec::new());
        inputs.dedup();
        // Newest first, so that a gate is opened only after all that use it.
        let mut limit = Id(u32::MAX);
        let is_gate = |id: Id| matches!(graph[id].op, Op::Not | Op::And | Op::Or | Op::Xor);
        while let Some(gate) = inputs.iter().copied().filter(|&id| id < limit && is_gate(id)).max()
            && gates.len() < MAX_GATES
        {
            limit = gate;
            let args = &graph[gate].args;
            if inputs.len() + args.iter().filter(|arg| !inputs.contains(arg)).count() <= VARIABLES.len() + 1 {
                inputs.retain(|id| *id != gate && !args.contains(id));
                inputs.extend(args);
                gates.push(gate);
            }
        }
        let column = |(id, variable)| (id, graph.constant(id).map_or(variable, u64::wrapping_neg));
        let mut cone = Self(inputs.into_iter().zip(VARIABLES).map(column).collect());
        for gate in gates.into_iter().rev() {
            let table = cone.apply(graph[gate].op, &graph[gate].args);
            cone.0.push((gate, table));
        }
        cone.0.sort_unstable();
        cone
    }

    pub fn table(&self, predicate: Id) -> u64 {
        self.0.iter().find(|(id, _)| *id == predicate).expect("a predicate of the cone").1
    }

    /// The table of a gate on predicates of the cone.
    pub fn apply(&self, gate: Op, args: &[Id]) -> u64 {
        let (a, b) = (self.table(args[0]), self.table(args[args.len() - 1]));
        match gate {
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            _ => !a,
        }
    }

    /// The rows that agree with what is `known`.
    pub fn possible(&self, known: impl Fn(Id) -> Option<bool>) -> u64 {
        let rows = |&(id, table): &(Id, u64)| known(id).map(|value| if value { table } else { !table });
        self.0.iter().filter_map(rows).fold(u64::MAX, |all, rows| all & rows)
    }

    /// The predicates that equal `table` in these `rows`, oldest first, each with whether it must be negated.
    pub fn equivalents(&self, table: u64, rows: u64) -> impl Iterator<Item = (Id, bool)> {
        self.0.iter().filter_map(move |&(id, own)| {
            let differing = (own ^ table) & rows;
            (differing == 0 || differing == rows).then_some((id, differing != 0))
        })
    }
}
