//! Where the program made a HIP call. A stack is noted as addresses, and named only if a report shows it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{self, Path};
use std::sync::{Arc, OnceLock};

use lazyhip_object::debug_info::{DebugInfo, Frame};
use object::ReadCache;

use crate::observe::origin::{file_of, function_in, is_wrapper};
use crate::os::sync::Mutex;
use crate::os::{loader, stack};

const MAX_DEPTH: usize = 16;
const MAX_REMEMBERED: usize = 1 << 14;

thread_local! {
    static CURRENT_CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
}

pub fn set_current_call(call: Option<&'static str>) {
    CURRENT_CALL.set(call);
}

pub struct CallSite {
    pub call: &'static str,
    /// The file and the offset in it of each call instruction, nearest first. A library may be closed before a report.
    stack: Vec<(Arc<Path>, u64)>,
    frames: OnceLock<Vec<Frame>>,
}

/// The sites seen so far, by their addresses.
#[derive(Default)]
pub struct Sites(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// A library that has been loaded since a site was noted may lie where that site's library did.
    load_count: u64,
    own_code: std::ops::Range<usize>,
    sites: BTreeMap<(Vec<usize>, &'static str), Arc<CallSite>>,
}

impl Sites {
    /// `None` outside a HIP call, and so on the workers, which must not call the dynamic loader.
    pub fn here(&self) -> Option<Arc<CallSite>> {
        let call = CURRENT_CALL.get()?;
        let (mut stack, load_count) = (stack::return_addresses(), loader::load_count());
        let mut known = self.0.lock();
        if known.load_count != load_count || known.sites.len() > MAX_REMEMBERED {
            let own_code = loader::object_holding(Self::here as *const () as usize)?.span;
            *known = Known { load_count, own_code, sites: BTreeMap::new() };
        }
        stack.drain(..stack.iter().position(|address| !known.own_code.contains(address)).unwrap_or(0));
        stack.truncate(MAX_DEPTH);
        let site = known.sites.entry((stack, call)).or_insert_with_key(|(stack, _)| {
            let locate = |&address: &usize| {
                let object = loader::object_holding(address)?;
                Some((path::absolute(file_of(&object)).ok()?.into(), (address - 1 - object.base) as u64))
            };
            Arc::new(CallSite {
                call,
                stack: stack.iter().filter_map(locate).collect(),
                frames: OnceLock::new(),
            })
        });
        Some(Arc::clone(site))
    }
}

impl CallSite {
    /// The program or library that made the call.
    pub fn file(&self) -> Option<&Path> {
        self.stack.first().map(|(file, _)| &**file)
    }

    /// From the program's own call up to `main`.
    pub fn frames(&self) -> &[Frame] {
        self.frames.get_or_init(|| {
            let mut frames = Vec::new();
            for calls in self.stack.chunk_by(|one, next| one.0 == next.0) {
                let cache = File::open(&calls[0].0).ok().map(ReadCache::new);
                let lines = cache.as_ref().map(DebugInfo::read);
                frames
                    .extend(calls.iter().flat_map(|(file, offset)| frames_at(lines.as_ref(), file, *offset)));
            }
            let is_generated = |frame: &Frame| {
                frame.function.contains("__device_stub__")
                    || is_wrapper(&frame.function)
                    || frame.file.contains("/include/hip/")
            };
            frames.drain(..frames.iter().position(|frame| !is_generated(frame)).unwrap_or(0));
            frames.truncate(
                frames.iter().position(|frame| frame.function == "main").map_or(usize::MAX, |at| at + 1),
            );
            frames
        })
    }
}

/// Without debug lines, the place is the file and an offset that `addr2line` takes.
fn frames_at(lines: Option<&DebugInfo>, file: &Path, offset: u64) -> Vec<Frame> {
    let mut frames = lines.map(|lines| lines.frames_at(offset)).unwrap_or_default();
    if frames.is_empty() {
        frames.push(Frame { file: format!("{}+{offset:#x}", file.display()), ..Frame::default() });
    }
    if let Some((outermost, function)) = frames.last_mut().zip(function_in(file, offset)) {
        outermost.function = function;
    }
    frames
}
