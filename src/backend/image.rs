//! From an image, in any of its containers, to the code in it that a device can load.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use lazyhip_object::bundle::{self, EntryKind, ImageKind};
use lazyhip_object::code_object::{Argument, CodeObject, KernelInfo, KernelKind, SymbolKind};
use lazyhip_object::format::{FormatError, limit};
use lazyhip_object::target::Target;

use crate::device::{Kernel, KernelTraits, Launch, ManagedVariable, Module};
use crate::error::{Error, Result, Status};
use crate::log;

/// The most targets that a message lists.
const MAX_NAMED_TARGETS: usize = 64;

type AmdLoader<'a> = &'a dyn Fn(CodeObject) -> Result<Arc<dyn Module>>;
type NvidiaLoader<'a> = &'a dyn Fn(&[u8]) -> Result<Arc<dyn Module>>;

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        let status =
            if error == FormatError::OutOfMemory { Status::OutOfMemory } else { Status::InvalidImage };
        status.because(error.to_string())
    }
}

/// Loads all that `image` holds for a device that reports the GPU `reported`. `nvptx`, where the device has one, is
/// preferred to `amd`.
pub fn load(
    image: &[u8],
    reported: &Target,
    amd: AmdLoader,
    nvptx: Option<NvidiaLoader>,
) -> Result<Arc<dyn Module>> {
    let no_code = |found: &[String]| no_code(found, reported);
    let load_amd = |object: CodeObject| {
        point_out_other_wave_size(&object.target(), reported);
        AmdModule::load(amd, object)
    };
    match ImageKind::of(image).ok_or(FormatError::Unrecognised)? {
        ImageKind::Bundle => {}
        ImageKind::CodeObject => {
            let object = CodeObject::copy_of(image)?;
            let target = object.target();
            return if target.generation().is_some() {
                load_amd(object)
            } else {
                Err(no_code(&[target.to_string()]))
            };
        }
        _ => return nvptx.ok_or_else(|| no_code(&["NVIDIA GPUs".to_owned()]))?(image),
    }

    let (mut parts, mut found) = (Vec::new(), BTreeSet::new());
    for bundle in bundle::bundles_within(image, limit::IMAGE_BYTES) {
        let bundle = bundle?;
        if let Some((load, entry)) = nvptx.zip(bundle.nvptx_code()) {
            parts.push(load(entry.bytes)?);
        } else if let Some(entry) = bundle.executable_code(reported) {
            parts.push(load_amd(CodeObject::copy_of(entry.bytes)?)?);
        } else {
            let foreign = bundle.entries().filter(|entry| entry.kind != EntryKind::Host);
            found.extend(
                foreign.take(MAX_NAMED_TARGETS.saturating_sub(found.len())).map(|entry| entry.to_string()),
            );
        }
    }
    match parts.len() {
        0 => Err(no_code(&Vec::from_iter(found))),
        1 => Ok(parts.remove(0)),
        _ => Ok(Arc::new(Concatenation(parts))),
    }
}

/// `found` names the targets that the module does have code for.
fn no_code(found: &[String], reported: &Target) -> Error {
    let has_spirv = found.iter().any(|id| id.contains("spirv"));
    let why = if has_spirv { "only AMD's runtime compiles SPIR-V, so " } else { "" };
    let found = if found.is_empty() { "no target".to_owned() } else { found.join(", ") };
    let message = format!(
        "no code for this device in a module built for {found}: {why}build it with --offload-arch={}",
        reported.processor
    );
    log::notice(format_args!("{message}"));
    Status::NoBinaryForGpu.because(message)
}

/// The kernels run as they were compiled, but host code that sizes their launches by `warpSize` is misled.
fn point_out_other_wave_size(code: &Target, reported: &Target) {
    let (lanes, reported_lanes) = (code.wave_lanes(), reported.wave_lanes());
    if lanes != reported_lanes {
        let (code, reported) = (code.processor, reported.processor);
        log::notice(format_args!(
            "a module's {code} code has waves of {lanes} lanes, but the device reports {reported} with a warp size of \
             {reported_lanes}; LAZYHIP_ARCH={code} makes them agree"
        ));
    }
}

impl From<&KernelInfo> for KernelTraits {
    fn from(info: &KernelInfo) -> Self {
        Self {
            name: info.name.clone(),
            parameters: Some(info.arguments.iter().map(Argument::range).collect()),
            max_threads: info.max_flat_workgroup_size,
            max_threads_is_declared: true,
            static_shared_bytes: info.lds_size,
            private_bytes: info.scratch_size,
            registers: info.vgpr_count,
            uniform_blocks: info.uniform_work_group_size,
        }
    }
}

