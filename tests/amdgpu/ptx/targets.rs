//! What the targets after gfx10.3 bring: waves of 64, packed arithmetic and long displacements.

use super::{kernel_for, text_for, translate};

const STORE: &str = "v_lshlrev_b32 v9, 2, v0\n global_store_dword v9, v1, s[0:1]";

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn in_a_wave_of_64_a_thread_does_vector_work_twice_and_scalar_work_once() {
    let counts = |target: &str| {
        let text = text_for(target, &format!("s_brev_b32 s2, s2\n v_fma_f32 v1, v0, s2, v0\n {STORE}"));
        ["brev", "fma.rn"].map(|word| text.matches(word).count())
    };
    assert_eq!(["gfx1100", "gfx942"].map(counts), [[1, 1], [1, 2]]);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn packed_halves_dot_products_permutes_and_float_atomics_keep_their_form() {
    for (instruction, native) in [
        ("v_pk_fma_f16 v1, v0, s2, s3", "fma.rn.f16x2"),
        ("v_pk_add_f16 v1, v0, s2", "add.rn.f16x2"),
        ("v_dot4_u32_u8 v1, v0, s2, s3", "dp4a.u32.u32"),
        ("v_dot4_i32_iu8 v1, v0, s2, s3 neg_lo:[1,1,0]", "dp4a.s32.s32"),
        ("v_perm_b32 v1, v0, s3, 0x07020501", "prmt.b32"),
        ("v_lshlrev_b32 v2, 2, v0\n global_atomic_add_f32 v1, v2, v0, s[0:1] glc", ".add.f32"),
    ] {
        let text = text_for("gfx1100", &format!("{instruction}\n {STORE}"));
        assert_eq!(text.matches(native).count(), 1, "{instruction}\n{text}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_displacement_beyond_the_stacks_margin_enters_its_check() {
    let checked_against = |displacement: i32| {
        let body = format!(
            "s_swappc_b64 s[30:31], s[0:1]\n s_endpgm\n .type callee,@function
             callee: scratch_store_b32 v0, v0, off offset:{displacement}\n s_setpc_b64 s[30:31]"
        );
        let text = translate(&kernel_for("gfx1201", &body, "")).unwrap().text;
        let check = text.lines().find(|line| line.contains("setp.gt.s32")).expect("a check");
        let (_, limit) = check.trim_end_matches(';').rsplit_once("0x").unwrap();
        u32::from_str_radix(limit, 16).unwrap() as i32
    };
    assert_eq!(
        [0, 4092, 4100, 16384, -4092, -8192].map(checked_against),
        [8192, 8192, 4096, -8192, 8192, 16384]
    );
}
