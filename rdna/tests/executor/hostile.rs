//! Seeded random machine code. It never panics, never writes outside its memory, and gives the same
//! registers at every SIMD level.

use lazyhip_rdna::cpu::{AddressSpace, Dispatch, Step};
use lazyhip_rdna::isa::decode;
use lazyhip_rdna::ops::{Code, Mode, Op, Routine, lower};

use crate::device::{Device, launch, levels, run};
use crate::shortcuts::edgy_word;

const END: u32 = 0xbf81_0000;
/// The top bits of each encoding, and how many they are.
const ENCODINGS: [(u32, u32); 17] = [
    (0x0000_0000, 1),
    (0x7c00_0000, 7),
    (0x7e00_0000, 7),
    (0x8000_0000, 2),
    (0xb000_0000, 4),
    (0xbe80_0000, 9),
    (0xbf00_0000, 11),
    (0xbf80_0000, 10),
    (0xcc00_0000, 10),
    (0xd400_0000, 6),
    (0xd500_0000, 8),
    (0xd700_0000, 8),
    (0xd800_0000, 6),
    (0xdc00_0000, 7),
    (0xe000_0000, 7),
    (0xf400_0000, 8),
    (0x0000_0000, 0),
];

fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Words that are likely to be an instruction on the first few registers, and at times anything at all.
fn random_words(random: &mut fastrand::Rng) -> Vec<u8> {
    let (prefix, bits) = random.choice(ENCODINGS).unwrap();
    let (mut first, mut second) = (prefix | random.u32(..) >> bits, random.u32(..));
    if random.u8(..8) != 0 {
        (first, second) = match first >> 26 {
            0x00..=0x1f if random.u8(..4) == 0 => {
                (first & 0xfe0e_0e00 | random.choice([0xe9, 0xf9, 0xfa]).unwrap(), second & !0xf8)
            }
            0x00..=0x1f => (first & if first >> 25 == 0x3f { 0xfe0e_ff87 } else { 0xfffe_0f87 }, second),
            0x20..=0x2f => (first & if first >> 23 == 0x17d { 0xff87_7f8f } else { 0xff8f_8f8f }, second),
            0x33 | 0x35 => {
                (first & !0xf8 & !(random.u32(..) & 0xff00), second & !0x01e0_f078 & !(random.u32(..) << 27))
            }
            _ => (first, second & 0x070e_0707),
        };
    }
    bytes_of([first, second, random.u32(..)])
}

/// The bytes and operations of an instruction that lowers and goes on to the next.
fn random_instruction(random: &mut fastrand::Rng) -> (Vec<u8>, Vec<Op>) {
    loop {
        let (mut bytes, mut ops) = (random_words(random), Vec::new());
        if let Ok(instruction) = decode(&bytes)
            && lower(&instruction, 0, Mode::IEEE, &mut ops).is_ok_and(|lowered| lowered.exit.is_none())
        {
            bytes.truncate(instruction.size() as usize);
            return (bytes, ops);
        }
    }
}

#[test]
fn any_words_decode_print_and_lower() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut lowered = 0;
    for _ in 0..300_000 {
        let bytes = random_words(&mut random);
        if let Ok(instruction) = decode(&bytes[..random.usize(3..=12).max(random.usize(..=12))]) {
            assert!(instruction.to_string().starts_with(instruction.name().as_str()));
            lowered += u32::from(lower(&instruction, 0, Mode(random.u8(..)), &mut Vec::new()).is_ok());
        }
    }
    assert!(lowered > 30_000, "{lowered}");
}

#[test]
fn a_function_past_the_limit_is_refused_at_its_start() {
    const NOTHING: u32 = 0xbf80_0000;
    let refusals = |instructions: usize| {
        let bytes = bytes_of(std::iter::repeat_n(NOTHING, instructions - 1).chain([END]));
        let routine = Routine::discover(Code { start: 0, bytes: &bytes }, 0, Mode::IEEE);
        routine.refusals().map(|(offset, refusal)| (offset, refusal.to_string())).collect::<Vec<_>>()
    };
    assert_eq!(refusals(1 << 20), []);
    assert_eq!(refusals((1 << 20) + 1), [(0, "a function of more than 1048576 operations".to_owned())]);
}

/// Loads `s[0:15]` from the second argument and `v[0:7]` from the first, 32 bytes a thread.
#[rustfmt::skip]
const LOAD_REGISTERS: [u32; 9] = [
    0xf408_1802, 0xfa00_0000, // s_load_dwordx4 s[96:99], s[4:5], null
    0x347e_0085, // v_lshlrev_b32 v63, 5, v0
    0xdc38_8000, 0x0060_003f, // global_load_dwordx4 v[0:3], v63, s[96:97]
    0xdc38_8010, 0x0460_003f, // global_load_dwordx4 v[4:7], v63, s[96:97] offset:16
    0xf410_0031, 0xfa00_0000, // s_load_dwordx16 s[0:15], s[98:99], null
];

