//! Files that version 0.1.0 wrote, with an illegal name, unpaired built-in calls and a framework's block in them.

use tool_core::{Api, Conversation, Journal, Pause};

const CONVERSATION: &str = include_str!("../fixtures/unchecked-conversation.json");

#[test]
fn a_conversation_and_its_pause_open_unchanged() {
    let mut conversation: Conversation = serde_json::from_str(CONVERSATION).unwrap();
    assert_eq!(serde_json::to_string(&conversation).unwrap(), CONVERSATION.trim_end());
    assert!(Conversation::from_json(conversation.api(), &conversation.to_json()).is_err());

    let pause: Pause = serde_json::from_str(include_str!("../fixtures/unchecked-pause.json")).unwrap();
    assert_eq!(pause.waiting().len(), 1);
    pause.abandon(&mut conversation).unwrap();
    assert_eq!(conversation.len(), 8);
}

#[test]
fn a_journal_opens_unchanged() {
    let (path, bytes) = (
        format!("{}/unchecked.jsonl", env!("CARGO_TARGET_TMPDIR")),
        include_bytes!("../fixtures/unchecked-journal.jsonl"),
    );
    std::fs::write(&path, bytes).unwrap();
    let journal = Journal::open(&path, Conversation::new(Api::OpenAiResponses)).unwrap();
    assert_eq!((journal.conversation().len(), journal.waiting().len()), (6, 1));
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
}
