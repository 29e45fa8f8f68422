//! `lazyhip doctor`: what this machine can run HIP work on, why not the rest, and what to do about it.

mod access;
mod findings;
pub mod probe;
mod programs;
mod runtimes;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use lazyhip::Backend;
use lazyhip::internal::candidate_backends;
use lazyhip_object::gpu::Gpu;
use serde::Serialize;

use self::findings::{Finding, Severity};
use self::probe::{HipView, Probe, Status, Subject};
use self::runtimes::{Caller, Runtime};
use crate::environment::{self, observer};
use crate::library::Library;
use crate::output;

/// Rises when a member of the JSON report changes its meaning or goes. New members leave it as it is.
const FORMAT_VERSION: u32 = 1;

/// Vendors' variables that hide a GPU, disguise it, or lead to a runtime.
const VENDOR_VARIABLES: [&str; 7] = [
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HSA_OVERRIDE_GFX_VERSION",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Executables or libraries to check for the HIP runtimes that they load
    #[arg(value_name = "PROGRAM")]
    programs: Vec<PathBuf>,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    /// How long a runtime may take over each step before it counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Serialize)]
struct Report {
    format_version: u32,
    lazyhip_version: &'static str,
    variables: Vec<Variable>,
    /// `LAZYHIP_BACKEND`, or the default.
    order: Vec<&'static str>,
    amd: Amd,
    nvidia: Probe,
    cpu: Probe,
    targets: Targets,
    choices: Vec<Choice>,
    programs: Vec<programs::Program>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    value: String,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Amd {
    runtimes: Vec<Runtime>,
    #[serde(flatten)]
    access: access::Access,
}

/// The GPUs whose code each backend runs.
#[derive(Serialize)]
struct Targets {
    nvidia: Vec<String>,
    cpu: Vec<String>,
}

/// Where one kind of caller would run.
#[derive(Serialize)]
struct Choice {
    caller: Caller,
    backend: Option<&'static str>,
    /// The variable that hides every device from it, if one does.
    hidden_by: Option<String>,
}

pub fn doctor(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let report = examine(arguments)?;
    output::print(&report, arguments.json, text::print)?;
    Ok(ExitCode::from(u8::from(report.findings.iter().any(|finding| finding.severity == Severity::Error))))
}

fn examine(arguments: &Arguments) -> anyhow::Result<Report> {
    let programs = arguments.programs.iter().map(|path| programs::examine(path)).collect::<Result<_, _>>()?;
    // Every probe needs the library, so its absence is one error and not a finding about each backend.
    Library::path()?;
    let variables = variables()?;
    // The probes go on without a bad value, and neither overwrite a trace nor suffer an injected fault.
    let bad = variables.iter().filter(|variable| variable.problem.is_some());
    bad.map(|variable| variable.name.as_str()).chain(observer::ALL).for_each(environment::unset);

    let limit = Duration::from_secs(arguments.timeout.into());
    let order = candidate_backends()?;
    let mut report = Report {
        format_version: FORMAT_VERSION,
        lazyhip_version: env!("CARGO_PKG_VERSION"),
        variables,
        order: order.iter().map(|backend| backend.name()).collect(),
        amd: Amd { runtimes: runtimes::survey(limit)?, access: access::examine("/".as_ref()) },
        nvidia: probe::run(Subject::Backend(Backend::Nvidia), limit)?,
        cpu: probe::run(Subject::Backend(Backend::Cpu), limit)?,
        targets: Targets { nvidia: Gpu::names(), cpu: Gpu::names() },
        choices: Vec::new(),
        programs,
        findings: Vec::new(),
    };
    for caller in Caller::all() {
        let backend = order.iter().find(|&&backend| report.is_taken(backend, caller));
        let hidden_by = backend.and_then(|&backend| report.hip_view(backend, caller)?.hidden_by.clone());
        let backend = backend.filter(|_| hidden_by.is_none()).map(|backend| backend.name());
        report.choices.push(Choice { caller, backend, hidden_by });
    }
    report.findings = findings::of(&report);
    Ok(report)
}

fn variables() -> anyhow::Result<Vec<Variable>> {
    let own =
        environment::check()?.into_iter().map(|variable| (variable.name, variable.value, variable.problem));
    let vendors =
        VENDOR_VARIABLES.into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?, None)));
    let all = own.chain(vendors);
    Ok(all
        .map(|(name, value, problem)| Variable { name, value: value.display().to_string(), problem })
        .collect())
}

impl Report {
    fn probe(&self, backend: Backend, caller: Caller) -> Option<&Probe> {
        match backend {
            Backend::Amd => {
                self.amd.runtimes.iter().find(|it| it.used_by.contains(&caller)).map(|it| &it.probe)
            }
            Backend::Nvidia => Some(&self.nvidia),
            _ => Some(&self.cpu),
        }
    }

    fn hip_view(&self, backend: Backend, caller: Caller) -> Option<&HipView> {
        self.probe(backend, caller)?.hip.as_ref().filter(|_| caller != Caller::Plugin)
    }

    /// Whether a start that reaches `backend` tries no later one. A crash or a hang there also ends the choice.
    fn is_taken(&self, backend: Backend, caller: Caller) -> bool {
        if let Some(view) = self.hip_view(backend, caller) {
            return view.hidden_by.is_some() || !view.devices.is_empty();
        }
        self.probe(backend, caller).is_some_and(|probe| match probe.status {
            Status::NotFound | Status::Lazyhip | Status::DoesNotLoad | Status::NoDevice => false,
            Status::Untested => caller != Caller::Plugin,
            Status::Passed | Status::PartlyTested | Status::Failed | Status::Crashed | Status::Hung => true,
        })
    }
}
