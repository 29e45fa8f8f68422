// Runs one instruction on registers that the host has filled. In its text, %0 to %3 are D, A, B and C, each of a given
// number of words, and %4 and %5 are single words.
#pragma once

#include <functional>

#include "numbers.h"

enum Target : u32 { GFX908 = 1, GFX90A = 2, GFX942 = 4, GFX950 = 8, GFX9_4 = GFX942 | GFX950, GFX11 = 16, GFX12 = 32 };

#if defined(__gfx908__)
#define COMPILED_FOR GFX908
#elif defined(__gfx90a__)
#define COMPILED_FOR GFX90A
#elif defined(__gfx942__)
#define COMPILED_FOR GFX942
#elif defined(__gfx950__)
#define COMPILED_FOR GFX950
#elif defined(__GFX11__)
#define COMPILED_FOR GFX11
#elif defined(__GFX12__)
#define COMPILED_FOR GFX12
#else
#define COMPILED_FOR 0
#endif

__global__ void tell_target(u32* target) { *target = COMPILED_FOR; }

/// The host's code is shared between targets, so it asks.
inline u32 target() {
    static const u32 answer = [] {
        Buffer<u32> word(1);
        tell_target<<<1, 1>>>(word);
        return word.read()[0];
    }();
    return answer;
}

inline Format on_target(Format format) { return target() == GFX942 ? without_negative_zero(format) : format; }

enum Operand { D, A, B, C, FIRST_WORD, SECOND_WORD };

constexpr int THREADS_PER_BLOCK = 256;
/// This wave branches around the instruction, and so must keep its D while its neighbours change theirs.
constexpr int IDLE_WAVE = 2;

template <int count> struct Words {
    using Vector = u32 __attribute__((ext_vector_type(count)));
    std::conditional_t<count == 1, u32, Vector> words;

    __device__ explicit Words(const u32* from) { __builtin_memcpy(&words, from, 4 * count); }
    __device__ void store(u32* to) const { __builtin_memcpy(to, &words, 4 * count); }
};

struct Instruction {
    const char* text;
    void (*kernel)(u32*);
    int words[4];

    /// The number after `name` in the text, or 0.
    int number(const char* name) const {
        const char* found = strstr(text, name);
        return found ? atoi(found + strlen(name)) : 0;
    }

    /// Element `index` of a list such as `neg_lo:[1,0,1]`.
    bool flag(const char* name, int index, bool otherwise = false) const {
        const char* found = strstr(text, (name + std::string(":[")).c_str());
        return found ? found[strlen(name) + 2 + 2 * index] == '1' : otherwise;
    }

    bool has(const char* part) const { return strstr(text, part); }
};

/// Each thread's operands, which start as noise.
class Registers {
public:
    Registers(const Instruction& instruction, int threads) : instruction(instruction), threads(threads) {
        for (int operand = D; operand <= SECOND_WORD; operand++)
            starts[operand + 1] = starts[operand] + (operand <= C ? instruction.words[operand] : 1);
        words.resize(threads * starts[6]);
        for (size_t at = 0; at < words.size(); at++) words[at] = noise(at);
    }

    u64 get(int thread, Operand operand, int first_bit, int bits) const {
        unsigned __int128 window = 0;
        memcpy(&window, &words[index(thread, operand, first_bit)], (first_bit % 32 + bits + 7) / 8);
        return u64(window >> first_bit % 32) << (64 - bits) >> (64 - bits);
    }

    void set(int thread, Operand operand, int first_bit, int bits, u64 code) {
        const auto change = (unsigned __int128)((code << (64 - bits) >> (64 - bits)) ^ get(thread, operand, first_bit, bits)) << first_bit % 32;
        for (int word = 0; 32 * word < first_bit % 32 + bits; word++) words[index(thread, operand, first_bit) + word] ^= u32(change >> 32 * word);
    }

    /// The registers after the instruction. A digest of them is printed, by which SIMD levels are compared.
    Registers run() const {
        Buffer<u32> buffer(words);
        instruction.kernel<<<threads / THREADS_PER_BLOCK, THREADS_PER_BLOCK>>>(buffer);
        Registers after = *this;
        after.words = buffer.read();
        u32 digest = 0;
        for (u32 word : after.words) digest = digest * 31 + word;
        printf("%08x %s\n", digest, instruction.text);
        return after;
    }

