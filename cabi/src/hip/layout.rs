//! HIP's structs. Pointers are `u64`, since most are addresses on a device.

pub use lazyhip_core::internal::{DevicePropR0000, DevicePropR0600, Dim3};

/// `hipPointerAttribute_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PointerAttributes {
    pub memory_type: i32,
    pub device: i32,
    pub device_pointer: u64,
    pub host_pointer: u64,
    pub is_managed: i32,
    pub allocation_flags: u32,
}

/// `hipFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct FuncAttributes {
    pub binary_version: i32,
    pub cache_mode_ca: i32,
    pub const_size_bytes: u64,
    pub local_size_bytes: u64,
    pub max_dynamic_shared_size_bytes: i32,
    pub max_threads_per_block: i32,
    pub num_regs: i32,
    pub preferred_shmem_carveout: i32,
    pub ptx_version: i32,
    pub shared_size_bytes: u64,
}

/// `hipKernelNodeParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelNodeParams {
    pub block_dim: Dim3,
    pub extra: u64,
    pub func: u64,
    pub grid_dim: Dim3,
    pub kernel_params: u64,
    pub shared_mem_bytes: u32,
}

/// `hipMemsetParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MemsetParams {
    pub dst: u64,
    pub element_size: u32,
    pub height: u64,
    pub pitch: u64,
    pub value: u32,
    pub width: u64,
}

/// `HIP_MEMSET_NODE_PARAMS`, which HIP 6 alone declares.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverMemsetParams {
    pub dst: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_size: u32,
    pub width: u64,
    pub height: u64,
}

/// `hipHostNodeParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct HostNodeParams {
    pub function: u64,
    pub user_data: u64,
}

/// `hipMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Memcpy3dParms {
    pub src_array: u64,
    pub src_pos: Pos,
    pub src_ptr: PitchedPtr,
    pub dst_array: u64,
    pub dst_pos: Pos,
    pub dst_ptr: PitchedPtr,
    pub extent: Extent,
    pub kind: i32,
}

/// `hipPitchedPtr`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PitchedPtr {
    pub ptr: u64,
    pub pitch: u64,
    pub xsize: u64,
    pub ysize: u64,
}

/// `hipExtent`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

/// `hipPos`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Pos {
    pub x: u64,
    pub y: u64,
    pub z: u64,
}

/// `hip_Memcpy2D`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Memcpy2d {
    pub src_x_in_bytes: u64,
    pub src_y: u64,
    pub src_memory_type: i32,
    pub src_host: u64,
    pub src_device: u64,
    pub src_array: u64,
    pub src_pitch: u64,
    pub dst_x_in_bytes: u64,
    pub dst_y: u64,
    pub dst_memory_type: i32,
    pub dst_host: u64,
    pub dst_device: u64,
    pub dst_array: u64,
    pub dst_pitch: u64,
    pub width_in_bytes: u64,
    pub height: u64,
}

/// `HIP_MEMCPY3D`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverMemcpy3d {
    pub src_x_in_bytes: u64,
    pub src_y: u64,
    pub src_z: u64,
    pub src_lod: u64,
    pub src_memory_type: i32,
    pub src_host: u64,
    pub src_device: u64,
    pub src_array: u64,
    pub src_pitch: u64,
    pub src_height: u64,
    pub dst_x_in_bytes: u64,
    pub dst_y: u64,
    pub dst_z: u64,
    pub dst_lod: u64,
    pub dst_memory_type: i32,
    pub dst_host: u64,
    pub dst_device: u64,
    pub dst_array: u64,
    pub dst_pitch: u64,
    pub dst_height: u64,
    pub width_in_bytes: u64,
    pub height: u64,
    pub depth: u64,
}

/// `HIP_MEMCPY3D` of HIP 5.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverMemcpy3dV5 {
    pub src_x_in_bytes: u32,
    pub src_y: u32,
    pub src_z: u32,
    pub src_lod: u32,
    pub src_memory_type: i32,
    pub src_host: u64,
    pub src_device: u64,
    pub src_array: u64,
    pub src_pitch: u32,
    pub src_height: u32,
    pub dst_x_in_bytes: u32,
    pub dst_y: u32,
    pub dst_z: u32,
    pub dst_lod: u32,
    pub dst_memory_type: i32,
    pub dst_host: u64,
    pub dst_device: u64,
    pub dst_array: u64,
    pub dst_pitch: u32,
    pub dst_height: u32,
    pub width_in_bytes: u32,
    pub height: u32,
    pub depth: u32,
}

/// `hipLaunchConfig_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct HipLaunchConfig {
    pub grid_dim: Dim3,
    pub block_dim: Dim3,
    pub dynamic_smem_bytes: u64,
    pub stream: u64,
    pub attrs: u64,
    pub num_attrs: u32,
}

