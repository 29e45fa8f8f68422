//! What is printed and written.

use std::fs;

use lazyhip_loader::{fault, scenarios};
use lazyhip_test_support::{AssertOutput, Run, source};
use serde_json::{Value, json};

use crate::{loader_on, plugin};

const CHOSEN: [&str; 2] = ["--scenario", "dependencies,close,reload,runtime-absent"];

/// It stays mapped, and prints markup, a control character, an escape sequence and a byte that is not UTF-8.
const NOISY: [&str; 2] = ["-Wl,-z,nodelete", r#"-DAT_CALL=fputs("<a b=\"]]>&\">\1\33[1m\377é\n", stderr)"#];

#[test]
fn a_fault_is_explained_once_however_many_scenarios_show_it() {
    let finished = loader_on(&plugin(&NOISY)).args(CHOSEN).run();
    finished.assert_code(1).assert_output_has(&["(close and 1 more)", "1 passed, 2 failed, 1 skipped"]);
    assert_eq!(finished.stdout.matches("Cure: Link it without -z nodelete.").count(), 1, "{finished}");
    assert!(!finished.stdout.contains('\x1b'), "{finished}");
}

#[test]
fn a_skipped_scenario_cannot_fail_and_is_shown_as_skipped() {
    let finished = loader_on(&plugin(&NOISY)).args(CHOSEN).args(["--skip", "Close,reload"]).run();
    finished.assert_code(0).assert_stdout_has(&["--skip leaves it out", "1 passed, 0 failed, 3 skipped"]);
    loader_on(&plugin(&NOISY)).args(["--skip", "clos"]).run().assert_code(2).assert_stderr_has(&["'close'"]);
}

#[test]
fn json_and_junit_say_the_same_and_keep_odd_output_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (library, file) = (folder.path().join("lib<\"&\u{2}.so"), folder.path().join("report.xml"));
    fs::copy(plugin(&NOISY), &library).unwrap();
    let finished = loader_on(&library).args(CHOSEN).args(["--json", "--junit"]).arg(&file).run();
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    let totals =
        ["format_version", "passed", "failed", "skipped"].map(|field| report[field].as_u64().unwrap());
    assert_eq!(totals, [1, 1, 2, 1]);
    assert_eq!(report["faults"][0]["scenarios"], json!(["close", "reload"]));
    let output = report["scenarios"][1]["output"].as_str().unwrap();
    assert!(output.starts_with("<a b=\"]]>&\">") && output.ends_with("\u{fffd}é"), "{output:?}");

    let xml = fs::read_to_string(file).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let all = |tag| xml.descendants().filter(|node| node.has_tag_name(tag)).collect::<Vec<_>>();
    let totals =
        ["name", "tests", "failures", "skipped"].map(|name| all("testsuite")[0].attribute(name).unwrap());
    assert_eq!(totals, ["lib<\"&\u{fffd}.so", "4", "2", "1"]);
    assert_eq!([all("testcase"), all("failure"), all("skipped")].map(|nodes| nodes.len()), [4, 2, 1]);
    assert_eq!(all("failure")[0].attribute("type"), Some("stays-mapped-nodelete"));
    assert_eq!(all("system-out")[1].text(), Some(output));
}

#[test]
fn a_library_is_not_overwritten_by_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libplugin.so");
    fs::copy(plugin(&[]), &library).unwrap();
    loader_on(&library)
        .arg("--junit")
        .arg(&library)
        .run()
        .assert_code(2)
        .assert_output_has(&["will not overwrite"]);
    assert_eq!(fs::read(library).unwrap(), fs::read(plugin(&[])).unwrap());
}

#[test]
fn the_manual_has_every_scenario_and_fault() {
    let manual = fs::read_to_string(source("docs/loader.md")).unwrap();
    for name in scenarios::all().map(|scenario| scenario.name).chain(fault::ALL.iter().map(|fault| fault.id))
    {
        assert!(manual.contains(&format!("\n| `{name}` |")), "docs/loader.md has no row for {name}");
    }
}
