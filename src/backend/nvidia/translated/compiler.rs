//! From PTX to a loaded kernel, by way of the cache or else of the driver's compiler.

use std::sync::Arc;

use super::cache::{Cache, Key};
use super::wait_notice::WaitNotice;
use crate::backend::nvidia::activity::Activity;
use crate::backend::nvidia::{jit, module};
use crate::config;
use crate::device::{Kernel, Properties};
use crate::error::{Result, Status};
use crate::os::{helpers, thread};

const THREADS_VARIABLE: &str = "LAZYHIP_COMPILE_THREADS";
/// A large kernel takes the compiler most of a gigabyte.
const MAX_DEFAULT_THREADS: usize = 8;
const THREAD_NAME: &std::ffi::CStr = c"lazyhip-compile";

pub struct Compiler {
    activity: Arc<Activity>,
    cache: Option<Cache>,
    /// The driver's version and the GPU's architecture, which with the PTX determine the compiled code.
    toolchain: String,
    /// Such as 90 for sm_90.
    pub architecture: u32,
    /// What the GPU gives a block, which may be more than the AMD GPU that it reports would.
    pub max_shared_bytes: u32,
    named_threads: Option<usize>,
    pub wait_notice: WaitNotice,
}

pub fn named_threads() -> Result<Option<usize>> {
    let parse = |text: String| {
        let count = text.parse().ok().filter(|count| (1..=256).contains(count));
        count.ok_or_else(|| config::refuse(THREADS_VARIABLE, &text, "a number from 1 to 256"))
    };
    config::words(THREADS_VARIABLE).map(parse).transpose()
}

impl Compiler {
    pub fn new(activity: &Arc<Activity>, properties: &Properties, max_shared_bytes: u32) -> Result<Self> {
        let mut version = 0;
        // SAFETY: the only pointer is to a local.
        activity.context.enter(|driver| unsafe { driver.cuDriverGetVersion(&mut version) })?;
        let architecture = properties.architecture.trim_start_matches("sm_").parse();
        Ok(Self {
            activity: Arc::clone(activity),
            cache: Cache::of_user()?,
            toolchain: format!("{version} {}", properties.architecture),
            architecture: architecture
                .map_err(|_| Status::NoBinaryForGpu.because("an unknown architecture"))?,
            max_shared_bytes,
            named_threads: named_threads()?,
            wait_notice: WaitNotice::default(),
        })
    }

    /// How many kernels may be compiled at once. By default half of the processors are left to the program, and
    /// to the other thread of a core whose kernel is being waited for.
    fn threads(&self) -> usize {
        self.named_threads.unwrap_or_else(|| (thread::parallelism() / 2).clamp(1, MAX_DEFAULT_THREADS))
    }

    /// Shares out `work` that compiles. The driver has compiled on several threads at once since CUDA 11.5.
    pub fn for_each<T: Sync>(&self, items: &[T], work: impl Fn(&T) + Sync) {
        helpers::for_each(THREAD_NAME, if items.len() > 1 { self.threads() } else { 1 }, items, work);
    }

    /// Runs `own`, while up to `count` spare threads run `help`.
    pub fn beside<T>(&self, count: usize, help: &(dyn Fn() + Sync), own: impl FnOnce() -> T) -> T {
        helpers::beside(THREAD_NAME, count.min(self.threads() - 1), help, own)
    }

    pub fn cache(&self) -> Result<&Cache> {
        let reason =
            "there is no cache for kernels: LAZYHIP_CACHE_MB is 0, or neither XDG_CACHE_HOME nor HOME is set";
        self.cache.as_ref().ok_or_else(|| Status::Configuration.because(reason))
    }

    /// The key under which the cache holds what this toolchain has made of some text. PTX stands for the AMD code,
    /// the translator and its options at once.
    pub fn key(&self, text: &str) -> Key {
        Key::of(&[self.toolchain.as_bytes(), text.as_bytes()])
    }

    pub fn cached(&self, text: &str) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get(&self.key(text))
    }

    pub fn compile(&self, ptx: &str) -> Result<Vec<u8>> {
        jit::compile(&self.activity.context, ptx)
    }

    pub fn load(&self, binary: &[u8], name: &str) -> Result<Arc<dyn Kernel>> {
        module::load(&self.activity, binary, self.max_shared_bytes)?.kernel(name)
    }
}
