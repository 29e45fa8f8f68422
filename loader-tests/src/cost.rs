//! What one call of a plugin's entry costs. An entry may take minutes and gigabytes, so scenarios ask how
//! many calls they can afford, and say how many they made.

use std::time::Duration;

use crate::process;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    /// The process's greatest resident size.
    pub bytes: u64,
}

impl Cost {
    /// How many of `wanted` calls fit in `time`.
    pub(crate) fn calls_in(&self, time: Duration, wanted: usize) -> usize {
        wanted.min(time.div_duration_f64(self.time) as usize)
    }

    /// How many of `wanted` threads can call at once. A race needs two.
    pub(crate) fn callers(&self, wanted: usize) -> usize {
        let room =
            process::available_bytes().map_or(usize::MAX, |free| (free / 2 / self.bytes.max(1)) as usize);
        self.calls_in(Duration::from_secs(20), wanted).min(room).max(2)
    }
}

#[test]
fn a_costly_entry_is_called_less() {
    let cost = |milliseconds, bytes| Cost { time: Duration::from_millis(milliseconds), bytes };
    let callers = [cost(0, 0), cost(2000, 0), cost(60_000, 0), cost(1, 1 << 50)].map(|cost| cost.callers(64));
    assert_eq!(callers, [64, 10, 2, 2]);
}
