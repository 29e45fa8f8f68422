//! A small stand-in for a runtime: buffers, launches and worker threads.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lazyhip_cpu::check::Checker;
use lazyhip_cpu::{
    AddressSpace, Dispatch, Fault, Kernel, Launch, Module, NativeMode, SimdLevel, SliceOutcome,
    set_native_mode, set_simd_level,
};
use lazyhip_isa::WaveSize;
use lazyhip_object::code_object::CodeObject;

pub const EMBEDDED: &[u8] = include_bytes!("../../../kernels/prebuilt/gfx1030.co");

/// Every way that this processor has to run a kernel: the interpreter at each level, the baseline first, and then
/// native code.
pub fn devices() -> impl Iterator<Item = Device> + Clone {
    let all = [SimdLevel::Baseline, SimdLevel::Avx2, SimdLevel::Avx512];
    let levels = all.into_iter().filter(|&level| level <= SimdLevel::available());
    let interpreted = levels.clone().map(|level| (level, NativeMode::Never));
    let native = levels.skip(1).map(|level| (level, NativeMode::Always));
    interpreted.chain(native).map(|(level, native)| Device { native, ..Device::new(level) })
}

pub struct Device {
    pub space: Arc<AddressSpace>,
    pub level: SimdLevel,
    pub native: NativeMode,
    /// That of the kernels that [`Self::kernel_of`] makes.
    pub wave_size: WaveSize,
}

/// Words that kernels may touch for as long as this lives.
pub struct Buffer {
    words: *mut [u32],
    /// How many more come after those that kernels may touch.
    margin: usize,
    space: Arc<AddressSpace>,
}

impl Device {
    pub fn new(level: SimdLevel) -> Self {
        Self {
            space: AddressSpace::new(true),
            level,
            native: NativeMode::WhenHot,
            wave_size: WaveSize::Wave32,
        }
    }

    pub fn best() -> Self {
        Self::new(SimdLevel::available())
    }

    pub fn checked() -> Self {
        Self { space: AddressSpace::checked(Checker::new()), ..Self::best() }
    }

    /// How often a test has to launch a kernel. The wave that is recorded is interpreted, and so is one that fails a
    /// guard, so it takes several launches for every wave to have run natively.
    pub fn launches(&self) -> usize {
        if self.native == NativeMode::Always { 4 } else { 1 }
    }

    pub fn buffer(&self, words: impl IntoIterator<Item = u32>) -> Buffer {
        self.buffer_with_margin(words, 0)
    }

    /// An access that strays into the margin cannot land in another buffer. [`Buffer::words`] has the margin too.
    pub fn buffer_with_margin(&self, words: impl IntoIterator<Item = u32>, margin: usize) -> Buffer {
        let words = Box::into_raw(words.into_iter().chain(std::iter::repeat_n(0, margin)).collect());
        let buffer = Buffer { words, margin, space: self.space.clone() };
        // SAFETY: the buffer removes the words before it frees them.
        unsafe { self.space.insert(buffer.address(), buffer.bytes()) };
        buffer
    }

    pub fn zeros(&self, words: usize) -> Buffer {
        self.buffer(std::iter::repeat_n(0, words))
    }

    pub fn module(&self, object: &[u8]) -> Arc<Module> {
        Module::load(Arc::new(CodeObject::parse(object.to_vec()).unwrap()), &self.space).unwrap()
    }

    pub fn kernel(&self, object: &[u8], name: &str) -> Arc<Kernel> {
        // The settings are the process's, and tests run side by side.
        static LEVEL: Mutex<()> = Mutex::new(());
        let module = self.module(object);
        let _guard = LEVEL.lock();
        set_simd_level(self.level);
        set_native_mode(self.native);
        module.kernel(name).unwrap()
    }

