//! NVIDIA's assembler judges the translation of the test kernels of every target, and of real libraries. It needs no GPU.

use std::fs::{self, File};
use std::path::Path;

use lazyhip_kernel_tests::{Job, jobs};
use lazyhip_object::bundle::{bundles, fatbin_section};
use lazyhip_object::code_object::{CodeObject, Kernel};
use lazyhip_object::target::Target;
use lazyhip_ptx::{self as ptx, GridMapping, Options};
use lazyhip_test_support::{Run, compilers};
use libtest_mimic::{Failed, Trial};

const LIBRARIES: &str = "/usr/lib/x86_64-linux-gnu";
const SEED: u64 = 1;
const SPARSE_KERNELS: usize = 60;

/// For a real GPU ptxas makes machine code. For a virtual one it only checks the text, in a tenth of the time.
const REAL: &str = "sm_90";
const VIRTUAL: &str = "compute_90";
/// The architectures before that one for which translations differ. The first has no tensor cores that are used.
const OLDER: [u32; 3] = [70, 75, 80];

/// How many bytes of a job's PTX there is time for. Its kernels are taken in a seeded order.
struct Allowance {
    checked: usize,
    compiled: usize,
}

const FOR_GFX10_3: Allowance = Allowance { checked: 10 << 20, compiled: 600 << 10 };
const FOR_OTHERS: Allowance = Allowance { checked: 1200 << 10, compiled: 200 << 10 };

pub fn trials() -> Vec<Trial> {
    let of_job = |job: Job| Trial::test(format!("ptxas.{}", job.name), move || test_kernels(&job));
    // The programs of these two have no kernels but their library's.
    let has_kernels = |job: &Job| !job.name.starts_with("rocrand.") && !job.name.starts_with("rocsparse.");
    let mut trials: Vec<_> = jobs().into_iter().filter(has_kernels).map(of_job).collect();
    trials.push(Trial::test("ptxas.librocrand", || library("librocrand.so.1", None)));
    trials.push(Trial::test("ptxas.librocsparse", || library("librocsparse.so.0", Some(SPARSE_KERNELS))));
    trials.push(Trial::test("ptxas.refuses_bad_text", refuses_bad_text));
    trials
}

/// A target's code in a bundle, program or library, from those of its bundles that `wanted` picks.
fn code_objects(
    path: &Path,
    target: &Target,
    mut wanted: impl FnMut() -> bool,
) -> Result<Vec<CodeObject>, Failed> {
    // SAFETY: nothing writes to these files while the tests run.
    let file = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    let section = fatbin_section(&file).ok().flatten().unwrap_or(&file);
    let mut objects = Vec::new();
    for bundle in bundles(section).filter(|_| wanted()) {
        objects.push(CodeObject::parse(
            bundle?.executable_code(target).ok_or("no code for the target")?.bytes.to_vec(),
        )?);
    }
    Ok(objects)
}

fn kernels_of(objects: &[CodeObject]) -> Vec<(&CodeObject, &Kernel)> {
    let kernels =
        objects.iter().flat_map(|object| object.kernels().iter().map(move |kernel| (object, kernel)));
    let kernels = Vec::from_iter(kernels);
    assert!(!kernels.is_empty());
    kernels
}

fn assemble(text: &str, architecture: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("module.ptx"), text)?;
    let mut ptxas = compilers::ptxas(architecture);
    let finished = ptxas.current_dir(&folder).args(["--warning-as-error", "-O1", "module.ptx"]).run();
    if finished.code() == Some(0) { Ok(()) } else { Err(finished.into()) }
}

fn module(kernels: &[(&CodeObject, &Kernel)], options: &Options) -> Result<String, Failed> {
    let mut text = Vec::new();
    match ptx::write_module(&mut text, kernels, options)?.first() {
        Some((kernel, reason)) => Err(format!("{}: {reason}", kernel.info.name).into()),
        None => Ok(String::from_utf8(text)?),
    }
}

fn test_kernels(job: &Job) -> Result<(), Failed> {
    let (built, machine) = (job.build(), job.build.machine);
    let file = built.module.unwrap_or(built.program);
    let objects = code_objects(&file, &machine.target().parse()?, || true)?;
    let mut kernels = kernels_of(&objects);
    // `programs/faults.h` has this one in order to see it fail.
    kernels.retain(|(_, kernel)| !kernel.info.name.contains("load_image"));
    // Targets that share a source get different samples of it.
    fastrand::Rng::with_seed(machine.0.bytes().map(u64::from).sum()).shuffle(&mut kernels);

    let is_gfx10_3 = machine.0.starts_with("gfx10") && machine.lanes() == 32;
    let allowance = if is_gfx10_3 { FOR_GFX10_3 } else { FOR_OTHERS };
    let preamble = ptx::preamble(kernels.iter().map(|&(_, kernel)| kernel), &Options::default());
    let (mut checked, mut compiled, mut small_kernels) = (preamble.clone(), preamble, Vec::new());
    for (object, kernel) in kernels {
        let translation = ptx::translate(object, kernel, &Options::default());
        let text = translation.map_err(|reason| format!("{}: {reason}", kernel.info.name))?.text;
        if compiled.len() + text.len() <= allowance.compiled {
            compiled += &text;
            small_kernels.push((object, kernel));
        } else {
            checked += &text;
        }
        if checked.len() + compiled.len() > allowance.checked {
            break;
        }
    }
    assemble(&checked, VIRTUAL)?;
    assemble(&compiled, REAL)?;

    let mapping = GridMapping { flat_blocks: true, folded_grid: true };
    let awkward = Options {
        mapping,
        pointer_alignment: 1,
        max_registers: Some(64),
        zero_cell: false,
        ..Options::default()
    };
    let older = if job.name.starts_with("matrix.") { &OLDER[..] } else { &OLDER[..1] };
    older.iter().try_for_each(|&architecture| {
        let text = module(&small_kernels, &Options { architecture, ..awkward })?;
        assemble(&text, &format!("compute_{architecture}"))
    })
}

fn library(name: &str, sample: Option<usize>) -> Result<(), Failed> {
    let mut random = fastrand::Rng::with_seed(SEED);
    let wanted = || sample.is_none() || random.u8(..4) == 0;
    let objects = code_objects(&Path::new(LIBRARIES).join(name), &Target::DEFAULT, wanted)?;
    let mut kernels = kernels_of(&objects);
    if let Some(count) = sample {
        kernels = fastrand::Rng::with_seed(SEED).choose_multiple(kernels, count);
        assert_eq!(kernels.len(), count);
    }
    assemble(&module(&kernels, &Options::default())?, REAL)
}

/// Shows that the quick check is a check.
fn refuses_bad_text() -> Result<(), Failed> {
    let module = |body| {
        format!(
            "{}.entry k() {{ .reg .b32 r; .reg .b64 d; {body}; }}",
            ptx::preamble([], &Options::default())
        )
    };
    assemble(&module("add.s32 r, r, r"), VIRTUAL)?;
    let mut bad = ["add.s32 r, r, d", "add.s32 r, r, s", "bra nowhere", "min.f16 r, r, r"].into_iter();
    bad.find(|body| assemble(&module(body), VIRTUAL).is_ok()).map_or(Ok(()), |body| Err(body.into()))
}
