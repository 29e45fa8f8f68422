//! Follows one wave through the interpreter, to find the path that a trace is to take.

use super::code::Traces;
use crate::address_space::Region;
use crate::context::{Context, Failed};
use crate::cross_lane::place;
use crate::program::{CompiledBlock, Terminator};
use crate::wave_group::{EXEC, WaveGroup};
use crate::{LANES, joined};
use lazyhip_isa::ops::{Address, Op, Value};

/// Recording stops once it has this many operations.
const MAX_OPS: usize = 3000;
/// A trace runs on through the start of another only if it has no more than this left to do.
const MAX_REPEATED_OPS: usize = 300;
/// How often a trace may go through one block, with another `EXEC` each time.
const MAX_ROUNDS: usize = 3;

pub struct Recording<'a> {
    pub visits: Vec<Visit<'a>>,
    /// Where the wave goes after those.
    pub next: &'a CompiledBlock,
    /// Whether that is the first again, with the same `EXEC` assumed.
    pub loops: bool,
}

pub struct Visit<'a> {
    pub block: &'a CompiledBlock,
    /// What the trace is to assume that `EXEC` holds.
    pub exec: Option<u64>,
    /// One for each of the block's memory operations.
    pub samples: Vec<Sample>,
    /// Where its indirect jump went, if it has one.
    pub target: u64,
}

/// What a memory operation's address was made of.
pub struct Sample {
    pub exec: u64,
    /// Each lane's offset, or the low word of its pointer.
    pub low: [u32; 2 * LANES],
    /// The high word of the first active lane's pointer, and whether all active lanes have it.
    pub high: (u32, bool),
    pub resource: [u32; 4],
    /// The allocation that it went to, or an empty region.
    pub region: Region,
}

/// Runs the first active wave on from a hot block, and compiles its path. Says whether it has: all the active waves
/// then have their program counters again.
///
/// # Safety
///
/// As for [`WaveGroup::interpret`]. The active waves are at this block.
#[inline(never)]
pub unsafe fn record(
    group: &mut WaveGroup,
    head: &CompiledBlock,
    context: &mut Context,
) -> Result<bool, Failed> {
    let (program, wave) = (&context.grid.program, group.wave_of(group.first_active()));
    // Another thread is compiling, and it may well be this very path.
    let Some(mut traces) = program.native.try_lock() else { return Ok(false) };
    let mut assumptions = Assumptions {
        are_partial_masks_assumed: traces.may_specialise(head),
        full: group.wave_size.all_lanes(),
    };
    let first_exec = assumptions.of(head, exec_of(group));
    if !traces.wants(head, first_exec) {
        head.native.cool();
        return Ok(false);
    }
    group.pcs.put(group.active & !wave, head.into());
    group.activate(wave, u64::MAX);

    let (mut visits, mut ops) = (Vec::<Visit>::new(), 0);
    // SAFETY: the context's program keeps its blocks.
    let (mut block, mut exec) = (unsafe { &*std::ptr::from_ref(head) }, first_exec);
    let repeated = loop {
        let rounds = || visits.iter().enumerate().filter(|(_, visit)| std::ptr::eq(visit.block, block));
        let repeated = rounds().find(|(_, visit)| visit.exec == exec).map(|(position, _)| position);
        if repeated.is_some()
            || rounds().count() == MAX_ROUNDS
            || ops >= MAX_OPS
            || !block.native.is_traceable()
        {
            break repeated;
        }
        // SAFETY: the caller's promise.
        let Some((visit, next)) = (unsafe { visit(group, block, exec, context) })? else { break None };
        ops += block.native.ops.len() + 1;
        visits.push(visit);
        (block, exec) = (next, assumptions.of(next, exec_of(group)));
    };
    group.pcs.put(wave, block.into());
    let mut recording = Recording { visits, next: block, loops: repeated == Some(0) };
    recording.shorten(repeated, &traces);
    traces.add(head, &recording, program);
    Ok(true)
}

