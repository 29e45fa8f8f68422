//! Totals for each function and kernel, and who started the GPU.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::text::{printable, this_process};
use super::timeline::Span;
use super::{Call, Effect, Value, Work};
use crate::error::Status;
use crate::os::sync::Mutex;

const TOP_KERNELS: usize = 10;

#[derive(Clone, Copy, Default)]
struct Totals {
    count: u64,
    errors: u64,
    nanoseconds: u64,
    bytes: u64,
}

#[derive(Default)]
pub struct Summary {
    calls: Mutex<BTreeMap<&'static str, Totals>>,
    kernels: Mutex<BTreeMap<Arc<str>, Totals>>,
    started_by: OnceLock<String>,
}

impl Summary {
    pub fn note_start(&self, origin: &str) {
        self.started_by.get_or_init(|| origin.to_owned());
    }

    pub fn note_call(&self, call: &Call, result: Value, nanoseconds: u64) {
        let code = if let Value::Status(code, _) = result { code } else { 0 };
        let mut calls = self.calls.lock();
        let totals = calls.entry(call.name).or_default();
        totals.count += 1;
        totals.errors += u64::from(code != 0 && code != Status::NotReady.hip_code());
        totals.nanoseconds += nanoseconds;
        if let (0, Effect::Submits { work: Work::Copy { bytes, .. }, .. }) = (code, call.effect) {
            totals.bytes = totals.bytes.saturating_add(bytes);
        }
        drop(calls);
        if let (0, Some(kernel), false) = (code, &call.kernel_name, call.is_captured) {
            self.note_launch(kernel);
        }
    }

    pub fn note_launch(&self, kernel: &Arc<str>) {
        self.kernels.lock().entry(Arc::clone(kernel)).or_default().count += 1;
    }

    pub fn note_device_time(&self, span: &Span) {
        if let Some(kernel) = &span.kernel_name {
            self.kernels.lock().entry(Arc::clone(kernel)).or_default().nanoseconds +=
                span.time.end - span.time.start;
        }
    }

    /// `untimed` counts the device work that has no time.
    pub fn report(&self, untimed: u64) -> String {
        let started_by = self.started_by.get().map_or("The GPU was never started.".to_owned(), |origin| {
            format!("The GPU was started by {origin}.")
        });
        let mut lines = vec![format!("summary of {}", this_process()), started_by, String::new()];

        let mut calls = by_time(self.calls.take());
        let sum = |field: fn(&Totals) -> u64| {
            calls.iter().map(|(_, totals)| field(totals)).fold(0, u64::saturating_add)
        };
        let total = Totals {
            count: sum(|t| t.count),
            errors: sum(|t| t.errors),
            nanoseconds: sum(|t| t.nanoseconds),
            bytes: sum(|t| t.bytes),
        };
        calls.push(("total", total));
        let width = calls.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        lines.push(format!(
            "{:width$} {:>9} {:>7} {:>10} {:>10} {:>14}",
            "call", "count", "errors", "time", "mean", "bytes copied"
        ));
        lines.extend(calls.iter().map(|(name, totals)| {
            let bytes = if totals.bytes == 0 { String::new() } else { totals.bytes.to_string() };
            format!("{name:width$} {:>9} {:>7} {} {bytes:>14}", totals.count, totals.errors, times(totals))
                .trim_end()
                .to_owned()
        }));

        let kernels = by_time(self.kernels.take());
        if !kernels.is_empty() {
            lines.push(format!("\n{:>9} {:>10} {:>10}  kernel", "launches", "on device", "mean"));
            let row = |(name, totals): &(Arc<str>, Totals)| {
                format!("{:>9} {}  {}", totals.count, times(totals), printable(name))
            };
            lines.extend(kernels.iter().take(TOP_KERNELS).map(row));
        }
        if kernels.len() > TOP_KERNELS {
            lines.push(format!("and {} more", kernels.len() - TOP_KERNELS));
        }
        if untimed > 0 {
            lines.push(format!(
                "Device work without a time, being unfinished or too far ahead of the device: {untimed}"
            ));
        }
        lines.join("\n")
    }
}

fn by_time<K>(totals: BTreeMap<K, Totals>) -> Vec<(K, Totals)> {
    let mut rows: Vec<_> = totals.into_iter().collect();
    rows.sort_by_key(|(_, totals)| Reverse((totals.nanoseconds, totals.count)));
    rows
}

/// The total and the mean, as two columns.
fn times(totals: &Totals) -> String {
    let show = |nanoseconds: u64| match nanoseconds as f64 {
        time if time < 1e6 => format!("{:.1} us", time / 1e3),
        time if time < 1e9 => format!("{:.1} ms", time / 1e6),
        time => format!("{:.2} s", time / 1e9),
    };
    format!("{:>10} {:>10}", show(totals.nanoseconds), show(totals.nanoseconds / totals.count.max(1)))
}
