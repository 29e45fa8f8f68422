//! Follows undefined bits between registers and memory, and reports those that become an address or a result.

use std::collections::BTreeMap;
use std::ops::Range;

use super::access::may_be_unused;
use super::launch::Deed;
use super::probe::{MemoryDuty, Watch};
use super::propagate::At;
use super::runs::{Run, is_scalar_load};
use super::spaces::Space;
use super::taint::{Origin, Taint};
use super::written::{WrittenBits, low_bits};
use super::{Action, Location};
use crate::grid::Grid;
use crate::wave_group::SUBWAVES;
use crate::{LANES, members};
use lazyhip_isa::ops::{AtomicFunction, EXEC, Op, Register, Span, Value, Width};

/// Two stores of a thread that start this close together are taken for parts of one struct.
const STRUCT_REACH: u64 = 64;

/// Tells a copy of a value that nothing has written from the copy of a struct that is partly filled: in that, the
/// same thread also stores something defined close by, before or afterwards. Threads are numbered through the batch.
#[derive(Default)]
pub struct Copies {
    /// Where each thread last stored something defined in global memory.
    last_defined: Vec<u64>,
    /// Each thread's latest stores of nothing but undefined bytes.
    suspects: BTreeMap<usize, Suspect>,
}

struct Suspect {
    reach: Range<u64>,
    origin: Origin,
    store: Deed,
}

impl Copies {
    pub fn start(&mut self, subwaves: usize) {
        self.last_defined.clear();
        self.last_defined.resize(subwaves * LANES, 0);
        self.suspects.clear();
    }

    pub fn report_all(&mut self, grid: &Grid) {
        std::mem::take(&mut self.suspects)
            .into_values()
            .for_each(|suspect| suspect.origin.report(grid, suspect.store));
    }

    #[inline(always)]
    fn note_defined(&mut self, first_thread: usize, run: &Run) {
        let threads = first_thread..first_thread + usize::from(run.lanes);
        for (index, last) in (0..).zip(&mut self.last_defined[threads.clone()]) {
            *last = run.address.wrapping_add(u64::from(run.stride).wrapping_mul(index));
        }
        if !self.suspects.is_empty() {
            self.acquit(threads);
        }
    }

    #[cold]
    fn acquit(&mut self, threads: Range<usize>) {
        self.suspects
            .extract_if(threads, |&thread, suspect| suspect.reach.contains(&self.last_defined[thread]))
            .for_each(drop);
    }

    fn note_undefined(&mut self, thread: usize, address: u64, origin: Origin, store: Deed, grid: &Grid) {
        let reach = address.saturating_sub(STRUCT_REACH)..address + STRUCT_REACH + 1;
        match self.suspects.get_mut(&thread) {
            _ if reach.contains(&self.last_defined[thread]) => self.last_defined[thread] = address,
            Some(suspect) if suspect.reach.contains(&address) => {
                suspect.reach = suspect.reach.start.min(reach.start)..suspect.reach.end.max(reach.end)
            }
            _ => {
                let earlier = self.suspects.insert(thread, Suspect { reach, origin, store });
                earlier.into_iter().for_each(|suspect| suspect.origin.report(grid, suspect.store));
            }
        }
    }
}

/// Whether an unwritten byte looks like padding: it has a written one within its alignment, and its hole is not the
/// only one around.
fn is_padding(written: &WrittenBits, address: u64) -> bool {
    let [before, after] =
        [address.saturating_sub(64), address].map(|start| u128::from(written.unwritten(start, 64)));
    let around = if address < 64 { before | after << address } else { before | after << 64 };
    written.unwritten(address & !15, 16) != 0xffff && (around & !(around << 1)).count_ones() > 1
}

fn at(run: &Run) -> At {
    (run.subwave.into(), run.lane.into())
}

