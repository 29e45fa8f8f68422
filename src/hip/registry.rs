//! The fat binaries that programs and libraries register as they are loaded.
//!
//! Registering only takes notes. The names and bundles that they point to belong to the registering
//! library, and are first read when a kernel or variable is used, or when AMD's runtime is chosen.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, MutexGuard, Weak};

use super::replay::{Progress, Receiver};
use super::symbol::Symbols;
pub use super::symbol::{Symbol, SymbolKind};
use crate::backend::amd::FatBinaryWrapper;
use crate::error::{Result, Status};
use crate::lifecycle::{self, Turnstile};
use crate::os::loader::{self, Departure};
use crate::os::memory::{Block, PAGE, is_unreadable};
use crate::os::sync::Mutex;
use crate::os::thread::Uncancellable;
use crate::runtime::{self, Handle, Runtime};
use crate::{log, os};

/// The host pages that a `__managed__` variable lives in, unless AMD's runtime gives it a home.
pub struct Managed {
    pub symbol: Symbol,
    pub range: Range<u64>,
    pub pages: Block,
}

pub struct Binary {
    pub handle: Handle,
    wrapper: u64,
    notes: Mutex<Notes>,
    /// Lets one thread load it while the others wait.
    pub loading: Turnstile,
}

#[derive(Default)]
struct Notes {
    symbols: Symbols,
    managed: Vec<Arc<Managed>>,
    replayed: Progress,
    unregistered: bool,
}

/// Who hears of registrations.
#[derive(Clone, Default)]
enum Listener {
    #[default]
    Nobody,
    Own(Weak<Runtime>),
    Amd(Receiver),
}

#[derive(Default)]
struct Registry {
    /// Handles rise, so this is in the order of registration.
    binaries: BTreeMap<Handle, Arc<Binary>>,
    /// By key and binary. Built at the first look-up, which most programs that link a large library never make.
    by_key: Option<BTreeMap<(u64, Handle), Symbol>>,
    listener: Listener,
    /// The binary whose constructor is running, while nobody listens, and the kernels that it has named so far.
    arriving: Option<(Arc<Binary>, Symbols)>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    binaries: BTreeMap::new(),
    by_key: None,
    listener: Listener::Nobody,
    arriving: None,
});

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Registry>>>> = const { Cell::new(None) };
}

/// The child of a fork before the first start may use the registry, so no other thread may be in it. Until
/// somebody listens, a registered binary's notes are locked only under it.
fn guard_against_forks() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn hold() {
        let lock = || (!lifecycle::has_begun()).then(|| ManuallyDrop::new(REGISTRY.lock()));
        HELD_ACROSS_FORK.set(HELD_ACROSS_FORK.take().or_else(lock));
    }
    extern "C" fn let_go() {
        drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
    }
    os::run_at_forks(&REGISTERED, [Some(hold), Some(let_go), Some(let_go)]);
}

/// Hands the arriving binary its kernels, so that nothing but [`register_kernel`] knows of the shortcut.
fn lock_registry() -> MutexGuard<'static, Registry> {
    let mut registry = REGISTRY.lock();
    if let Some((binary, mut kernels)) = registry.arriving.take() {
        kernels.shrink_to_fit();
        binary.notes.lock().symbols = kernels;
    }
    registry
}

/// # Safety
/// `wrapper` is null, or it and its bundle stay valid until [`unregister`].
pub unsafe fn register_binary(wrapper: *const FatBinaryWrapper) -> Result<Handle> {
    lifecycle::refuse_if_forked()?;
    // SAFETY: passed on to the caller.
    let known = unsafe { wrapper.as_ref() }.is_some_and(FatBinaryWrapper::is_known);
    Status::InvalidImage.unless(known, "not a fat binary wrapper")?;
    guard_against_forks();
    let handle = runtime::new_handle();
    let binary = Arc::new(Binary {
        handle,
        wrapper: wrapper as u64,
        notes: Mutex::default(),
        loading: Turnstile::new(),
    });
    let mut registry = lock_registry();
    registry.binaries.insert(handle, Arc::clone(&binary));
    if let Registry { by_key: None, listener: Listener::Nobody, .. } = *registry {
        registry.arriving = Some((Arc::clone(&binary), Symbols::default()));
    }
    let listener = registry.listener.clone();
    drop(registry);
    binary.tell(&listener);
    Ok(handle)
}

