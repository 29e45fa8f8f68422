//! Which devices a HIP program gets, on a fake NVIDIA driver and the CPU, that `lazyhip doctor` says the same, and how
//! several work together.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use lazyhip_loader::fakes::Fake;
use lazyhip_test_support::compilers::Toolchain;
use lazyhip_test_support::{
    AssertOutput, Finished, RealRuntime, Run, c_compiler, compile, source, stub_runtime,
};
use serde_json::Value;

const NO_DEVICE: &str = "error 100";
const CPU: &str = "lazyhip CPU";

/// `settings` are variables, with `HIP`, `CUDA` and `ROCR` short for those that end in `_VISIBLE_DEVICES`.
fn lazyhip(settings: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.env("LD_LIBRARY_PATH", Fake::cuda().unpack().unwrap().with_file_name(""));
    command.envs([("LAZYHIP_BACKEND", "nvidia,cpu"), ("FAKE_DEVICES", "sm_70,sm_86,sm_90")]);
    let long = |name: &str| format!("{name}_VISIBLE_DEVICES");
    for name in ["HIP", "CUDA", "ROCR"] {
        command.env_remove(long(name));
    }
    for (name, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        match name {
            "HIP" | "CUDA" | "ROCR" => command.env(long(name), value),
            "KERNELS" => command.env(name, source("kernels/prebuilt").join(value)),
            _ => command.env(name, value),
        };
    }
    command
}

fn program(settings: &str) -> Finished {
    let file = source("cli/tests/programs/devices.c");
    let program = compile("devices", c_compiler().arg(file).arg(stub_runtime()));
    lazyhip(settings).arg("run").arg(program).succeed()
}

fn seen(settings: &str) -> String {
    program(settings).stdout.replace("Fake GeForce ", "").trim().into()
}

/// The doctor's report, once it has been found to name the devices that the program sees.
#[track_caller]
fn assert_sees(settings: &str, expected: &str) -> Value {
    assert_eq!(seen(settings), expected, "{settings}");
    let report: Value =
        serde_json::from_str(&lazyhip(settings).args(["doctor", "--json"]).run().stdout).unwrap();
    let choice = report["choices"].as_array().unwrap().iter().find(|it| it["caller"] == "HIP 7").unwrap();
    let told = choice["backend"].as_str().map_or(NO_DEVICE.into(), |backend| {
        let probe = &report[backend];
        let name =
            |index: &Value| probe["devices"][index.as_u64().unwrap() as usize]["name"].as_str().unwrap();
        probe["hip"]["devices"].as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(", ")
    });
    assert_eq!(told.replace("Fake GeForce ", "").split(" (").next(), Some(expected), "{settings}");
    report
}

#[track_caller]
fn assert_finds(report: &Value, severity: &str, code: &str, words: &str) {
    let is_it = |it: &Value| {
        it["severity"] == severity && it["code"] == code && it["problem"].as_str().unwrap().contains(words)
    };
    assert!(report["findings"].as_array().unwrap().iter().any(is_it), "{:#}", report["findings"]);
}

#[test]
fn the_variables_choose_and_order_nvidias_gpus_once() {
    for (settings, expected) in [
        ("", "0, 1, 2"),
        ("HIP=2,0", "2, 0"),
        ("CUDA=2,1", "2, 1"),
        ("CUDA=2 HIP=2", "2"),
        ("CUDA=1,2 HIP=1,2 ROCR=1,2", "1, 2"),
        ("CUDA=1,2 HIP=2", "2"),
        ("CUDA=1,2 HIP=0", "1"),
        ("ROCR=2,1 HIP=1", "1"),
        ("HIP=GPU-03030303-0303", "2"),
    ] {
        assert_sees(settings, expected);
    }
}

