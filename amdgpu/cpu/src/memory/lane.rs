//! Memory operations in full generality, one lane at a time.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use super::atomic::Change;
use super::host;
use crate::context::Context;
use crate::fault::{Access, Cause};
use crate::step::{Step, StepResult};
use crate::wave_group::WaveGroup;
use crate::{members, subwaves_in};
use lazyhip_isa::ops::{
    Address, Op, PRIVATE_APERTURE, PRIVATE_RESOURCE, Register, Resource, SHARED_APERTURE, Value, Width,
};

/// The widest access.
const MAX_BYTES: usize = 64;

/// Where an access goes, once it is known to be allowed.
#[derive(Clone, Copy)]
enum Location {
    Global(u64),
    /// A host address, which only this thread uses.
    Shared(u64),
    Private(u32),
    /// Loads give zero and stores do nothing.
    Nowhere,
}

/// One lane about to run a memory operation.
pub struct Lane<'a, 'grid> {
    pub group: &'a mut WaveGroup,
    pub context: &'a mut Context<'grid>,
    pub site: u8,
    pub subwave: usize,
    pub lane: usize,
    pub last_read: &'a mut Option<LastRead>,
}

/// A step's latest global read. Compiled code counts on lanes that load one address getting one value, even
/// while another thread writes there.
pub struct LastRead {
    address: u64,
    len: usize,
    bytes: [u8; MAX_BYTES],
}

/// The handler of most atomics, and of coherent loads that are not one word or two.
pub fn run(group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
    order_after_stores();
    run_subwaves(group, step, context, group.active)
}

/// A sequentially consistent load must not pass an earlier store, and looks like any other atomic one.
pub fn order_after_stores() {
    fence(SeqCst);
}

#[inline(never)]
pub fn run_subwaves(group: &mut WaveGroup, step: &Step, context: &mut Context, subwaves: u32) -> StepResult {
    let Some(detail) = &step.detail else { return Ok(()) };
    let (site, last_read) = (step.site.number, &mut None);
    for subwave in subwaves_in(subwaves) {
        for lane in members(group.exec(subwave)) {
            let is_first = lane == group.first_lane(subwave);
            let outcome = Lane { group, context, site, subwave, lane, last_read }.run(&detail.op, is_first);
            outcome.map_err(|cause| context.fail(cause, detail.offset, subwave, lane))?;
        }
    }
    Ok(())
}

/// Tells reading one address again and again from reading through memory.
pub fn note_poll(group: &mut WaveGroup, context: &mut Context, site: u8, subwave: usize, address: u64) {
    let recent = &mut group.last_polled[subwave];
    let last = &mut recent[usize::from(site) % recent.len()];
    context.polled |= std::mem::replace(last, address) == address;
    context.read_coherently = true;
}

impl Lane<'_, '_> {
    fn value(&mut self, value: Value, words: u16) -> u64 {
        self.group.read(value, words, self.subwave, self.lane)
    }

    fn register(&mut self, first: Register, word: usize) -> &mut u32 {
        self.group.word(first.plus(word as u16), self.subwave, self.lane)
    }

