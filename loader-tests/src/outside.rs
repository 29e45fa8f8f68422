//! Running scenarios, each in a process of its own, and judging how those processes end.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lazyhip_embed::stand_in;
use lazyhip_program_support::process::{Finished, RunWithin};

use crate::fault::{self, Fault};
use crate::inside::{self, Mark};
use crate::plugin::Plugin;
use crate::scenarios::{self, Scenario};
use crate::{control, hook, text, valgrind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

pub struct Outcome {
    pub scenario: &'static Scenario,
    pub verdict: Verdict,
    /// What was seen, or why it failed or was skipped.
    pub finding: String,
    /// What a failure points to.
    pub fault: Option<&'static Fault>,
    /// Whatever else the process wrote.
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
}

/// One plugin's run of scenarios, in which what the earlier ones found informs the later.
pub struct Trial {
    pub plugin: Plugin,
    pub outcomes: Vec<Outcome>,
    /// The user's limit for each process.
    limit: Option<Duration>,
    /// What every process is given, and what is given to the plugin's.
    common_preload: OsString,
    preload: OsString,
}

/// The steps that a process announces, with the words for each.
const STEPS: [(&Fault, &str); 4] = [
    (fault::LOAD, "in dlopen"),
    (fault::CALL, "in the call"),
    (fault::CLOSE, "at dlclose"),
    (fault::EXIT, "at exit"),
];

const STOPPED: &str = ", and was stopped after";

impl Trial {
    pub fn new(plugin: Plugin, limit: Option<Duration>) -> Result<Self> {
        if plugin.under_valgrind {
            valgrind::expect_installed()?;
        }
        let mut common_preload = env::var_os("LD_PRELOAD").unwrap_or_default();
        if plugin.on_virtual_gpu {
            common_preload = stand_in::virtual_gpu::preload_list(&common_preload)?;
        }
        let preload =
            if plugin.is_lazyhip { common_preload.clone() } else { stand_in::preload_list(&common_preload)? };
        let mut trial = Self { plugin, outcomes: Vec::new(), limit, common_preload, preload };
        if trial.plugin.on_virtual_gpu {
            let Outcome { verdict, finding, .. } = trial.run_once(scenarios::FIND_RUNTIME)?;
            ensure!(verdict != Verdict::Skipped, "--virtual-gpu needs AMD's own HIP runtime: {finding}");
        }
        Ok(trial)
    }

    /// Runs the scenario as often as it asks, or until it does not pass.
    pub fn run(&mut self, scenario: &'static Scenario) -> Result<&Outcome> {
        // The main job measures the entry, so it runs unseen if it was not chosen.
        if scenario.opens
            && !scenario.is_main()
            && !self.plugin.has_shortcut()
            && self.outcomes.iter().all(|it| !it.scenario.opens || it.verdict == Verdict::Skipped)
        {
            self.run_once(scenarios::MAIN)?;
        }
        let began = Instant::now();
        let mut outcome = match self.reason_to_skip(scenario) {
            Some(reason) => Outcome::new(scenario, Verdict::Skipped, reason, None),
            None => self.run_once(scenario)?,
        };
        // Valgrind runs one thread at a time, so repeating the scenario would try no new interleaving.
        let runs = if self.plugin.under_valgrind { 1 } else { scenario.runs };
        for _ in 1..self.plugin.cost.calls_in(Duration::from_secs(5), runs) {
            if outcome.verdict == Verdict::Passed {
                outcome = self.run_once(scenario)?;
            }
        }
        outcome.time = began.elapsed();
        if let Some(runtime) = self.runtime_at_fault(&outcome)? {
            outcome.finding = format!("{}; {}", outcome.finding, control::blame(&runtime));
            outcome.fault = Some(fault::RUNTIME);
        }
        Ok(self.outcomes.push_mut(outcome))
    }

    /// Reports a scenario that the user has left out.
    pub fn skip(&mut self, scenario: &'static Scenario) -> &Outcome {
        self.outcomes.push_mut(Outcome::new(scenario, Verdict::Skipped, "--skip leaves it out".into(), None))
    }

    /// The file of AMD's runtime, if the plugin works on one, and the control fails there as the plugin has.
    fn runtime_at_fault(&mut self, outcome: &Outcome) -> Result<Option<PathBuf>> {
        let Outcome { scenario, fault, .. } = *outcome;
        if fault != scenario.strain || !fault.is_some_and(|fault| control::TELLS.contains(&fault)) {
            return Ok(None);
        }
        let Outcome { verdict: Verdict::Passed, finding: runtime, .. } =
            self.run_once(scenarios::FIND_RUNTIME)?
        else {
            return Ok(None);
        };
        let mut command = inside::command(scenario, &control::in_place_of(&self.plugin)?)?;
        command.env(control::RUNTIME_VARIABLE, &runtime);
        let repeated = self.run_process(scenario, command, self.common_preload.clone())?;
        let manner = |outcome: &Outcome| outcome.finding.split(STOPPED).next().map(str::to_owned);
        Ok((manner(&repeated) == manner(outcome)).then(|| runtime.into()))
    }

    fn reason_to_skip(&self, scenario: &Scenario) -> Option<String> {
        let basic_steps = [fault::LOAD, fault::CALL, fault::CLOSE].map(Some);
        let broke = |it: &Outcome| it.scenario.is_main() && basic_steps.contains(&it.fault);
        if scenario.only_lazyhip && !self.plugin.is_lazyhip {
            Some("it applies only to lazyhip itself".into())
        } else if self.plugin.under_valgrind && scenario.watches_memory {
            Some("valgrind takes its place".into())
        } else if scenario.opens && self.outcomes.iter().any(broke) {
            Some("it would only fail as the main job did".into())
        } else {
            let cause = scenario.moot_with.filter(|fault| self.has_found(fault))?;
            Some(format!("it would only fail because of {}", cause.id))
        }
    }

    fn run_once(&mut self, scenario: &'static Scenario) -> Result<Outcome> {
        self.run_process(scenario, inside::command(scenario, &self.plugin)?, self.preload.clone())
    }

    fn run_process(
        &mut self,
        scenario: &'static Scenario,
        mut command: Command,
        mut preload: OsString,
    ) -> Result<Outcome> {
        // No scenario makes more calls than this, unless it has found that they are quick.
        const MAX_CALLS: u32 = 20;
        if scenario.before_main {
            preload.extend([":".as_ref(), hook::library("early")?.as_os_str()]);
        }
        let slowdown = if self.plugin.under_valgrind { valgrind::SLOWDOWN } else { 1 };
        let limit = self.limit.unwrap_or(slowdown * scenario.limit + MAX_CALLS * self.plugin.cost.time);
        let finished = command.env("LD_PRELOAD", preload).run_within(limit)?;
        if let Some(cost) = inside::cost_in(&finished.stdout).filter(|_| !self.plugin.has_shortcut()) {
            self.plugin.cost = cost;
        }
        let outcome = match valgrind::first_report(&finished.stderr) {
            Some((fault, finding)) => Outcome::new(scenario, Verdict::Failed, finding, Some(fault)),
            None => self.judge(scenario, &finished),
        };
        Ok(Outcome { stdout: Mark::strip(&finished.stdout), stderr: finished.stderr, ..outcome })
    }

    fn judge(&self, scenario: &'static Scenario, finished: &Finished) -> Outcome {
        let first = |mark: Mark| mark.find(&finished.stdout).next().map(str::to_owned);
        let step = Mark::Step.find(&finished.stdout).last();
        let (step, when) = STEPS.into_iter().find(|(fault, _)| Some(fault.id) == step).unwrap_or(STEPS[0]);
        let hung = || format!("it hung {when}{STOPPED} {}", text::time(finished.time));
        let failure = match (first(Mark::Failed), finished.status) {
            (Some(failure), _) => failure,
            (None, None) => hung(),
            (None, Some(status)) if status.signal() == Some(libc::SIGALRM) => hung(),
            (None, Some(status)) if status.signal().is_some() => format!("it crashed {when} with {status}"),
            (None, Some(status)) => match (status.success(), first(Mark::Skipped), first(Mark::Passed)) {
                (true, Some(reason), _) => return Outcome::new(scenario, Verdict::Skipped, reason, None),
                (true, None, Some(finding)) => return Outcome::new(scenario, Verdict::Passed, finding, None),
                _ => format!("it ended the process {when}, with {status}"),
            },
        };
        // A step that has already failed by itself is not failing because of what this scenario adds.
        let suspect = scenario.strain.filter(|_| !self.has_found(step)).unwrap_or(step);
        let seen = first(Mark::Fault).and_then(|id| Fault::named(&id));
        Outcome::new(scenario, Verdict::Failed, failure, Some(seen.unwrap_or(suspect)))
    }

    fn has_found(&self, fault: &Fault) -> bool {
        self.outcomes.iter().any(|outcome| outcome.fault == Some(fault))
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.verdict == verdict).count()
    }

    /// Each fault that was found, with the outcomes that show it, of which there is at least one.
    pub fn faults(&self) -> impl Iterator<Item = (&'static Fault, Vec<&Outcome>)> {
        let showing =
            |fault| self.outcomes.iter().filter(|outcome| outcome.fault == Some(fault)).collect::<Vec<_>>();
        fault::ALL
            .iter()
            .map(move |&fault| (fault, showing(fault)))
            .filter(|(_, showing)| !showing.is_empty())
    }
}

impl Outcome {
    fn new(
        scenario: &'static Scenario,
        verdict: Verdict,
        finding: String,
        fault: Option<&'static Fault>,
    ) -> Self {
        Self {
            scenario,
            verdict,
            finding,
            fault,
            stdout: String::new(),
            stderr: String::new(),
            time: Duration::ZERO,
        }
    }
}
