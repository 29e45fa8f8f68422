//! The command line of `lazyhip-loader`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use lazyhip_loader::outside::{Trial, Verdict};
use lazyhip_loader::plugin::{DEFAULT_ENTRY, Plugin};
use lazyhip_loader::report::{json, junit, terminal};
use lazyhip_loader::scenarios::{self, Scenario};
use lazyhip_object::gpu::Gpu;

/// Opens a GPU plugin, and proves that it starts late and unloads clean, or says what is wrong and how to cure it.
///
/// With no --scenario it calls the entry, shows what that did, and runs the quick scenarios. A HIP plugin needs no
/// GPU: it runs on lazyhip, and on the CPU unless LAZYHIP_BACKEND is set.
///
/// The exit status is 0 if nothing failed, 1 if something did, and 2 if nothing could be tried.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The shared library to open [default: the liblazyhip.so that comes with this program]
    library: Option<PathBuf>,

    /// The function to call, `int NAME(void)`
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ENTRY)]
    entry: String,

    /// What the entry returns when it succeeds
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    expect: i32,

    /// The GPU to report where there is no AMD GPU, such as gfx942 [default: one that the plugin has code for]
    #[arg(long, value_name = "TARGET", value_parser = |id: &str| id.parse::<Gpu>().map_err(|it| format!("expected {it}")))]
    arch: Option<Gpu>,

    /// Run only these scenarios, or `all` of them, the slow ones too
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(scenarios::all().map(|it| it.name).chain(["all"])))]
    scenario: Vec<String>,

    /// Leave these scenarios out, and report them as skipped
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true, hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(scenarios::all().map(|it| it.name)))]
    skip: Vec<String>,

    /// Take a scenario for hung after this long [default: a minute or more, by the time that the entry takes]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,

    /// Run each scenario under valgrind, and fail it for an invalid access or a leak
    #[arg(long)]
    valgrind: bool,

    /// Run on AMD's own runtime, over a virtual GPU whose kernels run on the CPU
    #[arg(long)]
    virtual_gpu: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// Also write the report to FILE as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// List the scenarios
    #[arg(long, conflicts_with_all = ["json", "junit"])]
    list: bool,
}

impl Arguments {
    fn chooses(&self, scenario: &Scenario, plugin: &Plugin) -> bool {
        let is_named = |name| self.scenario.iter().any(|chosen| chosen.eq_ignore_ascii_case(name));
        let is_usual = scenario.quick && (plugin.is_lazyhip || !scenario.only_lazyhip);
        if self.scenario.is_empty() { is_usual } else { is_named(scenario.name) || is_named("all") }
    }
}

fn main() -> ExitCode {
    lazyhip_loader::inside::run_if_asked();
    run(&lazyhip_program_support::parse_or_write_manuals()).unwrap_or_else(|error| {
        if error.downcast_ref().is_none_or(|error: &io::Error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("lazyhip-loader: {error:#}");
        }
        ExitCode::from(2)
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let out: &mut dyn Write = if arguments.json { &mut io::sink() } else { &mut anstream::stdout() };
    if arguments.list {
        terminal::list(out)?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(gpu) = arguments.arch {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("LAZYHIP_ARCH", gpu.target.to_string()) };
    }
    let library = arguments.library.clone().map_or_else(lazyhip_embed::library_path, Ok)?;
    let plugin = Plugin {
        expected: arguments.expect,
        under_valgrind: arguments.valgrind,
        on_virtual_gpu: arguments.virtual_gpu,
        ..Plugin::new(&library, &arguments.entry)?
    };
    let junit_file = arguments.junit.as_deref().map(create_report).transpose()?;

    let mut trial = Trial::new(plugin.clone(), arguments.timeout.map(Duration::from_secs))?;
    terminal::heading(&plugin, out)?;
    for scenario in scenarios::all().filter(|scenario| arguments.chooses(scenario, &plugin)) {
        let is_skipped = arguments.skip.iter().any(|name| name.eq_ignore_ascii_case(scenario.name));
        let outcome = if is_skipped { trial.skip(scenario) } else { trial.run(scenario)? };
        terminal::outcome(outcome, plugin.is_lazyhip || !arguments.scenario.is_empty(), out)?;
    }
    terminal::summary(&trial, out)?;
    if arguments.json {
        writeln!(io::stdout(), "{:#}", json::of(&trial))?;
    }
    junit_file.map(|file| junit::write(&trial, file)).transpose().context("cannot write the JUnit report")?;
    Ok(u8::from(trial.count(Verdict::Failed) > 0).into())
}

fn create_report(path: &Path) -> Result<File> {
    // `--junit libplugin.so` is an easy slip.
    let is_binary = path.is_file() && fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF"));
    ensure!(!is_binary, "--junit takes the file to write, and will not overwrite {}", path.display());
    File::create(path).with_context(|| format!("cannot create {}", path.display()))
}

#[test]
fn every_flag_is_kept() {
    let command = <Arguments as clap::CommandFactory>::command();
    lazyhip_compatibility::assert_kept("lazyhip-loader", &lazyhip_compatibility::flags(command));
}
