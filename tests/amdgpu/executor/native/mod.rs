//! Native code gives the baseline's bits and faults, is made only for what is hot, and keeps the process safe.

mod hazards;
mod loops;
mod process;
mod runs;

use lazyhip_cpu::{AddressSpace, Dispatch, NativeMode, SimdLevel, SliceOutcome};
use lazyhip_isa::WaveSize;

use crate::device::{Device, devices, disagreement, finish, launch, run};
use crate::llvm;
use loops::{Arguments, BLOCK_BYTES, Loop, REPORT_WORDS};

const SLOT_BYTES: usize = 2560;

/// Counts to its second argument in each thread, and stores that.
const COUNT: &str = "s_load_dwordx4 s[8:11], s[4:5], 0\nv_mov_b32 v1, 0
    1: v_add_nc_u32 v1, 1, v1\ns_sub_u32 s10, s10, 1\ns_cmp_eq_u32 s10, 0\ns_cbranch_scc0 1b
    v_lshlrev_b32 v0, 2, v0\nglobal_store_dword v0, v1, s[8:9]\ns_endpgm";

fn has_native_code() -> bool {
    SimdLevel::available() != SimdLevel::Baseline
}

/// Runs [`COUNT`], and says whether any of it ran natively.
fn count_to(device: &Device, code: &[u8], rounds: u32) -> (std::sync::Arc<lazyhip_cpu::Kernel>, bool) {
    let (kernel, counts) = (device.kernel_of(code), device.zeros(256));
    run(&kernel, launch(1, 256, &[counts.address(), rounds.into()])).unwrap();
    assert_eq!(counts.words(), [rounds; 256]);
    let is_native = kernel.native_operations() > 0;
    (kernel, is_native)
}

