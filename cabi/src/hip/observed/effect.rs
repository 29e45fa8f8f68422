//! What each call does, read from its name and from its arguments under the names that the table gives them.
//! It is judged from outside, so that it holds for AMD's runtime too.

use lazyhip_core::internal::hip::{Abi, NULL_STREAM, PER_THREAD_STREAM};
use lazyhip_core::internal::observe::{Argument, Effect, KernelId, Resource, Value, Work};

use super::{source_name, succeeded};
use crate::hip::argument::{In, Pointer};
use crate::hip::layout::{
    DriverLaunchConfig, DriverMemcpy3d, DriverMemcpy3dV5, LaunchConfig, Memcpy2d, Memcpy3dParms,
};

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
pub fn of(function: &str, arguments: &[Argument]) -> (Effect, Pointer) {
    let (name, arguments) = (source_name(function), Arguments(arguments));
    let first = arguments.nth(0);
    let creates = |resource| (Effect::Creates { resource, detail: 0 }, first);
    let destroys = |resource| (Effect::Destroys(resource, first), 0);
    match name {
        "hipMalloc"
        | "hipExtMallocWithFlags"
        | "hipMallocManaged"
        | "hipMallocPitch"
        | "hipMemAllocPitch"
        | "hipMalloc3D"
        | "hipHostMalloc"
        | "hipHostAlloc"
        | "hipMallocHost"
        | "hipMemAllocHost"
        | "hipMallocAsync"
        | "hipMallocFromPoolAsync"
        | "hipHostRegister" => {
            (Effect::Creates { resource: Resource::Allocation, detail: arguments.amount() }, first)
        }
        "hipMallocArray" | "hipMalloc3DArray" | "hipArrayCreate" | "hipArray3DCreate" => {
            creates(Resource::Allocation)
        }
        "hipFree" | "hipFreeAsync" | "hipHostFree" | "hipFreeHost" | "hipHostUnregister" | "hipFreeArray"
        | "hipArrayDestroy" => destroys(Resource::Allocation),
        "hipStreamCreate"
        | "hipStreamCreateWithFlags"
        | "hipStreamCreateWithPriority"
        | "hipExtStreamCreateWithCUMask" => creates(Resource::Stream),
        "hipStreamDestroy" => destroys(Resource::Stream),
        "hipEventCreate" | "hipEventCreateWithFlags" | "hipIpcOpenEventHandle" => creates(Resource::Event),
        "hipEventDestroy" => destroys(Resource::Event),
        "hipModuleLoad" | "hipModuleLoadData" | "hipModuleLoadDataEx" | "hipModuleLoadFatBinary" => {
            creates(Resource::Module)
        }
        "hipModuleUnload" => destroys(Resource::Module),
        "hipGraphCreate" | "hipGraphClone" => creates(Resource::Graph),
        "hipStreamEndCapture" => (creates(Resource::Graph).0, arguments.nth(1)),
        "hipGraphDestroy" => destroys(Resource::Graph),
        "hipGraphInstantiate" | "hipGraphInstantiateWithFlags" | "hipGraphInstantiateWithParams" => {
            creates(Resource::ExecutableGraph)
        }
        "hipGraphExecDestroy" => destroys(Resource::ExecutableGraph),
        "__hipRegisterFatBinary" => (Effect::Creates { resource: Resource::FatBinary, detail: first }, 0),
        "__hipUnregisterFatBinary" => destroys(Resource::FatBinary),
        "hipDeviceReset" | "hipDevicePrimaryCtxReset" => (Effect::ResetsDevice, 0),
        "hipModuleGetFunction" | "hipGetFuncBySymbol" => {
            let name = arguments.get("name").or(arguments.get("key")).unwrap_or(Value::Nothing);
            (Effect::NamesFunction { module: arguments.number("module").unwrap_or(0), name }, first)
        }
        _ => {
            let default = if function.ends_with("_spt") { PER_THREAD_STREAM } else { NULL_STREAM };
            let submits = |(work, stream)| Effect::Submits {
                work,
                stream: if stream == NULL_STREAM { default } else { stream },
            };
            (submission(name, &arguments).map_or(Effect::None, submits), 0)
        }
    }
}

