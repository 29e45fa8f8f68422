//! The agents, which are the CPU and each GPU, and their attributes.

use std::sync::atomic::AtomicU32;

use lazyhip_isa::launch::MAX_BLOCK_THREADS;
use lazyhip_isa::ops::{CYCLES_HZ, REAL_TIME_HZ};

use crate::device::{Device, device};
use crate::export::{Attribute, UserData, Visitor, exports, visit};
use crate::queue::QUEUE_SIZES;
use crate::status::{Result, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Cpu,
    Gpu(u32),
}

const ISA: u64 = 1;
const WAVES_PER_COMPUTE_UNIT: u32 = 32;

/// HIP writes to these to flush the path from the host to device memory.
static FLUSH_REGISTERS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; _];

impl Agent {
    pub fn of(handle: u64) -> Result<Self> {
        device()?.agents().find(|agent| agent.handle() == handle).ok_or(Status::INVALID_AGENT)
    }

    pub fn handle(self) -> u64 {
        match self {
            Self::Cpu => 1,
            Self::Gpu(index) => 2 + u64::from(index),
        }
    }
}

impl Device {
    pub fn agents(&self) -> impl Iterator<Item = Agent> {
        [Agent::Cpu].into_iter().chain((0..self.spaces.len() as u32).map(Agent::Gpu))
    }

    fn is_rdna(&self) -> bool {
        self.target.version()[0] >= 10
    }

    /// On RDNA, what HIP calls a multiprocessor is a pair of compute units.
    fn compute_units(&self) -> u32 {
        self.workers * if self.is_rdna() { 2 } else { 1 }
    }

    /// How many waves the GPU says that it holds at once. HIP sizes its hostcall buffers by this.
    pub fn resident_waves(&self) -> u64 {
        (self.compute_units() * WAVES_PER_COMPUTE_UNIT).into()
    }

    fn isa_name(&self) -> String {
        format!("amdgcn-amd-amdhsa--{}", self.target)
    }
}

/// The attributes that HIP reads, by their numbers in `hsa_agent_info_t` and `hsa_amd_agent_info_t`.
mod info {
    pub const NAME: u32 = 0;
    pub const VENDOR_NAME: u32 = 1;
    pub const PROFILE: u32 = 4;
    pub const WAVEFRONT_SIZE: u32 = 6;
    pub const WORKGROUP_MAX_DIM: u32 = 7;
    pub const WORKGROUP_MAX_SIZE: u32 = 8;
    pub const QUEUE_MIN_SIZE: u32 = 13;
    pub const QUEUE_MAX_SIZE: u32 = 14;
    pub const NODE: u32 = 16;
    pub const DEVICE: u32 = 17;
    pub const CACHE_SIZE: u32 = 18;
    pub const EXTENSIONS: u32 = 20;
    pub const VERSION_MAJOR: u32 = 21;
    pub const VERSION_MINOR: u32 = 22;
    pub const CHIP_ID: u32 = 0xa000;
    pub const CACHELINE_SIZE: u32 = 0xa001;
    pub const COMPUTE_UNIT_COUNT: u32 = 0xa002;
    pub const MAX_CLOCK_FREQUENCY: u32 = 0xa003;
    pub const DRIVER_NODE_ID: u32 = 0xa004;
    pub const BDFID: u32 = 0xa006;
    pub const MEMORY_WIDTH: u32 = 0xa007;
    pub const MEMORY_MAX_FREQUENCY: u32 = 0xa008;
    pub const PRODUCT_NAME: u32 = 0xa009;
    pub const MAX_WAVES_PER_CU: u32 = 0xa00a;
    pub const NUM_SIMDS_PER_CU: u32 = 0xa00b;
    pub const HDP_FLUSH: u32 = 0xa00e;
    pub const DOMAIN: u32 = 0xa00f;
    pub const COOPERATIVE_QUEUES: u32 = 0xa010;
    pub const UUID: u32 = 0xa011;
    pub const ASIC_REVISION: u32 = 0xa012;
    pub const SVM_DIRECT_HOST_ACCESS: u32 = 0xa013;
    pub const COOPERATIVE_COMPUTE_UNIT_COUNT: u32 = 0xa014;
    pub const MEMORY_AVAIL: u32 = 0xa015;
    pub const TIMESTAMP_FREQUENCY: u32 = 0xa016;
    pub const NUM_SDMA_ENG: u32 = 0xa10a;
    pub const NUM_XCC: u32 = 0xa111;
    pub const MEMORY_PROPERTIES: u32 = 0xa114;
    pub const SCRATCH_LIMIT_MAX: u32 = 0xa116;
    pub const SCRATCH_LIMIT_CURRENT: u32 = 0xa117;
}

