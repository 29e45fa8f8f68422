//! Seeded random instructions and values, as machine code that needs no assembler.

use lazyhip_isa::encoding::decode;
use lazyhip_isa::ops::{Mode, Op, lower};
use lazyhip_isa::{Isa, WaveSize};

use crate::ISA;

pub const END: u32 = 0xbf81_0000;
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

pub fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Words that are likely to be an instruction on the first few registers, and at times anything at all.
pub fn random_words(random: &mut fastrand::Rng) -> Vec<u8> {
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

/// As [`random_words`], but it knows only that opcodes lie in the upper bits, and that few set bits make low registers.
pub fn words_of_any_generation(random: &mut fastrand::Rng) -> Vec<u8> {
    let sparse = |random: &mut fastrand::Rng| (0..random.u8(1..5)).fold(!0, |word, _| word & random.u32(..));
    let opcode = random.u32(..) << 16;
    let first = match random.u8(..8) {
        0 => opcode & 0x7e00_0000 | random.choice([0, 0xf9, 0xfa, 0x100]).unwrap(),
        1 => 0x7e00_0000 | opcode >> 16 & 0xfe00 | random.choice([0, 0xf9, 0xfa, 0x100]).unwrap(),
        2 => opcode,
        3..6 => random.choice([0xcc00_0000, 0xd000_0000, 0xd400_0000]).unwrap() | opcode >> 6 & 0x03ff_0000,
        _ => 0xc000_0000 | opcode,
    };
    bytes_of([first | sparse(random) >> 16, sparse(random), sparse(random), sparse(random)])
}

/// The bytes and operations of an instruction that lowers and goes on to the next.
pub fn random_instruction(random: &mut fastrand::Rng, wave_size: WaveSize) -> (Vec<u8>, Vec<Op>) {
    first_instruction(Isa { wave_size, ..ISA }, || random_words(random))
}

/// The first of the `candidates` that begins with such an instruction.
pub fn first_instruction(isa: Isa, mut candidates: impl FnMut() -> Vec<u8>) -> (Vec<u8>, Vec<Op>) {
    loop {
        let (mut bytes, mut ops) = (candidates(), Vec::new());
        if let Ok(instruction) = decode(isa, &bytes)
            && lower(&instruction, 0, Mode::IEEE, &mut ops).is_ok_and(|lowered| lowered.exit.is_none())
        {
            bytes.truncate(instruction.size() as usize);
            return (bytes, ops);
        }
    }
}

/// Loads `s[0:15]` from the second argument and `v[0:7]` from the first, 32 bytes a thread.
#[rustfmt::skip]
pub const LOAD_REGISTERS: [u32; 9] = [
    0xf408_1802, 0xfa00_0000, // s_load_dwordx4 s[96:99], s[4:5], null
    0x347e_0085, // v_lshlrev_b32 v63, 5, v0
    0xdc38_8000, 0x0060_003f, // global_load_dwordx4 v[0:3], v63, s[96:97]
    0xdc38_8010, 0x0460_003f, // global_load_dwordx4 v[4:7], v63, s[96:97] offset:16
    0xf410_0031, 0xfa00_0000, // s_load_dwordx16 s[0:15], s[98:99], null
];

/// Clears the registers that [`LOAD_REGISTERS`] does not fill, which would have what an earlier launch left.
pub fn clear_other_registers() -> impl Iterator<Item = u32> {
    let vectors = (8..63).map(|number| 0x7e00_0280 | number << 17); // v_mov_b32 v, 0
    let scalars = (16..96).chain(100..125).map(|number| 0xbe80_0380 | number << 16); // s_mov_b32 s, 0
    vectors.chain(scalars).chain([0xbf07_8080]) // s_cmp_lg_u32 0, 0
}

#[rustfmt::skip]
pub const STORE_REGISTERS: [u32; 6] = [
    0xbefe_04c1, // s_mov_b64 exec, -1
    0xdc78_8000, 0x0060_003f, // global_store_dwordx4 v63, v[0:3], s[96:97]
    0xdc78_8010, 0x0060_043f, // global_store_dwordx4 v63, v[4:7], s[96:97] offset:16
    END,
];

/// A word at which sums, products and signs are about to wrap, or a small one.
pub fn edgy_word(random: &mut fastrand::Rng) -> u32 {
    let power = 1u32 << random.choice([0, 1, 2, 3, 5, 8, 20, 23, 24, 31]).unwrap();
    let (near, small, any) = (power.wrapping_sub(random.u32(..300)), random.u32(..40), random.u32(..));
    random.choice([0, 0, 1, power, power.wrapping_neg(), near, near << 3, small, any]).unwrap()
}
