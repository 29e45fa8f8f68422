//! Sums up a launch's history as the ranges of memory that it touched.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Extent;
use super::finding::Stretch;
use super::history::{Entry, LINE_BYTES, LINES};
use super::launch::LaunchCheck;
use crate::lock;
use lazyhip_isa::WaveSize;

/// Gives each byte of a line to one of its entries, as starts and ends in order.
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

impl LaunchCheck {
    pub(super) fn footprint(&self, wave_size: WaveSize) -> (Vec<Extent>, Vec<Stretch>) {
        let (mut extents, mut stretches, mut places) =
            (Vec::<Extent>::new(), Vec::<Stretch>::new(), BTreeMap::new());
        let mut last_site = None;
        for (page_start, page) in self.history.pages() {
            let lines = lock(&page.lines);
            let (mut entries, mut parts) = (Vec::new(), Vec::new());
            for (line, line_start) in (0..LINES).zip((page_start..).step_by(LINE_BYTES as usize)) {
                entries.extend(lines.of_line(line));
                divide(&mut entries, &mut parts);
                for (start, end, entry) in parts.drain(..) {
                    let (bytes, touch) =
                        (line_start + u64::from(start)..line_start + u64::from(end), entry.kind.touch());
                    let stretch = Stretch {
                        start: bytes.start,
                        block: entry.stamp.block,
                        thread: u16::from(entry.stamp.wave) * wave_size.lanes() as u16
                            + u16::from(entry.lane_at(start)),
                        size: entry.size,
                        skipped: ((start as i32 - i32::from(entry.start)) % i32::from(entry.size)) as u8,
                    };
                    let goes_on = |last: &Stretch| {
                        (last.block, last.size) == (stretch.block, stretch.size)
                            && last.at(bytes.start) == stretch.at(bytes.start)
                    };
                    if !stretches.last().is_some_and(goes_on) {
                        stretches.push(stretch);
                    }
                    let is_same_site = last_site.replace(entry.site) == Some(entry.site);
                    match extents.last_mut() {
                        Some(last)
                            if is_same_site && (last.bytes.end, last.touch) == (bytes.start, touch) =>
                        {
                            last.bytes.end = bytes.end
                        }
                        _ => {
                            let place =
                                places.entry(entry.site).or_insert_with(|| Arc::new(self.place(entry.site)));
                            extents.push(Extent { bytes, touch, place: Arc::clone(place) });
                        }
                    }
                }
            }
        }
        (extents, stretches)
    }
}
