//! Translates AMD's kernels to PTX, NVIDIA's virtual instruction set.
//!
//! A wave becomes a warp. A thread runs one lane, or two in a wave of 64. [`translate`] goes through these steps:
//!
//! 1. `link` joins the kernel and the functions that it can call into one control-flow graph.
//! 2. `lift` turns registers into SSA values. The result is exact but slow: each thread mimics a wave.
//! 3. `stages` optimises that away, and recombines operations that AMD's compiler had to split.
//! 4. `emit` writes the PTX text.
//!
//! [`parameters`] and [`Geometry`] are the host's side of a launch.

mod emit;
mod fault;
mod geometry;
mod ir;
mod lift;
mod link;
mod memory_model;
mod module;
mod parameters;
mod shared_memory;
mod spin_loops;
mod stages;

use std::fmt::{self, Write};

pub use fault::{Fault, FaultRecord};
pub use geometry::{Geometry, GridMapping, MAX_BLOCK_Z, MAX_GRID_BLOCKS};
pub use module::{preamble, write_module};
pub use parameters::{Environment, FULL_ALIGNMENT, Layout, common_alignment, parameters};
pub use shared_memory::{Bounds, shared_allocation};

use lazyhip_isa::launch::{self, InitialState, Unrunnable};
use lazyhip_object::code_object::{CodeObject, Hidden, Kernel};
use memory_model::MemoryModel;

/// The threads of a warp.
const WARP: u32 = 32;

/// The least that is added to the private memory of a kernel whose stack has no bound. The driver sets this
/// much aside for every thread that the GPU can hold, which comes to gigabytes.
pub const MIN_STACK_BYTES: u32 = 8 << 10;
/// How much of an instruction's displacement the check of a stack may leave out.
const UNCHECKED_DISPLACEMENT: u32 = 4096;
/// Extra bytes after a checked stack, which cover that and the widest access.
const STACK_MARGIN: u32 = UNCHECKED_DISPLACEMENT + 16;
/// CUDA's limits.
const MAX_PRIVATE_BYTES: u32 = 500 << 10;
const MAX_PARAMETER_BYTES: u32 = 32764;

/// What a translation is made for. A launch needs one that fits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The GPU's compute capability, such as 90 for sm_90. It is at least 70.
    pub architecture: u32,
    pub mapping: GridMapping,
    /// A power of two that divides each of the [`Translation::pointers`].
    pub pointer_alignment: u8,
    /// For each thread.
    pub max_registers: Option<u32>,
    /// How far each lane's dynamic stack can grow: the program's limit, and at least [`MIN_STACK_BYTES`].
    pub stack_bytes: u32,
    /// Whether the launch has [room](shared_allocation) for a *zero cell*, a few zero bytes after the
    /// workgroup's shared memory. Out-of-bounds loads are then redirected to it, which is faster than
    /// predicating them.
    pub zero_cell: bool,
    /// What is known of the launch, by which accesses are proved to lie within shared memory. `None` fits any launch.
    pub bounds: Option<Bounds>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            architecture: 90,
            bounds: None,
            mapping: GridMapping::default(),
            pointer_alignment: FULL_ALIGNMENT,
            max_registers: None,
            stack_bytes: MIN_STACK_BYTES,
            zero_cell: true,
        }
    }
}

