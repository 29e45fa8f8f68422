//! How the shared library is linked.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const NODES: [&str; 19] = [
    "4.2", "4.3", "4.4", "4.5", "5.0", "5.1", "5.2", "5.3", "5.5", "5.6", "6.0", "6.1", "6.2", "6.4", "6.5",
    "7.1", "7.2", "7.14", "7.15",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    // With the unwinder linked in, opening the library loads nothing but the C runtime.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    // Two copies in one process each keep to their own functions.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");

    // The script only declares the nodes: each export names its own with `.symver`. GNU ld would refuse
    // it beside the script that rustc writes, so this needs rustc's default linker, lld.
    let script = PathBuf::from(env::var("OUT_DIR")?).join("versions.map");
    fs::write(&script, NODES.map(|node| format!("hip_{node} {{}};\n")).concat())?;
    println!("cargo::rustc-cdylib-link-arg=-Xlinker");
    println!("cargo::rustc-cdylib-link-arg=--version-script={}", script.display());
    Ok(())
}