/// As [`register_symbol`], for the thousands of kernels that a library registers before anything has started.
/// It may be called with cancellation on.
///
/// # Safety
/// The name stays valid until [`unregister`].
#[inline]
pub unsafe fn register_kernel(binary: Handle, key: u64, name: u64) -> Result<()> {
    let symbol = Symbol { key, name, kind: SymbolKind::Kernel };
    if key != 0
        && name != 0
        && !lifecycle::has_begun()
        && let Some((arriving, kernels)) = &mut REGISTRY.lock().arriving
        && arriving.handle == binary
    {
        kernels.push(symbol);
        return Ok(());
    }
    let _deferred = Uncancellable::new();
    // SAFETY: passed on to the caller.
    unsafe { register_symbol(binary, symbol) }
}

/// # Safety
/// The symbol's name stays valid until [`unregister`]. For a managed variable, the key is a pointer
/// that may be overwritten, and the initial bytes are readable.
pub unsafe fn register_symbol(binary: Handle, symbol: Symbol) -> Result<()> {
    Status::InvalidValue.unless(symbol.key != 0 && symbol.name != 0, "a registered symbol is null")?;
    let mut managed = None;
    if let SymbolKind::Managed { initial, size, alignment } = symbol.kind {
        // Host code reads the pointer with no call to us, so the address must be final now. AMD's
        // runtime would move the variable, so where it may be chosen, the choice cannot wait.
        if super::current().is_none() && super::amd_is_likely() {
            let _ = super::route("__hipRegisterManagedVar");
        }
        // SAFETY: passed on to the caller.
        managed = Some(Arc::new(unsafe { Managed::new(symbol, initial, size, alignment)? }));
    }
    if let Err(error) = lifecycle::refuse_if_forked() {
        // No kernel will run here, but the host's code may still use the variable.
        std::mem::forget(managed);
        return Err(error);
    }

    let registry = lock_registry();
    let binary = registry
        .binaries
        .get(&binary)
        .cloned()
        .ok_or_else(|| Status::InvalidHandle.because("no such fat binary"))?;
    // A listener can hold the notes for long, and register more meanwhile.
    let against_forks = matches!(registry.listener, Listener::Nobody).then_some(registry);
    let mut notes = binary.notes.lock();
    notes.symbols.push(symbol);
    notes.managed.extend(managed);
    drop((notes, against_forks));

    let mut registry = lock_registry();
    if let Some(by_key) = &mut registry.by_key {
        by_key.insert((symbol.key, binary.handle), symbol);
    }
    let listener = registry.listener.clone();
    drop(registry);
    if matches!(listener, Listener::Amd(_)) || matches!(symbol.kind, SymbolKind::Managed { .. }) {
        binary.tell(&listener);
    }
    Ok(())
}

/// Forgets a binary. It starts nothing and waits for nothing: work in flight keeps what it needs.
pub fn unregister(handle: Handle) -> Result<()> {
    lifecycle::refuse_if_forked()?;
    let Some(wrapper) = lock_registry().binaries.get(&handle).map(|binary| binary.wrapper) else {
        return Ok(());
    };
    // At exit the code stays mapped, other threads may still be launching it, and a vendor's runtime,
    // having been opened after the binary was registered, has run its exit handlers already.
    let departure = loader::departure_of(wrapper as usize);
    if departure == Some(Departure::Exit) {
        return Ok(());
    }
    if departure == Some(Departure::UnloadDuringExit) {
        lifecycle::presume_vendors_gone();
    }
    let mut registry = lock_registry();
    let Some(binary) = registry.binaries.remove(&handle) else { return Ok(()) };
    let listener = registry.listener.clone();
    drop(registry);

    let mut notes = binary.notes.lock();
    notes.unregistered = true;
    let (replayed, symbols) = (notes.replayed, std::mem::take(&mut notes.symbols));
    drop(notes);
    let keys = || symbols.starting_at(0).map(|symbol| symbol.key);
    if let Some(by_key) = &mut lock_registry().by_key {
        keys().for_each(|key| _ = by_key.remove(&(key, handle)));
    }
    match listener {
        Listener::Nobody => {}
        Listener::Own(runtime) => {
            runtime.upgrade().iter().for_each(|runtime| runtime.forget_binary(handle, keys()))
        }
        Listener::Amd(receiver) if lifecycle::vendors_are_alive() => receiver.unregister(replayed),
        Listener::Amd(_) => {}
    }
    Ok(())
}