#[test]
#[ignore = "needs llvm-19"]
fn only_what_is_hot_is_compiled() {
    let code = llvm::assemble(COUNT);
    assert!(!count_to(&Device::best(), &code, 900).1);
    assert_eq!(count_to(&Device::best(), &code, 100_000).1, has_native_code());
    for device in [Device { native: NativeMode::Never, ..Device::best() }, Device::checked()] {
        assert!(!count_to(&device, &code, 100_000).1);
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn random_loops_give_the_bits_and_faults_of_the_baseline() {
    compare_random_loops(WaveSize::Wave32);
}

#[test]
#[ignore = "needs llvm-19"]
fn random_loops_in_waves_of_64_give_the_bits_and_faults_of_the_baseline() {
    compare_random_loops(WaveSize::Wave64);
}

/// Each program is launched with several arguments in turn, so that what one launch has assumed fails in the next.
fn compare_random_loops(wave_size: WaveSize) {
    let count: usize = std::env::var("FUZZ_CASES").map_or(400, |cases| cases.parse().unwrap());
    let programs: Vec<_> = (0..count).map(|seed| Loop::new(seed as u64, wave_size)).collect();
    let slots =
        programs.iter().enumerate().map(|(slot, it)| format!(".org {}\n{}", slot * SLOT_BYTES, it.text));
    let code = llvm::assemble(&slots.collect::<String>());
    let (mut faults, mut launches) = (0, 0);
    for (seed, (program, code)) in programs.iter().zip(code.chunks(SLOT_BYTES)).enumerate() {
        let outcomes = |device: Device| {
            let device = Device { wave_size, space: AddressSpace::new(seed % 2 == 0), ..device };
            let kernel = device.kernel_of(code);
            let outcome = |&Arguments { blocks, words }: &Arguments| {
                let word = |index: u32| index.wrapping_mul(0x9e37_79b9) >> (index % 32);
                let memory = device.buffer_with_margin((0..blocks * BLOCK_BYTES / 4).map(word), 1024);
                let report = device.zeros(blocks as usize * wave_size.lanes() * REPORT_WORDS);
                let arguments =
                    [[memory.address(), report.address()].as_slice(), &words.map(u64::from)].concat();
                let fault = run(&kernel, launch(blocks, wave_size.lanes() as u32, &arguments)).err();
                if let (Some(fault), 2..) = (&fault, blocks) {
                    // How far the other blocks have come is left open.
                    return (Some((fault.kind(), None)), Vec::new(), Vec::new());
                }
                // What comes before the place has addresses, which differ.
                let place = fault
                    .map(|fault| (fault.kind(), fault.to_string().rsplit("; ").next().map(String::from)));
                (place, memory.words(), report.words())
            };
            let outcomes: Vec<_> = program.arguments.iter().map(outcome).collect();
            assert!(
                kernel.native_operations() > 0
                    || device.native == NativeMode::Never
                    || outcomes[0].0.is_some()
            );
            outcomes
        };
        let expected = outcomes(devices().next().unwrap());
        for device in devices().filter(|device| device.native == NativeMode::Always) {
            let level = device.level;
            for ((found, expected), arguments) in
                outcomes(device).into_iter().zip(&expected).zip(&program.arguments)
            {
                let case = || format!("{level:?}, seed {seed}, {arguments:?}\n{}", program.text);
                assert_eq!(found.0, expected.0, "{}", case());
                assert_eq!(
                    disagreement(&[Some(expected.1.clone()), Some(found.1)]),
                    None,
                    "memory: {}",
                    case()
                );
                assert_eq!(
                    disagreement(&[Some(expected.2.clone()), Some(found.2)]),
                    None,
                    "report: {}",
                    case()
                );
            }
        }
        faults += expected.iter().filter(|outcome| outcome.0.is_some()).count();
        launches += expected.len();
    }
    assert!((launches / 50..launches / 2).contains(&faults), "{faults} of {launches} launches had a fault");
}

#[test]
#[ignore = "needs llvm-19"]
fn a_hot_loop_lets_the_other_waves_of_its_block_run() {
    // The first wave reads shared memory, which is not polling, until the last has counted to a million and written there.
    let code = llvm::assemble(
        "v_mov_b32 v1, 0\nds_write_b32 v1, v1\ns_barrier\nv_readfirstlane_b32 s0, v0\ns_cmp_eq_u32 s0, 0\ns_cbranch_scc0 2f
        1: ds_read_b32 v2, v1\nv_cmp_eq_u32 vcc_lo, 0, v2\ns_cbranch_vccnz 1b\ns_endpgm
        2: s_add_u32 s0, s0, 1\ns_cmp_lt_u32 s0, 1000000\ns_cbranch_scc1 2b\nds_write_b32 v1, v0\ns_endpgm",
    );
    let kernel = Device::best().kernel_of(&code);
    assert_eq!(run(&kernel, launch(1, 64, &[])), Ok(()));
    assert_eq!(kernel.native_operations() > 0, has_native_code());
}

#[test]
#[ignore = "needs llvm-19"]
fn a_kernel_that_waits_is_told_from_one_that_works() {
    // Its store has no active lane, and so is no progress.
    let code = llvm::assemble(
        "s_load_dwordx2 s[8:9], s[4:5], 0\nv_mov_b32 v1, 0
        1: global_load_dword v2, v1, s[8:9] glc\nv_cmpx_ne_u32 0, v2\nglobal_store_dword v1, v2, s[8:9] offset:4
        s_cbranch_execnz 2f\ns_mov_b32 exec_lo, -1\ns_branch 1b\n2: s_endpgm",
    );
    for device in devices() {
        let words = device.zeros(2);
        let waiting = Dispatch::new(device.kernel_of(&code), launch(2, 64, &[words.address()])).unwrap();
        let outcomes: Vec<_> = (0..50).map(|_| waiting.run_slice()).collect();
        assert!(outcomes[10..].iter().all(|outcome| *outcome == SliceOutcome::Spinning));
        words.set(0, 7);
        assert_eq!((finish(&waiting), words.words()), (Ok(()), vec![7, 7]));
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn memory_that_a_trace_has_found_is_not_used_once_it_is_freed() {
    let code = llvm::assemble(
        "s_load_dwordx2 s[8:9], s[4:5], 0\nv_lshlrev_b32 v0, 2, v0\n1: global_store_dword v0, v0, s[8:9]\ns_branch 1b",
    );
    let device = Device::best();
    // Large enough that freeing it unmaps it.
    let (kernel, memory) = (device.kernel_of(&code), device.zeros(16 << 20));
    let endless = Dispatch::new(kernel.clone(), launch(1, 256, &[memory.address()])).unwrap();
    assert!((0..20).all(|_| endless.run_slice() == SliceOutcome::Worked));
    assert_eq!(kernel.native_operations() > 0, has_native_code());
    drop(memory);
    assert_eq!(finish(&endless).unwrap_err().kind(), lazyhip_cpu::FaultKind::IllegalAddress);
}
