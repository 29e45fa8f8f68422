//! Requests that would take all of memory, or run off its end, and the words that each is refused with.

use std::ptr;

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{CopyKind, CopyRequest, Operation, Timing};
use lazyhip_core::internal::{MemoryKind, Status};

use super::on_the_cpu;
use super::scene::runtime;

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, status: Status, words: &str) {
    let error = outcome.err().expect("a refusal");
    assert!(error.status() == status && error.to_string().contains(words), "{error:?}");
}

#[test]
fn a_graph_cannot_double_itself_for_ever() {
    on_the_cpu(&[], || {
        let graph = runtime().create_graph();
        // SAFETY: the node names no host memory.
        let double = |_| unsafe { runtime().add_node(graph, &[], Operation::Child(graph)) }.map(drop);
        assert_refused((0..64).try_for_each(double), Status::InvalidValue, "262,144 nodes");
        assert_eq!(runtime().nodes(graph).unwrap().len(), 19);
    });
}

#[test]
fn a_copy_across_a_hole_in_host_memory_is_refused() {
    const THIRD: usize = 1 << 20;
    on_the_cpu(&[], || {
        let device = runtime().allocate(MemoryKind::Device, 3 * THIRD as u64, 0).unwrap();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: unmaps a part of its own mapping, and the copy that would touch that is refused.
        unsafe {
            let host = libc::mmap(ptr::null_mut(), 3 * THIRD, libc::PROT_READ, flags, -1, 0);
            let request = CopyRequest::linear(device, host as u64, 3 * THIRD as u64, CopyKind::DEFAULT);
            runtime().copy(request, Timing::Blocking(0)).unwrap();
            libc::munmap(host.byte_add(THIRD), 4096);
            assert_refused(
                runtime().copy(request, Timing::Blocking(0)),
                Status::InvalidValue,
                "nor host memory",
            );
        }
    });
}

#[test]
fn memory_beyond_the_machine_is_refused_and_a_second_free_too() {
    on_the_cpu(&[], || {
        let (rt, (_, total)) = (runtime(), runtime().memory_info().unwrap());
        for kind in [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed] {
            for size in [total, total + 1, 1 << 47, u64::MAX] {
                assert_refused(rt.allocate(kind, size, 0), Status::OutOfMemory, "wanted");
                assert_refused(rt.allocate_in_order(size, None, 0), Status::OutOfMemory, "wanted");
            }
            let memory = rt.allocate(kind, 1, 0).unwrap();
            rt.free(memory, false).unwrap();
            assert_refused(
                rt.free(memory, false),
                Status::InvalidValue,
                "not the start of a live allocation",
            );
            assert_refused(
                rt.free_in_order(memory, 0),
                Status::InvalidValue,
                "not the start of a live allocation",
            );
        }
    });
}
