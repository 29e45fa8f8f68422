//! From PTX to a loaded kernel, by way of the cache or else of the driver's compiler.

use std::sync::Arc;

use super::cache::{Cache, Key};
use crate::backend::nvidia::activity::Activity;
use crate::backend::nvidia::context::Owned;
use crate::backend::nvidia::driver::Driver;
use crate::backend::nvidia::exit::{self, Step};
use crate::backend::nvidia::module::{self, JitLog};
use crate::device::{Kernel, Properties};
use crate::error::{Result, Status};

const JIT_INPUT_PTX: i32 = 1;
/// The first whose threads are scheduled one by one, and whose memory model the translation counts on.
const OLDEST_ARCHITECTURE: u32 = 70;

pub struct Compiler {
    activity: Arc<Activity>,
    cache: Option<Cache>,
    /// All that decides, beside the PTX, what the driver makes of it.
    toolchain: String,
    shared_bytes_per_block: u32,
}

impl Compiler {
    pub fn new(activity: &Arc<Activity>, properties: &Properties) -> Result<Self> {
        let Properties { name, architecture, shared_bytes_per_block, .. } = properties;
        if architecture
            .trim_start_matches("sm_")
            .parse()
            .is_ok_and(|number: u32| number < OLDEST_ARCHITECTURE)
        {
            let message = format!(
                "AMD code needs an NVIDIA GPU of sm_{OLDEST_ARCHITECTURE} or later; {name} is {architecture}"
            );
            crate::log::notice(format_args!("{message}"));
            return Err(Status::NoBinaryForGpu.because(message));
        }
        let mut version = 0;
        // SAFETY: the only pointer is to a local.
        activity.context.enter(|driver| unsafe { driver.cuDriverGetVersion(&mut version) })?;
        Ok(Self {
            activity: Arc::clone(activity),
            cache: Cache::of_user()?,
            toolchain: format!("{version} {architecture}"),
            shared_bytes_per_block: *shared_bytes_per_block,
        })
    }

    /// `make_way` is asked before each load.
    pub fn kernel(
        &self,
        ptx: &str,
        name: &str,
        make_way: &dyn Fn() -> Result<()>,
    ) -> Result<Arc<dyn Kernel>> {
        let load = |binary: &[u8]| -> Result<_> {
            make_way()?;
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
        let binary = exit::COMPILER.pass_for(Step::Linking, || self.compile(ptx))?;
        self.cache.iter().for_each(|cache| cache.put(&key, &binary));
        load(&binary)?
    }

    /// Only the driver's linker hands back what it has compiled.
    fn compile(&self, ptx: &str) -> Result<Vec<u8>> {
        let (text, mut log, context) =
            ([ptx.as_bytes(), &[0]].concat(), JitLog::new(), &self.activity.context);
        let (options, mut values) = (JitLog::OPTIONS, log.values());
        // SAFETY: creates and destroys a linker, which the log and its options outlive. The text is
        // terminated, and the binary is copied while the linker still holds it.
        let binary = unsafe {
            let create = |driver: &Driver, linker: &mut _| {
                driver.cuLinkCreate_v2(values.len() as u32, options.as_ptr(), values.as_mut_ptr(), linker)
            };
            let linker = Owned::new(context, create, Driver::cuLinkDestroy)?;
            context.enter(|driver| {
                let (mut binary, mut size, none) = (std::ptr::null(), 0, std::ptr::null_mut());
                driver.cuLinkAddData_v2(
                    linker.handle,
                    JIT_INPUT_PTX,
                    text.as_ptr(),
                    text.len(),
                    c"ptx".as_ptr(),
                    0,
                    none,
                    none,
                )?;
                driver.cuLinkComplete(linker.handle, &mut binary, &mut size)?;
                Ok(std::slice::from_raw_parts(binary, size).to_vec())
            })
        };
        binary.map_err(|error| log.explain(error))
    }
}
