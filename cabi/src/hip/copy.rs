//! HIP's many ways to describe a copy, each turned into the core's one.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Abi, CopyKind, CopyRequest, Runtime, Side, Timing};
use lazyhip_core::internal::{Extent, Status};

use super::argument::{In, Out, Pointer, require};
use super::dispatch::unsupported;
use super::layout::{
    self, DriverMemcpy3d, DriverMemcpy3dV5, Memcpy2d, Memcpy3dParms, Memcpy3dPeerParms, PitchedPtr, Pos,
};
use super::pointer::MemoryType;

pub fn run(runtime: &Runtime, request: CopyRequest, timing: Timing) -> Result<()> {
    // SAFETY: every request here is made from a C caller's arguments, who vouches for its host memory.
    unsafe { runtime.copy(request, timing) }
}

pub fn linear(to: Pointer, from: Pointer, len: u64, kind: i32) -> CopyRequest {
    CopyRequest::linear(to, from, len, CopyKind(kind))
}

pub fn rectangle(
    to: (Pointer, u64),
    from: (Pointer, u64),
    width: u64,
    height: u64,
    kind: i32,
) -> Result<CopyRequest> {
    let extent = Extent { width, height, depth: 1 };
    checked_pitches(
        Status::InvalidPitchValue,
        CopyRequest {
            to: Side::pitched(to.0, to.1, extent),
            from: Side::pitched(from.0, from.1, extent),
            extent,
            kind: CopyKind(kind),
        },
    )
}

/// A pitch that the program gave must be right even where a single row makes no use of it.
pub fn checked_pitches(refusal: Status, request: CopyRequest) -> Result<CopyRequest> {
    let wide_enough =
        request.extent.is_empty() || request.to.pitch.min(request.from.pitch) >= request.extent.width;
    refusal.unless(wide_enough, "the pitch is less than the width").map(|()| request)
}

/// The address `offset` bytes into a variable. `away` is the one kind that has host memory at that end and is wrong.
fn in_variable(
    runtime: &Runtime,
    symbol: Pointer,
    len: u64,
    offset: u64,
    kind: i32,
    away: CopyKind,
) -> Result<Pointer> {
    let variable = runtime.variable_for(symbol)?;
    let fits = offset.checked_add(len).is_some_and(|end| end <= variable.end - variable.start);
    require(fits, "the range runs past the end of the variable")?;
    let on_device = ![away, CopyKind::HOST_TO_HOST].contains(&CopyKind(kind));
    Status::InvalidMemcpyDirection
        .unless(on_device, "a variable is on the device")
        .map(|()| variable.start + offset)
}

pub fn to_symbol(
    runtime: &Runtime,
    symbol: Pointer,
    from: Pointer,
    len: u64,
    offset: u64,
    kind: i32,
) -> Result<CopyRequest> {
    Ok(linear(in_variable(runtime, symbol, len, offset, kind, CopyKind::DEVICE_TO_HOST)?, from, len, kind))
}

pub fn from_symbol(
    runtime: &Runtime,
    to: Pointer,
    symbol: Pointer,
    len: u64,
    offset: u64,
    kind: i32,
) -> Result<CopyRequest> {
    Ok(linear(to, in_variable(runtime, symbol, len, offset, kind, CopyKind::HOST_TO_DEVICE)?, len, kind))
}

pub fn between_devices(
    runtime: &Runtime,
    to: (Pointer, i32),
    from: (Pointer, i32),
    len: u64,
) -> Result<CopyRequest> {
    runtime
        .index(to.1)
        .and(runtime.index(from.1))
        .map(|_| CopyRequest::linear(to.0, from.0, len, CopyKind::DEVICE_TO_DEVICE))
}

impl From<layout::Extent> for Extent {
    fn from(layout::Extent { width, height, depth }: layout::Extent) -> Self {
        Self { width, height, depth }
    }
}

