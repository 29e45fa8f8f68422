//! Finds a kernel's mistakes while it runs. `docs/checker.md` describes the algorithms.
//!
//! A kernel of a [checked](crate::AddressSpace::checked) address space is compiled with *probes* between its steps.
//! Other kernels have none, and pay nothing.
//!
//! | Part | Modules |
//! |---|---|
//! | What is reported | `finding`, `footprint` |
//! | What is kept for a device, a launch and a batch | `written`, `launch`, `batch` |
//! | Placing and running probes | `instrument`, `idioms`, `probe`, `calls` |
//! | Where an access goes, and whether it may | `addresses`, `runs`, `spaces`, `access` |
//! | The same for all its lanes at once | `window`, `whole` |
//! | Races | `kind`, `clock`, `history`, `sweep`, `settled`, `page`, `page_table`, `deferred`, `races`, `releases` |
//! | Values that come from unwritten memory | `taint`, `bit_rules`, `propagate`, `detours`, `transfer` |
//! | Skipped barriers and missing waits | `barriers`, `waits` |

mod access;
mod addresses;
mod barriers;
mod batch;
mod bit_rules;
mod calls;
mod clock;
mod deferred;
mod detours;
mod finding;
mod footprint;
mod history;
mod idioms;
mod instrument;
mod kind;
mod launch;
mod page;
mod page_table;
mod probe;
mod propagate;
mod races;
mod releases;
mod runs;
mod settled;
mod spaces;
mod sweep;
mod taint;
mod transfer;
mod waits;
mod whole;
mod window;
mod written;

pub(crate) use batch::BatchCheck;
pub use finding::{Action, Event, Extent, Finding, LaunchReport, Location, Place, Problem, Touch, Witnesses};
pub(crate) use instrument::Instrumenter;
pub(crate) use launch::LaunchCheck;
pub(crate) use probe::Probe;
pub use written::Checker;
