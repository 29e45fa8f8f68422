//! Barriers: what they order, and whether all of a block goes to the same one.

use super::launch::Deed;
use super::probe::Watch;
use super::{Action, Problem};

/// The barrier that a block is gathering at.
#[derive(Default)]
pub struct Meeting {
    /// The first thread to arrive, and its wave's epoch afterwards.
    first: Option<(u32, Deed)>,
    /// How many barriers some wave has left.
    opened: u32,
    /// After one skipped barrier the waves are out of step, and all later ones would be reported too.
    is_reported: bool,
}

/// Lanes that were inactive while their wave was at a barrier. They may have ended, which is allowed.
pub struct Absence {
    lanes: u64,
    barrier: Deed,
}

impl Watch<'_, '_> {
    pub fn arrive(&mut self) {
        for wave in self.group.active_waves() {
            let lanes = self.lanes_of_wave(&wave);
            let here = self.deed(Action::Barrier, wave.start, self.group.first_lane_of_wave(wave.start));
            let state = self.wave_mut(wave.start);
            (state.epoch, state.fences) = (state.epoch.wrapping_add(1), 0);
            let back = state.absences.iter().find(|absence| absence.lanes & lanes != 0);
            let back =
                back.map(|absence| (absence.barrier, (absence.lanes & lanes).trailing_zeros() as usize));
            let absent = state.absences.iter().fold(!lanes, |left, absence| left & !absence.lanes);
            if absent & u64::MAX >> (64 - 32 * wave.len()) != 0 {
                state.absences.push(Absence { lanes: absent, barrier: here });
            }
            let epoch = state.epoch;
            if let Some((skipped, lane)) = back {
                self.report_skip(wave.start, skipped, self.deed(Action::Barrier, wave.start, lane));
            }
            match &mut self.block_mut(wave.start).meeting.first {
                _ if lanes == 0 => {}
                &mut Some((at, first)) if at == epoch => {
                    if first.site != here.site {
                        self.report_parting(wave.start, [first, here]);
                    }
                }
                first => *first = Some((epoch, here)),
            }
        }
    }

    /// Code runs forward, so the earlier barrier is the one that was skipped.
    #[cold]
    fn report_parting(&mut self, subwave: usize, mut barriers: [Deed; 2]) {
        barriers.sort_by_cached_key(|barrier| {
            let place = self.launch.place(barrier.site);
            place.callers.into_iter().rev().chain([place.offset]).collect::<Vec<_>>()
        });
        self.report_skip(subwave, barriers[0], barriers[1]);
    }

    fn report_skip(&mut self, subwave: usize, skipped: Deed, instead: Deed) {
        if !std::mem::replace(&mut self.block_mut(subwave).meeting.is_reported, true) {
            self.report(Problem::SkippedBarrier, skipped, Some(instead));
        }
    }

    /// The first wave to leave a barrier pools what all the block's waves have acquired.
    pub fn depart(&mut self) {
        for wave in self.group.active_waves() {
            let state = self.wave_mut(wave.start);
            state.barriers_passed = state.epoch;
            let (epoch, position) = (state.epoch, state.block);
            let block = &mut self.batch.blocks[position];
            if std::mem::replace(&mut block.meeting.opened, epoch) != epoch {
                for wave in self.batch.waves.iter_mut().filter(|wave| wave.block == position) {
                    block.clock.join(&wave.clock);
                    wave.clock.clear();
                }
                block.clock.forget_block(block.number);
                block.forget_history(Some(epoch));
            }
        }
    }
}
