//! The `amd` and `nvidia` backends against strict fake runtimes, and against real ones that have no device.

mod amd;
mod cuda;
mod exit;
mod held;
mod hip_client;
mod real;
mod search;
mod sharing;
mod staging;

use std::ffi::OsStr;
use std::process::Command;

use lazyhip_loader::api::Api;
use lazyhip_loader::plugin::{DEFAULT_ENTRY, Opened, Plugin};
use lazyhip_test_support::{in_own_process, library};

type Variables<'a> = &'a [(&'a str, &'a dyn AsRef<OsStr>)];

fn plugin() -> Plugin {
    Plugin::new(library(), DEFAULT_ENTRY).unwrap()
}

fn set_only(process: &mut Command, variables: Variables) {
    for name in [
        "LAZYHIP_BACKEND",
        "LAZYHIP_RUNTIME",
        "ROCM_PATH",
        "HIP_PATH",
        "LD_LIBRARY_PATH",
        "CUDA_VISIBLE_DEVICES",
    ] {
        process.env_remove(name);
    }
    process.envs(variables.iter().map(|(name, value)| (name, value.as_ref())));
}

/// Runs `body` on the library, opened in a new process that has these variables, and then unloads it.
#[track_caller]
fn case(name: &str, variables: Variables, body: impl FnOnce(&Opened, &Api)) {
    in_own_process(
        name,
        |process| set_only(process, variables),
        || {
            let opened = plugin().open().unwrap();
            body(&opened, opened.api().unwrap());
            opened.unload().unwrap();
        },
    );
}