#[test]
fn a_program_that_hides_its_gpu_gets_no_other_backend() {
    for settings in
        ["HIP=", "HIP=-1", "CUDA=", "CUDA=-1", "ROCR=", "ROCR=3", "LAZYHIP_BACKEND=cpu,nvidia HIP=1"]
    {
        assert_finds(&assert_sees(settings, NO_DEVICE), "warning", "hidden_devices", "no device");
    }
}

#[test]
fn the_cpu_is_device_0_and_has_a_uuid() {
    for settings in ["CUDA=0", "ROCR=0,1", "HIP=0 CUDA=", "HIP=GPU-lazyhip-cpu-0000", "HIP=\"0\""] {
        assert_eq!(seen(&format!("LAZYHIP_BACKEND=cpu {settings}")), CPU, "{settings}");
    }
}

#[test]
fn a_gpu_or_driver_that_cannot_run_amd_code_is_passed_over() {
    for (settings, expected, reason) in [
        ("FAKE_DEVICES=sm_61,sm_86", "1", "Fake GeForce 0 is sm_61"),
        ("FAKE_DEVICES=sm_61,sm_86,sm_90 HIP=2,0", "2", "sm_70 or later"),
        ("FAKE_DEVICES=sm_61", CPU, "sm_70 or later"),
        ("FAKE_CUDA_VERSION=11060", CPU, "CUDA 11.6, and AMD code needs 11.7"),
        ("FAKE_DEVICES=sm_61 LAZYHIP_BACKEND=nvidia", NO_DEVICE, "sm_70 or later"),
    ] {
        let settings = format!("{settings} KERNELS=gfx1030.co");
        let report = assert_sees(&settings, expected);
        assert_finds(&report, "warning", "too_old", reason);
        assert!(program(&settings).stderr.contains(reason), "{settings}");
        assert_eq!([&report["choices"][3]["backend"], &report["nvidia"]["status"]], ["nvidia", "passed"]);
        if expected == NO_DEVICE {
            assert_finds(&report, "error", "no_backend", "AMD's code");
        }
    }
    assert_eq!(seen("FAKE_CUDA_VERSION=11070"), "0, 1, 2");
}

#[test]
fn a_program_that_brings_ptx_keeps_an_old_gpu() {
    assert_eq!(seen("FAKE_DEVICES=sm_60,sm_86 KERNELS=sm_60.ptx"), "0, 1");
    assert_eq!(seen("FAKE_DEVICES=sm_60"), CPU);
    assert_eq!(seen("FAKE_DEVICES=sm_60 LAZYHIP_BACKEND=nvidia"), "0");
}

#[test]
fn a_reset_frees_only_its_own_devices_memory() {
    let program =
        compile("resets", c_compiler().arg(source("cli/tests/programs/resets.c")).arg(stub_runtime()));
    let finished = lazyhip("").args(["run", "--leaks"]).arg(program).run();
    finished.assert_code(3).assert_stderr_has(&["1 leak in", "1 allocation of 100 bytes"]);
}

#[test]
fn a_time_limit_is_said_to_be_ignored_on_a_gpu() {
    program("LAZYHIP_KERNEL_TIMEOUT=5").assert_stderr_has(&["LAZYHIP_KERNEL_TIMEOUT is ignored on nvidia"]);
}

#[test]
fn a_check_passes_over_the_gpu() {
    assert_eq!(seen("LAZYHIP_CHECK=1"), CPU);
}

#[test]
fn the_cpu_has_as_many_devices_as_are_asked_for() {
    let on_cpu = |settings| format!("LAZYHIP_BACKEND=cpu LAZYHIP_DEVICES=3 {settings}");
    for (settings, expected) in
        [("", &[0, 1, 2][..]), ("HIP=2,0", &[2, 0]), ("ROCR=GPU-lazyhip-cpu-0001", &[1])]
    {
        assert_eq!(seen(&on_cpu(settings)).matches(CPU).count(), expected.len(), "{settings}");
        let report = lazyhip(&on_cpu(settings)).args(["doctor", "--json"]).run().stdout;
        let cpu = &serde_json::from_str::<Value>(&report).unwrap()["cpu"];
        assert_eq!(cpu["devices"].as_array().unwrap().len(), 3);
        assert_eq!(cpu["hip"]["devices"], Value::from(expected));
    }
    for bad in ["0", "65", "two"] {
        let finished = lazyhip("").args(["run", "--devices", bad, "true"]).run();
        finished.assert_code(2).assert_stderr_has(&["LAZYHIP_DEVICES", "a number from 1 to 64"]);
    }
}

