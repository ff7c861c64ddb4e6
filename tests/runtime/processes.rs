//! Many processes on one cache.

use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{fs, thread};

use vcl::{Tuning, Vector, vcl};

use crate::support::{child, compiling, is_child, passed};

fn work() {
    for device in compiling() {
        device.set_tuning(Tuning::Predict);
        // A shorter vector would take a shared kernel, and leave the store alone.
        let mut x = Vector::full(device, 1 << 20, 1.0f32).unwrap();
        // The victim writes the cache over and over.
        while std::env::var_os("VICTIM").is_some() {
            vcl::program!(x = 2.0 * x).unwrap().recompile().unwrap();
        }
        vcl!(x = 2.0 * x).unwrap();
        assert_eq!(x.view(..1).unwrap().to_vec().unwrap(), [2.0]);
    }
}

fn start(cache: &Path, victim: bool) -> Child {
    let mut command = child();
    command
        .env("VCL_CACHE_DIR", cache)
        .envs(victim.then_some(("VICTIM", "1")));
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(child: Child) {
    let printed = passed(child.wait_with_output().unwrap());
    assert!(printed.matches("warning").count() <= 1, "{printed}");
}

#[test]
fn eight_processes_share_a_cold_cache_and_one_is_killed() {
    if is_child() {
        return work();
    }
    if compiling().next().is_none() {
        return;
    }
    let cache = tempfile::tempdir().unwrap();
    let binaries = cache.path().join("binaries");
    let mut victim = start(cache.path(), true);
    let mut others: Vec<_> = (0..7).map(|_| start(cache.path(), false)).collect();
    while !binaries.exists() && others[0].try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(victim.try_wait().unwrap(), None, "it ended by itself");
    victim.kill().unwrap();
    victim.wait().unwrap();
    others.into_iter().for_each(finish);

    // The kill may have missed the write, so also leave what one that hit would.
    finish(start(cache.path(), false));
    let entries: Vec<_> = binaries.read_dir().unwrap().flatten().collect();
    assert!(!entries.is_empty());
    for path in entries.iter().map(fs::DirEntry::path) {
        let bytes = fs::read(&path).unwrap();
        fs::write(path.with_extension("1-0.part"), &bytes[..bytes.len() / 2]).unwrap();
        fs::remove_file(path).unwrap();
    }
    finish(start(cache.path(), false));
}
