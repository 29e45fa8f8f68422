// A matrix instruction as a plain product: three loops, which look each element up where AMD's documents put it.
#pragma once

#include "layouts.h"

inline bool has_tensor_cores() {
    hipDeviceProp_t properties;
    OK(hipGetDeviceProperties(&properties, 0));
    return !strstr(properties.name, "CPU");
}

class ProductModel {
public:
    static constexpr int WAVES = 2 * THREADS_PER_BLOCK / WAVE_LANES;

    ProductModel(const Instruction& instruction, Shape shape, Format a, Format b, Format sums)
        : instruction(instruction), shape(shape), formats{sums, on_target(a), on_target(b), sums},
          before(instruction, WAVES * WAVE_LANES), addend(shape.is_sparse ? D : C) {}

    void check() {
        for (wave = 0; wave < WAVES; wave++) fill();
        Registers after = before.run();
        for (wave = 0; wave < WAVES; wave++)
            for (int block = 0; block < shape.blocks; block++)
                for (int i = 0; i < shape.size; i++)
                    for (int j = 0; j < shape.size; j++) {
                        const Place place = of_sum(block, i, j);
                        const auto [least, most] = sum(block, i, j);
                        after.expect_between(before, wave * WAVE_LANES + place.lane, place.bit, formats[D], least, most);
                    }
        after.conclude(before);
    }

private:
    /// The last wave keeps its noise, with NaNs, infinities and denormals. The one before it has small factors.
    void fill() {
        for (int lane = 0; lane < WAVE_LANES; lane++) {
            const int thread = wave * WAVE_LANES + lane;
            for (Operand operand : {A, B, addend}) {
                const Format format = formats[operand];
                const int owner = target() == GFX11 && operand != addend ? thread - lane / 16 * 16 : thread;
                for (int bit = 0; bit < 32 * instruction.words[operand]; bit += format.bits) {
                    u64 code = format.random_code(owner << 12 | operand << 10 | bit, wave != WAVES - 1);
                    if (wave == WAVES - 2 && !format.is_integer() && operand != B) code &= format.sign() | ((2ull << format.mantissa_bits) - 1);
                    // Sums near the ends of their range show whether they wrap or saturate.
                    if (wave % 2 && format.bits == 32 && format.is_integer()) code = 0x80000000u + short(code) / 256;
                    before.set(thread, operand, bit, format.bits, code);
                }
            }
            for (int bit = 0; bit < 32 && shape.is_sparse; bit += 4) {
                const int ascending[] = {0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110};
                before.set(thread, FIRST_WORD, bit, 4, ascending[noise(thread * 32 + bit) % 6]);
            }
            for (Operand scales : {FIRST_WORD, SECOND_WORD})
                for (int bit = 0; bit < 32 && instruction.has("_scale_") && wave != WAVES - 1; bit += 8)
                    before.set(thread, scales, bit, 8, 120 + noise(thread * 256 + scales * 32 + bit) % 16);
        }
    }

    u64 code(Operand operand, Place place, int bits) const { return before.get(wave * WAVE_LANES + place.lane, operand, place.bit, bits); }

    Place of_sum(int block, int i, int j) const {
        return sum_place(shape, formats[D].bits, instruction.flag("op_sel", 2), block, i, j);
    }

    double element(Operand operand, Place place) const {
        const Format format = formats[operand];
        const bool is_factor = operand != addend;
        double value = format.value(code(operand, place, format.bits));
        if (format.is_integer()) return value;
        if (is_factor && is_xf32 && !isnan(value)) value = format.value(code(operand, place, 32) >> 13 << 13);
        if (flushes) value = format.flushed(value);
        if (operand == D) return value;
        if (!is_factor && negated_high[2]) value = fabs(value);
        return (is_factor && format.bits == 16 && place.bit % 32 ? negated_high : negated)[operand - A] ? -value : value;
    }

    double scale(int factor, int across, int k) const {
        if (!is_scaled) return 1;
        return power_of_two(code(Operand(FIRST_WORD + factor), {k / 32 * shape.size + across, 8 * scale_bytes[factor]}, 8));
    }

