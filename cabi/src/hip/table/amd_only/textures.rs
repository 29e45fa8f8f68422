//! Textures and surfaces.

use crate::hip::argument::{Pointer, Text};

pub const REASON: &str = "lazyhip has no textures or surfaces";

hip_functions! { rt;
    Started {
        "4.2" hipBindTexture(offset: Pointer, tex: Pointer, dev_ptr: Pointer, desc: Pointer, size: u64);
        "4.2" hipBindTexture2D(offset: Pointer, tex: Pointer, dev_ptr: Pointer, desc: Pointer, width: u64, height: u64,
                pitch: u64);
        "4.2" hipBindTextureToArray(tex: Pointer, array: Pointer, desc: Pointer);
        "4.2" hipBindTextureToMipmappedArray(tex: Pointer, mipmapped_array: Pointer, desc: Pointer);
        "4.2" hipCreateSurfaceObject(p_surf_object: Pointer, p_res_desc: Pointer);
        "4.2" hipCreateSurfaceObjectCxx as
                "_Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc"(p_surf_object: Pointer,
                p_res_desc: Pointer);
        "4.2" hipCreateTextureObject(p_tex_object: Pointer, p_res_desc: Pointer, p_tex_desc: Pointer,
                p_res_view_desc: Pointer);
        "4.2" hipDestroySurfaceObject(surface_object: Pointer);
        "4.2" hipDestroySurfaceObjectCxx as "_Z23hipDestroySurfaceObjectP13__hip_surface"(surface_object: Pointer);
        "4.2" hipDestroyTextureObject(texture_object: Pointer);
        "4.2" hipDeviceGetTexture1DLinearMaxWidth(max_width: Pointer, desc: Pointer, device: i32);
        "4.2" hipGetTextureAlignmentOffset(offset: Pointer, texref: Pointer);
        "4.2" hipGetTextureObjectResourceDesc(p_res_desc: Pointer, texture_object: Pointer);
        "4.2" hipGetTextureObjectResourceViewDesc(p_res_view_desc: Pointer, texture_object: Pointer);
        "4.2" hipGetTextureObjectTextureDesc(p_tex_desc: Pointer, texture_object: Pointer);
        "4.2" hipGetTextureReference(texref: Pointer, symbol: Pointer);
        "4.2" hipModuleGetTexRef(tex_ref: Pointer, hmod: Pointer, name: Text);
        "4.2" hipTexObjectCreate(p_tex_object: Pointer, p_res_desc: Pointer, p_tex_desc: Pointer,
                p_res_view_desc: Pointer);
        "4.2" hipTexObjectDestroy(tex_object: Pointer);
        "4.2" hipTexObjectGetResourceDesc(p_res_desc: Pointer, tex_object: Pointer);
        "4.2" hipTexObjectGetResourceViewDesc(p_res_view_desc: Pointer, tex_object: Pointer);
        "4.2" hipTexObjectGetTextureDesc(p_tex_desc: Pointer, tex_object: Pointer);
        "4.2" hipTexRefGetAddress(dev_ptr: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetAddressMode(pam: Pointer, tex_ref: Pointer, dim: i32);
        "4.2" hipTexRefGetArray(p_array: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetBorderColor(p_border_color: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetFilterMode(pfm: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetFlags(p_flags: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetFormat(p_format: Pointer, p_num_channels: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetMaxAnisotropy(pmax_ansio: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetMipMappedArray(p_array: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetMipmapFilterMode(pfm: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetMipmapLevelBias(pbias: Pointer, tex_ref: Pointer);
        "4.2" hipTexRefGetMipmapLevelClamp(pmin_mipmap_level_clamp: Pointer, pmax_mipmap_level_clamp: Pointer,
                tex_ref: Pointer);
        "4.2" hipTexRefSetAddress(byte_offset: Pointer, tex_ref: Pointer, dptr: Pointer, bytes: u64);
        "4.2" hipTexRefSetAddress2D(tex_ref: Pointer, desc: Pointer, dptr: Pointer, pitch: u64);
        "4.2" hipTexRefSetAddressMode(tex_ref: Pointer, dim: i32, am: i32);
        "4.2" hipTexRefSetArray(tex: Pointer, array: Pointer, flags: u32);
        "4.2" hipTexRefSetBorderColor(tex_ref: Pointer, p_border_color: Pointer);
        "4.2" hipTexRefSetFilterMode(tex_ref: Pointer, fm: i32);
        "4.2" hipTexRefSetFlags(tex_ref: Pointer, flags: u32);
        "4.2" hipTexRefSetFormat(tex_ref: Pointer, fmt: i32, num_packed_components: i32);
        "4.2" hipTexRefSetMaxAnisotropy(tex_ref: Pointer, max_aniso: u32);
        "4.2" hipTexRefSetMipmapFilterMode(tex_ref: Pointer, fm: i32);
        "4.2" hipTexRefSetMipmapLevelBias(tex_ref: Pointer, bias: f32);
        "4.2" hipTexRefSetMipmapLevelClamp(tex_ref: Pointer, min_mip_map_level_clamp: f32,
                max_mip_map_level_clamp: f32);
        "4.2" hipTexRefSetMipmappedArray(tex_ref: Pointer, mipmapped_array: Pointer, flags: u32);
        "4.2" hipUnbindTexture(tex: Pointer);
    }
}
