//! The trace, the summary, the two checks and injected faults, as a user meets them.

mod checks;
mod exit;
mod faults;
mod profiler;
#[path = "../quirky_vendor/mod.rs"]
mod quirky_vendor;
mod session;
mod summary;
mod supervisor;
mod trace;
mod trace_files;
