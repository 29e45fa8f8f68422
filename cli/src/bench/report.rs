//! Times, the figures that they give, and the report.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::device::Device;
use super::kernels::BATCH;
use super::{Plan, announce, copies};

/// Rises when a member of the JSON report changes its meaning or goes. New members leave it as it is.
const FORMAT_VERSION: u32 = 1;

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
    title: String,
    unit: String,
    median: Option<f64>,
    quartiles: Option<[f64; 2]>,
    samples: Vec<f64>,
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

#[derive(Serialize)]
pub struct Report {
    format_version: u32,
    lazyhip_version: &'static str,
    device: Device,
    rounds: u32,
    launches_per_round: usize,
    elements: usize,
    copy_bytes: usize,
    measurements: Vec<Measurement>,
}

impl Report {
    pub fn new(device: Device, plan: Plan, measurements: Vec<Measurement>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            lazyhip_version: env!("CARGO_PKG_VERSION"),
            device,
            rounds: plan.rounds,
            launches_per_round: BATCH,
            elements: plan.elements,
            copy_bytes: copies::bytes(plan),
            measurements,
        }
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { device: Device { backend, name, target, .. }, elements, copy_bytes, .. } = self;
        writeln!(out, "{backend}: {name} ({target})")?;
        writeln!(out, "{BATCH} launches a round; {elements} elements; copies of {copy_bytes} bytes\n")?;
        let width = self.measurements.iter().map(|measurement| measurement.title.len()).max().unwrap_or(0);
        writeln!(out, "{:width$} {:>9}       {:^20}  rounds", "", "median", "middle half")?;
        for Measurement { title, unit, median, quartiles, samples, failure, .. } in &self.measurements {
            let Some((median, [low, high])) = median.zip(*quartiles) else {
                writeln!(out, "{title:width$} failed: {}", failure.as_deref().unwrap_or_default())?;
                continue;
            };
            let [median, low, high] = [median, low, high].map(three_digits);
            writeln!(
                out,
                "{title:width$} {median:>9} {unit:<4}  {low:>8} to {high:<8}  {:>6}",
                samples.len()
            )?;
        }
        Ok(())
    }
}

/// At least three significant digits, down to a thousandth.
fn three_digits(figure: f64) -> String {
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{figure:.decimals$}")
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

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0.1234, 1.234, 12.34, 1234.4].map(three_digits), ["0.123", "1.23", "12.3", "1234"]);
    }
}
