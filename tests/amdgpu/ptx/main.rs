//! The translator to PTX. `tests/kernels` has ptxas judge its output, and the GPU suite runs it.

#[path = "../executor/llvm.rs"]
#[allow(dead_code, reason = "only the assembler is used here")]
mod llvm;
mod matrices;
mod ordering;
mod stages;
mod targets;

use lazyhip_object::code_object::CodeObject;
use lazyhip_ptx::{self as ptx, Bounds, Options, Translation, Untranslatable};
use lazyhip_test_support::{Run, compilers, output_folder};

/// A kernel `k` with a pointer in `s[0:1]`, words in `s2` and `s3`, the dispatch packet's address in
/// `s[20:21]`, its block's number in `s22` and its thread's in `v0`.
fn kernel(body: &str) -> CodeObject {
    kernel_with(body, "")
}

/// With more `directives` in its descriptor.
fn kernel_with(body: &str, directives: &str) -> CodeObject {
    kernel_for("gfx1030", body, directives)
}

fn kernel_for(target: &str, body: &str, directives: &str) -> CodeObject {
    let body =
        format!("s_mov_b64 s[20:21], s[0:1]\n s_mov_b32 s22, s4\n s_load_dwordx4 s[0:3], s[2:3], 0\n {body}");
    let accumulators = if matches!(target, "gfx90a" | "gfx942") { ".amdhsa_accum_offset 16" } else { "" };
    let directives = format!(".amdhsa_user_sgpr_dispatch_ptr 1\n {accumulators}\n {directives}");
    CodeObject::parse(llvm::code_object_for(target, &body, &directives, "")).unwrap()
}

fn text_for(target: &str, body: &str) -> String {
    translate(&kernel_for(target, body, "")).unwrap().text
}

fn translate(object: &CodeObject) -> Result<Translation, Untranslatable> {
    ptx::translate(object, &object.kernels()[0], &Options::default())
}

