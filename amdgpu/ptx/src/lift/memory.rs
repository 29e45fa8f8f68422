//! Loads, stores and atomics.

use super::Lifter;
use crate::ir::{Access, Id, Kind, Op, Ordering, Space, Special};
use crate::link::STACK_POINTERS;
use crate::{Fault, UNCHECKED_DISPLACEMENT};
use lazyhip_isa::ops::Type::{self, U32};
use lazyhip_isa::ops::{
    Address, AtomicFunction, Condition, PRIVATE_APERTURE, Register, SHARED_APERTURE, Value, Width,
};

/// The most words that one PTX instruction moves.
pub(super) const MAX_ACCESS_WORDS: u16 = 4;

/// Some words of an access, and where they go in the lanes in which `guard` is set.
pub(super) struct Part {
    pub first_word: u16,
    pub width: Width,
    pub guard: Id,
    pub space: Space,
    pub address: Id,
    /// The last arguments of an access that [may be cut](Access::may_be_cut).
    pub range: Option<[Id; 3]>,
}

impl Part {
    pub fn whole(width: Width, guard: Id, space: Space, address: Id) -> Self {
        Self { first_word: 0, width, guard, space, address, range: None }
    }

    fn access(&self, ordering: Ordering) -> Access {
        Access { may_be_cut: self.range.is_some(), ..Access::new(self.space, self.width, ordering) }
    }
}

impl Lifter {
    /// Whether an access of this width may be atomic, although it is not marked.
    fn may_hide_atomic(&self, width: Width) -> bool {
        width.bytes() <= 8 && !self.isa.marks_atomics()
    }

    pub(super) fn load(&mut self, dst: Register, width: Width, address: Address, coherent: bool) {
        let is_shared = matches!(address, Address::Shared { .. });
        let ordering = match (coherent, dst.is_vector()) {
            (true, _) => Ordering::Volatile,
            // Where waves share a cache, a load that is atomic at workgroup scope needs no mark.
            (false, true) if self.isa.features.cu_mode && self.may_hide_atomic(width) && !is_shared => {
                Ordering::Workgroup
            }
            (false, true) => Ordering::Plain,
            (false, false) => Ordering::Scalar,
        };
        let mut words = vec![self.word(0); width.words().into()];
        let mut twins = std::mem::take(&mut self.first_lanes_loads).into_iter();
        for part in self.parts(address, width, dst.is_vector(), true) {
            let address = if dst.is_vector() { part.address } else { self.with(Op::And, part.address, !3) };
            let args: Vec<_> =
                [part.guard, address].into_iter().chain(part.range.into_iter().flatten()).collect();
            let access = Access { in_flight: self.in_flight, ..part.access(ordering) };
            let load = self.op(Op::Load(access), &args);
            if self.half == 0 {
                self.first_lanes_loads.push(load);
            }
            let twin = twins.next().filter(|_| self.half == 1 && part.space != Space::Private);
            for (index, word) in (0..part.width.words() as u8).zip(&mut words[part.first_word.into()..]) {
                let own = self.op(Op::Word(index), &[load]);
                let loaded = twin.map_or(own, |first| self.twin([first, load], index, own));
                *word = self.or(*word, loaded);
            }
        }
        for (index, word) in (0..).zip(words) {
            let word = if coherent && !dst.is_vector() { self.with_first_lane(word) } else { word };
            self.write(dst.plus(index), word);
        }
    }

    fn twin(&mut self, loads: [Id; 2], index: u8, own: Id) -> Id {
        let [first, second] = loads.map(|load| self.graph[load].args.to_vec());
        let mut is_same = self.predicate(true);
        // The words after the address bound its range.
        for (&a, &b) in first.iter().zip(&second) {
            let ty = match self.graph[a].kind {
                Kind::Predicate => continue,
                Kind::Pair => Type::U64,
                _ => U32,
            };
            let is_equal = self.compare(Condition::EQUAL, ty, a, b);
            is_same = self.and(is_same, is_equal);
        }
        let (is_active, word) = (self.and(first[0], second[0]), self.op(Op::Word(index), &loads[..1]));
        self.op(Op::Twin, &[is_active, is_same, word, own])
    }

    pub(super) fn store(&mut self, source: Register, width: Width, address: Address, coherent: bool) {
        let may_be_atomic = self.may_hide_atomic(width) || (coherent && width.bytes() <= 8);
        for part in self.parts(address, width, true, true) {
            let mut args = vec![part.guard, part.address];
            args.extend(
                (0..part.width.words()).map(|n| self.read(source.plus(part.first_word + n).into(), 1)),
            );
            args.extend(part.range.into_iter().flatten());
            let ordering = if may_be_atomic && part.space.may_be_global() {
                Ordering::Volatile
            } else {
                Ordering::Plain
            };
            self.op(Op::Store(part.access(ordering)), &args);
        }
    }

    pub(super) fn atomic(
        &mut self,
        function: AtomicFunction,
        ty: Type,
        dst: Option<Register>,
        address: Address,
        operands: [Value; 2],
    ) {
        let [data, extra] = operands.map(|value| self.read(value, ty.words()));
        let mut old = self.with(Op::And, data, 0);
        // As on the hardware, private memory has no atomics.
        for part in self.parts(address, Width::Words(ty.words() as u8), true, false) {
            if part.space != Space::Private {
                old = self.op(Op::Atomic(function, ty, part.space), &[part.guard, part.address, data, extra]);
            }
        }
        dst.into_iter().for_each(|dst| self.write(dst, old));
    }

