//! The code loader. An executable holds one code object, and no kernel's code is looked at until it is launched.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::Arc;

use lazyhip::internal::virtual_gpu::Mutex;
use lazyhip_cpu::{Kernel, Module};
use lazyhip_object::code_object::{CodeObject, Symbol, SymbolKind};

use crate::agent::Agent;
use crate::device::{device, explain};
use crate::export::{Attribute, Out, UserData, exports};
use crate::status::{Result, Status};

#[derive(Default)]
pub struct Loader(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    last_handle: u64,
    /// The address and length of each reader's bytes, which the caller keeps.
    readers: BTreeMap<u64, (usize, usize)>,
    executables: BTreeMap<u64, Executable>,
    /// The kernels that have been launched, by the addresses of their descriptors.
    kernels: BTreeMap<u64, Arc<Kernel>>,
}

#[derive(Default)]
struct Executable {
    module: Option<Arc<Module>>,
    is_frozen: bool,
}

impl Tables {
    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn executable(&mut self, handle: u64) -> Result<&mut Executable> {
        self.executables.get_mut(&handle).ok_or(Status::INVALID_EXECUTABLE)
    }
}

impl Loader {
    pub fn kernel_at(&self, descriptor: u64) -> Option<Arc<Kernel>> {
        let mut tables = self.0.lock();
        if let Some(kernel) = tables.kernels.get(&descriptor) {
            return Some(Arc::clone(kernel));
        }
        let mut modules = tables.executables.values().filter_map(|executable| executable.module.as_ref());
        let module = modules.find(|module| holds(module, descriptor))?;
        let offset = descriptor - module.base();
        let definition =
            module.object().kernels().iter().find(|kernel| kernel.descriptor_address == offset)?;
        let kernel = module.kernel(&definition.info.name)?;
        tables.kernels.insert(descriptor, Arc::clone(&kernel));
        Some(kernel)
    }

    fn module(&self, executable: u64) -> Result<Option<Arc<Module>>> {
        Ok(self.0.lock().executable(executable)?.module.clone())
    }
}

fn holds(module: &Module, address: u64) -> bool {
    address.wrapping_sub(module.base()) < module.object().image_size() as u64
}

fn is_exported(symbol: &Symbol) -> bool {
    symbol.global && symbol.kind != SymbolKind::Function
}

/// A symbol's handle is its executable's, above its position among the code object's symbols.
fn symbol_handle(executable: u64, index: usize) -> u64 {
    executable << 32 | index as u64
}

