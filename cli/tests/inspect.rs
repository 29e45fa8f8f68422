//! `lazyhip inspect`

use std::fs;
use std::path::Path;
use std::process::Command;

use lazyhip_fuzz::samples::{plain, prebuilt};
use lazyhip_object::gpu::Gpu;
use lazyhip_test_support::{Run, assert_in_order, compile, compilers, source};

const LAZYHIP: &str = env!("CARGO_BIN_EXE_lazyhip");

fn inspect(file: impl AsRef<Path>) -> Command {
    let mut command = Command::new(LAZYHIP);
    command.arg("inspect").arg(file.as_ref());
    command
}

fn file_with(contents: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    file
}

#[test]
fn a_code_object_lists_its_kernels() {
    let listing = inspect(file_with(&prebuilt("gfx1030.co")).path()).succeed().stdout;
    let parts = [
        "gfx1030: code object v4",
        "kernel lazyhip_add\n",
        "pointer at 0, pointer at 8",
        "wave32",
        "with or without",
    ];
    assert_in_order(&listing, &parts);
    assert!(!listing.contains("s_endpgm"));
}

#[test]
fn each_generation_is_disassembled_and_said_where_to_run() {
    let listing = |bytes: Vec<u8>| inspect(file_with(&bytes).path()).arg("--disassemble").succeed().stdout;
    for target in Gpu::names() {
        let listing = listing(prebuilt(&format!("{target}.co")));
        assert_in_order(
            &listing,
            &["with or without an AMD GPU", "code of lazyhip_add\n", "add_f32", "  s_endpgm\n"],
        );
        assert!(!listing.contains("only on") && !listing.contains("  ; "), "{listing}");
    }
    assert_in_order(&listing(prebuilt("gfx1010.co")), &["only on gfx1010", "not disassembled"]);
    assert_in_order(&listing(prebuilt("sm_60.ptx")), &["nvptx: PTX, "]);
}

#[test]
fn the_code_of_each_generation_is_translated() {
    let translate = |name| inspect(file_with(&prebuilt(name)).path()).arg("--ptx").run();
    for module in ["gfx1030.co", "gfx1201.co", "gfx90a.co"].map(translate) {
        assert_eq!(module.code(), Some(0));
        assert!(module.stdout.starts_with(".version "));
        assert_in_order(&module.stdout, &[".entry $_lazyhip_add(", "add.rn.f32", "ret;"]);
    }
    for other in ["gfx1010.co", "sm_60.ptx"].map(translate) {
        assert_eq!((other.code(), &*other.stdout), (Some(1), ""));
        assert_in_order(&other.stderr, &["no code that can be translated", "--offload-arch=gfx1030"]);
    }
}

#[test]
fn control_characters_in_names_are_escaped() {
    let mut bytes = prebuilt("gfx1030.co");
    while let Some(at) = bytes.windows(8).position(|window| window == b"lazyhip_") {
        bytes[at] = 0x1b;
    }
    let listing = inspect(file_with(&bytes).path()).arg("--disassemble").succeed().stdout;
    assert!(listing.contains(r"kernel \u{1b}azyhip_add") && !listing.contains('\x1b'), "{listing}");
}

#[test]
fn files_without_readable_code_are_refused_with_the_cause() {
    let (text, cut) = (file_with(b"int main() {}"), file_with(&prebuilt("gfx1030.co")[..500]));
    let huge = file_with(&[&b"__CLANG_OFFLOAD_BUNDLE__"[..], &[0xff; 8]].concat());
    for (file, cause) in [
        (Path::new("absent"), "No such file"),
        (Path::new("/dev/zero"), "not a regular file"),
        (Path::new("/bin/sh"), "no .hip_fatbin section"),
        (text.path(), "not an ELF file"),
        (cut.path(), "malformed"),
        (huge.path(), "bundle 1: too many bundle entries"),
    ] {
        let finished = inspect(file).run();
        assert_eq!((finished.code(), finished.stdout.as_str()), (Some(1), ""));
        assert_in_order(&finished.stderr, &["lazyhip: ", file.to_str().unwrap(), cause]);
    }
}

#[test]
fn a_bad_entry_does_not_hide_the_next_bundle() {
    let bundle = |target: &str, code: &[u8]| plain(&[(&format!("hipv4-amdgcn-amd-amdhsa--{target}"), code)]);
    let file =
        file_with(&[bundle("gfx1030", b"rubbish"), bundle("gfx1010", &prebuilt("gfx1010.co"))].concat());
    let finished = inspect(file.path()).run();
    assert_in_order(
        &finished.stdout,
        &["gfx1030: not ", "bundle 2", "only on gfx1010", "--offload-arch=gfx1030"],
    );
    assert!(
        finished.code() == Some(1) && finished.stderr.contains("1 code object could not be read"),
        "{finished}"
    );
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        inspect(source("kernels/prebuilt/gfx1030.co")).arg("--disassemble").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
#[ignore = "needs hipcc"]
fn an_executable_lists_each_target() {
    let mut hipcc = compilers::hipcc(&["gfx1030", "gfx90a:xnack-"]);
    let program = compile("inspected", hipcc.arg("-O2").arg(source("cli/tests/programs/inspected.hip")));
    assert_in_order(
        &inspect(program).succeed().stdout,
        &[
            "bundle 1: ",
            "\ngfx1030: code object v4",
            "kernel void scale<float>(float*, float)\n    symbol     _Z5scaleIfEvPT_S0_\n",
            "arguments  pointer at 0, 4 bytes at 8\n",
            "512 bytes of LDS",
            "up to 128 threads, wave32\n    runs       with or without an AMD GPU\n",
            "kernel sample()",
            "arguments  none",
            "only on an AMD GPU: ",
            "image",
            "variable table: 24 bytes",
            "\ngfx90a:xnack-: code object v4",
            "wave64",
        ],
    );
}
