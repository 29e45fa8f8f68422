//! No export hides a function that another library provides, and libhiprtc compiles and links for lazyhip's devices.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use lazyhip_test_support::{Run, assert_contains, c_compiler, compile, library, source, tool};

fn build(name: &str, flags: &[&str], libraries: &[&dyn AsRef<OsStr>]) -> PathBuf {
    let mut compiler = c_compiler();
    compiler.arg(source("cli/tests/programs/shadowed.c")).args(["-O2", "-Wl,--no-as-needed"]);
    compile(name, compiler.args(flags).args(libraries).arg("-ldl"))
}

fn provider(number: u32) -> PathBuf {
    build("libprovider.so", &["-shared", &format!("-DPROVIDER={number}")], &[])
}

/// As HIP 7's, it has none of the names.
fn runtime() -> PathBuf {
    build("libamdhip64.so.7", &["-shared", "-Wl,-soname,libamdhip64.so.7"], &[])
}

fn plugin(number: u32) -> PathBuf {
    build("plugin.so", &["-shared", "-DCALLER"], &[&runtime(), &provider(number)])
}

/// A program that takes the names from libamdhip64, under AMD's version.
fn program_of_hip_6() -> PathBuf {
    let script = source("cli/tests/programs/shadowed.map");
    let link = format!("-Wl,-soname,libamdhip64.so.6,--version-script={}", script.display());
    build(
        "program",
        &["-DHOST", "-DCALLER"],
        &[&build("libamdhip64.so.6", &["-shared", "-DPROVIDER=1", &link], &[])],
    )
}

fn run(program: PathBuf) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.args(["run", "--backend", "cpu", "--forbid-init", "--"]).arg(program);
    command
}

#[test]
fn a_program_gets_the_functions_of_the_library_that_it_links() {
    let program = build("program", &["-DHOST", "-DCALLER"], &[&runtime(), &provider(41)]);
    assert_eq!(run(program).succeed().stdout, "0 41 41 41 own\n");
}

#[test]
fn each_plugin_gets_its_own_librarys() {
    let host = || run(build("host", &["-DHOST"], &[]));
    assert_eq!(host().args([plugin(41), plugin(42)]).succeed().stdout, "0 41 41 41 own\n0 42 42 42 own\n");
    assert_eq!(host().arg(plugin(42)).succeed().stdout, "0 42 42 42 own\n42\n");
}

#[test]
fn so_does_a_plugin_that_ships_lazyhip_in_a_host_that_has_another_copy() {
    let shipped = tempfile::tempdir().unwrap();
    fs::copy(library(), shipped.path().join("libamdhip64.so.7")).unwrap();
    for preload in ["".as_ref(), library()] {
        let mut host = Command::new(build("host", &["-DHOST"], &[]));
        host.arg(plugin(41)).env("LD_LIBRARY_PATH", shipped.path()).env("LD_PRELOAD", preload);
        assert_eq!(host.succeed().stdout, "0 41 41 41 own\n41\n");
    }
}

#[test]
fn a_program_that_takes_them_from_the_runtime_gets_what_is_installed() {
    let (program, rocm) = (program_of_hip_6(), tempfile::tempdir().unwrap());
    let with = |files: &[(&str, u32)]| {
        files
            .iter()
            .for_each(|&(name, number)| _ = fs::copy(provider(number), rocm.path().join(name)).unwrap());
        run(program.clone()).env("LAZYHIP_RUNTIME", rocm.path().join("libamdhip64.so.6")).succeed()
    };
    let nothing = with(&[]);
    assert_eq!(nothing.stdout, "801 0 1.5 16384 \n");
    assert_contains(nothing.stderr, &["hiprtcVersion is not supported", "Install libhiprtc.so.6"]);
    assert_eq!(with(&[("libamdhip64.so.6", 41)]).stdout, "0 41 1.5 16384 own\n");
    assert!(with(&[("libhiprtc.so.6", 42)]).stdout.starts_with("0 "));
    fs::remove_file(rocm.path().join("libamdhip64.so.6")).unwrap();
    assert_eq!(with(&[]).stdout, "0 42 1.5 16384 own\n");
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn a_program_of_amds_runtimes_gets_the_same_answers_as_without_lazyhip() {
    let rocm = tool("rocm-6.3");
    for runtime in ["/usr/lib/x86_64-linux-gnu/libamdhip64.so.5".into(), rocm.join("lib/libamdhip64.so.6")] {
        let program = build("program", &["-DHOST", "-DCALLER", "-Wl,--allow-shlib-undefined"], &[&runtime]);
        let direct = Command::new(&program).env("LD_LIBRARY_PATH", runtime.with_file_name("")).succeed();
        assert_eq!(run(program).env("ROCM_PATH", &rocm).succeed().stdout, direct.stdout);
    }
}

fn compiles(name: &str, flags: &[&str]) -> PathBuf {
    compile(name, c_compiler().arg(source("cli/tests/programs/compiles.c")).args(flags).arg("-ldl"))
}

fn at_run_time(job: &str, major: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command
        .args(["run", "--backend", "cpu", "--"])
        .arg(compiles("compiles", &[]))
        .arg(job)
        .env("LAZYHIP_ABI", major);
    command
}

#[test]
fn the_linker_is_libhiprtcs_or_else_says_once_what_to_install() {
    let rocm = tempfile::tempdir().unwrap();
    let link =
        || at_run_time("link", "7").env("LAZYHIP_RUNTIME", rocm.path().join("libamdhip64.so.7")).succeed();
    let without = link();
    assert_eq!((without.stdout.as_str(), without.stderr.lines().count()), ("", 1), "{without}");
    assert_contains(without.stderr, &["hipLinkCreate is not supported", "Install libhiprtc.so.7"]);
    fs::copy(compiles("linker.so", &["-shared", "-DLINKER"]), rocm.path().join("libhiprtc.so.7")).unwrap();
    assert_eq!(link().stdout, "device 0\ndevice 0\n");
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn amds_compiler_asks_lazyhip_for_the_target() {
    assert_eq!(at_run_time("compile", "6").env("ROCM_PATH", tool("rocm-6.3")).succeed().stdout, "42\n");
}
