//! The HIP runtimes that a program and its libraries load at start, without lazyhip.

use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, ensure};
use lazyhip_program_support::ldd;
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
    let runtimes = ldd::needs(&String::from_utf8_lossy(&listing.stdout)).filter_map(as_runtime).collect();
    Ok(Program { path: path.display().to_string(), runtimes })
}

fn as_runtime(need: ldd::Need) -> Option<Needed> {
    let name = need.name.rsplit('/').next().filter(|name| name.starts_with("libamdhip64"))?;
    Some(Needed { name: name.into(), file: need.file.map(Into::into) })
}
