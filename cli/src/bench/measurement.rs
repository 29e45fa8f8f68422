//! Times, and the figures that they give.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Plan, announce};

pub fn timed<T>(step: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let began = Instant::now();
    step().map(|value| (value, began.elapsed()))
}

impl Plan {
    /// The time of each round, after one to warm up.
    pub fn time(self, mut round: impl FnMut() -> Result<()>) -> Result<Vec<Duration>> {
        round()?;
        (0..self.rounds).map(|_| Ok(timed(&mut round)?.1)).collect()
    }
}

/// What a round's time is turned into.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Microseconds for each of so many operations.
    TimeEach(usize),
    /// Gigabytes a second, for so many bytes.
    Bandwidth(usize),
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    name: String,
    pub title: String,
    pub unit: String,
    pub median: Option<f64>,
    pub quartiles: Option<[f64; 2]>,
    pub samples: Vec<f64>,
    pub failure: Option<String>,
}

impl Measurement {
    pub fn take(name: &str, title: &str, unit: Unit, run: impl FnOnce() -> Result<Vec<Duration>>) -> Self {
        announce(title);
        Self::of(name, title, unit, run())
    }

    pub fn of(name: &str, title: &str, unit: Unit, times: Result<Vec<Duration>>) -> Self {
        let figure = |time: &Duration| match unit {
            Unit::TimeEach(operations) => time.as_nanos() as f64 / (1000 * operations) as f64,
            Unit::Bandwidth(bytes) => bytes as f64 / time.as_nanos().max(1) as f64,
        };
        let samples: Vec<f64> = times.iter().flatten().map(figure).collect();
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        Self {
            name: name.into(),
            title: title.into(),
            unit: if matches!(unit, Unit::TimeEach(_)) { "us" } else { "GB/s" }.into(),
            median: quantile(&sorted, 0.5),
            quartiles: quantile(&sorted, 0.25).zip(quantile(&sorted, 0.75)).map(Into::into),
            samples,
            failure: times.err().map(|error| format!("{error:#}")),
        }
    }
}

/// Interpolates between the two nearest samples.
fn quantile(sorted: &[f64], fraction: f64) -> Option<f64> {
    let position = sorted.len().checked_sub(1)? as f64 * fraction;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    Some(below + (above - below) * position.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_become_figures_in_the_order_measured() {
        let times = || Ok([400, 100, 200, 800].map(Duration::from_micros).into());
        let each = Measurement::of("", "", Unit::TimeEach(100), times());
        assert_eq!(each.samples, [4.0, 1.0, 2.0, 8.0]);
        assert_eq!((each.median, each.quartiles), (Some(3.0), Some([1.75, 5.0])));
        assert_eq!(Measurement::of("", "", Unit::Bandwidth(800_000), times()).samples, [2.0, 8.0, 4.0, 1.0]);
    }
}
