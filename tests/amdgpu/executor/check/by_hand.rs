//! What findings and footprints say in detail, and instructions that compilers do not readily emit.

use std::sync::Arc;

use lazyhip_cpu::check::{Action, Finding, Location, Problem, Touch};
use lazyhip_cpu::{FaultKind, Kernel};
use lazyhip_isa::ops::Register;

use super::{partly_written, report_of};
use crate::device::{Device, launch, run};
use crate::llvm;

/// The two arguments are in `s[12:13]` and `s[14:15]`, and `v1` is four times the thread's number.
pub fn kernel(device: &Device, target: &str, body: &str) -> Arc<Kernel> {
    let body = format!("s_load_dwordx4 s[12:15], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; s_waitcnt 0; {body}");
    let arguments = ", .args: [{.offset: 0, .size: 16, .value_kind: by_value}]";
    let directives = ".amdhsa_group_segment_fixed_size 256\n.amdhsa_system_sgpr_workgroup_id_x 1";
    let directives =
        format!("{directives}\n{}", if target == "gfx942" { ".amdhsa_accum_offset 16" } else { "" });
    device.kernel(&llvm::code_object_for(target, &body.replace("; ", "\n"), &directives, arguments), "k")
}

fn problems(findings: &[Finding]) -> Vec<Problem> {
    findings.iter().map(|finding| finding.problem).collect()
}

#[test]
#[ignore = "needs llvm-19"]
fn accesses_out_of_bounds_are_counted_and_dropped_and_the_launch_goes_on() {
    let device = Device::checked();
    let (short, loaded) = (device.buffer([0x0403_0201; 64]), device.zeros(64));
    device.space.remove(short.address(), 256);
    // SAFETY: the buffer is longer, and outlasts the launch.
    unsafe { device.space.insert(short.address(), 242) };
    let body = "global_load_dword v2, v1, s[12:13]; s_waitcnt 0; global_store_dword v1, v2, s[14:15]
        v_mov_b32 v2, -1; global_store_dword v1, v2, s[12:13]";
    let report =
        report_of(&kernel(&device, "gfx1030", body), launch(1, 64, &[short.address(), loaded.address()]));
    assert_eq!(loaded.words()[59..], [0x0403_0201, 0x0201, 0, 0, 0]);
    assert_eq!(short.words()[59..], [u32::MAX, 0x0403_ffff, 0x0403_0201, 0x0403_0201, 0x0403_0201]);
    let [load, store] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((load.count, load.event.action), (4, Action::Access { touch: Touch::Read, bytes: 4 }));
    assert_eq!((store.count, store.event.thread), (4, [60, 0, 0]));
    assert_eq!(store.problem, Problem::OutOfBounds(Location::Global(short.address() + 240)));
}

#[test]
#[ignore = "needs llvm-19"]
fn a_search_that_has_left_its_memory_ends_in_a_fault() {
    let body = "1: global_load_dword v2, v1, s[12:13]; s_waitcnt 0; v_add_nc_u32 v1, 4, v1
        v_cmp_eq_u32 vcc_lo, 7, v2; s_cbranch_vccz 1b";
    let device = Device::checked();
    let haystack = device.zeros(4);
    device.space.remove(haystack.address(), 16);
    let fault = run(&kernel(&device, "gfx1030", body), launch(1, 1, &[haystack.address(), 0])).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::IllegalAddress);
}

#[test]
#[ignore = "needs llvm-19"]
fn a_race_names_its_byte_and_both_threads() {
    // Each thread writes its word. Thread 5 also reads a byte of thread 45's, which is in another wave.
    let body = "ds_write_b32 v1, v0; v_cmpx_eq_u32 5, v0; ds_read_u8 v2, v1 offset:162";
    let findings = report_of(&kernel(&Device::checked(), "gfx1030", body), launch(3, 64, &[0, 0])).findings;
    assert_eq!(problems(&findings), [Problem::Race(Location::Shared { offset: 182, size: 256 })]);
    let (read, write) = (&findings[0].event, findings[0].other.as_ref().unwrap());
    assert_eq!(
        (read.thread, write.thread, read.block, findings[0].count),
        ([5, 0, 0], [45, 0, 0], write.block, 3)
    );
    let in_one_wave = report_of(
        &kernel(&Device::checked(), "gfx942", "ds_write_b32 v1, v0; ds_read_u8 v2, v0"),
        launch(3, 64, &[0, 0]),
    );
    assert_eq!(in_one_wave.findings, []);
}