impl Recording<'_> {
    /// Leaves out an inner loop, which is to have a trace of its own, and a long stretch that has one already.
    fn shorten(&mut self, repeated: Option<usize>, traces: &Traces) {
        let mut end = repeated.filter(|_| !self.loops).unwrap_or(self.visits.len());
        let mut left = 0;
        for (position, visit) in self.visits[..end].iter().enumerate().skip(1).rev() {
            left += visit.block.native.ops.len();
            let is_better = |is_loop: bool| left > MAX_REPEATED_OPS || is_loop && !self.loops;
            if traces.find(visit.block, visit.exec).is_some_and(is_better) {
                end = position;
            }
        }
        if let Some(visit) = self.visits.drain(end..).next() {
            (self.next, self.loops) = (visit.block, false);
        }
    }

    pub fn ops(&self) -> usize {
        self.visits.iter().map(|visit| visit.block.native.ops.len()).sum()
    }

    /// Whether it looks like the last round of a loop.
    pub fn passes_way_back(&self) -> bool {
        let leads_back = |visit: &Visit| match visit.block.terminator {
            Terminator::Branch { if_zero, if_nonzero, .. } => {
                [if_zero, if_nonzero].contains(&self.visits[0].block.into())
            }
            _ => false,
        };
        !self.loops && self.visits.iter().any(leads_back)
    }
}

/// Decides which values of `EXEC` are likely to come again: all lanes, and one run of lanes, unless the wave has just
/// had lanes that depend on its data.
struct Assumptions {
    are_partial_masks_assumed: bool,
    full: u64,
}

impl Assumptions {
    fn of(&mut self, block: &CompiledBlock, exec: u64) -> Option<u64> {
        if !block.native.has_lanes {
            return None;
        }
        let run = exec.wrapping_shr(exec.trailing_zeros());
        self.are_partial_masks_assumed &= run & run.wrapping_add(1) == 0;
        (exec == self.full || self.are_partial_masks_assumed).then_some(exec)
    }
}

/// That of the first active wave.
fn exec_of(group: &WaveGroup) -> u64 {
    let word = |slot: u8| group.scalars[usize::from(slot)].0[group.first_active()];
    joined(word(EXEC), word(EXEC + 1)) & group.wave_size.all_lanes()
}

/// Runs a block in the one active wave, and gives the next. There is none, and nothing has run, if it jumps to no code.
///
/// # Safety
///
/// As for [`record`]. The block is traceable.
unsafe fn visit<'a>(
    group: &mut WaveGroup,
    block: &'a CompiledBlock,
    exec: Option<u64>,
    context: &mut Context<'a>,
) -> Result<Option<(Visit<'a>, &'a CompiledBlock)>, Failed> {
    let (subwave, mut visit) = (group.first_active(), Visit { block, exec, samples: Vec::new(), target: 0 });
    group.compact |= block.written;
    for step in &block.steps {
        let sample = step.op().and_then(Op::address).map(|address| sample(group, address));
        // SAFETY: the caller's promise.
        unsafe { (step.run)(group, step, context) }?;
        let region = step.site.last_region(context).unwrap_or_default();
        visit.samples.extend(sample.map(|sample| Sample { region, ..sample }));
    }
    let next = match block.terminator {
        Terminator::Jump(next) => next,
        Terminator::Branch { condition, if_zero, if_nonzero } => {
            if condition.iter().all(|&slot| group.scalar(slot)[subwave] == 0) { if_zero } else { if_nonzero }
        }
        Terminator::Indirect { target } => {
            visit.target = group.read(target.into(), 2, subwave, 0);
            return Ok(context.block_at(visit.target).ok().map(|next| (visit, next)));
        }
        _ => unreachable!("no trace runs a block that ends so"),
    };
    // SAFETY: the program keeps its blocks.
    Ok(Some((visit, unsafe { next.as_ref() })))
}

fn sample(group: &mut WaveGroup, address: Address) -> Sample {
    let (low, high) = match address {
        Address::Flat { pointer, .. } => (pointer.into(), pointer.plus(1).into()),
        Address::Global { base, .. } if base.is_vector() => (base, base.word(1)),
        Address::Global { offset, .. }
        | Address::Shared { offset, .. }
        | Address::Private { offset, .. }
        | Address::Buffer { offset, .. } => (offset, Value::ZERO),
    };
    let (exec, first) = (exec_of(group), group.first_active());
    let wave = first..first + group.wave_size.lanes() / LANES;
    let mut read = |value: Value, lane: usize| {
        let (subwave, lane) = place(&wave, lane as u64);
        group.read(value, 1, subwave, lane) as u32
    };
    let lead = read(high, exec.trailing_zeros() as usize);
    Sample {
        exec,
        region: Region::default(),
        low: std::array::from_fn(|lane| read(low, lane)),
        high: (lead, (0..2 * LANES).all(|lane| exec >> lane & 1 == 0 || read(high, lane) == lead)),
        resource: std::array::from_fn(|word| match address {
            Address::Buffer { resource, .. } => read(resource.plus(word as u16).into(), 0),
            _ => 0,
        }),
    }
}
