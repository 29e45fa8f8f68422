//! The facts of the built library: its symbols, and the variables that it obeys.

use std::path::Path;
use std::process::Command;

use lazyhip_test_support::{Run, c_compiler, compile, exports, source};

use crate::Facts;

pub fn symbols(library: &Path) -> Facts {
    let headers = Command::new("objdump").arg("--private-headers").arg(library).succeed().stdout;
    let soname = headers.lines().find_map(|line| line.trim().strip_prefix("SONAME"));
    // These are for lazyhip's own programs, and are not promised.
    let exports = exports(library).into_iter().filter(|(name, _)| !name.starts_with("lazyhip_private_"));
    let exports = exports.map(|(name, node)| match node {
        Some(node) => format!("{name}@{node}"),
        None => name,
    });
    exports.chain(soname.map(|name| format!("SONAME {}", name.trim()))).collect()
}

/// The name of each variable that the library reads, and those `NAME=VALUE` among `settings` that it accepts.
pub fn variables(library: &Path, settings: &Facts) -> Facts {
    let spy =
        compile("spy", c_compiler().arg(source("tests/compatibility/src/spy.c")).args(["-rdynamic", "-ldl"]));
    let spy = |job, (name, value): (&str, &str)| {
        Command::new(&spy).arg(library).arg(job).env_clear().env(name, value).run()
    };
    // Some are read only when a check is on or fails, and the vendors' only when the CPU is not the first choice.
    let runs = [("LAZYHIP_FORBID_INIT", "1"), ("LAZYHIP_BACKEND", "amd,cpu"), ("LAZYHIP_CHECK", "1")]
        .map(|setting| spy("start", setting));
    let read =
        runs.iter().flat_map(|finished| finished.stdout.lines()).filter(|name| is_lazyhips_concern(name));
    let is_accepted =
        |setting: &&String| setting.split_once('=').is_some_and(|it| spy("check", it).code() == Some(0));
    read.map(String::from).chain(settings.iter().filter(is_accepted).cloned()).collect()
}

fn is_lazyhips_concern(name: &str) -> bool {
    name.starts_with("LAZYHIP_")
        || name.ends_with("_VISIBLE_DEVICES")
        || ["HIP_PATH", "ROCM_PATH"].contains(&name)
}
