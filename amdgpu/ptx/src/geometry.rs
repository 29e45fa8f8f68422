//! Maps an AMD launch to a grid that CUDA accepts.

use lazyhip_isa::WaveSize;
use lazyhip_isa::launch::Launch;

use crate::WARP;

/// CUDA's limits.
pub const MAX_GRID_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_BLOCK_Z: u32 = 64;

/// How a launch is mapped to one that CUDA takes. By default the two are the same, except that a workgroup with waves
/// of 64 is always a one-dimensional block of half as many threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GridMapping {
    /// Each workgroup is launched as a one-dimensional CUDA block of whole warps. Threads compute their own
    /// coordinates, and the surplus ones are inactive. This serves partial waves, partial workgroups, and
    /// workgroups that exceed CUDA's limit on z.
    pub flat_blocks: bool,
    /// Workgroups are numbered in order and spread over a CUDA grid of other dimensions.
    pub folded_grid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub mapping: GridMapping,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Geometry {
    /// `None` for a grid of more blocks than CUDA can number, which is about 2^63.
    pub fn of(launch: &Launch, wave_size: WaveSize) -> Option<Self> {
        let (grid, block) = (launch.blocks(), launch.block);
        let threads = block.iter().product::<u32>();
        let mapping = GridMapping {
            flat_blocks: !threads.is_multiple_of(wave_size.lanes() as u32)
                || (wave_size == WaveSize::Wave32 && block[2] > MAX_BLOCK_Z)
                || launch.tiling().has_partial_blocks(),
            folded_grid: (0..3).any(|axis| grid[axis] > MAX_GRID_BLOCKS[axis]),
        };
        Self::with_mapping(launch, wave_size, mapping)
    }

    /// The threads of the CUDA block that runs a workgroup of this many lanes.
    pub fn threads(lanes: u32, wave_size: WaveSize) -> u32 {
        lanes.div_ceil(wave_size.lanes() as u32) * WARP
    }

    /// Uses the given mapping, which must be at least as general as the one that [`of`](Self::of) would
    /// choose.
    pub fn with_mapping(launch: &Launch, wave_size: WaveSize, mapping: GridMapping) -> Option<Self> {
        let (mut grid, mut block) = (launch.blocks(), launch.block);
        if mapping.flat_blocks || wave_size == WaveSize::Wave64 {
            block = [Self::threads(block.iter().product(), wave_size), 1, 1];
        }
        if mapping.folded_grid {
            let mut remaining = grid.into_iter().map(u128::from).product::<u128>();
            for (size, most) in grid.iter_mut().zip(MAX_GRID_BLOCKS) {
                let rows = remaining.div_ceil(most.into());
                *size = remaining.div_ceil(rows) as u32;
                remaining = rows;
            }
            (remaining == 1).then_some(())?;
        }
        Some(Self { mapping, grid, block })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn launch(work_items: [u32; 3], block: [u32; 3]) -> Launch {
        Launch {
            work_items,
            block,
            dynamic_lds: 0,
            stack_limit: 0,
            cooperative: false,
            multi_grid: None,
            arguments: Vec::new(),
        }
    }

    #[test]
    fn whole_warps_are_launched_as_they_are() {
        let expected = Geometry { mapping: GridMapping::default(), grid: [4, 2, 1], block: [16, 2, 3] };
        assert_eq!(Geometry::of(&launch([64, 4, 3], [16, 2, 3]), WaveSize::Wave32), Some(expected));
    }

    #[test]
    fn a_wave_of_64_is_one_warp() {
        for (block, is_flat, threads) in
            [([16, 4, 3], false, 96), ([1, 1, 128], false, 64), ([96, 1, 1], true, 64)]
        {
            let geometry = Geometry::of(&launch(block, block), WaveSize::Wave64).unwrap();
            assert_eq!((geometry.mapping.flat_blocks, geometry.block), (is_flat, [threads, 1, 1]));
        }
    }

    #[test]
    fn blocks_that_cuda_lacks_become_rows_of_warps() {
        for (work_items, block, threads) in [
            ([10, 10, 10], [10, 10, 10], 1024),
            ([1, 1, 128], [1, 1, 128], 128),
            ([100, 1, 1], [64, 1, 1], 64),
        ] {
            let geometry = Geometry::of(&launch(work_items, block), WaveSize::Wave32).unwrap();
            assert_eq!((geometry.mapping.flat_blocks, geometry.block), (true, [threads, 1, 1]));
        }
    }

    #[test]
    fn grids_that_cuda_lacks_are_folded_with_little_to_spare() {
        for blocks in [[1, 65536, 1], [3, 5, 2_000_000], [u32::MAX, 1, 1], [u32::MAX, 1 << 20, 7]] {
            let Geometry { mapping, grid, .. } =
                Geometry::of(&launch(blocks, [1; 3]), WaveSize::Wave32).unwrap();
            let [wanted, given] = [blocks, grid].map(|sizes| sizes.map(u128::from).iter().product::<u128>());
            assert!(mapping.folded_grid && (0..3).all(|axis| grid[axis] <= MAX_GRID_BLOCKS[axis]));
            assert!((wanted..=wanted + wanted / 1000).contains(&given), "{blocks:?} became {grid:?}");
        }
        assert_eq!(Geometry::of(&launch([u32::MAX; 3], [1; 3]), WaveSize::Wave32), None);
    }
}
