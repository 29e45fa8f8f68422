//! Slips on the command line, unusual paths, and folders that someone else got to first.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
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

fn private_folder() -> tempfile::TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
}

/// The stand-ins and the library that a program gets, when the cache is to be under `cache`.
fn mapped_files(cache: &Path) -> Vec<PathBuf> {
    let maps =
        lazyhip().args(["run", "cat", "/proc/self/maps"]).env("XDG_CACHE_HOME", cache).succeed().stdout;
    let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let files = files.filter(|file| file.contains("/libamdhip64.so") || file.ends_with("/liblazyhip.so"));
    let files: Vec<_> = files.map(PathBuf::from).collect();
    assert!(files.len() >= 5, "{maps}");
    files
}

/// Has `open_up` hand over each folder in turn, from those that hold the files to the cache itself.
fn assert_nothing_is_loaded_after(open_up: impl Fn(&Path)) {
    for (name, height) in
        [("libamdhip64.so.7", 1), ("liblazyhip.so", 1), ("liblazyhip.so", 2), ("liblazyhip.so", 3)]
    {
        let cache = private_folder();
        let file = mapped_files(cache.path()).into_iter().find(|file| file.ends_with(name)).unwrap();
        let folder = file.ancestors().nth(height).unwrap();
        assert!(folder.starts_with(cache.path().canonicalize().unwrap()), "{file:?}");
        open_up(folder);
        let files = mapped_files(cache.path());
        assert!(!files.iter().any(|file| file.starts_with(folder)), "{folder:?}: {files:?}");
    }
}

#[test]
fn nothing_is_loaded_from_a_folder_that_others_can_write_to() {
    for mode in [0o770, 0o707] {
        assert_nothing_is_loaded_after(|folder| {
            fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap()
        });
    }
}

#[test]
#[ignore = "needs root"]
fn as_root_nothing_is_loaded_from_another_users_folder() {
    assert_nothing_is_loaded_after(|folder| chown(folder, Some(65534), None).unwrap());
}

#[test]
fn a_careless_umask_opens_nothing_to_others() {
    let cache = private_folder();
    let script = r#"umask 0; exec "$0" run --leaks sh -c 'stat -c %a "${LAZYHIP_VERDICT_FILE%/*}"'"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(lazyhip().get_program()).env("XDG_CACHE_HOME", cache.path());
    assert_eq!(shell.succeed().stdout, "700\n");
    for file in mapped_files(cache.path()) {
        let modes: Vec<_> =
            file.ancestors().take(3).map(|it| it.metadata().unwrap().mode() & 0o777).collect();
        assert_eq!(modes, [0o500, 0o700, 0o700], "{file:?}");
    }
}
