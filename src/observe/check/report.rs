//! The reports: one for each place, printed when it is first seen, and counted from then on.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use lazyhip_object::debug_info::{Backtrace, Frame};

use super::ignored::Ignored;
use super::json;
use crate::error::{Result, Status};
use crate::observe::text::{counted, printable, this_process};
use crate::observe::verdict;
use crate::os::panic::contain_panic;
use crate::os::sync::Mutex;
use crate::{config, log};

/// Mistakes at further places are only counted.
const MAX_REPORTS: usize = 100;
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    UninitializedRead,
    Race,
    StreamRace,
    SkippedBarrier,
    MissingWait,
    HostAccess,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::UseAfterFree => "use-after-free",
            Self::UninitializedRead => "uninitialized-read",
            Self::Race => "race",
            Self::StreamRace => "stream-race",
            Self::SkippedBarrier => "skipped-barrier",
            Self::MissingWait => "missing-wait",
            Self::HostAccess => "host-access",
        }
    }
}

pub struct Report {
    pub kind: Kind,
    pub summary: String,
    pub sections: Vec<Section>,
    pub count: u64,
}

/// Something that a kernel or the host did, and where.
#[derive(Default)]
pub struct Section {
    /// Its name in JSON.
    pub role: &'static str,
    pub heading: String,
    pub frames: Vec<Frame>,
    /// The kernel's name and the instruction's offset.
    pub instruction: Option<(String, u64)>,
    /// The block and the thread.
    pub thread: Option<[[u32; 3]; 2]>,
    pub call: Option<&'static str>,
    /// Whether it is one of those that tell one place from another.
    pub is_culprit: bool,
}

/// A mistake whose report has yet to be worded, which takes far longer than counting it.
pub struct Mistake<'a> {
    pub kind: Kind,
    /// Mistakes of one kind have the same report if they have the same key.
    pub key: Vec<Origin>,
    pub count: u64,
    pub is_ignored: Box<dyn FnOnce(&Ignored) -> bool + 'a>,
    /// Gives the summary and the sections.
    pub describe: Box<dyn FnOnce() -> (String, Vec<Section>) + 'a>,
}

/// An instruction or a call. The pointer is compared, and is held so that nothing else can come to lie there.
pub struct Origin(pub Option<Arc<dyn Send + Sync>>, pub Vec<u64>);

/// The file, line and column of each frame. Unrolled loops and instances of a template share those.
type SourcePlace = Vec<(String, u64, u64)>;
type OriginKey = (Kind, Vec<(usize, Vec<u64>)>);

pub struct Reports {
    ignored: Ignored,
    json_file: Option<PathBuf>,
    launches: AtomicU64,
    has_any: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    reports: Vec<Report>,
    /// Positions in `reports`.
    by_origin: BTreeMap<OriginKey, (usize, Vec<Origin>)>,
    by_source: BTreeMap<(Kind, Vec<SourcePlace>), usize>,
    /// How many times a mistake was made at a place that has no report.
    unreported: u64,
}

impl Section {
    fn source_place(&self) -> SourcePlace {
        let mut place: Vec<_> = self.frames.iter().map(|it| (it.file.clone(), it.line, it.column)).collect();
        place.extend(self.instruction.clone().filter(|_| !self.has_lines()).map(|(name, at)| (name, at, 0)));
        place
    }

    fn has_lines(&self) -> bool {
        self.frames.iter().any(|frame| frame.line != 0)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ERROR: {}: {}", self.kind.name(), printable(&self.summary))?;
        for section in &self.sections {
            write!(f, "\n  {}{}", printable(&section.heading), Backtrace(&section.frames))?;
        }
        if self.sections.iter().any(|section| section.instruction.is_some() && !section.has_lines()) {
            f.write_str("\n  For the kernel's source lines, build it with -g or -gline-tables-only.")?;
        }
        Ok(())
    }
}

