//! Which devices' kernels may touch a range.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// How many devices can share their addresses. A set of them is one word.
pub const MAX_DEVICES: usize = u64::BITS as usize;

/// Who may touch a new range, besides the devices that are [granted](super::AddressSpace::grant) it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The device that it belongs to, and those with peer access to that one.
    Peers,
    Everyone,
    /// Nobody.
    Granted,
}

/// One device among those that share their addresses.
pub(super) struct Member {
    bit: u64,
    /// The devices that have peer access to it, and itself.
    peers: AtomicU64,
    /// What messages call it.
    pub number: AtomicUsize,
}

impl Member {
    pub fn new(index: usize) -> Arc<Self> {
        assert!(index < MAX_DEVICES);
        Arc::new(Self { bit: 1 << index, peers: (1 << index).into(), number: index.into() })
    }

    pub fn admit(&self, peer: &Self, is_allowed: bool) {
        if is_allowed {
            self.peers.fetch_or(peer.bit, Relaxed)
        } else {
            self.peers.fetch_and(!peer.bit, Relaxed)
        };
    }
}

pub(super) struct Rights {
    pub owner: Arc<Member>,
    follows_peers: bool,
    granted: u64,
}

impl Rights {
    pub fn new(owner: &Arc<Member>, reach: Reach) -> Self {
        let granted = if reach == Reach::Everyone { u64::MAX } else { 0 };
        Self { owner: Arc::clone(owner), follows_peers: reach == Reach::Peers, granted }
    }

    #[inline]
    pub fn allow(&self, device: &Member) -> bool {
        let peers = if self.follows_peers { self.owner.peers.load(Relaxed) } else { 0 };
        (self.granted | peers) & device.bit != 0
    }

    /// Says whether that takes a right away.
    pub fn grant(&mut self, device: &Member, is_allowed: bool) -> bool {
        let was_allowed = self.granted & device.bit != 0;
        self.granted = if is_allowed { self.granted | device.bit } else { self.granted & !device.bit };
        was_allowed && !is_allowed
    }
}
