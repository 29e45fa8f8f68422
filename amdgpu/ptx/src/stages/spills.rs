//! Turns the scalars that the compiler has spilled to lanes of a vector register back into scalar values.
//!
//! A reload is a shuffle, which needs the whole warp and hides what the scalar was. In a large kernel the
//! spilled scalars are mostly saved copies of `EXEC`, so no later stage could otherwise remove its predication.
//! Folding finds the spills on a straight path. This follows them through phis.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Id, Kind, Op, rewrite};

/// One lane of a phi.
type Slot = (Id, u64);

#[derive(Clone, Copy)]
enum Source {
    Scalar(Id),
    Merged(Slot),
    Unknown,
}

/// Returns `None` if there is no reload to replace.
pub fn forward_reloads(graph: &Graph) -> Option<Graph> {
    let reloaded = |id: Id| {
        let (Op::ReadLane, &[vector, lane]) = graph.view(id) else { return None };
        let Source::Merged(slot) = source(graph, vector, graph.constant(lane)?) else { return None };
        Some((id, slot))
    };
    let reloads: Vec<_> = graph.iter().filter_map(|(id, _)| reloaded(id)).collect();
    let slots = spill_slots(graph, reloads.iter().map(|&(_, slot)| slot).collect());
    if slots.is_empty() {
        return None;
    }

    let mut new = graph.clone();
    let mut add_phi = |slot @ (phi, _): Slot| {
        let block = graph[phi].block;
        let scalar = new.append(block, Op::Phi { kind: Kind::Word, per_lane: false }, &[]);
        new.blocks[block].nodes.rotate_right(1);
        (slot, scalar)
    };
    let scalars: FxHashMap<_, _> = slots.iter().map(|&slot| add_phi(slot)).collect();
    for slot in slots {
        let scalar = |source| match source {
            Source::Scalar(scalar) => scalar,
            Source::Merged(earlier) => scalars[&earlier],
            Source::Unknown => unreachable!("a spill slot is known on every path"),
        };
        new.nodes[scalars[&slot].index()].args = sources(graph, slot).map(scalar).collect();
    }
    for (reload, slot) in reloads {
        if let Some(&scalar) = scalars.get(&slot) {
            let node = &mut new.nodes[reload.index()];
            (node.op, node.args) = (Op::Copy, vec![scalar]);
        }
    }
    Some(rewrite(&new, |_, _, _| None))
}

/// Those of `pending`, and of the slots that they are merged from, that hold a known scalar on every path.
fn spill_slots(graph: &Graph, mut pending: Vec<Slot>) -> Vec<Slot> {
    let (mut users, mut unknown) = (FxHashMap::<Slot, Vec<Slot>>::default(), Vec::new());
    pending.sort_unstable();
    pending.dedup();
    users.extend(pending.iter().map(|&slot| (slot, Vec::new())));
    while let Some(slot) = pending.pop() {
        for source in sources(graph, slot) {
            match source {
                Source::Scalar(_) => {}
                Source::Merged(earlier) => {
                    let discover = || {
                        pending.push(earlier);
                        Vec::new()
                    };
                    users.entry(earlier).or_insert_with(discover).push(slot);
                }
                Source::Unknown => unknown.push(slot),
            }
        }
    }
    while let Some(slot) = unknown.pop() {
        unknown.extend(users.remove(&slot).into_iter().flatten());
    }
    let mut slots: Vec<_> = users.into_keys().collect();
    slots.sort_unstable();
    slots
}

/// What the slot holds on each edge.
fn sources(graph: &Graph, (phi, lane): Slot) -> impl Iterator<Item = Source> {
    graph[phi].args.iter().map(move |&vector| source(graph, vector, lane))
}

fn source(graph: &Graph, mut vector: Id, lane: u64) -> Source {
    loop {
        match graph.view(vector) {
            (Op::WriteLane, &[old, scalar, written]) => match graph.constant(written) {
                Some(written) if written == lane => return Source::Scalar(scalar),
                Some(_) => vector = old,
                None => return Source::Unknown,
            },
            (Op::Undefined(_) | Op::Constant(..), _) => return Source::Scalar(vector),
            (Op::Phi { .. }, _) => return Source::Merged((vector, lane)),
            _ => return Source::Unknown,
        }
    }
}
