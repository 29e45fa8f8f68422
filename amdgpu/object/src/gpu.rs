//! The GPUs that lazyhip can report to a program, and what programs ask about each.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use crate::target::{Processor, Target};

/// An AMD GPU as a device reports it. Its target has a setting for each feature that the processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub target: Target,
    /// One of the products that have this processor.
    pub product: &'static str,
}

const fn radeon(digits: u16, product: &'static str) -> Gpu {
    Gpu { target: Target { processor: Processor::Exact(digits), sramecc: None, xnack: None }, product }
}

/// As AMD's driver sets one up unless told otherwise.
const fn instinct(digits: u16, product: &'static str) -> Gpu {
    Gpu {
        target: Target { processor: Processor::Exact(digits), sramecc: Some(true), xnack: Some(false) },
        product,
    }
}

impl Gpu {
    pub const GFX1030: Self = radeon(0x1030, "AMD Radeon RX 6900 XT");
    pub const GFX1100: Self = radeon(0x1100, "AMD Radeon RX 7900 XTX");

    /// In order of preference: first those that libraries most often have code for.
    pub const ALL: &[Self] = &[
        Self::GFX1030,
        Self::GFX1100,
        radeon(0x1201, "AMD Radeon RX 9070 XT"),
        instinct(0x942, "AMD Instinct MI300X"),
        instinct(0x90a, "AMD Instinct MI210"),
        instinct(0x950, "AMD Instinct MI355X"),
        radeon(0x1101, "AMD Radeon RX 7800 XT"),
        radeon(0x1102, "AMD Radeon RX 7600"),
        radeon(0x1200, "AMD Radeon RX 9060 XT"),
        radeon(0x1151, "AMD Radeon 8060S"),
        radeon(0x1150, "AMD Radeon 890M"),
        instinct(0x908, "AMD Instinct MI100"),
        instinct(0x906, "AMD Instinct MI50"),
        radeon(0x1103, "AMD Radeon 780M"),
        radeon(0x1152, "AMD Radeon 860M"),
        radeon(0x1153, "AMD Radeon 820M"),
        radeon(0x1031, "AMD Radeon RX 6700 XT"),
        radeon(0x1032, "AMD Radeon RX 6600"),
        radeon(0x1033, "AMD Custom GPU 0405"),
        radeon(0x1034, "AMD Radeon RX 6500 XT"),
        radeon(0x1035, "AMD Radeon 680M"),
        radeon(0x1036, "AMD Radeon Graphics"),
    ];

    /// Their processors, in the order of their versions.
    pub fn names() -> Vec<String> {
        let mut targets: Vec<_> = Self::ALL.iter().map(|gpu| gpu.target).collect();
        targets.sort_by_key(Target::version);
        targets.iter().map(|target| target.processor.to_string()).collect()
    }

    /// This GPU with the features that `code` asks for, if that code then runs on it.
    pub fn suiting(self, code: &Target) -> Option<Self> {
        let setting = |own: Option<bool>, asked: Option<bool>| own.map(|own| asked.unwrap_or(own));
        let target = Target {
            sramecc: setting(self.target.sramecc, code.sramecc),
            xnack: setting(self.target.xnack, code.xnack),
            ..self.target
        };
        code.runs_on(&target).then_some(Self { target, ..self })
    }

    /// The GPU to report to a program whose binaries have code for these targets:
    /// the one that the most binaries were built for, and the first in [`Gpu::ALL`] on a tie.
    pub fn for_binaries(binaries: &[Vec<Target>]) -> Self {
        if binaries.is_empty() {
            // Such a program compiles as it runs, and Triton for one has dropped gfx1030.
            return Self::GFX1100;
        }
        let can_run = |code: &Target| code.generation().is_some();
        let codes = || binaries.iter().flatten().filter(|code| can_run(code));
        let variants =
            |&gpu: &Self| [gpu].into_iter().chain(codes().filter_map(move |code| gpu.suiting(code)));
        let score = |gpu: &Self| {
            // No other RDNA 2 GPU is reported unless it is named, because few libraries have code for them.
            let enough = if *gpu == Self::GFX1030 { Fit::SameGeneration } else { Fit::Runs };
            [enough, Fit::SameGeneration, Fit::SameWaveSize].map(|least| {
                let fits = |code: &Target| can_run(code) && Fit::of(code, &gpu.target) >= least;
                binaries.iter().filter(|codes| codes.iter().any(fits)).count()
            })
        };
        let candidates = Self::ALL.iter().flat_map(variants);
        candidates.min_by_key(|gpu| Reverse(score(gpu))).unwrap_or(Self::GFX1030)
    }
}

/// How well some code suits the GPU that is reported, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fit {
    OtherWaveSize,
    SameWaveSize,
    SameGeneration,
    /// It differs only in `xnack` or `sramecc`.
    SameProcessor,
    Runs,
}

