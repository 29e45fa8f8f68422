//! Holds a store back until the thread's earlier loads have their values.
//!
//! A release that follows only loads, as when a reader hands a buffer back, compiles to a wait for those
//! loads and a plain store. Nearly every store comes after such a wait, so a fence there would be far too
//! slow. Instead each store that may be a release gets an artificial dependency on the earlier loads. Their
//! values are ORed into the register `%loaded`, which is masked with a parameter that is always zero, and
//! tested before the store. ptxas cannot remove the test, since it does not know the parameter.

use super::{Writer, put};
use crate::ir::{Graph, Id, Kind, Op};
use lazyhip_isa::ops::Fence;

/// For each node: whether its value is ORed into `%loaded` (loads and atomics), and whether it must wait for
/// that register (stores, atomics and barriers).
pub(super) struct LoadDependencies {
    gathers: Vec<bool>,
    waits: Vec<bool>,
}

impl LoadDependencies {
    pub fn plan(graph: &Graph) -> Self {
        let (users, count) = (graph.users(), graph.nodes.len());
        let gives_value = |id: Id| match graph[id].op {
            Op::Load(access) => access.space.may_be_global(),
            Op::Atomic(_, _, space) => space.may_be_global() && !users[id.index()].is_empty(),
            _ => false,
        };
        // After a barrier another wave may publish on this one's behalf.
        let publishes = graph.iter().any(|(_, node)| node.op.may_publish());
        let must_wait = |op: Op| op.may_publish() || (publishes && op == Op::Barrier);
        let walk = |block: usize, mut outstanding: u8, waits: &mut dyn FnMut(Id)| {
            for &id in &graph.blocks[block].nodes {
                if outstanding != 0 && must_wait(graph[id].op) {
                    waits(id);
                }
                if must_wait(graph[id].op)
                    || matches!(
                        graph[id].op,
                        Op::Fence(Fence::Release | Fence::WriteBack | Fence::AcquireDevice)
                    )
                {
                    outstanding = 0;
                }
                outstanding |= u8::from(gives_value(id));
            }
            outstanding
        };
        let mut waits = vec![false; count];
        let at_start = graph.flow_forward(|block, outstanding| walk(block, outstanding, &mut |_| {}));
        for (block, outstanding) in at_start.into_iter().enumerate() {
            walk(block, outstanding, &mut |id| waits[id.index()] = true);
        }
        let mut gathers = vec![false; count];
        if waits.contains(&true) {
            graph.iter().for_each(|(id, _)| gathers[id.index()] = gives_value(id));
        }
        Self { gathers, waits }
    }

    pub fn are_needed(&self) -> bool {
        self.waits.contains(&true)
    }
}

impl Writer<'_> {
    pub(super) fn declare_loaded(&mut self) {
        if self.load_dependencies.are_needed() {
            self.text += "\t.reg .b32 %loaded;\n";
            put!(self, "mov.b32 %loaded, 0");
        }
    }

    /// Called after node `id` is emitted.
    pub(super) fn record_load(&mut self, id: Id) {
        if !self.load_dependencies.gathers[id.index()] {
            return;
        }
        let words = match self.graph[id].op {
            // One instruction brings all its words at once.
            Op::Load(access) if u32::from(access.alignment) < access.width.bytes() || access.may_be_cut => {
                access.width.words()
            }
            _ => 1,
        };
        for index in 0..words {
            let mut word = self.part(id, index.into());
            if self.graph[id].kind == Kind::Pair {
                let pair = std::mem::replace(&mut word, self.temporary(Kind::Word));
                put!(self, "cvt.u32.u64 {word}, {pair}");
            }
            put!(self, "or.b32 %loaded, %loaded, {word}");
        }
    }

    /// Called before node `id` is emitted. The exit is never taken, but no side effect can be moved ahead of
    /// it.
    pub(super) fn await_loads(&mut self, id: Id) {
        if self.load_dependencies.waits[id.index()] {
            let (zero, never, offset) =
                (self.temporary(Kind::Word), self.temporary(Kind::Predicate), self.layout.zero());
            put!(self, "ld.param.b32 {zero}, [parameters+{offset}]");
            put!(self, "and.b32 %loaded, %loaded, {zero}");
            put!(self, "setp.ne.b32 {never}, %loaded, 0");
            put!(self, "@{never} exit");
        }
    }
}
