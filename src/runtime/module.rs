//! Loaded code, its kernels and its variables.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use super::Runtime;
use super::image::read_image_file;
use super::memory::{Allocation, AllocationKind, Owner};
use crate::device::{Command, Kernel, KernelTraits, Launch, Memory, MemoryKind, Module, Transfer};
use crate::error::{Error, Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;
use crate::{lifecycle, log, observe};

pub(super) struct LoadedModule {
    pub handle: Handle,
    pub device: usize,
    pub code: Arc<dyn Module>,
    /// The library that it is a part of, which alone may unload it.
    pub library: OnceLock<Handle>,
    /// Where the managed variables lie, unless the program has registered them.
    managed: OnceLock<BTreeMap<String, Range<u64>>>,
    /// The kernels that destroy its variables, until someone takes them to run them.
    finalizers: Mutex<Vec<String>>,
    /// `None` once the module is unloaded, so that a look-up which races with that leaves nothing behind.
    published: Mutex<Option<Published>>,
}

impl LoadedModule {
    pub fn managed_variable(&self, name: &str) -> Option<Range<u64>> {
        self.managed.get()?.get(name).cloned()
    }
}

/// A module's entries in the runtime's tables.
#[derive(Default)]
struct Published {
    functions: BTreeMap<String, Arc<Function>>,
    variables: Vec<u64>,
}

fn no_such_module(handle: Handle) -> Error {
    let status = if handle == 0 { Status::InvalidHandle } else { Status::NotFound };
    status.because("no such module")
}

pub struct Function {
    pub handle: Handle,
    pub device: usize,
    pub name: CString,
    /// What the kernel's own shared memory leaves of a block's, unless it is too much already.
    dynamic_shared_room: Option<u32>,
    /// Only remembered: HIP lets every launch use all the shared memory there is.
    max_dynamic_shared_bytes: AtomicU32,
    pub(super) kernel: Arc<dyn Kernel>,
}

impl Function {
    pub fn traits(&self) -> &KernelTraits {
        self.kernel.traits()
    }

    pub(super) fn has_room_for(&self, dynamic_shared_bytes: u64) -> bool {
        self.dynamic_shared_room.is_some_and(|room| dynamic_shared_bytes <= room.into())
    }

    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.max_dynamic_shared_bytes.load(Ordering::Relaxed)
    }

    pub fn set_max_dynamic_shared_bytes(&self, bytes: u32) -> Result<()> {
        Status::InvalidValue
            .unless(self.has_room_for(bytes.into()), "more shared memory than a block can have")?;
        self.max_dynamic_shared_bytes.store(bytes, Ordering::Relaxed);
        Ok(())
    }
}

/// A variable's memory, which is its module's.
struct Variable {
    address: u64,
    _module: Arc<dyn Module>,
}

impl Memory for Variable {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Runtime {
    /// `bind` gives the managed variables their memory, which constructors may use.
    pub(super) fn load_on(
        &self,
        device: usize,
        image: &[u8],
        bind: impl FnOnce(&LoadedModule) -> Result<()>,
    ) -> Result<Arc<LoadedModule>> {
        let reported = &self.reported_at(device, Some(image)).target;
        let code = observe::span("module", "load module", || self.device(device).load(image, reported))?;
        let finalizers = Mutex::new(code.finalizers());
        let (managed, published) = (OnceLock::new(), Mutex::new(Some(Published::default())));
        let module = self.modules.add(|handle| LoadedModule {
            handle,
            device,
            code,
            library: OnceLock::new(),
            managed,
            finalizers,
            published,
        });
        if let Err(error) =
            bind(&module).and_then(|()| self.run_each_once(&module, &module.code.initializers()))
        {
            self.modules.remove(module.handle);
            self.withdraw(&module);
            return Err(error);
        }
        lifecycle::count_module_load();
        log::debug(format_args!("loaded a module of {} bytes on device {device}", image.len()));
        Ok(module)
    }

