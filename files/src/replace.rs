//! Writing a file beside its destination, and renaming it once it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

/// Paths below these name a descriptor that is already open, even if a regular file is behind it.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
/// The longest chain of symbolic links that is followed, as in Linux.
const MAX_LINKS: usize = 40;

/// Makes `contents` the file at `path`. If that fails, or the process is killed meanwhile, the
/// file that was there stays as it was.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let mut file = Replacement::begin(path)?;
    file.write_all(contents.as_ref())?;
    file.commit()
}

/// A file that takes its destination's place on [`Replacement::commit`], and is deleted if it is
/// dropped before that. A killed process leaves it behind, as `.vcl-*.part`.
///
/// A symbolic link is written through, and a replaced file keeps its permissions. A pipe or a
/// device has no contents to lose, and is written directly.
#[derive(Debug)]
pub struct Replacement {
    file: BufWriter<File>,
    /// Where the file is being written, and its destination. A pipe or a device has neither.
    rename: Option<(Draft, PathBuf)>,
}

impl Replacement {
    /// Starts an empty file. It fails at once where writing to `path` itself would.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(fs::Metadata::is_dir) {
            return Err(io::Error::new(
                io::ErrorKind::IsADirectory,
                "it is a folder",
            ));
        }
        let is_descriptor = DESCRIPTORS.iter().any(|prefix| path.starts_with(prefix));
        if is_descriptor || old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self {
                file: BufWriter::new(File::create(path)?),
                rename: None,
            });
        }
        if old.is_some() {
            // Renaming alone would replace a file that its owner has protected from writing.
            File::options().write(true).open(path)?;
        }
        let destination = follow_links(path)?;
        let (file, draft) = Draft::beside(&destination)?;
        if let Some(old) = old {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(old.permissions());
        }
        Ok(Self {
            file: BufWriter::new(file),
            rename: Some((draft, destination)),
        })
    }

    /// Waits until the contents are on the disk, and puts the file in its place.
    pub fn commit(mut self) -> io::Result<()> {
        self.file.flush()?;
        if self.rename.is_some() {
            self.file.get_ref().sync_all()?;
        }
        self.commit_unsynced()
    }

    /// Commits without waiting for the disk, so a power cut may leave the file damaged. That
    /// suits a cache whose entries have checksums.
    pub fn commit_unsynced(self) -> io::Result<()> {
        drop(self.file.into_inner()?);
        match self.rename {
            Some((draft, destination)) => draft.rename(&destination),
            None => Ok(()),
        }
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// The path of a file that is deleted when this is dropped, unless it was renamed. The crate
/// `tempfile` has one too, but would add 3% to every clean build of the library.
#[derive(Debug)]
struct Draft(Option<PathBuf>);

impl Draft {
    fn beside(destination: &Path) -> io::Result<(File, Self)> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        loop {
            let (process, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
            let path = destination.with_file_name(format!(".vcl-{process}-{count}.part"));
            match File::create_new(&path) {
                // A killed process, or one in another container, had the same number.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return Ok((created?, Self(Some(path)))),
            }
        }
    }

    fn rename(mut self, destination: &Path) -> io::Result<()> {
        (self.0.iter()).try_for_each(|path| fs::rename(path, destination))?;
        self.0 = None;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

/// The absolute path of the file that opening `path` would reach, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(path: &Path) -> String {
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn the_old_file_stays_until_the_new_one_is_committed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        replace(&path, "old").unwrap();
        let begin = || {
            let mut file = Replacement::begin(&path).unwrap();
            file.write_all(b"new").and_then(|()| file.flush()).unwrap();
            assert_eq!(read(&path), "old");
            file
        };
        drop(begin());
        begin().commit().unwrap();
        assert_eq!(read(&path), "new");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        assert!(replace(folder.path(), "").is_err());
        assert!(replace(&folder.path().join("absent/out"), "").is_err());
    }

    #[cfg(unix)]
    #[test]
    fn links_permissions_and_sockets_survive() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [file, link, plain, circle, socket] =
            ["file", "link", "plain", "circle", "socket"].map(|name| folder.path().join(name));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        symlink("file", &link).unwrap();
        replace(&link, "first").unwrap();
        fs::write(&plain, "").unwrap();
        assert_eq!(mode(&file), mode(&plain));

        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        replace(&link, "second").unwrap();
        assert!(link.is_symlink());
        assert_eq!((read(&file).as_str(), mode(&file)), ("second", 0o640));

        symlink("circle", &circle).unwrap();
        assert!(replace(&circle, "").is_err());
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        assert!(replace(&socket, "").is_err() && !socket.is_file());
    }
}
