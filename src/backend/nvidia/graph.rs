//! Compiles HIP graphs to CUDA graphs.
//!
//! Each node is captured from a private stream whose dependencies have been set to the node's own,
//! so a command reaches the driver by the same calls in a graph as outside one.
//!
//! A node that is timed lies between two nodes that record events. Each launch gives those new events, since
//! the times of earlier launches may not have been read yet.

use std::sync::{Arc, Weak};
use std::{ptr, slice};

use super::activity::{Activity, TrackedStream};
use super::context::{Context, Owned};
use super::driver::{Driver, Handle};
use super::enqueue;
use super::grid_info::GridInfo;
use super::queue::{Event, Stream, mark, run_host_call};
use crate::device::{self, Command, CompiledGraph, GraphNode, Marker, NodeTime, Queue};
use crate::error::{Result, Status};
use crate::os::sync::Mutex;

/// Leaves other threads free to allocate while the capture lasts.
const CAPTURE_RELAXED: i32 = 2;
/// Makes the recording of an event a node, where it would otherwise only order the capture.
const RECORD_EXTERNAL: u32 = 1;
const SET_DEPENDENCIES: u32 = 1;

struct Instance {
    executable: Owned,
    /// The driver's nodes point into these.
    _commands: Box<[(Option<Command>, GridInfo)]>,
    /// The nodes that record events are named by their handles in this.
    _graph: Option<Owned>,
    timing: Timing,
}

#[derive(Default)]
struct Timing {
    /// Each node that records an event, and the event that it was captured with.
    records: Vec<(Handle, Event)>,
    /// Each timed HIP node, and the positions in `records` of its start and its stop.
    timed: Vec<(usize, [usize; 2])>,
}

impl Instance {
    /// The context is current, and no other thread is launching the graph.
    fn renew_events(&self, driver: &Driver) -> Result<Vec<NodeTime>> {
        let Owned { context, handle, .. } = &self.executable;
        let renew = |&(node, _): &(Handle, Event)| {
            let event = Event::unrecorded(context, driver, true)?;
            // SAFETY: the executable, the graph that it was made from and the event are held.
            unsafe { driver.cuGraphExecEventRecordNodeSetEvent(*handle, node, event.handle)? };
            Ok(Arc::new(event) as Arc<dyn Marker>)
        };
        let events: Vec<_> = self.timing.records.iter().map(renew).collect::<Result<_>>()?;
        let time = |&(node, records): &(usize, [usize; 2])| {
            let [start, stop] = records.map(|record| Arc::clone(&events[record]));
            NodeTime { node, start, stop }
        };
        Ok(self.timing.timed.iter().map(time).collect())
    }
}

pub struct Graph {
    activity: Arc<Activity>,
    instance: Arc<Instance>,
    /// CUDA runs a graph's launches one after another, so the latest is the last to end.
    latest_stream: Mutex<Weak<TrackedStream>>,
}

impl CompiledGraph for Graph {
    unsafe fn submit_to(&self, queue: &dyn Queue) -> Result<Vec<NodeTime>> {
        let stream = &device::own::<Stream>(queue).stream;
        let mut latest = self.latest_stream.lock();
        // SAFETY: the stream and the graph are held, and the caller vouches for the memory.
        stream.context.enter(|driver| unsafe {
            let times = self.instance.renew_events(driver)?;
            stream.count(driver.cuGraphLaunch(self.instance.executable.handle, stream.handle))?;
            *latest = Arc::downgrade(stream);
            Ok(times)
        })
    }
}

