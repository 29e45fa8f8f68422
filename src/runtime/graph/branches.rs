//! Launching a graph under `LAZYHIP_CHECK`. Each branch gets a queue of its own, so that only the graph's edges order
//! its nodes, and a missing edge shows as a race between streams.

use std::sync::Arc;

use super::timer::TimedNodes;
use crate::backend::cpu::CheckedQueue;
use crate::device::{Command, Marker, NodeTime, Queue};
use crate::error::Result;
use crate::runtime::{Operation, Runtime};

impl Runtime {
    /// `branches` are the queues that the graph's earlier launches have made.
    pub(super) fn submit_by_branch<'a>(
        &self,
        nodes: impl Iterator<Item = (&'a (Operation, Vec<usize>), Option<Command>)>,
        timed: &TimedNodes,
        device: usize,
        trunk: &CheckedQueue,
        branches: &mut Vec<Box<dyn Queue>>,
    ) -> Result<Vec<NodeTime>> {
        let start = trunk.mark(false)?;
        // For each node, the marker after it, and its branch until another node carries that on.
        let mut ends: Vec<(Arc<dyn Marker>, Option<usize>)> = Vec::new();
        let (mut used, mut times) = (0, Vec::new());
        for (node, ((operation, dependencies), command)) in nodes.enumerate() {
            let branch = dependencies.iter().find_map(|&earlier| ends[earlier].1.take()).unwrap_or(used);
            if branch == branches.len() {
                branches.push(self.device(device).queue(0)?);
            }
            let queue = &*branches[branch];
            if branch == used {
                used += 1;
                CheckedQueue::name(queue, || format!("branch {used} of a graph on {}", trunk.current_name()));
                queue.wait(&start)?;
            }
            dependencies.iter().try_for_each(|&earlier| queue.wait(&ends[earlier].0))?;
            let submit = || match (operation, command, CheckedQueue::of(queue)) {
                (Operation::Kernel(call), Some(launch), Some(queue)) => {
                    // SAFETY: a launch names no host memory.
                    unsafe { queue.submit_from(launch, call.site.clone()) }
                }
                (_, command, _) => self.submit_node(operation, command, queue),
            };
            times.extend(timed.time(node, queue, submit)?);
            ends.push((queue.mark(false)?, Some(branch)));
        }
        ends.iter().filter(|(_, branch)| branch.is_some()).try_for_each(|(end, _)| trunk.wait(end))?;
        Ok(times)
    }
}
