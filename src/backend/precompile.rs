//! Filling the cache of translated kernels ahead of time, for `lazyhip precompile`.

use std::collections::BTreeSet;
use std::sync::Arc;

use lazyhip_object::code_object::CodeObject;

use super::instance::Devices;
use super::{Backend, Instance};
use crate::error::{Result, Status};
use crate::{lifecycle, os};

/// A code object, and one NVIDIA GPU of each architecture in the machine.
pub struct Precompiler {
    object: CodeObject,
    gpus: Devices,
    _backend: Arc<Instance>,
}

impl Precompiler {
    pub fn open(code: &[u8]) -> Result<Self> {
        lifecycle::begin();
        os::thread::prepare();
        let (backend, all) = Instance::open(Backend::Nvidia)?;
        let (mut gpus, mut architectures, mut obstacles) = (Vec::new(), BTreeSet::new(), Vec::new());
        for gpu in all.into_iter().filter(|gpu| architectures.insert(gpu.properties().architecture.clone())) {
            match gpu.obstacle_to_amd_code()? {
                Some(obstacle) => obstacles.push(obstacle),
                None => gpus.push(gpu),
            }
        }
        if gpus.is_empty() {
            return Err(Status::NoDevice.because(obstacles.join("; ")));
        }
        Ok(Self { object: CodeObject::copy_of(code)?, gpus, _backend: backend })
    }

    /// Takes a kernel's index in the code object, and returns whether it had to be compiled.
    pub fn compile(&self, kernel: usize) -> Result<bool> {
        let kernel =
            self.object.kernels().get(kernel).ok_or_else(|| Status::NotFound.because("no such kernel"))?;
        self.gpus.iter().try_fold(false, |compiled, gpu| Ok(gpu.precompile(&self.object, kernel)? | compiled))
    }
}
