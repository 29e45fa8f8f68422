//! Seeded random loops, as assembly. They have more values than the processor has registers, and every kind of access,
//! with the patterns of addresses and of `EXEC` that native code tells apart. Each block is one wave.
//!
//! A vector instruction has the same bits at both wave sizes, so its lane masks are always spelt as for a wave of 32.

use std::fmt::Write;

use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{PRIVATE_APERTURE, SHARED_APERTURE};

/// Each block's part of the global memory, and the size of its shared memory.
pub const BLOCK_BYTES: u32 = 4096;
const PRIVATE_BYTES: u32 = 256;
/// `v1` onwards hold data, as do `s20` onwards.
const MAX_VECTORS: u32 = 40;
const SCALARS: u32 = 12;
/// For each thread: the vector registers, and a digest of the scalars, its shared memory and its private memory.
pub const REPORT_WORDS: usize = MAX_VECTORS as usize + 4;

#[derive(Debug)]
pub struct Arguments {
    pub blocks: u32,
    /// The rounds; a term of each address; a factor in some; and the count of active lanes in some statements.
    pub words: [u32; 4],
}

pub struct Loop {
    pub text: String,
    pub arguments: Vec<Arguments>,
}

struct Writer {
    random: fastrand::Rng,
    wave_size: WaveSize,
    vectors: u32,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn vectors(&mut self, words: u32) -> String {
        let first = self.random.u32(1..=self.vectors + 1 - words);
        if words == 1 { format!("v{first}") } else { format!("v[{first}:{}]", first + words - 1) }
    }

    fn scalar(&mut self) -> String {
        format!("s{}", 20 + self.random.u32(..SCALARS))
    }

    fn arithmetic(&mut self) -> String {
        let [to, a, b, c] = [1; 4].map(|words| self.vectors(words));
        let [wide, left, right] = [2; 3].map(|words| self.vectors(words));
        let [own, s, t] = [0; 3].map(|_| self.scalar());
        match self.random.u8(..12) {
            0 => format!("v_swap_b32 {to}, {a}"),
            1 => format!("v_mov_b32 {to}, {}", self.pick(&[&a, &s, "0x7fa00001"])),
            2 => format!("s_mov_b32 s19, {own}\ns_mov_b32 {own}, {s}\ns_mov_b32 {s}, s19"),
            3 => format!(
                "s_{} {own}, {s}, {t}",
                self.pick(&[
                    "add_u32",
                    "addc_u32",
                    "subb_u32",
                    "mul_i32",
                    "xor_b32",
                    "lshr_b32",
                    "cselect_b32"
                ])
            ),
            4 => format!(
                "v_{} {to}, {a}, -{b}, |{c}|",
                self.pick(&["fma_f32", "fma_f16", "med3_f32", "div_fixup_f32"])
            ),
            5 => format!("v_{} {wide}, {left}, -{right}", self.pick(&["add_f64", "mul_f64", "max_f64"])),
            6 => format!(
                "v_{} {to}, {a}",
                self.pick(&["exp_f32", "rcp_f32", "cvt_u32_f32", "cvt_f16_f32", "cvt_f32_f16", "bfrev_b32"])
            ),
            7 => format!(
                "v_{} {to}, {a}, {b}, {c}",
                self.pick(&["dot4_i32_i8", "dot4_u32_u8", "pk_fma_f16", "dot2_f32_f16", "alignbit_b32"])
            ),
            8 => format!(
                "v_readlane_b32 {own}, {a}, {}\nv_writelane_b32 {to}, {s}, {}",
                self.pick(&["0", "37", &t]),
                self.pick(&[0, 9, 31])
            ),
            9 => format!("v_cmp_lt_f32 vcc_lo, {a}, {b}\nv_div_fmas_f32 {to}, {a}, {b}, {c}"),
            _ => format!(
                "v_{} {to}, {}, {b}",
                self.pick(&["add_nc_u32", "xor_b32", "mul_lo_u32", "add_f32", "min_f32"]),
                self.pick(&[&a, &s])
            ),
        }
    }

    /// Leaves in `v50` an offset, which is mostly within this size.
    fn offset(&mut self, size: u32, bytes: u32) -> String {
        let (stride, row) = (
            self.pick(&[0, bytes, bytes, bytes, 1, 4, 18, 36, 132, bytes.wrapping_neg()]),
            self.pick(&[3, 4, 6, 6]),
        );
        let (pitch, data) = (self.pick(&["0", "4", "0x220", "s16"]), self.vectors(1));
        let lanes = match self.random.u8(..8) {
            0 => format!("v_mov_b32 v50, {data}"),
            1 => "v_mov_b32 v50, s17".to_owned(),
            _ => format!(
                "v_bfe_u32 v50, v0, 0, {row}\nv_mul_lo_u32 v50, v50, {stride}\nv_lshrrev_b32 v51, {row}, v0\nv_mad_u32_u24 v50, v51, {pitch}, v50"
            ),
        };
        let mask = (size / 2 - 1) & !self.pick(&[0, 1, 3, 3, 3, 15]);
        format!(
            "{lanes}\nv_and_b32 v50, {mask}, v50\nv_add_nc_u32 v50, {}, v50",
            self.pick(&["s14", "s14", "s18", "8"])
        )
    }

