//! A snapshot of a graph, in an order that it can run in. Later changes to the graph do not reach it.

use std::collections::BTreeMap;

use super::store::{Store, refuse_deep_nesting};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::runtime::Operation;

pub struct PlanNode {
    pub node: Handle,
    pub operation: Operation,
    pub child: Plan,
    pub enabled: bool,
    /// The positions of the earlier nodes that it follows, in rising order.
    dependencies: Vec<usize>,
}

#[derive(Default)]
pub struct Plan {
    nodes: Vec<PlanNode>,
    positions: BTreeMap<Handle, usize>,
}

/// Why one graph cannot take another's place, with the numbers of `hipGraphExecUpdateResult`.
#[derive(Clone, Copy)]
pub enum UpdateFailure {
    TopologyChanged = 2,
    NodeTypeChanged = 3,
    ParametersChanged = 5,
    UnsupportedFunctionChange = 7,
}

/// An operation, and the positions of the earlier ones that it follows.
pub type Flat = Vec<(Operation, Vec<usize>)>;

impl Plan {
    pub fn of(store: &Store, graph: Handle, depth: usize) -> Result<Self> {
        refuse_deep_nesting(depth)?;
        let mut plan = Self::default();
        for handle in store.in_order(graph)? {
            let node = store.node(handle)?;
            let child = Self::inside(store, &node.operation, depth)?;
            let mut dependencies: Vec<usize> =
                store.edges.dependencies(handle).iter().map(|earlier| plan.positions[earlier]).collect();
            dependencies.sort_unstable();
            plan.positions.insert(handle, plan.nodes.len());
            plan.nodes.push(PlanNode {
                node: handle,
                operation: node.operation.clone(),
                child,
                enabled: true,
                dependencies,
            });
        }
        Ok(plan)
    }

    /// The plan of the child graph that an operation at this depth runs. For other operations it is empty.
    pub fn inside(store: &Store, operation: &Operation, depth: usize) -> Result<Self> {
        match *operation {
            Operation::Child(child) => Self::of(store, child, depth + 1),
            _ => Ok(Self::default()),
        }
    }

    pub fn first_kernel_device(&self) -> Option<usize> {
        self.nodes
            .iter()
            .find_map(|entry| entry.operation.kernel_device().or_else(|| entry.child.first_kernel_device()))
    }

    /// The plan's copy of a node of the graph or of any of its children.
    pub fn node_mut(&mut self, node: Handle) -> Result<&mut PlanNode> {
        self.find(node)
            .ok_or_else(|| Status::InvalidValue.because("the node is not of the instantiated graph"))
    }

    fn find(&mut self, node: Handle) -> Option<&mut PlanNode> {
        match self.positions.get(&node) {
            Some(&position) => Some(&mut self.nodes[position]),
            None => self.nodes.iter_mut().find_map(|entry| entry.child.find(node)),
        }
    }

    /// Why `newer` cannot take this plan's place, and at which of its nodes.
    pub fn mismatch(&self, newer: &Self) -> Option<(UpdateFailure, Handle)> {
        if self.nodes.len() != newer.nodes.len() {
            return Some((UpdateFailure::TopologyChanged, 0));
        }
        self.nodes.iter().zip(&newer.nodes).find_map(|(old, new)| {
            let failure = match (&old.operation, &new.operation) {
                _ if old.dependencies != new.dependencies => UpdateFailure::TopologyChanged,
                (old, new) if !old.is_same_sort(new) => UpdateFailure::NodeTypeChanged,
                (Operation::Kernel(old), Operation::Kernel(new))
                    if old.function.device != new.function.device =>
                {
                    UpdateFailure::UnsupportedFunctionChange
                }
                (Operation::Copy(old), Operation::Copy(new)) if old.kind != new.kind => {
                    UpdateFailure::ParametersChanged
                }
                _ => return old.child.mismatch(&new.child),
            };
            Some((failure, new.node))
        })
    }

    /// Takes the operations of a plan that has no mismatch. Each node keeps the handle that the program knows it by.
    pub fn adopt(&mut self, newer: Self) {
        for (old, new) in self.nodes.iter_mut().zip(newer.nodes) {
            old.operation = new.operation;
            old.child.adopt(new.child);
        }
    }

    /// Appends every node, with child graphs expanded, to follow `after`. Gives the position of each node.
    pub fn flatten(&self, after: &[usize], flat: &mut Flat) -> Vec<usize> {
        let mut ends = Vec::with_capacity(self.nodes.len());
        for entry in &self.nodes {
            let mut follows: Vec<usize> = entry.dependencies.iter().map(|&earlier| ends[earlier]).collect();
            if follows.is_empty() {
                follows.extend(after);
            }
            let child_ends = entry.child.flatten(&follows, flat);
            follows.extend(child_ends);
            let acts = entry.enabled && !matches!(entry.operation, Operation::Child(_));
            ends.push(flat.len());
            flat.push((if acts { entry.operation.clone() } else { Operation::Empty }, follows));
        }
        ends
    }
}
