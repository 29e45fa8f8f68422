//! The readers of bundles and code objects, on made-up input and on real compilers' output.

mod bundles;
mod clang;
mod code_objects;
mod debug_lines;
