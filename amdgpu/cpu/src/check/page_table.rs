//! A value for each page of memory that has been asked for. Threads look them up without a lock.

use std::sync::OnceLock;

pub const PAGE_BYTES: u64 = 1 << 12;
const LEVEL_BITS: u32 = 9;

struct Level<T>(Box<[OnceLock<T>; 1 << LEVEL_BITS]>);

impl<T> Default for Level<T> {
    fn default() -> Self {
        Self(Box::new([const { OnceLock::new() }; _]))
    }
}

impl<T: Default> Level<T> {
    #[inline]
    fn at(&self, page: u64, level: u32) -> &T {
        self.0[(page >> (LEVEL_BITS * level)) as usize % (1 << LEVEL_BITS)].get_or_init(T::default)
    }

    #[inline(always)]
    fn get(&self, page: u64, level: u32) -> Option<&T> {
        self.0[(page >> (LEVEL_BITS * level)) as usize % (1 << LEVEL_BITS)].get()
    }

    /// What it has, each with its index appended to `prefix`.
    fn entries(&self, prefix: u64) -> impl Iterator<Item = (u64, &T)> {
        (prefix << LEVEL_BITS..).zip(self.0.iter()).filter_map(|(index, slot)| Some((index, slot.get()?)))
    }
}

type Levels<T> = Level<Level<Level<Level<Box<T>>>>>;

/// It covers 48 bits of address, which is all that Linux gives a process that does not ask for more.
#[derive(Default)]
pub struct PageTable<T>(Levels<T>);

impl<T: Default> PageTable<T> {
    #[inline(always)]
    pub fn at(&self, address: u64) -> &T {
        self.get(address).unwrap_or_else(|| self.add(address))
    }

    #[cold]
    fn add(&self, address: u64) -> &T {
        let page = address / PAGE_BYTES;
        self.0.at(page, 3).at(page, 2).at(page, 1).at(page, 0)
    }

    /// Unless it has never been asked for.
    #[inline(always)]
    pub fn get(&self, address: u64) -> Option<&T> {
        let page = address / PAGE_BYTES;
        Some(self.0.get(page, 3)?.get(page, 2)?.get(page, 1)?.get(page, 0)?)
    }

    /// With their addresses, in order.
    pub fn pages(&self) -> impl Iterator<Item = (u64, &T)> {
        self.0
            .entries(0)
            .flat_map(|(prefix, level)| level.entries(prefix))
            .flat_map(|(prefix, level)| level.entries(prefix))
            .flat_map(|(prefix, level)| level.entries(prefix))
            .map(|(page, value)| (page * PAGE_BYTES, &**value))
    }
}