pub fn side(array: PitchedPtr, Pos { x, y, z }: Pos) -> Side {
    Side {
        base: array.ptr,
        position: [x, y, z],
        pitch: array.pitch,
        row_len: array.xsize,
        rows_per_slice: array.ysize,
        memory_type: None,
    }
}

pub fn cuboid(parameters: In<Memcpy3dParms>) -> Result<CopyRequest> {
    cuboid_from(parameters.get()?)
}

pub fn cuboid_between_devices(runtime: &Runtime, parameters: In<Memcpy3dPeerParms>) -> Result<CopyRequest> {
    let Memcpy3dPeerParms {
        src_array,
        src_pos,
        src_ptr,
        src_device,
        dst_array,
        dst_pos,
        dst_ptr,
        dst_device,
        extent,
    } = parameters.get()?;
    runtime.index(src_device).and(runtime.index(dst_device))?;
    let kind = CopyKind::DEVICE_TO_DEVICE.0;
    cuboid_from(Memcpy3dParms { src_array, src_pos, src_ptr, dst_array, dst_pos, dst_ptr, extent, kind })
}

fn cuboid_from(parameters: Memcpy3dParms) -> Result<CopyRequest> {
    let Memcpy3dParms { src_array, src_pos, src_ptr, dst_array, dst_pos, dst_ptr, extent, kind } = parameters;
    require(
        (src_array == 0) != (src_ptr.ptr == 0) && (dst_array == 0) != (dst_ptr.ptr == 0),
        "each side is an array or a pointer",
    )?;
    if src_array != 0 || dst_array != 0 {
        return Err(unsupported("copying arrays"));
    }
    checked_pitches(
        Status::InvalidPitchValue,
        CopyRequest {
            to: side(dst_ptr, dst_pos),
            from: side(src_ptr, src_pos),
            extent: extent.into(),
            kind: CopyKind(kind),
        },
    )
}

pub fn describe(request: &CopyRequest) -> Memcpy3dParms {
    let array = |side: &Side| PitchedPtr {
        ptr: side.base,
        pitch: side.pitch,
        xsize: side.row_len,
        ysize: side.rows_per_slice,
    };
    let position = |&Side { position: [x, y, z], .. }| Pos { x, y, z };
    let Extent { width, height, depth } = request.extent;
    Memcpy3dParms {
        src_pos: position(&request.from),
        src_ptr: array(&request.from),
        dst_pos: position(&request.to),
        dst_ptr: array(&request.to),
        extent: layout::Extent { width, height, depth },
        kind: request.kind.0,
        ..Default::default()
    }
}

/// Which of its pointers one side of a driver-style copy means.
fn driver_base(
    abi: Abi,
    memory_type: i32,
    host: Pointer,
    device: Pointer,
    array: Pointer,
) -> Result<Pointer> {
    match MemoryType::ALL.into_iter().find(|known| known.number(abi) == memory_type) {
        Some(MemoryType::Host) => Ok(host),
        Some(MemoryType::Array) if array == 0 => Err(Status::InvalidValue.because("the array is null")),
        Some(MemoryType::Array) => Err(unsupported("copying arrays")),
        Some(_) => Ok(device),
        None => Err(Status::InvalidValue.because("unknown memory type")),
    }
}

/// HIP 6's `HIP_MEMCPY3D` from a driver-style struct that has these of its fields, perhaps narrower.
macro_rules! widened {
    ($copy:expr; $($more:ident)*) => {
        widened!(@ $copy; src_x_in_bytes src_y src_memory_type src_host src_device src_array src_pitch width_in_bytes
            dst_x_in_bytes dst_y dst_memory_type dst_host dst_device dst_array dst_pitch height $($more)*)
    };
    (@ $copy:expr; $($field:ident)*) => {
        DriverMemcpy3d { $($field: $copy.$field.into(),)* ..Default::default() }
    };
}

