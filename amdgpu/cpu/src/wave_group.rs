//! The registers and private memory of up to eight subwaves that run in lockstep.

use std::ops::Range;
use std::ptr::NonNull;

use super::address_space::Region;
use super::allocation::{check_memory, grow};
use super::arithmetic::lanewise::Work;
use super::fault::Cause;
use super::simd::{Baseline, Simd, each};
use super::step::Step;
use super::vectors::{Spread, VectorFile, slot};
use super::wave_pcs::WavePcs;
use super::{LANES, joined, subwaves_in};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{self, Register, Value};

pub const SUBWAVES: usize = 8;
pub const ALL_LANES: u32 = u32::MAX;

/// Two scalar temporaries for the executor, beyond those that lowering uses.
pub const EXTRA_SCALAR: Register = Register::Scalar(ops::SCALAR_REGISTERS);
/// Two scalars, where an unwanted result goes.
pub const DISCARD: u8 = u8::MAX - 1;
/// Two scalars that nothing writes.
pub const ZERO: u8 = DISCARD - 2;
pub const EXEC: u8 = scalar_slot(ops::EXEC);

pub type Lanes = [u32; LANES];

/// One vector register of one subwave.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub struct Row(pub Lanes);

/// One scalar register of every subwave.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct ScalarRow(pub [u32; SUBWAVES]);

pub const fn scalar_slot(register: Register) -> u8 {
    match register {
        Register::Scalar(number) => number as u8,
        Register::Vector(_) => DISCARD,
    }
}

pub struct WaveGroup {
    pub scalars: [ScalarRow; 256],
    /// A word of all ones for each subwave in `active`.
    pub active_words: ScalarRow,
    /// A bit for each chunk of eight lanes of those subwaves.
    pub active_chunks: u32,
    first_active: u32,
    pub wave_size: WaveSize,
    /// A word of all ones for each subwave that is the upper half of a wave.
    upper_halves: ScalarRow,
    /// The [digest](super::liveness::digest) of the registers that the other subwaves may still read.
    live_elsewhere: u64,
    pub vectors: VectorFile,
    /// The digest of the registers that may have a compact form.
    pub compact: u64,
    /// What the current step hands its row loop.
    pub work: Work,
    /// Word by word, so that lanes at the same address fill a row. It grows as it is touched.
    private: Vec<[Row; SUBWAVES]>,
    /// Each subwave's shared memory.
    pub shared: [Region; SUBWAVES],
    /// Its position in its batch.
    pub index: usize,
    /// Whether the subwaves are all of one workgroup.
    pub is_one_block: bool,
    /// Whether none of their workgroups has subwaves in another wave group.
    pub has_whole_blocks: bool,
    /// Their basic blocks belong to the program of the launch that the wave group runs.
    pub pcs: WavePcs,
    /// The addresses of each subwave's latest volatile or atomic reads, by which polling is recognised.
    pub last_polled: [[u64; 4]; SUBWAVES],
    /// What each subwave at the grid barrier was given when it arrived.
    pub tickets: [u64; SUBWAVES],

    // Sets of subwaves, each of which has both halves of a wave or neither.
    /// Running the current step.
    pub active: u32,
    /// Not yet ended.
    pub alive: u32,
    pub at_barrier: u32,
    /// Those that count as having arrived at the barrier, but have not begun to wait for it.
    pub signalled: u32,
    pub at_grid_barrier: u32,
}

// SAFETY: the blocks that `pcs` point to are never changed, and `work` points into the wave group's own rows.
unsafe impl Send for WaveGroup {}

impl WaveGroup {
    /// Made in place, since a wave group is too large for a small stack.
    pub fn new() -> Option<Box<Self>> {
        check_memory(size_of::<Self>())?;
        // SAFETY: the layout is a wave group's. The fields written here are all those for which zero is no value.
        unsafe {
            let group = NonNull::new(std::alloc::alloc_zeroed(std::alloc::Layout::new::<Self>()))?
                .cast::<Self>()
                .as_ptr();
            (&raw mut (*group).wave_size).write(WaveSize::Wave32);
            (&raw mut (*group).vectors).write(VectorFile::default());
            (&raw mut (*group).private).write(Vec::new());
            (&raw mut (*group).pcs).write(WavePcs::NONE);
            Some(Box::from_raw(group))
        }
    }

    /// What waves of the other size have left is cleared, since a kernel may read a register before it writes it.
    pub fn set_wave_size(&mut self, wave_size: WaveSize) {
        if std::mem::replace(&mut self.wave_size, wave_size) != wave_size {
            self.upper_halves.0 = each(|subwave| (self.half(subwave) as u32).wrapping_neg());
            self.scalars.fill(ScalarRow::default());
            self.vectors.forget_forms();
        }
    }

    /// 1 for the upper half of a wave of 64, and otherwise 0.
    #[inline(always)]
    pub fn half(&self, subwave: usize) -> usize {
        subwave & usize::from(self.wave_size == WaveSize::Wave64)
    }

