//! lazyhip itself passes on each backend.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use lazyhip_loader::fakes::Fake;
use lazyhip_loader::scenarios;
use lazyhip_object::gpu::Gpu;
use lazyhip_test_support::{AssertOutput, Finished, Run, library, source};

use crate::loader;

/// Only the sanitizer, which a machine may lack, can be skipped. Nothing else is written, by lazyhip or by a fake.
#[track_caller]
fn expect_all_to_pass(loader: &mut Command, backend: &str) -> Finished {
    let finished = loader
        .args(["--scenario", "all"])
        .env("LAZYHIP_BACKEND", backend)
        .env_remove("LAZYHIP_LOG")
        .succeed();
    for scenario in scenarios::all().filter(|scenario| scenario.name != "address-sanitizer") {
        finished.assert_code(0).assert_output_has(&[&format!("\nok   {} ", scenario.name)]);
    }
    assert_eq!(finished.stdout.matches("  right\n").count(), 5, "{finished}");
    assert!(!finished.stdout.contains("     | "), "{finished}");
    finished
}

#[test]
fn everything_passes_on_the_cpu() {
    expect_all_to_pass(&mut loader(), "cpu");
}

#[test]
fn the_embedded_kernels_run_as_each_gpu() {
    let run = |target: &str, scenario| {
        loader().args(["--arch", target, "--scenario", scenario]).env("LAZYHIP_BACKEND", "cpu").succeed()
    };
    for target in Gpu::names() {
        run(&target, "close").assert_output_has(&["1 passed"]);
    }
    run(" GFX90A:xnack+", "main").assert_output_has(&["as AMD Instinct MI210 (gfx90a:sramecc+:xnack+, "]);
}

#[test]
#[ignore = "needs valgrind"]
fn everything_is_clean_under_valgrind() {
    let finished = loader()
        .args(["--valgrind", "--scenario", "all"])
        .env("LAZYHIP_BACKEND", "cpu")
        .run_within(Duration::from_secs(1200))
        .unwrap();
    let passed = format!("{} passed, 0 failed, 2 skipped", scenarios::all().count() - 2);
    finished.assert_code(0).assert_output_has(&[&passed]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn everything_passes_on_nvidia() {
    expect_all_to_pass(&mut loader(), "nvidia");
}

#[test]
fn everything_passes_on_a_fake_hip_7_with_a_second_device() {
    let mut loader = loader();
    loader
        .env("LAZYHIP_RUNTIME", Fake::hip(7).unpack().unwrap())
        .env("FAKE_DEVICES", "gfx802,gfx942:sramecc+:xnack-");
    let finished = expect_all_to_pass(&mut loader, "amd");
    finished.assert_code(0).assert_output_has(&[
        "Fake Radeon 1 of HIP 7 (gfx942:sramecc+:xnack-, 6 multiprocessors",
        "short of memory",
    ]);
}

#[test]
fn everything_passes_on_a_fake_hip_5_that_needs_registered_kernels() {
    let runtime = Fake::hip(5).without("hipModuleLaunchCooperativeKernel").unwrap();
    expect_all_to_pass(loader().env("LAZYHIP_RUNTIME", runtime.unpack().unwrap()), "amd");
}

#[test]
fn everything_passes_on_a_fake_cuda_driver() {
    expect_all_to_pass(
        loader().env("LD_LIBRARY_PATH", Fake::cuda().unpack().unwrap().with_file_name("")),
        "nvidia",
    );
}

#[test]
#[ignore = "needs AddressSanitizer"]
fn the_sanitizer_is_not_skipped_where_it_is_installed() {
    loader().args(["--scenario", "address-sanitizer"]).run().assert_code(0).assert_output_has(&["1 passed"]);
}

fn main_job_on(runtime: &Fake) -> std::process::Command {
    let mut loader = loader();
    loader.args(["--scenario", "main"]).env("LAZYHIP_BACKEND", "amd");
    loader.env("LAZYHIP_RUNTIME", runtime.unpack().unwrap());
    loader
}

#[test]
fn the_main_job_says_when_a_sum_took_two_launches() {
    let finished = main_job_on(&Fake::hip(6)).env("FAKE_COOPERATIVE", "0").run();
    finished.assert_code(0).assert_output_has(&["each sum took two launches"]);
}

#[test]
fn the_main_job_shows_a_wrong_answer_and_a_part_that_did_not_run() {
    let runtime = Fake::hip(6).without("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor").unwrap();
    let finished = main_job_on(&runtime).env("FAKE_WRONG", "lazyhip_add").run();
    finished.assert_code(1).assert_output_has(&[
        "WRONG",
        "did not run",
        "lazyLoad returned 0",
        "element 999999",
    ]);
    assert!(!finished.stdout.contains("right"), "{finished}");
}

#[test]
fn it_runs_alone_with_no_home_or_one_that_cannot_be_written() {
    let mut loader = loader();
    loader.args(["--scenario", "Constructor,close"]).env_clear();
    loader.run().assert_code(0).assert_output_has(&["2 passed"]);
    loader.env("HOME", "/proc/sys").run().assert_code(0).assert_output_has(&["2 passed"]);
}

#[test]
fn a_library_is_found_by_a_relative_name_with_spaces_and_accents() {
    // The second is in Latin-1.
    for name in ["mon plug-in préféré".as_bytes(), b"pr\xe9f\xe9r\xe9 2"].map(OsStr::from_bytes) {
        let folder = tempfile::Builder::new().prefix(name).tempdir().unwrap();
        let report = Path::new(name).with_extension("xml");
        fs::copy(library(), folder.path().join(name)).unwrap();
        let mut loader = loader();
        loader.current_dir(&folder).env("HOME", folder.path()).arg(name).arg("--junit").arg(&report);
        loader
            .args(["--scenario", "dependencies,close,two-copies"])
            .run()
            .assert_code(0)
            .assert_output_has(&["3 passed"]);
        assert!(fs::read_to_string(folder.path().join(report)).unwrap().contains(r#"tests="3""#));
    }
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let refused = |arguments: &[&str], words| {
        loader().args(arguments).run().assert_code(2).assert_output_has(&[words]);
    };
    refused(&["/no/such.so"], "cannot find /no/such.so");
    refused(&["/dev/zero"], "is not a file");
    refused(&[source("Cargo.toml").to_str().unwrap()], "not a whole 64-bit ELF shared library");
    refused(&["--scenaro", "close"], "a similar argument exists: '--scenario'");
    refused(&["--jsno"], "a similar argument exists: '--json'");
    refused(&["--scenario", "relaod"], "'reload'");
    refused(&["--entry", "lazyload"], "the nearest for --entry are lazyLoad,");
    refused(&["--junit", "/no/such/report.xml"], "cannot create");
    refused(&["--timeout", "0"], "--timeout");
    refused(&["--arch", "mi300"], "expected one of gfx906, ");
}
