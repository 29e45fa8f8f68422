//! Compiled kernels on disk. Whatever goes wrong here only costs time.
//!
//! Processes share the folder without locks: an entry is put in place by an atomic rename, and is checked
//! when read. Anyone can compute a checksum, so only files that no other user could have written are read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::error::{Result, Status};
use crate::{config, log, os};

const LIMIT_VARIABLE: &str = "LAZYHIP_CACHE_MB";
const DEFAULT_MEGABYTES: u64 = 512;
/// Eviction reads the whole folder, so a process does it again only once it has written this share of the limit.
const WRITES_PER_LIMIT: u64 = 64;
const EXTENSION: &str = "kernel";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key([u8; 32]);

impl Key {
    pub fn of(parts: &[&[u8]]) -> Self {
        let add = |hash: Sha256, part: &&[u8]| hash.chain_update(part.len().to_le_bytes()).chain_update(part);
        Self(parts.iter().fold(Sha256::new(), add).finalize().into())
    }

    /// The checksum that an entry starts with. It ties the contents to the key, because the driver trusts
    /// what it loads.
    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Self::of(&[&self.0, binary]).0
    }
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes that this process has put in.
    written: AtomicU64,
}

impl Cache {
    /// `None` if it is switched off, or the user has no home.
    pub fn of_user() -> Result<Option<Self>> {
        let limit = config::mebibytes(LIMIT_VARIABLE, DEFAULT_MEGABYTES)?;
        let absolute = |name| config::variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let root = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        let cache = |root: PathBuf| Self { folder: root.join("lazyhip/nvidia"), limit, written: 0.into() };
        Ok(root.filter(|_| limit > 0).map(cache))
    }

    fn path(&self, key: &Key, writer: &str) -> PathBuf {
        let name: String = key.0.iter().map(|byte| format!("{byte:02x}")).collect();
        self.folder.join(format!("{name}{writer}.{EXTENSION}"))
    }

    fn check_folder(&self) -> io::Result<()> {
        let is_ours = is_private(&fs::metadata(&self.folder)?);
        if is_ours { Ok(()) } else { Err(io::Error::other("another user could write to it")) }
    }