    /// The least and the most that a sum may be. They differ only on tensor cores, which truncate as they add.
    std::pair<double, double> sum(int block, int i, int j) const {
        const int a_bits = formats[A].bits, a_block = shape.is_sparse || chooses_formats ? 0 : (block >> cbsz << cbsz) + abid;
        double total = has_constant ? (formats[D].is_integer() ? -3 : -2) : element(addend, of_sum(block, i, j));
        double magnitude = fabs(total);
        for (int term = 0; term < shape.depth >> shape.is_sparse; term++) {
            int k = term;
            Place in_a;
            if (shape.is_sparse) {
                in_a = sparse_pair(shape, a_bits, i, k = term / 2 * 4);
                in_a.bit += term % 2 * a_bits;
                k += code(FIRST_WORD, {in_a.lane, sparse_positions(shape, a_bits, position_set, k) + term % 2 * 2}, 2);
            } else {
                in_a = factor_place(shape, a_bits, a_block, i, k);
            }
            Place in_b = factor_place(shape, formats[B].bits, block, j, k);
            in_b.lane = by_blgp(chooses_formats ? 0 : blgp, in_b.lane);
            const double a = element(A, in_a) * scale(0, i, k), b = element(B, in_b) * scale(1, j, k);
            total = formats[D].bits == 64 || formats[D].is_integer() || is_scaled || may_truncate ? fma(a, b, total) : fmaf(a, b, total);
            magnitude += fabs(a * b);
        }
        if (!may_truncate || !isfinite(total)) return {finished(total), finished(total)};
        // A partial sum may overflow or not, by the order of the terms.
        if (magnitude > 0x1p127) return {-INFINITY, INFINITY};
        const double slack = shape.depth * (magnitude * 0x1p-23 + 0x1p-149);
        return {finished(total - slack), finished(total + slack)};
    }

    double finished(double total) const {
        if (formats[D].is_integer()) return saturates ? std::clamp(total, -0x1p31, 0x1p31 - 1) : I32.value(u32((long long)total));
        const double largest = formats[D].magnitude(formats[D].largest());
        if (saturates && fabs(total) > largest) return copysign(largest, total);
        return flushes ? F32.flushed(total) : formats[D].rounded(total);
    }

    const Instruction& instruction;
    const Shape shape;
    const Format formats[4];
    Registers before;
    const Operand addend;
    int wave = 0;

    const int cbsz = instruction.number("cbsz:"), abid = instruction.number("abid:"), blgp = instruction.number("blgp:");
    const int position_set = instruction.number("index_key:") + (cbsz ? 0 : abid);
    const bool chooses_formats = instruction.has("f8f6f4"), is_scaled = instruction.has("_scale_"), is_xf32 = instruction.has("xf32");
    const bool saturates = instruction.has("clamp") || instruction.has("s_setreg");
    const bool may_truncate = has_tensor_cores() && !formats[D].is_integer() && formats[D].bits < 64 && (formats[A].bits < 32 || is_xf32) &&
                              shape.blocks == 1 && !shape.is_sparse && !is_scaled;
    const bool has_constant = instruction.has("%2, -"), flushes = target() == GFX90A && formats[A].bits == 16;
    const char* const neg = instruction.has("neg:") ? "neg" : "neg_lo";
    const bool negated[3] = {instruction.flag(neg, 0), instruction.flag(neg, 1), instruction.flag(neg, 2)};
    const bool negated_high[3] = {instruction.flag("neg_hi", 0), instruction.flag("neg_hi", 1), instruction.flag("neg_hi", 2)};
    const int scale_bytes[2] = {instruction.flag("op_sel", 0) + 2 * instruction.flag("op_sel_hi", 0),
                                instruction.flag("op_sel", 1) + 2 * instruction.flag("op_sel_hi", 1)};
};

inline void check_product(const Instruction& instruction, Shape shape, Format a, Format b, Format sums) {
    ProductModel(instruction, shape, a, b, sums).check();
}
