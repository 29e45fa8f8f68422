//! Streams that wait for values, and graphs that allocate, on the fake CUDA driver.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::hip_client::{Hip, call, with_hip};

const NON_BLOCKING: usize = 1;
const EQUAL: u64 = 1;
const NOT_READY: c_int = 600;

fn word_at(hip: &Hip, address: u64, stream: u64) -> u64 {
    let mut bytes = [0; 8];
    assert_eq!(hip.download(&mut bytes, address, stream), 0);
    u64::from_le_bytes(bytes)
}

fn is_held(hip: &Hip, stream: u64) -> bool {
    std::thread::sleep(std::time::Duration::from_millis(20));
    call::<c_int>(&hip.0, "hipStreamQuery", &[stream]) == NOT_READY
}

#[test]
fn work_stays_on_the_host_until_the_value_is_there() {
    with_hip(|hip, _| {
        let [held, follower, free] = [(); 3].map(|()| hip.create("hipStreamCreateWithFlags", NON_BLOCKING));
        let (words, event) = (hip.create("hipMalloc", 16), hip.create("hipEventCreateWithFlags", 0));
        hip.must("hipMemsetAsync", &[words, 0, 16, free]);
        hip.must("hipStreamWaitValue32", &[held, words, 2, EQUAL, 0xff]);
        hip.must("hipStreamWriteValue64", &[held, words + 8, 7 << 32, 0]);
        hip.must("hipEventRecord", &[event, held]);
        hip.must("hipStreamWaitEvent", &[follower, event, 0]);
        hip.must("hipMemsetAsync", &[words + 8, 5, 1, follower]);
        assert!(is_held(hip, held) && is_held(hip, follower));
        assert_eq!(call::<c_int>(&hip.0, "hipEventQuery", &[event]), NOT_READY);
        assert_eq!(word_at(hip, words + 8, free), 0);

        hip.must("hipStreamWriteValue32", &[free, words, 0x102, 0]);
        // The fake runs a stream's work only when it is waited for.
        hip.must("hipStreamSynchronize", &[free]);
        hip.must("hipDeviceSynchronize", &[]);
        assert_eq!(word_at(hip, words + 8, free), 7 << 32 | 5);
    });
}

/// The second wait is left for the unload.
#[test]
fn a_reset_and_an_unload_discard_what_waits_for_ever() {
    static WORDS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
    with_hip(|hip, _| {
        for resets in [true, false] {
            let (stream, words) =
                (hip.create("hipStreamCreateWithFlags", NON_BLOCKING), WORDS.as_ptr() as u64);
            hip.must("hipHostRegister", &[words, 8, 0]);
            hip.must("hipStreamWaitValue32", &[stream, words, 1, EQUAL, 1]);
            hip.must("hipStreamWriteValue32", &[stream, words + 4, 1, 0]);
            if resets {
                hip.must("hipDeviceReset", &[]);
            }
        }
    });
    assert_eq!(WORDS[1].load(SeqCst), 0);
}

#[test]
fn a_graph_is_compiled_again_when_its_allocation_has_other_memory() {
    with_hip(|hip, driver| {
        let stream = hip.create("hipStreamCreateWithFlags", NON_BLOCKING);
        let (mut address, mut graph, mut executable) = (0_u64, 0_u64, 0_u64);
        hip.must("hipStreamBeginCapture", &[stream, 0]);
        hip.must("hipMallocAsync", &[&raw mut address as u64, 8, stream]);
        hip.must("hipMemsetAsync", &[address, 3, 8, stream]);
        hip.must("hipStreamEndCapture", &[stream, &raw mut graph as u64]);
        hip.must("hipGraphInstantiateWithFlags", &[&raw mut executable as u64, graph, 0]);
        for (trims, compilations) in [(false, 1), (true, 1), (false, 2)] {
            hip.must("hipGraphLaunch", &[executable, stream]);
            assert_eq!(word_at(hip, address, stream), 0x0303_0303_0303_0303);
            assert_eq!(call::<u64>(&driver.library, "fake_instantiations", &[]), compilations);
            hip.must("hipFreeAsync", &[address, stream]);
            if trims {
                hip.must("hipDeviceGraphMemTrim", &[0]);
            }
        }
    });
}