impl From<Launch> for lazyhip_isa::launch::Launch {
    fn from(launch: Launch) -> Self {
        let multi_grid = launch.multi_grid.as_ref().map(|share| share.place);
        let Launch { work_items, block, dynamic_shared_bytes, stack_limit, cooperative, arguments, .. } =
            launch;
        Self {
            work_items,
            block,
            dynamic_lds: dynamic_shared_bytes,
            stack_limit,
            cooperative,
            multi_grid,
            arguments,
        }
    }
}

fn kernels_of_kind(object: &CodeObject, kind: KernelKind) -> Vec<String> {
    let kernels = object.kernels().iter().map(|kernel| &kernel.info);
    kernels.filter(|info| info.kind == kind).map(|info| info.name.clone()).collect()
}

pub fn not_found(what: &str, name: &str) -> Error {
    Status::NotFound.because(format!("the module has no {what} named {name:?}"))
}

/// A device's module of a code object, with what the object asks of whoever loads it.
struct AmdModule {
    code: Arc<dyn Module>,
    kernel_names: Vec<String>,
    initializers: Vec<String>,
    finalizers: Vec<String>,
    managed_variables: Vec<ManagedVariable>,
}

impl AmdModule {
    /// A managed variable's name belongs to its pointer, and its first value is in a variable with this suffix.
    const MANAGED: &str = ".managed";

    fn load(load: AmdLoader, object: CodeObject) -> Result<Arc<dyn Module>> {
        let [kernel_names, initializers, finalizers] =
            [KernelKind::Normal, KernelKind::Init, KernelKind::Fini]
                .map(|kind| kernels_of_kind(&object, kind));
        let variables = object.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Variable);
        let managed: BTreeSet<_> = variables
            .filter_map(|symbol| symbol.name.strip_suffix(Self::MANAGED))
            .map(str::to_owned)
            .collect();
        let code = load(object)?;
        let describe = |name: String| {
            let (pointer, initial) =
                (code.global(&name).ok(), code.global(&format!("{name}{}", Self::MANAGED))?);
            let is_pointer = pointer.iter().all(|pointer| pointer.end - pointer.start == 8);
            Status::InvalidImage.unless(is_pointer, "a managed variable is no pointer on the device")?;
            Ok(ManagedVariable { name, pointer: pointer.map(|pointer| pointer.start), initial })
        };
        let managed_variables = managed.into_iter().map(describe).collect::<Result<_>>()?;
        Ok(Arc::new(Self { code, kernel_names, initializers, finalizers, managed_variables }))
    }
}

impl Module for AmdModule {
    fn kernel(&self, name: &str) -> Result<Arc<dyn Kernel>> {
        self.code.kernel(name)
    }

    fn global(&self, name: &str) -> Result<Range<u64>> {
        self.code.global(name)
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.kernel_names.clone())
    }

    fn initializers(&self) -> Vec<String> {
        self.initializers.clone()
    }

    fn finalizers(&self) -> Vec<String> {
        self.finalizers.clone()
    }

    fn managed_variables(&self) -> Vec<ManagedVariable> {
        self.managed_variables.clone()
    }
}

/// The modules of several bundles that were given as one image. The first to have a name answers for it.
struct Concatenation(Vec<Arc<dyn Module>>);

impl Concatenation {
    fn find<T>(&self, look: impl Fn(&dyn Module) -> Result<T>) -> Option<Result<T>> {
        let mut answers = self.0.iter().map(|part| look(&**part));
        answers.find(|answer| !answer.as_ref().is_err_and(|error| error.status() == Status::NotFound))
    }
}

impl Module for Concatenation {
    fn kernel(&self, name: &str) -> Result<Arc<dyn Kernel>> {
        self.find(|part| part.kernel(name)).unwrap_or_else(|| Err(not_found("kernel", name)))
    }

    fn global(&self, name: &str) -> Result<Range<u64>> {
        self.find(|part| part.global(name)).unwrap_or_else(|| Err(not_found("variable", name)))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let lists = self.0.iter().map(|part| part.kernel_names()).collect::<Result<Vec<_>>>()?;
        Ok(Vec::from_iter(BTreeSet::from_iter(lists.into_iter().flatten())))
    }

    fn initializers(&self) -> Vec<String> {
        self.0.iter().flat_map(|part| part.initializers()).collect()
    }

    fn finalizers(&self) -> Vec<String> {
        self.0.iter().flat_map(|part| part.finalizers()).collect()
    }

    fn managed_variables(&self) -> Vec<ManagedVariable> {
        self.0.iter().flat_map(|part| part.managed_variables()).collect()
    }
}