impl Fit {
    pub fn of(code: &Target, reported: &Target) -> Self {
        if code.runs_on(reported) {
            Self::Runs
        } else if code.processor == reported.processor {
            Self::SameProcessor
        } else if code.generation().is_some_and(|own| Some(own) == reported.generation()) {
            Self::SameGeneration
        } else if code.wave_lanes() == reported.wave_lanes() {
            Self::SameWaveSize
        } else {
            Self::OtherWaveSize
        }
    }
}

/// Orders code that fits equally well: the greatest is for the first of [`Gpu::ALL`].
pub(crate) fn preference(code: &Target) -> impl Ord + use<> {
    Gpu::ALL.iter().position(|gpu| gpu.suiting(code).is_some()).map(Reverse)
}

impl Target {
    /// The lanes in a wave, unless the code was compiled with `-mwavefrontsize64`.
    pub const fn wave_lanes(&self) -> u32 {
        if self.version()[0] < 10 { 64 } else { 32 }
    }

    /// The most shared memory that a block can have.
    pub const fn shared_bytes(&self) -> u32 {
        if matches!(self.version(), [9, 5, _]) { 160 << 10 } else { 64 << 10 }
    }

    /// The most vector registers that a thread can have, with its accumulator registers where they share one file.
    pub const fn vector_registers(&self) -> u32 {
        if matches!(self.version(), [9, 0, 10] | [9, 4 | 5, _]) { 512 } else { 256 }
    }
}

/// The text names none of [`Gpu::ALL`]. It prints as what was expected instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownGpu {
    Name,
    /// It names this GPU, with features that it cannot have.
    Features(Gpu),
}

impl FromStr for Gpu {
    type Err = UnknownGpu;

    /// Takes a target id in either case. A generic target names the first GPU that runs its code.
    fn from_str(id: &str) -> Result<Self, UnknownGpu> {
        let find = |id: &str| {
            let code = id.trim().to_ascii_lowercase().parse().ok()?;
            Self::ALL.iter().find_map(|gpu| gpu.suiting(&code))
        };
        let without_features = || find(id.split_once(':')?.0);
        find(id).ok_or_else(|| without_features().map_or(UnknownGpu::Name, UnknownGpu::Features))
    }
}

impl fmt::Display for UnknownGpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => write!(f, "one of {}", Gpu::names().join(", ")),
            Self::Features(Gpu { target, .. }) if target.xnack.is_none() => {
                write!(f, "{target}, which has no features to set")
            }
            Self::Features(Gpu { target, .. }) => {
                write!(f, "{}, with + or - after each feature as in {target}", target.processor)
            }
        }
    }
}

impl std::error::Error for UnknownGpu {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_the_features_of_a_real_device() {
        for (typed, reported) in [
            ("gfx1100", "gfx1100"),
            (" GFX90A\n", "gfx90a:sramecc+:xnack-"),
            ("gfx942:xnack+", "gfx942:sramecc+:xnack+"),
            ("amdgcn-amd-amdhsa--gfx906:sramecc-", "gfx906:sramecc-:xnack-"),
            ("gfx12-generic", "gfx1201"),
            ("gfx9-4-generic", "gfx942:sramecc+:xnack-"),
        ] {
            assert_eq!(typed.parse::<Gpu>().unwrap().target.to_string(), reported);
        }
    }

    fn default_for(binaries: &[&str]) -> String {
        let targets = |ids: &&str| ids.split_whitespace().map(|id| id.parse().unwrap()).collect();
        Gpu::for_binaries(&binaries.iter().map(targets).collect::<Vec<_>>()).target.to_string()
    }

    #[test]
    fn the_default_is_what_the_binaries_share() {
        for (binaries, reported) in [
            (&[][..], "gfx1100"),
            (&["gfx942 gfx1100 gfx1030"], "gfx1030"),
            (&["gfx1032 gfx1100"], "gfx1030"),
            (&["gfx803"], "gfx1030"),
            (&["gfx1101"], "gfx1101"),
            (&["gfx11-generic", "gfx1030 gfx1151"], "gfx1151"),
            (&["gfx1030 gfx90a gfx1100", "gfx90a gfx942"], "gfx90a:sramecc+:xnack-"),
            (&["gfx90a:xnack+ gfx90a:xnack-"], "gfx90a:sramecc+:xnack-"),
            (&["gfx90a", "gfx90a:xnack+", "gfx803"], "gfx90a:sramecc+:xnack+"),
            // They share no target, but two of them share a wave size.
            (&["gfx1030", "gfx90a", "gfx950"], "gfx90a:sramecc+:xnack-"),
        ] {
            assert_eq!(default_for(binaries), reported, "{binaries:?}");
        }
    }

    #[test]
    fn a_refusal_says_what_would_do() {
        let expected = |typed: &str| typed.parse::<Gpu>().unwrap_err().to_string();
        for typed in ["", "gfx1010", "mi300", "gfx803:xnack-"] {
            assert!(expected(typed).starts_with("one of gfx906, gfx908, gfx90a, gfx942, gfx950, gfx1030, "));
        }
        assert_eq!(expected("gfx1100:xnack-"), "gfx1100, which has no features to set");
        assert!(expected("gfx90a:xnack").ends_with("as in gfx90a:sramecc+:xnack-"));
    }
}
