//! A step is an operation as it is run: a pointer to its handler, with its operands.

use super::arithmetic::{Handlers, RowFunction};
use super::check::Probe;
use super::context::{Context, Failed};
use super::matrix;
use super::memory::Site;
use super::source::Operand;
use super::vectors::{SOURCE_WORDS, slot};
use super::wave_group::{DISCARD, Lanes, WaveGroup, ZERO};
use lazyhip_isa::ops::{Op, Register, Value};

pub type StepResult = Result<(), Failed>;

/// Runs a step on a wave group's active waves.
///
/// The caller promises that the step was compiled on this machine, for a kernel whose vector registers
/// the wave group has.
pub type Handler = unsafe fn(&mut WaveGroup, &Step, &mut Context) -> StepResult;

/// An operation, ready to run. Which fields count depends on the handler. Those that arithmetic on two words
/// needs fill one cache line.
#[repr(C, align(64))]
pub struct Step {
    pub run: Handler,
    pub function: RowFunction,
    /// The [digest](super::liveness::digest) of the registers that it writes.
    pub written: u64,
    /// The slots of a result's low and high words, or the first slot of a load or store.
    pub results: [u16; 2],
    /// The scalar that holds a source's lane mask or carry.
    pub flag_in: u8,
    /// The scalar that gets the resulting lane mask or carry.
    pub flag_out: u8,
    /// Whether that is to be inverted.
    pub inverts: bool,
    /// Whether inactive lanes may be written too.
    pub ignores_exec: bool,
    /// Low and high word of each source.
    pub sources: [Operand; SOURCE_WORDS],
    pub site: Site,
    pub detail: Option<Box<Detail>>,
    pub probe: Option<Box<Probe>>,
}

impl Step {
    /// A handler looks at the high word of a source or result only if that has two.
    pub fn new(handlers: impl Into<Handlers>, dst: Register, sources: &[Value]) -> Self {
        let Handlers { run, function } = handlers.into();
        let mut words = [Operand::constant(0); SOURCE_WORDS];
        for (pair, value) in words.as_chunks_mut().0.iter_mut().zip(sources) {
            *pair = [value.word(0), value.word(1)].map(Operand::of);
        }
        let results = [slot(dst), slot(dst) + 1];
        Self {
            run,
            function,
            results,
            sources: words,
            flag_in: ZERO,
            flag_out: DISCARD,
            inverts: false,
            ignores_exec: false,
            written: 0,
            site: Site::default(),
            detail: None,
            probe: None,
        }
    }

    /// The operation itself, for the steps that keep it.
    #[inline(always)]
    pub fn op(&self) -> Option<&Op> {
        self.detail.as_ref().map(|detail| &detail.op)
    }

    /// The lanes that may be written whether they are active or not: all or none.
    #[inline(always)]
    pub fn free_lanes(&self) -> u32 {
        u32::from(self.ignores_exec).wrapping_neg()
    }
}

/// What the steps that are not plain arithmetic need.
pub struct Detail {
    pub op: Op,
    pub offset: u64,
    /// For a shuffle with a fixed pattern, the lane that each lane reads, in each subwave of a wave.
    pub pattern: Box<[Lanes]>,
    pub matrix: Option<matrix::Prepared>,
}