pub struct Translation {
    /// The kernel's name in the text.
    pub name: String,
    /// The kernel's PTX, which must follow a [`preamble`].
    pub text: String,
    /// The offsets in the parameter block of the pointers whose alignment the translation assumes.
    pub pointers: Vec<u32>,
    /// Whether the kernel seems to spin until the host, another kernel or the clock lets it go on.
    pub may_spin: bool,
    /// Whether [`Options::stack_bytes`] affects this kernel.
    pub has_dynamic_stack: bool,
    /// As much of [`Options::bounds`] as the text relies on.
    pub bounds: Option<Bounds>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Untranslatable {
    Unrunnable(Unrunnable),
    TooLarge,
    TooManyArguments,
    TooMuchPrivateMemory,
}

impl fmt::Display for Untranslatable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unrunnable(reason) => reason.fmt(f),
            Self::TooLarge => write!(
                f,
                "more than {} operations or {} basic blocks with all that it can call, or too many code addresses to follow",
                link::MAX_OPERATIONS,
                link::MAX_BASIC_BLOCKS
            ),
            Self::TooManyArguments => {
                write!(f, "more arguments than fit in CUDA's {MAX_PARAMETER_BYTES} bytes")
            }
            Self::TooMuchPrivateMemory => {
                write!(
                    f,
                    "more than {MAX_PRIVATE_BYTES} bytes of private memory for each thread, or half that in waves of 64"
                )
            }
        }
    }
}

impl std::error::Error for Untranslatable {}

pub fn translate(
    object: &CodeObject,
    kernel: &Kernel,
    options: &Options,
) -> Result<Translation, Untranslatable> {
    translate_with_observer(object, kernel, options, &mut |_, _| {})
}

/// As [`translate`], and also calls `watch` with the name and the result of each stage.
pub fn translate_with_observer(
    object: &CodeObject,
    kernel: &Kernel,
    options: &Options,
    watch: &mut dyn FnMut(&str, &dyn fmt::Display),
) -> Result<Translation, Untranslatable> {
    let isa = launch::check(object, kernel).map_err(Untranslatable::Unrunnable)?;
    let (layout, start) = (Layout::of(&kernel.info), InitialState::of(isa, &kernel.descriptor));
    if layout.size() > MAX_PARAMETER_BYTES {
        return Err(Untranslatable::TooManyArguments);
    }
    let program = link::link(object, kernel, &start)?;
    let descriptor = &kernel.descriptor;
    // Code object v4 cannot say that a stack is dynamic, and compilers do not always report recursion.
    let has_dynamic_stack = kernel.info.uses_dynamic_stack || program.has_unbounded_stack;
    let fixed_bytes = descriptor.private_segment_fixed_size;
    let lanes_in_a_thread = u32::from(isa.wave_size.mask_words());
    let room = (MAX_PRIVATE_BYTES / lanes_in_a_thread)
        .checked_sub(fixed_bytes)
        .ok_or(Untranslatable::TooMuchPrivateMemory)?;
    // A limit beyond CUDA's is clamped, so that only a kernel that really goes so deep fails.
    let stack_limit = has_dynamic_stack.then(|| fixed_bytes + options.stack_bytes.min(room));
    let private_bytes = stack_limit.map_or(fixed_bytes, |limit| limit + STACK_MARGIN).next_multiple_of(16);

    let (model, private) = (MemoryModel::of(isa), lift::PrivateMemory { bytes: private_bytes, stack_limit });
    let graph = lift::lift(&program, &start, layout, private, options);
    watch("lift", &graph);
    let (graph, functions, stages::Assumptions { pointers, bounds }) =
        stages::run(graph, layout, descriptor, model, options, watch);
    let name = identifier(&kernel.info.name);
    let frame = emit::Frame {
        name: &name,
        functions: &functions,
        layout,
        model,
        architecture: options.architecture,
        private_bytes: lanes_in_a_thread * private_bytes,
        max_registers: options.max_registers,
        zero_cell: options.zero_cell,
        hostcall: kernel.info.hidden(Hidden::HostcallBuffer).map(|argument| argument.offset),
    };
    Ok(Translation {
        text: emit::kernel(&graph, &frame),
        name,
        pointers,
        may_spin: spin_loops::may_spin(&graph),
        has_dynamic_stack,
        bounds,
    })
}

/// Mangles a kernel's name into a PTX identifier that collides with no other kernel's and no generated one.
fn identifier(name: &str) -> String {
    name.bytes().fold("$_".to_owned(), |mut text, byte| {
        let _ = if byte.is_ascii_alphanumeric() || byte == b'_' {
            text.write_char(byte.into())
        } else {
            write!(text, "${byte:02x}")
        };
        text
    })
}
