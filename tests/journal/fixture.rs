//! A file of format version 1, which every release must open. It is never written again.

use std::collections::BTreeSet;

use tool_core::Api;

use crate::story;
use crate::support::{Desk, KINDS};

#[tokio::test]
async fn a_version_1_journal_is_finished() {
    let fixture = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/journal-v1.jsonl")).unwrap();
    let desk = Desk::holding(Api::Anthropic, &fixture);
    assert_eq!(BTreeSet::from_iter(desk.kinds()), KINDS.map(String::from).into());
    assert!(desk.open().is_unfinished());
    story::live(&desk).await.unwrap();
    assert_eq!(desk.stored(), "did a, did b, did c, did d, !Denied, !Not started, !Interrupted");
    assert_eq!((desk.tags(), desk.open().finished_runs()), (String::new(), 2));
    assert!(desk.bytes().starts_with(&fixture));
}
