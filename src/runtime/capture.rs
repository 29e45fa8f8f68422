//! Stream capture: while it lasts, what is submitted to a stream becomes a node of a graph.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::stream::{Stream, StreamKind};
use super::{Operation, Runtime};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, new_handle};
use crate::os::sync::Mutex;
use crate::os::thread;

/// Whose calls a capture forbids, of those that would quietly wait for the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static THREAD_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Sets this thread's mode, and gives the one before.
    pub fn exchange(self) -> Self {
        THREAD_MODE.replace(self)
    }
}

/// What an event that is recorded during a capture stands for.
#[derive(Clone)]
pub(super) struct CapturedPoint {
    capture: Handle,
    nodes: Vec<Handle>,
}

pub struct CaptureInfo {
    pub id: u64,
    pub graph: Handle,
    pub invalidated: bool,
    /// The nodes that the next one will follow. The array lasts until the stream's next call.
    pub frontier: (*const Handle, usize),
}

struct Member {
    frontier: Vec<Handle>,
    /// The device whose null stream would have to wait for this stream, if any would.
    blocks: Option<usize>,
}

struct Capture {
    id: Handle,
    graph: Handle,
    owns_graph: bool,
    origin: Handle,
    mode: CaptureMode,
    thread: libc::pthread_t,
    /// Before HIP 6.2 a call is refused, and the capture goes on.
    can_be_invalidated: bool,
    invalidated: bool,
    members: BTreeMap<Handle, Member>,
}

#[derive(Default)]
pub(super) struct Captures {
    /// Spares every submission the lock while nothing is being captured.
    count: AtomicUsize,
    active: Mutex<Vec<Capture>>,
}

impl Captures {
    fn active(&self) -> Option<MutexGuard<'_, Vec<Capture>>> {
        (self.count.load(Ordering::Acquire) > 0).then(|| self.active.lock())
    }

    fn remove(&self, active: &mut Vec<Capture>, index: usize) -> Capture {
        self.count.fetch_sub(1, Ordering::AcqRel);
        active.swap_remove(index)
    }
}

impl Member {
    fn new(stream: &Stream, after: &[Handle]) -> Self {
        let blocks = (stream.kind == StreamKind::Blocking).then_some(stream.device);
        let mut member = Self { frontier: Vec::new(), blocks };
        member.follow(after);
        member
    }

    fn follow(&mut self, nodes: &[Handle]) {
        let mut new: BTreeSet<Handle> = nodes.iter().copied().collect();
        self.frontier.iter().for_each(|followed| _ = new.remove(followed));
        self.frontier.extend(nodes.iter().filter(|node| new.remove(node)));
    }
}

impl Capture {
    fn invalidate(&mut self, status: Status, message: &'static str) -> Error {
        self.invalidated = self.can_be_invalidated;
        status.because(message)
    }

    fn member(&mut self, stream: &Stream) -> Result<&mut Member> {
        Status::StreamCaptureInvalidated
            .unless(!self.invalidated, "an earlier error has ended the capture")?;
        Ok(self.members.get_mut(&stream.handle).expect("the stream was found by being a member"))
    }

    fn blocks_null_stream(&self, stream: &Stream) -> bool {
        stream.kind == StreamKind::Null
            && self.members.values().any(|member| member.blocks == Some(stream.device))
    }
}

/// The capture that a stream is part of.
fn session_of(active: &mut [Capture], stream: Handle) -> Option<&mut Capture> {
    active.iter_mut().find(|capture| capture.members.contains_key(&stream))
}

fn not_capturing() -> Error {
    Status::IllegalState.because("the stream is not being captured")
}

impl Runtime {
    /// Captures into a new graph, or `into` an existing one, after the given nodes.
    pub fn begin_capture(
        &self,
        stream: Handle,
        mode: CaptureMode,
        into: Option<(Handle, &[Handle])>,
    ) -> Result<()> {
        let stream = self.stream(stream)?;
        Status::StreamCaptureUnsupported
            .unless(stream.kind != StreamKind::Null, "the null stream cannot be captured")?;
        let mut active = self.captures.active.lock();
        Status::IllegalState.unless(
            session_of(&mut active, stream.handle).is_none(),
            "the stream is being captured already",
        )?;
        let (graph, after) = into.unwrap_or_else(|| (self.create_graph(), &[]));
        self.graphs.lock().check_members(graph, after)?;
        active.push(Capture {
            id: new_handle(),
            graph,
            owns_graph: into.is_none(),
            origin: stream.handle,
            mode,
            thread: thread::current(),
            can_be_invalidated: self.abi.is_at_least(6, 2),
            invalidated: false,
            members: BTreeMap::from([(stream.handle, Member::new(&stream, after))]),
        });
        self.captures.count.fetch_add(1, Ordering::AcqRel);
        Ok(())
    }

