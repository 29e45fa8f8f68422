//! Finds a kernel's mistakes while it runs.

mod finding;
mod written;

pub use finding::{Action, Event, Extent, Finding, LaunchReport, Location, Place, Problem, Touch};
pub use written::Checker;
