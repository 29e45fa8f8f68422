//! Preloads generic variants, which fit any launch, before a kernel that [may spin](super::spinning) until
//! one of them has run.
//!
//! They are slower than specialised variants, so they are used only while nothing else can be loaded.

use std::sync::{Arc, Weak};

use lazyhip_ptx::{GridMapping, Options};

use super::Image;
use super::source::Source;
use super::variant::Uncompiled;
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
            .flat_map(|image| image.sources().enumerate().map(move |kernel| (image, kernel)))
            .collect();
        kernels
            .sort_by_cached_key(|(image, (_, source))| (!Arc::ptr_eq(image, spinner), source.code_bytes()));
        // A kernel that cannot run is refused if it is ever launched.
        let translated = kernels.into_iter().filter_map(|(image, (index, source))| {
            Some((image, index, Uncompiled::new(source, options(source, stack_bytes)).ok()?))
        });
        let mut bytes = 0;
        let within_limit = translated.take_while(|(.., uncompiled)| {
            bytes += uncompiled.size() as u64;
            bytes <= self.limit_bytes
        });
        platform.compiler.for_each(&within_limit.collect::<Vec<_>>(), |(image, index, uncompiled)| {
            let before_load = || platform.spinning.refuse_if_running();
            if let Ok(variant) = uncompiled.finish(uncompiled.cached(), Uncompiled::compile_now, &before_load)
            {
                image.generic_variants.lock().insert(*index, Arc::new(variant));
            }
        });
    }
}

fn options(source: Source, stack_bytes: u32) -> Options {
    let usual = source.options(GridMapping { flat_blocks: true, folded_grid: true }, 0, stack_bytes);
    Options {
        pointer_alignment: 1,
        max_registers: source.tightest_register_limit(),
        zero_cell: false,
        ..usual
    }
}
