//! A HIP runtime that is absent, broken or failing.

use std::path::Path;
use std::sync::{Arc, Barrier};

use anyhow::{Context, Result, ensure};

use super::{Scenario, scenario};
use crate::api::{self, Backend, Refusal};
use crate::fakes::{Control, Fake};
use crate::hook::{self, Moment};
use crate::plugin::{Opened, Plugin, expect_refusal};
use crate::process::set_variable;

pub const ALL: &[Scenario] = &[
    scenario("runtime-absent", "a missing runtime is named and passed over", absent).for_lazyhip(),
    scenario("runtime-not-a-library", "so is a file that is not a library", not_a_library).for_lazyhip(),
    scenario("runtime-without-device", "so is a runtime with no device", without_device).for_lazyhip(),
    scenario("runtime-short-of-symbols", "a missing symbol is named, or not needed", short_of_symbols)
        .for_lazyhip(),
    scenario("runtime-failing", "any call of the runtime can fail, and nothing leaks", failing).for_lazyhip(),
];

fn choose(runtime: &Path, backends: &str) {
    set_variable("LAZYHIP_RUNTIME", Some(runtime.as_os_str()));
    set_variable("LAZYHIP_BACKEND", Some(backends.as_ref()));
}

/// Leaves lazyhip no backend but this fake.
fn choose_fake(fake: &Fake) -> Result<Control> {
    let path = fake.unpack()?;
    choose(&path, "amd");
    set_variable("FAKE_DEVICES", None);
    Control::open(&path)
}

/// Chooses a fake runtime whose start meets `in_step` once when it begins, and again before it goes on with `then`.
pub(super) fn hold_start(in_step: &Arc<Barrier>, then: fn() -> Result<()>) -> Result<Control> {
    let (runtime, in_step) = (choose_fake(&Fake::hip(6))?, Arc::clone(in_step));
    runtime.call_at_start(hook::reach_runtime_start);
    hook::at(Moment::RuntimeStart, move || {
        in_step.wait();
        in_step.wait();
        then()
    });
    Ok(runtime)
}

pub(super) fn expect_released(runtime: &Control) -> Result<()> {
    let held = runtime.live_objects();
    ensure!(held == 0, "{held} of the runtime's allocations, streams and modules were never released");
    Ok(())
}

/// Alone, the runtime gives an error that mentions `words`. With the CPU behind it, the same load then works.
fn expect_passed_over(plugin: &Plugin, runtime: &Path, words: &str) -> Result<String> {
    let opened = plugin.open()?;
    let api = opened.lazyhip()?;
    choose(runtime, "amd");
    expect_refusal(api.warm_up(), api::NO_BACKEND, words)?;
    ensure!(opened.call_entry().is_err(), "the entry passed with no backend");
    opened.expect_starts(0)?;

    choose(runtime, "amd,cpu");
    opened.call()?;
    opened.expect_starts(1)?;
    ensure!(api.backend() == Some(Backend::Cpu), "it did not go on to the CPU");
    let reason = api.why_passed_over(Backend::Amd).unwrap_or_default();
    ensure!(reason.contains(words), "the reason for passing it over, \"{reason}\", lacks \"{words}\"");
    opened.unload()?;
    Ok(format!("passed over for the CPU, saying \"{words}\""))
}

fn absent(plugin: &Plugin) -> Result<String> {
    let path = "/nonexistent/libamdhip64.so";
    expect_passed_over(plugin, path.as_ref(), path)
}

fn not_a_library(plugin: &Plugin) -> Result<String> {
    let path = lazyhip_embed::unpack_file("libamdhip64.so", "This is not a library.\n".repeat(8).as_bytes())?;
    expect_passed_over(plugin, &path, "invalid ELF header")
}

fn without_device(plugin: &Plugin) -> Result<String> {
    set_variable("FAKE_DEVICES", Some("".as_ref()));
    expect_passed_over(plugin, &Fake::hip(6).unpack()?, "no device")
}

/// Checks that the work succeeded, or failed with an error that names `function`. Says whether it failed.
fn expect_success_or_blame(work: Result<()>, function: &str) -> Result<bool> {
    match work {
        Ok(()) => Ok(false),
        Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| it.reason.contains(function)) => {
            Ok(true)
        }
        Err(error) => Err(error.context(format!("the error does not name {function}"))),
    }
}

fn short_of_symbols(plugin: &Plugin) -> Result<String> {
    let whole = Fake::hip(6);
    let (symbols, mut needed) = (whole.functions()?, 0);
    for symbol in &symbols {
        let runtime = choose_fake(&whole.without(symbol)?)?;
        let opened = plugin.open()?;
        needed += u32::from(expect_success_or_blame(opened.call(), symbol)?);
        opened.unload()?;
        if !releases(symbol) {
            expect_released(&runtime).with_context(|| format!("without {symbol}"))?;
        }
    }
    ensure!(needed > 0, "it needed no symbol at all");
    Ok(format!("of {} symbols taken away in turn, the {needed} that it needs were named", symbols.len()))
}

fn releases(function: &str) -> bool {
    ["Free", "Destroy", "Unload", "Unregister"].iter().any(|verb| function.contains(verb))
}

fn failing(plugin: &Plugin) -> Result<String> {
    let runtime = choose_fake(&Fake::hip(6))?;
    let calls = fail_each_call(&plugin.open()?, &runtime, |_| expect_released(&runtime))?;
    Ok(format!("each of {calls} calls failed in turn; nothing leaked, and the next try worked"))
}

/// Starts lazyhip and has it work, again and again, failing the next of its calls to the runtime each time.
/// `check` sees the function's name once lazyhip has recovered and shut down. Gives the number of calls.
pub fn fail_each_call(opened: &Opened, runtime: &Control, check: impl Fn(&str) -> Result<()>) -> Result<u64> {
    let api = opened.lazyhip()?;
    let mut failed = 0;
    loop {
        runtime.fail_at(failed + 1);
        let work = opened.call();
        let Some(function) = runtime.stop_failing() else {
            ensure!(failed > 0, "it never called the runtime");
            return work.map(|()| failed);
        };
        failed += 1;
        let recover = || {
            let reported = expect_success_or_blame(work, &function)?;
            ensure!(reported || !function.contains("Synchronize"), "a kernel's fault would go unreported");
            opened.call().context("the next call")?;
            api.shutdown()?;
            check(&function)
        };
        recover().with_context(|| format!("after a failure of call {failed}, {function}"))?;
    }
}
