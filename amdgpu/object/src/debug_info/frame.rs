//! Places in source code, as reports show them.

use std::fmt;

use crate::text::printable;

/// Each part is empty or 0 where it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    /// Demangled.
    pub function: String,
    pub file: String,
    /// Also 0 for an instruction that the compiler has made out of several lines.
    pub line: u64,
    pub column: u64,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(if self.function.is_empty() { "??" } else { &self.function }))?;
        if self.file.is_empty() {
            return Ok(());
        }
        write!(f, " {}", printable(&self.file))?;
        [self.line, self.column].iter().take_while(|&&number| number != 0).try_for_each(|n| write!(f, ":{n}"))
    }
}

/// Shows frames as the sanitizers do, each on a new line.
pub struct Backtrace<'a>(pub &'a [Frame]);

impl fmt::Display for Backtrace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, frame)| write!(f, "\n    #{depth} {frame}"))
    }
}
