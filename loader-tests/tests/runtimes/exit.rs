//! Exiting while other threads are in a fake runtime.

#![allow(clippy::disallowed_methods, reason = "a test is never unloaded")]

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, thread};

use lazyhip_loader::fakes::{Control, Fake};
use lazyhip_test_support::Run;

use crate::hip_client::{Hip, call};
use crate::set_only;
use crate::staging::SHORTEST_STAGED;

static SUCCESSES: AtomicU32 = AtomicU32::new(0);

/// Exits from a process of its own, once `is_time` says so, while two threads do `job` over and over.
/// `job` returns whether it succeeded.
fn assert_clean_exits(fake: &Fake, job: fn(&Hip) -> bool, is_time: fn(&Control) -> bool) {
    const EXITS: &str = "TEST_EXITS";
    const STATUS: i32 = 42;
    let path = fake.unpack().unwrap();
    if env::var_os(EXITS).is_some() {
        let (hip, runtime): (&Hip, _) = (Box::leak(Box::new(Hip::open())), Control::open(&path).unwrap());
        for _ in 0..2 {
            thread::spawn(move || {
                loop {
                    SUCCESSES.fetch_add(job(hip).into(), Ordering::Relaxed);
                }
            });
        }
        while !is_time(&runtime) {
            thread::yield_now();
        }
        std::process::exit(STATUS);
    }
    let mut command = std::process::Command::new(env::current_exe().unwrap());
    if fake.soname.starts_with("libcuda") {
        set_only(
            &mut command,
            &[("LAZYHIP_BACKEND", &"nvidia"), ("LD_LIBRARY_PATH", &path.with_file_name(""))],
        );
    } else {
        // Only the second GPU has code, so each call ends by making the first current again.
        let variables: crate::Variables =
            &[("LAZYHIP_BACKEND", &"amd"), ("LAZYHIP_RUNTIME", &path), ("FAKE_DEVICES", &"gfx1010,gfx1030")];
        set_only(&mut command, variables);
    }
    command.envs([(EXITS, "1"), ("FAKE_FRAGILE_EXIT", "1")]);
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    for _ in 0..5 {
        let finished = command.run();
        assert!(finished.code() == Some(STATUS) && finished.stderr.is_empty(), "{finished}");
    }
}

fn under_way(_: &Control) -> bool {
    SUCCESSES.load(Ordering::Relaxed) >= 3
}

fn copy(hip: &Hip, len: usize) -> bool {
    let mut device = 0_u64;
    call::<c_int>(&hip.0, "hipMalloc", &[&raw mut device as u64, len as u64]) == 0
        && hip.round_trip(&vec![7; len], device, 0)
        && call::<c_int>(&hip.0, "hipFree", &[device]) == 0
}

fn load(hip: &Hip, image: &[u8]) -> bool {
    let mut module = 0_u64;
    call::<c_int>(&hip.0, "hipModuleLoadData", &[&raw mut module as u64, image.as_ptr() as u64]) == 0
        && call::<c_int>(&hip.0, "hipModuleUnload", &[module]) == 0
}

fn compile(hip: &Hip) -> bool {
    load(hip, concat!(include_str!("../../../kernels/prebuilt/sm_60.ptx"), "\0").as_bytes())
}

#[test]
fn a_process_may_exit_in_the_middle_of_short_copies() {
    assert_clean_exits(&Fake::cuda(), |hip| copy(hip, 64), under_way);
}

#[test]
fn a_process_that_has_compiled_may_exit_in_the_middle_of_copies() {
    let job = |hip: &Hip| if SUCCESSES.load(Ordering::Relaxed) == 0 { compile(hip) } else { copy(hip, 64) };
    assert_clean_exits(&Fake::cuda(), job, under_way);
}

#[test]
fn a_process_may_exit_in_the_middle_of_staged_copies() {
    assert_clean_exits(&Fake::cuda(), |hip| copy(hip, SHORTEST_STAGED), under_way);
}

#[test]
fn a_process_may_exit_while_the_driver_compiles() {
    assert_clean_exits(&Fake::cuda(), compile, under_way);
}

#[test]
fn a_process_may_exit_during_the_first_compilation() {
    assert_clean_exits(&Fake::cuda(), compile, |driver| {
        call::<u32>(&driver.library, "fake_compilations", &[]) > 0
    });
}

#[test]
fn a_child_that_is_forked_while_the_driver_compiles_may_exit() {
    assert_clean_exits(&Fake::cuda(), compile, |driver| {
        let mut status = -1;
        // SAFETY: the child only leaves through its exit handlers, as a host's would.
        under_way(driver)
            && unsafe {
                match libc::fork() {
                    0 => libc::exit(0),
                    child => libc::waitpid(child, &mut status, 0),
                };
                assert_eq!(status, 0);
                true
            }
    });
}

#[test]
fn a_process_may_exit_while_machine_code_loads() {
    let load_cubin = |hip: &Hip| {
        const MACHINE: usize = 18;
        const EM_CUDA: u8 = 190;
        let mut image = include_bytes!("../../../kernels/prebuilt/gfx1030.co").to_vec();
        image[MACHINE] = EM_CUDA;
        load(hip, &image)
    };
    assert_clean_exits(&Fake::cuda(), load_cubin, under_way);
}

#[test]
fn a_process_may_exit_while_the_embedded_kernels_run_on_amd() {
    let sum = |hip: &Hip| {
        let (words, mut total) = (vec![1_u32; 1 << 18], 0_u64);
        let arguments = [words.as_ptr() as u64, words.len() as u64, &raw mut total as u64];
        call::<c_int>(&hip.0, "lazyhip_sum", &arguments) == 0
    };
    assert_clean_exits(&Fake::hip(6), sum, under_way);
}
