//! Graphs and nodes as plain data: membership, edges, copies and order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::edges::Edges;
use super::memory::Block;
use super::plan::Flat;
use super::user_object::{References, UserObjects};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, new_handle};
use crate::runtime::Operation;

/// Cloning and instantiating recurse this deep on the caller's stack.
const MAX_NESTING: usize = 64;
/// Each adding of a graph to itself doubles it.
const MAX_CHILD_NODES: usize = 1 << 18;

pub struct Node {
    pub graph: Handle,
    /// How many nodes its graph had been given before it.
    pub local_id: u32,
    pub operation: Operation,
    /// What the latest reading of a kernel node's parameters points to.
    pub argument_pointers: Vec<u64>,
}

#[derive(Default)]
pub struct Graph {
    pub id: u32,
    nodes_added: u32,
    /// Handles rise, so this is in the order of creation.
    pub nodes: BTreeSet<Handle>,
    /// Whether a child node owns it.
    pub is_child: bool,
    /// For a clone: each original node, and its counterpart here.
    pub counterparts: BTreeMap<Handle, Handle>,
    /// Its latest executable, which may have been destroyed.
    pub instance: Handle,
    pub references: References,
    /// By free node, the blocks that it allocates and frees, until a later allocation takes them.
    pub spare_blocks: BTreeMap<Handle, Arc<Block>>,
    /// If so, only its edges keep two allocations apart.
    pub reuses_blocks: bool,
}

/// What has been taken out of the store, for the caller to [`release`](Self::release) outside the lock.
#[derive(Default)]
pub struct Removed {
    nodes: Vec<Node>,
    references: References,
}

impl Removed {
    pub fn release(self) {
        drop(self.nodes);
        self.references.release();
    }
}

/// Graphs and executables are numbered together, from 1.
pub fn new_graph_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
pub struct Store {
    graphs: BTreeMap<Handle, Graph>,
    nodes: BTreeMap<Handle, Node>,
    pub edges: Edges,
    pub user_objects: UserObjects,
}

fn invalid(message: &'static str) -> Error {
    Status::InvalidValue.because(message)
}

pub fn refuse_deep_nesting(depth: usize) -> Result<()> {
    Status::InvalidValue.unless(depth <= MAX_NESTING, "child graphs nest more than 64 deep")
}

impl Store {
    pub fn create(&mut self) -> Handle {
        let handle = new_handle();
        self.graphs.insert(handle, Graph { id: new_graph_id(), ..Graph::default() });
        handle
    }

    pub fn create_from(&mut self, flat: Flat, references: References) -> Handle {
        let (graph, mut nodes) = (self.create(), Vec::new());
        for (operation, dependencies) in flat {
            let node = self.insert(graph, operation);
            dependencies.into_iter().for_each(|earlier| self.edges.add(nodes[earlier], node));
            nodes.push(node);
        }
        self.graphs.entry(graph).and_modify(|graph| graph.references = references);
        graph
    }

