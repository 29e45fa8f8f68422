//! The configuration that `<<<>>>` or `hipConfigureCall` leaves for the kernel's stub.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, MAX_ARGUMENT_BYTES};
use lazyhip_core::{Error, Result};

use super::argument::require;
use super::layout::Dim3;

/// Launches nest only where an argument of one makes another.
const MAX_NESTING: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u64,
    pub stream: Handle,
}

/// With the arguments that `hipSetupArgument` has given it.
type Pushed = (Configuration, Vec<u8>);

// A fixed ring that is never dropped: a thread-local with a destructor would keep the library mapped.
/// Configurations, and the index of the top.
type Ring = ([RefCell<ManuallyDrop<Option<Pushed>>>; MAX_NESTING], Cell<usize>);

thread_local! {
    static PUSHED: Ring =
        const { ([const { RefCell::new(ManuallyDrop::new(None)) }; MAX_NESTING], Cell::new(0)) };
}

fn missing() -> Error {
    Status::MissingConfiguration.because("no launch is configured, or they nest more than 16 deep")
}

fn with_top<T>(action: impl FnOnce(&mut Pushed) -> T) -> Result<T> {
    PUSHED.with(|(ring, top)| ring[top.get()].try_borrow_mut().ok()?.as_mut().map(action)).ok_or_else(missing)
}

impl Configuration {
    /// The oldest gives way. Where a kernel's argument throws, what was pushed for it is never popped.
    pub fn push(self) {
        PUSHED.with(|(ring, top)| {
            top.set((top.get() + 1) % MAX_NESTING);
            **ring[top.get()].borrow_mut() = Some((self, Vec::new()));
        });
    }

    pub fn pop() -> Result<Pushed> {
        let take = |(ring, top): &Ring| {
            ring[top.replace((top.get() + MAX_NESTING - 1) % MAX_NESTING)].borrow_mut().take()
        };
        PUSHED.with(take).ok_or_else(missing)
    }

    pub fn top() -> Result<Self> {
        with_top(|&mut (top, _)| top)
    }

    /// Adds to the arguments of the configuration on top.
    pub fn set_argument(offset: u64, bytes: &[u8]) -> Result<()> {
        let end = (offset as usize).saturating_add(bytes.len());
        require(end <= MAX_ARGUMENT_BYTES, "a kernel's arguments take at most 1 MiB")?;
        with_top(|(_, arguments)| {
            arguments.resize(arguments.len().max(end), 0);
            arguments[offset as usize..end].copy_from_slice(bytes);
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_configurations_never_stop_a_later_launch() {
        (0..100).for_each(|stream| Configuration { stream, ..Default::default() }.push());
        let popped = std::iter::from_fn(|| Configuration::pop().ok()).map(|(top, _)| top.stream);
        assert_eq!(Vec::from_iter(popped), Vec::from_iter((84..100).rev()));
    }
}
