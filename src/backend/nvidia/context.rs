//! A GPU's primary context, and the driver objects that live in it.

use std::sync::{Arc, Weak};

use super::driver::{Driver, Handle};
use super::translated::ControlPages;
use crate::error::{Error, Result};
use crate::lifecycle::{self, ExitGuard, Phase};
use crate::observe;
use crate::os::sync::Mutex;

/// The primary context is the one that the CUDA runtime uses, so the host's device pointers are valid in it.
pub struct Context {
    driver: Arc<Driver>,
    pub device: i32,
    pub handle: Handle,
    /// Spare events, untimed and timed.
    pub spare_events: [Mutex<Vec<Handle>>; 2],
    /// Where translated kernels record their faults. The first that is alive says more than the driver's status.
    pub control_pages: Mutex<Vec<Weak<ControlPages>>>,
}

impl Context {
    pub fn retain(driver: &Arc<Driver>, device: i32) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: the only pointer is to a local.
        let retain = || unsafe { driver.cuDevicePrimaryCtxRetain(&mut handle, device) };
        observe::span("start-up", "nvidia: create the context", || {
            ExitGuard::NvidiaDriver.call_during(Phase::FirstUse, retain)
        })?;
        Ok(Self {
            driver: Arc::clone(driver),
            device,
            handle,
            spare_events: Default::default(),
            control_pages: Mutex::default(),
        })
    }

    /// Runs `calls` in this context, and leaves the thread's current one as it was.
    pub fn enter<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained, and the only pointer is to a temporary.
        ExitGuard::NvidiaDriver.call(|| unsafe {
            self.driver.cuCtxPushCurrent_v2(self.handle)?;
            let result = calls(&self.driver);
            let popped = self.driver.cuCtxPopCurrent_v2(&mut 0);
            result.and_then(|value| popped.map(|()| value))
        })
    }

    /// As [`enter`](Self::enter), for the calls from which a program learns that a kernel has failed.
    pub fn ask<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        self.enter(calls).map_err(|error| self.explain(error))
    }

    /// Adds what is known of a kernel's fault to the driver's error. It does not call the driver.
    pub fn explain(&self, error: Error) -> Error {
        if !error.status().is_fault() {
            return error;
        }
        let pages = self.control_pages.lock().iter().find_map(Weak::upgrade);
        let error = pages.map_or(error.clone(), |pages| pages.explain(error));
        observe::kernel_fault(&error);
        error
    }

    /// For `Drop`, which has nobody to report to.
    pub fn release(&self, call: impl FnOnce(&Driver) -> Result<()>) {
        if lifecycle::vendors_are_alive()
            && let Err(error) = self.enter(call)
        {
            crate::log::debug(format_args!("nvidia: {error}"));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for event in self.spare_events.iter().flat_map(Mutex::take) {
            // SAFETY: nothing else holds a spare event.
            self.release(|driver| unsafe { driver.cuEventDestroy_v2(event) });
        }
        if lifecycle::vendors_are_alive() {
            // SAFETY: pairs with the retain in `retain`.
            let _ = ExitGuard::NvidiaDriver
                .call(|| unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.device) });
        }
    }
}

/// A driver object, destroyed when dropped.
pub struct Owned {
    pub context: Arc<Context>,
    pub handle: Handle,
    destroy: unsafe fn(&Driver, Handle) -> Result<()>,
}

impl Owned {
    /// # Safety
    /// `destroy` is the driver's way to destroy what `create` stores.
    pub unsafe fn new(
        context: &Arc<Context>,
        create: impl FnOnce(&Driver, &mut Handle) -> Result<()>,
        destroy: unsafe fn(&Driver, Handle) -> Result<()>,
    ) -> Result<Self> {
        context.enter(|driver| {
            let mut handle = 0;
            create(driver, &mut handle).map(|()| Self { context: Arc::clone(context), handle, destroy })
        })
    }

    /// A stream that keeps no order with the host's own CUDA work.
    pub fn stream(context: &Arc<Context>, priority: i32) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        // SAFETY: creates and destroys a stream. CUDA has nothing less urgent than its default of 0.
        unsafe {
            let create = |driver: &Driver, stream: &mut _| {
                driver.cuStreamCreateWithPriority(stream, NON_BLOCKING, priority.min(0))
            };
            Self::new(context, create, Driver::cuStreamDestroy_v2)
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that this destroys the handle, which nothing else owns.
        self.context.release(|driver| unsafe { (self.destroy)(driver, self.handle) });
    }
}
