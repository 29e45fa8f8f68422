//! The part of lazyhip.h that the scenarios use, reached through `dlsym`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::mem::MaybeUninit;

use lazyhip_program_support::functions;

pub const INVALID_ARGUMENT: c_int = 1;
pub const INVALID_HANDLE: c_int = 2;
pub const NO_BACKEND: c_int = 3;
pub const OUT_OF_MEMORY: c_int = 4;
pub const NOT_SUPPORTED: c_int = 5;
pub const DEVICE_ERROR: c_int = 6;
pub const FORKED: c_int = 7;
pub const WRONG_RESULT: c_int = 9;

pub const STATE_DORMANT: c_int = 0;
pub const STATE_STARTING: c_int = 1;
pub const STATE_READY: c_int = 2;
pub const STATE_FORKED: c_int = 4;

const CHOSEN: c_int = 1;
const PASSED_OVER: c_int = 2;

/// In the order of `lazyhip_backend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Amd,
    Nvidia,
    Cpu,
}

impl Backend {
    pub const ALL: [Self; 3] = [Self::Amd, Self::Nvidia, Self::Cpu];

    pub fn name(self) -> &'static str {
        ["amd", "nvidia", "cpu"][self as usize]
    }
}

/// A C character array.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<const N: usize>([u8; N]);

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&CStr::from_bytes_until_nul(&self.0).unwrap_or(c"(unterminated)").to_string_lossy())
    }
}

#[repr(C)]
pub struct Counters {
    pub starts: u64,
    pub modules_loaded: u64,
    pub startup_nanoseconds: u64,
    pub device_bytes: u64,
    pub state: c_int,
    pub started_by: Text<68>,
}

#[repr(C)]
pub struct Device {
    pub total_memory: u64,
    pub backend: c_int,
    pub multiprocessors: u32,
    pub cooperative_launch: u32,
    pub in_use: u32,
    pub name: Text<256>,
    pub target: Text<64>,
}

#[repr(C)]
struct Verdict {
    choice: c_int,
    reason: Text<2044>,
}

#[repr(C)]
pub struct Part {
    pub elements: u64,
    pub bytes: u64,
    pub nanoseconds: u64,
    pub threads: u32,
    pub blocks: u32,
    pub status: c_int,
    reserved: u32,
}

#[repr(C)]
pub struct Report {
    pub device: Device,
    pub add: Part,
    pub sums: [Part; 4],
    pub wanted_words: u64,
}

#[repr(C)]
struct Place {
    buffer: u64,
    offset: usize,
}

/// A status other than `LAZYHIP_OK`, and the last error's text.
#[derive(Debug)]
pub struct Refusal {
    pub status: c_int,
    pub name: String,
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.name, self.reason)
    }
}

impl std::error::Error for Refusal {}

type Result<T> = std::result::Result<T, Refusal>;

functions! {
    /// One loaded copy of lazyhip.
    Api {
        fn lazyhip_add(*const f32, *const f32, *mut f32, usize) -> c_int;
        fn lazyhip_buffer_create(usize, *mut u64) -> c_int;
        fn lazyhip_buffer_destroy(u64) -> c_int;
        fn lazyhip_buffer_write(Place, *const c_void, usize) -> c_int;
        fn lazyhip_device_count(*mut u32) -> c_int;
        fn lazyhip_get_counters(*mut Counters, usize) -> c_int;
        fn lazyhip_get_device(u32, *mut Device, usize) -> c_int;
        fn lazyhip_get_verdict(c_int, *mut Verdict, usize) -> c_int;
        fn lazyhip_last_error() -> *const c_char;
        fn lazyhip_last_report(*mut Report, usize) -> c_int;
        fn lazyhip_self_test(u64) -> c_int;
        fn lazyhip_shutdown() -> c_int;
        fn lazyhip_status_name(c_int) -> *const c_char;
        fn lazyhip_sum(*const u32, usize, *mut u64) -> c_int;
        fn lazyhip_sum_on_device(Place, usize, *mut u64) -> c_int;
        fn lazyhip_warm_up() -> c_int;
    }
}

impl Api {
    pub fn last_error(&self) -> String {
        // SAFETY: the text is terminated, and lasts until this thread's next failure.
        unsafe { CStr::from_ptr((self.lazyhip_last_error)()) }.to_string_lossy().into_owned()
    }

    pub fn status_name(&self, status: c_int) -> String {
        // SAFETY: any number gives a terminated text.
        unsafe { CStr::from_ptr((self.lazyhip_status_name)(status)) }.to_string_lossy().into_owned()
    }

