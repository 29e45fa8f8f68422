//! Each planted mistake is found once and at the right lines, and nothing is found where it has been mended.

use std::path::Path;

use lazyhip_test_support::AssertOutput;
use serde_json::{Value, json};

use crate::program::{LINES, Line, OPTIMISED, TARGETS, UNOPTIMISED, checked};

struct Planted {
    kind: &'static str,
    name: &'static str,
    body: &'static [Line],
}

fn planted() -> impl Iterator<Item = Planted> {
    LINES.iter().enumerate().filter_map(|(start, line)| {
        let (kind, name) = line.text.strip_prefix("PLANTED(\"")?.strip_suffix(") {")?.split_once("\", ")?;
        let len = LINES[start..].iter().position(|line| line.text == "}")?;
        Some(Planted { kind, name, body: &LINES[start..][..len] })
    })
}

/// The scenarios that have no mistake, which are those outside `faults.h` that are not planted.
fn correct() -> impl Iterator<Item = &'static str> {
    let lines = LINES.iter().filter(|line| !line.file.ends_with("faults.h"));
    lines.filter_map(|line| line.text.strip_prefix("SCENARIO(")?.strip_suffix(") {"))
}

fn problem_with(Planted { kind, body, .. }: &Planted, report: &Value) -> Option<String> {
    let [mistake] = &report["mistakes"].as_array().unwrap()[..] else {
        return Some("not one mistake".into());
    };
    let events = mistake["events"].as_array().unwrap();
    let marks: Vec<_> = body.iter().filter_map(|line| Some((line.mark()?, line))).collect();
    let is_missed = |&&(role, line): &&(&str, &Line)| {
        !events.iter().any(|event| event["role"] == role && line.is(&event["frames"][0]))
    };
    let is_access = |frame: &Value| LINES.iter().any(|line| line.mark() == Some("access") && line.is(frame));
    let is_astray = |event: &Value| {
        event["kernel"].is_string()
            && !(event["thread"].is_array() && event["frames"].as_array().unwrap().iter().any(is_access))
    };
    if mistake["kind"] != *kind || marks.is_empty() {
        Some(format!("not a marked {kind}"))
    } else if let Some((role, line)) = marks.iter().find(is_missed) {
        Some(format!("no {role} at line {}", line.number))
    } else {
        events.iter().any(is_astray).then(|| "a kernel's event is at another line".into())
    }
}

fn each_is_found(program: &Path) {
    let mut problems = Vec::new();
    for target in TARGETS {
        for scenario in planted() {
            let (finished, report) = checked(&["--arch", target], program, &[scenario.name]);
            let ran_on = finished.code() == Some(3) && finished.stdout == "ran on\n";
            let problem = problem_with(&scenario, &report).or((!ran_on).then(|| "it has not run on".into()));
            problems.extend(
                problem.map(|problem| format!("{} on {target}: {problem}: {finished}", scenario.name)),
            );
        }
    }
    assert!(problems.is_empty() && planted().count() > 20, "{}", problems.join("\n\n"));
}

fn mended_twins_are_clean(program: &Path) {
    let names = planted().map(|scenario| scenario.name).chain(correct());
    let arguments = Vec::from_iter(["--fixed"].into_iter().chain(names));
    for target in TARGETS {
        let (finished, report) = checked(&["--arch", target], program, &arguments);
        finished.assert_code(0).assert_prints_only("ran on\n");
        assert_eq!(report["mistakes"], json!([]));
        assert!(report["checked_launches"].as_u64().unwrap() > 30, "{report}");
    }
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn each_is_found_in_unoptimised_code() {
    each_is_found(&UNOPTIMISED);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn each_is_found_in_optimised_code() {
    each_is_found(&OPTIMISED);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn mended_twins_are_clean_in_unoptimised_code() {
    mended_twins_are_clean(&UNOPTIMISED);
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn mended_twins_are_clean_in_optimised_code() {
    mended_twins_are_clean(&OPTIMISED);
}
