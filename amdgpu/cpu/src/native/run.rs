//! Runs a wave group's waves in native code, one after another.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::frame::{self, Frame, FramePages};
use crate::context::{Context, QUANTUM};
use crate::grid::Grid;
use crate::program::CompiledBlock;
use crate::simd::Simd;
use crate::wave_group::{Row, WaveGroup};
use crate::{LANES, first_subwave, lock};

/// A wave runs about this many operations natively while the interpreter takes one step for a wave group.
const OPS_PER_STEP: i32 = 8;
/// How many operations a wave runs before the next one has its turn.
const WAVE_QUANTUM: i32 = QUANTUM * OPS_PER_STEP / 2;
/// A private address is multiplied by 256 on its way to an offset, which has to fit in 31 bits.
const MAX_PRIVATE_BYTES: usize = 4 << 20;
const FIRST_PRIVATE_BYTES: u32 = 256;
/// Less than this may well be in the cache when the next kernel reads it.
pub const MIN_BYPASSED_BYTES: u64 = 16 << 20;

/// What one thread keeps for native code during a time slice.
#[derive(Default)]
pub struct Worker {
    frame: Option<FramePages>,
    /// The sites that have a range in it. A frame that is not in use has none.
    located: Vec<u16>,
    /// The operations that it has run.
    work: u64,
}

impl Worker {
    /// To be called whenever memory may have been freed.
    pub fn forget_regions(&mut self) {
        let Some(frame) = &mut self.frame else { return };
        for site in self.located.drain(..) {
            // SAFETY: no native code is running on this frame.
            unsafe { (*frame.get()).ranges[usize::from(site)] = [0; 2] };
        }
    }

    pub(super) fn note_located(&mut self, site: u16) {
        self.located.push(site);
    }

    /// To be called before another thread may learn that a wave has ended, or may run it. Stores that bypass the cache
    /// are not ordered with any others.
    pub fn complete_stores(&self) {
        #[cfg(target_arch = "x86_64")]
        if self.frame.is_some() {
            // SAFETY: every x86-64 processor has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }

    pub fn finish(&mut self, grid: &Grid) {
        self.forget_regions();
        if let Some(frame) = self.frame.take() {
            grid.program.native.work.fetch_add(self.work, Relaxed);
            lock(&grid.space().spares).frames.push(frame);
        }
    }

    #[cold]
    fn start(&mut self, grid: &Grid) -> Option<*mut Frame> {
        let spare = lock(&grid.space().spares).frames.pop();
        let frame = self.frame.insert(spare.or_else(FramePages::new)?).get();
        let threads = grid.launch.work_items.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        // SAFETY: the frame is this thread's alone.
        unsafe {
            (*frame).is_launch_small = (threads < MIN_BYPASSED_BYTES / 4).into();
            (*frame).shared_bytes = grid.shared_bytes.into();
            (*frame).work.subwaves = (1 << (grid.wave_size().lanes() / LANES)) - 1;
        }
        Some(frame)
    }
}

pub struct Run {
    /// What it has cost, in steps.
    pub fuel: i32,
    /// The subwaves that have had their quantum.
    pub out_of_fuel: u32,
}

/// Runs the active waves as far as native code goes, and gives them their program counters again.
///
/// # Safety
///
/// As for [`WaveGroup::interpret`]. The active waves are at this block.
#[inline(always)]
pub unsafe fn run(
    simd: impl Simd,
    group: &mut WaveGroup,
    block: &CompiledBlock,
    context: &mut Context,
) -> Run {
    let (grid, mut run) = (context.grid, Run { fuel: 0, out_of_fuel: 0 });
    let Some(frame) =
        context.native.frame.as_mut().map(FramePages::get).or_else(|| context.native.start(grid))
    else {
        group.pcs.put(group.active, block.into());
        return run;
    };
    group.expand_registers(simd, grid.program.initial.vector_registers);
    let (entry, first_wave) = (block.native.entry.load(Acquire), group.wave_of(0));
    let (mut left, mut ops, mut arrived) = (group.active, 0, (0, block.into()));
    // SAFETY: the caller's promise. The frame is this thread's, and the context is not used while native code runs.
    unsafe {
        let mut private = prepare(frame, group, context);
        while left != 0 {
            let first = first_subwave(left);
            let subwaves = first_wave << first;
            left &= !subwaves;
            ((*frame).fuel, (*frame).shared, (*frame).private) =
                (WAVE_QUANTUM, group.shared[first].start, private.wrapping_add(first));
            (*frame).history = &raw mut (*frame).last_addresses[first];
            let scalars = group.scalars.as_mut_ptr().wrapping_byte_add(4 * first);
            let next = frame::enter(entry, block.into(), scalars, group.vectors.first_row(first), frame);
            ops += WAVE_QUANTUM - (*frame).fuel;
            if (*frame).fuel < 0 || (*frame).failed_guard != 0 {
                run.out_of_fuel |= if (*frame).fuel < 0 { subwaves } else { 0 };
                recover(group, context, frame);
                private = prepare(frame, group, context);
            }
            if next != arrived.1 {
                group.pcs.put(std::mem::take(&mut arrived.0), arrived.1);
            }
            arrived = (arrived.0 | subwaves, next);
        }
    }
    group.pcs.put(arrived.0, arrived.1);
    // SAFETY: the frame is this thread's, and native code runs only on a processor with AVX.
    unsafe {
        context.progressed |= std::mem::take(&mut (*frame).has_stored) != 0;
        // Code that was compiled for SSE runs slowly while the upper halves of the registers are in use.
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm256_zeroupper();
    }
    context.native.work += ops as u64;
    Run { fuel: ops / OPS_PER_STEP + 1, ..run }
}

/// Gives the frame what all the waves have in common. Returns the first row of their private memory.
///
/// # Safety
///
/// The frame is this thread's.
#[inline(always)]
unsafe fn prepare(frame: *mut Frame, group: &mut WaveGroup, context: &mut Context) -> *mut Row {
    let private = group.touched_private();
    let bytes = (4 * private.len()).min(context.grid.stack_bytes as usize).min(MAX_PRIVATE_BYTES);
    // SAFETY: the caller's promise.
    unsafe {
        ((*frame).private_bytes, (*frame).context) = (bytes as u64, std::ptr::from_mut(context).cast())
    };
    private.as_mut_ptr().cast()
}

/// Deals with a panic or a failed guard, if there has been one.
///
/// # Safety
///
/// The frame is this thread's.
#[cold]
#[inline(never)]
unsafe fn recover(group: &mut WaveGroup, context: &mut Context, frame: *mut Frame) {
    // SAFETY: the caller's promise.
    let (panic, guard) = unsafe { ((*frame).panic.take(), std::mem::take(&mut (*frame).failed_guard)) };
    if let Some(panic) = panic {
        std::panic::resume_unwind(panic);
    }
    let (Some(guard), grid) = (guard.checked_sub(1), context.grid) else { return };
    // The interpreter gives a wave group only the private memory that it touches, and it starts each launch with none.
    let touched = 4 * group.touched_private().len() as u32;
    let wanted = (2 * touched).max(FIRST_PRIVATE_BYTES).min(grid.stack_bytes);
    let is_stack_short = guard & STACK_GUARD != 0 && wanted > touched;
    if !(is_stack_short && group.private(0, wanted, grid.stack_bytes).is_ok()) {
        grid.program.native.note_failure((guard & !STACK_GUARD) as usize, context.native.work);
    }
}

/// Marks the number of a guard on the size of private memory.
pub const STACK_GUARD: u32 = 1 << 30;
