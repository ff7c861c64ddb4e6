//! `vcl characterize -- PROGRAM`, on the application in `data/application.c`.

use std::process::Command;

use serde_json::{Value, json};

use super::column;
use crate::folder::Folder;

/// Compiles the application in `folder`, under `name`.
pub fn build(folder: &Folder, name: &str) {
    folder.write("app.c", include_str!("data/application.c"));
    let mut compile = Command::new("cc");
    compile
        .args(["app.c", "-o", name, "-pthread", "-ldl"])
        .current_dir(folder.path());
    assert!(compile.status().unwrap().success());
}

fn folder() -> Folder {
    let folder = Folder::with(&[]);
    build(&folder, "app");
    folder
}

fn writes(rows: &Value) -> Value {
    column(rows, "/metrics/total_writes")
}

#[test]
fn every_launch_is_a_row_and_the_application_is_undisturbed() {
    let run = folder().run("characterize --json -- ./app plain");
    assert_eq!((run.code, run.err.as_str()), (0, "result 208\n"));
    let rows: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(
        column(&rows, "/kernel"),
        json!(["turn", "turn", "repeat", "repeat", "repeat"])
    );
    assert_eq!(column(&rows, "/launch"), json!([1, 2, 3, 4, 5]));
    assert_eq!(column(&rows, "/groups"), json!([4, 1, 1, 1, 1]));
    assert_eq!(
        column(&rows, "/metrics/work_group_size_specified"),
        json!([1, 0, 1, 1, 1])
    );
    assert_eq!(writes(&rows), json!([128, 128, 10, 20, 30]));
    assert_eq!(
        column(&rows, "/transfers/host_to_device"),
        json!([1, 0, 2, 2, 2])
    );
    assert_eq!(
        column(&rows, "/transfers/device_to_host"),
        json!([1, 0, 0, 0, 0])
    );
}

#[test]
fn shared_host_mapped_and_hidden_memory_is_seen_as_the_kernel_sees_it() {
    let folder = folder();
    let rows = folder.json("characterize --json --save-sim saved -- ./app memory");
    assert_eq!(writes(&rows), json!([6, 6, 1, 20, 30, 40, 60]));
    for (number, kernel) in [(1, "chain"), (2, "chain"), (7, "repeat")] {
        let saved = folder.json(&format!("characterize --json saved/{kernel}_{number}.sim"));
        assert_eq!(saved[0]["metrics"], rows[number - 1]["metrics"]);
    }
}

#[test]
fn a_large_buffer_is_seen_as_it_was_before_its_kernel_ran() {
    let run = folder().run("characterize --json -- ./app large");
    assert_eq!((run.code, run.err.as_str()), (0, "result 1\n"));
    let rows = serde_json::from_str(&run.out).unwrap();
    assert_eq!(writes(&rows), json!([6, 1, 3, 4, 5, 1]));
}

#[test]
#[cfg(target_os = "linux")]
fn launches_that_wait_in_a_queue_hold_no_copies() {
    let folder = folder();
    // The application prints its peak memory in KiB. The first run fills the driver's cache.
    let [_, few, many] = [2, 2, 42].map(|launches| {
        let command = format!("characterize -o rows.csv -- ./app many {launches} 1048576 1 held");
        folder.output(&command).trim().parse::<u64>().unwrap()
    });
    assert_eq!(folder.read("rows.csv").lines().count(), 43);
    assert!(many < few + 4 * 4096, "{few} KiB, then {many} KiB");
}

#[test]
fn a_kernel_that_crashes_its_application_has_its_fault_reported() {
    let run = folder().run("characterize --json -- ./app crashing");
    let rows: Value = serde_json::from_str(&run.out).unwrap();
    assert!(rows[0]["error"].as_str().unwrap().contains("out of bounds"));
}

