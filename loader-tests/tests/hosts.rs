//! The library as C and C++ programs meet it: the header, the examples, and what it needs at load time.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use lazyhip_loader::fakes::Fake;
use lazyhip_test_support::{Run, c_compiler, compile, cpp_compiler, library, source};
use object::read::elf::{Dyn, ElfFile64};
use object::{LittleEndian, elf};

/// Links the library as an installed one is linked, under its SONAME.
fn linked(name: &str, compiler: &mut Command) -> Command {
    let soname = dynamic_strings(elf::DT_SONAME).pop().unwrap();
    let installed = lazyhip_embed::unpack_file(&soname, &fs::read(library()).unwrap()).unwrap();
    let mut program = Command::new(compile(name, compiler.arg("-pedantic-errors").arg(&installed)));
    program.env("LD_LIBRARY_PATH", installed.parent().unwrap());
    program
}

fn dynamic_strings(tag: elf::DynamicTag) -> Vec<String> {
    let bytes = fs::read(library()).unwrap();
    let sections = *ElfFile64::<LittleEndian>::parse(&*bytes).unwrap().elf_section_table();
    let (entries, strings) = sections.dynamic(LittleEndian, &*bytes).unwrap().unwrap();
    let strings = sections.strings(LittleEndian, &*bytes, strings).unwrap();
    let tagged = entries.iter().filter(|entry| entry.d_tag(LittleEndian) == tag);
    tagged
        .map(|entry| String::from_utf8_lossy(entry.string(LittleEndian, strings).unwrap()).into_owned())
        .collect()
}

#[test]
fn the_library_needs_only_the_c_runtime() {
    let needs = dynamic_strings(elf::DT_NEEDED);
    let c_runtime = ["libc.so.", "libm.so.", "libdl.so.", "libpthread.so.", "librt.so.", "ld-linux"];
    assert!(needs.contains(&"libc.so.6".to_owned()), "{needs:?}");
    assert!(needs.iter().all(|need| c_runtime.iter().any(|part| need.starts_with(part))), "{needs:?}");
}

fn dlopen_host() -> PathBuf {
    let example = source("examples/dlopen_host.c");
    compile("dlopen_host", c_compiler().args(["-std=c99", "-pedantic-errors"]).arg(example).arg("-ldl"))
}

#[test]
fn the_c_example_starts_late_and_adds() {
    let finished = Command::new(dlopen_host()).arg(library()).succeed();
    assert_eq!(finished.stdout, "starts after dlopen: 0\nsums: 11 22 33\nstarts after the first call: 1\n");
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_misspelt_backend_is_explained_to_the_host() {
    let finished = Command::new(dlopen_host()).arg(library()).env("LAZYHIP_BACKEND", "cpuu").run();
    assert!(
        finished.code() == Some(1) && finished.stderr.contains("LAZYHIP_BACKEND holds \"cpuu\""),
        "{finished}"
    );
}

#[test]
fn the_cpp_example_sums_on_the_device() {
    let mut host =
        linked("linked_host", cpp_compiler().arg("-std=c++11").arg(source("examples/cmake/linked_host.cpp")));
    assert_eq!(host.succeed().stdout, "1 to 1000000: 500000500000\n2 to 4: 9\n");
}

/// Each group of tests/c/api.c, on whatever the machine has and on a fake that checks every range.
macro_rules! api_groups {
    ($($group:ident)*) => {$(
        #[test]
        fn $group() {
            let mut host = linked("api", c_compiler().arg("-std=c99").arg(source("loader-tests/tests/c/api.c")));
            host.arg(stringify!($group)).succeed();
            host.env("LAZYHIP_BACKEND", "amd").env("LAZYHIP_RUNTIME", Fake::hip(7).unpack().unwrap());
            host.env("FAKE_MEMORY", (1 << 29).to_string()).succeed();
        }
    )*};
}

api_groups! {
    any_length_and_alignment long_arrays in_place bad_arguments stale_buffers shutdown_and_restart reports other_struct_sizes
}
