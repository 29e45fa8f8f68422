//! Launching instantiated graphs.
//!
//! A device that has graphs of its own gets the whole of one. Otherwise the nodes are submitted one by one, as they
//! also are where event nodes need fresh markers at each launch, and where the graph has several devices.

use std::sync::{Arc, Weak};

use super::branches::{BranchQueues, MAX_BRANCHES, Schedule};
use super::executable::{Executable, State};
use super::memory_node::{MemoryLaunch, MemorySteps, submit_to_checks};
use super::plan::{Flat, Plan};
use super::timer::TimedNodes;
use super::user_object::References;
use crate::backend::cpu::CheckedQueue;
use crate::device::{Command, CompiledGraph, GraphNode, Marker, Memory, Queue};
use crate::error::Result;
use crate::handle::Handle;
use crate::lifecycle::reentry;
use crate::observe::check::checks;
use crate::os::sync::Mutex;
use crate::runtime::ordering::WorkKind;
use crate::runtime::stream::Stream;
use crate::runtime::{Operation, Runtime};

const AUTO_FREE_ON_LAUNCH: u64 = 1;

pub struct Prepared {
    flat: Flat,
    schedule: Schedule,
    memory_steps: MemorySteps,
    compiled: Option<Arc<dyn CompiledGraph>>,
    validity: Validity,
    /// The memory that the copies and fills named when they were last checked.
    memory: Mutex<Vec<Weak<dyn Memory>>>,
    timed: TimedNodes,
}

/// A device's graph may be bound to the memory behind the addresses that its copies and fills name.
enum Validity {
    Always,
    /// They name memory that graphs allocate, and this many mappings of that had been made.
    WhileMapped(u64),
    /// Some of it was not live, so nothing has been compiled.
    Provisional,
}

/// A graph never runs beside itself.
#[derive(Default)]
pub struct Launches {
    latest_stream: Option<Arc<Stream>>,
    latest_end: Option<Arc<dyn Marker>>,
    /// The device orders the launches of one compiled graph, so those get no marker until another kind comes.
    is_unmarked: bool,
    are_all_marked: bool,
    queues: BranchQueues,
}

impl Launches {
    /// For a launch that the device will not order after the earlier ones.
    pub fn mark_from_now_on(&mut self) -> Result<()> {
        if let Some(stream) = self.latest_stream.as_ref().filter(|_| self.is_unmarked) {
            self.latest_end = Some(stream.queue.mark(false)?);
        }
        (self.is_unmarked, self.are_all_marked) = (false, true);
        Ok(())
    }

    fn follow_latest(&self, queue: &dyn Queue) -> Result<()> {
        self.latest_end.iter().try_for_each(|end| follow(queue, end))
    }

    /// Has the stream of an unfinished launch release them. Otherwise it gives them back, for the caller to release.
    pub fn outlast(&self, references: References) -> References {
        let has_ended = !self.is_unmarked && self.latest_end.as_ref().is_none_or(|end| end.has_passed());
        let is_running = |stream: &&Arc<Stream>| matches!(stream.queue.is_idle(), Ok(false));
        let unfinished = self.latest_stream.as_ref().filter(|_| !references.is_empty() && !has_ended);
        let Some(stream) = unfinished.filter(is_running) else { return references };
        let references = Mutex::new(references);
        // SAFETY: a call names no memory. If it cannot be submitted, the objects are left alive.
        let _ = unsafe { stream.queue.submit(Command::Call(Arc::new(move |_| references.take().release()))) };
        References::default()
    }
}

pub fn follow(queue: &dyn Queue, marker: &Arc<dyn Marker>) -> Result<()> {
    // The checks must hear of the order even where it holds already.
    if marker.has_passed() && CheckedQueue::of(queue).is_none() { Ok(()) } else { queue.wait(marker) }
}

fn memory_of(commands: &[Option<Command>]) -> impl Iterator<Item = &Arc<dyn Memory>> {
    commands.iter().flatten().flat_map(Command::owners)
}

impl Runtime {
    fn commands_for(&self, flat: &Flat) -> Result<Vec<Option<Command>>> {
        flat.iter().map(|(operation, _)| self.command_for(operation)).collect()
    }

    fn commands_to_submit(&self, flat: &Flat) -> Result<Vec<Option<Command>>> {
        let commands = self.commands_for(flat)?;
        commands.iter().flatten().try_for_each(Command::refuse_if_unmapped).map(|()| commands)
    }

    /// A kernel runs on the device that its node was made for, and every other node on `device`.
    pub(super) fn prepare(&self, plan: &Plan, device: usize) -> Result<Arc<Prepared>> {
        let mut flat = Flat::new();
        plan.flatten(&[], &mut flat);
        let placed: Vec<_> =
            flat.iter().map(|(it, after)| (it.kernel_device().unwrap_or(device), &after[..])).collect();
        let schedule = Schedule::of(&placed, if checks().is_some() { usize::MAX } else { MAX_BRANCHES });

        let mappings_made = self.graph_memory.mappings_made();
        let commands = self.commands_for(&flat)?;
        let validity = if !memory_of(&commands).all(|memory| memory.is_mapped()) {
            Validity::Provisional
        } else if memory_of(&commands).any(|memory| self.graph_memory.holding(memory.address()).is_some()) {
            Validity::WhileMapped(mappings_made)
        } else {
            Validity::Always
        };
        let memory = Mutex::new(memory_of(&commands).map(Arc::downgrade).collect());
        let timed = TimedNodes::of(&flat);
        let nodes =
            commands.into_iter().zip(&flat).enumerate().map(|(node, (command, (_, dependencies)))| {
                // A graph does not keep the program's memory from being freed: each launch checks that it has not been.
                let command = command.map(Command::without_owners);
                GraphNode { command, dependencies: dependencies.clone(), is_timed: timed.contains(node) }
            });
        let nodes: Vec<GraphNode> = nodes.collect();
        for (index, state) in self.devices.iter().enumerate() {
            let own = nodes.iter().zip(&placed).filter(|(_, (device, _))| *device == index);
            state.device.load_kernels(&mut own.filter_map(|(node, _)| node.command.as_ref()));
        }
        let can_be_compiled = nodes.iter().any(|node| node.command.is_some())
            && placed.iter().all(|&(own, _)| own == device)
            && !matches!(validity, Validity::Provisional)
            && !flat
                .iter()
                .any(|(it, _)| matches!(it, Operation::WaitForEvent(_) | Operation::RecordEvent(_)));
        let compiled = if can_be_compiled { self.device(device).compile(&nodes)? } else { None };
        let memory_steps = MemorySteps::of(&flat);
        Ok(Arc::new(Prepared { flat, schedule, memory_steps, compiled, validity, memory, timed }))
    }

