//! A file of each format version, which every release must open. They are never written again.

use std::collections::BTreeSet;

use tool_core::{Api, End};

use crate::support::{Desk, KINDS, NEWER_KINDS};
use crate::{story, team};

fn fixture(version: u32) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/journal-v{version}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[tokio::test]
async fn a_version_1_journal_is_finished() {
    let fixture = fixture(1);
    let desk = Desk::holding(Api::Anthropic, &fixture);
    assert_eq!(BTreeSet::from_iter(desk.kinds()), KINDS.map(String::from).into());
    assert!(desk.open().is_unfinished());
    story::live(&desk).await.unwrap();
    assert_eq!(desk.stored(), "did a, did b, did c, did d, !Denied, !Not started, !Interrupted");
    assert_eq!((desk.tags(), desk.open().finished_runs()), (String::new(), 2));
    assert!(desk.bytes().starts_with(&fixture));
}

#[tokio::test]
async fn after_an_end_of_version_1_the_same_input_starts_a_new_run() {
    let desk = Desk::holding(Api::Anthropic, fixture(1));
    desk.rewind("end");
    assert!(desk.open().resume(&desk.runner([]).0).is_none());
    assert_eq!((&*desk.go([]).await.text, desk.open().finished_runs()), ("Bye.", 2));
}

#[test]
fn a_torn_first_line_of_any_version_is_dropped() {
    for version in [1, 2, 3] {
        let desk = Desk::holding(Api::Anthropic, &fixture(version)[..30]);
        assert!(desk.open().conversation().is_empty() && desk.kinds() == ["start"]);
    }
}

#[tokio::test]
async fn a_version_2_journal_gives_its_last_report() {
    let desk = Desk::holding(Api::Anthropic, fixture(2));
    assert_eq!(BTreeSet::from_iter(desk.kinds()).len(), KINDS.len() + 1);
    let (runner, model) = desk.runner([]);
    let report = desk.open().run(&runner, "More.").unwrap().await;
    assert!(matches!(report.end, End::TurnLimit));
    assert_eq!((&*report.text, report.turns, model.requests().len()), ("Three.", 1, 0));
    assert_eq!(desk.stored(), "did a, did b, did c, did d, !Denied, !Not started, did f, did g");
    assert_eq!((desk.tags(), desk.open().finished_runs()), (String::new(), 3));
}

#[tokio::test]
async fn a_version_3_journal_is_finished_from_two_sub_agents_deep() {
    let fixture = fixture(3);
    let desk = Desk::holding(Api::Anthropic, &fixture);
    assert_eq!(
        BTreeSet::from_iter(desk.kinds()),
        KINDS.iter().chain(&NEWER_KINDS).map(|kind| kind.to_string()).collect()
    );
    assert_eq!(desk.nested_kinds().pop(), Some((2, "started".into())));
    assert!(desk.open().is_unfinished());
    team::live(&desk).await;
    assert_eq!(team::results(&desk).join(", "), team::UNDISTURBED.replace("did f", "!Interrupted"));
    assert_eq!((&*desk.tags(), desk.open().finished_runs()), ("g", 2));
    assert!(desk.bytes().starts_with(&fixture));
}