impl Report {
    /// Its line in the summary. It names the outermost line, as the innermost often lies in HIP's headers.
    fn in_brief(&self) -> String {
        let place = self.sections.iter().find(|section| section.is_culprit).map(|section| {
            let frame =
                if section.instruction.is_some() { section.frames.last() } else { section.frames.first() };
            match (&section.instruction, frame) {
                (Some((kernel, offset)), _) if !section.has_lines() => {
                    format!("{kernel}, offset {offset:#x}")
                }
                (_, frame) => frame.cloned().unwrap_or_default().to_string(),
            }
        });
        let times = counted(self.count, "time");
        format!("\n  {}, {times}, in {}", self.kind.name(), printable(&place.unwrap_or_default()))
    }
}

impl Reports {
    pub fn new(ignored: Ignored) -> Self {
        // The program may change its folder later.
        let json_file =
            config::variable("LAZYHIP_CHECK_JSON").and_then(|file| std::path::absolute(file).ok());
        Self { ignored, json_file, launches: 0.into(), has_any: false.into(), state: Mutex::default() }
    }

    pub fn prepare(&self) -> Result<()> {
        self.write_json(&self.state.lock(), 0)
    }

    fn write_json(&self, state: &State, new_launches: u64) -> Result<()> {
        let Some(file) = &self.json_file else { return Ok(()) };
        json::update(file, &state.reports, new_launches).map_err(|error| {
            let message = format!("cannot write the check's report to {file:?}: {error}");
            log::fault(format_args!("{message}"));
            Status::Configuration.because(message)
        })
    }

    pub fn count_launch(&self) {
        self.launches.fetch_add(1, Relaxed);
    }

    pub fn add(&self, Mistake { kind, key: origins, count, is_ignored, describe }: Mistake) {
        if self.ignored.has_kind(kind) || is_ignored(&self.ignored) {
            return;
        }
        let identity = |Origin(owner, offsets): &Origin| {
            (owner.as_ref().map_or(0, |owner| Arc::as_ptr(owner).addr()), offsets.clone())
        };
        let (key, state) = ((kind, origins.iter().map(identity).collect()), &mut *self.state.lock());
        let position = match state.by_origin.get(&key) {
            Some(&(position, _)) => position,
            None if state.reports.len() == MAX_REPORTS => return state.unreported += count,
            None => {
                let (summary, sections) = describe();
                let position = self.find_or_print(state, Report { kind, summary, sections, count });
                if state.by_origin.len() == MAX_REMEMBERED {
                    state.by_origin.clear();
                }
                state.by_origin.insert(key, (position, origins));
                position
            }
        };
        let is_new = state.reports[position].count == 0;
        state.reports[position].count += count;
        // The process may never reach its exit handlers.
        if is_new {
            let _ = self.write_json(state, 0);
        }
    }

    /// Gives the position of the report for the same place. A new one is left with a count of 0.
    fn find_or_print(&self, state: &mut State, report: Report) -> usize {
        let culprits = report.sections.iter().filter(|section| section.is_culprit);
        let mut places: Vec<_> = culprits.map(Section::source_place).collect();
        places.sort();
        *state.by_source.entry((report.kind, places)).or_insert_with(|| {
            log::say(&format!("{report}\n"));
            if !self.has_any.swap(true, Relaxed) {
                verdict::record(&format!("--check has found a mistake in {}", this_process()));
            }
            state.reports.push(Report { count: 0, ..report });
            state.reports.len() - 1
        })
    }

    /// Says whether there is any report.
    pub fn conclude(&self) -> bool {
        // The lock may be held by a call that a signal has interrupted.
        let _ = contain_panic(|| {
            let state = self.state.lock();
            if !state.reports.is_empty() {
                let mut text = format!(
                    "SUMMARY: {} in {}",
                    counted(state.reports.len() as u64, "mistake"),
                    this_process()
                );
                text.extend(state.reports.iter().map(Report::in_brief));
                if state.unreported > 0 {
                    text += &format!(
                        "\n  and {} at places that were not examined",
                        counted(state.unreported, "time")
                    );
                }
                log::say(&text);
            }
            match self.launches.swap(0, Relaxed) {
                0 if state.reports.is_empty() => Ok(()),
                launches => self.write_json(&state, launches),
            }
        });
        self.has_any.load(Relaxed)
    }
}
