//! The types that HIP's arguments arrive as.
//!
//! Only C can make these pointers, by calling an export, and with that call it promises that each is null
//! or valid as HIP documents it. That is why their methods are safe. Each of them refuses null.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lazyhip_core::Result;
use lazyhip_core::internal::{Status, is_unreadable};

/// An address that is not dereferenced here.
pub type Pointer = u64;

/// A struct of `N` words, passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Words<const N: usize>(pub [u64; N]);

pub fn require(holds: bool, message: &'static str) -> Result<()> {
    Status::InvalidValue.unless(holds, message)
}

/// For the flags that HIP reserves for later.
pub fn no_flags(flags: u32) -> Result<()> {
    require(flags == 0, "the flags must be 0")
}

fn refuse_null(is_null: bool) -> Result<()> {
    require(!is_null, "a pointer is null")
}

/// Catches most counts that were never initialised, or that went below zero.
fn refuse_impossible_array<T>(start: *const T, count: u64) -> Result<()> {
    const MAX_ELEMENTS: u64 = 1 << 24;
    const TRUSTED_BYTES: u64 = 4096;
    require(count <= MAX_ELEMENTS, "an array has more than 2^24 elements")?;
    let bytes = count * size_of::<T>() as u64;
    require(
        bytes <= TRUSTED_BYTES || !is_unreadable(start as u64, bytes),
        "an array runs into unmapped memory",
    )
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    /// # Safety
    /// C gave this address, inside a struct, as a pointer to `T`.
    pub unsafe fn nested(address: Pointer) -> Self {
        Self(address as *const T)
    }

    pub fn address(self) -> Pointer {
        self.0 as Pointer
    }

    pub fn get(self) -> Result<T> {
        refuse_null(self.0.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// An empty array may be null.
    pub fn array(self, count: u64) -> Result<Vec<T>> {
        refuse_null(self.0.is_null() && count > 0)?;
        refuse_impossible_array(self.0, count)?;
        let mut array = Vec::new();
        array
            .try_reserve_exact(count as usize)
            .map_err(|_| Status::OutOfMemory.because("no room to copy an array"))?;
        // SAFETY: see the module's comment.
        array.extend((0..count as usize).map(|index| unsafe { self.0.add(index).read_unaligned() }));
        Ok(array)
    }
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub const NONE: Self = Self(std::ptr::null_mut());

    /// # Safety
    /// C gave this address, inside a struct, as that of a `T` to be written.
    pub unsafe fn nested(address: Pointer) -> Self {
        Self(address as *mut T)
    }

    pub fn address(self) -> Pointer {
        self.0 as Pointer
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a `void *` whose type another argument gives.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    /// For a pointer that is read as well as written.
    pub fn get(self) -> Result<T> {
        In(self.0).get()
    }

    pub fn set(self, value: T) -> Result<()> {
        self.set_all(&[value])
    }

    pub fn set_all(self, values: &[T]) -> Result<()> {
        refuse_null(self.is_null())?;
        // SAFETY: see the module's comment.
        unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    /// Makes the value only if there is somewhere to put it, so that nothing is created and then lost.
    pub fn set_with(self, make: impl FnOnce() -> Result<T>) -> Result<()> {
        refuse_null(self.is_null())?;
        self.set(make()?)
    }

    /// As `set_with`, but a failure leaves the null handle or pointer, as programs expect.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result<()>
    where
        T: Default,
    {
        self.set(T::default())?;
        self.set(make()?)
    }

    /// For a result that the program may do without.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<c_char> {
    /// Fills `len` characters with as much of `text` as fits, and says whether that was all of it.
    pub fn set_text(self, len: i32, text: &str) -> Result<bool> {
        require(len > 0, "the length is not positive")?;
        let mut array = vec![0; (len as usize).min(text.len() + 1)];
        crate::copy_text(text, &mut array);
        self.set_all(&array).map(|()| array.len() > text.len())
    }
}

/// HIP's way of listing: null arrays ask for the count. Otherwise the count says how much room there
/// is, comes back as how much was used, and the rest is cleared.
pub fn list<const N: usize>(arrays: [Out<u64>; N], count: Out<u64>, items: [Vec<u64>; N]) -> Result<()> {
    let (room, len) = (count.get()?, items[0].len() as u64);
    if arrays.iter().all(|array| array.is_null()) {
        return count.set(len);
    }
    refuse_null(arrays.iter().any(|array| array.is_null()))?;
    arrays.iter().try_for_each(|array| refuse_impossible_array(array.0, room))?;
    for (array, items) in arrays.into_iter().zip(items) {
        for (index, item) in items.into_iter().chain(std::iter::repeat(0)).take(room as usize).enumerate() {
            Out(array.0.wrapping_add(index)).set(item)?;
        }
    }
    count.set(room.min(len))
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    /// The text must outlive the program's use of it.
    pub fn of(text: &CStr) -> Self {
        Self(text.as_ptr())
    }

    pub fn address(self) -> Pointer {
        self.0 as Pointer
    }

    fn bytes(&self) -> Result<&[u8]> {
        refuse_null(self.0.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Result<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    pub fn path(&self) -> Result<&Path> {
        self.bytes().map(|bytes| Path::new(OsStr::from_bytes(bytes)))
    }
}
