//! How matrix instructions reach the tensor cores. `tests/kernels/programs` checks their results on a GPU.

use lazyhip_ptx::{self as ptx, Options};

use super::{kernel_for, text_for};

const WMMA: &str = "v_wmma_f32_16x16x16_f16 v[8:15], v[16:23], v[24:31], v[8:15]";
const MFMA: &str = "v_mfma_f32_16x16x16_f16 v[8:11], v[16:17], v[24:25], v[8:11]";

/// A loop that loads both factors from `space` and adds their product to the sums, which are stored after it.
fn product_loop(space: &str, product: &str) -> String {
    let load = |(first, offset): (u32, u32)| match space {
        "shared" => format!("ds_read_b128 v[{first}:{}], v1 offset:{offset}\n", first + 3),
        _ => format!("global_load_dwordx4 v[{first}:{}], v1, s[0:1] offset:{offset}\n", first + 3),
    };
    let loads: String = [(16, 0), (20, 16), (24, 1024), (28, 1040)].map(load).concat();
    let clear: String = (8..16).map(|sum| format!("v_mov_b32 v{sum}, 0\n")).collect();
    format!(
        "v_and_b32 v1, 15, v0\n v_lshlrev_b32 v1, 5, v1\n {clear}
         again: {loads} s_waitcnt 0\n {product}
         s_add_i32 s2, s2, -1\n s_cmp_lg_u32 s2, 0\n s_cbranch_scc1 again
         v_lshlrev_b32 v1, 5, v0
         global_store_dwordx4 v1, v[8:11], s[0:1]\n global_store_dwordx4 v1, v[12:15], s[0:1] offset:16"
    )
}

/// How often each word occurs in the basic block that has the products.
fn in_loop<const N: usize>(text: &str, words: [&str; N]) -> [usize; N] {
    let body = text.split("\n$B").find(|block| block.contains("mma.sync")).expect("a product");
    words.map(|word| body.matches(word).count())
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_loop_over_shared_memory_moves_nothing_between_lanes() {
    let words = ["mma.sync", "shfl", "ldmatrix"];
    assert_eq!(in_loop(&text_for("gfx1100", &product_loop("shared", WMMA)), words), [2, 0, 2]);
    assert_eq!(in_loop(&text_for("gfx942", &product_loop("shared", MFMA)), ["mma.sync", "shfl"]), [2, 0]);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn other_factors_take_one_shuffle_for_each_word_and_the_sums_none() {
    let scaled: String = (8..16).map(|sum| format!("\n v_mul_f32 v{sum}, s3, v{sum}")).collect();
    for product in [WMMA.to_owned(), format!("{WMMA}{scaled}")] {
        assert_eq!(in_loop(&text_for("gfx1100", &product_loop("global", &product)), ["shfl"]), [8]);
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn each_architecture_uses_the_shapes_that_it_has_and_else_plain_arithmetic() {
    let shapes = |product: &str| {
        let object = kernel_for("gfx1100", &product_loop("shared", product), "");
        [70, 75, 80].map(|architecture| {
            let options = Options { architecture, ..Options::default() };
            let text = ptx::translate(&object, &object.kernels()[0], &options).unwrap().text;
            text.split_once("mma.sync.aligned.").map(|(_, rest)| rest.split('.').next().unwrap().to_owned())
        })
    };
    let named = |shapes: [Option<&str>; 3]| shapes.map(|shape| shape.map(str::to_owned));
    assert_eq!(shapes(WMMA), named([None, Some("m16n8k8"), Some("m16n8k16")]));
    assert_eq!(shapes(&WMMA.replace("_f16", "_bf16")), named([None, None, Some("m16n8k16")]));
}
