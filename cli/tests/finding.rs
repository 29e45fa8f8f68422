//! Which of AMD's runtimes a program gets under `lazyhip run`, which version applies, and what that runtime is told.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use lazyhip_test_support::{
    AssertOutput, Run, assert_contains, c_compiler, compile, output_folder, source, standing_in, tool,
};

fn run(backends: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.args(["run", "--backend", backends, "--"]);
    command
}

fn compiler_of(file: &str) -> Command {
    let mut compiler = c_compiler();
    compiler.arg("-std=gnu11").arg(source("cli/tests/programs/finding").join(file));
    compiler
}

/// A runtime whose file and SONAME are `name`. Only its newest version node tells its minor version.
fn runtime(name: &str, [major, minor]: [u32; 2], node: &str) -> PathBuf {
    let script = tempfile::NamedTempFile::new_in(output_folder("finding")).unwrap();
    fs::write(&script, format!("hip_4.2 {{ global: *; }}; hip_{node} {{ hipNewest; }};")).unwrap();
    let path = output_folder("finding").join(node);
    script.persist(&path).unwrap();
    let mut compiler = compiler_of("runtime.c");
    compiler.arg(format!("-DVERSION={}", major * 10_000_000 + minor * 100_000 + 99));
    compile(
        name,
        compiler.args(["-shared", &format!("-Wl,-soname,{name},--version-script={}", path.display())]),
    )
}

fn hip_5_7(name: &str) -> PathBuf {
    runtime(name, [5, 7], "5.6")
}

fn hip_7() -> PathBuf {
    runtime("libamdhip64.so.7", [7, 2], "7.2")
}

/// `version.c` as a program or a plugin, with a `RUNPATH` that leads to `beside`.
fn client(name: &str, beside: Option<&Path>, is_linked: bool) -> PathBuf {
    let mut compiler = compiler_of("version.c");
    compiler.args(name.contains("plugin").then_some("-shared")).arg("-ldl");
    if let Some(file) = beside {
        compiler.arg(format!("-Wl,--enable-new-dtags,-rpath,{}", file.parent().unwrap().display()));
        compiler.args([OsStr::new("-DLINKED"), file.as_ref()].into_iter().filter(|_| is_linked));
    }
    compile(name, &mut compiler)
}

fn opener() -> PathBuf {
    client("opener", None, false)
}

#[test]
fn each_way_of_reaching_a_runtime_gives_that_file_and_its_version() {
    for name in ["libamdhip64.so.5", "libamdhip64.so", "libamdhip64-1a2b3c.so"] {
        let file = hip_5_7(name);
        let shipped = tempfile::Builder::new().prefix("my app").tempdir().unwrap();
        fs::copy(&file, shipped.path().join(name)).unwrap();
        fs::copy(opener(), shipped.path().join("opener")).unwrap();
        let built = |kind, is_linked| client(kind, Some(&file), is_linked);
        let ways: [&[PathBuf]; 6] = [
            &[built("program", true)],
            &[built("program", false), name.into()],
            &[opener(), built("plugin.so", true)],
            &[opener(), built("plugin.so", false), name.into()],
            &[opener(), "/nonexistent/libamdhip64.so.6".into(), file.clone()],
            &[shipped.path().join("opener"), Path::new("$ORIGIN").join(name)],
        ];
        for way in ways {
            // lazyhip's own version has no patch number.
            for (backend, expected) in [("cpu", "HIP 5.7.0\n"), ("amd", "init\nHIP 5.7.99\n")] {
                assert_eq!(run(backend).args(way).succeed().stdout, expected, "{way:?}");
            }
        }
    }
}

#[test]
fn the_name_that_is_opened_gives_the_major_version() {
    for major in [5, 6, 7] {
        let name = format!("libamdhip64.so.{major}");
        for command in [run("cpu").arg(opener()), &mut standing_in(opener(), "cpu")] {
            command.arg(&name).succeed().assert_stdout_has(&[&format!("HIP {major}.")]);
        }
    }
}

#[test]
fn a_program_that_tries_each_version_reaches_the_installed_one() {
    let installed = hip_5_7("libamdhip64.so.5");
    let prober = client("program", Some(&installed), false);
    let tries = |backend| {
        let mut command = run(backend);
        command.arg(&prober).args(["libamdhip64.so.6", "libamdhip64.so.5"]).succeed().stdout
    };
    assert_eq!(tries("amd"), "init\nHIP 5.7.99\n");
    assert!(tries("cpu").starts_with("HIP 6."));
}

