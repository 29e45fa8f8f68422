//! Which programs are built for which machines, and how. Compiling takes most of the time, so CI runs a selection.

use std::env;

use lazyhip_test_support::compilers::Toolchain;

use crate::toolchain::*;
use crate::{Job, Kind};

/// How much is run for a machine. Each depth includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Generated kernels and calls: enough for a target whose instructions another machine covers.
    Sample,
    /// Also the services, the faults and the families of [`UNLIKE_WITHIN_A_GENERATION`]: enough for a target whose
    /// arithmetic a close relative covers.
    Partial,
    /// Every instruction case and every program, optimised, and generated kernels unoptimised too.
    Usual,
    /// Every C source at both ends of optimisation, and by the newest compiler.
    Full,
}

/// What CI runs besides [`gfx10_3_jobs`].
const MACHINES: &[(&str, Depth)] = &[
    // RDNA 2
    ("gfx1030_wave64", Depth::Sample),
    // RDNA 3
    ("gfx1100", Depth::Usual),
    ("gfx1100_wave64", Depth::Sample),
    ("gfx1151", Depth::Sample),
    ("gfx11-generic", Depth::Sample),
    // RDNA 4
    ("gfx1201", Depth::Usual),
    ("gfx1201_wave64", Depth::Sample),
    ("gfx12-generic", Depth::Sample),
    // GCN 5 and CDNA
    ("gfx906", Depth::Sample),
    ("gfx9-generic", Depth::Sample),
    ("gfx908", Depth::Sample),
    ("gfx90a", Depth::Partial),
    ("gfx942", Depth::Usual),
    ("gfx9-4-generic", Depth::Sample),
    ("gfx950", Depth::Partial),
];

/// Each has matrix instructions or layouts of its own.
const MATRIX_MACHINES: [&str; 8] =
    ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1100_wave64", "gfx1201", "gfx1201_wave64"];

/// The families in assembly, each with the beginnings of the names of the targets that it is for.
const IN_ASSEMBLY: &[(&str, &[&str])] = &[
    ("vector_integer", &["gfx"]),
    ("vector_float", &["gfx"]),
    ("compare", &["gfx"]),
    ("packed", &["gfx"]),
    ("lanes", &["gfx"]),
    ("scalar", &["gfx"]),
    ("memory", &["gfx"]),
    ("atomics", &["gfx"]),
    ("rdna3", &["gfx11", "gfx12"]),
    ("scalar_float", &["gfx115", "gfx12"]),
    ("rdna4", &["gfx12"]),
    ("gfx9", &["gfx9"]),
    ("modes", &["gfx9", "gfx11", "gfx12"]),
];

/// The families in assembly that have many cases for single targets.
const UNLIKE_WITHIN_A_GENERATION: [&str; 3] = ["gfx9", "modes", "lanes"];

const FEATURES: Kind = Kind::Program("features", &[]);
const CALLS: Kind = Kind::Family("c_calls", &[]);
const IN_C: [Kind; 7] = [
    Kind::Family("c_integer", &[]),
    Kind::Family("c_float", &[]),
    Kind::Family("c_flushed", &["-fgpu-flush-denormals-to-zero"]),
    Kind::Family("c_math", &[]),
    CALLS,
    Kind::Random(1),
    FEATURES,
];

/// The builds that between them cover two compilers, both ends of optimisation and every code object version.
const GFX10_3_BUILDS: [Build; 4] = [CLANG15_O0, CLANG15_O3, CLANG19_O0, CLANG19_GENERIC];
const CLANG22_HALVES: Build =
    CLANG22_O3.with("halves", &["-Xclang", "-target-feature", "-Xclang", "+real-true16"]);
const BUFFERING: Build = CLANG19_O3.with("buffered", &["-mprintf-kind=buffered"]);

fn words_in(variable: &str) -> impl Iterator<Item = &'static str> + use<> {
    env::var(variable).unwrap_or_default().leak().split_whitespace()
}

/// The machines of `KERNEL_TESTS_TARGETS` in full, then the others that CI runs.
pub fn machines() -> Vec<(Machine, Depth)> {
    let mut machines: Vec<_> = words_in("KERNEL_TESTS_TARGETS").map(|name| (name, Depth::Full)).collect();
    machines.extend(MACHINES);
    without_repeats(machines, |(name, _)| name)
        .into_iter()
        .map(|(name, depth)| (Machine(name), depth))
        .collect()
}

fn without_repeats<T>(mut items: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(name(item).to_owned()));
    items
}

/// Everything that should pass on the CPU.
pub fn jobs() -> Vec<Job> {
    let (mut jobs, mut builds) = (gfx10_3_jobs(), GFX10_3_BUILDS.to_vec());
    for (machine, depth) in machines() {
        jobs.extend(jobs_of(machine, depth));
        builds.extend([CLANG19_O0, CLANG19_O3].map(|build| build.on(machine)));
    }
    jobs.extend(MATRIX_MACHINES.map(|name| Job::program("matrix", CLANG19_O3.on(Machine(name)))));
    for seed in words_in("KERNEL_TESTS_SEEDS") {
        let seed = seed.parse().expect("numbers in KERNEL_TESTS_SEEDS");
        jobs.extend(builds.iter().flat_map(|&build| [Job::random(seed, build), Job::exchanges(seed, build)]));
    }
    without_repeats(jobs, |job| &job.name)
}

