//! Every export, called with null pointers, sizes of zero and beyond the machine, overlapping ranges and dead handles.
//!
//! These are unit tests so that they see each row's types, and run on a build that checks its arithmetic.

mod draw;
mod hip;
mod limits;
mod plugin;
mod scene;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use draw::Draw;
use lazyhip_test_support::in_own_process;

/// Runs `body` in a process of its own, on the CPU, and fails if anything panics, even where that is contained.
fn on_the_cpu(variables: &[(&str, &str)], body: impl FnOnce()) {
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    in_own_process(
        "on the CPU",
        |command| {
            _ = command
                .env("LAZYHIP_BACKEND", "cpu")
                .env("LAZYHIP_DEVICES", "2")
                .envs(variables.iter().copied())
        },
        || {
            let print = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                PANICS.fetch_add(1, Ordering::Relaxed);
                print(panic);
            }));
            body();
            assert_eq!(PANICS.load(Ordering::Relaxed), 0);
        },
    );
}
