//! The words that reports share.

use std::borrow::Cow;

/// The program's file name, without its folder.
pub fn program_name() -> String {
    std::env::current_exe().unwrap_or_default().file_name().unwrap_or_default().display().to_string()
}

/// Tells apart the reports of a run's processes, which share a stderr.
pub fn this_process() -> String {
    format!("process {} ({})", std::process::id(), printable(&program_name()))
}

/// Such as "1 leak" and "2 leaks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Someone else's text, safe to show on a terminal and on one line.
pub fn printable(text: &str) -> Cow<'_, str> {
    // A large library has tens of megabytes of names, none of which needs an escape.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    // Beside the controls, Unicode's line separators and the marks that reorder what follows them.
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_debug().to_string() } else { c.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_steer_a_terminal_is_escaped() {
        assert_eq!(printable("l'été \"a\\b\"\n\x1b\u{9b}\u{202e}"), r#"l'été "a\b"\n\u{1b}\u{9b}\u{202e}"#);
    }
}
