//! A disk that takes a line and fails to sync it, played by a library that is preloaded into a child.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::fs;

use tool_core::{Api, Decision, End, Error, Event};

use crate::support::{Desk, calls};

const LIBRARY: &str = r#"
#include <errno.h>
#include <unistd.h>

int fdatasync(int file) {
    if (access("broken", F_OK) != 0) return fsync(file);
    errno = EIO;
    return -1;
}
"#;

/// In the child, its desk. In the parent, none, once the child has passed.
fn child(test: &str) -> Option<Desk> {
    Desk::inherited().or_else(|| {
        let desk = Desk::new(Api::Anthropic);
        fs::write(desk.folder.join("sync.c"), LIBRARY).unwrap();
        let setup = r#"cd "$DESK" && cc -shared -fPIC -o sync.so sync.c && export LD_PRELOAD=./sync.so"#;
        desk.pass_in_child(&format!("syncs::{test}"), setup);
        None
    })
}

fn set_broken(desk: &Desk, is_broken: bool) {
    let path = desk.folder.join("broken");
    if is_broken { fs::write(path, "") } else { fs::remove_file(path) }.unwrap();
}

#[tokio::test]
async fn no_write_repeats_when_the_last_sync_fails_and_the_program_tries_again() {
    let Some(desk) = child("no_write_repeats_when_the_last_sync_fails_and_the_program_tries_again") else { return };
    for restarts in [false, true] {
        let (mut journal, (runner, model)) = (desk.open(), desk.runner([calls("write a")]));
        let break_disk = |event| {
            if matches!(event, Event::CallFinished { .. }) {
                set_broken(&desk, true);
            }
        };
        let failed = journal.run(&runner, "Go.").unwrap().on_event(break_disk).await;
        assert!(matches!(failed.end, End::Failed(Error::Journal(_))));
        assert!(matches!(journal.run(&runner, "Go.").unwrap().await.end, End::Failed(Error::Journal(_))));
        set_broken(&desk, false);
        if restarts {
            drop(journal);
            journal = desk.open();
        }
        let report = journal.run(&runner, "Go.").unwrap().await;
        assert_eq!((report.turns, report.usage, model.requests().len()), (2, failed.usage, 2));
        assert_eq!(report.into_text().unwrap(), "Bye.");
    }
    assert_eq!((&*desk.tags(), desk.open().finished_runs()), ("a a", 2));
}

#[tokio::test]
async fn deciding_and_abandoning_do_not_count_when_their_sync_fails() {
    let Some(desk) = child("deciding_and_abandoning_do_not_count_when_their_sync_fails") else { return };
    assert!(matches!(desk.go([calls("write a, pay b")]).await.end, End::Paused(_)));
    let (before, mut journal) = (desk.bytes(), desk.open());
    let waiting = journal.waiting();
    set_broken(&desk, true);
    assert!(matches!(journal.decide(waiting[0].key(), Decision::Approve), Err(Error::Journal(_))));
    assert!(matches!(journal.abandon(), Err(Error::Journal(_))));
    assert_eq!((&journal.waiting(), desk.bytes()), (&waiting, before));
    set_broken(&desk, false);
    journal.decide(waiting[0].key(), Decision::Approve).unwrap();
    drop(journal);
    assert_eq!((&*desk.finish().await, &*desk.tags()), ("did a, did b", "a b"));
}
