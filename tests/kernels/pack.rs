//! Gathers the jobs for `tests/gpu/suites.d/kernels.sh`.

use std::cmp::Reverse;
use std::path::Path;
use std::{fs, io};

use lazyhip_kernel_tests::{Depth, Job, jobs_for_nvidia, machines};
use lazyhip_object::bundle::fatbin_section;

/// Each of these spoils the device, and so needs a process to itself.
const FAULTS: [&str; 4] = ["assert_that_fails", "null_store", "stack_overflow", "beyond_shared_memory"];

/// Writes the programs and modules, and a file `jobs` with a line for each: name, program, arguments.
///
/// NVIDIA's compiler takes most of the time, so the lines that give it the most code come first.
pub fn into(folder: &Path) -> io::Result<()> {
    let mut lines = Vec::new();
    for job in jobs_for_nvidia().iter().filter(|job| job.is_packed) {
        lines.extend(add(job, folder)?);
    }
    lines.sort_by_key(|&(work, _)| Reverse(work));
    fs::write(folder.join("jobs"), String::from_iter(lines.into_iter().map(|(_, line)| line + "\n")))
}

/// Copies a job's files. Gives its lines, each with a rough measure of its work for the compiler.
fn add(job: &Job, folder: &Path) -> io::Result<Vec<(u64, String)>> {
    let (name, built) = (&job.name, job.build());
    let work = |code_bytes: u64| code_bytes * u64::from(job.build.machine.lanes());
    let Some(module) = built.module else {
        fs::copy(&built.program, folder.join(name))?;
        let program = fs::read(built.program)?;
        let code_bytes = fatbin_section(&program).ok().flatten().map_or(0, <[u8]>::len);
        let mut lines = vec![(work(code_bytes as u64), format!("{name} ./{name}"))];
        if name.starts_with("features.") {
            lines.extend(FAULTS.map(|fault| (0, format!("{name}.{fault} ./{name} {fault}"))));
        }
        return Ok(lines);
    };
    // All builds of a family with one wave size have one judge.
    let family = name.split('.').next().unwrap_or(name);
    let judge = format!("{family}.wave{}", job.build.machine.lanes());
    fs::copy(built.program, folder.join(&judge))?;
    let code_bytes = fs::copy(module, folder.join(format!("{name}.co")))?;
    let command = format!("./{judge} {name}.co");
    if family.starts_with("random_") {
        // Each of these kernels takes the compiler seconds, so they are shared out by their last digit. A tenth of
        // them is about as much work as other code of half their size.
        let share = |digit| (work(code_bytes / 2), format!("{name}.{digit} {command} {digit}(a,"));
        return Ok((0..tenths_of_generated_kernels(job)).map(share).collect());
    }
    Ok(vec![(work(code_bytes), format!("{name} {command}"))])
}

/// They become tens of megabytes of PTX for each build, and all of them would double the suite's time.
fn tenths_of_generated_kernels(job: &Job) -> u32 {
    match machines().into_iter().find(|&(machine, _)| machine == job.build.machine) {
        Some((_, Depth::Sample | Depth::Partial)) => 2,
        Some((_, Depth::Usual)) if !job.build.is_optimised() => 5,
        _ => 10,
    }
}
