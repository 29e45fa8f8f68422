//! What only kernels for Vega and CDNA meet: how they start, what is refused, and random code.

use lazyhip_cpu::FaultKind;
use lazyhip_isa::Isa;
use lazyhip_isa::encoding::decode;
use lazyhip_isa::launch::check;
use lazyhip_isa::ops::{EXEC, Op, Register, Span};
use lazyhip_object::code_object::CodeObject;

use crate::device::{Device, devices, disagreement, launch, run};
use crate::llvm::code_object_for;
use crate::random_code::{edgy_word, first_instruction, words_of_any_generation};

/// `a0` is `v12`.
const ACCUMULATORS: &str = ".amdhsa_accum_offset 12";

fn kernel_for(target: &str, body: &str, directives: &str) -> Vec<u8> {
    code_object_for(target, body, directives, ", .args: [{.offset: 0, .size: 16, .value_kind: by_value}]")
}

/// The first words that a block of one thread leaves where its first argument points.
fn words_left(object: &[u8], second_argument: u64) -> Vec<u32> {
    let device = Device::best();
    let out = device.zeros(2);
    run(&device.kernel(object, "k"), launch(1, 1, &[out.address(), second_argument])).unwrap();
    out.words()
}

#[test]
#[ignore = "needs llvm-19, llvm-22 and their lld"]
fn preloaded_arguments_follow_the_user_registers_and_skip_the_code_that_would_load_them() {
    let body = "s_trap 2\n.p2align 8
        s_load_dwordx2 s[8:9], s[0:1], 0\nv_mov_b32 v2, s3\nv_mov_b32 v3, s4\ns_waitcnt 0
        global_store_dwordx2 v0, v[2:3], s[8:9]";
    let preload = ".amdhsa_user_sgpr_kernarg_preload_offset 1\n.amdhsa_user_sgpr_kernarg_preload_length 3";
    for target in ["gfx90a", "gfx942", "gfx950"] {
        let object = kernel_for(target, body, &format!("{ACCUMULATORS}\n{preload}"));
        assert_eq!(words_left(&object, 7 << 32 | 5), [5, 7], "{target}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn the_descriptor_sets_the_whole_float_mode() {
    let body = "s_load_dwordx4 s[8:11], s[0:1], 0\ns_waitcnt 0\nv_cvt_f16_f32 v2, s10\nv_mul_f32_e64 v3, s11, 1.0 clamp
        global_store_dwordx2 v0, v[2:3], s[8:9]";
    let nan = f32::NAN.to_bits();
    let results = |directives| {
        words_left(
            &kernel_for("gfx906", body, directives),
            u64::from(nan) << 32 | u64::from(1e9f32.to_bits()),
        )
    };
    assert_eq!(results(""), [0x7c00, 0]);
    assert_eq!(results(".amdhsa_fp16_overflow 1"), [0x7bff, 0]);
    assert_eq!(results(".amdhsa_dx10_clamp 0"), [0x7c00, nan]);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_load_into_half_a_register_clears_the_rest_unless_sramecc_is_off() {
    let body =
        "s_load_dwordx2 s[8:9], s[0:1], 0\nv_mov_b32 v2, -1\nglobal_load_short_d16_hi v2, v0, s[0:1] offset:8
        s_waitcnt 0\nglobal_store_dword v0, v2, s[8:9]";
    let mut object = kernel_for("gfx90a", body, ACCUMULATORS);
    // The second byte of `e_flags` has two bits for xnack and then two for sramecc: either, off and on are 1, 2 and 3.
    for (features, expected) in [(0x5, 0x1234_0000), (0xe, 0x1234_0000), (0xb, 0x1234_ffff)] {
        object[49] = features;
        assert_eq!(words_left(&object, 0x1234)[0], expected, "{features:#x}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn what_is_not_supported_is_named() {
    let cases = [
        ("buffer_load_format_x v0, off, s[4:7], 0", "buffer_load_format_x"),
        ("tbuffer_load_format_x v0, off, s[4:7], 0", "tbuffer_*"),
        ("image_load v0, v0, s[4:11] dmask:1", "image_*"),
        ("buffer_store_lds_dword s[4:7], 0 lds", "buffer_store_lds_dword"),
        ("s_buffer_store_dword s8, s[4:7], 0", "s_buffer_store_dword"),
        ("s_scratch_load_dword s8, s[4:5], 0", "s_scratch_load_dword"),
        ("s_cbranch_join s4", "s_cbranch_join"),
        ("s_setvskip s4, s5", "s_setvskip"),
        ("ds_gws_sema_v gds", "ds_gws_sema_v"),
        ("s_set_gpr_idx_on 0, gpr_idx(SRC0)\nv_add_u32 v0, v1, v2", "v_add_u32"),
        // The mode is followed only through constants of the same basic block.
        ("s_mov_b32 s4, 0\ns_add_u32 s4, s4, s5\ns_setreg_b32 hwreg(HW_REG_MODE), s4", "s_setreg_b32"),
        (
            "s_mov_b32 s4, 0\ns_cbranch_scc1 1f\ns_mov_b32 s4, 1\n1: s_setreg_b32 hwreg(HW_REG_MODE), s4",
            "s_setreg_b32",
        ),
    ];
    let device = Device::best();
    for (body, name) in cases {
        let (bytes, expected) =
            (kernel_for("gfx90a", body, ACCUMULATORS), format!("unsupported instruction {name}"));
        let fault = run(&device.kernel(&bytes, "k"), launch(1, 1, &[])).unwrap_err();
        assert!(
            fault.kind() == FaultKind::IllegalInstruction && fault.to_string().contains(&expected),
            "{fault}"
        );
        let object = CodeObject::parse(bytes).unwrap();
        let found = check(&object, &object.kernels()[0]).unwrap_err();
        assert!(found.to_string().contains(&expected), "{found}");
    }
}

#[test]
#[ignore = "needs llvm-19, llvm-22 and their lld"]
fn random_instructions_never_panic_and_agree_at_every_level() {
    const ROOM: usize = 256;
    const MARK: u32 = 0xbf80_0007;
    let body = format!(
        "s_load_dwordx2 s[30:31], s[0:1], 0\nv_lshlrev_b32 v11, 5, v0\ns_load_dwordx16 s[0:15], s[30:31], 0
         global_load_dwordx4 v[0:3], v11, s[30:31]\nglobal_load_dwordx4 v[4:7], v11, s[30:31] offset:16
         s_barrier
         .fill {ROOM} / 4, 4, {MARK}
         s_mov_b64 exec, -1
         global_store_dwordx4 v11, v[0:3], s[30:31]\nglobal_store_dwordx4 v11, v[4:7], s[30:31] offset:16"
    );
    let mut random = fastrand::Rng::with_seed(4);
    let cases: u32 = std::env::var("FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    for target in ["gfx90a", "gfx950"] {
        let template = kernel_for(target, &body, ".amdhsa_accum_offset 4");
        let start = template.windows(4).position(|word| word == MARK.to_le_bytes()).unwrap();
        let object = CodeObject::parse(template.clone()).unwrap();
        let isa = Isa::of_kernel(&object, &object.kernels()[0]).unwrap();
        let mut completed = 0;
        for _ in 0..cases {
            let (mut bytes, mut end, mut listing) = (template.clone(), start, Vec::new());
            while listing.len() < 3 {
                let (code, ops) = first_instruction(isa, || words_of_any_generation(&mut random));
                // These differ from run to run, or use registers that the kernel has not filled.
                if !ops.iter().any(|op| is_unrepeatable(op, isa)) {
                    bytes[end..][..code.len()].copy_from_slice(&code);
                    end += code.len();
                    listing.push(decode(isa, &code).unwrap().to_string());
                }
            }
            let inputs: Vec<_> = (0..128 * 8).map(|_| edgy_word(&mut random)).collect();
            let outcome = |device: Device| {
                let (kernel, inputs) = (device.kernel(&bytes, "k"), &inputs);
                (0..device.launches()).map(move |_| {
                    let registers = device.buffer(inputs.iter().copied());
                    run(&kernel, launch(1, 128, &[registers.address()])).ok().map(|()| registers.words())
                })
            };
            let outcomes: Vec<_> = devices().flat_map(outcome).collect();
            assert_eq!(disagreement(&outcomes), None, "{target}: {listing:#?}");
            completed += u32::from(outcomes[0].is_some());
        }
        assert!(completed > cases / 2, "{completed}");
    }
}

fn is_unrepeatable(op: &Op, isa: Isa) -> bool {
    let is_set = |register| {
        matches!(register, Register::Vector(..8) | Register::Scalar(..16)) || register.is_temporary()
    };
    let mut reads_unset = false;
    op.for_each_read(isa.wave_size, |span| {
        reads_unset |= !span.registers().all(|it| is_set(it) || Span::mask(EXEC, isa.wave_size).contains(it))
    });
    let writes_unset =
        op.writes(isa.wave_size).any(|span| span.first.is_vector() && !span.registers().all(is_set));
    reads_unset || writes_unset || !op.is_pure() || matches!(op, Op::Clock { .. } | Op::ImageAddress { .. })
}