#[test]
fn the_embedded_add_counts_on_its_pointers_and_keeps_its_loads_wide() {
    let object = CodeObject::parse(include_bytes!("../../../kernels/prebuilt/gfx1030.co").to_vec()).unwrap();
    let translate = |pointer_alignment| {
        let options = Options { pointer_alignment, ..Options::default() };
        ptx::translate(&object, object.kernel("lazyhip_add").unwrap(), &options).unwrap()
    };
    let (aligned, unaligned) = (translate(16), translate(1));
    assert_eq!(aligned.pointers, [0, 8, 16]);
    assert!(aligned.text.contains("ld.global.v4.b32"));
    assert!(!aligned.text.contains("st.global.u8") && unaligned.text.contains("st.global.u8"));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn an_unsupported_instruction_is_named() {
    let object = kernel("image_load v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D");
    let Err(reason @ Untranslatable::Unrunnable(_)) = translate(&object) else {
        panic!("it was translated");
    };
    assert!(reason.to_string().contains("image_load"), "{reason}");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_large_function_is_translated_once() {
    let object = kernel(
        "s_call_b64 s[30:31], large\n s_call_b64 s[30:31], large\n s_call_b64 s[30:31], large
        global_store_dword v0, v0, s[0:1]\n s_endpgm
        large:\n .rept 2500\n v_fma_f32 v0, v0, v0, v0\n .endr\n s_setpc_b64 s[30:31]",
    );
    assert_eq!(translate(&object).unwrap().text.matches("fma.rn").count(), 2500);
}

#[test]
#[ignore = "needs llvm-19 and lld-19, and ptxas"]
fn arithmetic_that_a_large_kernel_repeats_becomes_one_function_however_it_is_scheduled() {
    let [first, second] =
        ["v_fma_f32 v1, v1, v0, 1.0\n", "v_fma_f32 v2, v2, v2, v0\n"].map(|step| step.repeat(25));
    let text = |copies: usize| {
        let copy = |steps: [&str; 2]| {
            let load = "ds_read2_b32 v[1:2], v0 offset1:1\n s_waitcnt lgkmcnt(0)";
            format!(
                "{load}\n v_readfirstlane_b32 s3, v1\n s_cmp_eq_u32 s3, 0\n s_cbranch_scc1 1f\n {}\n 1: ds_write2_b32 v0, v1, v2 offset1:1\n",
                steps.concat()
            )
        };
        let object = kernel(&(copy([&first, &second]) + &copy([&second, &first])).repeat(copies / 2));
        ptx::preamble(object.kernels(), &Options::default()) + &translate(&object).unwrap().text
    };
    let count = |text: &str| [".func", "call ", "fma.rn"].map(|word| text.matches(word).count());
    assert_eq!(count(&text(10)), [0, 0, 500]);
    let (large, file) = (text(200), output_folder("outlined").join("module.ptx"));
    assert_eq!(count(&large), [1, 200, 50]);
    std::fs::write(&file, large).unwrap();
    compilers::ptxas("sm_90").args(["--warning-as-error", "-o", "/dev/null"]).arg(file).succeed();
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_kernel_of_too_many_blocks_is_refused() {
    let object = kernel(".rept 50001\n s_cbranch_scc1 0\n .endr");
    let outcome = translate(&object);
    assert_eq!(outcome.err(), Some(Untranslatable::TooLarge));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn kernels_of_one_name_share_a_module() {
    let (object, mut text) = (kernel(""), Vec::new());
    assert!(
        ptx::write_module(&mut text, &[(&object, &object.kernels()[0]); 2], &Options::default())
            .unwrap()
            .is_empty()
    );
    insta::assert_snapshot!(String::from_utf8(text).unwrap());
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn kernels_that_poll_a_given_address_or_the_clock_may_spin() {
    let may_spin = |before: &str, body: &str| {
        let object = kernel(&format!(
            "v_mov_b32 v1, 0\n v_mov_b32 v2, 1\n v_mov_b32 v3, 0\n {before}\n again: {body}
             v_cmp_eq_u32 vcc_lo, 0, v4\n s_cbranch_vccnz again"
        ));
        translate(&object).unwrap().may_spin
    };
    let (poll, swap) =
        ("global_load_dword v4, v1, s[0:1] glc dlc", "global_atomic_cmpswap v4, v1, v[2:3], s[0:1] glc");
    assert!(may_spin("", poll) && may_spin("v_lshlrev_b32 v1, 2, v0", poll) && may_spin("", swap));
    assert!(may_spin("", "s_memrealtime s[8:9]\n v_mov_b32 v4, s8"));
    let in_some_lanes = "global_load_dword v1, v1, s[0:1]\n v_cmpx_eq_u32 0, v1\n v_mov_b32 v1, s2";
    assert!(may_spin(in_some_lanes, &format!("s_xor_b32 exec_lo, exec_lo, s3\n {poll}")));
    assert!(!may_spin(poll, "v_add_nc_u32 v4, 1, v4"));
    assert!(!may_spin("global_load_dword v1, v1, s[0:1]", poll));
    assert!(!may_spin("", &format!("{swap}\n v_mov_b32 v3, v4")));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn bfe_is_kept_for_fields_whose_place_and_length_are_constant() {
    let has_bfe = |extraction: &str| {
        let object = kernel(&format!("{extraction}\n global_store_dword v0, v1, s[0:1]"));
        translate(&object).unwrap().text.contains("bfe.")
    };
    assert!(has_bfe("v_bfe_i32 v1, v0, 3, 2"));
    for varying in ["v_bfe_u32 v1, s2, v0, 2", "v_bfe_i32 v1, s2, 3, v0", "v_mbcnt_lo_u32_b32 v1, s2, 0"] {
        assert!(!has_bfe(varying), "{varying}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn recursion_gets_a_checked_stack_however_its_functions_are_shared() {
    let has_spare_stack = |from_kernel: &[&str], length: u32, from_second: &[&str]| {
        let calls = |callees: &[&str]| -> String {
            callees.iter().map(|name| format!("s_cbranch_scc1 1\n s_call_b64 s[30:31], {name}\n")).collect()
        };
        let work =
            format!(".rept {length}\n v_add_nc_u32 v1, v1, v0\n .endr\n scratch_store_dword v0, v1, off");
        let [in_kernel, in_first, in_second] = [from_kernel, &["second"], from_second].map(calls);
        let object = kernel(&format!(
            "s_cmp_eq_u32 s2, 0\n {in_kernel} s_endpgm
             first: {work}\n s_cmp_eq_u32 s3, 0\n {in_first} s_setpc_b64 s[30:31]
             second: {work}\n s_cmp_eq_u32 s22, 0\n {in_second} s_setpc_b64 s[30:31]"
        ));
        let text = translate(&object).unwrap().text;
        text.contains("private_memory[12304]")
    };
    // Long functions that the kernel calls twice are shared before either is seen to call the other.
    for (calls, length) in [(&["first"][..], 1), (&["first", "first", "second", "second"], 2100)] {
        assert!(has_spare_stack(calls, length, &["first"]), "{calls:?}");
        assert!(!has_spare_stack(calls, length, &[]), "{calls:?}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_call_through_a_pointer_gets_a_checked_stack_of_the_size_asked_for() {
    let object = kernel(
        "s_swappc_b64 s[30:31], s[0:1]\n s_endpgm
         .type callee,@function\n callee: scratch_store_dword v0, v0, off\n s_setpc_b64 s[30:31]",
    );
    // There is a margin after the limit, and CUDA's own limit comes before the largest.
    for (stack_bytes, limit) in [(32 << 10, 32 << 10), (u32::MAX, 500 << 10)] {
        let options = Options { stack_bytes, ..Options::default() };
        let Translation { text, has_dynamic_stack, .. } =
            ptx::translate(&object, &object.kernels()[0], &options).unwrap();
        assert!(has_dynamic_stack && text.contains(&format!("private_memory[{}]", limit + 4112)), "{text}");
        assert!(
            text.lines().any(|line| line.contains("setp.gt.s32") && line.ends_with(&format!("{limit:#x};")))
        );
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_translation_names_only_the_bounds_that_have_spared_it_a_check() {
    let object = kernel("v_lshlrev_b32 v1, 2, v0\n ds_write_b32 v1, v0");
    let outcome = |threads: u32, shared_bytes: u32| {
        let options =
            Options { bounds: Some(Bounds { block: [threads, 1, 1], shared_bytes }), ..Options::default() };
        let Translation { text, bounds, .. } =
            ptx::translate(&object, &object.kernels()[0], &options).unwrap();
        (text.contains("%dynamic_smem_size"), bounds)
    };
    assert_eq!(outcome(128, 4096), (false, Some(Bounds { block: [128, 1, 1], shared_bytes: 512 })));
    assert_eq!(outcome(129, 512), (true, None));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn only_shared_accesses_that_may_be_outside_are_checked() {
    let is_checked = |offset: u32| {
        let body = format!("v_and_b32 v1, 0xfc, v0\n ds_write_b32 v1, v0 offset:{offset}");
        let object = kernel_with(&body, ".amdhsa_group_segment_fixed_size 256");
        translate(&object).unwrap().text.contains("%dynamic_smem_size")
    };
    assert_eq!([0, 256, 260].map(is_checked), [false, false, true]);
}
