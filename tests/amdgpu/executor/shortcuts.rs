//! Compact registers, their bounds, native code and checks change no result. The baseline level
//! takes none of these shortcuts, and so judges the others on seeded random programs.

use std::sync::Arc;

use lazyhip_cpu::{Kernel, Launch, NativeMode, SimdLevel};
use lazyhip_isa::encoding::decode;
use lazyhip_isa::ops::Op;
use lazyhip_isa::{Isa, WaveSize};

use crate::device::{Device, devices, disagreement, launch, run};
use crate::llvm;
use crate::random_code::{
    LOAD_REGISTERS, STORE_REGISTERS, bytes_of, clear_other_registers, edgy_word, random_instruction,
};
use crate::random_program::{MAX_THREADS, OUTPUT_WORDS, Program, REPORTED};
use crate::{ISA, WAVE_SIZES};

const SLOT_BYTES: usize = 2560;
const BLOCKS: [[u32; 2]; 9] =
    [[256, 1], [256, 1], [16, 16], [32, 8], [8, 8], [128, 1], [96, 1], [70, 1], [32, 16]];

#[test]
#[ignore = "needs llvm-19"]
fn random_programs_give_what_the_baseline_gives() {
    compare_random_programs(WaveSize::Wave32);
}

#[test]
#[ignore = "needs llvm-19"]
fn random_programs_in_waves_of_64_give_what_the_baseline_gives() {
    compare_random_programs(WaveSize::Wave64);
}

fn compare_random_programs(wave_size: WaveSize) {
    let block_of = |seed: usize| BLOCKS[seed % BLOCKS.len()];
    let programs: Vec<_> =
        (0..1500).map(|seed| Program::new(seed as u64, block_of(seed), wave_size)).collect();
    let slots = programs
        .iter()
        .enumerate()
        .map(|(slot, program)| format!(".org {}\n{}", slot * SLOT_BYTES, program.text));
    let code = llvm::assemble(&slots.collect::<String>());
    for (seed, (mut program, code)) in programs.into_iter().zip(code.chunks(SLOT_BYTES)).enumerate() {
        let [width, height] = block_of(seed);
        let blocks = if width * height <= 128 { 8 } else { 2 };
        let mut scalars: Vec<u32> = (0..16 + 2 * REPORTED).map(|_| edgy_word(&mut program.random)).collect();
        let outcome = |device: &Device, kernel: &Arc<Kernel>, scalars: &[u32]| {
            let (output, scalars) =
                (device.zeros(OUTPUT_WORDS * MAX_THREADS), device.buffer(scalars.iter().copied()));
            let input =
                device.buffer((0..1100).map(|index: u32| index.wrapping_mul(0x9e37_79b9) >> (index % 32)));
            input.count_as_unwritten();
            let arguments = launch(1, 1, &[output.address(), input.address(), scalars.address()]);
            let shape =
                Launch { work_items: [blocks * width, height, 1], block: [width, height, 1], ..arguments };
            run(kernel, shape).unwrap_or_else(|fault| panic!("{fault}\n{}", program.text));
            output.words()
        };
        let outcomes = |device: Device, scalars: &[u32]| {
            let device = Device { wave_size, ..device };
            let kernel = device.kernel_of(code);
            let outcomes: Vec<_> =
                (0..device.launches()).map(|_| outcome(&device, &kernel, scalars)).collect();
            assert_eq!(kernel.native_operations() > 0, device.native == NativeMode::Always, "seed {seed}");
            outcomes
        };
        let first = outcomes(Device::new(SimdLevel::Baseline), &scalars).remove(0);
        for n in 0..REPORTED {
            let values =
                || first.chunks(2 * REPORTED).take((width * height) as usize).map(|report| report[n]);
            (scalars[16 + 2 * n], scalars[17 + 2 * n]) = (values().min().unwrap(), values().max().unwrap());
        }
        let devices = devices().chain((seed % 4 == 0).then(Device::checked));
        let outcomes: Vec<_> = devices.flat_map(|device| outcomes(device, &scalars)).map(Some).collect();
        assert_eq!(disagreement(&outcomes), None, "seed {seed}\n{}", program.text);
    }
}

