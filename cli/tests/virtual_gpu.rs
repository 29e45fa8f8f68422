//! `lazyhip run --virtual-gpu`: the device itself, beneath AMD's own runtimes.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use lazyhip_test_support::compilers::Toolchain;
use lazyhip_test_support::{
    AssertOutput, Finished, RealRuntime, Run, c_compiler, compile, exports, library, source, tool,
};

fn on_virtual_gpu(flags: &[&str], program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.args(["run", "--virtual-gpu"]).args(flags).arg("--").arg(program.as_ref());
    command.env_remove("LAZYHIP_BACKEND").env("LAZYHIP_THREADS", "2");
    command
}

/// The program is linked to the runtime. That of 6.3 has an RPATH that leads to the real HSA library.
fn scenarios(runtime: RealRuntime, flags: &[&str], names: &[&str]) -> Command {
    static PROGRAMS: [LazyLock<PathBuf>; 2] = [
        LazyLock::new(|| build(Toolchain::Clang15.for_program(&["gfx1030", "gfx90a"]))),
        LazyLock::new(|| build(Toolchain::Clang19.for_program(&["gfx1030", "gfx90a", "gfx942", "gfx1100"]))),
    ];
    fn build(mut clang: Command) -> PathBuf {
        clang.args(["-O1", "-std=c++17", "-I"]).arg(source("tests/support/c"));
        compile("virtual_gpu", clang.arg(source("cli/tests/programs/virtual_gpu.hip")).arg("-lamdhip64"))
    }
    let mut command = on_virtual_gpu(flags, &*PROGRAMS[runtime as usize]);
    if runtime == RealRuntime::Hip6_3 {
        command.env("LD_LIBRARY_PATH", tool("rocm-6.3/lib"));
    }
    command.args(names);
    command
}

