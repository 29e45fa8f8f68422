//! A bad kernel gets an error and a message that finds the fault. The programs check the error themselves.

use std::sync::LazyLock;

use lazyhip_kernel_tests::{Build, Built, CLANG15_O3, CLANG19_O0, CLANG19_O3, Depth, Job, Machine, machines};
use lazyhip_test_support::AssertOutput;
use libtest_mimic::{Failed, Trial};

use crate::{on_cpu, passed};

/// Where `bad::store` goes wrong.
const THE_STORE: &[&str] = &["bad::store<", "offset 0x", "block (3, 0, 0)", "thread (37, 0, 0)"];

/// Scenarios of `programs/faults.h`, with what the message must say besides the addresses that they print.
const SCENARIOS: &[(&str, &[&[&str]])] = &[
    ("wild_store", &[THE_STORE, &["far from any allocation"]]),
    ("null_store", &[THE_STORE, &["null pointer"]]),
    ("store_to_host_memory", &[THE_STORE]),
    ("store_after_free", &[THE_STORE, &["freed"]]),
    ("store_far_past_the_end", &[THE_STORE, &["1048576"]]),
    ("store_one_past_the_end", &[]),
    ("wild_scalar_load", &[&["bad::load_uniform", "0xfffffffffffffffc"]]),
    ("wild_atomic", &[&["bad::add_to", "0x7000"]]),
    ("wild_call", &[&["bad::call"]]),
    ("wild_private_index", &[&["bad::index_own_array"]]),
    ("wild_lds_index", &[]),
    ("beyond_shared_memory", &[]),
    ("trap", &[&["bad::trap_while_others_wait", "trap"]]),
    ("assert_that_fails", &[]),
    ("stack_overflow", &[&["recurse", "stack overflow"]]),
    ("grid_sync_in_a_plain_launch", &[&["bad::wait_for_grid", "cooperative"]]),
    ("unsupported_instruction", &[&["bad::load_image", "offset 0x", "unsupported instruction", "_load"]]),
];

/// Even finding that a program is up to date takes a second, so the scenarios of a build share one.
type Features = LazyLock<Built, Box<dyn FnOnce() -> Built + Send>>;

fn fault(
    features: &Features,
    scenario: &str,
    settings: &[(&str, &str)],
    parts: &[&str],
) -> Result<(), Failed> {
    let finished = passed(on_cpu(features, &[scenario], settings))?;
    let addresses = finished.stdout.lines().filter(|line| !parts.is_empty() && line.starts_with("0x"));
    finished.assert_stderr_has(&addresses.collect::<Vec<_>>()).assert_stderr_has(parts);
    Ok(())
}

fn foreign(name: &str, build: Build, status: &'static str, parts: &'static [&str]) -> Trial {
    Trial::test(format!("bad.{name}"), move || {
        let finished = passed(on_cpu(&Job::program("foreign", build).build(), &[], &[]))?;
        assert_eq!(finished.stdout.trim_end(), status, "{finished}");
        finished.assert_stderr_has(parts);
        Ok(())
    })
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let others = machines().into_iter().filter(|&(_, depth)| depth >= Depth::Partial);
    for build in [CLANG15_O3, CLANG19_O0].into_iter().chain(others.map(|(machine, _)| CLANG19_O3.on(machine)))
    {
        let features: &Features =
            Box::leak(Box::new(Features::new(Box::new(move || Job::program("features", build).build()))));
        for &(scenario, parts) in SCENARIOS {
            let name = format!("bad.{scenario}.{build}");
            trials.push(Trial::test(name, move || fault(features, scenario, &[], &parts.concat())));
        }
        let strictly =
            move |scenario, parts: &[&str]| fault(features, scenario, &[("LAZYHIP_STRICT", "1")], parts);
        let name = |what| format!("strict.{what}.{build}");
        trials.push(Trial::test(name("one_past_the_end"), move || {
            strictly("store_one_past_the_end", &[THE_STORE, &["1001"]].concat())
        }));
        trials.push(Trial::test(name("wild_lds_index"), move || {
            strictly("wild_lds_index", &["bad::index_lds"])
        }));
        trials.push(Trial::test(name("lets_sound_kernels_be"), move || {
            passed(on_cpu(features, &[], &[("LAZYHIP_STRICT", "1")])).map(drop)
        }));
    }
    let other_gpu = CLANG19_O3.on(Machine("gfx1010"));
    trials.push(foreign(
        "no_gfx103x_code",
        other_gpu,
        "hipErrorNoBinaryForGpu",
        &["gfx1010", "--offload-arch=gfx1030"],
    ));
    trials
}
