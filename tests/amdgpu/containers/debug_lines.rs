//! Source lines, against those that LLVM finds in the same file.

use std::fs;

use lazyhip_fuzz::damage::with_damage;
use lazyhip_object::code_object::{CodeObject, SymbolKind};
use lazyhip_test_support::compilers::{self, Toolchain};
use lazyhip_test_support::{Run, compile, source};

fn built(flags: &[&str]) -> std::path::PathBuf {
    let mut clang = compilers::freestanding_hip_clang(&["gfx1030"]);
    clang.args(["-c", "--cuda-device-only", "--no-gpu-bundle-output"]).args(flags);
    compile("inlined.co", clang.arg(source("tests/amdgpu/containers/inlined.hip")))
}

fn instructions(object: &CodeObject) -> Vec<u64> {
    let functions = object.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
    functions.flat_map(|function| function.range().step_by(4)).collect()
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn every_instruction_has_the_lines_that_llvm_gives_it() {
    let builds: [&[&str]; 4] = [
        &["-O0", "-g"],
        &["-O2", "-gdwarf-4"],
        &["-O2", "-gline-tables-only"],
        &["-O2", "-g", "-Xoffload-linker", "--compress-debug-sections=zlib"],
    ];
    for flags in builds {
        let file = built(flags);
        let object = CodeObject::parse(fs::read(&file).unwrap()).unwrap();
        let addresses = instructions(&object);
        let mut symbolizer = Toolchain::Clang19.program("llvm-symbolizer");
        symbolizer.args(["--functions=none", "--obj"]).arg(&file).args(addresses.iter().map(u64::to_string));
        let expected = symbolizer.succeed().stdout;
        assert_eq!(expected.split_terminator("\n\n").count(), addresses.len());
        for (&address, expected) in addresses.iter().zip(expected.split_terminator("\n\n")) {
            let frames = object.frames_at(address);
            let lines: Vec<_> =
                frames.iter().map(|it| format!("{}:{}:{}", it.file, it.line, it.column)).collect();
            assert_eq!(lines.join("\n"), expected, "{address:#x} with {flags:?}");
        }
    }
}

#[test]
#[ignore = "needs clang-19"]
fn inlined_functions_are_named_from_the_inside_out() {
    let object = CodeObject::parse(fs::read(built(&["-O2", "-g"])).unwrap()).unwrap();
    let names = |address| Vec::from_iter(object.frames_at(address).into_iter().map(|frame| frame.function));
    let expected =
        ["Row<float>::sum(int) const", "total_into(Row<float>, float*, int)", "first(float*, float*, int)"];
    assert!(instructions(&object).into_iter().any(|address| names(address) == expected));

    let bare = CodeObject::parse(fs::read(built(&["-O2"])).unwrap()).unwrap();
    assert!(instructions(&bare).into_iter().all(|address| bare.frames_at(address).is_empty()));
}

#[test]
#[ignore = "needs clang-19"]
fn damaged_debug_information_only_loses_lines() {
    let sound = fs::read(built(&["-O2", "-g"])).unwrap();
    let addresses =
        Vec::from_iter(instructions(&CodeObject::copy_of(&sound).unwrap()).into_iter().step_by(16));
    let lines = |bytes: &[u8]| {
        let object = CodeObject::copy_of(bytes).ok()?;
        Some(Vec::from_iter(addresses.iter().map(|&address| object.frames_at(address))))
    };
    let expected = lines(&sound);
    let changed = with_damage(&sound, 5000, |bytes| lines(bytes).is_none() || lines(bytes) == expected);
    assert!(changed > 100, "the damage reached the debug information only {changed} times");
}
