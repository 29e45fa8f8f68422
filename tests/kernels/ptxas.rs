//! NVIDIA's assembler judges the translation of every test kernel, and of real libraries. It needs no GPU.

use std::fs::{self, File};
use std::path::Path;

use lazyhip_kernel_tests::{Job, jobs_for_nvidia};
use lazyhip_object::bundle::{bundles, fatbin_section};
use lazyhip_object::code_object::CodeObject;
use lazyhip_object::target::Target;
use lazyhip_ptx::{self as ptx, GridMapping, Options};
use lazyhip_test_support::{Run, compilers};
use libtest_mimic::{Failed, Trial};

const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";
const SPARSE_SEED: u64 = 1;
const SPARSE_KERNELS: usize = 60;

/// For a real GPU ptxas makes machine code, at a few thousand lines a second. For a virtual one it only
/// checks the text, which is all that there is time for with the largest test modules.
const REAL: &str = "sm_90";
const VIRTUAL: &str = "compute_90";
const MAX_BYTES_FOR_REAL: u64 = 600 << 10;

pub fn trials() -> Vec<Trial> {
    let of_job = |job: Job| Trial::test(format!("ptxas.{}", job.name), move || test_kernels(&job));
    // The programs of these two have no kernels but their library's.
    let has_kernels = |job: &Job| !job.name.starts_with("rocrand.") && !job.name.starts_with("rocsparse.");
    let is_translated = |job: &Job| ["gfx1030", "gfx10-3-generic"].contains(&job.build.machine.0);
    let mut trials: Vec<_> =
        jobs_for_nvidia().into_iter().filter(has_kernels).filter(is_translated).map(of_job).collect();
    trials.push(Trial::test("ptxas.librocrand", || library("librocrand.so.1", None)));
    trials.push(Trial::test("ptxas.librocsparse", || library("librocsparse.so.0", Some(SPARSE_KERNELS))));
    trials.push(Trial::test("ptxas.refuses_bad_text", refuses_bad_text));
    trials
}

/// The gfx103x code in a bundle, program or library, from those of its bundles that `wanted` picks.
fn code_objects(path: &Path, mut wanted: impl FnMut() -> bool) -> Result<Vec<CodeObject>, Failed> {
    // SAFETY: nothing writes to these files while the tests run.
    let file = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    let section = fatbin_section(&file).ok().flatten().unwrap_or(&file);
    let mut objects = Vec::new();
    for bundle in bundles(section).filter(|_| wanted()) {
        objects.push(CodeObject::parse(
            bundle?.executable_code(&Target::DEFAULT).ok_or("no gfx103x code")?.bytes.to_vec(),
        )?);
    }
    Ok(objects)
}

fn assemble(text: &[u8], architecture: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("module.ptx"), text)?;
    let mut ptxas = compilers::ptxas(architecture);
    let finished = ptxas.current_dir(&folder).args(["--warning-as-error", "-O1", "module.ptx"]).run();
    if finished.code() == Some(0) { Ok(()) } else { Err(finished.into()) }
}

fn translate(objects: &[CodeObject], sample: Option<usize>, options: &Options) -> Result<Vec<u8>, Failed> {
    let kernels =
        objects.iter().flat_map(|object| object.kernels().iter().map(move |kernel| (object, kernel)));
    let mut kernels: Vec<_> = kernels.collect();
    if let Some(count) = sample {
        kernels = fastrand::Rng::with_seed(SPARSE_SEED).choose_multiple(kernels, count);
    }
    if kernels.len() < sample.unwrap_or(1) {
        return Err("too few kernels".into());
    }
    let mut text = Vec::new();
    let refused = ptx::write_module(&mut text, &kernels, options)?;
    // `programs/faults.h` has this one in order to see it fail.
    match refused.iter().find(|(kernel, _)| !kernel.info.name.contains("load_image")) {
        Some((kernel, reason)) => Err(format!("{}: {reason}", kernel.info.name).into()),
        None => Ok(text),
    }
}

fn test_kernels(job: &Job) -> Result<(), Failed> {
    let built = job.build();
    let objects = code_objects(built.module.as_ref().unwrap_or(&built.program), || true)?;
    let text = translate(&objects, None, &Options::default())?;
    if text.len() as u64 > MAX_BYTES_FOR_REAL {
        return assemble(&text, VIRTUAL);
    }
    assemble(&text, REAL)?;
    let mapping = GridMapping { flat_blocks: true, folded_grid: true };
    let awkward = Options {
        mapping,
        pointer_alignment: 1,
        max_registers: Some(64),
        zero_cell: false,
        ..Options::default()
    };
    assemble(&translate(&objects, None, &awkward)?, VIRTUAL)
}

fn library(name: &str, sample: Option<usize>) -> Result<(), Failed> {
    let mut random = fastrand::Rng::with_seed(SPARSE_SEED);
    let objects = code_objects(&Path::new(LIBRARIES).join(name), || sample.is_none() || random.u8(..4) == 0)?;
    assemble(&translate(&objects, sample, &Options::default())?, REAL)
}

/// Shows that the quick check is a check.
fn refuses_bad_text() -> Result<(), Failed> {
    let module = |body| {
        format!(
            "{}.entry k() {{ .reg .b32 r; .reg .b64 d; {body}; }}",
            ptx::preamble([], &Options::default())
        )
    };
    assemble(module("add.s32 r, r, r").as_bytes(), VIRTUAL)?;
    let mut bad = ["add.s32 r, r, d", "add.s32 r, r, s", "bra nowhere", "min.f16 r, r, r"].into_iter();
    bad.find(|body| assemble(module(body).as_bytes(), VIRTUAL).is_ok())
        .map_or(Ok(()), |body| Err(body.into()))
}