    fn run(&mut self, op: &Op, is_first: bool) -> Result<(), Cause> {
        match *op {
            Op::Load { dst, width, address, coherent } => {
                if coherent
                    && is_first
                    && let Ok(Location::Global(at)) = self.locate(address, 0, 1, Access::Read)
                {
                    note_poll(self.group, self.context, self.site, self.subwave, at);
                }
                self.load(dst, width, address)
            }
            Op::Store { source, width, address, .. } => {
                let mut bytes = [0; 16];
                for (word, bytes) in bytes.as_chunks_mut().0.iter_mut().enumerate().take(width.words().into())
                {
                    *bytes = (self.value(source.plus(word as u16).into(), 1) as u32).to_le_bytes();
                }
                self.transfer(address, &mut bytes[..width.bytes() as usize], Access::Write)
            }
            Op::Atomic { function, ty, dst, address, data, extra } => {
                let (words, bytes) = (ty.words(), 4 * u32::from(ty.words()));
                let change =
                    Change { function, ty, data: self.value(data, words), extra: self.value(extra, words) };
                let old = match self.locate(address, 0, bytes, Access::Atomic)? {
                    Location::Global(at) | Location::Shared(at) if !at.is_multiple_of(bytes.into()) => {
                        return Err(Cause::MisalignedAtomic { bytes });
                    }
                    Location::Global(at) => {
                        note_poll(self.group, self.context, self.site, self.subwave, at);
                        // SAFETY: the place is allowed and aligned.
                        unsafe { change.apply_atomically(at, &mut self.context.progressed) }
                    }
                    location => {
                        let mut old = [0; 8];
                        self.copy(location, &mut old[..bytes as usize], Access::Read)?;
                        let mut new = change.applied_to(u64::from_le_bytes(old)).to_le_bytes();
                        self.copy(location, &mut new[..bytes as usize], Access::Write)?;
                        u64::from_le_bytes(old)
                    }
                };
                dst.into_iter().for_each(|dst| self.group.write(dst, words, self.subwave, self.lane, old));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn load(&mut self, dst: Register, width: Width, address: Address) -> Result<(), Cause> {
        let mut bytes = [0; MAX_BYTES];
        self.transfer(address, &mut bytes[..width.bytes() as usize], Access::Read)?;
        for (index, &word) in bytes.as_chunks().0.iter().enumerate().take(width.words().into()) {
            let word = u32::from_le_bytes(word);
            *self.register(dst, index) = match width {
                Width::I8 => word as i8 as u32,
                Width::I16 => word as i16 as u32,
                _ => word,
            };
        }
        Ok(())
    }

    /// Where only part of an access is out of range, the words that are in range still count.
    fn transfer(&mut self, address: Address, bytes: &mut [u8], access: Access) -> Result<(), Cause> {
        match self.locate(address, 0, bytes.len() as u32, access)? {
            Location::Nowhere if bytes.len() > 4 => {
                (0..).zip(bytes.chunks_mut(4)).try_for_each(|(index, word)| {
                    let location = self.locate(address, 4 * index, 4, access)?;
                    self.copy(location, word, access)
                })
            }
            location => self.copy(location, bytes, access),
        }
    }

    fn copy(&mut self, location: Location, bytes: &mut [u8], access: Access) -> Result<(), Cause> {
        match (location, access) {
            // SAFETY: `locate` has allowed this many bytes there.
            (Location::Shared(at), Access::Read) => unsafe { read(at, bytes) },
            (Location::Global(address), Access::Read) => {
                let len = bytes.len();
                let last = match self.last_read {
                    Some(last) if (last.address, last.len) == (address, len) => last,
                    _ => {
                        let last = self.last_read.insert(LastRead { address, len, bytes: [0; MAX_BYTES] });
                        // SAFETY: as above.
                        unsafe { read(address, &mut last.bytes[..len]) };
                        last
                    }
                };
                bytes.copy_from_slice(&last.bytes[..len]);
            }
            (Location::Global(at) | Location::Shared(at), _) => {
                self.context.progressed = true;
                // SAFETY: as above.
                unsafe { write(at, bytes) };
            }
            (Location::Private(at), _) => {
                let words = self.group.private(at, bytes.len() as u32, self.context.grid.stack_bytes)?;
                for (at, byte) in (at as usize..).zip(bytes) {
                    let word = &mut words[at / 4][self.subwave].0[self.lane];
                    let mut parts = word.to_le_bytes();
                    if access == Access::Read {
                        *byte = parts[at % 4];
                    } else {
                        parts[at % 4] = *byte;
                        *word = u32::from_le_bytes(parts);
                    }
                }
            }
            (Location::Nowhere, _) => {}
        }
        Ok(())
    }

    /// The place of `bytes` bytes, `skip` bytes on from `address`.
    fn locate(&mut self, address: Address, skip: u32, bytes: u32, access: Access) -> Result<Location, Cause> {
        let word = |this: &mut Self, value| (this.value(value, 1) as u32).wrapping_add(skip);
        let global = match address {
            Address::Global { base, offset, displacement } => self
                .value(base, 2)
                .wrapping_add(word(self, offset).into())
                .wrapping_add_signed(displacement.into()),
            Address::Flat { pointer, displacement } => {
                let pointer = self.value(pointer.into(), 2);
                let sum = pointer.wrapping_add_signed(displacement.into()).wrapping_add(skip.into());
                match (pointer >> 32) as u32 {
                    SHARED_APERTURE => return self.shared(sum as u32, bytes, access),
                    PRIVATE_APERTURE => return Ok(Location::Private(sum as u32)),
                    _ => sum,
                }
            }
            Address::Shared { offset, displacement } => {
                let at = word(self, offset).wrapping_add(displacement);
                return self.shared(at, bytes, access);
            }
            Address::Private { offset, displacement } => {
                return Ok(Location::Private(word(self, offset).wrapping_add_signed(displacement)));
            }
            Address::Buffer { resource, index, offset, wave_offset, displacement, is_scalar } => {
                let words = [0, 1, 2, 3].map(|word| *self.register(resource, word));
                let generation = self.context.grid.program.initial.isa.generation;
                let resource = Resource::new(generation, words, index != Value::ZERO);
                let offset =
                    u64::from((self.value(offset, 1) as u32).wrapping_add(displacement)) + u64::from(skip);
                let (index, wave_offset) = (self.value(index, 1), self.value(wave_offset, 1));
                let in_range = if is_scalar {
                    resource.scalar_address(offset, bytes)
                } else if address.may_be_private_buffer() && words[3] == PRIVATE_RESOURCE[3] {
                    let lanes = self.group.wave_size.lanes() as u64;
                    return Ok(Location::Private((offset + wave_offset / lanes) as u32));
                } else if resource.is_supported() {
                    resource.vector_address(index, offset, wave_offset, bytes)
                } else {
                    return Err(Cause::Resource);
                };
                let Some(global) = in_range else { return Ok(Location::Nowhere) };
                if is_scalar && self.context.allows_widened_load(global, bytes.into()) {
                    return Ok(Location::Global(global));
                }
                global
            }
        };
        let region = self.context.region(self.site, global, bytes.into(), access != Access::Read);
        region.map(|_| Location::Global(global)).ok_or(Cause::Address { access, address: global, bytes })
    }

    fn shared(&mut self, address: u32, bytes: u32, access: Access) -> Result<Location, Cause> {
        let region = self.group.shared[self.subwave];
        let at = region.start + u64::from(address);
        if region.holds(at, bytes.into()) {
            Ok(Location::Shared(at))
        } else if self.context.grid.space().is_strict() {
            Err(Cause::SharedAddress { access, address, bytes, size: self.context.grid.shared_bytes })
        } else {
            Ok(Location::Nowhere)
        }
    }
}

/// Reads an aligned word or pair of words whole.
///
/// # Safety
///
/// That many bytes at `address` are the kernel's.
#[inline(always)]
pub unsafe fn read(address: u64, bytes: &mut [u8]) {
    let at = host(address);
    // SAFETY: the caller's promise, and the alignment tested here.
    unsafe {
        match (bytes.len(), address.is_multiple_of(bytes.len() as u64)) {
            (4, true) => bytes.copy_from_slice(&AtomicU32::from_ptr(at.cast()).load(Acquire).to_le_bytes()),
            (8, true) => bytes.copy_from_slice(&AtomicU64::from_ptr(at.cast()).load(Acquire).to_le_bytes()),
            (len, _) => at.copy_to_nonoverlapping(bytes.as_mut_ptr(), len),
        }
    }
}

/// Writes an aligned word or pair of words whole.
///
/// # Safety
///
/// As for [`read`].
#[inline(always)]
pub unsafe fn write(address: u64, bytes: &[u8]) {
    let at = host(address);
    // SAFETY: the caller's promise, and the alignment tested here.
    unsafe {
        match (<[u8; 4]>::try_from(bytes), <[u8; 8]>::try_from(bytes)) {
            (Ok(word), _) if address.is_multiple_of(4) => {
                AtomicU32::from_ptr(at.cast()).store(u32::from_le_bytes(word), Release)
            }
            (_, Ok(pair)) if address.is_multiple_of(8) => {
                AtomicU64::from_ptr(at.cast()).store(u64::from_le_bytes(pair), Release)
            }
            _ => at.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
        }
    }
}
