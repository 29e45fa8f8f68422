//! One translation of a kernel, from machine code to a function that the driver has loaded.

use std::sync::Arc;
use std::time::Instant;

use lazyhip_object::code_object::demangle;
use lazyhip_ptx::{self as ptx, Options, Translation};

use super::source::Source;
use crate::error::{Error, Result, Status};
use crate::{device, log, observe};

pub struct Variant {
    /// Its bounds are only those that the translation relies on.
    pub options: Options,
    /// Whether the translator was told of no bounds.
    pub is_unbounded: bool,
    pub compiled: Arc<dyn device::Kernel>,
    pub ptx_bytes: usize,
    /// See [`Translation::pointers`].
    pub pointers: Vec<u32>,
    /// See [`Translation::may_spin`].
    pub may_spin: bool,
    /// See [`Translation::has_dynamic_stack`].
    pub has_dynamic_stack: bool,
}

impl Variant {
    pub fn has_stack_of(&self, bytes: u32) -> bool {
        !self.has_dynamic_stack || self.options.stack_bytes >= bytes
    }

    pub fn has_alignment_of(&self, parameters: &[u8]) -> bool {
        ptx::common_alignment(parameters, &self.pointers) == self.options.pointer_alignment
    }

    pub fn registers(&self) -> u32 {
        self.compiled.traits().registers
    }

    pub fn takes(&self, threads: u32) -> bool {
        threads <= self.compiled.traits().max_threads
    }
}

/// A variant that has been translated to PTX but not yet compiled.
pub struct Uncompiled<'a> {
    pub source: Source<'a>,
    options: Options,
    /// Its text is a whole module.
    pub translation: Translation,
}

impl<'a> Uncompiled<'a> {
    pub fn new(source: Source<'a>, options: Options) -> Result<Self> {
        let translate = || {
            let translation = ptx::translate(source.object, source.kernel, &options);
            translation.map_err(|reason| source.refuse(Status::LaunchFailure, &reason))
        };
        let mut translation = observe::span("module", "nvidia: translate a kernel", translate)?;
        translation.text.insert_str(0, &ptx::preamble([source.kernel], &options));
        Ok(Self { source, options, translation })
    }

    pub fn size(&self) -> usize {
        self.translation.text.len()
    }

    pub fn cached(&self) -> Option<Vec<u8>> {
        self.source.compiler.cached(&self.translation.text)
    }

    pub fn compile(&self) -> Result<Vec<u8>> {
        let compile = || self.source.compiler.compile(&self.translation.text);
        observe::span("module", "nvidia: compile a kernel", compile).map_err(|error| self.refuse(&error))
    }

    /// Compiles it for a launch that is waiting, and caches the result.
    pub fn compile_now(&self) -> Result<Vec<u8>> {
        let (Source { compiler, kernel, .. }, text) = (self.source, &self.translation.text);
        let start = Instant::now();
        let binary = compiler.wait_notice.during(&kernel.info.name, text, || self.compile())?;
        log::debug(format_args!(
            "nvidia: {}: compiled in {:.0?}",
            demangle(&kernel.info.name),
            start.elapsed()
        ));
        compiler.cache().iter().for_each(|cache| cache.put(&compiler.key(text), &binary));
        Ok(binary)
    }

    /// Loads `cached`, or else what `compile` gives. `before_load` can delay or refuse each load.
    pub fn finish(
        &self,
        cached: Option<Vec<u8>>,
        compile: impl FnOnce(&Self) -> Result<Vec<u8>>,
        before_load: &dyn Fn() -> Result<()>,
    ) -> Result<Variant> {
        let Translation { ref name, ref pointers, may_spin, has_dynamic_stack, bounds, .. } =
            self.translation;
        let load = |binary: Vec<u8>| before_load().map(|()| self.source.compiler.load(&binary, name));
        let compiled = match cached.map(load).transpose()? {
            Some(Ok(compiled)) => compiled,
            _ => load(compile(self)?)?.map_err(|error| self.refuse(&error))?,
        };
        let (options, ptx_bytes) = (Options { bounds, ..self.options }, self.size());
        let kernel = demangle(&self.source.kernel.info.name);
        log::debug(format_args!("nvidia: {kernel}: {ptx_bytes} bytes of PTX, loaded for {options:?}"));
        let (is_unbounded, pointers) = (self.options.bounds.is_none(), pointers.clone());
        Ok(Variant { options, is_unbounded, compiled, ptx_bytes, pointers, may_spin, has_dynamic_stack })
    }

    fn refuse(&self, error: &Error) -> Error {
        self.source.refuse(error.status(), error)
    }
}
