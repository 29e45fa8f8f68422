//! The report, whose members are those of the JSON, and its table.

use std::io::{self, Write};

use serde::Serialize;

use super::device::Device;
use super::measurement::Measurement;
use super::workloads::BATCH;
use super::{Plan, copies};

/// Rises when a member of the JSON report changes its meaning or goes. New members leave it as it is.
const FORMAT_VERSION: u32 = 1;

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

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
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
    fn figures_keep_three_digits() {
        assert_eq!([0.1234, 1.234, 12.34, 1234.4].map(three_digits), ["0.123", "1.23", "12.3", "1234"]);
    }
}
