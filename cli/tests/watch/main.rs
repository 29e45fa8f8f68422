//! The trace, the summary, the two checks and injected faults, as a user meets them.

mod checks;
mod exit;
mod faults;
mod session;
mod summary;
mod supervisor;
mod trace;
mod trace_files;
#[path = "../twin/mod.rs"]
mod twin;