    fn check(&self, status: c_int) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Refusal { status, name: self.status_name(status), reason: self.last_error() }),
        }
    }

    /// `T` is one of the header's types, all of which may be zero.
    fn fetch<T>(&self, call: impl FnOnce(*mut T) -> c_int) -> Result<T> {
        let mut value = MaybeUninit::zeroed();
        // SAFETY: such a type is valid whatever the library has written.
        self.check(call(value.as_mut_ptr())).map(|()| unsafe { value.assume_init() })
    }

    pub fn counters(&self) -> Result<Counters> {
        // SAFETY: the size is the struct's.
        self.fetch(|out| unsafe { (self.lazyhip_get_counters)(out, size_of::<Counters>()) })
    }

    fn verdict(&self, backend: Backend) -> Result<Verdict> {
        // SAFETY: the size is the struct's.
        self.fetch(|out| unsafe { (self.lazyhip_get_verdict)(backend as c_int, out, size_of::<Verdict>()) })
    }

    /// The backend that the latest start chose.
    pub fn backend(&self) -> Option<Backend> {
        Backend::ALL
            .into_iter()
            .find(|&backend| self.verdict(backend).is_ok_and(|verdict| verdict.choice == CHOSEN))
    }

    pub fn why_passed_over(&self, backend: Backend) -> Option<String> {
        self.verdict(backend)
            .ok()
            .filter(|verdict| verdict.choice == PASSED_OVER)
            .map(|verdict| verdict.reason.to_string())
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the pointer is writable.
        let count = self.fetch(|out| unsafe { (self.lazyhip_device_count)(out) })?;
        // SAFETY: the size is the struct's.
        let device =
            |index| self.fetch(|out| unsafe { (self.lazyhip_get_device)(index, out, size_of::<Device>()) });
        (0..count).map(device).collect()
    }

    pub fn last_report(&self) -> Result<Report> {
        // SAFETY: the size is the struct's.
        self.fetch(|out| unsafe { (self.lazyhip_last_report)(out, size_of::<Report>()) })
    }

    pub fn warm_up(&self) -> Result<()> {
        // SAFETY: takes no pointer.
        self.check(unsafe { (self.lazyhip_warm_up)() })
    }

    pub fn shutdown(&self) -> Result<()> {
        // SAFETY: takes no pointer.
        self.check(unsafe { (self.lazyhip_shutdown)() })
    }

    pub fn self_test(&self, words: u64) -> Result<()> {
        // SAFETY: takes no pointer.
        self.check(unsafe { (self.lazyhip_self_test)(words) })
    }

    pub fn add(&self, a: &[f32], b: &[f32]) -> Result<Vec<f32>> {
        let mut sums = vec![f32::NAN; a.len().min(b.len())];
        // SAFETY: no array is shorter than the count.
        self.check(unsafe { (self.lazyhip_add)(a.as_ptr(), b.as_ptr(), sums.as_mut_ptr(), sums.len()) })?;
        Ok(sums)
    }

    pub fn sum(&self, words: &[u32]) -> Result<u64> {
        // SAFETY: the pointer and length are a slice's.
        self.fetch(|out| unsafe { (self.lazyhip_sum)(words.as_ptr(), words.len(), out) })
    }

    /// A new buffer that holds `words`, `copies` times over.
    pub fn buffer_of(&self, words: &[u32], copies: usize) -> Result<u64> {
        let len = size_of_val(words);
        // SAFETY: the pointer is writable.
        let buffer = self.fetch(|out| unsafe { (self.lazyhip_buffer_create)(copies * len, out) })?;
        for copy in 0..copies {
            let place = Place { buffer, offset: copy * len };
            // SAFETY: the pointer and length are a slice's.
            self.check(unsafe { (self.lazyhip_buffer_write)(place, words.as_ptr().cast(), len) })?;
        }
        Ok(buffer)
    }

    pub fn sum_on_device(&self, buffer: u64, count: usize) -> Result<u64> {
        // SAFETY: the pointer is writable.
        self.fetch(|out| unsafe { (self.lazyhip_sum_on_device)(Place { buffer, offset: 0 }, count, out) })
    }

    pub fn destroy(&self, buffer: u64) -> Result<()> {
        // SAFETY: takes no pointer.
        self.check(unsafe { (self.lazyhip_buffer_destroy)(buffer) })
    }
}
