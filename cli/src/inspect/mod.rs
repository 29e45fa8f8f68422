//! `lazyhip inspect`: the bundles, targets and kernels of a file.

mod code_object;
mod disassembly;
mod translation;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use lazyhip::internal::observe::{counted, printable};
use lazyhip_object::bundle::{self, Bundle, EntryKind, ImageKind};
use lazyhip_object::code_object::{CodeObject, demangle};
use lazyhip_object::gpu::Gpu;
use lazyhip_object::target::Target;

use crate::code::{device_code, read};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable, a library, an object file, an offload bundle or a code object
    file: PathBuf,

    /// Print the instructions too
    #[arg(long)]
    disassemble: bool,

    /// Print only the PTX that the code is translated to on NVIDIA, as one module
    #[arg(long, conflicts_with = "disassemble")]
    ptx: bool,

    /// With --ptx, take the code that would run while this GPU is reported [default: one that the file has code for]
    #[arg(long, requires = "ptx", value_name = "TARGET", value_parser = parse_gpu)]
    arch: Option<Gpu>,
}

fn parse_gpu(id: &str) -> Result<Gpu, String> {
    id.parse().map_err(|expected| format!("expected {expected}"))
}

pub fn inspect(arguments: &Arguments) -> anyhow::Result<()> {
    let mut report = Report { out: BufWriter::new(io::stdout().lock()), arguments, unreadable: 0 };
    let outcome = read(&arguments.file).and_then(|bytes| {
        let code = device_code(&bytes)?;
        if arguments.ptx {
            translation::print(&mut report.out, code, arguments.arch)
        } else {
            report.file(code)
        }
    });
    report.out.flush()?;
    outcome.with_context(|| format!("{:?}", arguments.file))
}

struct Report<'a, W> {
    out: W,
    arguments: &'a Arguments,
    /// Entries that could not be read. They do not hide the rest.
    unreadable: u64,
}

impl<W: Write> Report<'_, W> {
    fn file(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        match ImageKind::of(bytes) {
            Some(ImageKind::Bundle) | None => self.bundles(bytes),
            Some(ImageKind::CodeObject) => Ok(self.code_object(&CodeObject::parse(bytes.to_vec())?)?),
            Some(_) => Ok(self.opaque("nvptx", bytes)?),
        }
    }

    fn bundles(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let mut count = 0;
        for bundle in bundle::bundles(bytes) {
            count += 1;
            self.bundle(count, &bundle.with_context(|| format!("bundle {count}"))?)?;
        }
        ensure!(count > 0, "no HIP code: the .hip_fatbin section is empty");
        ensure!(self.unreadable == 0, "{} could not be read", counted(self.unreadable, "code object"));
        Ok(())
    }

    fn bundle(&mut self, number: usize, bundle: &Bundle) -> io::Result<()> {
        let compression =
            bundle.compression().map_or(String::new(), |how| format!(", compressed with {how}"));
        writeln!(self.out, "bundle {number}: {}{compression}", counted(bundle.stored_size() as u64, "byte"))?;
        for entry in bundle.entries().filter(|entry| entry.kind != EntryKind::Host) {
            if !matches!(entry.kind, EntryKind::Amd(_)) || entry.bytes.is_empty() {
                self.opaque(entry, entry.bytes)?;
                continue;
            }
            match CodeObject::parse(entry.bytes.to_vec()) {
                Ok(object) => self.code_object(&object)?,
                Err(error) => {
                    self.unreadable += 1;
                    writeln!(self.out, "{entry}: {error}")?;
                }
            }
        }
        if bundle.executable_code(&Target::DEFAULT).is_none() {
            writeln!(
                self.out,
                "no code that runs on the CPU: add a target such as --offload-arch={}",
                Target::DEFAULT
            )?;
        }
        Ok(())
    }

    fn code_object(&mut self, object: &CodeObject) -> io::Result<()> {
        code_object::describe(&mut self.out, object)?;
        if self.arguments.disassemble {
            disassembly::print(&mut self.out, object)?;
        }
        Ok(())
    }

    /// An image whose contents are not listed.
    fn opaque(&mut self, name: impl Display, bytes: &[u8]) -> io::Result<()> {
        let kind = ImageKind::of(bytes).map_or(String::new(), |kind| format!("{kind}, "));
        writeln!(self.out, "{name}: {kind}{}", counted(bytes.len() as u64, "byte"))
    }
}

/// A symbol as its author wrote it.
pub fn readable(name: &str) -> String {
    printable(&demangle(name)).into_owned()
}