/// `HIP_LAUNCH_CONFIG`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct DriverLaunchConfig {
    pub grid_dim_x: u32,
    pub grid_dim_y: u32,
    pub grid_dim_z: u32,
    pub block_dim_x: u32,
    pub block_dim_y: u32,
    pub block_dim_z: u32,
    pub shared_mem_bytes: u32,
    pub h_stream: u64,
    pub attrs: u64,
    pub num_attrs: u32,
}

impl DriverLaunchConfig {
    /// The same in the runtime's style.
    pub fn widened(self) -> HipLaunchConfig {
        HipLaunchConfig {
            grid_dim: Dim3([self.grid_dim_x, self.grid_dim_y, self.grid_dim_z]),
            block_dim: Dim3([self.block_dim_x, self.block_dim_y, self.block_dim_z]),
            dynamic_smem_bytes: self.shared_mem_bytes.into(),
            stream: self.h_stream,
            attrs: self.attrs,
            num_attrs: self.num_attrs,
        }
    }
}

/// `hipLaunchAttribute` of HIP 6.5 and later.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LaunchAttribute {
    pub id: i32,
    /// A union; the cooperative flag and the priority are its first `i32`.
    pub value: [u64; 8],
}

/// `hipGraphInstantiateParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct InstantiateParams {
    pub err_node_out: u64,
    pub flags: u64,
    pub result_out: i32,
    pub upload_stream: u64,
}

/// `hipMemLocation`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub kind: i32,
    pub id: i32,
}

impl Location {
    pub const DEVICE: i32 = 1;
}

/// `hipMemAccessDesc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AccessDesc {
    pub location: Location,
    pub flags: i32,
}

/// `hipMemAllocationProp`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AllocationProp {
    pub kind: i32,
    pub requested_handle_type: i32,
    pub location: Location,
    pub win32_handle_meta_data: u64,
    pub compression_type: u8,
    pub gpu_direct_rdma_capable: u8,
    pub usage: u16,
}

/// `hipMemAllocationProp` of HIP 5.2.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AllocationPropV5 {
    pub compression_type: u8,
    pub location: Location,
    pub requested_handle_type: i32,
    pub kind: i32,
    pub usage: u16,
    pub win32_handle_meta_data: u64,
}

/// `hipMemPoolProps`. HIP 5 has reserved zeros for the size.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PoolProps {
    pub alloc_type: i32,
    pub handle_types: i32,
    pub location: Location,
    pub win32_security_attributes: u64,
    pub max_size: u64,
    pub reserved: [u64; 7],
}

/// `hipMemAllocNodeParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MemAllocNodeParams {
    pub pool_props: PoolProps,
    pub access_descs: u64,
    pub access_desc_count: u64,
    pub bytesize: u64,
    pub dptr: u64,
}

/// `hipBatchMemOpNodeParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct BatchMemOpNodeParams {
    pub ctx: u64,
    pub count: u32,
    pub param_array: u64,
    pub flags: u32,
}

/// `hipGraphNodeParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct NodeParams {
    pub kind: i32,
    pub reserved0: [i32; 3],
    /// A union of each kind's parameters.
    pub kernel: [u64; 29],
    pub reserved2: u64,
}

/// `hipLaunchParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LaunchParams {
    pub func: u64,
    pub grid_dim: Dim3,
    pub block_dim: Dim3,
    pub args: u64,
    pub shared_mem: u64,
    pub stream: u64,
}

/// `hipFunctionLaunchParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct FunctionLaunchParams {
    pub function: u64,
    pub grid_dim_x: u32,
    pub grid_dim_y: u32,
    pub grid_dim_z: u32,
    pub block_dim_x: u32,
    pub block_dim_y: u32,
    pub block_dim_z: u32,
    pub shared_mem_bytes: u32,
    pub h_stream: u64,
    pub kernel_params: u64,
}

/// `hipMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Memcpy3dPeerParms {
    pub src_array: u64,
    pub src_pos: Pos,
    pub src_ptr: PitchedPtr,
    pub src_device: i32,
    pub dst_array: u64,
    pub dst_pos: Pos,
    pub dst_ptr: PitchedPtr,
    pub dst_device: i32,
    pub extent: Extent,
}

/// `hipMemcpyAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CopyAttributes {
    pub src_access_order: i32,
    pub src_loc_hint: Location,
    pub dst_loc_hint: Location,
    pub flags: u32,
}

/// `hipMemcpy3DOperand`, with the fields of a pointer. Those of an array share their place.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CopyOperand {
    pub kind: i32,
    pub ptr: u64,
    pub row_length: u64,
    pub layer_height: u64,
    pub loc_hint: Location,
}

/// `hipMemcpy3DBatchOp`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct CuboidOperation {
    pub src: CopyOperand,
    pub dst: CopyOperand,
    pub extent: Extent,
    pub src_access_order: i32,
    pub flags: u32,
}
