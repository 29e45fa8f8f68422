//! What each stage makes of a few instructions. `INSTA_UPDATE=always` rewrites the snapshots.

use lazyhip_ptx::{self as ptx, Options};

/// The graph before and after `stage`, or for `emit` the text after it.
fn effect(stage: &str, body: &str) -> String {
    let (object, mut graphs) = (super::kernel(body), vec![("start".to_owned(), String::new())]);
    let mut watch =
        |name: &str, graph: &dyn std::fmt::Display| graphs.push((name.to_owned(), graph.to_string()));
    let translation =
        ptx::translate_with_observer(&object, &object.kernels()[0], &Options::default(), &mut watch);
    graphs.push(("emit".to_owned(), translation.unwrap().text));
    let [(_, before), (_, after)] = graphs.array_windows().find(|[_, (name, _)]| name == stage).unwrap();
    if before == after {
        format!("-- unchanged\n{after}")
    } else {
        format!("-- before\n{before}-- after\n{after}")
    }
}

macro_rules! snapshots {
    ($($stage:ident $name:ident $body:literal)*) => {$(
        #[test]
        #[ignore = "needs llvm-19 and lld-19"]
        fn $name() {
            insta::with_settings!({omit_expression => true}, {
                insta::assert_snapshot!(effect(stringify!($stage), $body));
            });
        }
    )*};
}

