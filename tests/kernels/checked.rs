//! The checks raise no false alarm on the programs that synchronise most. A finding makes the exit status 3.

use lazyhip_kernel_tests::{Job, jobs};
use libtest_mimic::Trial;

use crate::{on_cpu, passed};

const PROGRAMS: [&str; 4] = ["litmus.", "random_exchanges_", "rocprim.", "rocsparse."];

pub fn trials() -> impl Iterator<Item = Trial> {
    let stays_quiet = |job: Job| {
        Trial::test(format!("checked.{}", job.name), move || {
            passed(on_cpu(&job.build(), &[], &[("LAZYHIP_CHECK", "1")])).map(drop)
        })
    };
    jobs().into_iter().filter(|job| PROGRAMS.iter().any(|start| job.name.starts_with(start))).map(stays_quiet)
}
