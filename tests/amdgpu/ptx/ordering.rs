//! The order that the text keeps between accesses. `tests/kernels/programs/litmus.hip` tries it on a GPU.

use super::{kernel_for, translate};

const STORE: &str = "global_store_dword v1, v0, s[0:1]";
const LOAD: &str = "global_load_dword v2, v1, s[0:1] offset:4";
/// Makes the loaded value count, with a store that is too wide to be a flag.
const KEEP: &str = "global_store_dwordx4 v1, v[0:3], s[0:1]";
const WAIT: &str = "s_waitcnt_vscnt null, 0";
/// On gfx9 it waits for stores too.
const WAIT_FOR_LOADS: &str = "s_waitcnt vmcnt(0)";

/// The accesses of a kernel and what orders them. `v1` is an aligned offset.
fn outline_with(target: &str, body: &str, directives: &str) -> String {
    let object = kernel_for(target, &format!("v_lshlrev_b32 v1, 4, v0\n {body}"), directives);
    let text = translate(&object).unwrap().text;
    let name = |line: &str| {
        let instruction = line.split_whitespace().find(|word| !word.starts_with('@'))?;
        Some(match instruction.trim_end_matches(';') {
            "bar.warp.sync" if line.contains("0xffffffff") => "warp",
            "bar.warp.sync" => "subgroup",
            "bar.sync" => "block",
            "membar.sys" => "SYSTEM",
            "membar.gl" => "DEVICE",
            "membar.cta" => "BLOCK",
            "exit" => "loaded",
            "ld.param.b32" | "ld.param.b64" | "st.volatile.shared.v4.b32" => return None,
            other if other.contains(".nc") => "uncoherent",
            other => ["ld", "st", "atom"].into_iter().find(|&verb| other.split('.').next() == Some(verb))?,
        })
    };
    text.lines().filter_map(name).collect::<Vec<_>>().join(" ")
}

fn outline(instructions: &[&str]) -> String {
    outline_with("gfx1030", &instructions.join("\n"), "")
}

