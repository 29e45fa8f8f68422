//! Gives the two lanes of a thread one value where they load from one address.
//!
//! A wave's load reads an address once, and compilers count on that: they branch on the value without masking. A thread
//! makes two loads, between which another wave may write. Comparing the addresses takes time, so it is left out where the
//! load is unmarked, its addresses are not plainly equal, and no branch or scalar comes of its value.

use crate::ir::{Graph, Id, Op, Ordering, rewrite};

pub fn resolve(graph: &Graph) -> Graph {
    let conditions = graph.blocks.iter().filter_map(|block| block.exit.condition());
    let scalars = graph.iter().filter(|(_, node)| node.op == Op::FirstLane).map(|(id, _)| id);
    let may_be_uniform = graph.closure(conditions.chain(scalars).collect(), |id, next| {
        // No compiler takes the elements of a matrix to be uniform.
        if !matches!(graph[id].op, Op::Relayout(_)) {
            next.extend(&graph[id].args);
        }
    });
    let is_marked = |word: Id| {
        let source = graph[word].args.first().map(|&load| graph[load].op);
        matches!(source, Some(Op::Load(access)) if access.ordering == Ordering::Volatile)
    };
    rewrite(graph, |new, id, node| {
        let (Op::Twin, &[is_active, is_same, first, own]) = (node.op, &node.args[..]) else { return None };
        if !may_be_uniform[id.index()] && !is_marked(own) && graph.constant(is_same).is_none() {
            return Some(new.get(own));
        }
        let is_shared = new.apply(Op::And, &[is_active, is_same]);
        let [first, own] = [first, own].map(|word| new.get(word));
        Some(new.select(is_shared, first, own))
    })
}
