//! Instantiated graphs: updating them and launching them.
//!
//! A device that has graphs of its own gets the whole of one. Otherwise, and where event nodes need
//! fresh markers at each launch, the nodes are submitted to the stream one by one.

use std::sync::{Arc, Weak};

use super::plan::{Flat, Plan, UpdateFailure};
use super::timer::TimedNodes;
use crate::backend::cpu::CheckedQueue;
use crate::device::{Command, CompiledGraph, GraphNode, Marker, Memory, Queue};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::lifecycle::reentry;
use crate::os::sync::Mutex;
use crate::runtime::ordering::WorkKind;
use crate::runtime::stream::Stream;
use crate::runtime::{Operation, Runtime};

pub(in crate::runtime) struct Executable {
    handle: Handle,
    device: usize,
    flags: u64,
    state: Mutex<State>,
}

struct State {
    plan: Plan,
    /// Dropped by every change, and made again at the next launch.
    prepared: Option<Arc<Prepared>>,
    /// The count of freed allocations when the graph's ranges were last checked.
    checked_at: u64,
    /// A graph never runs beside itself.
    latest_launch: Option<Arc<dyn Marker>>,
    is_revised: bool,
    /// The device orders the launches of one compiled graph, so until the first change they get no marker.
    unmarked_launch: Option<Arc<Stream>>,
    branches: Vec<Box<dyn Queue>>,
}

impl State {
    fn follow_latest_launch(&self, queue: &dyn Queue) -> Result<()> {
        // The checks must hear of the order even where it holds already.
        self.latest_launch
            .iter()
            .filter(|latest| !latest.has_passed() || CheckedQueue::of(queue).is_some())
            .try_for_each(|running| queue.wait(running))
    }
}

struct Prepared {
    flat: Flat,
    compiled: Option<Arc<dyn CompiledGraph>>,
    /// The memory that the copies and fills named when they were last checked.
    memory: Mutex<Vec<Weak<dyn Memory>>>,
    timed: TimedNodes,
}

fn memory_of(commands: &[Option<Command>]) -> impl Iterator<Item = &Arc<dyn Memory>> {
    let sides = commands.iter().flat_map(|command| match command {
        Some(Command::Copy(transfer)) => [Some(&transfer.to), Some(&transfer.from)],
        Some(Command::Fill(fill)) => [Some(&fill.to), None],
        _ => [None; 2],
    });
    sides.filter_map(|rows| rows?.owner.as_ref())
}

impl Runtime {
    pub fn instantiate(&self, graph: Handle, flags: u64) -> Result<Handle> {
        let plan = Plan::of(&self.graphs.lock(), graph, 0)?;
        let device = self.current_device();
        let checked_at = self.allocations.removals();
        let prepared = Some(self.prepare(&plan, device)?);
        let state = Mutex::new(State {
            plan,
            prepared,
            checked_at,
            latest_launch: None,
            is_revised: false,
            unmarked_launch: None,
            branches: Vec::new(),
        });
        Ok(self.executables.add(|handle| Executable { handle, device, flags, state }).handle)
    }

    fn commands_for(&self, flat: &Flat) -> Result<Vec<Option<Command>>> {
        flat.iter().map(|(operation, _)| self.command_for(operation)).collect()
    }

    fn prepare(&self, plan: &Plan, device: usize) -> Result<Arc<Prepared>> {
        let mut flat = Flat::new();
        plan.flatten(&[], &mut flat);
        let operations = || flat.iter().map(|(operation, _)| operation);
        let elsewhere = operations()
            .any(|operation| matches!(operation, Operation::Kernel(call) if call.function.device != device));
        Status::NotSupported
            .unless(!elsewhere, "a graph's kernels must all be on the device that it is instantiated for")?;

        let commands = self.commands_for(&flat)?;
        let memory = Mutex::new(memory_of(&commands).map(Arc::downgrade).collect());
        let timed = TimedNodes::of(&flat);
        let nodes =
            commands.into_iter().zip(&flat).enumerate().map(|(node, (command, (_, dependencies)))| {
                // A graph does not keep the program's memory from being freed: each launch checks that it has not been.
                let command = command.map(Command::without_owners);
                GraphNode { command, dependencies: dependencies.clone(), is_timed: timed.contains(node) }
            });
        let nodes: Vec<GraphNode> = nodes.collect();
        let has_events = operations()
            .any(|operation| matches!(operation, Operation::WaitForEvent(_) | Operation::RecordEvent(_)));
        let has_work = nodes.iter().any(|node| node.command.is_some());
        let compiled = if has_work && !has_events { self.device(device).compile(&nodes)? } else { None };
        Ok(Arc::new(Prepared { flat, compiled, memory, timed }))
    }

