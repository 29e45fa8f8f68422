//! Where allocations lie. Each has a slot in an arena: its bytes, padding that kernels may touch, and a gap that
//! they may not. A freed slot gives its pages back at once, but its addresses wait in a quarantine, so that a use
//! after free is a fault.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lazyhip_cpu::pages::Pages;

use super::arenas::{Arenas, Freed};
use super::shared::move_to_file;
use crate::os::memory::{HUGE_PAGE, PAGE, discard, map_again, use_huge_pages};
use crate::os::memory_limits::AddressLimit;
use crate::os::shared_file::SharedFile;
use crate::os::sync::Mutex;

const PAGE_BYTES: u64 = PAGE as u64;
const ALIGNMENT: u64 = 256;
/// A GPU lets a kernel run on to the end of a page, and some libraries do. So allocations are padded to whole
/// pages until this many are live. After that the small ones are packed.
const MAX_UNPACKED: usize = 2048;
const MAX_PACKED_BYTES: u64 = 32 << 10;
const MAX_GAP: u64 = 64 << 10;
const MIN_ARENA_BYTES: u64 = 2 << 20;
const MAX_QUARANTINED: usize = 1024;
const MAX_QUARANTINED_BYTES: u64 = 1 << 30;
/// What an arena for one allocation can take beyond that allocation's length.
const MAX_OVERHEAD: u64 = HUGE_PAGE as u64 + MAX_GAP + 2 * PAGE_BYTES;

/// Each class has arenas of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Packed,
    Paged,
    Huge,
}

impl Class {
    /// How much becomes resident at a touch.
    fn page_bytes(self) -> u64 {
        if self == Self::Huge { HUGE_PAGE as u64 } else { PAGE_BYTES }
    }
}

pub struct Slot {
    class: Class,
    range: Range<u64>,
    /// The allocation's length with its padding.
    pub padded: u64,
    /// Whether its pages are a shared mapping of their own.
    is_shared: AtomicBool,
}

