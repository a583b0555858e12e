//! Compile errors are API: each file in `tests/ui` holds one mistake, and its snapshot the message.

use std::fs;
use std::path::{Path, PathBuf};

#[test]
#[ignore = "another compiler may word its errors differently; run with `cargo test --test ui -- --ignored`"]
fn each_mistake_gives_its_snapshot() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// Each case, with its snapshot.
fn snapshots() -> Vec<(PathBuf, String)> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui")).unwrap();
    let cases = folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let read = |case: PathBuf| {
        let snapshot = fs::read_to_string(case.with_extension("stderr"));
        (case.clone(), snapshot.unwrap_or_else(|error| panic!("{case:?} has no snapshot: {error}")))
    };
    let snapshots: Vec<_> = cases.map(read).collect();
    assert!(snapshots.len() >= 30);
    snapshots
}

#[test]
fn each_snapshot_is_one_error_and_no_warning() {
    for (case, snapshot) in snapshots() {
        let count = |level| snapshot.lines().filter(|line| line.starts_with(level)).count();
        assert_eq!((count("error"), count("warning")), (1, 0), "{case:?}");
    }
}

#[test]
fn each_snapshot_is_under_thirty_lines() {
    for (case, snapshot) in snapshots() {
        assert!(snapshot.lines().count() < 30, "{case:?}");
    }
}

#[test]
fn each_snapshot_points_first_at_the_users_file_and_never_at_the_machines() {
    for (case, snapshot) in snapshots() {
        let places: Vec<_> = snapshot.lines().filter_map(|line| line.trim_start().strip_prefix("--> ")).collect();
        assert!(places[0].starts_with("tests/ui/"), "{case:?}");
        assert!(!places.iter().any(|place| place.starts_with(['/', '$'])), "{case:?}");
    }
}
