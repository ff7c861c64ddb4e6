//! `vcl explain`, `tune`, `bundle`, `db`, `collect` and `train`.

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
fn a_damaged_or_newer_store_is_reported_and_left_as_it_is() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    let store = home.path("tuning.sqlite");
    fs::write(&store, "").unwrap();
    let tuning = home.run_update().env("VCL_TUNE", "quick").output();
    assert_eq!(updated(tuning.unwrap()), 0);
    let whole = fs::read(&store).unwrap();
    let changed = |at: usize, bytes: &[u8]| {
        let mut file = whole.clone();
        file[at..][..bytes.len()].copy_from_slice(bytes);
        file
    };
    // SQLite's header has the format's version at byte 60, and the second page holds the choices.
    let newer = changed(60, &1000u32.to_be_bytes());
    for file in [
        &whole[..whole.len() / 3],
        b"not a database, though long enough for one",
        &changed(4096, &[0xff; 4096]),
        &newer,
    ] {
        fs::write(&store, file).unwrap();
        assert_eq!(updated(home.run_update().output().unwrap()), 1);
        assert!(home.refusal(&["db", "list"], 1).contains("tuning.sqlite"));
        assert!(fs::read(&store).unwrap() == file, "the store was changed");
    }
    assert!(home.refusal(&["db", "clear"], 1).contains("format 1000"));
    assert!(fs::read(&store).unwrap() == newer, "the store was changed");

    fs::write(&store, &whole[..whole.len() / 3]).unwrap();
    home.stdout(&["db", "clear"]);
    assert_eq!(updated(home.run_update().output().unwrap()), 0);
}

#[test]
fn a_busy_or_read_only_store_costs_at_most_a_warning() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    let store = home.path("tuning.sqlite");
    let warnings = || updated(home.run_update().env("VCL_TUNE", "quick").output().unwrap());
    let writers = [(); 8].map(|()| home.run_update().env("VCL_TUNE", "quick").spawn().unwrap());
    for writer in writers {
        assert_eq!(updated(writer.wait_with_output().unwrap()), 0);
    }
    home.stdout(&["db", "clear"]);
    let mut permissions = store.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&store, permissions).unwrap();
    assert!(warnings() <= 1);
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

