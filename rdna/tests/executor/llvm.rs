//! LLVM's tools, as the independent assembler and disassembler.

use std::io::Write;
use std::process::{Command, Stdio};

/// Runs a shell pipeline on `input`, in a fresh folder, and gives its output.
pub fn pipeline(script: &str, input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new("sh")
        .args(["-ec", &format!("cat > input; {script}")])
        .current_dir(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "`{script}` failed");
    output.stdout
}

/// Each instruction's offset and text.
pub fn disassemble(code: &[u8]) -> Vec<(usize, String)> {
    let script = "echo '.incbin \"input\"' | llvm-mc-19 -arch=amdgcn -mcpu=gfx1030 -filetype=obj -o code.o
                  llvm-objdump-19 --disassemble --disassemble-zeroes code.o";
    let listing = String::from_utf8(pipeline(script, code)).unwrap();
    let instruction = |line: &str| {
        let (text, comment) = line.split_once("// ")?;
        Some((usize::from_str_radix(comment.split_once(':')?.0, 16).ok()?, text.trim().to_owned()))
    };
    listing.lines().filter_map(instruction).collect()
}

pub fn assemble(source: &str) -> Vec<u8> {
    let script = "llvm-mc-19 -arch=amdgcn -mcpu=gfx1030 -filetype=obj input -o code.o
                  llvm-objcopy-19 -O binary -j .text code.o -";
    pipeline(script, source.as_bytes())
}
