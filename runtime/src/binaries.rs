//! The disk cache of compiled binaries.
//!
//! An entry holds its whole key and a checksum, and appears by renaming. So a damaged,
//! half-written or colliding file is a miss, and any number of processes may share the folder.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

use vcl_files::Replacement;
use xxhash_rust::xxh3::xxh3_64;

use crate::cache_folder::cache_dir;
use crate::driver::Binary;

/// Opens every entry and every key. Its version rises if either changes its layout or meaning.
const MAGIC: &[u8] = b"vcl binary 2\n";
const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRY_BYTES: u64 = 32 << 20;
/// A process trims the folder at its first write, and again after this many.
const WRITES_PER_TRIM: u64 = 256;

static KEEP: AtomicBool = AtomicBool::new(true);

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

/// All that decides a binary.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key<'a> {
    pub device: &'a str,
    pub driver: &'a str,
    pub compiler: &'a str,
    pub options: &'a str,
    pub source: &'a str,
}

/// Appends each field after its length, as 8 bytes with the lowest first.
fn push_fields<const N: usize>(bytes: &mut Vec<u8>, fields: [&[u8]; N]) {
    for field in fields {
        bytes.extend((field.len() as u64).to_le_bytes());
        bytes.extend(field);
    }
}

impl Key<'_> {
    fn encode(self) -> Vec<u8> {
        // The opening comment quotes the statements, which do not change the binary.
        let mut code = self.source;
        while code.starts_with("//") {
            code = code.split_once('\n').map_or("", |(_, rest)| rest);
        }
        let fields = [self.device, self.driver, self.compiler, self.options, code];
        let mut bytes = MAGIC.to_vec();
        push_fields(&mut bytes, fields.map(str::as_bytes));
        bytes
    }
}

/// The place of one key in the cache. The file is named after the key's XXH3 hash. It holds the
/// key, the binary's three fields, and the hash of all that.
#[derive(Debug)]
pub(crate) struct Entry {
    key: Vec<u8>,
    path: PathBuf,
}

impl Entry {
    pub fn new(folder: &Path, key: Key<'_>) -> Self {
        let key = key.encode();
        let path = folder.join(format!("{:016x}.bin", xxh3_64(&key)));
        Self { key, path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn load(&self) -> Option<Binary> {
        let (file, mut bytes) = (File::open(&self.path).ok()?, Vec::new());
        file.take(MAX_ENTRY_BYTES).read_to_end(&mut bytes).ok()?;
        let binary = self.decode(&bytes)?;
        // Trimming keeps the entries with the latest times. A read-only cache is never trimmed.
        let _ = set_modified(&self.path, SystemTime::now());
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
        let mut file = Replacement::begin(&self.path)?;
        file.write_all(&bytes)?;
        file.commit_unsynced()
    }

    fn encode(&self, binary: &Binary) -> Vec<u8> {
        let Binary { image, ptx, log } = binary;
        let mut bytes = self.key.clone();
        push_fields(&mut bytes, [image, ptx.as_bytes(), log.as_bytes()]);
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    fn decode(&self, bytes: &[u8]) -> Option<Binary> {
        let (content, checksum) = bytes.split_last_chunk()?;
        if xxh3_64(content) != u64::from_le_bytes(*checksum) {
            return None;
        }
        let mut rest = content.strip_prefix(&self.key[..])?;
        let mut field = || {
            let (len, after) = rest.split_first_chunk()?;
            let field;
            (field, rest) = after.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
            Some(field.to_vec())
        };
        Some(Binary {
            image: field()?,
            ptx: String::from_utf8(field()?).ok()?,
            log: String::from_utf8(field()?).ok()?,
        })
    }
}

/// Windows sets a file's time only through a handle that may write.
fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    File::options().write(true).open(path)?.set_modified(time)
}

/// Whether a file is an entry of any version, or what a killed writer left of one.
fn is_ours(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let is_hash = stem.len() == 16 && u64::from_str_radix(stem, 16).is_ok();
    let is_partial = name.ends_with(".part") && (is_hash || name.starts_with(".vcl-"));
    is_partial || (is_hash && name.ends_with(".bin"))
}

/// Removes the entries used longest ago, and what killed writers left, down to `max_bytes`.
fn trim(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().ok()?);
        let described = (metadata.modified().ok()?, metadata.len(), path);
        is_ours(entry.file_name().to_str()?).then_some(described)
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

    fn key(source: &str) -> Key<'_> {
        Key {
            device: "NVIDIA H100",
            driver: "CUDA 13.0",
            compiler: "NVRTC 13.0",
            options: "sm_90a",
            source,
        }
    }

    fn binary() -> Binary {
        Binary {
            image: vec![1, 2, 3],
            ptx: "ptx".into(),
            log: "log".into(),
        }
    }

    /// If this fails, users' caches are no longer found: raise the version in [`MAGIC`].
    #[test]
    fn names_and_contents_are_the_same_in_every_build() {
        let entry = Entry::new(Path::new(""), key("// y = x\nvoid k() {}\n"));
        assert_eq!(entry.path(), Path::new("edf0b8b71de46897.bin"));
        let checksum = 0x0e3f56403c8daa2f_u64.to_le_bytes();
        assert_eq!(entry.encode(&binary()).last_chunk(), Some(&checksum));
    }

    #[test]
    fn any_damage_is_a_miss() {
        let entry = Entry::new(Path::new("unused"), key("a"));
        let bytes = entry.encode(&binary());
        assert_eq!(entry.decode(&bytes), Some(binary()));
        for at in 0..bytes.len() {
            assert_eq!(entry.decode(&bytes[..at]), None);
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            assert_eq!(entry.decode(&flipped), None);
        }
        let other = Entry::new(Path::new("unused"), key("b"));
        assert_eq!(other.decode(&bytes), None);
    }

    #[test]
    fn trimming_keeps_what_was_used_last_and_what_is_not_ours() {
        let cache = tempfile::tempdir().unwrap();
        let entries = ["a", "b", "c"].map(|source| Entry::new(cache.path(), key(source)));
        for (age, entry) in (1..).zip(&entries) {
            entry.store(&binary()).unwrap();
            let written = SystemTime::now() - Duration::from_secs(100 * age);
            set_modified(&entry.path, written).unwrap();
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
