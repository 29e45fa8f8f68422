//! A code object loaded into an address space, and its kernels.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::fault::{Fault, FaultKind};
use super::program::Program;
use super::{AddressSpace, lock};
use crate::pages::{PAGE_BYTES, Pages};
use lazyhip_isa::launch::{Unrunnable, runnable_isa};
use lazyhip_object::code_object::{self, CodeObject, KernelInfo};

pub struct Module {
    pub(super) object: Arc<CodeObject>,
    pub(super) space: Arc<AddressSpace>,
    image: Pages,
    /// By their kernels' positions in the object.
    programs: Mutex<BTreeMap<usize, Arc<Program>>>,
}

/// Keeps its module loaded.
pub struct Kernel {
    pub(super) module: Arc<Module>,
    /// A kernel that cannot run can still be looked up and described. Its launches fail.
    pub(super) program: Result<Arc<Program>, Unrunnable>,
    index: usize,
}

impl Module {
    /// Lays out the segments and relocates them. No code is decoded until it runs.
    pub fn load(object: Arc<CodeObject>, space: &Arc<AddressSpace>) -> Result<Arc<Self>, Fault> {
        let size = object.image_size();
        let image = Pages::new(size, PAGE_BYTES).ok_or_else(|| {
            Fault::new(FaultKind::OutOfMemory, format!("no memory for a module of {size} bytes"))
        })?;
        // SAFETY: the pages are fresh and that long, and are removed from the space before they are dropped.
        unsafe {
            object.load(std::slice::from_raw_parts_mut(image.start().as_ptr(), size), image.address());
            space.insert(image.address(), size as u64);
        }
        Ok(Arc::new(Self { object, space: Arc::clone(space), image, programs: Mutex::default() }))
    }

    pub fn object(&self) -> &Arc<CodeObject> {
        &self.object
    }

    pub fn space(&self) -> &Arc<AddressSpace> {
        &self.space
    }

    /// By its mangled name.
    pub fn kernel(self: &Arc<Self>, name: &str) -> Option<Arc<Kernel>> {
        let index = self.object.kernel_index(name)?;
        let definition = &self.object.kernels()[index];
        let program = runnable_isa(&self.object, definition).map(|isa| {
            let make =
                || Arc::new(Program::new(isa, definition, self.base(), self.space.checker().is_some()));
            Arc::clone(lock(&self.programs).entry(index).or_insert_with(make))
        });
        Some(Arc::new(Kernel { module: Arc::clone(self), program, index }))
    }

    /// The address and size of a `__device__` or `__constant__` variable.
    pub fn global(&self, name: &str) -> Option<(u64, u64)> {
        self.object.variable(name).map(|symbol| (self.base() + symbol.address, symbol.size))
    }

    /// The address that the object's offsets count from.
    pub fn base(&self) -> u64 {
        self.image.address()
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.space.remove(self.base(), self.object.image_size() as u64);
    }
}

impl Kernel {
    pub fn info(&self) -> &KernelInfo {
        &self.definition().info
    }

    /// How many operations its waves have run in native code, in the time slices that have ended.
    pub fn native_operations(&self) -> u64 {
        self.program.as_ref().map_or(0, |program| program.native.work())
    }

    /// What the GPU that it was compiled for can give a block, whichever GPU the device is reported to be.
    pub(super) fn max_shared_bytes(&self) -> u32 {
        self.module.object.target().shared_bytes()
    }

    pub(super) fn definition(&self) -> &code_object::Kernel {
        &self.module.object.kernels()[self.index]
    }
}
