//! `hipProfilerStart` and `hipProfilerStop`, which switch the trace, and kernels that no call has named.

use lazyhip_loader::fakes::Fake;
use lazyhip_test_support::{AssertOutput, Run, source};

use crate::session::{Runtime, Session, Way, on_cpu_and_amd};

/// The subject fills 1 byte, starts, fills 2 bytes, stops, fills 3, starts, fills 4 and stops. Only then does it wait.
fn only_the_work_that_is_submitted_while_it_runs_is_traced(runtime: Runtime) {
    for (flags, sizes) in [(&["--summary"][..], &[1, 2, 4][..]), (&["--trace-paused"], &[2, 4])] {
        let session = Session::new(Way::Flags, runtime);
        let finished =
            session.subject(&[flags, &["--trace", "trace.json"]].concat(), &["profiled"]).succeed();
        let trace = session.trace("trace.json");
        for events in [trace.named("hipMemsetAsync"), trace.of("fill")] {
            assert_eq!(Vec::from_iter(events.iter().map(|it| it["args"]["bytes"].as_u64().unwrap())), sizes);
        }
        let count = |name| trace.named(name).len();
        assert_eq!(["hipProfilerStart", "hipProfilerStop", "hipDeviceSynchronize"].map(count), [2, 2, 0]);
        if flags == ["--summary"] {
            finished.assert_stderr_has(&["hipDeviceSynchronize"]);
        }
    }
}

on_cpu_and_amd!(only_the_work_that_is_submitted_while_it_runs_is_traced);

#[test]
fn a_librarys_kernels_are_named_and_the_library_can_leak() {
    let driver = Fake::cuda().unpack().unwrap().with_file_name("");
    for (backend, image) in [("cpu", "gfx1030.co"), ("nvidia", "sm_60.ptx")] {
        let session = Session::new(Way::Flags, Runtime::Cpu);
        let mut command =
            session.subject(&["--backend", backend, "--leaks", "--trace=trace.json"], &["library"]);
        command.env("LD_LIBRARY_PATH", &driver).env("KERNELS", source("kernels/prebuilt").join(image));
        command.run().assert_stderr_has(&["1 module from hipLibraryLoadData"]);
        assert_eq!(session.trace("trace.json").names("kernel"), ["lazyhip_count_up"; 2]);
    }
}
