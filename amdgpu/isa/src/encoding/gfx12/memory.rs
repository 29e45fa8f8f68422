//! The formats of memory instructions, and the opcodes that are not as in gfx11.

use crate::WaveSize;
use crate::encoding::formats::memory::{graphics, shared_memory, vector_memory};
use crate::encoding::gfx11::opcodes::memory as older;
use crate::encoding::row::{Row, find, opcodes};
use crate::encoding::words::{Word, Words};
use crate::encoding::{CachePolicy, Form, Instruction, Memory, Name, Space};
use crate::meaning::effect::MemoryEffect;
use crate::meaning::memory::*;
use crate::meaning::{Fence, Kind};

pub fn scalar(first: Word, words: &mut Words) -> Option<Instruction> {
    let second = words.take();
    let row = find(&SMEM, first.field(13, 6))?;
    let space = Space::Scalar {
        soffset: second.operand(25, 7),
        buffer: matches!(row.opcode, 16..32 | 39),
        has_offset: true,
    };
    let cache_bits = if matches!(row.effect, MemoryEffect::Load(_)) { first } else { Word(0) };
    let policy = CachePolicy { hint: cache_bits.small(23, 2), scope: cache_bits.small(21, 2) };
    let registers = [first.operand(6, 7), first.operand(0, 6) * 2, 0];
    words.finish(&row, &[], Form::Memory(fields(row.effect, space, policy, registers, second.signed(24))))
}

pub fn shared(first: Word, words: &mut Words) -> Option<Instruction> {
    let second = words.take();
    let row = match first.field(18, 8) {
        17 | 24..=29 | 49 | 52 | 63 | 81 | 113 | 122 | 123 | 173 => None,
        opcode => find(&DS, opcode).or_else(|| older::shared(opcode)),
    };
    shared_memory(row?, false, [first, second], words)
}

/// VBUFFER, VFLAT, VSCRATCH and VGLOBAL.
pub fn vector(first: Word, words: &mut Words) -> Option<Instruction> {
    let (second, third) = (words.take(), words.take());
    let (opcode, saddr) = (first.field(14, 8), first.operand(0, 7));
    let (prefix, space) = match (first.0 >> 24, opcode) {
        (0xc4..=0xc7, 128..) => return graphics(Name::join(&["tbuffer_*"]), 0, words),
        (0xc4..=0xc7, ..=39 | 51..=77 | 80..=82 | 86 | 89 | 90) => {
            let (offen, idxen, tfe) = (second.flag(30), second.flag(31), first.flag(22));
            (
                "buffer_",
                Space::Buffer { srsrc: second.operand(9, 7), soffset: saddr, offen, idxen, lds: false, tfe },
            )
        }
        (0xec, 16..=37 | 51..=77 | 80..=82 | 86 | 89 | 90) => ("flat_", Space::Flat),
        (0xed, 16..=37 | 83 | 84) => ("scratch_", Space::Scratch { saddr, has_vaddr: second.flag(17) }),
        (0xee, 16..=37 | 40..) => ("global_", Space::Global { saddr }),
        _ => return None,
    };
    let mut row = find(&VMEM, opcode).or_else(|| find(&older::VMEM, opcode))?;
    if matches!(row.effect, MemoryEffect::LoadTransposed(_)) && words.wave_size() == WaveSize::Wave64 {
        row.kinds[0] = Kind::Words(row.kinds[0].words() as u8 / 2);
    }
    let data = second.vector(if matches!(space, Space::Buffer { .. }) { 0 } else { 23 });
    let policy = CachePolicy { hint: second.small(20, 3), scope: second.small(18, 2) };
    const DEVICE_SCOPE: u8 = 2;
    if row.effect == MemoryEffect::Fence(Fence::AcquireDevice) && policy.scope < DEVICE_SCOPE {
        row.effect = MemoryEffect::Fence(Fence::AcquireBlock);
    }
    let registers = [second.vector(0), third.vector(0), data];
    vector_memory(row, prefix, fields(row.effect, space, policy, registers, third.0 as i32 >> 8), words)
}

