//! A dataflow analysis that tracks code addresses through one routine's registers, to resolve its indirect
//! jumps.
//!
//! Unoptimised code spills them to the lanes of a vector register, and that register to the stack. It does
//! the same with the buffer resource of private memory, which is therefore tracked too.

use std::collections::{BTreeMap, BTreeSet};

use super::{LINK, STACK_POINTERS};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{Address, Exit, Function, Op, PRIVATE_RESOURCE, Register, Routine, Value, Width};
use lazyhip_object::code_object::{CodeObject, SymbolKind};

/// The word that [`Known::PrivateResource`] stands for.
pub const PRIVATE_MARK: u32 = PRIVATE_RESOURCE[3];

/// The limit on the facts in all basic blocks' states together. A fact takes about 60 bytes.
const MAX_FACTS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// The low word of the address of this offset in the image.
    Image(u64),
    /// The low word of the address that the routine returns to.
    Return,
    /// The last word of [`PRIVATE_RESOURCE`].
    PrivateResource,
    /// A constant, which hand-written code may add to an address. It is forgotten at the end of its basic block.
    Number(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Register(Register),
    /// At a distance from one of the stack pointers, or from the bottom of the stack.
    Stack(Option<Register>, u32),
}

/// What is known, by location and lane. A scalar register has only lane 0.
#[derive(Clone, Default, PartialEq)]
struct State(BTreeMap<(Location, u64), Known>);

#[derive(Default)]
pub struct AddressAnalysis {
    /// By block, where its call or indirect jump goes.
    pub targets: BTreeMap<u64, Known>,
    /// The offsets of the buffer instructions that are sure to reach private memory.
    private: BTreeSet<u64>,
    /// Whether the analysis exceeded `MAX_FACTS`. Nothing has been found then, and the routine must be
    /// refused.
    pub exceeded_limit: bool,
}

impl AddressAnalysis {
    /// Restates the resource's last word before each access that is known to be private.
    pub fn with_private_marks(&self, ops: &[(u64, Op)]) -> Vec<(u64, Op)> {
        let mark =
            |resource: Register| Op::move_to(resource.plus(3), Value::Constant(PRIVATE_MARK.into()), 1);
        let marked = |&(at, op): &(u64, Op)| {
            let resource = buffer_resource(&op).filter(|_| self.private.contains(&at));
            resource.map(mark).into_iter().chain([op]).map(move |op| (at, op))
        };
        ops.iter().flat_map(marked).collect()
    }
}

/// `has_stack` if the routine starts with the private resource in its usual place.
pub fn follow(
    object: &CodeObject,
    routine: &Routine,
    wave_size: WaveSize,
    has_stack: bool,
) -> AddressAnalysis {
    let over_limit = || AddressAnalysis { exceeded_limit: true, ..AddressAnalysis::default() };
    let mut start = State::default();
    start.0.insert((Location::Register(LINK), 0), Known::Return);
    if has_stack {
        start.0.insert((Location::Register(Register::Scalar(3)), 0), Known::PrivateResource);
    }
    let mut analysis = AddressAnalysis::default();
    let mut states = BTreeMap::from([(routine.entry, start)]);
    let mut pending = BTreeSet::from([routine.entry]);
    let mut facts = 0;
    while let Some(offset) = pending.pop_first() {
        let (block, mut state) = (&routine.blocks[&offset], states[&offset].clone());
        for (at, op) in &block.ops {
            if let Some(resource) = buffer_resource(op) {
                match state.scalar(resource.plus(3).into()) {
                    Some(Known::PrivateResource) => analysis.private.insert(*at),
                    _ => analysis.private.remove(at),
                };
            }
            state.transfer(object, op, wave_size);
            if state.0.len() > MAX_FACTS / 8 {
                return over_limit();
            }
        }
        state.0.retain(|_, known| !matches!(known, Known::Number(_)));
        if let Exit::Call { target, .. } | Exit::Indirect { target } = block.exit {
            analysis.targets.remove(&offset);
            analysis.targets.extend(state.scalar(target.into()).map(|known| (offset, known)));
        }
        for next in block.exit.successors() {
            let mut agreed = state.clone();
            match states.get(&next) {
                Some(before) => agreed.0.retain(|place, known| before.0.get(place) == Some(known)),
                None => facts += agreed.0.len(),
            }
            if facts > MAX_FACTS {
                return over_limit();
            }
            if states.get(&next) != Some(&agreed) {
                states.insert(next, agreed);
                pending.insert(next);
            }
        }
    }
    analysis
}

impl State {
    fn scalar(&self, value: Value) -> Option<Known> {
        self.lane(value, 0).filter(|_| !value.is_vector())
    }

