//! A trace's file: which one a process gets, and how it stays whole JSON.
//!
//! Each write replaces the closing brackets with more events and new brackets, so a crash loses only what was
//! not yet written. Events are written at once while they are few, and in batches when they come fast. The file
//! is opened for each write: a descriptor that was kept could be closed by the host, and reused for a file of its own.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::json::{Buffer, Json};
use crate::os::thread::Uncancellable;
use crate::{config, log};

const VERSION: u32 = 1;
const CLOSING: &[u8] = b"\n]}\n";
const BATCH_BYTES: usize = 240 << 10;
/// A write takes a few microseconds. One is earned in each interval, and so many can be saved up.
const WRITE_INTERVAL_NANOSECONDS: u64 = 200_000;
const SAVED_WRITES: u64 = 2000;
const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

static FORKED: AtomicBool = AtomicBool::new(false);

pub fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

pub struct TraceFile {
    path: PathBuf,
    /// Where the closing brackets begin, once the file has been claimed.
    end: Option<u64>,
    buffer: Buffer,
    /// The time up to which earned writes have been spent.
    spent_until: u64,
    buffering: bool,
    broken: bool,
}

impl TraceFile {
    pub fn new(path: PathBuf) -> Self {
        // The program may change its folder later.
        let path = std::path::absolute(&path).unwrap_or(path);
        Self { path, end: None, buffer: Buffer::default(), spent_until: 0, buffering: true, broken: false }
    }

    #[inline(always)]
    pub fn append(&mut self, now: u64, write_event: impl Fn(&mut Json)) {
        self.buffer.append(|json| write_event(json.raw(",\n")));
        let earned = self.spent_until + WRITE_INTERVAL_NANOSECONDS <= now;
        if earned {
            let oldest = now.saturating_sub(SAVED_WRITES * WRITE_INTERVAL_NANOSECONDS);
            self.spent_until = self.spent_until.max(oldest) + WRITE_INTERVAL_NANOSECONDS;
        }
        if earned || !self.buffering || self.buffer.bytes().len() >= BATCH_BYTES {
            self.flush();
        }
    }

    pub fn stop_buffering(&mut self) {
        self.buffering = false;
        self.flush();
    }

    fn flush(&mut self) {
        let _deferred = Uncancellable::new();
        if !self.broken
            && let Err(error) = self.write()
        {
            self.broken = true;
            log::notice(format_args!("the trace ends here: {}: {error}", self.path.display()));
        }
        self.buffer.clear();
    }

    fn write(&mut self) -> io::Result<()> {
        let end = self.end.map_or_else(|| self.claim(), Ok)?;
        let file = OpenOptions::new().write(true).open(&self.path)?;
        let events = self.buffer.bytes().len() as u64;
        self.buffer.append(|json| _ = json.raw(CLOSING));
        // Going past the limit would raise SIGXFSZ, and so end the host.
        if end + self.buffer.bytes().len() as u64 > crate::os::file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        file.write_all_at(self.buffer.bytes(), end).inspect_err(|_| {
            // The disk may have filled half-way.
            let _ = file.set_len(end).and_then(|()| file.write_all_at(CLOSING, end));
        })?;
        self.end = Some(end + events);
        Ok(())
    }

    /// Takes the first free name, and gives the length of the opening written there.
    fn claim(&mut self) -> io::Result<u64> {
        let (run, process) = (run_identity(), std::process::id());
        let wanted =
            rank().map_or_else(|| self.path.clone(), |rank| tagged(&self.path, &format!("rank{rank}")));
        // A process that calls exec keeps its id.
        let own = (0..).map(|nth| {
            tagged(&wanted, &if nth == 0 { process.to_string() } else { format!("{process}-{nth}") })
        });
        for path in (!FORKED.load(Ordering::Relaxed)).then(|| wanted.clone()).into_iter().chain(own) {
            let file = open_regular(&path)?;
            // Where the file system has no locks, only processes that start in the same instant can collide.
            let _ = file.lock();
            if !is_taken(&file, &run) {
                self.path = path;
                return begin(&file, &run, process);
            }
        }
        unreachable!("the names never run out")
    }
}

/// Writes a trace with no events, to show that it can be written and so that no earlier run's is left.
/// Under a rank the name will be another, and nothing is done.
pub fn prepare_trace(path: &Path) -> io::Result<()> {
    if rank().is_some() { Ok(()) } else { begin(&open_regular(path)?, "", 0).map(drop) }
}

fn open_regular(path: &Path) -> io::Result<File> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("a trace is rewritten as it grows, so it needs a regular file"));
    }
    OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)
}

fn begin(file: &File, run: &str, process: u32) -> io::Result<u64> {
    let name = serde_json::Value::from(crate::observe::origin::program_name());
    let opening = format!(
        "{{\"otherData\":\n{{\"lazyhip_trace_version\":{VERSION},\"run\":\"{run}\",\"pid\":{process}}}\n\
         ,\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n\
         {{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":{process},\"args\":{{\"name\":{name}}}}}"
    );
    file.set_len(0)?;
    file.write_all_at(&[opening.as_bytes(), CLOSING].concat(), 0)?;
    Ok(opening.len() as u64)
}

/// Whether a file is the trace of another process of this run, or of one that is still writing it.
fn is_taken(file: &File, run: &str) -> bool {
    let mut opening = [0; 256];
    let len = file.read_at(&mut opening, 0).unwrap_or(0);
    let owner =
        opening[..len].split(|&byte| byte == b'\n').nth(1).and_then(|line| serde_json::from_slice(line).ok());
    owner.is_some_and(|owner: serde_json::Value| {
        let writer = owner["pid"].as_u64().and_then(|writer| u32::try_from(writer).ok());
        owner["run"] == run || writer.is_some_and(|writer| writer != std::process::id() && traces(writer))
    })
}

fn rank() -> Option<u32> {
    RANK_VARIABLES.into_iter().find_map(|name| config::words(name)?.parse().ok())
}

/// `trace.json` with the tag `7` is `trace.7.json`.
fn tagged(path: &Path, tag: &str) -> PathBuf {
    let extension = [Some(tag.as_ref()), path.extension()].into_iter().flatten().collect::<Vec<_>>();
    path.with_extension::<OsString>(extension.join(".".as_ref()))
}

/// Whether a process is alive, and was started with a trace asked for.
fn traces(process: u32) -> bool {
    let variables = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    variables.split(|&byte| byte == 0).any(|variable| variable.starts_with(b"LAZYHIP_TRACE="))
}

/// A run is the topmost process that was started with the variable, and all below it. It is known by that
/// process's id and starting time.
fn run_identity() -> String {
    let parent_and_start = |process: u32| {
        let status = fs::read(format!("/proc/{process}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The second field is the program's name in brackets, which may hold anything.
        let mut fields = status.rsplit_once(')')?.1.split_whitespace();
        Some((fields.nth(1)?.parse::<u32>().ok()?, fields.nth(17)?.parse::<u64>().ok()?))
    };
    let ancestors = std::iter::successors(Some(std::process::id()), |&process| {
        parent_and_start(process).map(|(parent, _)| parent).filter(|&parent| traces(parent))
    });
    let top = ancestors.last().unwrap_or_default();
    format!("{top}-{}", parent_and_start(top).unwrap_or_default().1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_goes_before_the_extension() {
        let names = ["a/trace.json", "trace", "run.1/t.tar.json"].map(|name| tagged(name.as_ref(), "rank2"));
        assert_eq!(names, ["a/trace.rank2.json", "trace.rank2", "run.1/t.tar.rank2.json"].map(PathBuf::from));
    }
}
