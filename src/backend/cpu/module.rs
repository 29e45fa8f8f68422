//! The executor's modules and kernels, as a device's.

use std::ops::Range;
use std::sync::Arc;

use lazyhip_cpu::{self as executor, AddressSpace, Fault, FaultKind};
use lazyhip_object::code_object::CodeObject;

use crate::backend::image::not_found;
use crate::device::{self, KernelTraits};
use crate::error::{Error, Result, Status};

struct Module(Arc<executor::Module>);

pub struct Kernel {
    pub code: Arc<executor::Kernel>,
    traits: KernelTraits,
    max_shared_bytes: u32,
}

pub fn load(object: CodeObject, space: &Arc<AddressSpace>) -> Result<Arc<dyn device::Module>> {
    Ok(Arc::new(Module(executor::Module::load(Arc::new(object), space).map_err(report)?)))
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
        Ok(Arc::new(Kernel { code, traits, max_shared_bytes: self.0.object().target().shared_bytes() }))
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
        Some(self.max_shared_bytes)
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        Ok(self.code.resident_blocks(threads, dynamic_shared_bytes))
    }
}
