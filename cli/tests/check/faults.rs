//! What is said of a kernel that faults or hangs, with no check.

use std::path::Path;
use std::process::Command;

use lazyhip_test_support::{AssertOutput, Finished, Run, assert_in_order, standing_in, tool};

use crate::program::{OPTIMISED, TARGETS, UNOPTIMISED, lazyhip_run, marked};

/// Runs the scenarios in one process, for each build and target.
fn everywhere(flags: &[&str], scenarios: &[&str], judge: impl Fn(&Path, &str, &Finished)) {
    for program in [&*OPTIMISED, &*UNOPTIMISED] {
        for target in TARGETS {
            let flags = [&["--backend", "cpu", "--arch", target, "--on-fault", "error"], flags].concat();
            judge(program, target, &lazyhip_run(&flags, program).args(scenarios).succeed());
        }
    }
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn a_fault_has_its_line_and_an_offset_that_the_disassembly_shows() {
    let mut inspect = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    let listing = inspect.args(["inspect", "--disassemble"]).arg(&*OPTIMISED).succeed().stdout;
    everywhere(&[], &["null_pointer", "null_pointer_in_a_call"], |program, target, finished| {
        let (inner, outer) = (marked("access"), marked("inlines put"));
        let parts =
            ["write at 0x0, a null pointer; offset 0x", "#0 put", &inner, "#1 produce(int*) ", &outer];
        assert_in_order(&finished.stderr, &parts);
        assert_in_order(&finished.stderr, &["#0 atomicAdd", "#1 count(int*) ", &marked("calls")]);
        if program == *OPTIMISED {
            let offset = finished.stderr.split("offset 0x").nth(1).unwrap().split(',').next().unwrap();
            let code = listing.split_once(target).unwrap().1.split_once("code of produce(int*)").unwrap().1;
            let instruction = code.lines().find_map(|line| line.trim_start().strip_prefix(offset));
            assert!(instruction.is_some_and(|text| text.starts_with("  global_store")), "{instruction:?}");
        }
    });
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn a_far_address_and_a_bad_local_index_are_called_what_they_are() {
    let scenarios =
        ["host_pointer", "past_a_local_array", "past_a_local_array_in_a_recursion", "endless_recursion"];
    everywhere(&[], &scenarios, |_, _, finished| {
        let messages: Vec<_> = finished.stderr.split("lazyhip: ").skip(1).collect();
        let [far, index, recursive_index, overflow] = messages[..] else { panic!("{finished}") };
        assert!(far.contains("far from any allocation") && !far.contains("bytes at"), "{far}");
        assert_in_order(index, &["index outside a local array", &marked("indexes")]);
        assert_in_order(recursive_index, &["index outside a local array", " in descend(int, int)"]);
        assert_in_order(overflow, &["stack overflow"]);
    });
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn a_hung_kernel_is_stopped_and_its_waves_are_found() {
    everywhere(&["--kernel-timeout", "0.4"], &["hung_kernel"], |program, target, finished| {
        let (spinner, others) = if target == "gfx942" { (64, 2) } else { (64, 5) };
        let running = format!("block (0, 0, 0), thread ({spinner}, 0, 0)");
        let waiting = format!("{others} waves are waiting at a barrier");
        let parts = [
            "kernel hang(",
            "time limit of 400ms",
            "1 wave is running",
            &running,
            &marked("hangs"),
            &waiting,
        ];
        assert_in_order(&finished.stderr, &parts);
        if program == *OPTIMISED {
            finished.assert_stderr_has(&[&marked("waits for the one that hangs")]);
        }
    });
    let mut by_variable = standing_in(&*OPTIMISED, "cpu");
    by_variable
        .env("LAZYHIP_KERNEL_TIMEOUT", " 400 MS")
        .arg("hung_kernel")
        .succeed()
        .assert_stderr_has(&["400ms"]);
}

#[test]
#[ignore = "needs HIP 6.3"]
fn the_virtual_gpu_stops_a_hung_kernel_too() {
    let mut command = lazyhip_run(&["--virtual-gpu", "--kernel-timeout", "0.4"], &OPTIMISED);
    command.env_remove("LAZYHIP_ABI").env("LD_LIBRARY_PATH", tool("rocm-6.3/lib"));
    command.arg("hung_kernel").run().assert_stderr_has(&[
        "kernel hang(",
        "time limit of 400ms",
        &marked("hangs"),
    ]);
}

#[test]
fn a_time_limit_that_cannot_work_is_refused() {
    let refusal = |flags: &[&str], message| {
        lazyhip_run(flags, "true".as_ref()).run().assert_code(2).assert_stderr_has(&[message]);
    };
    refusal(&["--kernel-timeout", "1", "--backend", "amd,nvidia"], "works only on the backend cpu");
    refusal(&["--kernel-timeout", "soon"], "expected a time");
}
