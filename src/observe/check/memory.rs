//! The program's allocations, live and recently freed, with the calls that made and freed them.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::CallSite;

/// More than the device keeps in quarantine.
const MAX_FREED: usize = 4096;

#[derive(Clone, PartialEq, Eq)]
pub enum Region {
    Device,
    /// Device memory that the host may use too.
    FineGrained,
    /// It may have been written at another address.
    Mapped,
    /// Device memory that another process may use too.
    Interprocess,
    Pinned,
    Managed,
    Registered,
    ManagedVariable,
    Variable(Arc<str>),
}

#[derive(Clone)]
pub struct Record {
    pub bytes: Range<u64>,
    pub region: Region,
    pub ticket: u64,
    pub allocated_at: Option<Arc<CallSite>>,
    pub freed_at: Option<Arc<CallSite>>,
    pub is_freed: bool,
    /// The ticket from which on its addresses may be something else's.
    pub released: u64,
}

/// No two overlap.
#[derive(Default)]
pub struct Records {
    by_start: BTreeMap<u64, Record>,
    /// Their starts and tickets, oldest first.
    freed: VecDeque<(u64, u64)>,
}

impl Region {
    /// Whether the host could be polling it while a kernel runs.
    pub fn is_coherent(&self) -> bool {
        matches!(self, Self::FineGrained | Self::Interprocess | Self::Pinned | Self::Registered)
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device | Self::FineGrained => "device memory",
            Self::Mapped => "mapped memory",
            Self::Interprocess => "interprocess memory",
            Self::Pinned => "pinned memory",
            Self::Managed => "managed memory",
            Self::Registered => "registered memory",
            Self::ManagedVariable => "a managed variable",
            Self::Variable(name) => return write!(f, "the variable {name}"),
        })
    }
}

impl Records {
    pub fn add(&mut self, bytes: Range<u64>, region: Region, ticket: u64, site: Option<Arc<CallSite>>) {
        let first = self.holding(bytes.start).map_or(bytes.start, |earlier| earlier.bytes.start);
        self.by_start.extract_if(first..bytes.end, |_, _| true).count();
        let record = Record {
            bytes,
            region,
            ticket,
            allocated_at: site,
            freed_at: None,
            is_freed: false,
            released: u64::MAX,
        };
        self.by_start.insert(record.bytes.start, record);
    }

    pub fn reclassify(&mut self, start: u64, region: Region) {
        if let Some(record) = self.by_start.get_mut(&start) {
            record.allocated_at.take_if(|_| region == Region::ManagedVariable);
            record.region = region;
        }
    }

    /// A free in stream order comes here twice, first when it is submitted.
    pub fn free(&mut self, start: u64, site: Option<Arc<CallSite>>) {
        let Some(record) = self.by_start.get_mut(&start).filter(|record| !record.is_freed) else { return };
        (record.is_freed, record.freed_at) = (true, site);
        self.freed.push_back((start, record.ticket));
        if self.freed.len() > MAX_FREED
            && let Some((start, ticket)) = self.freed.pop_front()
        {
            self.by_start.extract_if(start..=start, |_, record| record.ticket == ticket).count();
        }
    }

    pub fn release(&mut self, start: u64, ticket: u64) {
        self.by_start.entry(start).and_modify(|record| record.released = ticket);
    }

    pub fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    pub fn holding(&self, address: u64) -> Option<&Record> {
        let (_, below) = self.by_start.range(..=address).next_back()?;
        below.bytes.contains(&address).then_some(below)
    }
}
