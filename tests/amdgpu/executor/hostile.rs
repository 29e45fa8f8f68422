//! Bad machine code never panics, and never writes outside its memory.

use lazyhip_cpu::{AddressSpace, Dispatch, FaultKind, SliceOutcome};
use lazyhip_fuzz::every_isa;
use lazyhip_isa::encoding::decode;
use lazyhip_isa::ops::{Code, Mode, Op, Routine, lower};

use crate::device::{Device, devices, launch, run};
use crate::llvm;
use crate::random_code::{
    END, LOAD_REGISTERS, bytes_of, random_instruction, random_words, words_of_any_generation,
};
use crate::{ISA, WAVE_SIZES};

#[test]
fn any_words_decode_print_and_lower() {
    let mut random = fastrand::Rng::with_seed(1);
    let cases: u32 = std::env::var("FUZZ_CASES").map_or(200_000, |cases| cases.parse().unwrap());
    for isa in every_isa() {
        let mut lowered = 0;
        for _ in 0..cases {
            let bytes =
                if random.bool() { random_words(&mut random) } else { words_of_any_generation(&mut random) };
            let length = random.usize(3..=bytes.len()).max(random.usize(..=bytes.len()));
            if let Ok(instruction) = decode(isa, &bytes[..length]) {
                assert!(instruction.to_string().starts_with(instruction.name().as_str()));
                let mode = Mode::at_launch(isa.generation, random.u32(..));
                lowered += u32::from(lower(&instruction, 0, mode, &mut Vec::new()).is_ok());
            }
        }
        assert!(lowered > cases / 20, "{lowered} for {isa:?}");
    }
}

#[test]
fn a_function_past_the_limit_is_refused_at_its_start() {
    const NOTHING: u32 = 0xbf80_0000;
    let refusals = |instructions: usize| {
        let bytes = bytes_of(std::iter::repeat_n(NOTHING, instructions - 1).chain([END]));
        let routine = Routine::discover(Code::bare(ISA, &bytes), 0, Mode::IEEE);
        routine.refusals().map(|(offset, refusal)| (offset, refusal.to_string())).collect::<Vec<_>>()
    };
    assert_eq!(refusals(1 << 20), []);
    assert_eq!(refusals((1 << 20) + 1), [(0, "a function of more than 1048576 operations".to_owned())]);
}

#[test]
fn random_code_stays_inside_its_memory() {
    const GUARD: usize = 1 << 12;
    const UNTOUCHED: u32 = 0x5a5a_5a5a;
    let mut random = fastrand::Rng::with_seed(2);
    let mut changed = 0;
    for round in 0..12_000 {
        let wave_size = random.choice(WAVE_SIZES).unwrap();
        let space = if round % 5 == 0 { Device::checked().space } else { AddressSpace::new(random.bool()) };
        let device = Device { space, wave_size, ..devices().cycle().nth(round / 5 % 15).unwrap() };
        let mut memory = vec![UNTOUCHED; 3 * GUARD];
        let start = memory[GUARD..].as_mut_ptr().expose_provenance() as u64;
        // Pointers and offsets around both ends of the allocation, the same in each lane or rising.
        let pointer = |random: &mut fastrand::Rng| {
            start + random.choice([0, 4 * GUARD as u64]).unwrap() - 300 + random.u64(..400)
        };
        let pairs: Vec<_> = (0..12)
            .map(|_| {
                (
                    if random.bool() { pointer(&mut random) } else { random.u64(..200) },
                    random.choice([0, 1, 2, 4, 8, 16]).unwrap(),
                )
            })
            .collect();
        let split = |value: u64| [value as u32, (value >> 32) as u32];
        let vectors = device.buffer((0..96).flat_map(|thread| {
            pairs[..4].iter().flat_map(move |(base, step)| split(base + thread % 32 * step))
        }));
        let scalars = device.buffer(pairs[4..].iter().flat_map(|&(value, _)| split(value)));
        [&vectors, &scalars][round / 5 % 2].count_as_unwritten();
        let mut code = bytes_of(LOAD_REGISTERS);
        for _ in 0..random.u8(1..4) {
            let instruction = loop {
                let (bytes, ops) = random_instruction(&mut random, wave_size);
                if ops.iter().any(|op| matches!(op, Op::Store { .. } | Op::Atomic { .. }))
                    || random.u8(..32) == 0
                {
                    break bytes;
                }
            };
            code.extend(instruction);
        }
        code.extend((0..4).flat_map(|_| random_words(&mut random)).chain(bytes_of([END; 3])));
        // SAFETY: the memory outlives the dispatch.
        unsafe { device.space.insert(start, 4 * GUARD as u64) };
        let dispatch =
            Dispatch::new(device.kernel_of(&code), launch(1, 70, &[vectors.address(), scalars.address()]))
                .unwrap();
        (0..3).find(|_| matches!(dispatch.run_slice(), SliceOutcome::Finished(_)));
        drop(dispatch);
        let is_untouched = |part: &[u32]| part.iter().all(|&word| word == UNTOUCHED);
        assert!(is_untouched(&memory[..GUARD]) && is_untouched(&memory[2 * GUARD..]), "round {round}");
        changed += u32::from(!is_untouched(&memory));
    }
    assert!(changed > 50, "only {changed} rounds wrote at all");
}

