//! A scenario's own process: how it learns what to do, and how it says what it found.
//!
//! The verdict is a marked line on stdout. An exit status alone would pass a plugin that calls `exit(0)`.

use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt};

use anyhow::Result;

use crate::plugin::Plugin;
use crate::scenarios::{self, Scenario};

pub(crate) const PASSED: &str = "@loader passed: ";
pub(crate) const FAILED: &str = "@loader failed: ";
pub(crate) const SKIPPED: &str = "@loader skipped: ";

/// The finding of a scenario whose verdict an exit handler will give.
pub(crate) const LEFT_TO_EXIT: String = String::new();

// Variables, not arguments, because some scenarios begin before `main`.
const SCENARIO: &str = "LOADER_SCENARIO";
const LIBRARY: &str = "LOADER_LIBRARY";
const ENTRY: &str = "LOADER_ENTRY";

/// The error with which a scenario says that it cannot run here, or does not apply.
#[derive(Debug)]
pub struct Skip(pub String);

impl fmt::Display for Skip {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Skip {}

/// This program again, set to run `scenario`.
pub(crate) fn command(scenario: &Scenario, plugin: &Plugin) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.env(SCENARIO, scenario.name).env(LIBRARY, &plugin.path).env(ENTRY, &plugin.entry);
    // What malloc caches for a thread counts as in use, and would pass for a leak.
    command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    Ok(command)
}

/// The scenario that this process was started for, if any.
pub(crate) fn asked() -> Option<&'static (&'static Scenario, Plugin)> {
    static ASKED: LazyLock<Option<(&Scenario, Plugin)>> = LazyLock::new(|| {
        let plugin = Plugin { path: env::var_os(LIBRARY)?.into(), entry: env::var(ENTRY).ok()? };
        Some((scenarios::named(&env::var(SCENARIO).ok()?)?, plugin))
    });
    ASKED.as_ref()
}

/// If this process was started for a scenario, runs it and exits.
pub fn run_if_asked() {
    if let Some((scenario, plugin)) = asked() {
        match (scenario.body)(plugin) {
            Ok(finding) if finding == LEFT_TO_EXIT => {}
            outcome => conclude(outcome),
        }
        std::process::exit(0);
    }
}

/// Gives a verdict. Anything but a pass ends the process at once, and overrules an earlier pass.
pub(crate) fn conclude(outcome: Result<String>) {
    let (mark, finding) = match outcome {
        Ok(finding) => (PASSED, finding),
        Err(error) => (if error.is::<Skip>() { SKIPPED } else { FAILED }, format!("{error:#}")),
    };
    // During exit stdout has no buffer, and only a single write keeps the line whole among other threads'.
    let line = format!("{mark}{}\n", finding.replace('\n', " "));
    print!("{line}");
    if mark != PASSED {
        // SAFETY: has no preconditions. Unlike `exit`, it may be called from an exit handler.
        unsafe { libc::_exit((mark == FAILED).into()) }
    }
}

/// For a step that has no caller to return an error to: a thread's, a constructor's or a forked child's.
pub(crate) fn require<T>(step: Result<T>) -> T {
    step.unwrap_or_else(|error| {
        conclude(Err(error));
        unreachable!("a failure ends the process")
    })
}
