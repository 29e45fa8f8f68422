//! The host's side of a launch: the one block of parameters that a translated kernel takes, and the CUDA
//! grid that stands for AMD's. A launch needs no other memory, so it can be captured in a graph.

use crate::code_object::KernelInfo;
use crate::launch::{Addresses, Launch, PACKET_BYTES};
use crate::ops::LANES;

const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const DEEPEST_BLOCK: u32 = 64;
/// The widest access, and so the most alignment that is of any use.
pub const FULL_ALIGNMENT: u8 = 16;

/// How a launch is mapped to one that CUDA takes. By default the two are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// A block is a row of whole warps, in which threads work out their coordinates and the spare ones
    /// are inactive. This serves partial waves, partial blocks, and blocks deeper than CUDA's.
    pub flat_blocks: bool,
    /// Blocks are dealt out in order over a grid of other proportions.
    pub folded_grid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub shape: Shape,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Geometry {
    /// `None` for a grid of more blocks than CUDA can number, which is about 2^63.
    pub fn of(launch: &Launch) -> Option<Self> {
        let (grid, block) = (launch.blocks(), launch.block);
        let threads = block.iter().product::<u32>();
        let shape = Shape {
            flat_blocks: !threads.is_multiple_of(LANES as u32)
                || block[2] > DEEPEST_BLOCK
                || (0..3).any(|axis| !launch.work_items[axis].is_multiple_of(block[axis])),
            folded_grid: (0..3).any(|axis| grid[axis] > MOST_BLOCKS[axis]),
        };
        Self::in_shape(launch, shape)
    }

    /// `shape` allows for at least what the launch's [own](Self::of) does.
    pub fn in_shape(launch: &Launch, shape: Shape) -> Option<Self> {
        let (mut grid, mut block) = (launch.blocks(), launch.block);
        if shape.flat_blocks {
            block = [block.iter().product::<u32>().next_multiple_of(LANES as u32), 1, 1];
        }
        if shape.folded_grid {
            let mut remaining = grid.into_iter().map(u128::from).product::<u128>();
            for (size, most) in grid.iter_mut().zip(MOST_BLOCKS) {
                let rows = remaining.div_ceil(most.into());
                *size = remaining.div_ceil(rows) as u32;
                remaining = rows;
            }
            (remaining == 1).then_some(())?;
        }
        Some(Self { shape, grid, block })
    }
}

/// Where the back end has put what a kernel needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Environment {
    /// The loaded code object, aligned to a page.
    pub image: u64,
    /// Room for a [`FaultRecord`](super::FaultRecord), which the host can read after the GPU has failed.
    pub fault_record: u64,
    /// Whatever tells this kernel from others in that record.
    pub tag: u32,
    pub addresses: Addresses,
}

/// The offsets in the parameter block: the kernarg segment, the dispatch packet, and then our own.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    packet: u32,
}

impl Layout {
    pub fn of(info: &KernelInfo) -> Self {
        Self { packet: info.kernarg_size.next_multiple_of(FULL_ALIGNMENT.into()) }
    }

    pub(super) fn packet(self) -> u32 {
        self.packet
    }

    pub(super) fn image(self) -> u32 {
        self.packet + PACKET_BYTES as u32
    }

    pub(super) fn queue(self) -> u32 {
        self.image() + 8
    }

    pub(super) fn fault_record(self) -> u32 {
        self.image() + 16
    }

    pub(super) fn tag(self) -> u32 {
        self.image() + 24
    }

    pub(super) fn blocks(self, axis: u8) -> u32 {
        self.tag() + 4 + 4 * u32::from(axis)
    }

    pub(super) fn block_size(self, axis: u8) -> u32 {
        self.blocks(axis) + 12
    }

    pub(super) fn work_items(self, axis: u8) -> u32 {
        self.blocks(axis) + 24
    }

    pub fn size(self) -> u32 {
        self.work_items(3)
    }
}

