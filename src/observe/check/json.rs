//! The reports as JSON. All the processes of a run keep one document up to date, under a lock on its file.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use lazyhip_object::debug_info::Frame;
use serde_json::{Value, json};

use super::report::{Report, Section};
use crate::observe::text::program_name;
use crate::os::check_file_size;

const FORMAT_VERSION: u64 = 1;

/// Leaves a report with no mistakes, so that an old one is never taken for this run's.
pub fn prepare_check_report(path: &Path) -> io::Result<()> {
    edit(path, |document| *document = empty())
}

/// Replaces this process's mistakes.
pub fn update(path: &Path, reports: &[Report], new_launches: u64) -> io::Result<()> {
    let process = json!({"id": std::process::id(), "name": program_name()});
    edit(path, |document| {
        document["checked_launches"] =
            json!(document["checked_launches"].as_u64().unwrap_or(0) + new_launches);
        if let Some(mistakes) = document["mistakes"].as_array_mut().filter(|_| !reports.is_empty()) {
            mistakes.retain(|mistake| mistake["process"] != process);
            mistakes.extend(reports.iter().map(|report| mistake(report, &process)));
        }
    })
}

fn empty() -> Value {
    json!({"format_version": FORMAT_VERSION, "checked_launches": 0, "mistakes": []})
}

fn edit(path: &Path, change: impl FnOnce(&mut Value)) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    file.lock()?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let document =
        if old.trim_ascii().is_empty() { Some(empty()) } else { serde_json::from_slice(&old).ok() };
    // `--check-json ./program` is an easy slip.
    let is_report = |it: &Value| it["format_version"] == FORMAT_VERSION && it["mistakes"].is_array();
    let mut document =
        document.filter(is_report).ok_or_else(|| io::Error::other("it holds something else"))?;
    change(&mut document);
    let new = format!("{document:#}\n");
    check_file_size(new.len() as u64)?;
    file.write_all_at(new.as_bytes(), 0)?;
    file.set_len(new.len() as u64)?;
    // A child that was forked meanwhile would hold the lock on.
    file.unlock()
}

fn mistake(report: &Report, process: &Value) -> Value {
    json!({
        "kind": report.kind.name(),
        "summary": report.summary,
        "count": report.count,
        "process": process,
        "events": Value::from_iter(report.sections.iter().map(event)),
    })
}

fn event(section: &Section) -> Value {
    let (kernel, offset) = section.instruction.clone().unzip();
    json!({
        "role": section.role,
        "description": section.heading,
        "call": section.call,
        "kernel": kernel,
        "offset": offset,
        "block": section.thread.map(|[block, _]| block),
        "thread": section.thread.map(|[_, thread]| thread),
        "frames": Value::from_iter(section.frames.iter().map(frame)),
    })
}

fn frame(frame: &Frame) -> Value {
    json!({"function": frame.function, "file": frame.file, "line": frame.line, "column": frame.column})
}
