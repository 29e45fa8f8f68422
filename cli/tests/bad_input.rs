//! What people type: slips on the command line, and unusual paths.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use lazyhip_test_support::{Run, c_compiler, compile, source};

fn lazyhip() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command.env("LAZYHIP_BACKEND", "cpu");
    command
}

#[test]
fn a_misspelt_word_is_refused_with_the_right_one_before_anything_runs() {
    for (line, advice) in [
        ("docter", "'doctor'"),
        ("run --sumary echo ran", "'--summary'"),
        ("run --leaks --forbid_init -- echo ran", "'--forbid-init'"),
        ("run --backends=cpu echo ran", "'--backend'"),
        ("run -leaks echo ran", "unexpected argument '-l'"),
        ("run --trace -- echo ran", "a value is required for '--trace <FILE>'"),
        ("--leaks run echo ran", "'run --leaks'"),
        ("inspect --dissasemble file", "'--disassemble'"),
        ("doctor --jsno", "'--json'"),
        ("bench --round 1", "'--rounds'"),
    ] {
        let finished = lazyhip().args(line.split(' ')).run();
        assert_eq!((finished.code(), finished.stdout.as_str()), (Some(2), ""), "{finished}");
        assert!(finished.stderr.contains(advice), "{finished}");
    }
}

#[test]
fn every_command_takes_paths_with_spaces_and_accents() {
    let client = compile(
        "client",
        c_compiler().arg(source("cli/tests/programs/client.c")).args(["-std=gnu11", "-ldl"]),
    );
    // The second is in Latin-1.
    for name in ["l'été à Orléans".as_bytes(), b"\xe9t\xe9 2"].map(OsStr::from_bytes) {
        let folder = tempfile::Builder::new().prefix(name).tempdir().unwrap();
        let [program, code, trace] =
            ["exe", "co", "json"].map(|kind| folder.path().join(name).with_extension(kind));
        fs::copy(&client, &program).unwrap();
        fs::copy(source("kernels/prebuilt/gfx1030.co"), &code).unwrap();
        let inside = |subcommand| {
            let mut command = lazyhip();
            command
                .arg(subcommand)
                .current_dir(&folder)
                .env("HOME", folder.path())
                .env("TMPDIR", folder.path());
            command
        };

        inside("run").args(["--leaks", "--trace"]).arg(&trace).arg(&program).arg("libamdhip64.so").succeed();
        assert!(String::from_utf8_lossy(&fs::read(&trace).unwrap()).contains("hipMalloc"));
        assert!(inside("inspect").arg(&code).succeed().stdout.contains("kernel lazyhip_add"));
        assert!(inside("doctor").arg(&program).succeed().stdout.contains("loads no HIP runtime at start"));
    }
}

#[test]
fn a_reader_that_leaves_early_does_not_turn_a_failure_into_a_success() {
    for line in ["doctor", "doctor --json", "bench --rounds=1 --elements=1"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = lazyhip();
        command.env("LAZYHIP_RUNTIME", "/absent").env("LAZYHIP_FAIL", "hipGraphLaunch:1");
        let output = command.args(line.split(' ')).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert!(!String::from_utf8_lossy(&output.stderr).contains("pipe"), "{output:?}");
    }
}
