//! Running a graph on queues. Each branch gets one of its own, so that only the graph's edges order its nodes:
//! branches make progress together, and under `LAZYHIP_CHECK` a missing edge shows as a race between streams.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use crate::backend::cpu::CheckedQueue;
use crate::device::{Marker, Queue};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::runtime::stream::Stream;

/// A graph that is wider than this on one device shares the queues out. That adds order, but never a cycle.
pub const MAX_BRANCHES: usize = 256;

/// Which branch each node runs on.
#[derive(Default)]
pub struct Schedule {
    places: Vec<Place>,
    branches: Vec<Branch>,
}

struct Place {
    branch: usize,
    /// Its dependencies on other branches.
    awaited: Vec<usize>,
    is_awaited: bool,
}

struct Branch {
    device: usize,
    last_node: usize,
}

/// The queues that a graph's earlier launches have made, by branch and device.
pub type BranchQueues = BTreeMap<(usize, usize), Box<dyn Queue>>;

impl Schedule {
    /// Each node has a device, and the positions of the earlier nodes that it follows.
    pub fn of(nodes: &[(usize, &[usize])], max_branches: usize) -> Self {
        let mut last_dependent = vec![0; nodes.len()];
        for (node, (_, dependencies)) in nodes.iter().enumerate() {
            dependencies.iter().for_each(|&earlier| last_dependent[earlier] = node);
        }
        // For each node, branches that end with it or before it, which its dependents can carry on at no cost.
        let mut open: Vec<Vec<usize>> = Vec::with_capacity(nodes.len());
        let (mut by_device, Self { mut places, mut branches }) =
            (BTreeMap::<_, Vec<_>>::new(), Self::default());
        for (node, &(device, dependencies)) in nodes.iter().enumerate() {
            let carried_on = dependencies.iter().find_map(|&earlier| {
                let fit = open[earlier].iter().rposition(|&branch| branches[branch].device == device)?;
                Some(open[earlier].remove(fit))
            });
            let branch = carried_on.unwrap_or_else(|| {
                let own = by_device.entry(device).or_default();
                if own.len() < max_branches {
                    own.push(branches.len());
                    branches.push(Branch { device, last_node: node });
                    return branches.len() - 1;
                }
                own[node % max_branches]
            });
            branches[branch].last_node = node;
            let finished = dependencies.iter().filter(|&&earlier| last_dependent[earlier] == node);
            let mut inherited: Vec<_> =
                finished.flat_map(|&earlier| std::mem::take(&mut open[earlier])).collect();
            inherited.truncate(MAX_BRANCHES);
            inherited.push(branch);
            open.push(inherited);
            let mut awaited = dependencies.to_vec();
            awaited.retain(|&earlier| places[earlier].branch != branch);
            awaited.iter().for_each(|&earlier| places[earlier].is_awaited = true);
            places.push(Place { branch, awaited, is_awaited: false });
        }
        Self { places, branches }
    }

    pub fn device_of(&self, node: usize) -> usize {
        self.branches[self.places[node].branch].device
    }
}

impl Runtime {
    /// Has `submit` put each node in turn on its queue, between the earlier and the later work of `stream`.
    pub(super) fn submit_by_branch(
        &self,
        schedule: &Schedule,
        stream: &Stream,
        made: &mut BranchQueues,
        mut submit: impl FnMut(usize, &dyn Queue) -> Result<()>,
    ) -> Result<()> {
        let (trunk, checked) = (&*stream.queue, CheckedQueue::of(&*stream.queue));
        // So a chain needs no marker. The checks' reports name every branch.
        let on_trunk =
            schedule.branches.iter().position(|it| it.device == stream.device && checked.is_none());
        let others = || schedule.branches.iter().enumerate().filter(|&(number, _)| Some(number) != on_trunk);
        let start = others().next().map(|_| trunk.mark(false)).transpose()?;
        for (number, branch) in others() {
            let queue = match made.entry((number, branch.device)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.device(branch.device).queue(stream.priority)?),
            };
            if let Some(trunk) = checked {
                let name = || format!("branch {} of a graph on {}", number + 1, trunk.current_name());
                CheckedQueue::name(&**queue, name);
            }
            start.iter().try_for_each(|start| queue.wait(start))?;
        }
        let queue_of = |number: usize| match on_trunk {
            Some(first) if first == number => trunk,
            _ => &*made[&(number, schedule.branches[number].device)],
        };
        let mut ends = BTreeMap::<usize, Arc<dyn Marker>>::new();
        let submitted = schedule.places.iter().enumerate().try_for_each(|(node, place)| {
            let queue = queue_of(place.branch);
            place.awaited.iter().try_for_each(|earlier| queue.wait(&ends[earlier]))?;
            submit(node, queue)?;
            if place.is_awaited {
                ends.insert(node, queue.mark(false)?);
            }
            Ok(())
        });
        // A branch whose last node is awaited has joined another, unless a failure cut that short.
        let mut loose =
            others().filter(|(_, it)| submitted.is_err() || !schedule.places[it.last_node].is_awaited);
        let joined = loose.try_for_each(|(number, _)| trunk.wait(&queue_of(number).mark(false)?));
        submitted.and(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branches(dependencies: &[&[usize]], max_branches: usize) -> Vec<usize> {
        let nodes: Vec<_> = dependencies.iter().map(|&earlier| (0, earlier)).collect();
        Schedule::of(&nodes, max_branches).places.iter().map(|place| place.branch).collect()
    }

    #[test]
    fn nodes_share_a_branch_only_if_a_path_orders_them() {
        assert_eq!(branches(&[&[], &[0], &[1]], 9), [0, 0, 0]);
        assert_eq!(branches(&[&[], &[], &[0], &[0], &[1]], 9), [0, 1, 0, 2, 1]);
        let two_diamonds: [&[usize]; 7] = [&[], &[0], &[0], &[1, 2], &[3], &[3], &[4, 5]];
        assert_eq!(branches(&two_diamonds, 9), [0, 0, 1, 0, 0, 1, 0]);
        assert_eq!(branches(&[&[], &[], &[], &[], &[]], 2), [0, 1, 0, 1, 0]);
    }
}
