//! Waves, blocks and grids: what they start with, how they wait for each other, and how they fail.

use std::sync::Arc;

use lazyhip_cpu::{AddressSpace, Dispatch, FaultKind, Kernel, Launch, SliceOutcome};
use lazyhip_object::code_object::CodeObject;

use crate::device::{Device, EMBEDDED, finish, launch, run};
use crate::llvm;

/// The first two arguments are in `s[12:13]` and `s[14:15]`, and `v9` is zero.
fn kernel(device: &Device, body: &str) -> Arc<Kernel> {
    let body = body.replace("; ", "\n");
    device.kernel_of(&llvm::assemble(&format!(
        "s_load_dwordx4 s[12:15], s[4:5], 0\nv_mov_b32 v9, 0\n{body}\ns_endpgm"
    )))
}

#[test]
#[ignore = "needs llvm-19"]
fn every_thread_of_a_ragged_grid_runs_once() {
    let device = Device::best();
    let counts = device.zeros(32 * 32 * 32);
    let count_own_cell =
        "v_mad_u32_u24 v0, s6, 7, v0; v_mad_u32_u24 v1, s7, 3, v1; v_mad_u32_u24 v2, s8, 5, v2
        v_lshl_add_u32 v1, v2, 5, v1; v_lshl_add_u32 v0, v1, 5, v0; v_lshlrev_b32 v0, 2, v0
        v_mov_b32 v1, 1; global_atomic_add v0, v1, s[12:13]";
    let shape = Launch { work_items: [30, 10, 11], block: [7, 3, 5], ..launch(1, 1, &[counts.address()]) };
    run(&kernel(&device, count_own_cell), shape).unwrap();
    let inside = |cell: u32| u32::from(cell % 32 < 30 && cell / 32 % 32 < 10 && cell / 1024 < 11);
    assert!(counts.words().into_iter().eq((0..32 * 32 * 32).map(inside)));
}

