//! Names that come from files, in messages.

use std::borrow::Cow;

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
