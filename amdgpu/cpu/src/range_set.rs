//! A set of addresses, in which ranges that touch are one.

use std::collections::BTreeMap;
use std::ops::Range;

/// The end of each range, by its start.
#[derive(Default)]
pub struct RangeSet(BTreeMap<u64, u64>);

impl RangeSet {
    pub fn holding(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.0.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// Adds a range, or takes it out.
    pub fn set(&mut self, range: Range<u64>, is_member: bool) {
        let start = self.holding(range.start.saturating_sub(1)).map_or(range.start, |before| before.start);
        let end = self.holding(range.end).map_or(range.end, |after| after.end);
        self.0.extract_if(start..end, |_, _| true).count();
        let parts = if is_member { [start..end, 0..0] } else { [start..range.start, range.end..end] };
        self.0.extend(parts.into_iter().filter(|part| !part.is_empty()).map(|part| (part.start, part.end)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_three_changes_agree_with_a_list_of_flags() {
        let ranges = (1..6).flat_map(|start| (start + 1..7).map(move |end| start..end));
        let changes: Vec<_> = ranges.flat_map(|range| [(range.clone(), false), (range, true)]).collect();
        for index in 0..changes.len().pow(3) {
            let (mut set, mut flags) = (RangeSet::default(), [false; 8]);
            for place in 0..3 {
                let (range, is_member) = changes[index / changes.len().pow(place) % changes.len()].clone();
                flags[range.start as usize..range.end as usize].fill(is_member);
                set.set(range, is_member);
            }
            for address in 0..8 {
                let is_gap = |at: &u64| !flags[*at as usize];
                let run = || (0..address).rfind(is_gap).unwrap() + 1..(address..8).find(is_gap).unwrap();
                assert_eq!(set.holding(address), flags[address as usize].then(run));
            }
        }
    }
}
