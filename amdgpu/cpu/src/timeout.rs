//! The time limit on a launch, and the message that says where its waves were when it ran out.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::fault::{Fault, FaultKind, Thread};
use super::grid::Grid;

/// How many places a message lists.
const MAX_PLACES: usize = 8;
const MAX_SKIPPED_WORDS: usize = 64;

/// In microseconds, or 0 for none.
static LIMIT: AtomicU64 = AtomicU64::new(0);

/// Makes a launch fail once this long has passed since its first time slice.
pub fn set_kernel_timeout(limit: Option<Duration>) {
    LIMIT.store(limit.map_or(0, |limit| limit.as_micros().clamp(1, u64::MAX.into()) as u64), Relaxed);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Running,
    AtBarrier,
    AtGridBarrier,
}

/// Where a subwave that has not ended is.
pub(super) struct Position {
    pub activity: Activity,
    /// The barrier that it waits at, or else the instructions that it runs next.
    pub code: RangeInclusive<u64>,
    pub first_thread: Thread,
}

#[derive(Default)]
pub(super) struct Timer {
    began: Option<Instant>,
    pub has_run_out: bool,
}

impl Timer {
    /// The first call starts it.
    #[inline]
    pub fn advance(&mut self) {
        if let limit @ 1.. = LIMIT.load(Relaxed) {
            self.has_run_out |=
                self.began.get_or_insert_with(Instant::now).elapsed().as_micros() > limit.into();
        }
    }
}

/// Counts the waves at each place, and names the first. Those that run come first, since they hold up the others.
#[cold]
pub(super) fn fault(grid: &Grid, positions: impl Iterator<Item = Position>, unstarted_blocks: u64) -> Fault {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_by_key(|it| [it.first_thread.block, it.first_thread.index].map(|[x, y, z]| [z, y, x]));
    let mut places = BTreeMap::new();
    for position in positions {
        places.entry((position.activity, *position.code.start())).or_insert((0, position)).0 += 1;
    }
    let mut text = format!("stopped at the time limit of {:?}", Duration::from_micros(LIMIT.load(Relaxed)));
    for (subwaves, first) in places.values().take(MAX_PLACES) {
        let activity = match first.activity {
            Activity::Running => "running",
            Activity::AtBarrier => "waiting at a barrier",
            Activity::AtGridBarrier => "waiting at a grid barrier",
        };
        // The head of a loop is often the compiler's own, and has no line.
        let has_line =
            |&offset: &u64| grid.kernel.module.object.frames_at(offset).iter().any(|it| it.line != 0);
        let offset = first.code.clone().step_by(4).take(MAX_SKIPPED_WORDS).find(has_line);
        let place = first.first_thread.locate(&grid.kernel, offset.unwrap_or(*first.code.start()));
        text += &match grid.waves_in(*subwaves) {
            1 => format!("\n  1 wave is {activity}; {place}"),
            waves => format!("\n  {waves} waves are {activity}; the first at {place}"),
        };
    }
    if places.len() > MAX_PLACES {
        text += "\n  more waves are at other places";
    }
    if unstarted_blocks > 0 {
        text +=
            &format!("\n  {unstarted_blocks} of its {} blocks had not started", grid.launch.block_count());
    }
    Fault::in_kernel(FaultKind::Timeout, &grid.kernel, text)
}