/// Of a wave of 64, in which each access is made twice.
fn outline_for(target: &str, instructions: &[&str]) -> String {
    outline_with(target, &instructions.join("\n"), "")
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_warp_syncs_between_any_two_accesses_but_reads() {
    let (atomic, shared) = ("global_atomic_add v1, v0, s[0:1]", "ds_write_b32 v1, v0");
    assert_eq!(outline(&[STORE, LOAD, KEEP]), "st warp ld warp st");
    assert_eq!(outline(&[STORE, STORE, atomic, atomic, shared]), "st warp st warp atom warp atom warp st");
    assert_eq!(outline(&[LOAD, "ds_read_b32 v3, v1", KEEP]), "ld ld warp st");
    assert_eq!(outline(&["s_load_dword s4, s[0:1], 0", "v_mov_b32 v2, s4", KEEP]), "ld warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn lanes_that_branch_sync_among_themselves_and_then_with_the_rest() {
    let (enter, leave) = ("v_cmpx_gt_u32 s2, v0\n s_cbranch_execz done", "done: s_mov_b32 exec_lo, -1");
    assert_eq!(outline(&[enter, STORE, STORE, leave, LOAD, KEEP]), "st subgroup st warp ld warp st");
    let repeat = "v_add_nc_u32 v0, 1, v0\n v_cmpx_gt_u32 s3, v0\n s_cbranch_execnz again";
    assert_eq!(outline(&[enter, "again:", STORE, repeat, leave]), "subgroup st");
    // A lane that has waited for a flag lets the others read.
    let poll = "again: ds_read_b32 v3, v1\n v_cmpx_eq_u32 0, v3\n s_cbranch_execnz again";
    assert_eq!(outline(&[enter, poll, leave, LOAD, KEEP]), "subgroup ld warp ld warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_wait_before_a_workgroup_barrier_is_kept_if_a_release_can_follow() {
    assert_eq!(outline(&[STORE, WAIT, "s_barrier", STORE]), "st warp SYSTEM warp block st");
    assert_eq!(outline(&[STORE, WAIT, "buffer_gl0_inv", STORE]), "st warp SYSTEM warp st");
    assert_eq!(outline(&[STORE, WAIT, "s_barrier", KEEP]), "st block st");
    assert_eq!(outline(&["ds_write_b32 v1, v0", WAIT, "s_barrier", STORE]), "st block st");
    // The wave that publishes may have come by another barrier.
    let writer =
        format!("s_cmp_eq_u32 s2, 0\n s_cbranch_scc1 other\n {STORE}\n {WAIT}\n s_barrier\n s_endpgm");
    assert!(outline(&[&writer, "other: s_barrier", STORE]).contains("SYSTEM"));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_possible_release_waits_for_the_loads_before_it() {
    assert_eq!(outline(&[LOAD, WAIT_FOR_LOADS, STORE, STORE, KEEP]), "ld warp loaded st warp st warp st");
    assert_eq!(outline(&[LOAD, WAIT_FOR_LOADS, "s_barrier", STORE, KEEP]), "ld loaded block st warp st");
    // The wave itself lets this store overtake the load.
    assert_eq!(outline(&[LOAD, STORE, WAIT_FOR_LOADS, KEEP]), "ld warp st warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn only_where_all_waves_meet_at_the_same_barriers_does_the_last_one_alone_wait_for_loads() {
    let skipping_by = |choice: &str| {
        let skip = "s_cmp_eq_u32 s4, 0\n s_cbranch_scc1 last\n s_barrier\n last: s_barrier";
        outline(&[LOAD, WAIT_FOR_LOADS, "s_barrier", choice, skip, STORE, KEEP])
    };
    assert_eq!(skipping_by("s_mov_b32 s4, s2"), "ld block block loaded block st warp st");
    assert_eq!(skipping_by("v_readfirstlane_b32 s4, v0"), "ld loaded block block block st warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn adjacent_loads_of_shared_memory_merge_unless_a_store_is_between_them() {
    let around =
        |between: &str| outline(&["ds_read_b32 v2, v1", between, "ds_read_b32 v3, v1 offset:4", KEEP]);
    assert_eq!(around(""), "ld warp st");
    assert_eq!(around("ds_write_b32 v1, v0 offset:4"), "ld warp st warp ld warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_plain_load_passes_a_store_to_shared_memory_but_not_one_to_global_memory() {
    let copy = |store: &str, load: &str| {
        outline(&[LOAD, WAIT_FOR_LOADS, store, load, WAIT_FOR_LOADS, "ds_write_b32 v1, v3 offset:4"])
    };
    let (to_shared, load) = ("ds_write_b32 v1, v2", "global_load_dword v3, v1, s[0:1]");
    assert_eq!(copy(to_shared, load), "ld ld warp st warp st");
    assert_eq!(copy(to_shared, &format!("{load} glc dlc")), "ld warp st warp ld warp st");
    assert_eq!(copy(KEEP, load), "ld warp st warp ld warp st");
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn in_cu_mode_the_order_of_accesses_that_may_be_atomic_is_a_fence_for_the_block() {
    let in_cu_mode = |first: &str, second: &str| {
        outline_with("gfx1030", &[first, second, KEEP].join("\n"), ".amdhsa_workgroup_processor_mode 0")
    };
    assert_eq!(
        in_cu_mode(LOAD, "global_load_dword v3, v1, s[0:1]"),
        "ld warp BLOCK warp ld warp BLOCK warp st"
    );
    let wide = "global_load_dwordx3 v[2:4], v1, s[0:1]";
    assert!(!in_cu_mode(wide, "").contains("BLOCK"));
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn on_gfx9_a_wait_is_a_release_only_between_a_write_and_a_signal() {
    let fences = |target: &str, instructions: &[&str]| {
        let outline = outline_for(target, instructions);
        ["DEVICE", "SYSTEM"].map(|fence| outline.matches(fence).count())
    };
    assert_eq!(fences("gfx906", &[KEEP, WAIT_FOR_LOADS, STORE]), [0, 1]);
    assert_eq!(fences("gfx906", &[KEEP, WAIT_FOR_LOADS, KEEP]), [0, 0]);
    assert_eq!(fences("gfx906", &[LOAD, WAIT_FOR_LOADS, STORE, KEEP]), [0, 0]);
    // Its release to the host writes the cache back.
    assert_eq!(fences("gfx90a", &[KEEP, WAIT_FOR_LOADS, STORE]), [1, 0]);
    assert_eq!(fences("gfx90a", &[KEEP, "buffer_wbl2", WAIT_FOR_LOADS, STORE]), [0, 1]);
    // Its atomic stores are marked.
    assert_eq!(fences("gfx942", &[KEEP, WAIT_FOR_LOADS, STORE]), [0, 0]);
    assert_eq!(
        fences("gfx942", &[KEEP, "buffer_wbl2 sc0 sc1", WAIT_FOR_LOADS, &format!("{STORE} sc0 sc1")])[1],
        1
    );
}