#[track_caller]
fn assert_aborted(finished: &Finished, stderr: &[&str]) {
    assert_eq!(finished.status.and_then(|status| status.signal()), Some(libc::SIGABRT), "{finished}");
    finished.assert_stderr_has(stderr);
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn memory_queues_and_cooperative_launches_work() {
    for runtime in RealRuntime::ALL {
        scenarios(runtime, &[], &["describe_gpu", "memory", "queues", "cooperative"])
            .succeed()
            .assert_prints_only("lazyhip virtual GPU, gfx1030, 32 lanes, 2 multiprocessors, cooperative 1\n");
    }
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn it_is_the_gpu_that_is_named() {
    use RealRuntime::{Hip5_2, Hip6_3};
    for (runtime, gpu, lanes) in
        [(Hip5_2, "gfx90a", 64), (Hip6_3, "gfx90a", 64), (Hip6_3, "gfx942", 64), (Hip6_3, "gfx1100", 32)]
    {
        scenarios(
            runtime,
            &["--arch", gpu],
            &["describe_gpu", "memory", "queues", "cooperative", "device_heap"],
        )
        .succeed()
        .assert_stdout_has(&[&format!("virtual GPU, {gpu}"), &format!(", {lanes} lanes, 2 multiprocessors")]);
    }
}

#[test]
#[ignore = "needs HIP 6.3"]
fn exit_is_clean_when_another_thread_has_loaded_the_runtime() {
    scenarios(RealRuntime::Hip6_3, &[], &["starts_on_another_thread"]).succeed();
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn no_call_reaches_a_runtime_that_has_shut_down() {
    for (runtime, flags) in [(RealRuntime::Hip5_2, &[][..]), (RealRuntime::Hip6_3, &["--leaks"])] {
        let finished = scenarios(runtime, flags, &["calls_late"]).succeed();
        assert_eq!(finished.stdout, "hipErrorNotInitialized\nhipSuccess\n");
        finished.assert_stderr_has(&["hipMemset was called at exit after AMD's runtime had shut down"]);
    }
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn kernels_that_wait_for_each_other_finish_on_one_worker() {
    let mut command = scenarios(RealRuntime::Hip6_3, &[], &["describe_gpu", "queues", "cooperative"]);
    command.env("LAZYHIP_THREADS", "1").succeed().assert_stdout_has(&["1 multiprocessors"]);
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn cooperative_queues_can_be_turned_off() {
    for runtime in RealRuntime::ALL {
        let mut command = scenarios(runtime, &[], &["describe_gpu", "memory"]);
        command.env("LAZYHIP_NO_COOPERATIVE", "1").succeed().assert_stdout_has(&["cooperative 0"]);
    }
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn the_runtime_answers_hostcalls() {
    for runtime in RealRuntime::ALL {
        let finished = scenarios(runtime, &[], &["device_heap", "print"]).succeed();
        let block = |line: &str| line.strip_prefix("block ")?.parse().ok();
        let mut blocks: Vec<Option<u32>> = finished.stdout.lines().map(block).collect();
        blocks.sort();
        assert_eq!(blocks, Vec::from_iter((0..400).map(Some)), "{runtime:?}");
    }
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn a_failed_assertion_reaches_the_runtime_which_aborts() {
    for runtime in RealRuntime::ALL {
        let finished = scenarios(runtime, &[], &["fails_assertion"]).run();
        assert_aborted(
            &finished,
            &["*word == 42", "kernel insist(unsigned int*): trap", "HSA_STATUS_ERROR_EXCEPTION"],
        );
    }
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn a_memory_fault_is_located_and_aborts() {
    for runtime in RealRuntime::ALL {
        let finished = scenarios(runtime, &[], &["writes_freed_memory"]).run();
        assert_aborted(
            &finished,
            &["kernel add_step(unsigned int*): illegal", "a freed allocation", "memory access fault"],
        );
    }
}

#[test]
#[ignore = "needs HSA's headers"]
fn barriers_and_faults_are_as_hsa_defines_them() {
    let mut compiler = c_compiler();
    compiler.arg(source("cli/tests/programs/hsa_client.c")).args(["-pthread", "-lhsa-runtime64"]);
    let mut client = on_virtual_gpu(&[], compile("hsa_client", &mut compiler));
    client.arg(source("kernels/prebuilt/gfx1030.co")).succeed();
}

#[test]
#[ignore = "needs HIP 5.2"]
fn with_no_runtime_the_reason_is_given() {
    let mut command = scenarios(RealRuntime::Hip5_2, &[], &["describe_gpu"]);
    let finished = command.env("LAZYHIP_RUNTIME", "/no/such/libamdhip64.so").run();
    finished.assert_stderr_has(&[
        "the virtual GPU needs AMD's own HIP runtime",
        "/no/such/libamdhip64.so",
        "hipErrorNoDevice",
    ]);
}

#[test]
#[ignore = "needs HIP 5.2"]
fn a_runtime_that_is_older_than_the_gpu_is_named() {
    let finished = scenarios(RealRuntime::Hip5_2, &["--arch", "gfx1201"], &["describe_gpu"]).run();
    finished.assert_stderr_has(&[
        "in a release that knows its target",
        "libamdhip64.so.5",
        "does not know gfx1201",
    ]);
}

#[test]
fn no_other_backend_takes_the_place_of_amd() {
    on_virtual_gpu(&["--backend", "cpu"], "true")
        .run()
        .assert_code(2)
        .assert_stderr_has(&["serves only the backend amd"]);
    on_virtual_gpu(&["--backend", "cpu,amd"], "printenv")
        .arg("LAZYHIP_BACKEND")
        .succeed()
        .assert_prints_only("amd\n");
}

#[test]
fn hip_7_is_kept_from_virtual_memory_unless_the_user_says_otherwise() {
    const NAME: &str = "DEBUG_HIP_MEM_POOL_VMHEAP";
    on_virtual_gpu(&[], "printenv").arg(NAME).env_remove(NAME).succeed().assert_prints_only("0\n");
    on_virtual_gpu(&[], "printenv").arg(NAME).env(NAME, "1").succeed().assert_prints_only("1\n");
}

#[test]
fn only_the_virtual_gpu_exports_hsa() {
    let count = |file: &Path| exports(file).keys().filter(|name| name.starts_with("hsa_")).count();
    assert_eq!(count(library()), 0);
    assert_ne!(count(&lazyhip_embed::virtual_gpu_path().unwrap()), 0);
}

#[test]
#[ignore = "needs HIP 5.2 and 6.3"]
fn a_trace_has_the_devices_work_on_tracks_of_its_own() {
    for runtime in RealRuntime::ALL {
        let folder = tempfile::tempdir().unwrap();
        scenarios(runtime, &["--trace=t.json"], &["memory", "cooperative"]).current_dir(&folder).succeed();
        let trace = std::fs::read_to_string(folder.path().join("t.json")).unwrap();
        let whole: serde_json::Value = serde_json::from_str(&trace).unwrap();
        let events = whole["traceEvents"].as_array().unwrap();
        let of = |category: &'static str| events.iter().filter(move |event| event["cat"] == category);
        assert!(
            of("copy").count() > 0 && of("kernel").any(|event| event["dur"].as_f64() > Some(0.0)),
            "{trace}"
        );
        let track = |event: &serde_json::Value| (event["pid"].clone(), event["tid"].clone());
        assert!(of("kernel").all(|kernel| of("hip").all(|call| track(call) != track(kernel))), "{trace}");
    }
}