/// By the numbers of `hsa_executable_symbol_info_t`.
fn symbol_attribute(module: &Module, symbol: &Symbol, attribute: u32, value: &Attribute) -> Result {
    let kernel = || {
        let kernel = symbol.name.strip_suffix(".kd").and_then(|name| module.object().kernel(name));
        kernel.map(|kernel| &kernel.info).ok_or(Status::INVALID_ARGUMENT)
    };
    match attribute {
        // The kind, and the name with its length.
        0 => value.put(u32::from(symbol.kind == SymbolKind::KernelDescriptor)),
        1 => value.put(symbol.name.len() as u32),
        2 => value.put_all(symbol.name.as_bytes()),
        9 => value.put(symbol.size as u32),
        11 => value.put(kernel()?.kernarg_size),
        13 => value.put(kernel()?.lds_size),
        14 => value.put(kernel()?.scratch_size),
        15 => value.put(kernel()?.uses_dynamic_stack),
        // The address of a variable, or of a kernel's descriptor.
        21 | 22 => value.put(module.base() + symbol.address),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

exports! {
    fn hsa_code_object_reader_create_from_memory(address: usize, bytes: usize, reader: Out<u64>) {
        Status::INVALID_ARGUMENT.unless(address != 0 && bytes != 0)?;
        let mut tables = device()?.loader.0.lock();
        let handle = tables.new_handle();
        reader.set(handle).map(|()| _ = tables.readers.insert(handle, (address, bytes)))
    }

    fn hsa_code_object_reader_destroy(reader: u64) {
        device()?.loader.0.lock().readers.remove(&reader).map(drop).ok_or(Status::INVALID_READER)
    }

    fn hsa_executable_create_alt(_profile: u32, _rounding: u32, _options: usize, executable: Out<u64>) {
        let mut tables = device()?.loader.0.lock();
        let handle = tables.new_handle();
        executable.set(handle).map(|()| _ = tables.executables.insert(handle, Executable::default()))
    }

    fn hsa_executable_load_agent_code_object(executable: u64, agent: u64, reader: u64, _options: usize, loaded: Out<u64>) {
        let device = device()?;
        let Agent::Gpu(index) = Agent::of(agent)? else { return Err(Status::INVALID_AGENT) };
        let (address, bytes) = *device.loader.0.lock().readers.get(&reader).ok_or(Status::INVALID_READER)?;
        // SAFETY: the caller keeps a reader's bytes for as long as the reader.
        let object = CodeObject::copy_of(unsafe { std::slice::from_raw_parts(address as *const u8, bytes) })
            .map_err(|error| explain(Status::INVALID_CODE_OBJECT, format_args!("cannot load code: {error}")))?;
        Status::INCOMPATIBLE_ARGUMENTS.unless(object.target().runs_on(&device.target))?;
        let space = &device.spaces[index as usize];
        let module = Module::load(Arc::new(object), space).map_err(|_| Status::OUT_OF_RESOURCES)?;

        let mut tables = device.loader.0.lock();
        let slot = tables.executable(executable)?;
        Status::FROZEN_EXECUTABLE.unless(!slot.is_frozen)?;
        Status::ERROR.unless(slot.module.is_none())?;
        slot.module = Some(module);
        if loaded.is_null() { Ok(()) } else { loaded.set(executable) }
    }

    fn hsa_executable_freeze(executable: u64, _options: usize) {
        let mut tables = device()?.loader.0.lock();
        Status::FROZEN_EXECUTABLE.unless(!std::mem::replace(&mut tables.executable(executable)?.is_frozen, true))
    }

    fn hsa_executable_destroy(executable: u64) {
        let mut tables = device()?.loader.0.lock();
        let Executable { module, .. } = tables.executables.remove(&executable).ok_or(Status::INVALID_EXECUTABLE)?;
        if let Some(module) = &module {
            tables.kernels.retain(|&descriptor, _| !holds(module, descriptor));
        }
        // Dropping the module waits for the time slices that are running.
        drop(tables);
        Ok(())
    }

    fn hsa_executable_get_symbol_by_name(executable: u64, name: *const c_char, _agent: usize, symbol: Out<u64>) {
        Status::INVALID_ARGUMENT.unless(!name.is_null())?;
        // SAFETY: the caller passes terminated text.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let index = device()?.loader.module(executable)?.and_then(|module| {
            let object = module.object();
            object.symbols().element_offset(object.symbol(&name).filter(|symbol| is_exported(symbol))?)
        });
        symbol.set(symbol_handle(executable, index.ok_or(Status::INVALID_SYMBOL_NAME)?))
    }

    fn hsa_executable_iterate_symbols(
        executable: u64, visitor: Option<extern "C" fn(u64, u64, UserData) -> Status>, data: UserData,
    ) {
        let (visitor, module) = (visitor.ok_or(Status::INVALID_ARGUMENT)?, device()?.loader.module(executable)?);
        let symbols = module.iter().flat_map(|module| module.object().symbols()).enumerate();
        let mut exported = symbols.filter(|(_, symbol)| is_exported(symbol));
        exported.try_for_each(|(index, _)| visitor(executable, symbol_handle(executable, index), data).into_result())
    }

    fn hsa_executable_symbol_get_info(handle: u64, attribute: u32, value: Attribute) {
        let module = device()?.loader.module(handle >> 32).ok().flatten().ok_or(Status::INVALID_EXECUTABLE_SYMBOL)?;
        let symbol = module.object().symbols().get(handle as u32 as usize).ok_or(Status::INVALID_EXECUTABLE_SYMBOL)?;
        symbol_attribute(&module, symbol, attribute, &value)
    }
}
