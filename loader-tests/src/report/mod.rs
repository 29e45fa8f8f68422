//! A trial's results, for people and for CI.

pub mod json;
pub mod junit;
pub mod terminal;

use crate::outside::Outcome;

/// What a process wrote, without colours or control characters. The middle of a long text is left out.
fn output_of(outcome: &Outcome) -> String {
    abridged(&format!("{}\n{}", outcome.stdout, outcome.stderr))
}

fn abridged(text: &str) -> String {
    const KEPT_AT_EACH_END: usize = 15;
    let text = anstream::adapter::strip_str(text).to_string();
    let mut lines: Vec<_> = text.trim_matches('\n').lines().map(str::to_owned).collect();
    if let Some(left_out @ 2..) = lines.len().checked_sub(2 * KEPT_AT_EACH_END) {
        lines.splice(KEPT_AT_EACH_END..KEPT_AT_EACH_END + left_out, [format!("({left_out} more lines)")]);
    }
    lines.join("\n")
}

#[test]
fn long_output_keeps_its_ends() {
    let text = abridged(&(1..=100).map(|line| format!("\x1b[1m{line}\x07\n")).collect::<String>());
    assert!(
        text.starts_with("1\n2\n") && text.contains("\n15\n(70 more lines)\n86\n") && text.ends_with("\n100")
    );
}
