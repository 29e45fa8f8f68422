//! The checked-in header is what the source generates. `UPDATE_GENERATED=1` rewrites it.

use std::fs;

#[test]
fn the_header_is_current() {
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap())
        .with_src("src/plugin/mod.rs")
        .generate()
        .unwrap()
        .write(&mut generated);
    let generated = String::from_utf8(generated).unwrap();
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write("include/lazyhip.h", &generated).unwrap();
    }
    assert_eq!(fs::read_to_string("include/lazyhip.h").unwrap(), generated, "run with UPDATE_GENERATED=1");
}