#[test]
fn collecting_shards_resumes_and_merges() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    let corpus = "\u{feff}# two programs\r\ny += x @ x=f32:5000 y=f32:5000\r\ny += x @ x=f32:6000 y=f32:6000\r\n";
    fs::write(home.path("corpus.txt"), corpus).unwrap();
    let collect = |flags: &str| {
        let line = format!("collect --corpus corpus.txt {flags}");
        home.json(&line.split(' ').collect::<Vec<_>>())["variants"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(
        collect("--profiles 2 --db one --shard 1/2 --compile-only")
            + collect("--profiles 2 --db one --shard 2/2 --compile-only"),
        4
    );
    assert_eq!(collect("--profiles 1 --db one --shard 1/2"), 1);
    assert_eq!(collect("--profiles 2 --db one --shard 1/2"), 1);
    assert_eq!(collect("--profiles 2 --db two --shard 2/2"), 2);
    assert_eq!(collect("--profiles 2 --family rows"), 0);
    assert!(
        home.stdout(&["db", "import", "one", "two"])
            .ends_with("4 measurements\n")
    );
    assert!(
        home.stdout(&["db", "import", "two", "one"])
            .ends_with("0 measurements\n")
    );
    assert_eq!(collect("--profiles 2"), 0);
    assert!(home.refusal(&["train"], 1).contains("at least 32 timings"));
}

#[test]
#[cfg(unix)]
fn a_job_array_is_submitted_until_every_shard_has_finished() {
    use std::os::unix::fs::PermissionsExt;

    let Some(home) = Home::with_opencl() else {
        return;
    };
    // This Slurm runs a job at once, but for its second task while the file `broken` exists.
    let sbatch = r#"for word; do case $word in --array=*) tasks=${word#*=};; esac; done
        echo "$1 $tasks" >>submitted
        for task in $(echo "$tasks" | tr , ' '); do
            [ "$task" = 2 ] && [ -e broken ] || (cd / && SLURM_ARRAY_TASK_ID=$task sh "$word" >&2)
        done
        echo 7"#;
    for (name, script) in [("sbatch", sbatch), ("squeue", ""), ("broken", "")] {
        fs::write(home.path(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(home.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (corpus, store) = ("it's $(a) corpus", "all `b`.db");
    fs::write(
        home.path(corpus),
        "y += x @ x=f32:5000 y=f32:5000\ny += x @ x=f32:6000 y=f32:6000",
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        home.0.path().display(),
        std::env::var("PATH").unwrap()
    );
    let collect = || {
        let flags = [
            "--profiles",
            "1",
            "--slurm",
            "5",
            "--sbatch",
            "--time=9",
            "--attempts",
            "2",
        ];
        let mut command = home.command(&["collect", "--corpus", corpus, "--db", store]);
        command.args(flags).env("PATH", &path).output().unwrap()
    };
    let measurements = || home.json(&["db", "list", "--db", store])["measurements"].clone();

    let failure = String::from_utf8(collect().stderr).unwrap();
    assert!(
        failure.contains("1 of 2 shards did not finish") && failure.contains("2.log"),
        "{failure}"
    );
    assert_eq!(measurements(), 1);
    fs::remove_file(home.path("broken")).unwrap();
    for _ in 0..2 {
        assert_eq!(succeeded(collect()).0, "tried 2 variants in 2 spaces\n");
    }
    assert_eq!(measurements(), 2);
    let submitted = fs::read_to_string(home.path("submitted")).unwrap();
    assert_eq!(submitted, "--time=9 1,2\n--time=9 2\n--time=9 2\n");
}

#[test]
fn a_bundle_serves_other_names_and_a_bad_one_changes_nothing() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    fs::write(home.path("good"), "\u{feff}b += a @ a=f32:1 b=f32:1\r\n").unwrap();
    fs::write(
        home.path("bad"),
        "b += a @ a=f32:1 b=f32:1\ny = A * x @ A=f32:MxN x=f32:N",
    )
    .unwrap();
    assert!(
        home.stdout(&["bundle", "good", "-o", "app"])
            .contains("1 choices, 1 binaries")
    );
    let bundle = fs::read(home.path("app")).unwrap();
    fs::remove_dir_all(home.path("binaries")).unwrap();
    assert_eq!(
        updated(
            home.run_update()
                .args(["--bundle", "app"])
                .output()
                .unwrap()
        ),
        0
    );
    assert!(!home.path("binaries").exists());

    fs::write(home.path("short"), &bundle[..bundle.len() - 1]).unwrap();
    for (line, cause) in [
        ("bundle bad -o app", "line 2"),
        ("bundle good -o good", "the file of programs"),
        ("bundle good -o app --device host", "needs no bundle"),
        ("bundle good -o short --extend", "damaged"),
        ("run y=x x=[1] --bundle good", "not a bundle"),
    ] {
        let refusal = home.refusal(&Vec::from_iter(line.split(' ')), 1);
        assert!(refusal.contains(cause), "{line}: {refusal}");
    }
    assert_eq!(fs::read(home.path("app")).unwrap(), bundle);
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
fn a_trained_model_is_put_to_use_until_its_schema_differs() {
    let home = home_with_recordings(12);
    let trained = home.json(&["train"]);
    assert_eq!(trained[0]["timings"], 36);
    let path = trained[0]["path"].as_str().unwrap();
    let mut model = fs::read(path).unwrap();
    let read = vcl_tuner::rank::Model::from_bytes(&model).unwrap();
    assert_eq!(read.stages.len(), 3);

    if !has_opencl() {
        return;
    }
    model["vcl model\n".len()] += 1;
    fs::write(path, model).unwrap();
    let explain = home.command(&[&["explain"], &UPDATE[..]].concat()).output();
    let (_, warnings) = succeeded(explain.unwrap());
    assert!(warnings.contains("feature schema"), "{warnings}");
}

#[test]
fn a_refitted_model_keeps_the_constants_that_training_lists() {
    let home = home_with_recordings(12);
    let trained = home.json(&["train", "--refit"]);
    let model = fs::read(trained[0]["path"].as_str().unwrap()).unwrap();
    let model = vcl_tuner::rank::Model::from_bytes(&model).unwrap();
    let kept = vcl_tuner::train::changes(&model.constants);
    let listed = trained[0]["constants"].as_array().unwrap();
    assert!(!kept.is_empty() && kept.len() == listed.len());
    for (kept, listed) in kept.iter().zip(listed) {
        assert_eq!(listed["name"], kept.name);
        assert_eq!(listed["fitted"], kept.fitted);
    }
}

#[test]
fn an_output_replaces_the_old_file_and_never_writes_into_it() {
    let home = home_with_recordings(12);
    home.stdout(&["db", "export", "--format", "t4", "t4"]);
    let space = home.path("t4").read_dir().unwrap().next().unwrap();
    fs::write(
        home.path("k.ptx"),
        ".version 8.0\n.target sm_80\n.visible .entry k() { ret; }",
    )
    .unwrap();
    let out = home.path("y.npy");
    for (path, args) in [
        (&out, &["db", "export", "y.npy"][..]),
        (
            &space.unwrap().path(),
            &["db", "export", "--format", "t4", "t4"],
        ),
        (&out, &["train", "--out", "y.npy"]),
        (&out, &["features", "k.ptx", "-o", "y.npy"]),
        (&out, &["signature", "k.ptx", "-o", "y.npy"]),
        (
            &out,
            &[
                "explain",
                "y = x",
                "x=[1]",
                "--device=host",
                "--html",
                "y.npy",
            ],
        ),
        (
            &out,
            &["run", "y = x", "x=[1]", "--device=host", "--out", "."],
        ),
    ] {
        // A second name for the old file shows whether it was ever touched.
        fs::write(path, "old").unwrap();
        fs::hard_link(path, home.path("witness")).unwrap();
        home.stdout(args);
        assert_eq!(fs::read(home.path("witness")).unwrap(), b"old", "{args:?}");
        assert_ne!(fs::read(path).unwrap(), b"old", "{args:?}");
        fs::remove_file(home.path("witness")).unwrap();
    }
}

#[test]
fn measurements_export_for_other_tuners() {
    let home = home_with_recordings(5);
    let first_file = |format: &str| -> Value {
        assert_eq!(
            home.stdout(&["db", "export", "--format", format, format]),
            "wrote 3 files\n"
        );
        let paths = fs::read_dir(home.path(format))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        serde_json::from_slice(&fs::read(paths.min().unwrap()).unwrap()).unwrap()
    };
    let (t4, cache) = (first_file("t4"), first_file("kernel-tuner"));
    let results = t4["results"].as_array().unwrap();
    assert_eq!(results.len(), 5);
    for result in results {
        let value = |key: &Value| result["configuration"][key.as_str().unwrap()].to_string();
        let values: Vec<_> = cache["tune_params_keys"]
            .as_array()
            .unwrap()
            .iter()
            .map(value)
            .collect();
        let time = &cache["cache"][values.join(",").replace('"', "")]["time"];
        assert!(time.as_f64().unwrap() > 0.0);
        assert_eq!(time, &result["measurements"][0]["value"]);
    }
}

#[test]
fn a_kill_loses_no_finished_measurement() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    fs::write(
        home.path("corpus.txt"),
        "y += x @ x=f32:5000 y=f32:5000\n".to_owned() + "y += x @ x=f32:N y=f32:N",
    )
    .unwrap();
    let collect = [
        "collect",
        "--corpus",
        "corpus.txt",
        "--profiles",
        "2",
        "--shapes",
        "500",
    ];
    let mut collector = home.command(&collect).spawn().unwrap();
    let count = || home.json(&["db", "list"])["measurements"].as_u64().unwrap();
    let mut seen = 0;
    while seen < 2 {
        assert!(collector.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(200));
        seen = count();
    }
    collector.kill().unwrap();
    // The worker holds the pipes too, so this returns only once it has followed its supervisor.
    collector.wait_with_output().unwrap();
    assert!(count() >= seen);
    assert!(
        home.stdout(&["db", "export", "--measurements"])
            .contains("\"timed\"")
    );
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
