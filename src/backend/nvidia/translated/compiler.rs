//! From PTX to a loaded kernel, by way of the cache or else of the driver's compiler.

use std::sync::Arc;

use super::cache::{Cache, Key};
use crate::backend::nvidia::activity::Activity;
use crate::backend::nvidia::{jit, module};
use crate::device::{Kernel, Properties};
use crate::error::{Result, Status};

/// The first architecture with independent thread scheduling, and with the memory model that translations
/// rely on.
const MIN_ARCHITECTURE: u32 = 70;

pub struct Compiler {
    activity: Arc<Activity>,
    cache: Option<Cache>,
    /// The driver's version and the GPU's architecture, which with the PTX determine the compiled code.
    toolchain: String,
    /// Such as 90 for sm_90.
    pub architecture: u32,
    shared_bytes_per_block: u32,
}

impl Compiler {
    pub fn new(activity: &Arc<Activity>, properties: &Properties) -> Result<Self> {
        let Properties { name, architecture, shared_bytes_per_block, .. } = properties;
        let number = architecture.trim_start_matches("sm_").parse().unwrap_or(MIN_ARCHITECTURE);
        if number < MIN_ARCHITECTURE {
            let message = format!(
                "AMD code needs an NVIDIA GPU of sm_{MIN_ARCHITECTURE} or later; {name} is {architecture}"
            );
            crate::log::fault(format_args!("{message}"));
            return Err(Status::NoBinaryForGpu.because(message));
        }
        let mut version = 0;
        // SAFETY: the only pointer is to a local.
        activity.context.enter(|driver| unsafe { driver.cuDriverGetVersion(&mut version) })?;
        Ok(Self {
            activity: Arc::clone(activity),
            cache: Cache::of_user()?,
            toolchain: format!("{version} {architecture}"),
            architecture: number,
            shared_bytes_per_block: *shared_bytes_per_block,
        })
    }

    /// `before_load` is called before each load, and can delay or refuse it.
    pub fn kernel(
        &self,
        ptx: &str,
        name: &str,
        before_load: &dyn Fn() -> Result<()>,
    ) -> Result<Arc<dyn Kernel>> {
        let load = |binary: &[u8]| -> Result<_> {
            before_load()?;
            Ok(module::load(&self.activity, binary, self.shared_bytes_per_block)
                .and_then(|module| module.kernel(name)))
        };
        // The text stands for the AMD code, the translator and its options at once, and is cheap to make.
        let key = Key::of(&[self.toolchain.as_bytes(), ptx.as_bytes()]);
        if let Some(binary) = self.cache.as_ref().and_then(|cache| cache.get(&key))
            && let Ok(kernel) = load(&binary)?
        {
            return Ok(kernel);
        }
        let binary = jit::compile(&self.activity.context, ptx)?;
        self.cache.iter().for_each(|cache| cache.put(&key, &binary));
        load(&binary)?
    }
}
