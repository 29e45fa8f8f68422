//! What each call does, read from its role and from its arguments under the names that the table gives them.
//! It is judged from outside, so that it holds for AMD's runtime too.

use lazyhip_core::internal::hip::{Abi, NULL_STREAM, Tiling};
use lazyhip_core::internal::observe::{Argument, Effect, KernelId, Resource, Value, Work};

use super::role::{CopySizes, Role, Submission, Traits};
use crate::hip::argument::{In, Pointer};
use crate::hip::copy::read_driver_cuboid;
use crate::hip::layout::{DriverLaunchConfig, LaunchConfig, Memcpy2d, Memcpy3dParms};
use crate::hip::table::spt;

struct Arguments<'a>(&'a [Argument]);

impl Arguments<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.iter().find(|argument| argument.name == name).map(|argument| argument.value)
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name).map(as_number)
    }

    fn nth(&self, position: usize) -> u64 {
        self.0.get(position).map_or(0, |argument| as_number(argument.value))
    }

    /// Three sizes, given as one argument or as three.
    fn sizes(&self, whole: &str, parts: [&str; 3]) -> [u32; 3] {
        let sizes = if let Some(Value::Triple(sizes)) = self.get(whole) {
            sizes
        } else {
            parts.map(|part| self.number(part).unwrap_or(0))
        };
        sizes.map(|size| size as u32)
    }

    /// The struct that the first argument points to.
    fn structure<T: Copy>(&self) -> Option<T> {
        // SAFETY: each use names the struct that the function is about to read there itself.
        unsafe { In::nested(self.nth(0)) }.get().ok()
    }

    /// The product of whichever sizes there are.
    fn amount(&self) -> u64 {
        let sizes =
            ["size", "count", "width", "height", "extent"].into_iter().filter_map(|name| self.number(name));
        sizes.reduce(u64::saturating_mul).unwrap_or(0)
    }
}

fn volume(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

fn as_number(value: Value) -> u64 {
    match value {
        Value::Unsigned(number) | Value::Address(number) => number,
        Value::Triple(sizes) => volume(sizes),
        _ => 0,
    }
}

/// The effect, and where the call stores the handle that it creates, if it stores one.
pub fn of(traits: Traits, arguments: &[Argument]) -> (Effect, Pointer) {
    let arguments = Arguments(arguments);
    let creates = |resource, detail| Effect::Creates { resource, detail };
    match traits.role {
        Role::Plain | Role::ReadsLastError { .. } => (Effect::None, 0),
        Role::Allocates | Role::RegistersMemory => {
            (creates(Resource::Allocation, arguments.amount()), arguments.nth(0))
        }
        Role::Creates(resource) => (creates(resource, 0), arguments.nth(0)),
        Role::EndsCapture => (creates(Resource::Graph, 0), arguments.nth(1)),
        Role::RegistersBinary => (creates(Resource::FatBinary, arguments.nth(0)), 0),
        Role::Destroys(resource) => (Effect::Destroys(resource, arguments.nth(0)), 0),
        Role::ResetsDevice => (Effect::ResetsDevice, 0),
        Role::NamesFunction => {
            let name = arguments.get("name").or(arguments.get("key")).unwrap_or(Value::Nothing);
            (
                Effect::NamesFunction { module: arguments.number("module").unwrap_or(0), name },
                arguments.nth(0),
            )
        }
        Role::Submits(submission) => {
            let submits = |(work, stream)| Effect::Submits {
                work,
                stream: if traits.per_thread { spt(stream) } else { stream },
            };
            (work_and_stream(submission, &arguments).map_or(Effect::None, submits), 0)
        }
    }
}

/// The handle or address that a finished call gave, or 0.
#[inline]
pub fn created(role: Role, out: Pointer, result: Value) -> u64 {
    match role {
        Role::RegistersBinary => as_number(result),
        _ if out == 0 || !matches!(result, Value::Status(0, _)) => 0,
        // The range is its own handle.
        Role::RegistersMemory => out,
        // SAFETY: the call has just stored a handle there.
        _ => unsafe { In::nested(out) }.get().unwrap_or(0),
    }
}

fn work_and_stream(submission: Submission, arguments: &Arguments) -> Option<(Work, u64)> {
    let launch = |grid, block, shared_bytes| {
        let key = arguments.number("key").map(KernelId::Key);
        let kernel = key.or_else(|| arguments.number("function").map(KernelId::Function))?;
        Some(Work::Kernel { kernel, grid, block, shared_bytes })
    };
    let configured = |given: LaunchConfig| {
        Some((launch(given.grid_dim.0, given.block_dim.0, given.dynamic_smem_bytes)?, given.stream))
    };
    let work = match submission {
        Submission::Graph => Work::Graph,
        Submission::KernelByConfiguration => return configured(arguments.structure()?),
        Submission::KernelByDriverConfiguration => {
            return configured(DriverLaunchConfig::widened(arguments.structure()?));
        }
        Submission::Kernel { in_work_items } => {
            let mut grid = arguments.sizes("grid", ["x", "y", "z"]);
            let block = arguments.sizes("block", ["block_x", "block_y", "block_z"]);
            if in_work_items {
                grid = Tiling { work_items: grid, block }.blocks();
            }
            launch(grid, block, arguments.number("shared_bytes")?)?
        }
        Submission::Fill { element_bytes } => {
            Work::Fill { bytes: arguments.amount().saturating_mul(element_bytes.into()) }
        }
        Submission::Copy(sizes) => Work::Copy { bytes: copied_bytes(sizes, arguments)? },
    };
    Some((work, arguments.number("stream").unwrap_or(NULL_STREAM)))
}

fn copied_bytes(sizes: CopySizes, arguments: &Arguments) -> Option<u64> {
    Some(match sizes {
        CopySizes::Arguments => arguments.number("byte_count").unwrap_or_else(|| arguments.amount()),
        CopySizes::Cuboid => {
            let Memcpy3dParms { extent, .. } = arguments.structure()?;
            volume([extent.width, extent.height, extent.depth])
        }
        CopySizes::DriverRectangle => {
            let copy: Memcpy2d = arguments.structure()?;
            volume([copy.width_in_bytes, copy.height, 1])
        }
        CopySizes::DriverCuboid => {
            // SAFETY: the function is about to read that struct there itself.
            let copy = unsafe { read_driver_cuboid(Abi::of_process().ok()?, arguments.nth(0)) }.ok()?;
            volume([copy.width_in_bytes, copy.height, copy.depth])
        }
        CopySizes::Unknown => 0,
    })
}