    /// Keeps another thread from freeing a compiled graph's memory between its check and its launch.
    fn hold_memory(&self, prepared: &Prepared, checked_at: &mut u64) -> Result<Vec<Arc<dyn Memory>>> {
        let removals = self.allocations.removals();
        if *checked_at == removals
            && let Some(held) = prepared.memory.lock().iter().map(Weak::upgrade).collect()
        {
            return Ok(held);
        }
        let held: Vec<_> = memory_of(&self.commands_to_submit(&prepared.flat)?).cloned().collect();
        (*prepared.memory.lock(), *checked_at) = (held.iter().map(Arc::downgrade).collect(), removals);
        Ok(held)
    }

    pub fn launch_graph(&self, handle: Handle, stream: Handle) -> Result<()> {
        let (executable, stream) = (self.executable(handle)?, self.stream(stream)?);
        if self.capture_graph_launch(&executable, &stream)? {
            return Ok(());
        }
        let serialization = self.devices[stream.device].kernel_serialization;
        self.serialized(serialization, &stream, || self.submit_graph(&executable, &stream))
    }

    fn submit_graph(&self, executable: &Executable, stream: &Arc<Stream>) -> Result<()> {
        reentry::forbid_while_waiting();
        let State { plan, prepared: kept, checked_at, launches, .. } = &mut *executable.state.lock();
        let mut prepared = match kept {
            Some(prepared) => Arc::clone(prepared),
            None => Arc::clone(kept.insert(self.prepare(plan, executable.device)?)),
        };
        let auto_free = executable.flags & AUTO_FREE_ON_LAUNCH != 0;
        let mut memory = MemoryLaunch::begin(self, &prepared.memory_steps, auto_free)?;
        let is_stale = match prepared.validity {
            Validity::Always => false,
            Validity::WhileMapped(then) => {
                prepared.compiled.is_some() && then != self.graph_memory.mappings_made()
            }
            Validity::Provisional => true,
        };
        if is_stale {
            launches.mark_from_now_on()?;
            prepared = Arc::clone(kept.insert(self.prepare(plan, executable.device)?));
        }

        self.submit(stream, WorkKind::Other, |queue| {
            launches.follow_latest(queue)?;
            memory.follow_earlier_uses(queue)?;
            let compiled =
                prepared.compiled.as_ref().filter(|_| stream.device == executable.device && !queue.is_held());
            let submitted = if let Some(compiled) = compiled {
                let _held = self.hold_memory(&prepared, checked_at)?;
                // SAFETY: the allocations are held, freeing one waits for the device, and whoever added a node
                // vouched for its ordinary host memory.
                prepared.timed.report(unsafe { compiled.submit_to(queue)? });
                memory.commit();
                Ok(())
            } else {
                let commands = self.commands_to_submit(&prepared.flat)?;
                if !launches.are_all_marked {
                    launches.mark_from_now_on()?;
                    launches.follow_latest(queue)?;
                }
                memory.commit();
                self.submit_nodes(&prepared, commands, stream, &mut launches.queues)
            };
            launches.latest_stream = Some(Arc::clone(stream));
            launches.is_unmarked = !launches.are_all_marked && memory.is_empty();
            if !launches.is_unmarked {
                memory.ends_at(launches.latest_end.insert(queue.mark(false)?));
            }
            submitted
        })
    }

    fn submit_nodes(
        &self,
        Prepared { flat, schedule, timed, .. }: &Prepared,
        mut commands: Vec<Option<Command>>,
        stream: &Stream,
        queues: &mut BranchQueues,
    ) -> Result<()> {
        let mut times = Vec::new();
        self.submit_by_branch(schedule, stream, queues, |node, queue| {
            let mut submit = || self.submit_node(&flat[node].0, commands[node].take(), queue);
            // The observers read the times by the clock of the stream's device.
            if schedule.device_of(node) != stream.device {
                return submit();
            }
            timed.time(node, queue, submit).map(|time| times.extend(time))
        })?;
        timed.report(times);
        Ok(())
    }

    fn submit_node(&self, operation: &Operation, command: Option<Command>, queue: &dyn Queue) -> Result<()> {
        match (operation, command, CheckedQueue::of(queue)) {
            // SAFETY: a launch names no host memory.
            (Operation::Kernel(call), Some(launch), Some(queue)) => unsafe {
                queue.submit_from(launch, call.site.clone())
            },
            // SAFETY: the command holds its allocations, and whoever added the node vouched for the rest.
            (_, Some(command), _) => unsafe { queue.submit(command) },
            (Operation::RecordEvent(event), ..) => self.event(*event)?.record_on(queue),
            (Operation::WaitForEvent(event), ..) => self.event(*event)?.hold_up(queue),
            _ => submit_to_checks(operation, queue),
        }
    }
}
