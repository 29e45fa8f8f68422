//! Starts plain loads from global memory ahead of the stores to shared memory that come before them.
//!
//! Short of registers, AMD's compiler copies a tile a word or two at a time, and waits for each. The barriers that keep a
//! warp in order would stop ptxas from overlapping those waits. A plain load may always move ahead of a release, and
//! of any access that cannot be to the same place.

use rustc_hash::FxHashSet;

use super::hazards::{self, READ};
use crate::ir::{Access, Graph, Id, Op, Ordering, Space};

/// The most words that are loaded ahead at once, since each takes a register.
const MAX_WORDS: u16 = 32;
/// How many nodes a load passes just to be beside another, with which it can share its tests.
const MAX_NEIGHBOURLY: usize = 400;

pub fn hoist(graph: &Graph) -> Graph {
    let (hazards, users, positions) = (hazards::classify(graph), graph.users(), graph.positions());
    let can_be_passed = |id: Id| match graph[id].op {
        Op::Store(access) => matches!(access.space, Space::Shared | Space::Private),
        Op::Load(_) => hazards[id.index()] & !READ == 0,
        op => op.is_pure() || matches!(op, Op::FailIf(..)),
    };
    let mut hoisted = graph.clone();
    for (number, block) in hoisted.blocks.iter_mut().enumerate() {
        let mut order = Vec::with_capacity(block.nodes.len());
        for run in block.nodes.split_inclusive(|&id| !can_be_passed(id)) {
            // A load that is needed only after the run was already started early. It only joins its neighbours.
            let end = positions[run[run.len() - 1].index()];
            let is_needed_soon = |load: Id| {
                let mut readers = users[load.index()].iter().flat_map(|word| &users[word.index()]);
                readers.any(|&reader| {
                    graph[reader].block == number
                        && (positions[load.index()]..=end).contains(&positions[reader.index()])
                })
            };
            // The nodes that the next load can go ahead of. There are none before the first.
            let (mut passed, mut words) = (Vec::new(), MAX_WORDS);
            for &id in run {
                match graph[id].op {
                    Op::Load(Access { space: Space::Global, ordering: Ordering::Plain, width, .. }) => {
                        words += width.words();
                        let is_near = || {
                            passed.len() < MAX_NEIGHBOURLY
                                && !passed.iter().any(|&id: &Id| matches!(graph[id].op, Op::Store(_)))
                        };
                        let pays = words <= MAX_WORDS && (is_needed_soon(id) || is_near());
                        if let Some(sources) = pays.then(|| sources_among(graph, id, &passed)).flatten() {
                            order.extend(passed.extract_if(.., |node| sources.contains(node)));
                        } else {
                            order.append(&mut passed);
                            words = width.words();
                        }
                        order.push(id);
                    }
                    _ => passed.push(id),
                }
            }
            order.append(&mut passed);
        }
        block.nodes = order;
    }
    hoisted
}

/// Those of `nodes` that a load depends on, if they are only arithmetic and can move with it.
fn sources_among(graph: &Graph, load: Id, nodes: &[Id]) -> Option<FxHashSet<Id>> {
    let mut sources: FxHashSet<_> = graph[load].args.iter().copied().collect();
    for &id in nodes.iter().rev() {
        // A check may be what keeps the load from a bad address.
        if matches!(graph[id].op, Op::FailIf(..)) {
            sources.extend(graph[id].args.iter().chain([&id]));
        } else if sources.contains(&id) {
            (graph[id].op.is_pure() && !matches!(graph[id].op, Op::Word(_))).then_some(())?;
            sources.extend(&graph[id].args);
        }
    }
    Some(sources)
}
