//! Accesses whose lanes cover a run of memory, which native code may leave unsorted or send past the cache.

use lazyhip_cpu::NativeMode;
use lazyhip_isa::WaveSize;

use crate::device::{Device, devices, disagreement, launch, run};
use crate::llvm;

/// Each is done to every word of a lane. `D` is that word, and `A` and `B` are those of two loads.
const ARITHMETIC: [&str; 7] = [
    "v_mov_b32 D, B",
    "v_add_f32 D, A, B",
    "v_fma_f32 D, A, s12, -B\nv_max_f32 D, 0, D",
    "v_lshrrev_b32 D, 3, A\nv_mad_u32_u24 D, D, B, 5",
    "v_cmp_lt_u32 vcc_lo, A, B\nv_cndmask_b32 D, A, B, vcc_lo",
    // These differ from lane to lane, so the lanes have to be in order.
    "v_add_nc_u32 D, A, v0",
    "s_mov_b64 vcc, 0x1234\nv_cndmask_b32 D, A, B, vcc_lo",
];

#[test]
#[ignore = "needs llvm-19"]
fn the_same_arithmetic_on_each_word_gives_the_bits_of_the_baseline() {
    for (words, arithmetic) in (2..=4).flat_map(|words| ARITHMETIC.map(|arithmetic| (words, arithmetic))) {
        let of_word = |word: u32| {
            let registers = [("D", 10), ("A", 20), ("B", 30)];
            registers.iter().fold(format!("{arithmetic}\n"), |text, (name, first)| {
                text.replace(name, &format!("v{}", first + word))
            })
        };
        let span = |first: u32| format!("v[{first}:{}]", first + words - 1);
        // A store to the loaded words comes before the one that takes them.
        let code = llvm::assemble(&format!(
            "s_load_dwordx4 s[8:11], s[4:5], 0\ns_mov_b32 s12, 1.5\nv_mul_lo_u32 v1, v0, {}
            global_load_dwordx{words} {}, v1, s[8:9]\nglobal_load_dwordx{words} {}, v1, s[8:9] offset:36
            global_store_dword v1, v0, s[8:9]\n{}global_store_dwordx{words} v1, {}, s[10:11]\ns_endpgm",
            4 * words,
            span(20),
            span(30),
            (0..words).map(of_word).collect::<String>(),
            span(10),
        ));
        for wave_size in [WaveSize::Wave32, WaveSize::Wave64] {
            let results = |device: Device| {
                let device = Device { wave_size, ..device };
                let (kernel, results) = (device.kernel_of(&code), device.zeros(256));
                for round in 0..3u32 {
                    let data =
                        device.buffer((0..300u32).map(|index| (index + round).wrapping_mul(0x9e37_79b9)));
                    run(&kernel, launch(1, wave_size.lanes() as u32, &[data.address(), results.address()]))
                        .unwrap();
                }
                Some(results.words())
            };
            let all: Vec<_> = devices().map(results).collect();
            assert_eq!(disagreement(&all), None, "{words} words, {wave_size:?}: {arithmetic}");
        }
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_launch_that_is_too_large_for_the_cache_stores_at_any_alignment() {
    const THREADS: u32 = 4 << 20;
    let code = llvm::assemble(
        "s_load_dwordx2 s[8:9], s[4:5], 0\nv_lshl_add_u32 v0, s6, 8, v0\nv_lshlrev_b32 v1, 2, v0
        global_store_dword v1, v0, s[8:9]\ns_endpgm",
    );
    for device in devices().filter(|device| device.native == NativeMode::Always) {
        let (kernel, words) = (device.kernel_of(&code), device.zeros(THREADS as usize + 64));
        let aligned = (words.address().wrapping_neg() % 64 / 4) as usize;
        for first in [aligned, aligned + 1, aligned + 8] {
            run(&kernel, launch(THREADS / 256, 256, &[words.address() + 4 * first as u64])).unwrap();
            assert!(words.words()[first..][..THREADS as usize].iter().copied().eq(0..THREADS), "{first}");
        }
    }
}
