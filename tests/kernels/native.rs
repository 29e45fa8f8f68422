//! The programs that wait, call, fault and order memory pass with every path compiled to native code. `simd` has those
//! that compute.

use lazyhip_kernel_tests::{Job, jobs};
use libtest_mimic::Trial;

use crate::{on_cpu, passed};

const PROGRAMS: [&str; 5] = ["features.", "litmus.", "random_exchanges_", "rocprim.", "c_calls."];

pub fn trials() -> impl Iterator<Item = Trial> {
    let passes = |job: Job| {
        Trial::test(format!("native.{}", job.name), move || {
            passed(on_cpu(&job.build(), &[], &[("LAZYHIP_NATIVE", "always")])).map(drop)
        })
    };
    jobs().into_iter().filter(|job| PROGRAMS.iter().any(|start| job.name.starts_with(start))).map(passes)
}
