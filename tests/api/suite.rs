//! The one suite of `suite/cases`, on each backend, and on AMD's own runtimes, which judge its expectations.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use std::time::Duration;

use lazyhip_api_tests::built;
use lazyhip_test_support::{RealRuntime, Run, source, standing_in};

/// AMD's runtimes compile their own kernels again in each case's process.
const TIME_LIMIT: Duration = Duration::from_secs(900);
const JUDGE: &str = "AMDS_OWN_RUNTIME";

#[track_caller]
fn assert_every_case_passes(suite: &mut Command) {
    let finished = suite.run_within(TIME_LIMIT).unwrap();
    let (passed, rest): (Vec<_>, Vec<_>) = finished.stdout.lines().partition(|line| line.starts_with("ok "));
    let skipped: Vec<_> = rest.iter().filter(|line| line.starts_with("skipped ")).collect();
    // Only a vendor's library keeps a case from being judged.
    let is_on_vendors =
        suite.get_envs().any(|(name, value)| name == JUDGE || value == Some("nvidia".as_ref()));
    assert!(skipped.is_empty() || is_on_vendors && skipped.len() < passed.len(), "{skipped:?}");
    assert!(finished.code() == Some(0), "{}\n--- stderr\n{}", rest.join("\n"), finished.stderr);
    assert_eq!(passed.len() + skipped.len(), suite.arg("--list").succeed().stdout.lines().count());
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn on_cpu() {
    assert_every_case_passes(&mut standing_in(built("bin/suite"), "cpu"));
}

/// The beginnings of the names of the cases that make a mistake on purpose, or expect a pool to lend a block again.
const UNFIT_FOR_CHECK: &[&str] = &[
    "allocation/a_copy_is_refused_from_the_moment",
    "allocation/a_freed_block_goes_to_another_stream",
    "allocation/a_reset_under_other_threads",
    "blocking/a_variable_makes_launches_wait",
    "copy/a_box_is_copied",
    "copy/bad_copies",
    "errors/a_wild_address",
    "faults/",
    "graph_node/bad_parameters",
    "handle/an_instance_is_refused",
    "heap/",
    "ipc/faults_",
    "laziness/a_fault",
    "module/each_load_has_its_own_managed",
    "module/unloading_under_copies",
    "peer/a_fault",
    "peer/a_kernel_without",
    "peer/a_box",
    "virtual_memory/faults_",
];

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn on_cpu_under_check_with_no_false_alarm() {
    let mut suite = standing_in(built("bin/suite"), "cpu");
    let all = standing_in(built("bin/suite"), "cpu").arg("--list").succeed().stdout;
    let fit = all.lines().filter(|name| !UNFIT_FOR_CHECK.iter().any(|unfit| name.starts_with(unfit)));
    let finished = suite.env("LAZYHIP_CHECK", "1").args(fit).run_within(TIME_LIMIT).unwrap();
    assert!(finished.code() == Some(0) && !finished.stderr.contains("ERROR"), "{finished}");

    let mut with_mistakes = standing_in(built("bin/suite"), "cpu");
    let finished = with_mistakes.env("LAZYHIP_CHECK", "1").arg("copy/bad_copies").run();
    assert!(finished.code() == Some(1) && finished.stderr.contains("ERROR: out-of-bounds"), "{finished}");
}

fn assert_agrees_with(runtime: RealRuntime, release: &str) {
    let suite = built("bin/suite");
    assert_every_case_passes(runtime.behind_lazyhip(&suite).env("LAZYHIP_ABI", release).env(JUDGE, "1"));
    // `on_cpu` has one device.
    assert_every_case_passes(
        standing_in(&suite, "cpu").env("LAZYHIP_ABI", release).env("LAZYHIP_DEVICES", "2"),
    );
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn as_hip_5_2_on_amds_runtime_and_the_cpu() {
    assert_agrees_with(RealRuntime::Hip5_2, "5.2");
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn as_hip_6_3_on_amds_runtime_and_the_cpu() {
    assert_agrees_with(RealRuntime::Hip6_3, "6.3");
}

#[test]
fn the_cases_depart_from_amds_runtime_for_the_listed_reasons() {
    let after_each = |text: &str, start: &str, end: char| -> Vec<String> {
        text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap().to_owned()).collect()
    };
    let cases = fs::read_dir(source("tests/api/suite/cases")).unwrap();
    let cases = cases.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let used: BTreeSet<_> = cases.flat_map(|text| after_each(&text, "departs(\"", '"')).collect();
    let list = fs::read_to_string(source("docs/differences.md")).unwrap();
    assert_eq!(used, BTreeSet::from_iter(after_each(&list, "\n| **", '*')));
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh and an NVIDIA GPU"]
fn as_ptx_on_nvidia() {
    assert_every_case_passes(&mut standing_in(built("bin/suite"), "nvidia"));
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh and an NVIDIA GPU"]
fn translated_on_nvidia() {
    assert_every_case_passes(&mut standing_in(built("bin/suite-gfx1030"), "nvidia"));
}
