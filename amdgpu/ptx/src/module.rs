//! Makes a PTX module of translated kernels.

use std::collections::BTreeMap;
use std::io;

use super::{Layout, Options, Translation, Untranslatable, translate};
use lazyhip_object::code_object::{CodeObject, Kernel};

/// The most bytes of parameters before PTX 8.1, which needs a driver of CUDA 12.1.
const MAX_PARAMETER_BYTES_BEFORE_8_1: u32 = 4096;

/// The start of a module that is to hold these kernels.
pub fn preamble<'a>(kernels: impl IntoIterator<Item = &'a Kernel>, options: &Options) -> String {
    let is_large = |kernel: &Kernel| Layout::of(&kernel.info).size() > MAX_PARAMETER_BYTES_BEFORE_8_1;
    // These are the architectures that add instructions which translations use.
    let target = [90, 80, 75].into_iter().find(|&target| target <= options.architecture).unwrap_or(70);
    let version = match target {
        _ if kernels.into_iter().any(is_large) => "8.1",
        90 => "7.8",
        _ => "7.7",
    };
    format!(
        ".version {version}\n.target sm_{target}\n.address_size 64\n\n.extern .shared .align 16 .b8 shared_memory[];\n"
    )
}

/// Writes one module with all of these kernels. Returns those that could not be translated.
pub fn write_module<'a>(
    out: &mut dyn io::Write,
    kernels: &[(&CodeObject, &'a Kernel)],
    options: &Options,
) -> io::Result<Vec<(&'a Kernel, Untranslatable)>> {
    out.write_all(preamble(kernels.iter().map(|&(_, kernel)| kernel), options).as_bytes())?;
    let (mut name_counts, mut refused) = (BTreeMap::new(), Vec::new());
    for &(object, kernel) in kernels {
        match translate(object, kernel, options) {
            Ok(Translation { name, mut text, .. }) => {
                // Each of a program's source files can have its own kernel of one name.
                let number = *name_counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                if number > 1 {
                    text = text.replace(&name, &format!("{name}$_{number}"));
                }
                out.write_all(text.as_bytes())?;
            }
            Err(reason) => refused.push((kernel, reason)),
        }
    }
    Ok(refused)
}