    /// The set of the subwaves of the wave that has this one.
    #[inline(always)]
    pub fn wave_of(&self, subwave: usize) -> u32 {
        1 << subwave | 1 << (subwave ^ self.half(1))
    }

    pub fn private_bytes(&self) -> usize {
        size_of_val(&*self.private)
    }

    pub fn release_private(&mut self) {
        self.private = Vec::new();
    }

    #[inline(always)]
    pub fn activate(&mut self, subwaves: u32, live_elsewhere: u64) {
        (self.active, self.first_active, self.live_elsewhere) =
            (subwaves, subwaves.trailing_zeros(), live_elsewhere);
        self.active_words.0 = each(|subwave| u32::from(subwaves & 1 << subwave != 0).wrapping_neg());
        self.active_chunks = chunks_of(subwaves);
    }

    /// Whether the step may write every lane of the active subwaves.
    #[inline(always)]
    fn may_write_whole_rows(&self, simd: impl Simd, step: &Step) -> bool {
        step.ignores_exec || self.active_chunks & !simd.whole_chunks(&self.execs(simd)).0 == 0
    }

    /// The subwaves whose old values a step's result must keep. None, if it replaces whole registers.
    #[inline(always)]
    pub fn kept_subwaves<S: Simd>(&self, simd: S, step: &Step) -> u32 {
        let is_dead_elsewhere = S::IS_VECTOR && step.written & self.live_elsewhere == 0;
        if is_dead_elsewhere && self.may_write_whole_rows(simd, step) { 0 } else { self.alive }
    }

    #[inline(always)]
    pub fn execs(&self, simd: impl Simd) -> [u32; SUBWAVES] {
        self.masks(simd, EXEC)
    }

    /// Each subwave's own word of the lane mask that starts at `slot`.
    #[inline(always)]
    pub fn masks(&self, simd: impl Simd, slot: u8) -> [u32; SUBWAVES] {
        let [low, high] = [slot, slot.wrapping_add(1)].map(usize::from);
        simd.choose(&self.scalars[low].0, &self.scalars[high].0, &self.upper_halves.0)
    }

    /// Writes a lane mask of the active waves, from each subwave's own word.
    #[inline(always)]
    pub fn set_masks(&mut self, simd: impl Simd, slot: u8, masks: [u32; SUBWAVES]) {
        if self.wave_size == WaveSize::Wave32 {
            return self.set_scalar(simd, slot, masks);
        }
        self.set_scalar(simd, slot, simd.pick(&masks, &each(|subwave| subwave as u32 & !1)));
        self.set_scalar(simd, slot.wrapping_add(1), simd.pick(&masks, &each(|subwave| subwave as u32 | 1)));
    }

    /// How these words of a lane mask differ among the active subwaves.
    #[inline(always)]
    pub fn spread_of(&self, simd: impl Simd, masks: &[u32; SUBWAVES]) -> Spread {
        if simd.all_equal(masks, masks[self.first_active()], &self.active_words.0) {
            return Spread::NONE;
        } else if self.wave_size == WaveSize::Wave32 {
            return Spread::ALL;
        }
        let first_wave = self.of_first_wave(simd, masks);
        let differences = each(|subwave| masks[subwave] ^ first_wave[subwave]);
        if simd.all_equal(&differences, 0, &self.active_words.0) { Spread::HALVES } else { Spread::ALL }
    }

    /// For each subwave, the word of the same half of the first active wave.
    #[inline(always)]
    pub fn of_first_wave(&self, simd: impl Simd, words: &[u32; SUBWAVES]) -> [u32; SUBWAVES] {
        // Word by word: a wide load would wait for the narrow stores that have just written them.
        let [lower, upper] = [0, 1].map(|half| [words[self.first_active() | half]; SUBWAVES]);
        simd.choose(&lower, &upper, &self.upper_halves.0)
    }

    /// The subwaves of each active wave.
    #[inline(always)]
    pub fn active_waves(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (firsts, count) = if self.wave_size == WaveSize::Wave64 { (0x55, 2) } else { (0xff, 1) };
        subwaves_in(self.active & firsts).map(move |first| first..first + count)
    }

    #[inline(always)]
    pub fn active_subwaves(&self) -> impl Iterator<Item = usize> + use<> {
        subwaves_in(self.active)
    }

    #[inline(always)]
    pub fn first_active(&self) -> usize {
        self.first_active as usize % SUBWAVES
    }

    #[inline(always)]
    pub fn scalar(&mut self, slot: u8) -> &mut [u32; SUBWAVES] {
        &mut self.scalars[usize::from(slot)].0
    }

    #[inline(always)]
    pub fn exec(&self, subwave: usize) -> u32 {
        self.scalars[usize::from(EXEC) + self.half(subwave)].0[subwave]
    }

    /// The subwave's first active lane, or 0 if it has none.
    #[inline(always)]
    pub fn first_lane(&self, subwave: usize) -> usize {
        self.exec(subwave).trailing_zeros() as usize % LANES
    }

