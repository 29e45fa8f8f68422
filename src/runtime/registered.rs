//! Registered fat binaries on the devices: each is loaded when one of its kernels or variables is first used.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::memory::{Allocation, AllocationKind, Owner};
use super::module::LoadedModule;
use super::{Function, Runtime};
use crate::device::Memory;
use crate::error::{Error, Result, Status};
use crate::handle::Handle;
use crate::observe::check::{Region, checks};
use crate::os::sync::{Mutex, RwLock};
use crate::registry::{self, Binary, Managed, SymbolKind};

type BinaryAndFunction = (Handle, Arc<Function>);

#[derive(Default)]
pub(super) struct Registered {
    /// By the host's key and the device.
    kernels: RwLock<BTreeMap<(u64, usize), BinaryAndFunction>>,
    /// By the binary and the device.
    modules: Mutex<BTreeMap<(Handle, usize), Arc<LoadedModule>>>,
    /// The binary and the address of each managed variable.
    managed: Mutex<BTreeSet<(Handle, u64)>>,
}

/// A managed variable's pages, within the devices' reach.
struct ManagedPages {
    // Declared first, and so unregistered before the pages go.
    registration: Arc<dyn Memory>,
    _pages: Arc<Managed>,
}

impl Memory for ManagedPages {
    fn address(&self) -> u64 {
        self.registration.address()
    }
}

/// A name that the module lacks is the caller's bad symbol or function.
fn blame(status: Status) -> impl Fn(Error) -> Error {
    move |error| if error.status() == Status::NotFound { status.because(error.to_string()) } else { error }
}

/// For the calls in which AMD's runtime does not tell an unknown kernel from an unknown variable.
pub(super) fn as_unknown_symbol(error: Error) -> Error {
    let is_unknown = error.status() == Status::InvalidDeviceFunction;
    if is_unknown { Status::InvalidSymbol.because(error.to_string()) } else { error }
}

impl Runtime {
    fn module_of(&self, binary: &Binary, device: usize) -> Result<Arc<LoadedModule>> {
        let loaded = || self.registered.modules.lock().get(&(binary.handle, device)).cloned();
        if let Some(module) = loaded() {
            return Ok(module);
        }
        let _guard = binary.loading.lock();
        if let Some(module) = loaded() {
            return Ok(module);
        }
        let bind = |module: &LoadedModule| self.point_at_managed(binary, module);
        let module = binary.read_image(|image| self.load_on(device, image, bind))?;
        // A constructor does not wait for that lock, so another thread may have loaded it too. The first to finish is kept.
        let mut modules = self.registered.modules.lock();
        let published =
            Arc::clone(modules.entry((binary.handle, device)).or_insert_with(|| Arc::clone(&module)));
        drop(modules);
        if !Arc::ptr_eq(&published, &module) {
            self.unload_module(module.handle)?;
        }
        Ok(published)
    }

    /// On the device, a managed variable's name belongs to a pointer that the runtime must set.
    fn point_at_managed(&self, binary: &Binary, module: &LoadedModule) -> Result<()> {
        for managed in binary.managed() {
            // The compiler drops the pointer from code that never uses it.
            let Ok(pointer) = module.code.global(&binary.name_of(&managed.symbol)?) else { continue };
            Status::InvalidImage
                .unless(pointer.end - pointer.start == 8, "a managed variable is no pointer on the device")?;
            self.set_pointer(module, pointer.start, managed.range.start)?;
        }
        Ok(())
    }

