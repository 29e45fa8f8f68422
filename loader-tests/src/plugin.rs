//! The library on trial: lazyhip, or any other with an entry `int NAME(void)` that returns 1.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::api::{self, Api, Backend, Refusal};
use crate::inside::Skip;
use crate::process;

pub const DEFAULT_ENTRY: &str = "lazyLoad";

#[derive(Clone, Debug)]
pub struct Plugin {
    /// Without links, as `/proc/self/maps` shows it.
    pub path: PathBuf,
    pub entry: String,
}

/// One `dlopen` of a plugin. Dropping it leaves the plugin open, so that a fault at closing cannot hide an earlier one.
pub struct Opened {
    library: ManuallyDrop<Library>,
    entry: unsafe extern "C" fn() -> c_int,
    api: Option<Api>,
    plugin: Plugin,
}

pub(crate) fn open_library(path: impl AsRef<Path>, flags: c_int) -> Result<Library> {
    // SAFETY: runs the constructors of a library that the user named, or of one of this program's own.
    Ok(unsafe { Library::open(Some(path.as_ref()), flags) }?)
}

impl Plugin {
    pub fn new(path: &Path, entry: &str) -> Result<Self> {
        let path = path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?;
        Ok(Self { path, entry: entry.to_owned() })
    }

    /// The same code in another file, which the dynamic loader takes for another library.
    pub fn copy(&self) -> Result<Self> {
        Self::new(&lazyhip_embed::unpack_file("libsecond-copy.so", &fs::read(&self.path)?)?, &self.entry)
    }

    pub fn open(&self) -> Result<Opened> {
        self.open_with(RTLD_LAZY | RTLD_LOCAL)
    }

    pub fn open_with(&self, flags: c_int) -> Result<Opened> {
        let library = ManuallyDrop::new(open_library(&self.path, flags)?);
        // SAFETY: the user says that the entry has this signature. Only `close`, which consumes the pointers, unloads.
        let (entry, api) = unsafe { (*library.get(self.entry.as_str())?, Api::resolve(&library).ok()) };
        Ok(Opened { library, entry, api, plugin: self.clone() })
    }

    /// Opens it and makes the first call.
    pub fn start(&self) -> Result<Opened> {
        let opened = self.open()?;
        opened.call()?;
        Ok(opened)
    }

    pub fn is_mapped(&self) -> Result<bool> {
        Ok(process::mapped_files()?.contains(&self.path))
    }

    /// Checks that the file is unmapped, and that no thread is left to run its code.
    pub fn expect_gone(&self) -> Result<()> {
        ensure!(!self.is_mapped()?, "it is still mapped after dlclose");
        process::settle(|| {
            let mut left = process::threads()?;
            // Any thread that does not name itself has the program's name.
            left.retain(|name| name.starts_with("lazyhip-") && name != env!("CARGO_PKG_NAME"));
            ensure!(left.is_empty(), "its threads outlive dlclose: {}", left.join(", "));
            Ok(())
        })
    }
}

impl Opened {
    /// lazyhip's own API, if this is lazyhip.
    pub fn api(&self) -> Option<&Api> {
        self.api.as_ref()
    }

    /// As [`Self::api`], but skips the scenario for any other plugin.
    pub fn lazyhip(&self) -> Result<&Api> {
        self.api().ok_or_else(|| Skip("it needs lazyhip's own API".into()).into())
    }

    pub fn call_entry(&self) -> Result<()> {
        // SAFETY: the library is open.
        let returned = unsafe { (self.entry)() };
        let reason = || self.api().map(|api| format!(": {}", api.last_error())).unwrap_or_default();
        ensure!(returned == 1, "{} returned {returned}, not 1{}", self.plugin.entry, reason());
        Ok(())
    }

    /// The API, where it can do what the entry does on far less data.
    pub fn shortcut(&self) -> Option<&Api> {
        self.api().filter(|_| self.plugin.entry == DEFAULT_ENTRY)
    }

    /// Has the plugin do some work, and checks the answer.
    pub fn call(&self) -> Result<()> {
        const COUNT: u32 = 1003;
        let Some(api) = self.shortcut() else { return self.call_entry() };
        let multiples = |step| (0..COUNT).map(|index| (index * step) as f32).collect::<Vec<_>>();
        ensure!(api.add(&multiples(1), &multiples(2))? == multiples(3), "lazyhip_add gave a wrong answer");
        let sum = api.sum(&(0..COUNT).collect::<Vec<_>>())?;
        ensure!(sum == u64::from(COUNT * (COUNT - 1) / 2), "lazyhip_sum gave a wrong answer, {sum}");
        Ok(())
    }

    /// As [`Self::call`] during exit, when a GPU's runtime may have shut down, and an error is then a fair answer.
    pub fn call_during_exit(&self) -> Result<&'static str> {
        let Err(error) = self.call() else { return Ok("the call gave the right answer") };
        let is_vendors =
            error.downcast_ref().is_some_and(|refusal: &Refusal| refusal.status == api::DEVICE_ERROR);
        let on_gpu = self.api().and_then(Api::backend).is_some_and(|backend| backend != Backend::Cpu);
        if is_vendors && on_gpu {
            Ok("the GPU's runtime had shut down, and the call said so")
        } else {
            Err(error)
        }
    }

    /// Checks lazyhip's counters: so many starts, each with one module. Other plugins have none to check.
    pub fn expect_starts(&self, wanted: u64) -> Result<()> {
        let Some(api) = self.api() else { return Ok(()) };
        let api::Counters { starts, modules_loaded, state, .. } = api.counters()?;
        ensure!(
            (starts, modules_loaded) == (wanted, wanted),
            "it counts {starts} starts and {modules_loaded} modules loaded, not {wanted} of each"
        );
        let wanted_state = if wanted == 0 { api::STATE_DORMANT } else { api::STATE_READY };
        ensure!(state == wanted_state, "its state is {state}, not {wanted_state}");
        Ok(())
    }

    /// One `dlclose`, which need not be the last.
    pub fn close(self) -> Result<()> {
        Ok(ManuallyDrop::into_inner(self.library).close()?)
    }

    /// The last `dlclose`, after which the plugin must be gone.
    pub fn unload(self) -> Result<()> {
        let plugin = self.plugin.clone();
        self.close()?;
        plugin.expect_gone()
    }
}

/// Checks that a call failed with `status`, for a reason that mentions `words`.
pub fn expect_refusal<T>(result: Result<T, Refusal>, status: c_int, words: impl fmt::Display) -> Result<()> {
    match result {
        Ok(_) => bail!("a call succeeded that should have failed with \"{words}\""),
        Err(refusal) if refusal.status == status && refusal.reason.contains(&words.to_string()) => Ok(()),
        Err(refusal) => bail!("expected status {status} and \"{words}\", but got {refusal}"),
    }
}
