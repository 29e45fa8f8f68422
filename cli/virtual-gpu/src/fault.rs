//! Delivers a queue's failure by the route that ROCr takes for it. What HIP then does is HIP's own choice.

use lazyhip_cpu::{Fault, FaultKind};

use crate::agent::Agent;
use crate::device::explain;
use crate::export::UserData;
use crate::status::Status;

pub type EventHandler = extern "C" fn(&MemoryFaultEvent, UserData) -> Status;
pub type QueueCallback = extern "C" fn(Status, u64, UserData);

/// `hsa_amd_event_t`, for its type 0.
#[repr(C)]
pub struct MemoryFaultEvent {
    kind: u32,
    agent: u64,
    address: u64,
    reasons: u32,
}

/// Why a queue has stopped. Making one tells the reason on stderr, which is more than a GPU could.
#[derive(Clone, Copy)]
pub enum Cause {
    /// This goes to the system's event handlers, and not to the queue's callback.
    Memory {
        address: u64,
    },
    Queue(Status),
}

impl Cause {
    pub fn of_packet(status: Status, reason: impl std::fmt::Display) -> Self {
        Self::Queue(explain(status, reason))
    }
}

impl From<Fault> for Cause {
    fn from(fault: Fault) -> Self {
        let status = match fault.kind() {
            FaultKind::IllegalAddress | FaultKind::StackOverflow | FaultKind::PrivateAddress => {
                Status::APERTURE_VIOLATION
            }
            FaultKind::IllegalInstruction => Status::ILLEGAL_INSTRUCTION,
            FaultKind::InvalidLaunch => Status::INVALID_ARGUMENT,
            FaultKind::OutOfMemory => Status::OUT_OF_RESOURCES,
            FaultKind::Trap | FaultKind::GridBarrier | FaultKind::Timeout => Status::EXCEPTION,
        };
        let otherwise = Self::of_packet(status, &fault);
        fault.address().map_or(otherwise, |address| Self::Memory { address })
    }
}

pub struct Failure {
    pub cause: Cause,
    pub agent: Agent,
    pub queue: u64,
    pub callback: Option<(QueueCallback, UserData)>,
}

impl Failure {
    pub fn deliver(self, handlers: &[(EventHandler, UserData)]) {
        const PAGE_NOT_PRESENT: u32 = 1;
        match (self.cause, self.callback) {
            (Cause::Memory { address }, _) => {
                let event = MemoryFaultEvent {
                    kind: 0,
                    agent: self.agent.handle(),
                    address,
                    reasons: PAGE_NOT_PRESENT,
                };
                let accepted =
                    handlers.iter().filter(|(handler, data)| handler(&event, *data) == Status::SUCCESS);
                if accepted.count() == 0 {
                    abort("memory access fault");
                }
            }
            (Cause::Queue(status), Some((callback, data))) => callback(status, self.queue, data),
            (Cause::Queue(_), None) => abort("queue error"),
        }
    }
}

#[allow(clippy::disallowed_methods, reason = "ROCr does so, and the program is being tested against that")]
fn abort(what: &str) -> ! {
    explain(
        Status::ERROR,
        format_args!("the runtime does not handle a {what}, so the process aborts, as on a GPU"),
    );
    std::process::abort()
}
