//! Which devices' kernels may touch another device's memory. Copies between devices need no such right.

use std::collections::BTreeMap;

use super::memory::{Allocation, AllocationKind, Owner};
use super::{Pool, Runtime};
use crate::backend::cpu::CheckedQueue;
use crate::device::{Command, Link, Queue};
use crate::error::{Result, Status};
use crate::os::sync::Mutex;

/// Whether other devices may touch the memory of a device, or of a pool. One that is not listed never could.
#[derive(Default)]
pub(super) struct Guests(Mutex<BTreeMap<usize, bool>>);

impl Guests {
    fn has(&self, device: usize) -> bool {
        self.0.lock().get(&device) == Some(&true)
    }
}

impl Pool {
    pub fn is_open_to(&self, device: usize) -> bool {
        device == self.device || self.guests.has(device)
    }
}

impl Runtime {
    /// How a device's kernels can reach a peer's memory, if they can. No device is its own peer.
    pub fn link(&self, device: usize, peer: usize) -> Result<Option<Link>> {
        if device == peer { Ok(None) } else { self.device(device).link_to(self.device(peer)) }
    }

    /// What must come before a device's right to `owner`'s memory is set, and before `guests` is locked for that.
    fn prepare_to_set_access(
        &self,
        device: usize,
        owner: usize,
        guests: &Guests,
        is_allowed: bool,
    ) -> Result<()> {
        let problem =
            || Status::InvalidDevice.because(format!("device {owner} is no peer of device {device}"));
        self.link(device, owner)?.ok_or_else(problem)?;
        if !is_allowed && guests.has(device) {
            // Kernels that were launched with a right keep it to their end. A fault is left for a later wait.
            let _ = self.device(device).drain();
        }
        // Starting a GPU calls the dynamic loader, which must not happen under the lock.
        [device, owner].into_iter().try_for_each(|index| self.device(index).start())
    }

    /// Lets the current device's kernels touch all of a peer's device memory, or no longer.
    pub fn set_peer_access(&self, peer: i32, is_allowed: bool) -> Result<()> {
        let (device, peer) = (self.current_device(), self.index(peer)?);
        let guests = &self.devices[peer].guests;
        self.prepare_to_set_access(device, peer, guests, is_allowed)?;
        let mut guests = guests.0.lock();
        let has_access = guests.entry(device).or_default();
        match (*has_access, is_allowed) {
            (true, true) => return Err(Status::PeerAccessAlreadyEnabled.because("it is enabled already")),
            (false, false) => return Err(Status::PeerAccessNotEnabled.because("it is not enabled")),
            _ => self.device(device).set_peer_access(self.device(peer), is_allowed)?,
        }
        *has_access = is_allowed;
        Ok(())
    }

    /// Whether a device's kernels may be using an allocation.
    pub(super) fn can_reach(&self, device: usize, allocation: &Allocation) -> bool {
        allocation.kind != AllocationKind::Device
            || device == allocation.device
            || self.devices[allocation.device].guests.has(device)
            || matches!(&allocation.owner, Owner::Pool(pool, _) if pool.is_open_to(device))
            || matches!(&allocation.owner, Owner::Graph(block) if block.guests.contains(&device))
    }

    /// Runs a command on another device, in its place among the work of `queue`.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    pub(super) unsafe fn submit_on(&self, device: usize, queue: &dyn Queue, command: Command) -> Result<()> {
        let side = self.device(device).queue(0)?;
        if let Some(main) = CheckedQueue::of(queue) {
            CheckedQueue::name(&*side, || main.current_name().to_string());
        }
        side.wait(&queue.mark(false)?)?;
        // SAFETY: passed on to the caller.
        unsafe { side.submit(command)? };
        queue.wait(&side.mark(false)?)
    }

    /// Lets another device's kernels touch one allocation of device memory, or no longer.
    pub(super) fn grant(&self, allocation: &Allocation, device: usize, is_allowed: bool) -> Result<()> {
        self.device(device).grant(self.device(allocation.device), allocation.range.clone(), is_allowed)
    }

    /// Lets another device's kernels touch what a pool has lent and will lend, or no longer.
    pub fn set_pool_access(&self, pool: &Pool, device: usize, is_allowed: bool) -> Result<()> {
        self.prepare_to_set_access(device, pool.device, &pool.guests, is_allowed)?;
        let mut guests = pool.guests.0.lock();
        let has_access = guests.entry(device).or_default();
        let lent = self.allocations.matching(|allocation| allocation.pool() == Some(pool.handle));
        let granted = lent.iter().try_for_each(|allocation| self.grant(allocation, device, is_allowed));
        if granted.is_ok() {
            *has_access = is_allowed;
        }
        // Before `lent`, which may have become the last holder of some memory.
        drop(guests);
        granted
    }

    /// Adds what a pool lends to the allocations, with the pool's rights in place of any that its block had.
    pub(super) fn insert_lent(&self, pool: &Pool, allocation: Allocation) -> Result<u64> {
        let guests = pool.guests.0.lock();
        guests.iter().try_for_each(|(&device, &is_allowed)| self.grant(&allocation, device, is_allowed))?;
        Ok(self.allocations.insert(allocation))
    }
}
