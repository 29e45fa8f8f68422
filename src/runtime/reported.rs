//! Which AMD GPU the devices report.
//!
//! It is settled as late as possible, when the program first asks or first loads code, because a library that is
//! opened after the start may be the first to register a binary.

use lazyhip_object::bundle;
use once_cell::race::OnceBox;

use super::Runtime;
use crate::device::{Gpu, Properties, Target};
use crate::error::Result;
use crate::registry::{self, FatBinaryWrapper};
use crate::{config, log};

/// A library has a binary for each of its hundreds of sources, nearly always with the same targets. To read a
/// compressed one's takes up to a millisecond.
const MAX_BINARIES_READ_PER_LIBRARY: usize = 16;

pub(super) struct Reported {
    named: Option<Gpu>,
    /// For each device.
    properties: OnceBox<Vec<Properties>>,
}

impl Reported {
    pub fn from_variables() -> Result<Self> {
        Ok(Self { named: config::named_gpu()?, properties: OnceBox::new() })
    }
}

impl Runtime {
    /// A device's properties as the program sees them.
    pub fn reported(&self, device: i32) -> Result<&Properties> {
        Ok(self.reported_at(self.index(device)?, None))
    }

    /// `loading` is the image that needs the answer. It counts if the program has registered no binary.
    pub(super) fn reported_at(&self, device: usize, loading: Option<&[u8]>) -> &Properties {
        let settle = || {
            let gpu = self.reported.named.unwrap_or_else(|| Self::default_gpu(loading));
            log::debug(format_args!("the devices report {}", gpu.target));
            Box::new(self.devices.iter().map(|state| state.device.properties_as(&gpu)).collect())
        };
        &self.reported.properties.get_or_init(settle)[device]
    }

    fn default_gpu(loading: Option<&[u8]>) -> Gpu {
        let mut binaries = registered_targets();
        if binaries.is_empty() {
            binaries.extend(loading.and_then(|image| bundle::targets(|len| image.get(..len)).ok()));
        }
        Gpu::for_binaries(&binaries)
    }
}

/// Each distinct list of targets among the registered binaries.
fn registered_targets() -> Vec<Vec<Target>> {
    let mut binaries = registry::binaries();
    binaries.sort_by_key(|binary| binary.wrapper);
    // The linker puts one library's wrappers side by side.
    let step = size_of::<FatBinaryWrapper>() as u64;
    let mut lists = Vec::new();
    for library in binaries.chunk_by(|one, next| next.wrapper - one.wrapper <= step) {
        let sample = library.iter().step_by(library.len().div_ceil(MAX_BINARIES_READ_PER_LIBRARY));
        for targets in sample.filter_map(|binary| binary.targets()) {
            if !lists.contains(&targets) {
                lists.push(targets);
            }
        }
    }
    lists
}
