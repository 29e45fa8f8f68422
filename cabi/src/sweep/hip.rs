//! The `hip*` functions.

use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{CaptureMode, CopyKind, CopyRequest, Timing};

use super::scene::{Scene, runtime};
use super::{Draw, on_the_cpu};
use crate::hip::{Row, visit_all};

const SCENES: usize = 6;
const CALLS_IN_A_SCENE: usize = 50;

/// Whether any call succeeded.
fn sweep(row: Row, draw: &mut Draw) -> bool {
    // Should a call crash, this is the last line.
    println!("{}", row.name);
    if !row.implemented {
        let status = (row.call)(draw.with_nulls());
        assert!(!row.returns_status || status == Status::NotSupported.hip_code(), "{status}");
        return true;
    }
    let mut has_succeeded = !row.returns_status;
    for scene in 0..SCENES {
        let stream = draw.set_scene(row.name).stream;
        if scene % 3 == 2 {
            runtime().begin_capture(stream, CaptureMode::Relaxed, None).unwrap();
        }
        for _ in 0..CALLS_IN_A_SCENE {
            let status = (row.call)(draw);
            assert!(!row.returns_status || status != Status::Unknown.hip_code(), "{}", row.name);
            has_succeeded |= status == 0;
        }
    }
    has_succeeded
}

/// Overlapping ranges move as by `memmove`.
fn assert_still_works(scene: &Scene) {
    let sent: Vec<u8> = (0..=255).collect();
    let mut received = vec![0_u8; 256];
    let places = [sent.as_ptr() as u64, scene.memory[0], scene.memory[0] + 1, received.as_mut_ptr() as u64];
    for &[from, to] in places.array_windows() {
        // SAFETY: each place has that many bytes.
        unsafe { runtime().copy(CopyRequest::linear(to, from, 256, CopyKind::DEFAULT), Timing::Blocking(0)) }
            .unwrap();
    }
    assert_eq!(sent, received);
}

fn sweep_all() {
    let (mut draw, mut rows) = (Draw::new(), Vec::new());
    visit_all(&mut |row| rows.push(row));
    // These give their arguments to whichever libhiprtc is installed.
    rows.retain(|row| !["hiprtc", "hipLink", "amd_dbgapi"].iter().any(|start| row.name.starts_with(start)));
    let implemented = rows.iter().filter(|row| row.implemented).count();
    rows.retain(|&row| !sweep(row, &mut draw));
    let always_refused: Vec<_> = rows.iter().map(|row| row.name).collect();
    // A sweep that never got past a function's checks would show nothing. Some cannot: they need another process, say.
    assert!(always_refused.len() * 12 < implemented, "{always_refused:?}");
    assert_still_works(draw.set_scene(""));
}

#[test]
fn no_arguments_crash_hip_5() {
    on_the_cpu(&[("LAZYHIP_ABI", "5")], sweep_all);
}

/// The observers read the arguments too.
#[test]
fn no_arguments_crash_hip_6_or_its_observers() {
    extern "C" fn skip_the_report_of_leaks() {
        // SAFETY: takes no pointer. A sweep that failed is known by its output.
        unsafe { libc::_exit(0) }
    }
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json").display().to_string();
    on_the_cpu(
        &[("LAZYHIP_ABI", "6"), ("LAZYHIP_TRACE", &trace), ("LAZYHIP_LEAKS", "1"), ("LAZYHIP_SUMMARY", "1")],
        || {
            sweep_all();
            // SAFETY: the handler is part of the program.
            unsafe { libc::atexit(skip_the_report_of_leaks) };
        },
    );
}

#[test]
fn no_arguments_crash_hip_7() {
    on_the_cpu(&[("LAZYHIP_ABI", "7")], sweep_all);
}
