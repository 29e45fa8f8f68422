//! One translation of a kernel, from machine code to a function that the driver has loaded.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;

use lazyhip_object::code_object::{Kernel, demangle};
use lazyhip_ptx::{self as ptx, Options, Translation};

use super::Image;
use crate::device;
use crate::error::{Error, Result, Status};
use crate::log;

/// The registers that one block can have, on every GPU since Volta.
const REGISTERS_PER_BLOCK: u32 = 64 << 10;
const MAX_REGISTERS: u32 = 255;

/// The most registers that each thread can have in a block of this many.
pub fn registers_for(threads: u32) -> u32 {
    (REGISTERS_PER_BLOCK / threads.clamp(1, device::MAX_BLOCK_THREADS).next_power_of_two()).min(MAX_REGISTERS)
}

pub struct Variant {
    /// Its bounds are only those that the translation relies on.
    pub options: Options,
    pub compiled: Arc<dyn device::Kernel>,
    /// See [`Translation::pointers`].
    pub pointers: Vec<u32>,
    /// See [`Translation::may_spin`].
    pub may_spin: bool,
    /// See [`Translation::has_dynamic_stack`].
    pub has_dynamic_stack: bool,
}

impl Variant {
    pub fn has_stack_of(&self, bytes: u32) -> bool {
        !self.has_dynamic_stack || self.options.stack_bytes >= bytes
    }

    /// Whether it was translated with these options, or differs only by having more stack or wider bounds.
    pub fn serves(&self, options: Options) -> bool {
        let Options { stack_bytes, bounds, .. } = self.options;
        self.has_stack_of(options.stack_bytes)
            && bounds.is_none_or(|own| options.bounds.is_some_and(|asked| own.cover(asked)))
            && self.options == Options { stack_bytes, bounds, ..options }
    }
}

/// A variant that has been translated to PTX but not yet compiled.
pub struct Uncompiled<'a> {
    image: &'a Image,
    kernel: &'a Kernel,
    options: Options,
    translation: Translation,
}

impl<'a> Uncompiled<'a> {
    pub fn new(image: &'a Image, kernel: &'a Kernel, options: Options) -> Result<Self> {
        let translation = ptx::translate(&image.object, kernel, &options);
        let translation = translation.map_err(|reason| refuse(kernel, Status::LaunchFailure, &reason))?;
        Ok(Self { image, kernel, options, translation })
    }

    pub fn size(&self) -> usize {
        self.translation.text.len()
    }

    /// Compiles and loads it. `before_load` is called between the two, because compiling can take seconds.
    pub fn finish(self, before_load: &dyn Fn() -> Result<()>) -> Result<Variant> {
        let (start, size) = (Instant::now(), self.size());
        let Self { image, kernel, options, translation } = self;
        let text = ptx::preamble([kernel], &options) + &translation.text;
        let compiled = match image.platform.compiler.kernel(&text, &translation.name, before_load) {
            Err(error) if error.status() != Status::NotReady => Err(refuse(kernel, error.status(), &error)),
            outcome => outcome,
        }?;
        log::debug(format_args!(
            "nvidia: {}: {size} bytes of PTX, loaded in {:.0?}, for {options:?}",
            demangle(&kernel.info.name),
            start.elapsed()
        ));
        let Translation { pointers, may_spin, has_dynamic_stack, bounds, .. } = translation;
        Ok(Variant {
            options: Options { bounds, ..options },
            compiled,
            pointers,
            may_spin,
            has_dynamic_stack,
        })
    }
}

fn refuse(kernel: &Kernel, status: Status, reason: &dyn Display) -> Error {
    status.because(format!("kernel {} cannot run on this GPU: {reason}", demangle(&kernel.info.name)))
}