    fn make_folder(&self) -> io::Result<()> {
        // Under `sudo -E` the home is another user's, who would be left with a folder that they cannot use.
        let owner = |folder: &Path| fs::metadata(folder).ok().map(|status| status.uid());
        let nearest = self.folder.ancestors().find_map(owner);
        if os::user() == 0 && ![Some(0), owner("/".as_ref())].contains(&nearest) {
            return Err(io::Error::other("it would lie in another user's folder"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.check_folder()
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.check_folder().ok()?;
        // A pipe in the entry's place would block for ever.
        let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
        let file = File::options().read(true).custom_flags(flags).open(self.path(key, "")).ok()?;
        // Whoever owns a folder above can swap this one at any moment, but not the file that is open.
        file.metadata().ok().filter(is_private)?;
        let mut entry = Vec::new();
        (&file).take(self.limit).read_to_end(&mut entry).ok()?;
        let (checksum, binary) = entry.split_first_chunk()?;
        // The modification time records the last use, for eviction.
        let _ = file.set_modified(SystemTime::now());
        (*checksum == key.checksum(binary)).then(|| binary.to_vec())
    }

    pub fn put(&self, key: &Key, binary: &[u8]) {
        if let Err(error) = self.write(key, binary) {
            log::debug(format_args!("nvidia: the cache in {:?} is of no use: {error}", self.folder));
        }
    }

    /// As [`put`](Self::put), for an entry that is of no use unless it lasts.
    pub fn add(&self, key: &Key, binary: &[u8]) -> Result<()> {
        let refuse = |reason: &dyn std::fmt::Display| {
            Status::Configuration
                .because(format!("the cache in {:?} cannot take the kernels: {reason}", self.folder))
        };
        if self.written.load(Relaxed).saturating_add(binary.len() as u64) > self.limit {
            return Err(refuse(&format_args!(
                "they need more than {} MiB; raise {LIMIT_VARIABLE}",
                self.limit >> 20
            )));
        }
        self.write(key, binary).map_err(|error| refuse(&error))
    }

    fn write(&self, key: &Key, binary: &[u8]) -> io::Result<()> {
        let entry = [&key.checksum(binary)[..], binary].concat();
        os::check_file_size(entry.len() as u64)?;
        if entry.len() as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.make_folder()?;
        let temporary = self.path(key, &format!("-{}-{:x}", std::process::id(), os::thread::current()));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temporary)?;
        let placed = file.write_all(&entry).and_then(|()| fs::rename(&temporary, self.path(key, "")));
        placed.inspect_err(|_| _ = fs::remove_file(&temporary))?;
        let (before, step) =
            (self.written.fetch_add(entry.len() as u64, Relaxed), self.limit.div_ceil(WRITES_PER_LIMIT));
        if before == 0 || before / step != (before + entry.len() as u64) / step {
            self.trim()
        } else {
            Ok(())
        }
    }

    /// Evicts the least recently used entries, and eventually the temporary files of killed processes.
    fn trim(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let (path, status) = (entry.path(), entry.metadata().ok()?);
            (path.extension()? == EXTENSION).then_some((status.modified().ok()?, status.len(), path))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0_u64;
        for (_, size, path) in entries.into_iter().rev() {
            total = total.saturating_add(size);
            if total > self.limit {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn is_private(status: &fs::Metadata) -> bool {
    status.uid() == os::user() && status.mode() & 0o022 == 0
}

#[cfg(test)]
#[allow(clippy::disallowed_methods, reason = "a test is never unloaded")]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(number: u8) -> Key {
        Key::of(&[&[number]])
    }

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("new/folder");
        (home, Cache { folder, limit, written: 0.into() })
    }

    #[test]
    fn an_entry_is_found_by_its_own_key_alone() {
        let (_home, cache) = cache(1000);
        cache.put(&Key::of(&[b"ab", b"c"]), b"binary");
        assert_eq!(cache.get(&Key::of(&[b"ab", b"c"])).unwrap(), b"binary");
        assert_eq!(cache.get(&Key::of(&[b"a", b"bc"])), None);
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_is_replaced() {
        let (_home, cache) = cache(1000);
        cache.put(&key(1), b"other");
        cache.put(&key(0), b"binary");
        let (path, other) = (cache.path(&key(0), ""), fs::read(cache.path(&key(1), "")).unwrap());
        let sound = fs::read(&path).unwrap();
        let flipped = [&sound[..sound.len() - 1], b"Y"].concat();
        for damaged in [&[][..], &sound[..20], &sound[..sound.len() - 1], &flipped, &other] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get(&key(0)), None);
        }
        fs::remove_file(&path).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        assert_eq!(cache.get(&key(0)), None);
        cache.put(&key(0), b"binary");
        assert_eq!(cache.get(&key(0)).unwrap(), b"binary");
    }

    /// Checks that the cache is not used while `spoil` has been applied to its folder, or to an entry.
    fn assert_distrusts(spoil: impl Fn(&Path)) {
        for spoils_folder in [false, true] {
            let (_home, cache) = cache(1000);
            cache.put(&key(0), b"binary");
            assert!(cache.get(&key(0)).is_some());
            spoil(&if spoils_folder { cache.folder.clone() } else { cache.path(&key(0), "") });
            assert_eq!(cache.get(&key(0)), None);
            cache.put(&key(1), b"other");
            assert_eq!(cache.path(&key(1), "").exists(), !spoils_folder);
        }
    }

    #[test]
    fn what_others_may_write_to_is_not_used() {
        for mode in [0o720, 0o702, 0o1777] {
            let permissions = || std::os::unix::fs::PermissionsExt::from_mode(mode);
            assert_distrusts(|path| fs::set_permissions(path, permissions()).unwrap());
        }
    }

    #[test]
    #[ignore = "needs root"]
    fn what_another_user_owns_is_not_used_as_root() {
        assert_distrusts(|path| std::os::unix::fs::chown(path, Some(65534), None).unwrap());
    }

    #[test]
    #[ignore = "needs root"]
    fn nothing_is_left_in_another_users_home_as_root() {
        let (home, cache) = cache(1000);
        std::os::unix::fs::chown(home.path(), Some(65534), None).unwrap();
        cache.put(&key(0), b"binary");
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_link_in_an_entrys_place_is_not_followed() {
        let (home, cache) = cache(1000);
        cache.put(&key(0), b"binary");
        let (entry, elsewhere) = (cache.path(&key(0), ""), home.path().join("elsewhere"));
        fs::rename(&entry, &elsewhere).unwrap();
        std::os::unix::fs::symlink(elsewhere, entry).unwrap();
        assert_eq!(cache.get(&key(0)), None);
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_a_miss() {
        let (home, cache) = cache(1000);
        fs::write(home.path().join("new"), "a file").unwrap();
        cache.put(&key(0), b"binary");
        assert_eq!(cache.get(&key(0)), None);
    }

    #[test]
    fn the_entries_used_longest_ago_make_room() {
        let (_home, cache) = cache(3 * (32 + 100));
        for number in 0..3 {
            cache.put(&key(number), &[number; 100]);
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(number.into());
            File::open(cache.path(&key(number), "")).unwrap().set_modified(long_ago).unwrap();
        }
        fs::write(cache.folder.join("notes.txt"), [0; 1000]).unwrap();
        cache.get(&key(0)).unwrap();
        cache.put(&key(3), &[3; 100]);
        cache.put(&key(4), &[4; 1000]);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|number| cache.get(&key(number)).is_some()),
            [true, false, true, true, false]
        );
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[test]
    fn racers_get_a_whole_entry_or_none_and_stay_within_the_limit() {
        let (_home, cache) = cache(50_000);
        let race = || {
            let hit = |round: &u8| {
                let number = round % 8;
                cache.put(&key(number), &[number; 10_000]);
                cache.get(&key(number)).inspect(|binary| assert_eq!(*binary, [number; 10_000])).is_some()
            };
            (0..100).filter(hit).count()
        };
        let hits = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(race)).map(|racer| racer.join().unwrap())
        });
        assert!(hits.iter().sum::<usize>() > 0);
        let sizes =
            fs::read_dir(&cache.folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= cache.limit);
    }
}