    /// Counts a failure unless an element of D is `expected`. It then puts back the bits of `before`.
    void expect(const Registers& before, int thread, int first_bit, Format format, double expected) {
        expect_between(before, thread, first_bit, format, expected, expected);
    }

    /// The same for a range. Only the range of all numbers also allows a NaN.
    void expect_between(const Registers& before, int thread, int first_bit, Format format, double least, double most) {
        if (thread / WAVE_LANES == IDLE_WAVE) return;
        const double got = format.value(get(thread, D, first_bit, format.bits));
        const bool is_right = least < most ? (least <= got && got <= most) || (isinf(least) && isinf(most)) : same(got, least) || same(got, most);
        if (!is_right && wrong++ < 3)
            fprintf(stderr, "%s: thread %d, bit %d: %a, not %a to %a\n", instruction.text, thread, first_bit, got, least, most);
        set(thread, D, first_bit, format.bits, before.get(thread, D, first_bit, format.bits));
    }

    /// After every element has been looked at: none was wrong, and nothing else has changed.
    void conclude(const Registers& before) const {
        expect_equal(wrong, 0, instruction.text, -1, __FILE__, __LINE__);
        expect_equal(words == before.words, true, instruction.text, -1, __FILE__, __LINE__);
    }

private:
    size_t index(int thread, Operand operand, int bit) const { return size_t(thread) * starts[6] + starts[operand] + bit / 32; }

    const Instruction& instruction;
    int threads, starts[7] = {}, wrong = 0;
    std::vector<u32> words;
};

struct Case {
    u32 targets;
    std::function<void()> check;
};

inline void check_all(const std::vector<Case>& cases) {
    CHECK(target() != 0);
    for (const Case& one : cases)
        if (one.targets & target()) one.check();
}

#define JOIN_(one, other) one##other
#define JOIN(one, other) JOIN_(one, other)

/// Adds a case to `list`. `file` is the constraint of D and C, and the rest is given to `check` after the instruction.
#define INSTRUCTION(...) NAMED_INSTRUCTION(JOIN(case_, __COUNTER__), __VA_ARGS__)
#define NAMED_INSTRUCTION(name, list, targets, text, file, d_words, a_words, b_words, c_words, check, ...)  \
    __global__ __launch_bounds__(THREADS_PER_BLOCK) void name(u32* all) {                                       \
        if constexpr (((targets) & COMPILED_FOR) != 0) {                                                    \
            u32* own = all + position() * (d_words + a_words + b_words + c_words + 2);                      \
            const u32 *sources = own + d_words, *last = sources + a_words + b_words + c_words;              \
            Words<d_words> d(own);                                                                          \
            const Words<a_words> a(sources);                                                                \
            const Words<b_words> b(sources + a_words);                                                      \
            const Words<c_words> c(last - c_words);                                                         \
            if (__builtin_amdgcn_readfirstlane(position()) / WAVE_LANES != IDLE_WAVE)                       \
                asm volatile(text : "+&" file(d.words) : "v"(a.words), "v"(b.words), file(c.words), "v"(last[0]), "v"(last[1])); \
            d.store(own);                                                                                   \
        }                                                                                                   \
    }                                                                                                       \
    static const bool JOIN(listed_, name) =                                                                 \
        (list.push_back({targets, [] { check({text, name, {d_words, a_words, b_words, c_words}}, __VA_ARGS__); }}), true);

/// Gives `MACRO` the end of a mnemonic and the two formats that it names, for each pair of 8-bit floats.
#define EACH_FP8(MACRO, ...)                                                          \
    MACRO("fp8_fp8", FP8, FP8, __VA_ARGS__) MACRO("fp8_bf8", FP8, BF8, __VA_ARGS__)   \
    MACRO("bf8_fp8", BF8, FP8, __VA_ARGS__) MACRO("bf8_bf8", BF8, BF8, __VA_ARGS__)
