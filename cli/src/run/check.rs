//! The flags that find kernels' mistakes. Each only sets a variable, which the library reads.

use std::path::{self, PathBuf};

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use lazyhip::Backend;
use lazyhip::internal::{candidate_backends, kernel_timeout, prepare_check_report, switch, variable};

use crate::environment::observer::{CHECK, CHECK_IGNORE, CHECK_JSON};
use crate::environment::set;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Finding mistakes, on the CPU")]
pub struct Flags {
    /// Report bad addresses, uninitialised reads, races, skipped barriers and missing waits, and fail if there is any
    /// [env: LAZYHIP_CHECK]
    #[arg(long)]
    check: bool,

    /// Check, and also write the reports to FILE as JSON [env: LAZYHIP_CHECK_JSON]
    #[arg(long, value_name = "FILE")]
    check_json: Option<PathBuf>,

    /// Check, but leave out a library, namespace, kernel or kind of mistake; may be repeated [env:
    /// LAZYHIP_CHECK_IGNORE]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    check_ignore: Vec<String>,

    /// Stop a kernel that runs longer than this, such as 30 or 500ms, and say where its waves are [env:
    /// LAZYHIP_KERNEL_TIMEOUT]
    #[arg(long, value_name = "SECONDS", value_parser = NonEmptyStringValueParser::new())]
    kernel_timeout: Option<String>,
}

impl Flags {
    /// A flag replaces its variable.
    pub fn export(&self) -> anyhow::Result<()> {
        if self.check || self.check_json.is_some() || !self.check_ignore.is_empty() {
            set(CHECK, "1");
        }
        if !self.check_ignore.is_empty() {
            set(CHECK_IGNORE, self.check_ignore.join(","));
        }
        // The run's processes may each have another folder.
        if let Some(file) = self.check_json.clone().or_else(|| variable(CHECK_JSON).map(PathBuf::from)) {
            set(CHECK_JSON, path::absolute(file).context("cannot tell where the check's report goes")?);
        }
        self.kernel_timeout.iter().for_each(|limit| set("LAZYHIP_KERNEL_TIMEOUT", limit));
        Ok(())
    }

    /// Refuses what cannot work, and leaves an empty report. A file that only the variable names may be in use by an
    /// enclosing run, and is left to the library.
    pub fn prepare(&self, on_virtual_gpu: bool) -> anyhow::Result<()> {
        ensure!(
            !(on_virtual_gpu && switch(CHECK)?),
            "--check works only on the backend cpu, not on the virtual GPU"
        );
        let can_stop_kernels = candidate_backends()?.contains(&Backend::Cpu) || on_virtual_gpu;
        ensure!(
            can_stop_kernels || kernel_timeout()?.is_none(),
            "--kernel-timeout works only on the backend cpu and on the virtual GPU"
        );
        let Some(path) = &self.check_json else { return Ok(()) };
        prepare_check_report(path).with_context(|| format!("cannot write the check's report to {path:?}"))
    }
}
