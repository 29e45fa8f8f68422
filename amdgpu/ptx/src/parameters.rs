//! The one block of parameters that a translated kernel takes. A launch needs no other memory, so it can be
//! captured in a graph.

use lazyhip_isa::launch::{Addresses, Launch, PACKET_BYTES};
use lazyhip_object::code_object::KernelInfo;

/// The widest access, and so the most alignment that is of any use.
pub const FULL_ALIGNMENT: u8 = 16;

/// A number below 1,024 is divided by a size up to 1,024 exactly, by a reciprocal that is rounded up at this many bits.
pub(super) const RECIPROCAL_BITS: u32 = 20;

/// Where the back end has put what a kernel needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Environment {
    /// The loaded code object, aligned to a page.
    pub image: u64,
    /// Room for a [`FaultRecord`](super::FaultRecord), which the host can read after the GPU has failed.
    pub fault_record: u64,
    /// A number that identifies this kernel in the fault record.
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

    /// For the workgroup's size on x or y. See [`RECIPROCAL_BITS`].
    pub(super) fn reciprocal(self, axis: u8) -> u32 {
        self.blocks(axis) + 36
    }

    /// A word that is always zero, which ptxas cannot know. See `emit/release` and `stages/obscure.rs`.
    pub(super) fn zero(self) -> u32 {
        self.reciprocal(2)
    }

    pub fn size(self) -> u32 {
        self.zero() + 4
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
    let reciprocals = launch.block[..2].iter().map(|&size| (1_u32 << RECIPROCAL_BITS).div_ceil(size.max(1)));
    block.extend(reciprocals.chain([0]).flat_map(u32::to_le_bytes));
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
    use crate::geometry::tests::launch;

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
            layout.zero(),
        ];
        assert_eq!(offsets.map(|offset| block[offset as usize]), [1, 2, 3, 10, 7, 77, 0]);
        assert_eq!(block.len(), layout.size() as usize);
    }

    #[test]
    fn the_least_aligned_pointer_decides() {
        let block = [0x40, 0x08, 0x03];
        assert_eq!([&[][..], &[0], &[0, 1], &[1, 2]].map(|at| common_alignment(&block, at)), [16, 16, 8, 1]);
    }
}
