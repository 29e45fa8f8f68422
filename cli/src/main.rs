//! The `lazyhip` command.

mod bench;
mod child;
mod code;
mod doctor;
mod environment;
mod inspect;
mod library;
mod output;
mod precompile;
mod query;
mod run;

use std::io::{self, Write};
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
    /// Compile the kernels in some files for this machine's NVIDIA GPU, so that their first launches do not wait
    Precompile(precompile::Arguments),
    /// Say which runtimes and devices can be used, why the others cannot, and what to do next
    Doctor(doctor::Arguments),
    /// Measure what loading, launching and moving data cost on this machine
    Bench(bench::Arguments),
    /// One of `bench`'s child processes
    #[command(hide = true)]
    Measure { part: String },
    /// One of `doctor`'s child processes
    #[command(hide = true)]
    Probe(doctor::probe::Arguments),
}

fn main() -> ExitCode {
    match lazyhip_program_support::parse_or_write_manuals::<Arguments>().command {
        Command::Run(arguments) => {
            run::run(&arguments).unwrap_or_else(|failure| report(&failure.error, failure.status))
        }
        Command::Inspect(arguments) => finish(inspect::inspect(&arguments)),
        Command::Precompile(arguments) => finish(precompile::precompile(&arguments)),
        Command::Doctor(arguments) => doctor::doctor(&arguments).unwrap_or_else(|error| report(&error, 1)),
        Command::Bench(arguments) => finish(bench::bench(&arguments)),
        Command::Measure { part } => finish(bench::serve(&part)),
        Command::Probe(arguments) => finish(doctor::probe::serve(&arguments)),
    }
}

fn finish(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(output::is_unread) => ExitCode::SUCCESS,
        Err(error) => report(&error, 1),
    }
}

fn report(error: &anyhow::Error, status: u8) -> ExitCode {
    // Only the status matters where nobody reads stderr.
    let _ = writeln!(io::stderr(), "lazyhip: {error:#}");
    ExitCode::from(status)
}

#[test]
fn every_flag_is_kept() {
    let command = <Arguments as clap::CommandFactory>::command();
    lazyhip_compatibility::assert_kept("lazyhip", &lazyhip_compatibility::flags(command));
}
