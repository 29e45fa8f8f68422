//! liblazyhip.so. Every export catches panics, turns pointers into Rust types, calls the core and returns a status.

mod hip;
mod plugin;
mod precompile;
mod private;
#[cfg(test)]
mod sweep;

use lazyhip_core::internal;

/// The default hook would print to the host's stderr, and with `RUST_BACKTRACE` set it leaks on every load.
/// A hook that captures nothing needs no allocation, so there is none to free at unload.
#[ctor::ctor(unsafe)]
fn silence_panics() {
    if cfg!(not(test)) {
        std::panic::set_hook(Box::new(|panic| internal::debug(format_args!("{panic}"))));
    }
}

#[dtor::dtor(unsafe)]
fn on_unload_or_exit() {
    internal::on_unload_or_exit();
}

/// Copies as much of `text` as fits into a C character array, cut between characters and terminated.
fn copy_text(text: &str, array: &mut [std::ffi::c_char]) {
    let Some(room) = array.len().checked_sub(1) else { return };
    let kept = &text.as_bytes()[..text.floor_char_boundary(room)];
    for (slot, byte) in array.iter_mut().zip(kept.iter().chain(&[0])) {
        *slot = *byte as std::ffi::c_char;
    }
}

fn text_array<const N: usize>(text: &str) -> [std::ffi::c_char; N] {
    let mut array = [0; N];
    copy_text(text, &mut array);
    array
}
