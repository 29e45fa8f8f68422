// What only Vega and CDNA have, but for the forms that sit beside their like in the other families.
#include "frame/meaning.h"

// The 16-bit instructions that gfx9 inherited clear the upper half of their result, and its own keep it.
#define KEEPING(...) (d & 0xffff0000) | u16(__VA_ARGS__)
V2((u32), "v_add_u16", u16(a + b))
V2((u32), "v_subrev_u16_e64", u16(b - a))
V2((u32), "v_lshlrev_b16", u16(b << (a & 15)))
V1((f16x2, f32), "v_cvt_f16_f32", f16x2{f16(a), 0})
V2((f16x2), "v_mul_f16", f16x2{f16(a.x * b.x), 0})
V3((f16x2), "v_fma_legacy_f16", f16x2{fused(a.x, b.x, c.x), 0})
V3((u32), "v_mad_legacy_u16", u16(a * b + c))
V3((u32), "v_mad_u16", KEEPING(a * b + c))
V2((u32), "v_add_i16", KEEPING(a + b))
V3((f16x2), "v_fma_f16", f16x2{fused(a.x, b.x, c.x), d.y})
VECTOR((u32), "v_and_b32 %0, 0xffff0000, %0\n v_mov_b32 v20, 0x4200\n v_mac_f16 %0, 1.0, v20", KEEPING(0x4200))
VECTOR((u32), "v_mov_b32 v20, 0\n v_madak_f16 %0, v20, v20, 0x4200", KEEPING(0x4200))
// op_sel takes the upper half of any source, and puts the result there.
VECTOR((u16x2), "v_mad_u16 %0, %1, %2, %3 op_sel:[1,0,1,1]", u16x2{d.x, u16(u32(a.y) * b.x + c.y)})
VECTOR((f16x2), "v_fma_f16 %0, %1, %2, %3 op_sel:[0,1,0,0]", f16x2{fused(a.x, b.y, c.x), d.y})
// SDWA decides for itself what becomes of the rest, and may take a scalar as either source.
VECTOR((u16x2), "v_add_u16_sdwa %0, %1, %2 dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE src0_sel:WORD_1 src1_sel:BYTE_1",
       u16x2{u16(a.y + (b.x >> 8)), d.y})
VECTOR((u32), "s_mov_b32 s20, 0x8123\n v_sub_u32_sdwa %0, %1, sext(s20) src0_sel:BYTE_2 src1_sel:WORD_0", u8(a >> 16) - i16(0x8123))
VECTOR((u32), "s_mov_b64 s[20:21], exec\n v_cmpx_lt_u32_sdwa s[22:23], %1, %2 src0_sel:BYTE_0 src1_sel:BYTE_3\n v_mov_b32 %0, 7\n"
              "s_mov_b64 exec, s[20:21]\n s_mov_b64 vcc, s[22:23]", flag = u8(a) < b >> 24, flag ? 7 : d)

// v_cmpx gives its mask to a register too.
VECTOR((u32), "s_mov_b64 s[20:21], exec\n v_cmpx_lt_u32 vcc, %1, %2\n v_mov_b32 %0, 7\n s_mov_b64 exec, s[20:21]", flag = a < b, flag ? 7 : d)

// These round their product, and flush denormals. As in c_flushed.cpp, an f32 that only rounding makes normal may be flushed or not.
#define ROUNDS_TO_NORMAL(x, y) (f32(magnitude(f64(x) * f64(y))) == 0x1p-126f && magnitude(f64(x) * f64(y)) < 0x1p-126)
#define UNFUSED(T, x, y, z) \
    (ROUNDS_TO_NORMAL(x, y) ? T(any()) : flush<T>(flush<T>(flush<T>(x) * flush<T>(y)) + flush<T>(z)))