    /// The kernel that the host knows by `key`. The handle of a function, or of a library's kernel, serves as a key.
    pub fn kernel_for(&self, key: u64, device: usize) -> Result<Arc<Function>> {
        if let Some((_, function)) = self.registered.kernels.read().get(&(key, device)) {
            return Ok(Arc::clone(function));
        }
        if let Some(function) = self.function_or_kernel(key, device) {
            return function;
        }
        let found = registry::find(key).filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel);
        let (binary, symbol) = found.ok_or_else(|| {
            Status::InvalidDeviceFunction.because(format!("no kernel is registered for {key:#x}"))
        })?;
        let function = self.function_in(&*self.module_of(&binary, device)?, &binary.name_of(&symbol)?);
        let function = function.map_err(blame(Status::InvalidDeviceFunction))?;
        self.registered.kernels.write().insert((key, device), (binary.handle, Arc::clone(&function)));
        Ok(function)
    }

    /// The same on the current device, with the statuses of `hipFuncGetAttributes`.
    pub fn kernel_to_describe(&self, key: u64) -> Result<Arc<Function>> {
        let if_null =
            if self.abi.is_before_5_3() { Status::InvalidValue } else { Status::InvalidDeviceFunction };
        if_null.unless(key != 0, "the kernel is null")?;
        self.kernel_for(key, self.current_device()).map_err(as_unknown_symbol)
    }

    /// Where the variable that the host knows by `key` lies, on the current device.
    pub fn variable_for(&self, key: u64) -> Result<Range<u64>> {
        // Taking a managed variable's address yields that of its pages.
        if let Some(pages) = self.allocation_at(key)
            && pages.range.start == key
            && pages.kind == AllocationKind::Managed
            && pages.is_variable()
        {
            return Ok(pages.range.clone());
        }
        let unknown = || Status::InvalidSymbol.because(format!("no variable is registered for {key:#x}"));
        let (binary, symbol) = registry::find(key).ok_or_else(unknown)?;
        if let SymbolKind::Variable { .. } = symbol.kind {
            let module = self.module_of(&binary, self.current_device())?;
            return self
                .variable_in(&module, &binary.name_of(&symbol)?)
                .map_err(blame(Status::InvalidSymbol));
        }
        let managed = binary.managed().into_iter().find(|managed| managed.symbol.key == key);
        managed.map(|managed| managed.range.clone()).ok_or_else(unknown)
    }

    /// Brings a managed variable within reach, unless it is already. Any kernel may be handed its address.
    pub(crate) fn adopt_managed(&self, binary: Handle, managed: &Arc<Managed>) -> Result<()> {
        let Range { start, end } = managed.range;
        if self.allocation_at(start).is_none() {
            let reach = start..if self.device(0).has_exact_bounds() { end } else { managed.padded_end() };
            // SAFETY: `ManagedPages` keeps the pages for as long as the registration.
            let registration = unsafe { self.device(0).register(reach)? };
            checks().inspect(|checks| checks.share_with_host(start, Region::ManagedVariable));
            let memory = Arc::new(ManagedPages { registration, _pages: Arc::clone(managed) });
            let owner = Owner::Code(binary);
            self.allocations.insert(Allocation::new(memory, end - start, AllocationKind::Managed, 0, owner));
            self.registered.managed.lock().insert((binary, start));
        }
        Ok(())
    }

    /// Runs the destructors of device variables at exit, once the devices are idle. A binary stays registered then,
    /// since other threads may still be calling.
    pub fn finalize_registered(&self) -> Result<()> {
        let modules: Vec<_> = self.registered.modules.lock().values().cloned().collect();
        modules.iter().rev().map(|module| self.finalize(module)).fold(Ok(()), Result::and)
    }

    /// `keys` are those of its symbols.
    pub(crate) fn forget_binary(&self, binary: Handle, keys: impl Iterator<Item = u64>) {
        let (mut known, mut kernels) = (self.registered.kernels.write(), Vec::new());
        for key in keys {
            kernels.extend(known.extract_if((key, 0)..=(key, usize::MAX), |_, (owner, _)| *owner == binary));
        }
        drop(known);
        let modules: Vec<_> = self
            .registered
            .modules
            .lock()
            .extract_if((binary, 0)..=(binary, usize::MAX), |_, _| true)
            .collect();
        let managed: Vec<_> =
            self.registered.managed.lock().extract_if((binary, 0)..=(binary, u64::MAX), |_| true).collect();
        drop(kernels);
        for (_, module) in modules {
            let _ = self.unload_module(module.handle);
        }
        for (_, start) in managed {
            self.allocations.remove(start, |_| true);
        }
    }
}
