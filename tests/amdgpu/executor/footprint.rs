//! What a kernel may cost the host in memory.

use std::process::Command;

use lazyhip_cpu::{Dispatch, FaultKind, Launch, SliceOutcome};
use lazyhip_isa::launch::check;
use lazyhip_object::code_object::CodeObject;

use crate::device::{Device, finish, launch, run};
use crate::llvm;

/// Thousands of launches can wait in a stream.
#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_print_buffer_takes_memory_only_where_it_is_used() {
    const PAGE_BYTES: usize = 4096;
    let report_buffer = "s_load_dwordx4 s[4:7], s[0:1], 0\ns_load_dwordx2 s[8:9], s[6:7], 0
        v_mov_b32 v1, s6\nv_mov_b32 v2, s7\nv_mov_b32 v3, s8\nv_mov_b32 v4, s9
        global_store_dwordx4 v0, v[1:4], s[4:5]";
    let arguments = ", .args: [{.offset: 0, .size: 8, .value_kind: global_buffer},
        {.offset: 8, .size: 8, .value_kind: hidden_printf_buffer}]";
    let device = Device::best();
    let (kernel, report) =
        (device.kernel(&llvm::code_object(report_buffer, "", arguments), "k"), device.zeros(4));
    let dispatch = Dispatch::new(kernel, launch(1, 1, &[report.address()])).unwrap();
    finish(&dispatch).unwrap();
    let [low, high, used, available] = report.words().try_into().unwrap();
    assert_eq!((used, available), (0, (4 << 20) - 8));

    let start = ((high as usize) << 32 | low as usize) / PAGE_BYTES * PAGE_BYTES;
    let mut pages = [0u8; (4 << 20) / PAGE_BYTES];
    // SAFETY: it writes a byte for each page, and only looks at the buffer.
    assert_eq!(unsafe { libc::mincore(start as *mut _, pages.len() * PAGE_BYTES, pages.as_mut_ptr()) }, 0);
    assert_eq!(pages.iter().filter(|&page| page & 1 == 1).count(), 1);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_dynamic_stack_has_the_size_asked_for_and_at_least_128_kib() {
    let body = "s_load_dword s4, s[0:1], 0\nscratch_store_dword off, v0, s4";
    let metadata = ", .uses_dynamic_stack: true, .args: [{.offset: 0, .size: 8, .value_kind: by_value}]";
    let kernel = Device::best().kernel(&llvm::code_object(body, "", metadata), "k");
    for (stack_limit, size) in [(1024, 128 << 10), (200_000, 200_000)] {
        let store_at = |address| run(&kernel, Launch { stack_limit, ..launch(1, 1, &[address]) });
        assert_eq!(store_at(size - 4), Ok(()));
        assert_eq!(store_at(size).unwrap_err().kind(), FaultKind::StackOverflow);
    }
}

/// A limit holds for a whole process, so the test runs itself again, alone, for each case.
#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_limit_on_address_space_ends_in_a_fault() {
    const CASE: &str = "LAZYHIP_TEST_GREEDY_KERNEL";
    let greedy = [
        ".fill 30000, 4, 0x06020301 // v_add_f32 v1, v1, v1",
        "v_mov_b32 v1, 0\n.rept 10000\ns_cbranch_scc1 0\nscratch_store_dword v1, v1, off\n.endr",
        "v_mov_b32 v1, 0\n1: scratch_store_dword v1, v0, off\nv_add_nc_u32 v1, 4, v1
            v_cmp_gt_u32 vcc_lo, 8192, v1\ns_cbranch_vccnz 1b",
        // Blocks that sleep let others start.
        "s_mov_b32 s4, 0\n1: s_sleep 1\ns_add_u32 s4, s4, 1\ns_cmp_lt_u32 s4, 100\ns_cbranch_scc1 1b",
    ];
    let Ok(case) = std::env::var(CASE) else {
        for case in 0..greedy.len() {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args(["--ignored", "--test-threads=1", "a_limit_on_address_space"]);
            let output = child.env(CASE, case.to_string()).output().unwrap();
            let has_run = String::from_utf8_lossy(&output.stdout).contains("1 passed");
            assert!(output.status.success() && has_run, "case {case}: {output:?}");
        }
        return;
    };
    let case: usize = case.parse().unwrap();
    let object = llvm::code_object(greedy[case], "", ", .uses_dynamic_stack: true");
    let limit_to = |bytes| {
        // SAFETY: it only reads the structure.
        let status =
            unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: bytes, rlim_max: !0 }) };
        assert_eq!(status, 0);
    };
    let outcome_with = |mebibytes: u64| {
        let blocks = if case == 3 { 40 } else { 1 };
        let dispatch = Dispatch::new(Device::best().kernel(&object, "k"), launch(blocks, 1024, &[])).unwrap();
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        limit_to(4096 * sizes.split(' ').next().unwrap().parse::<u64>().unwrap() + (mebibytes << 20));
        let outcome = loop {
            if let SliceOutcome::Finished(outcome) = dispatch.run_slice() {
                break outcome;
            }
        };
        limit_to(!0);
        outcome.map_err(|fault| fault.kind())
    };
    let mut outcomes: Vec<_> = (1..=48).map(outcome_with).take_while(Result::is_err).collect();
    outcomes.dedup();
    assert_eq!(outcomes, [Err(FaultKind::OutOfMemory)]);
    assert_eq!(outcome_with(100), Ok(()));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn code_with_very_many_entries_is_not_read_without_end() {
    // Each address that the kernel works out is that of another instruction of one long run.
    let verdict = |entries: u32| {
        let body = format!(
            ".rept {entries}\ns_getpc_b64 s[4:5]\ns_add_u32 s4, s4, 4096\n.endr\ns_endpgm
            .fill 100000, 4, 0x7e000301 // v_mov_b32 v0, v1"
        );
        let object = CodeObject::parse(llvm::code_object(&body, "", "")).unwrap();
        check(&object, &object.kernels()[0]).map(drop).map_err(|reason| reason.to_string())
    };
    assert_eq!(verdict(3), Ok(()));
    assert_eq!(
        verdict(100),
        Err("with all that it can call, it has more than 8388608 operations".to_owned())
    );
}
