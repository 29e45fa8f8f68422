//! Holds a store back until the thread's earlier loads have their values.
//!
//! A release that follows only loads, as when a reader hands a buffer back, compiles to a wait for those
//! loads and a plain store. Nearly every store comes after such a wait, so a fence there would be far too
//! slow. Instead each store that may be a release gets an artificial dependency on the earlier loads. Their
//! values are ORed into the register `%loaded`, which is masked with a parameter that is always zero, and
//! tested before the store. ptxas cannot remove the test, since it does not know the parameter.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Writer, put};
use crate::ir::{Access, Graph, Id, Kind, Op};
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

fn gather_points(graph: &Graph, must_wait: impl Fn(Op) -> bool) -> FxHashMap<Point, Vec<Id>> {
    let (users, mut gathers) = (graph.users(), FxHashMap::<_, Vec<_>>::default());
    for (number, block) in graph.blocks.iter().enumerate() {
        // Those in flight, each with the last operation that may overtake it, and those that have since arrived.
        let (mut in_flight, mut arrived) = (Vec::<(Id, u32)>::new(), Vec::new());
        let mut stored = FxHashSet::default();
        let mut gather = |loads: &mut Vec<(Id, Point)>, stored: &FxHashSet<Id>| {
            // A store cannot start without its data, so that is as good a wait.
            let is_stored = |load: Id| {
                let Op::Load(access) = graph[load].op else { return false };
                users[load.index()].iter().filter(|word| stored.contains(word)).count() >= separate_words(access).into()
            };
            loads.drain(..).filter(|&(load, _)| !is_stored(load)).for_each(|(load, point)| gathers.entry(point).or_default().push(load));
        };
        for &id in &block.nodes {
            let node = &graph[id];
            if node.op.has_effect() && !matches!(node.op, Op::WarpSync | Op::FailIf(..)) {
                arrived.extend(in_flight.extract_if(.., |(_, last)| *last < node.origin).map(|(load, _)| (load, Point::Before(id))));
            }
            if let Op::Store(access @ Access { may_be_cut: false, .. }) = node.op
                && graph.constant(node.args[0]) == Some(1)
            {
                stored.extend(node.args[2..][..access.width.words().into()].iter().flat_map(|&word| with_sources(graph, word)));
            }
            if must_wait(node.op) {
                gather(&mut arrived, &stored);
            }
            match node.op {
                Op::Load(access) if access.space.may_be_global() => in_flight.push((id, node.origin + u32::from(access.in_flight))),
                Op::Atomic(_, _, space) if space.may_be_global() && !users[id.index()].is_empty() => in_flight.push((id, node.origin)),
                op if orders_loads(op) => (in_flight, arrived) = Default::default(),
                _ => {}
            }
        }
        arrived.extend(in_flight.into_iter().map(|(load, _)| (load, Point::End(number))));
        gather(&mut arrived, &stored);
    }
    gathers
}

/// A word, and the two that it is put together from, if it is.
fn with_sources(graph: &Graph, word: Id) -> [Id; 3] {
    let takes_both = |nibbles: u64| (1..4).contains(&(nibbles & 0x4444).count_ones());
    match graph.view(word) {
        (Op::Permute, &[low, high, selectors]) if graph.constant(selectors).is_some_and(takes_both) => [word, low, high],
        _ => [word; 3],
    }
}

/// How many of a load's words may arrive one by one. One instruction brings all its words at once.
fn separate_words(access: Access) -> u16 {
    if u32::from(access.alignment) < access.width.bytes() || access.may_be_cut { access.width.words() } else { 1 }
}

fn orders_loads(op: Op) -> bool {
    matches!(op, Op::Fence(Fence::Release | Fence::WriteBack | Fence::AcquireDevice))
}

impl LoadDependencies {
    pub fn plan(graph: &Graph) -> Self {
        // After a barrier another wave may publish on this one's behalf.
        let publishes = graph.iter().any(|(_, node)| node.op.may_publish());
        let must_wait = |op: Op| op.may_publish() || (publishes && op == Op::Barrier);
        let mut gathers = gather_points(graph, must_wait);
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
        let words = if let Op::Load(access) = self.graph[id].op { separate_words(access) } else { 1 };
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
