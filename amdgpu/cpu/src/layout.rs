//! How a batch's threads lie in its subwaves. It is worked out once, and serves all batches of the same shape.

use super::grid::{Grid, coordinates};
use super::simd::{Baseline, each};
use super::vectors::{Bounds, slot};
use super::wave_group::{EXEC, Lanes, SUBWAVES, ScalarRow, WaveGroup};
use super::{LANES, members};
use lazyhip_isa::WaveSize;
use lazyhip_isa::launch::InitialScalar;
use lazyhip_isa::ops::Register;

/// The size of each block of a batch, and then zeros.
pub type Sizes = [[u32; 3]; SUBWAVES];

/// All that a layout depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    sizes: Sizes,
    subwaves_per_block: usize,
    wave_size: WaveSize,
    /// How many axes share the first vector register.
    packed_axes: usize,
}

#[derive(Default)]
pub struct Layout {
    shape: Option<Shape>,
    pub groups: Vec<GroupLayout>,
}

#[derive(Default)]
pub struct GroupLayout {
    alive: u32,
    /// The two words of `EXEC`.
    execs: [ScalarRow; 2],
    /// The position in the batch of each subwave's block.
    pub blocks: [usize; SUBWAVES],
    block_info: ScalarRow,
    /// Each thread's first three vector registers: its x, y and z, unless those are packed.
    indices: Box<[[Lanes; SUBWAVES]; 3]>,
    /// The same as affine values, if x has a stride of one within each chunk and y and z are constant there.
    affine: Option<[(Lanes, Bounds); 3]>,
}

impl Layout {
    pub fn fit(&mut self, sizes: &Sizes, grid: &Grid) {
        let (subwaves_per_block, initial) = (grid.subwaves_per_block, &grid.program.initial);
        let packed_axes = if initial.packs_thread_axes { initial.thread_axes.into() } else { 1 };
        let shape = Shape { sizes: *sizes, subwaves_per_block, wave_size: grid.wave_size(), packed_axes };
        if self.shape != Some(shape) {
            let subwaves = sizes.iter().take_while(|size| size[0] != 0).count() * subwaves_per_block;
            let group = |first| GroupLayout::new(&shape, first..subwaves.min(first + SUBWAVES));
            *self = Self { shape: Some(shape), groups: (0..subwaves).step_by(SUBWAVES).map(group).collect() };
        }
    }
}

impl GroupLayout {
    fn new(shape: &Shape, subwaves: std::ops::Range<usize>) -> Self {
        let Shape { sizes, subwaves_per_block, wave_size, packed_axes } = *shape;
        let (mut layout, mut is_even) = (Self::default(), true);
        let (wave_lanes, halves) = (wave_size.lanes() as u32, wave_size.lanes() / LANES);
        for (subwave, number) in subwaves.enumerate() {
            let (block, first) = (number / subwaves_per_block, (number % subwaves_per_block * LANES) as u32);
            let (threads, wave, half) =
                (sizes[block].iter().product::<u32>(), first / wave_lanes, subwave % halves);
            // The upper half of a wave runs even if it has no thread.
            layout.alive |= u32::from(wave * wave_lanes < threads) << subwave;
            for (lane, thread) in (first..threads).take(LANES).enumerate() {
                layout.execs[half].0[subwave - half..][..halves]
                    .iter_mut()
                    .for_each(|exec| *exec |= 1 << lane);
                let index = coordinates(thread.into(), sizes[block]);
                (0..3).for_each(|axis| layout.indices[axis][subwave][lane] = index[axis]);
                (1..packed_axes)
                    .for_each(|axis| layout.indices[0][subwave][lane] |= index[axis] << (10 * axis));
                is_even &= lane % 8 == 0 || index[0] != 0;
            }
            layout.blocks[subwave] = block;
            layout.block_info.0[subwave] =
                u32::from(wave == 0) << 31 | wave << 6 | threads.div_ceil(wave_lanes);
        }
        let affine = |axis: usize| {
            let starts = each(|chunk| layout.indices[axis].as_flattened()[8 * chunk]);
            (starts, Bounds::of(Baseline, &starts, (axis == 0).into(), layout.alive, wave_size))
        };
        layout.affine = is_even.then(|| each(affine));
        layout
    }

    /// Gives the wave group's subwaves their first registers. `blocks` has the index of each block of the batch.
    pub fn start(&self, group: &mut WaveGroup, grid: &Grid, blocks: &[[u32; 3]; SUBWAVES]) {
        let initial = &grid.program.initial;
        (group.alive, group.signalled, group.at_barrier, group.at_grid_barrier) = (self.alive, 0, 0, 0);
        (*group.scalar(EXEC), *group.scalar(EXEC + 1)) = (self.execs[0].0, self.execs[1].0);
        group.scalars[..grid.first_scalars.len()].copy_from_slice(&grid.first_scalars);
        for &(slot, scalar) in &grid.program.block_scalars {
            *group.scalar(slot) = match scalar {
                InitialScalar::BlockIndex { axis } if group.is_one_block => {
                    [blocks[0][usize::from(axis)]; SUBWAVES]
                }
                InitialScalar::BlockIndex { axis } => {
                    each(|subwave| blocks[self.blocks[subwave] % SUBWAVES][usize::from(axis)])
                }
                InitialScalar::BlockYz { has_z } => each(|subwave| {
                    let [_, y, z] = blocks[self.blocks[subwave] % SUBWAVES];
                    y | (z * u32::from(has_z)) << 16
                }),
                InitialScalar::WaveNumber => self.block_info.0.map(|info| (info >> 6 & 31) << 25),
                _ => self.block_info.0,
            };
        }
        let registers = if initial.packs_thread_axes { 1 } else { initial.thread_axes };
        group.compact |= (1 << registers) - 1;
        for (axis, register) in (0..registers).map(Register::Vector).enumerate() {
            match &self.affine {
                Some(affine) => {
                    // SAFETY: every kernel has at least four registers.
                    *unsafe { group.vectors.make_affine(slot(register), affine[axis].1) } = affine[axis].0
                }
                None => members(self.alive)
                    .for_each(|subwave| *group.row(register, subwave) = self.indices[axis][subwave]),
            }
        }
    }
}