#[test]
fn any_other_dlopen_still_searches_its_callers_runpath() {
    let program = client("program", Some(&client("plugin.so", None, false)), false);
    run("cpu").arg(program).args(["plugin.so", "libamdhip64.so.7"]).succeed().assert_stdout_has(&["HIP 7."]);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn real_runtimes_tell_their_versions_under_a_bare_name() {
    let debians = PathBuf::from("/usr/lib/x86_64-linux-gnu/libamdhip64.so.5");
    for (real, expected) in [(debians, "HIP 5.2.0\n"), (tool("rocm-6.3/lib/libamdhip64.so.6"), "HIP 6.3.0\n")]
    {
        let wheel = tempfile::tempdir().unwrap();
        let bare = wheel.path().join("libamdhip64.so");
        fs::copy(real, &bare).unwrap();
        run("cpu").arg(opener()).arg(bare).succeed().assert_prints_only(expected);
    }
}

fn registering(runtime: &Path, backends: &str, job: &str) -> Command {
    let program = compile("registers", &mut compiler_of("registers.c"));
    let mut command = run(backends);
    command.arg(program).arg(job).env("LAZYHIP_RUNTIME", runtime);
    command
}

#[test]
fn registrations_reach_the_runtime_before_it_starts() {
    registering(&hip_7(), "amd", "").succeed().assert_prints_only("main\nbinary\nkernel\ninit\n");
}

#[test]
fn a_managed_variable_starts_only_a_runtime_that_would_start_itself() {
    let (early, late) = ("binary\nkernel\ninit\nmanaged\nmain\n", "binary\nkernel\nmanaged\nmain\ninit\n");
    let with = |runtime: &Path| registering(runtime, "amd", "managed");
    with(&hip_7()).succeed().assert_prints_only(late);
    with(&hip_7()).env("HIP_ENABLE_DEFERRED_LOADING", "0").succeed().assert_prints_only(early);
    with(&hip_5_7("libamdhip64.so.5")).succeed().assert_prints_only(early);
    let closed = registering(&hip_7(), "amd", "managed, close").succeed();
    closed.assert_prints_only("binary\nkernel\nmanaged\nunregister\n");
}

#[test]
fn a_managed_variable_stays_where_it_is_when_the_runtime_has_no_device() {
    for runtime in [hip_7(), hip_5_7("libamdhip64.so.5")] {
        registering(&runtime, "amd,cpu", "managed, own").env("NO_DEVICE", "1").succeed();
    }
}

#[test]
fn code_that_only_amds_runtime_can_use_is_named() {
    for (job, words) in
        [("kpack", "the program keeps its device code in a separate kpack"), ("spirv", "SPIR-V")]
    {
        let finished = registering(&hip_7(), "cpu", job).succeed();
        finished.assert_stdout_has(&["status 209"]);
        assert_contains(finished.stderr, &[words]);
    }
}

/// Runs a script under lazyhip, in which `opener` is `version.c`.
fn script(text: &str) -> Command {
    let mut command = run("cpu");
    command.args(["sh", "-ec", text]).env("opener", opener()).env_remove("LD_LIBRARY_PATH");
    command
}

#[test]
fn a_client_that_looks_for_the_file_first_finds_one() {
    let in_rocm = r#"test -f "$ROCM_PATH/lib/libamdhip64.so"; "$opener" "$ROCM_PATH/lib/libamdhip64.so""#;
    let on_path = r#"file=${LD_LIBRARY_PATH#/first:}/libamdhip64.so; test -f "$file"; "$opener" "$file""#;
    let nested = format!("{} run sh -ec '{in_rocm}'", env!("CARGO_BIN_EXE_lazyhip"));
    for command in [
        script(in_rocm).env("ROCM_PATH", "/nonexistent"),
        script(&nested).env("ROCM_PATH", "/nonexistent"),
        &mut script(on_path),
        script(on_path).env("LD_LIBRARY_PATH", "/first"),
    ] {
        command.env("LAZYHIP_ABI", "6.1").succeed().assert_prints_only("HIP 6.1.0\n");
    }
}

#[test]
fn the_rest_of_an_installed_rocm_stays_within_reach() {
    let rocm = tempfile::Builder::new().prefix("my rocm").tempdir().unwrap();
    for file in ["lib/libamd_comgr.so", "bin/hipcc", ".info/version"].map(|file| rocm.path().join(file)) {
        fs::create_dir(file.parent().unwrap()).unwrap();
        fs::write(&file, file.file_name().unwrap().as_encoded_bytes()).unwrap();
    }
    let read =
        || script(r#"cd "$ROCM_PATH"; test -f lib/libamdhip64.so; cat lib/libamd_comgr.so bin/* .info/*"#);
    read().env("ROCM_PATH", rocm.path()).succeed().assert_prints_only("libamd_comgr.sohipccversion");

    // Under `ROCM_PATH`, Debian's clang no longer looks for the device libraries in its own folder.
    for version in [9, 21] {
        let folder = rocm.path().join(format!("lib/llvm-{version}/lib/clang/{version}/amdgcn"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("bitcode"), version.to_string()).unwrap();
    }
    script(r#"cat "$ROCM_PATH/amdgcn/bitcode""#)
        .env("ROCM_PATH", rocm.path())
        .succeed()
        .assert_prints_only("21");

    // A linker must find AMD's runtime under that name, where there is one.
    let real = hip_7();
    fs::copy(&real, rocm.path().join("lib/libamdhip64.so.7")).unwrap();
    let mut compare = script(r#"cmp "$ROCM_PATH/lib/libamdhip64.so" "$real""#);
    compare
        .env("ROCM_PATH", rocm.path())
        .env("LD_LIBRARY_PATH", rocm.path().join("lib"))
        .env("real", &real)
        .succeed();

    fs::copy(real, rocm.path().join("lib/libamdhip64.so")).unwrap();
    for left_alone in [rocm.path(), "relative".as_ref()] {
        let mut print = script("printenv ROCM_PATH");
        print
            .env("ROCM_PATH", left_alone)
            .succeed()
            .assert_prints_only(&format!("{}\n", left_alone.display()));
    }
}