    /// Gives each managed variable the memory that it has in `sibling`, or else new memory that holds its first value.
    pub(super) fn bind_managed_variables(
        &self,
        module: &LoadedModule,
        sibling: Option<&LoadedModule>,
    ) -> Result<()> {
        let mut placed = BTreeMap::new();
        for variable in module.code.managed_variables() {
            if let Some(shared) = sibling.and_then(|sibling| sibling.managed_variable(&variable.name)) {
                variable
                    .pointer
                    .iter()
                    .try_for_each(|&pointer| self.set_pointer(module, pointer, shared.start))?;
                placed.insert(variable.name, shared);
                continue;
            }
            let len = variable.initial.end - variable.initial.start;
            let memory = self.obtain(module.device, MemoryKind::Managed, len.max(1))?;
            let (start, owner) = (memory.address(), Owner::Code(module.handle));
            if len > 0 {
                let copy = Transfer::linear(start, variable.initial.start, len);
                // SAFETY: the module and the new memory are both held, and are that long.
                unsafe { self.run_apart(module.device, Command::Copy(copy))? };
            }
            variable.pointer.iter().try_for_each(|&pointer| self.set_pointer(module, pointer, start))?;
            self.add_variable(
                module,
                Allocation::new(memory, len.max(1), AllocationKind::Managed, module.device, owner),
            )?;
            placed.entry(variable.name).or_insert(start..start + len);
        }
        module.managed.get_or_init(|| placed);
        Ok(())
    }

    /// `pointer` is the address of an eight-byte variable of the module.
    pub(super) fn set_pointer(&self, module: &LoadedModule, pointer: u64, value: u64) -> Result<()> {
        let copy = Transfer::linear(pointer, &raw const value as u64, 8);
        // SAFETY: both sides are eight bytes that outlive the call.
        unsafe { self.run_apart(module.device, Command::Copy(copy)) }
    }

    /// Runs each of these kernels on one thread.
    fn run_each_once(&self, module: &LoadedModule, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| {
            let launch = Launch {
                kernel: module.code.kernel(name)?,
                work_items: [1; 3],
                block: [1; 3],
                dynamic_shared_bytes: 0,
                stack_limit: self.stack_limit(module.device),
                cooperative: false,
                multi_grid: None,
                arguments: Vec::new(),
            };
            // SAFETY: a launch names no host memory.
            unsafe { self.run_apart(module.device, Command::Launch(launch)) }
        })
    }

    /// Runs a step of loading, which must neither wait for the program's streams nor be captured with them.
    ///
    /// # Safety
    /// The memory that the command names is valid for the length of this call.
    pub(super) unsafe fn run_apart(&self, device: usize, command: Command) -> Result<()> {
        let queue = self.device(device).queue(0)?;
        // SAFETY: passed on to the caller, since the command is waited for.
        unsafe { queue.submit(command)? };
        queue.synchronize()
    }

    /// As [`load_on`](Self::load_on), with the statuses for an image that the program loads itself.
    pub(super) fn load_image(
        &self,
        device: usize,
        image: &[u8],
        bind: impl FnOnce(&LoadedModule) -> Result<()>,
    ) -> Result<Arc<LoadedModule>> {
        match self.load_on(device, image, bind) {
            Err(error) if error.status() == Status::NoBinaryForGpu && self.abi.major >= 7 => {
                Err(Status::InvalidImage.because(error.to_string()))
            }
            loaded => loaded,
        }
    }

    pub fn load_module(&self, image: &[u8]) -> Result<Handle> {
        let bind = |module: &LoadedModule| self.bind_managed_variables(module, None);
        Ok(self.load_image(self.current_device(), image, bind)?.handle)
    }

    pub fn load_module_file(&self, path: &Path) -> Result<Handle> {
        Status::InvalidValue.unless(!path.as_os_str().is_empty(), "the file name is empty")?;
        let image = read_image_file(path)?;
        let if_empty = match self.abi.major {
            7.. => Status::InvalidImage,
            _ if self.abi.is_at_least(5, 5) => Status::InvalidValue,
            _ => Status::InvalidKernelFile,
        };
        if_empty.unless(!image.is_empty(), "the file is empty")?;
        self.load_module(&image)
    }

    fn module(&self, handle: Handle) -> Result<Arc<LoadedModule>> {
        self.modules.get(handle).ok_or_else(|| no_such_module(handle))
    }

    pub fn unload_module(&self, handle: Handle) -> Result<()> {
        let is_free = self.module(handle)?.library.get().is_none();
        Status::IllegalState.unless(is_free, "the module is a library's, and goes with it")?;
        self.discard_module(handle)
    }

