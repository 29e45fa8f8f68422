//! Every SIMD level gives the same bits, in the interpreter and in native code, even where the models allow a choice.

use std::sync::{Arc, OnceLock};

use lazyhip_kernel_tests::{Built, Job, jobs};
use libtest_mimic::{Completion, Failed, Trial};

use crate::{on_cpu, passed};

#[cfg(target_arch = "x86_64")]
fn levels() -> [(&'static str, bool); 2] {
    [("avx2", is_x86_feature_detected!("avx2")), ("avx512", is_x86_feature_detected!("avx512vl"))]
}

#[cfg(not(target_arch = "x86_64"))]
fn levels() -> [(&'static str, bool); 0] {
    []
}

fn digests(built: &Built, level: &str, native: &str) -> Result<String, Failed> {
    Ok(passed(on_cpu(built, &[], &[("LAZYHIP_SIMD", level), ("LAZYHIP_NATIVE", native)]))?.stdout)
}

fn trials_of(job: Job) -> impl Iterator<Item = Trial> {
    let shared = Arc::new((job, OnceLock::new()));
    let ways = levels().into_iter().flat_map(|level| [(level, "never", "simd"), (level, "always", "native")]);
    ways.map(move |((level, is_present), native, name)| {
        let shared = Arc::clone(&shared);
        Trial::ignorable_test(format!("{name}.{level}.{}", shared.0.name), move || {
            if !is_present {
                return Ok(Completion::ignored_with(format!("needs a processor with {level}")));
            }
            let (job, reference) = &*shared;
            let (built, baseline) = reference.get_or_init(|| {
                let built = job.build();
                let baseline = digests(&built, "baseline", "never");
                (built, baseline)
            });
            let (ours, baseline) = (digests(built, level, native)?, baseline.clone()?);
            assert!(!baseline.is_empty() && ours.len() == baseline.len());
            let differing: Vec<_> =
                ours.lines().zip(baseline.lines()).filter(|(one, other)| one != other).collect();
            assert!(differing.is_empty(), "{level}, then baseline: {differing:#?}");
            Ok(Completion::Completed)
        })
    })
}

pub fn trials() -> impl Iterator<Item = Trial> {
    // Other builds use no instruction that these do not.
    let is_chosen = |job: &Job| job.prints_digests_of_optimised_code() && !job.name.contains("clang15");
    jobs().into_iter().filter(is_chosen).flat_map(trials_of)
}
