//! Trying a backend in a child process, because a vendor's runtime may crash, hang, or conflict with the next.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, iter, thread};

use anyhow::Context;
use lazyhip::internal::amd::{Refusal, Runtime};
use lazyhip::{Backend, ErrorKind, Outcome, Verdict};
use serde::{Deserialize, Serialize};

use crate::environment;

const SELF_TEST_WORDS: u64 = 1 << 18;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Probe {
    pub status: Status,
    pub reason: Option<String>,
    /// Of an AMD runtime, with links resolved.
    pub file: Option<String>,
    pub version: Option<String>,
    pub devices: Vec<Device>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    NotFound,
    /// The name leads to a copy of lazyhip that stands in.
    Lazyhip,
    DoesNotLoad,
    NoDevice,
    /// It has a device, which the embedded kernels cannot be loaded on.
    Untested,
    /// The device lacks a feature that a part of the self-test needs. The rest passed.
    PartlyTested,
    Passed,
    Failed,
    Crashed,
    Hung,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub target: String,
    pub memory_bytes: u64,
    pub multiprocessors: u32,
}

/// What the child prints before each step and at its end, so that a crash loses nothing.
#[derive(Serialize, Deserialize)]
struct Progress {
    next_step: Option<String>,
    so_far: Probe,
}

pub enum Subject<'a> {
    Backend(Backend),
    /// The probe is called off if the name leads to one of the `known` files.
    Runtime {
        name: &'a Path,
        known: &'a [&'a str],
    },
}

pub fn run(subject: Subject, limit: Duration) -> anyhow::Result<Probe> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("probe");
    let known = match subject {
        Subject::Backend(backend) => {
            command.env("LAZYHIP_BACKEND", backend.name());
            &[]
        }
        Subject::Runtime { name, known } => {
            command.env("LAZYHIP_BACKEND", Backend::Amd.name()).arg("--").arg(name);
            known
        }
    };
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let parent = process::id();
    // SAFETY: the hook makes only system calls.
    unsafe { command.pre_exec(move || crate::child::follow(parent)) };
    let mut child = command.spawn().context("cannot start a probe")?;
    drop(command);

    let lines = lines_of(reader);
    let (mut probe, mut step, mut last_words) =
        (Probe::default(), "starting the probe".to_owned(), String::new());
    let mut deadline = Instant::now() + limit;
    let (status, ending) = loop {
        match lines.recv_timeout(Duration::from_millis(50)) {
            Ok(line) => match serde_json::from_str(&line) {
                Ok(Progress { next_step: Some(next), so_far })
                    if so_far.file.as_deref().is_none_or(|file| !known.contains(&file)) =>
                {
                    (probe, step, deadline) = (so_far, next, Instant::now() + limit);
                }
                Ok(Progress { so_far, .. }) => {
                    child.kill()?;
                    return Ok(so_far);
                }
                Err(_) if line.is_empty() => {}
                Err(_) => last_words = format!(", after printing: {line}"),
            },
            Err(quiet) => match child.try_wait()? {
                // What it wrote last may still be on its way, unless something else holds the pipe open.
                Some(status) if quiet == RecvTimeoutError::Disconnected || Instant::now() > deadline => {
                    break (Status::Crashed, format!("ended ({status})"));
                }
                _ => thread::sleep(Duration::from_millis(10)),
            },
        }
        if Instant::now() > deadline && child.try_wait()?.is_none() {
            // It is not waited for: a process that is stuck in a driver may never die.
            child.kill()?;
            break (Status::Hung, format!("gave no answer for {} s", limit.as_secs()));
        }
    };
    Ok(Probe { status, reason: Some(format!("{ending} while {step}{last_words}")), ..probe })
}

#[allow(clippy::disallowed_methods, reason = "a program is never unloaded")]
fn lines_of(pipe: io::PipeReader) -> Receiver<String> {
    const LONGEST_LINE: u64 = 1 << 16;
    let (sender, receiver) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0)
            && sender.send(String::from_utf8_lossy(&line).trim().to_owned()).is_ok()
        {
            line.clear();
        }
    });
    receiver
}

