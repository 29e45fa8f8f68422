//! The targets for bundles, code objects, metadata, names and instructions.

use std::sync::LazyLock;

use lazyhip_isa::ops::{Mode, lower};
use lazyhip_isa::{Isa, encoding};
use lazyhip_object::bundle;
use lazyhip_object::code_object::{CodeObject, demangle};
use lazyhip_object::target::Target;

use crate::{every_isa, samples};

/// Larger images are allowed, and would only slow the search.
const LARGEST: usize = 1 << 24;

pub fn bundles(bytes: &[u8]) -> bool {
    if let Ok((_, size)) = bundle::measure(|wanted| bytes.get(..wanted)) {
        assert!(size <= bytes.len());
    }
    let mut accepted = false;
    for bundle in bundle::bundles_within(bytes, LARGEST as u64).flatten() {
        assert!(bundle.stored_size() <= bytes.len());
        assert!(bundle.entries().all(|entry| !entry.to_string().contains('\n')));
        accepted |= bundle.executable_code(&Target::DEFAULT).is_some_and(|entry| code_object(entry.bytes));
    }
    accepted
}

pub fn code_object(bytes: &[u8]) -> bool {
    let _ = (bundle::measure(|wanted| bytes.get(..wanted)), bundle::fatbin_section(bytes));
    let Ok(object) = CodeObject::copy_of(bytes) else { return false };
    let size = object.image_size();
    if size < LARGEST {
        object.load(&mut vec![0; size], u64::MAX << 12);
    }
    assert!(object.symbols().iter().all(|symbol| symbol.size == 0 || symbol.range().end <= size as u64));
    for kernel in object.kernels() {
        assert!(!object.code_from(kernel.entry).unwrap().is_empty());
        assert!(kernel.info.explicit_size() <= kernel.info.kernarg_size as usize);
        name(kernel.info.name.as_bytes());
    }
    object.kernels().first().map(|kernel| object.frames_at(kernel.entry + 16));
    true
}

pub fn metadata(note: &[u8]) -> bool {
    code_object(&samples::with_metadata(note))
}

pub fn name(bytes: &[u8]) -> bool {
    let mangled = String::from_utf8_lossy(bytes);
    demangle(&mangled) != mangled
}

static ISAS: LazyLock<Vec<Isa>> = LazyLock::new(every_isa);

/// A word that chooses the instruction set, a kernel's `COMPUTE_PGM_RSRC1`, and then machine code.
pub fn instructions(bytes: &[u8]) -> bool {
    let Some((&[choice, sramecc, a, b, rsrc1 @ ..], mut code)) = bytes.split_first_chunk::<8>() else {
        return false;
    };
    let mut isa = ISAS[usize::from(choice) % ISAS.len()];
    (isa.features.sramecc, isa.features.first_accumulator) = (sramecc != 0, u16::from_le_bytes([a, b]));
    let (mut mode, mut ops) = (Mode::at_launch(isa.generation, u32::from_le_bytes(rsrc1)), Vec::new());
    while !code.is_empty() {
        let Ok(instruction) = encoding::decode(isa, code) else { return false };
        assert!(instruction.to_string().starts_with(instruction.name().as_str()));
        mode = lower(&instruction, 0, mode, &mut ops).map_or(mode, |lowered| lowered.mode);
        code = &code[instruction.size() as usize..];
    }
    true
}

/// The embedded kernels of each generation.
pub fn instruction_seeds() -> Vec<Vec<u8>> {
    let seeds_of = |target| {
        let object = CodeObject::parse(samples::prebuilt(&format!("{target}.co"))).unwrap();
        let isa = Isa::default_for(object.target().generation().unwrap());
        let choice = ISAS.iter().position(|&other| other == isa).unwrap() as u8;
        let rsrc1 = object.kernels()[0].descriptor.compute_pgm_rsrc1.to_le_bytes();
        let code = samples::functions(&object).into_iter();
        code.map(move |code| [&[choice, 0, 0, 1], &rsrc1, &code[..]].concat())
    };
    ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"].into_iter().flat_map(seeds_of).collect()
}