    pub fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let stream = self.stream(stream)?;
        let mut active = self.captures.active.lock();
        let index = active.iter().position(|capture| capture.members.contains_key(&stream.handle));
        Status::StreamCaptureUnmatched
            .unless(index.is_some() || !self.abi.is_before_5_3(), "no capture began on this stream")?;
        let index = index.ok_or_else(not_capturing)?;
        let capture = &active[index];
        Status::StreamCaptureUnmatched
            .unless(capture.origin == stream.handle, "the capture began on another stream")?;
        let same_thread = capture.mode == CaptureMode::Relaxed || capture.thread == thread::current();
        Status::StreamCaptureWrongThread.unless(same_thread, "the capture began on another thread")?;

        let mut capture = self.captures.remove(&mut active, index);
        drop(active);
        self.check_joined(&mut capture, &stream).inspect_err(|_| self.discard(&capture))?;
        Ok(capture.graph)
    }

    fn check_joined(&self, capture: &mut Capture, origin: &Stream) -> Result<()> {
        let last = capture.member(origin)?.frontier.clone();
        let frontiers = || capture.members.values().map(|member| &member.frontier);
        let follows_all = |frontier: &Vec<Handle>| {
            let joined = self.graphs.lock().ancestry(frontier);
            frontiers().flatten().all(|node| joined.contains(node))
        };
        // Before HIP 5.5 the work may end in any of the streams.
        let all_joined = follows_all(&last) || !self.abi.is_at_least(5, 5) && frontiers().any(follows_all);
        Status::StreamCaptureUnjoined
            .unless(all_joined, "a forked stream has work that the first never waited for")
    }

    /// It may run the destructors of user objects, so no lock may be held.
    fn discard(&self, capture: &Capture) {
        if capture.owns_graph {
            let _ = self.destroy_graph(capture.graph);
        }
    }

    /// A capture cannot outlive the stream that began it.
    pub(super) fn withdraw_from_capture(&self, stream: &Stream) {
        let Some(mut active) = self.captures.active() else { return };
        if let Some(index) = active.iter().position(|capture| capture.origin == stream.handle) {
            let capture = self.captures.remove(&mut active, index);
            drop(active);
            self.discard(&capture);
        }
    }

    pub fn capture_info(&self, stream: Handle) -> Result<Option<CaptureInfo>> {
        let stream = self.stream(stream)?;
        let Some(active) = self.captures.active() else { return Ok(None) };
        let is_held_up = active.iter().any(|capture| capture.blocks_null_stream(&stream));
        Status::StreamCaptureImplicit.unless(
            !(is_held_up && self.abi.is_at_least(5, 5)),
            "the null stream would wait for a blocking stream that is being captured",
        )?;
        Ok(active.iter().find_map(|capture| {
            let frontier = &capture.members.get(&stream.handle)?.frontier;
            let frontier = (frontier.as_ptr(), frontier.len());
            Some(CaptureInfo {
                id: capture.id,
                graph: capture.graph,
                invalidated: capture.invalidated,
                frontier,
            })
        }))
    }

    /// Makes the next captured node follow `nodes`, as well as or instead of those that it would.
    pub fn update_capture_frontier(&self, stream: Handle, nodes: &[Handle], replace: bool) -> Result<()> {
        let updated = self.in_capture(&*self.stream(stream)?, |capture, stream| {
            self.graphs.lock().check_members(capture.graph, nodes)?;
            let member = capture.member(stream)?;
            if replace {
                member.frontier.clear();
            }
            member.follow(nodes);
            Ok(())
        });
        updated?.ok_or_else(not_capturing)
    }

    /// Runs `action` if the stream is being captured.
    fn in_capture<T>(
        &self,
        stream: &Stream,
        action: impl FnOnce(&mut Capture, &Stream) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(mut active) = self.captures.active() else { return Ok(None) };
        session_of(&mut active, stream.handle).map(|capture| action(capture, stream)).transpose()
    }

    /// Whether the stream is being captured, and so has taken `operation` as a node.
    pub(super) fn capture_operation(
        &self,
        stream: &Stream,
        operation: impl FnOnce() -> Result<Operation>,
    ) -> Result<bool> {
        self.capture_node(stream, |graph, after| {
            let operation = operation()?;
            self.graphs.lock().add_node(graph, after, operation)
        })
    }

    /// Whether the stream is being captured, and so has had `add` give its graph a node after the given ones.
    pub(super) fn capture_node(
        &self,
        stream: &Stream,
        add: impl FnOnce(Handle, &[Handle]) -> Result<Handle>,
    ) -> Result<bool> {
        let captured = self.in_capture(stream, |capture, stream| {
            let graph = capture.graph;
            let member = capture.member(stream)?;
            member.frontier = vec![add(graph, &member.frontier)?];
            Ok(())
        });
        Ok(captured?.is_some())
    }

    /// The same for an *external* record of an event or wait for one, which becomes a node and not an edge.
    pub fn capture_event_node(
        &self,
        stream: Handle,
        event: Handle,
        node: fn(Handle) -> Operation,
    ) -> Result<bool> {
        self.event(event)?;
        self.capture_operation(&*self.stream_by_plain_handle(stream)?, || Ok(node(event)))
    }

    pub(super) fn capture_point(&self, stream: &Stream) -> Result<Option<CapturedPoint>> {
        self.in_capture(stream, |capture, stream| {
            Ok(CapturedPoint { capture: capture.id, nodes: capture.member(stream)?.frontier.clone() })
        })
    }

    /// Whether a capture has taken care of this wait. Waiting for a captured event brings a stream into its capture.
    pub(super) fn capture_wait(
        &self,
        stream: &Stream,
        point: Option<CapturedPoint>,
        recorded_in: Handle,
    ) -> Result<bool> {
        let Some(mut active) = self.captures.active() else { return Ok(false) };
        let Some(point) = point.filter(|point| active.iter().any(|capture| capture.id == point.capture))
        else {
            let is_refused = self.abi.is_at_least(5, 7) && session_of(&mut active, recorded_in).is_some();
            Status::StreamCaptureIsolation
                .unless(!is_refused, "the event's stream has since begun a capture")?;
            return Ok(false);
        };
        Status::InvalidHandle
            .unless(stream.kind != StreamKind::Null, "the null stream cannot join a capture")?;
        if let Some(capture) = session_of(&mut active, stream.handle) {
            // If the nodes are another capture's, it is the next node that is refused.
            capture.member(stream)?.follow(&point.nodes);
        } else if let Some(capture) = active.iter_mut().find(|capture| capture.id == point.capture) {
            capture.members.insert(stream.handle, Member::new(stream, &point.nodes));
        }
        Ok(true)
    }

    /// For calls that wait for a stream or ask whether it is idle.
    pub fn refuse_wait_in_capture(&self, stream: &Stream) -> Result<()> {
        if stream.kind == StreamKind::Null || !self.abi.is_at_least(5, 5) {
            return Ok(());
        }
        self.refuse_if_capturing(stream).and_then(|()| self.refuse_during_capture())
    }

    /// For calls that cannot become a node.
    pub(super) fn refuse_if_capturing(&self, stream: &Stream) -> Result<()> {
        let refuse = |capture: &mut Capture, _: &Stream| {
            Err::<(), _>(capture.invalidate(Status::StreamCaptureUnsupported, "this call cannot be captured"))
        };
        self.in_capture(stream, refuse).map(drop)
    }

    /// For a call in which the host asks about the event or, if it `waits`, waits for it.
    pub(super) fn refuse_captured_event(&self, point: &CapturedPoint, waits: bool) -> Result<()> {
        let status = if self.abi.is_at_least(6, 2) {
            Status::CapturedEvent
        } else if waits && self.abi.is_at_least(5, 7) {
            Status::StreamCaptureUnsupported
        } else {
            return Ok(());
        };
        self.invalidate_where(status, "the event was recorded in a capture", |capture| {
            capture.id == point.capture
        })
    }

    /// For calls whose effect a captured graph might rely on, but would not repeat.
    pub(super) fn refuse_during_capture(&self) -> Result<()> {
        self.invalidate_where(
            Status::StreamCaptureUnsupported,
            "this call is not allowed during a capture",
            |capture| {
                let own = capture.thread == thread::current() && capture.mode != CaptureMode::Relaxed;
                match THREAD_MODE.get() {
                    CaptureMode::Global => own || capture.mode == CaptureMode::Global,
                    CaptureMode::ThreadLocal => own,
                    CaptureMode::Relaxed => false,
                }
            },
        )
    }

    /// For the copies and fills that name no stream. AMD's runtime refuses them whichever streams are being captured.
    pub(super) fn refuse_implicit_stream(&self) -> Result<()> {
        const MESSAGE: &str = "a blocking copy or fill is not allowed during a capture";
        if self.abi.is_at_least(6, 2) {
            return self.invalidate_where(Status::StreamCaptureImplicit, MESSAGE, |_| true);
        }
        let is_global = |capture: &Capture| capture.mode == CaptureMode::Global;
        let is_refused = self.captures.active().is_some_and(|active| active.iter().any(is_global));
        Status::StreamCaptureImplicit.unless(!is_refused, MESSAGE)
    }

    /// For a wait on the whole device, which would have to include the streams being captured.
    pub(super) fn refuse_during_any_capture(&self) -> Result<()> {
        let is_refused = self.abi.is_at_least(6, 2);
        self.invalidate_where(Status::StreamCaptureUnsupported, "a stream is being captured", |_| is_refused)
    }

    /// Fails if any capture is `hit`.
    fn invalidate_where(
        &self,
        status: Status,
        message: &'static str,
        hit: impl Fn(&Capture) -> bool,
    ) -> Result<()> {
        let Some(mut active) = self.captures.active() else { return Ok(()) };
        let mut outcome = Ok(());
        for capture in active.iter_mut().filter(|capture| hit(capture)) {
            outcome = Err(capture.invalidate(status, message));
        }
        outcome
    }
}
