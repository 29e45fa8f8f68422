//! The main job: open, call the entry, show what it did, close.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::api::{Api, Backend, Part, Report, WRONG_RESULT};
use crate::plugin::Plugin;
use crate::scenarios::open_lazily;
use crate::text::{self, BAD, FAINT, GOOD, STRONG, count, styled};

fn step(name: &str, time: Duration, finding: &str) {
    println!("{} {:>9}  {finding}", styled(STRONG, format!("{name:<9}")), text::time(time));
}

fn detail(label: &str, text: &str) {
    println!("  {} {text}", styled(FAINT, format!("{label:<8}")));
}

pub fn run(plugin: &Plugin) -> Result<String> {
    // A plugin that is not lazy still has its work shown.
    let lazy = open_lazily(plugin);
    if let Ok((_, time)) = &lazy {
        step("dlopen", *time, "loaded nothing else: no library, thread, descriptor or signal handler");
    }
    let (opened, lazy) = match lazy {
        Ok((opened, _)) => (opened, Ok(())),
        Err(error) => (plugin.open()?, Err(error)),
    };

    let began = Instant::now();
    let called = opened.call_entry();
    step(&plugin.entry, began.elapsed(), if called.is_ok() { "returned 1" } else { "failed" });
    if let Some(api) = opened.api() {
        describe(api)?;
    }
    lazy.and(called)?;

    let began = Instant::now();
    opened.close()?;
    let time = began.elapsed();
    plugin.expect_gone()?;
    step("dlclose", time, "the library is unmapped, and its threads have ended");
    Ok("opened, called and closed".into())
}

fn describe(api: &Api) -> Result<()> {
    println!();
    for backend in Backend::ALL {
        if let Some(reason) = api.why_passed_over(backend) {
            detail(backend.name(), &format!("passed over: {reason}"));
        }
    }
    if let (Some(backend), Ok(report)) = (api.backend(), api.last_report()) {
        let device = &report.device;
        let units = if backend == Backend::Cpu { "threads" } else { "multiprocessors" };
        let gibibytes = device.total_memory as f64 / f64::from(1 << 30);
        let name = styled(STRONG, device.name);
        detail(
            backend.name(),
            &format!("{name} ({}, {} {units}, {gibibytes:.1} GiB)", device.target, device.multiprocessors),
        );
        let counters = api.counters()?;
        let time = text::time(Duration::from_nanos(counters.startup_nanoseconds));
        detail(
            "start-up",
            &format!("{time}; starts: {}, modules loaded: {}", counters.starts, counters.modules_loaded),
        );
        show_kernels(api, &report);
    }
    println!();
    Ok(())
}

fn show_kernels(api: &Api, report: &Report) {
    let row = |[kernel, grid, elements, time, bandwidth]: [&str; 5]| {
        format!("  {kernel:<10} {grid:>16} {elements:>13} {time:>10} {bandwidth:>13}")
    };
    let show = |kernel, part: &Part| {
        let result = match part.status {
            0 => styled(GOOD, "right"),
            WRONG_RESULT => styled(BAD, "WRONG"),
            status => {
                return println!(
                    "  {kernel:<10} {}: {}",
                    styled(BAD, "did not run"),
                    api.status_name(status)
                );
            }
        };
        let grid = format!("{} x {:>3}", part.blocks, part.threads);
        let time = text::time(Duration::from_nanos(part.nanoseconds));
        let bandwidth = format!("{:.1} GB/s", part.bytes as f64 / part.nanoseconds as f64);
        println!("{}  {result}", row([kernel, &grid, &count(part.elements), &time, &bandwidth]));
    };
    println!("\n{}", styled(FAINT, row(["kernel", "blocks x threads", "elements", "time", "bandwidth"])));
    show("vector add", &report.add);
    report.sums.iter().for_each(|sum| show("grid sum", sum));
    if let Some(sum) = report.sums.iter().find(|sum| (1..report.wanted_words).contains(&sum.elements)) {
        let (summed, wanted) = (count(sum.elements), count(report.wanted_words));
        println!("\n  The device is short of memory: it summed {summed} words of {wanted}.");
    }
}
