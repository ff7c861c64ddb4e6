//! The store and its exports.

use vcl_tuner::{Archive, Database, Entry, Outcome};

use crate::support::made_up_space;

fn entry(key: &str, made: i64) -> Entry {
    Entry {
        device: "device".into(),
        machine: "machine".into(),
        key: key.into(),
        shape: "1x2".into(),
        statements: "'); DROP TABLE choices; --".into(),
        elem: "f32".into(),
        choice: format!("width={made}"),
        microseconds: Some(1.0),
        made,
    }
}

fn of_choices(choices: Vec<Entry>) -> Archive {
    Archive {
        choices,
        spaces: Vec::new(),
    }
}

#[test]
fn an_export_merges_whole_and_only_once() {
    let mut space = made_up_space(|_, candidate| candidate.derived.groups / 3.0);
    space.candidates.truncate(20);
    space
        .candidates
        .sort_by_key(|candidate| candidate.profile.to_string());
    let mut archive = of_choices(vec![entry("a", 1)]);
    archive.spaces.push(space);
    let mut interrupted = archive.clone();
    interrupted.spaces[0].candidates[0].outcome = Some(Outcome::Lost);

    let database = Database::in_memory().unwrap();
    assert_eq!(database.merge(&interrupted).unwrap(), (1, 20));
    assert_eq!(database.merge(&interrupted).unwrap(), (0, 0));
    assert_eq!(database.merge(&archive).unwrap(), (0, 1));
    assert_eq!(database.merge(&interrupted).unwrap(), (0, 0));
    let export = Archive::of(&database, true).unwrap().to_json();
    assert_eq!(Archive::from_json(&export).unwrap(), archive);
}

#[test]
fn the_newer_choice_wins_in_any_order() {
    for order in [[1, 2], [2, 1]] {
        let database = Database::in_memory().unwrap();
        database
            .merge(&of_choices(order.map(|made| entry("a", made)).into()))
            .unwrap();
        assert_eq!(database.all_entries().unwrap(), [entry("a", 2)]);
    }
}

#[test]
fn a_cache_drops_its_oldest_rows() {
    let database = Database::in_memory().unwrap();
    let choices = (0..20_010).map(|made| entry(&made.to_string(), made));
    database.merge(&of_choices(choices.collect())).unwrap();
    let kept = database.all_entries().unwrap();
    assert_eq!((kept.len(), kept[0].made), (20_000, 10));
}

#[test]
fn writers_that_start_together_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Database::open(&folder.path().join("store")).unwrap();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            scope.spawn(move || {
                let database = open();
                for turn in 0..10 {
                    let choice = entry(&format!("{writer} {turn}"), 1);
                    database.merge(&of_choices(vec![choice])).unwrap();
                }
            });
        }
    });
    assert_eq!(open().all_entries().unwrap().len(), 80);
}

#[test]
fn other_files_and_versions_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("theirs.db");
    let refusal = |setup: &str| {
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch(setup)
            .unwrap();
        let before = std::fs::read(&path).unwrap();
        let error = Archive::from_file(&path).unwrap_err().to_string();
        assert_eq!(std::fs::read(&path).unwrap(), before);
        error
    };
    assert!(refusal("CREATE TABLE notes (text)").contains("not a vcl store"));
    let newer = "PRAGMA application_id = 0x76636c54; PRAGMA user_version = 2";
    assert!(refusal(newer).contains("format 2"));

    let export = Archive::default().to_json();
    let refusal = |text: &str| Archive::from_json(text).unwrap_err().to_string();
    assert!(refusal(&export.replace(":1", ":2")).contains("format 2"));
    assert!(refusal("{}").contains("not an export"));
}