    /// Where two parts hold the same word, at most one has its guard set.
    fn parts(&mut self, address: Address, width: Width, per_lane: bool, divisible: bool) -> Vec<Part> {
        let guard = if per_lane { self.exec() } else { self.predicate(true) };
        let whole = |space, address| Part::whole(width, guard, space, address);
        let part = match address {
            Address::Global { base, offset, displacement } => {
                let (base, offset) = (self.read(base, 2), self.read(offset, 1));
                let sum = self.advance(base, offset);
                whole(Space::Global, self.displace(sum, displacement))
            }
            Address::Flat { pointer, displacement } => {
                let (generic, is_inside) = self.generic(pointer, displacement, width);
                Part { guard: self.and(guard, is_inside), ..whole(Space::Generic, generic) }
            }
            Address::Shared { offset, displacement } => {
                let offset = self.read(offset, 1);
                whole(Space::Shared, self.displace(offset, displacement))
            }
            Address::Private { offset, displacement } => {
                let offset = self.read(offset, 1);
                whole(Space::Private, self.private(guard, offset, displacement.into()))
            }
            Address::Buffer { .. } => return self.buffer_parts(address, width, guard, divisible),
        };
        self.split(part, MAX_ACCESS_WORDS)
    }

    pub(super) fn split(&mut self, whole: Part, max_words: u16) -> Vec<Part> {
        let Width::Words(words) = whole.width else { return vec![whole] };
        let part = |first_word: u16| Part {
            first_word,
            width: Width::Words(max_words.min(u16::from(words) - first_word) as u8),
            address: self.displace(whole.address, 4 * first_word),
            ..whole
        };
        (0..words.into()).step_by(max_words.into()).map(part).collect()
    }

    pub(super) fn advance(&mut self, pointer: Id, offset: Id) -> Id {
        let offset = self.widen(offset);
        self.op(Op::Add, &[pointer, offset])
    }

    pub(super) fn displace(&mut self, address: Id, by: impl Into<i64>) -> Id {
        self.with(Op::Add, address, by.into() as u64)
    }

    /// A flat address as a generic one: AMD's two apertures become CUDA's two windows. The predicate is clear
    /// for an access beyond shared memory.
    fn generic(&mut self, pointer: Register, displacement: i32, width: Width) -> (Id, Id) {
        let pointer = self.read(pointer.into(), 2);
        let [low, high] = self.halves(pointer);
        let windows = [(SHARED_APERTURE, Special::SharedWindow), (PRIVATE_APERTURE, Special::PrivateWindow)];
        let generic = windows.into_iter().fold(pointer, |otherwise, (aperture, window)| {
            let is_inside = self.compare_with(Condition::EQUAL, U32, high, aperture.into());
            let (start, skipped) =
                (self.special(window), if aperture == PRIVATE_APERTURE { self.private_start() } else { 0 });
            let window = self.displace(start, skipped);
            let inside = self.advance(window, low);
            self.select(is_inside, inside, otherwise)
        });
        let (is_shared, offset) = (
            self.compare_with(Condition::EQUAL, U32, high, SHARED_APERTURE.into()),
            self.displace(low, displacement),
        );
        let (is_other, fits) = (self.not(is_shared), self.fits_in_shared_memory(offset, width.bytes()));
        (self.displace(generic, displacement), self.or(is_other, fits))
    }

    /// Converts a wave's offset in its private memory to the offset for one lane.
    pub(super) fn frame(&mut self, wave_offset: Value) -> Id {
        let (bytes, lanes) = (self.raw(wave_offset), self.isa.wave_size.lanes());
        let bytes = self.with(Op::ShiftRight { signed: false }, bytes, lanes.ilog2().into());
        // The calling convention keeps the stack aligned, which cannot be proved once a callee has spilled
        // the pointer.
        let is_stack = STACK_POINTERS.iter().any(|&pointer| wave_offset == pointer.into());
        if is_stack { self.with(Op::And, bytes, !3) } else { bytes }
    }

    /// Where the lane's private memory begins in its thread's.
    fn private_start(&self) -> i64 {
        i64::from(self.half) * i64::from(self.private.bytes)
    }

    /// Only whole multiples of [`UNCHECKED_DISPLACEMENT`] enter the check, so that one serves most frames.
    pub(super) fn private(&mut self, guard: Id, offset: Id, displacement: i64) -> Id {
        if let Some(limit) = self.private.stack_limit {
            let room = i64::from(limit) - (displacement - displacement % i64::from(UNCHECKED_DISPLACEMENT));
            let is_outside = self.compare_with(Condition::GREATER, Type::I32, offset, room as u64);
            let overflows = self.and(guard, is_outside);
            self.fail_if(overflows, Fault::StackOverflow);
        }
        let base = self.special(Special::PrivateBase);
        let address = self.op(Op::Add, &[base, offset]);
        self.displace(address, displacement + self.private_start())
    }
}