#[test]
#[ignore = "needs llvm-19"]
fn a_barrier_waits_for_slow_waves_and_not_for_ended_ones() {
    // Wave 0 ends. Wave n counts to 3000n and publishes that; then all read the last wave's count.
    let body = "v_readfirstlane_b32 s0, v0; s_lshr_b32 s0, s0, 5; s_cbranch_scc0 2f
        s_mul_i32 s1, s0, 3000; s_mov_b32 s2, 0
        1: s_add_u32 s2, s2, 1; s_cmp_lt_u32 s2, s1; s_cbranch_scc1 1b
        v_lshlrev_b32 v1, 2, s0; v_add_nc_u32 v2, s2, s6; ds_write_b32 v1, v2; s_barrier
        v_lshlrev_b32 v1, 2, s14; ds_read_b32 v2, v1
        v_lshlrev_b32 v1, 2, s6; global_atomic_add v1, v2, s[12:13]
        2:";
    let device = Device::best();
    let kernel = kernel(&device, body);
    for waves in [2, 3, 8, 13, 32] {
        let sums = device.zeros(21);
        run(&kernel, launch(21, 32 * waves, &[sums.address(), u64::from(waves) - 1])).unwrap();
        assert!(
            sums.words().into_iter().eq((0..21).map(|block| 32 * (waves - 1) * (3000 * (waves - 1) + block)))
        );
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn blocks_are_skipped_only_if_nothing_could_show_that_they_ran() {
    let device = Device::best();
    let of =
        |body: &str| device.kernel_of(&llvm::assemble(&format!("{}\ns_endpgm", body.replace("; ", "\n"))));
    let in_block_900 = |body| of(&format!("s_cmp_eq_u32 s6, 900; s_cbranch_scc0 1f; 2: {body}; 1:"));
    let largest = Launch { work_items: [u32::MAX; 3], ..launch(1, 1, &[]) };
    assert_eq!(run(&in_block_900("v_add_f32 v1, v1, v1"), largest), Ok(()));
    for failing in [
        "s_trap 2",
        "v_mov_b32 v64, 0",
        "global_store_dword v0, v0, s[0:1]",
        "s_load_dword s0, s[0:1], 0",
        "s_setpc_b64 s[0:1]",
    ] {
        let fault = run(&in_block_900(failing), launch(1000, 1, &[])).unwrap_err();
        assert!(fault.to_string().contains("block (900, 0, 0)"), "{failing}: {fault}");
    }
    let word = device.zeros(1);
    let store = "s_load_dwordx2 s[0:1], s[4:5], 0; v_mov_b32 v1, 7; global_store_dword v0, v1, s[0:1]";
    run(&in_block_900(store), launch(901, 1, &[word.address()])).unwrap();
    assert_eq!(word.words(), [7]);
    let endless = Dispatch::new(in_block_900("s_branch 2b"), launch(1000, 1, &[])).unwrap();
    assert!((0..20).all(|_| endless.run_slice() == SliceOutcome::Worked));
}

const COUNT_THEN_GRID_BARRIER: &str = "v_mov_b32 v1, 1; global_atomic_add v9, v1, s[12:13]
    v_mov_b32 v1, s14; ds_gws_barrier v1 gds
    global_load_dword v1, v9, s[12:13] glc; global_atomic_add v9, v1, s[12:13] offset:4";

#[test]
#[ignore = "needs llvm-19"]
fn the_hardware_grid_barrier_needs_a_cooperative_launch() {
    let device = Device::best();
    let (kernel, counts) = (kernel(&device, COUNT_THEN_GRID_BARRIER), device.zeros(2));
    let ordinary = launch(500, 1, &[counts.address(), 499]);
    run(&kernel, Launch { cooperative: true, ..ordinary.clone() }).unwrap();
    assert_eq!(counts.words(), [500, 500 * 500]);
    assert_eq!(run(&kernel, ordinary).unwrap_err().kind(), FaultKind::GridBarrier);
}

#[test]
#[ignore = "needs llvm-19"]
fn blocks_that_spin_let_later_ones_start() {
    // Each block waits for the one after it, which no GPU promises to allow.
    let body = "v_lshlrev_b32 v0, 2, s6
        1: global_load_dword v1, v0, s[12:13] offset:4 glc; v_cmp_eq_u32 vcc_lo, 0, v1; s_cbranch_vccnz 1b
        v_add_nc_u32 v1, 1, v1; global_store_dword v0, v1, s[12:13]";
    let device = Device::best();
    let chain = device.buffer((0..=60).map(|index| u32::from(index == 60)));
    run(&kernel(&device, body), launch(60, 64, &[chain.address()])).unwrap();
    assert!(chain.words().into_iter().eq((1..=61).rev()));
}

const WAIT_FOR_FLAG: &str =
    "1: global_load_dword v1, v9, s[12:13] glc; v_cmp_eq_u32 vcc_lo, 0, v1; s_cbranch_vccnz 1b";

#[test]
#[ignore = "needs llvm-19"]
fn waiting_for_the_host_is_told_from_working() {
    let device = Device::best();
    let flag = device.zeros(1);
    let waiting = Dispatch::new(kernel(&device, WAIT_FOR_FLAG), launch(40, 96, &[flag.address()])).unwrap();
    assert!((0..10_000).any(|_| waiting.run_slice() == SliceOutcome::Spinning));
    flag.set(0, 1);
    assert_eq!(finish(&waiting), Ok(()));

    let endless =
        Dispatch::new(kernel(&device, "1: v_add_f32 v1, v1, v1; s_branch 1b"), launch(3, 96, &[])).unwrap();
    assert!((0..10).all(|_| endless.run_slice() == SliceOutcome::Worked));
}

#[test]
#[ignore = "needs llvm-19"]
#[expect(clippy::disallowed_methods, reason = "a test is never unloaded")]
fn memory_freed_under_a_running_kernel_is_not_touched_again() {
    let device = Device::best();
    // Large enough that freeing it unmaps it.
    let flag = device.zeros(16 << 20);
    let dispatch = Dispatch::new(kernel(&device, WAIT_FOR_FLAG), launch(2, 32, &[flag.address()])).unwrap();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| finish(&dispatch));
        std::thread::sleep(std::time::Duration::from_millis(20));
        drop(flag);
        assert!(running.join().unwrap().unwrap_err().to_string().contains("freed allocation"));
    });
}

