//! The loops of a graph. Each has one entry, its header, by which it is named.

use super::Graph;

pub struct Loops {
    /// For each basic block, the innermost loop that contains it.
    innermost: Vec<Option<usize>>,
    /// For each header, the loop around its own.
    outer: Vec<Option<usize>>,
}

impl Loops {
    pub fn of(graph: &Graph) -> Self {
        let count = graph.blocks.len();
        let (mut innermost, mut outer) = (vec![None; count], vec![None; count]);
        // Outer loops come first, so inner ones overwrite them.
        for (header, block) in graph.blocks.iter().enumerate() {
            let mut pending: Vec<_> =
                block.predecessors.iter().copied().filter(|&from| from >= header).collect();
            if !pending.is_empty() {
                outer[header] = innermost[header].replace(header);
            }
            while let Some(block) = pending.pop() {
                if innermost[block].replace(header) != Some(header) {
                    pending.extend(&graph.blocks[block].predecessors);
                }
            }
        }
        Self { innermost, outer }
    }

    /// The loops that contain a basic block, from the innermost outwards.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&header| self.outer[header])
    }

    /// Whether every loop that contains `outer` also contains `inner`.
    pub fn nests(&self, outer: usize, inner: usize) -> bool {
        self.innermost[outer].is_none_or(|header| self.around(inner).any(|other| other == header))
    }
}
