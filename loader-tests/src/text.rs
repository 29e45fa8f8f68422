//! Figures and colours for people. Whoever prints a colour does so through `anstream`, which drops it from a pipe.

use std::fmt::Display;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() * 1e3 {
        ms @ ..10.0 => format!("{ms:.2} ms"),
        ms @ ..1000.0 => format!("{ms:.0} ms"),
        ms => format!("{:.2} s", ms / 1e3),
    }
}

/// Such as 1,000,000.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn some_of(items: &[String]) -> String {
    match items.split_at_checked(4) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

#[test]
fn figures_read_easily() {
    assert_eq!([0, 999, 1000, 469_002_048].map(count), ["0", "999", "1,000", "469,002,048"]);
    assert_eq!([210, 14_400, 1_920_000].map(Duration::from_micros).map(time), ["0.21 ms", "14 ms", "1.92 s"]);
}
