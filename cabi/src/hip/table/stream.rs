//! Streams, events and capture.

use std::ffi::c_void;
use std::sync::Arc;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{CaptureMode, Handle, HostFunction, Operation, Runtime};
use lazyhip_core::internal::observe::Resource;

use super::spt;
use crate::hip::argument::{In, Out, Pointer, require};
use crate::hip::dispatch::unsupported;
use crate::hip::graph_node::{Callback, host_function};
use crate::hip::stream_attribute;
use crate::hip::value::{self, BatchEntry};

type StreamCallback = Option<unsafe extern "C" fn(Handle, i32, *mut c_void)>;

/// In the order of `hipStreamCaptureMode`.
const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

fn mode(number: i32) -> Result<CaptureMode> {
    MODES.get(number as usize).copied().ok_or_else(|| Status::InvalidValue.because("unknown capture mode"))
}

fn add_callback(
    runtime: &Runtime,
    stream: Handle,
    callback: StreamCallback,
    data: Pointer,
    flags: u32,
) -> Result<()> {
    let callback = callback
        .filter(|_| flags == 0)
        .ok_or_else(|| Status::InvalidValue.because("the callback is null, or the flags not 0"))?;
    let call = Arc::new(move |outcome: Result<()>| {
        let status = outcome.map_or_else(|fault| fault.status().hip_code(), |()| 0);
        // SAFETY: calls the program's function with the stream and the argument that it gave.
        unsafe { callback(stream, status, data as *mut c_void) }
    });
    runtime.call_host(stream, HostFunction { described_as: [callback as *const () as u64, data], call })
}

/// Whether a capture has taken the call as `node`. A flag of 1 asks for that, in place of an edge.
fn is_external(
    runtime: &Runtime,
    stream: Handle,
    event: Handle,
    flags: u32,
    node: fn(Handle) -> Operation,
) -> Result<bool> {
    require(flags <= 1, "unknown flags")?;
    Ok(flags == 1 && runtime.capture_event_node(stream, event, node)?)
}

fn wait_for_event(runtime: &Runtime, stream: Handle, event: Handle, flags: u32) -> Result<()> {
    if is_external(runtime, stream, event, flags, Operation::WaitForEvent)? {
        Ok(())
    } else {
        runtime.wait_for_event(stream, event)
    }
}

fn record_event(runtime: &Runtime, event: Handle, stream: Handle, flags: u32) -> Result<()> {
    if is_external(runtime, stream, event, flags, Operation::RecordEvent)? {
        Ok(())
    } else {
        runtime.record_event(event, stream)
    }
}

struct CaptureQuery {
    status: Out<i32>,
    id: Out<u64>,
    graph: Out<Handle>,
    nodes: Out<Pointer>,
    count: Out<u64>,
}

impl CaptureQuery {
    fn brief(status: Out<i32>, id: Out<u64>) -> Self {
        Self { status, id, graph: Out::NONE, nodes: Out::NONE, count: Out::NONE }
    }

    fn answer(self, runtime: &Runtime, stream: Handle) -> Result<()> {
        require(
            self.nodes.is_null() || !self.count.is_null(),
            "the nodes are asked for without their count",
        )?;
        self.status.set_with(|| {
            let Some(capture) = runtime.capture_info(stream)? else { return Ok(0) };
            self.id.offer(capture.id);
            self.graph.offer(capture.graph);
            self.nodes.offer(capture.frontier.0 as Pointer);
            self.count.offer(capture.frontier.1 as u64);
            Ok(if capture.invalidated { 2 } else { 1 })
        })
    }
}