    fn number(&self, value: Value) -> Option<u32> {
        match (value, self.scalar(value)) {
            (Value::Constant(bits), _) => Some(bits as u32),
            (_, Some(Known::Number(number))) => Some(number),
            _ => None,
        }
    }

    fn lane(&self, value: Value, lane: u64) -> Option<Known> {
        let Value::Register(register) = value else { return None };
        self.0.get(&(Location::Register(register), lane)).copied()
    }

    fn lanes(&self, location: Location) -> impl Iterator<Item = (u64, Known)> {
        self.0.range((location, 0)..=(location, u64::MAX)).map(|(&(_, lane), &known)| (lane, known))
    }

    fn transfer(&mut self, object: &CodeObject, op: &Op, wave_size: WaveSize) {
        let mut learnt = Vec::new();
        let mut copy = |to, from| learnt.extend(self.lanes(from).map(|(lane, known)| ((to, lane), known)));
        let mut scalar = None;
        let mut spilt_to = None;
        match *op {
            Op::Compute {
                function: Function::Move, ty, dst, sources: [Value::Register(from), ..], ..
            } if dst.is_vector() == from.is_vector() => {
                (0..ty.words())
                    .for_each(|n| copy(Location::Register(dst.plus(n)), Location::Register(from.plus(n))));
            }
            Op::Store { source, address, .. } => {
                spilt_to = slot(address);
                spilt_to.into_iter().for_each(|slot| copy(slot, Location::Register(source)));
            }
            Op::Load { dst: dst @ Register::Vector(_), address, .. } => {
                slot(address).into_iter().for_each(|slot| copy(Location::Register(dst), slot));
            }
            Op::WriteLane { dst, source, lane: Value::Constant(lane) } => {
                let place = (Location::Register(dst), lane);
                match self.scalar(source) {
                    Some(known) => self.0.insert(place, known),
                    None => self.0.remove(&place),
                };
                return;
            }
            Op::ReadLane { dst, source, lane: Some(Value::Constant(lane)) } => {
                scalar = self.lane(source, lane).map(|known| (dst, known));
            }
            Op::ImageAddress { dst, offset } => scalar = Some((dst, Known::Image(offset))),
            Op::Compute {
                function: Function::Add,
                dst: dst @ Register::Scalar(_),
                sources: [a, b, _],
                ty,
                ..
            } if !ty.is_float() => {
                scalar =
                    self.number(a).zip(self.number(b)).map(|(a, b)| (dst, Known::Number(a.wrapping_add(b))));
            }
            Op::Carry { subtract, dst: dst @ Register::Scalar(_), a, b, carry_in: None, .. } => {
                if let (Some(Known::Image(offset)), Some(by)) = (self.scalar(a), self.number(b)) {
                    let distance = i64::from(by as i32) * if subtract { -1 } else { 1 };
                    scalar = Some((dst, Known::Image(offset.wrapping_add_signed(distance))));
                }
            }
            Op::Load {
                dst,
                width: Width::Words(2),
                address: Address::Global { base, offset: Value::ZERO, displacement },
                ..
            } => {
                if let Some(Known::Image(offset)) = self.scalar(base) {
                    let entry = offset.wrapping_add_signed(displacement.into());
                    scalar = table_entry(object, entry).map(|target| (dst, Known::Image(target)));
                }
            }
            _ => {}
        }
        let written = op.writes(wave_size).flat_map(|span| span.registers()).map(Location::Register);
        for location in written.chain(spilt_to) {
            self.0.extract_if((location, 0)..=(location, u64::MAX), |_, _| true).for_each(drop);
        }
        self.0.extend(learnt);
        self.0.extend(scalar.map(|(dst, known)| ((Location::Register(dst), 0), known)));
    }
}

fn buffer_resource(op: &Op) -> Option<Register> {
    if let Address::Buffer { resource, .. } = op.address()? { Some(resource) } else { None }
}

fn slot(address: Address) -> Option<Location> {
    let (base, displacement) = match address {
        Address::Buffer { offset: Value::ZERO, wave_offset, displacement, .. } => (wave_offset, displacement),
        Address::Private { offset, displacement } => (offset, displacement as u32),
        _ => return None,
    };
    match base {
        Value::ZERO => Some(Location::Stack(None, displacement)),
        Value::Register(base) if STACK_POINTERS.contains(&base) => {
            Some(Location::Stack(Some(base), displacement))
        }
        _ => None,
    }
}

/// What the global offset table holds at `address`. Variables are excluded, because they can change.
fn table_entry(object: &CodeObject, address: u64) -> Option<u64> {
    let entry = object.relocations().iter().find(|entry| entry.address == address && entry.in_image)?;
    let mut variables = object.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Variable);
    (!variables.any(|variable| variable.range().contains(&address))).then_some(entry.value)
}