/// The symbol that the host knows by `key`. Of several, the first registered answers.
pub fn find(key: u64) -> Option<(Arc<Binary>, Symbol)> {
    let mut registry = lock_registry();
    let Registry { binaries, by_key, .. } = &mut *registry;
    let by_key = by_key.get_or_insert_with(|| {
        let mut all = Vec::new();
        for (&handle, binary) in &*binaries {
            all.extend(
                binary.notes.lock().symbols.starting_at(0).map(|symbol| ((symbol.key, handle), symbol)),
            );
        }
        all.into_iter().collect()
    });
    let mut namesakes = by_key.range((key, 0)..=(key, Handle::MAX));
    namesakes.find_map(|((_, binary), symbol)| Some((Arc::clone(binaries.get(binary)?), *symbol)))
}

pub(super) fn forward_to(receiver: Receiver) {
    listen(Listener::Amd(receiver));
}

pub(super) fn serve_with(runtime: &Arc<Runtime>) {
    listen(Listener::Own(Arc::downgrade(runtime)));
}

fn listen(listener: Listener) {
    let mut registry = lock_registry();
    registry.listener = listener.clone();
    let binaries: Vec<_> = registry.binaries.values().cloned().collect();
    drop(registry);
    binaries.iter().for_each(|binary| binary.tell(&listener));
}

/// For unload alone.
pub(super) fn clear() {
    REGISTRY.take();
}

/// Gives back the memory of a registry that holds nothing, which is harmless even at exit.
pub(crate) fn clear_if_empty() {
    let mut registry = lock_registry();
    if registry.binaries.is_empty() {
        (registry.binaries, registry.by_key) = (BTreeMap::new(), None);
    }
}

impl Binary {
    /// Brings the listener up to date. The lock keeps the library from being closed meanwhile.
    fn tell(&self, listener: &Listener) {
        let live_notes = || Some(self.notes.lock()).filter(|notes| !notes.unregistered);
        match listener {
            Listener::Nobody => {}
            Listener::Amd(receiver) => {
                let Some(notes) = &mut live_notes() else { return };
                let Notes { symbols, replayed, .. } = &mut **notes;
                // Its library may have been closed without unregistering it.
                if !(replayed.is_unbegun() && is_unreadable(self.wrapper, 1)) {
                    // SAFETY: the binary is still registered, so its wrapper and names are valid.
                    unsafe { receiver.catch_up(self.wrapper, symbols, replayed) };
                }
            }
            Listener::Own(runtime) => {
                let Some(notes) = live_notes() else { return };
                let Some(runtime) = runtime.upgrade() else { return };
                for managed in &notes.managed {
                    if let Err(error) = runtime.adopt_managed(self.handle, managed) {
                        log::notice(format_args!("a managed variable is out of the device's reach: {error}"));
                    }
                }
            }
        }
    }

    /// Lends the bundle to `read`, unless its library has been closed.
    pub fn read_image<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        Status::InvalidHandle.unless(!self.notes.lock().unregistered, "the library has been closed")?;
        // SAFETY: the wrapper and its bundle last until the library is closed, and a library may not
        // be closed while its kernels are being launched.
        unsafe {
            let wrapper = *(self.wrapper as *const FatBinaryWrapper);
            let inline = wrapper.magic == FatBinaryWrapper::MAGIC;
            Status::NoBinaryForGpu
                .unless(inline, "the program keeps its device code in a separate archive")?;
            read(runtime::image_at(wrapper.bundle)?)
        }
    }

    pub fn managed(&self) -> Vec<Arc<Managed>> {
        self.notes.lock().managed.clone()
    }

    /// The name on the device of one of this binary's symbols.
    pub fn name_of(&self, symbol: &Symbol) -> Result<String> {
        let notes = self.notes.lock();
        Status::InvalidHandle.unless(!notes.unregistered, "the library has been closed")?;
        // SAFETY: the name lasts until the library is closed, which the lock holds off.
        Ok(unsafe { CStr::from_ptr(symbol.name as *const c_char) }.to_string_lossy().into_owned())
    }
}

impl Managed {
    /// # Safety
    /// As for [`register_symbol`].
    unsafe fn new(symbol: Symbol, initial: u64, size: u64, alignment: u32) -> Result<Self> {
        let alignment = u64::from(alignment).max(PAGE as u64);
        let pages = Block::new(size.saturating_add(alignment - PAGE as u64) as usize)?;
        let start = pages.address().next_multiple_of(alignment);
        // SAFETY: the pages have room for `size` bytes from `start`; the caller vouches for the rest.
        unsafe {
            if initial != 0 {
                ptr::copy_nonoverlapping(initial as *const u8, start as *mut u8, size as usize);
            }
            (symbol.key as *mut u64).write(start);
        }
        Ok(Self { symbol, range: start..start + size.max(1), pages })
    }
}
