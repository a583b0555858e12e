//! An API, and then replies with a blank line between them. A reply of several lines is a stream.
#![no_main]

use tool_core::{Decision, End};
use tool_core_fuzz::{assert_sendable, block_on, question, runner, tools};

tool_core_fuzz::target!(check);

fn check(first: &str, rest: &str) -> Option<()> {
    let api = serde_json::from_str(first).ok()?;
    let mut conversation = question(api);
    for reply in rest.split("\n\n") {
        let (before, runner) = (conversation.clone(), runner(api, &[reply]).max_turns(1));
        let report = block_on(runner.run(&mut conversation).approver(|_| async { Decision::Approve }));
        if let End::Failed(error) = &report.end {
            assert_eq!(conversation, before, "{error}");
        }
        assert!(conversation.messages().zip(before.messages()).all(|(new, old)| new == old));
        assert_sendable(&conversation);
        if matches!(report.end, End::Done) && conversation.user("Go on.").is_ok() {
            assert_sendable(&conversation);
        }

        if let Ok(answer) = block_on(tools().answer(api, reply)) {
            let mut messages = vec![serde_json::from_str(question(api).messages().next()?).unwrap()];
            messages.extend(answer.turn.into_iter().chain(answer.results));
            tool_core::Conversation::from_json(api, &serde_json::to_string(&messages).unwrap()).unwrap();
        }
    }
    // Only within one run does a reply go on from the one before it.
    let mut conversation = question(api);
    let _ = block_on(runner(api, &rest.split("\n\n").collect::<Vec<_>>()).run(&mut conversation));
    assert_sendable(&conversation);
    Some(())
}
