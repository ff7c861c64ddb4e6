//! The disk cache of compiled binaries.
//!
//! An entry holds its whole key and a checksum, and appears by renaming. So a damaged,
//! half-written or colliding file is a miss, and any number of processes may share the folder.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

use parking_lot::Mutex;

/// Opens every entry, and ends in the format's version.
const MAGIC: &[u8] = b"vcl binary 1\n";
const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRY_BYTES: u64 = 32 << 20;
/// A process trims the folder at its first write, and again after this many.
const WRITES_PER_TRIM: u64 = 256;
const EXTENSIONS: [&str; 2] = ["bin", "part"];

static CHOSEN: Mutex<Option<PathBuf>> = Mutex::new(None);
static KEEP: AtomicBool = AtomicBool::new(true);

/// Keeps binaries and tuned results in `path` from now on, as `VCL_CACHE_DIR` does.
pub fn set_cache_dir(path: impl Into<PathBuf>) {
    *CHOSEN.lock() = Some(path.into());
}

/// The folder for binaries and tuned results: the one set in code, else `VCL_CACHE_DIR`, else
/// `vcl` in the user's cache folder. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    let variable = |name| {
        let value = std::env::var_os(name).filter(|value| !value.is_empty());
        value.map(PathBuf::from)
    };
    let users = || {
        variable("XDG_CACHE_HOME")
            .or_else(|| variable("LOCALAPPDATA"))
            .or_else(|| Some(variable("HOME")?.join(".cache")))
    };
    let chosen = CHOSEN.lock().clone();
    chosen
        .or_else(|| variable("VCL_CACHE_DIR"))
        .or_else(|| Some(users()?.join("vcl")))
}

/// Turns the disk cache of binaries on or off. Programs that compile many kernels for one use
/// each are faster without it.
pub fn keep_binaries(keep: bool) {
    KEEP.store(keep, Ordering::Relaxed);
}

/// Where binaries are kept, if they are.
pub(crate) fn folder() -> Option<PathBuf> {
    let root = cache_dir().filter(|_| KEEP.load(Ordering::Relaxed))?;
    Some(root.join("binaries"))
}

/// What a compiler made of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Binary {
    /// What the driver loads.
    pub image: Vec<u8>,
    /// Empty except on NVIDIA's devices.
    pub ptx: String,
    pub log: String,
}

/// The place of one key in the cache.
#[derive(Debug)]
pub(crate) struct Entry {
    key: String,
    path: PathBuf,
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

impl Entry {
    pub fn new(folder: &Path, key: String) -> Self {
        let name = format!("{:016x}.bin", digest(key.as_bytes()));
        let path = folder.join(name);
        Self { key, path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn load(&self) -> Option<Binary> {
        let (file, mut bytes) = (File::open(&self.path).ok()?, Vec::new());
        (&file).take(MAX_ENTRY_BYTES).read_to_end(&mut bytes).ok()?;
        let binary = self.decode(&bytes)?;
        // Marks it as used, which a read-only cache does without.
        let _ = file.set_modified(SystemTime::now());
        Some(binary)
    }

    pub fn store(&self, binary: &Binary) -> io::Result<()> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let (bytes, folder) = (self.encode(binary), self.path.with_file_name(""));
        if binary.image.is_empty() || bytes.len() as u64 > MAX_ENTRY_BYTES {
            return Ok(());
        }
        fs::create_dir_all(&folder)?;
        let count = WRITES.fetch_add(1, Ordering::Relaxed);
        if count.is_multiple_of(WRITES_PER_TRIM) {
            trim(&folder, MAX_BYTES)?;
        }
        let writer = std::process::id();
        let partial = self.path.with_extension(format!("{writer}-{count}.part"));
        let written = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, &self.path));
        written.inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    fn encode(&self, binary: &Binary) -> Vec<u8> {
        let Binary { image, ptx, log } = binary;
        let mut bytes = MAGIC.to_vec();
        for field in [self.key.as_bytes(), image, ptx.as_bytes(), log.as_bytes()] {
            bytes.extend((field.len() as u64).to_le_bytes());
            bytes.extend(field);
        }
        bytes.extend(digest(&bytes).to_le_bytes());
        bytes
    }

    fn decode(&self, bytes: &[u8]) -> Option<Binary> {
        let (content, checksum) = bytes.split_last_chunk()?;
        if digest(content) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let mut rest = content.strip_prefix(MAGIC)?;
        let mut field = || {
            let (len, after) = rest.split_first_chunk()?;
            let field;
            (field, rest) = after.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
            Some(field.to_vec())
        };
        if field()? != self.key.as_bytes() {
            return None;
        }
        Some(Binary {
            image: field()?,
            ptx: String::from_utf8(field()?).ok()?,
            log: String::from_utf8(field()?).ok()?,
        })
    }
}

/// Removes the entries used longest ago, and what killed writers left, down to `max_bytes`.
fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().ok()?);
        let named = path.file_name()?.to_str()?.split('.').next()?;
        let ours = named.len() == 16
            && u64::from_str_radix(named, 16).is_ok()
            && EXTENSIONS.contains(&path.extension()?.to_str()?);
        ours.then_some((metadata.modified().ok()?, metadata.len(), path))
    };
    let mut files: Vec<_> = folder.read_dir()?.flatten().filter_map(describe).collect();
    files.sort();
    let mut kept = 0;
    for (_, len, path) in files.into_iter().rev() {
        kept += len;
        if kept > max_bytes {
            // Another process may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn binary() -> Binary {
        Binary {
            image: vec![1, 2, 3],
            ptx: "ptx".into(),
            log: "log".into(),
        }
    }

    #[test]
    fn any_damage_is_a_miss() {
        let entry = Entry::new(Path::new("unused"), "key".into());
        let bytes = entry.encode(&binary());
        assert_eq!(entry.decode(&bytes), Some(binary()));
        for at in 0..bytes.len() {
            assert_eq!(entry.decode(&bytes[..at]), None);
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert_eq!(entry.decode(&flipped), None);
        }
        let other = Entry::new(Path::new("unused"), "other key".into());
        assert_eq!(other.decode(&bytes), None);
    }

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_ours() {
        let cache = tempfile::tempdir().unwrap();
        let entries = ["a", "b", "c"].map(|key| Entry::new(cache.path(), key.into()));
        for (age, entry) in (1..).zip(&entries) {
            entry.store(&binary()).unwrap();
            let written = SystemTime::now() - Duration::from_secs(100 * age);
            File::open(&entry.path)
                .unwrap()
                .set_modified(written)
                .unwrap();
        }
        let foreign = entries[0].path.with_file_name("firmware.bin");
        fs::write(&foreign, [0; 1000]).unwrap();
        entries[2].load().unwrap();

        let size = entries[0].encode(&binary()).len() as u64;
        trim(foreign.parent().unwrap(), 2 * size).unwrap();
        assert_eq!(
            entries.map(|entry| entry.path.exists()),
            [true, false, true]
        );
        assert!(foreign.exists());
    }
}
