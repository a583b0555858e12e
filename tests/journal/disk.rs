//! A full disk, played by a limit on the size of a child's files.

#![cfg(unix)]

use tool_core::testing::Reply;
use tool_core::{Api, Decision, End, Error};

use crate::story;
use crate::support::{Desk, calls};

/// Runs a test's child with files of at most this many blocks, and returns what it printed.
fn limited(desk: &Desk, test: &str, blocks: usize) -> String {
    desk.pass_in_child(&format!("disk::{test}"), &format!("trap '' XFSZ; ulimit -f {blocks}"))
}

#[tokio::test]
async fn no_write_starts_that_is_not_on_record() {
    if let Some(desk) = Desk::inherited() {
        return match story::live(&desk).await {
            Err(error @ Error::Journal(_)) => println!("stopped: {error}"),
            other => other.unwrap(),
        };
    }
    let mut stops = std::collections::BTreeSet::new();
    for blocks in 0.. {
        let desk = Desk::new(Api::Anthropic);
        if !limited(&desk, "no_write_starts_that_is_not_on_record", blocks).contains("stopped: journal ") {
            break;
        }
        stops.insert(desk.tags());
        story::finish(&desk).await;
    }
    assert!(stops.len() >= 4, "{stops:?}");
}

#[tokio::test]
async fn a_run_whose_end_is_not_written_stays_unfinished() {
    let Some(desk) = Desk::inherited() else {
        limited(&Desk::new(Api::Anthropic), "a_run_whose_end_is_not_written_stays_unfinished", 2);
        return;
    };
    let mut only_the_end_was_lost = false;
    for length in (10..1000).step_by(10) {
        let _ = std::fs::remove_file(desk.path());
        let (mut journal, (runner, model)) = (desk.open(), desk.runner([Reply::new().text("x".repeat(length))]));
        if let End::Failed(_) = journal.run(&runner, "Go.").unwrap().await.end {
            only_the_end_was_lost |= desk.count("reply") == 1;
            // A caller that tries again must not start a second run.
            assert!(matches!(journal.run(&runner, "Go.").unwrap().await.end, End::Failed(Error::Journal(_))));
            assert!(journal.abandon().is_err() && journal.is_unfinished());
            assert_eq!((journal.finished_runs(), model.requests().len()), (0, 1));
        }
    }
    assert!(only_the_end_was_lost);
}

#[tokio::test]
async fn an_approval_that_fails_does_not_count_after_a_restart() {
    let Some(desk) = Desk::inherited() else {
        limited(&Desk::new(Api::Anthropic), "an_approval_that_fails_does_not_count_after_a_restart", 4);
        return;
    };
    assert!(matches!(desk.go([calls("pay a")]).await.end, End::Paused(_)));
    let (mut bytes, mut failures) = (desk.bytes(), 0);
    // Blank lines move the limit over each byte of the approval's line.
    std::fs::write(desk.path(), [0; 10_000]).unwrap_err();
    bytes.resize(desk.bytes().len() - 120, b'\n');
    while std::fs::write(desk.path(), &bytes).is_ok() {
        let key = desk.open().waiting()[0].key().to_owned();
        let has_failed = desk.open().decide(&key, Decision::Approve).is_err();
        assert_eq!(desk.open().waiting().len(), usize::from(has_failed));
        failures += usize::from(has_failed);
        bytes.push(b'\n');
    }
    assert!((1..120).contains(&failures), "{failures}");
}
