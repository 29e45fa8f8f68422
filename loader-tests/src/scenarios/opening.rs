//! Opening, in every way, and the first call.

use std::ffi::c_int;
use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};

use super::dependencies::GPU_RUNTIMES;
use super::{Scenario, scenario};
use crate::inside::require;
use crate::plugin::{Opened, Plugin};
use crate::process::is_named;
use crate::{fault, stand_in, text};

pub const ALL: &[Scenario] = &[
    scenario("lazy-open", "dlopen starts no GPU or thread, and opens no file", lazy_open),
    scenario("first-call-race", "64 threads that race the first call cause one start", first_call_race)
        .finds(fault::RACE),
    scenario("nested-opens", "two opens share one start, and the second close unloads", nested_opens),
    scenario("rtld-now", "it is as lazy with RTLD_NOW, and unloads", |plugin| with_flags(plugin, RTLD_NOW)),
    scenario("rtld-global", "it is as lazy with RTLD_GLOBAL, and unloads", |plugin| {
        with_flags(plugin, RTLD_LAZY | RTLD_GLOBAL)
    }),
    scenario("two-copies", "two copies in one process start and unload apart", two_copies),
];

/// Opens the plugin, checks that this did nothing else, and says how long it took.
pub fn open_lazily(plugin: &Plugin) -> Result<(Opened, Duration)> {
    open_lazily_with(plugin, RTLD_LAZY)
}

fn open_lazily_with(plugin: &Plugin, flags: c_int) -> Result<(Opened, Duration)> {
    // Another plugin may well have libraries of its own.
    let may_map = |file: &Path| {
        let is_its_own = !plugin.is_lazyhip && !is_named(file, GPU_RUNTIMES);
        file == plugin.path || is_its_own || is_named(file, &["libm.", "libdl.", "librt.", "libpthread."])
    };
    let before = plugin.snapshot()?;
    let began = Instant::now();
    let opened = plugin.open_with(flags)?;
    let time = began.elapsed();
    // Every later check that it is gone rests on this one.
    ensure!(plugin.is_mapped()?, "/proc/self/maps does not show the library");
    if !plugin.is_lazyhip {
        stand_in::expect_dormant()?;
    }
    let idle = opened.expect_starts(0).and_then(|()| before.expect_no_gain(may_map));
    idle.map_err(|error| fault::BUSY_AT_LOAD.seen(format_args!("at dlopen {error}")))?;
    Ok((opened, time))
}

fn lazy_open(plugin: &Plugin) -> Result<String> {
    let before = plugin.snapshot()?;
    let (opened, time) = open_lazily(plugin)?;
    if let Some(api) = opened.api() {
        ensure!(api.backend().is_none(), "a backend was chosen before the first call");
        api.shutdown()?;
        opened.expect_starts(0)?;
        before.expect_no_gain(|file| file == plugin.path).context("when asked for its state")?;
    }
    opened.unload()?;
    Ok(format!("dlopen took {}, and started and opened nothing", text::time(time)))
}

fn first_call_race(plugin: &Plugin) -> Result<String> {
    let threads = plugin.cost.callers(64);
    let opened = plugin.open()?;
    let all_ready = Barrier::new(threads);
    let race = || {
        all_ready.wait();
        require(opened.call());
    };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(race))));
    opened.expect_starts(1)?;
    let counted = if opened.api().is_some() { ", from one start and one registration" } else { "" };
    Ok(format!("{threads} threads got the right answer{counted}"))
}

fn nested_opens(plugin: &Plugin) -> Result<String> {
    let (outer, inner) = (plugin.start()?, plugin.start()?);
    inner.close()?;
    outer.call()?;
    outer.expect_starts(1)?;
    outer.unload()?;
    Ok("it ran on after the first dlclose, and went at the second".into())
}

fn with_flags(plugin: &Plugin, flags: c_int) -> Result<String> {
    let (opened, _) = open_lazily_with(plugin, flags)?;
    opened.call()?;
    opened.expect_starts(1)?;
    opened.unload()?;
    Ok("it opened lazily, ran and unloaded".into())
}

fn two_copies(plugin: &Plugin) -> Result<String> {
    // In the global scope, the first copy captures any reference that the second leaves to the loader. Most
    // libraries leave some, but lazyhip must not.
    let first = plugin.open_with(RTLD_NOW | if plugin.is_lazyhip { RTLD_GLOBAL } else { 0 })?;
    let second = plugin.copy()?.open_with(RTLD_NOW)?;
    second.call()?;
    first.expect_starts(0).context("the copy that was not called")?;
    first.call()?;
    // Whose threads are whose cannot be told until both have gone.
    first.close()?;
    plugin.expect_unmapped()?;
    second.call()?;
    second.expect_starts(1)?;
    second.unload()?;
    Ok("each started by itself, and one ran on after the other had gone".into())
}
