//! The kernels and variables of one code object.

use std::io::{self, Write};

use lazyhip::internal::observe::{counted, printable};
use lazyhip_isa::launch::{self, Unrunnable};
use lazyhip_object::code_object::{Argument, ArgumentKind, CodeObject, Kernel, SymbolKind};
use rayon::prelude::*;

use super::readable;

pub fn describe(out: &mut impl Write, object: &CodeObject) -> io::Result<()> {
    let size = counted(object.bytes().len() as u64, "byte");
    let kernels = counted(object.kernels().len() as u64, "kernel");
    writeln!(out, "{}: code object v{}, {size}, {kernels}", object.target(), object.version())?;
    // To say where a kernel runs, every one of its instructions is decoded.
    let descriptions = object.kernels().par_iter().map(|kernel| {
        let mut description = Vec::new();
        describe_kernel(&mut description, object, kernel).map(|()| description)
    });
    out.write_all(&descriptions.collect::<io::Result<Vec<_>>>()?.concat())?;
    for variable in
        object.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Variable && symbol.global)
    {
        let name = readable(&variable.name);
        // Two leading underscores mark the compiler's own.
        if !name.starts_with("__") {
            writeln!(out, "  variable {name}: {}", counted(variable.size, "byte"))?;
        }
    }
    Ok(())
}

fn describe_kernel(out: &mut impl Write, object: &CodeObject, kernel: &Kernel) -> io::Result<()> {
    let info = &kernel.info;
    let (name, symbol) = (readable(&info.name), printable(&info.name));
    writeln!(out, "  kernel {name}")?;
    let mut row = |label: &str, text: String| writeln!(out, "    {label:<10} {text}");
    if name != symbol {
        row("symbol", symbol.into())?;
    }
    let arguments: Vec<_> = info.arguments.iter().map(describe_argument).collect();
    row("arguments", if arguments.is_empty() { "none".into() } else { arguments.join(", ") })?;
    row("registers", format!("{} vector, {} scalar", info.vgpr_count, info.sgpr_count))?;
    let stack = if info.uses_dynamic_stack { " and a dynamic stack" } else { "" };
    row("memory", format!("{} bytes of LDS, {} bytes of scratch{stack}", info.lds_size, info.scratch_size))?;
    row("block", format!("up to {} threads, wave{}", info.max_flat_workgroup_size, info.wavefront_size))?;
    let runs = match launch::check(object, kernel) {
        Ok(_) => "with or without an AMD GPU".into(),
        Err(Unrunnable::OtherTarget(target)) => format!("only on {target}"),
        Err(reason) => format!("only on an AMD GPU: {reason}"),
    };
    row("runs", runs)
}

fn describe_argument(argument: &Argument) -> String {
    let what = match argument.kind {
        ArgumentKind::GlobalBuffer => "pointer".into(),
        _ => counted(argument.size.into(), "byte"),
    };
    let name = argument.name.as_ref().map_or(String::new(), |name| format!("{}: ", printable(name)));
    format!("{name}{what} at {}", argument.offset)
}
