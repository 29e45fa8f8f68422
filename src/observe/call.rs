//! One HIP call, as the observers record it.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy)]
pub enum Value {
    Nothing,
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    Real(f32),
    Triple([u64; 3]),
    /// The address of a terminated string that lasts for the call, or 0.
    Text(u64),
    /// A `hipError_t` and its name.
    Status(i32, &'static CStr),
    /// The name of a `hipError_t` that tells of an earlier call.
    EarlierStatus(&'static CStr),
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Allocation,
    Reservation,
    PhysicalMemory,
    /// Memory of another process.
    ImportedMemory,
    Stream,
    Event,
    Module,
    Graph,
    ExecutableGraph,
    FatBinary,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelId {
    Key(u64),
    Function(u64),
}

/// What a call gives a device to do.
#[derive(Clone, Copy)]
pub enum Work {
    Kernel { kernel: KernelId, grid: [u32; 3], block: [u32; 3], shared_bytes: u64 },
    Copy { bytes: u64, is_blocking: bool },
    Fill { bytes: u64 },
    Graph,
}

/// What a call does, if it succeeds.
#[derive(Clone, Copy)]
pub enum Effect {
    None,
    /// `detail` is an allocation's size, or the address of a fat binary's wrapper.
    Creates {
        resource: Resource,
        detail: u64,
    },
    Destroys(Resource, u64),
    /// The current one, unless it is named.
    ResetsDevice(Option<i32>),
    /// Resumes the trace, or pauses it.
    SwitchesTrace(bool),
    /// Hands out a function for a name in a module, or for a host's key.
    NamesFunction {
        module: u64,
        name: Value,
    },
    Submits {
        work: Work,
        stream: u64,
    },
}

static RUNTIME_NESTS_CALLS: AtomicBool = AtomicBool::new(true);

thread_local! {
    static INSIDE_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Marks this thread as being in an observed call. A runtime's calls to its own exports are part of that call.
pub struct Outermost(());

impl Outermost {
    #[inline]
    pub fn enter() -> Option<Self> {
        (!INSIDE_CALL.replace(true) || !RUNTIME_NESTS_CALLS.load(Ordering::Relaxed)).then(|| Self(()))
    }

    /// AMD's runtime calls its own exports. lazyhip's never does, so there a nested call is a signal handler's, and
    /// is observed like any other.
    pub(crate) fn set_runtime_nests_calls(nests: bool) {
        RUNTIME_NESTS_CALLS.store(nests, Ordering::Relaxed);
    }
}

impl Drop for Outermost {
    #[inline]
    fn drop(&mut self) {
        INSIDE_CALL.set(false);
    }
}

/// What the trace and the summary record of a call.
pub(crate) struct Call<'a> {
    pub name: &'static str,
    pub arguments: &'a [Argument],
    pub effect: Effect,
    pub kernel_name: Option<Arc<str>>,
    /// Whether its work only becomes a node of a graph, whose launches will report it.
    pub is_captured: bool,
}

impl Value {
    /// The string of a `Text`, while its call lasts. Bytes that are not UTF-8 become U+FFFD.
    pub(super) fn text(&self) -> Option<Cow<'_, str>> {
        let Self::Text(address @ 1..) = *self else { return None };
        // SAFETY: whoever made the value promised a terminated string.
        Some(unsafe { CStr::from_ptr(address as *const _) }.to_string_lossy())
    }
}