impl Slot {
    pub fn address(&self) -> u64 {
        self.range.start
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

pub struct Slots {
    /// The addresses that the host may yet need, should the process have a limit on them.
    host_share: u64,
    accounts: Mutex<Accounts>,
}

#[derive(Default)]
struct Accounts {
    classes: [Arenas; 3],
    live: usize,
    quarantine: VecDeque<Slot>,
    quarantined_bytes: u64,
    /// As it was when an arena was last wanted.
    address_limit: Option<u64>,
}

impl Accounts {
    fn mapped(&self) -> u64 {
        self.classes.iter().map(Arenas::bytes).sum()
    }

    /// Frees the addresses of the oldest slots. Gives the arenas that this leaves empty.
    fn shrink_quarantine(&mut self, max_slots: usize, max_bytes: u64) -> Vec<Pages> {
        let mut emptied = Vec::new();
        while (self.quarantine.len() > max_slots || self.quarantined_bytes > max_bytes)
            && let Some(slot) = self.quarantine.pop_front()
        {
            self.quarantined_bytes -= slot.len();
            match self.classes[slot.class as usize].give_back(slot.range.clone()) {
                Freed::Arena(pages) => emptied.push(pages),
                Freed::Within(_) if slot.class == Class::Paged => {}
                // The pages at the slot's ends were shared with neighbours, which may be gone by now.
                Freed::Within(free) => {
                    let page = slot.class.page_bytes();
                    let start = free.start.max(slot.range.start / page * page);
                    // SAFETY: the range is free, and stays so while the accounts are borrowed.
                    unsafe { discard(start..free.end.min(slot.range.end.next_multiple_of(page))) };
                }
            }
        }
        emptied
    }
}

impl Slots {
    pub fn new(host_share: u64) -> Self {
        Self { host_share, accounts: Mutex::default() }
    }

    /// A zeroed slot. `len` is no more than the machine's memory.
    pub fn take(&self, len: u64, needs_own_pages: bool) -> Option<Slot> {
        let mut accounts = self.accounts.lock();
        let (class, padding, alignment) = if len >= HUGE_PAGE as u64 {
            (Class::Huge, PAGE_BYTES, PAGE_BYTES)
        } else if needs_own_pages || len > MAX_PACKED_BYTES || accounts.live < MAX_UNPACKED {
            (Class::Paged, PAGE_BYTES, PAGE_BYTES)
        } else {
            (Class::Packed, ALIGNMENT / 2, ALIGNMENT)
        };
        let padded = len.next_multiple_of(padding);
        let bytes = (padded + (len / 8).clamp(padding, MAX_GAP)).next_multiple_of(alignment);
        let range = self.find(&mut accounts, class, bytes).or_else(|| {
            accounts.shrink_quarantine(0, 0);
            self.find(&mut accounts, class, bytes)
        })?;
        accounts.live += 1;
        // Under the lock, or it could be lost in an export of the arena.
        if class == Class::Packed {
            // SAFETY: the range lies in an arena, and nobody else has it.
            unsafe { (range.start as *mut u8).write_bytes(0, padded as usize) };
        }
        Some(Slot { class, range, padded, is_shared: false.into() })
    }

    /// Makes a new slot a shared mapping of its own, and says whether it has. A process can have only so many.
    pub fn share(&self, slot: &Slot) -> bool {
        let has_room = slot.class != Class::Packed && self.accounts.lock().live <= MAX_UNPACKED;
        // SAFETY: the slot has its pages to itself, and they are not in use yet.
        let is_shared = has_room && unsafe { map_again(&slot.range, true) };
        slot.is_shared.store(is_shared, Relaxed);
        is_shared
    }

    /// Moves a slot into a file, and gives its offset there. A packed one has no pages of its own, so its whole arena
    /// moves, once.
    ///
    /// # Safety
    /// Nothing writes to any device memory meanwhile.
    pub unsafe fn export(&self, slot: &Slot) -> io::Result<(Arc<SharedFile>, u64)> {
        if slot.class != Class::Packed {
            slot.is_shared.store(true, Relaxed);
            // SAFETY: passed on to the caller.
            return Ok((unsafe { move_to_file(&slot.range)? }, 0));
        }
        let mut accounts = self.accounts.lock();
        let (pages, file) = accounts.classes[Class::Packed as usize].holding(slot.address());
        let file = match file {
            Some(file) => file,
            // SAFETY: passed on to the caller.
            None => file.insert(unsafe { move_to_file(&pages)? }),
        };
        Ok((Arc::clone(file), slot.address() - pages.start))
    }

    fn find(&self, accounts: &mut Accounts, class: Class, bytes: u64) -> Option<Range<u64>> {
        if let Some(range) = accounts.classes[class as usize].take(bytes) {
            return Some(range);
        }
        let limit = AddressLimit::now();
        accounts.address_limit = limit.map(|limit| limit.total);
        let room = limit.map_or(u64::MAX, |limit| self.room_within(limit, accounts));
        let arenas = &mut accounts.classes[class as usize];
        // Growing by a share of what there is keeps the count of mappings logarithmic.
        let generous = bytes.max(arenas.bytes() / 8).max(MIN_ARENA_BYTES);
        let lengths = [generous, bytes].map(|len| len.next_multiple_of(PAGE_BYTES));
        let map = |len: u64| Some((Pages::arena(len as usize, class.page_bytes() as usize)?, len));
        let (pages, len) = lengths.into_iter().filter(|&len| len <= room).find_map(map)?;
        pages.use_huge_pages(class == Class::Huge);
        arenas.add(pages, len);
        arenas.take(bytes)
    }

    /// How much more may be mapped. The host keeps its share, or half of what it has not used if that is less.
    fn room_within(&self, limit: AddressLimit, accounts: &Accounts) -> u64 {
        limit
            .available
            .saturating_sub(self.host_share.min(limit.available.saturating_add(accounts.mapped()) / 2))
    }

    /// The longest allocation that the process's limits on addresses are sure to allow.
    pub fn room(&self) -> u64 {
        if AddressLimit::now().is_none() {
            return u64::MAX;
        }
        let mut accounts = self.accounts.lock();
        accounts.shrink_quarantine(0, 0);
        let room = AddressLimit::now().map_or(u64::MAX, |limit| self.room_within(limit, &accounts));
        room.saturating_sub(MAX_OVERHEAD)
    }

    /// # Safety
    /// Nothing uses the slot any more.
    pub unsafe fn give_back(&self, slot: Slot) {
        let is_shared = slot.is_shared.load(Relaxed);
        // SAFETY: passed on to the caller.
        let is_zeroed = !is_shared || unsafe { map_again(&slot.range, false) };
        if is_shared && slot.class == Class::Huge {
            use_huge_pages(&slot.range);
        }
        // SAFETY: passed on to the caller.
        unsafe { discard(slot.range.clone()) };
        let mut accounts = self.accounts.lock();
        accounts.live -= 1;
        if !is_zeroed {
            return;
        }
        // Where addresses are limited, those in quarantine are kept from the host.
        let max_bytes =
            accounts.address_limit.map_or(u64::MAX, |limit| limit / 64).min(MAX_QUARANTINED_BYTES);
        accounts.quarantined_bytes += slot.len();
        if slot.len() > max_bytes {
            // It leaves at once, and must not push all the others out.
            accounts.quarantine.push_front(slot);
        } else {
            accounts.quarantine.push_back(slot);
        }
        let emptied = accounts.shrink_quarantine(MAX_QUARANTINED, max_bytes);
        drop(accounts);
        drop(emptied);
    }
}
