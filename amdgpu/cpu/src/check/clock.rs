//! Which accesses happen before which, in memory that does not grow with the grid.

/// How many releases a clock tells apart.
const MAX_RELEASES: usize = 32;

/// What must come between an access and its wave's release, for that to publish it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// Nothing: the release may be the access itself.
    None,
    /// The release has to be a later instruction.
    Time,
    Fence,
}

/// When a thread did something.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub block: u32,
    /// How many barriers its wave had arrived at.
    pub epoch: u32,
    /// The launch's time, which advances after each release.
    pub time: u32,
    /// How many release fences its wave had passed since the last barrier. It stays at its largest value.
    pub fences: u16,
    pub wave: u8,
    pub lane: u8,
}

impl Stamp {
    fn agent(&self) -> (u32, u8) {
        (self.block, self.wave)
    }

    /// Whether a release at this stamp publishes an access: one of its block before a barrier, or an earlier one of
    /// its wave.
    fn publishes(&self, access: &Self, gap: Gap) -> bool {
        let has_gap = match gap {
            Gap::None => true,
            Gap::Time => access.time < self.time,
            Gap::Fence => access.fences < self.fences || self.fences == u16::MAX,
        };
        let is_own = (access.wave, access.epoch) == (self.wave, self.epoch) && access.time <= self.time;
        access.block == self.block && (access.epoch < self.epoch || is_own && has_gap)
    }
}

/// A vector clock that is cut short: the latest releases that someone has acquired, directly or through others.
#[derive(Clone, Default)]
pub struct Clock {
    /// At most one for each wave, in the order of [`Stamp::agent`].
    releases: Vec<Stamp>,
    /// Stands for the releases that were dropped. All that was done before this time counts as published,
    /// which can hide a race but never invents one.
    horizon: u32,
}

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.releases.is_empty() && self.horizon == 0
    }

    pub fn clear(&mut self) {
        self.releases.clear();
        self.horizon = 0;
    }

    /// Says whether that is news.
    pub fn insert(&mut self, release: Stamp) -> bool {
        let progress = |stamp: &Stamp| (stamp.epoch, stamp.time, stamp.fences);
        match self.releases.binary_search_by_key(&release.agent(), Stamp::agent) {
            Ok(at) if progress(&self.releases[at]) >= progress(&release) => return false,
            Ok(at) => self.releases[at] = release,
            Err(at) => self.releases.insert(at, release),
        }
        if self.releases.len() > MAX_RELEASES {
            let oldest = (0..self.releases.len()).min_by_key(|&at| self.releases[at].time).unwrap_or(0);
            let dropped = self.releases.remove(oldest);
            self.include_all_until(dropped.time);
        }
        true
    }

    pub fn include_all_until(&mut self, time: u32) {
        self.horizon = self.horizon.max(time.saturating_add(1));
    }

    pub fn join(&mut self, other: &Self) {
        self.horizon = self.horizon.max(other.horizon);
        other.releases.iter().for_each(|&release| _ = self.insert(release));
    }

    /// A barrier has made these needless.
    pub fn forget_block(&mut self, block: u32) {
        self.releases.retain(|release| release.block != block);
    }

    fn publishes(&self, access: &Stamp, gap: Gap) -> bool {
        let first = self.releases.partition_point(|release| release.block < access.block);
        let mut of_block = self.releases[first..].iter().take_while(|release| release.block == access.block);
        of_block.any(|release| release.publishes(access, gap))
    }
}

/// A wave that is about to access memory.
#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub now: Stamp,
    /// How many barriers it has left. That is fewer than its epoch between the halves of a split barrier.
    pub barriers_passed: u32,
    /// Its block's and its own.
    pub clocks: [&'a Clock; 2],
}

impl<'a> Observer<'a> {
    /// One that is not within a split barrier, and whose clocks are both `clock`.
    pub fn with_only(now: Stamp, clock: &'a Clock) -> Self {
        Self { now, barriers_passed: now.epoch, clocks: [clock; 2] }
    }

    #[inline]
    pub fn has_acquired(&self) -> bool {
        !(self.clocks[0].is_empty() && self.clocks[1].is_empty())
    }

    /// Whether an access happens before this wave's. Within a block no fence is asked for, since there it is often
    /// no instruction at all.
    #[inline]
    pub fn follows(&self, access: &Stamp, gap: Gap) -> bool {
        if access.block == self.now.block {
            access.wave == self.now.wave
                || access.epoch < self.barriers_passed
                || access.time < self.clocks[1].horizon
                || !self.clocks[1].is_empty()
                    && self.clocks[1].publishes(access, if gap == Gap::Fence { Gap::None } else { gap })
        } else {
            self.has_acquired()
                && self.clocks.iter().any(|clock| access.time < clock.horizon || clock.publishes(access, gap))
        }
    }
}
