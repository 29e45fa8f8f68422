//! The ways in which the test kernels are compiled.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use lazyhip_test_support::compilers::{Toolchain, hip_linker, host_clang};
use lazyhip_test_support::{compile, source};

/// What device code is compiled for: a target, with `_wave64` after it for `-mwavefrontsize64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Machine(pub &'static str);

impl Machine {
    pub const GFX1030: Self = Self("gfx1030");

    pub fn target(self) -> &'static str {
        self.0.trim_end_matches("_wave64")
    }

    pub fn lanes(self) -> u32 {
        if self.0.ends_with("_wave64") || self.0.starts_with("gfx9") { 64 } else { 32 }
    }
}

/// One way to compile device code. It prints as the end of a test's name.
#[derive(Clone, Copy)]
pub struct Build {
    pub machine: Machine,
    pub(crate) toolchain: Toolchain,
    code_object_version: u32,
    pub(crate) optimisation: u32,
    /// More flags, with a name for them.
    variant: Option<(&'static str, &'static [&'static str])>,
}

const fn build(toolchain: Toolchain, optimisation: u32, code_object_version: u32) -> Build {
    Build { machine: Machine::GFX1030, toolchain, code_object_version, optimisation, variant: None }
}

pub const CLANG15_O0: Build = build(Toolchain::Clang15, 0, 4);
pub const CLANG15_O3: Build = build(Toolchain::Clang15, 3, 4);
pub const CLANG19_O0: Build = build(Toolchain::Clang19, 0, 5);
pub const CLANG19_O3: Build = build(Toolchain::Clang19, 3, 5);
pub const CLANG22_O3: Build = build(Toolchain::Clang22, 3, 6);
pub const CLANG19_GENERIC: Build =
    Build { machine: Machine("gfx10-3-generic"), ..build(Toolchain::Clang19, 3, 6) };
/// Leaves out every wait and invalidation that only orders the waves of a block.
pub const CLANG19_CU_MODE: Build = CLANG19_O3.with("cu_mode", &["-mcumode"]);
/// Reaches private memory by `scratch_*` instructions instead of `buffer_*`.
pub const CLANG19_FLAT_SCRATCH: Build = build(Toolchain::Clang19, 2, 5)
    .with("flat_scratch", &["-Xclang", "-target-feature", "-Xclang", "+enable-flat-scratch"]);

/// Without these, the same source may give different results on the host and on the device.
const SAME_SEMANTICS: [&str; 4] = ["-std=c++17", "-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing"];

impl Build {
    /// The same build for another machine, by a newer compiler or in a newer format if its target needs that.
    pub fn on(self, machine: Machine) -> Self {
        let target = machine.target();
        let code_object_version = if target.contains("-generic") { 6 } else { self.code_object_version };
        Self { machine, toolchain: self.toolchain.or_newer_for(&[target]), code_object_version, ..self }
    }

    /// The same build with more flags for the device. `name` stands for them in the names of tests.
    pub const fn with(self, name: &'static str, flags: &'static [&'static str]) -> Self {
        Self { variant: Some((name, flags)), ..self }
    }

    pub fn is_optimised(&self) -> bool {
        self.optimisation != 0
    }

    /// What the sources may ask about the build, on the host as on the device.
    fn definitions(&self) -> [String; 3] {
        [
            format!("-DWAVE_LANES={}", self.machine.lanes()),
            format!("-DCODE_OBJECT_VERSION={}", self.code_object_version),
            format!("-DOPTIMISATION={}", self.optimisation),
        ]
    }

    fn with_flags(&self, mut compiler: Command) -> Command {
        compiler.arg(format!("-O{}", self.optimisation)).args(self.definitions());
        compiler.arg(format!("-mcode-object-version={}", self.code_object_version));
        compiler.args((self.machine.lanes() == 64).then_some("-mwavefrontsize64"));
        compiler.args(self.variant.iter().flat_map(|(_, flags)| *flags));
        compiler
    }

    /// The kernels of a family of cases, as a file for `hipModuleLoad`.
    pub(crate) fn module(&self, cases: &Path, flags: &[&str]) -> PathBuf {
        let mut compiler = self.with_flags(self.toolchain.with_device_libraries(&[self.machine.target()]));
        compiler.args(["--cuda-device-only", "-nogpuinc"]).args(SAME_SEMANTICS).args(flags);
        compile("module.co", compiler.arg("-I").arg(source("tests/kernels/cases")).arg(cases))
    }

    /// An ordinary HIP program, linked to AMD's libamdhip64.
    pub(crate) fn program(&self, file: &Path, libraries: &[&str]) -> PathBuf {
        let of_source = |mut compiler: Command| {
            compiler.arg("-I").arg(source("tests/kernels/programs")).arg("-I").arg(source("tests/support/c"));
            compiler.args(["-std=c++17", "-fuse-cuid=none"]).arg(file);
            compiler
        };
        let mut compiler = of_source(self.with_flags(self.toolchain.for_program(&[self.machine.target()])));
        if self.toolchain == Toolchain::Clang15 {
            return compile("program", compiler.arg("-lamdhip64").args(libraries));
        }
        // The two sides are compiled apart, so that many builds share the host's.
        let bundle = compile("bundle", compiler.arg("--cuda-device-only"));
        let mut host = of_source(Toolchain::Clang19.for_program(&[]));
        let host = compile("host.o", host.args(["--cuda-host-only", "-c", "-O1"]).args(self.definitions()));
        let mut linker = hip_linker();
        linker
            .arg(host)
            .arg(format!("-DBUNDLE={bundle:?}"))
            .arg(source("tests/kernels/programs/fat_binary.S"));
        compile("program", linker.arg("-lamdhip64").args(libraries))
    }

    /// The program that holds the host's models of a family of cases. All builds of one wave size share it.
    pub(crate) fn judge(&self, cases: &Path) -> PathBuf {
        let object = |file: &Path, optimisation| {
            let mut compiler = host_clang();
            compiler.args(["-c", optimisation, "-fexcess-precision=16"]).args(SAME_SEMANTICS);
            compiler.args(self.definitions()).arg("-I").arg(source("tests/support/c"));
            compile("object.o", compiler.arg("-I").arg(source("tests/kernels/cases")).arg(file))
        };
        let objects = [object(&source("tests/kernels/cases/frame/judge.cpp"), "-O2"), object(cases, "-O1")];
        compile("judge", host_clang().args(objects).arg("-lamdhip64"))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { machine, toolchain, optimisation, code_object_version, variant } = *self;
        write!(f, "{}.clang{}_O{optimisation}_v{code_object_version}", machine.0, toolchain as u32)?;
        variant.map_or(Ok(()), |(name, _)| write!(f, "_{name}"))
    }
}
