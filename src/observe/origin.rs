//! Who is calling: the stack above lazyhip, by library and function.

use std::fs::File;
use std::path::{Path, PathBuf};

use lazyhip_object::code_object::demangle;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, ReadCache, SymbolKind};

use super::text::printable;
use crate::os::loader::{self, LoadedObject};
use crate::os::stack;

/// The start of each function on the stack that is not lazyhip's, nearest first.
pub struct Stack(Vec<usize>);

pub struct Frame {
    pub file: PathBuf,
    offset: u64,
    function: Option<String>,
}

impl Stack {
    pub fn here() -> Self {
        let own = loader::object_holding(Self::here as *const () as usize)
            .map(|object| object.span)
            .unwrap_or_default();
        let callers = stack::callers();
        // lazyhip may be further up too, or be part of the program, as it is in a Rust one.
        let outside = callers.iter().position(|function| !own.contains(function)).unwrap_or(0);
        Self(callers[outside..].iter().copied().filter(|&function| function != 0).collect())
    }

    /// Enough of the stack to decide `caller`, for caching that.
    pub fn nearest(&self) -> [usize; 3] {
        std::array::from_fn(|depth| self.0.get(depth).copied().unwrap_or(0))
    }

    /// The nearest function that is not one of the inline wrappers in HIP's headers.
    pub fn caller(&self) -> Frame {
        let [first, second, third] = self.nearest();
        [first, second]
            .into_iter()
            .map(Frame::at)
            .find(|frame| !frame.function.as_deref().is_some_and(is_wrapper))
            .unwrap_or_else(|| Frame::at(third))
    }

    /// Whether `main` has begun. glibc's start-up calls constructors itself, and `main` through a helper.
    pub fn moment(&self) -> &'static str {
        let frames: Vec<_> = self.0.iter().rev().take(3).map(|&function| Frame::at(function)).collect();
        let is_start = |frame: &Frame| {
            frame.function.as_deref().is_some_and(|name| name.starts_with("__libc_start_main"))
        };
        match frames.iter().position(is_start) {
            _ if !crate::os::thread::is_main() => "on a thread other than the main one",
            Some(start) if frames.get(start + 1).is_some_and(|next| next.file == frames[start].file) => {
                "after main began"
            }
            None if !stack::is_called_by_loader() => "after main began",
            _ => "before main",
        }
    }

    pub fn backtrace(&self) -> String {
        const MAX_FRAMES: usize = 64;
        let lines = self
            .0
            .iter()
            .take(MAX_FRAMES)
            .enumerate()
            .map(|(depth, &function)| format!("  #{depth} {}", Frame::at(function)));
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// The loader gives the executable no name.
pub fn file_of(object: &LoadedObject) -> PathBuf {
    if object.path.as_os_str().is_empty() {
        std::env::current_exe().unwrap_or_default()
    } else {
        object.path.clone()
    }
}

impl Frame {
    fn at(function: usize) -> Self {
        let Some(object) = loader::object_holding(function) else {
            return Self { file: "unknown code".into(), offset: function as u64, function: None };
        };
        let (file, offset) = (file_of(&object), (function - object.base) as u64);
        Self { function: function_in(&file, offset), file, offset }
    }
}

/// Such as `hipError_t hipMalloc<float>(float**, unsigned long)`, which an unoptimised build does not inline.
pub fn is_wrapper(function: &str) -> bool {
    function.starts_with("hipError_t hip") || function.starts_with("void hipExtLaunchKernelGGL<")
}

/// From the file's symbol tables: `dladdr` knows only what is exported, which in a program is next to nothing.
pub fn function_in(file: &Path, offset: u64) -> Option<String> {
    let cache = ReadCache::new(File::open(file).ok()?);
    let elf = ElfFile64::<LittleEndian, _>::parse(&cache).ok()?;
    let holds = |address: u64, size: u64| (address..address.saturating_add(size.max(1))).contains(&offset);
    let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
    let symbol =
        symbols.find(|symbol| symbol.kind() == SymbolKind::Text && holds(symbol.address(), symbol.size()))?;
    Some(demangle(&String::from_utf8_lossy(symbol.name_bytes().ok()?)).into_owned())
}

impl std::fmt::Display for Frame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let function = self.function.clone().unwrap_or_else(|| format!("the function at {:#x}", self.offset));
        formatter.write_str(&printable(&format!("{function} in {}", self.file.display())))
    }
}
