//! Calls to the built-in tools of Responses.

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Budget, History, Runner, Toolset};

use crate::shapes::{of, values};

fn between_users(items: &[Value]) -> History {
    let user = [json!({ "role": "user", "content": "go" })];
    of(Api::OpenAiResponses, &[&user, items, &user].concat())
}

#[test]
fn each_kind_of_call_is_paired_with_its_own_output() {
    let call = |kind: &str| json!({ "type": kind, "call_id": "a", "execution": "client" });
    let cases = [
        (call("shell_call"), "shell_call_output", "/output/0/outcome/exit_code", json!(1)),
        (call("local_shell_call"), "local_shell_call_output", "/call_id", json!("a")),
        (call("apply_patch_call"), "apply_patch_call_output", "/status", json!("failed")),
        (call("computer_call"), "computer_call_output", "/output/type", json!("computer_screenshot")),
        (call("tool_search_call"), "tool_search_output", "/tools", json!([])),
        (json!({ "type": "mcp_approval_request", "id": "a" }), "mcp_approval_response", "/approve", json!(false)),
    ];
    for (call, kind, field, value) in cases {
        let mut history = between_users(std::slice::from_ref(&call));
        assert_eq!(history.repair().unwrap()[0].cause, "a call has no result");
        let output = values(&history).remove(2);
        assert_eq!((&output["type"], output.pointer(field)), (&json!(kind), Some(&value)));

        let mut whole = between_users(&[call, output.clone()]);
        assert_eq!(whole.check(), []);
        assert_eq!(whole.trim(&Budget::messages(3)).unwrap().removed.len(), 2);
        let mut orphan = between_users(&[output]);
        assert_eq!(orphan.repair().unwrap()[0].cause, "a result answers no call");
        assert_eq!(values(&orphan)[1]["role"], "user");
    }
}

#[test]
fn repair_never_acknowledges_a_safety_check() {
    let mut history =
        between_users(&[json!({ "type": "computer_call", "call_id": "a", "pending_safety_checks": [{}] })]);
    assert_eq!(history.repair().unwrap()[0].fix, "turn it into text");
}

#[test]
fn a_servers_search_and_an_output_for_a_referenced_call_are_no_faults() {
    let search = json!({ "type": "tool_search_call", "execution": "server", "call_id": null });
    let output = json!({ "type": "function_call_output", "call_id": "a", "output": "ok" });
    assert_eq!(between_users(&[search, json!({ "type": "item_reference", "id": "fc_1" }), output]).check(), []);
}

#[tokio::test]
async fn a_reply_may_hold_a_shell_call_that_the_provider_ran() {
    let output = json!([
        { "type": "shell_call", "call_id": "a", "environment": { "type": "container_reference", "container_id": "c" } },
        { "type": "shell_call_output", "call_id": "a", "output": [] },
        { "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] },
    ]);
    let model = ScriptedModel::new(Api::OpenAiResponses).then(Reply::raw(&json!({ "output": output })));
    let mut conversation = between_users(&[]).to_conversation().unwrap();
    assert_eq!(Runner::new(model, Toolset::new()).run(&mut conversation).await.into_text().unwrap(), "done");
    assert_eq!(conversation.pop_round().len(), 1);
}
