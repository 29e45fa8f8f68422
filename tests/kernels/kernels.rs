//! Runs the self-checking programs with lazyhip as their libamdhip64.
//!
//! `--pack FOLDER`, in place of the usual arguments, gathers them for a machine with a GPU instead.

mod bad_kernels;
mod checked;
mod decoded;
mod native;
mod pack;
mod ptxas;
mod simd;

use std::process::ExitCode;

use lazyhip_kernel_tests::{Built, Job, jobs};
use lazyhip_test_support::{Finished, Run, standing_in};
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().collect();
    if let [_, flag, folder] = &arguments[..]
        && flag == "--pack"
    {
        pack::into(folder.as_ref()).expect("a folder that can be written");
        return ExitCode::SUCCESS;
    }

    let right_answers =
        |job: Job| Trial::test(job.name.clone(), move || passed(on_cpu(&job.build(), &[], &[])).map(drop));
    let mut trials: Vec<_> = jobs().into_iter().map(right_answers).collect();
    trials.extend(checked::trials());
    trials.extend(simd::trials());
    trials.extend(native::trials());
    trials.extend(bad_kernels::trials());
    trials.extend(decoded::trials());
    trials.extend(ptxas::trials());
    let needing_tools = |trial: Trial| trial.with_kind("needs ROCm and LLVM").with_ignored_flag(true);
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().map(needing_tools).collect()).exit_code()
}

fn on_cpu(built: &Built, arguments: &[&str], settings: &[(&str, &str)]) -> Finished {
    let mut command = standing_in(&built.program, "cpu");
    command.args(&built.module).args(arguments);
    command.env_remove("LAZYHIP_STRICT").envs(settings.iter().copied()).run()
}

fn passed(mut finished: Finished) -> Result<Finished, Failed> {
    if finished.code() == Some(0) {
        return Ok(finished);
    }
    // Stdout has only digests and addresses, which would bury the mismatches.
    finished.stdout.clear();
    Err(finished.into())
}
