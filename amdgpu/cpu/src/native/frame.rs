//! The border between native code and Rust: a thread's working memory, the way in, and the two functions that it calls.
//!
//! A trace is called with [`SCALARS`], [`VECTORS`] and [`FRAME`] set, and may change any other register but the stack
//! pointer. It returns the block that the wave has come to, in `rax`.

use std::any::Any;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use crate::arithmetic::lanewise::{RowLoop, SOURCES, Work};
use crate::context::Context;
use crate::pages::Pages;
use crate::program::CompiledBlock;
use crate::vectors::Rows;
use crate::wave_group::{Row, SUBWAVES, ScalarRow};

/// The numbers of the registers that point to the wave's first scalar, to its first row, and to the frame.
pub const SCALARS: u8 = 14;
pub const VECTORS: u8 = 15;
pub const FRAME: u8 = 13;

/// Room for twice the registers that a wave of 64 can have.
pub const VECTOR_SPILL_BYTES: usize = 256 << 10;
pub const SCALAR_SPILLS: usize = 1024;
/// The most checks of a global address in all of a kernel's traces.
pub const MAX_SITES: usize = 1 << 13;
/// Sites share this many places for their last addresses.
pub const PREDICTIONS: usize = 128;
/// A function's results come after the rows of its sources.
pub const FIRST_RESULT_ROW: usize = 2 * SOURCES;
/// A wave's lanes.
pub type WaveRow = [Row; 2];

/// All zeros is a value.
#[repr(C, align(128))]
pub struct Frame {
    /// The operations that the wave may still run.
    pub fuel: i32,
    /// The number of a guard that has failed, plus one.
    pub failed_guard: u32,
    /// Not zero once a lane has stored to memory that others can see.
    pub has_stored: u32,
    /// Not zero if the launch writes too little for any store to bypass the cache.
    pub is_launch_small: u64,
    pub shared: u64,
    pub shared_bytes: u64,
    /// The wave's row of the first word.
    pub private: *mut Row,
    pub private_bytes: u64,
    /// The wave's row of `last_addresses`.
    pub history: *mut [u64; PREDICTIONS],
    /// The thread's [`Context`].
    pub context: *mut (),
    /// A panic cannot unwind through native code, so it waits here.
    pub panic: Option<Box<dyn Any + Send>>,
    /// They come early, where the first hundred have short addresses.
    pub vector_spills: [Row; VECTOR_SPILL_BYTES / size_of::<Row>()],
    pub scalar_spills: [u64; SCALAR_SPILLS],
    /// For each subwave, where each instruction that is prefetched last went.
    pub last_addresses: [[u64; PREDICTIONS]; SUBWAVES],
    pub rows: [WaveRow; FIRST_RESULT_ROW + 2],
    pub work: Work,
    /// For each site, the first address that is known to be good there, and the first above it that is not.
    pub ranges: [[i64; 2]; MAX_SITES],
}

macro_rules! field {
    ($($path:tt)*) => { std::mem::offset_of!($crate::native::frame::Frame, $($path)*) as i32 };
}
pub(super) use field;

pub const fn row_at(row: usize) -> i32 {
    (offset_of!(Frame, rows) + row * size_of::<WaveRow>()) as i32
}

pub const fn range_at(site: u16) -> i32 {
    (offset_of!(Frame, ranges) + site as usize * size_of::<[i64; 2]>()) as i32
}

/// What a site touches, counted from its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Footprint {
    pub first: i32,
    pub end: i32,
    pub site: u16,
    pub writes: bool,
}

impl Footprint {
    /// As it lies in memory.
    pub fn words(self) -> [u32; 3] {
        [self.first as u32, self.end as u32, u32::from(self.site) | u32::from(self.writes) << 16]
    }
}

/// A frame, of which only the pages that are used take memory.
pub struct FramePages(Pages);

impl FramePages {
    pub fn new() -> Option<Self> {
        let mut pages = Self(Pages::sparse(size_of::<Frame>())?);
        let frame = pages.get();
        // SAFETY: the pages hold a frame, and nothing else refers to it yet.
        unsafe {
            let first = (&raw mut (*frame).rows).cast::<WaveRow>();
            let rows = |row: usize| Rows::from_first(first.add(row).cast());
            (*frame).work.sources = std::array::from_fn(rows);
            (*frame).work.results = [rows(FIRST_RESULT_ROW), rows(FIRST_RESULT_ROW + 1)];
        }
        Some(pages)
    }

    /// Native code and the frame's own `work` point into it too, so there is never a reference to all of it.
    pub fn get(&mut self) -> *mut Frame {
        self.0.start().as_ptr().cast()
    }
}

