//! Events in the Chrome trace format.

mod claim;
mod file;
mod json;

use std::cell::Cell;
use std::ffi::OsString;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

pub use claim::prepare_trace;
use file::TraceFile;
use json::Json;

use super::timeline::Span;
use super::{Call, Effect, Value, Work};
use crate::error::Error;
use crate::os::sync::Mutex;

/// Device tracks are shown as threads, with ids above any that Linux gives.
const FIRST_TRACK_ID: u64 = 1 << 24;

pub struct Trace {
    process: u32,
    is_on: AtomicBool,
    writer: Mutex<(TraceFile, EventPrefix)>,
}

/// The members from `ph` up to the milliseconds of `ts`, which the events of a burst share.
#[derive(Default)]
struct EventPrefix {
    thread_and_millisecond: (u64, u64),
    text: String,
}

impl EventPrefix {
    #[inline]
    fn prepare(&mut self, process: u32, thread: u64, start: u64) {
        let millisecond = start / 1_000_000;
        if self.thread_and_millisecond != (thread, millisecond) {
            self.thread_and_millisecond = (thread, millisecond);
            self.text = format!(",\"ph\":\"X\",\"pid\":{process},\"tid\":{thread},\"ts\":{millisecond}");
        }
    }

    /// Writes on as far as the brace that opens `args`.
    #[inline(always)]
    fn write_with(&self, json: &mut Json, time: &Range<u64>) {
        let length = time.end - time.start;
        json.raw(&self.text).three_digits(time.start / 1000).raw(".").three_digits(time.start);
        json.raw(",\"dur\":").number(length / 1000).raw(".").three_digits(length).raw(",\"args\":{");
    }
}

thread_local! {
    static THREAD_ID: Cell<u64> = const { Cell::new(0) };
}

#[inline]
fn thread_id() -> u64 {
    if THREAD_ID.get() == 0 {
        THREAD_ID.set(crate::os::thread::kernel_id());
    }
    THREAD_ID.get()
}

/// For a forked child's one thread.
pub fn note_fork() {
    THREAD_ID.set(0);
    claim::note_fork();
}

impl Trace {
    pub fn new(path: OsString, is_on: bool) -> Self {
        Self {
            process: std::process::id(),
            is_on: is_on.into(),
            writer: Mutex::new((TraceFile::new(path.into()), EventPrefix::default())),
        }
    }

    /// Whether the calls that begin now, and the work that they submit, are to be recorded.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    pub fn switch(&self, is_on: bool) {
        self.is_on.store(is_on, Ordering::Relaxed);
    }

    pub fn call(&self, call: &Call, result: &Value, created: u64, time: Range<u64>) {
        let (file, prefix) = &mut *self.writer.lock();
        prefix.prepare(self.process, thread_id(), time.start);
        file.append(time.end, |json| {
            json.raw("{\"name\":\"").raw(call.name).raw("\",\"cat\":\"hip\"");
            prefix.write_with(json, &time);
            for argument in call.arguments {
                json.member(argument.name, &argument.value);
            }
            if !matches!(call.effect, Effect::None) {
                json.apart(|json| write_effect(json, call, created));
            }
            json.raw("\"result\":").value(result).raw("}}");
        });
    }

    fn complete(
        &self,
        category: &str,
        name: &str,
        thread: u64,
        time: Range<u64>,
        members: &dyn Fn(&mut Json),
    ) {
        let (file, prefix) = &mut *self.writer.lock();
        prefix.prepare(self.process, thread, time.start);
        file.append(time.end, |json| {
            json.raw("{\"name\":").text(name).raw(",\"cat\":").text(category);
            prefix.write_with(json, &time);
            members(json);
            json.end_members();
            json.raw("}}");
        });
    }

    pub fn step(&self, category: &str, name: &str, time: Range<u64>, failure: Option<&Error>) {
        self.complete(category, name, thread_id(), time, &|json| {
            failure.iter().for_each(|error| _ = json.text_member("failure", &error.to_string()));
        });
    }

    pub fn device_span(&self, span: &Span) {
        let thread = FIRST_TRACK_ID + span.track;
        if span.opens_track {
            let stream = if span.stream == 0 {
                "null stream".to_owned()
            } else {
                format!("stream {:#x}", span.stream)
            };
            let branch = if span.branch == 0 { String::new() } else { format!(", branch {}", span.branch) };
            let name = format!("device {}, {stream}{branch}", span.device);
            let event = serde_json::json!({"name": "thread_name", "ph": "M", "pid": self.process, "tid": thread, "args": {"name": name}});
            self.writer.lock().0.append(span.time.end, |json| _ = json.raw(event.to_string()));
        }
        if !span.is_traced {
            return;
        }
        let category = match span.work {
            Work::Kernel { .. } => "kernel",
            Work::Copy { .. } => "copy",
            Work::Fill { .. } => "fill",
            Work::Graph => "graph",
        };
        let name = span.kernel_name.as_deref().unwrap_or(category);
        self.complete(category, name, thread, span.time.clone(), &|json| json.work(span.work, |_| false));
    }

    /// For when the process may end at any moment.
    pub fn stop_buffering(&self) {
        self.writer.lock().0.stop_buffering();
    }
}

#[inline(never)]
fn write_effect(json: &mut Json, call: &Call, created: u64) {
    if let Some(kernel) = &call.kernel_name {
        json.text_member("kernel", kernel);
    }
    if let Effect::Submits { work, .. } = call.effect {
        json.work(work, |name| call.arguments.iter().any(|argument| argument.name == name));
    }
    if created != 0 {
        json.member("created", &Value::Address(created));
    }
}
