//! A pause of format version 2, which holds sub-agents. The file is never written again.

use serde_json::{Value, json};
use tool_core::{Decision, Pause};

use super::delegation::{decide, two_levels};
use super::{agent, ask_tool, tag};
use crate::support::{Log, Scene, assert_results};

const PAUSE: &str = include_str!("../../fixtures/pause-v2.json");

#[tokio::test]
async fn version_2_is_read_written_and_resumed() {
    let pause: Pause = serde_json::from_str(PAUSE).unwrap();
    assert_eq!(json!(pause), serde_json::from_str::<Value>(PAUSE).unwrap());
    assert_eq!(pause.waiting().iter().map(tag).collect::<Vec<_>>(), ["d", "f"]);

    let log = Log::default();
    let inner = agent(log.tools().with(ask_tool()).unwrap(), [], "Inner done.").0.into_tool("inner", "Do.").unwrap();
    let middle = agent(log.tools().with(inner).unwrap(), [], "Middle done.").0.into_tool("middle", "Do.").unwrap();
    let mut scene = Scene::on(tool_core::Api::Anthropic, log.tools().with(middle).unwrap(), []);
    scene.resume(pause).approver(|call| std::future::ready(decide(&call))).await.into_text().unwrap();
    assert_results(&scene.sent(), &["did a", "Middle done.", "did g"]);
    assert_eq!(log.joined(), "+d -d +g -g");
}

#[tokio::test]
async fn a_sub_agent_whose_tool_is_gone_has_an_unknown_outcome_and_its_tokens_still_count() {
    let (mut scene, log) = Scene::logged(&[]);
    let pause: Pause = serde_json::from_str(PAUSE).unwrap();
    let own = serde_json::from_str::<Value>(PAUSE).unwrap()["state"]["usage"]["output_tokens"].as_u64().unwrap();
    let report = scene.resume(pause).await;
    assert_results(&scene.sent(), &["did a", "!Interrupted", "!Not started"]);
    assert!(log.lines().is_empty() && report.usage.output_tokens > own + 1, "{report:?}");
}

/// Every place in a JSON value, as a pointer.
fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| places(value, format!("{pointer}/{key}"), found))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| places(item, format!("{pointer}/{index}"), found))
        }
        _ => {}
    }
    found.push(pointer);
}

#[tokio::test]
async fn a_pause_with_any_one_value_changed_is_refused_or_leaves_a_sendable_conversation() {
    let (whole, mut pointers, mut refused): (Value, _, _) = (serde_json::from_str(PAUSE).unwrap(), Vec::new(), 0);
    places(&whole, String::new(), &mut pointers);
    let statuses = ["not_started", "undecided", "approved", "denied", "answered", "started", "requested", "supplied"];
    for pointer in &pointers {
        let values = match whole.pointer(pointer).unwrap() {
            _ if pointer.ends_with("/status") => statuses.map(Value::from).to_vec(),
            _ if pointer.ends_with("/kind") => ["function", "external", "agent", "answer"].map(Value::from).to_vec(),
            Value::Bool(flag) => vec![json!(!flag)],
            Value::Number(_) => vec![json!(u32::MAX), json!(0)],
            Value::String(_) => vec![json!("")],
            Value::Array(_) => vec![json!([])],
            _ => vec![Value::Null],
        };
        for value in values {
            let mut changed = whole.clone();
            *changed.pointer_mut(pointer).unwrap() = value;
            let Ok(pause) = serde_json::from_value::<Pause>(changed) else {
                refused += 1;
                continue;
            };
            let (mut scene, ..) = two_levels(&Log::default());
            if let Ok(run) = scene.runner.resume(&mut scene.conversation, pause) {
                drop(run.approver(|_| async { Decision::Approve }).await);
            }
            super::results(&scene.conversation);
        }
    }
    assert!(refused > 50, "{refused}");
}