#define MADS(T, literal)                                                                       \
    V3((T), "v_mad_" #T, UNFUSED(T, a, b, c))                                                  \
    V2((T), "v_mac_" #T, UNFUSED(T, a, b, d))                                                  \
    VECTOR((T), "v_mac_" #T " %0, -%1, |%2|", UNFUSED(T, -a, magnitude(b), d))                 \
    VECTOR((T), "v_madak_" #T " %0, %1, %2, " #literal, UNFUSED(T, a, b, as<T>(literal)))      \
    VECTOR((T), "v_madmk_" #T " %0, %1, " #literal ", %2", UNFUSED(T, a, as<T>(literal), b))
MADS(f16, 0xc248)
#if ON(!FROM_GFX942)
MADS(f32, 0xc0490fdb)
V3((f32), "v_mad_legacy_f32", is_denormal(a) || is_denormal(b) ? any() : a == 0 || b == 0 ? 0 + flush(c) : UNFUSED(f32, a, b, c))
#endif
V2((u32, f32, u32), "v_cvt_pkaccum_u8_f32",
   a != __builtin_floor(a) ? any() : (d & ~(0xffu << 8 * (b & 3))) | saturate<u8>(a) << 8 * (b & 3))

// While the mode is on, the low byte of m0 is added to the numbers of the operands that it names.
#define INDEXING(operands, text) \
    "v_mov_b32 v20, %1\n v_mov_b32 v21, %2\n v_mov_b32 v22, %3\n s_mov_b32 s20, 0x301\n s_set_gpr_idx_on s20, gpr_idx(" operands ")\n" \
    text "\n s_set_gpr_idx_off\n"
#define TOTAL "v_add3_u32 %0, v20, v21, v22"
VECTOR((u32), INDEXING("SRC0", "v_mov_b32 %0, v21"), c)
VECTOR((u32), INDEXING("SRC0", "s_set_gpr_idx_idx 0\n v_mov_b32 %0, v21"), b)
VECTOR((u32), INDEXING("DST", "v_mov_b32 v20, %0") TOTAL, a + d + c)
VECTOR((u32), INDEXING("SRC0,DST", "v_mov_b32 v20, v21\n v_mov_b32 v21, 5") TOTAL, a + c + 5)
VECTOR((u32), INDEXING("SRC0", "s_set_gpr_idx_mode gpr_idx(DST)\n v_mov_b32 v21, v20") TOTAL, a + b + a)

// The first active lane's cell is changed once for its whole wave, with no lane active.
#define FIRST_ACTIVE FIRST(WAVE, wave.active(i))
#define BY_SCALAR(text) \
    "v_readfirstlane_b32 s24, %5\n v_readfirstlane_b32 s20, %1\n v_readfirstlane_b32 s21, %2\n s_mov_b64 s[26:27], exec\n" \
    "s_mov_b64 exec, 0\n" text "\n s_waitcnt 0\n s_dcache_wb\n s_mov_b64 exec, s[26:27]\n v_mov_b32 %0, s20"
#define CHANGED(...) (i32(lane) == FIRST_ACTIVE ? cell.words[0] = __VA_ARGS__ : 0)
MEMORY(based, (u32), BY_SCALAR("s_store_dwordx2 s[20:21], %6, s24 glc"), CHANGED(u64(b) << 32 | a), wave[FIRST_ACTIVE].a)
MEMORY(based, (u32), BY_SCALAR("s_atomic_add s20, %6, s24"), CHANGED(merge(cell.words[0], c + a)), wave[FIRST_ACTIVE].a)
MEMORY(based, (u32), BY_SCALAR("s_atomic_dec s20, %6, s24 glc"), CHANGED(merge(cell.words[0], c == 0 || c > a ? a : c - 1)),
       wave[FIRST_ACTIVE].c)
MEMORY(based, (u32), BY_SCALAR("s_atomic_cmpswap s[20:21], %6, s24 glc"), CHANGED(merge(cell.words[0], c == b ? a : c)),
       wave[FIRST_ACTIVE].c)

#if ON(FROM_GFX908)
V2((i32), "v_dot2c_i32_i16", SUM(2, signed_field(a, 16 * i, 16) * signed_field(b, 16 * i, 16)) + d)
V2((i32), "v_dot8c_i32_i4", SUM(8, signed_field(a, 4 * i, 4) * signed_field(b, 4 * i, 4)) + d)
// An accumulator register is not the vector register with its number.
VECTOR((u32), "v_mov_b32 v20, %2\n v_accvgpr_write_b32 a20, %1\n v_accvgpr_write_b32 a0, -3\n v_accvgpr_read_b32 v21, a20\n"
              "v_accvgpr_read_b32 v22, a0\n" TOTAL, a + b - 3)
#endif

#if ON(FROM_GFX90A)
VECTOR((u32), "v_accvgpr_write_b32 a1, %1\n v_accvgpr_mov_b32 a2, a1\n v_accvgpr_read_b32 %0, a2", a)
#define THROUGH_ACCUMULATORS(space, load, store)                                                                  \
    MEMORY(space, (u32), load "\n s_waitcnt 0\n v_accvgpr_read_b32 %0, a3\n v_accvgpr_write_b32 a3, %1\n" store, \
           cell.words[1] = u64(a) << 32 | u32(in.c), in.c >> 32)
THROUGH_ACCUMULATORS(global, "global_load_dwordx2 a[2:3], %5, off", "global_store_dwordx2 %5, a[2:3], off offset:8")
THROUGH_ACCUMULATORS(buffer, "buffer_load_dwordx2 a[2:3], %5, %6, 0 offen", "buffer_store_dwordx2 a[2:3], %5, %6, 0 offen offset:8")
THROUGH_ACCUMULATORS(lds, "ds_read_b64 a[2:3], %5", "ds_write2_b32 %5, a2, a3 offset0:2 offset1:3")

V2((f64), "v_fmac_f64", fused(a, b, d))
V2((f32x2), "v_pk_add_f32", a + b)
V2((f32x2), "v_pk_mul_f32", a * b)
V3((f32x2), "v_pk_fma_f32", f32x2{fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)})
VECTOR((f32x2), "v_pk_fma_f32 %0, %1, %2, %3 op_sel:[1,0,1] op_sel_hi:[0,0,1] neg_lo:[0,1,0] neg_hi:[0,0,1]",
       f32x2{fused(a.y, -b.x, c.y), fused(a.x, b.x, -c.y)})
VECTOR((f32x2), "v_pk_add_f32 %0, %1, %2 clamp", f32x2{unit(a.x + b.x), unit(a.y + b.y)})
VECTOR((f32x2), "v_pk_mul_f32 %0, %1, 2.0 op_sel_hi:[1,0]", a * 2)
VECTOR((f32x2), "v_pk_add_f32 %0, %0, %1 op_sel:[1,0] op_sel_hi:[0,1]", d.yx + a)
VECTOR((f32x2), "s_mov_b32 s20, 3.0\n s_mov_b32 s21, -1.0\n v_pk_mul_f32 %0, %1, s[20:21]", a * f32x2{3, -1})
VECTOR((u64), "v_pk_mov_b32 %0, %1, %2 op_sel:[0,1]", (b & ~ones(32)) | u32(a))
VECTOR((u64), "v_pk_mov_b32 %0, %0, %0 op_sel:[1,0]", d << 32 | d >> 32)
VECTOR((u64), "v_pk_mov_b32 %0, -2, 1.0", bits(1.0f) << 32 | u32(-2))
#endif

#if ON(FROM_GFX942)
V1((u64), "v_mov_b64", a)
VECTOR((u64), "v_mov_b64 %0, -5", -5)
VECTOR((u64), "v_mov_b64 %0, 0x89abcdef", 0x89abcdef)
VECTOR((u64), "v_mov_b64 %0, 0.5", bits(0.5))
VECTOR((u64, u64, u32, u64), "v_and_b32 %2, 3, %2\n v_lshl_add_u64 %0, %1, %2, %3", (a << (b & 3)) + c)
VECTOR((u64), "v_lshl_add_u64 %0, %0, 0, %1", d + a)
VECTOR((u64), "v_lshl_add_u64 %0, %1, 4, %0", (a << 4) + d)
VECTOR((u64), "v_lshl_add_u64 %0, %1, 0, -1", a - 1)
#endif

#if ON(__gfx950__)
#define LOOKED_UP(table, a, b, c) SUM(32, field(table, 4 * field(a, i, 1) + 2 * field(b, i, 1) + field(c, i, 1), 1) << i)
#define BITOP(table) VECTOR((u32), "v_bitop3_b32 %0, %1, %2, %3 bitop3:" #table, LOOKED_UP(table, a, b, c))
BITOP(0x00) BITOP(0xff) BITOP(0x96) BITOP(0xe8) BITOP(0xca) BITOP(0x1b) BITOP(0x80) BITOP(0xfe) BITOP(0x55) BITOP(0x6d) BITOP(0x0c)
VECTOR((u32), "v_bitop3_b16 %0, %1, %2, %3 bitop3:0x6d", KEEPING(LOOKED_UP(0x6d, a, b, c)))
V3((u16, i32, i32, u32), "v_ashr_pk_i8_i32", u8(saturate<i8>(a >> c % 32)) | u8(saturate<i8>(b >> c % 32)) << 8)
V3((u16, i32, i32, u32), "v_ashr_pk_u8_i32", saturate<u8>(a >> c % 32) | saturate<u8>(b >> c % 32) << 8)
V2((f16x2, f32), "v_cvt_pk_f16_f32", f16x2{f16(a), f16(b)})
#define OR_NAN(T, extreme, a, b, c) (a != a || b != b || c != c ? T(a + b + c) : extreme<T>(extreme<T>(a, b), c))
V3((f32), "v_minimum3_f32", OR_NAN(f32, minimum, a, b, c))
V3((f32), "v_maximum3_f32", OR_NAN(f32, maximum, a, b, c))
V3((f16x2), "v_pk_minimum3_f16", f16x2{OR_NAN(f16, minimum, a.x, b.x, c.x), OR_NAN(f16, minimum, a.y, b.y, c.y)})
V3((f16x2), "v_pk_maximum3_f16", f16x2{OR_NAN(f16, maximum, a.x, b.x, c.x), OR_NAN(f16, maximum, a.y, b.y, c.y)})
#endif

// Loads into shared memory, where each lane has `pitch` bytes from m0 on. The instruction's offset counts on both sides.
#ifdef __HIP__
INLINE u32 staging() {
    __attribute__((shared, aligned(16))) char bytes[BLOCK * 16 + 64];
    return first_lane(u32(u64((InLds<char>*)bytes)) + thread() / WAVE * WAVE * 16);
}
#endif
#define PLACE_staged PLACE_buffer
#define ADDRESS_staged ADDRESS_buffer, "s"(outputs), "s"(staging())
#define STAGED(load, pitch, at, ...)                                                                               \
    MEMORY(staged, (u32), "s_mov_b32 m0, %8\n s_nop 0\n" load "\n v_mbcnt_lo_u32_b32 v20, -1, 0\n v_mbcnt_hi_u32_b32 v20, -1, v20\n" \
                          "v_mad_u32_u24 v20, v20, " #pitch ", %8\n s_waitcnt 0\n ds_read_b32 %0, v20 offset:" #at, __VA_ARGS__)
STAGED("buffer_load_dword %5, %6, 0 offen lds", 4, 0, in.c)
STAGED("buffer_load_dword %5, %6, 4 offen offset:8 lds", 4, 8, cell.words[1] >> 32)
STAGED("buffer_load_ushort %5, %6, 2 offen lds", 4, 0, u16(in.c >> 16))
STAGED("buffer_load_dword %5, %6, 0 offen lds\n v_mov_b32 v20, -1\n s_waitcnt 0\n buffer_load_dword v20, %6, 0 offen lds", 4, 0, 0)
#if ON(!FROM_GFX942)
STAGED("global_load_dword %5, %7 offset:4 lds", 4, 4, in.c >> 32)
#endif
#if ON(FROM_GFX942)
STAGED("global_load_lds_dword %5, %7 offset:4", 4, 4, in.c >> 32)
STAGED("global_load_lds_ubyte %5, %7", 4, 0, u8(in.c))
#endif
#if ON(__gfx950__)
STAGED("global_load_lds_dwordx4 %5, %7", 16, 12, cell.words[1] >> 32)
STAGED("buffer_load_dwordx3 %5, %6, 0 offen lds", 16, 8, cell.words[1])

// Transposing reads, for which every lane must be active. Element n of the result is element `column` of the lane `row`.
#ifndef __HIP__
inline u64 element(const Input& in, u32 size, u32 index) { return field(u64((u128(in.b) << 64 | in.a) >> size * index), 0, size); }
#endif
#define TRANSPOSED(name, result, size, count, row, column)                                                             \
    MEMORY(staged, (u64), "s_or_saveexec_b64 s[20:21], -1\n v_mbcnt_lo_u32_b32 v24, -1, 0\n v_mbcnt_hi_u32_b32 v24, -1, v24\n" \
                          "v_mad_u32_u24 v24, v24, 16, %8\n ds_write2_b64 v24, %1, %2 offset0:2 offset1:3\n"            \
                          "v_mov_b64 v[22:23], 0\n" name " " result ", v24 offset:16\n s_waitcnt 0\n"                   \
                          "s_mov_b64 exec, s[20:21]\n v_lshl_add_u64 %0, v[22:23], 0, v[20:21]", ({                     \
               u128 all = 0;                                                                                           \
               for (u32 n = 0; n < count; n++) all |= u128(element(wave[row], size, column)) << size * n;              \
               u64(all) + u64(all >> 64);                                                                              \
           }))
TRANSPOSED("ds_read_b64_tr_b16", "v[20:21]", 16, 4, (lane & 48) + 4 * n + lane % 16 / 4, lane % 4)
TRANSPOSED("ds_read_b64_tr_b8", "v[20:21]", 8, 8, (lane & 48) + 2 * n + lane % 16 / 8, lane % 8)
TRANSPOSED("ds_read_b64_tr_b4", "v[20:21]", 4, 16, (lane & 32) + n / 8 * 16 + (lane & 16) / 2 + n % 8, lane % 16)
TRANSPOSED("ds_read_b96_tr_b6", "v[20:22]", 6, 16, (lane & 32) + n / 4 * 8 + (lane & 16) / 4 + n % 4, lane % 16)
#endif
