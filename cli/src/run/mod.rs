//! `lazyhip run`: becomes the program, with lazyhip in the place of its HIP runtime.

mod observers;
mod supervisor;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, anyhow};
use lazyhip_embed::stand_in::preload_list;

use crate::environment::{self, BackendFlag};

const EXIT_STATUS: &str = "The exit status is the program's own, unless a check fails. If the program never started, it \
    is 2 for a wrong flag or variable, 125 if lazyhip's library cannot be provided, and 126 or 127 as in a shell.";

#[derive(clap::Args)]
#[command(after_long_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(flatten)]
    backend: BackendFlag,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    observers: observers::Flags,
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

/// Unless there are checks to hear of, no process stays between the caller and the program.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    arguments.backend.export();
    arguments.observers.export()?;
    if let Some(problem) = environment::first_problem()? {
        return Err(Failure::of_usage(anyhow!(problem)));
    }
    arguments.observers.prepare_trace().map_err(Failure::of_usage)?;

    let mut command = command(arguments)?;
    if observers::has_checks() {
        return supervisor::supervise(command);
    }
    let error = command.exec();
    Err(Failure::to_start(&command, error))
}

fn command(arguments: &Arguments) -> anyhow::Result<Command> {
    let (program, rest) = arguments.command.split_first().context("no program was named")?;
    let mut command = Command::new(program);
    command.args(rest).env("LD_PRELOAD", preload_list(&env::var_os("LD_PRELOAD").unwrap_or_default())?);
    command.env("ASAN_OPTIONS", address_sanitizer_options());
    Ok(command)
}

/// AddressSanitizer refuses to start behind any preload, in case it defines `malloc`. lazyhip does not.
fn address_sanitizer_options() -> OsString {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.extend(env::var_os("ASAN_OPTIONS"));
    options
}
