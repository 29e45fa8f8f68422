//! Compiles kernels into the cache before any launch needs them.
//!
//! Nothing is known of the launch then, so a kernel gets its *usual variant*: for whole waves and aligned pointers, in
//! blocks of any size. For most kernels that is the very variant that a launch asks for. Otherwise it is a
//! [stand-in](super::stand_in).

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lazyhip_ptx::{GridMapping, Options};

use super::Image;
use super::source::Source;
use super::variant::Uncompiled;
use crate::error::Result;
use crate::os::sync::Mutex;

/// Smaller kernels are compiled in a moment when they are needed.
const MIN_SIBLING_CODE_BYTES: u64 = 8 << 10;
/// A module with more is a library, of which a program uses too few for a guess to pay.
const MAX_SIBLINGS: usize = 64;

fn usual_options(source: Source) -> Options {
    let max_registers = source.tightest_register_limit().filter(|_| source.is_large());
    Options { max_registers, ..source.options(GridMapping::default(), 0, 0) }
}

/// An empty entry under this text's key says that the usual variant is worth looking for, which takes a translation.
fn marker(source: Source) -> String {
    format!("precompiled {} {} {}", source.object.target(), source.code_bytes(), source.kernel.info.name)
}

/// Puts the usual variant in the cache. Returns whether it had to be compiled.
pub fn precompile(source: Source) -> Result<bool> {
    source.compiler.cache()?;
    store(&Uncompiled::new(source, usual_options(source))?)
}

fn store(usual: &Uncompiled) -> Result<bool> {
    let compiler = usual.source.compiler;
    let (cache, is_missing) = (compiler.cache()?, usual.cached().is_none());
    if is_missing {
        cache.add(&compiler.key(&usual.translation.text), &usual.compile()?)?;
    }
    cache.add(&compiler.key(&marker(usual.source)), &[]).map(|()| is_missing)
}

/// The usual variant and its machine code, if it has been precompiled.
pub fn find(source: Source<'_>) -> Option<(Uncompiled<'_>, Vec<u8>)> {
    source.compiler.cached(&marker(source))?;
    let usual = Uncompiled::new(source, usual_options(source)).ok()?;
    usual.cached().map(|binary| (usual, binary))
}

/// Compiles a kernel that a launch waits for. If it is large, spare processors meanwhile precompile the other kernels
/// of its module, which a program tends to launch next.
///
/// A compilation cannot be cancelled, and one that went on after the launch would hold up the process's exit. So
/// each helper takes only as much as it can finish first.
pub fn compile_with_siblings(image: &Image, awaited: &Uncompiled) -> Result<Vec<u8>> {
    let (source, compiler) = (awaited.source, awaited.source.compiler);
    if !source.is_large() || compiler.cache().is_err() {
        return awaited.compile_now();
    }
    let mut siblings: Vec<_> =
        image.sources().filter(|other| other.code_bytes() >= MIN_SIBLING_CODE_BYTES).collect();
    if siblings.len() > MAX_SIBLINGS {
        return awaited.compile_now();
    }
    siblings.sort_by_cached_key(|sibling| Reverse(sibling.code_bytes()));
    siblings.retain(|sibling| !image.translated.lock().contains(&sibling.kernel.entry));
    let (count, siblings, is_over) = (siblings.len(), Mutex::new(siblings), AtomicBool::new(false));
    // The rest is for their translation, and for kernels that take longer than their size says.
    let share = |whole: u64| whole * 2 / 3;
    let help = || {
        let (mut code_left, mut ptx_left) = (share(source.code_bytes()), share(awaited.size() as u64));
        let next =
            |code_left| siblings.lock().extract_if(.., |sibling| sibling.code_bytes() <= code_left).next();
        while !is_over.load(Relaxed)
            && let Some(sibling) = next(code_left)
        {
            code_left -= sibling.code_bytes();
            if let Ok(usual) = Uncompiled::new(sibling, usual_options(sibling))
                && let Some(left) = ptx_left.checked_sub(usual.size() as u64)
                && !is_over.load(Relaxed)
            {
                ptx_left = left;
                image.translated.lock().insert(sibling.kernel.entry);
                // A kernel that cannot run is refused if it is ever launched.
                let _ = store(&usual);
            }
        }
    };
    compiler.beside(count, &help, || {
        let binary = awaited.compile_now();
        is_over.store(true, Relaxed);
        binary
    })
}
