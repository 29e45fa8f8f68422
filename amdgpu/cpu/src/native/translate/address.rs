//! Memory operations: where their lanes' addresses come from, and which way they are carried out.

use super::exits::Limit;
use super::{Chunks, Doubt, Translator};
use crate::native::frame::field;
use crate::native::graph::Comparison;
use crate::native::instruction::Integer::{Add, And, Or, ShiftRight, Sub};
use crate::native::instruction::Type::{Long, Word};
use crate::native::instruction::{Instruction, Kind, Node, Relation, Space, Transfer};
use crate::native::record::Sample;
use lazyhip_isa::ops::{
    Address, EXEC, Op, PRIVATE_APERTURE, PRIVATE_RESOURCE, Register, Resource, SHARED_APERTURE, Value, Width,
};

/// A lane's address is `base + low + (high << 32) + displacement`. In shared and private memory it wraps to a word.
pub struct Addresses {
    pub space: Space,
    pub base: Node,
    pub low: Chunks,
    pub high: Option<Chunks>,
    pub displacement: i32,
    /// For a buffer, the size within which an access at `low` has to end.
    pub limit: Option<Node>,
}

/// For each word of an access, its chunks.
pub type Data = Vec<Chunks>;

impl Translator<'_> {
    pub(super) fn access(&mut self, op: Op, sample: &Sample) {
        match op {
            Op::Load { dst, width, address: Address::Global { base, offset, displacement }, .. }
                if !dst.is_vector() =>
            {
                self.load_scalars(dst, width.words(), base, offset, displacement)
            }
            _ if self.known_exec() == Some(0) => {}
            Op::Load { dst, width, address, .. } => {
                let addresses = self.addresses(address, sample);
                let data = match self.pattern(&addresses, width, sample, false) {
                    Some(pattern) => self.load_by_pattern(addresses, width, &pattern),
                    None => self.gather(addresses, width),
                };
                for (word, chunks) in (0..).zip(data) {
                    for (chunk, mut lanes) in chunks.into_iter().enumerate() {
                        if width.bytes() < 4 {
                            lanes = self.extend(
                                lanes,
                                8 * width.bytes(),
                                matches!(width, Width::I8 | Width::I16),
                            );
                        }
                        self.write(dst.plus(word), chunk, lanes);
                    }
                }
            }
            Op::Store { source, width, address, .. } => {
                let addresses = self.addresses(address, sample);
                let data = (0..width.words()).map(|word| self.vectors(source.plus(word).into())).collect();
                match self.pattern(&addresses, width, sample, true) {
                    Some(pattern) => self.store_by_pattern(addresses, width, &pattern, data),
                    None => self.scatter(addresses, width, data, false),
                }
            }
            Op::Atomic { address, data, .. } => {
                let (addresses, data) = (self.addresses(address, sample), self.vectors(data));
                self.scatter(addresses, Width::Words(1), vec![data], true);
            }
            _ => unreachable!("{op:?} is not a memory operation"),
        }
    }

    fn load_scalars(&mut self, dst: Register, words: u16, base: Value, offset: Value, displacement: i32) {
        let (base, offset, constant) = (self.long(base), self.scalar(offset), i64::from(displacement));
        let sum = self.graph.integer(Add, Long, base, offset);
        let sum = self.graph.with_constant(Add, Long, sum, (constant & 3) as u64);
        let (address, first) = (self.graph.with_constant(And, Long, sum, !3), displacement & !3);
        let range = [first, first + 4 * i32::from(words)];
        let is_apart = self.setting.irregular.contains(&self.offset);
        let (limit, doubt) =
            if is_apart { (Limit::Readable, Doubt::Operation) } else { (Limit::Arguments, Doubt::Pattern) };
        self.require_within(address, range, limit, doubt);
        for word in 0..words {
            let value =
                self.load(Space::Global, Transfer::Scalar(4), first + 4 * i32::from(word), &[address]);
            self.set(dst.plus(word), 0, value);
        }
    }

    /// What the recording has shown about the kind of memory is checked here.
    fn addresses(&mut self, address: Address, sample: &Sample) -> Addresses {
        let zero = self.graph.number(0);
        let local = |this: &mut Self, space, offset: Value, displacement: i32| Addresses {
            space,
            base: zero,
            low: this.vectors(offset),
            high: None,
            displacement,
            limit: None,
        };
        match address {
            Address::Shared { offset, displacement } => {
                local(self, Space::Shared, offset, displacement as i32)
            }
            Address::Private { offset, displacement } => local(self, Space::Private, offset, displacement),
            Address::Flat { pointer, displacement }
                if let aperture @ (SHARED_APERTURE | PRIVATE_APERTURE) = sample.high.0 =>
            {
                let high = self.vectors(pointer.plus(1).into());
                let strays = self.each_chunk(|this, chunk| {
                    (chunk, this.compare_with(Relation::NotEqual, high[chunk], aperture))
                });
                self.require_no_lane(strays, Doubt::Operation);
                local(
                    self,
                    if aperture == SHARED_APERTURE { Space::Shared } else { Space::Private },
                    pointer.into(),
                    displacement,
                )
            }
            // No allocation lies in an aperture, so a pointer into one fails like any other bad address.
            Address::Flat { pointer, displacement } => self.addresses(
                Address::Global { base: pointer.into(), offset: Value::ZERO, displacement },
                sample,
            ),
            Address::Global { base, displacement, .. } if base.is_vector() => Addresses {
                high: Some(self.vectors(base.word(1))),
                ..local(self, Space::Global, base, displacement)
            },
            Address::Global { base, offset, displacement } => {
                Addresses { base: self.long(base), ..local(self, Space::Global, offset, displacement) }
            }
            Address::Buffer { resource, offset, wave_offset, displacement, .. } => {
                let (words, wave_offset) = (
                    [0, 1, 2, 3].map(|word| self.scalar(resource.plus(word).into())),
                    self.scalar(wave_offset),
                );
                self.require_word(words[3], sample.resource[3], Doubt::Operation);
                if sample.resource[3] == PRIVATE_RESOURCE[3] {
                    let base = self.graph.with_constant(
                        ShiftRight,
                        Word,
                        wave_offset,
                        self.wave_size.lanes().ilog2().into(),
                    );
                    return Addresses { base, ..local(self, Space::Private, offset, displacement as i32) };
                }
                let mut addresses = local(self, Space::Global, offset, 0);
                addresses.low.iter_mut().for_each(|low| *low = self.int_by(Add, *low, displacement));
                (addresses.base, addresses.limit) = self.raw_buffer(words, wave_offset, sample);
                addresses
            }
        }
    }

    /// The address and size of what is in range from a scalar offset on. Any other kind of buffer fails a guard.
    fn raw_buffer(&mut self, words: [Node; 4], wave_offset: Node, sample: &Sample) -> (Node, Option<Node>) {
        let (generation, [_, seen_flags, _, seen_last]) =
            (self.setting.program.initial.isa.generation, sample.resource);
        let is_raw = Resource::new(generation, [0, seen_flags, 1, seen_last], false).raw_extent(0).is_some();
        let base_bits = Resource::BASE_HIGH.bits;
        let flags = self.graph.with_constant(ShiftRight, Word, words[1], base_bits.into());
        self.require_word(flags, if is_raw { seen_flags >> base_bits } else { u32::MAX }, Doubt::Operation);
        let high = self.graph.with_constant(And, Word, words[1], (1 << base_bits) - 1);
        let base = self.graph.join([words[0], high]);
        let (left, zero) = (self.graph.integer(Sub, Word, words[2], wave_offset), self.graph.number(0));
        let size = self.graph.choose(Comparison(Relation::Below, Word, words[2], wave_offset), zero, left);
        (self.graph.integer(Add, Long, base, wave_offset), Some(size))
    }

    /// The host address of shared or private memory, and its size.
    pub(super) fn local_memory(&mut self, space: Space) -> [Node; 2] {
        let fields = if space == Space::Shared {
            [field!(shared), field!(shared_bytes)]
        } else {
            [field!(private), field!(private_bytes)]
        };
        fields.map(|offset| self.graph.pure(Kind::Field(offset), &[]))
    }

    pub(super) fn load(
        &mut self,
        space: Space,
        transfer: Transfer,
        displacement: i32,
        arguments: &[Node],
    ) -> Node {
        self.graph
            .pure(Kind::Load { space, transfer, displacement, epoch: self.epochs[space as usize] }, arguments)
    }

    pub(super) fn store(&mut self, space: Space, transfer: Transfer, displacement: i32, arguments: &[Node]) {
        self.graph.append(Instruction::new(Kind::Store { space, transfer, displacement }, arguments));
        self.epochs[space as usize] += 1;
        self.exits.has_stored |= space != Space::Frame;
    }

    pub(super) fn load_from_frame(&mut self, transfer: Transfer, offset: i32) -> Node {
        let frame = self.graph.pure(Kind::Frame, &[]);
        self.load(Space::Frame, transfer, offset, &[frame])
    }

    pub(super) fn store_in_frame(&mut self, transfer: Transfer, offset: i32, value: Node) {
        let frame = self.graph.pure(Kind::Frame, &[]);
        self.store(Space::Frame, transfer, offset, &[frame, value]);
    }

    /// Tells the scheduler that the wave has made progress, if it has an active lane.
    pub(super) fn note_store(&mut self, space: Space) {
        let words: Vec<Node> = self.exec_registers().map(|register| self.scalar(register.into())).collect();
        let mut any = self.graph.integer(Or, Word, words[0], words[words.len() - 1]);
        if space == Space::Private || self.noted_stores.contains(&any) {
            return;
        }
        self.noted_stores.push(any);
        if self.graph.uniform_constant(any).is_none() {
            let before = self.load_from_frame(Transfer::Scalar(4), field!(has_stored));
            any = self.graph.integer(Or, Word, any, before);
        }
        self.store_in_frame(Transfer::Scalar(4), field!(has_stored), any);
    }

    pub(super) fn require_active_lane(&mut self) {
        let (exec, zero) = (self.lane_mask(EXEC.into()), self.graph.number(0));
        self.require(Comparison(Relation::NotEqual, Long, exec, zero), Doubt::Operation);
    }
}