/// The parameter block for one launch.
pub fn parameters(info: &KernelInfo, launch: &Launch, environment: &Environment) -> Vec<u8> {
    let layout = Layout::of(info);
    let mut block = Vec::with_capacity(layout.size() as usize);
    block.resize(layout.packet as usize, 0);
    launch.write_arguments(info, &environment.addresses, &mut block);
    block.extend(launch.dispatch_packet(info, 0));
    let pointers = [environment.image, environment.addresses.queue, environment.fault_record];
    block.extend(pointers.into_iter().flat_map(u64::to_le_bytes));
    block.extend(environment.tag.to_le_bytes());
    block.extend(
        [launch.blocks(), launch.block, launch.work_items]
            .as_flattened()
            .iter()
            .flat_map(|n| n.to_le_bytes()),
    );
    block
}

/// The alignment that the pointers at these offsets in a parameter block have in common.
pub fn common_alignment(parameters: &[u8], pointers: &[u32]) -> u8 {
    let low_bytes = pointers.iter().filter_map(|&offset| parameters.get(offset as usize));
    1 << low_bytes.fold(FULL_ALIGNMENT, |all, byte| all | byte).trailing_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(work_items: [u32; 3], block: [u32; 3]) -> Launch {
        Launch { work_items, block, dynamic_lds: 0, cooperative: false, arguments: Vec::new() }
    }

    #[test]
    fn whole_warps_are_launched_as_they_are() {
        let expected = Geometry { shape: Shape::default(), grid: [4, 2, 1], block: [16, 2, 3] };
        assert_eq!(Geometry::of(&launch([64, 4, 3], [16, 2, 3])), Some(expected));
    }

    #[test]
    fn blocks_that_cuda_lacks_become_rows_of_warps() {
        for (work_items, block, threads) in [
            ([10, 10, 10], [10, 10, 10], 1024),
            ([1, 1, 128], [1, 1, 128], 128),
            ([100, 1, 1], [64, 1, 1], 64),
        ] {
            let geometry = Geometry::of(&launch(work_items, block)).unwrap();
            assert_eq!((geometry.shape.flat_blocks, geometry.block), (true, [threads, 1, 1]));
        }
    }

    #[test]
    fn grids_that_cuda_lacks_are_folded_with_little_to_spare() {
        for blocks in [[1, 65536, 1], [3, 5, 2_000_000], [u32::MAX, 1, 1], [u32::MAX, 1 << 20, 7]] {
            let Geometry { shape, grid, .. } = Geometry::of(&launch(blocks, [1; 3])).unwrap();
            let [wanted, given] = [blocks, grid].map(|sizes| sizes.map(u128::from).iter().product::<u128>());
            assert!(shape.folded_grid && (0..3).all(|axis| grid[axis] <= MOST_BLOCKS[axis]));
            assert!((wanted..=wanted + wanted / 1000).contains(&given), "{blocks:?} became {grid:?}");
        }
        assert_eq!(Geometry::of(&launch([u32::MAX; 3], [1; 3])), None);
    }

    #[test]
    fn parameters_lie_where_the_layout_says() {
        let info = KernelInfo { kernarg_size: 20, ..KernelInfo::default() };
        let environment = Environment { image: 1, fault_record: 2, tag: 3, ..Environment::default() };
        let (layout, block) =
            (Layout::of(&info), parameters(&info, &launch([9, 40, 77], [3, 4, 7]), &environment));
        let offsets = [
            layout.image(),
            layout.fault_record(),
            layout.tag(),
            layout.blocks(1),
            layout.block_size(2),
            layout.work_items(2),
        ];
        assert_eq!(offsets.map(|offset| block[offset as usize]), [1, 2, 3, 10, 7, 77]);
        assert_eq!(block.len(), layout.size() as usize);
    }

    #[test]
    fn the_least_aligned_pointer_decides() {
        let block = [0x40, 0x08, 0x03];
        assert_eq!([&[][..], &[0], &[0, 1], &[1, 2]].map(|at| common_alignment(&block, at)), [16, 16, 8, 1]);
    }
}