    pub fn graph_mut(&mut self, handle: Handle) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or_else(|| invalid("no such graph"))
    }

    pub fn graph(&self, handle: Handle) -> Result<&Graph> {
        self.graphs.get(&handle).ok_or_else(|| invalid("no such graph"))
    }

    pub fn node(&self, handle: Handle) -> Result<&Node> {
        self.nodes.get(&handle).ok_or_else(|| invalid("no such node"))
    }

    pub fn node_mut(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or_else(|| invalid("no such node"))
    }

    pub fn check_members(&self, graph: Handle, nodes: &[Handle]) -> Result<()> {
        let members = &self.graph(graph)?.nodes;
        Status::InvalidValue
            .unless(nodes.iter().all(|node| members.contains(node)), "a node is not in this graph")
    }

    pub fn check_dependencies(&self, graph: Handle, dependencies: &[Handle]) -> Result<()> {
        self.check_members(graph, dependencies)?;
        let distinct = dependencies.iter().collect::<BTreeSet<_>>().len() == dependencies.len();
        Status::InvalidValue.unless(distinct, "a dependency is listed twice")
    }

    /// A child node gets a copy of the graph that it names.
    pub fn add_node(
        &mut self,
        graph: Handle,
        dependencies: &[Handle],
        operation: Operation,
    ) -> Result<Handle> {
        self.check_dependencies(graph, dependencies)?;
        if let Operation::Child(child) = operation {
            let size: usize = self.with_children(child)?.iter().map(|graph| graph.nodes.len()).sum();
            let fits = size <= MAX_CHILD_NODES;
            Status::InvalidValue.unless(fits, "a child graph has more than 262,144 nodes")?;
        }
        let operation = self.own_copy(operation, 1)?;
        let handle = self.insert(graph, operation);
        dependencies.iter().for_each(|&dependency| self.edges.add(dependency, handle));
        Ok(handle)
    }

    fn with_children(&self, graph: Handle) -> Result<Vec<&Graph>> {
        let (mut unvisited, mut found) = (vec![graph], Vec::new());
        while let Some(graph) = unvisited.pop() {
            let graph = self.graph(graph)?;
            for node in &graph.nodes {
                if let Operation::Child(child) = self.nodes[node].operation {
                    unvisited.push(child);
                }
            }
            found.push(graph);
        }
        Ok(found)
    }

    /// New references to the user objects of a graph and its children.
    pub fn references_within(&self, graph: Handle) -> Result<References> {
        let mut all = References::default();
        self.with_children(graph)?.into_iter().for_each(|graph| all.merge(graph.references.clone()));
        Ok(all)
    }

    pub fn has_memory_nodes(&self, graph: Handle) -> Result<bool> {
        Ok(self.graph(graph)?.nodes.iter().any(|node| self.nodes[node].operation.is_memory_node()))
    }

    fn refuse_to_cut_edges(&self, graph: Handle) -> Result<()> {
        Status::NotSupported
            .unless(!self.graph(graph)?.reuses_blocks, "the graph's edges keep its allocations apart")
    }

    fn own_copy(&mut self, operation: Operation, depth: usize) -> Result<Operation> {
        let Operation::Child(original) = operation else { return Ok(operation) };
        let child = self.clone_graph(original, depth)?;
        self.graphs.entry(child).and_modify(|graph| graph.is_child = true);
        Ok(Operation::Child(child))
    }

    fn insert(&mut self, graph: Handle, operation: Operation) -> Handle {
        let handle = new_handle();
        let owner = self.graphs.get_mut(&graph).expect("the caller has found the graph");
        let node = Node { graph, local_id: owner.nodes_added, operation, argument_pointers: Vec::new() };
        owner.nodes_added = owner.nodes_added.wrapping_add(1);
        owner.nodes.insert(handle);
        self.nodes.insert(handle, node);
        handle
    }

    /// Adds all the edges or none, or removes all or none. A cycle is found when the graph is instantiated.
    pub fn set_edges(&mut self, graph: Handle, from: &[Handle], to: &[Handle], present: bool) -> Result<()> {
        self.check_members(graph, from)?;
        self.check_members(graph, to)?;
        if !present {
            self.refuse_to_cut_edges(graph)?;
        }
        let edges = || from.iter().copied().zip(to.iter().copied());
        let mut seen = BTreeSet::new();
        for (from, to) in edges() {
            Status::InvalidValue.unless(from != to, "a node cannot depend on itself")?;
            let changes = self.edges.contains(from, to) != present && seen.insert((from, to));
            Status::InvalidValue
                .unless(changes, if present { "the edge exists already" } else { "no such edge" })?;
        }
        edges().for_each(
            |(from, to)| if present { self.edges.add(from, to) } else { self.edges.remove(from, to) },
        );
        Ok(())
    }

    pub fn remove_node(&mut self, handle: Handle) -> Result<Removed> {
        let Node { graph, operation, .. } = self.node(handle)?;
        Status::NotSupported
            .unless(!operation.is_memory_node(), "a node that allocates or frees cannot be destroyed")?;
        self.refuse_to_cut_edges(*graph)?;
        let node = self.nodes.remove(&handle).expect("it has just been found");
        self.edges.isolate(handle);
        self.graphs.entry(node.graph).and_modify(|graph| _ = graph.nodes.remove(&handle));
        let mut removed = if let Operation::Child(child) = node.operation {
            self.remove_graph(child)
        } else {
            Removed::default()
        };
        removed.nodes.push(node);
        Ok(removed)
    }

    /// Its children go with it.
    pub fn remove_graph(&mut self, handle: Handle) -> Removed {
        let (mut unwanted, mut removed) = (vec![handle], Removed::default());
        while let Some(handle) = unwanted.pop() {
            let Some(graph) = self.graphs.remove(&handle) else { continue };
            removed.references.merge(graph.references);
            for node in graph.nodes {
                self.edges.isolate(node);
                let node = self.nodes.remove(&node).expect("a graph's nodes exist");
                if let Operation::Child(child) = node.operation {
                    unwanted.push(child);
                }
                removed.nodes.push(node);
            }
        }
        removed
    }

    pub fn clone_graph(&mut self, original: Handle, depth: usize) -> Result<Handle> {
        refuse_deep_nesting(depth)?;
        let originals = self.graph(original)?.nodes.clone();
        let clone = self.create();
        let mut counterparts = BTreeMap::new();
        for &node in &originals {
            let operation = self
                .own_copy(self.nodes[&node].operation.clone(), depth + 1)
                .inspect_err(|_| _ = self.remove_graph(clone))?;
            counterparts.insert(node, self.insert(clone, operation));
        }
        for node in originals {
            for dependency in self.edges.dependencies(node) {
                self.edges.add(counterparts[&dependency], counterparts[&node]);
            }
        }
        let Graph { references, reuses_blocks, .. } = self.graph(original)?;
        let inherited = (counterparts, references.clone(), *reuses_blocks);
        let graph = self.graph_mut(clone)?;
        (graph.counterparts, graph.references, graph.reuses_blocks) = inherited;
        Ok(clone)
    }

    /// The nodes, each after those that it depends on and otherwise in the order of creation.
    pub fn in_order(&self, graph: Handle) -> Result<Vec<Handle>> {
        let nodes = &self.graph(graph)?.nodes;
        let mut unmet: BTreeMap<Handle, usize> =
            nodes.iter().map(|node| (*node, self.edges.dependencies(*node).len())).collect();
        let mut ready: BTreeSet<Handle> =
            unmet.iter().filter(|(_, count)| **count == 0).map(|(node, _)| *node).collect();
        let mut order = Vec::with_capacity(nodes.len());
        while let Some(node) = ready.pop_first() {
            order.push(node);
            for dependent in self.edges.dependents(node) {
                if *unmet.entry(dependent).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.insert(dependent);
                }
            }
        }
        Status::InvalidValue.unless(order.len() == nodes.len(), "the graph has a cycle")?;
        Ok(order)
    }

    /// These nodes, and all that they depend on however indirectly.
    pub fn ancestry(&self, nodes: &[Handle]) -> BTreeSet<Handle> {
        let (mut found, mut unvisited) = (BTreeSet::new(), nodes.to_vec());
        while let Some(node) = unvisited.pop() {
            if found.insert(node) {
                unvisited.extend(self.edges.dependencies(node));
            }
        }
        found
    }
}
