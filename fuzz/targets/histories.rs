//! An API, and then a history in any form.
#![no_main]

use tool_core::{Budget, Conversation, History};
use tool_core_fuzz::assert_sendable;

tool_core_fuzz::target!(check);

fn check(first: &str, text: &str) -> Option<()> {
    let api = serde_json::from_str(first).ok()?;
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(detected) = History::detect(text) {
        assert_eq!(History::parse(detected.api(), text).unwrap().check(), detected.check());
    }
    let mut history = History::parse(api, text).ok()?;
    // A request can go on from turns that the provider holds, and a conversation cannot.
    let is_whole = !history.messages().is_empty() && !text.contains("previous_response_id");
    let is_whole = is_whole && !text.contains("conversation");
    let was_valid = history.check().is_empty();
    if is_whole {
        let loaded = Conversation::from_json(api, &format!("[{}]", history.messages().join(",")));
        assert_eq!(loaded.is_ok(), was_valid);
    }

    assert_eq!(history.repair().unwrap().is_empty(), was_valid);
    assert!(!was_valid || history.to_string() == text);
    assert_valid(&history);

    let (count, bytes) = (history.messages().len(), history.to_string().len());
    for (budget, most) in [(Budget::messages(count / 2), count / 2), (Budget::bytes(bytes * 3 / 4), count)] {
        let mut trimmed = history.clone();
        match trimmed.trim(&budget) {
            Ok(_) => assert!(trimmed.messages().len() <= most),
            Err(_) => assert_eq!(trimmed.messages(), history.messages()),
        }
        assert_valid(&trimmed);
    }

    if is_whole {
        let mut conversation = history.to_conversation().unwrap();
        for _ in 0..3 {
            assert_sendable(&conversation);
            let mut longer = conversation.clone();
            if longer.user("Go on.").is_ok() {
                assert_sendable(&longer);
            }
            conversation.pop_round();
        }
    }
    Some(())
}

/// Asserts that it reads back with the same messages and no fault, so that a second repair changes nothing.
#[track_caller]
fn assert_valid(history: &History) {
    let text = history.to_string();
    let again = History::parse(history.api(), &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(again.check(), [], "{text}");
    assert_eq!(again.messages(), history.messages());
}
