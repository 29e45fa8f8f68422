//! The form of the reports, the exit status, and the flags around `--check`.

use std::fs;
use std::path::{Path, PathBuf};

use lazyhip_test_support::{
    AssertOutput, Run, assert_in_order, c_compiler, compile, source, standing_in, stub_runtime,
};
use serde_json::{Value, json};

use crate::program::{OPTIMISED, checked, lazyhip_run, marked};

const RACE: &str = "halves_that_share_a_byte";

fn host() -> PathBuf {
    compile("host", c_compiler().arg(source("cli/tests/check/programs/host.c")))
}

fn library() -> PathBuf {
    let mut compiler = c_compiler();
    compiler.args(["-shared", "-g"]).arg(source("cli/tests/check/programs/library.c")).arg(stub_runtime());
    compile("libracy.so.1", &mut compiler)
}

fn kinds(report: &Value) -> Vec<&str> {
    report["mistakes"].as_array().unwrap().iter().map(|mistake| mistake["kind"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn a_report_reads_from_the_access_to_the_allocation_and_is_counted() {
    let (finished, report) = checked(&[], &OPTIMISED, &["kernel_after_free"; 3]);
    let parts = [
        "lazyhip: ERROR: use-after-free: 4-byte write at 0x",
        "0 bytes into device memory (1024 bytes at 0x",
        "\n  4-byte write by thread (0, 0, 0) of block (0, 0, 0) in kernel produce(int*), offset 0x",
        "\n    #0 put ",
        &marked("access"),
        "\n    #1 produce(int*) ",
        "\n  launched by hipLaunchKernel on the null stream\n    #0 kernel_after_free() ",
        "\n    #1 main ",
        "\n  freed by hipFree\n",
        "\n  allocated by hipMalloc\n",
        "lazyhip: SUMMARY: 1 mistake in process ",
        "\n  use-after-free, ",
    ];
    assert_in_order(&finished.assert_code(3).stderr, &parts);
    assert_eq!(finished.stderr.matches("ERROR").count(), 1, "{finished}");
    let once = checked(&[], &OPTIMISED, &["kernel_after_free"]).1["mistakes"][0]["count"].as_u64().unwrap();
    assert_eq!([&report["format_version"], &report["checked_launches"]], [1, 3]);
    assert_eq!(report["mistakes"][0]["count"], 3 * once);
    finished.assert_stderr_has(&[&format!(", {} times, in produce(int*) ", 3 * once)]);
    assert_eq!(report["mistakes"][0]["events"][0]["thread"], json!([0, 0, 0]));
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn only_a_success_becomes_3_with_the_command_or_without() {
    for (status, expected) in [("0", 3), ("9", 9)] {
        let arguments = [RACE, "--status", status];
        lazyhip_run(&["--check"], &OPTIMISED).args(arguments).run().assert_code(expected);
        standing_in(&*OPTIMISED, "amd,cpu")
            .env("LAZYHIP_CHECK", "Yes")
            .args(arguments)
            .run()
            .assert_code(expected);
    }
    lazyhip_run(&["--backend", "cpu"], &OPTIMISED).arg(RACE).succeed().assert_prints_only("ran on\n");
}

#[test]
fn a_mistake_counts_after_the_library_has_been_closed() {
    let finished = standing_in(host(), "cpu").env("LAZYHIP_CHECK", "1").arg(library()).run();
    finished.assert_code(3).assert_stderr_has(&["stream-race", "#0 race ", "library.c:8:"]);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn the_processes_of_a_run_share_one_report_and_cannot_hide_a_mistake() {
    let script = format!("cd /; \"$0\" {RACE} & \"$0\" host_sets_the_input & \"$0\" --fixed {RACE}; wait");
    let (finished, report) = checked(&[], "sh".as_ref(), &["-c", &script, OPTIMISED.to_str().unwrap()]);
    finished.assert_code(3);
    let mut kinds = kinds(&report);
    kinds.sort_unstable();
    assert_eq!(kinds, ["host-access", "stream-race"]);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn timing_the_work_orders_nothing() {
    let arguments = ["consumer_that_runs_second", "null_stream_does_not_wait_for_a_non_blocking_one"];
    let (finished, report) = checked(&["--summary", "--trace", "trace.json"], &OPTIMISED, &arguments);
    assert_eq!(kinds(&report), ["stream-race"; 2], "{finished}");
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn kernels_and_kinds_can_be_left_out() {
    let left = |name| {
        let arguments = ["kernel_after_free", "consumer_that_runs_second", "host_sets_the_input"];
        kinds(&checked(&["--check-ignore", name], &OPTIMISED, &arguments).1).join(" ")
    };
    assert_eq!(left("produce"), "stream-race host-access");
    assert_eq!(left("Host-Access, consume"), "use-after-free stream-race");
    assert_eq!(left("prod*,consume,host-access"), "");
}

#[test]
fn a_library_can_be_left_out() {
    for (name, status) in [("racy", 0), ("libracy.so.1", 0), ("rac", 3)] {
        lazyhip_run(&["--check-ignore", name], &host()).arg(library()).run().assert_code(status);
    }
}

#[test]
fn odd_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let name = "\"\x1b[31m{}\n\\é";
    let program = folder.path().join(name);
    fs::copy(host(), &program).unwrap();
    let (finished, report) = checked(&[], &program, &[library().to_str().unwrap()]);
    finished.assert_code(3).assert_stderr_has(&["#1 main ", r#""\u{1b}[31m{}\n\é+0x"#]);
    assert!(!finished.stderr.contains('\x1b'), "{finished}");
    assert_eq!(report["mistakes"][0]["process"]["name"], name);
}

#[test]
fn a_check_that_cannot_work_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes"), "mine").unwrap();
    let cases: [(&[&str], &str); 5] = [
        (&["--check", "--backend", "nvidia"], "works only on the backend cpu"),
        (&["--check", "--virtual-gpu"], "not on the virtual GPU"),
        (&["--check-json", "no/such/folder"], "cannot write the check's report"),
        (&["--check-json", "/dev/null"], "not a regular file"),
        (&["--check-json", "notes"], "holds something else"),
    ];
    for (flags, message) in cases {
        let finished = lazyhip_run(flags, Path::new("true")).current_dir(&folder).run();
        finished.assert_code(2).assert_stderr_has(&[message]);
    }
    assert_eq!(fs::read(folder.path().join("notes")).unwrap(), b"mine");

    let finished = standing_in(host(), "amd").env("LAZYHIP_CHECK", "1").arg(library()).run();
    finished.assert_code(71).assert_stderr_has(&["works only on the backend cpu"]);
}
