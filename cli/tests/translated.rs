//! Translated kernels on the fake CUDA driver: what is compiled and when, and what a launch is given.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use lazyhip_loader::fakes::Fake;
use lazyhip_test_support::compilers::Toolchain;
use lazyhip_test_support::{AssertOutput, Run, compile, source};
use serde_json::Value;
use tempfile::TempDir;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut clang = Toolchain::Clang19.for_program(&["gfx1030", "gfx1201", "gfx942"]);
    clang.args(["-O1", "-std=c++17", "-I"]).arg(source("tests/support/c"));
    compile("translated", clang.arg(source("cli/tests/programs/translated.hip")).arg("-lamdhip64"))
});

/// A machine with the fake driver and an empty cache.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn lazyhip(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
        command.env("LD_LIBRARY_PATH", Fake::cuda().unpack().unwrap().with_file_name(""));
        command.env("LAZYHIP_BACKEND", "nvidia").env("XDG_CACHE_HOME", self.0.path());
        command.env("LAZYHIP_COMPILE_THREADS", "1").current_dir(&self.0).args(arguments);
        command
    }

    fn run(&self, flags: &[&str], scenario: &str) -> Command {
        let mut command = self.lazyhip(&["run"]);
        command.args(flags).arg("--").arg(&*PROGRAM).arg(scenario);
        command
    }

    fn precompile(&self, flags: &[&str]) -> Command {
        let mut command = self.lazyhip(&["precompile"]);
        command.args(flags).arg(&*PROGRAM);
        command
    }
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn launches_that_can_run_at_once_have_grid_descriptions_of_their_own() {
    Machine::new().run(&[], "grid_descriptions").succeed().assert_prints_only("");
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn the_grids_of_a_launch_on_two_gpus_share_a_barrier() {
    Machine::new().run(&[], "multi_grid").env("FAKE_DEVICES", "sm_90,sm_86").succeed().assert_prints_only("");
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn the_kernels_in_a_graph_are_traced_and_summed() {
    for backend in ["cpu", "nvidia"] {
        let machine = Machine::new();
        let finished = machine.run(&["--backend", backend, "--summary", "--trace=t.json"], "graph").succeed();
        let trace: Value =
            serde_json::from_slice(&fs::read(machine.0.path().join("t.json")).unwrap()).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let of = |category: &str| events.iter().filter(|event| event["cat"] == category).collect::<Vec<_>>();
        let number = |value: &Value| value.as_f64().unwrap();
        let (graphs, kernels) = (of("graph"), of("kernel"));
        assert_eq!((graphs.len(), kernels.len()), (2, 6), "{backend}");
        for (graph, kernels) in graphs.iter().zip(kernels.chunks(3)) {
            let mut free_from = number(&graph["ts"]);
            for (kernel, (name, blocks)) in kernels.iter().zip([("one", 3), ("two", 5), ("one", 7)]) {
                assert!(kernel["name"] == name && kernel["args"]["grid"][0] == blocks, "{kernel}");
                assert!(
                    kernel["tid"] == graph["tid"] && free_from <= number(&kernel["ts"]) + 0.01,
                    "{kernel}"
                );
                // The fake takes a millisecond for each block.
                assert!(backend == "cpu" || number(&kernel["dur"]) == f64::from(1000 * blocks), "{kernel}");
                free_from = number(&kernel["ts"]) + number(&kernel["dur"]);
            }
            assert!(free_from <= number(&graph["ts"]) + number(&graph["dur"]) + 0.01);
        }
        for (name, launches, time) in [("  one", "4", "20.0"), ("  two", "2", "10.0")] {
            let row: Vec<_> = finished
                .stderr
                .lines()
                .find(|line| line.ends_with(name))
                .unwrap()
                .split_whitespace()
                .collect();
            assert!(row[0] == launches && (backend == "cpu" || row[1..3] == [time, "ms"]), "{finished}");
        }
    }
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn no_variant_is_compiled_only_to_be_thrown_away() {
    Machine::new().run(&[], "nothing_is_compiled_twice").env("FAKE_REGISTERS", "100").succeed();
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn a_graphs_kernels_and_a_large_kernels_siblings_are_compiled_side_by_side() {
    for scenario in ["parallel_graph", "siblings"] {
        let variables = [("LAZYHIP_COMPILE_THREADS", "4"), ("FAKE_COMPILE_MS", "1000")];
        Machine::new().run(&[], scenario).envs(variables).succeed().assert_prints_only("");
    }
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn a_long_wait_says_what_it_is_for() {
    let finished = Machine::new().run(&[], "graph").env("FAKE_COMPILE_MS", "1700").succeed();
    finished.assert_stderr_has(&["waiting for NVIDIA's driver to compile kernel ", "`lazyhip precompile`"]);
    assert_eq!(finished.stderr.lines().count(), 1, "{finished}");
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn precompiled_kernels_serve_at_once_and_give_way_to_better_ones() {
    for scenario in ["stand_in_is_replaced", "graph_takes_no_stand_in"] {
        let machine = Machine::new();
        machine.precompile(&["--kernel", "tile"]).succeed().assert_stdout_has(&["compiled 1 kernel in"]);
        let finished = machine.precompile(&["-j", "2"]).succeed();
        finished.assert_stdout_has(&["compiled 7 kernels in", "found 1 in the cache"]);
        finished.assert_stderr_has(&["[1/8] ", "[8/8] ", "cached  tiled\n"]);
        machine.run(&[], scenario).succeed().assert_prints_only("");
    }
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn precompile_takes_the_code_for_the_named_gpu() {
    let machine = Machine::new();
    machine.precompile(&["--arch", "gfx942"]).succeed();
    machine.run(&["--arch", "gfx942"], "precompiled").succeed();
    machine.precompile(&[]).succeed().assert_stdout_has(&["compiled 8 kernels"]);
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn precompile_says_why_it_cannot() {
    let machine = Machine::new();
    fs::write(machine.0.path().join("notes"), "text").unwrap();
    let blocked = machine.0.path().join("notes").display().to_string();
    for (flags, (variable, value), reason) in [
        (&["--kernel", "absent"][..], ("", ""), "no kernel's name contains \"absent\""),
        (&["notes"], ("", ""), "\"notes\": not an ELF file"),
        (&["--arch", "gfx1"], ("", ""), "expected one of gfx906"),
        (&[], ("FAKE_DEVICES", ""), "for an NVIDIA GPU"),
        (&[], ("FAKE_DEVICES", "sm_61"), "needs sm_70"),
        (&[], ("LAZYHIP_CACHE_MB", "0"), "LAZYHIP_CACHE_MB is 0"),
        (&[], ("XDG_CACHE_HOME", &blocked), "cannot take the kernels"),
    ] {
        let finished =
            machine.precompile(flags).envs((!variable.is_empty()).then_some((variable, value))).run();
        assert_eq!((finished.code(), &*finished.stdout), (Some(1), ""), "{finished}");
        finished.assert_stderr_has(&[reason]);
    }
}

#[test]
#[ignore = "needs clang 19 and HIP"]
fn launches_keep_to_the_limits_of_the_reported_gpu() {
    let machine = Machine::new();
    machine.run(&["--arch", "gfx942"], "occupancy").succeed();
    machine.run(&[], "tall_grid").succeed().assert_prints_only("hipSuccess\n");
    let refused = machine.run(&["--arch", "gfx1201"], "tall_grid").succeed();
    refused.assert_stdout_has(&["hipErrorInvalidValue"]);
    refused.assert_stderr_has(&["kernel one: gfx12 code numbers at most 65536 blocks"]);
}
