//! Virtual memory and IPC on the fake CUDA driver, which ends the process at a call in the wrong order.

use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::cuda::on_driver;
use crate::hip_client::{DEFAULT_KIND, Hip, call, with_hip};

const GRANULE: u64 = 2 << 20;
const INVALID_VALUE: c_int = 1;
const NOT_READY: c_int = 600;
const LAUNCH_FAILURE: c_int = 719;
const NOT_SUPPORTED: c_int = 801;
const VIRTUAL_MEMORY_ATTRIBUTE: u64 = 89;
/// Pinned memory of the first device, which can be exported as a descriptor.
static SHAREABLE: [u32; 8] = [1, 1, 1, 0, 0, 0, 0, 0];

impl Hip {
    /// Gives what a function stores through its first argument.
    fn result(&self, name: &str, rest: &[u64]) -> u64 {
        let mut result = 0_u64;
        self.must(name, &[&[&raw mut result as u64], rest].concat());
        result
    }

    fn map(&self, address: u64, memory: u64, device: u32) {
        self.must("hipMemMap", &[address, GRANULE, 0, memory]);
        self.must("hipMemSetAccess", &[address, GRANULE, [1, device, 3].as_ptr() as u64, 1]);
    }

    fn open_handle(&self, name: &str, handle: [u64; 8]) -> Result<u64, c_int> {
        #[repr(C)]
        struct Handle([u64; 8]);
        let mut opened = 0;
        // SAFETY: both functions that open a handle take these, and one ignores the flags.
        let open = unsafe { self.0.get::<extern "C" fn(&mut u64, Handle, u32) -> c_int>(name) }.unwrap();
        match open(&mut opened, Handle(handle), 1) {
            0 => Ok(opened),
            status => Err(status),
        }
    }
}

#[test]
fn mappings_are_shared_spanned_and_taken_apart_after_their_work() {
    on_driver(&[("FAKE_DEVICES", &"sm_90,sm_90")], |_, _, driver| {
        let hip = Hip::open();
        let (plain, stream) = (hip.create("hipMalloc", 8), hip.create("hipStreamCreateWithFlags", 1));
        hip.must("hipSetDevice", &[1]);
        hip.must("hipFree", &[hip.create("hipMalloc", 8)]);
        hip.must("hipSetDevice", &[0]);
        let live = driver.live_objects();
        assert_eq!(hip.result("hipDeviceGetAttribute", &[VIRTUAL_MEMORY_ATTRIBUTE, 0]), 1);
        assert_eq!(hip.result("hipMemGetAllocationGranularity", &[SHAREABLE.as_ptr() as u64]), GRANULE);

        let start = hip.result("hipMemAddressReserve", &[3 * GRANULE, 0, 1]);
        let [first, second] =
            [(); 2].map(|()| hip.result("hipMemCreate", &[GRANULE, SHAREABLE.as_ptr() as u64]));
        let descriptor = hip.result("hipMemExportToShareableHandle", &[second, 1]);
        let imported = hip.result("hipMemImportFromShareableHandle", &[&raw const descriptor as u64, 1]);
        for (index, memory) in (0..).zip([first, second, imported]) {
            hip.map(start + index * GRANULE, memory, 0);
            hip.must("hipMemRelease", &[memory]);
        }
        hip.must("hipMemSetAccess", &[start, 3 * GRANULE, [1_u32, 1, 1].as_ptr() as u64, 1]);
        assert!(hip.round_trip(b"12345678", start + GRANULE - 4, stream));

        // The fake runs this copy only when something waits for it.
        hip.must("hipMemcpyAsync", &[plain, start + 2 * GRANULE, 4, DEFAULT_KIND, stream]);
        hip.must("hipMemUnmap", &[start, 3 * GRANULE]);
        let mut seen = [0; 4];
        assert_eq!((hip.download(&mut seen, plain, stream), &seen), (0, b"5678"));
        hip.must("hipMemAddressFree", &[start, 3 * GRANULE]);
        assert_eq!(driver.live_objects(), live);
    });
}

