//! Libraries: code that belongs to no device, and becomes a module of each device that uses it.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::image::read_image_file;
use super::module::LoadedModule;
use super::{Function, Runtime};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, Table};
use crate::lifecycle::LoaderSafeLock;
use crate::os::sync::Mutex;

#[derive(Default)]
pub(super) struct Libraries {
    kernels: Table<LibraryKernel>,
    all: Table<Library>,
}

struct Library {
    handle: Handle,
    /// As in HIP, a bad image is reported by the first call that needs its code.
    image: Result<Vec<u8>>,
    loading: LoaderSafeLock,
    /// `None` once the library is unloaded, so that a look-up which races with that leaves nothing behind.
    loaded: Mutex<Option<Loaded>>,
}

#[derive(Default)]
struct Loaded {
    /// In the order of loading. The first owns the managed variables, which all devices share.
    modules: Vec<Arc<LoadedModule>>,
    kernels: BTreeMap<String, Handle>,
}

/// Stands for a function on each device.
pub struct LibraryKernel {
    handle: Handle,
    pub library: Handle,
    pub name: CString,
}

fn no_such_library() -> Error {
    Status::InvalidHandle.because("no such library")
}

impl Library {
    fn with_loaded<T>(&self, action: impl FnOnce(&mut Loaded) -> T) -> Result<T> {
        self.loaded.lock().as_mut().map(action).ok_or_else(no_such_library)
    }
}

impl Loaded {
    fn module_on(&self, device: usize) -> Option<Arc<LoadedModule>> {
        self.modules.iter().find(|module| module.device == device).cloned()
    }
}

impl Runtime {
    /// The image is copied, since the program may free it before another device needs it.
    pub fn load_library(&self, image: Result<&[u8]>) -> Result<Handle> {
        let mut copy = Vec::new();
        if let Ok(image) = image {
            copy.try_reserve_exact(image.len())
                .map_err(|_| Status::OutOfMemory.because("no room to copy the image"))?;
            copy.extend(image);
        }
        Ok(self.add_library(image.map(|_| copy)))
    }

    pub fn load_library_file(&self, path: &Path) -> Result<Handle> {
        match read_image_file(path) {
            Err(error) if error.status() == Status::FileNotFound => {
                Err(Status::InvalidValue.because(error.to_string()))
            }
            image => Ok(self.add_library(Ok(image?))),
        }
    }

    fn add_library(&self, image: Result<Vec<u8>>) -> Handle {
        let (loading, loaded) = (LoaderSafeLock::new(), Mutex::new(Some(Loaded::default())));
        self.libraries.all.add(|handle| Library { handle, image, loading, loaded }).handle
    }

    pub fn unload_library(&self, library: Handle) -> Result<()> {
        let library = self.libraries.all.remove(library).ok_or_else(no_such_library)?;
        let Loaded { modules, kernels } = library.loaded.take().unwrap_or_default();
        kernels.into_values().for_each(|kernel| drop(self.libraries.kernels.remove(kernel)));
        modules.iter().rev().map(|module| self.discard_module(module.handle)).fold(Ok(()), Result::and)
    }

    fn library(&self, handle: Handle) -> Result<Arc<Library>> {
        self.libraries.all.get(handle).ok_or_else(no_such_library)
    }

    fn module_of_library(&self, library: &Library, device: usize) -> Result<Arc<LoadedModule>> {
        if let Some(module) = library.with_loaded(|loaded| loaded.module_on(device))? {
            return Ok(module);
        }
        let _guard = library.loading.lock();
        let (own, first) =
            library.with_loaded(|loaded| (loaded.module_on(device), loaded.modules.first().cloned()))?;
        if let Some(module) = own {
            return Ok(module);
        }
        let module = self.load_image(device, library.image.as_ref().map_err(Error::clone)?, |module| {
            module.library.get_or_init(|| library.handle);
            self.bind_managed_variables(module, first.as_deref())
        })?;
        // A constructor does not wait for that lock, so another thread may have loaded it too. The first to finish is kept.
        let kept = library.with_loaded(|loaded| {
            loaded.module_on(device).unwrap_or_else(|| {
                loaded.modules.push(Arc::clone(&module));
                Arc::clone(&module)
            })
        });
        if !kept.as_ref().is_ok_and(|kept| Arc::ptr_eq(kept, &module)) {
            self.discard_module(module.handle)?;
        }
        kept
    }

    /// The library's module on the current device.
    pub fn library_module(&self, library: Handle) -> Result<Handle> {
        Ok(self.module_of_library(&*self.library(library)?, self.current_device())?.handle)
    }

    pub fn library_kernel(&self, library: Handle, name: &str) -> Result<Handle> {
        let library = self.library(library)?;
        let function = self.function_in(&*self.module_of_library(&library, self.current_device())?, name)?;
        let kernel = |handle| LibraryKernel { handle, library: library.handle, name: function.name.clone() };
        library.with_loaded(|loaded| {
            *loaded
                .kernels
                .entry(name.to_owned())
                .or_insert_with(|| self.libraries.kernels.add(kernel).handle)
        })
    }

    pub fn library_managed_variable(&self, library: Handle, name: &str) -> Result<Range<u64>> {
        Status::InvalidValue.unless(!name.is_empty(), "the name is empty")?;
        let module = self.module_of_library(&*self.library(library)?, self.current_device())?;
        let missing =
            || Status::NotFound.because(format!("the library has no managed variable named {name:?}"));
        module.managed_variable(name).ok_or_else(missing)
    }

    pub fn kernel(&self, handle: Handle) -> Result<Arc<LibraryKernel>> {
        self.libraries.kernels.get(handle).ok_or_else(|| Status::InvalidHandle.because("no such kernel"))
    }

    /// The function that a handle stands for, if it is a function's own or that of a library's kernel.
    pub(super) fn function_or_kernel(&self, handle: Handle, device: usize) -> Option<Result<Arc<Function>>> {
        let of_kernel = |kernel: Arc<LibraryKernel>| {
            let module = self.module_of_library(&*self.library(kernel.library)?, device)?;
            self.function_in(&module, &kernel.name.to_string_lossy())
        };
        self.functions.get(handle).map(Ok).or_else(|| self.libraries.kernels.get(handle).map(of_kernel))
    }
}
