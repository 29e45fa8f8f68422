//! `lazyhip run`: becomes the program, with lazyhip in the place of its HIP runtime.

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Context;
use lazyhip_embed::stand_in::preload_list;

#[derive(clap::Args)]
pub struct Arguments {
    /// Backends to try, in order [default: amd,nvidia,cpu]
    #[arg(long, env = "LAZYHIP_BACKEND", value_name = "LIST", value_parser = backend_list)]
    backend: Option<String>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// The library would refuse a bad list too, but only at the program's first HIP call.
fn backend_list(list: &str) -> lazyhip::Result<String> {
    if !list.trim().is_empty() {
        lazyhip::internal::parse_backends(list)?;
    }
    Ok(list.into())
}

/// Why the program did not start. The statuses are those of `env` and of shells.
pub struct Failure {
    pub error: anyhow::Error,
    pub status: u8,
}

/// Returns only on failure. No process stays between the caller and the program, so its status and signals are its own.
pub fn run(arguments: Arguments) -> Failure {
    let mut command = match command(&arguments) {
        Ok(command) => command,
        Err(error) => return Failure { error, status: 125 },
    };
    let error = command.exec();
    let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
    Failure {
        error: anyhow::Error::new(error).context(format!("cannot run {:?}", command.get_program())),
        status,
    }
}

fn command(arguments: &Arguments) -> anyhow::Result<Command> {
    let (program, rest) = arguments.command.split_first().context("no program was named")?;
    let mut command = Command::new(program);
    command.args(rest).env("LD_PRELOAD", preload_list(&env::var_os("LD_PRELOAD").unwrap_or_default())?);
    command.env("ASAN_OPTIONS", address_sanitizer_options());
    if let Some(backend) = &arguments.backend {
        command.env("LAZYHIP_BACKEND", backend);
    }
    Ok(command)
}

/// AddressSanitizer refuses to start behind any preload, in case it defines `malloc`. lazyhip does not.
fn address_sanitizer_options() -> OsString {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.extend(env::var_os("ASAN_OPTIONS"));
    options
}
