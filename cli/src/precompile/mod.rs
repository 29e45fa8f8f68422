//! `lazyhip precompile`: fills the `nvidia` backend's cache, so that first launches do not wait for the compiler.

mod compiler;
mod selection;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use compiler::{Outcome, Precompiler};
use lazyhip::internal::named_gpu;
use lazyhip::internal::observe::{counted, printable};
use rayon::prelude::*;

use crate::environment;
use crate::library::Library;

/// The driver's compiler recurses deeply, and expects a main thread's stack.
const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Executables, libraries, object files, offload bundles or code objects
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Only the kernels whose name or symbol contains this text. It can be given more than once
    #[arg(long, value_name = "TEXT")]
    kernel: Vec<String>,

    /// The GPU that the program will be told of, such as gfx942 [default: one that the files have code for]
    #[arg(long, env = "LAZYHIP_ARCH", value_name = "TARGET")]
    arch: Option<OsString>,

    /// How many kernels to compile at once. A large one takes up to a gigabyte [default: one for each processor]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(Default)]
struct Progress {
    compiled: usize,
    cached: usize,
    refused: usize,
}

pub fn precompile(arguments: &Arguments) -> Result<()> {
    arguments.arch.iter().for_each(|target| environment::set("LAZYHIP_ARCH", target));
    if let Some(problem) = environment::first_problem()? {
        bail!(problem);
    }
    let objects = selection::select(&arguments.files, named_gpu()?, &arguments.kernel)?;
    let total: usize = objects.iter().map(|object| object.kernels.len()).sum();
    let (library, began, progress) = (Library::open()?, Instant::now(), Mutex::new(Progress::default()));
    let _keeps_driver_started =
        objects.first().map(|object| Precompiler::open(&library, &object.code)).transpose()?;

    let compile_object = |object: &selection::Selected| {
        let precompiler = Precompiler::open(&library, &object.code)?;
        object.kernels.iter().par_bridge().try_for_each(|(index, name)| {
            let began = Instant::now();
            let outcome = precompiler.compile(*index)?;
            progress.lock().expect("no job panics").note(total, name, began, outcome);
            anyhow::Ok(())
        })
    };
    let jobs = rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, usize::from));
    jobs.stack_size(STACK_BYTES).build()?.install(|| objects.par_iter().try_for_each(compile_object))?;

    let Progress { compiled, cached, refused } = progress.into_inner()?;
    let (compiled, time) = (counted(compiled as u64, "kernel"), began.elapsed().as_secs_f64());
    writeln!(io::stdout(), "compiled {compiled} in {time:.1} s, and found {cached} in the cache")?;
    ensure!(refused == 0, "{} could not be compiled", counted(refused as u64, "kernel"));
    Ok(())
}

impl Progress {
    fn note(&mut self, total: usize, name: &str, began: Instant, outcome: Outcome) {
        let (count, line) = match outcome {
            Outcome::Compiled => {
                (&mut self.compiled, format!("{:.1} s  {name}", began.elapsed().as_secs_f64()))
            }
            Outcome::AlreadyCached => (&mut self.cached, format!("cached  {name}")),
            Outcome::Refused(reason) => (&mut self.refused, printable(&reason).into_owned()),
        };
        *count += 1;
        // The work is worth doing even if nobody reads about it.
        let _ = writeln!(io::stderr(), "[{}/{total}] {line}", self.compiled + self.cached + self.refused);
    }
}
