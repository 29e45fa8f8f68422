//! Takes the moves whose results are needed only after a loop out of it.

use std::collections::BTreeMap;

use crate::ir::{Graph, Id, Loops, Op, rewrite};

/// One argument of a node, and the basic block that needs its value.
struct Use {
    user: Id,
    position: usize,
    block: usize,
}

pub fn out_of_loops(old: &Graph) -> Graph {
    let (dominators, loops, users) = (old.dominators(), Loops::of(old), old.users());
    let mut graph = old.clone();
    for (id, node) in old.iter().filter(|(_, node)| matches!(node.op, Op::Relayout(_))) {
        // Each way out of the loop gets a move of its own.
        let mut by_exit = BTreeMap::<_, Vec<_>>::new();
        for one in users[id.index()].iter().flat_map(|&word| uses(old, &users, word)) {
            let below = std::iter::successors(Some(one.block), |&block| Some(dominators.parent(block)));
            let outside = below
                .take_while(|&block| block != node.block)
                .filter(|&block| !loops.nests(node.block, block));
            by_exit.entry(outside.last()).or_default().push(one);
        }
        if by_exit.contains_key(&None) {
            continue;
        }
        for (exit, uses) in by_exit {
            let blocks = uses.iter().map(|one| one.block);
            let Some((exit, mut block)) = exit.zip(blocks.reduce(|a, b| dominators.common(a, b))) else {
                continue;
            };
            while !loops.nests(block, exit) {
                block = dominators.parent(block);
            }
            let mut added = vec![graph.create(block, node.op, &node.args)];
            for Use { user, position, .. } in uses {
                let word = graph.create(block, old[old[user].args[position]].op, &added[..1]);
                graph.nodes[user.index()].args[position] = word;
                added.push(word);
            }
            graph.blocks[block].nodes.splice(..0, added);
        }
    }
    rewrite(&graph, |_, _, _| None)
}

fn uses(graph: &Graph, users: &[Vec<Id>], value: Id) -> Vec<Use> {
    let mut uses = Vec::new();
    for &user in &users[value.index()] {
        let node = &graph[user];
        for (position, _) in node.args.iter().enumerate().filter(|(_, arg)| **arg == value) {
            let is_phi = matches!(node.op, Op::Phi { .. });
            let block = if is_phi { graph.blocks[node.block].predecessors[position] } else { node.block };
            uses.push(Use { user, position, block });
        }
    }
    uses
}
