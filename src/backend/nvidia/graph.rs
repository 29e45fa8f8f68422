//! Compiles HIP graphs to CUDA graphs.
//!
//! Each node is captured from a private stream whose dependencies have been set to the node's own,
//! so a command reaches the driver by the same calls in a graph as outside one.

use std::sync::{Arc, Weak};
use std::{ptr, slice};

use super::activity::{Activity, TrackedStream};
use super::context::Owned;
use super::driver::{Driver, Handle};
use super::enqueue;
use super::grid_info::GridInfo;
use super::queue::{Stream, mark, run_host_call};
use crate::device::{self, Command, CompiledGraph, GraphNode, Queue};
use crate::error::Result;
use crate::os::sync::Mutex;

/// Leaves other threads free to allocate while the capture lasts.
const CAPTURE_RELAXED: i32 = 2;
const SET_DEPENDENCIES: u32 = 1;

struct Instance {
    executable: Owned,
    /// The driver's nodes point into these.
    _commands: Box<[(Option<Command>, GridInfo)]>,
}

pub struct Graph {
    activity: Arc<Activity>,
    instance: Arc<Instance>,
    /// CUDA runs a graph's launches one after another, so the latest is the last to end.
    latest_stream: Mutex<Weak<TrackedStream>>,
}

impl CompiledGraph for Graph {
    unsafe fn submit_to(&self, queue: &dyn Queue) -> Result<()> {
        let stream = &device::own::<Stream>(queue).stream;
        let mut latest = self.latest_stream.lock();
        // SAFETY: the stream and the graph are held, and the caller vouches for the memory.
        stream.context.enter(|driver| unsafe {
            stream.count(driver.cuGraphLaunch(self.instance.executable.handle, stream.handle))?;
            *latest = Arc::downgrade(stream);
            Ok(())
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
        let executable = unsafe {
            let mut captured = Ok(());
            let capture = |driver: &Driver, graph: &mut _| {
                driver.cuStreamBeginCapture_v2(stream.handle, CAPTURE_RELAXED)?;
                captured = capture_nodes(driver, stream.handle, nodes, &commands);
                driver.cuStreamEndCapture(stream.handle, graph)
            };
            let graph = Owned::new(context, capture, Driver::cuGraphDestroy);
            let graph = captured.and(graph)?;
            let instantiate = |driver: &Driver, executable: &mut _| {
                driver.cuGraphInstantiateWithFlags(executable, graph.handle, 0)
            };
            Owned::new(context, instantiate, Driver::cuGraphExecDestroy)?
        };
        Ok(Self {
            activity: Arc::clone(activity),
            instance: Arc::new(Instance { executable, _commands: commands }),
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

/// # Safety
/// `stream` is capturing, and `commands` outlives the graph.
unsafe fn capture_nodes(
    driver: &Driver,
    stream: Handle,
    nodes: &[GraphNode],
    commands: &[(Option<Command>, GridInfo)],
) -> Result<()> {
    let follow = |mut before: Vec<Handle>| {
        before.sort_unstable();
        before.dedup();
        let first = before.first().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the handles are nodes of this capture.
        unsafe { driver.cuStreamUpdateCaptureDependencies(stream, first, before.len(), SET_DEPENDENCIES) }
    };
    // For each HIP node, the CUDA nodes that its successors depend on. For an empty node those are its own
    // dependencies.
    let mut ends: Vec<Vec<Handle>> = Vec::with_capacity(nodes.len());
    for (node, (command, grid_info)) in nodes.iter().zip(commands) {
        follow(node.dependencies.iter().flat_map(|&earlier| ends[earlier].clone()).collect())?;
        let (mut last, mut count) = (ptr::null(), 0);
        // SAFETY: nothing runs during a capture, and the driver's list is copied before the next call.
        unsafe {
            match command {
                None => {}
                Some(Command::Launch(launch)) => enqueue::launch(driver, stream, launch, grid_info)?,
                Some(Command::Copy(transfer)) => enqueue::copy(driver, stream, transfer)?,
                Some(Command::Fill(fill)) => enqueue::fill(driver, stream, fill)?,
                Some(Command::Call(call)) => {
                    driver.cuLaunchHostFunc(stream, run_host_call, ptr::from_ref(call).cast_mut().cast())?
                }
            }
            driver.cuStreamGetCaptureInfo_v2(stream, &mut 0, &mut 0, &mut 0, &mut last, &mut count)?;
            ends.push(if count == 0 { Vec::new() } else { slice::from_raw_parts(last, count).to_vec() });
        }
    }
    // A capture must end with every branch joined.
    follow(ends.concat())
}
