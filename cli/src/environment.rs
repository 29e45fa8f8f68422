//! The `LAZYHIP_*` variables, as the library itself judges them.
//!
//! These functions change this process's environment, so they are called before it has a second thread.

use std::env;
use std::ffi::{OsStr, OsString};

use crate::library::Library;

/// The variables that watch a program or interfere with it.
pub mod observer {
    pub const TRACE: &str = "LAZYHIP_TRACE";
    pub const TRACE_PAUSED: &str = "LAZYHIP_TRACE_PAUSED";
    pub const SUMMARY: &str = "LAZYHIP_SUMMARY";
    pub const LEAKS: &str = "LAZYHIP_LEAKS";
    pub const FAIL: &str = "LAZYHIP_FAIL";
    pub const FORBID_INIT: &str = "LAZYHIP_FORBID_INIT";
    pub const VERDICT_FILE: &str = "LAZYHIP_VERDICT_FILE";
    pub const CHECK: &str = "LAZYHIP_CHECK";
    pub const CHECK_JSON: &str = "LAZYHIP_CHECK_JSON";
    pub const CHECK_IGNORE: &str = "LAZYHIP_CHECK_IGNORE";
    pub const ALL: [&str; 7] = [TRACE, SUMMARY, LEAKS, FAIL, FORBID_INIT, VERDICT_FILE, CHECK];
}

#[derive(clap::Args)]
#[group(skip)]
pub struct BackendFlags {
    /// Backends to try, in order [default: amd,nvidia,cpu]
    #[arg(long, env = "LAZYHIP_BACKEND", value_name = "LIST")]
    backend: Option<OsString>,

    /// The GPU that cpu and nvidia report, such as gfx942 [default: one that the program has code for]
    #[arg(long, env = "LAZYHIP_ARCH", value_name = "TARGET")]
    arch: Option<OsString>,
}

impl BackendFlags {
    pub fn export(&self) {
        self.backend.iter().for_each(|list| set("LAZYHIP_BACKEND", list));
        self.arch.iter().for_each(|target| set("LAZYHIP_ARCH", target));
    }
}

pub struct Variable {
    pub name: String,
    pub value: OsString,
    /// Why the library would refuse it.
    pub problem: Option<String>,
}

pub fn set(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: there is no other thread.
    unsafe { env::set_var(name, value) };
}

pub fn unset(name: &str) {
    // SAFETY: there is no other thread.
    unsafe { env::remove_var(name) };
}

/// Every variable whose name starts with `LAZYHIP_` or is a misspelling of one of lazyhip's, sorted by name.
pub fn check() -> anyhow::Result<Vec<Variable>> {
    let named = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let mut variables: Vec<_> = named
        .filter(|(name, _)| name.starts_with("LAZYHIP_") || lazyhip::internal::misspelt(name).is_some())
        .map(|(name, value)| Variable { name, value, problem: None })
        .collect();
    variables.sort_by(|one, other| one.name.cmp(&other.name));
    if variables.is_empty() {
        return Ok(variables);
    }

    let library = Library::open()?;
    // The library stops at the first bad variable, so it is shown one at a time.
    variables.iter().for_each(|variable| unset(&variable.name));
    for variable in &mut variables {
        set(&variable.name, &variable.value);
        variable.problem = library.variable_error();
        unset(&variable.name);
    }
    variables.iter().for_each(|variable| set(&variable.name, &variable.value));
    Ok(variables)
}

/// The first bad variable's error. The library would report it too, but only at the program's first HIP call.
pub fn first_problem() -> anyhow::Result<Option<String>> {
    Ok(check()?.into_iter().find_map(|variable| variable.problem))
}
