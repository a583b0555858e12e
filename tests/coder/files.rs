//! The tools that read and change files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::rig::{Rig, assert_each_has, call, run, write};
use crate::server::Response;

fn read(path: &str) -> Response {
    call("read_file", json!({ "path": path }))
}

fn edit(path: &str, old: &str, new: &str) -> Response {
    call("edit_file", json!({ "path": path, "old": old, "new": new }))
}

fn search(pattern: &str, path: &str) -> Response {
    call("search", json!({ "pattern": pattern, "path": path }))
}

#[tokio::test]
async fn no_path_leads_out_of_the_folder() {
    let rig = Rig::new([]).await;
    rig.put("../secret", "hidden");
    fs::create_dir(rig.path("../work-2")).unwrap();
    for (target, name) in [("..", "up"), ("../secret", "link"), ("../new", "dangling"), ("circle", "circle")] {
        symlink(target, rig.path(name)).unwrap();
    }
    let absolute = rig.path("../secret").canonicalize().unwrap();
    let outside = ["../secret", absolute.to_str().unwrap(), "link", "up/secret", "up/new", "none/../../new"];
    let paths = outside.into_iter().chain(["none/../up/new/new", "../work-2/new", "dangling", "circle"]);
    for path in paths {
        let results =
            rig.results_of([read(path), search(".", path), edit(path, "hidden", "x"), write(path, "x")]).await;
        let cause = if matches!(path, "dangling" | "circle") { "is broken" } else { "outside the folder" };
        assert_each_has(&results, &[cause; 4]);
        fs::remove_file(rig.path("journal")).unwrap();
    }
    assert_eq!(rig.results_of([search("hidden", ".")]).await, ["No line matches.\n"]);
    assert_eq!((rig.text("../secret").unwrap(), rig.path("../new").exists()), ("hidden".into(), false));
}

#[tokio::test]
async fn the_journal_is_out_of_reach_by_any_name() {
    let rig = Rig::new([]).await;
    symlink("journal", rig.path("alias")).unwrap();
    let results = rig.results_of([write("journal", ""), edit("alias", "start", ""), write("x/../journal", "")]).await;
    assert_each_has(&results, &["own journal"; 3]);
}

#[tokio::test]
async fn a_write_makes_folders_and_keeps_links_and_permissions() {
    let rig = Rig::new([]).await;
    rig.put("script", "old");
    fs::set_permissions(rig.path("script"), Permissions::from_mode(0o750)).unwrap();
    symlink("script", rig.path("link")).unwrap();
    let absolute = rig.path("a/b/c");
    let results = rig.results_of([write(absolute.to_str().unwrap(), "é\n"), edit("link", "old", "new")]).await;
    assert_eq!(results, ["Done."; 2]);
    assert_eq!(["a/b/c", "script"].map(|name| rig.text(name).unwrap()), ["é\n", "new"]);
    assert_eq!(rig.path("script").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(rig.path("link").is_symlink());
}

#[tokio::test]
async fn an_edit_needs_exactly_one_match() {
    let rig = Rig::new([]).await;
    rig.put("a", "aaa");
    let results = rig.results_of([edit("a", "b", "c"), edit("a", "aa", "c"), edit("a", "", "c"), edit("b", "a", "c")]);
    assert_each_has(&results.await, &["not in the file", "more than once", "Invalid arguments", "No such file"]);
    assert_eq!(rig.text("a").unwrap(), "aaa");
}

#[tokio::test]
async fn line_endings_and_a_byte_order_mark_are_kept() {
    let rig = Rig::new([]).await;
    for name in ["edited", "written"] {
        rig.put(name, "\u{feff}one\r\ntwo\r\nthree");
    }
    rig.put("mixed", "one\r\ntwo\nthree\r\n");
    let changes = [edit("edited", "one\ntwo", "1\n2\r\n2"), write("written", "1\n2\n"), edit("mixed", "two", "2")];
    let results = rig.results_of([read("edited"), search("^one$", "edited")].into_iter().chain(changes)).await;
    assert_eq!(results[..2], ["one\ntwo\nthree", "edited:1: one\n"]);
    assert_eq!(
        ["edited", "written", "mixed"].map(|name| rig.text(name).unwrap()),
        ["\u{feff}1\r\n2\r\n2\r\nthree", "\u{feff}1\r\n2\r\n", "one\r\n2\nthree\r\n"]
    );
}

#[tokio::test]
async fn what_is_not_text_is_refused_with_the_cause_and_left_alone() {
    let huge = vec![b'c'; 10_000_001];
    for (bytes, cause) in [(&b"caf\xe9"[..], "not UTF-8"), (b"\xff\xfec\0", "binary or UTF-16"), (&huge, "too large")] {
        let rig = Rig::new([]).await;
        rig.put("a", bytes);
        let results = rig.results_of([read("a"), edit("a", "c", "d"), write("a", "d"), search("c", ".")]).await;
        assert_each_has(&results, &[cause, cause, cause, "not UTF-8 text: 1"]);
        assert!(fs::read(rig.path("a")).unwrap() == bytes);
    }
}

#[tokio::test]
async fn a_refused_write_leaves_nothing_behind() {
    let rig = Rig::new([]).await;
    rig.put("locked", "old");
    fs::set_permissions(rig.path("locked"), Permissions::from_mode(0o444)).unwrap();
    let calls =
        [run("mkfifo pipe"), read("pipe"), write("pipe", ""), write(".", ""), write("locked", ""), run("ls -A")];
    let results = rig.results_of(calls).await;
    assert_each_has(&results[1..5], &["not a regular file", "not a regular file", "not a regular file", "read-only"]);
    assert_eq!((&*results[5], &*rig.text("locked").unwrap()), ("journal\nlocked\npipe\n", "old"));
}

#[tokio::test]
async fn a_search_skips_ignored_files_and_is_bounded() {
    let rig = Rig::new([]).await;
    for (name, text) in [(".gitignore", "built\n"), ("built", "needle"), ("source", "hay\nneedle\n")] {
        rig.put(name, text);
    }
    rig.put("many", "straw\n".repeat(201));
    let results =
        rig.results_of([search("needle", "."), search("straw", "."), search("(", "."), search("a", "no")]).await;
    assert_eq!(results[0], "source:2: needle\n");
    assert_each_has(&results[1..], &["many:200: straw\nThere are more", "unclosed group", "no such file"]);
}
