//! Opening, in every way, and the first call.

use std::ffi::c_int;
use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{RTLD_GLOBAL, RTLD_LAZY, RTLD_NOW};

use super::{Scenario, scenario};
use crate::inside::require;
use crate::plugin::{Opened, Plugin};
use crate::process::Snapshot;
use crate::text;

pub const ALL: &[Scenario] = &[
    scenario("lazy-open", "dlopen maps, starts and opens nothing", lazy_open),
    scenario("first-call-race", "64 threads that race the first call cause one start", first_call_race),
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
    const LANGUAGE_RUNTIMES: [&str; 6] =
        ["libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.", "libstdc++."];
    let may_map = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        file == plugin.path || LANGUAGE_RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
    };
    let before = Snapshot::take()?;
    let began = Instant::now();
    let opened = plugin.open_with(flags)?;
    let time = began.elapsed();
    // Every later check that it is gone rests on this one.
    ensure!(plugin.is_mapped()?, "/proc/self/maps does not show the library");
    opened.expect_starts(0)?;
    before.expect_no_gain(may_map).context("at dlopen")?;
    Ok((opened, time))
}

fn lazy_open(plugin: &Plugin) -> Result<String> {
    let before = Snapshot::take()?;
    let (opened, time) = open_lazily(plugin)?;
    if let Some(api) = opened.api() {
        ensure!(api.backend().is_none(), "a backend was chosen before the first call");
        api.shutdown()?;
        opened.expect_starts(0)?;
        before.expect_no_gain(|file| file == plugin.path).context("when asked for its state")?;
    }
    opened.unload()?;
    Ok(format!("dlopen took {}, and mapped, started and opened nothing else", text::time(time)))
}

fn first_call_race(plugin: &Plugin) -> Result<String> {
    const THREADS: usize = 64;
    let opened = plugin.open()?;
    let all_ready = Barrier::new(THREADS);
    let race = || {
        all_ready.wait();
        require(opened.call());
    };
    thread::scope(|scope| {
        [(); THREADS].map(|()| scope.spawn(race)).into_iter().for_each(|racer| _ = racer.join())
    });
    opened.expect_starts(1)?;
    let counted = if opened.api().is_some() { ", from one start and one registration" } else { "" };
    Ok(format!("{THREADS} threads got the right answer{counted}"))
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
    // In the global scope, the first copy would capture any reference that the second leaves to the loader.
    let first = plugin.open_with(RTLD_NOW | RTLD_GLOBAL)?;
    let second = plugin.copy()?.open_with(RTLD_NOW)?;
    second.call()?;
    first.expect_starts(0).context("the copy that was not called")?;
    first.call()?;
    // Whose threads are whose cannot be told until both have gone.
    first.close()?;
    ensure!(!plugin.is_mapped()?, "the first copy is still mapped after dlclose");
    second.call()?;
    second.expect_starts(1)?;
    second.unload().context("the second copy")?;
    Ok("each started by itself, and one ran on after the other had gone".into())
}
