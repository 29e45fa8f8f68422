//! Which file a process traces to. A trace's second line names its writer, so that others can keep out of it.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::file::begin;
use crate::config;
use crate::observe::text::program_name;

const VERSION: u32 = 1;
const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

static FORKED: AtomicBool = AtomicBool::new(false);

pub fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}

/// Changes `path` to its first variant that is free, begins a trace there, and gives the place of the closing brackets.
pub fn claim(path: &mut PathBuf) -> io::Result<u64> {
    let (run, process) = (run_identity(), std::process::id());
    let wanted = rank().map_or_else(|| path.clone(), |rank| tagged(path, &format!("rank{rank}")));
    // A process that calls exec keeps its id.
    let own = (0..)
        .map(|nth| tagged(&wanted, &if nth == 0 { process.to_string() } else { format!("{process}-{nth}") }));
    for candidate in (!FORKED.load(Ordering::Relaxed)).then(|| wanted.clone()).into_iter().chain(own) {
        if let Some(end) = begin_unless_taken(&candidate, Some(&run), process)? {
            *path = candidate;
            return Ok(end);
        }
    }
    unreachable!("the names never run out")
}

/// Writes a trace with no events, to show that it can be written and so that no earlier run's is left. One that is
/// still being written is left to its writer. Under a rank the name will be another, and nothing is done.
pub fn prepare_trace(path: &Path) -> io::Result<()> {
    if rank().is_some() { Ok(()) } else { begin_unless_taken(path, None, 0).map(drop) }
}

fn begin_unless_taken(path: &Path, run: Option<&str>, process: u32) -> io::Result<Option<u64>> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("a trace is rewritten as it grows, so it needs a regular file"));
    }
    let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    // Where the file system has no locks, only processes that start in the same instant can collide.
    let _ = file.lock();
    let begun = (!is_taken(&file, run)).then(|| begin(&file, &opening(run.unwrap_or_default(), process)));
    // Closing would not release the lock if another thread has forked meanwhile.
    let _ = file.unlock();
    begun.transpose()
}

fn opening(run: &str, process: u32) -> String {
    let name = serde_json::Value::from(program_name());
    format!(
        "{{\"otherData\":\n{{\"lazyhip_trace_version\":{VERSION},\"run\":\"{run}\",\"pid\":{process}}}\n\
         ,\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n\
         {{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":{process},\"args\":{{\"name\":{name}}}}}"
    )
}

/// Whether a file is the trace of another process of this run, or of one that is still writing it.
fn is_taken(file: &File, run: Option<&str>) -> bool {
    let mut opening = [0; 256];
    let len = file.read_at(&mut opening, 0).unwrap_or(0);
    let owner =
        opening[..len].split(|&byte| byte == b'\n').nth(1).and_then(|line| serde_json::from_slice(line).ok());
    owner.is_some_and(|owner: serde_json::Value| {
        let writer = owner["pid"].as_u64().and_then(|writer| u32::try_from(writer).ok());
        run.is_some_and(|run| owner["run"] == run)
            || writer.is_some_and(|writer| writer != std::process::id() && traces(writer))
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