/// # Safety
///
/// The frame is in use by this thread alone.
unsafe fn caught<T>(frame: *mut Frame, work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the caller's promise. With no fuel, the wave stops at its next exit.
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|panic| unsafe { ((*frame).panic, (*frame).fuel) = (Some(panic), -1) })
        .ok()
}

/// # Safety
///
/// As for [`caught`]. `function` is the address of a [`RowLoop`] for this machine.
pub unsafe extern "C" fn apply_row_loop(frame: *mut Frame, function: usize) {
    // SAFETY: the caller's promise, and the work has rows for all sources and results.
    unsafe { caught(frame, || std::mem::transmute::<usize, RowLoop>(function)(&mut (*frame).work)) };
}

/// Says whether the kernel may touch a site's bytes at this address. If so, it gives the site its range.
///
/// # Safety
///
/// As for [`caught`]. The frame has the thread's context.
#[cfg(target_arch = "x86_64")]
unsafe extern "C" fn locate(frame: *mut Frame, address: u64, footprint: &Footprint) -> bool {
    let Footprint { first, end, site, writes } = *footprint;
    let find = || {
        // SAFETY: the caller's promise.
        let (context, range) =
            unsafe { (&mut *(*frame).context.cast::<Context>(), &mut (*frame).ranges[usize::from(site)]) };
        let region = context.region(
            site as u8,
            address.wrapping_add_signed(first.into()),
            (end - first) as u64,
            writes,
        )?;
        if *range == [0; 2] {
            context.native.note_located(site);
        }
        *range = [region.start as i64 - i64::from(first), region.end as i64 - i64::from(end) + 1];
        Some(())
    };
    // SAFETY: the caller's promise.
    unsafe { caught(frame, find) }.flatten().is_some()
}

/// Declares a function that calls [`locate`] for the address in `rax` and the footprint that `rdx` points to. It answers
/// in `al`, and changes no register that a trace can keep a value in.
macro_rules! locator {
    ($name:ident, $register:literal, $numbers:literal, $masks:literal) => {
        #[cfg(target_arch = "x86_64")]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                ".irp r, rsi, rdi, r8, r9, r10, r11", "push \\r", ".endr",
                "sub rsp, 2120",
                concat!(".irp n, ", $numbers), concat!("vmovups [rsp + 64 * \\n], ", $register, "\\n"), ".endr",
                concat!(".rept ", $masks), ".irp n, 0,1,2,3,4,5,6,7", "kmovw [rsp + 2048 + 8 * \\n], k\\n", ".endr", ".endr",
                "vzeroupper",
                "mov rdi, r13",
                "mov rsi, rax",
                "call {locate}",
                concat!(".rept ", $masks), ".irp n, 0,1,2,3,4,5,6,7", "kmovw k\\n, [rsp + 2048 + 8 * \\n]", ".endr", ".endr",
                concat!(".irp n, ", $numbers), concat!("vmovups ", $register, "\\n, [rsp + 64 * \\n]"), ".endr",
                "add rsp, 2120",
                ".irp r, r11, r10, r9, r8, rdi, rsi", "pop \\r", ".endr",
                "ret",
                locate = sym locate,
            )
        }

        #[cfg(not(target_arch = "x86_64"))]
        pub unsafe extern "C" fn $name() {
            unreachable!("only x86 has native code")
        }
    };
}

locator!(locate_avx2, "ymm", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", "0");
locator!(
    locate_avx512,
    "zmm",
    "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "1"
);

/// Stands for the trace of a block that has none.
#[unsafe(naked)]
pub unsafe extern "C" fn return_to_interpreter() {
    std::arch::naked_asm!("ret")
}

/// Runs a wave from `block` until it comes to one that the interpreter has to take, or has no fuel left.
///
/// # Safety
///
/// `entry` is the block's. The pointers are to a wave at that block whose vector registers all have rows, and the frame
/// has that wave's memory and the thread's context.
#[inline(always)]
pub unsafe fn enter(
    entry: *mut u8,
    block: NonNull<CompiledBlock>,
    scalars: *mut ScalarRow,
    vectors: *mut Row,
    frame: *mut Frame,
) -> NonNull<CompiledBlock> {
    let mut block = block.as_ptr();
    // SAFETY: the caller's promise. The third push gives the trace a stack that is aligned for its own calls.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(
            "push rbx", "push rbp", "push rbp", "call rcx", "pop rbp", "pop rbp", "pop rbx",
            in("rcx") entry,
            inout("rax") block,
            in("r13") frame,
            in("r14") scalars,
            in("r15") vectors,
            out("r12") _,
            clobber_abi("C"),
        )
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (entry, &mut block, scalars, vectors, frame);
    // SAFETY: every exit gives a block.
    unsafe { NonNull::new_unchecked(block) }
}
