//! Sums up a launch's history as the ranges of memory that it touched.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::calls::Site;
use super::finding::Stretch;
use super::history::{Entry, LINE_BYTES, LINES, Lines};
use super::launch::LaunchCheck;
use super::sweep::{Manner, Sweep};
use super::{Extent, Place, Touch};
use crate::lock;
use lazyhip_isa::WaveSize;

/// Gives each byte of a line to one of its entries, as starts and ends in order.
#[inline]
fn divide<'a>(entries: &mut Vec<&'a Entry>, parts: &mut Vec<(u32, u32, &'a Entry)>) {
    // Going by site gives bytes that several sites read to the same one, and so makes long extents.
    entries.sort_unstable_by_key(|entry| (entry.kind.touch(), entry.site));
    let mut taken = 0;
    for entry in entries.drain(..) {
        let mut bytes = entry.bytes & !taken;
        taken |= bytes;
        while bytes != 0 {
            let start = bytes.trailing_zeros();
            let end = start + (bytes >> start).trailing_ones();
            parts.push((start, end, entry));
            bytes &= u128::MAX.unbounded_shl(end);
        }
    }
    parts.sort_unstable_by_key(|&(start, ..)| start);
}

/// Likewise for the sweeps of a page.
fn divide_sweeps(page_start: u64, sweeps: &mut [Sweep]) -> Vec<(Range<u64>, &Sweep)> {
    sweeps.sort_by_key(|sweep| (sweep.manner.kind.touch(), sweep.manner.site));
    let mut parts: Vec<(Range<u64>, &Sweep)> = Vec::with_capacity(sweeps.len());
    for sweep in &*sweeps {
        let Range { mut start, end } = sweep.bytes_in(page_start);
        let mut next = parts.partition_point(|(taken, _)| taken.end <= start);
        while start < end {
            let free_until = parts.get(next).map_or(end, |(taken, _)| taken.start.min(end));
            if start < free_until {
                parts.insert(next, (start..free_until, sweep));
            }
            (start, next) = (parts[next].0.end, next + 1);
        }
    }
    parts
}

struct Footprint<'a> {
    launch: &'a LaunchCheck,
    extents: Vec<Extent>,
    stretches: Vec<Stretch>,
    places: BTreeMap<Site, Arc<Place>>,
    last_site: Option<Site>,
}

impl Footprint<'_> {
    #[inline]
    fn add(&mut self, stretch: Stretch, end: u64, touch: Touch, site: Site) {
        if !self.stretches.last().is_some_and(|last| last.runs_into(&stretch)) {
            self.stretches.push(stretch);
        }
        let is_same_site = self.last_site.replace(site) == Some(site);
        match self.extents.last_mut() {
            Some(last) if is_same_site && (last.bytes.end, last.touch) == (stretch.start, touch) => {
                last.bytes.end = end
            }
            _ => {
                let place = self.places.entry(site).or_insert_with(|| Arc::new(self.launch.place(site)));
                self.extents.push(Extent { bytes: stretch.start..end, touch, place: Arc::clone(place) });
            }
        }
    }

    fn add_sweeps(&mut self, page_start: u64, sweeps: &mut [Sweep]) {
        for (bytes, sweep) in divide_sweeps(page_start, sweeps) {
            let Manner { site, kind, size, stride, .. } = sweep.manner;
            let stretch = Stretch {
                start: bytes.start,
                block: sweep.stamp.block,
                thread: sweep.first_thread() as u16,
                stride,
                skipped: (bytes.start - sweep.origin) as i16 - i16::from(size - stride),
                period: sweep.period,
                block_step: sweep.block_step,
            };
            self.add(stretch, bytes.end, kind.touch(), site);
        }
    }

    fn add_lines(&mut self, page_start: u64, lines: &Lines, wave_size: WaveSize) {
        let (mut entries, mut parts) = (Vec::new(), Vec::new());
        for (line, line_start) in (0..LINES).zip((page_start..).step_by(LINE_BYTES as usize)) {
            entries.extend(lines.of_line(line));
            divide(&mut entries, &mut parts);
            for (start, end, entry) in parts.drain(..) {
                let reach = entry.reach(start);
                let stretch = Stretch {
                    start: line_start + u64::from(start),
                    block: entry.stamp.block,
                    thread: u16::from(entry.stamp.wave) * wave_size.lanes() as u16
                        + u16::from(entry.lane_at(start)),
                    stride: entry.stride,
                    skipped: if reach < 0 { reach } else { reach % i32::from(entry.stride) } as i16,
                    period: 0,
                    block_step: 0,
                };
                self.add(stretch, line_start + u64::from(end), entry.kind.touch(), entry.site);
            }
        }
    }
}

impl LaunchCheck {
    pub(super) fn footprint(&self, wave_size: WaveSize) -> (Vec<Extent>, Vec<Stretch>) {
        let (extents, stretches, places, last_site) = Default::default();
        let mut footprint = Footprint { launch: self, extents, stretches, places, last_site };
        for (start, page) in self.history.pages() {
            let mut accesses = lock(&page.accesses);
            footprint.add_sweeps(start, &mut accesses.sweeps);
            accesses.lines.iter().for_each(|lines| footprint.add_lines(start, lines, wave_size));
        }
        (footprint.extents, footprint.stretches)
    }
}