hip_functions! { rt;
    Started {
        "4.2" hipStreamCreate(stream: Out<Handle>) [Creates(Resource::Stream, stream)]
            => stream.set_with(|| rt.create_stream(0, 0));
        "4.2" hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) [Creates(Resource::Stream, stream)]
            => stream.set_with(|| rt.create_stream(flags, 0));
        "4.2" hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32)
            [Creates(Resource::Stream, stream)]
            => stream.set_with(|| rt.create_stream(flags, priority));
        "4.2" hipExtStreamCreateWithCUMask(stream: Out<Handle>, words: u32, mask: In<u32>)
            [Creates(Resource::Stream, stream)]
            => stream_attribute::create_with_mask(rt, stream, words, mask);
        "4.2" hipExtStreamGetCUMask(stream: Handle, words: u32, mask: Out<u32>)
            => stream_attribute::get_mask(rt, stream, words, mask);
        "7.1" hipStreamGetAttribute(stream: Handle, attribute: i32, value: Out<i32>)
            => value.set_with(|| stream_attribute::get(rt, stream, attribute));
        "7.1" hipStreamSetAttribute(stream: Handle, attribute: i32, value: In<i32>)
            => stream_attribute::set(rt, stream, attribute, value);
        "7.2" hipStreamCopyAttributes(stream: Handle, source_stream: Handle)
            => stream_attribute::copy(rt, stream, source_stream);
        "4.2" hipStreamDestroy(stream: Handle) [Destroys(Resource::Stream, stream)] => rt.destroy_stream(stream);
        "4.2" hipStreamGetFlags(stream: Handle, flags: Out<u32>)
            => flags.set_with(|| require(stream != 0, "the null stream has no flags").and(rt.stream(stream)).map(|stream| stream.flags()));
        "5.2" hipStreamGetFlags_spt(stream: Handle, flags: Out<u32>)
            => flags.set_with(|| Ok(rt.stream(spt(stream))?.flags()));
        "4.2" hipStreamGetPriority(stream: Handle, priority: Out<i32>)
            => priority.set_with(|| Ok(rt.stream(stream)?.priority));
        "5.2" hipStreamGetPriority_spt(stream: Handle, priority: Out<i32>)
            => priority.set_with(|| Ok(rt.stream(spt(stream))?.priority));
        "4.2" hipStreamGetDevice(stream: Handle, device: Out<i32>)
            => device.set_with(|| Ok(rt.stream(stream)?.device as i32));
        "7.1" hipStreamGetId(stream: Handle, id: Out<u64>) => id.set_with(|| Ok(rt.stream(stream)?.handle));
        "4.2" hipGetStreamDeviceId(stream: Handle) -> i32
            => Ok(rt.stream(stream).map_or(-1, |stream| stream.device as i32));
        "4.2" hipStreamQuery(stream: Handle) => rt.query_stream(stream);
        "5.2" hipStreamQuery_spt(stream: Handle) => rt.query_stream(spt(stream));
        "4.2" hipStreamSynchronize(stream: Handle) => rt.synchronize_stream(stream);
        "5.2" hipStreamSynchronize_spt(stream: Handle) => rt.synchronize_stream(spt(stream));
        "4.2" hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32)
            => wait_for_event(rt, stream, event, flags);
        "5.2" hipStreamWaitEvent_spt(stream: Handle, event: Handle, flags: u32)
            => wait_for_event(rt, spt(stream), event, flags);
        "4.2" hipStreamAddCallback(stream: Handle, callback: StreamCallback, data: Pointer, flags: u32)
            => add_callback(rt, stream, callback, data, flags);
        "5.3" hipStreamAddCallback_spt(stream: Handle, callback: StreamCallback, data: Pointer, flags: u32)
            => add_callback(rt, spt(stream), callback, data, flags);
        "5.3" hipLaunchHostFunc(stream: Handle, function: Callback, data: Pointer)
            => rt.call_host(stream, host_function(function, data)?);
        "5.3" hipLaunchHostFunc_spt(stream: Handle, function: Callback, data: Pointer)
            => rt.call_host(spt(stream), host_function(function, data)?);

        "4.4" hipStreamWriteValue32(stream: Handle, address: Pointer, value: u32, flags: u32)
            => value::submit(rt, stream, value::write(address, 4, value.into(), flags));
        "4.4" hipStreamWriteValue64(stream: Handle, address: Pointer, value: u64, flags: u32)
            => value::submit(rt, stream, value::write(address, 8, value, flags));
        "4.4" hipStreamWaitValue32(stream: Handle, address: Pointer, value: u32, flags: u32, mask: u32)
            => value::submit(rt, stream, value::wait(address, 4, value.into(), flags, mask.into())?);
        "4.4" hipStreamWaitValue64(stream: Handle, address: Pointer, value: u64, flags: u32, mask: u64)
            => value::submit(rt, stream, value::wait(address, 8, value, flags, mask)?);
        "6.4" hipStreamBatchMemOp(stream: Handle, count: u32, operations: In<BatchEntry>, flags: u32)
            => rt.submit_values(stream, value::batch(operations, count, flags, 0)?);

        "4.2" hipEventCreate(event: Out<Handle>) [Creates(Resource::Event, event)]
            => event.set_with(|| rt.create_event(0));
        "4.2" hipEventCreateWithFlags(event: Out<Handle>, flags: u32) [Creates(Resource::Event, event)]
            => event.set_with(|| rt.create_event(flags));
        "4.2" hipEventDestroy(event: Handle) [Destroys(Resource::Event, event)] => rt.destroy_event(event);
        "4.2" hipEventRecord(event: Handle, stream: Handle) => rt.record_event(event, stream);
        "5.2" hipEventRecord_spt(event: Handle, stream: Handle) => rt.record_event(event, spt(stream));
        "6.4" hipEventRecordWithFlags(event: Handle, stream: Handle, flags: u32)
            => record_event(rt, event, stream, flags);
        "4.2" hipEventQuery(event: Handle) => rt.query_event(event);
        "4.2" hipEventSynchronize(event: Handle) => rt.synchronize_event(event);
        "4.2" hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle)
            => milliseconds.set_with(|| rt.elapsed_milliseconds(start, stop));

        "4.3" hipStreamBeginCapture(stream: Handle, number: i32) => rt.begin_capture(stream, mode(number)?, None);
        "5.3" hipStreamBeginCapture_spt(stream: Handle, number: i32)
            => rt.begin_capture(spt(stream), mode(number)?, None);
        "6.1" hipStreamBeginCaptureToGraph(stream: Handle, graph: Handle, after: In<Handle>, edge_data: Pointer,
                count: u64, number: i32) => {
            if edge_data != 0 {
                return Err(unsupported("data on a graph's edges"));
            }
            rt.begin_capture(stream, mode(number)?, Some((graph, &after.array(count)?)))
        };
        "4.3" hipStreamEndCapture(stream: Handle, graph: Out<Handle>) [Creates(Resource::Graph, graph)]
            => graph.create(|| rt.end_capture(stream));
        "5.3" hipStreamEndCapture_spt(stream: Handle, graph: Out<Handle>) [Creates(Resource::Graph, graph)]
            => graph.create(|| rt.end_capture(spt(stream)));
        "4.3" hipStreamIsCapturing(stream: Handle, status: Out<i32>)
            => CaptureQuery::brief(status, Out::NONE).answer(rt, stream);
        "5.3" hipStreamIsCapturing_spt(stream: Handle, status: Out<i32>)
            => CaptureQuery::brief(status, Out::NONE).answer(rt, spt(stream));
        "4.5" hipStreamGetCaptureInfo(stream: Handle, status: Out<i32>, id: Out<u64>)
            => CaptureQuery::brief(status, id).answer(rt, stream);
        "5.3" hipStreamGetCaptureInfo_spt(stream: Handle, status: Out<i32>, id: Out<u64>)
            => CaptureQuery::brief(status, id).answer(rt, spt(stream));
        "4.5" hipStreamGetCaptureInfo_v2(stream: Handle, status: Out<i32>, id: Out<u64>, graph: Out<Handle>,
                nodes: Out<Pointer>, count: Out<u64>)
            => CaptureQuery { status, id, graph, nodes, count }.answer(rt, stream);
        "5.3" hipStreamGetCaptureInfo_v2_spt(stream: Handle, status: Out<i32>, id: Out<u64>, graph: Out<Handle>,
                nodes: Out<Pointer>, count: Out<u64>)
            => CaptureQuery { status, id, graph, nodes, count }.answer(rt, spt(stream));
        "4.5" hipStreamUpdateCaptureDependencies(stream: Handle, nodes: In<Handle>, count: u64, flags: u32) => {
            require(flags <= 1, "unknown flags")?;
            rt.update_capture_frontier(stream, &nodes.array(count)?, flags == 1)
        };
        "5.0" hipThreadExchangeStreamCaptureMode(number: Out<i32>)
            => number.set(mode(number.get()?)?.exchange() as i32);
    }
}
