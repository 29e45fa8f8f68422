//! The names behind the keys and handles that launches give. They are learnt from the calls alone, so on any backend.

use std::collections::BTreeMap;
use std::sync::Arc;

use lazyhip_object::code_object::demangle;

use super::{KernelId, Resource, Value};
use crate::os::sync::RwLock;
use crate::registry;

/// Each name with its module, or with 0 if it is a registered kernel's.
#[derive(Default)]
pub struct KernelNames(RwLock<BTreeMap<KernelId, (u64, Arc<str>)>>);

impl KernelNames {
    /// `ask` gives the mangled name of a kernel that the calls have not named.
    pub fn get_or(&self, kernel: KernelId, ask: impl FnOnce() -> Option<String>) -> Arc<str> {
        let (KernelId::Key(address) | KernelId::Function(address)) = kernel;
        // HIP takes a function's handle where a key is expected.
        let known =
            [kernel, KernelId::Function(address)].iter().find_map(|id| self.0.read().get(id).cloned());
        if let Some((_, name)) = known {
            return name;
        }
        let registered = registry::find(address).and_then(|(binary, symbol)| binary.name_of(&symbol).ok());
        let Some(name) = registered else {
            return ask().map_or_else(|| "unknown kernel".into(), |name| demangle(&name).into());
        };
        let name = Arc::from(demangle(&name));
        self.0.write().insert(kernel, (0, Arc::clone(&name)));
        name
    }

    pub fn note_function(&self, function: u64, module: u64, name: Value) {
        let entry = match name {
            Value::Address(key) if let Some(kernel) = self.of_handle(key) => kernel,
            Value::Address(key) if registry::find(key).is_none() => return,
            Value::Address(key) => (module, self.get_or(KernelId::Key(key), || None)),
            _ => (module, demangle(&name.text().unwrap_or_default()).into()),
        };
        self.0.write().insert(KernelId::Function(function), entry);
    }

    fn of_handle(&self, handle: u64) -> Option<(u64, Arc<str>)> {
        self.0.read().get(&KernelId::Function(handle)).cloned()
    }

    /// Another library may be loaded where this one was, and another module given this one's handles.
    pub fn forget(&self, resource: Resource, handle: u64) {
        match resource {
            Resource::Module => self.0.write().retain(|_, (module, _)| *module != handle),
            Resource::FatBinary => self.0.write().retain(|kernel, _| matches!(kernel, KernelId::Function(_))),
            _ => {}
        }
    }
}