    fn access(&mut self) -> String {
        let is_load = self.random.bool();
        let loads = [("ubyte", "u8", 1), ("sbyte", "i8", 1), ("ushort", "u16", 2), ("sshort", "i16", 2)];
        let narrow =
            if is_load { self.pick(&loads) } else { self.pick(&[("byte", "b8", 1), ("short", "b16", 2)]) };
        let (name, ds_name, bytes) = self.pick(&[
            narrow,
            narrow,
            ("dword", "b32", 4),
            ("dword", "b32", 4),
            ("dwordx2", "b64", 8),
            ("dwordx3", "b96", 12),
            ("dwordx4", "b128", 16),
        ]);
        let (data, offset) = (self.vectors(u32::div_ceil(bytes, 4)), self.pick(&[0, 0, 4, 6, 12, 32]));
        let (verb, ds_verb) = if is_load { ("load", "read") } else { ("store", "write") };
        let operands =
            |address: &str| if is_load { format!("{data}, {address}") } else { format!("{address}, {data}") };
        let pointer = "v_add_co_u32 v50, vcc_lo, s8, v50\nv_add_co_ci_u32 v51, vcc_lo, s9, 0, vcc_lo";
        let flat = format!("flat_{verb}_{name} {}", operands("v[50:51]"));
        let (size, access) = match self.random.u8(..10) {
            0 => (BLOCK_BYTES, format!("global_{verb}_{name} {}, s[8:9]", operands("v50"))),
            1 | 2 => (BLOCK_BYTES, format!("{pointer}\nglobal_{verb}_{name} {}, off", operands("v[50:51]"))),
            3 => (BLOCK_BYTES, format!("{pointer}\n{flat}")),
            4 => (
                BLOCK_BYTES,
                format!(
                    "buffer_{verb}_{name} {data}, v50, s[40:43], {} offen",
                    self.pick(&["0", "64", "s18"])
                ),
            ),
            5 => (BLOCK_BYTES, format!("v_mov_b32 v51, {SHARED_APERTURE}\n{flat}")),
            6 if bytes == 4 && !is_load => (BLOCK_BYTES, format!("ds_add_u32 v50, {data}")),
            6 | 7 => (BLOCK_BYTES, format!("ds_{ds_verb}_{ds_name} {}", operands("v50"))),
            8 => (PRIVATE_BYTES, format!("v_mov_b32 v51, {PRIVATE_APERTURE}\n{flat}")),
            _ => (PRIVATE_BYTES, format!("buffer_{verb}_{name} {data}, v50, s[0:3], 0 offen")),
        };
        format!("{}\n{access} offset:{offset}", self.offset(size, bytes))
    }

    fn statement(&mut self, label: u32) -> String {
        let mut body = self.arithmetic();
        for _ in 0..self.random.u8(..3) {
            body += &format!("\n{}", self.arithmetic());
        }
        if self.random.u8(..4) > 0 {
            body += &format!("\n{}", self.access());
        }
        let (bits, exec, vcc, saved) = match self.wave_size {
            WaveSize::Wave32 => (32, "exec_lo", "vcc_lo", "s44"),
            WaveSize::Wave64 => (64, "exec", "vcc", "s[44:45]"),
        };
        let condition = match self.random.u8(..9) {
            0 => "gt_u32 vcc_lo, s15, v0".to_owned(),
            1 => format!(
                "{} vcc_lo, {}, v0",
                self.pick(&["eq_u32", "lt_u32", "gt_u32"]),
                self.pick(&[0, 5, 16, 31, 40])
            ),
            2 => format!("lt_u32 vcc_lo, {}, {}", self.vectors(1), self.vectors(1)),
            3 => {
                return format!(
                    "s_bitcmp1_b32 s12, {}\ns_cbranch_scc1 {label}f\n{body}\n{label}:",
                    self.pick(&[0, 1, 2])
                );
            }
            _ => return body,
        };
        let skip = if self.random.bool() { format!("s_cbranch_execz {label}f") } else { String::new() };
        format!(
            "v_cmp_{condition}\ns_and_saveexec_b{bits} {saved}, {vcc}\n{skip}\n{body}\n{label}:\ns_or_b{bits} {exec}, {exec}, {saved}"
        )
    }
}

