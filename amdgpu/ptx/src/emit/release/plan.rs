//! Decides what must wait for earlier loads, and where each load's value is gathered for that.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Access, Graph, Id, Op};
use lazyhip_isa::ops::Fence;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    Before(Id),
    /// Of this basic block.
    End(usize),
}

pub struct LoadDependencies {
    /// The loads and atomics whose values are ORed into `%loaded` at each point.
    pub(super) gathers: FxHashMap<Point, Vec<Id>>,
    /// For each node, whether it must wait for that register.
    pub(super) waits: Vec<bool>,
}

impl LoadDependencies {
    pub fn plan(graph: &Graph) -> Self {
        let (releases, users) = (may_release(graph), graph.users());
        let mut gathers = FxHashMap::<_, Vec<_>>::default();
        for (load, point) in
            (0..graph.blocks.len()).flat_map(|block| gathers_in(graph, block, &users, &releases))
        {
            gathers.entry(point).or_default().push(load);
        }
        let walk = |block: usize, mut outstanding: u8, waits: &mut dyn FnMut(Id)| {
            for &id in &graph.blocks[block].nodes {
                outstanding |= u8::from(gathers.contains_key(&Point::Before(id)));
                if outstanding != 0 && releases[id.index()] {
                    waits(id);
                }
                if releases[id.index()] || orders_loads(graph[id].op) {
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

/// For each node, whether it may publish, or is a barrier after which another wave may publish on this one's behalf.
/// Where all waves meet at the same barriers, only the last one before that counts.
fn may_release(graph: &Graph) -> Vec<bool> {
    let mut releases: Vec<_> = graph.nodes.iter().map(|node| node.op.may_publish()).collect();
    if !graph.has(Op::may_publish) || !graph.has(|op| op == Op::Barrier) {
        return releases;
    }
    if !graph.has_aligned_barriers() {
        graph.iter().for_each(|(id, node)| releases[id.index()] |= node.op == Op::Barrier);
        return releases;
    }
    // Walks back from each operation that may publish, as far as a barrier.
    let (mut pending, mut is_seen): (Vec<_>, _) =
        ((0..graph.blocks.len()).map(|block| (block, false)).collect(), vec![false; graph.blocks.len()]);
    while let Some((block, mut publishes)) = pending.pop() {
        for &id in graph.blocks[block].nodes.iter().rev() {
            publishes |= graph[id].op.may_publish();
            if graph[id].op == Op::Barrier {
                releases[id.index()] |= std::mem::take(&mut publishes);
            }
        }
        for &from in graph.blocks[block].predecessors.iter().filter(|_| publishes) {
            pending.extend((!std::mem::replace(&mut is_seen[from], true)).then_some((from, true)));
        }
    }
    releases
}

/// Where to gather the loads of one basic block. That is no sooner than the wave waits for a load, and, unless a release
/// needs it, no sooner than its value is used. What is fetched ahead then stays ahead, and holds no register for longer.
fn gathers_in(graph: &Graph, block: usize, users: &[Vec<Id>], releases: &[bool]) -> Vec<(Id, Point)> {
    // Those in flight, each with the last operation that may overtake it, and those that have since arrived.
    let (mut in_flight, mut arrived) = (Vec::<(Id, u32)>::new(), Vec::new());
    let (mut used, mut stored, mut gathers) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    // A store cannot start without its data, so that is as good a wait.
    let is_stored = |load: Id, stored: &FxHashSet<Id>| {
        let words = users[load.index()].iter().filter(|word| stored.contains(word));
        matches!(graph[load].op, Op::Load(access) if words.count() >= separate_words(access).into())
    };
    for &id in &graph.blocks[block].nodes {
        let node = &graph[id];
        if !matches!(node.op, Op::Word(_) | Op::Phi { .. }) {
            used.extend(node.args.iter().map(|&arg| match graph.view(arg) {
                (Op::Word(_), &[load]) => load,
                _ => arg,
            }));
        }
        if node.op.has_effect() && !matches!(node.op, Op::WarpSync | Op::Await | Op::FailIf(..)) {
            let has_arrived = |(load, last): &mut (Id, u32)| {
                *last < node.origin && (releases[id.index()] || used.contains(load))
            };
            arrived.extend(in_flight.extract_if(.., has_arrived).map(|(load, _)| (load, Point::Before(id))));
        }
        if let Op::Store(access @ Access { may_be_cut: false, .. }) = node.op
            && graph.constant(node.args[0]) == Some(1)
        {
            let words = &node.args[2..][..access.width.words().into()];
            stored.extend(words.iter().flat_map(|&word| with_sources(graph, word)));
        }
        if releases[id.index()] {
            gathers.extend(arrived.drain(..).filter(|&(load, _)| !is_stored(load, &stored)));
        }
        match node.op {
            Op::Load(access) if access.space.may_be_global() => {
                in_flight.push((id, node.origin + u32::from(access.in_flight)))
            }
            Op::Atomic(_, _, space) if space.may_be_global() && !users[id.index()].is_empty() => {
                in_flight.push((id, node.origin))
            }
            op if orders_loads(op) => (in_flight, arrived) = Default::default(),
            _ => {}
        }
    }
    arrived.extend(in_flight.into_iter().map(|(load, _)| (load, Point::End(block))));
    gathers.extend(arrived.into_iter().filter(|&(load, _)| !is_stored(load, &stored)));
    gathers
}

/// A word, and the two that it is put together from, if it is.
fn with_sources(graph: &Graph, word: Id) -> [Id; 3] {
    let takes_both = |nibbles: u64| (1..4).contains(&(nibbles & 0x4444).count_ones());
    match graph.view(word) {
        (Op::Permute, &[low, high, selectors]) if graph.constant(selectors).is_some_and(takes_both) => {
            [word, low, high]
        }
        _ => [word; 3],
    }
}

/// How many of a load's words may arrive one by one. One instruction brings all its words at once.
pub(super) fn separate_words(access: Access) -> u16 {
    if u32::from(access.alignment) < access.width.bytes() || access.may_be_cut {
        access.width.words()
    } else {
        1
    }
}

fn orders_loads(op: Op) -> bool {
    matches!(op, Op::Fence(Fence::Release | Fence::WriteBack | Fence::AcquireDevice))
}
