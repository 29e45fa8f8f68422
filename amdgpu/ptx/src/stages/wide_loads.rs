//! Merges loads of adjacent bytes of shared memory into wider ones. They are volatile, so ptxas would not.
//!
//! Only plain reads may lie between the loads that are merged, since those [need no order](hazards).

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::hazards::{self, READ};
use crate::ir::{Access, Graph, Id, Op, Space, rewrite};
use lazyhip_isa::ops::{Type, Width};

/// Where a load's bytes lie in a wider one, which starts where the load `first` does.
#[derive(Clone, Copy)]
struct Piece {
    first: Id,
    total_bytes: u32,
    offset: u32,
}

fn access_of(graph: &Graph, id: Id) -> Option<Access> {
    match graph[id].op {
        Op::Load(access @ Access { space: Space::Shared, matrices: 0, .. }) => Some(access),
        _ => None,
    }
}

pub fn merge(graph: &Graph) -> Graph {
    let (hazards, mut pieces) = (hazards::classify(graph), FxHashMap::default());
    let keeps_order = |id: &Id| graph[*id].op.has_effect() || hazards[id.index()] & !READ != 0;
    for run in graph.blocks.iter().flat_map(|block| block.nodes.split(keeps_order)) {
        let place = |&id: &Id| {
            let (access, args) = (access_of(graph, id)?, &graph[id].args);
            let (base, displacement) = graph.split_constant(args[1]);
            Some(((args[0], base, displacement), (id, access)))
        };
        add_pieces(&run.iter().filter_map(place).collect(), &mut pieces);
    }
    if pieces.is_empty() {
        return graph.clone();
    }
    let mut wide = FxHashMap::default();
    rewrite(graph, |new, id, node| match node.op {
        Op::Load(own) => {
            let Piece { first, total_bytes, .. } = *pieces.get(&id)?;
            Some(*wide.entry(first).or_insert_with(|| {
                let (width, alignment) = (Width::Words(total_bytes as u8 / 4), total_bytes as u8);
                let (base, displacement) = graph.split_constant(graph[first].args[1]);
                let (guard, base) = (new.get(node.args[0]), new.get(base));
                let start = new.with(Op::Add, base, displacement);
                new.op(Op::Load(Access { width, alignment, skewed: false, ..own }), &[guard, start])
            }))
        }
        Op::Word(index) => {
            let load = node.args[0];
            let (offset, width) = (pieces.get(&load)?.offset, access_of(graph, load)?.width);
            let word = new.apply(Op::Word(index + offset as u8 / 4), &[load]);
            let (from, bits) = (offset % 4 * 8, 8 * width.bytes());
            Some(match width {
                Width::Words(_) => word,
                Width::U8 | Width::U16 => new.field(Type::U32, word, from, bits),
                Width::I8 | Width::I16 => new.field(Type::I32, word, from, bits),
            })
        }
        _ => None,
    })
}

/// Finds loads of one width that fill an aligned range. `loads` are by guard, base address and displacement.
fn add_pieces(loads: &BTreeMap<(Id, Id, u64), (Id, Access)>, pieces: &mut FxHashMap<Id, Piece>) {
    for (&(guard, base, start), &(first, access)) in loads {
        let bytes = access.width.bytes();
        let filling = |total_bytes: u32| {
            let piece = |offset: u32| {
                let &(id, other) = loads.get(&(guard, base, start + u64::from(offset)))?;
                let is_free = other.width == access.width && !pieces.contains_key(&id);
                is_free.then_some((id, Piece { first, total_bytes, offset }))
            };
            (0..total_bytes).step_by(bytes as usize).map(piece).collect::<Option<Vec<_>>>()
        };
        let fits =
            |total: &u32| *total > bytes && total.is_multiple_of(bytes) && *total <= access.alignment.into();
        let found = [16, 8, 4].into_iter().filter(fits).find_map(filling);
        pieces.extend(found.into_iter().flatten());
    }
}
