//! docs/api-coverage.md is what the table says. `UPDATE_GENERATED=1` rewrites it.

use std::collections::BTreeSet;

use lazyhip_test_support::assert_generated;

use super::export::Row;
use super::table::TOPICS;

const INTRODUCTION: &str = "\
# API coverage

This page is generated from `cabi/src/hip/table` by `UPDATE_GENERATED=1 cargo test -p lazyhip-cabi`.

lazyhip exports every function below with the ELF symbol version that AMD gives it, shown in brackets. On `amd`, calls go to AMD's
runtime. On `cpu` and `nvidia`, lazyhip implements all of them except those under \"AMD only\". Such a function prints its name and the
reason on stderr once, and returns `hipErrorNotSupported` if it returns a status.

The functions under \"Passed on\" are also exported by other libraries, and calling one starts no backend. The call goes to the
function that the caller would have reached without lazyhip. If there is none, lazyhip tries any loaded library that has the
function, and then the installed libhiprtc or libamdhip64 of the program's major version. If that fails too, the call fails as an
\"AMD only\" function does.

`__gnu_f2h_ieee` and `__gnu_h2f_ieee` (4.2) are bound only by references to that symbol version, which a program has if it was linked
to AMD's runtime. Other programs get these functions from their compiler's runtime library.
";

fn rows(visit: fn(&mut dyn FnMut(Row))) -> Vec<Row> {
    let mut rows = Vec::new();
    visit(&mut |row| rows.push(row));
    rows.sort_by_key(|row| row.name);
    rows
}

#[test]
fn the_coverage_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for &(topic, visit) in TOPICS {
        let rows = rows(visit);
        let implemented: BTreeSet<bool> = rows.iter().map(|row| row.implemented).collect();
        assert_eq!(implemented, BTreeSet::from([!topic.starts_with("AMD only")]), "{topic}");
        let names: Vec<String> = rows.iter().map(|row| format!("`{}` ({})", row.name, row.node)).collect();
        let lines: Vec<String> = names.chunks(3).map(|names| names.join(", ")).collect();
        page += &format!("\n## {topic} ({})\n\n{}\n", rows.len(), lines.join(",\n"));
    }
    assert_generated("../docs/api-coverage.md", &page);
}