snapshots! {
    lift a_function_is_copied_for_each_call "
        s_call_b64 s[30:31], twice
        s_call_b64 s[30:31], twice
        global_store_dword v0, v0, s[0:1]
        s_endpgm
        twice: v_add_nc_u32 v0, v0, v0
        s_setpc_b64 s[30:31]"

    lift a_loop_with_two_entries_gets_one "
        s_cmp_eq_u32 s3, 0
        s_cbranch_scc1 second
        first: s_add_i32 s2, s2, 1
        second: s_add_i32 s2, s2, 2
        s_cmp_lt_u32 s2, 99
        s_cbranch_scc1 first"

    emit an_atomic_that_is_never_in_range_gives_zero "
        s_mov_b64 s[4:5], 0
        s_mov_b64 s[6:7], 0
        v_add_nc_u32 v1, 7, v0
        buffer_atomic_swap v1, v0, s[4:7], 0 offen glc
        ds_write_b32 v0, v1"

    spills only_a_lane_that_is_known_on_every_path_is_forwarded "
        v_writelane_b32 v1, s2, 3
        v_writelane_b32 v2, s2, 3
        s_cmp_eq_u32 s3, 0
        s_cbranch_scc1 join
        v_writelane_b32 v1, s3, 3
        v_writelane_b32 v1, s2, 4
        v_mov_b32 v2, v0
        join: v_readlane_b32 s4, v1, 3
        v_readlane_b32 s5, v2, 3
        v_add_nc_u32 v1, s4, s5
        global_store_dword v0, v1, s[0:1]"

    liveness only_the_register_that_is_read_after_a_loop_is_kept_in_idle_lanes "
        v_mov_b32 v1, 1
        v_mov_b32 v2, 2
        s_mov_b32 s4, 0
        again: v_add_nc_u32 v1, v1, v0
        v_add_nc_u32 v2, v2, v1
        ds_write_b32 v0, v1
        v_cmp_le_u32 vcc_lo, s2, v1
        s_or_b32 s4, vcc_lo, s4
        s_andn2_b32 exec_lo, exec_lo, s4
        s_cbranch_execnz again
        s_or_b32 exec_lo, exec_lo, s4
        global_store_dword v0, v2, s[0:1]"

    masks exec_is_seen_to_be_restored "
        v_cmp_gt_u32 vcc_lo, s2, v0
        s_and_saveexec_b32 s4, vcc_lo
        v_cmp_ne_u32 vcc_lo, 5, v0
        s_and_saveexec_b32 s5, vcc_lo
        v_add_nc_u32 v0, 1, v0
        s_xor_b32 exec_lo, exec_lo, s5
        v_add_nc_u32 v0, 2, v0
        s_or_b32 exec_lo, exec_lo, s4
        global_store_dword v0, v0, s[0:1]"

    fences only_the_fence_for_the_device_stays "
        ds_write_b32 v0, v0
        s_waitcnt_vscnt null, 0
        s_barrier
        s_waitcnt_vscnt null, 0
        buffer_gl0_inv
        global_store_dword v0, v0, s[0:1] offset:4
        s_waitcnt_vscnt null, 0
        buffer_gl0_inv
        buffer_gl1_inv"

    votes a_scalar_comes_back_from_the_vector_unit "
        v_cvt_f32_u32 v1, s2
        v_readfirstlane_b32 s4, v1
        v_cmp_gt_f32 vcc_lo, 1.0, v1
        s_cbranch_vccz done
        v_mov_b32 v1, s4
        global_store_dword v0, v1, s[0:1]
        done:"

    diverge threads_leave_a_loop_one_by_one "
        s_mov_b32 s4, 0
        again: v_add_nc_u32 v0, 3, v0
        v_cmp_le_u32 vcc_lo, s2, v0
        s_or_b32 s4, vcc_lo, s4
        s_andn2_b32 exec_lo, exec_lo, s4
        s_cbranch_execnz again
        s_or_b32 exec_lo, exec_lo, s4
        global_store_dword v0, v0, s[0:1]"

    diverge lanes_that_talk_through_shared_memory_stay_in_step "
        v_cmpx_gt_u32 s2, v0
        s_cbranch_execz done
        ds_write_b32 v0, v0
        ds_read_b32 v1, v0 offset:4
        global_store_dword v0, v1, s[0:1]
        done:"

    diverge a_number_that_shares_its_register_with_a_mask_keeps_the_wave_together "
        v_cmp_gt_u32 s4, s2, v0
        s_mov_b32 exec_lo, s4
        s_cbranch_execz done
        s_mov_b32 s4, s2
        done: v_mov_b32 v1, s4
        global_store_dword v0, v1, s[0:1]"

    hints hints_and_undefined_values_go "
        v_cmpx_gt_u32 s2, v0
        v_cmp_gt_u32 vcc_lo, 7, v0
        v_cndmask_b32 v1, 1, v0, vcc_lo
        global_store_dwordx2 v0, v[1:2], s[0:1]"

    pairs a_pointer_steps_through_a_loop "
        v_mov_b32 v2, s0
        v_mov_b32 v3, s1
        again: global_store_dword v[2:3], v0, off
        v_add_co_u32 v2, vcc_lo, v2, 4
        v_add_co_ci_u32 v3, vcc_lo, 0, v3, vcc_lo
        s_add_i32 s2, s2, -1
        s_cmp_lg_u32 s2, 0
        s_cbranch_scc1 again"

    full_workgroups the_last_block_is_as_large_as_the_rest "
        s_load_dwordx4 s[4:7], s[20:21], 0
        s_and_b32 s5, s5, 0xffff
        s_mul_i32 s4, s22, s5
        s_sub_i32 s4, s7, s4
        s_min_u32 s4, s4, s5
        v_mov_b32 v1, s4
        global_store_dword v0, v1, s[0:1]"

    division ten_instructions_become_one "
        v_div_scale_f32 v1, null, s2, s2, v0
        v_div_scale_f32 v4, vcc_lo, v0, s2, v0
        v_rcp_f32 v2, v1
        v_fma_f32 v3, -v1, v2, 1.0
        v_fmac_f32 v2, v3, v2
        v_mul_f32 v3, v4, v2
        v_fma_f32 v5, -v1, v3, v4
        v_fmac_f32 v3, v5, v2
        v_fma_f32 v1, -v1, v3, v4
        v_div_fmas_f32 v1, v1, v2, v3
        v_div_fixup_f32 v1, v1, s2, v0
        global_store_dword v0, v1, s[0:1]"

    expand a_constant_class_is_a_range_of_bits "
        v_cmp_class_f32 vcc_lo, v0, 3
        v_fract_f32 v1, v0
        v_cndmask_b32 v1, v1, v0, vcc_lo
        global_store_dword v0, v1, s[0:1]"

    bits alignment_is_proved_and_masks_are_dropped "
        v_mul_u32_u24 v1, 16, v0
        global_load_dwordx4 v[4:7], v1, s[0:1]
        global_store_dwordx4 v1, v[4:7], s[0:1] offset:4
        global_store_dword v0, v4, s[0:1]"

    shared_bounds loads_are_led_to_zeros_and_stores_are_guarded "
        ds_read_b32 v1, v0 offset:4
        ds_write_b32 v0, v1 offset:8"

    warp_order a_poll_waits_for_a_write "
        ds_write_b32 v0, v0
        again: ds_read_b32 v1, v0 offset:4
        v_cmp_eq_u32 vcc_lo, 0, v1
        s_cbranch_vccnz again"

    emit an_access_is_tested_for_what_is_not_proved "
        v_lshlrev_b32 v1, 2, v0
        global_load_dwordx4 v[4:7], v1, s[0:1]
        global_store_dwordx2 v0, v[4:5], s[0:1]"
}
