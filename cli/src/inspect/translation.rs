//! `--ptx`: the translation of every kernel, as it is made for the usual launch.

use std::io::Write;

use anyhow::ensure;
use lazyhip::internal::observe::counted;
use lazyhip_object::gpu::Gpu;
use lazyhip_object::target::Target;
use lazyhip_ptx::{self as ptx, Options};

use super::readable;
use crate::code;

pub fn print(out: &mut impl Write, image: &[u8], named: Option<Gpu>) -> anyhow::Result<()> {
    let (mut targets, mut objects) = (Vec::new(), Vec::new());
    code::note_targets(image, &mut targets)?;
    let gpu = named.unwrap_or_else(|| Gpu::for_binaries(&targets));
    code::for_each_executable(image, &gpu.target, |_, object, _| objects.push(object))?;
    ensure!(
        !objects.is_empty(),
        "no code that can be translated: add a target such as --offload-arch={}",
        Target::DEFAULT
    );

    let kernels =
        objects.iter().flat_map(|object| object.kernels().iter().map(move |kernel| (object, kernel)));
    let refused = ptx::write_module(out, &kernels.collect::<Vec<_>>(), &Options::default())?;
    let reasons =
        refused.iter().map(|(kernel, reason)| format!("\n  {}: {reason}", readable(&kernel.info.name)));
    let reasons: String = reasons.collect();
    ensure!(
        refused.is_empty(),
        "{} could not be translated:{reasons}",
        counted(refused.len() as u64, "kernel")
    );
    Ok(())
}
