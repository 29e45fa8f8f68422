//! The checked-in header is what the source generates. `UPDATE_GENERATED=1` rewrites it.

use lazyhip_test_support::assert_generated;

#[test]
fn the_header_is_current() {
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap())
        .with_src("src/plugin/mod.rs")
        .generate()
        .unwrap()
        .write(&mut generated);
    assert_generated("include/lazyhip.h", &String::from_utf8(generated).unwrap());
}
