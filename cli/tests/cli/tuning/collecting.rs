//! `vcl collect`, alone, in shards and under Slurm.

use super::*;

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
