//! Arguments and results, as the observers' plain values.

use std::ffi::{CStr, c_void};

use lazyhip_core::internal::FatBinaryWrapper;
use lazyhip_core::internal::observe::{Argument, Value};

use crate::hip::argument::{In, Out, Text, Words};
use crate::hip::error_text::name_and_description;
use crate::hip::layout::{Dim3, Extent, Location, PitchedPtr};
use crate::hip::returned::{Code, Relayed};

pub trait Observable {
    fn value(&self) -> Value;
}

/// A row declares an address or a handle by these aliases of `u64`, and a trace prints it in hexadecimal.
pub const fn is_address_type(spelling: &str) -> bool {
    matches!(spelling.as_bytes(), b"Pointer" | b"Handle")
}

pub fn argument(name: &'static str, is_address: bool, given: impl Observable) -> Argument {
    let value = match given.value() {
        Value::Unsigned(address) if is_address => Value::Address(address),
        value => value,
    };
    Argument { name, value }
}

macro_rules! observable {
    ($({$($generics:tt)*} $type:ty => |$given:pat_param| $value:expr;)*) => {$(
        impl<$($generics)*> Observable for $type {
            #[inline]
            fn value(&self) -> Value {
                let $given = self;
                $value
            }
        }
    )*};
}

observable! {
    {} () => |()| Value::Nothing;
    {} bool => |&truth| Value::Unsigned(truth.into());
    {} u8 => |&number| Value::Unsigned(number.into());
    {} u16 => |&number| Value::Unsigned(number.into());
    {} u32 => |&number| Value::Unsigned(number.into());
    {} u64 => |&number| Value::Unsigned(number);
    {} i32 => |&number| Value::Signed(number.into());
    {} f32 => |&number| Value::Real(number);
    {} Dim3 => |sizes| Value::Triple(sizes.0.map(u64::from));
    {} Extent => |extent| Value::Triple([extent.width, extent.height, extent.depth]);
    {} PitchedPtr => |array| Value::Address(array.ptr);
    {} Location => |location| Value::Signed(location.id.into());
    {} Text => |text| Value::Text(text.address());
    {} *const FatBinaryWrapper => |&wrapper| Value::Address(wrapper as u64);
    {T: Copy} In<T> => |pointer| Value::Address(pointer.address());
    {T: Copy} Out<T> => |pointer| Value::Address(pointer.address());
    {const N: usize} Words<N> => |_| Value::Nothing;
    {} Option<unsafe extern "C" fn(*mut c_void)> => |function| Value::Address(function.map_or(0, |f| f as usize) as u64);
    {} Option<unsafe extern "C" fn(u64, i32, *mut c_void)> => |function| Value::Address(function.map_or(0, |f| f as usize) as u64);
    {} Relayed => |relayed| relayed.0.value();
    {} Code => |&Code(code)| Value::Status(code, status_name(code));
}

#[inline]
pub fn status_name(code: i32) -> &'static CStr {
    name_and_description(code).map_or(c"hipErrorUnknown", |(name, _)| name)
}
