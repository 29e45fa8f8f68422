//! Graphs: building them and asking about them.

mod dot;
mod edges;
mod executable;
mod plan;
mod store;

pub(super) use executable::Executable;
pub use plan::UpdateFailure;
use store::Store;

use super::{Handle, KernelCall, Operation, Runtime};
use crate::error::{Result, Status};
use crate::os::sync::Mutex;

/// One lock for all graphs, since a node's handle alone must lead to its graph.
pub(super) type Graphs = Mutex<Store>;

/// What a node does, as it is read back.
pub struct Parameters {
    pub operation: Operation,
    /// For a kernel, the address of an array of pointers to its arguments. It lasts until the node changes.
    pub argument_pointers: u64,
}

impl Runtime {
    pub fn create_graph(&self) -> Handle {
        self.graphs.lock().create()
    }

    pub fn destroy_graph(&self, graph: Handle) -> Result<()> {
        let mut graphs = self.graphs.lock();
        Status::InvalidValue.unless(!graphs.graph(graph)?.is_child, "a child graph goes with its node")?;
        let nodes = graphs.remove_graph(graph);
        drop(graphs);
        drop(nodes);
        Ok(())
    }

    pub fn clone_graph(&self, graph: Handle) -> Result<Handle> {
        self.graphs.lock().clone_graph(graph, 0)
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
        removed.map(drop)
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

    pub fn node_parameters(&self, node: Handle) -> Result<Parameters> {
        let mut graphs = self.graphs.lock();
        let node = graphs.node_mut(node)?;
        if let Operation::Kernel(call) = &node.operation
            && node.argument_pointers.is_empty()
        {
            let parameters = call.function.traits().parameters.iter().flatten();
            node.argument_pointers.extend(
                parameters.map(|parameter| call.launch.arguments.as_ptr() as u64 + parameter.start as u64),
            );
        }
        let argument_pointers =
            node.argument_pointers.first().map_or(0, |first| std::ptr::from_ref(first) as u64);
        Ok(Parameters { operation: node.operation.clone(), argument_pointers })
    }

    /// Changes what a node does, but not its sort.
    ///
    /// # Safety
    /// As for `add_node`.
    pub unsafe fn set_node(&self, node: Handle, mut operation: Operation) -> Result<()> {
        self.command_for(&operation)?;
        let mut graphs = self.graphs.lock();
        let node = graphs.node_mut(node)?;
        let same_sort = operation.is_same_sort(&node.operation) && !matches!(operation, Operation::Child(_));
        Status::InvalidValue.unless(same_sort, "the node is of another type")?;
        if let (Operation::Kernel(old), Operation::Kernel(new)) = (&node.operation, &mut operation) {
            self.inherit_attributes(old, new)?;
        }
        std::mem::swap(&mut node.operation, &mut operation);
        node.argument_pointers.clear();
        Ok(())
    }

    /// Gives a kernel node the attributes of `from`.
    pub fn copy_node_attributes(&self, from: &KernelCall, node: Handle) -> Result<()> {
        let mut graphs = self.graphs.lock();
        let Operation::Kernel(call) = &mut graphs.node_mut(node)?.operation else {
            return Err(Status::InvalidValue.because("not a kernel node"));
        };
        // A refusal leaves the node as it was, and its arguments must stay where they have been pointed to.
        self.inherit_attributes(from, &mut call.clone())?;
        self.inherit_attributes(from, call)
    }

    /// The graph in Graphviz's language.
    pub fn graph_as_dot(&self, graph: Handle, verbose: bool) -> Result<String> {
        dot::write(&self.graphs.lock(), graph, verbose)
    }
}