#[test]
fn two_nvidia_gpus_share_memory_and_events() {
    let program =
        compile("two_gpus", c_compiler().arg(source("cli/tests/programs/two_gpus.c")).arg(stub_runtime()));
    for (scenario, settings) in [("own_access", ""), ("hosts_access", ""), ("copies", "FAKE_UNLINKED=1")] {
        let mut command = lazyhip(&format!("KERNELS=sm_60.ptx {settings}"));
        command.arg("run").arg(&program).arg(scenario).succeed().assert_prints_only("");
    }
}

/// `flags` and `scenarios` are lists of words.
fn on_two_devices(flags: &str, scenarios: &str) -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut clang = Toolchain::Clang15.for_program(&["gfx1030"]);
        clang.args(["-O1", "-std=c++17", "-I"]).arg(source("tests/support/c"));
        compile("two_devices", clang.arg(source("cli/tests/programs/two_devices.hip")).arg("-lamdhip64"))
    });
    let mut command = lazyhip("LAZYHIP_BACKEND=cpu");
    command.args(["run", "--devices", "2"]).args(flags.split_whitespace());
    command.arg(&*PROGRAM).args(scenarios.split(' '));
    command
}

#[test]
#[ignore = "needs HIP 5.2"]
fn a_multi_grid_group_needs_access_on_the_cpu_as_on_amds_runtime() {
    for flags in ["--backend cpu", "--backend amd --virtual-gpu"] {
        let run = |scenarios| {
            on_two_devices(flags, scenarios).env("LAZYHIP_RUNTIME", RealRuntime::Hip5_2.path()).run()
        };
        run("enable multi_grid").assert_code(0);
        let refused = run("multi_grid");
        refused.assert_stderr_has(&["into memory of device 0", "to which device 1 has no access"]);
        assert_ne!(refused.code(), Some(0), "{refused}");
    }
    // The message has the program's numbers.
    let reordered = on_two_devices("", "ordered").env("HIP_VISIBLE_DEVICES", "1,0").run();
    reordered.assert_stderr_has(&["to which device 1 has no access"]);
}

#[test]
#[ignore = "needs HIP 5.2"]
fn the_observers_follow_each_device() {
    let trace = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut observed = on_two_devices("--check --leaks --summary", "enable multi_grid ordered reset_lender");
    let stderr = observed.env("LAZYHIP_TRACE", &trace).succeed().stderr;
    let row = stderr.lines().find(|line| line.ends_with("pass_around(unsigned int*)"));
    assert_eq!(row.and_then(|row| row.split_whitespace().next()), Some("2"), "{stderr}");
    let trace: Value = serde_json::from_slice(&std::fs::read(&trace).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let device_of = |span: &Value| {
        let track = events.iter().find(|it| it["name"] == "thread_name" && it["tid"] == span["tid"]).unwrap();
        track["args"]["name"].as_str().unwrap().split(',').next().unwrap()
    };
    let grids = events.iter().filter(|event| event["name"] == "pass_around(unsigned int*)");
    let mut devices: Vec<_> = grids.map(device_of).collect();
    devices.sort();
    assert_eq!(devices, ["device 0", "device 1"]);

    on_two_devices("--check", "enable racing")
        .run()
        .assert_code(3)
        .assert_stderr_has(&["ERROR: stream-race"]);
    let stray = on_two_devices("--check", "ordered").run();
    stray.assert_stderr_has(&["ERROR: out-of-bounds", "to which device 1 has no access"]);
}
