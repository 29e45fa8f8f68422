//! Owners for what the library creates.

use std::ffi::c_int;
use std::marker::PhantomData;

use anyhow::Result;

use crate::library::{Direction, Handle, Library, call};

/// Something that the library created, released when this is dropped.
pub struct Owned<'a> {
    pub handle: Handle,
    release: unsafe extern "C" fn(Handle) -> c_int,
    library: PhantomData<&'a Library>,
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the library is still open, and this is the function that releases such a handle.
        unsafe { (self.release)(self.handle) };
    }
}

/// Device memory of so many `T`, which is a plain number.
pub struct Array<'a, T> {
    library: &'a Library,
    memory: Owned<'a>,
    len: usize,
    element: PhantomData<T>,
}

impl Library {
    /// Takes the handle that `create` stores.
    ///
    /// # Safety
    /// `release` is the function that releases it.
    pub unsafe fn own(
        &self,
        release: unsafe extern "C" fn(Handle) -> c_int,
        create: impl FnOnce(*mut Handle) -> Result<()>,
    ) -> Result<Owned<'_>> {
        let mut handle = 0;
        create(&mut handle).map(|()| Owned { handle, release, library: PhantomData })
    }

    pub fn use_device(&self, index: i32) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { call!(self.hipSetDevice(index)) }
    }

    pub fn stream(&self) -> Result<Owned<'_>> {
        // SAFETY: the pointer is writable, and the two functions are a pair.
        unsafe { self.own(self.hipStreamDestroy, |stream| call!(self.hipStreamCreate(stream))) }
    }

    pub fn wait_for(&self, stream: Handle) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { call!(self.hipStreamSynchronize(stream)) }
    }

    pub fn array_of<T: Copy>(&self, values: &[T]) -> Result<Array<'_, T>> {
        // SAFETY: the pointer is writable, and the two functions are a pair.
        let memory =
            unsafe { self.own(self.hipFree, |out| call!(self.hipMalloc(out, size_of_val(values))))? };
        let array = Array { library: self, memory, len: values.len(), element: PhantomData };
        array.write(values).map(|()| array)
    }
}

impl<T: Copy> Array<'_, T> {
    pub fn address_of(&self, index: usize) -> u64 {
        assert!(index < self.len);
        self.memory.handle + (index * size_of::<T>()) as u64
    }

    pub fn write(&self, values: &[T]) -> Result<()> {
        // SAFETY: the address and the length are a slice's.
        unsafe { self.copy(self.memory.handle, values.as_ptr() as u64, values.len(), Direction::ToDevice) }
    }

    pub fn read_into(&self, values: &mut [T]) -> Result<()> {
        // SAFETY: the address and the length are a slice's.
        unsafe { self.copy(values.as_mut_ptr() as u64, self.memory.handle, values.len(), Direction::ToHost) }
    }

    pub fn copy_from(&self, other: &Self) -> Result<()> {
        // SAFETY: the address and the length are an array's.
        unsafe { self.copy(self.memory.handle, other.memory.handle, other.len, Direction::WithinDevice) }
    }

    /// Returns when the copy is done, which `hipMemcpy` alone does not promise.
    ///
    /// # Safety
    /// One address is this array's, and the other has `len` elements.
    unsafe fn copy(&self, to: u64, from: u64, len: usize, direction: Direction) -> Result<()> {
        assert_eq!(len, self.len);
        let library = self.library;
        // SAFETY: passed on to the caller.
        unsafe {
            call!(library.hipMemcpy(to, from, len * size_of::<T>(), direction))?;
            call!(library.hipDeviceSynchronize())
        }
    }
}
