//! Events in the Chrome trace format.

mod file;

use std::cell::Cell;
use std::ffi::OsString;
use std::io::Write;
use std::ops::Range;

use file::TraceFile;
pub use file::prepare_trace;

use super::timeline::Span;
use super::{Call, Effect, Value, Work};
use crate::error::Error;
use crate::os::sync::Mutex;

/// Device tracks are shown as threads, with ids above any that Linux gives.
const FIRST_TRACK_ID: u64 = 1 << 24;

pub struct Trace {
    process: u32,
    file: Mutex<TraceFile>,
}

thread_local! {
    static THREAD_ID: Cell<u64> = const { Cell::new(0) };
}

fn thread_id() -> u64 {
    if THREAD_ID.get() == 0 {
        THREAD_ID.set(crate::os::thread::kernel_id());
    }
    THREAD_ID.get()
}

/// For a forked child's one thread.
pub fn note_fork() {
    THREAD_ID.set(0);
    file::note_fork();
}

/// Appends JSON by hand, since a traced call has a tenth of a microsecond for it.
struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn text(&mut self, text: &str) -> &mut Self {
        serde_json::to_writer(&mut *self.0, text).expect("a vector takes any string");
        self
    }

    fn microseconds(&mut self, nanoseconds: u64) -> &mut Self {
        self.number(nanoseconds / 1000)
            .raw(".")
            .raw(&itoa::Buffer::new().format(1000 + nanoseconds % 1000)[1..])
    }

    /// A member of an object that has been opened. Names are lazyhip's own, and need no escapes.
    fn member(&mut self, name: &str) -> &mut Self {
        let separator = if self.0.last() == Some(&b'{') { "\"" } else { ",\"" };
        self.raw(separator).raw(name).raw("\":")
    }

    fn value(&mut self, value: Value) -> &mut Self {
        match value {
            Value::Nothing => self.raw("null"),
            Value::Signed(number) => self.number(number),
            Value::Unsigned(number) => self.number(number),
            Value::Address(address) => {
                let _ = write!(self.0, "\"{address:#x}\"");
                self
            }
            Value::Real(number) => self.raw(&serde_json::Value::from(number).to_string()),
            Value::Triple([x, y, z]) => {
                self.raw("[").number(x).raw(",").number(y).raw(",").number(z).raw("]")
            }
            Value::Text(_) => self.raw(&serde_json::Value::from(value.text()).to_string()),
            Value::Status(_, name) | Value::EarlierStatus(name) => self.raw("\"").raw(name).raw("\""),
        }
    }

    /// Leaves out what the call's own arguments have said already.
    fn work(&mut self, work: Work, is_said: impl Fn(&str) -> bool) {
        let triple = |sizes: [u32; 3]| Value::Triple(sizes.map(u64::from));
        let members: &[_] = match work {
            Work::Kernel { grid, block, shared_bytes, .. } => &[
                ("grid", triple(grid)),
                ("block", triple(block)),
                ("shared_bytes", Value::Unsigned(shared_bytes)),
            ],
            Work::Copy { bytes } | Work::Fill { bytes } => &[("bytes", Value::Unsigned(bytes))],
            Work::Graph => &[],
        };
        for &(name, value) in members.iter().filter(|(name, _)| !is_said(name)) {
            self.member(name).value(value);
        }
    }
}

impl Trace {
    pub fn new(path: OsString) -> Self {
        Self { process: std::process::id(), file: Mutex::new(TraceFile::new(path.into())) }
    }

    fn complete(
        &self,
        category: &str,
        name: &str,
        thread: u64,
        time: Range<u64>,
        arguments: impl FnOnce(&mut Json),
    ) {
        self.file.lock().append(time.end, |buffer| {
            let mut json = Json(buffer);
            json.raw("{\"name\":")
                .text(name)
                .raw(",\"cat\":\"")
                .raw(category)
                .raw("\",\"ph\":\"X\",\"pid\":")
                .number(self.process);
            json.raw(",\"tid\":").number(thread).raw(",\"ts\":").microseconds(time.start);
            json.raw(",\"dur\":").microseconds(time.end - time.start).raw(",\"args\":{");
            arguments(&mut json);
            json.raw("}}");
        });
    }

    pub fn call(&self, call: &Call, result: Value, created: u64, time: Range<u64>) {
        self.complete("hip", call.name, thread_id(), time, |json| {
            for argument in call.arguments {
                json.member(argument.name).value(argument.value);
            }
            if let Some(kernel) = &call.kernel_name {
                json.member("kernel").text(kernel);
            }
            if let Effect::Submits { work, .. } = call.effect {
                json.work(work, |name| call.arguments.iter().any(|argument| argument.name == name));
            }
            if created != 0 {
                json.member("created").value(Value::Address(created));
            }
            json.member("result").value(result);
        });
    }

    pub fn step(&self, category: &str, name: &str, time: Range<u64>, failure: Option<&Error>) {
        self.complete(category, name, thread_id(), time, |json| {
            failure.iter().for_each(|error| _ = json.member("failure").text(&error.to_string()));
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
            let name = format!("device {}, {stream}", span.device);
            let event = serde_json::json!({"name": "thread_name", "ph": "M", "pid": self.process, "tid": thread, "args": {"name": name}});
            self.file.lock().append(span.time.end, |buffer| buffer.extend(event.to_string().bytes()));
        }
        let category = match span.work {
            Work::Kernel { .. } => "kernel",
            Work::Copy { .. } => "copy",
            Work::Fill { .. } => "fill",
            Work::Graph => "graph",
        };
        let name = span.kernel_name.as_deref().unwrap_or(category);
        self.complete(category, name, thread, span.time.clone(), |json| json.work(span.work, |_| false));
    }

    /// For when the process may end at any moment.
    pub fn stop_buffering(&self) {
        self.file.lock().stop_buffering();
    }
}
