//! Compiles the helper libraries and hosts that the loader embeds, so that it runs where there is no compiler.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The version nodes of libamdhip64 that the fakes use, each with the first major that has it.
const HIP_NODES: [(u32, &str); 4] = [
    (5, "hip_4.2 { hip*; __hip*; };"),
    (5, "hip_5.5 { hipModuleLaunchCooperativeKernel; } hip_4.2;"),
    (6, "hip_6.0 { hipGetDevicePropertiesR0600; } hip_5.5;"),
    (7, "hip_7.1 { } hip_6.0;"),
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rerun-if-changed=fakes");
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=lazyhip_loader_hook");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).warnings(true).try_get_compiler()?;
    let compile = |name: &str| {
        let mut command = compiler.to_command();
        command.arg("-o").arg(out.join(name));
        command
    };
    let fake = |soname: &str, source: &str, device: &str| {
        let mut command = compile(soname);
        command.args([
            "-shared",
            "-pthread",
            "-fvisibility=hidden",
            source,
            "fakes/device.c",
            "fakes/kernels.c",
        ]);
        command.args([format!("-DDEFAULT_DEVICE=\"{device}\""), format!("-Wl,-soname,{soname}")]);
        command
    };

    succeed(compile("hook").args(["-shared", "c/hook.c"]))?;
    succeed(compile("control").args(["-shared", "c/control.c"]))?;
    for major in 5..=7 {
        let script = out.join(format!("hip-{major}.map"));
        let nodes = HIP_NODES.iter().filter(|(since, _)| *since <= major).map(|(_, node)| *node);
        fs::write(&script, nodes.collect::<String>())?;
        let mut command = fake(&format!("libamdhip64.so.{major}"), "fakes/hip.c", "gfx1030");
        succeed(
            command
                .arg(format!("-DHIP_MAJOR={major}"))
                .args(["-Xlinker", "--version-script", "-Xlinker"])
                .arg(script),
        )?;
    }
    let cuda_parts = ["graph", "ipc", "peer", "stream", "translated", "virtual"]
        .map(|part| format!("fakes/cuda_{part}.c"));
    succeed(fake("libcuda.so.1", "fakes/cuda.c", "sm_90").args(cuda_parts))?;
    // Unless the C++ library is there from the start, the sanitizer aborts at a plugin's first exception.
    let sanitized = |libraries: &[&str]| {
        succeed(compile("sanitized_host").args(["-fsanitize=address", "c/sanitized_host.c"]).args(libraries))
    };
    if sanitized(&["-Wl,--no-as-needed", "-lstdc++"]).or_else(|_| sanitized(&[])).is_err() {
        fs::write(out.join("sanitized_host"), [])?;
    }
    Ok(())
}

fn succeed(compiler: &mut Command) -> Result<()> {
    let output = compiler.output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        eprint!("{said}");
        return Err(format!("{compiler:?} failed").into());
    }
    said.lines().for_each(|line| println!("cargo::warning={line}"));
    Ok(())
}