impl Loop {
    pub fn new(seed: u64, wave_size: WaveSize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let vectors = random.choice([4, 8, 20, MAX_VECTORS]).unwrap();
        let (mut writer, lanes) = (Writer { random, wave_size, vectors }, wave_size.lanes() as u32);
        // Runs a body for each word of a lane's share of shared memory, and of its private memory, at `v50`.
        let sweep = |shared: &str, private: &str| {
            let round = |size: u32, step: u32, first: &str, body: &str| {
                format!(
                    "{first}\n1: {body}\nv_add_nc_u32 v50, {step}, v50\nv_cmp_gt_u32 vcc_lo, {size}, v50\ns_cbranch_vccnz 1b\n"
                )
            };
            round(BLOCK_BYTES, 4 * lanes, "v_lshlrev_b32 v50, 2, v0", shared)
                + &round(PRIVATE_BYTES, 4, "v_mov_b32 v50, 0", private)
        };
        let mut text = format!(
            "s_load_dwordx4 s[8:11], s[4:5], 0\ns_load_dword s12, s[4:5], 16\ns_load_dword s14, s[4:5], 24
            s_load_dword s16, s[4:5], 32\ns_load_dword s15, s[4:5], 40
            s_mul_i32 s7, s6, {BLOCK_BYTES}\ns_add_u32 s8, s8, s7\ns_addc_u32 s9, s9, 0
            s_mov_b64 s[40:41], s[8:9]\ns_mov_b32 s42, 1502\ns_mov_b32 s43, 0x31016000
            s_load_dwordx16 s[20:35], s[8:9], 64\nv_lshlrev_b32 v50, 4, v0\n"
        );
        for first in (1..MAX_VECTORS).step_by(4) {
            writeln!(text, "global_load_dwordx4 v[{first}:{}], v50, s[8:9] offset:{}", first + 3, 40 * first)
                .unwrap();
        }
        text += &sweep(
            "ds_write_b32 v50, v50",
            "v_xor_b32 v51, v50, v1\nbuffer_store_dword v51, v50, s[0:3], 0 offen",
        );
        text += "2: s_lshl_b32 s17, s12, 3\ns_lshl_b32 s18, s12, 2\n";
        for label in 0..writer.random.u32(1..7) {
            writeln!(text, "{}", writer.statement(10 + label)).unwrap();
        }
        text += "s_sub_u32 s12, s12, 1\ns_cmp_eq_u32 s12, 0\ns_cbranch_scc0 2b\nv_mov_b32 v41, 0\nv_mov_b32 v42, 0\nv_mov_b32 v43, 0\n";
        for scalar in 20..20 + SCALARS {
            writeln!(text, "v_mul_lo_u32 v41, v41, 33\nv_add_nc_u32 v41, s{scalar}, v41").unwrap();
        }
        let digest = |into: &str, load: &str| {
            format!("{load}\nv_mul_lo_u32 {into}, {into}, 33\nv_add_nc_u32 {into}, {into}, v51")
        };
        text += &sweep(
            &digest("v42", "ds_read_b32 v51, v50"),
            &digest("v43", "buffer_load_dword v51, v50, s[0:3], 0 offen"),
        );
        writeln!(
            text,
            "v_mov_b32 v44, 0\nv_mad_u32_u24 v50, s6, {lanes}, v0\nv_mul_lo_u32 v50, v50, {}",
            4 * REPORT_WORDS
        )
        .unwrap();
        for first in (1..REPORT_WORDS).step_by(4) {
            writeln!(
                text,
                "global_store_dwordx4 v50, v[{first}:{}], s[10:11] offset:{}",
                first + 3,
                4 * (first - 1)
            )
            .unwrap();
        }
        text += "s_endpgm\n";

        let mut usual = [9, 0, 512, lanes];
        let arguments = (0..10).map(|number| {
            let changed = writer.random.usize(1..8);
            if let Some(word) = usual.get_mut(changed) {
                *word = writer
                    .pick([&[][..], &[0, 4, 16, 3], &[0, 64, 516, 1100], &[0, 1, 7, 24, 33, 64]][changed]);
            }
            // The last launches come near the ends of memory, and have one block so that their faults are its own.
            let near_end = writer
                .pick(&[BLOCK_BYTES / 2, BLOCK_BYTES - 256, 200])
                .wrapping_add(writer.random.u32(..128))
                .wrapping_sub(96);
            let strays =
                [usual[0], writer.pick(&[near_end, near_end & !3, -4i32 as u32]), usual[2], usual[3]];
            if number < 8 {
                Arguments { blocks: if number % 2 == 0 { 1 } else { 12 }, words: usual }
            } else {
                Arguments { blocks: 1, words: strays }
            }
        });
        Self { text, arguments: arguments.collect() }
    }
}
