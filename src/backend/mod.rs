//! The three backends, the choice between them, and starting one.
//!
//! `cpu` and `nvidia` implement the traits of [`device`](crate::device). `amd` only opens AMD's runtime, which has
//! HIP's rules built in.

pub mod amd;
pub mod cpu;
mod image;
mod instance;
pub mod nvidia;
mod precompile;
mod start;

use std::fmt;

pub(crate) use instance::Instance;
pub use precompile::Precompiler;
pub(crate) use start::Lazy;

use crate::error::{Result, Status};
use crate::os::library::Library;
use crate::os::sync::Mutex;
use crate::{config, lifecycle, log, observe};

/// A way to run kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// An AMD GPU, through libamdhip64.
    Amd,
    /// An NVIDIA GPU, through its driver.
    Nvidia,
    /// The host's cores, executing AMD's machine code.
    Cpu,
}

impl Backend {
    pub(crate) const ALL: [Self; 3] = [Self::Amd, Self::Nvidia, Self::Cpu];

    /// Its name in `LAZYHIP_BACKEND`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd => "amd",
            Self::Nvidia => "nvidia",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// What became of a backend at the latest start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing has started, it is not in the list, or an earlier one was chosen.
    NotTried,
    /// It was chosen.
    Chosen,
    /// It was tried and could not be used, for this reason.
    PassedOver(String),
}

static VERDICTS: Mutex<Vec<(Backend, Verdict)>> = Mutex::new(Vec::new());

/// What became of `backend` at the latest start, successful or not. Starts nothing.
pub fn verdict(backend: Backend) -> Result<Verdict> {
    lifecycle::refuse_if_forked()?;
    let find =
        || VERDICTS.lock().iter().find(|(tried, _)| *tried == backend).map(|(_, verdict)| verdict.clone());
    Ok(lifecycle::has_begun().then(find).flatten().unwrap_or(Verdict::NotTried))
}

pub(crate) fn forget_verdicts() {
    VERDICTS.take();
}

/// The backends to try, in order.
pub fn candidates() -> Result<Vec<Backend>> {
    let backends = named_backends()?.unwrap_or_else(|| Backend::ALL.to_vec());
    if !config::switch("LAZYHIP_CHECK")? {
        return Ok(backends);
    }
    let problem = "--check (LAZYHIP_CHECK) works only on the backend cpu, which LAZYHIP_BACKEND leaves out";
    Status::Configuration.unless(backends.contains(&Backend::Cpu), problem).map(|()| vec![Backend::Cpu])
}

/// Starts the first of `candidates` that will. `start` gives `None` to call the whole choice off.
pub(crate) fn choose<T>(
    candidates: &[Backend],
    mut start: impl FnMut(Backend) -> Result<Option<T>>,
) -> Result<T> {
    let mut verdicts = Vec::new();
    let mut reasons = Vec::new();
    let mut chosen = None;
    for &backend in candidates {
        match observe::span("start-up", &format!("try {backend}"), || start(backend)) {
            Ok(None) => return Err(Status::NotInitialized.because("another thread has started lazyhip")),
            Ok(started) => {
                log::debug(format_args!("{backend}: chosen"));
                verdicts.push((backend, Verdict::Chosen));
                point_out_unlimited_kernels(backend);
                chosen = started;
                break;
            }
            Err(error) if error.status() == Status::Configuration => return Err(error),
            Err(error) => {
                log::debug(format_args!("{backend}: passed over: {error}"));
                reasons.push(format!("{backend}: {error}"));
                verdicts.push((backend, Verdict::PassedOver(error.to_string())));
            }
        }
    }
    *VERDICTS.lock() = verdicts;
    chosen.ok_or_else(|| Status::NoDevice.because(format!("no usable backend ({})", reasons.join("; "))))
}

/// Only the CPU's executor can stop a kernel. The virtual GPU is that executor too.
fn point_out_unlimited_kernels(chosen: Backend) {
    if chosen != Backend::Cpu && !matches!(config::kernel_timeout(), Ok(None)) && !has_virtual_gpu() {
        log::fault(format_args!("LAZYHIP_KERNEL_TIMEOUT is ignored on {chosen}: only cpu can stop a kernel"));
    }
}

pub(crate) fn has_virtual_gpu() -> bool {
    Library::global_scope().symbol(c"lazyhip_virtual_gpu").is_some()
}

/// The backends that `LAZYHIP_BACKEND` names, in order, or `None` where it is unset.
pub fn named_backends() -> Result<Option<Vec<Backend>>> {
    config::words("LAZYHIP_BACKEND").map(|list| parse_backends(&list)).transpose()
}

fn parse_backends(list: &str) -> Result<Vec<Backend>> {
    let refuse = |text| config::refuse("LAZYHIP_BACKEND", text, "a list of amd, nvidia and cpu");
    let mut backends = Vec::new();
    for item in config::items(list) {
        let backend = Backend::ALL
            .into_iter()
            .find(|b| b.name().eq_ignore_ascii_case(item))
            .ok_or_else(|| refuse(item))?;
        if !backends.contains(&backend) {
            backends.push(backend);
        }
    }
    if backends.is_empty() { Err(refuse(list)) } else { Ok(backends) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_its_order_whatever_separates_it() {
        for list in ["cpu,amd", "cpu , amd,", "cpu amd", "cpu;amd;cpu", "cpu:amd"] {
            assert_eq!(parse_backends(list).unwrap(), [Backend::Cpu, Backend::Amd], "{list}");
        }
    }

    #[test]
    fn a_misspelt_backend_is_named() {
        let message = parse_backends("amd,nvida").unwrap_err().to_string();
        assert_eq!(message, r#"LAZYHIP_BACKEND holds "nvida"; expected a list of amd, nvidia and cpu"#);
        assert!(parse_backends(",").is_err());
    }
}
