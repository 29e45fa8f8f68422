//! Host memory that kernels can reach: the HSA queue descriptor and the fault record.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lazyhip_isa::launch::{self, QUEUE_BYTES};
use lazyhip_object::code_object::{CodeObject, demangle};
use lazyhip_object::debug_info::Backtrace;
use lazyhip_object::text::printable;
use lazyhip_ptx::FaultRecord;

use crate::backend::nvidia::context::Context;
use crate::backend::nvidia::memory::SharedPages;
use crate::error::{Error, Result, Status};
use crate::log;
use crate::os::sync::Mutex;

/// The queue comes first.
const FAULT_RECORD: usize = QUEUE_BYTES;
const BYTES: usize = FAULT_RECORD + size_of::<[u32; 4]>();

pub struct ControlPages {
    page: SharedPages,
    /// Each live kernel's code object and its position there, by tag.
    kernels: Mutex<BTreeMap<u32, (Arc<CodeObject>, usize)>>,
    last_tag: AtomicU32,
    last_launched: AtomicU32,
}

impl ControlPages {
    /// Also registers with the context, which from then on calls [`explain`](Self::explain) after a fault.
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let page = SharedPages::new(context, BYTES)?;
        // SAFETY: the page is long enough, and nothing else knows it yet.
        unsafe { page.start().cast().write(launch::queue()) };
        let control_pages = Arc::new(Self {
            page,
            kernels: Mutex::default(),
            last_tag: AtomicU32::new(0),
            last_launched: AtomicU32::new(0),
        });
        context.control_pages.lock().push(Arc::downgrade(&control_pages));
        Ok(control_pages)
    }

    pub fn queue(&self) -> u64 {
        self.page.address()
    }

    pub fn fault_record(&self) -> u64 {
        self.page.address() + FAULT_RECORD as u64
    }

    /// Returns the tag that identifies the kernel in a fault record.
    pub fn register(&self, object: &Arc<CodeObject>, index: usize) -> u32 {
        let tag = self.last_tag.fetch_add(1, Relaxed).wrapping_add(1);
        self.kernels.lock().insert(tag, (Arc::clone(object), index));
        tag
    }

    pub fn forget(&self, tag: u32) {
        self.kernels.lock().remove(&tag);
    }

    pub fn note_launch(&self, tag: u32) {
        self.last_launched.store(tag, Relaxed);
    }

    /// Adds what is known about a kernel fault to the driver's error, and prints it on stderr.
    pub fn explain(&self, error: Error) -> Error {
        // SAFETY: the record lies within the page, and is aligned. Only the GPU writes it.
        let record = FaultRecord::read(unsafe { self.page.start().add(FAULT_RECORD).cast().read_volatile() });
        let tag = record.map_or(self.last_launched.load(Relaxed), |record| record.tag);
        let known = self.kernels.lock().get(&tag).cloned();
        let kernel = known.as_ref().map(|(object, index)| (object, &object.kernels()[*index]));
        let name = kernel.map_or("(unloaded)".into(), |(_, kernel)| demangle(&kernel.info.name));
        let (name, mut frames) = (printable(&name), Vec::new());
        let (status, problem) = match record {
            Some(FaultRecord { fault, offset, .. }) => {
                let place = kernel.map_or(format!("offset {offset:#x}"), |(object, kernel)| {
                    frames = object.frames_at(offset);
                    object.describe_offset(offset, kernel.entry)
                });
                (Status::LaunchFailure, format!("kernel {name}: {fault} at {place}"))
            }
            None if tag == 0 => return error,
            None => {
                let what =
                    if error.status() == Status::IllegalAddress { "an illegal address" } else { "a fault" };
                (
                    error.status(),
                    format!(
                        "{what} in kernel {name}, or in one launched before it (LAZYHIP_BACKEND=cpu tells where)"
                    ),
                )
            }
        };
        let message = format!("{problem}; this process can use the GPU no more{}", Backtrace(&frames));
        log::fault(format_args!("{message}"));
        status.because(message)
    }
}