    /// Keeps another thread from freeing a compiled graph's memory between its check and its launch.
    fn hold_memory(&self, prepared: &Prepared, checked_at: &mut u64) -> Result<Vec<Arc<dyn Memory>>> {
        let removals = self.allocations.removals();
        if *checked_at == removals
            && let Some(held) = prepared.memory.lock().iter().map(Weak::upgrade).collect()
        {
            return Ok(held);
        }
        let held: Vec<_> = memory_of(&self.commands_for(&prepared.flat)?).cloned().collect();
        (*prepared.memory.lock(), *checked_at) = (held.iter().map(Arc::downgrade).collect(), removals);
        Ok(held)
    }

    fn executable(&self, handle: Handle) -> Result<Arc<Executable>> {
        self.executables.get(handle).ok_or_else(|| Status::InvalidValue.because("no such executable graph"))
    }

    /// Launches in flight finish.
    pub fn destroy_executable(&self, handle: Handle) -> Result<()> {
        self.executable(handle).map(|_| drop(self.executables.remove(handle)))
    }

    pub fn executable_flags(&self, handle: Handle) -> Result<u64> {
        Ok(self.executable(handle)?.flags)
    }

    pub fn launch_graph(&self, handle: Handle, stream: Handle) -> Result<()> {
        let (executable, stream) = (self.executable(handle)?, self.stream(stream)?);
        self.refuse_if_capturing(&stream)?;
        Status::InvalidValue
            .unless(stream.device == executable.device, "the graph was instantiated for another device")?;
        let serialization = self.devices[stream.device].kernel_serialization;
        self.serialized(serialization, &stream, || self.submit_graph(&executable, &stream))
    }

    fn submit_graph(&self, executable: &Executable, stream: &Arc<Stream>) -> Result<()> {
        reentry::forbid_while_waiting();
        let state = &mut *executable.state.lock();
        let prepared = match &state.prepared {
            Some(prepared) => Arc::clone(prepared),
            None => Arc::clone(state.prepared.insert(self.prepare(&state.plan, executable.device)?)),
        };

        let Some(compiled) = &prepared.compiled else {
            let commands = self.commands_for(&prepared.flat)?;
            return self.submit(stream, WorkKind::Other, |queue| {
                state.follow_latest_launch(queue)?;
                let (nodes, timed) = (prepared.flat.iter().zip(commands), &prepared.timed);
                let submit = |(node, ((operation, _), command)): (_, (&(_, _), _))| {
                    timed.time(node, queue, || self.submit_node(operation, command, queue)).transpose()
                };
                timed.report(match CheckedQueue::of(queue) {
                    Some(trunk) => {
                        self.submit_by_branch(nodes, timed, stream.device, trunk, &mut state.branches)?
                    }
                    None => nodes.enumerate().filter_map(submit).collect::<Result<_>>()?,
                });
                state.latest_launch = Some(queue.mark(false)?);
                Ok(())
            });
        };
        let _held = self.hold_memory(&prepared, &mut state.checked_at)?;
        self.submit(stream, WorkKind::Other, |queue| {
            state.follow_latest_launch(queue)?;
            // SAFETY: the allocations are held, freeing one waits for the device, and whoever added a node
            // vouched for its ordinary host memory.
            prepared.timed.report(unsafe { compiled.submit_to(queue)? });
            if state.is_revised {
                state.latest_launch = Some(queue.mark(false)?);
            } else {
                state.unmarked_launch = Some(Arc::clone(stream));
            }
            Ok(())
        })
    }

    pub(super) fn submit_node(
        &self,
        operation: &Operation,
        command: Option<Command>,
        queue: &dyn Queue,
    ) -> Result<()> {
        match (operation, command) {
            // SAFETY: the command holds its allocations, and whoever added the node vouched for the rest.
            (_, Some(command)) => unsafe { queue.submit(command) },
            (Operation::RecordEvent(event), _) => self.event(*event)?.record_on(queue),
            (Operation::WaitForEvent(event), _) => self.event(*event)?.hold_up(queue),
            _ => Ok(()),
        }
    }

    /// Changes an executable's plan. Launches in flight are not affected.
    fn revise<T>(&self, handle: Handle, change: impl FnOnce(&mut Plan) -> Result<T>) -> Result<T> {
        let executable = self.executable(handle)?;
        let mut state = executable.state.lock();
        if let Some(stream) = &state.unmarked_launch {
            state.latest_launch = Some(stream.queue.mark(false)?);
        }
        (state.is_revised, state.unmarked_launch) = (true, None);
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
        let child = Plan::inside(&self.graphs.lock(), &operation, 0)?;
        self.revise(handle, |plan| {
            let entry = plan.node_mut(node)?;
            self.fit_to_replace(&entry.operation, &mut operation)?;
            Status::InvalidValue
                .unless(entry.child.mismatch(&child).is_none(), "the child graph has another shape")?;
            entry.operation = operation;
            entry.child.adopt(child);
            Ok(())
        })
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
        let newer = Plan::of(&self.graphs.lock(), graph, 0)?;
        self.revise(handle, |plan| {
            let mismatch = plan.mismatch(&newer);
            if mismatch.is_none() {
                plan.adopt(newer);
            }
            Ok(mismatch)
        })
    }
}
