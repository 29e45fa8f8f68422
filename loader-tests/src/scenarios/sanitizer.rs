//! A host built with AddressSanitizer, which refuses `RTLD_DEEPBIND`, wraps `dlclose` and finds leaks.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use lazyhip_test_support::{Finished, Run};

use super::{Scenario, scenario};
use crate::api::{Api, Backend};
use crate::inside::Skip;
use crate::plugin::Plugin;

pub const ALL: &[Scenario] =
    &[scenario("address-sanitizer", "a host built with AddressSanitizer can use it", run)];

/// Empty if the compiler has no sanitizer.
static HOST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sanitized_host"));

fn host(find_leaks: bool) -> Result<Command> {
    let mut host = Command::new(lazyhip_embed::unpack_file("sanitized_host", HOST)?);
    // NVIDIA's driver maps memory in the gap.
    host.env("ASAN_OPTIONS", format!("protect_shadow_gap=0:detect_leaks={}", u8::from(find_leaks)));
    // SAFETY: a bare system call. Older sanitizers crash at random where the kernel randomises 32 address bits.
    unsafe {
        host.pre_exec(|| {
            libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
            Ok(())
        })
    };
    Ok(host)
}

fn finish(host: &mut Command) -> Result<Finished> {
    Ok(host.run_within(Duration::from_secs(50))?)
}

fn run(plugin: &Plugin) -> Result<String> {
    if HOST.is_empty() {
        bail!(Skip("the compiler that built this program has no AddressSanitizer".into()));
    }
    let idle = finish(&mut host(false)?)?;
    if idle.code() != Some(0) {
        let reason = idle.stderr.lines().next().unwrap_or_default();
        let reason = reason.split_once("sanitized_host: ").map_or(reason, |(_, reason)| reason);
        bail!(Skip(format!("AddressSanitizer does not run here: {reason}")));
    }

    let opened = plugin.start()?;
    let on_cpu = opened.api().and_then(Api::backend) == Some(Backend::Cpu);
    let call = if opened.shortcut().is_some() {
        ["lazyhip_self_test", "4096", "0"]
    } else {
        [&plugin.entry, "0", "1"]
    };
    // Finding leaks needs ptrace, which a container may deny.
    let find_leaks = on_cpu && finish(&mut host(true)?)?.code() == Some(0);
    expect_clean(host(false)?.arg(&plugin.path).args(call))?;
    if !find_leaks {
        return Ok("no report; leaks were not looked for".into());
    }
    // Vendors' runtimes leak, so none is loaded this time.
    expect_clean(host(true)?.arg(&plugin.path).args(call).env("LAZYHIP_BACKEND", "cpu"))?;
    Ok("no report, and no leak".into())
}

fn expect_clean(host: &mut Command) -> Result<()> {
    let finished = finish(host)?;
    eprint!("{}", finished.stderr);
    match finished.status {
        Some(status) if status.success() => Ok(()),
        Some(status) => bail!("the sanitized host ended with {status}"),
        None => bail!("the sanitized host hung"),
    }
}
