//! Printing a report on stdout.

use std::io::{self, Write};

use serde::Serialize;

/// The reader, such as `head`, has what it wanted.
pub fn is_unread(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// A reader that leaves early is no error, so the exit status still tells what the report found.
pub fn print<R: Serialize>(
    report: &R,
    as_json: bool,
    as_text: fn(&R, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let printed = if as_json {
        writeln!(out, "{}", serde_json::to_string_pretty(report)?)
    } else {
        as_text(report, &mut out)
    };
    printed.or_else(|error| if is_unread(&error) { Ok(()) } else { Err(error) })
}
