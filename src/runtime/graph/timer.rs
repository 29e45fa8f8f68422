//! Timing a graph's kernels for the observers.

use super::plan::Flat;
use crate::device::{NodeTime, Queue};
use crate::error::Result;
use crate::observe::{self, GraphKernel};
use crate::runtime::Operation;

/// For each node, its kernel, if that is to be timed.
pub struct TimedNodes(Vec<Option<GraphKernel>>);

impl TimedNodes {
    pub fn of(flat: &Flat) -> Self {
        let describe = |(operation, _): &(Operation, _)| match operation {
            Operation::Kernel(call) => GraphKernel::describe(call.name, &call.launch),
            _ => None,
        };
        Self(flat.iter().map(describe).collect())
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0[node].is_some()
    }

    /// For a node that is submitted by itself.
    pub fn time(
        &self,
        node: usize,
        queue: &dyn Queue,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<Option<NodeTime>> {
        let start = self.contains(node).then(|| queue.mark(true)).transpose()?;
        submit()?;
        start.map(|start| Ok(NodeTime { node, start, stop: queue.mark(true)? })).transpose()
    }

    pub fn report(&self, times: Vec<NodeTime>) {
        let with_kernel = |time: NodeTime| Some((self.0[time.node].clone()?, time));
        observe::note_graph_kernels(times.into_iter().filter_map(with_kernel).collect());
    }
}
