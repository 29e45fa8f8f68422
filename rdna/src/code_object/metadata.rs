//! The MessagePack note that describes each kernel to the runtime.

use std::ops::Range;

use rmp::{Marker, decode};

use crate::format::{FormatError, Result, limit, malformed, owned_text, push_row, within};

/// An argument that the runtime fills in. An axis is 0 for x, 1 for y and 2 for z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    /// Whole blocks on an axis.
    BlockCount(u8),
    GroupSize(u8),
    /// Work-items of the partial last block on an axis.
    Remainder(u8),
    GlobalOffset(u8),
    GridDims,
    PrintfBuffer,
    HostcallBuffer,
    MultigridSync,
    Heap,
    DefaultQueue,
    CompletionAction,
    DynamicLdsSize,
    PrivateBase,
    SharedBase,
    Queue,
    /// Padding, or a kind newer than these. Zero is its value.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    ByValue,
    /// A pointer to global memory.
    GlobalBuffer,
    /// An offset in LDS, which only OpenCL passes.
    DynamicSharedPointer,
    /// An OpenCL image, sampler, pipe or queue.
    Opaque,
    Hidden(Hidden),
}

impl ArgumentKind {
    fn named(name: &str) -> Self {
        let Some(hidden) = name.strip_prefix("hidden_") else {
            return match name {
                "by_value" => Self::ByValue,
                "global_buffer" => Self::GlobalBuffer,
                "dynamic_shared_pointer" => Self::DynamicSharedPointer,
                _ => Self::Opaque,
            };
        };
        let (stem, axis) = match hidden.as_bytes() {
            [stem @ .., b'_', axis @ b'x'..=b'z'] => (stem, axis - b'x'),
            stem => (stem, 0),
        };
        Self::Hidden(match stem {
            b"block_count" => Hidden::BlockCount(axis),
            b"group_size" => Hidden::GroupSize(axis),
            b"remainder" => Hidden::Remainder(axis),
            b"global_offset" => Hidden::GlobalOffset(axis),
            b"grid_dims" => Hidden::GridDims,
            b"printf_buffer" => Hidden::PrintfBuffer,
            b"hostcall_buffer" => Hidden::HostcallBuffer,
            b"multigrid_sync_arg" => Hidden::MultigridSync,
            b"heap_v1" => Hidden::Heap,
            b"default_queue" => Hidden::DefaultQueue,
            b"completion_action" => Hidden::CompletionAction,
            b"dynamic_lds_size" => Hidden::DynamicLdsSize,
            b"private_base" => Hidden::PrivateBase,
            b"shared_base" => Hidden::SharedBase,
            b"queue_ptr" => Hidden::Queue,
            _ => Hidden::None,
        })
    }
}

/// A field of the kernarg segment, known to lie within it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Compilers usually leave it out.
    pub name: Option<String>,
    pub offset: u32,
    pub size: u32,
    pub kind: ArgumentKind,
}

impl Argument {
    pub fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.size as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelKind {
    #[default]
    Normal,
    /// Runs the constructors of device variables; the runtime launches it once after loading.
    Init,
    /// Runs their destructors before unloading.
    Fini,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    /// Mangled.
    pub name: String,
    /// The name of the descriptor's symbol.
    pub symbol: String,
    pub kind: KernelKind,
    /// Those that the program passes, in order.
    pub arguments: Vec<Argument>,
    /// Those of kind [`ArgumentKind::Hidden`].
    pub hidden_arguments: Vec<Argument>,
    /// Hidden arguments included.
    pub kernarg_size: u32,
    pub kernarg_align: u32,
    /// Static bytes for each block.
    pub lds_size: u32,
    /// Static bytes for each work-item.
    pub scratch_size: u32,
    /// Whether it needs more than `scratch_size`, by an amount that the compiler cannot know.
    pub uses_dynamic_stack: bool,
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub wavefront_size: u32,
    pub max_flat_workgroup_size: u32,
    /// Whether the code assumes that no block is partial.
    pub uniform_work_group_size: bool,
}

impl KernelInfo {
    /// Where the last argument that the program passes ends.
    pub fn explicit_size(&self) -> usize {
        self.arguments.iter().map(|argument| argument.range().end).max().unwrap_or(0)
    }

    pub fn hidden(&self, which: Hidden) -> Option<&Argument> {
        self.hidden_arguments.iter().find(|argument| argument.kind == ArgumentKind::Hidden(which))
    }
}

#[derive(Default)]
pub(super) struct Metadata {
    pub kernels: Vec<KernelInfo>,
    pub printf_formats: Vec<String>,
}

impl Metadata {
    /// Adds what one note holds.
    pub fn read(&mut self, note: &[u8]) -> Result<()> {
        Reader(note).map(|reader, key| match key {
            "amdhsa.kernels" => {
                reader.array(|reader| push_row(&mut self.kernels, reader.kernel()?, "kernels"))
            }
            "amdhsa.printf" => {
                reader.array(|reader| push_row(&mut self.printf_formats, reader.string()?, "printf formats"))
            }
            _ => reader.skip(),
        })
    }
}

struct Reader<'a>(&'a [u8]);

fn expected<E>(what: &str) -> impl FnOnce(E) -> FormatError {
    move |_| malformed(format_args!("the metadata lacks {what} where one belongs"))
}

