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

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn ptxas_sees_neither_four_halves_in_a_pair_nor_the_maximum_of_a_value_and_itself() {
    let hidden = |body: &str| {
        let store = "v_lshlrev_b32 v9, 3, v0\n global_store_dwordx2 v9, v[1:2], s[0:1]";
        text_for("gfx1030", &format!("v_mov_b32 v2, v0\n {body}\n {store}")).matches("xor.b").count()
    };
    assert_eq!(hidden("v_cvt_f16_f32 v1, v0\n v_cvt_f16_f32 v3, s2\n v_lshl_or_b32 v1, v3, 16, v1"), 1);
    assert_eq!(hidden("v_lshl_or_b32 v1, v0, 16, s2"), 0);
    assert_eq!(hidden("v_max_f32 v1, v0, v0"), 1);
    assert_eq!(hidden("v_max_f32 v1, v0, v0\n v_min_f32 v1, s2, v1"), 0);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_threads_two_lanes_compare_addresses_only_where_a_loaded_value_may_be_taken_as_uniform() {
    let compares = |mark: &str, then: &str| {
        let load = format!("v_mul_lo_u32 v2, v0, s2\n global_load_dword v1, v2, s[0:1] {mark}\n s_waitcnt 0");
        text_for("gfx942", &format!("{load}\n {then}\n {STORE}")).matches("setp.eq.u64").count()
    };
    let branch = "v_cmp_eq_u32 vcc, 7, v1\n s_cbranch_vccnz 1f\n s_endpgm\n 1:";
    assert_eq!([compares("", ""), compares("sc1", ""), compares("", branch)], [0, 1, 1]);
}