/// One compiler is as good as another for these, but only the newest knows the halves of a register, and all of gfx12.
fn in_assembly(machine: Machine) -> impl Iterator<Item = Job> {
    let is_for_it = move |targets: &[&str]| targets.iter().any(|start| machine.0.starts_with(start));
    let families = IN_ASSEMBLY.iter().filter(move |(_, targets)| is_for_it(targets));
    families.map(move |&(name, _)| {
        let build = match name {
            "rdna3" => CLANG22_HALVES,
            "rdna4" => CLANG22_O3,
            _ => CLANG19_O3,
        };
        Job::new(Kind::Family(name, &[]), build.on(machine))
    })
}

fn jobs_of(machine: Machine, depth: Depth) -> Vec<Job> {
    let [unoptimised, optimised, newest] =
        [CLANG19_O0, CLANG19_O3, CLANG22_O3].map(|build| build.on(machine));
    let mut jobs = vec![Job::random(1, optimised), Job::new(CALLS, optimised)];
    if depth >= Depth::Partial {
        let is_own = |job: &Job| matches!(job.kind, Kind::Family(name, _) if UNLIKE_WITHIN_A_GENERATION.contains(&name));
        jobs.extend(in_assembly(machine).filter(is_own));
        jobs.push(Job::new(FEATURES, optimised));
    }
    // What lanes do together is not covered by the same target's waves of 32.
    if machine.0 != machine.target() {
        jobs.extend(across_lanes(optimised));
    }
    if depth >= Depth::Usual {
        jobs.extend(in_assembly(machine));
        jobs.extend(IN_C.map(|kind| Job::new(kind, optimised)));
        jobs.extend([Job::random(1, unoptimised), Job::exchanges(2, optimised)]);
    }
    if depth >= Depth::Full {
        jobs.extend(IN_C.iter().flat_map(|&kind| [unoptimised, newest].map(|build| Job::new(kind, build))));
        jobs.extend([Job::program("litmus", optimised), Job::program("buffered", BUFFERING.on(machine))]);
    }
    jobs.into_iter().map(clear_of_compiler_faults).collect()
}

/// clang 22 miscompiles the usual generated kernels, in the two ways that the README describes.
fn clear_of_compiler_faults(job: Job) -> Job {
    const SPILL_TO_MEMORY: &[&str] = &["-mllvm", "-amdgpu-spill-sgpr-to-vgpr=0"];
    match (job.kind, job.build.toolchain, job.build.optimisation) {
        (Kind::Random(_), Toolchain::Clang22, 0) => {
            Job::random(2, job.build.with("spilled", SPILL_TO_MEMORY))
        }
        (Kind::Random(_), Toolchain::Clang22, _) => Job::random(2, job.build),
        _ => job,
    }
}

/// What the GPU suite runs: all of [`jobs`], and what only a translation or a GPU's weak ordering is likely to break.
pub fn jobs_for_nvidia() -> Vec<Job> {
    let mut jobs = jobs();
    for (machine, depth) in machines() {
        let [unoptimised, optimised] = [CLANG19_O0, CLANG19_O3].map(|build| build.on(machine));
        if MATRIX_MACHINES.contains(&machine.0) || machine.0 == "gfx906" {
            jobs.extend(across_lanes(optimised));
        }
        // gfx90a orders memory by other instructions than gfx942 does.
        if depth >= Depth::Usual || machine.0 == "gfx90a" {
            jobs.push(Job::program("litmus", optimised));
        }
        if depth >= Depth::Usual {
            jobs.extend([CALLS, FEATURES].map(|kind| Job::new(kind, unoptimised)));
            jobs.push(Job::program("buffered", BUFFERING.on(machine)));
        }
    }
    without_repeats(jobs, |job| &job.name)
}

fn across_lanes(build: Build) -> [Job; 2] {
    [Job::new(Kind::Family("lanes", &[]), build), Job::exchanges(2, build)]
}

/// The default target is also built by clang 15, in several modes, and with Debian's libraries.
fn gfx10_3_jobs() -> Vec<Job> {
    let mut jobs: Vec<_> = in_assembly(Machine::GFX1030).collect();
    jobs.extend(IN_C.iter().flat_map(|&kind| GFX10_3_BUILDS.map(|build| Job::new(kind, build))));
    jobs.push(Job::new(CALLS, CLANG19_FLAT_SCRATCH));
    jobs.extend([Job::random(2, CLANG15_O3), Job::random(2, CLANG19_FLAT_SCRATCH)]);
    jobs.extend([Job::exchanges(1, CLANG15_O3), Job::exchanges(2, CLANG19_O3)]);
    jobs.extend([CLANG15_O3, CLANG19_O3, CLANG19_CU_MODE].map(|build| Job::program("litmus", build)));
    jobs.push(Job::program("buffered", BUFFERING));
    jobs.push(Job::program("rocprim", CLANG15_O3));
    jobs.push(Job::new(Kind::Program("rocrand", &["-lrocrand"]), CLANG15_O3));
    // The library is over a gigabyte.
    jobs.push(Job { is_packed: false, ..Job::new(Kind::Program("rocsparse", &["-lrocsparse"]), CLANG15_O3) });
    jobs
}
