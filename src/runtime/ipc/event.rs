//! An event is the process's own until it is first exported, so one that never is costs nothing more.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::directory::{Entry, IpcHandle, Listing, Sort};
use crate::device::SharedEvent;
use crate::error::{Error, Result, Status};
use crate::handle::Handle;
use crate::runtime::Runtime;
use crate::runtime::event::{DISABLE_TIMING, INTERPROCESS};

#[derive(Default)]
pub(in crate::runtime) struct EventSharing(OnceBox<Shared>);

struct Shared {
    /// Only the exporter has one.
    listing: Option<Listing>,
    event: Arc<dyn SharedEvent>,
}

impl EventSharing {
    #[inline]
    pub fn get(&self) -> Option<Arc<dyn SharedEvent>> {
        self.0.get().map(|shared| Arc::clone(&shared.event))
    }
}

impl Runtime {
    pub fn export_event(&self, handle: Handle) -> Result<IpcHandle> {
        Status::InvalidValue.unless(handle != 0, "the event is null")?;
        let event = self.event(handle)?;
        let sharing = event.sharing.as_ref();
        let sharing =
            sharing.ok_or_else(|| Status::InvalidConfiguration.because("the event is not interprocess"))?;
        let shared = event.with_marker(|marker| {
            sharing.0.get_or_try_init(|| {
                let (shared, name) = self.ipc(event.device).create_event()?;
                if let Some(marker) = marker {
                    // Its stream may have been given more work since.
                    let queue = self.device(event.device).queue(0)?;
                    queue.wait(marker)?;
                    Arc::clone(&shared).record_on(&*queue)?;
                }
                let listing = Some(self.list(Sort::Event, &Entry { name, len: 0, pool: 0 })?);
                Ok::<_, Error>(Box::new(Shared { listing, event: shared }))
            })
        })?;
        let listing = shared.listing.as_ref();
        Ok(listing.ok_or_else(|| Status::InvalidValue.because("the event is another process's"))?.handle(0))
    }

    pub fn open_event(&self, handle: IpcHandle) -> Result<Handle> {
        let (reference, ipc) = (self.foreign(handle)?, self.ipc(self.current_device()));
        let event =
            ipc.open_event(&reference.look_up(Sort::Event, ipc.backend())?.name, reference.exporter)?;
        let opened = self.create_event(INTERPROCESS | DISABLE_TIMING)?;
        self.event(opened)?.sharing.iter().for_each(|sharing| {
            sharing.0.get_or_init(|| Box::new(Shared { listing: None, event: Arc::clone(&event) }));
        });
        Ok(opened)
    }
}
