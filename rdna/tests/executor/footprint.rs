//! What a kernel may cost the host in memory.

use lazyhip_rdna::code_object::CodeObject;
use lazyhip_rdna::cpu::{Dispatch, Step};
use lazyhip_rdna::launch::check;

use crate::device::{Device, finish, launch};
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
fn the_stacks_of_parked_blocks_count_against_their_limit() {
    // Each block takes 16 MiB of stack, counts itself, and then waits for the host.
    let body = "s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 65532\nscratch_store_dword v1, v0, off
        v_mov_b32 v1, 0\nv_mov_b32 v2, 1\nglobal_atomic_add v1, v2, s[4:5]
        1: global_load_dword v2, v1, s[4:5] offset:4 glc\nv_cmp_eq_u32 vcc_lo, 0, v2\ns_cbranch_vccnz 1b";
    let metadata = ", .uses_dynamic_stack: true, .args: [{.offset: 0, .size: 8, .value_kind: global_buffer}]";
    let device = Device::best();
    let kernel = device.kernel(&llvm::code_object(body, "", metadata), "k");
    let words = device.zeros(2);
    let dispatch = Dispatch::new(kernel, launch(20, 256, &[words.address()])).unwrap();
    assert!((0..10_000).any(|_| dispatch.step() == Step::Spinning));
    assert_eq!(words.words()[0], 128 / 16 * 256);
    words.set(1, 1);
    assert_eq!(finish(&dispatch), Ok(()));
    assert_eq!(words.words()[0], 20 * 256);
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
        check(&object, &object.kernels()[0]).map_err(|reason| reason.to_string())
    };
    assert_eq!(verdict(3), Ok(()));
    assert_eq!(
        verdict(100),
        Err("with all that it can call, it has more than 8388608 operations".to_owned())
    );
}
