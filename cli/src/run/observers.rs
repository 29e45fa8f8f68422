//! The flags that watch a program. Each only sets a variable, which the library reads.

use std::path::{self, PathBuf};

use anyhow::Context;
use lazyhip::internal::{prepare_trace, switch, variable};

use crate::environment::observer::{CHECK, FAIL, FORBID_INIT, LEAKS, SUMMARY, TRACE, TRACE_PAUSED};
use crate::environment::set;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Watching")]
pub struct Flags {
    /// Write every HIP call, kernel and copy to FILE, for Perfetto [env: LAZYHIP_TRACE]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Trace nothing until the program calls hipProfilerStart [env: LAZYHIP_TRACE_PAUSED]
    #[arg(long)]
    trace_paused: bool,

    /// At exit, print calls, errors, times, top kernels and who started the GPU [env: LAZYHIP_SUMMARY]
    #[arg(long)]
    summary: bool,

    /// At exit, list what was not released, and fail if there is any [env: LAZYHIP_LEAKS]
    #[arg(long)]
    leaks: bool,

    /// Make the Nth call of a HIP function fail; may be repeated [env: LAZYHIP_FAIL]
    #[arg(long, value_name = "CALL:N[:ERROR]", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    fail: Vec<String>,

    /// Fail, with a backtrace, if anything starts the GPU runtime [env: LAZYHIP_FORBID_INIT]
    #[arg(long)]
    forbid_init: bool,
}

impl Flags {
    /// A flag replaces its variable.
    pub fn export(&self) -> anyhow::Result<()> {
        for (name, wanted) in [
            (TRACE_PAUSED, self.trace_paused),
            (SUMMARY, self.summary),
            (LEAKS, self.leaks),
            (FORBID_INIT, self.forbid_init),
        ] {
            if wanted {
                set(name, "1");
            }
        }
        if !self.fail.is_empty() {
            set(FAIL, self.fail.join(","));
        }
        // The program may change its folder before its first HIP call.
        if let Some(trace) = self.trace.clone().or_else(|| variable(TRACE).map(PathBuf::from)) {
            set(TRACE, path::absolute(trace).context("cannot tell where the trace goes")?);
        }
        Ok(())
    }

    /// Leaves an empty trace, so that an old one is never taken for this run's. A file that only the variable
    /// names may be in use by an enclosing run, and is left to the library.
    pub fn prepare_trace(&self) -> anyhow::Result<()> {
        let Some(path) = &self.trace else { return Ok(()) };
        prepare_trace(path).with_context(|| format!("cannot write the trace to {path:?}"))
    }
}

/// Whether the variables ask for a check that any process of the run can fail.
pub fn has_checks() -> bool {
    [CHECK, LEAKS, FORBID_INIT].into_iter().any(|name| switch(name).unwrap_or(false))
}
