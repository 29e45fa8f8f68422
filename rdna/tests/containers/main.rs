//! The readers of bundles and code objects, on sound input, on real compilers' output and on damaged input.

mod bundles;
mod clang;
mod code_objects;
mod damage;
mod samples;
