//! `lazyhip run`: becomes the program, with lazyhip in the place of its HIP runtime.

mod check;
mod inheritance;
mod observers;
mod supervisor;
mod virtual_gpu;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, anyhow};
use clap::ValueEnum;
use lazyhip::internal::{amd, variable};
use lazyhip_embed::stand_in::{preload_list, rocm_folder};

use crate::environment::{self, BackendFlags, set};

const EXIT_STATUS: &str = "The exit status is the program's own, unless a check fails or a kernel faults. If the \
    program never started, it is 2 for a wrong flag or variable, 125 if lazyhip's library cannot be provided, \
    and 126 or 127 as in a shell.";

#[derive(clap::Args)]
#[command(after_long_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(flatten)]
    backend: BackendFlags,

    /// How many devices cpu and the virtual GPU have [default: 1]
    #[arg(long, env = "LAZYHIP_DEVICES", value_name = "N")]
    devices: Option<OsString>,

    /// What a kernel's fault does to the process [default: auto] [env: LAZYHIP_ON_FAULT]
    #[arg(long, value_name = "ACTION", ignore_case = true)]
    on_fault: Option<OnFault>,

    /// Run on AMD's own runtime, over a virtual GPU whose kernels run on the CPU
    #[arg(long)]
    virtual_gpu: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    check: check::Flags,

    #[command(flatten)]
    observers: observers::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OnFault {
    /// As the program's HIP version does: 5 and 6 abort; 7 carries on, and exit status 0 becomes 3
    Auto,
    /// Abort after the message
    Abort,
    /// Print the message and return an error from the calls that wait for the kernel
    Error,
}

impl OnFault {
    const VARIABLE: &str = "LAZYHIP_ON_FAULT";

    fn export(self) {
        self.to_possible_value().iter().for_each(|value| set(Self::VARIABLE, value.get_name()));
    }
}

/// Why the program did not start. The statuses are those of `env` and of shells.
pub struct Failure {
    pub error: anyhow::Error,
    pub status: u8,
}

impl Failure {
    fn of_usage(error: anyhow::Error) -> Self {
        Self { error, status: 2 }
    }

    fn to_start(command: &Command, error: io::Error) -> Self {
        let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        Self { error: anyhow!(error).context(format!("cannot run {:?}", command.get_program())), status }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { error, status: 125 }
    }
}

/// Replaces this process with the program, unless a check needs a supervisor to collect its result.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    arguments.backend.export();
    arguments.devices.iter().for_each(|count| set("LAZYHIP_DEVICES", count));
    arguments.on_fault.into_iter().for_each(OnFault::export);
    arguments.check.export()?;
    arguments.observers.export()?;
    if let Some(problem) = environment::first_problem()? {
        return Err(Failure::of_usage(anyhow!(problem)));
    }
    arguments.check.prepare(arguments.virtual_gpu).map_err(Failure::of_usage)?;
    if arguments.virtual_gpu {
        virtual_gpu::export()?;
    }
    arguments.observers.prepare_trace().map_err(Failure::of_usage)?;
    // This comes after the check, which opens the library only if a variable is set.
    if variable(OnFault::VARIABLE).is_none_or(|value| value.as_encoded_bytes().trim_ascii().is_empty()) {
        OnFault::Auto.export();
    }

    let mut command = command(arguments)?;
    if observers::has_checks() {
        return supervisor::supervise(command);
    }
    let error = command.exec();
    Err(Failure::to_start(&command, error))
}

fn command(arguments: &Arguments) -> anyhow::Result<Command> {
    let (program, rest) = arguments.command.split_first().context("no program was named")?;
    // `Command::env` would sort the whole environment, and drop the entries that it cannot parse.
    set("LD_PRELOAD", preload_list(&env::var_os("LD_PRELOAD").unwrap_or_default())?);
    for (name, value) in rocm_folder::variables(amd::installations(), amd::installed_file)? {
        set(name, value);
    }
    set("ASAN_OPTIONS", address_sanitizer_options());
    let mut command = Command::new(program);
    command.args(rest);
    inheritance::pass_on(&mut command);
    Ok(command)
}

/// AddressSanitizer refuses to start behind any preload, in case it defines `malloc`. lazyhip does not.
fn address_sanitizer_options() -> OsString {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.extend(env::var_os("ASAN_OPTIONS"));
    options
}