/// Reads a `HIP_MEMCPY3D` in the layout of the program's version.
///
/// # Safety
/// C gave the address as a pointer to one.
pub unsafe fn read_driver_cuboid(abi: Abi, address: Pointer) -> Result<DriverMemcpy3d> {
    if abi.major > 5 {
        // SAFETY: passed on to the caller.
        return unsafe { In::nested(address) }.get();
    }
    // SAFETY: passed on to the caller.
    let copy: DriverMemcpy3dV5 = unsafe { In::nested(address) }.get()?;
    Ok(widened!(copy; src_z src_height dst_z dst_height depth))
}

fn driver_request(abi: Abi, copy: DriverMemcpy3d) -> Result<CopyRequest> {
    let extent = Extent { width: copy.width_in_bytes, height: copy.height, depth: copy.depth };
    // A pitch or height of zero is the least that fits.
    let or_least =
        |given: u64, start: u64, len: u64| if given == 0 { start.saturating_add(len) } else { given };
    let side = |base, position @ [x, y, _]: [u64; 3], pitch, rows, memory_type| {
        let pitch = or_least(pitch, x, extent.width);
        Side {
            base,
            position,
            pitch,
            row_len: pitch,
            rows_per_slice: or_least(rows, y, extent.height),
            memory_type: Some(memory_type),
        }
    };
    let from = driver_base(abi, copy.src_memory_type, copy.src_host, copy.src_device, copy.src_array)?;
    let from = side(
        from,
        [copy.src_x_in_bytes, copy.src_y, copy.src_z],
        copy.src_pitch,
        copy.src_height,
        copy.src_memory_type,
    );
    let to = driver_base(abi, copy.dst_memory_type, copy.dst_host, copy.dst_device, copy.dst_array)?;
    let to = side(
        to,
        [copy.dst_x_in_bytes, copy.dst_y, copy.dst_z],
        copy.dst_pitch,
        copy.dst_height,
        copy.dst_memory_type,
    );
    checked_pitches(Status::InvalidValue, CopyRequest { to, from, extent, kind: CopyKind::DEFAULT })
}

/// Stores a `HIP_MEMCPY3D`. HIP 5, whose layout differs, has no call that asks for one.
pub fn describe_for_driver(runtime: &Runtime, request: &CopyRequest, out: Out<u8>) -> Result<()> {
    if runtime.abi.major == 5 {
        return Err(Status::NotSupported.because("HIP 5 has no such call"));
    }
    let pointers = |side: &Side| match side.memory_type.unwrap_or(MemoryType::Unified.number(runtime.abi)) {
        host if host == MemoryType::Host.number(runtime.abi) => (host, side.base, 0),
        other => (other, 0, side.base),
    };
    let CopyRequest { to, from, extent, .. } = request;
    let ([src_x_in_bytes, src_y, src_z], (src_memory_type, src_host, src_device)) =
        (from.position, pointers(from));
    let ([dst_x_in_bytes, dst_y, dst_z], (dst_memory_type, dst_host, dst_device)) =
        (to.position, pointers(to));
    out.cast().set(DriverMemcpy3d {
        src_x_in_bytes,
        src_y,
        src_z,
        src_memory_type,
        src_host,
        src_device,
        src_pitch: from.pitch,
        src_height: from.rows_per_slice,
        dst_x_in_bytes,
        dst_y,
        dst_z,
        dst_memory_type,
        dst_host,
        dst_device,
        dst_pitch: to.pitch,
        dst_height: to.rows_per_slice,
        width_in_bytes: extent.width,
        height: extent.height,
        depth: extent.depth,
        ..Default::default()
    })
}

pub fn driver_rectangle(runtime: &Runtime, copy: In<Memcpy2d>) -> Result<CopyRequest> {
    let copy = copy.get()?;
    driver_request(runtime.abi, DriverMemcpy3d { depth: 1, ..widened!(copy;) })
}

pub fn driver_cuboid(runtime: &Runtime, copy: Pointer) -> Result<CopyRequest> {
    // SAFETY: C gave the struct of its version.
    driver_request(runtime.abi, unsafe { read_driver_cuboid(runtime.abi, copy)? })
}
