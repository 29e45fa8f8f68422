//! Why a kernel failed, and the message that locates it.

use std::fmt;

use super::Kernel;
use super::grid::{Grid, fixed_stack_bytes};
use lazyhip_isa::launch::{GRID_BARRIER_OFFSET, GRID_INFO_BYTES, Unrunnable};
use lazyhip_isa::ops::Refusal;
use lazyhip_object::code_object::{ArgumentKind, Hidden, demangle};
use lazyhip_object::debug_info::Backtrace;
use lazyhip_object::text::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    IllegalAddress,
    IllegalInstruction,
    /// `s_trap`: a failed `assert`, `abort` or `__builtin_trap`.
    Trap,
    StackOverflow,
    /// An address outside a thread's private memory, while its stack has room.
    PrivateAddress,
    /// It has run for longer than [`set_kernel_timeout`](super::set_kernel_timeout) allows.
    Timeout,
    /// A grid barrier outside a cooperative launch, or one that another grid will never reach.
    GridBarrier,
    /// A block with too many threads or too much shared memory, or none.
    InvalidLaunch,
    OutOfMemory,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kind: FaultKind,
    message: String,
    address: Option<u64>,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, message: String) -> Self {
        Self { kind, message, address: None }
    }

    pub(super) fn in_kernel(kind: FaultKind, kernel: &Kernel, problem: impl fmt::Display) -> Self {
        Self::new(kind, format!("kernel {}: {problem}", printable(&demangle(&kernel.info().name))))
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The address in global memory that the kernel was refused, if that is the fault.
    pub fn address(&self) -> Option<u64> {
        self.address
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    Address { access: Access, address: u64, bytes: u32 },
    SharedAddress { access: Access, address: u32, bytes: u32, size: u32 },
    MisalignedAtomic { bytes: u32 },
    Stack { address: u32, size: u32 },
    Private { address: u32, size: u32 },
    Jump { address: u64 },
    Refused(Refusal),
    Resource,
    Registers { allotted: u16 },
    Trap,
    GridBarrier,
    TooMuchCode,
    OutOfMemory,
}

/// A cause, and the instruction and lane at which it arose.
#[derive(Clone, Copy, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    pub offset: u64,
    /// Within its wave group.
    pub subwave: usize,
    /// From the start of that subwave, so it may lie in the next.
    pub lane: usize,
}

/// Without a hardware barrier, a grid's is a counter behind a hidden argument that only a cooperative launch fills.
fn may_be_absent_grid_info(kernel: &Kernel, address: u64) -> bool {
    let mut hidden = kernel.info().hidden_arguments.iter();
    (GRID_BARRIER_OFFSET..GRID_INFO_BYTES as u64).contains(&address)
        && hidden.any(|argument| argument.kind == ArgumentKind::Hidden(Hidden::MultigridSync))
}

/// A function that calls no other may have its frame above the stack pointer. Few are larger than this.
const LEAF_FRAME_BYTES: u32 = 4096;

impl Failure {
    /// Tells a bad index into a local array from a stack that has overflowed, as only one of dynamic size can.
    fn with_stack_pointer(self, grid: &Grid, stack_pointer: u32) -> Self {
        let Cause::Stack { address, size } = self.cause else { return self };
        let descriptor = &grid.kernel.definition().descriptor;
        // Code that reaches its stack through a buffer counts the bytes of a whole wave.
        let lanes = if descriptor.has_private_segment_buffer() { grid.wave_size().lanes() as u32 } else { 1 };
        let is_full = stack_pointer / lanes > size / 2 || address.saturating_sub(size) < LEAF_FRAME_BYTES;
        let has_overflowed = descriptor.private_segment_fixed_size > size
            || size > fixed_stack_bytes(descriptor) && is_full && address.cast_signed() >= 0;
        if has_overflowed { self } else { Self { cause: Cause::Private { address, size }, ..self } }
    }

