//! Which GPU a HIP program is told that it has, on the CPU and on a fake NVIDIA driver.

use std::fs;
use std::process::Command;

use lazyhip_fuzz::samples::{compressed, plain, prebuilt};
use lazyhip_loader::fakes::Fake;
use lazyhip_object::bundle::Method;
use lazyhip_test_support::{AssertOutput, Finished, Run, c_compiler, compile, source, stub_runtime};

fn lazyhip(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.env("LD_LIBRARY_PATH", Fake::cuda().unpack().unwrap().with_file_name(""));
    command.env_remove("LAZYHIP_ARCH").env("LAZYHIP_BACKEND", "cpu").env("FAKE_DEVICES", "sm_90");
    command.args(arguments.split_whitespace());
    command
}

/// `steps` are those of `programs/reported.c`, with targets between commas in place of a compressed bundle of them.
fn run(flags: &str, steps: &str) -> Finished {
    let program =
        compile("reported", c_compiler().arg(source("cli/tests/programs/reported.c")).arg(stub_runtime()));
    let folder = tempfile::tempdir().unwrap();
    for targets in steps.split(' ').filter(|step| step.starts_with("gfx")) {
        let code = |id: &str| prebuilt(&format!("{}.co", id.split(':').next().unwrap()));
        let entries: Vec<_> =
            targets.split(',').map(|id| (format!("hipv4-amdgcn-amd-amdhsa--{id}"), code(id))).collect();
        let bundle =
            plain(&entries.iter().map(|(id, code)| (id.as_str(), code.as_slice())).collect::<Vec<_>>());
        fs::write(folder.path().join(targets), compressed(2, Method::Zstd, &bundle)).unwrap();
    }
    lazyhip(&format!("run {flags}")).arg(program).args(steps.split(' ')).current_dir(&folder).run()
}

#[track_caller]
fn assert_reports(flags: &str, steps: &str, expected: &str) -> Finished {
    let finished = run(flags, steps);
    let told: Vec<_> = finished.stdout.lines().filter_map(|line| line.split(',').next()).collect();
    assert_eq!((finished.code(), told.last()), (Some(0), Some(&expected)), "{finished}");
    finished
}

#[test]
fn a_named_gpu_has_its_own_properties() {
    for (typed, expected, product) in [
        ("gfx1201", "gfx1201 32 64", "Radeon RX 9070 XT"),
        ("GFX942", "gfx942:sramecc+:xnack- 64 64", "Instinct MI300X"),
        ("gfx950:xnack+", "gfx950:sramecc+:xnack+ 64 160", "Instinct MI355X"),
    ] {
        assert_reports(&format!("--arch {typed}"), "register gfx1030 ask", expected)
            .assert_stdout_has(&["lazyhip CPU (", product]);
    }
}

#[test]
fn the_default_follows_the_code_that_the_program_has_when_it_first_needs_to_know() {
    for (steps, expected) in [
        ("ask", "gfx1100 32 64"),
        ("register gfx942,gfx1100,gfx1030 ask", "gfx1030 32 64"),
        ("register gfx1030,gfx90a register gfx90a:xnack+,gfx942 ask", "gfx90a:sramecc+:xnack+ 64 64"),
        ("start register gfx1201 ask", "gfx1201 32 64"),
        ("ask register gfx942 ask", "gfx1100 32 64"),
        ("load gfx1100,gfx1030 ask", "gfx1030 32 64"),
        ("register gfx1201 load gfx1030 ask", "gfx1201 32 64"),
    ] {
        assert_reports("", steps, expected).assert_stderr_is("");
    }
}

#[test]
fn any_code_runs_whatever_is_reported_and_another_wave_size_is_pointed_out() {
    run("--arch gfx942", "load gfx1030,gfx90a").assert_code(0).assert_stderr_is("");
    run("--arch gfx942", "load gfx1030")
        .assert_code(0)
        .assert_stderr_has(&["32 lanes", "LAZYHIP_ARCH=gfx1030"]);
    run("", "ask load gfx942").assert_code(0).assert_stderr_has(&["reports gfx1100", "LAZYHIP_ARCH=gfx942"]);
}

#[test]
fn an_unknown_name_is_refused_with_the_list() {
    run("--arch gfx1010", "ask").assert_code(2).assert_stderr_has(&[
        "\"gfx1010\"",
        "one of gfx906, ",
        "gfx1201",
    ]);
}

#[test]
fn nvidia_reports_a_gpu_for_the_code_that_it_has() {
    assert_reports("--backend nvidia", "register gfx1100,gfx1030 ask", "gfx1030 32 64")
        .assert_stdout_has(&["Fake GeForce"]);
    assert_reports("--backend nvidia", "register gfx1201 ask", "gfx1201 32 64");
    assert_reports("--backend nvidia", "ask", "gfx1100 32 64");
    // The fake GPU has 96 KiB for a block.
    assert_reports("--backend nvidia --arch gfx950", "ask", "gfx950:sramecc+:xnack- 64 96");
    assert_reports("--backend nvidia --arch gfx1100", "ask", "gfx1100 32 64")
        .assert_stdout_has(&["Fake GeForce"]);
}

#[test]
fn the_doctor_tests_the_named_gpu_and_lists_the_others() {
    let report = lazyhip("doctor").env("LAZYHIP_ARCH", "gfx90a").succeed();
    report
        .assert_stdout_has(&["MI210 (gfx90a:sramecc+:xnack-)", "self-test passed\n  runs code for gfx906, "]);
}