    /// A kernel made of this machine code, in the place of an embedded one. It starts with the private
    /// resource in `s[0:3]`, six 8-byte arguments at `s[4:5]`, its block in `s6` to `s8` and its thread in
    /// `v0` to `v2`. It has 64 vector registers, 4096 bytes of shared memory and 256 of private memory.
    pub fn kernel_of(&self, code: &[u8]) -> Arc<Kernel> {
        let object = CodeObject::parse(EMBEDDED.to_vec()).unwrap();
        let kernel = object.kernel("lazyhip_add").unwrap();
        let position =
            |address| object.bytes().element_offset(&object.bytes_from(address).unwrap()[0]).unwrap();
        assert!(code.len() <= object.code_from(kernel.entry).unwrap().len());
        let mut bytes = EMBEDDED.to_vec();
        bytes[position(kernel.entry)..][..code.len()].copy_from_slice(code);
        let (rsrc1, properties) = match self.wave_size {
            WaveSize::Wave32 => (0x000f_0007, 0x409),
            WaveSize::Wave64 => (0x000f_000f, 0x009),
        };
        let fields: [(usize, u32); 5] = [(0, 4096), (4, 256), (48, rsrc1), (52, 0x138c), (56, properties)];
        for (at, field) in fields {
            bytes[position(kernel.descriptor_address) + at..][..4].copy_from_slice(&field.to_le_bytes());
        }
        // A symbol's size follows its address. Without one, the function does not end where the old one did.
        let extent =
            [kernel.entry, object.function_at(kernel.entry).unwrap().size].map(u64::to_le_bytes).concat();
        for at in (0..EMBEDDED.len()).step_by(8).filter(|&at| EMBEDDED[at..].starts_with(&extent)) {
            bytes[at + 8..][..8].fill(0);
        }
        self.kernel(&bytes, "lazyhip_add")
    }
}

impl Buffer {
    pub fn address(&self) -> u64 {
        self.words.expose_provenance() as u64
    }

    fn bytes(&self) -> u64 {
        4 * (self.words.len() - self.margin) as u64
    }

    /// On a checked device, from now on.
    pub fn count_as_unwritten(&self) {
        if let Some(checker) = self.space.checker() {
            checker.allocated(self.address(), self.bytes()).unwrap();
        }
    }

    /// No kernel may be running.
    pub fn words(&self) -> Vec<u32> {
        // SAFETY: the buffer owns them.
        unsafe { &*self.words }.to_vec()
    }

    pub fn set(&self, index: usize, word: u32) {
        assert!(index < self.words.len());
        // SAFETY: the buffer owns the word.
        unsafe { self.words.cast::<u32>().add(index).write_volatile(word) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.space.remove(self.address(), self.bytes());
        self.space.checker().into_iter().for_each(|checker| checker.freed(self.address()));
        // SAFETY: they came from a box, and no kernel can reach them now.
        drop(unsafe { Box::from_raw(self.words) });
    }
}

/// Where the first outcome that is unlike the baseline's differs from it. The outcomes are in the order of [`devices`].
pub fn disagreement(outcomes: &[Option<Vec<u32>>]) -> Option<String> {
    let (position, other) = outcomes.iter().enumerate().find(|(_, outcome)| **outcome != outcomes[0])?;
    let words = outcomes[0].iter().flatten().zip(other.iter().flatten()).enumerate();
    let first = words.into_iter().find(|(_, (expected, found))| expected != found);
    Some(format!("outcome {position} differs, at (word, (expected, found)) {first:x?}"))
}

/// A launch of `blocks` blocks of `threads`, whose arguments each take eight bytes.
pub fn launch(blocks: u32, threads: u32, arguments: &[u64]) -> Launch {
    Launch {
        work_items: [blocks * threads, 1, 1],
        block: [threads, 1, 1],
        dynamic_lds: 0,
        stack_limit: 0,
        cooperative: false,
        multi_grid: None,
        arguments: arguments.iter().flat_map(|argument| argument.to_le_bytes()).collect(),
    }
}

pub fn run(kernel: &Arc<Kernel>, launch: Launch) -> Result<(), Fault> {
    finish(&Dispatch::new(kernel.clone(), launch)?)
}

/// Steps on two threads, exactly one of which must be told the outcome.
#[expect(clippy::disallowed_methods, reason = "a test is never unloaded")]
pub fn finish(dispatch: &Dispatch) -> Result<(), Fault> {
    let started = Instant::now();
    let work = || loop {
        match dispatch.run_slice() {
            SliceOutcome::Finished(outcome) => return Some(outcome),
            SliceOutcome::Drained => return None,
            SliceOutcome::Worked | SliceOutcome::Spinning => {
                assert!(started.elapsed() < Duration::from_secs(120), "it hangs")
            }
        }
    };
    let outcomes = std::thread::scope(|scope| {
        let other = scope.spawn(work);
        [work(), other.join().unwrap()]
    });
    let [outcome] = outcomes.into_iter().flatten().collect::<Vec<_>>().try_into().unwrap();
    outcome
}
