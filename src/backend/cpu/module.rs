//! The executor's modules and kernels, as a device's.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use lazyhip_cpu::{self as executor, AddressSpace, Fault, FaultKind};
use lazyhip_object::code_object::{CodeObject, SymbolKind, demangle};

use super::memory::Heap;
use crate::backend::image::not_found;
use crate::device::{self, KernelTraits};
use crate::error::{Error, Result, Status};
use crate::observe::check::{Checks, KernelCode, Region};

struct Module(Arc<executor::Module>, Option<Arc<Checks>>);

pub struct Kernel {
    pub code: Arc<executor::Kernel>,
    object: Arc<CodeObject>,
    space: Arc<AddressSpace>,
    for_reports: OnceLock<Arc<KernelCode>>,
    traits: KernelTraits,
}

pub fn load(object: CodeObject, heap: &Heap) -> Result<Arc<dyn device::Module>> {
    let module =
        Module(executor::Module::load(Arc::new(object), &heap.space).map_err(report)?, heap.checks.clone());
    if let Some(checks) = &module.1 {
        module
            .variables()
            .for_each(|(name, bytes)| checks.allocated(bytes, Region::Variable(demangle(name).into())));
    }
    Ok(Arc::new(module))
}

impl Module {
    fn variables(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        let symbols = self.0.object().symbols().iter();
        symbols.filter(|symbol| symbol.kind == SymbolKind::Variable && symbol.size > 0).map(|symbol| {
            let start = self.0.base() + symbol.address;
            (&*symbol.name, start..start + symbol.size)
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Some(checks) = &self.1 {
            self.variables().for_each(|(_, bytes)| checks.forget(bytes.start));
        }
    }
}

impl Kernel {
    pub fn for_reports(&self) -> Arc<KernelCode> {
        let describe = || KernelCode {
            object: Arc::clone(&self.object),
            name: demangle(&self.traits.name).into(),
            space: Arc::clone(&self.space),
        };
        Arc::clone(self.for_reports.get_or_init(|| Arc::new(describe())))
    }
}

/// A status cannot say which kernel went wrong, or where, so a fault is also told on stderr.
pub fn report(fault: Fault) -> Error {
    crate::log::fault(format_args!("{fault}"));
    let status = match fault.kind() {
        FaultKind::IllegalAddress => Status::IllegalAddress,
        FaultKind::OutOfMemory => Status::OutOfMemory,
        FaultKind::InvalidLaunch => Status::InvalidValue,
        FaultKind::Timeout => Status::LaunchTimeOut,
        _ => Status::LaunchFailure,
    };
    status.because(fault.to_string())
}

impl device::Module for Module {
    fn kernel(&self, name: &str) -> Result<Arc<dyn device::Kernel>> {
        let code = self.0.kernel(name).ok_or_else(|| not_found("kernel", name))?;
        let traits = code.info().into();
        Ok(Arc::new(Kernel {
            code,
            traits,
            object: Arc::clone(self.0.object()),
            space: Arc::clone(self.0.space()),
            for_reports: OnceLock::new(),
        }))
    }

    fn global(&self, name: &str) -> Result<Range<u64>> {
        let (address, size) = self.0.global(name).ok_or_else(|| not_found("variable", name))?;
        Ok(address..address + size)
    }
}

impl device::Kernel for Kernel {
    fn traits(&self) -> &KernelTraits {
        &self.traits
    }

    fn max_shared_bytes(&self) -> Option<u32> {
        Some(self.object.target().shared_bytes())
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        Ok(self.code.resident_blocks(threads, dynamic_shared_bytes))
    }
}
