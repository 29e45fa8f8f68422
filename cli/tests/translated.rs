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
    let mut clang = Toolchain::Clang19.for_program(&["gfx1030"]);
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
        command.current_dir(&self.0).args(arguments);
        command
    }

    fn run(&self, flags: &[&str], scenario: &str) -> Command {
        let mut command = self.lazyhip(&["run"]);
        command.args(flags).arg("--").arg(&*PROGRAM).arg(scenario);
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
