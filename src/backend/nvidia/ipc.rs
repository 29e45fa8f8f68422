//! Memory and events that other processes use too, by the driver's own handles.

use std::sync::Arc;

use super::Gpu;
use super::context::Owned;
use super::driver::{Driver, IpcHandle};
use super::queue::Stream;
use crate::device::{self, Ipc, IpcName, Memory, Queue, SharedEvent, finished, wait_by_polling};
use crate::error::{Result, Status};
use crate::os::shared_file::Locator;

const LAZY_PEER_ACCESS: u32 = 1;
const UNTIMED_AND_INTERPROCESS: u32 = 2 | 4;

impl Ipc for Gpu {
    fn backend(&self) -> &'static str {
        "nvidia"
    }

    fn export_memory(&self, memory: &dyn Memory) -> Result<IpcName> {
        let (context, mut handle) = (&self.activity()?.context, IpcHandle([0; _]));
        // SAFETY: the memory is held, and the only pointer is to a local.
        context.enter(|driver| unsafe { driver.cuIpcGetMemHandle(&mut handle, memory.address()) })?;
        Ok(handle.0)
    }

    fn open_memory(&self, name: &IpcName, _len: u64) -> Result<Arc<dyn Memory>> {
        // SAFETY: opening is paired with closing.
        let memory = unsafe {
            let open = |driver: &Driver, address: &mut _| {
                driver.cuIpcOpenMemHandle_v2(address, IpcHandle(*name), LAZY_PEER_ACCESS)
            };
            Owned::new(&self.activity()?.context, open, Driver::cuIpcCloseMemHandle)?
        };
        Ok(Arc::new(Imported(memory)))
    }

    fn create_event(&self) -> Result<(Arc<dyn SharedEvent>, IpcName)> {
        let (context, mut handle) = (&self.activity()?.context, IpcHandle([0; _]));
        // SAFETY: creating is paired with destroying, and the only pointer is to a local.
        let event = unsafe {
            let create =
                |driver: &Driver, event: &mut _| driver.cuEventCreate(event, UNTIMED_AND_INTERPROCESS);
            let event = Owned::new(context, create, Driver::cuEventDestroy_v2)?;
            context.enter(|driver| driver.cuIpcGetEventHandle(&mut handle, event.handle))?;
            event
        };
        Ok((Arc::new(Event { event, exporter: None }), handle.0))
    }

    fn open_event(&self, name: &IpcName, exporter: Locator) -> Result<Arc<dyn SharedEvent>> {
        // SAFETY: opening is paired with destroying.
        let event = unsafe {
            let open = |driver: &Driver, event: &mut _| driver.cuIpcOpenEventHandle(event, IpcHandle(*name));
            Owned::new(&self.activity()?.context, open, Driver::cuEventDestroy_v2)?
        };
        Ok(Arc::new(Event { event, exporter: Some(exporter) }))
    }
}

struct Imported(Owned);

impl Memory for Imported {
    fn address(&self) -> u64 {
        self.0.handle
    }
}

struct Event {
    event: Owned,
    /// The driver does not say who has recorded an event. Nearly always it is the process that made it.
    exporter: Option<Locator>,
}

impl SharedEvent for Event {
    fn record_on(self: Arc<Self>, queue: &dyn Queue) -> Result<()> {
        let stream = &device::own::<Stream>(queue).stream;
        // SAFETY: the stream and the event are held.
        stream
            .context
            .ask(|driver| unsafe { stream.count(driver.cuEventRecord(self.event.handle, stream.handle)) })
    }

    fn hold_up(self: Arc<Self>, queue: &dyn Queue) -> Result<()> {
        self.is_reached()?;
        let stream = &device::own::<Stream>(queue).stream;
        // SAFETY: the stream and the event are held.
        stream.context.enter(|driver| unsafe {
            stream.count(driver.cuStreamWaitEvent(stream.handle, self.event.handle, 0))
        })
    }

    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is held.
        let query =
            || self.event.context.ask(|driver| finished(unsafe { driver.cuEventQuery(self.event.handle) }));
        if query()? {
            return Ok(true);
        }
        let Some(exporter) = self.exporter.filter(|exporter| exporter.is_gone()) else { return Ok(false) };
        // It may have got there and ended since the first look.
        if !query()? {
            let message = format!("process {} has ended before its event was reached", exporter.process);
            crate::log::notice(format_args!("{message}"));
            return Err(Status::LaunchFailure.because(message));
        }
        Ok(true)
    }

    fn synchronize(&self) -> Result<()> {
        if self.exporter.is_some() {
            return wait_by_polling(|| self.is_reached());
        }
        // SAFETY: the event is held.
        self.event.context.ask(|driver| unsafe { driver.cuEventSynchronize(self.event.handle) })
    }
}
