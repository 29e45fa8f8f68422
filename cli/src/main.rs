//! The `lazyhip` command.

mod inspect;
mod run;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "lazyhip", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a HIP program, and every process that it starts, on lazyhip
    Run(run::Arguments),
    /// List the GPU code in an executable, a library, a bundle or a code object
    Inspect(inspect::Arguments),
}

fn main() -> ExitCode {
    match Arguments::parse().command {
        Command::Run(arguments) => {
            let failure = run::run(arguments);
            report(&failure.error, failure.status)
        }
        Command::Inspect(arguments) => finish(inspect::inspect(&arguments)),
    }
}

fn finish(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has what it wanted.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => report(&error, 1),
    }
}

fn report(error: &anyhow::Error, status: u8) -> ExitCode {
    eprintln!("lazyhip: {error:#}");
    ExitCode::from(status)
}
