//! HIP's many ways to describe a fill, each turned into the core's one.

use lazyhip_core::Result;
use lazyhip_core::internal::Extent;
use lazyhip_core::internal::hip::{FillRequest, Runtime, Side};

use super::argument::{In, Pointer, require};
use super::copy;
use super::layout::{self, DriverMemsetParams, MemsetParams, PitchedPtr, Pos};

/// `count` elements, each as large as `value`'s type.
pub fn linear<T: Into<u32>>(to: Pointer, value: T, count: u64) -> FillRequest {
    rectangle(to, count.saturating_mul(size_of::<T>() as u64), value, count, 1)
}

pub fn rectangle<T: Into<u32>>(to: Pointer, pitch: u64, value: T, count: u64, height: u64) -> FillRequest {
    let extent = Extent { width: count.saturating_mul(size_of::<T>() as u64), height, depth: 1 };
    FillRequest {
        to: Side::pitched(to, pitch, extent),
        extent,
        value: value.into(),
        element_bytes: size_of::<T>() as u32,
    }
}

pub fn cuboid(array: PitchedPtr, value: u8, extent: layout::Extent) -> FillRequest {
    FillRequest {
        to: copy::side(array, Pos::default()),
        extent: extent.into(),
        value: value.into(),
        element_bytes: 1,
    }
}

pub fn node(parameters: In<MemsetParams>) -> Result<FillRequest> {
    checked_node(parameters.get()?)
}

fn checked_node(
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
pub fn driver_node(runtime: &Runtime, parameters: Pointer) -> Result<FillRequest> {
    // SAFETY: C gave the struct of its version.
    unsafe {
        if runtime.abi.major >= 7 {
            return node(In::nested(parameters));
        }
        let DriverMemsetParams { dst, pitch, value, element_size, width, height } =
            In::nested(parameters).get()?;
        checked_node(MemsetParams { dst, element_size, height, pitch, value, width })
    }
}

pub fn describe(&FillRequest { to, extent, value, element_bytes }: &FillRequest) -> MemsetParams {
    let (width, height) = (extent.width / u64::from(element_bytes), extent.height);
    MemsetParams { dst: to.base, element_size: element_bytes, height, pitch: to.pitch, value, width }
}
