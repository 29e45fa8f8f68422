//! HIP's many ways to describe a copy or a fill, each turned into the core's one.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{CopyKind, CopyRequest, FillRequest, Runtime, Side, Timing};
use lazyhip_core::internal::{Extent, Status};

use super::argument::{In, Pointer, require};
use super::dispatch::unsupported;
use super::layout::{
    self, DriverMemcpy3d, DriverMemcpy3dV5, DriverMemsetParams, Memcpy2d, Memcpy3dParms, MemsetParams,
    PitchedPtr, Pos,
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
    checked_pitches(CopyRequest {
        to: Side::pitched(to.0, to.1, extent),
        from: Side::pitched(from.0, from.1, extent),
        extent,
        kind: CopyKind(kind),
    })
}

/// A pitch that the program gave must be right even where a single row makes no use of it.
fn checked_pitches(request: CopyRequest) -> Result<CopyRequest> {
    let wide_enough =
        request.extent.is_empty() || request.to.pitch.min(request.from.pitch) >= request.extent.width;
    Status::InvalidPitchValue.unless(wide_enough, "the pitch is less than the width").map(|()| request)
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

fn side(array: PitchedPtr, Pos { x, y, z }: Pos) -> Side {
    Side {
        base: array.ptr,
        position: [x, y, z],
        pitch: array.pitch,
        row_len: array.xsize,
        rows_per_slice: array.ysize,
    }
}

pub fn cuboid(parameters: In<Memcpy3dParms>) -> Result<CopyRequest> {
    let Memcpy3dParms { src_array, src_pos, src_ptr, dst_array, dst_pos, dst_ptr, extent, kind } =
        parameters.get()?;
    require(
        (src_array == 0) != (src_ptr.ptr == 0) && (dst_array == 0) != (dst_ptr.ptr == 0),
        "each side is an array or a pointer",
    )?;
    if src_array != 0 || dst_array != 0 {
        return Err(unsupported("copying arrays"));
    }
    checked_pitches(CopyRequest {
        to: side(dst_ptr, dst_pos),
        from: side(src_ptr, src_pos),
        extent: extent.into(),
        kind: CopyKind(kind),
    })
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

/// One side of a copy in the driver's style, where a pitch or height of zero is the least that fits.
fn driver_side(
    runtime: &Runtime,
    memory_type: i32,
    [host, device]: [Pointer; 2],
    position: [u64; 3],
    [pitch, rows]: [u64; 2],
    extent: Extent,
) -> Result<Side> {
    let base = match MemoryType::ALL.into_iter().find(|known| known.number(runtime.abi) == memory_type) {
        Some(MemoryType::Host) => host,
        Some(MemoryType::Array) => return Err(unsupported("copying arrays")),
        Some(_) => device,
        None => return Err(Status::InvalidValue.because("unknown memory type")),
    };
    let or_least =
        |given: u64, start: u64, len: u64| if given == 0 { start.saturating_add(len) } else { given };
    let (pitch, rows_per_slice) =
        (or_least(pitch, position[0], extent.width), or_least(rows, position[1], extent.height));
    Ok(Side { base, position, pitch, row_len: pitch, rows_per_slice })
}

/// The three driver structs have their fields' names in common.
macro_rules! driver_request {
    ($runtime:expr, $copy:expr, $depth:expr, from: $from:expr, to: $to:expr) => {{
        let (copy, [from_z, from_rows], [to_z, to_rows]) = ($copy, $from.map(u64::from), $to.map(u64::from));
        let extent =
            Extent { width: copy.width_in_bytes.into(), height: copy.height.into(), depth: $depth.into() };
        let (position, shape) =
            ([copy.src_x_in_bytes.into(), copy.src_y.into(), from_z], [copy.src_pitch.into(), from_rows]);
        let from = driver_side(
            $runtime,
            copy.src_memory_type,
            [copy.src_host, copy.src_device],
            position,
            shape,
            extent,
        )?;
        let (position, shape) =
            ([copy.dst_x_in_bytes.into(), copy.dst_y.into(), to_z], [copy.dst_pitch.into(), to_rows]);
        let to = driver_side(
            $runtime,
            copy.dst_memory_type,
            [copy.dst_host, copy.dst_device],
            position,
            shape,
            extent,
        )?;
        checked_pitches(CopyRequest { to, from, extent, kind: CopyKind::DEFAULT })
    }};
}

#[allow(clippy::useless_conversion, reason = "the macro serves HIP 5's narrower fields too")]
pub fn driver_rectangle(runtime: &Runtime, copy: In<Memcpy2d>) -> Result<CopyRequest> {
    driver_request!(runtime, copy.get()?, 1_u64, from: [0_u64; 2], to: [0_u64; 2])
}

#[allow(clippy::useless_conversion, reason = "the macro serves HIP 5's narrower fields too")]
pub fn driver_cuboid(runtime: &Runtime, copy: Pointer) -> Result<CopyRequest> {
    if runtime.abi.major == 5 {
        // SAFETY: this is the layout that a HIP 5 program passes.
        let copy = unsafe { In::<DriverMemcpy3dV5>::nested(copy) }.get()?;
        return driver_request!(runtime, copy, copy.depth, from: [copy.src_z, copy.src_height], to: [copy.dst_z, copy.dst_height]);
    }
    // SAFETY: this is the layout that later programs pass.
    let copy = unsafe { In::<DriverMemcpy3d>::nested(copy) }.get()?;
    driver_request!(runtime, copy, copy.depth, from: [copy.src_z, copy.src_height], to: [copy.dst_z, copy.dst_height])
}

/// `count` elements, each as large as `value`'s type.
pub fn fill<T: Into<u32>>(to: Pointer, value: T, count: u64) -> FillRequest {
    fill_rectangle(to, count.saturating_mul(size_of::<T>() as u64), value, count, 1)
}

pub fn fill_rectangle<T: Into<u32>>(
    to: Pointer,
    pitch: u64,
    value: T,
    count: u64,
    height: u64,
) -> FillRequest {
    let extent = Extent { width: count.saturating_mul(size_of::<T>() as u64), height, depth: 1 };
    FillRequest {
        to: Side::pitched(to, pitch, extent),
        extent,
        value: value.into(),
        element_bytes: size_of::<T>() as u32,
    }
}

pub fn fill_cuboid(array: PitchedPtr, value: u8, extent: layout::Extent) -> FillRequest {
    FillRequest {
        to: side(array, Pos::default()),
        extent: extent.into(),
        value: value.into(),
        element_bytes: 1,
    }
}

pub fn fill_node(parameters: In<MemsetParams>) -> Result<FillRequest> {
    checked_fill(parameters.get()?)
}

fn checked_fill(
    MemsetParams { dst, element_size, height, pitch, value, width }: MemsetParams,
) -> Result<FillRequest> {
    require(
        dst != 0 && width > 0 && height > 0 && element_size > 0,
        "a fill node needs a pointer and a size",
    )?;
    let extent = Extent { width: width.saturating_mul(element_size.into()), height, depth: 1 };
    Ok(FillRequest { to: Side::pitched(dst, pitch, extent), extent, value, element_bytes: element_size })
}

/// Until HIP 7, the driver-style calls had a struct of their own.
pub fn driver_fill_node(runtime: &Runtime, parameters: Pointer) -> Result<FillRequest> {
    // SAFETY: C gave the struct of its version.
    unsafe {
        if runtime.abi.major >= 7 {
            return fill_node(In::nested(parameters));
        }
        let DriverMemsetParams { dst, pitch, value, element_size, width, height } =
            In::nested(parameters).get()?;
        checked_fill(MemsetParams { dst, element_size, height, pitch, value, width })
    }
}

pub fn describe_fill(&FillRequest { to, extent, value, element_bytes }: &FillRequest) -> MemsetParams {
    let (width, height) = (extent.width / u64::from(element_bytes), extent.height);
    MemsetParams { dst: to.base, element_size: element_bytes, height, pitch: to.pitch, value, width }
}
