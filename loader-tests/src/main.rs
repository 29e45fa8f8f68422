//! The command line of `lazyhip-loader`, and what it prints.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use lazyhip_loader::outside::{self, Outcome, Verdict};
use lazyhip_loader::plugin::{DEFAULT_ENTRY, Plugin};
use lazyhip_loader::scenarios::{self, MAIN_JOB, Scenario};
use lazyhip_loader::text::{self, BAD, DOUBTFUL, FAINT, GOOD, STRONG, styled};

/// Opens a GPU plugin, and proves that it starts late and unloads clean.
///
/// With no --scenario it calls the entry, shows what that did, and runs the quick scenarios.
/// The exit status is 0 if nothing failed, 1 if something did, and 2 if nothing could be tried.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The shared library to open [default: the liblazyhip.so that comes with this program]
    library: Option<PathBuf>,

    /// The function to call: `int NAME(void)`, which returns 1 for success
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ENTRY)]
    entry: String,

    /// Run only these scenarios, or `all` of them, the slow ones too
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(scenarios::all().map(|it| it.name).chain(["all"])))]
    scenario: Vec<String>,

    /// List the scenarios
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    lazyhip_loader::inside::run_if_asked();
    let arguments = Arguments::parse();
    let out = &mut anstream::stdout();
    let done = if arguments.list { list(out) } else { run(&arguments, out) };
    done.unwrap_or_else(|error| {
        if error.downcast_ref().is_none_or(|error: &io::Error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("lazyhip-loader: {error:#}");
        }
        ExitCode::from(2)
    })
}

fn list(out: &mut impl Write) -> Result<ExitCode> {
    for scenario in scenarios::all() {
        let slow = if scenario.quick { "" } else { " (slow)" };
        writeln!(out, "{} {}{slow}", styled(STRONG, format!("{:<24}", scenario.name)), scenario.claim)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn run(arguments: &Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let library = arguments.library.clone().map_or_else(lazyhip_embed::library_path, Ok)?;
    let plugin = Plugin::new(&library, &arguments.entry)?;
    writeln!(out, "{}\n", styled(FAINT, plugin.path.display()))?;

    let is_named = |name| arguments.scenario.iter().any(|chosen| chosen.eq_ignore_ascii_case(name));
    let is_chosen = |scenario: &&Scenario| {
        (arguments.scenario.is_empty() && scenario.quick) || is_named(scenario.name) || is_named("all")
    };
    let mut verdicts = Vec::new();
    for scenario in scenarios::all().filter(is_chosen) {
        let outcome = outside::run(scenario, &plugin)?;
        show(scenario, &outcome, out)?;
        verdicts.push(outcome.verdict);
        // Not a step was taken, so the library or its entry is missing, and every scenario would say the same.
        if scenario.name == MAIN_JOB && outcome.verdict == Verdict::Failed && outcome.stdout.is_empty() {
            break;
        }
    }

    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped]
        .map(|wanted| verdicts.iter().filter(|&&verdict| verdict == wanted).count());
    let total = format!("{passed} passed, {failed} failed, {skipped} skipped");
    writeln!(out, "\n{}", styled(if failed == 0 { GOOD } else { BAD }, total))?;
    Ok(u8::from(failed > 0).into())
}

fn show(scenario: &Scenario, outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let mut quoted = vec![&outcome.stderr];
    if scenario.name != MAIN_JOB {
        quoted.insert(0, &outcome.stdout);
    } else if !outcome.stdout.is_empty() {
        writeln!(out, "{}", outcome.stdout)?;
    }
    let (style, word) = match outcome.verdict {
        Verdict::Passed => (GOOD, "ok  "),
        Verdict::Failed => (BAD, "FAIL"),
        Verdict::Skipped => (DOUBTFUL, "skip"),
    };
    let time = styled(FAINT, format!("{:>8}", text::time(outcome.time)));
    writeln!(out, "{} {:<24} {time}  {}", styled(style, word), scenario.name, outcome.finding)?;
    for line in quoted.into_iter().flat_map(|text| text.lines()) {
        writeln!(out, "     {} {line}", styled(FAINT, '|'))?;
    }
    Ok(())
}
