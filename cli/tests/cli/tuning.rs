//! `vcl explain`, `tune`, `db` and `train`.

mod bundles;
mod collecting;
mod learning;
mod store;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use flate2::read::GzDecoder;
use serde_json::Value;
use tempfile::TempDir;

use crate::folder::has_opencl;

/// The statement of most tests. PoCL's own cache then spares them most compiling.
const UPDATE: [&str; 3] = ["y += x", "x=[2]", "y=[1]"];

/// A working folder that is also the cache folder.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `None`, aloud, if there is no OpenCL device.
    fn with_opencl() -> Option<Self> {
        has_opencl().then(Self::new)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vcl"));
        command
            .args(args)
            .current_dir(self.0.path())
            .env_remove("VCL_TUNE");
        command
            .env("VCL_CACHE_DIR", self.0.path())
            .env("VCL_DEVICE", "opencl");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn stdout(&self, args: &[&str]) -> String {
        succeeded(self.command(args).output().unwrap()).0
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[args, &["--json"]].concat())).unwrap()
    }

    fn refusal(&self, args: &[&str], status: i32) -> String {
        let output = self.command(args).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{args:?}: {message}");
        message
    }

    fn run_update(&self) -> Command {
        self.command(&[&["run"], &UPDATE[..]].concat())
    }
}

/// Standard output and standard error.
fn succeeded(output: Output) -> (String, String) {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{}: {stderr}", output.status);
    (stdout, stderr)
}

/// Checks the result of [`UPDATE`], and returns the number of warnings.
fn updated(output: Output) -> usize {
    let (stdout, stderr) = succeeded(output);
    assert!(stdout.contains("[3"), "{stdout}");
    stderr.matches("warning").count()
}

#[test]
fn tuning_leaves_the_data_alone_and_its_winner_travels() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    assert_eq!(
        updated(home.run_update().env("VCL_TUNE", "quick").output().unwrap()),
        0
    );
    let tuned = home.json(&[&["tune", "--effort", "quick"], &UPDATE[..]].concat());
    let winner = &tuned["steps"][0]["choice"];
    assert!(winner["microseconds"].as_f64().unwrap() > 0.0);

    home.stdout(&["db", "export", "tuned.json"]);
    assert!(
        home.refusal(&["db", "export", "tuning.sqlite"], 1)
            .contains("is a store")
    );
    home.stdout(&["db", "clear"]);
    assert!(
        home.stdout(&["db", "list"])
            .starts_with("0 choices, and 0 measurements")
    );
    assert!(
        home.stdout(&["db", "import", "tuned.json"])
            .starts_with("added 1 choices")
    );
    assert!(
        home.stdout(&["db", "import", "tuned.json"])
            .starts_with("added 0 choices")
    );
    let explained = home.json(&[&["explain"], &UPDATE[..]].concat());
    let choice = &explained["steps"][0]["choice"];
    assert_eq!(
        (&choice["origin"], &choice["profile"]),
        (&"tuned".into(), &winner["profile"])
    );
}

#[test]
fn explain_and_emit_store_nothing_and_agree_with_a_run() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    // A smaller call would take a shared kernel, with no prediction.
    let large = ["y += x", "x=f32:1048576", "y=f32:1048576"];
    let store = || fs::read(home.path("tuning.sqlite")).ok();
    // What the two commands say is chosen under some flags, and where it comes from.
    let chosen = |flags: &[&str]| {
        let before = store();
        let explained = home.json(&[&["explain"], &large[..], flags].concat());
        let emitted = home.json(&[&["emit", "--device", "opencl"], &large[..], flags].concat());
        assert!(store() == before, "the store was changed");
        (explained["steps"][0].clone(), emitted)
    };
    let agreed = |flags: &[&str], origin: &str| {
        let (step, emitted) = chosen(flags);
        assert_eq!(step["choice"]["origin"], origin);
        assert_eq!(step["choice"]["profile"], emitted["kernels"][0]["profile"]);
        assert_eq!(step["opencl"], emitted["source"]);
        step["choice"]["profile"].clone()
    };
    assert_eq!(chosen(&[]).0["choice"]["origin"], "predicted");
    assert_eq!(store(), None);

    for (mode, origin) in [("predict", "predicted"), ("quick", "tuned")] {
        let mut run = home.command(&[&["run"], &large[..]].concat());
        succeeded(run.env("VCL_TUNE", mode).output().unwrap());
        let stored = home.json(&["db", "list"])["choices"].take();
        assert_eq!(
            agreed(&[], origin),
            stored.as_array().unwrap().last().unwrap()["choice"]
        );
    }
    let forced = agreed(&["--profile", "vector.width=2"], "forced");
    assert!(forced.as_str().unwrap().contains("width=2,"));
}

