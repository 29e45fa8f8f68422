//! Graphs: building them and asking about them.

mod branches;
mod dot;
mod edges;
mod executable;
mod launch;
mod memory;
mod memory_node;
mod plan;
mod store;
mod timer;
mod user_object;

pub(super) use executable::Executable;
pub use memory::Block;
pub(super) use memory::GraphMemory;
pub use memory_node::{AllocationRequest, GraphAllocation};
pub use plan::UpdateFailure;
use store::{Node, Removed, Store};

use super::{KernelCall, Operation, Runtime};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;

/// One lock for all graphs, since a node's handle alone must lead to its graph.
pub(super) type Graphs = Mutex<Store>;

impl Runtime {
    pub fn create_graph(&self) -> Handle {
        self.graphs.lock().create()
    }

    pub fn destroy_graph(&self, graph: Handle) -> Result<()> {
        let mut graphs = self.graphs.lock();
        Status::InvalidValue.unless(!graphs.graph(graph)?.is_child, "a child graph goes with its node")?;
        let removed = graphs.remove_graph(graph);
        drop(graphs);
        removed.release();
        self.tidy_graph_memory();
        Ok(())
    }

    pub fn clone_graph(&self, graph: Handle) -> Result<Handle> {
        let mut graphs = self.graphs.lock();
        Status::NotSupported
            .unless(!graphs.has_memory_nodes(graph)?, "a graph that allocates or frees cannot be cloned")?;
        graphs.clone_graph(graph, 0)
    }

    pub fn graph_id(&self, graph: Handle) -> Result<u32> {
        Ok(self.graphs.lock().graph(graph)?.id)
    }

    /// The id of its graph, and its own within that.
    pub fn node_ids(&self, node: Handle) -> Result<(u32, u32)> {
        let graphs = self.graphs.lock();
        let node = graphs.node(node)?;
        Ok((graphs.graph(node.graph)?.id, node.local_id))
    }

    pub fn find_in_clone(&self, original: Handle, clone: Handle) -> Result<Handle> {
        let graphs = self.graphs.lock();
        graphs.node(original)?;
        let counterpart = graphs
            .graph(clone)?
            .counterparts
            .get(&original)
            .copied()
            .filter(|&node| graphs.node(node).is_ok());
        counterpart.ok_or_else(|| Status::InvalidValue.because("the node has no counterpart in that graph"))
    }

    /// # Safety
    /// Ordinary host memory that a copy names is valid whenever the graph runs.
    pub unsafe fn add_node(
        &self,
        graph: Handle,
        dependencies: &[Handle],
        operation: Operation,
    ) -> Result<Handle> {
        self.command_for(&operation)?;
        self.graphs.lock().add_node(graph, dependencies, operation)
    }

    pub fn destroy_node(&self, node: Handle) -> Result<()> {
        let removed = self.graphs.lock().remove_node(node);
        removed.map(Removed::release)
    }

    /// Adds or removes the edges from each of `from` to its partner in `to`.
    pub fn set_edges(&self, graph: Handle, from: &[Handle], to: &[Handle], present: bool) -> Result<()> {
        self.graphs.lock().set_edges(graph, from, to, present)
    }

    pub fn nodes(&self, graph: Handle) -> Result<Vec<Handle>> {
        let graphs = self.graphs.lock();
        if self.abi.is_before_5_3() {
            Ok(graphs.graph(graph)?.nodes.iter().copied().collect())
        } else {
            graphs.in_order(graph)
        }
    }

    pub fn roots(&self, graph: Handle) -> Result<Vec<Handle>> {
        let graphs = self.graphs.lock();
        let is_root = |node: &Handle| graphs.edges.dependencies(*node).is_empty();
        Ok(graphs.graph(graph)?.nodes.iter().copied().filter(is_root).collect())
    }

    /// Where each edge starts, and where each ends.
    pub fn edges(&self, graph: Handle) -> Result<(Vec<Handle>, Vec<Handle>)> {
        let graphs = self.graphs.lock();
        let from = |&node: &Handle| graphs.edges.dependents(node).into_iter().map(move |to| (node, to));
        Ok(graphs.graph(graph)?.nodes.iter().flat_map(from).unzip())
    }

    pub fn dependencies(&self, node: Handle) -> Result<Vec<Handle>> {
        let graphs = self.graphs.lock();
        graphs.node(node).map(|_| graphs.edges.dependencies(node))
    }

    pub fn dependents(&self, node: Handle) -> Result<Vec<Handle>> {
        let graphs = self.graphs.lock();
        graphs.node(node).map(|_| graphs.edges.dependents(node))
    }

    pub fn node_operation(&self, node: Handle) -> Result<Operation> {
        Ok(self.graphs.lock().node(node)?.operation.clone())
    }

    /// The address of an array of pointers to a kernel node's arguments, or 0 if it has none. The array and the
    /// arguments stay where they are until the node goes, or is given a kernel with other parameters.
    pub fn node_argument_pointers(&self, node: Handle) -> Result<u64> {
        let mut graphs = self.graphs.lock();
        let Node { operation, argument_pointers, .. } = graphs.node_mut(node)?;
        let call = operation.kernel_mut()?;
        let arguments = call.launch.arguments.as_mut_ptr() as u64;
        let parameters = call.function.traits().parameters.iter().flatten();
        argument_pointers.clear();
        argument_pointers.extend(parameters.map(|parameter| arguments + parameter.start as u64));
        Ok(if argument_pointers.is_empty() { 0 } else { argument_pointers.as_mut_ptr() as u64 })
    }

    /// Changes what a node does, but not its sort.
    ///
    /// # Safety
    /// As for `add_node`.
    pub unsafe fn set_node(&self, node: Handle, mut operation: Operation) -> Result<()> {
        self.command_for(&operation)?;
        let mut graphs = self.graphs.lock();
        let node = graphs.node_mut(node)?;
        Status::InvalidValue
            .unless(!matches!(operation, Operation::Child(_)), "a child graph cannot be replaced")?;
        self.fit_to_replace(&node.operation, &mut operation)?;
        if let (Operation::Kernel(old), Operation::Kernel(new)) = (&mut node.operation, &mut operation)
            && old.function.traits().parameters == new.function.traits().parameters
            && old.launch.arguments.len() == new.launch.arguments.len()
        {
            // Programs read a node's parameters once and set them many times, through the same pointers.
            old.launch.arguments.copy_from_slice(&new.launch.arguments);
            std::mem::swap(&mut old.launch.arguments, &mut new.launch.arguments);
        }
        // What is replaced is dropped outside the lock.
        std::mem::swap(&mut node.operation, &mut operation);
        Ok(())
    }

    /// Gives a kernel node the attributes of `from`.
    pub fn copy_node_attributes(&self, from: &KernelCall, node: Handle) -> Result<()> {
        let mut graphs = self.graphs.lock();
        let call = graphs.node_mut(node)?.operation.kernel_mut()?;
        // A refusal leaves the node as it was, and its arguments must stay where they have been pointed to.
        self.inherit_attributes(from, &mut call.clone())?;
        self.inherit_attributes(from, call)
    }

    /// The graph in Graphviz's language.
    pub fn graph_as_dot(&self, graph: Handle, verbose: bool) -> Result<String> {
        dot::write(&self.graphs.lock(), graph, verbose)
    }
}
