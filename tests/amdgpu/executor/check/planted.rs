//! Each bug of `planted.h`, and each barrier that is deleted from the benchmark kernels, is found at its line.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use lazyhip_cpu::Launch;
use lazyhip_cpu::check::{Event, Finding, Location, Problem};
use lazyhip_object::code_object::CodeObject;
use lazyhip_test_support::compilers::Toolchain;
use lazyhip_test_support::{compile, output_folder, source};

use super::{partly_written, report_of};
use crate::device::{Device, launch};

const PLANTED: &str = "tests/amdgpu/executor/check/planted.h";
const PARTS: [&str; 3] = ["planted/memory.h", "planted/races.h", "planted/waiting.h"];
const BENCHMARKS: &str = "benches/kernels/kernels.h";
const BARRIER: &str = "__syncthreads();";
/// As in `planted.h`.
const N: usize = 1024;

macro_rules! builds {
    ($($name:ident: $target:literal $flags:expr;)*) => {$(
        #[test]
        #[ignore = "needs clang-19 and HIP's headers"]
        fn $name() {
            let object = build(stringify!($name), $target, &$flags);
            let failures = [PARTS.map(|part| planted_bugs(part, &object)).concat(), deleted_barriers(&object)].concat();
            assert!(failures.is_empty(), "{}", failures.join("\n"));
        }
    )*};
}

builds! {
    gfx1030_o0: "gfx1030" ["-O0"];
    gfx1030_o3: "gfx1030" ["-O3"];
    gfx1100_o0: "gfx1100" ["-O0"];
    gfx1100_o3: "gfx1100" ["-O3"];
    gfx942_o0: "gfx942" ["-O0"];
    gfx942_o3: "gfx942" ["-O3"];
    gfx90a_o3: "gfx90a" ["-O3"];
    gfx1201_o3: "gfx1201" ["-O3"];
    gfx1100_wave64_o3: "gfx1100" ["-O3", "-mwavefrontsize64"];
}

/// A benchmark kernel that has barriers, as it is or without one of them.
struct Variant {
    name: String,
    text: String,
    /// Of the deleted barrier, in the benchmarks' file.
    line: Option<u32>,
}

fn variants() -> Vec<Variant> {
    let (file, mut variants) = (fs::read_to_string(source(BENCHMARKS)).unwrap(), Vec::new());
    let line_of = |at: usize| file[..at].matches('\n').count() as u32 + 1;
    for (start, head) in file.match_indices("__global__ void ") {
        let text = &file[start..][..file[start..].find("\n}").unwrap() + 2];
        let name = text[head.len()..].split('(').next().unwrap();
        let barriers = text.match_indices(BARRIER).map(|(at, _)| Some(at));
        for deleted in barriers.chain(text.contains(BARRIER).then_some(None)) {
            let mut text = text.to_owned();
            deleted.into_iter().for_each(|at| text.replace_range(at..at + BARRIER.len(), ""));
            let line = deleted.map(|at| line_of(start + at));
            let variant = format!("{name}_without_{}", line.unwrap_or(0));
            let text = format!(
                "#line {} \"kernels.h\"\nextern \"C\" {}\n",
                line_of(start),
                text.replacen(name, &variant, 1)
            );
            variants.push(Variant { name: variant, text, line });
        }
    }
    variants
}

fn build(name: &str, target: &str, flags: &[&str]) -> Vec<u8> {
    let benchmarks = fs::read_to_string(source(BENCHMARKS)).unwrap();
    let mut text =
        format!("#include {:?}\n#include {:?}\n", source(PLANTED), source("benches/kernels/either_api.h"));
    benchmarks
        .lines()
        .filter(|line| line.starts_with("constexpr"))
        .for_each(|line| writeln!(text, "{line}").unwrap());
    text.extend(variants().into_iter().map(|variant| variant.text));
    let file = output_folder("planted").join(format!("{name}.hip"));
    fs::write(&file, text).unwrap();
    let mut clang = Toolchain::Clang19.for_program(&[target]);
    clang
        .args(["--cuda-device-only", "--no-gpu-bundle-output", "-std=c++17", "-gline-tables-only", "-w"])
        .args(flags);
    fs::read(compile("planted.co", clang.arg("-I").arg(source("tests/support/c")).arg(file))).unwrap()
}

/// The innermost line of `file` that led to an event, or 0.
fn line_in(file: &str, object: &CodeObject, event: &Event) -> u32 {
    let mut frames = [event.place.offset]
        .into_iter()
        .chain(event.place.callers.clone())
        .flat_map(|at| object.frames_at(at));
    frames.find(|frame| frame.file.ends_with(file)).map_or(0, |frame| frame.line as u32)
}

fn kind(finding: &Finding) -> &'static str {
    match finding.problem {
        Problem::OutOfBounds(_) => "bounds",
        Problem::Unwritten(_) => "unwritten",
        Problem::Race(Location::Shared { .. }) => "shared_race",
        Problem::Race(Location::Global(_)) => "race",
        Problem::SkippedBarrier => "barrier",
        Problem::MissingWait(_) => "wait",
    }
}