#[test]
fn a_winner_at_one_pitch_does_not_spoil_another() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    let sums = |cols| format!("row_sum(A[.., ..{cols}])");
    home.stdout(&["tune", &sums(1024), "A=i32:4x1024", "--effort", "quick"]);
    for (cols, pitch) in [(1024, 1024), (1023, 1024), (1023, 1023)] {
        let (statement, matrix) = (sums(cols), format!("A=i32:4x{pitch}"));
        let run = |device| home.stdout(&["run", &statement, &matrix, "--device", device]);
        assert_eq!(
            run("opencl"),
            run("host"),
            "{cols} columns at pitch {pitch}"
        );
    }
}

#[test]
fn the_page_keeps_users_text_as_text() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    let statement = "y = select((x <script) & (script> x), x, 1.0)";
    let text = home.stdout(&[
        "explain",
        statement,
        "x=[2]",
        "script=[1]",
        "--html",
        "page.html",
    ]);
    assert!(text.contains("generic: template="), "{text}");
    let page = fs::read_to_string(home.path("page.html")).unwrap();
    assert_eq!(page.matches("<script").count(), 1);
    for part in ["&#60;", "__kernel", "__global__", "<svg", "<table"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("http"));
}

/// A home whose store holds three spaces that an H100 timed, cut down to `profiles` each.
fn home_with_recordings(profiles: usize) -> Home {
    let home = Home::new();
    let packed = include_bytes!("../../../tuner/tests/h100.json.gz");
    let text = std::io::read_to_string(GzDecoder::new(&packed[..])).unwrap();
    let mut export: Value = serde_json::from_str(&text).unwrap();
    export["spaces"].as_array_mut().unwrap().truncate(3);
    for space in export["spaces"].as_array_mut().unwrap() {
        space["candidates"]
            .as_array_mut()
            .unwrap()
            .truncate(profiles);
    }
    fs::write(home.path("h100.json"), export.to_string()).unwrap();
    home.stdout(&["db", "import", "h100.json"]);
    home
}

#[test]
fn bad_input_is_named() {
    let home = Home::new();
    fs::write(home.path("notes.txt"), "y = x").unwrap();
    let cases: [(&[&str], _, _); 9] = [
        (&["collect", "--shard", "0/2"], 2, "I from 1 to N"),
        (&["collect", "--seconds", "nan"], 2, "expected seconds"),
        (
            &["collect", "--device", "host"],
            1,
            "the host has no profiles",
        ),
        (
            &["tune", "y = x +", "x=[1]", "--device", "host"],
            1,
            "expected",
        ),
        (
            &["tune", "y = x", "x=[1]", "--profile", "width=1"],
            1,
            "nothing to tune",
        ),
        (
            &["db", "import", "notes.txt"],
            1,
            "notes.txt: not an export",
        ),
        (
            &["db", "clear", "--db", "notes.txt"],
            1,
            "cannot use notes.txt",
        ),
        (
            &["db", "list", "--db", "missing"],
            1,
            "there is no store missing",
        ),
        (&["train"], 1, "run `vcl collect`"),
    ];
    for (args, status, words) in cases {
        let message = home.refusal(args, status);
        assert!(message.contains(words), "{args:?}: {message}");
    }
    assert_eq!(fs::read_to_string(home.path("notes.txt")).unwrap(), "y = x");
}
