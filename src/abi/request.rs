//! The libamdhip64 that the program asks the dynamic loader for, and the file that it would get without lazyhip.

use std::env;
use std::path::{self, Path, PathBuf};

use once_cell::race::OnceBox;

use super::runtime_file::RuntimeFile;
use super::search::{is_runtime_name, version_in_name};
use crate::os::loader::{self, LoadedObject};
use crate::os::search;

#[derive(Clone)]
pub struct Request {
    /// The major version in the name.
    major: Option<u32>,
    pub file: Option<PathBuf>,
}

/// It is set only under `lazyhip run`, where lazyhip is never unloaded.
static OPENED: OnceBox<Request> = OnceBox::new();

impl Request {
    /// The program's first request. It decides, because a process can have only one runtime.
    pub fn first() -> Option<Self> {
        if let Some(opened) = OPENED.get() {
            return Some(opened.clone());
        }
        let objects = loader::loaded_objects();
        let linked = objects.iter().find_map(|object| {
            let name = object.needs.iter().map(Path::new).find(|name| is_runtime_name(name))?;
            Some(Self::new(name, Some(object)))
        });
        // Without `lazyhip run`, a `dlopen` leaves only the name of the file that it loaded, which may be lazyhip's.
        let is_opened = |object: &&LoadedObject| is_runtime_name(&object.path) && !is_alias(object);
        let loaded = || objects.iter().find(is_opened);
        linked.or_else(|| Some(Self::new(loaded()?.path.file_name()?.as_ref(), None)))
    }

    /// A request for `name` by an object, or else by the program itself.
    pub fn new(name: &Path, by: Option<&LoadedObject>) -> Self {
        let files = if name.parent() == Some("".as_ref()) {
            let loaded = loader::loaded_objects().into_iter().map(|object| object.path);
            let mut files: Vec<_> = loaded.filter(|path| path.ends_with(name)).collect();
            files.extend(
                search::LoaderCache::default().files_named(name.as_os_str(), by.map(|object| object.base)),
            );
            files
        } else {
            Vec::from_iter(whole_path(name, by))
        };
        let file = files.into_iter().find(|file| matches!(RuntimeFile::at(file), RuntimeFile::Vendors(_)));
        Self { major: version_in_name(name).map(|(major, _)| major), file }
    }

    /// The major version that the name asks for, or else that of the file.
    pub fn major(&self) -> Option<u32> {
        self.major.or_else(|| Some(RuntimeFile::at(self.file.as_ref()?).version()?.major))
    }

    /// Records a `dlopen` that came before every other request.
    pub fn note_as_first(self) {
        let _ = OPENED.set(Box::new(self));
    }
}

/// `lazyhip run` preloads one under each name, whatever the program wants. It needs only lazyhip, by its path.
pub fn is_alias(object: &LoadedObject) -> bool {
    matches!(&object.needs[..], [need] if need.contains('/'))
}

/// The file that the dynamic loader takes a name with a slash for.
pub fn whole_path(name: &Path, by: Option<&LoadedObject>) -> Option<PathBuf> {
    let Some(rest) = ["$ORIGIN", "${ORIGIN}"].into_iter().find_map(|token| name.strip_prefix(token).ok())
    else {
        return path::absolute(name).ok();
    };
    let library = by.map(|object| &object.path).filter(|path| !path.as_os_str().is_empty());
    Some(library.map_or_else(env::current_exe, path::absolute).ok()?.with_file_name(rest))
}
