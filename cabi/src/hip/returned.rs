//! What a HIP function returns to C, and the thread's last error that it leaves behind.

use std::cell::Cell;

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::Abi;

use super::argument::{Pointer, Text};

pub trait Returned {
    /// What its body gives.
    type Value;
    fn succeed(value: Self::Value) -> Self;
    fn fail(code: i32) -> Self;
}

/// `hipError_t`, noted as the thread's last error on the way out.
#[repr(transparent)]
pub struct Code(pub i32);

thread_local! {
    /// The status of this thread's latest call, and the latest failure that has not been read.
    static LAST: Cell<(i32, i32)> = const { Cell::new((0, 0)) };
}

impl Returned for Code {
    type Value = ();

    fn succeed((): ()) -> Self {
        LAST.set((0, LAST.get().1));
        Self(0)
    }

    fn fail(code: i32) -> Self {
        LAST.set((code, if is_failure(code) { code } else { LAST.get().1 }));
        Self(code)
    }
}

/// A [`Code`] whose body may give any status, such as one that AMD's runtime has returned to it.
#[repr(transparent)]
pub struct Relayed(pub Code);

impl Returned for Relayed {
    type Value = i32;

    fn succeed(code: i32) -> Self {
        Self::fail(code)
    }

    fn fail(code: i32) -> Self {
        Self(Code::fail(code))
    }
}

/// `hipErrorNotReady` is a normal answer to a query, and is not recorded as a failure.
pub fn is_failure(code: i32) -> bool {
    code != 0 && code != Status::NotReady.hip_code()
}

pub fn last_error(clear: bool) -> Result<i32> {
    let (latest, unread) = if clear { LAST.take() } else { LAST.get() };
    Ok(if latest == unread || Abi::of_process()?.success_hides_failure() { latest } else { unread })
}

pub fn take_latest_status() -> i32 {
    LAST.replace((0, LAST.get().1)).0
}

macro_rules! returned_as_is {
    ($($type:ty => |$code:pat_param| $failure:expr;)*) => {$(
        impl Returned for $type {
            type Value = Self;

            fn succeed(value: Self) -> Self {
                value
            }

            fn fail($code: i32) -> Self {
                $failure
            }
        }
    )*};
}

returned_as_is! {
    () => |_| {};
    bool => |_| false;
    u16 => |_| 0;
    f32 => |_| 0.0;
    Pointer => |_| 0;
    Text => |_| Text::of(c"");
    i32 => |code| code;
}