fn fields(
    effect: MemoryEffect,
    space: Space,
    policy: CachePolicy,
    [dst, addr, data]: [u16; 3],
    offset: i32,
) -> Memory {
    let is_atomic = matches!(effect, MemoryEffect::Atomic(_));
    let glc = if is_atomic { policy.hint & 1 == 1 } else { policy.scope != 0 };
    Memory {
        effect,
        space,
        dst,
        addr,
        data: [data, 0],
        offset,
        glc,
        slc: false,
        dlc: false,
        policy: Some(policy),
    }
}

/// Scalar loads and prefetches.
#[rustfmt::skip]
static SMEM: [Row<MemoryEffect>; 26] = opcodes![
    0 s_load_b32 = load_dword, 1 s_load_b64 = load_dwordx2, 2 s_load_b128 = load_dwordx4,
    3 s_load_b256 = s_load_dwordx8, 4 s_load_b512 = s_load_dwordx16, 5 s_load_b96 = load_dwordx3,
    8 s_load_i8 = load_sbyte, 9 s_load_u8 = load_ubyte, 10 s_load_i16 = load_sshort,
    11 s_load_u16 = load_ushort, 16 s_buffer_load_b32 = load_dword, 17 s_buffer_load_b64 = load_dwordx2,
    18 s_buffer_load_b128 = load_dwordx4, 19 s_buffer_load_b256 = s_load_dwordx8,
    20 s_buffer_load_b512 = s_load_dwordx16, 21 s_buffer_load_b96 = load_dwordx3,
    24 s_buffer_load_i8 = load_sbyte, 25 s_buffer_load_u8 = load_ubyte, 26 s_buffer_load_i16 = load_sshort,
    27 s_buffer_load_u16 = load_ushort, 33 s_dcache_inv = nothing, 36 s_prefetch_inst = s_prefetch_data,
    37 s_prefetch_inst_pc_rel = s_prefetch_data_pc_rel, 38 s_prefetch_data,
    39 s_buffer_prefetch_data = s_prefetch_data, 40 s_prefetch_data_pc_rel,
];

/// Shared memory.
#[rustfmt::skip]
static DS: [Row<MemoryEffect>; 20] = opcodes![
    18 ds_min_num_f32 = ds_min_f32, 19 ds_max_num_f32 = ds_max_f32, 50 ds_min_num_rtn_f32 = ds_min_rtn_f32,
    51 ds_max_num_rtn_f32 = ds_max_rtn_f32, 82 ds_min_num_f64 = ds_min_f64, 83 ds_max_num_f64 = ds_max_f64,
    114 ds_min_num_rtn_f64 = ds_min_rtn_f64, 115 ds_max_num_rtn_f64 = ds_max_rtn_f64, 152 ds_cond_sub_u32,
    153 ds_sub_clamp_u32, 154 ds_pk_add_f16, 155 ds_pk_add_bf16, 168 ds_cond_sub_rtn_u32,
    169 ds_sub_clamp_rtn_u32, 170 ds_pk_add_rtn_f16, 171 ds_pk_add_rtn_bf16, 205 ds_bpermute_fi_b32,
    224 ds_bvh_stack_push4_pop1_rtn_b32 = unsupported, 225 ds_bvh_stack_push8_pop1_rtn_b32 = unsupported,
    226 ds_bvh_stack_push8_pop2_rtn_b64 = unsupported,
];

/// The flat, global, scratch and buffer opcodes, each named without that prefix.
#[rustfmt::skip]
static VMEM: [Row<MemoryEffect>; 14] = opcodes![
    43 inv = gl1_inv, 44 wb, 55 atomic_sub_clamp_u32 = atomic_csub, 79 wbinv = gl1_inv, 80 atomic_cond_sub_u32,
    81 atomic_min_num_f32 = atomic_fmin, 82 atomic_max_num_f32 = atomic_fmax, 83 load_block, 84 store_block,
    87 load_tr_b128, 88 load_tr_b64, 89 atomic_pk_add_f16, 90 atomic_pk_add_bf16, 115 atomic_ordered_add_b64,
];
