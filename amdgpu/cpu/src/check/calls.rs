//! Call stacks, each of which is stored once for a launch and then named by a number.

use std::collections::BTreeMap;

use super::Place;
use super::probe::Watch;
use crate::lock;
use lazyhip_isa::ops::Register;

/// A call beyond either limit is left out of reports.
const MAX_DEPTH: usize = 64;
const MAX_FRAMES: usize = 1 << 16;

/// A [`Place`], in two words.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub offset: u32,
    /// Zero in the kernel itself.
    pub frame: u32,
}

#[derive(Default)]
pub struct CallTree {
    /// The call that began each frame, from frame 1 on.
    calls: Vec<Site>,
    frames: BTreeMap<Site, u32>,
}

impl CallTree {
    fn frame_of(&mut self, call: Site) -> u32 {
        if self.calls.len() >= MAX_FRAMES {
            return self.frames.get(&call).copied().unwrap_or(call.frame);
        }
        *self.frames.entry(call).or_insert_with(|| {
            self.calls.push(call);
            self.calls.len() as u32
        })
    }

    pub fn place(&self, site: Site) -> Place {
        let caller = |site: &Site| self.calls.get(site.frame.checked_sub(1)? as usize).copied();
        let callers = std::iter::successors(caller(&site), caller).map(|call| call.offset.into());
        Place { offset: site.offset.into(), callers: callers.collect() }
    }
}

#[derive(Default)]
pub struct CallStack {
    pub frame: u32,
    /// Where each call returns to, and its caller's frame.
    returns: Vec<(u64, u32)>,
}

impl Watch<'_, '_> {
    pub fn call(&mut self, resume: u64) {
        let resume = self.context.grid.kernel.module.base().wrapping_add(resume);
        for wave in self.group.active_waves() {
            let call = self.site(wave.start);
            let frame =
                *self.batch.frames.entry(call).or_insert_with(|| lock(&self.launch.calls).frame_of(call));
            let stack = &mut self.wave_mut(wave.start).calls;
            if stack.returns.len() < MAX_DEPTH {
                stack.returns.push((resume, std::mem::replace(&mut stack.frame, frame)));
            }
        }
    }

    /// It is a return only if it goes where the last call said. Tail calls and long branches look the same.
    pub fn jump(&mut self, target: Register) {
        for wave in self.group.active_waves() {
            let target = self.group.read(target.into(), 2, wave.start, 0);
            let stack = &mut self.wave_mut(wave.start).calls;
            if let Some((_, frame)) = stack.returns.pop_if(|(resume, _)| *resume == target) {
                stack.frame = frame;
            }
        }
    }
}
