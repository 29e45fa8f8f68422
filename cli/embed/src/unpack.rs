//! Putting files where they can be loaded as code, once for all processes.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::private_folder;

/// As [`unpack`] for one file, giving the file's own path.
pub fn unpack_file(name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    Ok(unpack(&[(name, contents)])?.join(name))
}

/// A folder that holds these files, executable, and that no other user can write to or replace.
///
/// It is named for the names and contents, so processes share it and may race to fill it. Its path has
/// no space, colon, semicolon or dollar sign, so it can go in `LD_PRELOAD` and `LD_LIBRARY_PATH`.
pub fn unpack(files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    unpack_under(private_folder::candidates(), &hash(files), files)
}

/// A path in a folder, and where it leads.
pub type Link = (PathBuf, PathBuf);

/// As [`unpack`], for a folder of symbolic links.
pub fn unpack_links(links: &[Link]) -> io::Result<PathBuf> {
    let place = |folder: &Path, (name, target): &Link| {
        let path = folder.join(name);
        path.parent()
            .map(|above| fs::DirBuilder::new().recursive(true).mode(0o700).create(above))
            .transpose()?;
        // The folder is named for the targets, so a link that is there already is right.
        symlink(target, &path).or_else(|error| if path.is_symlink() { Ok(()) } else { Err(error) })
    };
    fill_under(private_folder::candidates(), &hash(links), |folder| {
        links
            .iter()
            .filter(|(name, _)| !folder.join(name).is_symlink())
            .try_for_each(|link| place(folder, link))
    })
}

fn hash(files: &(impl Hash + ?Sized)) -> String {
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub fn unpack_under(roots: Vec<PathBuf>, hash: &str, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
    fill_under(roots, hash, |folder| {
        files.iter().try_for_each(|(name, contents)| place(folder, name, contents))
    })
}

fn fill_under(
    roots: Vec<PathBuf>,
    hash: &str,
    fill: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let fill = |root: &Path| {
        let folder = private_folder::claim(&private_folder::claim(root)?.join(hash))?;
        fill(&folder).map(|()| folder)
    };
    let mut reasons = Vec::new();
    for root in roots {
        match fill(&root) {
            Ok(folder) => return Ok(folder),
            Err(error) => reasons.push(format!("{}: {error}", root.display())),
        }
    }
    let reasons = reasons.join("; ");
    Err(io::Error::other(format!("no private folder to unpack into; set XDG_CACHE_HOME to one ({reasons})")))
}

/// A file appears whole or not at all, and a damaged one is replaced under those who have it mapped.
fn place(folder: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let path = folder.join(name);
    let is_placed = || map(&path).is_ok_and(|found| *found == *contents);
    if is_placed() {
        return Ok(());
    }
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o500)).tempfile_in(folder)?;
    file.write_all(contents)?;
    // The first of several racers wins: replacing its file would give one library two identities.
    match file.into_temp_path().persist_noclobber(&path) {
        Err(lost) if !is_placed() => Ok(lost.path.persist(&path)?),
        _ => Ok(()),
    }
}

/// Reading the library into memory would take longer than most programs take to start.
pub fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: these files are replaced whole, and never rewritten.
    unsafe { Mmap::map(&fs::File::open(path)?) }
}

#[cfg(test)]
#[allow(clippy::disallowed_methods, reason = "a test is never unloaded")]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    const FILES: &[(&str, &[u8])] = &[("one", b"first"), ("two", b"second")];

    fn unpack_under(roots: Vec<PathBuf>, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
        super::unpack_under(roots, &hash(files), files)
    }

    fn folder_with_mode(path: PathBuf, mode: u32) -> PathBuf {
        fs::create_dir(&path).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path
    }

    #[test]
    fn racers_get_one_whole_file_and_other_contents_get_another_folder() {
        let home = tempfile::tempdir().unwrap();
        let unpack = |files| unpack_under(vec![home.path().join("new/cache")], files).unwrap();
        let race = || {
            let file = unpack(FILES).join("two");
            (fs::read(&file).unwrap(), fs::metadata(&file).unwrap().ino())
        };
        let seen = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(race)).map(|racer| racer.join().unwrap())
        });
        assert!(seen.iter().all(|file| *file == (b"second".to_vec(), seen[0].1)));
        assert_eq!(fs::read_dir(unpack(FILES)).unwrap().count(), 2);
        assert_eq!(fs::metadata(unpack(FILES)).unwrap().mode() & 0o777, 0o700);
        assert_ne!(unpack(FILES), unpack(&[("one", b"first"), ("two", b"other")]));
    }

    #[test]
    fn a_damaged_file_is_replaced() {
        let home = tempfile::tempdir().unwrap();
        let unpack = || unpack_under(vec![home.path().join("cache")], FILES).unwrap().join("one");
        let file = unpack();
        fs::remove_file(&file).unwrap();
        fs::write(&file, "fir").unwrap();
        assert_eq!(fs::read(unpack()).unwrap(), b"first");
    }

    #[test]
    fn unfit_folders_are_passed_over_and_named() {
        let home = tempfile::tempdir().unwrap();
        let at = |name| home.path().canonicalize().unwrap().join(name);
        fs::write(at("file"), "").unwrap();
        symlink(folder_with_mode(at("elsewhere"), 0o700), at("link")).unwrap();
        let unfit = [
            (at("file/cache"), "Not a directory"),
            (at("link"), "not a private folder"),
            (folder_with_mode(at("open"), 0o777), "not a private folder"),
            (at("open/cache"), "another user could replace"),
            (at("my cache"), "LD_PRELOAD"),
        ];
        for (root, reason) in unfit {
            let error = unpack_under(vec![root.clone()], FILES).unwrap_err().to_string();
            assert!(error.contains(reason) && error.contains(root.to_str().unwrap()), "{error}");
            assert!(unpack_under(vec![root, at("sound")], FILES).unwrap().starts_with(at("sound")));
        }
        assert!(!at("open/cache").exists(), "a folder was left where it is of no use");
    }
}