#[test]
#[ignore = "needs llvm-19"]
fn evenly_spaced_accesses_are_refused_from_the_first_byte_outside() {
    const BYTES: i64 = 4096;
    // The first round, at the start of memory, leaves the instruction knowing its allocation.
    let program = |access: &str| {
        llvm::assemble(&format!(
            "s_load_dwordx8 s[8:15], s[4:5], 0\nv_mov_b32 v2, 0\nv_mov_b32 v3, 0\ns_mov_b32 s0, 0
            1: v_add_co_u32 v4, vcc_lo, s8, v2\nv_add_co_ci_u32 v5, vcc_lo, s9, v3, vcc_lo\n{access}
            v_mul_lo_u32 v2, v0, s12\nv_add_nc_u32 v2, s10, v2\nv_ashrrev_i32 v3, 31, v2
            s_xor_b32 s0, s0, 1\ns_cbranch_scc1 1b\ns_endpgm"
        ))
    };
    let accesses = [
        ("global_load_dword v6, v[4:5], off offset:8", 4),
        ("global_store_dwordx4 v[4:5], v[6:9], off offset:8", 16),
        ("flat_load_dwordx2 v[6:7], v[4:5] offset:8", 8),
        ("global_store_byte v2, v6, s[8:9] offset:8", 1),
        ("ds_read_b128 v[6:9], v2 offset:8", 16),
        ("ds_write_b32 v2, v6 offset:8", 4),
    ];
    for (access, bytes) in accesses {
        let code = program(access);
        for device in devices() {
            let (kernel, memory) = (device.kernel_of(&code), device.zeros(BYTES as usize / 4));
            for (threads, stride) in
                [256, 70].into_iter().flat_map(|threads| [0, 1, 4, 8, -4].map(|stride| (threads, stride)))
            {
                let reach: i64 = (threads - 1) * stride;
                for (lowest, fits) in [
                    (-1, false),
                    (0, true),
                    (BYTES - bytes - reach.abs(), true),
                    (BYTES - bytes - reach.abs() + 1, false),
                ] {
                    let first = lowest - reach.min(0) - 8;
                    // An offset from a scalar base has no sign.
                    let fits = fits && !(access.contains("s[8:9]") && lowest < 8);
                    let outcome = run(
                        &kernel,
                        launch(1, threads as u32, &[memory.address(), first as u64, stride as u64]),
                    );
                    let expected = if fits { Ok(()) } else { Err(FaultKind::IllegalAddress) };
                    assert_eq!(
                        outcome.map_err(|fault| fault.kind()),
                        expected,
                        "{access}: {threads} x {stride} from {lowest}"
                    );
                }
            }
        }
    }
}