fn cpu_attribute(attribute: u32, value: &Attribute) -> Result {
    match attribute {
        info::NAME | info::VENDOR_NAME | info::PRODUCT_NAME => value.put_text("CPU", 64),
        info::DEVICE | info::NODE | info::DRIVER_NODE_ID => value.put(0u32),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

fn gpu_attribute(device: &Device, index: u32, attribute: u32, value: &Attribute) -> Result {
    use info::*;
    const IMAGES: u8 = 1 << 1;
    let number: u32 = match attribute {
        NAME => return value.put_text(&device.target.processor.to_string(), 64),
        VENDOR_NAME => return value.put_text("AMD", 64),
        PRODUCT_NAME => return value.put_text("lazyhip virtual GPU", 64),
        UUID => return value.put_text(&format!("GPU-6c617a79686970{index:02x}"), 21),
        VERSION_MAJOR | VERSION_MINOR => return value.put(1u16),
        WORKGROUP_MAX_DIM => return value.put([MAX_BLOCK_THREADS as u16; 3]),
        CACHE_SIZE => return value.put([16u32 << 10, 4 << 20, 0, 0]),
        EXTENSIONS => return value.put_all(&[&[IMAGES][..], &[0; 127]].concat()),
        HDP_FLUSH => return value.put(FLUSH_REGISTERS.each_ref()),
        COOPERATIVE_QUEUES => return value.put(device.has_cooperative_queues),
        SVM_DIRECT_HOST_ACCESS => return value.put(false),
        MEMORY_AVAIL => return value.put(device.memory.available()),
        MEMORY_PROPERTIES => return value.put(0u64),
        TIMESTAMP_FREQUENCY => return value.put(REAL_TIME_HZ),
        SCRATCH_LIMIT_MAX | SCRATCH_LIMIT_CURRENT => return value.put(1u64 << 30),
        // The base profile is that of a discrete GPU.
        PROFILE | CHIP_ID | DOMAIN => 0,
        DEVICE | ASIC_REVISION | NUM_XCC => 1,
        NODE | DRIVER_NODE_ID => 1 + index,
        WAVEFRONT_SIZE => device.target.wave_lanes(),
        NUM_SIMDS_PER_CU if device.is_rdna() => 2,
        NUM_SIMDS_PER_CU => 4,
        WORKGROUP_MAX_SIZE => MAX_BLOCK_THREADS,
        QUEUE_MIN_SIZE => *QUEUE_SIZES.start(),
        QUEUE_MAX_SIZE => *QUEUE_SIZES.end(),
        COMPUTE_UNIT_COUNT | COOPERATIVE_COMPUTE_UNIT_COUNT => device.compute_units(),
        MAX_WAVES_PER_CU => WAVES_PER_COMPUTE_UNIT,
        MAX_CLOCK_FREQUENCY => (CYCLES_HZ / 1_000_000) as u32,
        NUM_SDMA_ENG => crate::copy::ENGINES,
        // The rest are nominal.
        MEMORY_MAX_FREQUENCY => 1000,
        MEMORY_WIDTH => 256,
        CACHELINE_SIZE => 64,
        BDFID => (3 + index) << 8,
        _ => return image_attribute(attribute, value),
    };
    value.put(number)
}

/// No image can be made, but HIP takes the alignment and the limits of pitched memory from these.
fn image_attribute(attribute: u32, value: &Attribute) -> Result {
    const SIDE: u32 = 16384;
    const LAYERS: u32 = 8192;
    match attribute {
        // The elements of a 1D image and of a layer of them; of one over a buffer; of 2D images; of a 3D image.
        0x3000 | 0x3001 => value.put(SIDE),
        0x3002 => value.put(u32::MAX),
        0x3003..=0x3006 => value.put([SIDE; 2]),
        0x3007 => value.put([SIDE, SIDE, LAYERS]),
        0x3008 => value.put(LAYERS),
        // How many images a kernel may read, how many it may write, and how many samplers it may have.
        0x3009 => value.put(128u32),
        0x300a => value.put(64u32),
        0x300b => value.put(16u32),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

exports! {
    fn hsa_iterate_agents(visitor: Visitor, data: UserData) {
        visit(&device()?.agents().map(Agent::handle).collect::<Vec<_>>(), visitor, data)
    }

    fn hsa_agent_get_info(agent: u64, attribute: u32, value: Attribute) {
        match Agent::of(agent)? {
            Agent::Cpu => cpu_attribute(attribute, &value),
            Agent::Gpu(index) => gpu_attribute(device()?, index, attribute, &value),
        }
    }

    /// HIP before 6.4 drops a GPU that has more than one, so generic targets are not listed.
    fn hsa_agent_iterate_isas(agent: u64, visitor: Visitor, data: UserData) {
        visit(if Agent::of(agent)? == Agent::Cpu { &[] } else { &[ISA] }, visitor, data)
    }

    fn hsa_isa_get_info_alt(isa: u64, attribute: u32, value: Attribute) {
        Status::INVALID_ISA.unless(isa == ISA)?;
        let name = device()?.isa_name();
        match attribute {
            0 => value.put(name.len() as u32 + 1),
            1 => value.put_text(&name, name.len() + 1),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }
}