#[test]
fn an_unload_waits_for_the_work_on_a_mapping() {
    with_hip(|hip, _| {
        let start = hip.result("hipMemAddressReserve", &[GRANULE]);
        hip.map(start, hip.result("hipMemCreate", &[GRANULE, SHAREABLE.as_ptr() as u64]), 0);
        hip.must("hipMemcpyAsync", &[start, start + 4, 4, DEFAULT_KIND]);
    });
}

#[test]
fn a_gpu_without_virtual_memory_says_so() {
    on_driver(&[("FAKE_VIRTUAL_MEMORY", &"0")], |_, _, _| {
        let (hip, mut start) = (Hip::open(), 0_u64);
        assert_eq!(hip.result("hipDeviceGetAttribute", &[VIRTUAL_MEMORY_ATTRIBUTE, 0]), 0);
        assert_eq!(
            call::<c_int>(&hip.0, "hipMemAddressReserve", &[&raw mut start as u64, GRANULE]),
            NOT_SUPPORTED
        );
    });
}

fn export(hip: &Hip, mut line: UnixStream) {
    let memory = hip.create("hipMalloc", 8);
    assert_eq!(hip.upload(memory, b"12345678", 0), 0);
    let event = hip.create("hipEventCreateWithFlags", 2 | 4);
    hip.must("hipEventRecord", &[event]);
    for (name, object) in [("hipIpcGetMemHandle", memory + 4), ("hipIpcGetEventHandle", event)] {
        let mut handle = [0_u8; 64];
        hip.must(name, &[handle.as_mut_ptr() as u64, object]);
        line.write_all(&handle).unwrap();
    }
    hip.must("hipEventSynchronize", &[event]);
    line.read_exact(&mut [0]).unwrap();
}

#[test]
fn another_process_is_reached_by_its_handles_until_it_ends() {
    with_hip(|hip, driver| {
        let (mut line, other_end) = UnixStream::pair().unwrap();
        // SAFETY: no backend has started, and the harness's one other thread only waits for this one.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| export(hip, other_end)));
            // SAFETY: takes no pointer.
            unsafe { libc::_exit(outcome.is_err().into()) };
        }
        drop(other_end);
        let [of_memory, of_event] = [(); 2].map(|()| {
            let mut bytes = [0; 64];
            line.read_exact(&mut bytes).unwrap();
            std::array::from_fn(|word| u64::from_ne_bytes(bytes.as_chunks().0[word]))
        });
        assert!(hip.round_trip(b"1", hip.create("hipMalloc", 1), 0));
        let (live, mut seen) = (driver.live_objects(), [0; 4]);
        let memory = hip.open_handle("hipIpcOpenMemHandle", of_memory).unwrap();
        assert_eq!((hip.download(&mut seen, memory, 0), &seen), (0, b"5678"));
        hip.must("hipIpcCloseMemHandle", &[memory]);
        assert_eq!(driver.live_objects(), live);
        let event = hip.open_handle("hipIpcOpenEventHandle", of_event).unwrap();
        assert_eq!(call::<c_int>(&hip.0, "hipEventQuery", &[event]), NOT_READY);

        line.write_all(&[0]).unwrap();
        assert_eq!(call::<c_int>(&hip.0, "hipEventSynchronize", &[event]), LAUNCH_FAILURE);
        assert_eq!(call::<c_int>(&hip.0, "hipStreamWaitEvent", &[0, event]), LAUNCH_FAILURE);
        assert_eq!(hip.open_handle("hipIpcOpenMemHandle", of_memory), Err(INVALID_VALUE));
        let mut status = -1;
        // SAFETY: the only pointer is to a local.
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        hip.must("hipEventRecord", &[event]);
        hip.must("hipStreamWaitEvent", &[0, event]);
        hip.must("hipEventDestroy", &[event]);
    });
}
