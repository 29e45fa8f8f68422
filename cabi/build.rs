//! How the shared library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // With the unwinder linked in, opening the library loads nothing but the C runtime.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
    // Two copies in one process each keep to their own functions.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
