//! The scenarios. Each is a function that runs in a fresh process, and says what it saw.
//!
//! They reach the plugin through [`Plugin`], so they apply to any library. Where it is lazyhip they read its
//! counters as well, and those that cannot do without its API are skipped for other plugins.

mod closing;
mod forking;
mod lifetime;
mod opening;
mod runtimes;
mod sanitizer;

use std::time::Duration;

use anyhow::Result;
pub(crate) use lifetime::begin_before_main;
pub(crate) use opening::open_lazily;
pub use runtimes::fail_each_call;

use crate::plugin::Plugin;

pub const MAIN_JOB: &str = "main";

type Body = fn(&'static Plugin) -> Result<String>;

pub struct Scenario {
    pub name: &'static str,
    /// What a pass shows.
    pub claim: &'static str,
    /// Whether it runs when none is named.
    pub quick: bool,
    pub(crate) limit: Duration,
    /// How many processes must pass, where the outcome rests on a race.
    pub(crate) runs: u32,
    /// Whether a preloaded library's constructor makes the first call.
    pub(crate) before_main: bool,
    pub(crate) body: Body,
}

const fn scenario(name: &'static str, claim: &'static str, body: Body) -> Scenario {
    Scenario { name, claim, body, quick: true, limit: Duration::from_secs(60), runs: 1, before_main: false }
}

const LONG_LIMIT: Duration = Duration::from_secs(600);

pub fn all() -> impl Iterator<Item = &'static Scenario> {
    static MAIN: &[Scenario] = &[Scenario {
        limit: LONG_LIMIT,
        ..scenario(
            MAIN_JOB,
            "dlopen loads nothing, the entry succeeds, and dlclose unloads",
            crate::main_job::run,
        )
    }];
    [MAIN, opening::ALL, closing::ALL, forking::ALL, lifetime::ALL, sanitizer::ALL, runtimes::ALL]
        .into_iter()
        .flatten()
}

pub(crate) fn named(name: &str) -> Option<&'static Scenario> {
    all().find(|scenario| scenario.name == name)
}