impl<'a> Reader<'a> {
    fn kernel(&mut self) -> Result<KernelInfo> {
        let mut kernel = KernelInfo::default();
        self.map(|reader, key| {
            match key {
                ".name" => kernel.name = reader.string()?,
                ".symbol" => kernel.symbol = reader.string()?,
                ".kind" => {
                    kernel.kind = match reader.text()? {
                        "init" => KernelKind::Init,
                        "fini" => KernelKind::Fini,
                        _ => KernelKind::Normal,
                    }
                }
                ".args" => reader.array(|reader| {
                    let argument = reader.argument()?;
                    let list = match argument.kind {
                        ArgumentKind::Hidden(_) => &mut kernel.hidden_arguments,
                        _ => &mut kernel.arguments,
                    };
                    push_row(list, argument, "kernel arguments")
                })?,
                ".kernarg_segment_size" => kernel.kernarg_size = reader.number()?,
                ".kernarg_segment_align" => kernel.kernarg_align = reader.number()?,
                ".group_segment_fixed_size" => kernel.lds_size = reader.number()?,
                ".private_segment_fixed_size" => kernel.scratch_size = reader.number()?,
                ".uses_dynamic_stack" => kernel.uses_dynamic_stack = reader.flag()?,
                ".sgpr_count" => kernel.sgpr_count = reader.number()?,
                ".vgpr_count" => kernel.vgpr_count = reader.number()?,
                ".wavefront_size" => kernel.wavefront_size = reader.number()?,
                ".max_flat_workgroup_size" => kernel.max_flat_workgroup_size = reader.number()?,
                ".uniform_work_group_size" => kernel.uniform_work_group_size = reader.flag()?,
                _ => reader.skip()?,
            }
            Ok(())
        })?;
        // Else one byte of input would be a whole kernel's worth of memory.
        if kernel.name.is_empty() || kernel.symbol.is_empty() {
            return Err(malformed("a kernel lacks its name or its symbol"));
        }
        let size = within(limit::KERNARG_BYTES, kernel.kernarg_size.into(), "bytes of kernel arguments")?;
        if kernel.arguments.iter().chain(&kernel.hidden_arguments).any(|argument| argument.range().end > size)
        {
            return Err(malformed(format_args!("an argument of {:?} lies outside its segment", kernel.name)));
        }
        Ok(kernel)
    }

    fn argument(&mut self) -> Result<Argument> {
        let (mut name, mut offset, mut size, mut kind) = (None, None, None, None);
        self.map(|reader, key| {
            match key {
                ".name" => name = Some(reader.string()?),
                ".offset" => offset = Some(reader.number()?),
                ".size" => size = Some(reader.number()?),
                ".value_kind" => kind = Some(ArgumentKind::named(reader.text()?)),
                _ => reader.skip()?,
            }
            Ok(())
        })?;
        match (offset, size, kind) {
            (Some(offset), Some(size), Some(kind)) => Ok(Argument { name, offset, size, kind }),
            _ => Err(malformed("a kernel argument lacks its offset, size or kind")),
        }
    }

    /// `value` must consume the value of the key that it is given.
    fn map(&mut self, mut value: impl FnMut(&mut Self, &'a str) -> Result<()>) -> Result<()> {
        (0..decode::read_map_len(&mut self.0).map_err(expected("a map"))?).try_for_each(|_| {
            let key = self.text()?;
            value(self, key)
        })
    }

    fn array(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..decode::read_array_len(&mut self.0).map_err(expected("an array"))?)
            .try_for_each(|_| element(self))
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.0.split_off(..size).ok_or(FormatError::Truncated("the metadata"))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let size = decode::read_str_len(&mut self.0).map_err(expected("a string"))?;
        self.take(size as usize)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(expected("a UTF-8 string"))
    }

    fn string(&mut self) -> Result<String> {
        owned_text(self.bytes()?)
    }

    fn number(&mut self) -> Result<u32> {
        decode::read_int(&mut self.0).map_err(expected("a 32-bit number"))
    }

    /// LLVM writes some flags as booleans and some as numbers.
    fn flag(&mut self) -> Result<bool> {
        match self.0.first().copied().map(Marker::from_u8) {
            Some(Marker::True | Marker::False) => decode::read_bool(&mut self.0).map_err(expected("a flag")),
            _ => Ok(self.number()? != 0),
        }
    }

    /// Counts values instead of recursing, so no depth of nesting can exhaust the stack.
    fn skip(&mut self) -> Result<()> {
        use Marker::*;
        let mut values = 1_u64;
        while values > 0 {
            values -= 1;
            let size = match Marker::from_u8(self.take(1)?[0]) {
                FixPos(_) | FixNeg(_) | Null | True | False => 0,
                U8 | I8 => 1,
                U16 | I16 => 2,
                U32 | I32 | F32 => 4,
                U64 | I64 | F64 => 8,
                marker @ (FixArray(_) | Array16 | Array32 | FixMap(_) | Map16 | Map32) => {
                    let per_row = if matches!(marker, FixMap(_) | Map16 | Map32) { 2 } else { 1 };
                    values = values.saturating_add(per_row * self.length(marker)?);
                    0
                }
                marker => self.length(marker)?,
            };
            self.take(size as usize)?;
        }
        Ok(())
    }

    /// Of the string, array or map that `marker` opens.
    fn length(&mut self, marker: Marker) -> Result<u64> {
        use Marker::*;
        let width = match marker {
            FixStr(length) | FixArray(length) | FixMap(length) => return Ok(length.into()),
            Str8 | Bin8 => 1,
            Str16 | Bin16 | Array16 | Map16 => 2,
            Str32 | Bin32 | Array32 | Map32 => 4,
            _ => return Err(malformed("the metadata holds an extension type")),
        };
        Ok(self.take(width)?.iter().fold(0, |length, &byte| length << 8 | u64::from(byte)))
    }
}
