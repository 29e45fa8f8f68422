//! Drops the selections that keep a register's old value in lanes where nothing reads it.
//!
//! A write under `EXEC` needs its selection only if a later read happens under a wider `EXEC`. Where threads do not
//! branch on their own, as in a loop that writes or when each runs two lanes, this is what removes the others.

use rustc_hash::FxHashMap;

use crate::ir::{Cone, Dominators, Graph, Id, Op, rewrite};

/// Bounds the work for one value. Forgetting a predicate only keeps a selection.
const MAX_PREDICATES: usize = 12;

/// Predicates that are all set wherever a value matters, in order.
type Demand = Vec<Id>;

struct Analysis<'a> {
    graph: &'a Graph,
    dominators: Dominators,
    consequences: FxHashMap<Id, Demand>,
    /// `None` for a value that matters nowhere.
    demands: Vec<Option<Demand>>,
    pending: Vec<Id>,
}

/// Whether a node's arguments matter only where its value does.
fn passes_on(op: Op) -> bool {
    matches!(op, Op::Select | Op::Active | Op::Phi { .. })
}

pub fn drop_unread(graph: &Graph) -> Graph {
    let mut analysis = Analysis {
        graph,
        dominators: graph.dominators(),
        consequences: FxHashMap::default(),
        demands: vec![None; graph.nodes.len()],
        pending: Vec::new(),
    };
    let read =
        graph.iter().filter(|(_, node)| !passes_on(node.op)).flat_map(|(_, node)| node.args.iter().copied());
    read.chain(graph.blocks.iter().filter_map(|block| block.exit.condition()))
        .for_each(|id| analysis.demand(id, &[]));
    while let Some(id) = analysis.pending.pop() {
        analysis.visit(id);
    }
    rewrite(graph, |new, id, node| {
        let (Op::Select, &[predicate, if_set, _]) = (node.op, &node.args[..]) else { return None };
        analysis.demands[id.index()].as_ref()?.contains(&predicate).then(|| new.get(if_set))
    })
}

impl Analysis<'_> {
    fn demand(&mut self, id: Id, predicates: &[Id]) {
        if !passes_on(self.graph[id].op) {
            return;
        }
        match &mut self.demands[id.index()] {
            Some(demand) if demand.iter().all(|predicate| predicates.contains(predicate)) => return,
            Some(demand) => demand.retain(|predicate| predicates.contains(predicate)),
            none => *none = Some(predicates.to_vec()),
        }
        self.pending.push(id);
    }

    /// Adds a predicate, and those that follow from it.
    fn include(&mut self, demand: &mut Demand, predicate: Id) {
        let graph = self.graph;
        let all = self.consequences.entry(predicate).or_insert_with(|| {
            let mut implied: Vec<_> = Cone::of(graph, [predicate; 2]).implied_by(predicate).collect();
            implied.reverse();
            implied
        });
        let new: Vec<_> = all.iter().copied().filter(|predicate| !demand.contains(predicate)).collect();
        demand.splice(..0, new);
        demand.truncate(MAX_PREDICATES);
    }

    fn visit(&mut self, id: Id) {
        let (graph, mut demand) = (self.graph, self.demands[id.index()].clone().unwrap_or_default());
        match graph.view(id) {
            (Op::Active, &[predicate, value]) => {
                self.demand(predicate, &[]);
                self.include(&mut demand, predicate);
                self.demand(value, &demand);
            }
            (Op::Select, &[predicate, if_set, if_clear]) => {
                self.demand(predicate, &[]);
                if !demand.contains(&predicate) {
                    self.demand(if_clear, &demand);
                }
                self.include(&mut demand, predicate);
                self.demand(if_set, &demand);
            }
            (_, args) => {
                // A predicate from this basic block on may stand for another iteration than the argument does.
                let (block, earlier) = (graph[id].block, self.dominators.parent(graph[id].block));
                let phis: Vec<_> = demand
                    .iter()
                    .copied()
                    .filter(|&phi| graph[phi].block == block && matches!(graph[phi].op, Op::Phi { .. }))
                    .collect();
                demand.retain(|&predicate| self.dominators.dominates(graph[predicate].block, earlier));
                for (edge, &arg) in args.iter().enumerate() {
                    let mut on_edge = demand.clone();
                    phis.iter().for_each(|&phi| self.include(&mut on_edge, graph[phi].args[edge]));
                    self.demand(arg, &on_edge);
                }
            }
        }
    }
}
