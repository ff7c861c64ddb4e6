//! The store when it cannot be used, and the files that commands write.

use super::*;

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
