//! Running a scenario in a process of its own, and judging how that process ended.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use lazyhip_test_support::{Finished, Run};

use crate::inside::{self, FAILED, PASSED, SKIPPED};
use crate::plugin::Plugin;
use crate::scenarios::Scenario;
use crate::{hook, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

pub struct Outcome {
    pub verdict: Verdict,
    /// What was seen, or why it failed or was skipped.
    pub finding: String,
    /// Whatever else the process wrote.
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
}

/// Runs the scenario as often as it asks, or until it does not pass.
pub fn run(scenario: &Scenario, plugin: &Plugin) -> Result<Outcome> {
    let began = Instant::now();
    let mut outcome = run_once(scenario, plugin)?;
    for _ in 1..scenario.runs {
        if outcome.verdict == Verdict::Passed {
            outcome = run_once(scenario, plugin)?;
        }
    }
    Ok(Outcome { time: began.elapsed(), ..outcome })
}

fn run_once(scenario: &Scenario, plugin: &Plugin) -> Result<Outcome> {
    let mut command = inside::command(scenario, plugin)?;
    if scenario.before_main {
        command.env("LD_PRELOAD", hook::library("early")?);
    }
    let finished = command.run_within(scenario.limit)?;
    let (verdict, finding) = judge(&finished, scenario.limit);
    let is_verdict = |line: &&str| [PASSED, FAILED, SKIPPED].iter().any(|mark| line.contains(mark));
    let stdout = finished.stdout.split_inclusive('\n').filter(|line| !is_verdict(line)).collect();
    Ok(Outcome { verdict, finding, stdout, stderr: finished.stderr, time: finished.time })
}

fn judge(finished: &Finished, limit: Duration) -> (Verdict, String) {
    let said = |mark| finished.stdout.lines().find_map(|line| Some(line.split_once(mark)?.1.to_owned()));
    let when = if said(PASSED).is_some() { " at exit" } else { "" };
    let failure = match (said(FAILED), finished.status) {
        (Some(failure), _) => failure,
        (None, None) => format!("it hung{when}, and was stopped after {}", text::time(limit)),
        (None, Some(status)) if status.signal().is_some() => format!("it crashed{when} with {status}"),
        (None, Some(status)) => match (status.success(), said(SKIPPED), said(PASSED)) {
            (true, Some(reason), _) => return (Verdict::Skipped, reason),
            (true, None, Some(finding)) => return (Verdict::Passed, finding),
            _ => format!("something else ended the process{when}, with {status}"),
        },
    };
    (Verdict::Failed, failure)
}