    pub fn report(self, grid: &Grid, thread: Thread) -> Fault {
        use FaultKind::*;
        let kernel = &*grid.kernel;
        let verb = |access| match access {
            Access::Read => "read",
            Access::Write => "write",
            Access::Atomic => "atomic update",
        };
        let (kind, problem) = match self.with_stack_pointer(grid, thread.stack_pointer).cause {
            Cause::Address { access, address, bytes } => {
                let (mut place, _) = kernel.module.space.describe(address);
                if access != Access::Write && may_be_absent_grid_info(kernel, address) {
                    place += " (as in a grid barrier outside a cooperative launch)";
                }
                (IllegalAddress, format!("illegal {bytes}-byte {} at {address:#x}, {place}", verb(access)))
            }
            Cause::SharedAddress { access, address, bytes, size } => {
                let place = format!("of shared memory, of which the block has {size} bytes");
                (IllegalAddress, format!("illegal {bytes}-byte {} at {address:#x} {place}", verb(access)))
            }
            Cause::MisalignedAtomic { bytes } => {
                (IllegalAddress, format!("misaligned {bytes}-byte atomic update"))
            }
            Cause::Stack { address, size } => (
                StackOverflow,
                format!("stack overflow: private address {address:#x} in a stack of {size} bytes"),
            ),
            Cause::Private { address, size } => (
                PrivateAddress,
                format!(
                    "index outside a local array: byte {} of the thread's {size} bytes of private memory",
                    address.cast_signed()
                ),
            ),
            Cause::Jump { address } => {
                (IllegalAddress, format!("call of {address:#x}, where its module has no code"))
            }
            Cause::Refused(refusal) => (IllegalInstruction, refusal.to_string()),
            Cause::Resource => (
                IllegalInstruction,
                "unsupported buffer resource: swizzled, indexed by lane, or an image's".to_owned(),
            ),
            Cause::Registers { allotted } => {
                (IllegalInstruction, format!("an instruction uses more than its {allotted} vector registers"))
            }
            Cause::Trap => (Trap, "trap (a failed assertion, or an abort)".to_owned()),
            Cause::GridBarrier => (GridBarrier, "grid barrier outside a cooperative launch".to_owned()),
            Cause::TooMuchCode => (OutOfMemory, Unrunnable::TooLarge.to_string()),
            Cause::OutOfMemory => (OutOfMemory, "out of host memory".to_owned()),
        };
        let address = match self.cause {
            Cause::Address { address, .. } | Cause::Jump { address } => Some(address),
            _ => None,
        };
        let problem = format_args!("{problem}; {}", thread.locate(kernel, self.offset));
        Fault { address, ..Fault::in_kernel(kind, kernel, problem) }
    }
}

/// A thread, and the scalar registers of its wave in which compiled code keeps track of its calls.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub block: [u32; 3],
    pub index: [u32; 3],
    pub stack_pointer: u32,
    pub return_address: u64,
}

impl Thread {
    /// Names it and its instruction. The source lines follow, if the code has them.
    pub fn locate(&self, kernel: &Kernel, offset: u64) -> String {
        let object = &kernel.module.object;
        let place = object.describe_offset(offset, kernel.definition().entry);
        let [block, thread] = [self.block, self.index].map(|[x, y, z]| format!("({x}, {y}, {z})"));
        let mut frames = object.frames_at(offset);
        frames.extend(self.caller(kernel, offset).into_iter().flat_map(|call| object.frames_at(call)));
        format!("{place}, block {block}, thread {thread}{}", Backtrace(&frames))
    }

    /// The call that led to the function at `offset`. Once that function has made a call of its own, the return address
    /// points into itself, and its caller is not known.
    fn caller(&self, kernel: &Kernel, offset: u64) -> Option<u64> {
        let (object, call) =
            (&kernel.module.object, self.return_address.checked_sub(kernel.module.base() + 4)?);
        let (callee, caller) = (object.function_at(offset)?, object.function_at(call)?);
        (callee.address != kernel.definition().entry && callee != caller).then_some(call)
    }
}
