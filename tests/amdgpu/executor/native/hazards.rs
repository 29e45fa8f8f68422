//! Programs that random loops are unlikely to hit upon, each aimed at one thing that the compiler has to get right.

use lazyhip_cpu::NativeMode;

use crate::device::{devices, launch, run};
use crate::llvm;

/// Runs `body` in one wave with each of `arguments` in turn as `s10`, and checks what it leaves in each lane's `v1`.
fn check(body: &str, arguments: &[u32], expected: impl Fn(u32, u32) -> u32) {
    let code = llvm::assemble(&format!(
        "s_load_dwordx4 s[8:11], s[4:5], 0\nv_lshlrev_b32 v9, 2, v0\n{body}\nglobal_store_dword v9, v1, s[8:9]\ns_endpgm"
    ));
    for device in devices() {
        let (kernel, results) = (device.kernel_of(&code), device.zeros(32));
        for &argument in arguments {
            let arguments = [results.address(), argument.into()];
            run(&kernel, launch(1, 32, &arguments)).unwrap();
            let expected: Vec<u32> = (0..32).map(|lane| expected(lane, argument)).collect();
            assert_eq!(results.words(), expected, "{:?}, {:?}, {argument}", device.level, device.native);
        }
        assert_eq!(kernel.native_operations() > 0, device.native == NativeMode::Always);
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn a_call_finds_its_target_in_the_registers_that_get_its_return_address() {
    let body =
        "s_getpc_b64 s[30:31]\n0: s_add_u32 s30, s30, 1f - 0b\ns_add_u32 s30, s30, s10\nv_mov_b32 v1, 0
        s_swappc_b64 s[30:31], s[30:31]\ns_call_b64 s[30:31], 1f\ns_branch 2f
        1: v_add_nc_u32 v1, 1, v1\nv_add_nc_u32 v1, v1, v0\ns_setpc_b64 s[30:31]\n2:";
    check(body, &[0, 0, 4, 0, 4], |lane, skipped| 2 * lane + 2 - skipped / 4);
}

#[test]
#[ignore = "needs llvm-19"]
#[expect(clippy::disallowed_methods, reason = "a test is never unloaded")]
fn a_long_chain_of_operations_does_not_exhaust_the_stack() {
    let body = "v_and_b32 v2, 0xff, v0\nv_lshlrev_b32 v1, 16, v0\n.rept 1800\nv_or_b32 v1, v1, v2\n.endr\nv_lshrrev_b32 v1, 16, v1";
    let small = std::thread::Builder::new().stack_size(256 << 10);
    std::thread::scope(|scope| {
        _ = small.spawn_scoped(scope, || check(body, &[0; 3], |lane, _| lane)).unwrap()
    });
}

#[test]
#[ignore = "needs llvm-19"]
fn a_load_is_not_repeated_after_the_first_of_two_stores() {
    // Each word holds its own address until the first store clears it. With the last argument, the second store is past
    // the end. The holes in EXEC give each store a guard of its own.
    let code = llvm::assemble(
        "s_load_dwordx2 s[10:11], s[4:5], 0\ns_mov_b32 exec_lo, s11\nv_lshl_add_u32 v8, v0, 2, s10\nds_write_b32 v8, v8
        ds_read_b32 v8, v8\nv_mov_b32 v2, 0\nds_write2_b32 v8, v2, v2 offset1:32\ns_endpgm",
    );
    for device in devices() {
        let kernel = device.kernel_of(&code);
        let faults = [0, 0, 0, 3904]
            .map(|address| run(&kernel, launch(1, 32, &[0xd555_5555 << 32 | address])).is_err());
        assert_eq!(faults, [false, false, false, true], "{:?}, {:?}", device.level, device.native);
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn an_exponent_that_is_the_bits_of_a_float_is_taken_as_those_bits() {
    // The processor's own NaN is negative, and the GPU's is positive.
    let body = "v_mov_b32 v2, 0\nv_mul_f32 v2, s10, v2\nv_ldexp_f32 v1, 1.0, v2";
    check(body, &[f32::INFINITY.to_bits(); 3], |_, _| f32::INFINITY.to_bits());
}

#[test]
#[ignore = "needs llvm-19"]
fn many_loads_after_many_writes_are_compiled_in_several_traces() {
    let writes = (10..60).map(|register| format!("v_add_nc_u32 v{register}, {register}, v0\n"));
    let sums = (10..60).map(|register| format!("v_add_nc_u32 v1, v1, v{register}\n"));
    let loads =
        ".rept 400\nglobal_load_dword v2, v9, s[8:9]\nv_or_b32 v1, v1, v2\nv_or_b32 v9, v9, v2\n.endr\n";
    let (writes, sums): (String, String) = (writes.collect(), sums.collect());
    let body = format!("v_mov_b32 v1, 0\n{writes}global_store_dword v9, v1, s[8:9]\n{loads}{sums}");
    check(&body, &[0; 3], |lane, _| 50 * lane + (10..60).sum::<u32>());
}
