//! One registered fat binary: the notes taken of it, and telling a runtime of them.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, MutexGuard, Weak};

use super::managed::Managed;
use super::replay::{Progress, Receiver};
use super::symbol::{Symbol, Symbols};
use crate::backend::amd::FatBinaryWrapper;
use crate::error::{Result, Status};
use crate::lifecycle::{self, Turnstile};
use crate::log;
use crate::os::probe::is_unreadable;
use crate::os::sync::Mutex;
use crate::runtime::{self, Handle, Runtime};

pub struct Binary {
    pub handle: Handle,
    pub(super) wrapper: u64,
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
pub(super) enum Listener {
    #[default]
    Nobody,
    Own(Weak<Runtime>),
    Amd(Receiver),
}

impl Binary {
    /// # Safety
    /// The wrapper, its bundle and the names of the symbols noted stay valid until [`Binary::retire`].
    pub(super) unsafe fn new(wrapper: u64) -> Self {
        Self { handle: runtime::new_handle(), wrapper, notes: Mutex::default(), loading: Turnstile::new() }
    }

    /// The notes, unless the library has been closed. The lock holds that off.
    fn live_notes(&self) -> Result<MutexGuard<'_, Notes>> {
        let notes = self.notes.lock();
        Status::InvalidHandle.unless(!notes.unregistered, "the library has been closed").map(|()| notes)
    }

    /// For a binary of which no symbol has been noted yet.
    pub(super) fn note_first(&self, mut symbols: Symbols) {
        symbols.shrink_to_fit();
        self.notes.lock().symbols = symbols;
    }

    pub(super) fn note(&self, symbol: Symbol, managed: Option<Arc<Managed>>) {
        let mut notes = self.notes.lock();
        notes.symbols.push(symbol);
        notes.managed.extend(managed);
    }

    pub(super) fn for_each_symbol(&self, visit: impl FnMut(Symbol)) {
        self.notes.lock().symbols.starting_at(0).for_each(visit);
    }

    /// Brings the listener up to date.
    pub(super) fn tell(&self, listener: &Listener) {
        match listener {
            Listener::Nobody => {}
            Listener::Amd(receiver) => {
                let Ok(mut notes) = self.live_notes() else { return };
                let Notes { symbols, replayed, .. } = &mut *notes;
                // Its library may have been closed without unregistering it.
                if !(replayed.is_unbegun() && is_unreadable(self.wrapper, 1)) {
                    // SAFETY: the binary is still registered, so its wrapper and names are valid.
                    unsafe { receiver.catch_up(self.wrapper, symbols, replayed) };
                }
            }
            Listener::Own(runtime) => {
                let Ok(notes) = self.live_notes() else { return };
                let Some(runtime) = runtime.upgrade() else { return };
                for managed in &notes.managed {
                    if let Err(error) = runtime.adopt_managed(self.handle, managed) {
                        log::notice(format_args!("a managed variable is out of the device's reach: {error}"));
                    }
                }
            }
        }
    }

    /// Has the listener forget the binary, whose library is being closed. `forget` sees its symbols first.
    pub(super) fn retire(&self, listener: &Listener, forget: impl FnOnce(&Symbols)) {
        let mut notes = self.notes.lock();
        notes.unregistered = true;
        let (replayed, symbols) = (notes.replayed, std::mem::take(&mut notes.symbols));
        drop(notes);
        forget(&symbols);
        match listener {
            Listener::Own(runtime) => {
                if let Some(runtime) = runtime.upgrade() {
                    runtime.forget_binary(self.handle, symbols.keys());
                }
            }
            Listener::Amd(receiver) if lifecycle::vendors_are_alive() => receiver.unregister(replayed),
            Listener::Amd(_) | Listener::Nobody => {}
        }
    }

    /// Lends the bundle to `read`, unless its library has been closed.
    pub fn read_image<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        drop(self.live_notes()?);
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
        let _notes = self.live_notes()?;
        // SAFETY: the name lasts until the library is closed, which the lock holds off.
        Ok(unsafe { CStr::from_ptr(symbol.name as *const c_char) }.to_string_lossy().into_owned())
    }
}