impl Graph {
    pub fn compile(activity: &Arc<Activity>, nodes: &[GraphNode]) -> Result<Self> {
        let context = &activity.context;
        let own = |node: &GraphNode| (node.command.clone(), GridInfo::new(&activity.grid_infos));
        let commands: Box<[_]> = nodes.iter().map(own).collect();
        let stream = Owned::stream(context, 0)?;
        // SAFETY: each object is paired with its way of destroying, and held while the next is made from it.
        let (executable, graph, timing) = unsafe {
            let mut captured = Ok(Timing::default());
            let capture = |driver: &Driver, graph: &mut _| {
                driver.cuStreamBeginCapture_v2(stream.handle, CAPTURE_RELAXED)?;
                captured = Capture { context, driver, stream: stream.handle }.add_all(nodes, &commands);
                driver.cuStreamEndCapture(stream.handle, graph)
            };
            let graph = Owned::new(context, capture, Driver::cuGraphDestroy);
            let (timing, graph) = (captured?, graph?);
            let instantiate = |driver: &Driver, executable: &mut _| {
                driver.cuGraphInstantiateWithFlags(executable, graph.handle, 0)
            };
            (Owned::new(context, instantiate, Driver::cuGraphExecDestroy)?, graph, timing)
        };
        let graph = (!timing.records.is_empty()).then_some(graph);
        Ok(Self {
            activity: Arc::clone(activity),
            instance: Arc::new(Instance { executable, _commands: commands, _graph: graph, timing }),
            latest_stream: Mutex::default(),
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(stream) = self.latest_stream.take().upgrade().filter(|stream| stream.is_busy()) {
            self.activity.retire_after(mark(&stream, false).ok(), Arc::clone(&self.instance));
        }
    }
}

/// A stream that is capturing, in its context.
struct Capture<'a> {
    context: &'a Arc<Context>,
    driver: &'a Driver,
    stream: Handle,
}

impl Capture<'_> {
    /// # Safety
    /// `commands` outlives the graph.
    unsafe fn add_all(
        &self,
        nodes: &[GraphNode],
        commands: &[(Option<Command>, GridInfo)],
    ) -> Result<Timing> {
        let (&Self { driver, stream, .. }, mut timing) = (self, Timing::default());
        // For each HIP node, the CUDA nodes that its successors depend on. For an empty node those are its own
        // dependencies.
        let mut ends: Vec<Vec<Handle>> = Vec::with_capacity(nodes.len());
        for (index, (node, (command, grid_info))) in nodes.iter().zip(commands).enumerate() {
            self.follow(node.dependencies.iter().flat_map(|&earlier| ends[earlier].clone()).collect())?;
            let start = node.is_timed.then(|| self.record(&mut timing)).transpose()?;
            // SAFETY: nothing runs during a capture, and the caller vouches for the commands.
            unsafe {
                match command {
                    None => {}
                    Some(Command::Values(_)) => unreachable!("it cannot be captured"),
                    Some(Command::Launch(launch)) => enqueue::launch(driver, stream, launch, grid_info)?,
                    Some(Command::Copy(transfer)) => enqueue::copy(driver, stream, transfer)?,
                    Some(Command::Fill(fill)) => enqueue::fill(driver, stream, fill)?,
                    Some(Command::Call(call)) => driver.cuLaunchHostFunc(
                        stream,
                        run_host_call,
                        ptr::from_ref(call).cast_mut().cast(),
                    )?,
                }
            }
            if let Some(start) = start {
                let stop = self.record(&mut timing)?;
                timing.timed.push((index, [start, stop]));
            }
            ends.push(self.latest_nodes()?);
        }
        // A capture must end with every branch joined.
        self.follow(ends.concat()).map(|()| timing)
    }

    fn follow(&self, mut before: Vec<Handle>) -> Result<()> {
        before.sort_unstable();
        before.dedup();
        let first = before.first().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the handles are nodes of this capture.
        unsafe {
            self.driver.cuStreamUpdateCaptureDependencies(self.stream, first, before.len(), SET_DEPENDENCIES)
        }
    }

    /// Those that the next node would depend on.
    fn latest_nodes(&self) -> Result<Vec<Handle>> {
        let (mut nodes, mut count) = (ptr::null(), 0);
        // SAFETY: the pointers are to locals, and the driver's list is copied before the next call.
        unsafe {
            self.driver.cuStreamGetCaptureInfo_v2(
                self.stream,
                &mut 0,
                &mut 0,
                &mut 0,
                &mut nodes,
                &mut count,
            )?;
            Ok(if count == 0 { Vec::new() } else { slice::from_raw_parts(nodes, count).to_vec() })
        }
    }

    /// The position of a record of this point in the graph. In a chain, one node's stop is the next one's start.
    fn record(&self, timing: &mut Timing) -> Result<usize> {
        let latest = self.latest_nodes()?;
        if timing.records.last().is_none_or(|&(node, _)| latest != [node]) {
            let event = Event::unrecorded(self.context, self.driver, true)?;
            // SAFETY: the stream and the event are held.
            unsafe { self.driver.cuEventRecordWithFlags(event.handle, self.stream, RECORD_EXTERNAL)? };
            let node = self.latest_nodes()?.pop();
            timing
                .records
                .push((node.ok_or_else(|| Status::Unknown.because("an event was not captured"))?, event));
        }
        Ok(timing.records.len() - 1)
    }
}
