//! Allocations that other processes use too.
//!
//! An allocation is private memory, which is the quickest to get and to use. At its first export its pages move into
//! a shared file, at the same addresses.

use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use lazyhip_cpu::Reach;

use super::virtual_memory::refused;
use super::{DeviceRange, Heap};
use crate::device::Memory;
use crate::error::{Result, Status};
use crate::observe::check::Region;
use crate::os::memory::PAGE;
use crate::os::reservation::Reserved;
use crate::os::shared_file::{Locator, SharedFile};

const PAGE_BYTES: u64 = PAGE as u64;
/// No more than this is in memory twice.
const STEP_BYTES: usize = 4 << 20;

/// Where an exported allocation lies.
#[derive(Clone, Copy)]
pub struct Export {
    pub file: Locator,
    pub offset: u64,
    /// Its length with its padding.
    pub padded: u64,
}

/// Moves pages into a new file, with their contents. After a failure some may be in it.
///
/// # Safety
/// The pages are the caller's, and nothing writes to them meanwhile.
pub(super) unsafe fn move_to_file(pages: &Range<u64>) -> io::Result<Arc<SharedFile>> {
    let file = SharedFile::new(c"lazyhip", pages.end - pages.start)?;
    for start in pages.clone().step_by(STEP_BYTES) {
        let step = start..pages.end.min(start + STEP_BYTES as u64);
        // SAFETY: passed on to the caller.
        let contents = unsafe {
            std::slice::from_raw_parts(start as *const [u8; PAGE], (step.end - start) as usize / PAGE)
        };
        // Pages that have never been used take no memory, and go on taking none.
        for used in contents.split(|page| *page == [0; PAGE]).filter(|run| !run.is_empty()) {
            file.file()?.write_all_at(used.as_flattened(), used.as_ptr() as u64 - pages.start)?;
        }
        // SAFETY: passed on to the caller.
        unsafe { file.map_over(&step, start - pages.start)? };
    }
    Ok(Arc::new(file))
}

impl Heap {
    /// `pause` runs its argument while no kernel, copy or fill does.
    pub fn export(&self, memory: &dyn Memory, pause: impl FnOnce(&mut dyn FnMut())) -> Result<Export> {
        let range = (memory as &dyn std::any::Any).downcast_ref::<DeviceRange>();
        let Some(DeviceRange { owned: Some((slot, _)), exported, .. }) = range else {
            return Err(Status::InvalidValue.because("that kind of memory cannot be shared"));
        };
        let mut exported = exported.lock();
        if exported.is_none() {
            self.checks
                .iter()
                .for_each(|checks| checks.share_with_host(slot.address(), Region::Interprocess));
            let mut moved = None;
            // SAFETY: the device is paused, and the host does not write to device memory.
            pause(&mut || moved = Some(unsafe { self.slots.export(slot) }));
            *exported = moved.transpose().map_err(|error| refused("share memory", error))?;
        }
        let (file, offset) = exported.as_ref().expect("the pause has run");
        Ok(Export { file: file.locator(), offset: *offset, padded: slot.padded })
    }

    /// It takes no descriptor, and stays usable after its exporter has freed it or ended.
    pub fn import(
        self: &Arc<Self>,
        Export { file, offset, padded }: Export,
        len: u64,
    ) -> Result<Arc<dyn Memory>> {
        let gone =
            |error| Status::InvalidValue.because(format!("cannot open the exporter's memory: {error}"));
        let file = file.open().map_err(gone)?;
        let fits = len <= padded && padded <= file.size().map_err(gone)?.saturating_sub(offset);
        Status::InvalidValue.unless(fits, "the handle is damaged")?;
        let (skipped, unmapped) = (offset % PAGE_BYTES, |error| refused("map shared memory", error));
        let mapped = (skipped + padded).next_multiple_of(PAGE_BYTES);
        // A page on each side keeps an access just outside from landing in other memory.
        let addresses = Reserved::new(mapped + 2 * PAGE_BYTES).map_err(unmapped)?;
        let start = addresses.range().start + PAGE_BYTES;
        // SAFETY: the addresses are new, and the file cannot shrink.
        unsafe { file.map_over(&(start..start + mapped), offset - skipped) }.map_err(unmapped)?;
        let address = start + skipped;
        self.checks.iter().for_each(|checks| checks.allocated(address..address + len, Region::Interprocess));
        // SAFETY: `DeviceRange` removes it before the addresses go.
        unsafe { self.space.insert_with(address, len, padded, Reach::Peers) };
        Ok(Arc::new(Imported { range: DeviceRange::over(self, address, len), _addresses: addresses }))
    }
}

struct Imported {
    /// First, so that kernels lose it before it is unmapped.
    range: DeviceRange,
    _addresses: Reserved,
}

impl Memory for Imported {
    fn address(&self) -> u64 {
        self.range.address
    }
}