    /// Launches in flight and graphs keep the code that they need, so most modules go at once. One that has
    /// variables to destroy or to free waits for the work that may be using them.
    pub(super) fn discard_module(&self, handle: Handle) -> Result<()> {
        let module = self.modules.remove(handle).ok_or_else(|| no_such_module(handle))?;
        let finalizers = module.finalizers.take();
        let has_managed = module.managed.get().is_some_and(|managed| !managed.is_empty());
        let users = (0..self.devices.len())
            .filter(|&device| has_managed || device == module.device && !finalizers.is_empty());
        let waited = users.map(|device| self.drain(device)).fold(Ok(()), Result::and);
        let finalized = self.run_each_once(&module, &finalizers);
        self.withdraw(&module);
        waited.and(finalized)
    }

    /// Destroys a module's variables, and leaves it loaded.
    pub(super) fn finalize(&self, module: &LoadedModule) -> Result<()> {
        self.run_each_once(module, &module.finalizers.take())
    }

    fn withdraw(&self, module: &LoadedModule) {
        let Published { functions, variables } = module.published.take().unwrap_or_default();
        for function in functions.into_values() {
            self.functions.remove(function.handle);
        }
        let is_own =
            |variable: &Allocation| matches!(variable.owner, Owner::Code(owner) if owner == module.handle);
        for start in variables {
            self.allocations.remove(start, is_own);
        }
    }

    fn add_variable(&self, module: &LoadedModule, variable: Allocation) -> Result<()> {
        let mut published = module.published.lock();
        let published = published.as_mut().ok_or_else(|| no_such_module(module.handle))?;
        published.variables.push(self.allocations.insert(variable));
        Ok(())
    }

    pub(super) fn function_in(&self, module: &LoadedModule, name: &str) -> Result<Arc<Function>> {
        if let Some(function) = module.published.lock().as_ref().and_then(|known| known.functions.get(name)) {
            return Ok(Arc::clone(function));
        }
        let kernel = module.code.kernel(name)?;
        let of_device = self.device(module.device).properties().shared_bytes_per_block;
        let shared_bytes = kernel.max_shared_bytes().unwrap_or(of_device);
        let dynamic_shared_room = shared_bytes.checked_sub(kernel.traits().static_shared_bytes);
        let function = |handle| Function {
            handle,
            device: module.device,
            name: CString::new(name).unwrap_or_default(),
            dynamic_shared_room,
            max_dynamic_shared_bytes: dynamic_shared_room.unwrap_or(0).into(),
            kernel,
        };
        let mut published = module.published.lock();
        let functions = &mut published.as_mut().ok_or_else(|| no_such_module(module.handle))?.functions;
        Ok(Arc::clone(functions.entry(name.to_owned()).or_insert_with(|| self.functions.add(function))))
    }

    /// From here on, copies and pointer queries know the variable as device memory.
    pub(super) fn variable_in(&self, module: &LoadedModule, name: &str) -> Result<Range<u64>> {
        if let Some(managed) = module.managed_variable(name) {
            return Ok(managed);
        }
        let range = module.code.global(name)?;
        if !range.is_empty() && self.allocation_at(range.start).is_none() {
            let memory = Arc::new(Variable { address: range.start, _module: Arc::clone(&module.code) });
            let (len, owner) = (range.end - range.start, Owner::Code(module.handle));
            let variable = Allocation::new(memory, len, AllocationKind::Device, module.device, owner);
            self.add_variable(module, variable)?;
        }
        Ok(range)
    }

    pub fn module_function(&self, module: Handle, name: &str) -> Result<Handle> {
        Status::InvalidValue.unless(!name.is_empty(), "the name is empty")?;
        Ok(self.function_in(&*self.module(module)?, name)?.handle)
    }

    pub fn module_variable(&self, module: Handle, name: &str) -> Result<Range<u64>> {
        Status::InvalidValue.unless(!name.is_empty(), "the name is empty")?;
        self.variable_in(&*self.module(module)?, name)
    }

    pub fn kernel_names(&self, module: Handle) -> Result<Vec<String>> {
        self.module(module)?.code.kernel_names()
    }

    pub fn function(&self, handle: Handle) -> Result<Arc<Function>> {
        self.function_on(handle, self.current_device())
    }

    /// A library's kernel stands for its function on `device`. A function is on the device of its module.
    pub fn function_on(&self, handle: Handle, device: usize) -> Result<Arc<Function>> {
        let missing = || Err(Status::InvalidHandle.because("no such function"));
        self.function_or_kernel(handle, device).unwrap_or_else(missing)
    }
}