/// The handle or address that a finished call gave, or 0.
pub fn created(function: &str, out: Pointer, result: Value) -> u64 {
    match function {
        "__hipRegisterFatBinary" => as_number(result),
        _ if !succeeded(result) => 0,
        // The range is its own handle.
        "hipHostRegister" => out,
        // SAFETY: the call has just stored a handle there, unless the pointer is null.
        _ => unsafe { In::nested(out) }.get().unwrap_or(0),
    }
}

/// The work and its stream.
fn submission(name: &str, arguments: &Arguments) -> Option<(Work, u64)> {
    let key_or_function = || {
        arguments.number("key").map(KernelId::Key).or(arguments.number("function").map(KernelId::Function))
    };
    let work = match name {
        "hipGraphLaunch" => Work::Graph,
        "hipLaunchKernelExC" => {
            let LaunchConfig { grid_dim, block_dim, dynamic_smem_bytes: shared_bytes, stream, .. } =
                arguments.structure()?;
            return Some((
                Work::Kernel {
                    kernel: key_or_function()?,
                    grid: grid_dim.0,
                    block: block_dim.0,
                    shared_bytes,
                },
                stream,
            ));
        }
        "hipDrvLaunchKernelEx" => {
            let given: DriverLaunchConfig = arguments.structure()?;
            let (grid, block) = (
                [given.grid_dim_x, given.grid_dim_y, given.grid_dim_z],
                [given.block_dim_x, given.block_dim_y, given.block_dim_z],
            );
            return Some((
                Work::Kernel {
                    kernel: key_or_function()?,
                    grid,
                    block,
                    shared_bytes: given.shared_mem_bytes.into(),
                },
                given.h_stream,
            ));
        }
        _ if name.ends_with("Kernel") && arguments.get("arguments").is_some() => {
            let (mut grid, block) = (
                arguments.sizes("grid", ["x", "y", "z"]),
                arguments.sizes("block", ["block_x", "block_y", "block_z"]),
            );
            if matches!(name, "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel") {
                grid = [0, 1, 2].map(|axis| grid[axis].div_ceil(block[axis].max(1)));
            }
            Work::Kernel {
                kernel: key_or_function()?,
                grid,
                block,
                shared_bytes: arguments.number("shared_bytes")?,
            }
        }
        _ if name.starts_with("hipMemset") => {
            let plain = name.trim_end_matches("Async");
            let element_bytes = [("D16", 2), ("D32", 4)]
                .into_iter()
                .find(|(suffix, _)| plain.ends_with(suffix))
                .map_or(1, |(_, bytes)| bytes);
            Work::Fill { bytes: arguments.amount().saturating_mul(element_bytes) }
        }
        _ if name.starts_with("hipMemcpy") || name.starts_with("hipDrvMemcpy") => {
            Work::Copy { bytes: copied_bytes(name, arguments)? }
        }
        _ => return None,
    };
    Some((work, arguments.number("stream").unwrap_or(NULL_STREAM)))
}

fn copied_bytes(name: &str, arguments: &Arguments) -> Option<u64> {
    match name.trim_end_matches("Async") {
        "hipMemcpy3D" => arguments
            .structure()
            .map(|Memcpy3dParms { extent, .. }| volume([extent.width, extent.height, extent.depth])),
        "hipMemcpyParam2D" | "hipDrvMemcpy2DUnaligned" => {
            arguments.structure().map(|copy: Memcpy2d| volume([copy.width_in_bytes, copy.height, 1]))
        }
        "hipDrvMemcpy3D" if Abi::of_process().ok()?.major == 5 => {
            arguments.structure().map(|copy: DriverMemcpy3dV5| {
                volume([copy.width_in_bytes, copy.height, copy.depth].map(u64::from))
            })
        }
        "hipDrvMemcpy3D" => arguments
            .structure()
            .map(|copy: DriverMemcpy3d| volume([copy.width_in_bytes, copy.height, copy.depth])),
        // A batch's count is of copies, not of bytes.
        "hipMemcpyBatch" => Some(0),
        _ => Some(arguments.number("byte_count").unwrap_or_else(|| arguments.amount())),
    }
}
