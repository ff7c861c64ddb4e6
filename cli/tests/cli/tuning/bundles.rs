//! `vcl bundle`.

use std::fs;

use super::{Home, updated};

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