impl Watch<'_, '_> {
    #[inline]
    fn written(&self, run: &Run) -> Option<&WrittenBits> {
        match run.space {
            Space::Global(position) => self.batch.allocations.written(position),
            Space::Shared => Some(&self.block(run.subwave.into()).written),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_written(&self, run: &Run) -> bool {
        let Some(written) = self.written(run) else { return true };
        written.has_all(run.bytes())
            || run.has_gaps() && written.has_spaced(run.address, run.size, run.stride, run.lanes)
    }

    /// Reports the lanes whose address is undefined.
    pub fn check_address(&mut self, op: &Op) {
        let Some(address) = op.address() else { return };
        let dst = if is_scalar_load(op) { Register::Scalar(0) } else { Register::Vector(0) };
        let bare = Op::Load { dst, width: Width::Words(1), address, coherent: false };
        bare.for_each_read(self.group.wave_size, |span| {
            if span.first != EXEC {
                self.check_lanes(span, is_scalar_load(op), Action::Address);
            }
        });
    }

    fn check_lanes(&mut self, span: Span, is_scalar: bool, action: Action) {
        for subwave in self.group.active_subwaves() {
            let active =
                if is_scalar { (self.group.half(subwave) == 0).into() } else { self.group.exec(subwave) };
            for lane in members(active & self.tainted_lanes(span, subwave)) {
                let taint = self.taint_of(span.first.into(), span.words, (subwave, lane));
                taint.into_iter().for_each(|taint| self.report_use(taint, action, (subwave, lane)));
            }
        }
    }

    fn define_result(&mut self, dst: Span) {
        for subwave in self.group.active_subwaves() {
            let lanes = if dst.first.is_vector() { self.group.exec(subwave) } else { 1 };
            dst.registers().for_each(|register| self.taints().define(register, subwave, lanes));
        }
    }

    #[inline(always)]
    pub fn follow_load(
        &mut self,
        duty: &MemoryDuty,
        dst: Register,
        width: Width,
        runs: &[Run],
        is_tainted: bool,
    ) {
        if is_tainted {
            self.define_result(Span { first: dst, words: width.words() });
        }
        for run in runs {
            let is_defined = match run.space {
                Space::Private => {
                    self.taints().private_lanes(run.bytes(), run.subwave.into()) & run.mask() == 0
                }
                _ if run.is_outside() => !may_be_unused(&duty.op, run),
                _ => self.is_written(run),
            };
            if !is_defined {
                run.each_lane().for_each(|lane| self.taint_result(duty, dst, width, &lane));
            }
        }
    }

    /// Taints the bytes that one lane has loaded from undefined memory.
    #[cold]
    fn taint_result(&mut self, duty: &MemoryDuty, dst: Register, width: Width, lane: &Run) {
        let all = low_bits(lane.size.into());
        let mut undefined =
            self.written(lane).map_or(all, |written| written.unwritten(lane.address, lane.size.into()));
        if undefined == 0 {
            return;
        }
        let narrow_bytes = if undefined == all && u32::from(lane.size) == width.bytes() && lane.size < 4 {
            lane.size
        } else {
            0
        };
        let mut origin = None;
        while undefined != 0 {
            let index = u64::from(undefined.trailing_zeros());
            undefined &= undefined - 1;
            let (address, position) = (lane.address.wrapping_add(index), index + u64::from(lane.skip));
            let byte = if lane.space == Space::Private {
                self.taints().private_byte(address, lane.subwave.into(), lane.lane.into())
            } else {
                let known = origin.filter(|_| position % 4 != 0);
                origin = Some(
                    known.unwrap_or_else(|| Origin { narrow_bytes, ..self.origin(duty, lane, address) }),
                );
                origin.map(|origin| Taint { bits: 0xff, origin })
            };
            let Some(mut byte) = byte else { continue };
            byte.bits <<= position % 4 * 8;
            if matches!(width, Width::I8 | Width::I16) && byte.bits >> (8 * width.bytes() - 1) == 1 {
                byte.bits |= u64::from(u32::MAX << (8 * width.bytes()));
            }
            let first = dst.plus(position as u16 / 4);
            let word = Taint::union(self.taint_of(first.into(), 1, at(lane)), Some(byte));
            self.set_taint(Span { first, words: 1 }, at(lane), word);
        }
    }

    /// That of the undefined byte at `address`, which a lane has read.
    fn origin(&self, duty: &MemoryDuty, lane: &Run, address: u64) -> Origin {
        let stored = self.block(lane.subwave.into()).origins.get(&((address / 4) as u32));
        if let Some(&origin) = stored.filter(|_| lane.space == Space::Shared) {
            return origin;
        }
        let address = if lane.is_outside() { lane.address.wrapping_sub(lane.skip.into()) } else { address };
        Origin {
            load: self.deed_of(duty, lane),
            location: self.location(matches!(lane.space, Space::Shared | Space::OutsideShared), address),
            is_outside: lane.is_outside(),
            is_padding: self.written(lane).is_some_and(|written| is_padding(written, address)),
            is_computed: false,
            narrow_bytes: 0,
        }
    }

    #[inline(always)]
    pub fn follow_store(&mut self, source: Register, width: Width, runs: &[Run], is_tainted: bool) {
        for run in runs.iter().filter(|run| !run.is_outside()) {
            let subwave = usize::from(run.subwave);
            let mut undefined = 0;
            if is_tainted {
                undefined = self.tainted_lanes(Span { first: source, words: width.words() }, subwave);
            }
            if run.space == Space::Private {
                undefined |= self.taints().private_lanes(run.bytes(), subwave);
            }
            if undefined & run.mask() == 0 {
                self.store_defined(run);
            } else {
                run.each_lane().for_each(|lane| self.store_tainted(source, &lane));
            }
        }
    }

    fn thread_in_batch(&self, run: &Run) -> usize {
        (self.group.index * SUBWAVES + usize::from(run.subwave)) * LANES + usize::from(run.lane)
    }

    #[inline(always)]
    fn store_defined(&mut self, run: &Run) {
        if run.space == Space::Shared {
            self.block_mut(run.subwave.into()).written.fill_alone(run.bytes());
        } else if let Some(written) = self.written(run) {
            written.fill(run.bytes());
        }
        if matches!(run.space, Space::Global(_)) {
            self.batch.copies.note_defined(self.thread_in_batch(run), run);
        }
    }

    #[cold]
    fn store_tainted(&mut self, source: Register, lane: &Run) {
        // Memory has a bit for each byte. One with any defined bit counts as written, as it must for bit fields.
        let (mut all, mut unwritten, mut is_partial) = (None, 0, false);
        for index in 0..u64::from(lane.size) {
            let position = index + u64::from(lane.skip);
            let word = self.taint_of(source.plus(position as u16 / 4).into(), 1, at(lane));
            let byte = word.and_then(|word| word.with_bits(word.bits >> (position % 4 * 8) & 0xff));
            match (lane.space, byte) {
                (Space::Private, _) => {
                    self.taints().set_private_byte(lane.address + index, at(lane).0, at(lane).1, byte)
                }
                (Space::Shared, Some(byte)) => {
                    self.block_mut(lane.subwave.into())
                        .origins
                        .insert(((lane.address + index) / 4) as u32, byte.origin);
                }
                _ => {}
            }
            unwritten |= u64::from(byte.is_some_and(|byte| byte.bits == 0xff)) << index;
            is_partial |= byte.is_some_and(|byte| byte.bits != 0xff);
            all = Taint::union(all, byte);
        }
        let Some(taint @ Taint { origin, .. }) = all else { return self.store_defined(lane) };
        if matches!(lane.space, Space::Global(_)) {
            // Setting a bit field writes its neighbours back where they came from.
            let is_in_place =
                matches!(origin.location, Location::Global(from) if from.abs_diff(lane.address) < 16);
            if origin.is_computed || origin.is_outside || is_partial && !is_in_place {
                self.report_use(taint, Action::Output, at(lane));
                return self.store_defined(lane);
            }
            let is_all = [lane.size, origin.narrow_bytes]
                .iter()
                .any(|&bytes| bytes > 0 && unwritten == low_bits(bytes.into()));
            let (thread, store) =
                (self.thread_in_batch(lane), self.deed(Action::Output, at(lane).0, at(lane).1));
            if !is_all {
                self.batch.copies.note_defined(thread, lane);
            } else if !origin.is_padding {
                self.batch.copies.note_undefined(thread, lane.address, origin, store, self.context.grid);
            }
        }
        self.written(lane)
            .into_iter()
            .for_each(|written| written.set(lane.address, lane.size.into(), !unwritten));
    }

    /// Before an atomic update. All but a swap depend on the old value, and all make the new one count as written.
    pub fn follow_update(&mut self, duty: &MemoryDuty, runs: &[Run], is_tainted: bool) {
        let Op::Atomic { function, ty, dst, data, .. } = duty.op else { return };
        // A compare-and-swap of part of a word carries its neighbours along, whatever they are.
        if let (true, Value::Register(first)) = (is_tainted && function != AtomicFunction::CompareSwap, data)
        {
            self.check_lanes(Span { first, words: ty.words() }, false, Action::Output);
        }
        let result = dst.map(|first| Span { first, words: ty.words() });
        result.filter(|_| is_tainted).into_iter().for_each(|result| self.define_result(result));
        for run in runs {
            if self.is_written(run) {
                continue;
            }
            for lane in run.each_lane() {
                let size = u32::from(lane.size);
                let unwritten =
                    self.written(&lane).map_or(0, |written| written.unwritten(lane.address, size));
                let taint = Taint {
                    bits: u64::MAX,
                    origin: self.origin(
                        duty,
                        &lane,
                        lane.address + u64::from(unwritten.trailing_zeros() % 64),
                    ),
                };
                match function {
                    _ if unwritten == 0 => {}
                    AtomicFunction::Swap => {
                        result.into_iter().for_each(|result| self.set_taint(result, at(&lane), Some(taint)))
                    }
                    AtomicFunction::CompareSwap | AtomicFunction::And | AtomicFunction::Or
                        if unwritten != low_bits(size) => {}
                    _ => self.report_use(taint, Action::Output, at(&lane)),
                }
                self.written(&lane).into_iter().for_each(|written| written.set(lane.address, size, u64::MAX));
            }
        }
    }
}