#[rustfmt::skip]
const STORE_REGISTERS: [u32; 6] = [
    0xbefe_03c1, // s_mov_b32 exec_lo, -1
    0xdc78_8000, 0x0060_003f, // global_store_dwordx4 v63, v[0:3], s[96:97]
    0xdc78_8010, 0x0060_043f, // global_store_dwordx4 v63, v[4:7], s[96:97] offset:16
    END,
];

#[test]
fn random_code_stays_inside_its_memory() {
    const GUARD: usize = 1 << 12;
    const UNTOUCHED: u32 = 0x5a5a_5a5a;
    let mut random = fastrand::Rng::with_seed(2);
    let mut changed = 0;
    for round in 0..12_000 {
        let level = levels().cycle().nth(round % 6).unwrap();
        let device = Device { space: AddressSpace::new(random.bool()), level };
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
        let mut code = bytes_of(LOAD_REGISTERS);
        for _ in 0..random.u8(1..4) {
            let instruction = loop {
                let (bytes, ops) = random_instruction(&mut random);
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
        (0..3).find(|_| matches!(dispatch.step(), Step::Finished(_)));
        drop(dispatch);
        let is_untouched = |part: &[u32]| part.iter().all(|&word| word == UNTOUCHED);
        assert!(is_untouched(&memory[..GUARD]) && is_untouched(&memory[2 * GUARD..]), "round {round}");
        changed += u32::from(!is_untouched(&memory));
    }
    assert!(changed > 50, "only {changed} rounds wrote at all");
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
    for _ in 0..3000 {
        let word = |random: &mut fastrand::Rng| {
            if random.bool() { random.u32(..) } else { random.choice(EDGES).unwrap() }
        };
        let inputs: Vec<u32> = (0..64 * 8).map(|_| word(&mut random)).collect();
        let (mut code, mut listing) = (bytes_of(LOAD_REGISTERS), Vec::new());
        while listing.len() < 4 {
            let (bytes, ops) = random_instruction(&mut random);
            if ops.iter().all(|op| op.is_pure() && !matches!(op, Op::Clock { .. } | Op::ImageAddress { .. }))
            {
                listing.push(decode(&bytes).unwrap().to_string());
                code.extend(bytes);
            }
        }
        code.extend(bytes_of(STORE_REGISTERS));
        let outcome = |device: Device| {
            let registers = device.buffer(inputs.iter().copied());
            let scalars = device.buffer(inputs[..16].iter().copied());
            let outcome =
                run(&device.kernel_of(&code), launch(1, 64, &[registers.address(), scalars.address()]));
            outcome.ok().map(|()| registers.words())
        };
        let outcomes: Vec<_> = levels().map(Device::new).map(outcome).collect();
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{listing:#?}");
        completed += u32::from(outcomes[0].is_some());
    }
    assert!(completed > 500, "{completed}");
}

/// The executor keeps registers whose lanes rise evenly in a compact form, with arithmetic of its own.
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
        let mut ramps = Vec::new();
        for n in (0..8).rev() {
            ramps.extend(long(
                and,
                n,
                [VECTOR + 62, if n % 2 == 1 && random.u8(..4) > 0 { 128 + 56 } else { 193 }, 0],
            ));
            ramps.extend([long(mul, n, [VECTOR + n, n, 0]), long(add, n, [VECTOR + n, 8 + n, 0])].concat());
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
        let device = Device::new(levels().cycle().nth(round % 6).unwrap());
        let outcome = |flatten: bool| {
            // A funnel shift has no compact form. By zero, it gives its second source as plain rows.
            let rows = (0..8).filter(|_| flatten).flat_map(|n| long(funnel, n, [128, VECTOR + n, 128]));
            let start = [0x7e7c_0300, 0xbe94_03c1]; // v_mov_b32 v62, v0; s_mov_b32 s20, -1
            let code =
                start.into_iter().chain(LOAD_REGISTERS).chain(ramps.clone()).chain(rows).chain(body.clone());
            let (registers, scalars) = (device.zeros(96 * 8), device.buffer(scalars.clone()));
            let kernel = device.kernel_of(&bytes_of(code.chain(STORE_REGISTERS)));
            run(&kernel, launch(1, 96, &[registers.address(), scalars.address()])).unwrap();
            registers.words()
        };
        assert!(outcome(false) == outcome(true), "round {round}");
    }
}
