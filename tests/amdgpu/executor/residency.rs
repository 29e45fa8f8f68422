//! How many blocks start while others have not ended. The executor takes itself to have four workers.

use std::sync::Arc;

use lazyhip_cpu::{Dispatch, Kernel, Launch, SliceOutcome};

use crate::device::{Buffer, Device, finish, launch, run};
use crate::llvm;

const WORKERS: u32 = 4;
const WAIT_FOR_HOST: &str =
    "1: global_load_dword v2, v1, s[4:5] offset:4 glc; v_cmp_eq_u32 vcc_lo, 0, v2; s_cbranch_vccnz 1b";

/// Each thread touches the top of its stack, counts itself in the first word at `s[4:5]`, and goes on to `rest`
/// with zero in `v1`.
fn kernel(device: &Device, stack_bytes: u32, rest: &str) -> Arc<Kernel> {
    let body = format!(
        "s_load_dwordx2 s[4:5], s[0:1], 0; v_mov_b32 v1, {stack_bytes} - 4; scratch_store_dword v1, v0, off
        v_mov_b32 v1, 0; v_mov_b32 v2, 1; global_atomic_add v1, v2, s[4:5]; {rest}"
    );
    let directives = format!(".amdhsa_private_segment_fixed_size {stack_bytes}");
    let metadata = ", .args: [{.offset: 0, .size: 8, .value_kind: global_buffer}]";
    device.kernel(&llvm::code_object(&body.replace("; ", "\n"), &directives, metadata), "k")
}

fn start(device: &Device, kernel: &Arc<Kernel>, blocks: u32, threads: u32) -> (Dispatch, Buffer) {
    let words = device.zeros(2);
    (Dispatch::new(kernel.clone(), launch(blocks, threads, &[words.address()])).unwrap(), words)
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn the_grid_that_occupancy_promises_can_meet() {
    // The second has stacks of 192 MiB in all.
    for (stack_bytes, threads, dynamic_lds, expected) in
        [(4, 32, 0, 32), (24 << 10, 1024, 0, 2), (4, 96, 20_000, 3), (4, 33, 0, 32)]
    {
        let device = Device::best();
        let meet = format!(
            "1: global_load_dword v2, v1, s[4:5] glc; v_cmp_gt_u32 vcc_lo, {}, v2; s_cbranch_vccnz 1b",
            WORKERS * expected * threads
        );
        let (kernel, words) = (kernel(&device, stack_bytes, &meet), device.zeros(1));
        assert_eq!(kernel.resident_blocks(threads, dynamic_lds), expected);
        let grid = Launch { dynamic_lds, ..launch(WORKERS * expected, threads, &[words.address()]) };
        assert_eq!(run(&kernel, grid), Ok(()));
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn huge_stacks_lower_the_occupancy_but_never_to_zero() {
    let kernel = kernel(&Device::best(), 128 << 10, "");
    assert_eq!([64, 256, 1024].map(|threads| kernel.resident_blocks(threads, 0)), [8, 2, 1]);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn beyond_their_occupancy_waiting_launches_share_one_budget() {
    // A block takes between 8 and 9 MiB, and the occupancy is eight of them.
    let device = Device::best();
    let kernel = kernel(&device, 8 << 10, WAIT_FOR_HOST);
    let settle = |(dispatch, words): &(Dispatch, Buffer)| {
        assert!((0..10_000).any(|_| dispatch.run_slice() == SliceOutcome::Spinning));
        words.words()[0] / 1024
    };
    let [first, second] = [(); 2].map(|()| start(&device, &kernel, 20, 1024));
    assert!((15..=16).contains(&settle(&first)));
    assert_eq!(settle(&second), 8);
    drop(first);
    assert!((15..=16).contains(&settle(&second)));
    second.1.set(1, 1);
    assert_eq!(finish(&second.0), Ok(()));
    assert_eq!(second.1.words()[0], 20 * 1024);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn blocks_that_only_compute_start_few_others() {
    let device = Device::best();
    let (dispatch, words) =
        start(&device, &kernel(&device, 4, "1: v_add_f32 v2, v2, v2; s_branch 1b"), 5000, 256);
    assert!((0..300).all(|_| dispatch.run_slice() == SliceOutcome::Worked));
    assert!((2..=8).contains(&(words.words()[0] / 256)), "{:?}", words.words());
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn waiting_that_looks_like_work_still_lets_others_start() {
    for body in [
        "global_store_dword v1, v3, s[4:5] offset:4; global_load_dword v2, v1, s[4:5]",
        "global_atomic_swap v1, v3, s[4:5] offset:4; global_load_dword v2, v1, s[4:5] glc",
    ] {
        let device = Device::best();
        let meet = format!(
            "1: v_add_nc_u32 v3, 1, v3; {body}; v_cmp_gt_u32 vcc_lo, 5 * 256, v2; s_cbranch_vccnz 1b"
        );
        let (dispatch, _words) = start(&device, &kernel(&device, 4, &meet), 5, 256);
        assert!((0..10_000).any(|_| dispatch.run_slice() == SliceOutcome::Finished(Ok(()))), "{body}");
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_launch_asks_for_the_threads_that_its_work_is_worth() {
    const BLOCKS: u32 = 64;
    let code = llvm::assemble(
        "s_load_dword s8, s[4:5], 0\n1: s_sub_u32 s8, s8, 1\ns_cmp_eq_u32 s8, 0\ns_cbranch_scc0 1b\ns_endpgm",
    );
    let kernel = Device::best().kernel_of(&code);
    let counting_to = |rounds: u64| Dispatch::new(kernel.clone(), launch(BLOCKS, 32, &[rounds])).unwrap();
    let first = counting_to(1);
    assert_eq!((first.width(), finish(&first)), (BLOCKS.into(), Ok(())));
    let long = counting_to(3_000_000);
    assert!(long.width() < 4);
    assert_eq!((long.run_slice(), long.width()), (SliceOutcome::Worked, BLOCKS.into()));
    assert_eq!((finish(&long), counting_to(1).width()), (Ok(()), BLOCKS.into()));
}
