//! The code objects in some files that the `nvidia` backend would load, and the kernels in them that are wanted.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lazyhip_object::code_object::{CodeObject, Kernel, demangle};
use lazyhip_object::gpu::Gpu;

use crate::code;
use crate::inspect::readable;

pub struct Selected {
    pub code: Vec<u8>,
    /// Each one's index and name. The largest come first, so that no job is left with one at the end.
    pub kernels: Vec<(usize, String)>,
}

/// With no `named` GPU, the code is that for the one which a program made of all these files would be told of.
pub fn select(files: &[PathBuf], named: Option<Gpu>, patterns: &[String]) -> Result<Vec<Selected>> {
    let (mut targets, mut selected) = (Vec::new(), Vec::new());
    for_each_image(files, |image| code::note_targets(image, &mut targets))?;
    let gpu = named.unwrap_or_else(|| Gpu::for_binaries(&targets)).target;
    for_each_image(files, |image| {
        code::for_each_executable(image, &gpu, |code, object, bundle| {
            let is_loaded = match bundle {
                Some(bundle) => bundle.nvptx_code().is_none(),
                // A library may keep a file for each target.
                None => named.is_none() || object.target().runs_on(&gpu),
            };
            if is_loaded {
                selected.push(Selected { code: code.to_vec(), kernels: wanted_kernels(&object, patterns) });
            }
        })
    })?;
    ensure!(!selected.is_empty(), "there is no code for {} to translate", gpu.processor);
    selected.retain(|object| !object.kernels.is_empty());
    ensure!(!selected.is_empty() || patterns.is_empty(), "no kernel's name contains {}", quoted(patterns));
    Ok(selected)
}

fn quoted(patterns: &[String]) -> String {
    patterns.iter().map(|pattern| format!("{pattern:?}")).collect::<Vec<_>>().join(" or ")
}

fn for_each_image(files: &[PathBuf], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    files.iter().try_for_each(|file| {
        code::read(file)
            .and_then(|bytes| visit(code::device_code(&bytes)?))
            .with_context(|| format!("{file:?}"))
    })
}

fn wanted_kernels(object: &CodeObject, patterns: &[String]) -> Vec<(usize, String)> {
    let is_wanted = |(_, kernel): &(usize, &Kernel)| {
        let (symbol, name) = (&kernel.info.name, demangle(&kernel.info.name));
        patterns.is_empty()
            || patterns.iter().any(|pattern| symbol.contains(pattern) || name.contains(pattern))
    };
    let mut kernels: Vec<_> = object.kernels().iter().enumerate().filter(is_wanted).collect();
    kernels.sort_by_cached_key(|(_, kernel)| {
        Reverse(object.function_at(kernel.entry).map(|symbol| symbol.size))
    });
    kernels.into_iter().map(|(index, kernel)| (index, readable(&kernel.info.name))).collect()
}
