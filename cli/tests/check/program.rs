//! Building and running `programs/planted.hip`, and reading the marks in its source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use lazyhip_test_support::compilers::Toolchain;
use lazyhip_test_support::{Finished, Run, compile, source};
use serde_json::Value;

pub const TARGETS: [&str; 3] = ["gfx1030", "gfx1100", "gfx942"];
const FOLDER: &str = "cli/tests/check/programs";

pub static UNOPTIMISED: LazyLock<PathBuf> = LazyLock::new(|| build(["-O0", "-g"]));
pub static OPTIMISED: LazyLock<PathBuf> = LazyLock::new(|| build(["-O3", "-gline-tables-only"]));

fn build(flags: [&str; 2]) -> PathBuf {
    let mut clang = Toolchain::Clang19.for_program(&TARGETS);
    clang.args(flags).args(["-std=c++17", "-I"]).arg(source("tests/support/c"));
    compile("planted", clang.arg(source(FOLDER).join("planted.hip")).arg("-lamdhip64"))
}

pub fn lazyhip_run(flags: &[&str], program: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lazyhip"));
    command
        .arg("run")
        .args(flags)
        .arg("--")
        .arg(program)
        .env_remove("LAZYHIP_BACKEND")
        .env("LAZYHIP_ABI", "7");
    command
}

/// Runs a program under `--check-json`, and also gives that report.
pub fn checked(flags: &[&str], program: &Path, arguments: &[&str]) -> (Finished, Value) {
    let folder = tempfile::tempdir().unwrap();
    let flags = [&["--check-json", "report.json"], flags].concat();
    let finished = lazyhip_run(&flags, program).args(arguments).current_dir(&folder).run();
    (finished, serde_json::from_slice(&fs::read(folder.path().join("report.json")).unwrap()).unwrap())
}

pub struct Line {
    pub file: PathBuf,
    pub number: usize,
    pub text: String,
}

pub static LINES: LazyLock<Vec<Line>> = LazyLock::new(|| {
    let lines_of = |file: PathBuf| {
        let numbered = fs::read_to_string(&file).unwrap();
        let numbered = numbered.lines().zip(1..);
        Vec::from_iter(numbered.map(|(text, number)| Line { file: file.clone(), number, text: text.into() }))
    };
    fs::read_dir(source(FOLDER)).unwrap().flat_map(|entry| lines_of(entry.unwrap().path())).collect()
});

impl Line {
    /// The comment at the end of its code.
    pub fn mark(&self) -> Option<&str> {
        self.text.split_once("  // ").filter(|(code, _)| !code.trim().is_empty()).map(|(_, mark)| mark)
    }

    pub fn is(&self, frame: &Value) -> bool {
        frame["file"].as_str() == self.file.to_str() && frame["line"] == self.number
    }
}

/// The first line that has this mark, in the main file if there is one there, as a message shows it.
pub fn marked(mark: &str) -> String {
    let lines = LINES.iter().filter(|line| line.mark() == Some(mark));
    let line = lines.min_by_key(|line| !line.file.ends_with("planted.hip")).expect("a line with that mark");
    format!("{}:{}:", line.file.display(), line.number)
}
