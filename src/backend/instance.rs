//! A started backend, which the plugin API and the HIP API share.
//!
//! Each API chooses a backend and devices for itself, because what suits one may not suit the other. Where both
//! choose the same device they get the same object, and so one pool of workers and one account of memory. A device
//! is released when neither API holds it, and the CPU's devices when neither holds any.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;

use super::{Backend, amd, cpu, nvidia};
use crate::device::Device;
use crate::error::Result;
use crate::lifecycle::LoaderSafeLock;
use crate::log;
use crate::os::sync::Mutex;

/// One start of a backend. It lasts while an API holds it.
#[derive(Default)]
pub struct Instance {
    /// In the backend's order. AMD's runtime keeps its own, so there the list is empty.
    devices: Mutex<Vec<Weak<dyn Device>>>,
    /// They share their workers and their memory, so none can be replaced while another is in use.
    cpus: OnceBox<Devices>,
    is_claimed: AtomicBool,
}

pub type Devices = Vec<Arc<dyn Device>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Identity {
    Own(Backend),
    /// By the address of its `hipInit`, since the two APIs can open different versions.
    AmdRuntime(usize),
}

static RUNNING: Mutex<Vec<(Identity, Weak<Instance>)>> = Mutex::new(Vec::new());

impl Instance {
    /// The `cpu` or `nvidia` backend with all of its devices, before any variable of AMD's hides some. It is
    /// started unless it is running.
    pub fn open(backend: Backend) -> Result<(Arc<Self>, Devices)> {
        static STARTING: LoaderSafeLock = LoaderSafeLock::new();
        // A constructor of the driver's that calls the other API must not wait for its own thread.
        let _guard = (!STARTING.is_held_here()).then(|| STARTING.lock());
        let instance = Self::find_or_add(Identity::Own(backend));
        let known = instance.devices.lock().clone();
        let held = known.iter().map(Weak::upgrade).collect::<Option<Devices>>();
        if let Some(devices) = held.filter(|devices| !devices.is_empty()) {
            log::debug(format_args!("{backend}: already running"));
            return Ok((instance, devices));
        }
        let new = if backend == Backend::Nvidia {
            nvidia::devices()?
        } else {
            instance.cpus.get_or_try_init(|| cpu::devices().map(Box::new))?.clone()
        };
        let devices = instance.publish(&new);
        Ok((instance, devices))
    }

    /// AMD's runtime starts only once by itself. This lets it be counted once too.
    pub fn of_amd(runtime: &amd::Runtime) -> Arc<Self> {
        Self::find_or_add(Identity::AmdRuntime(runtime.api.hipInit.map_or(0, |init| init as usize)))
    }

    fn find_or_add(wanted: Identity) -> Arc<Self> {
        let mut running = RUNNING.lock();
        let mut matching = running.iter().filter(|(identity, _)| *identity == wanted);
        matching.find_map(|(_, instance)| instance.upgrade()).unwrap_or_else(|| {
            let new = Arc::<Self>::default();
            running.push((wanted, Arc::downgrade(&new)));
            new
        })
    }

    /// Takes from `new` only the devices that nobody holds. The other API may hold some of several GPUs, and a
    /// library's constructor may have started the backend meanwhile, since it waits for no other start.
    fn publish(&self, new: &[Arc<dyn Device>]) -> Devices {
        let mut known = self.devices.lock();
        let held = |index: usize| known.get(index).and_then(Weak::upgrade);
        let devices: Devices = new
            .iter()
            .enumerate()
            .map(|(index, new)| held(index).unwrap_or_else(|| Arc::clone(new)))
            .collect();
        *known = devices.iter().map(Arc::downgrade).collect();
        devices
    }

    /// Records that an API has come up on this instance, and says whether it is the first.
    pub(super) fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Ordering::Relaxed)
    }
}

impl Drop for Instance {
    /// Leaves no memory behind for an unload to leak.
    fn drop(&mut self) {
        let mut running = RUNNING.lock();
        running.retain(|(_, instance)| instance.strong_count() > 0);
        running.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_device_is_shared_and_a_released_one_is_replaced() {
        let two_devices = || [cpu::devices().unwrap(), cpu::devices().unwrap()].concat();
        let instance = Instance::default();
        let mut first = instance.publish(&two_devices());
        let released = Arc::downgrade(&first.remove(0));
        assert!(released.upgrade().is_none());

        let new = two_devices();
        let second = instance.publish(&new);
        assert!(Arc::ptr_eq(&second[0], &new[0]) && Arc::ptr_eq(&second[1], &first[0]));
    }
}
