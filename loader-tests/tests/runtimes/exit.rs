//! Exiting while other threads are in the fake CUDA driver.

#![allow(clippy::disallowed_methods, reason = "a test is never unloaded")]

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, thread};

use lazyhip_loader::fakes::Fake;
use lazyhip_test_support::Run;

use crate::hip_client::{Hip, call};
use crate::set_only;
use crate::staging::SHORTEST_STAGED;

/// Exits from a process of its own, while two threads do `job` over and over. It says whether it succeeded.
fn assert_clean_exits_beside(job: fn(&Hip, u64) -> bool) {
    const EXITS: &str = "TEST_EXITS";
    const STATUS: i32 = 42;
    static SUCCESSES: AtomicU32 = AtomicU32::new(0);
    if env::var_os(EXITS).is_some() {
        let hip: &Hip = Box::leak(Box::new(Hip::open()));
        for _ in 0..2 {
            let device = hip.create("hipMalloc", SHORTEST_STAGED);
            thread::spawn(move || {
                loop {
                    SUCCESSES.fetch_add(job(hip, device).into(), Ordering::Relaxed);
                }
            });
        }
        while SUCCESSES.load(Ordering::Relaxed) < 3 {
            thread::yield_now();
        }
        std::process::exit(STATUS);
    }
    let folder = Fake::cuda().unpack().unwrap().with_file_name("");
    let mut command = std::process::Command::new(env::current_exe().unwrap());
    set_only(&mut command, &[("LAZYHIP_BACKEND", &"nvidia"), ("LD_LIBRARY_PATH", &folder), (EXITS, &"1")]);
    command.env("FAKE_FRAGILE_EXIT", "1").args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    for _ in 0..5 {
        let finished = command.run();
        assert!(finished.code() == Some(STATUS) && finished.stderr.is_empty(), "{finished}");
    }
}

#[test]
fn a_process_may_exit_in_the_middle_of_short_copies() {
    assert_clean_exits_beside(|hip, device| hip.round_trip(&[7; 64], device, 0));
}

#[test]
fn a_process_may_exit_in_the_middle_of_staged_copies() {
    assert_clean_exits_beside(|hip, device| hip.round_trip(&vec![7; SHORTEST_STAGED], device, 0));
}

#[test]
fn a_process_may_exit_while_the_driver_compiles() {
    assert_clean_exits_beside(|hip, _| {
        let (text, mut module) = (concat!(include_str!("../../../kernels/prebuilt/sm_60.ptx"), "\0"), 0_u64);
        call::<c_int>(&hip.0, "hipModuleLoadData", &[&raw mut module as u64, text.as_ptr() as u64]) == 0
            && call::<c_int>(&hip.0, "hipModuleUnload", &[module]) == 0
    });
}
