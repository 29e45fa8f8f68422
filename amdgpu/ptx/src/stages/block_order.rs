//! Puts back the fences for the workgroup, on targets where they [leave no trace](crate::MemoryModel::shares_cache).
//!
//! Such a fence has an effect only beside an atomic access, so one goes wherever an access may be an acquire, a release
//! or sequentially consistent. Accesses to shared memory are volatile, and need none among themselves.

use super::barriers::{Rule, insert};
use super::hazards;
use crate::ir::{Graph, Id, Op, Ordering, Space};
use lazyhip_isa::ops::Fence;

/// The kinds of access to global memory. Those of shared memory are the same, moved by [`SHARED`] bits.
const ANY: u8 = 1;
const ATOMIC: u8 = 2;
const ACQUIRE: u8 = 4;
const SHARED: u32 = 3;

/// What an access may be.
#[derive(Clone, Copy)]
struct Role {
    space: Space,
    is_atomic: bool,
    reads: bool,
    writes: bool,
}

fn role(graph: &Graph, users: &[Vec<Id>], id: Id) -> Option<Role> {
    let (space, is_atomic, reads, writes) = match graph[id].op {
        op @ (Op::Load(access) | Op::Store(access)) => {
            let is_marked = matches!(access.ordering, Ordering::Workgroup | Ordering::Volatile);
            let is_atomic = if access.space == Space::Shared { access.may_be_atomic() } else { is_marked };
            (access.space, is_atomic, matches!(op, Op::Load(_)), matches!(op, Op::Store(_)))
        }
        Op::Atomic(_, _, space) => (space, true, !users[id.index()].is_empty(), true),
        _ => return None,
    };
    (space != Space::Private).then_some(Role { space, is_atomic, reads, writes })
}

pub fn enforce(graph: &Graph) -> Graph {
    let (users, steers) = (graph.users(), hazards::steers_branches(graph));
    let roles: Vec<_> = (0..graph.nodes.len() as u32).map(|id| role(graph, &users, Id(id))).collect();
    // A flag in shared memory can only protect plain accesses that depend on its value: by a branch, a guard or an
    // address. Without such a flag, no store there is a release of global memory.
    let in_global =
        graph.iter().filter(|(id, _)| roles[id.index()].is_some_and(|role| role.space.may_be_global()));
    let places = in_global.flat_map(|(_, node)| node.args[..2].iter().copied());
    let directs = graph.closure(places.collect(), |id, next| next.extend(&graph[id].args));
    let has_shared_flags = graph.iter().any(|(id, _)| {
        roles[id.index()].is_some_and(|role| role.space != Space::Global && role.is_atomic && role.reads)
            && (steers[id.index()] || directs[id.index()])
    });

    let of_node = |(role, steers): (&Option<Role>, bool)| {
        let Some(Role { space, is_atomic, reads, writes }) = *role else { return (0, 0) };
        let is_shared = space == Space::Shared;
        let when = |condition: bool, kind: u8| if condition { kind } else { 0 };
        let kinds =
            ANY | when(is_atomic, ATOMIC) | when(is_atomic && reads && (steers || !is_shared), ACQUIRE);
        let awaited = ACQUIRE
            | when(is_atomic, ATOMIC)
            | when(is_atomic && writes && (has_shared_flags || !is_shared), ANY);
        if is_shared { (kinds << SHARED, awaited) } else { (kinds, awaited | awaited << SHARED) }
    };
    let accesses = roles.iter().zip(steers).map(of_node).collect();
    let before_parting = ATOMIC | ACQUIRE | ACQUIRE << SHARED;
    insert(graph, &Rule { barrier: Op::Fence(Fence::AcquireBlock), accesses, before_parting, missed: ANY })
}