/// The kinds and lines of the findings. What a racing read sees depends on the order of the waves, so it may be unwritten.
fn places(file: &str, object: &CodeObject, findings: &[Finding]) -> BTreeSet<(&'static str, u32)> {
    let has_race = findings.iter().any(|finding| matches!(finding.problem, Problem::Race(_)));
    let mut places = BTreeSet::new();
    for finding in findings {
        let is_unwritten = matches!(finding.problem, Problem::Unwritten(_));
        let events = [Some(&finding.event), finding.other.as_ref().filter(|_| !is_unwritten)];
        let lines = events.into_iter().flatten().map(|event| (kind(finding), line_in(file, object, event)));
        places.extend(lines.filter(|_| !(has_race && is_unwritten)));
    }
    places
}

/// Each kernel of a part of `planted.h`, with the kinds and lines that it is to get.
fn expectations(text: &str) -> Vec<(String, BTreeSet<(&str, u32)>)> {
    let (mut kernels, mut kind) = (Vec::new(), "");
    for (number, line) in (1..).zip(text.lines()) {
        if let Some((form @ ("PLANTED" | "CLEAN"), rest)) = line.split_once('(') {
            let name;
            (kind, name) = rest.trim_end_matches(") {").split_once(", ").unwrap();
            let twins = ["clean", "bug"].into_iter().take(if form == "PLANTED" { 2 } else { 1 });
            kernels.extend(twins.map(|twin| (format!("{name}_{twin}"), BTreeSet::new())));
        } else if line.ends_with("// here") {
            kernels.last_mut().unwrap().1.insert((kind, number));
        }
    }
    assert!(kernels.iter().all(|(name, places)| places.is_empty() == name.ends_with("_clean")));
    kernels
}

fn planted_bugs(part: &str, object: &[u8]) -> Vec<String> {
    let (text, mut failures) =
        (fs::read_to_string(source(PLANTED).with_file_name(part)).unwrap(), Vec::new());
    let kernels = expectations(&text);
    assert!(kernels.len() > 10);
    for (name, expected) in kernels {
        let device = Device::checked();
        let module = device.module(object);
        let [out, blank, almost] =
            [0, 0, 4 * N as u64 - 1].map(|written| partly_written(&device, N, written));
        let (numbers, zeros, bytes, freed) =
            (device.buffer(0..N as u32), device.zeros(N), device.zeros(N / 4), device.zeros(N));
        device.space.remove(bytes.address(), N as u64);
        device.space.remove(freed.address(), 4 * N as u64);
        // SAFETY: the buffer is longer, and outlasts the launch.
        unsafe { device.space.insert(bytes.address(), N as u64 - 1) };
        let memory = [&out, &blank, &numbers, &zeros, &bytes, &almost, &freed].map(|buffer| buffer.address());
        let launch = Launch { cooperative: true, ..launch(8, 128, &memory) };
        let found =
            places(part, module.object(), &report_of(&module.kernel(&name).unwrap(), launch).findings);
        if found != expected {
            failures.push(format!("{name}: found {found:?}, expected {expected:?}"));
        }
    }
    failures
}

fn deleted_barriers(object: &[u8]) -> Vec<String> {
    let (device, variants, mut failures) = (Device::checked(), variants(), Vec::new());
    let module = device.module(object);
    assert!(variants.iter().filter(|variant| variant.line.is_some()).count() >= 9);
    for Variant { name, line, .. } in variants {
        let [out, a, b] = [(); 3].map(|()| device.buffer((0..4096).map(|index| 67 * index)));
        let (out, a, b) = (out.address(), a.address(), b.address());
        let (block, work_items, arguments) = match name.split("_without").next().unwrap() {
            "transpose" => ([32, 8, 1], [64, 16, 1], vec![out, a, 64]),
            "matmul_tiled" => ([16, 16, 1], [32, 32, 1], vec![out, a, b, 32]),
            "nbody" => ([256, 1, 1], [256, 1, 1], vec![out, a, 512]),
            "scan" => ([256, 1, 1], [512, 1, 1], vec![out, a]),
            _ => ([256, 1, 1], [512, 1, 1], vec![out, a, 1024]),
        };
        let report = report_of(
            &module.kernel(&name).unwrap(),
            Launch { block, work_items, ..launch(1, 1, &arguments) },
        );
        let found = places("kernels.h", module.object(), &report.findings);
        let is_right = match line {
            None => found.is_empty(),
            // The barrier stood between the two accesses, or at the end of the loop that has them.
            Some(line) => {
                let is_close = |&(kind, at): &(&str, u32)| kind == "shared_race" && at.abs_diff(line) <= 9;
                found.len() > 1 && found.iter().all(is_close)
            }
        };
        if !is_right {
            failures.push(format!("{name}: found {found:?}"));
        }
    }
    failures
}
