//! The exports of liblazyhip.so that are measured, and owners for what they create.

use std::ffi::{CStr, c_char, c_int};
use std::marker::PhantomData;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lazyhip::internal::{Dim3, FatBinaryWrapper};

/// A stream, a graph, a buffer or an address.
pub type Handle = u64;
pub const NULL_STREAM: Handle = 0;

/// `lazyhip_place`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: Handle,
    pub offset: usize,
}

/// `hipMemcpyKind`.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum Direction {
    ToDevice = 1,
    ToHost = 2,
    WithinDevice = 3,
}

macro_rules! exports {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
            opened: libloading::Library,
        }

        impl Library {
            fn resolve(opened: libloading::Library) -> Result<Self> {
                // SAFETY: each declaration is the signature in HIP's header or lazyhip's.
                Ok(unsafe { Self { $($name: *opened.get(stringify!($name))?,)* opened } })
            }
        }
    };
}

exports! {
    __hipRegisterFatBinary(*const FatBinaryWrapper) -> Handle;
    __hipRegisterFunction(Handle, u64, *const c_char, *const c_char, c_int, u64, u64, u64, u64, u64);
    __hipUnregisterFatBinary(Handle);
    hipDeviceSynchronize() -> c_int;
    hipExtLaunchKernel(u64, Dim3, Dim3, *const *const u64, usize, Handle, Handle, Handle, c_int) -> c_int;
    hipFree(Handle) -> c_int;
    hipGetErrorName(c_int) -> *const c_char;
    hipGraphDestroy(Handle) -> c_int;
    hipGraphExecDestroy(Handle) -> c_int;
    hipGraphInstantiate(*mut Handle, Handle, u64, u64, usize) -> c_int;
    hipGraphLaunch(Handle, Handle) -> c_int;
    hipHostFree(Handle) -> c_int;
    hipHostMalloc(*mut Handle, usize, u32) -> c_int;
    hipLaunchKernel(u64, Dim3, Dim3, *const *const u64, usize, Handle) -> c_int;
    hipMalloc(*mut Handle, usize) -> c_int;
    hipMemcpy(Handle, Handle, usize, Direction) -> c_int;
    hipSetDevice(c_int) -> c_int;
    hipStreamBeginCapture(Handle, c_int) -> c_int;
    hipStreamCreate(*mut Handle) -> c_int;
    hipStreamDestroy(Handle) -> c_int;
    hipStreamEndCapture(Handle, *mut Handle) -> c_int;
    hipStreamSynchronize(Handle) -> c_int;
    lazyhip_add_on_device(Place, Place, Place, usize) -> c_int;
    lazyhip_buffer_create(usize, *mut Handle) -> c_int;
    lazyhip_buffer_destroy(Handle) -> c_int;
    lazyhip_buffer_read(Place, *mut f32, usize) -> c_int;
    lazyhip_buffer_write(Place, *const f32, usize) -> c_int;
    lazyhip_last_error() -> *const c_char;
    lazyhip_sum_on_device(Place, usize, *mut u64) -> c_int;
}

/// Calls an export that returns a status. It belongs in an `unsafe` block.
macro_rules! call {
    ($library:ident.$function:ident($($argument:expr),*)) => {
        $library.check(stringify!($function), ($library.$function)($($argument),*))
    };
}

pub(super) use call;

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
    pub fn open() -> Result<Self> {
        Ok(Self::open_timed(&Self::path()?)?.0)
    }

    pub fn path() -> Result<std::path::PathBuf> {
        lazyhip_embed::library_path().context("cannot provide liblazyhip.so")
    }

    /// Also gives the time that `dlopen` took.
    pub fn open_timed(path: &Path) -> Result<(Self, Duration)> {
        let began = Instant::now();
        // SAFETY: loading lazyhip starts nothing.
        let opened = unsafe { libloading::Library::new(path) }?;
        let time = began.elapsed();
        Ok((Self::resolve(opened)?, time))
    }

    pub fn close(self) -> Result<()> {
        Ok(self.opened.close()?)
    }

    pub fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: both give terminated text, whatever the status.
        let reason = unsafe {
            let is_hip = function.starts_with("hip");
            CStr::from_ptr(if is_hip { (self.hipGetErrorName)(status) } else { (self.lazyhip_last_error)() })
        };
        bail!("{function}: {}", reason.to_string_lossy())
    }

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
