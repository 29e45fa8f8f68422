//! Functions that end where control cannot come, as after a call that never returns.

use lazyhip_cpu::FaultKind;
use lazyhip_isa::launch::check;
use lazyhip_object::code_object::CodeObject;

use crate::device::{Device, launch, run};
use crate::llvm;

const CALL: &str =
    "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, callee@rel32@lo+4; s_addc_u32 s5, s5, callee@rel32@hi+12
    s_swappc_b64 s[30:31], s[4:5]";
const END: &str = ".size k, . - k";
const UNSUPPORTED: &str = "image_load v0, v4, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D";

fn object(body: &str) -> Vec<u8> {
    llvm::code_object(&body.replace("; ", "\n"), "", "")
}

fn verdict(body: &str) -> Result<(), String> {
    let object = CodeObject::parse(object(body)).unwrap();
    check(&object, &object.kernels()[0]).map(drop).map_err(|reason| reason.to_string())
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn what_follows_a_function_does_not_count_against_it() {
    for body in [
        format!("{CALL}; {END}; {UNSUPPORTED}; callee: s_trap 2"),
        format!("s_cbranch_scc1 1f; s_endpgm; 1: {END}; {UNSUPPORTED}"),
        format!("s_nop 0; {END}; .long 0"),
        // With no size in a symbol, only the padding shows the end.
        format!("{CALL}; s_code_end; callee: s_trap 2"),
    ] {
        assert_eq!(verdict(&body), Ok(()), "{body}");
    }
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_callee_may_start_where_its_caller_ends() {
    let ending_in = |callee: &str| format!("{CALL}; {END}; callee: {callee}");
    assert!(verdict(&ending_in(UNSUPPORTED)).unwrap_err().contains("image_load"));
    let kernel = Device::best().kernel(&object(&ending_in("s_trap 2")), "k");
    assert_eq!(run(&kernel, launch(1, 1, &[])).unwrap_err().kind(), FaultKind::Trap);
}

#[test]
#[ignore = "needs llvm-19 and lld-19"]
fn a_wave_that_comes_to_the_end_fails() {
    let object = CodeObject::parse(object(&format!("s_nop 0; {END}"))).unwrap();
    let fault = run(&Device::best().kernel(object.bytes(), "k"), launch(1, 1, &[])).unwrap_err().to_string();
    let end = object.kernels()[0].entry + 4;
    assert!(fault.contains(&format!("runs past the end of its function; offset {end:#x},")), "{fault}");
}