/// The child's arguments. `LAZYHIP_BACKEND` names the one backend.
#[derive(clap::Args)]
pub struct Arguments {
    runtime: Option<PathBuf>,
}

/// The child's side.
pub fn serve(arguments: &Arguments) {
    // SAFETY: takes no pointer. A runtime that crashes here leaves no core file.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
    let mut probe = Probe::default();
    let found = match &arguments.runtime {
        Some(name) => probe.start_runtime(name),
        None => probe.start_backend(),
    };
    (probe.status, probe.reason) = match found.and_then(|()| probe.self_test()) {
        Ok(()) => (Status::Passed, None),
        Err(shortfall) => shortfall,
    };
    probe.announce(None);
}

type Step = Result<(), (Status, Option<String>)>;

impl Probe {
    fn announce(&self, next_step: Option<&str>) {
        let progress = Progress { next_step: next_step.map(Into::into), so_far: self.clone() };
        // A runtime may have left a line unfinished.
        println!("\n{}", serde_json::json!(progress));
    }

    fn start_runtime(&mut self, name: &Path) -> Step {
        self.announce(Some("loading"));
        let runtime = Runtime::at(name).map_err(|refusal| match refusal {
            Refusal::NotFound => (Status::NotFound, None),
            Refusal::IsLazyhip | Refusal::IsThisCopy => (Status::Lazyhip, None),
            Refusal::DoesNotLoad(reason) => (Status::DoesNotLoad, Some(reason)),
        })?;
        let file = runtime.file().unwrap_or_else(|| name.into());
        self.file = super::runtimes::resolved(&file);
        environment::set("LAZYHIP_RUNTIME", file);
        self.announce(Some("giving its version"));
        self.version = runtime.version().map(|[major, minor, patch]| format!("{major}.{minor}.{patch}"));

        self.announce(Some("starting"));
        let own_name = format!("{} ", name.display());
        let count = runtime.start().map_err(|error| {
            let reason = error.to_string();
            (Status::NoDevice, Some(reason.strip_prefix(&own_name).unwrap_or(&reason).into()))
        })?;
        for index in 0..count {
            let gpu = runtime.gpu(index).map_err(|error| (Status::Failed, Some(error.to_string())))?;
            let (memory_bytes, multiprocessors) = (gpu.total_memory, gpu.multiprocessors);
            self.devices.push(Device { name: gpu.name, target: gpu.target, memory_bytes, multiprocessors });
        }
        Ok(())
    }

    fn start_backend(&mut self) -> Step {
        self.announce(Some("starting"));
        for device in lazyhip::devices().map_err(|error| (Status::NoDevice, why_passed_over(&error)))? {
            let (memory_bytes, multiprocessors) = (device.total_memory, device.multiprocessors);
            self.devices.push(Device {
                name: device.name,
                target: device.target,
                memory_bytes,
                multiprocessors,
            });
        }
        Ok(())
    }

    fn self_test(&self) -> Step {
        self.announce(Some("running the self-test"));
        let report = lazyhip::self_test(SELF_TEST_WORDS)
            .map_err(|error| (Status::Untested, why_passed_over(&error)))?;
        let mut outcome = Ok(());
        for part in iter::once(&report.add).chain(&report.sums) {
            match &part.outcome {
                Outcome::NotRun(error) if error.kind() == ErrorKind::NotSupported => {
                    outcome = Err((Status::PartlyTested, Some(error.to_string())));
                }
                Outcome::NotRun(error) | Outcome::Wrong(error) => {
                    return Err((Status::Failed, Some(error.to_string())));
                }
                _ => {}
            }
        }
        outcome
    }
}

/// The backend's own reason, which `error` wraps.
fn why_passed_over(error: &lazyhip::Error) -> Option<String> {
    let mut backends = lazyhip::internal::candidate_backends().into_iter().flatten();
    match backends.next().map(lazyhip::verdict) {
        Some(Ok(Verdict::PassedOver(reason))) => Some(reason),
        _ => Some(error.to_string()),
    }
}
