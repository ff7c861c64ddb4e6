//! Takes each file's options from its project's `compile_commands.json`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use vcl_features::Options;

use super::output::printable;

const FILE_NAME: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The databases that have been read, each with its entries by their files' real paths.
#[derive(Default)]
pub struct Databases(HashMap<PathBuf, HashMap<PathBuf, Entry>>);

impl Databases {
    /// Reads the database at `path`, which is the file or its folder.
    fn open(&mut self, path: &Path) -> Result<&HashMap<PathBuf, Entry>> {
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.to_owned()
        };
        if !self.0.contains_key(&path) {
            let read = || -> Result<Vec<Entry>> {
                Ok(serde_json::from_str(
                    fs::read_to_string(&path)?.trim_start_matches('\u{feff}'),
                )?)
            };
            let entries = read().with_context(|| format!("cannot read {}", printable(&path)))?;
            // A file that is compiled several times takes its first command.
            let by_file = entries.into_iter().rev().filter_map(|mut entry| {
                entry.directory = path.with_file_name("").join(&entry.directory);
                Some((
                    entry.directory.join(&entry.file).canonicalize().ok()?,
                    entry,
                ))
            });
            self.0.insert(path.clone(), by_file.collect());
        }
        Ok(&self.0[&path])
    }

    /// Fails if `path` is no database.
    pub fn check(path: &Path) -> Result<()> {
        Self::default().open(path).map(drop)
    }

    /// The options that `file` is built with. With no `database` named, the nearest is taken that lies
    /// in a folder above the file, or in a `build` folder of one.
    pub fn options(&mut self, file: &Path, database: Option<&Path>) -> Result<Options> {
        let mut options = Options::default();
        let Ok(file) = file.canonicalize() else {
            return Ok(options);
        };
        let nearest = || {
            let folders = file
                .ancestors()
                .skip(1)
                .flat_map(|folder| [folder.to_owned(), folder.join("build")]);
            folders
                .map(|folder| folder.join(FILE_NAME))
                .find(|path| path.is_file())
        };
        if let Some(database) = database.map(Path::to_owned).or_else(nearest)
            && let Some(entry) = self.open(&database)?.get(&file)
        {
            let words = entry
                .words()
                .with_context(|| format!("its command in {}", printable(&database)))?;
            read_flags(words, &entry.directory, &mut options);
        }
        Ok(options)
    }
}

impl Entry {
    /// The command's arguments, with those of its response files in their places.
    fn words(&self) -> Result<Vec<String>> {
        let split = |text: &str| shlex::split(text).context("a quote is not closed");
        let words = match &self.arguments {
            Some(arguments) => arguments.clone(),
            None => split(self.command.as_deref().unwrap_or_default())?,
        };
        let (mut words, mut expanded) = (words.into_iter().skip(1), Vec::new());
        while let Some(word) = words.next() {
            match value(&word, &["--options-file", "-optf", "@"], &mut words) {
                Some(name) => {
                    let text = fs::read_to_string(self.directory.join(&name));
                    expanded.extend(split(
                        &text.with_context(|| format!("cannot read {}", printable(&name)))?,
                    )?);
                }
                None => expanded.push(word),
            }
        }
        Ok(expanded)
    }
}

/// The value of `word` if it is one of `flags`: the rest of it, or else the next word.
fn value(word: &str, flags: &[&str], rest: &mut impl Iterator<Item = String>) -> Option<String> {
    match flags.iter().find_map(|flag| word.strip_prefix(flag))? {
        "" => rest.next(),
        joined => Some(joined.strip_prefix('=').unwrap_or(joined).to_owned()),
    }
}

/// Adds the macros, includes, standard and architecture among a compiler's arguments, as nvcc, clang
/// and OpenCL spell them. No other argument is passed on, since some make a compiler run programs.
pub fn read_flags(words: Vec<String>, directory: &Path, options: &mut Options) {
    // These would be taken for `-std`, for `-include`, or for its value.
    let is_other = |word: &str| {
        word.trim_start_matches('-').starts_with("stdlib")
            || matches!(word, "-include-pch" | "-Xclang")
    };
    let words = &mut words.into_iter().filter(|word| !is_other(word));
    while let Some(word) = words.next() {
        if let Some(define) = value(&word, &["-D", "--define-macro"], words) {
            options.defines.push(define);
        } else if let Some(name) = value(&word, &["-U", "--undefine-macro"], words) {
            options
                .defines
                .retain(|define| define.split('=').next() != Some(&name));
        } else if let Some(folder) = value(
            &word,
            &[
                "-I",
                "--include-path",
                "-isystem",
                "--system-include",
                "-iquote",
            ],
            words,
        ) {
            let whole = directory.join(&folder);
            match whole.exists() {
                // The system's folder must keep its place after those of the C++ library.
                true if whole == Path::new("/usr/include") => {}
                true => options.include_dirs.push(whole),
                // nvcc takes lists.
                false => options
                    .include_dirs
                    .extend(folder.split(',').map(|each| directory.join(each))),
            }
        } else if let Some(file) = value(&word, &["-include", "--pre-include"], words) {
            let beside = directory.join(&file);
            options
                .includes
                .push(if beside.exists() { beside } else { file.into() });
        } else if let Some(standard) = value(&word, &["-std", "--std", "-cl-std"], words) {
            options.standard = Some(standard);
        } else if let Some(code) = value(
            &word,
            &[
                "-arch",
                "--gpu-architecture",
                "-gencode",
                "--generate-code",
                "--cuda-gpu-arch",
                "--offload-arch",
            ],
            words,
        ) {
            let name = code
                .trim_start_matches("arch=")
                .split(',')
                .next()
                .unwrap_or_default();
            if let Ok(architecture) = name.replace("compute_", "sm_").parse() {
                options.architecture = architecture;
            }
        }
    }
}
