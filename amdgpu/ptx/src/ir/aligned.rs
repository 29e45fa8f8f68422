//! Proves that barriers are *aligned*: all the waves of a workgroup meet at the same instruction every time.

use super::{Graph, Id, Op};

enum Varying {
    Value(Id),
    /// The waves, or the threads, that leave this basic block may differ in where they go or in whether they came.
    Exit(usize),
}

impl Graph {
    /// Whether no barrier depends on a branch that the waves of a workgroup may take differently.
    pub fn has_aligned_barriers(&self) -> bool {
        let (users, post_dominators) = (self.users(), self.post_dominators());
        let mut steered = vec![Vec::new(); self.nodes.len()];
        for (number, block) in self.blocks.iter().enumerate() {
            block.exit.condition().into_iter().for_each(|condition| steered[condition.index()].push(number));
        }
        // Even a scalar load can give each wave another value, if the kernel writes there.
        let is_source = |op: Op| op.differs_by_lane() || matches!(op, Op::Load(_) | Op::Undefined(_));
        let mut pending: Vec<_> =
            self.iter().filter(|(_, node)| is_source(node.op)).map(|(id, _)| Varying::Value(id)).collect();
        let (mut varies, mut is_conditional) =
            (vec![false; self.nodes.len()], vec![false; self.blocks.len()]);
        while let Some(next) = pending.pop() {
            match next {
                Varying::Value(id) if !std::mem::replace(&mut varies[id.index()], true) => {
                    pending.extend(users[id.index()].iter().copied().map(Varying::Value));
                    pending.extend(steered[id.index()].iter().copied().map(Varying::Exit));
                }
                Varying::Value(_) => {}
                Varying::Exit(from) => {
                    for &way in self.blocks[from].exit.successors() {
                        let is_phi = |id: &&Id| matches!(self[**id].op, Op::Phi { .. });
                        pending.extend(
                            self.blocks[way].nodes.iter().filter(is_phi).copied().map(Varying::Value),
                        );
                        let dependent = std::iter::successors(Some(way), |&block| post_dominators[block]);
                        for block in dependent.take_while(|&block| Some(block) != post_dominators[from]) {
                            if !std::mem::replace(&mut is_conditional[block], true) {
                                pending.push(Varying::Exit(block));
                            }
                        }
                    }
                }
            }
        }
        !self.iter().any(|(_, node)| node.op == Op::Barrier && is_conditional[node.block])
    }
}
