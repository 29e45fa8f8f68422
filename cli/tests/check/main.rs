//! `lazyhip run --check` and `--kernel-timeout`, and the messages of faults, on HIP programs with planted mistakes.

mod faults;
mod planted;
mod program;
mod reports;
