//! The decoder, the operations and the CPU executor, judged from outside.

mod decoder;
mod device;
mod embedded;
mod llvm;
