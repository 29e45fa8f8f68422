//! Instantiated graphs: making them, updating them and destroying them.

use std::sync::Arc;

use super::launch::{Launches, Prepared};
use super::plan::{Flat, Plan, UpdateFailure};
use super::store::new_graph_id;
use super::user_object::References;
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;
use crate::runtime::stream::Stream;
use crate::runtime::{Operation, Runtime};

pub(in crate::runtime) struct Executable {
    handle: Handle,
    id: u32,
    pub(super) device: usize,
    pub(super) flags: u64,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub plan: Plan,
    /// Dropped by every change, and made again at the next launch.
    pub prepared: Option<Arc<Prepared>>,
    /// The count of freed allocations when the graph's ranges were last checked.
    pub checked_at: u64,
    pub launches: Launches,
    references: References,
}

impl Runtime {
    pub fn instantiate(&self, graph: Handle, flags: u64) -> Result<Handle> {
        let graphs = self.graphs.lock();
        let is_first =
            !graphs.has_memory_nodes(graph)? || self.executables.get(graphs.graph(graph)?.instance).is_none();
        Status::NotSupported
            .unless(is_first, "a graph that allocates or frees has one instance at a time")?;
        let (plan, references) = (Plan::of(&graphs, graph, 0)?, graphs.references_within(graph)?);
        drop(graphs);
        let device = plan.first_kernel_device().unwrap_or_else(|| self.current_device());
        let checked_at = self.allocations.removals();
        let prepared = Some(self.prepare(&plan, device)?);
        let state =
            Mutex::new(State { plan, prepared, checked_at, launches: Launches::default(), references });
        let handle = self
            .executables
            .add(|handle| Executable { handle, id: new_graph_id(), device, flags, state })
            .handle;
        if let Ok(graph) = self.graphs.lock().graph_mut(graph) {
            graph.instance = handle;
        }
        Ok(handle)
    }

    pub(super) fn executable(&self, handle: Handle) -> Result<Arc<Executable>> {
        self.executables.get(handle).ok_or_else(|| Status::InvalidValue.because("no such executable graph"))
    }

    /// Launches in flight finish.
    pub fn destroy_executable(&self, handle: Handle) -> Result<()> {
        let executable = self.executable(handle)?;
        self.executables.remove(handle);
        executable.replace_references(References::default());
        drop(executable);
        self.tidy_graph_memory();
        Ok(())
    }

    pub fn executable_flags(&self, handle: Handle) -> Result<u64> {
        Ok(self.executable(handle)?.flags)
    }

    pub fn executable_id(&self, handle: Handle) -> Result<u32> {
        Ok(self.executable(handle)?.id)
    }

    /// Whether the stream is being captured, and so has taken what the executable would now do as a child graph.
    pub(super) fn capture_graph_launch(&self, executable: &Executable, stream: &Stream) -> Result<bool> {
        if self.capture_point(stream)?.is_none() {
            return Ok(false);
        }
        let (state, mut flat) = (executable.state.lock(), Flat::new());
        state.plan.flatten(&[], &mut flat);
        let references = state.references.clone();
        drop(state);
        let copy = self.graphs.lock().create_from(flat, references);
        let captured = self.capture_operation(stream, || Ok(Operation::Child(copy)));
        self.destroy_graph(copy).and(captured)
    }

    /// Changes an executable's plan. Launches in flight are not affected.
    fn revise<T>(&self, handle: Handle, change: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
        let executable = self.executable(handle)?;
        let mut state = executable.state.lock();
        state.launches.mark_from_now_on()?;
        let changed = change(&mut state.plan)?;
        state.prepared = None;
        Ok(changed)
    }

    /// Changes what one node does in an executable, but not its sort, nor the shape of a child.
    ///
    /// # Safety
    /// As for `add_node`.
    pub unsafe fn set_executable_node(
        &self,
        handle: Handle,
        node: Handle,
        mut operation: Operation,
    ) -> Result<()> {
        self.command_for(&operation)?;
        let graphs = self.graphs.lock();
        let child = Plan::inside(&graphs, &operation, 0)?;
        let references = match operation {
            Operation::Child(graph) => graphs.references_within(graph)?,
            _ => References::default(),
        };
        drop(graphs);
        self.revise(handle, |plan| {
            let entry = plan.node_mut(node)?;
            self.fit_to_replace(&entry.operation, &mut operation)?;
            Status::InvalidValue
                .unless(entry.child.mismatch(&child).is_none(), "the child graph has another shape")?;
            entry.operation = operation;
            entry.child.adopt(child);
            Ok(())
        })?;
        self.executable(handle).map(|executable| executable.state.lock().references.merge(references))
    }

    /// Reads whether a kernel, copy or fill runs, after setting that if `enabled` is given.
    pub fn node_enabled(&self, handle: Handle, node: Handle, enabled: Option<bool>) -> Result<bool> {
        self.graphs.lock().node(node)?;
        let access = |plan: &mut Plan| {
            let entry = plan.node_mut(node)?;
            let can_be_off =
                matches!(entry.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_));
            Status::InvalidValue.unless(can_be_off, "only kernel, copy and fill nodes can be disabled")?;
            entry.enabled = enabled.unwrap_or(entry.enabled);
            Ok(entry.enabled)
        };
        if enabled.is_some() {
            self.revise(handle, access)
        } else {
            access(&mut self.executable(handle)?.state.lock().plan)
        }
    }

    /// Gives an executable the parameters of a graph of the same shape, or says where the two differ.
    pub fn update_executable(
        &self,
        handle: Handle,
        graph: Handle,
    ) -> Result<Option<(UpdateFailure, Handle)>> {
        let graphs = self.graphs.lock();
        let (newer, references) = (Plan::of(&graphs, graph, 0)?, graphs.references_within(graph)?);
        drop(graphs);
        let mismatch = self.revise(handle, |plan| {
            let mismatch = plan.mismatch(&newer);
            if mismatch.is_none() {
                plan.adopt(newer);
            }
            Ok(mismatch)
        })?;
        if mismatch.is_none() {
            self.executable(handle)?.replace_references(references);
        }
        Ok(mismatch)
    }
}

impl Executable {
    /// The user objects that it had outlast its launches in flight.
    fn replace_references(&self, new: References) {
        let mut state = self.state.lock();
        let old = std::mem::replace(&mut state.references, new);
        let unused = state.launches.outlast(old);
        drop(state);
        unused.release();
    }
}
