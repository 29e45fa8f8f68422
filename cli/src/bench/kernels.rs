//! The embedded kernels, registered and launched as a HIP program's own are. The arguments follow kernels/kernels.hip.

use std::ffi::CStr;
use std::ptr;

use anyhow::{Result, ensure};
use lazyhip::internal::{Dim3, EMBEDDED_BUNDLE, FatBinaryWrapper};

use super::library::{Array, Handle, Library, call};

/// The launches of one round.
pub const BATCH: usize = 100;

static ADD: &CStr = c"lazyhip_add";
static SUM: &CStr = c"lazyhip_sum";

#[repr(C, align(4096))]
#[derive(Clone, Copy)]
struct Page([u8; 4096]);

pub struct Kernels<'a> {
    pub library: &'a Library,
    binary: Handle,
    /// On the heap: HIP 6.3 reopens by name the file that a bundle lies in.
    _image: (Vec<Page>, Box<FatBinaryWrapper>),
}

#[derive(Clone, Copy)]
pub enum Order {
    /// `hipLaunchKernel`.
    Plain,
    /// `hipExtLaunchKernel`, with or without `hipExtAnyOrderLaunch`.
    Extended { any_order: bool },
}

impl<'a> Kernels<'a> {
    /// Starts nothing.
    pub fn register(library: &'a Library) -> Result<Self> {
        let page_of = |bytes: &[u8]| {
            let mut page = Page([0; _]);
            page.0[..bytes.len()].copy_from_slice(bytes);
            page
        };
        let pages: Vec<_> = EMBEDDED_BUNDLE.chunks(size_of::<Page>()).map(page_of).collect();
        let bundle = pages.as_ptr() as u64;
        let wrapper =
            Box::new(FatBinaryWrapper { magic: FatBinaryWrapper::MAGIC, version: 1, bundle, unused: 0 });
        // SAFETY: the wrapper and the pages are kept until they are unregistered.
        let binary = unsafe { (library.__hipRegisterFatBinary)(&*wrapper) };
        ensure!(binary != 0, "__hipRegisterFatBinary refused the embedded kernels");
        for name in [ADD, SUM].map(CStr::as_ptr) {
            // SAFETY: the name is static. Its address serves as the kernel's key.
            unsafe { (library.__hipRegisterFunction)(binary, name as u64, name, name, -1, 0, 0, 0, 0, 0) };
        }
        Ok(Self { library, binary, _image: (pages, wrapper) })
    }

    /// Launches one block.
    ///
    /// # Safety
    /// The arguments are the kernel's, and its arrays outlive it.
    unsafe fn launch<const N: usize>(
        &self,
        kernel: &CStr,
        threads: u32,
        arguments: [u64; N],
        stream: Handle,
        order: Order,
    ) -> Result<()> {
        let pointers = arguments.each_ref().map(ptr::from_ref);
        let (library, key, pointers) = (self.library, kernel.as_ptr() as u64, pointers.as_ptr());
        let (grid, block) = (Dim3([1; 3]), Dim3([threads, 1, 1]));
        // SAFETY: passed on to the caller.
        unsafe {
            match order {
                Order::Plain => call!(library.hipLaunchKernel(key, grid, block, pointers, 0, stream)),
                Order::Extended { any_order } => {
                    call!(library.hipExtLaunchKernel(
                        key,
                        grid,
                        block,
                        pointers,
                        0,
                        stream,
                        0,
                        0,
                        any_order.into()
                    ))
                }
            }
        }
    }
}

impl Drop for Kernels<'_> {
    fn drop(&mut self) {
        // SAFETY: the binary is registered, and the library still open.
        unsafe { (self.library.__hipUnregisterFatBinary)(self.binary) };
    }
}

/// The least that a launch can do and leave a mark: one thread adds 1 to a count.
pub struct Counter<'a> {
    kernels: &'a Kernels<'a>,
    count_and_step: Array<'a, f32>,
}

impl<'a> Counter<'a> {
    pub fn new(kernels: &'a Kernels) -> Result<Self> {
        Ok(Self { kernels, count_and_step: kernels.library.array_of(&[0.0, 1.0])? })
    }

    pub fn launch(&self, stream: Handle) -> Result<()> {
        let [count, step] = [0, 1].map(|index| self.count_and_step.address_of(index));
        // SAFETY: adds one single float. Freeing the array waits for the device.
        unsafe { self.kernels.launch(ADD, 1, [count, step, count, 1, 0, 1], stream, Order::Plain) }
    }

    /// Checks that so many launches have run, one after another.
    pub fn expect(&self, launches: usize) -> Result<()> {
        let mut found = [0.0; 2];
        self.count_and_step.read_into(&mut found)?;
        ensure!(found[0] == launches as f32, "wrong result: {launches} launches counted to {}", found[0]);
        Ok(())
    }
}

/// A batch of launches that gain by overlapping: each keeps one wave busy with a sum of its own.
pub struct NarrowSums<'a> {
    kernels: &'a Kernels<'a>,
    words: Array<'a, u32>,
    /// For each launch its partial sum, its barrier's counter and its total.
    scratch: Array<'a, [u64; 3]>,
}

impl<'a> NarrowSums<'a> {
    const WORDS: u64 = 1 << 16;
    const THREADS: u32 = 32;

    pub fn new(kernels: &'a Kernels) -> Result<Self> {
        let words = kernels.library.array_of(&Vec::from_iter(0..Self::WORDS as u32))?;
        Ok(Self { kernels, words, scratch: kernels.library.array_of(&[[0; 3]; BATCH])? })
    }

    pub fn launch_all(&self, stream: Handle, order: Order) -> Result<()> {
        let (words, threads) = (self.words.address_of(0), Self::THREADS);
        (0..BATCH).try_for_each(|launch| {
            let [partial, counter, total] = [0, 8, 16].map(|offset| self.scratch.address_of(launch) + offset);
            let arguments = [words, 0, Self::WORDS / 4, 0, partial, counter, total, 1, threads.into()];
            // SAFETY: a grid of one block needs no cooperative launch. Freeing an array waits for the device.
            unsafe { self.kernels.launch(SUM, threads, arguments, stream, order) }
        })
    }

    pub fn expect_totals(&self) -> Result<()> {
        let mut scratch = [[0; 3]; BATCH];
        self.scratch.read_into(&mut scratch)?;
        let wrong = scratch.iter().filter(|[.., total]| *total != (0..Self::WORDS).sum::<u64>()).count();
        ensure!(wrong == 0, "wrong result: {wrong} of {BATCH} sums");
        Ok(())
    }
}
