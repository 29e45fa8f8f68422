//! What the program has created and not destroyed, and who created it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Resource;
use super::origin::{Stack, file_of};
use super::text::{counted, printable, this_process};
use crate::os::loader;
use crate::os::sync::Mutex;

#[derive(Clone)]
pub struct Leak {
    key: (Resource, u64),
    bytes: u64,
    /// How many releases it takes.
    holders: u64,
    /// The device that was current when it was created.
    device: i32,
    call: &'static str,
    /// Named when the object is created: by the end, the library may have been closed.
    creator: Arc<str>,
}

#[derive(Default)]
pub struct Leaks {
    live: Mutex<BTreeMap<(Resource, u64), Leak>>,
    /// The file that each registered fat binary lies in.
    binaries: Mutex<BTreeMap<u64, PathBuf>>,
    creators: Mutex<Creators>,
}

/// The names of callers, by their addresses.
#[derive(Default)]
struct Creators {
    load_count: u64,
    names: BTreeMap<[usize; 3], Arc<str>>,
}

impl Creators {
    /// A library that has been loaded since a name was noted may lie where that name's library did.
    fn get(&mut self, callers: &[usize; 3], load_count: u64) -> Option<Arc<str>> {
        if self.load_count != load_count {
            *self = Self { load_count, names: BTreeMap::new() };
        }
        self.names.get(callers).cloned()
    }
}

impl Leaks {
    pub fn add(&self, resource: Resource, handle: u64, detail: u64, call: &'static str, device: i32) {
        if resource == Resource::FatBinary {
            // A wrapper on the heap belongs to whoever registers it.
            let file = loader::object_holding(detail as usize)
                .map_or_else(|| Stack::here().caller().file, |object| file_of(&object));
            self.binaries.lock().insert(handle, file);
            return;
        }
        let (stack, load_count) = (Stack::here(), loader::load_count());
        let known = self.creators.lock().get(&stack.nearest(), load_count);
        let creator = known.unwrap_or_else(|| {
            let creator: Arc<str> = stack.caller().to_string().into();
            self.creators.lock().names.insert(stack.nearest(), Arc::clone(&creator));
            creator
        });
        self.restore(Leak { key: (resource, handle), bytes: detail, holders: 1, device, call, creator });
    }

    pub fn remove(&self, resource: Resource, handle: u64) -> Option<Leak> {
        if resource == Resource::FatBinary {
            self.binaries.lock().remove(&handle);
        }
        let mut live = self.live.lock();
        // Any pointer into an allocation frees it.
        let (&key, last) = live.range_mut((resource, 0)..=(resource, handle)).next_back()?;
        let is_named = key.1 == handle || resource == Resource::Allocation && handle - key.1 < last.bytes;
        if is_named && last.holders > 1 {
            last.holders -= 1;
            return Some(Leak { holders: 1, ..last.clone() });
        }
        is_named.then(|| live.remove(&key))?
    }

    pub fn restore(&self, leak: Leak) {
        let mut live = self.live.lock();
        match live.get_mut(&leak.key) {
            Some(held) if matches!(leak.key.0, Resource::PhysicalMemory | Resource::ImportedMemory) => {
                held.holders += 1
            }
            _ => _ = live.insert(leak.key, leak),
        }
    }

    pub fn note_reset(&self, device: i32) {
        self.live.lock().retain(|(resource, _), leak| {
            leak.device != device
                || !matches!(
                    resource,
                    Resource::Allocation | Resource::ImportedMemory | Resource::Stream | Resource::Event
                )
        });
    }

    /// A line for each kind of object and creator, if anything is left.
    pub fn report(&self) -> Option<String> {
        let mut groups = BTreeMap::<_, (u64, u64)>::new();
        for leak in self.live.take().into_values() {
            let (count, bytes) = groups.entry((leak.key.0, leak.creator, leak.call)).or_default();
            (*count, *bytes) = (*count + 1, bytes.saturating_add(leak.bytes));
        }
        let mut total: u64 = groups.values().map(|(count, _)| count).sum();
        let describe = |((resource, creator, call), (count, bytes))| {
            let size = if matches!(resource, Resource::Allocation | Resource::PhysicalMemory) && bytes > 0 {
                format!(" of {bytes} bytes")
            } else {
                String::new()
            };
            format!("  {}{size} from {call}, called from {creator}", counted(count, noun(resource)))
        };
        let mut lines: Vec<String> = groups.into_iter().map(describe).collect();

        let loaded: Vec<PathBuf> = loader::loaded_objects().iter().map(file_of).collect();
        for file in self.binaries.take().into_values().filter(|file| !loaded.contains(file)) {
            total += 1;
            lines.push(format!(
                "  1 fat binary still registered after {} was closed",
                printable(&file.to_string_lossy())
            ));
        }
        (total > 0).then(|| format!("{} in {}\n{}", counted(total, "leak"), this_process(), lines.join("\n")))
    }
}

fn noun(resource: Resource) -> &'static str {
    match resource {
        Resource::Allocation => "allocation",
        Resource::Reservation => "address reservation",
        Resource::PhysicalMemory => "memory handle",
        Resource::ImportedMemory => "imported allocation",
        Resource::Stream => "stream",
        Resource::Event => "event",
        Resource::Module => "module",
        Resource::Graph => "graph",
        Resource::ExecutableGraph => "executable graph",
        Resource::FatBinary => "fat binary",
    }
}
