//! Holds a store back until the thread's earlier loads have their values.
//!
//! A release that follows only loads, as when a reader hands a buffer back, compiles to a wait for those
//! loads and a plain store. Nearly every store comes after such a wait, so a fence there would be far too
//! slow. Instead each store that may be a release gets an artificial dependency on the earlier loads. Their
//! values are ORed into the register `%loaded`, which is masked with a parameter that is always zero, and
//! tested before the store. ptxas cannot remove the test, since it does not know the parameter.

use rustc_hash::FxHashMap;

use super::{Writer, put};
use crate::ir::{Graph, Id, Kind, Op};
use lazyhip_isa::ops::Fence;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Point {
    Before(Id),
    /// Of this basic block.
    End(usize),
}

pub(super) struct LoadDependencies {
    /// The loads and atomics whose values are ORed into `%loaded` at each point. That is no sooner than the wave waits
    /// for them, so that what AMD's code fetches ahead is still fetched ahead.
    gathers: FxHashMap<Point, Vec<Id>>,
    /// For each node, whether it must wait for that register.
    waits: Vec<bool>,
}

fn gather_points(graph: &Graph) -> FxHashMap<Point, Vec<Id>> {
    let (users, mut gathers) = (graph.users(), FxHashMap::default());
    for (number, block) in graph.blocks.iter().enumerate() {
        // Each with the last operation that may overtake it.
        let mut in_flight: Vec<(Id, u32)> = Vec::new();
        for &id in &block.nodes {
            let node = &graph[id];
            if node.op.has_effect() && !matches!(node.op, Op::WarpSync | Op::FailIf(..)) {
                let arrived: Vec<_> =
                    in_flight.extract_if(.., |(_, last)| *last < node.origin).map(|(load, _)| load).collect();
                gathers.extend((!arrived.is_empty()).then_some((Point::Before(id), arrived)));
            }
            match node.op {
                Op::Load(access) if access.space.may_be_global() => {
                    in_flight.push((id, node.origin + u32::from(access.in_flight)))
                }
                Op::Atomic(_, _, space) if space.may_be_global() && !users[id.index()].is_empty() => {
                    in_flight.push((id, node.origin))
                }
                op if orders_loads(op) => in_flight.clear(),
                _ => {}
            }
        }
        gathers.extend(
            (!in_flight.is_empty())
                .then(|| (Point::End(number), in_flight.iter().map(|&(load, _)| load).collect())),
        );
    }
    gathers
}

fn orders_loads(op: Op) -> bool {
    matches!(op, Op::Fence(Fence::Release | Fence::WriteBack | Fence::AcquireDevice))
}

impl LoadDependencies {
    pub fn plan(graph: &Graph) -> Self {
        let mut gathers = gather_points(graph);
        // After a barrier another wave may publish on this one's behalf.
        let publishes = graph.iter().any(|(_, node)| node.op.may_publish());
        let must_wait = |op: Op| op.may_publish() || (publishes && op == Op::Barrier);
        let walk = |block: usize, mut outstanding: u8, waits: &mut dyn FnMut(Id)| {
            for &id in &graph.blocks[block].nodes {
                outstanding |= u8::from(gathers.contains_key(&Point::Before(id)));
                if outstanding != 0 && must_wait(graph[id].op) {
                    waits(id);
                }
                if must_wait(graph[id].op) || orders_loads(graph[id].op) {
                    outstanding = 0;
                }
            }
            outstanding | u8::from(gathers.contains_key(&Point::End(block)))
        };
        let mut waits = vec![false; graph.nodes.len()];
        let at_start = graph.flow_forward(|block, outstanding| walk(block, outstanding, &mut |_| {}));
        for (block, outstanding) in at_start.into_iter().enumerate() {
            walk(block, outstanding, &mut |id| waits[id.index()] = true);
        }
        if !waits.contains(&true) {
            gathers.clear();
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

    pub(super) fn gather_loads(&mut self, point: Point) {
        self.load_dependencies
            .gathers
            .remove(&point)
            .into_iter()
            .flatten()
            .for_each(|load| self.gather(load));
    }

    fn gather(&mut self, id: Id) {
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
        self.gather_loads(Point::Before(id));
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
