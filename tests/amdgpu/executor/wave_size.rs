//! Lane masks and cross-lane operations follow the wave size, and a back end refuses the sizes that it lacks.

use lazyhip_isa::encoding::decode;
use lazyhip_isa::launch::check;
use lazyhip_isa::ops::{EXEC, Exit, Mode, Op, Pattern, Register, SCC, Span, VCC, Value, lower};
use lazyhip_isa::{Isa, WaveSize};
use lazyhip_object::code_object::CodeObject;

use crate::{ISA, WAVE_SIZES, llvm};

/// The operations of one instruction, which is written as for a wave of 32.
fn lowered(wave_size: WaveSize, text: &str) -> Vec<Op> {
    let instruction = decode(Isa { wave_size, ..ISA }, &llvm::assemble(text)).unwrap();
    let mut ops = Vec::new();
    lower(&instruction, 0, Mode::IEEE, &mut ops).unwrap();
    ops
}

#[test]
#[ignore = "needs llvm-19"]
fn a_lane_mask_takes_a_register_for_every_32_lanes() {
    let (s4, s6) = (Register::Scalar(4), Register::Scalar(6));
    let cases: [(&str, &[Register], &[Register]); 8] = [
        ("v_cmp_lt_u32 s4, v0, v1", &[EXEC], &[s4]),
        ("v_cmp_class_f32 vcc_lo, v0, v1", &[EXEC], &[VCC]),
        ("v_cmpx_eq_u32 v0, v1", &[EXEC], &[EXEC]),
        ("v_cndmask_b32 v0, v1, v2, s6", &[EXEC, s6], &[]),
        ("v_add_co_ci_u32 v0, s4, v1, v2, s6", &[EXEC, s6], &[s4]),
        ("v_mad_u64_u32 v[0:1], s4, v2, v3, 0", &[EXEC], &[s4]),
        ("v_div_fmas_f32 v0, v1, v2, v3", &[EXEC, VCC], &[]),
        ("s_mov_b32 ttmp0, src_vccz", &[VCC], &[]),
    ];
    let is_mask = |span: &Span| [s4, s6, VCC, EXEC].into_iter().any(|register| span.contains(register));
    for (size, words) in WAVE_SIZES.into_iter().zip([1, 2]) {
        let masks =
            |registers: &[Register]| Vec::from_iter(registers.iter().map(|&first| Span { first, words }));
        for (text, read, written) in cases {
            let (mut reads, mut writes) = (Vec::new(), Vec::new());
            for op in lowered(size, text) {
                op.for_each_read(size, |span| reads.extend(Some(span).filter(is_mask)));
                writes.extend(op.writes(size).filter(is_mask));
            }
            assert_eq!((reads, writes), (masks(read), masks(written)), "{text} in {size:?}");
        }
        let tested =
            |condition| Exit::Branch { condition, if_zero: 0, if_nonzero: 4 }.read(size).unwrap().words;
        assert_eq!([EXEC, VCC, SCC].map(tested), [words, words, 1]);
    }
}

#[test]
#[ignore = "needs llvm-19"]
fn constant_lane_masks_cover_the_whole_wave() {
    let masks_of = |text| {
        WAVE_SIZES.map(|size| {
            lowered(size, text).into_iter().find_map(|op| match op {
                Op::Select { condition: Value::Constant(mask), .. } => Some(mask),
                Op::Compute { dst: Register::Scalar(_), sources: [_, Value::Constant(mask), _], .. } => {
                    Some(mask)
                }
                _ => None,
            })
        })
    };
    let rows_1_and_3 = masks_of("v_mov_b32 v0, v1 row_shr:1 row_mask:0xa bank_mask:0x1");
    assert_eq!(rows_1_and_3, [Some(0x000f_0000), Some(0x000f_0000_000f_0000)]);
    assert_eq!(masks_of("v_permlane16_b32 v0, v1, s2, s3"), [Some(0xff00_ff00), Some(0xff00_ff00_ff00_ff00)]);
    assert_eq!(masks_of("v_mbcnt_hi_u32_b32 v0, s2, v1"), [None, Some(0xffff_ffff_0000_0000)]);
}

#[test]
fn fixed_permutations_repeat_in_the_upper_half_of_a_wave() {
    let swap_rows = Pattern::Table { bits: 4, selectors: 0xfedc_ba98_7654_3210, cross: true };
    for pattern in
        [Pattern::Bits { and: 16, or: 3, xor: 1 }, Pattern::Shift(-2), Pattern::Rotate(5), swap_rows]
    {
        for lane in 0..32 {
            assert_eq!(pattern.source(lane + 32), pattern.source(lane).map(|from| from + 32), "{pattern:?}");
        }
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_kernel_carries_its_wave_size_and_features() {
    let object = CodeObject::parse(llvm::code_object("", ".amdhsa_workgroup_processor_mode 0", "")).unwrap();
    let kernel = &object.kernels()[0];
    let isa = check(&object, kernel).unwrap();
    assert_eq!(
        (isa.generation, isa.wave_size, isa.features.cu_mode),
        (ISA.generation, WaveSize::Wave32, true)
    );
}
