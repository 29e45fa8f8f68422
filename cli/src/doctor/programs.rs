//! The HIP runtimes that a program and its libraries load at start, without lazyhip.

use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, ensure};
use serde::Serialize;

#[derive(Serialize)]
pub struct Program {
    pub path: String,
    pub runtimes: Vec<Needed>,
}

#[derive(Serialize)]
pub struct Needed {
    pub name: String,
    /// `None` if the dynamic loader does not find it.
    pub file: Option<String>,
}

pub fn examine(path: &Path) -> anyhow::Result<Program> {
    let listing = Command::new("ldd").arg(path::absolute(path)?).env("LC_ALL", "C").output();
    let listing = listing.context("cannot run ldd")?;
    let complaint = String::from_utf8_lossy(&listing.stderr);
    ensure!(
        listing.status.success(),
        "{path:?}: {}",
        complaint.rsplit(": ").next().unwrap_or_default().trim()
    );
    let runtimes = String::from_utf8_lossy(&listing.stdout).lines().filter_map(runtime_in).collect();
    Ok(Program { path: path.display().to_string(), runtimes })
}

/// A line is `NAME => FILE (ADDRESS)`, `NAME => not found` or, for a preload, `FILE (ADDRESS)`.
fn runtime_in(line: &str) -> Option<Needed> {
    let line = line.rsplit_once(" (0x").map_or(line, |(before, _)| before).trim();
    let (name, file) = line.split_once(" => ").unwrap_or((line, line));
    let name = name.rsplit('/').next().filter(|name| name.starts_with("libamdhip64"))?;
    Some(Needed { name: name.into(), file: (file != "not found").then(|| file.into()) })
}
