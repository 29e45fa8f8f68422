//! Copies and fills.

use lazyhip_core::internal::hip::Timing::{Async, WithStream};
use lazyhip_core::internal::hip::{CopyKind, Handle, NULL_STREAM};

use super::{BLOCKING, BLOCKING_SPT, spt};
use crate::hip::argument::{In, Out, Pointer, require};
use crate::hip::copy::*;
use crate::hip::layout::{
    CopyAttributes, CuboidOperation, Extent, Memcpy2d, Memcpy3dParms, Memcpy3dPeerParms, PitchedPtr,
};
use crate::hip::observed::role::{
    cuboid_bytes, driver_cuboid_bytes, driver_rectangle_bytes, extent_bytes, product, total,
};
use crate::hip::{batch, fill};

hip_functions! { rt;
    Started {
        "4.2" hipMemcpy(to: Pointer, from: Pointer, size: u64, kind: i32) [Copies(size, BLOCKING)]
            => run(rt, linear(to, from, size, kind), BLOCKING);
        "4.2" hipMemcpyAsync(to: Pointer, from: Pointer, size: u64, kind: i32, stream: Handle)
            [Copies(size, Async(stream))]
            => run(rt, linear(to, from, size, kind), Async(stream));
        "5.2" hipMemcpy_spt(to: Pointer, from: Pointer, size: u64, kind: i32) [Copies(size, BLOCKING_SPT)]
            => run(rt, linear(to, from, size, kind), BLOCKING_SPT);
        "5.2" hipMemcpyAsync_spt(to: Pointer, from: Pointer, size: u64, kind: i32, stream: Handle)
            [Copies(size, Async(spt(stream)))]
            => run(rt, linear(to, from, size, kind), Async(spt(stream)));
        "4.2" hipMemcpyWithStream(to: Pointer, from: Pointer, size: u64, kind: i32, stream: Handle)
            [Copies(size, WithStream(stream))]
            => run(rt, linear(to, from, size, kind), WithStream(stream));
        "4.2" hipMemcpyHtoD(to: Pointer, from: Pointer, size: u64) [Copies(size, BLOCKING)]
            => run(rt, linear(to, from, size, CopyKind::HOST_TO_DEVICE.0), BLOCKING);
        "4.2" hipMemcpyHtoDAsync(to: Pointer, from: Pointer, size: u64, stream: Handle) [Copies(size, Async(stream))]
            => run(rt, linear(to, from, size, CopyKind::HOST_TO_DEVICE.0), Async(stream));
        "4.2" hipMemcpyDtoH(to: Pointer, from: Pointer, size: u64) [Copies(size, BLOCKING)]
            => run(rt, linear(to, from, size, CopyKind::DEVICE_TO_HOST.0), BLOCKING);
        "4.2" hipMemcpyDtoHAsync(to: Pointer, from: Pointer, size: u64, stream: Handle) [Copies(size, Async(stream))]
            => run(rt, linear(to, from, size, CopyKind::DEVICE_TO_HOST.0), Async(stream));
        "4.2" hipMemcpyDtoD(to: Pointer, from: Pointer, size: u64) [Copies(size, BLOCKING)]
            => run(rt, linear(to, from, size, CopyKind::DEVICE_TO_DEVICE.0), BLOCKING);
        "4.2" hipMemcpyDtoDAsync(to: Pointer, from: Pointer, size: u64, stream: Handle) [Copies(size, Async(stream))]
            => run(rt, linear(to, from, size, CopyKind::DEVICE_TO_DEVICE.0), Async(stream));
        "4.2" hipMemcpyPeer(to: Pointer, to_device: i32, from: Pointer, from_device: i32, size: u64)
            [Copies(size, WithStream(NULL_STREAM))]
            => run(rt, between_devices(rt, (to, to_device), (from, from_device), size)?, WithStream(NULL_STREAM));
        "4.2" hipMemcpyPeerAsync(to: Pointer, to_device: i32, from: Pointer, from_device: i32, size: u64,
                stream: Handle) [Copies(size, Async(stream))]
            => run(rt, between_devices(rt, (to, to_device), (from, from_device), size)?, Async(stream));

        "4.2" hipMemcpyToSymbol(symbol: Pointer, from: Pointer, size: u64, offset: u64, kind: i32)
            [Copies(size, BLOCKING)]
            => run(rt, to_symbol(rt, symbol, from, size, offset, kind)?, BLOCKING);
        "4.2" hipMemcpyToSymbolAsync(symbol: Pointer, from: Pointer, size: u64, offset: u64, kind: i32, stream: Handle)
            [Copies(size, Async(stream))]
            => run(rt, to_symbol(rt, symbol, from, size, offset, kind)?, Async(stream));
        "5.2" hipMemcpyToSymbol_spt(symbol: Pointer, from: Pointer, size: u64, offset: u64, kind: i32)
            [Copies(size, BLOCKING_SPT)]
            => run(rt, to_symbol(rt, symbol, from, size, offset, kind)?, BLOCKING_SPT);
        "5.3" hipMemcpyToSymbolAsync_spt(symbol: Pointer, from: Pointer, size: u64, offset: u64, kind: i32,
                stream: Handle) [Copies(size, Async(spt(stream)))]
            => run(rt, to_symbol(rt, symbol, from, size, offset, kind)?, Async(spt(stream)));
        "4.2" hipMemcpyFromSymbol(to: Pointer, symbol: Pointer, size: u64, offset: u64, kind: i32)
            [Copies(size, BLOCKING)]
            => run(rt, from_symbol(rt, to, symbol, size, offset, kind)?, BLOCKING);
        "4.2" hipMemcpyFromSymbolAsync(to: Pointer, symbol: Pointer, size: u64, offset: u64, kind: i32, stream: Handle)
            [Copies(size, Async(stream))]
            => run(rt, from_symbol(rt, to, symbol, size, offset, kind)?, Async(stream));
        "5.2" hipMemcpyFromSymbol_spt(to: Pointer, symbol: Pointer, size: u64, offset: u64, kind: i32)
            [Copies(size, BLOCKING_SPT)]
            => run(rt, from_symbol(rt, to, symbol, size, offset, kind)?, BLOCKING_SPT);
        "5.3" hipMemcpyFromSymbolAsync_spt(to: Pointer, symbol: Pointer, size: u64, offset: u64, kind: i32,
                stream: Handle) [Copies(size, Async(spt(stream)))]
            => run(rt, from_symbol(rt, to, symbol, size, offset, kind)?, Async(spt(stream)));

        "4.2" hipMemcpy2D(to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64,
                kind: i32) [Copies(product([width, height]), BLOCKING)]
            => run(rt, rectangle((to, to_pitch), (from, from_pitch), width, height, kind)?, BLOCKING);
        "4.2" hipMemcpy2DAsync(to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64,
                kind: i32, stream: Handle) [Copies(product([width, height]), Async(stream))]
            => run(rt, rectangle((to, to_pitch), (from, from_pitch), width, height, kind)?, Async(stream));
        "5.2" hipMemcpy2D_spt(to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64,
                kind: i32) [Copies(product([width, height]), BLOCKING_SPT)]
            => run(rt, rectangle((to, to_pitch), (from, from_pitch), width, height, kind)?, BLOCKING_SPT);
        "5.3" hipMemcpy2DAsync_spt(to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64,
                kind: i32, stream: Handle) [Copies(product([width, height]), Async(spt(stream)))]
            => run(rt, rectangle((to, to_pitch), (from, from_pitch), width, height, kind)?, Async(spt(stream)));
        "4.2" hipMemcpyParam2D(copy: In<Memcpy2d>) [Copies(driver_rectangle_bytes(copy)?, BLOCKING)]
            => run(rt, driver_rectangle(rt, copy)?, BLOCKING);
        "4.2" hipMemcpyParam2DAsync(copy: In<Memcpy2d>, stream: Handle)
            [Copies(driver_rectangle_bytes(copy)?, Async(stream))]
            => run(rt, driver_rectangle(rt, copy)?, Async(stream));
        "4.3" hipDrvMemcpy2DUnaligned(copy: In<Memcpy2d>) [Copies(driver_rectangle_bytes(copy)?, BLOCKING)]
            => run(rt, driver_rectangle(rt, copy)?, BLOCKING);
        "4.2" hipMemcpy3D(copy: In<Memcpy3dParms>) [Copies(cuboid_bytes(copy)?, BLOCKING)]
            => run(rt, cuboid(copy)?, BLOCKING);
        "4.2" hipMemcpy3DAsync(copy: In<Memcpy3dParms>, stream: Handle) [Copies(cuboid_bytes(copy)?, Async(stream))]
            => run(rt, cuboid(copy)?, Async(stream));
        "5.2" hipMemcpy3D_spt(copy: In<Memcpy3dParms>) [Copies(cuboid_bytes(copy)?, BLOCKING_SPT)]
            => run(rt, cuboid(copy)?, BLOCKING_SPT);
        "5.3" hipMemcpy3DAsync_spt(copy: In<Memcpy3dParms>, stream: Handle)
            [Copies(cuboid_bytes(copy)?, Async(spt(stream)))]
            => run(rt, cuboid(copy)?, Async(spt(stream)));
        "4.2" hipDrvMemcpy3D(copy: Pointer) [Copies(driver_cuboid_bytes(copy)?, BLOCKING)]
            => run(rt, driver_cuboid(rt, copy)?, BLOCKING);
        "4.2" hipDrvMemcpy3DAsync(copy: Pointer, stream: Handle) [Copies(driver_cuboid_bytes(copy)?, Async(stream))]
            => run(rt, driver_cuboid(rt, copy)?, Async(stream));
        "7.1" hipMemcpy3DPeer(copy: In<Memcpy3dPeerParms>) [Copies(extent_bytes(copy.get()?.extent), BLOCKING)]
            => run(rt, cuboid_between_devices(rt, copy)?, BLOCKING);
        "7.1" hipMemcpy3DPeerAsync(copy: In<Memcpy3dPeerParms>, stream: Handle)
            [Copies(extent_bytes(copy.get()?.extent), Async(stream))]
            => run(rt, cuboid_between_devices(rt, copy)?, Async(stream));

        "7.1" hipMemcpyBatchAsync(targets: In<Pointer>, sources: In<Pointer>, sizes: In<u64>, count: u64,
                attributes: In<CopyAttributes>, firsts: In<u64>, attribute_count: u64, failed: Out<u64>, stream: Handle)
            [Copies(total(sizes.array(count)?), Async(stream))] => {
            let items = batch::linear([targets, sources], sizes, count, (attributes, firsts, attribute_count));
            batch::submit(rt, items, failed, stream)
        };
        "7.1" hipMemcpy3DBatchAsync(count: u64, copies: In<CuboidOperation>, failed: Out<u64>, flags: u64,
                stream: Handle)
            [Copies(total(copies.array(count)?.iter().map(|copy| extent_bytes(copy.extent))), Async(stream))] => {
            let items = require(flags == 0, "the flags must be 0").and_then(|()| batch::cuboids(copies, count));
            batch::submit(rt, items, failed, stream)
        };

        "4.2" hipMemset(to: Pointer, value: i32, size: u64) [Fills(size, BLOCKING)]
            => rt.fill(fill::linear(to, value as u8, size), BLOCKING);
        "4.2" hipMemsetAsync(to: Pointer, value: i32, size: u64, stream: Handle) [Fills(size, Async(stream))]
            => rt.fill(fill::linear(to, value as u8, size), Async(stream));
        "5.2" hipMemset_spt(to: Pointer, value: i32, size: u64) [Fills(size, BLOCKING_SPT)]
            => rt.fill(fill::linear(to, value as u8, size), BLOCKING_SPT);
        "5.3" hipMemsetAsync_spt(to: Pointer, value: i32, size: u64, stream: Handle) [Fills(size, Async(spt(stream)))]
            => rt.fill(fill::linear(to, value as u8, size), Async(spt(stream)));
        "4.2" hipMemsetD8(to: Pointer, value: u8, count: u64) [Fills(count, BLOCKING)]
            => rt.fill(fill::linear(to, value, count), BLOCKING);
        "4.2" hipMemsetD8Async(to: Pointer, value: u8, count: u64, stream: Handle) [Fills(count, Async(stream))]
            => rt.fill(fill::linear(to, value, count), Async(stream));
        "4.2" hipMemsetD16(to: Pointer, value: u16, count: u64) [Fills(product([count, 2]), BLOCKING)]
            => rt.fill(fill::linear(to, value, count), BLOCKING);
        "4.2" hipMemsetD16Async(to: Pointer, value: u16, count: u64, stream: Handle)
            [Fills(product([count, 2]), Async(stream))]
            => rt.fill(fill::linear(to, value, count), Async(stream));
        "4.2" hipMemsetD32(to: Pointer, value: u32, count: u64) [Fills(product([count, 4]), BLOCKING)]
            => rt.fill(fill::linear(to, value, count), BLOCKING);
        "4.2" hipMemsetD32Async(to: Pointer, value: u32, count: u64, stream: Handle)
            [Fills(product([count, 4]), Async(stream))]
            => rt.fill(fill::linear(to, value, count), Async(stream));
        "4.2" hipMemset2D(to: Pointer, pitch: u64, value: i32, width: u64, height: u64)
            [Fills(product([width, height]), BLOCKING)]
            => rt.fill(fill::rectangle(to, pitch, value as u8, width, height), BLOCKING);
        "4.2" hipMemset2DAsync(to: Pointer, pitch: u64, value: i32, width: u64, height: u64, stream: Handle)
            [Fills(product([width, height]), Async(stream))]
            => rt.fill(fill::rectangle(to, pitch, value as u8, width, height), Async(stream));
        "5.2" hipMemset2D_spt(to: Pointer, pitch: u64, value: i32, width: u64, height: u64)
            [Fills(product([width, height]), BLOCKING_SPT)]
            => rt.fill(fill::rectangle(to, pitch, value as u8, width, height), BLOCKING_SPT);
        "5.3" hipMemset2DAsync_spt(to: Pointer, pitch: u64, value: i32, width: u64, height: u64, stream: Handle)
            [Fills(product([width, height]), Async(spt(stream)))]
            => rt.fill(fill::rectangle(to, pitch, value as u8, width, height), Async(spt(stream)));
        "7.1" hipMemsetD2D8(to: Pointer, pitch: u64, value: u8, count: u64, height: u64)
            [Fills(product([count, height]), BLOCKING)]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), BLOCKING);
        "7.1" hipMemsetD2D8Async(to: Pointer, pitch: u64, value: u8, count: u64, height: u64, stream: Handle)
            [Fills(product([count, height]), Async(stream))]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), Async(stream));
        "7.1" hipMemsetD2D16(to: Pointer, pitch: u64, value: u16, count: u64, height: u64)
            [Fills(product([count, height, 2]), BLOCKING)]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), BLOCKING);
        "7.1" hipMemsetD2D16Async(to: Pointer, pitch: u64, value: u16, count: u64, height: u64, stream: Handle)
            [Fills(product([count, height, 2]), Async(stream))]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), Async(stream));
        "7.1" hipMemsetD2D32(to: Pointer, pitch: u64, value: u32, count: u64, height: u64)
            [Fills(product([count, height, 4]), BLOCKING)]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), BLOCKING);
        "7.1" hipMemsetD2D32Async(to: Pointer, pitch: u64, value: u32, count: u64, height: u64, stream: Handle)
            [Fills(product([count, height, 4]), Async(stream))]
            => rt.fill(fill::rectangle(to, pitch, value, count, height), Async(stream));
        "4.2" hipMemset3D(to: PitchedPtr, value: i32, extent: Extent) [Fills(extent_bytes(extent), BLOCKING)]
            => rt.fill(fill::cuboid(to, value as u8, extent), BLOCKING);
        "4.2" hipMemset3DAsync(to: PitchedPtr, value: i32, extent: Extent, stream: Handle)
            [Fills(extent_bytes(extent), Async(stream))]
            => rt.fill(fill::cuboid(to, value as u8, extent), Async(stream));
        "5.2" hipMemset3D_spt(to: PitchedPtr, value: i32, extent: Extent) [Fills(extent_bytes(extent), BLOCKING_SPT)]
            => rt.fill(fill::cuboid(to, value as u8, extent), BLOCKING_SPT);
        "5.3" hipMemset3DAsync_spt(to: PitchedPtr, value: i32, extent: Extent, stream: Handle)
            [Fills(extent_bytes(extent), Async(spt(stream)))]
            => rt.fill(fill::cuboid(to, value as u8, extent), Async(spt(stream)));
    }
}
