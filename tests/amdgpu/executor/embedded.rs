//! The library's own kernels, which need no compiler.

use lazyhip_cpu::{Dispatch, FaultKind, Launch, SliceOutcome};

use crate::device::{Device, EMBEDDED, devices, launch, run};

#[test]
fn vectors_of_any_length_are_added_at_every_level() {
    const COUNT: u64 = 50_003;
    for device in devices() {
        let floats = |scale: f32| (0..COUNT).map(move |index| (index as f32 * scale).to_bits());
        let (a, b, sums) =
            (device.buffer(floats(0.5)), device.buffer(floats(1.25)), device.zeros(COUNT as usize));
        let arguments = [a.address(), b.address(), sums.address(), 1, COUNT / 4, COUNT % 4];
        run(&device.kernel(EMBEDDED, "lazyhip_add"), launch(13, 256, &arguments)).unwrap();
        assert!(sums.words().into_iter().eq(floats(1.75)), "{:?}", device.level);
    }
}

/// Past 16 MiB, aligned stores bypass the cache.
#[test]
fn long_runs_of_stores_all_arrive() {
    const VECTORS: u32 = 5 << 18;
    let device = Device::best();
    let (kernel, out) =
        (device.kernel(EMBEDDED, "lazyhip_count_up"), device.zeros(4 * VECTORS as usize + 16));
    for skew in [0, 16] {
        let start = out.address().next_multiple_of(32) + skew;
        run(&kernel, launch(VECTORS / 1024, 256, &[start, VECTORS.into()])).unwrap();
        let words = out.words().into_iter().skip((start - out.address()) as usize / 4);
        assert!(words.take(4 * VECTORS as usize).eq(0..4 * VECTORS));
    }
}

#[test]
fn both_sums_are_right_for_every_block_size() {
    const COUNT: u64 = 300_001;
    for device in devices() {
        let kernel = device.kernel(EMBEDDED, "lazyhip_sum");
        let (words, counter) = (device.buffer((0..COUNT as u32).map(|index| !index)), device.zeros(1));
        for (blocks, threads) in [(1, 32), (101, 32), (37, 64), (5, 96), (9, 128), (20, 256)] {
            let (partials, total) = (device.zeros(2 * blocks as usize), device.zeros(2));

            let arguments = [
                words.address(),
                0,
                COUNT / 4,
                COUNT % 4,
                partials.address(),
                counter.address(),
                total.address(),
                blocks.into(),
                threads.into(),
            ];
            run(&kernel, Launch { cooperative: true, ..launch(blocks, threads, &arguments) }).unwrap();
            let expected = COUNT * u64::from(u32::MAX) - COUNT * (COUNT - 1) / 2;
            assert_eq!(total.words(), [expected as u32, (expected >> 32) as u32], "{blocks} x {threads}");

            let (partials, again) = (device.zeros(2 * blocks as usize), device.zeros(2));
            let first = [&arguments[..4], &[partials.address()], &arguments[7..]].concat();
            run(&device.kernel(EMBEDDED, "lazyhip_sum_blocks"), launch(blocks, threads, &first)).unwrap();
            let second = [partials.address(), blocks.into(), again.address()];
            run(&device.kernel(EMBEDDED, "lazyhip_sum_partials"), launch(1, 32, &second)).unwrap();
            assert_eq!(again.words(), total.words(), "{blocks} x {threads} in two launches");
        }
    }
}

#[test]
fn a_write_past_the_end_is_located() {
    let device = Device::best();
    let out = device.zeros(4 * 5000);
    let kernel = device.kernel(EMBEDDED, "lazyhip_count_up");
    let fault = run(&kernel, launch(5, 256, &[out.address(), 5001])).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::IllegalAddress);
    let (message, start) = (fault.to_string(), out.address());
    let expected = format!(
        "kernel lazyhip_count_up: illegal 16-byte write at {:#x}, 0 bytes past the end of the nearest allocation \
         (80000 bytes at {start:#x}); offset 0x",
        start + 80_000
    );
    assert!(message.starts_with(&expected), "{message}");
    assert!(message.ends_with(", block (4, 0, 0), thread (232, 0, 0)"), "{message}");
}

#[test]
fn freed_memory_is_refused_and_named() {
    let device = Device::best();
    let kernel = device.kernel(EMBEDDED, "lazyhip_count_up");
    let address = device.zeros(1 << 20).address();
    let fault = run(&kernel, launch(1, 256, &[address + 64, 1])).unwrap_err();
    assert!(fault.to_string().contains("64 bytes into a freed allocation (4194304 bytes at"), "{fault}");
}

#[test]
fn the_largest_grid_starts_at_once() {
    let device = Device::best();
    let huge = Launch { work_items: [u32::MAX; 3], ..launch(1, 1, &[0, 0]) };
    let dispatch = Dispatch::new(device.kernel(EMBEDDED, "lazyhip_count_up"), huge).unwrap();
    assert_eq!(dispatch.run_slice(), SliceOutcome::Worked);
}

#[test]
fn impossible_blocks_are_refused_and_empty_grids_end() {
    let kernel = Device::best().kernel(EMBEDDED, "lazyhip_count_up");
    let too_much_shared = Launch { dynamic_lds: 65537, ..launch(1, 1, &[]) };
    for launch in [launch(1, 0, &[]), launch(1, 1025, &[]), too_much_shared] {
        assert_eq!(run(&kernel, launch).unwrap_err().kind(), FaultKind::InvalidLaunch);
    }
    assert_eq!(run(&kernel, launch(0, 32, &[])), Ok(()));
}
