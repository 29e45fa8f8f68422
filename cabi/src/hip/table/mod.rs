//! Every function of HIP 5, 6 and 7, a row each. `hip_functions` in export.rs explains the form.

mod amd_only;
mod configured;
mod context;
mod copy;
mod device;
mod graph;
mod ipc;
mod launch;
mod library;
mod linker;
mod memory;
mod module;
mod peer;
mod process;
mod shared;
mod stream;
mod virtual_memory;

use lazyhip_core::internal::hip::{Handle, NULL_STREAM, PER_THREAD_STREAM, Timing};

use super::export::Row;

type Visit = fn(&mut dyn FnMut(Row));

const BLOCKING: Timing = Timing::Blocking(NULL_STREAM);
const BLOCKING_SPT: Timing = Timing::Blocking(PER_THREAD_STREAM);

pub const TOPICS: &[(&str, Visit)] = &[
    ("Registration, errors and versions", process::visit),
    ("Devices", device::visit),
    ("Several devices", peer::visit),
    ("Contexts", context::visit),
    ("Memory", memory::visit),
    ("Virtual memory", virtual_memory::visit),
    ("Sharing with other processes", ipc::visit),
    ("Copies and fills", copy::visit),
    ("Streams, events and capture", stream::visit),
    ("Modules and functions", module::visit),
    ("Libraries and kernels", library::visit),
    ("Linking", linker::visit),
    ("Launches", launch::visit),
    ("Launches in three steps", configured::visit),
    ("Graphs", graph::visit),
    ("Passed on", shared::visit),
    ("AMD only: textures and surfaces", amd_only::textures::visit),
    ("AMD only: arrays", amd_only::arrays::visit),
    ("AMD only: graphics interop", amd_only::interop::visit),
    ("AMD only: green contexts", amd_only::green_contexts::visit),
    ("AMD only: clusters", amd_only::clusters::visit),
    ("AMD only: profilers and logging", amd_only::tools::visit),
    ("AMD only: others", amd_only::visit),
];

pub fn visit_all(each: &mut dyn FnMut(Row)) {
    TOPICS.iter().for_each(|(_, visit)| visit(each));
}

/// The row of the export with this name. It takes no lock and allocates nothing.
pub fn find(name: &str) -> Option<Row> {
    let mut found = None;
    visit_all(&mut |row| found = found.or((row.name == name).then_some(row)));
    found
}

/// The stream that a function ending in `_spt` means.
fn spt(stream: Handle) -> Handle {
    if stream == NULL_STREAM { PER_THREAD_STREAM } else { stream }
}