#[test]
#[ignore = "needs llvm-19"]
fn lanes_that_load_one_address_get_one_value() {
    // Block 1 writes ever new values. Block 0 traps if its lanes disagree, and then tells block 1 to stop.
    let device = Device::best();
    for load in [
        "dword v1, v9, s[12:13]",
        "dword v1, v9, s[12:13] glc",
        "ubyte v1, v9, s[12:13] glc",
        "dwordx4 v[1:4], v8, s[12:13]",
    ] {
        let body = format!(
            "v_min_u32 v8, 0, v0; s_mov_b32 s0, 0; s_cmp_eq_u32 s6, 0; s_cbranch_scc1 2f
            1: s_add_u32 s0, s0, 1; v_mov_b32 v1, s0; global_store_dword v9, v1, s[12:13]
            s_load_dword s1, s[12:13], 16; s_cmp_eq_u32 s1, 0; s_cbranch_scc1 1b; s_endpgm
            2: global_load_{load}; v_readfirstlane_b32 s1, v1; v_cmp_ne_u32 vcc_lo, s1, v1; s_cbranch_vccz 1; s_trap 2
            s_add_u32 s0, s0, 1; s_cmp_lt_u32 s0, 20000; s_cbranch_scc1 2b
            v_mov_b32 v1, 1; global_store_dword v9, v1, s[12:13] offset:16"
        );
        let words = device.zeros(5);
        assert_eq!(run(&kernel(&device, &body), launch(2, 256, &[words.address()])), Ok(()), "{load}");
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn each_kind_of_failure_is_named_and_located() {
    use FaultKind::*;
    let entry = CodeObject::copy_of(EMBEDDED).unwrap().kernel("lazyhip_add").unwrap().entry;
    let cases = [
        (
            "v_cmpx_eq_u32 37, v0; s_cbranch_execz 1; s_trap 2",
            Trap,
            &*format!("offset {:#x}, block (0, 0, 0), thread (37, 0, 0)", entry + 0x14),
        ),
        (
            "image_load v0, v4, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D",
            IllegalInstruction,
            &format!("instruction image_load; offset {:#x},", entry + 0xc),
        ),
        (".long 0xffffffff", IllegalInstruction, "unknown instruction 0xffffffff"),
        ("buffer_load_dword v0, v9, s[0:3], 0 idxen", IllegalInstruction, "unsupported buffer resource"),
        (
            "s_bitset1_b32 s13, 31; s_mov_b32 s14, 4; s_mov_b32 s15, 0x31004000; buffer_load_dword v0, off, s[12:15], 0",
            IllegalInstruction,
            "unsupported buffer resource",
        ),
        (
            "s_mov_b32 s14, 4; s_mov_b32 s15, 0x31804000; buffer_store_dword v0, off, s[12:15], 0",
            IllegalInstruction,
            "unsupported buffer resource",
        ),
        ("v_mov_b32 v64, 0", IllegalInstruction, "more than its 64 vector registers"),
        ("scratch_store_dword off, v0, off offset:254", PrivateAddress, "byte 254 of the thread's 256 bytes"),
        ("s_setpc_b64 s[12:13]", IllegalAddress, "where its module has no code"),
        ("s_load_dword s0, s[14:15], 8", IllegalAddress, "illegal 4-byte read at 0x8,"),
        ("global_load_ubyte v0, v0, s[12:13]", IllegalAddress, "thread (40, 0, 0)"),
        ("global_atomic_add v0, v0, s[12:13]", IllegalAddress, "misaligned 4-byte atomic"),
        ("ds_write_b8 v9, v0 offset:4096", IllegalAddress, "the block has 4096 bytes"),
    ];
    let device = Device::best();
    let buffer = device.zeros(10);
    for (body, kind, message) in cases {
        let fault = run(&kernel(&device, body), launch(1, 64, &[buffer.address()])).unwrap_err();
        assert!(fault.kind() == kind && fault.to_string().contains(message), "{body}: {fault}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_request_for_a_service_that_is_not_offered_fails_the_launch() {
    // Fills in the header of packet 1 for one lane, makes it the ready stack, and waits for the answer.
    let body = "s_load_dwordx4 s[4:7], s[0:1], 0; s_load_dwordx2 s[8:9], s[6:7], 0; v_mov_b32 v9, 0
        v_mov_b32 v0, 1; v_mov_b32 v1, 0; v_mov_b32 v2, s4; v_mov_b32 v3, 1
        global_store_dwordx4 v9, v[0:3], s[8:9] offset:32; global_store_dwordx2 v9, v[0:1], s[6:7] offset:32
        1: global_load_dword v0, v9, s[8:9] offset:44 glc; v_cmp_ne_u32 vcc_lo, 0, v0; s_cbranch_vccnz 1b";
    let arguments = ", .args: [{.offset: 0, .size: 8, .value_kind: by_value},
        {.offset: 8, .size: 8, .value_kind: hidden_hostcall_buffer}]";
    let object = llvm::code_object(&body.replace("; ", "\n"), "", arguments);
    let request = |service| run(&Device::best().kernel(&object, "k"), launch(1, 1, &[service]));
    let (call_function, device_memory) = (1, 3);
    assert_eq!(request(device_memory), Ok(()));
    assert!(request(call_function).unwrap_err().to_string().contains("unsupported request to the host"));
}

#[test]
#[ignore = "needs llvm-19"]
fn only_a_strict_space_refuses_padding_and_absent_shared_memory() {
    let body = "v_mov_b32 v1, 9; ds_write_b32 v9, v1 offset:5000; ds_read_b32 v1, v9 offset:5000
        global_store_byte v9, v1, s[12:13] offset:3";
    for strict in [false, true] {
        let device = Device { space: AddressSpace::new(strict), ..Device::best() };
        let mut bytes = [7u8; 8];
        let address = bytes.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the bytes outlive every launch in the space.
        unsafe { device.space.insert_padded(address, 5, 8) };
        assert_eq!(run(&kernel(&device, body), launch(1, 32, &[address])).is_err(), strict);
        assert_eq!(bytes[3], if strict { 7 } else { 0 });
        let store = |offset| format!("global_store_byte v9, v9, s[12:13] offset:{offset}");
        let refused =
            [4, 5, 8].map(|offset| run(&kernel(&device, &store(offset)), launch(1, 1, &[address])).is_err());
        assert_eq!(refused, [false, strict, true]);
        assert_eq!(bytes[5], if strict { 7 } else { 0 });
    }
}