#[test]
fn random_arithmetic_is_the_same_at_every_level() {
    const EDGES: [u32; 12] = [
        0,
        1,
        31,
        32,
        0x8000_0000,
        0x7fff_ffff,
        u32::MAX,
        0x7f80_0000,
        0x7ff0_0000,
        0xffc0_0001,
        0x7c00_fc01,
        0x3f80_0000,
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut completed = 0;
    for &wave_size in WAVE_SIZES.iter().cycle().take(5000) {
        let word = |random: &mut fastrand::Rng| {
            if random.bool() { random.u32(..) } else { random.choice(EDGES).unwrap() }
        };
        let inputs: Vec<u32> = (0..128 * 8).map(|_| word(&mut random)).collect();
        let (mut code, mut listing) = (bytes_of(clear_other_registers().chain(LOAD_REGISTERS)), Vec::new());
        while listing.len() < 4 {
            let (bytes, ops) = random_instruction(&mut random, wave_size);
            if ops.iter().all(|op| op.is_pure() && !matches!(op, Op::Clock { .. } | Op::ImageAddress { .. }))
            {
                listing.push(decode(Isa { wave_size, ..ISA }, &bytes).unwrap().to_string());
                code.extend(bytes);
            }
        }
        code.extend(bytes_of(STORE_REGISTERS));
        let outcome = |device: Device| {
            let (kernel, inputs) = (device.kernel_of(&code), &inputs);
            (0..device.launches()).map(move |_| {
                let registers = device.buffer(inputs.iter().copied());
                let scalars = device.buffer(inputs[..16].iter().copied());
                let outcome = run(&kernel, launch(1, 128, &[registers.address(), scalars.address()]));
                outcome.ok().map(|()| registers.words())
            })
        };
        let outcomes: Vec<_> = devices().flat_map(|device| outcome(Device { wave_size, ..device })).collect();
        assert_eq!(disagreement(&outcomes), None, "{listing:#?}");
        completed += u32::from(outcomes[0].is_some());
    }
    assert!(completed > 500, "{completed}");
}

/// The executor keeps affine values, which change by a constant from lane to lane, in a compact form, with arithmetic of its own.
#[test]
fn evenly_rising_registers_behave_like_any_others() {
    const VECTOR: u32 = 256;
    let long =
        |opcode: u32, dst: u32, [a, b, c]: [u32; 3]| [0xd400_0000 | opcode << 16 | dst, a | b << 9 | c << 18];
    let (mul, add, funnel, and, cndmask) = (361, 293, 334, 283, 257);
    // Shifts, bit operations, sums, products and comparisons; those that follow have a scalar result too.
    let plain =
        [278, 280, 282, 283, 284, 285, 293, 294, 265, 267, 322, 328, 361, 362, 439, 767, 768, 769, 838, 877];
    let (comparisons, with_carry) =
        ([129, 132, 134, 161, 193, 195, 225, 228], [296, 297, 374, 375, 783, 784]);
    let mut random = fastrand::Rng::with_seed(4);
    for round in 0..6000 {
        let scalars: Vec<_> = (0..16).map(|_| edgy_word(&mut random)).collect();
        // v[n] = thread * s[n] + s[8 + n], where the upper words of pairs are mostly level.
        let mut affine = Vec::new();
        for n in (0..8).rev() {
            affine.extend(long(
                and,
                n,
                [VECTOR + 62, if n % 2 == 1 && random.u8(..4) > 0 { 128 + 56 } else { 193 }, 0],
            ));
            affine.extend([long(mul, n, [VECTOR + n, n, 0]), long(add, n, [VECTOR + n, 8 + n, 0])].concat());
        }
        let mut body = Vec::new();
        for _ in 0..3 {
            let sources = [0; 3].map(|_| {
                random
                    .fork()
                    .choice([
                        VECTOR + random.u32(..7),
                        VECTOR + 2 * random.u32(..4),
                        random.u32(..8) * 2,
                        128 + random.u32(..40),
                    ])
                    .unwrap()
            });
            let (dst, [a, b, _]) = (random.u32(..7), sources);
            body.extend(match random.u8(..8) {
                0 => [
                    long(random.choice(comparisons).unwrap(), 20, sources),
                    long(cndmask, dst, [a, VECTOR + 7, 20]),
                ]
                .concat(),
                1 => {
                    [long(783, dst | 20 << 8, sources), long(296, (dst + 1) | 125 << 8, [b, a, 20])].concat()
                }
                2 | 3 => {
                    let opcode = random.choice(with_carry).unwrap();
                    [
                        long(
                            opcode,
                            dst | random.choice([20, 125]).unwrap() << 8,
                            [a, b, if opcode < 300 { 20 } else { sources[2] }],
                        ),
                        long(cndmask, 7, [VECTOR + 7, VECTOR + 6, 20]),
                    ]
                    .concat()
                }
                _ => long(random.choice(plain).unwrap(), dst, sources).to_vec(),
            });
        }
        let wave_size = WAVE_SIZES[round / 15 % 2];
        let device = Device { wave_size, ..devices().cycle().nth(round % 15).unwrap() };
        let outcome = |flatten: bool| {
            // A funnel shift has no compact form. By zero, it gives its second source as plain rows.
            let rows = (0..8).filter(|_| flatten).flat_map(|n| long(funnel, n, [128, VECTOR + n, 128]));
            let start = [0x7e7c_0300, 0xbe94_04c1]; // v_mov_b32 v62, v0; s_mov_b64 s[20:21], -1
            let code =
                start.into_iter().chain(LOAD_REGISTERS).chain(affine.clone()).chain(rows).chain(body.clone());
            let (registers, scalars) = (device.zeros(96 * 8), device.buffer(scalars.clone()));
            let kernel = device.kernel_of(&bytes_of(code.chain(STORE_REGISTERS)));
            run(&kernel, launch(1, 96, &[registers.address(), scalars.address()])).unwrap();
            registers.words()
        };
        assert!(outcome(false) == outcome(true), "round {round}");
    }
}