    /// Likewise for the whole wave that starts with this subwave.
    #[inline(always)]
    pub fn first_lane_of_wave(&self, first: usize) -> usize {
        let exec = joined(self.exec(first), self.exec(first | self.half(1)));
        exec.trailing_zeros() as usize % (2 * LANES)
    }

    /// The active subwaves that have an active lane.
    #[inline(always)]
    pub fn occupied_subwaves(&self, simd: impl Simd) -> u32 {
        self.active & !simd.zero_subwaves(&self.execs(simd))
    }

    /// The subwaves, active or not, whose lanes are all active.
    #[inline(always)]
    pub fn full_subwaves(&self, simd: impl Simd) -> u32 {
        let execs = self.execs(simd);
        simd.zero_subwaves(&each(|subwave| !execs[subwave]))
    }

    /// The chunks of the active subwaves that have an active lane.
    #[inline(always)]
    pub fn occupied_chunks(&self, simd: impl Simd) -> u32 {
        self.active_chunks & !simd.whole_chunks(&self.execs(simd)).1
    }

    /// Writes a scalar register of the active subwaves.
    #[inline(always)]
    pub fn set_scalar(&mut self, simd: impl Simd, slot: u8, values: [u32; SUBWAVES]) {
        let old = &mut self.scalars[usize::from(slot)].0;
        *old = simd.choose(old, &values, &self.active_words.0);
    }

    /// The value of a scalar register, if all active subwaves agree on it.
    #[inline(always)]
    pub fn common(&self, simd: impl Simd, slot: u8) -> Option<u32> {
        let values = &self.scalars[usize::from(slot)].0;
        let first = values[self.first_active()];
        simd.all_equal(values, first, &self.active_words.0).then_some(first)
    }

    pub fn has(&self, register: Register) -> bool {
        !register.is_vector() || self.vectors.has(slot(register))
    }

    /// One subwave's lanes of a vector register, to read and write.
    #[inline]
    pub fn row(&mut self, register: Register, subwave: usize) -> &mut Lanes {
        assert!(self.vectors.has(slot(register)) && subwave < SUBWAVES);
        // SAFETY: just checked.
        unsafe { &mut *self.vectors.for_writing(Baseline, slot(register), self.alive).of(subwave) }
    }

    /// One word of a register, in one lane.
    #[inline]
    pub fn word(&mut self, register: Register, subwave: usize, lane: usize) -> &mut u32 {
        match register {
            Register::Scalar(_) => &mut self.scalar(scalar_slot(register))[subwave],
            Register::Vector(_) => &mut self.row(register, subwave)[lane],
        }
    }

    /// A value of one word or two, in one lane.
    #[inline]
    pub fn read(&mut self, value: Value, words: u16, subwave: usize, lane: usize) -> u64 {
        let mut word = |value| match value {
            Value::Constant(bits) => bits,
            Value::Register(register @ Register::Scalar(_)) => {
                self.scalar(scalar_slot(register))[subwave].into()
            }
            Value::Register(register) => self.vectors.lane(slot(register), subwave, lane).into(),
        };
        word(value.word(0)) | if words == 2 { word(value.word(1)) << 32 } else { 0 }
    }

    #[inline]
    pub fn write(&mut self, register: Register, words: u16, subwave: usize, lane: usize, bits: u64) {
        for index in 0..words {
            *self.word(register.plus(index), subwave, lane) = (bits >> (32 * index)) as u32;
        }
    }

    /// Gives every register a row for each subwave, which is the only form that native code knows.
    #[inline(always)]
    pub fn expand_registers(&mut self, simd: impl Simd, registers: u16) {
        let mut compact = std::mem::take(&mut self.compact);
        while compact != 0 {
            for number in (compact.trailing_zeros() as u16..registers).step_by(64) {
                let slot = slot(Register::Vector(number));
                assert!(self.vectors.has(slot));
                // SAFETY: just checked.
                unsafe { self.vectors.for_writing(simd, slot, self.alive) };
            }
            compact &= compact - 1;
        }
    }

    /// As much of the private memory as has been touched.
    pub fn touched_private(&mut self) -> &mut [[Row; SUBWAVES]] {
        &mut self.private
    }

    /// The private memory, word by word, if `bytes` at `address` lie within a stack of `size`.
    #[inline(always)]
    pub fn private(&mut self, address: u32, bytes: u32, size: u32) -> Result<&mut [[Row; SUBWAVES]], Cause> {
        let end =
            address.checked_add(bytes).filter(|&end| end <= size).ok_or(Cause::Stack { address, size })?;
        let words = end.div_ceil(4) as usize;
        if words > self.private.len() {
            grow(&mut self.private, words).ok_or(Cause::OutOfMemory)?;
        }
        Ok(&mut self.private)
    }
}

/// Four bits for each subwave of a set.
#[inline(always)]
pub fn chunks_of(subwaves: u32) -> u32 {
    let nibbles = (subwaves | subwaves << 12) & 0x000f_000f;
    let pairs = (nibbles | nibbles << 6) & 0x0303_0303;
    ((pairs | pairs << 3) & 0x1111_1111) * 15
}
