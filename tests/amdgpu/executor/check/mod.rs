//! The checks, on compiled kernels with planted bugs and on machine code that no compiler writes.

mod by_hand;
mod patterns;
mod planted;

use std::sync::Arc;

use lazyhip_cpu::check::LaunchReport;
use lazyhip_cpu::{Dispatch, Kernel, Launch};

use crate::device::{Buffer, Device, finish};

/// A buffer of which only the first bytes count as written.
fn partly_written(device: &Device, words: usize, written_bytes: u64) -> Buffer {
    let buffer = device.zeros(words);
    buffer.count_as_unwritten();
    device.space.checker().unwrap().written(buffer.address(), written_bytes);
    buffer
}

/// Runs a launch that must not fail, whatever it finds.
fn report_of(kernel: &Arc<Kernel>, launch: Launch) -> LaunchReport {
    let dispatch = Dispatch::new(kernel.clone(), launch).unwrap();
    finish(&dispatch).unwrap();
    dispatch.report().unwrap()
}
