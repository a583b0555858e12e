//! A stored pause without its `messages`, and then one of those on each line, where the mutator can reach them.
#![no_main]

use serde_json::Value;
use tool_core::{Api, Decision, Pause};
use tool_core_fuzz::{assert_sendable, block_on, question, runner};

tool_core_fuzz::target!(check);

fn check(first: &str, rest: &str) -> Option<()> {
    let mut stored: Value = serde_json::from_str(first).ok()?;
    stored.as_object_mut()?.insert("messages".into(), rest.lines().collect());
    let load = || serde_json::from_value::<Pause>(stored.clone());
    let mut pause = load().ok()?;
    let written = serde_json::to_string(&pause).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Pause>(&written).unwrap()).unwrap(), written);

    let mut conversation = question(Api::Anthropic);
    load().unwrap().abandon(&mut conversation).ok()?;
    assert_sendable(&conversation);

    for (index, call) in pause.waiting().iter().enumerate() {
        let decision = if index % 2 == 0 { Decision::Approve } else { Decision::Deny("No.".into()) };
        pause.decide(call.key(), decision).unwrap();
    }
    let (runner, mut conversation) = (runner(Api::Anthropic, &[REPLY]), question(Api::Anthropic));
    let _ = block_on(runner.resume(&mut conversation, pause).unwrap().on_event(drop));
    assert_sendable(&conversation);
    Some(())
}

const REPLY: &str = r#"{"content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn"}"#;
