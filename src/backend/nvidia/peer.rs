//! One GPU's access to the memory of others.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::context::Context;
use super::driver::Driver;
use crate::device::Link;
use crate::error::{Result, Status};
use crate::lifecycle::ExitGuard;
use crate::os::sync::Mutex;

/// Of `CUdevice_P2PAttribute`.
const NATIVE_ATOMIC_SUPPORTED: i32 = 3;

pub fn link(driver: &Driver, device: i32, peer: i32) -> Result<Option<Link>> {
    let (mut can_access, mut has_atomics) = (0, 0);
    // SAFETY: the only pointers are to locals.
    ExitGuard::NvidiaDriver.call(|| unsafe {
        driver.cuDeviceCanAccessPeer(&mut can_access, device, peer)?;
        if can_access == 0 {
            return Ok(None);
        }
        driver.cuDeviceGetP2PAttribute(&mut has_atomics, NATIVE_ATOMIC_SUPPORTED, device, peer)?;
        Ok(Some(Link { has_atomics: has_atomics != 0 }))
    })
}

/// The peers that a GPU can reach, by their `CUdevice`.
#[derive(Default)]
pub struct Peers(Mutex<BTreeMap<i32, Access>>);

struct Access {
    context: Arc<Context>,
    peer: Arc<Context>,
    /// Otherwise the host's own CUDA code had enabled it, and may still count on it.
    is_ours: bool,
    /// The driver gives access to all of a peer's allocations or to none, so access to one of them keeps it all.
    is_kept: bool,
}

impl Peers {
    pub fn enable(&self, context: &Arc<Context>, peer: &Arc<Context>, is_kept: bool) -> Result<()> {
        match self.0.lock().entry(peer.device) {
            Entry::Occupied(mut access) => access.get_mut().is_kept |= is_kept,
            Entry::Vacant(place) => {
                // SAFETY: both contexts are retained.
                let is_ours =
                    match context.enter(|driver| unsafe { driver.cuCtxEnablePeerAccess(peer.handle, 0) }) {
                        Err(error) if error.status() == Status::PeerAccessAlreadyEnabled => false,
                        enabled => enabled.map(|()| true)?,
                    };
                place.insert(Access {
                    context: Arc::clone(context),
                    peer: Arc::clone(peer),
                    is_ours,
                    is_kept,
                });
            }
        }
        Ok(())
    }

    pub fn disable(&self, peer: i32) {
        self.0.lock().retain(|&device, access| device != peer || access.is_kept);
    }
}

impl Drop for Access {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: both contexts are retained.
            self.context.release(|driver| unsafe { driver.cuCtxDisablePeerAccess(self.peer.handle) });
        }
    }
}