#[test]
fn queues_threads_and_child_processes_are_followed() {
    let command = [
        "characterize",
        "--json",
        "--",
        "sh",
        "-c",
        "./app concurrent & ./app programs; wait",
    ];
    let run = folder().run_with(&[], &command);
    assert_eq!(run.code, 0, "{}", run.err);
    let mut counts: Vec<u64> =
        serde_json::from_value(writes(&serde_json::from_str(&run.out).unwrap())).unwrap();
    counts.sort_unstable();
    assert_eq!(counts, [3, 10, 10, 10, 10, 20, 20, 20, 70]);
}

#[test]
fn programs_that_are_built_ahead_keep_their_own_options() {
    let rows = folder().json("characterize --json -- ./app variants");
    assert_eq!(writes(&rows), json!([4, 10, 4]));
}

#[test]
fn flags_pick_launches_and_save_them() {
    let folder = folder();
    let rows = folder.json(
        "characterize --json -k repeat --skip 1 --launches 1 --save-sim saved -- ./app plain",
    );
    assert_eq!(
        (column(&rows, "/launch"), writes(&rows)),
        (json!([4]), json!([20]))
    );
    let mut oclgrind = Command::new("oclgrind-kernel");
    let output = oclgrind
        .arg("repeat_4.sim")
        .current_dir(folder.path().join("saved"))
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );

    let rows =
        folder.json("characterize --json -k turn --launches 1 --save-sim saved -- ./app plain");
    assert!(
        folder
            .read("saved/turn_1.sim")
            .contains("<dimensions=1 global_offset=192,0,0>")
    );
    assert_eq!(
        folder.json("characterize --json saved/turn_1.sim")[0]["metrics"],
        rows[0]["metrics"]
    );
    assert!(
        folder
            .run("characterize -k trun -- ./app plain")
            .err
            .contains("only repeat, turn")
    );
}

#[test]
fn a_launch_past_the_total_budget_is_sampled() {
    let run = folder()
        .run("characterize -j1 --json -k turn --launches 1 --total-budget 100 -- ./app plain");
    let rows: Value = serde_json::from_str(&run.out).unwrap();
    assert_eq!(
        (&rows[0]["groups"], &rows[0]["groups_run"]),
        (&json!(4), &json!(1))
    );
    assert!(
        run.code == 0 && run.err.contains("only a sample"),
        "{}",
        run.err
    );
}

#[test]
fn one_command_gives_a_table_and_a_plot() {
    let folder = folder();
    assert_eq!(
        folder.output("characterize -o launches.csv --plot kernels.svg -- ./app plain"),
        "result 208\n"
    );
    let table = folder.read("launches.csv");
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split(',').collect())
        .collect();
    let writes = rows[0]
        .iter()
        .position(|name| *name == "total_writes")
        .unwrap();
    assert_eq!(
        [rows[5][0], rows[5][1], rows[5][writes]],
        ["5", "repeat", "30"]
    );
    assert!(rows.len() == 6 && rows.iter().all(|row| row.len() == rows[0].len()));
    assert!(folder.read("kernels.svg").contains(">repeat (×3)<"));
}

#[test]
fn failures_are_reported_with_the_launches_up_to_then() {
    let folder = folder();
    let run = folder.run("characterize --json -- ./app failing");
    let rows: Value = serde_json::from_str(&run.out).unwrap();
    assert!(rows[0]["error"].as_str().unwrap().contains("out of bounds"));
    assert_eq!(writes(&rows), json!([null, 10]));
    assert!(
        run.code == 1 && run.err.contains("./app failed (signal: 6"),
        "{}",
        run.err
    );

    folder.write("old.csv", "kept");
    for (program, message) in [
        ("./absent", "cannot run ./absent"),
        ("true", "did not load"),
    ] {
        let run = folder.run(&format!("characterize -o old.csv -- {program}"));
        assert!(run.code == 1 && run.err.contains(message), "{}", run.err);
        assert_eq!(folder.read("old.csv"), "kept");
    }
    assert_eq!(folder.run("characterize --json -- false").out, "[]\n");
}

#[test]
fn statements_may_still_follow_two_dashes() {
    let rows = Folder::with(&[]).json("characterize --json -- y=x+x x=f32:64");
    assert_eq!(rows[0]["metrics"]["work_group_size_specified"], 1);
}
