//! One live object of each kind, so that a call with a single bad argument gets past its other checks.

use std::os::fd::OwnedFd;
use std::ptr;
use std::sync::{Arc, LazyLock};

use lazyhip_core::Result;
use lazyhip_core::internal::hip::registry::{self, Symbol, SymbolKind};
use lazyhip_core::internal::hip::*;
use lazyhip_core::internal::{Backing, Extent, FatBinaryWrapper, MemoryKind, Protection};

pub const BYTES: u64 = 1 << 16;
pub const KERNEL: &std::ffi::CStr = c"lazyhip_count_up";
pub static CODE: &[u8] = include_bytes!("../../../kernels/prebuilt/gfx1030.co");

/// Host memory before so much reserved space that no size or offset reaches another mapping from it.
pub static HOST: LazyLock<u64> = LazyLock::new(|| {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: asks for a new mapping, and opens its start.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), 5 << 42, libc::PROT_NONE, flags, -1, 0);
        assert_eq!(libc::mprotect(start, BYTES as usize, libc::PROT_READ | libc::PROT_WRITE), 0);
        start as u64
    }
});

pub fn runtime() -> &'static Runtime {
    let Ok(Route::Own(runtime)) = route("the sweep") else { panic!("the CPU backend did not start") };
    runtime
}

/// The address of words that stay for good.
fn lasting<const N: usize>(words: [u64; N]) -> u64 {
    Box::leak(Box::new(words)).as_ptr() as u64
}

pub struct Scene {
    /// Device, pinned, managed and pooled.
    pub memory: [u64; 4],
    /// Two reservations, in the second of which the physical memory is mapped.
    pub reserved: u64,
    pub mapped: u64,
    pub physical: Handle,
    pub descriptor: OwnedFd,
    pub stream: Handle,
    pub event: Handle,
    pub module: Handle,
    pub function: Handle,
    pub library: Handle,
    pub kernel: Handle,
    pub pool: Handle,
    pub graph: Handle,
    pub nodes: Vec<Handle>,
    pub executable: Handle,
    pub wrapper: u64,
    pub binary: Handle,
    pub kernel_key: u64,
    pub variable_key: u64,
    /// They make the kernel fault at once, so that a vast grid takes no time.
    pub arguments: u64,
}

impl Scene {
    pub fn new() -> Result<Self> {
        let rt = runtime();
        rt.set_device(0)?;
        let (stream, event, module) = (rt.create_stream(0, 0)?, rt.create_event(0)?, rt.load_module(CODE)?);
        rt.record_event(event, stream)?;
        let library = rt.load_library(Ok(CODE))?;
        let allocate = |kind| rt.allocate(kind, BYTES, 0);
        let backing = Backing { is_shareable: true, is_on_host: false };
        let physical =
            rt.create_physical(BYTES, MemoryRequest { device: 0, backing, kind: 1, hints: [0; 4] })?;
        let mapped = rt.reserve_addresses(BYTES, 0, 0)?;
        rt.map(mapped, BYTES, physical)?;
        rt.set_access(mapped, BYTES, &[(Some(0), Protection::ReadWrite)])?;
        let mut scene = Self {
            memory: [
                allocate(MemoryKind::Device)?,
                allocate(MemoryKind::Pinned)?,
                allocate(MemoryKind::Managed)?,
                rt.allocate_in_order(BYTES, None, stream)?,
            ],
            reserved: rt.reserve_addresses(BYTES, 0, 0)?,
            mapped,
            physical,
            descriptor: rt.export_physical(physical)?,
            stream,
            event,
            module,
            function: rt.module_function(module, &KERNEL.to_string_lossy())?,
            library,
            kernel: rt.library_kernel(library, &KERNEL.to_string_lossy())?,
            pool: rt.create_shareable_pool(0, 0)?,
            graph: rt.create_graph(),
            nodes: Vec::new(),
            executable: 0,
            wrapper: lasting([u64::from(FatBinaryWrapper::MAGIC) | 1 << 32, CODE.as_ptr() as u64, 0]),
            binary: 0,
            kernel_key: lasting([0]),
            variable_key: lasting([0]),
            arguments: lasting([lasting([0]), lasting([u64::MAX])]),
        };
        scene.register()?;
        scene.build_graph()?;
        Ok(scene)
    }

    fn register(&mut self) -> Result<()> {
        let symbol = |key, name: &std::ffi::CStr, kind| Symbol { key, name: name.as_ptr() as u64, kind };
        let managed = SymbolKind::Managed { initial: 0, size: BYTES, alignment: 8 };
        // SAFETY: the wrapper, the keys and the names last for good.
        unsafe {
            self.binary = registry::register_binary(self.wrapper as *const _)?;
            registry::register_symbol(self.binary, symbol(self.kernel_key, KERNEL, SymbolKind::Kernel))?;
            registry::register_symbol(self.binary, symbol(self.variable_key, c"variable", managed))
        }
    }

    fn build_graph(&mut self) -> Result<()> {
        let (rt, extent) = (runtime(), Extent::linear(256));
        let shape = LaunchConfig {
            grid: Grid::Blocks([1; 3]),
            block: [1; 3],
            dynamic_shared_bytes: 0,
            cooperative: false,
        };
        let arguments = Arguments { pointers: self.arguments as *const _, extra: ptr::null() };
        let to = Side::pitched(self.memory[0], extent.width, extent);
        // SAFETY: the arguments are the kernel's, and the copy is between allocations.
        unsafe {
            for operation in [
                Operation::Kernel(rt.kernel_call(Entry::Function(self.function), shape, arguments, 0)?),
                Operation::Copy(CopyRequest::linear(self.memory[0], self.memory[1], 256, CopyKind::DEFAULT)),
                Operation::Fill(FillRequest { to, extent, value: 0, element_bytes: 1 }),
                Operation::Host(HostFunction { described_as: [1, 0], call: Arc::new(drop) }),
                Operation::Child(rt.create_graph()),
                Operation::RecordEvent(self.event),
                Operation::WaitForEvent(self.event),
            ] {
                self.nodes.push(rt.add_node(self.graph, self.nodes.last().copied().as_slice(), operation)?);
            }
        }
        self.executable = rt.instantiate(self.graph, 0)?;
        Ok(())
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let rt = runtime();
        rt.reset_device(0).unwrap();
        registry::unregister(self.binary).unwrap();
        // The calls may have destroyed these already.
        let _ = (
            rt.destroy_executable(self.executable),
            rt.destroy_graph(self.graph),
            rt.unload_module(self.module),
            rt.unload_library(self.library),
            [self.reserved, self.mapped]
                .map(|start| (rt.unmap(start, BYTES), rt.free_addresses(start, BYTES))),
            rt.release_physical(self.physical),
        );
    }
}
