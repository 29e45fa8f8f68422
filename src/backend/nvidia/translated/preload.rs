//! Preloads generic variants, which fit any launch, before a kernel that [may spin](super::spinning) until
//! one of them has run.
//!
//! They are slower than specialised variants, so they are used only while nothing else can be loaded.

use std::sync::{Arc, Weak};

use lazyhip_object::code_object::Kernel;
use lazyhip_ptx::{Geometry, GridMapping, Options};

use super::Image;
use super::variant::{self, Uncompiled};
use crate::backend::nvidia::activity::push_sweeping;
use crate::config;
use crate::error::Result;
use crate::os::sync::Mutex;

const LIMIT_VARIABLE: &str = "LAZYHIP_STANDBY_MB";
/// The limit is on the size of the PTX. The driver compiles this much in a few seconds, and then it is
/// cached.
const DEFAULT_LIMIT_MB: u64 = 1;

pub struct Preloader {
    limit_bytes: u64,
    /// The images that have been loaded since a spinning kernel was last launched.
    pending_images: Mutex<Vec<Weak<Image>>>,
}

impl Preloader {
    pub fn new() -> Result<Self> {
        let limit_bytes = config::mebibytes(LIMIT_VARIABLE, DEFAULT_LIMIT_MB)?;
        Ok(Self { limit_bytes, pending_images: Mutex::default() })
    }

    pub fn register(&self, image: &Arc<Image>) {
        push_sweeping(&mut self.pending_images.lock(), Arc::downgrade(image), |image| {
            image.strong_count() > 0
        });
    }

    /// Loads the kernels of the image `spinner` and then those of the others, smallest first, up to the
    /// limit. They get the stack size that the program asks for now.
    pub fn preload_for(&self, spinner: &Arc<Image>, stack_bytes: u32) {
        let platform = &spinner.platform;
        if self.pending_images.lock().is_empty() || platform.spinning.may_be_running() {
            return;
        }
        let images: Vec<_> = self.pending_images.take().iter().filter_map(Weak::upgrade).collect();
        let mut kernels: Vec<_> = images
            .iter()
            .flat_map(|image| image.object.kernels().iter().enumerate().map(move |kernel| (image, kernel)))
            .collect();
        kernels.sort_by_cached_key(|(image, (_, kernel))| {
            (!Arc::ptr_eq(image, spinner), image.object.function_at(kernel.entry).map(|symbol| symbol.size))
        });
        let mut bytes = 0;
        for (image, (index, kernel)) in kernels {
            // A kernel that cannot run is refused if it is ever launched.
            let Ok(uncompiled) = Uncompiled::new(image, kernel, options(image, kernel, stack_bytes)) else {
                continue;
            };
            bytes += uncompiled.size() as u64;
            if bytes > self.limit_bytes {
                return;
            }
            if let Ok(variant) = uncompiled.finish(&|| platform.spinning.refuse_if_running()) {
                image.generic_variants.lock().insert(index, Arc::new(variant));
            }
        }
    }
}

fn options(image: &Image, kernel: &Kernel, stack_bytes: u32) -> Options {
    let threads = Geometry::threads(kernel.info.max_flat_workgroup_size, image.wave_size(kernel));
    let (max_registers, architecture) =
        (Some(variant::registers_for(threads)), image.platform.compiler.architecture);
    let mapping = GridMapping { flat_blocks: true, folded_grid: true };
    Options {
        architecture,
        mapping,
        pointer_alignment: 1,
        max_registers,
        stack_bytes,
        zero_cell: false,
        bounds: None,
    }
}