#[test]
#[ignore = "needs llvm-19"]
fn a_split_barrier_orders_only_what_came_before_its_signal() {
    let (write, signal) = ("ds_store_b32 v1, v0", "s_barrier_signal -1");
    for (start, races) in [(format!("{write}; {signal}"), 0), (format!("{signal}; {write}"), 1)] {
        let body = format!("{start}; s_barrier_wait -1; v_xor_b32 v1, 128, v1; ds_load_b32 v2, v1");
        let findings =
            report_of(&kernel(&Device::checked(), "gfx1201", &body), launch(1, 64, &[0, 0])).findings;
        assert_eq!(findings.len(), races, "{findings:?}");
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn only_gfx9_counts_stores_with_loads() {
    let body = "global_load_dword v2, v1, s[12:13]; global_store_dword v1, v0, s[14:15]; s_waitcnt vmcnt(1)
        v_mov_b32 v3, v2";
    for (target, expected) in
        [("gfx942", vec![]), ("gfx1030", vec![Problem::MissingWait(Register::Vector(2))])]
    {
        let device = Device::checked();
        let (from, to) = (device.zeros(64), device.zeros(64));
        let report =
            report_of(&kernel(&device, target, body), launch(1, 64, &[from.address(), to.address()]));
        assert_eq!(problems(&report.findings), expected);
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_full_counter_is_as_good_as_a_wait() {
    for (later, findings) in [(14, 1), (15, 0)] {
        let body = format!("ds_read_b32 v2, v1; {} v_mov_b32 v4, v2", "ds_read_b32 v3, v1; ".repeat(later));
        assert_eq!(
            report_of(&kernel(&Device::checked(), "gfx942", &body), launch(1, 64, &[0, 0])).findings.len(),
            findings
        );
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn only_a_round_and_far_shared_address_is_a_way_to_read_zero() {
    for (address, findings) in [(0xf0_0000, 0), (0xf0_0100, 1), (256, 1), (-4, 1)] {
        let body = format!(
            "v_mov_b32 v2, {address}; ds_read_b32 v2, v2; s_waitcnt 0; global_store_dword v1, v2, s[12:13]"
        );
        let device = Device::checked();
        let out = device.buffer([7; 32]);
        let report = report_of(&kernel(&device, "gfx1030", &body), launch(1, 32, &[out.address(), 0]));
        assert_eq!((report.findings.len(), out.words()), (findings, vec![0; 32]));
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn an_unwritten_factor_spoils_only_its_column_of_a_matrix_product() {
    // Lane 63 has the last element of column 15 of B. Lanes 15, 31, 47 and 63 get that column of the result.
    for (stored_lanes, count) in [("0x7fff7fff", None), ("-1", Some(4))] {
        let body = format!(
            "global_load_dword v2, v1, s[12:13]; s_waitcnt 0; v_mfma_f32_16x16x4_f32 v[4:7], v0, v2, 0
            s_mov_b32 exec_lo, {stored_lanes}; s_mov_b32 exec_hi, exec_lo; global_store_dword v1, v5, s[14:15]"
        );
        let device = Device::checked();
        let (factor, out) = (partly_written(&device, 64, 252), device.zeros(64));
        let findings =
            report_of(&kernel(&device, "gfx942", &body), launch(1, 64, &[factor.address(), out.address()]))
                .findings;
        let expected =
            count.map(|count| (Problem::Unwritten(Location::Global(factor.address() + 252)), count));
        assert_eq!(
            Vec::from_iter(findings.iter().map(|finding| (finding.problem, finding.count))),
            Vec::from_iter(expected)
        );
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_copy_is_as_written_as_its_source_to_the_byte() {
    let device = Device::checked();
    let (from, to, out) =
        (partly_written(&device, 64, 100), partly_written(&device, 64, 256), device.zeros(64));
    let checker = device.space.checker().unwrap();
    checker.written(from.address() + 101, 155);
    checker.copied(to.address() + 31, from.address() + 2, 200);
    let body = "global_load_ubyte v2, v0, s[12:13]; s_waitcnt 0; v_add_nc_u32 v2, 1, v2; global_store_byte v0, v2, s[14:15]";
    let findings =
        report_of(&kernel(&device, "gfx1030", body), launch(1, 256, &[to.address(), out.address()])).findings;
    assert_eq!(problems(&findings), [Problem::Unwritten(Location::Global(to.address() + 129))]);
    assert_eq!((findings[0].count, findings[0].other.as_ref().unwrap().action), (1, Action::Output));
}

#[test]
#[ignore = "needs llvm-19"]
fn memory_that_was_seen_to_be_written_can_get_a_hole() {
    // The threads read every eighth word. The first load makes the allocation known, so the second is checked as a whole.
    let body =
        "global_load_dword v2, v1, s[12:13]; v_lshlrev_b32 v3, 5, v0; global_load_dword v3, v3, s[12:13]
        s_waitcnt 0; v_not_b32 v3, v3; global_store_dword v1, v3, s[14:15]";
    for (hole, is_read) in [(6400, true), (6403, true), (6404, false), (6399, false), (8163, true)] {
        let device = Device::checked();
        let (from, blank, out) =
            (partly_written(&device, 2048, 8192), partly_written(&device, 1, 0), device.zeros(256));
        let kernel = kernel(&device, "gfx1030", body);
        let found =
            || problems(&report_of(&kernel, launch(1, 256, &[from.address(), out.address()])).findings);
        assert_eq!(found(), []);
        device.space.checker().unwrap().copied(from.address() + hole, blank.address(), 1);
        assert_eq!(
            found(),
            Vec::from_iter(is_read.then_some(Problem::Unwritten(Location::Global(from.address() + hole))))
        );
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_footprint_has_each_byte_once_with_its_thread() {
    // Block b's threads read the words from 64 * b on, and write the first half of them back.
    let body = "v_lshl_add_u32 v1, s2, 8, v1; global_load_dword v2, v1, s[12:13]; s_waitcnt 0
        v_cmpx_gt_u32 32, v0; global_store_dword v1, v2, s[12:13]";
    let device = Device::checked();
    let words = device.zeros(200);
    let report = report_of(&kernel(&device, "gfx1030", body), launch(2, 64, &[words.address(), 0]));
    let extents = report.footprint.iter().map(|extent| {
        (extent.bytes.start - words.address(), extent.bytes.end - words.address(), extent.touch)
    });
    let expected =
        [(0, 128, Touch::Write), (128, 256, Touch::Read), (256, 384, Touch::Write), (384, 512, Touch::Read)];
    assert_eq!(Vec::from_iter(extents), expected);
    for byte in 0..512 {
        assert_eq!(
            report.witnesses.at(words.address() + u64::from(byte)),
            Some(([byte / 256, 0, 0], [byte % 256 / 4, 0, 0]))
        );
    }
}
